"""The rows of a text file or a workbook, as they were saved."""

import contextlib
import csv
import datetime
import functools
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hmstore.errors import InputError
from hmstore.tabular import cells, text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOKS)

MAX_BYTES = 8 * 10**9
MAX_WORKBOOK_BYTES = 5 * 10**8

#: The header must lie within so many rows of the top.
HEAD_ROWS = 60
#: A spreadsheet may pad it with empty cells.
_QUOTED_LINE = re.compile(r'"((?:[^"]|"")*)"[,;\t ]*')


@dataclass(frozen=True)
class Delimited:
    """A text file, split at one separator."""

    path: Path
    separator: str
    #: The first lines, from which the layout is told.
    lines: list[str]

    @functools.cached_property
    def head(self) -> list[list[str]]:
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):  # Under the wrong separator, quotes need not pair up.
            rows.extend(self._split(self.lines))
        return rows

    def rows(self) -> Iterator[list[str]]:
        yield from self.head
        done = len(self.head)
        try:
            for row in itertools.islice(self._split(text.lines(self.path)), done, None):
                yield row
                done += 1
        except csv.Error as error:
            raise InputError(
                f"{self.path.name}, row {done + 1}: a quote is not closed where its cell ends, or the cell "
                f"is too long ({error}). Correct the row."
            ) from error

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        trimmed = (self._trimmed(line) + "\n" for line in lines)
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True, strict=True)

    def _trimmed(self, line: str) -> str:
        """Where spaces separate, a line of nothing else is a row of empty cells, as pandas writes one."""
        trimmed = line.strip(" \r\n")
        return line.replace(" ", '"" ') if self.separator == " " and not trimmed else trimmed


@dataclass(frozen=True)
class Worksheet:
    """One sheet of a workbook."""

    path: Path
    values: list[list[Any]]
    title: str
    separator = ""

    @functools.cached_property
    def head(self) -> list[list[str]]:
        return list(itertools.islice(self.rows(), HEAD_ROWS))

    def rows(self) -> Iterator[list[str]]:
        return ([_shown(cell) for cell in row] for row in self.values)


def readings(path: Path, max_bytes: int) -> Iterator[Delimited | Worksheet]:
    """The ways to see a file as rows: each sheet of a workbook, or text under each separator."""
    text.check_file(path, max_bytes)
    if path.suffix.lower() in WORKBOOKS:
        yield from _worksheets(path, min(10 * max_bytes, MAX_WORKBOOK_BYTES))
        return
    lines = list(itertools.islice(text.lines(path), HEAD_ROWS))
    if not any(line.strip() for line in lines):
        raise InputError(f"{path.name} is empty. Export or copy it again.")
    refuse_quoted_lines(path, lines)
    found = [separator for separator in "\t;,| " if any(separator in line for line in lines)]
    yield from (Delimited(path, separator, lines) for separator in found or ",")


def refuse_quoted_lines(path: Path, lines: list[str]) -> None:
    """A spreadsheet that has opened a table as one column saves each of its lines in quotes."""
    filled = [line for line in lines if line.strip(",;\t ")]
    quoted = [found[1] for found in map(_QUOTED_LINE.fullmatch, filled) if found]
    rows = [inner for inner in quoted if any(separator in inner for separator in ",;\t")]
    # One column of numbers with decimal commas is quoted too.
    if 2 * len(rows) > len(filled) and not all(map(cells.is_number, rows)):
        raise InputError(
            f"{path.name} has each whole line in quotes, which makes it one column. Use the original file, "
            'or split the column in a spreadsheet ("Text to Columns") and save it again.'
        )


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
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    return str(cell)
