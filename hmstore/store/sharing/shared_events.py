"""The coded events of an export, and the verdicts that tell a review's spot checks from coding."""

from dataclasses import replace

from hmstore.schema import Array
from hmstore.store.commits import intervals, reviews
from hmstore.store.commits.draft import Draft
from hmstore.store.sharing import people
from hmstore.store.sharing.contents import SharedView
from hmstore.store.storage import layout, verdicts
from hmstore.store.storage.marks import Review


def write(draft: Draft, view: SharedView, rows: Array) -> None:
    """Events are written as corrected, but spot checks stay verdicts. Those name no reviewer.

    Where the export cannot detect their label they are left out, since they would pass for its coding.
    """
    source, dropped = view.snapshot, view.dropped.get("event", set())
    events, said = [], []
    held = zip(source.records(layout.EVENTS, view.rows), verdicts.read(source, view.rows), strict=True)
    for n, (stored, marks) in enumerate(held):
        shared, checks = people.shared_in(view, n), verdicts.spot_checks(source.layout, stored or [], marks)
        listed = verdicts.applied(source.layout, stored or [], [mark for mark in marks if mark not in checks])
        events.append([event for event in listed if event[0] in shared and event[3] not in dropped])
        said.append([replace(mark, by="", at="") for mark in marks if mark.spouse in shared])
    draft.set_records(layout.EVENTS, rows, events)
    coded = {event[3] for listed in events for event in listed}
    detectable = draft.layout.detectable_labels()
    kept = {}
    for row, listed, marks in zip(rows.tolist(), events, said, strict=True):
        unlisted = verdicts.without_twins(verdicts.added(marks), listed)
        own = [m for m in marks if m.label in detectable or (m.label in coded and m.interval not in unlisted)]
        kept[row] = Review(own, log=[])
    reviews.write(draft, kept)
    intervals.relabel(draft)
