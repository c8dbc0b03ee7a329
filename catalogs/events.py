"""events.csv, in which a row is an event or names a coding file."""

import functools
import itertools
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from hmstore.catalogs import anchors
from hmstore.catalogs.attribution import shared_texts
from hmstore.catalogs.catalog import EVENT_COLUMNS, Anchor, Coding, Session
from hmstore.catalogs.coded import Reading
from hmstore.catalogs.coding.tiers import Annotations
from hmstore.catalogs.coding_file import CodingFile
from hmstore.catalogs.paths import FileFinder
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sheet import Row, Sheet
from hmstore.catalogs.sources import Source
from hmstore.errors import InputError
from hmstore.tabular import cells

SECONDS, MILLISECONDS = ("start", "end"), ("start_ms", "end_ms")
COLUMNS = ["spouse", "label", *SECONDS, *MILLISECONDS, "file", "tier", "recording", "media", "observation"]

#: A person, a label, a start and an end.
_Event = tuple[str, str, float, float]


def add_events(sheet: Sheet, sessions: Mapping[str, Session], roster: Roster, finder: FileFinder) -> None:
    """Give each session its codings. A file's fault is its session's, and not the table's."""
    times = MILLISECONDS if set(MILLISECONDS) <= set(sheet.columns) else SECONDS
    lacking = [column for column in ("label", *times) if column not in sheet.columns]
    if lacking and sheet.rows and "file" not in sheet.columns:
        sheet.complain(f'has no column "{lacking[0]}". It needs label, start and end, or a coding `file`.')
        sheet.rows.clear()
    sheet.unify("label")
    rows: dict[str, list[tuple[Row, str]]] = {}
    for row in sheet.rows:
        session, spouse = roster.person(row, or_everyone=True) or ("", "")
        rows.setdefault(session, []).append((row, spouse))
    read, readings = functools.cache(CodingFile), []
    for name, own in rows.items():
        typed = [(row, _event(row, spouse, times)) for row, spouse in own if not row.optional("file")]
        if name in sessions:
            _add_typed(typed, sessions[name])
            files = [Source(row, spouse, *finder.find(row)) for row, spouse in own if row.optional("file")]
            readings.append(Reading(sessions[name], files, roster, read))
    # A label is the same throughout the study, whichever session has needed its tier's name.
    shared = {pair for reading in readings for pair in shared_texts(reading.tiers)}
    for reading in readings:
        reading.session.codings.extend(reading.codings(shared))


def _event(row: Row, spouse: str, times: tuple[str, str]) -> _Event:
    if not row["label"]:
        row.complain("label is empty.")
    for column in times:
        if not row.optional(column):
            row.complain(f"{column} is empty." + " For an instant, repeat the start." * (column == times[1]))
    start, end = _milliseconds(row) if times == MILLISECONDS else _seconds(row)
    return spouse, row["label"], start or 0.0, end or 0.0


def _seconds(row: Row) -> tuple[float | None, float | None]:
    start, end = (row.value(column, cells.seconds) for column in SECONDS)
    if end is not None and end > cells.MAX_SECONDS:
        row.complain(
            f"end is past the limit of {cells.MAX_SECONDS // 3600} hours. Give seconds or, if these are "
            "milliseconds, name the columns start_ms and end_ms."
        )
    elif start is None or start != end or start < 0:
        return row.interval()
    return start, end


def _milliseconds(row: Row) -> tuple[float, float]:
    start, end = (row.value(column) or 0 for column in MILLISECONDS)
    if start < 0 or (end < start and row.optional("end_ms")):
        row.complain("start_ms is negative, or after end_ms.")
    return start / 1000, end / 1000


def _add_typed(typed: list[tuple[Row, _Event]], session: Session) -> None:
    """Typed times are the session's, unless their row names a recording."""
    groups: dict[str, list[tuple[Row, _Event]]] = {}
    for row, event in typed:
        groups.setdefault(row.optional("recording"), []).append((row, event))
    for recording, own in groups.items():
        first = own[0][0]
        anchor = anchors.anchor_of(first, session) if recording else None
        runs = itertools.groupby((event for _, event in own), key=lambda event: event[0])
        events = [(spouse, Annotations.of([event[1:] for event in run])) for spouse, run in runs]
        session.codings.append(
            Coding(first.sheet.name, events, anchor, "start_ms" not in first.sheet.columns)
        )


def table(sessions: Mapping[str, Session]) -> pd.DataFrame:
    """All events in session time, as far as the catalog alone tells it; where it does not, with NaN."""
    parts = [
        (session.name, spouse, own)
        for session in sessions.values()
        for coding in session.codings
        for spouse, own in coding.moved(_stated_zero(coding.anchor, session))
    ]
    events, counts = Annotations.joined(part[2] for part in parts), [len(part[2]) for part in parts]
    owners = [np.array([part[n] for part in parts], object).repeat(counts) for n in (0, 1)]
    return pd.DataFrame(
        dict(zip(EVENT_COLUMNS, [*owners, events.texts, events.starts, events.ends], strict=True))
    )


def _stated_zero(anchor: Anchor | None, session: Session) -> float:
    """A recording that follows another starts at a time that only reading them shows."""
    offsets, seen = [], set[tuple[str, str]]()
    for recording in session.recordings:
        series = {(spouse, recording.file.suffix.lower()) for spouse in recording.people}
        implied = 0.0 if seen.isdisjoint(series) else math.nan
        offsets.append(implied if recording.offset is None else recording.offset)
        seen |= series
    try:
        return anchor.zero(session, offsets) if anchor else 0.0
    except InputError:
        return math.nan
