"""Know an event again that has been through a coding tool, which keeps whole milliseconds."""

import math
from collections.abc import Iterable

from hmstore.store.storage.layout import Interval

_KEPT_TO = 0.001001


def twins(events: Iterable[Interval], known: Iterable[Interval]) -> list[Interval | None]:
    """For each (spouse, start, end, label), the known event that it is to the millisecond, if any."""
    index: dict[tuple[str, str, int], list[Interval]] = {}
    for event in known:
        index.setdefault((event[0], event[3], round(1000 * event[1])), []).append(event)

    def twin(spouse: str, start: float, end: float | None, label: str) -> Interval | None:
        near = (
            other
            for step in (0, 1, -1)
            for other in index.get((spouse, label, round(1000 * start) + step), [])
        )
        return next(
            (other for other in near if _is_alike(start, other[1]) and _is_alike(end, other[2])), None
        )

    return [twin(*event) if index else None for event in events]


def overlapping(events: Iterable[Interval], known: Iterable[Interval]) -> list[Interval]:
    """The events that share some time with a known one of their person and label."""
    index: dict[tuple[str, str], list[Interval]] = {}
    for other in known:
        index.setdefault((other[0], other[3]), []).append(other)
    return [
        event
        for event in events
        if any(
            _precedes(event, other) and _precedes(other, event)
            for other in index.get((event[0], event[3]), [])
        )
    ]


def _precedes(event: Interval, other: Interval) -> bool:
    """Whether an event starts before the other ends."""
    return bool(other[2] is None or event[1] < other[2])


def _is_alike(given: float | None, known: float | None) -> bool:
    """An event that lasts to the session's end comes back with a time for it."""
    return known is None or math.isinf(known) or (given is not None and abs(given - known) <= _KEPT_TO)
