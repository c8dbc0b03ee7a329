"""Continuous ratings: CARMA's layouts, and plain tables of time and value."""

import os

import numpy as np
import pandas as pd

from hmstore import tabular
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.readers import plain
from hmstore.readers.clock import Clock
from hmstore.schema import Array
from hmstore.tabular import Table, cells

_VALUES = ["rating", "value"]
_LIMITS = ["minimum_value", "maximum_value"]


@public
def read_ratings(
    path: str | os.PathLike[str],
    *,
    delay: float = 0.0,
    scale: tuple[float, float] | None = None,
    column: str | None = None,
) -> pd.DataFrame:
    """One rater's bins: `start` and `end` in seconds of the video, and `value`.

    A CARMA row is the bin that ends at its time. In any other table a rating holds until the next row.
    `delay` is how long the rater's hand lags behind. `scale` is for files that do not state their own.
    """
    if scale is not None and not (len(scale) == 2 and scale[0] < scale[1]):
        raise InputError(f"`scale` is {scale!r}. Give the lowest and the highest rating, as in (-100, 100).")
    table = tabular.read(path, known=[*_VALUES, *plain.TIMES])
    clock = _clock(table)
    _, time, (value,) = clock.read(table, [column or _rating_column(table, clock)])
    plain.check_rising(table, time, strictly=False)
    if time[-1] > cells.MAX_SECONDS:
        advice = "Give seconds or, if these are milliseconds, name the column `time_ms`."
        raise table.fault(len(time) - 1, f"the time is past {cells.MAX_SECONDS // 3600} hours. {advice}")
    low, high = scale or _stated_scale(table)
    if (off := (value < low) | (value > high)).any():
        place = int(off.argmax())
        raise table.fault(place, f"the rating {value[place]:g} is off the scale of {low:g} to {high:g}.")
    last = np.append(np.diff(time) > 0, True)
    start, end = _bins(table, time[last], is_carma=clock.stamp == "second" and time[0] > 0)
    return pd.DataFrame({"start": start - delay, "end": end - delay, "value": value[last]})


def _clock(table: Table) -> Clock:
    named = plain.clock(table)
    if named.stamp:
        return Clock(stamp=named.stamp, unit=named.unit)
    if not table.has_header and len(table.names) == 2:
        return Clock(stamp=table.names[0])
    raise InputError(f"{table.name} has no time column. Name the one that holds seconds `time`.")


def _rating_column(table: Table, clock: Clock) -> str:
    if named := next((name for name in _VALUES if name in table), None):
        return named
    names = [
        name for name in plain.numeric_columns(table) if cells.key(name) not in (clock.stamp, *plain.FRAMES)
    ]
    if len(names) != 1:
        raise InputError(
            f"{table.name} has {len(names)} columns that could be the rating. "
            "Name it `rating`, or give its name as `column` in ratings.csv."
        )
    return names[0]


def _stated_scale(table: Table) -> tuple[float, float]:
    """CARMA states its scale in rows above the header or, in 2014, in columns."""
    if all(name in table for name in _LIMITS):
        low, high = table.numbers(_LIMITS, first=1)[:, 0]
    else:
        settings = {cells.key(row[0].strip()): row[1].strip() for row in table.preamble if len(row) > 1}
        stated = [settings.get(name, "") for name in _LIMITS]
        low, high = (
            cells.number(text, "," if "," in text else ".") if cells.is_number(text) else np.nan
            for text in stated
        )
    return low, high


def _bins(table: Table, time: Array, *, is_carma: bool) -> tuple[Array, Array]:
    if len(time) < 2:
        raise InputError(f"{table.name} rates only one moment. Give such a rating in scores.csv.")
    usual = np.median(np.diff(time))
    if is_carma:  # A row that was deleted leaves a gap; it does not lengthen the next bin.
        before = np.append(time[0] - usual, time[:-1])
        return np.where(time - before > 1.5 * usual, time - usual, before), time
    return time, np.append(time[1:], time[-1] + usual)
