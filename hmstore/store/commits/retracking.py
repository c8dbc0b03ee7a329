"""Keep marks on the faces and the moments that they were made on, when a session is tracked again."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.commits import exchanging, reswapping, reviews
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.moves import Move, Stray
from hmstore.store.storage import layout, marks, verdicts
from hmstore.store.storage.marks import Mark, MarkKind

#: Two boxes are on one face if their centres are within this share of a side: three quarters of a face.
_SAME_FACE = 0.5
#: A mark goes to everyone who has its face in this share of the frames, since a track may change faces.
_SHARE = 0.25
#: Two series are one column of a table if this share of their values agree: its ends may be resampled anew.
_SAME_COLUMN = 0.9
#: Times are rounded to so many decimals, so that a shift and its reverse cancel.
DECIMALS = 9


class Trace(NamedTuple):
    """The variable by which a session's faces are known again, and each person's unmasked values of it."""

    name: str
    values: dict[str, Array]


def trace_of(draft: Draft, row: int, names: Collection[str]) -> Trace:
    """Of a session that has marks: its `box`, or else the first of these signals that it has."""
    plan = draft.layout
    for name in [schema.BOX.name, *names] if marks.read(draft, [row])[0].marks else []:
        is_signal = name in plan.variables and plan.variables[name].dims[:2] == ["spouse", "frame"]
        if is_signal and (values := draft.read_row(name, row)) is not None:
            return Trace(name, dict(zip(plan.dims["spouse"].labels, values, strict=False)))
    return Trace(schema.BOX.name, {})


def follow(draft: Draft, row: int, before: Trace, moves: Sequence[Move]) -> list[Stray]:
    """Move a session's marks from the track that had the trace `before` to the one in the draft."""
    (review,), fps = marks.read(draft, [row]), draft.layout.fps
    if not review.marks:
        return []
    trace = trace_of(draft, row, [before.name])
    after = trace.values if trace.name == before.name else {}
    holders = _holders if before.name == schema.BOX.name else _copy_holders
    placing = _Placing(fps, {move: holders(move, before.values, after, fps) for move in moves})
    of_roles, coded = verdicts.of_roles(draft, row, review), draft.records(layout.EVENTS, [row])[0] or []
    given = [mark for mark in review.of_kind(*marks.ON_A_FACE, MarkKind.SWAPPED) if mark not in of_roles]
    if review.of_kind(MarkKind.SWAPPED):
        placing.place_with_swaps(given, coded)
    else:
        for mark in given:
            placing.place(mark)
    # Nobody has reviewed a track that is new.
    reviewed = review.of_kind(MarkKind.REVIEWED) if _is_same(before.values, after) else []
    review.marks = marks.distinct([*(m for m in review.marks if m in of_roles), *placing.placed, *reviewed])
    reviews.write(draft, {row: review})
    return placing.strays


def put_back(draft: Draft, row: int, returning: list[Mark]) -> None:
    """Restore marks, which name people as the tracker does, that an earlier track had no place for."""
    (review,), coded = marks.read(draft, [row]), draft.records(layout.EVENTS, [row])[0] or []
    cast = draft.records(layout.PEOPLE, [row])[0] or []
    for swap in [mark for mark in returning if mark.other in cast and mark.other != mark.spouse]:
        if not any(exchanging.clash(swap, other) for other in review.of_kind(MarkKind.SWAPPED)):
            kept = [mark for mark in review.marks if not reswapping.stands_in(mark, swap)]
            review.marks = [*exchanging.exchanged(kept, [swap], coded), exchanging.in_order(swap)]
    on_faces = [mark for mark in returning if mark.kind != MarkKind.SWAPPED]
    served = exchanging.exchanged(on_faces, review.of_kind(MarkKind.SWAPPED), coded)
    review.marks = marks.distinct([*review.marks, *served])
    reviews.write(draft, {row: review})


def _is_same(before: Mapping[str, Array], after: Mapping[str, Array]) -> bool:
    people = {name for trace in (before, after) for name, own in trace.items() if not np.isnan(own).all()}
    return all(np.array_equal(before.get(name, []), after.get(name, []), equal_nan=True) for name in people)


