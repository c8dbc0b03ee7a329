"""Check tables of intervals in seconds, and store events."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import pandas as pd

from hmstore.errors import InputError
from hmstore.phrases import suggestion
from hmstore.store.commits import relabelling
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import layout, verdicts
from hmstore.store.storage.snapshot import Rows, Snapshot

T = TypeVar("T")
#: The name of an index that holds the rows of the file from which a table was read.
FILE_ROW = "row"
_SHOWN = 50
#: No session lasts so many seconds, and as frames or milliseconds they still fit an integer of 64 bits.
NEVER = 1e12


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
    _set_labels(draft, _labels(draft.records(layout.EVENTS)) | added_labels(draft))


def added_labels(draft: Draft, rows: Rows | None = None) -> set[str]:
    """The labels that a review has coded: those of its events that nothing detects."""
    return _labels(map(verdicts.added, verdicts.read(draft, rows))) - draft.layout.detectable_labels()


def follow_detectors(draft: Draft, detectable: set[str]) -> None:
    """A review's events are spot checks while their label has a detector. These were `detectable` before."""
    if draft.layout.review is not None and draft.layout.detectable_labels() != detectable:
        relabel(draft)
        drop_results_of_no_events(draft)


def drop_results_of_no_events(draft: Draft) -> list[str]:
    """Nothing can be derived from events once there are none. Return the names of what was."""
    plan = draft.layout
    names = [name for name in plan.variables if not plan.event_labels and "events" in plan.ancestors([name])]
    for name in names:
        draft.drop(name)
    return names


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


def parse_events(draft: Draft, given: pd.DataFrame) -> dict[int, list[layout.Interval]]:
    """A user's table of events, checked, by the sessions' rows."""
    known = layout.INTERVAL_COLUMNS[layout.EVENTS]
    table = table_of(given, needed=["session", "label", "start", "end"], known=known)
    by_row: dict[int, list[layout.Interval]] = {}
    for row, event in checked(table, lambda cells: _event(draft, cells)):
        by_row.setdefault(row, []).append(event)
    return by_row


def table_of(given: Any, *, needed: list[str], known: list[str]) -> pd.DataFrame:
    is_one_row = isinstance(given, Mapping) and not any(map(pd.api.types.is_list_like, given.values()))
    table = pd.DataFrame([given] if is_one_row else given)
    # A misspelt column would otherwise widen an interval to everyone, or to the whole session.
    if len(table) and not set(needed) <= set(table.columns) <= set(known):
        needs = f"needs {', '.join(needed)}, and " if needed else ""
        raise InputError(
            f"The table has the columns {', '.join(map(str, table.columns))}. "
            f"It {needs}may have only {', '.join(known)}."
        )
    return table


def checked(table: pd.DataFrame, read: Callable[[dict[str, Any]], T]) -> list[T]:
    """What `read` makes of each row's cells that are not blank, or one error with all that is wrong."""
    found, problems = [], []
    is_of_file = table.index.name == FILE_ROW
    noun, numbers = ("row", table.index) if is_of_file else ("entry", range(1, len(table) + 1))
    for number, row in zip(
        numbers, table.astype(object).where(table.notna(), "").to_dict("records"), strict=True
    ):
        try:
            found.append(read({name: cell for name, cell in row.items() if cell != ""}))
        except (TypeError, ValueError, OverflowError) as error:
            problems.append(f"\n  {noun} {number}: {error}")
        if len(problems) > _SHOWN:
            problems[-1] = "\n  and more."
            break
    if problems:
        raise InputError(f"Nothing was changed, because of these problems:{''.join(problems)}")
    return found


def span(cells: Mapping[str, Any]) -> tuple[float, float | None]:
    start, end = float(cells.get("start", 0)), float(cells.get("end", math.inf))
    if not abs(start) <= NEVER:
        raise InputError(f"it starts at {start} s, which is in no session. Give seconds from its start.")
    if not end >= start:
        raise InputError(f"it ends at {end} s, before its start at {start} s.")
    return start, None if end > NEVER else end


def row_of(snapshot: Snapshot, session: str, *people: str) -> int:
    """A session's row, if the store has it and these people. A blank one is everyone."""
    spouses = snapshot.layout.dims["spouse"].labels
    if session not in snapshot.names:
        raise InputError(f"the store has no session {session!r}.{suggestion(session, snapshot.names)}")
    for spouse in people:
        if spouse and spouse not in spouses:
            hint = suggestion(spouse, spouses)
            raise InputError(f"{spouse!r} is not one of the store's people ({', '.join(spouses)}).{hint}")
    return int(snapshot.names.get_loc(session))


def _event(draft: Draft, cells: Mapping[str, Any]) -> tuple[int, layout.Interval]:
    session, spouse, label = (str(cells.get(name, "")) for name in ("session", "spouse", "label"))
    row, (start, end) = row_of(draft, session, spouse), span(cells)
    if not label:
        raise InputError("an event needs a label.")
    return row, [spouse, start, end, label]
