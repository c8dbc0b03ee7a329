"""What becomes of a session's swaps when its seats are corrected, or it is tracked again."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import scipy

from hmstore import ops
from hmstore.schema import Array
from hmstore.store.commits import exchanging
from hmstore.store.commits.exchanging import stop_of
from hmstore.store.commits.moves import Move, Stray
from hmstore.store.storage import layout
from hmstore.store.storage.marks import Mark, MarkKind

#: Who has a face is judged over so many seconds, since boxes mislead while two heads cross.
_JUDGED_OVER = 1.0
#: The reason of a rejection that stands in for a swap until its other person is tracked again.
UNTRACKED_FACE = "swapped with someone who is not tracked"


def in_new_seats(
    marks: list[Mark], heirs: Mapping[str, str], duration: float, coded: list[layout.Interval]
) -> list[Mark]:
    """The marks, ready for each track to take its heir's name.

    A catalog that exchanges two people who are swapped for most of a session says what the review has said.
    So they stay as they are served, and it is the rest of the session in which they are swapped from now on.
    """
    swaps = [mark for mark in marks if mark.kind == MarkKind.SWAPPED]
    for one, other in {(swap.spouse, swap.other) for swap in swaps}:
        own = [swap for swap in swaps if {one, other} & {swap.spouse, swap.other}]
        is_exchanged = (heirs.get(one), heirs.get(other)) == (other, one)
        swapped = sum(min(stop_of(swap), duration) - max(swap.start, 0) for swap in own)
        are_alone = all((swap.spouse, swap.other) == (one, other) for swap in own)
        if is_exchanged and are_alone and 2 * swapped > duration:
            whole = replace(own[0], start=0.0, end=None)
            kept = [mark for mark in marks if mark not in own]
            marks = [*exchanging.exchanged(kept, [whole], coded), *_between(own, duration)]
    return marks


def _between(swaps: list[Mark], duration: float) -> list[Mark]:
    edges = sorted(edge for swap in swaps for edge in (swap.start, stop_of(swap)))
    spans = zip([0.0, *edges[1::2]], [*edges[::2], math.inf], strict=True)
    return [_during(swaps[0], start, stop) for start, stop in spans if start < min(stop, duration)]


def heirs_of(moves: Iterable[Move]) -> dict[str, str]:
    return {move.spouse: move.heir for move in reversed(_ranked(moves)) if move.heir}


def _ranked(moves: Iterable[Move]) -> list[Move]:
    """Of a person's video and table, the one in which their seat has another name comes first."""
    return sorted(moves, key=lambda move: (move.heir is None, move.heir == move.spouse))


def still_swapped(
    swaps: list[Mark], holders: Mapping[Move, Array], fps: float
) -> tuple[list[tuple[Move, Mark]], list[Stray]]:
    """The parts of swaps that the new track needs, and those of whose people it lacks one.

    The first are in the old track's time and under the new one's names, each with the move of its `spouse`.
    Where someone has the face of a person who is no longer tracked, they are a rejection.
    `holders` tell, per frame, who has each move's face now.
    """
    found: list[tuple[Move, Mark]] = []
    strays = []
    for part, one, other in (each for swap in swaps for each in _by_file(swap, _ranked(holders))):
        if one.heir is None:
            one, other = other, one
        if other.heir is None:
            strays.append(Stray(other, replace(part, spouse=other.spouse, other=one.heir or one.spouse)))
            part = Mark(start=part.start, end=part.end, reason=UNTRACKED_FACE)
        if one.heir is None:
            continue
        length = layout.first_frame_at(min(one.end, other.end), fps)
        frames = layout.frames_in(part.start, part.end, fps, length)
        for first, stop in _exchanged_runs(frames, {one: holders[one], other: holders[other]}, fps):
            start = part.start if first == frames.start else first / fps
            piece = _during(part, start, stop_of(part) if stop == frames.stop else stop / fps)
            piece = replace(piece, spouse=one.heir, other=other.heir or "")
            if found and found[-1][0].shift == one.shift and _carries_on(found[-1][1], piece):
                found[-1] = found[-1][0], replace(found[-1][1], end=piece.end)
            else:
                found.append((one, piece))
    return found, strays


def stands_in(mark: Mark, swap: Mark) -> bool:
    return mark.reason == UNTRACKED_FACE and exchanging.clash(mark, swap)


def _carries_on(first: Mark, second: Mark) -> bool:
    return first == replace(second, start=first.start, end=second.start)


def _by_file(swap: Mark, moves: list[Move]) -> Iterator[tuple[Mark, Move, Move]]:
    """A swap's parts, each with the two people's files."""
    starts = {move.start for move in moves if move.spouse in (swap.spouse, swap.other)}
    for part in exchanging.split(swap, starts):
        pair = [_move_at(part, [m for m in moves if m.spouse == name]) for name in (swap.spouse, swap.other)]
        if pair[0] and pair[1]:
            yield part, pair[0], pair[1]


def _move_at(part: Mark, moves: list[Move]) -> Move | None:
    """The file in which a part begins, or else the person's first."""
    holding = (move for move in moves if move.start <= part.start < move.end)
    return next(holding, None) or min(moves, key=lambda move: abs(move.start - part.start), default=None)


def _exchanged_runs(frames: range, holders: Mapping[Move, Array], fps: float) -> list[list[int]]:
    """The runs of frames in which two faces are still with their seats. With no sign, they are."""
    votes = np.zeros(len(frames))
    for own, other in itertools.permutations(holders):
        held = holders[own][frames.start : frames.stop]
        votes[: len(held)] += (held == own.heir).astype(int) - (held == other.heir)
    signs, size = np.flatnonzero(votes), 2 * round(_JUDGED_OVER * fps / 2) + 1
    if not len(signs):
        return [[frames.start, frames.stop]]
    leaning = scipy.ndimage.uniform_filter1d(np.sign(votes[signs]), size)
    runs = ops.runs(np.interp(np.arange(len(frames)), signs, leaning) > 0)
    return [run for run in (runs + frames.start).tolist() if run[1] - run[0] >= min(size, len(frames))]


def _during(mark: Mark, start: float, stop: float) -> Mark:
    return replace(mark, start=start, end=None if stop == math.inf else stop)
