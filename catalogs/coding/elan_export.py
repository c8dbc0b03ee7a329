"""ELAN's "tab-delimited text", in both of its layouts and also as CSV.

Either has a group of columns for each of begin, end and duration, in up to four formats of time.
"""

import csv
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

import numpy as np

from hmstore.catalogs.coding import elan_columns, elan_rows
from hmstore.catalogs.coding.elan_columns import has_header
from hmstore.catalogs.coding.grid import SAMPLE, Grid
from hmstore.catalogs.coding.tiers import Medium, Observation, repeated
from hmstore.schema import Array
from hmstore.tabular import cells

_MEDIUM = re.compile(r"#(.+) -- offset: (-?\d+)")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
#: How a spreadsheet saves a text with line breaks or tabs. Quotes with a time between them are no pair.
_BROKEN_CELL = re.compile(r'(?<=\t)"(?:[^"\t\n]|""|[\t\n](?![\d:.,]+\t))*"(?=[\t\n])')
#: The characters from which the separator and the remarks above the table are told.
_HEAD = 10**5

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


def read_text(name: str, text: str) -> list[Observation] | None:
    """The observations of an export, one for each .eaf that it was made of; None if it is no export."""
    head, remarks = text[:_HEAD].split("\n")[:SAMPLE], _Remarks()
    separator = max("\t;,", key=lambda mark: sum(mark in line for line in head))
    skip = next((number - 1 for number, row in _split(head, separator) if not remarks.hear(row)), len(head))
    body = text[sum(len(line) + 1 for line in head[:skip]) :]
    # Between tabs a quote is text, and a spreadsheet pads later remarks to the width of the other rows.
    is_odd = (separator == "\t" and '"' in body) or ("#" in body and ("\n#" in body or '\n"#' in body))
    is_titled = not remarks.names and has_header("\n".join(head))
    if (
        skip < len(head)
        and not (is_odd or is_titled)
        and (grid := Grid.of_tidy(name, separator, text, skip=skip))
    ):
        return _read(grid, repeated(remarks.file, len(grid.numbers)), remarks)
    if separator == "\t":
        text = _BROKEN_CELL.sub(lambda cell: " ".join(cell[0].split()), text)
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
    grid = grid.without_total()
    files = files[: len(grid.numbers)]
    # An export of several files may end each row with its file's name and path.
    first = grid.row(0) if len(files) else []
    named = [column for column, cell in enumerate(first) if cell.strip().lower().endswith(".eaf")]
    files = grid.texts(named[0]) if named else files
    if remarks.names:
        names = ["" if column in named else name for column, name in enumerate(remarks.names)]
        found = elan_columns.read(grid, names, files)
    elif layout := elan_rows.usual_layout(grid):
        found = elan_rows.read(grid, layout, files)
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
