"""The rows of a text file or a workbook, as they were saved."""

import contextlib
import csv
import datetime
import itertools
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hmstore.errors import InputError
from hmstore.tabular import text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOKS)

MAX_BYTES = 8 * 10**9
MAX_WORKBOOK_BYTES = 5 * 10**8

#: The header must lie within so many rows of the top.
HEAD_ROWS = 60


@dataclass(frozen=True)
class Delimited:
    """A text file, split at one separator."""

    path: Path
    separator: str
    #: The first lines, from which the layout is told.
    lines: list[str]

    def head(self) -> Iterator[list[str]]:
        with contextlib.suppress(csv.Error):  # Under the wrong separator, quotes need not pair up.
            yield from self._split(self.lines)

    def rows(self) -> Iterator[list[str]]:
        done = 0
        try:
            for row in self._split(text.lines(self.path)):
                yield row
                done += 1
        except csv.Error as error:
            raise InputError(
                f"{self.path.name}, row {done + 1}: a quote is not closed where its cell ends, or the cell "
                f"is too long ({error}). Correct the row."
            ) from error

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        trimmed = (line.strip(" \r\n") + "\n" for line in lines)
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True, strict=True)


@dataclass(frozen=True)
class Worksheet:
    """One sheet of a workbook."""

    path: Path
    cells: list[list[Any]]
    title: str
    separator = ""

    def head(self) -> Iterator[list[str]]:
        return itertools.islice(self.rows(), HEAD_ROWS)

    def rows(self) -> Iterator[list[str]]:
        return ([_shown(cell) for cell in row] for row in self.cells)


def readings(path: Path, max_bytes: int) -> Iterator[Delimited | Worksheet]:
    """The ways to see a file as rows: each sheet of a workbook, or text under each separator."""
    text.check_file(path, max_bytes)
    if path.suffix.lower() in WORKBOOKS:
        yield from _worksheets(path, min(10 * max_bytes, MAX_WORKBOOK_BYTES))
        return
    lines = list(itertools.islice(text.lines(path), HEAD_ROWS))
    if not any(line.strip() for line in lines):
        raise InputError(f"{path.name} is empty. Export or copy it again.")
    found = [separator for separator in "\t;,| " if any(separator in line for line in lines)]
    yield from (Delimited(path, separator, lines) for separator in found or ",")


def _worksheets(path: Path, max_bytes: int) -> Iterator[Worksheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                text.refuse_beyond(path, sum(part.file_size for part in archive.infolist()), max_bytes)
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                yield Worksheet(path, _unmerged(book.get_sheet_by_name(name, load_merged_cells=True)), name)
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} cannot be read as a workbook ({error}). Save it again.") from error


def _unmerged(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down a column gives its value to each of those rows."""
    cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in cells[top + 1 : bottom + 1]:
            row[left : left + 1] = cells[top][left : left + 1]
    return cells


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    return str(cell)
