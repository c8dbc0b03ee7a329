"""Check and store events and exclusions: tables of intervals in seconds."""

import math
from typing import Any

import pandas as pd

from hmstore.errors import InputError
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import layout
from hmstore.store.storage.snapshot import Rows


def set_events(draft: Draft, events: pd.DataFrame, rows: Rows = ()) -> None:
    """Replace the events of the sessions in the table, and of those in `rows`."""
    by_row = dict.fromkeys(map(int, rows)) | _parse(draft, layout.EVENTS, events)
    draft.set_records(layout.EVENTS, list(by_row), list(by_row.values()))
    relabel(draft)


def relabel(draft: Draft) -> None:
    labels = sorted({event[3] for events in draft.records(layout.EVENTS) for event in events or []})
    if labels != draft.layout.event_labels:
        draft.layout.event_labels = labels
        draft.touched.update(range(draft.layout.sessions))


def exclude(draft: Draft, exclusions: pd.DataFrame, *, undo: bool) -> None:
    by_row = _parse(draft, layout.EXCLUSIONS, exclusions)
    updated = []
    for given, old in zip(by_row.values(), draft.records(layout.EXCLUSIONS, list(by_row)), strict=True):
        spans = {tuple(interval[:3]): interval for interval in [*(old or []), *given]}
        if undo:
            for interval in given:
                spans.pop(tuple(interval[:3]), None)
        updated.append(sorted(spans.values(), key=lambda interval: interval[:2]))
    draft.set_records(layout.EXCLUSIONS, list(by_row), updated)


def _parse(draft: Draft, path: str, given: pd.DataFrame) -> dict[int, list[layout.Interval]]:
    known = layout.INTERVAL_COLUMNS[path]
    frame = pd.DataFrame(given)
    needed = ["session", "label", "start", "end"] if path == layout.EVENTS else ["session"]
    # A misspelt column would otherwise widen an exclusion to everyone, or to the whole session.
    if len(frame) and not set(needed) <= set(frame.columns) <= set(known):
        raise InputError(
            f"The table has the columns {', '.join(map(str, frame.columns))}. It needs {', '.join(needed)}, "
            f"and may have only {', '.join(known)}."
        )
    by_row: dict[int, list[layout.Interval]] = {}
    problems = []
    for number, cells in enumerate(frame.reindex(columns=known).itertuples(index=False), start=1):
        try:
            row, interval = _interval(draft, [None if pd.isna(c) or c == "" else c for c in cells], path)
            by_row.setdefault(row, []).append(interval)
        except (TypeError, ValueError) as error:
            problems.append(f"\n  entry {number}: {error}")
    if problems:
        raise InputError(f"Nothing was changed, because of these entries:{''.join(problems[:50])}")
    return by_row


def _interval(draft: Draft, cells: list[Any], path: str) -> tuple[int, layout.Interval]:
    session, spouse, text = ("" if cells[n] is None else str(cells[n]) for n in (0, 1, 4))
    start, end = float(cells[2] or 0), None if cells[3] in (None, math.inf) else float(cells[3])
    spouses = draft.layout.dims["spouse"].labels
    if session not in draft.names:
        raise ValueError(f"the store has no session {session!r}.")
    if spouse and spouse not in spouses:
        raise ValueError(f"{spouse!r} is not one of the store's people ({', '.join(spouses)}).")
    if not math.isfinite(start) or (end is not None and end < start):
        raise ValueError(f"it ends at {end} s, before its start at {start} s.")
    if path == layout.EVENTS and not text:
        raise ValueError("an event needs a label.")
    return int(draft.names.get_loc(session)), [spouse, start, end, text]
