"""What a review says of events. It is applied on reading, so lifting a mark restores what it hid.

A verdict says what a person did, and so holds for the coded events and for every detector of its label.
But checking a few detections is not coding a session. Such spot checks join the coded events only for the
people whom a lab has coded for that label.
"""

import json
import math
from collections.abc import Iterable, Sequence

from hmstore.store.storage import layout
from hmstore.store.storage.layout import Interval
from hmstore.store.storage.marks import VERDICTS, Mark, MarkKind, Review
from hmstore.store.storage.snapshot import Rows, Snapshot
from hmstore.store.storage.twins import twins

#: Two stretches are one event if they share this much of the shorter.
SHARED = 0.5


def read(snapshot: Snapshot, rows: Rows | None = None) -> list[list[Mark]]:
    """Each row's verdicts that count."""
    if snapshot.layout.review is None:
        return [[]] * (snapshot.layout.sessions if rows is None else len(rows))
    # Most reviews hold no verdict, and need not be parsed.
    return [
        counting(Review.of(json.loads(text))) if f'{MarkKind.EVENT}"' in text else []
        for text in snapshot.cells(layout.REVIEW, rows)
    ]


def counting(review: Review) -> list[Mark]:
    """Where an event was both confirmed and deleted, the later word holds."""
    return list({tuple(mark.interval): mark for mark in review.of_kind(*VERDICTS)}.values())


def added(verdicts: Iterable[Mark]) -> list[Interval]:
    """The confirmed and the added events."""
    return [mark.interval for mark in verdicts if mark.kind == MarkKind.EVENT]


def deleted(verdicts: Iterable[Mark]) -> list[Interval]:
    return [mark.interval for mark in verdicts if mark.kind == MarkKind.NO_EVENT]


def events(snapshot: Snapshot, rows: Rows | None = None) -> list[list[Interval]]:
    """Each row's coded events, as the review leaves them."""
    held = zip(snapshot.records(layout.EVENTS, rows), read(snapshot, rows), strict=True)
    return [_applied(snapshot, stored or [], verdicts) for stored, verdicts in held]


def on_coding(snapshot: Snapshot, stored: list[Interval], verdicts: Sequence[Mark]) -> list[Mark]:
    """The verdicts that correct a row's coded events."""
    labels = {event[3] for event in stored}

    def was_coded(mark: Mark) -> bool:
        if mark.label not in labels:
            return False
        return not mark.spouse or not snapshot.coded_roles[mark.label].isdisjoint(["", mark.spouse])

    apart = {mark for mark in spot_checks(snapshot.layout, stored, verdicts) if not was_coded(mark)}
    return [mark for mark in verdicts if mark not in apart]


def _applied(snapshot: Snapshot, stored: list[Interval], verdicts: Sequence[Mark]) -> list[Interval]:
    """Nobody nods twice at once, so a confirmed detection that a coder has marked too is one event."""
    if not verdicts:
        return stored
    verdicts, detectable = on_coding(snapshot, stored, verdicts), snapshot.layout.detectable_labels()
    gone = {tuple(event) for event in struck(stored, verdicts)}
    kept = [event for event in stored if tuple(event) not in gone]
    rivals = [event for event in kept if event[3] in detectable]
    for event in sorted(without_twins(added(verdicts), kept), key=lambda event: event[1]):
        if event[3] not in detectable:
            kept.append(event)
        elif not any(_is_same(event, other) for other in _beside(event, rivals)):
            kept.append(event)
            rivals.append(event)
    return kept


def struck(stored: list[Interval], verdicts: Sequence[Mark]) -> list[Interval]:
    """The stored events that are deleted."""
    return [twin for twin in twins(deleted(verdicts), stored) if twin]


def without_twins(events: list[Interval], known: list[Interval]) -> list[Interval]:
    return [event for event, twin in zip(events, twins(events, known), strict=True) if not twin]


def subjects(stored: list[Interval], verdicts: Sequence[Mark]) -> dict[Mark, Interval]:
    """The verdicts on stored events, each with its event, to which a confirmation may give other edges."""
    found, labels = {}, {mark.label for mark in verdicts}
    stored = [event for event in stored if event[3] in labels] if labels else []
    for mark, twin in zip(verdicts, twins([mark.interval for mark in verdicts], stored), strict=True):
        near = _beside(mark.interval, stored) if mark.kind == MarkKind.EVENT and not twin else []
        if twin or near:
            found[mark] = twin or near[0]
    return found


def of_roles(snapshot: Snapshot, row: int, review: Review) -> set[Mark]:
    """Those of a row's marks that stay with a coded event, whatever becomes of the faces."""
    said = review.of_kind(*VERDICTS)
    return set(subjects(snapshot.records(layout.EVENTS, [row])[0] or [], said)) if said else set()


def spot_checks(plan: layout.Layout, stored: list[Interval], verdicts: Sequence[Mark]) -> list[Mark]:
    """The verdicts on detections. Unlike coding, they say nothing of the time between them."""
    on_coded, detectable = subjects(stored, verdicts), plan.detectable_labels() if verdicts else set()
    return [mark for mark in verdicts if mark.label in detectable and mark not in on_coded]


def event_texts(snapshot: Snapshot, rows: Rows) -> list[str]:
    """What each row's cell of events would hold, had the review written to it."""
    texts = snapshot.cells(layout.EVENTS, rows).tolist()
    for n, verdicts in enumerate(read(snapshot, rows)):
        if verdicts:
            listed = _applied(snapshot, json.loads(texts[n] or "[]"), verdicts)
            texts[n] = json.dumps(listed) if listed else ""
    return list(texts)


def on_variable(snapshot: Snapshot, name: str, rows: Rows) -> dict[int, list[Mark]]:
    """By place among the rows, the verdicts that correct a variable. Only detected events have any."""
    plan = snapshot.layout
    if plan.review is None or name not in plan.variables or not (labels := plan.detected_labels(name)):
        return {}
    found = ([mark for mark in verdicts if mark.label in labels] for verdicts in read(snapshot, rows))
    return {n: verdicts for n, verdicts in enumerate(found) if verdicts}


def _beside(event: Interval, others: list[Interval]) -> list[Interval]:
    """Those of its person and label that share some time with an event."""
    spouse, start, end, label = event
    return [o for o in others if o[1] <= end and start <= _stop(o) and (o[0], o[3]) == (spouse, label)]


def _is_same(one: Interval, other: Interval) -> bool:
    shared = min(_stop(one), _stop(other)) - max(one[1], other[1])
    return bool(shared >= SHARED * min(_stop(one) - one[1], _stop(other) - other[1]))


def _stop(event: Interval) -> float:
    return math.inf if event[2] is None else float(event[2])
