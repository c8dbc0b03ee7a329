"""Check and store events and exclusions: tables of intervals in seconds."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from hmstore.errors import InputError
from hmstore.store.commits import relabelling
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import layout


def put_events(draft: Draft, by_row: Mapping[int, list[layout.Interval]]) -> None:
    """Replace all the events of some sessions, whoever owns them."""
    before = _labels(draft.records(layout.EVENTS, list(by_row)))
    now = _labels(by_row.values())
    draft.set_records(layout.EVENTS, list(by_row), list(by_row.values()))
    if before <= now:
        _set_labels(draft, now.union(draft.layout.event_labels))
    else:
        relabel(draft)


def relabel(draft: Draft) -> None:
    _set_labels(draft, _labels(draft.records(layout.EVENTS)))


def is_per_event(plan: layout.Layout, name: str) -> bool:
    """Whether a variable is derived, and has a value for each of the store's event labels."""
    spec = plan.variables[name]
    dims = [plan.dims[dim] for dim in spec.dims if plan.public_name(dim) == "event"]
    return bool(dims) and dims[0].labels == plan.event_labels and "events" in plan.ancestors([name])


def _labels(sessions: Iterable[list[layout.Interval] | None]) -> set[str]:
    return {event[3] for events in sessions for event in events or []}


def _set_labels(draft: Draft, labels: set[str]) -> None:
    """hmstore's operators give missing for an event that a session lacks, so their results carry over."""
    plan = draft.layout
    if labels == set(plan.event_labels):
        return
    draft.upgrade()
    following = [name for name in plan.variables if is_per_event(plan, name)]
    for name in following:
        spec = plan.variables[name]
        if spec.recipe and not spec.recipe["built_in"] and not labels <= set(plan.event_labels):
            # Only the user's function knows what it gives for the new label.
            draft.clear(name, range(plan.sessions))
            spec.recipe = spec.recipe | {"method": ""}
    for dim in {dim for name in following for dim in plan.variables[name].dims}:
        if plan.public_name(dim) == "event":
            relabelling.set_labels(draft, relabelling.set_apart(draft, dim, following), sorted(labels))
    plan.event_labels = sorted(labels)


def exclude(draft: Draft, by_row: Mapping[int, list[layout.Interval]], *, undo: bool = False) -> None:
    updated = []
    for given, old in zip(by_row.values(), draft.records(layout.EXCLUSIONS, list(by_row)), strict=True):
        spans = {tuple(interval[:3]): interval for interval in [*(old or []), *given]}
        if undo:
            for interval in given:
                spans.pop(tuple(interval[:3]), None)
        updated.append(sorted(spans.values(), key=lambda interval: interval[:2]))
    draft.set_records(layout.EXCLUSIONS, list(by_row), updated)


def parse(draft: Draft, path: str, given: pd.DataFrame) -> dict[int, list[layout.Interval]]:
    """A user's table of events or exclusions, checked, by the sessions' rows."""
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
