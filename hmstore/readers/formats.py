"""Recognise a tracker's table from its columns, and read it."""

import os
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import xarray as xr

from hmstore import schema, seating, tabular
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.phrases import suggestion
from hmstore.readers import openface, plain, pyfeat
from hmstore.readers.clock import NO_COLUMN, Clock
from hmstore.readers.request import Request
from hmstore.tabular import Table


class Format(Protocol):
    """What each format's module provides."""

    def recognises(self, table: Table) -> bool: ...
    def clock(self, table: Table) -> Clock: ...
    def count_people(self, table: Table) -> int: ...
    def read(self, table: Table, request: Request) -> xr.Dataset: ...


#: In the order in which they are tried; the last takes any table.
FORMATS: list[Format] = [openface, pyfeat, plain]
#: It rises when a reader comes to give other values, so that stored tables are read again.
VERSION = 3
_PROBED_ROWS = 300


def is_table(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named as a table. Its content is checked on reading."""
    return Path(path).suffix.lower() in tabular.SUFFIXES


@public
def read(
    path: str | os.PathLike[str],
    people: seating.People = None,
    *,
    columns: Mapping[str, str | int] | None = None,
    fps: float | None = None,
    default_fps: float | None = None,
    version: str | None = None,
    variables: Mapping[str, Mapping[str, str]] | None = None,
    time_column: str | None = None,
    time_unit: str | None = None,
    angle_unit: str | None = None,
) -> xr.Dataset:
    """OpenFace, py-feat, motion energy or a plain table, in our units and on the file's own clock.

    `people` gives each one's position: "left", "right", a number from 1 in reading order, a pixel box, or
    None for the only person. A list names everyone in reading order. Without `people`, all are read: as
    `solo`, as `left` and `right`, or as `person1` and so on.

    `columns` picks each one's column. `fps` is the rate of the file's frames, whatever its timestamps
    say; `default_fps` serves only if it has no usable clock. `version` is py-feat's.

    `variables` gives, for each person, columns and the names to store them under. It, `time_column`,
    `time_unit` and `angle_unit` are as in recordings.csv. The attribute `notes` says what was left out.
    """
    picked = _by_person("columns", columns, (str, Integral), '{"wife": "V1"}')
    named = _by_person("variables", variables, Mapping, '{"wife": {"V1": "pulse"}}')
    positions = seating.positions(people) or dict.fromkeys([*picked, *named])
    if unknown := [name for name in (*picked, *named) if name not in positions]:
        hint = suggestion(unknown[0], positions)
        raise InputError(f'"{unknown[0]}" has a column, but is not among `people`.{hint}')
    table, reader = _opened(path, time_column)
    request = Request(
        positions,
        {name: str(column) for name, column in picked.items()},
        fps=fps,
        default_fps=default_fps,
        version=version,
        variables=named,
        time_column=time_column,
        time_unit=time_unit,
        angle_unit=angle_unit,
    )
    return reader.read(table, request)


def _by_person(option: str, given: Mapping[str, Any] | None, kind: Any, example: str) -> Mapping[str, Any]:
    if given and not (isinstance(given, Mapping) and all(isinstance(each, kind) for each in given.values())):
        raise InputError(f"`{option}` is {given!r}. Give it by person, as in {example}.")
    return given or {}


@public
def frame_rate(
    path: str | os.PathLike[str],
    fps: float | None = None,
    *,
    default_fps: float | None = None,
    time_column: str | None = None,
    time_unit: str | None = None,
) -> float:
    """The rows per second, from the first few hundred."""
    table, reader = _opened(path, time_column)
    request = Request(fps=fps, default_fps=default_fps, time_column=time_column, time_unit=time_unit)
    clock = reader.clock(table).as_asked(table, request)
    frames, stamps = np.arange(2), np.full(2, np.nan)
    if clock.columns:
        frames, stamps, _ = clock.read_at(table, [], first=_PROBED_ROWS)
    frames, first = np.unique(frames, return_index=True)
    return clock.seconds(table, frames, stamps[first], request).rate


@public
def count_people(path: str | os.PathLike[str]) -> int:
    """How many people a table holds."""
    table, reader = _opened(path)
    return reader.count_people(table)


def _opened(path: str | os.PathLike[str], time_column: str | None = None) -> tuple[Table, Format]:
    if Path(path).suffix.lower() in schema.VIDEO_SUFFIXES:
        raise InputError(
            f"{Path(path).name} is a video, and no table. Give it to hm.tracking.track or hm.ingest."
        )
    known = ["time", "frame", *plain.TIMES, *plain.FRAMES, "success", "facerectx"]
    if time_column and not time_column.isdecimal() and time_column.lower() != NO_COLUMN:
        known.append(tabular.cells.key(time_column))
    table = tabular.read(path, known=dict.fromkeys(known))
    return table, next(reader for reader in FORMATS if reader.recognises(table))
