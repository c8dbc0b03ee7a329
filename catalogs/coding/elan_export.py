"""ELAN's "tab-delimited text", in both of its layouts and also as CSV.

Either has a group of columns for each of begin, end and duration, in up to four formats of time.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from hmstore.catalogs.coding import elan_rows
from hmstore.catalogs.coding.grid import SAMPLE, Grid
from hmstore.catalogs.coding.tiers import Annotation, Medium, Observation, observations
from hmstore.errors import InputError
from hmstore.tabular import cells

#: The header of the layout with a column per tier, as `tabular.read` knows it.
KNOWN = [f"begin_time_{form}" for form in ("hh_mm_ss_ms", "ss_msec", "msec")]

_TIME_HEADER = re.compile(r"(.+) - (ss\.msec|msec|hh:mm:ss\.ms|pal.*|ntsc.*)", re.IGNORECASE)
#: The formats' units per second, best first: a spreadsheet rounds a clock time when it saves one.
_UNITS = {"ss.msec": 1, "msec": 1000, "hh:mm:ss.ms": 1}
_MEDIUM = re.compile(r"#(.+) -- offset: (-?\d+)")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def split(name: str, text: str) -> Grid:
    """ELAN quotes nothing between tabs, so there a quote that opens an annotation need not close it."""
    lines = text.split("\n")
    separator = max("\t;,", key=lambda mark: sum(mark in line for line in lines[:SAMPLE]))
    if separator == "\t":
        rows = [_unquoted(line) if '"' in line else line.split("\t") for line in lines]
    else:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return Grid(name, [(n, row) for n, row in enumerate(rows, 1) if any(map(str.strip, row))], separator)


def _unquoted(line: str) -> list[str]:
    matches = ((cell, _QUOTED.fullmatch(cell)) for cell in line.split("\t"))
    return [quoted[1].replace('""', '"') if quoted else cell for cell, quoted in matches]


def has_header(grid: Grid) -> bool:
    return _header(grid) is not None


def _header(grid: Grid) -> int | None:
    """The place of the row that names a column per tier. Only its formats are the same in every language."""
    for place, (_, row) in enumerate(grid.rows[:SAMPLE]):
        if sum(bool(_TIME_HEADER.fullmatch(cell.strip())) for cell in row) > 1:
            return place
    return None


def read(grid: Grid) -> list[Observation] | None:
    """The observations of an export, one for each .eaf that it was made of; None if it is no export."""
    header = _header(grid)
    names = [] if header is None else list(map(cells.clean, grid.rows[header][1]))
    body, files, media = _without_remarks(grid, 0 if header is None else header + 1)
    if header is not None:
        rows = _tier_per_column(body, names, files)
    elif layout := elan_rows.usual_layout(body):
        rows = elan_rows.read(body, layout, files)
    else:
        return None
    found = observations(rows)
    for observation in found:
        observation.media = media.get(observation.name) or media.get("", [])
        if observation.media and observation.media[0].origin:
            observation.fault = (
                f"{grid.name} does not say whether its times include the offset of its first medium. "
                "Give the .eaf, or export it with that offset added and without the header lines."
            )
    return found


def _without_remarks(grid: Grid, first: int) -> tuple[Grid, list[str], dict[str, list[Medium]]]:
    """The rows of annotations, the file that each is from, and the media of each file."""
    rows, files, file = [], [], ""
    media: dict[str, list[Medium]] = {}
    for place, (number, row) in enumerate(grid.rows):
        lead = row[0].strip()
        if lead.startswith("#") and (medium := _MEDIUM.match(lead)):
            media.setdefault(file, []).append(Medium(unquote(medium[1]), int(medium[2]) / 1000))
        elif any(map(str.strip, row[1:])):
            if place >= first:
                rows.append((number, row))
                files.append(file)
        elif lead.lower().endswith(".eaf"):
            file = lead.removeprefix("#")
    body = replace(grid, rows=rows)
    named = _file_columns(body)
    return body, body.texts(named[0]) if named else files, media


def _file_columns(grid: Grid) -> list[int]:
    """An export of several files may end each row with its file's name and path."""
    row = grid.rows[0][1] if grid.rows else []
    return [column for column, cell in enumerate(row) if cell.strip().lower().endswith(".eaf")]


def _tier_per_column(
    grid: Grid, names: list[str], files: list[str]
) -> Iterator[tuple[str, str, str, Annotation]]:
    groups: dict[str, dict[str, int]] = {}
    for column, name in enumerate(names):
        if timed := _TIME_HEADER.fullmatch(name):
            groups.setdefault(timed[1].casefold(), {})[timed[2].lower()] = column
    # In another language than English, their order says which is which.
    edges = [
        groups[name] for name in sorted(groups, key=lambda name: name != "begin time") if name != "duration"
    ][:2]
    form = next((form for form in _UNITS if all(form in group for group in edges)), None)
    if form is None or len(edges) < 2:
        raise InputError(f"{grid.name} lacks a begin or an end in seconds or milliseconds. {elan_rows.AGAIN}")
    starts, ends = ([time / _UNITS[form] for time in grid.times(group[form])] for group in edges)
    others = {column for group in groups.values() for column in group.values()}.union(_file_columns(grid))
    for column, name in enumerate(names):
        if name and column not in others:
            rows = zip(files, grid.texts(column), starts, ends, strict=True)
            yield from ((file, name, "", (text, start, end)) for file, text, start, end in rows if text)
