"""Motion energy, and any other table of numbers over time."""

import numpy as np
import xarray as xr

from hmstore import schema, seating
from hmstore.errors import InputError
from hmstore.readers.clock import Clock
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table, cells

#: Names of a time column, and the seconds in its unit.
TIMES = dict.fromkeys(["time", "timestamp", "seconds", "second", "t", "time_s", "time_sec"], 1.0) | {
    "time_ms": 0.001,
    "timestamp_ms": 0.001,
}
FRAMES = ["frame", "frames", "frame_number"]

#: Columns that together make up a variable of the schema.
COMPOSED = {
    "pose": ["pitch", "yaw", "roll"],
    "motion": ["motion_x", "motion_y"],
    "gaze": ["gaze_x", "gaze_y"],
}
_AS_IN_SCHEMA = ("energy", "confidence")


def recognises(table: Table) -> bool:
    return True


def clock(table: Table) -> Clock:
    stamp = next((name for name in TIMES if name in table), None)
    frame = next((name for name in FRAMES if name in table), None)
    return Clock(frame, stamp, unit=TIMES.get(stamp or "", 1.0), fastest=10_000)


def count_people(table: Table) -> int:
    return 1 if clock(table).columns else len(_signals(table))


def read(table: Table, request: Request) -> xr.Dataset:
    """Each person's columns as variables; a person's one unnamed signal is `energy`."""
    timing = clock(table)
    wanted = _columns_of_people(table, request)
    names = list(dict.fromkeys(column for own in wanted for column in own.values()))
    frames, stamps, values = timing.read(table, names)
    check_rising(table, frames if timing.frame or not timing.stamp else stamps)
    time, _ = timing.seconds(table, frames, stamps, request)
    if not timing.columns and (values < 0).any():
        raise table.fault(
            int((values < 0).any(axis=0).argmax()),
            "motion energy cannot be negative. If this is another signal, add a time or frame column.",
        )
    columns, absent = dict(zip(names, values, strict=True)), np.full(len(time), np.nan)
    signals = {
        name: np.stack([columns[own[name]] if name in own else absent for own in wanted])
        for name in dict.fromkeys(name for own in wanted for name in own)
    }
    source = "mea" if signals.keys() == {"energy"} else "table"
    return _recording(time, list(request.people), signals).assign_attrs(source=source)


def check_rising(table: Table, time: Array, *, strictly: bool = True) -> None:
    steps = np.diff(time)
    if (wrong := steps <= 0 if strictly else steps < 0).any():
        raise table.fault(
            int(wrong.argmax()) + 1,
            "its time or frame is not later than in the row before. "
            "Sort the rows by time, with one row per moment and one recording per file.",
        )


def numeric_columns(table: Table) -> list[str]:
    """The named columns whose first rows are mostly numbers, or all missing."""
    rows = table.sample()

    def is_numeric(place: int) -> bool:
        given = [row[place] for row in rows if place < len(row) and not cells.is_missing(row[place])]
        return 2 * sum(map(cells.is_number, given)) >= len(given)

    return [name for place, name in enumerate(table.names) if table.keys[place] and is_numeric(place)]


def _signals(table: Table) -> list[str]:
    others = {*TIMES, *FRAMES, *schema.PERSON}
    signals = [name for name in numeric_columns(table) if cells.key(name) not in others]
    if not signals:
        raise InputError(
            f"{table.name} has no column of numbers to read. Check that it is a tracker's table."
        )
    return signals


def _columns_of_people(table: Table, request: Request) -> list[dict[str, str]]:
    """For each person, the column that holds each of their variables."""
    signals = {cells.key(name): name for name in _signals(table)}
    named = [_named(table, signals, spouse, request.columns.get(spouse)) for spouse in request.people]
    if all(named):
        return named
    has_clock, positions = bool(clock(table).columns), list(request.people.values())
    if not any(named):
        if has_clock and len(positions) == 1:
            return [signals]
        if not has_clock and len(signals) == len(positions) == 1 and not seating.number_of(positions[0]):
            return [{"energy": name} for name in signals.values()]
        places = [seating.place_among(len(signals), position) for position in positions]
        if not has_clock and all(places):
            return [{"energy": list(signals.values())[place - 1]} for place in places if place]
    raise InputError(
        f"{table.name} does not say whose columns are whose. Give each person's `column` in recordings.csv; "
        f"it has {', '.join(list(signals.values())[:12])}."
    )


def _named(table: Table, signals: dict[str, str], spouse: str, column: str | None) -> dict[str, str]:
    """The column with the given name or the person's own, or else those whose names start with it."""
    stem = cells.key(column or spouse)
    if stem in signals:
        return {"energy": signals[stem]}
    own = {key.removeprefix(f"{stem}_"): name for key, name in signals.items() if key.startswith(f"{stem}_")}
    if own or not column:
        return own
    if column.isdecimal() and 1 <= int(column) <= len(table.names):
        return {"energy": table.names[int(column) - 1]}
    return {"energy": table.names[table.index(column)]}


def _recording(time: Array, spouses: list[str], signals: dict[str, Array]) -> xr.Dataset:
    known = {name: signals.pop(name) for name in _AS_IN_SCHEMA if name in signals}
    for name, parts in COMPOSED.items():
        if all(part in signals for part in parts):
            known[name] = np.stack([signals.pop(part) for part in parts], axis=-1)
    own = {
        cells.variable_name(name): (("spouse", "frame"), values.astype(np.float32))
        for name, values in signals.items()
    }
    return schema.recording(time, spouses, **known).assign(own)
