"""ELAN's export with a row per annotation: [tier] [participant] begin end [duration] text.

It has no header, each time may come in up to four formats, and a tier or a text may be a number too.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hmstore.catalogs.coding.grid import Grid, ungrouped_seconds
from hmstore.catalogs.coding.tiers import Annotations, Observation, observations, tiers_of
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import cells

AGAIN = "Export it again with Begin Time and End Time as ss.msec, or give the .eaf."

#: The formats in the order in which ELAN writes them.
_CLOCK, _SECONDS, _MILLISECONDS, _FRAMES = _FORMATS = range(4)
_TIMECODE = re.compile(r"(\d+:\d\d:\d\d)[:;]\d\d")
#: Seconds by which a time may be off: a spreadsheet rounds a clock, and a timecode's frames are not counted.
_SLACK = {_CLOCK: 0.11, _SECONDS: 0.0015, _MILLISECONDS: 0.0015, _FRAMES: 2.0}
_ROWS_TRIED = 20


class Layout(NamedTuple):
    """Of two layouts that fit a row, the greater explains more of it."""

    #: The number of columns that hold times.
    width: int
    has_text: bool
    first: int
    formats: tuple[int, ...]


def usual_layout(grid: Grid) -> Layout | None:
    """The layout that most rows have, if they have one."""
    count = len(grid.numbers)
    rows = [[cell.strip() for cell in grid.row(place)] for place in range(0, count, count // _ROWS_TRIED + 1)]
    if not rows or not any(map(_readings, rows[0])):
        return None  # Under a header of someone's own, the columns may mean anything.
    counts = Counter(layout for row in rows for layout in _layouts(row))
    return max((layout for layout, count in counts.items() if 2 * count > len(rows)), default=None)


def read(grid: Grid, layout: Layout, files: Array) -> list[Observation]:
    form = _form(grid.name, layout)
    column = layout.first + layout.formats.index(form)
    starts, ends = grid.times(column), grid.times(column + len(layout.formats))
    # A spreadsheet drops the ".0" of whole seconds, so nothing in the file tells them from milliseconds.
    is_whole = layout.formats == (_MILLISECONDS,) and not (np.append(starts, ends) % 1).any()
    unit = 1000 if is_whole or (form == _MILLISECONDS and len(layout.formats) > 1) else 1
    annotations = Annotations(grid.texts(layout.first + layout.width), starts / unit, ends / unit)
    tiers, participants = grid.texts(0 if layout.first else None), grid.names(1 if layout.first > 1 else None)
    found = observations(tiers_of(files, tiers, participants, annotations))
    for observation in found:
        observation.may_be_seconds = is_whole
        # pandas writes whole milliseconds with a ".0", as ELAN does seconds.
        observation.is_typed = layout.formats == (_SECONDS,)
    return found


def _form(name: str, layout: Layout) -> int:
    """The most exact of a layout's formats."""
    for form in (_SECONDS, _MILLISECONDS, _CLOCK):
        if form in layout.formats:
            return form
    raise InputError(f"{name} gives its times in frames, at a rate that it does not say. {AGAIN}")


def _layouts(row: list[str]) -> Iterator[Layout]:
    readings = list(map(_readings, row))
    for first, count in itertools.product(range(3), range(1, len(_FORMATS) + 1)):
        groups = [readings[first + n * count : first + (n + 1) * count] for n in range(3)]
        for formats in itertools.combinations(_FORMATS, count):
            if not all(form in cell for cell, form in zip(groups[0], formats, strict=False)):
                continue
            begin = _time(groups[0], formats)
            if math.isnan(begin) or not begin <= (end := _time(groups[1], formats)):
                continue
            yield Layout(2 * count, len(row) > first + 2 * count, first, formats)
            if abs(end - begin - _time(groups[2], formats)) < 2 * _SLACK[formats[0]]:
                yield Layout(3 * count, len(row) > first + 3 * count, first, formats)


def _readings(cell: str) -> dict[int, float]:
    """The seconds that a cell stands for, in each format that it may have."""
    if timecode := _TIMECODE.fullmatch(cell):
        return {_FRAMES: cells.seconds(timecode[1], ".")}
    try:
        value = ungrouped_seconds(cell)
    except ValueError:
        return {}
    if cell.isdecimal():
        return {_SECONDS: value, _MILLISECONDS: value / 1000}
    return {_CLOCK if ":" in cell else _SECONDS: value}


def _time(group: list[dict[int, float]], formats: tuple[int, ...]) -> float:
    """The one time that some cells give in these formats, or NaN."""
    if len(group) < len(formats):
        return math.nan
    times = [cell.get(form, math.nan) for cell, form in zip(group, formats, strict=True)]
    slack = max(_SLACK[form] for form in formats)
    return times[0] if all(abs(time - times[0]) <= slack for time in times) else math.nan
