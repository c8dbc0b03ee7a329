"""Motion energy, and any other table of numbers over time."""

import itertools
import re
from dataclasses import replace

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.readers import naming, picking, stamps
from hmstore.readers.clock import GAPS, NO_COLUMN, WITHOUT_TIMES, Clock, Timeline
from hmstore.readers.facts import Facts
from hmstore.readers.picking import Pick
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Habits, Table, cells

TIMES, FRAMES = stamps.TIMES, stamps.FRAMES

#: Columns that are 0 or False in the rows without a face. Live Link Face counts its blend shapes.
_COUNTS = ("blendshapecount", "blend_shape_count")
_FLAGS = (*_COUNTS, "face_detected", "face_found", "has_face")
#: So many rows are looked at for a number in a column, and so many show that one rises.
_SAMPLED, _TELLING = 200, 10
#: A number, or a miswritten one.
_NUMERAL = re.compile(r"[-+\u2212(]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?[-)]?")


def recognises(table: Table) -> bool:
    return True


def clock(table: Table) -> Clock:
    keys = set(table.keys)
    stamp = next((name for name in TIMES if name in keys), None)
    frames = (name for name in FRAMES if name in keys)
    frame = next((name for name in frames if _counts_frames(table, name, is_needed=not stamp)), None)
    return Clock(frame, stamp, unit=TIMES.get(stamp or "", 1.0), fastest=10_000)


def _counts_frames(table: Table, name: str, *, is_needed: bool) -> bool:
    """A `frame_count` may be the video's length, and a `frame_id` or a `frame` a picture's name."""
    place = table.places(name)[0]
    texts = {row[place] for row in table.sample(_TELLING) if place < len(row)}
    if name in stamps.DOUBTFUL_FRAMES:
        return len(texts) > 1 and all(map(cells.is_number, texts))
    return is_needed or any(map(cells.is_number, texts))


def count_people(table: Table) -> int:
    timing = clock(table)
    if timing.columns:
        return 1
    signals = signals_of(table, timing)
    return picking.count(table, dict(zip(signals, timing.read_at(table, signals)[2], strict=True)))


def read(table: Table, request: Request) -> xr.Dataset:
    """Each person's columns as variables. One signal whose name says nothing else is `energy`."""
    timing = clock(table).as_asked(table, request)
    table = replace(table, counts_empty_rows=not timing.columns)
    signals = signals_of(table, timing)
    if timing.columns:
        request = request.of_everyone(table.name, lambda: 1)
    picks = picking.by_name(table, signals, request)
    if not timing.columns and not request.time_column:
        _check_no_clock(table, picks)
    if not picks and timing.columns and picking.wants_everything(request):
        picks = picking.everything(table, signals, *request.people)
    picks, notes = picking.without_namesakes(table, picks)
    places = list(dict.fromkeys(pick.place for pick in picks)) or signals
    line, columns = _read_columns(table, timing, request, places, picking.spare(picks))
    request = request.of_everyone(table.name, lambda: picking.count(table, columns))
    picks = picks or picking.unnamed(table, request, columns, has_clock=bool(timing.columns))
    picks, left_out = picking.without_faulty(table, picks, columns)
    is_unnamed = not all(pick.name for pick in picks)
    doubts = [] if timing.columns else [*picking.doubts(table, picks, columns), *_empty_rows(table, columns)]
    picks = picking.named(table, picks, columns)
    time, arrays = _on_clock(line, _by_variable(table, picks, columns, list(request.people)))
    data = naming.labelled(
        schema.recording(time, list(request.people)), naming.variables(table, arrays, request.angle_unit)
    )
    is_energy = arrays.keys() == {"energy"}
    facts = Facts(line.origin, line.is_unbroken, is_unnamed and is_energy, [*notes, *left_out, *doubts])
    return facts.attached(data, "mea" if is_energy else "table")


def _empty_rows(table: Table, columns: dict[int, Array]) -> list[str]:
    """Without a clock, nothing tells a frame without values from a row that someone left blank."""
    missing = np.logical_and.reduce([np.isnan(column) for column in columns.values()])
    rows = itertools.compress(table.rows(), np.trim_zeros(missing, "b"))
    number = next((number for number, row in rows if not any(map(str.strip, row))), None)
    if number is None:
        return []
    return [
        f"{table.name} has no time or frame column, so row {number} and any later empty row count as missing "
        "frames. If they are only blank rows, delete them, or the frames after them are late."
    ]


def check_rising(table: Table, time: Array, *, strictly: bool = True, otherwise: str = "") -> None:
    steps = np.diff(time)
    if (wrong := steps <= 0 if strictly else steps < 0).any():
        raise table.fault(
            int(wrong.argmax()) + 1,
            "its time or frame is not later than in the row before. "
            "Sort the rows by time, with one row per moment, a column per point or face, and one recording "
            f"per file.{otherwise}",
        )


def numeric_columns(table: Table) -> list[str]:
    """The named columns whose first rows are mostly numbers, or all missing."""
    return [table.names[place] for place in _numeric(table)]


