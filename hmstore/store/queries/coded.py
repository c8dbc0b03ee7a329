"""Which of the coded events a label stands for, and who was coded for it."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from hmstore.store.queries.labels import EventKind
from hmstore.store.storage import layout, verdicts
from hmstore.store.storage.layout import Interval
from hmstore.store.storage.snapshot import Rows, Snapshot

#: For each snapshot and label, what `coded_for` gives.
_known: WeakKeyDictionary[Snapshot, dict[str, tuple[set[int], set[str]]]] = WeakKeyDictionary()


def events(snapshot: Snapshot, rows: Rows, kinds: Sequence[EventKind]) -> list[list[Interval]]:
    """Each row's events of those of the kinds that are coded."""
    wanted = {kind.label for kind in kinds if kind.variable is None}
    if not wanted:
        return [[] for _ in rows]
    return [[event for event in listed if event[3] in wanted] for listed in verdicts.events(snapshot, rows)]


def is_coded(snapshot: Snapshot, row: int, spouse: str, label: str) -> bool:
    """A session without the label, and a role that has it nowhere, were perhaps never coded for it."""
    rows, roles = coded_for(snapshot, label)
    return row in rows and not (spouse and roles.isdisjoint(["", spouse]))


def coded_for(snapshot: Snapshot, label: str) -> tuple[set[int], set[str]]:
    """The rows and the roles to which coders have given a label, also if a reviewer has deleted it."""
    known = _known.setdefault(snapshot, {})
    if label not in known:
        listed = [stored or [] for stored in snapshot.records(layout.EVENTS)]
        if label not in snapshot.layout.detectable_labels():
            said = zip(listed, verdicts.read(snapshot), strict=True)
            listed = [[*stored, *verdicts.added(marks)] for stored, marks in said]
        whose = [{event[0] for event in own if event[3] == label} for own in listed]
        known[label] = {row for row, roles in enumerate(whose) if roles}, set().union(*whose)
    return known[label]
