"""Put and lift marks in a draft."""

from collections import Counter
from dataclasses import dataclass, field, replace

from hmstore import phrases
from hmstore.errors import InputError
from hmstore.store.commits import intervals, reviews
from hmstore.store.commits.draft import Draft
from hmstore.store.reviewing import listing
from hmstore.store.reviewing.changes import Change
from hmstore.store.storage import marks
from hmstore.store.storage.marks import Mark, MarkKind, Review

#: A time that is read off a page to a tenth of a second is off by this much at most.
_ROUNDING = 0.0501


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
        return f"Marks: {', '.join(f'{n} {what}' for what, n in counts.items()) or 'none given'}."


class Refusal(Exception):
    """A change that is well formed has no place in the store as it is now."""


def apply(draft: Draft, changes: list[Change], *, undo: bool = False) -> Outcome:
    """Make changes in their order, or with `undo` take them back in the reverse one."""
    marking = _Marking(draft)
    for change in reversed(changes) if undo else changes:
        try:
            marking.outcome.counts[marking.undo(change) if undo else marking.make(change)] += 1
        except Refusal as refusal:
            marking.outcome.refused.append(f"{describe(change)}: {refusal}")
    marking.write()
    return marking.outcome


def message(changes: list[Change], *, undo: bool) -> str:
    """For the history, which is not to hold what reviewers have written."""
    if any(change.mark.at or change.mark.kind != MarkKind.REJECTED for change in changes):
        return f"{'Undo' if undo else 'Review:'} {phrases.counted(len(changes), 'change')}"
    return "Undo exclusions" if undo else "Exclude intervals"


def describe(change: Change) -> str:
    mark = change.mark
    if mark.kind == MarkKind.NAME:
        return f"The name {mark.label!r}"
    if mark.kind == MarkKind.REVIEWED:
        return f"{change.session}, reviewed by {mark.by or 'nobody named'}"
    what = f"{mark.kind} {mark.label}".strip()
    return f"{change.session}, {what}, {_whom_and_when(mark)}"


def _whom_and_when(mark: Mark) -> str:
    whom = f"{mark.spouse} and {mark.other}" if mark.other else mark.spouse or "everyone"
    end = "the end" if mark.end is None else f"{mark.end:.9g} s"
    return f"{whom}, {'whole session' if mark.is_whole else f'{mark.start:.9g} s to {end}'}"


class _Marking:
    def __init__(self, draft: Draft):
        self.draft, self.outcome = draft, Outcome()
        #: By row. The names of the motion types have none.
        self.reviews: dict[int | None, Review] = {None: marks.read_names(draft)}
        self.tracks = listing.track_keys(draft, range(draft.layout.sessions))

    def make(self, change: Change) -> str:
        row = self._row(change)
        review = self._review(row)
        if change.mark.at and change.entry in review.log:
            return "applied before"
        self._check_track(change, row)
        self._change(review, row, change)
        if change.mark.at:
            review.log.append(change.entry)
        return "lifted" if change.lifted else "put"

    def undo(self, change: Change) -> str:
        """The change leaves the log, so that it can be made again."""
        row = self._row(change)
        review = self._review(row)
        if change.entry in review.log:
            review.log.remove(change.entry)
        elif change.lifted:
            raise Refusal("it was never lifted.")
        self._change(review, row, replace(change, lifted=not change.lifted))
        return "put" if change.lifted else "lifted"

    def write(self) -> None:
        reviews.write_names(self.draft, self.reviews[None])
        reviews.write(self.draft, {row: each for row, each in self.reviews.items() if row is not None})

    def _change(self, review: Review, row: int | None, change: Change) -> None:
        if change.lifted:
            review.marks.remove(self._meant(review, row, change.mark))
        else:
            _put(review, change.mark)

    def _review(self, row: int | None) -> Review:
        if row not in self.reviews and row is not None:
            (self.reviews[row],) = marks.read(self.draft, [row])
        return self.reviews[row]

    def _row(self, change: Change) -> int | None:
        """A session that has been renamed is known by its track."""
        if not change.session:
            return None
        names = self.draft.names
        row = int(names.get_loc(change.session)) if change.session in names else None
        if (row is None or self.tracks[row] != change.track) and self.tracks.count(change.track) == 1:
            return self.tracks.index(change.track)
        if row is None:
            raise Refusal("the store no longer has that session.")
        return row

    def _check_track(self, change: Change, row: int | None) -> None:
        mark = change.mark
        if row is None or not change.track:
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

    def _meant(self, review: Review, row: int | None, given: Mark) -> Mark:
        """The mark that is to be lifted: the very one, or else the one whose times round to these."""
        length = 0.0 if row is None else listing.duration(self.draft, row)

        def distance(mark: Mark) -> tuple[float, bool]:
            ends = [length if each.end is None else each.end for each in (mark, given)]
            return max(abs(mark.start - given.start), abs(ends[0] - ends[1])), mark.end != given.end

        alike = [
            m for m in review.marks if replace(m, start=given.start, end=given.end).identity == given.identity
        ]
        if given.kind == MarkKind.NAME and given.label:
            alike = [mark for mark in alike if mark.label == given.label]
        if alike and distance(nearest := min(alike, key=distance))[0] <= _ROUNDING:
            return nearest
        held = [] if row is None else [_whom_and_when(mark) for mark in review.of_kind(given.kind)]
        hint = f" The session has: {phrases.first_of([f'({each})' for each in held], 6)}." if held else ""
        raise Refusal(f"no such mark is in force, so nothing was lifted.{hint}")


def _put(review: Review, mark: Mark) -> None:
    """A reviewer's words replace their own, and stand beside a colleague's."""
    for old in [old for old in review.marks if old.identity == mark.identity]:
        review.marks.remove(old)
        if old.by != mark.by:
            reason, label = _both(old.reason, mark.reason), _both(old.label, mark.label)
            mark = replace(mark, reason=reason, label=label, by=_both(old.by, mark.by), at=mark.at or old.at)
    review.marks.append(mark)


def _both(old: str, new: str) -> str:
    if new in old.split("; "):
        return old
    return "; ".join(text for text in (old, new) if text)