def _numeric(table: Table) -> list[int]:
    """One number settles it, so that a column with bad cells among its numbers is named, and not ignored."""
    places = [n for n in range(1 if table.has_row_names else 0, len(table.names)) if table.keys[n]]
    unsettled, worded = set(places), set()
    for _, row in itertools.islice(table.frames(), _SAMPLED):
        texts = {place: row[place].strip() for place in unsettled if place < len(row)}
        unsettled -= {place for place, text in texts.items() if _NUMERAL.fullmatch(text)}
        worded |= {n for n, text in texts.items() if not cells.is_missing(text) and text.lower() not in GAPS}
        if not unsettled:
            break
    return [place for place in places if place not in unsettled or place not in worded]


def signals_of(table: Table, timing: Clock) -> list[int]:
    """The places of the columns of numbers, apart from the clock's."""
    others = {*TIMES, *FRAMES, *schema.PERSON, *_COUNTS, *map(cells.key, timing.columns)}
    signals = [place for place in _numeric(table) if table.keys[place] not in others]
    if not signals:
        raise InputError(
            f"{table.name} has no column of numbers to read. Check that it is a tracker's table."
        )
    return signals


def _check_no_clock(table: Table, picks: list[Pick]) -> None:
    """A time column under an unknown name must not pass for a signal, nor its gaps be closed."""
    first = 1 if table.has_row_names else 0
    if len(table.names) == first + 1:
        return
    asked, rows = {pick.place for pick in picks if not pick.is_spare}, table.sample(5 * _TELLING)
    hinted = [place for place, name in enumerate(table.names) if stamps.hints_at_time(name)]
    for place in (*hinted, first):
        if place not in asked and _rises(rows, place) and not _is_idle(table, place, picks):
            raise InputError(
                f'{table.name} has no column named as time, but "{table.names[place]}" rises like one. In '
                f"recordings.csv, give it as `time_column`, with its `time_unit`; or give `time_column` as "
                f"{NO_COLUMN}, and `fps`."
            )


def _rises(rows: list[list[str]], place: int) -> bool:
    try:
        time = np.array([cells.moment(row[place].replace(",", "."), ".") for row in rows])
    except (ValueError, IndexError):
        return False
    time = time[~np.isnan(time)]
    return len(time) >= _TELLING and bool((np.diff(time) > 0).all())


def _is_idle(table: Table, place: int, picks: list[Pick]) -> bool:
    """Whether a rising column is nobody's signal and shows no gap, so that counting the rows does as well."""
    if not picks or place in {pick.place for pick in picks}:
        return False
    (time,) = table.numbers_at([place], Habits(times={place: cells.moment}, spare=[place]))
    return bool(np.isfinite(time).all() and (np.diff(stamps.counted(time)) == 1).all())


def _read_columns(
    table: Table, timing: Clock, request: Request, places: list[int], spare: set[int]
) -> tuple[Timeline, dict[int, Array]]:
    names = [*_FLAGS, "success"] if {"frame", "confidence"} <= set(table.keys) else _FLAGS
    flags = [place for name in names for place in table.places(name)]
    frames, times, values = timing.read_at(
        table, [*places, *flags], spare={*spare, *flags} - (set(places) - spare)
    )
    if timing.frame or not timing.stamp:
        check_rising(table, frames)
    else:
        check_rising(table, times, otherwise=f" If the times are only rounded, {WITHOUT_TIMES}")
    values, is_empty = values[: len(places)], (values[len(places) :] == 0).any(axis=0)
    if is_empty.any():
        values[np.ix_(~np.isin(places, flags), is_empty)] = np.nan
    return timing.seconds(table, frames, times, request), dict(zip(places, values, strict=True))


def _by_variable(
    table: Table, picks: list[Pick], columns: dict[int, Array], spouses: list[str]
) -> dict[str, Array]:
    """Each variable as (person, row)."""
    shape, taken = (len(spouses), len(columns[picks[0].place])), set()
    arrays = {name: np.full(shape, np.nan, np.float32) for name in dict.fromkeys(pick.name for pick in picks)}
    for pick in picks:
        if (pick.spouse, pick.name) in taken:
            raise InputError(
                f'{table.name} has two columns for the "{pick.name}" of {pick.spouse}. Give each its own '
                "`variable` in recordings.csv."
            )
        taken.add((pick.spouse, pick.name))
        arrays[pick.name][spouses.index(pick.spouse)] = (
            columns[pick.place] if pick.sign > 0 else -columns[pick.place]
        )
    return arrays


def _on_clock(line: Timeline, arrays: dict[str, Array]) -> tuple[Array, dict[str, Array]]:
    """A frame that has no row is missing, where most of the others have one."""
    slots = line.slots
    if slots is None or slots[-1] < len(slots) or np.median(np.diff(slots)) > 1:
        return line.time, arrays
    time = np.interp(np.arange(slots[-1] + 1), slots, line.time)
    spread = {name: np.full((len(values), len(time)), np.nan, np.float32) for name, values in arrays.items()}
    for name, values in arrays.items():
        spread[name][:, slots] = values
    return time, spread