@dataclass
class _Placing:
    fps: float
    #: For each frame of the old track, who has the move's face in the new one.
    holders: dict[Move, Array]
    placed: list[Mark] = field(default_factory=list)
    strays: list[Stray] = field(default_factory=list)

    def place_with_swaps(self, given: list[Mark], coded: list[layout.Interval]) -> None:
        """Marks go back to the old track's names, on to the new one's, and through the swaps that stay."""
        heirs = reswapping.heirs_of(self.holders)
        given = reswapping.in_new_seats(given, heirs, max((m.end for m in self.holders), default=0), coded)
        swaps = [mark for mark in given if mark.kind == MarkKind.SWAPPED]
        left, self.strays = reswapping.still_swapped(swaps, self.holders, self.fps)
        # A person who is rejected as a whole is in several tracks, so no track's face tells who they are.
        swapped = {name for swap in swaps for name in (swap.spouse, swap.other)} & heirs.keys()
        whole = [mark for mark in given if mark not in swaps and mark.is_whole and mark.spouse in swapped]
        edges = exchanging.edges_of(swap for _, swap in left)
        for mark in exchanging.exchanged([m for m in given if m not in [*swaps, *whole]], swaps, coded):
            for piece in exchanging.split(mark, edges) if mark.spouse and not mark.is_whole else [mark]:
                self.place(piece)
        on_faces, self.placed = self.placed, []
        for move, swap in left:
            # A whole session stays one, wherever its files now start.
            self._shift([replace(move, shift=0.0) if swap.is_whole else move], (swap.spouse,), swap)
        kept = [mark for mark in self.placed if mark.kind == MarkKind.SWAPPED]
        served = exchanging.exchanged(on_faces, kept, coded)
        served = exchanging.rejoined(served, {mark.start for mark in served if mark.spouse}, coded)
        people = [replace(mark, spouse=heirs[mark.spouse]) for mark in whole]
        self.placed = [*served, *people, *map(exchanging.in_order, self.placed)]

    def place(self, mark: Mark) -> None:
        spouse, start, stop = mark.spouse, mark.start, math.inf if mark.end is None else mark.end
        moves = [m for m in self.holders if spouse in ("", m.spouse) and m.start <= stop and start < m.end]
        moves = [move for move in moves if move.start < stop] or moves
        names = {move: self._names(move, start, stop) for move in moves}
        found, shifts = {each for each in names.values() if each}, {move.shift for move in moves}
        if not moves or (mark.is_whole and not spouse):
            self.placed.append(mark)
        elif mark.is_whole and len(found) == 1:
            self.placed += [replace(mark, spouse=name) for name in found.pop()]
        elif mark.is_whole and not found:
            self.strays += [Stray(move, mark) for move in moves]
        elif len(shifts) == 1 and None not in shifts and not spouse:
            self._shift(moves, ("",), mark)
        elif len(shifts) == len(set(names.values())) == 1:
            self._shift(moves, names[moves[0]], mark)
        else:
            for move in moves:
                part = replace(mark, start=max(start, move.start), end=min(stop, move.end))
                self._shift([move], names[move], part)

    def _names(self, move: Move, start: float, stop: float) -> tuple[str, ...]:
        """Who has the face during a mark. Over a gap that goes by the whole file, and then by the seat."""
        for first, last in [(max(start, move.start), min(stop, move.end)), (move.start, move.end)]:
            held = self.holders[move][max(0, math.floor(first * self.fps)) : math.ceil(last * self.fps)]
            if names := _usual(held):
                return names
        return () if move.heir is None else (move.heir,)

    def _shift(self, moves: list[Move], names: tuple[str, ...], mark: Mark) -> None:
        shift, start, end = moves[0].shift, mark.start, mark.end
        if shift is None or not names or (shift < 0 and end is not None and end <= -shift):
            self.strays += [Stray(move, mark) for move in moves]
            return
        if shift < 0 and start < -shift:
            self.strays += [Stray(move, replace(mark, end=-shift)) for move in moves]
            start = -shift
        if shift:
            start, end = round(start + shift, DECIMALS), None if end is None else round(end + shift, DECIMALS)
        self.placed += [replace(mark, spouse=name, start=start, end=end) for name in names]


def _holders(move: Move, before: Mapping[str, Array], after: Mapping[str, Array], fps: float) -> Array:
    """Per frame, whose new box lies nearest on the old one's face; "" if nobody's does."""
    old, lag = before.get(move.spouse, np.empty((0, 4))), round((move.shift or 0) * fps)
    holders = np.full(len(old), "", dtype=object)
    nearest = _SAME_FACE * (old[:, 2] - old[:, 0])
    for name in [name for name in move.neighbours if name in after]:
        frames = np.arange(max(0, -lag), min(len(old), len(after[name]) - lag))
        apart = after[name][frames + lag] - old[frames]
        distance = np.hypot(apart[:, 0] + apart[:, 2], apart[:, 1] + apart[:, 3]) / 2
        closer = distance < nearest[frames]
        holders[frames[closer]], nearest[frames[closer]] = name, distance[closer]
    return holders


def _copy_holders(move: Move, before: Mapping[str, Array], after: Mapping[str, Array], fps: float) -> Array:
    """Per frame, who has the very values that the face had. A table without boxes has no more to go by."""
    old, lag = before.get(move.spouse, np.empty(0)), round((move.shift or 0) * fps)
    first, last = max(0, -lag, math.ceil(move.start * fps)), min(len(old), math.floor(move.end * fps))
    # Where two columns are alike, the seat decides.
    for name in sorted(after.keys() & set(move.neighbours), key=lambda name: (name != move.heir, name)):
        frames = np.arange(first, min(last, len(after[name]) - lag))
        was, now = old[frames], after[name][frames + lag]
        if was.shape != now.shape:
            continue
        telling = np.isfinite(was) & ((was != 0) | (now != 0))
        if telling.any() and (was == now)[telling].mean() >= _SAME_COLUMN:
            return np.full(len(old), name, dtype=object)
    return np.full(len(old), "", dtype=object)


def _usual(holders: Array) -> tuple[str, ...]:
    counts = Counter(holders[holders != ""].tolist())
    return tuple(sorted(name for name, count in counts.items() if count >= _SHARE * counts.total()))
