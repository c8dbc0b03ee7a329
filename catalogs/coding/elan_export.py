"""ELAN's "tab-delimited text", in both of its layouts and also as CSV.

Either has a group of columns for each of begin, end and duration, in up to four formats of time.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

import numpy as np

from hmstore.catalogs.coding import elan_rows
from hmstore.catalogs.coding.grid import SAMPLE, Grid
from hmstore.catalogs.coding.tiers import Annotations, Medium, Observation, Tier, groups, observations
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import cells

#: The header of the layout with a column per tier, as `tabular.read` knows it.
KNOWN = [f"begin_time_{form}" for form in ("hh_mm_ss_ms", "ss_msec", "msec")]

_FORMAT = re.compile(r" - (ss\.msec|msec|hh:mm:ss\.ms|pal(?:50)?|ntsc)(?!\w)", re.IGNORECASE)
_TIME_HEADER = re.compile(f"(.+){_FORMAT.pattern}.*", re.IGNORECASE)
#: The formats' units per second, best first: a spreadsheet rounds a clock time when it saves one.
_UNITS = {"ss.msec": 1, "msec": 1000, "hh:mm:ss.ms": 1}
_MEDIUM = re.compile(r"#(.+) -- offset: (-?\d+)")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


_Rows = list[tuple[int, list[str]]]


@dataclass
class _Remarks:
    """What the rows that are no annotations have said so far."""

    #: The header of the layout with a column per tier.
    names: list[str] = field(default_factory=list)
    #: The .eaf that the following rows are from.
    file: str = ""
    media: dict[str, list[Medium]] = field(default_factory=dict)

    def hear(self, row: list[str]) -> bool:
        """Take in a row, and say whether it was a remark."""
        lead = row[0].strip() if row else ""
        if medium := _MEDIUM.match(lead):
            self.media.setdefault(self.file, []).append(Medium(unquote(medium[1]), int(medium[2]) / 1000))
        elif not any(map(str.strip, row[1:])):
            self.file = lead.removeprefix("#") if lead.lower().endswith(".eaf") else self.file
        elif not self.names and has_header("\t".join(row)):
            self.names = list(map(cells.clean, row))
        else:
            return False
        return True


def has_header(text: str) -> bool:
    """Whether a text names a column per tier. Only the formats are the same in every language."""
    return len(_FORMAT.findall(text)) > 1


def read_text(name: str, text: str) -> list[Observation] | None:
    """The observations of an export, one for each .eaf that it was made of; None if it is no export."""
    head, remarks = text.split("\n", SAMPLE)[:SAMPLE], _Remarks()
    separator = max("\t;,", key=lambda mark: sum(mark in line for line in head))
    skip = next((number - 1 for number, row in _split(head, separator) if not remarks.hear(row)), len(head))
    body = text.split("\n", skip)[-1]
    # Between tabs a quote is text, and a spreadsheet pads later remarks to the width of the other rows.
    is_odd = (separator == "\t" and '"' in body) or "\n#" in body or '\n"#' in body
    is_titled = not remarks.names and has_header("\n".join(head))
    if (
        skip < len(head)
        and not (is_odd or is_titled)
        and (grid := Grid.of_tidy(name, separator, text, skip=skip))
    ):
        return _read(grid, np.full(len(grid.numbers), remarks.file, object), remarks)
    return read_rows(name, separator, _split(text.split("\n"), separator))


def read_rows(name: str, separator: str, rows: _Rows) -> list[Observation] | None:
    remarks = _Remarks()
    # What stands above a header is a title.
    first = next((number for number, row in rows[:SAMPLE] if has_header("\t".join(row))), 0)
    files = {number: remarks.file for number, row in rows if not remarks.hear(row) and number > first}
    grid = Grid.of_rows(name, separator, (row for row in rows if row[0] in files))
    return _read(grid, np.array(list(files.values()), object), remarks)


def _split(lines: list[str], separator: str) -> _Rows:
    """ELAN quotes nothing between tabs, so there a quote that opens an annotation need not close it."""
    if separator != "\t":
        return list(enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1))
    return list(enumerate((_unquoted(line) if '"' in line else line.split("\t") for line in lines), 1))


def _unquoted(line: str) -> list[str]:
    matches = ((cell, _QUOTED.fullmatch(cell)) for cell in line.split("\t"))
    return [quoted[1].replace('""', '"') if quoted else cell for cell, quoted in matches]


def _read(grid: Grid, files: Array, remarks: _Remarks) -> list[Observation] | None:
    # An export of several files may end each row with its file's name and path.
    first = grid.row(0) if len(files) else []
    named = [column for column, cell in enumerate(first) if cell.strip().lower().endswith(".eaf")]
    files = grid.texts(named[0]) if named else files
    if remarks.names:
        names = ["" if column in named else name for column, name in enumerate(remarks.names)]
        found = observations(_tier_per_column(grid, names, files))
    elif layout := elan_rows.usual_layout(grid):
        found = observations(elan_rows.read(grid, layout, files))
    else:
        return None
    for observation in found:
        observation.media = remarks.media.get(observation.name) or remarks.media.get("", [])
        if observation.media and observation.media[0].origin:
            observation.fault = (
                f"{grid.name} does not say whether its times include the offset of its first medium. "
                "Give the .eaf, or export it with that offset added and without the header lines."
            )
    return found


def _tier_per_column(grid: Grid, names: list[str], files: Array) -> Iterator[tuple[str, Tier]]:
    starts, ends = _times(grid, names)
    by_file = list(groups(files))
    for column, name in enumerate(names):
        if name and not _TIME_HEADER.fullmatch(name):
            annotations = Annotations(grid.texts(column), starts, ends)
            is_coded = annotations.texts != ""
            yield from ((file, Tier(name, annotations[own[is_coded[own]]])) for (file,), own in by_file)


def _times(grid: Grid, names: list[str]) -> list[Array]:
    columns: dict[str, dict[str, int]] = {}
    for column, name in enumerate(names):
        if timed := _TIME_HEADER.fullmatch(name):
            columns.setdefault(timed[1].casefold(), {})[timed[2].lower()] = column
    columns.pop("duration", None)
    # In another language than English, their order says which is which.
    edges = [columns[name] for name in sorted(columns, key=lambda name: name != "begin time")[:2]]
    form = next((form for form in _UNITS if all(form in edge for edge in edges)), None)
    if form is None or len(edges) < 2:
        raise InputError(f"{grid.name} lacks a begin or an end in seconds or milliseconds. {elan_rows.AGAIN}")
    return [grid.times(edge[form]) / _UNITS[form] for edge in edges]
