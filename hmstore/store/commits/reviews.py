"""Store sessions' marks. The rejected ones are their exclusions."""

from collections.abc import Mapping

from hmstore.store.commits.draft import Draft
from hmstore.store.storage import layout
from hmstore.store.storage.marks import Review


def write(draft: Draft, reviews: Mapping[int, Review]) -> None:
    rows, records = list(reviews), [review.record() for review in reviews.values()]
    draft.set_records(layout.EXCLUSIONS, rows, [review.exclusions() for review in reviews.values()])
    if any(records) and draft.layout.review is None:
        _set_record(draft, {})
    if draft.layout.review is not None:
        draft.set_records(layout.REVIEW, rows, records)


def write_names(draft: Draft, names: Review) -> None:
    if names.record() or draft.layout.review:
        _set_record(draft, names.record())


def _set_record(draft: Draft, record: dict[str, object]) -> None:
    draft.upgrade()
    draft.layout.review = record
    draft.declare()
