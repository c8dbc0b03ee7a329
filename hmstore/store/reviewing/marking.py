"""Put and lift marks in a draft."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from hmstore import phrases
from hmstore.errors import InputError
from hmstore.store.commits import exchanging, intervals, reviews
from hmstore.store.commits.draft import Draft
from hmstore.store.reviewing import listing, swapping
from hmstore.store.reviewing.changes import Change
from hmstore.store.reviewing.refusing import Refusal, describe, whom_and_when
from hmstore.store.reviewing.working import Working
from hmstore.store.storage import layout, marks
from hmstore.store.storage.marks import Mark, MarkKind, Review

#: A time that is read off a page to a tenth of a second is off by this much at most.
_ROUNDING = 0.0501
#: And one that a spreadsheet has saved again, by this much.
_RESAVED = 1e-6
_HINTS = 6


@dataclass
class Outcome:
    """What `Store.mark` did."""

    #: How many changes were "put", "lifted" and "applied before".
    counts: Counter[str] = field(default_factory=Counter)
    #: A sentence for each change that had no place.
    refused: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        counts = self.counts + Counter({"left out": len(self.refused)})
        return f"Marks: {', '.join(f'{n:,} {what}' for what, n in counts.items()) or 'none given'}."


def apply(draft: Draft, changes: list[Change], *, undo: bool = False) -> Outcome:
    """Make changes in their order, or with `undo` take them back in the reverse one."""
    marking = _Marking(draft, changes)
    for change in reversed(changes) if undo else changes:
        try:
            marking.outcome.counts[marking.undo(change) if undo else marking.make(change)] += 1
        except Refusal as refusal:
            where = f"row {change.row}: " if change.row else ""
            marking.outcome.refused.append(f"{where}{describe(change)}: {refusal}")
    marking.write()
    return marking.outcome


def message(changes: list[Change], *, undo: bool) -> str:
    """For the history, which is not to hold what reviewers have written."""
    if any(change.mark.at or change.mark.kind != MarkKind.REJECTED for change in changes):
        return f"{'Undo' if undo else 'Review:'} {phrases.counted(len(changes), 'change')}"
    return "Undo exclusions" if undo else "Exclude intervals"


class _Marking:
    def __init__(self, draft: Draft, changes: list[Change]):
        self.draft, self.outcome = draft, Outcome()
        #: By session, the swaps that these changes put.
        self.swaps: dict[str, list[Mark]] = defaultdict(list)
        for change in changes:
            if change.mark.kind == MarkKind.SWAPPED and not change.lifted:
                self.swaps[change.session].append(change.mark)
        #: By row. The names of the motion types have none.
        self.reviews: dict[int | None, Working] = {None: Working(marks.read_names(draft), [])}
        self.tracks = listing.track_keys(draft, range(draft.layout.sessions))
        #: The marks that an undo has lifted, by row and identity. A file may list one twice.
        self.undone: set[tuple[int | None, object]] = set()
        self.durations = draft.cells(layout.N_FRAMES) / draft.layout.fps

    def make(self, change: Change) -> str:
        row = self._row(change)
        review = self._review(row)
        if change.mark.at and review.has_logged(change.entry):
            return "applied before"
        if row is not None:
            self._check_track(change, row)
            self._check_time(change, row)
        self._change(review, row, change)
        if change.mark.at:
            review.set_logged(change.entry, is_logged=True)
        return "lifted" if change.lifted else "put"

    def undo(self, change: Change) -> str:
        """The change leaves the log, so that it can be made again."""
        row = self._row(change)
        review = self._review(row)
        if change.lifted and not review.has_logged(change.entry):
            raise Refusal("it was never lifted.")
        key = row, change.mark.identity
        if change.lifted or key not in self.undone:
            self._change(review, row, replace(change, lifted=not change.lifted))
        if change.lifted:
            self.undone.discard(key)
        else:
            self.undone.add(key)
        review.set_logged(change.entry, is_logged=False)
        return "put" if change.lifted else "lifted"

    def write(self) -> None:
        reviews.write_names(self.draft, self.reviews[None].review)
        reviews.write(self.draft, {row: each.review for row, each in self.reviews.items() if row is not None})

    def _change(self, review: Working, row: int | None, change: Change) -> None:
        if change.mark.kind == MarkKind.SWAPPED and row is not None:
            self._swap(review, row, change)
            return
        pieces = swapping.as_served(change, review.swaps, self.swaps[change.session], review.coded)
        if not change.lifted:
            for piece in pieces:
                review.put(piece)
            return
        if review.swaps.log and not all(map(review.alike, pieces)):
            parted = Working(Review(swapping.parted(review.review, pieces), []), review.coded)
            self._lift(parted, row, change, pieces)
            review.set_marks(parted.marks)
        else:
            self._lift(review, row, change, pieces)

    def _lift(self, review: Working, row: int | None, change: Change, pieces: list[Mark]) -> None:
        """All of them, or none."""
        for mark in [self._meant(review, row, replace(change, mark=piece)) for piece in pieces]:
            review.lift(mark)

    def _swap(self, review: Working, row: int, change: Change) -> None:
        if change.lifted:
            review.lift(swap := self._meant(review, row, change))
            pieces = exchanging.exchanged(review.marks, [swap], review.coded)
            review.set_marks(exchanging.rejoined(pieces, exchanging.edges_of([swap]), review.coded))
            return
        swapping.check(self.draft, row, review.swaps, change.mark)
        if not review.alike(change.mark):
            review.set_marks(exchanging.exchanged(review.marks, [change.mark], review.coded))
        review.put(change.mark)

    def _review(self, row: int | None) -> Working:
        if row not in self.reviews and row is not None:
            (coded,) = self.draft.records(layout.EVENTS, [row])
            self.reviews[row] = Working(marks.read(self.draft, [row])[0], coded or [])
        return self.reviews[row]

    def _row(self, change: Change) -> int | None:
        """A session that has been renamed is known by its track."""
        if not change.session:
            return None
        names = self.draft.names
        row = int(names.get_loc(change.session)) if change.session in names else None
        is_elsewhere = change.track and (row is None or self.tracks[row] != change.track)
        if is_elsewhere and self.tracks.count(change.track) == 1:
            return self.tracks.index(change.track)
        if row is None:
            raise Refusal("the store no longer has that session.")
        return row

    def _check_track(self, change: Change, row: int) -> None:
        mark = change.mark
        if not change.track:
            return
        holds_on_any_track = mark.kind == MarkKind.REJECTED and mark.is_whole and not mark.spouse
        if change.track != self.tracks[row] and not holds_on_any_track:
            raise Refusal(
                "the session has been tracked again since, or its people renamed. Review it again, or blank "
                "the `track` in this row of the download if its person and its times still hold."
            )
        try:
            intervals.row_of(self.draft, str(self.draft.names[row]), mark.spouse, mark.other)
        except InputError as error:
            raise Refusal(error) from error

    def _check_time(self, change: Change, row: int) -> None:
        """Times in frames or milliseconds would mask nothing, and leave the bad stretch in the results."""
        is_rejecting = change.mark.kind == MarkKind.REJECTED and not change.lifted
        if is_rejecting and 0 < self.durations[row] <= change.mark.start:
            raise Refusal(f"the session ends at {self.durations[row]:.6g} s. Give times in seconds.")

    def _meant(self, review: Working, row: int | None, change: Change) -> Mark:
        """The mark that is to be lifted: the very one, or else the one whose times round to these."""
        given, length = change.mark, 0.0 if row is None else self.durations[row]
        # A page repeats a mark's times. One that is a frame away is a colleague's correction of it.
        tolerance = _RESAVED if change.track else _ROUNDING

        def distance(mark: Mark) -> tuple[float, bool]:
            ends = [length if end is None or end > intervals.NEVER else end for end in (mark.end, given.end)]
            return max(abs(mark.start - given.start), abs(ends[0] - ends[1])), mark.end != given.end

        alike = review.alike(given) or [
            mark
            for mark in review.marks
            if abs(mark.start - given.start) <= tolerance
            and replace(mark, start=given.start, end=given.end).identity == given.identity
        ]
        if given.kind == MarkKind.NAME and given.label:
            alike = [mark for mark in alike if mark.label == given.label]
        if alike and distance(nearest := min(alike, key=distance))[0] <= tolerance:
            return nearest
        held = [] if row is None else review.review.of_kind(given.kind)
        nearby = heapq.nsmallest(_HINTS + 1, held, key=lambda mark: abs(mark.start - given.start))
        listed = phrases.first_of([f"({whom_and_when(mark)})" for mark in nearby], _HINTS)
        hint = f" The session has: {listed}." if held else ""
        raise Refusal(f"no such mark is in force, so nothing was lifted.{hint}")
