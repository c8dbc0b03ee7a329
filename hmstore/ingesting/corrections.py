"""Take in coding files that hmstore has exported, which repeat and correct a session's other events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from hmstore import phrases
from hmstore.store import overlapping, twins

#: A person ("" is everyone), a label, a start and an end.
Event = tuple[str, str, float, float]

_NAMED = 6


@dataclass(frozen=True)
class Returned:
    """One file, in its session's time."""

    name: str
    events: list[Event]
    #: The coded events that it was exported with and no longer has.
    struck: list[Event]


def corrected(others: list[Event], files: Sequence[Returned]) -> tuple[list[Event], list[str]]:
    """All the events, each one once and without those that were struck, and notes on any that overlap."""
    struck, notes = _rows(chain(*(file.struck for file in files))), []

    def standing(events: list[Event]) -> list[Event]:
        gone = {tuple(twin) for twin in twins(struck, _rows(events)) if twin}
        return [event for event, row in zip(events, _rows(events), strict=True) if tuple(row) not in gone]

    events = standing(others)
    for file in files:
        own, known = standing(file.events), _rows(events)
        found = twins(_rows(own), known)
        new = [event for event, twin in zip(own, found, strict=True) if twin is None]
        repeated = {tuple(twin) for twin in found if twin}
        if doubled := overlapping(_rows(new), [row for row in known if tuple(row) not in repeated]):
            labels = phrases.first_of(sorted({row[3] for row in doubled}), _NAMED)
            notes.append(
                f"Events labelled {labels} in {file.name} overlap those of other rows or files, and both "
                "count. If it corrects them, take those rows out of events.csv."
            )
        events += new
    return events, notes


def _rows(events: Iterable[Event]) -> list[list[Any]]:
    """In the store's order of fields."""
    return [[spouse, start, end, label] for spouse, label, start, end in events]
