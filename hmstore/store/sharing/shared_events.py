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
    """Events are written as corrected. The verdicts on shared labels go with them, and name no reviewer."""
    dropped = view.dropped.get("event", set())
    events = [[event for event in listed if event[3] not in dropped] for listed in people.events(view)]
    draft.set_records(layout.EVENTS, rows, events)
    coded, detectable = {event[3] for listed in events for event in listed}, draft.layout.detectable_labels()
    kept = {}
    for n, said in enumerate(verdicts.read(view.snapshot, view.rows)):
        shared = people.shared_in(view, n)
        own = [replace(mark, by="", at="") for mark in said if mark.spouse in shared]
        # Where the export cannot detect its label, a spot check would pass for coding.
        unlisted = verdicts.without_twins(verdicts.added(own), events[n])
        own = [m for m in own if m.label in detectable or (m.label in coded and m.interval not in unlisted)]
        kept[int(rows[n])] = Review(own, log=[])
    reviews.write(draft, kept)
    intervals.relabel(draft)
