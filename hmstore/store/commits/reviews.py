"""Store sessions' marks. The rejected ones are their exclusions."""

from collections.abc import Mapping

import numpy as np

from hmstore.schema import Array
from hmstore.store.commits import intervals
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import fingerprints, layout
from hmstore.store.storage.marks import MarkKind, Review


def write(draft: Draft, reviews: Mapping[int, Review]) -> None:
    rows, records = list(reviews), [review.record() for review in reviews.values()]
    _set_exclusions(draft, rows, [review.exclusions() for review in reviews.values()])
    draft.layout.has_had_swaps |= any(review.of_kind(MarkKind.SWAPPED) for review in reviews.values())
    if any(records) and draft.layout.review is None:
        _set_record(draft, {})
    if draft.layout.review is not None:
        labels = intervals.added_labels(draft, rows)
        draft.set_records(layout.REVIEW, rows, records)
        if intervals.added_labels(draft, rows) != labels:
            intervals.relabel(draft)
            intervals.drop_results_of_no_events(draft)


def write_names(draft: Draft, names: Review) -> None:
    if names.record() or draft.layout.review:
        _set_record(draft, names.record())


def _set_exclusions(draft: Draft, rows: list[int], exclusions: list[list[layout.Interval]]) -> None:
    """A fingerprint covers the reasons too, so results are vouched for where nothing else has changed."""
    pairs = zip(rows, draft.records(layout.EXCLUSIONS, rows), exclusions, strict=True)
    reworded = [row for row, old, new in pairs if old and old != new and _spans(old) == _spans(new)]
    current: dict[str, Array] = {
        name: np.setdiff1d(reworded, fingerprints.outdated(draft, name, reworded))
        for name, spec in draft.layout.variables.items()
        if spec.recipe and reworded
    }
    draft.set_records(layout.EXCLUSIONS, rows, exclusions)
    for name, kept in current.items():
        draft.keep_current(name, kept)


def _spans(exclusions: list[layout.Interval]) -> set[tuple[object, ...]]:
    return {tuple(exclusion[:3]) for exclusion in exclusions}


def _set_record(draft: Draft, record: dict[str, object]) -> None:
    draft.upgrade()
    draft.layout.review = record
    draft.declare()
