"""The columns of a coding tool's table, as text or as times."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from hmstore.catalogs.coding.tiers import numbered
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import Table, cells

#: The rows from which a layout or a decimal mark is told.
SAMPLE = 200
_TOTALS = ("total", "totals", "sum")
#: The columns by which a table of several sessions may tell them apart.
SOURCES = ["session", "session_id", "file", "filename", "file_name", "dyad", "dyad_id"]
#: These may also be codes, or say whose an event is. They name a session only before a tool's own columns.
_IDS = ["id", "video", "subj", "subject", "subject_id", "participant", "participant_id"]


@dataclass(frozen=True)
class Grid:
    """Cells by column. A column is given by its place; that of an absent one is None."""

    name: str
    separator: str
    #: Each row's number, as a spreadsheet shows it.
    numbers: Array
    columns: list[pa.Array]

    @classmethod
    def of_rows(cls, name: str, separator: str, rows: Iterable[tuple[int, list[str]]]) -> Self:
        """The rows that hold anything, each given with its number."""
        filled = {number: row for number, row in rows if any(map(str.strip, row))}
        columns = itertools.zip_longest(*filled.values(), fillvalue="")
        return cls(name, separator, np.array(list(filled)), [pa.array(each, pa.string()) for each in columns])

    @classmethod
    def of_tidy(cls, name: str, separator: str, text: str, *, skip: int = 0) -> Self | None:
        """The quick reading of a text below its first lines. None unless every line is a row of one width."""
        body = text.split("\n", skip)[-1].rstrip("\n") + "\n"
        if text.count("\n") <= skip or ' "' in body or re.search(f'\n[ "{separator}]*\n', f"\n{body}"):
            return None
        names = [str(place) for place in range(body.count(separator, 0, body.index("\n")) + 1)]
        try:
            table = csv.read_csv(
                pa.BufferReader(body.encode()),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(body)),
                csv.ParseOptions(delimiter=separator),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != body.count("\n"):
            return None
        return cls(
            name, separator, skip + 1 + np.arange(len(table)), [c.combine_chunks() for c in table.columns]
        )

    @classmethod
    def of_table(cls, table: Table, text: str) -> Self:
        """The rows below a header. A workbook has no `text`."""
        name, separator = table.name, table.source.separator
        is_plain = text and not any("\n" in cell for row in table.preamble for cell in row)
        grid = cls.of_tidy(name, separator, text, skip=len(table.preamble) + 1) if is_plain else None
        grid = grid or cls.of_rows(name, separator, table.rows())
        for column in range(len(table.names), len(grid.columns)):
            if len(beyond := np.flatnonzero(grid.texts(column) != "")):
                raise grid.fault(beyond[0], table.misfit(grid.row(beyond[0])))
        return grid.without_total()

    def without_total(self) -> Self:
        """Less a last row that a spreadsheet's user has added."""
        last = self.row(len(self.numbers) - 1) if len(self.numbers) > 1 else []
        lead, *rest = [cells.clean(cell) for cell in last] or [""]
        # With a text beside it, or in other rows too, the word is somebody's code.
        has_text = any(map(str.isalpha, "".join(rest)))
        if cells.key(lead) not in _TOTALS or has_text or lead in self.texts(0)[:-1]:
            return self
        return self.take(np.arange(len(self.numbers) - 1))

    def take(self, places: Array) -> Self:
        columns = [column.take(pa.array(places, pa.int64())) for column in self.columns]
        return type(self)(self.name, self.separator, self.numbers[places], columns)

    def row(self, place: int) -> list[str]:
        return [column[place].as_py() for column in self.columns]

    def fault(self, place: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.numbers[place]}: {problem}")

    def require(self, is_sound: Array, problem: str) -> None:
        if not is_sound.all():
            raise self.fault(int(is_sound.argmin()), problem)

    def texts(self, column: int | None, clean: Callable[[str], str] = cells.clean) -> Array:
        if column is None or column >= len(self.columns):
            return np.full(len(self.numbers), "", object)
        coded = self.columns[column].dictionary_encode()
        return np.array(list(map(clean, coded.dictionary.to_pylist())), object)[_codes(coded)]

    def names(self, column: int | None) -> Array:
        """Texts, of which R's NA is blank."""
        return self.texts(column, _name)

    def times(
        self, column: int, *, parse: Callable[[str, str], float] = cells.seconds, required: bool = True
    ) -> Array:
        """A column of numbers or clock times. Unless they are `required`, a blank is NaN."""
        texts = (
            self.columns[column]
            if column < len(self.columns)
            else pa.array([""] * len(self.numbers), pa.string())
        )
        mark = cells.decimal_mark(map(str.strip, texts[:SAMPLE].to_pylist()), self.separator)
        values = _plain_numbers(texts) if mark == "." else None
        if values is None:
            values = self._parsed(texts, lambda text: parse(text, mark))
        if required:
            self.require(~np.isnan(values), "a time is missing. Fill it in, or delete the row.")
        return values

    def _parsed(self, texts: pa.Array, parse: Callable[[str], float]) -> Array:
        coded, values = texts.dictionary_encode(), []
        for text in map(cells.clean, coded.dictionary.to_pylist()):
            try:
                values.append(parse(text))
            except ValueError as error:
                place = int((_codes(coded) == len(values)).argmax())
                raise self.fault(place, f'"{text[:40]}" {error}') from None
        return np.array(values, float)[_codes(coded)]


def _codes(coded: pa.DictionaryArray) -> Array:
    return np.asarray(coded.indices)


def _plain_numbers(texts: pa.Array) -> Array | None:
    """The quick reading of a column that holds only numbers with a decimal point, and blanks."""
    is_blank = compute.equal(texts, "")
    with contextlib.suppress(pa.ArrowInvalid):
        numbers = compute.if_else(is_blank, None, texts).cast(pa.float64())
        values: Array = numbers.to_numpy(zero_copy_only=False)
        if np.isfinite(values).sum() + numbers.null_count == len(values):
            return values
    return None


def column_of(header: list[str], keys: Iterable[str]) -> int | None:
    """The place of the first of these columns that a header has.

    Of two with one name it is the later: BORIS writes the user's own variables before its columns.
    """
    places = {cells.key(name): place for place, name in enumerate(header)}
    return next((places[key] for key in keys if key in places), None)


def sources(grid: Grid, names: list[str], *, leading: int = 0) -> Array:
    """Each row's session, where a column names it. So many `leading` columns were added by the user."""
    if (column := column_of(names, SOURCES)) is not None:
        return grid.texts(column)
    ids = grid.texts(column_of(names[:leading], _IDS))
    # An id that differs in every row numbers the rows.
    return ids if len(set(ids)) < len(ids) else grid.texts(None)


def is_constant(texts: Array, sources: Array) -> bool:
    """Whether a column says the same all through each session, as a coder's name or a date does."""
    return bool(numbered(sources, texts).max(initial=0) == numbered(sources).max(initial=0))


def ungrouped_seconds(text: str, mark: str = "") -> float:
    """A time from a tool that never groups thousands, so that either mark is the decimal one."""
    return cells.seconds(text, "," if "," in text else ".")


def _name(cell: str) -> str:
    text = cells.clean(cell)
    return "" if text in ("NA", "<NA>") else text
