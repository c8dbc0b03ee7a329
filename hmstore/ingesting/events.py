"""Put a session's events on its clock, and refuse those that cannot be its own."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from hmstore import phrases
from hmstore.catalogs import Coding, Session
from hmstore.errors import InputError
from hmstore.ingesting.corrections import Event, Returned, corrected
from hmstore.store import Statement

#: Seconds by which an event may run past its session's end without a word.
_SLACK = 1.0
#: Times that reach so many times as far as their session are in another unit, if a thousandth of them fits.
_FAR = 10
#: No coding ends within so many milliseconds.
_SHORTEST = 500
#: Whole numbers may be seconds if as such they reach less than so many times as far as their session.
_OVERRUN = 1.5


@dataclass
class Placed:
    """A session's events in its own time, and what there is to say of them."""

    events: list[Event] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Whether some could not be read or placed for now, so that those in the store must stay.
    is_partial: bool = False
    former: list[Iterable[tuple[str, float, float]]] = field(default_factory=list)


def place(session: Session, offsets: Sequence[float] | None, length: float = math.inf) -> Placed:
    """The events of a session of `length` seconds, whose recordings start at `offsets` if that is known."""
    placed, returned = Placed(), []
    for coding in session.codings:
        if coding.fault or (coding.anchor and offsets is None):
            placed.is_partial = True
            placed.faults += filter(None, [coding.fault])
            continue
        try:
            zero = coding.anchor.zero(session, offsets or []) if coding.anchor else 0.0
            events, note = _inside(coding, zero, length)
        except InputError as error:
            placed.faults.append(f"{error} These events are not read.")
            continue
        if coding.is_exported:
            struck = [(spouse, *event) for spouse, own in coding.struck for event in own.moved(zero)]
            returned.append(Returned(coding.name, events, struck))
        else:
            placed.events += events
        placed.former += coding.former
        placed.notes += filter(None, [coding.note, note])
    if returned:
        placed.events, notes = corrected(placed.events, returned)
        placed.notes += notes
    return placed


def are_milliseconds(ends: Sequence[float], length: float) -> bool:
    """Whether times that were taken for seconds fit a session only as milliseconds."""
    is_far = max(_FAR * length, _SHORTEST) < max(ends) <= 1000 * (length + _SLACK)
    return is_far and statistics.median(ends) > length


def _inside(coding: Coding, zero: float, length: float) -> tuple[list[Event], str]:
    """The events that reach into the session, and a note on the others."""
    events = [(spouse, *event) for spouse, own in coding.moved(zero) for event in own]
    if not events:
        return [], ""
    first, last = min(event[2] for event in events), max(event[3] for event in events)
    span = f"from {first:,.6g} to {last:,.6g} s, in a session of {length:,.6g} s"
    if coding.is_typed and are_milliseconds([event[3] - zero for event in events], length):
        raise InputError(
            f"The events of {coding.name} run {span}, so they seem to be in milliseconds. If so, name the "
            "columns start_ms and end_ms."
        )
    if 0 < 1000 * coding.doubtful_end < max(_OVERRUN * length, _SHORTEST):
        raise InputError(
            f"As milliseconds, the events of {coding.name} run only {span}, so they seem to be in seconds. "
            "Head its columns `tier`, `start`, `end` and `label`; for milliseconds, `start_ms` and `end_ms`."
        )
    inside = [
        (spouse, label, max(start, 0.0), end)
        for spouse, label, start, end in events
        if start < length and (end > 0 or start == 0)
    ]
    advice = "Check their unit, their session and the recording's offset."
    if not inside:
        raise InputError(f"The events of {coding.name} all lie outside their session: {span}. {advice}")
    if outside := len(events) - len(inside):
        count = phrases.counted(outside, "event")
        return inside, f"Left out {count} of {coding.name} as outside the session: they run {span}. {advice}"
    return inside, f"The events of {coding.name} run {span}. {advice}" if last > length + _SLACK else ""


def stating(statement: Statement, placed: Mapping[str, Placed]) -> Statement:
    """A statement with the events of its sessions."""
    rows = [(name, *event) for name, each in placed.items() for event in each.events]
    return replace(
        statement,
        events=pd.DataFrame(rows, columns=["session", "spouse", "label", "start", "end"]) if rows else None,
        partial={name for name, each in placed.items() if each.is_partial},
        former={name: each.former for name, each in placed.items()},
    )
