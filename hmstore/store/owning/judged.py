"""An owner states events anew: the review keeps its own, and its verdicts follow those that move."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hmstore.store.commits import reviews
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.retracking import DECIMALS
from hmstore.store.storage import marks, verdicts
from hmstore.store.storage.layout import Interval
from hmstore.store.storage.marks import Mark
from hmstore.store.storage.twins import twins

#: A shift is looked for among the places that so many of the first events may have gone to.
_LEADING = 3
#: An event that has moved is as long as it was, within these seconds.
_SAME_LENGTH = 0.002


def apart_from_review(
    draft: Draft, row: int, old: list[Interval], new: list[Interval]
) -> tuple[list[Interval], list[Interval]]:
    """The `new` events without those that are the review's come back from an export; and the review's own."""
    if draft.layout.review is None:
        return new, []
    (review,) = marks.read(draft, [row])
    own = verdicts.without_twins(
        verdicts.added(verdicts.on_coding(draft, old, verdicts.counting(review))), old
    )
    new = verdicts.without_twins(new, own)
    # The export may be older than the review. What has been lifted since is no coding if it stands alone.
    logged = verdicts.on_coding(draft, old, [Mark(**entry) for entry in review.log if "lifted" not in entry])
    others = verdicts.without_twins(new, verdicts.without_twins(verdicts.added(logged), old))
    coded = {(event[0], event[3]) for event in others}
    return [event for event in new if (event[0], event[3]) in coded], own


def follow(
    draft: Draft, row: int, old: list[Interval], before: Iterable[Interval], now: list[Interval]
) -> None:
    """Of a row's `old` events, an owner has stated those `before`, and states others `now`."""
    if not verdicts.read(draft, [row])[0]:
        return
    (review,), before = marks.read(draft, [row]), list(before)
    about = verdicts.subjects(old, review.of_kind(*marks.VERDICTS))
    shifts: dict[tuple[object, ...], float] = {}
    for series in {(event[0], event[3]) for event in about.values()}:
        shifts |= _shifts(*([e for e in listed if (e[0], e[3]) == series] for listed in (before, now)))
    if shifts:
        review.marks = marks.distinct(
            _shifted(mark, shifts.get(tuple(about.get(mark, ())), 0)) for mark in review.marks
        )
        reviews.write(draft, {row: review})


def _shifts(old: list[Interval], new: list[Interval]) -> Mapping[tuple[object, ...], float]:
    """By how much one person's events of a label have moved: all of them, or those of one recording."""
    gone, fresh = verdicts.without_twins(old, new), verdicts.without_twins(new, old)
    shift, landed = _best_shift(old, new) if gone and fresh else (0, 0)
    if 2 * landed > len(old) and landed > len(old) - len(gone):
        return dict.fromkeys(map(tuple, old), shift)
    shift, landed = _best_shift(gone, fresh)
    return dict.fromkeys(map(tuple, gone), shift) if landed == len(gone) > 1 else {}


def _best_shift(old: list[Interval], new: list[Interval]) -> tuple[float, int]:
    """The shift that puts the most old events on new ones, and how many."""
    tried = {
        other[1] - event[1]
        for event in old[:_LEADING]
        for other in new
        if abs(_length(other) - _length(event)) <= _SAME_LENGTH
    }
    landed = {shift: sum(map(bool, twins([_moved(e, shift) for e in old], new))) for shift in sorted(tried)}
    return max(landed.items(), key=lambda pair: pair[1], default=(0.0, 0))


def _length(event: Interval) -> float:
    return 0.0 if event[2] is None else float(event[2] - event[1])


def _moved(event: Interval, shift: float) -> Interval:
    spouse, start, end, label = event
    return [
        spouse,
        round(start + shift, DECIMALS),
        None if end is None else round(end + shift, DECIMALS),
        label,
    ]


def _shifted(mark: Mark, shift: float) -> Mark:
    if not shift:
        return mark
    _, start, end, _ = _moved(mark.interval, shift)
    return replace(mark, start=start, end=end)
