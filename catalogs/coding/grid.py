"""The columns of a coding tool's table, as text or as times."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from hmstore.catalogs.coding.tiers import numbered
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import Table, cells, totals

#: The rows from which a layout or a decimal mark is told.
SAMPLE = 200


@dataclass(frozen=True)
class Grid:
    """Cells by column. A column is given by its place; that of an absent one is None."""

    name: str
    separator: str
    #: Each row's number, as a spreadsheet shows it.
    numbers: Array
    columns: list[pa.Array]
    _known: dict[int, tuple[list[str], Array]] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, name: str, separator: str, rows: Iterable[tuple[int, list[str]]]) -> Self:
        """The rows that hold anything, each given with its number."""
        filled = {number: row for number, row in rows if any(map(str.strip, row))}
        columns = itertools.zip_longest(*filled.values(), fillvalue="")
        return cls(name, separator, np.array(list(filled)), [pa.array(each, pa.string()) for each in columns])

    @classmethod
    def of_tidy(cls, name: str, separator: str, text: str, *, skip: int = 0) -> Self | None:
        """The quick reading of a text below its first lines. None unless every line is a row of one width."""
        data, start = text.encode(), 0
        for _ in range(skip):
            start = data.find(b"\n", start) + 1 or len(data)
        has_quotes = data.find(b'"', start) >= 0
        if not (line := data[start : data.find(b"\n", start)]) or (has_quotes and b' "' in data):
            return None
        names = [str(place) for place in range(line.count(separator.encode()) + 1)]
        try:
            table = csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)[start:]),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        # An open quote swallows the rows after it.
        if has_quotes and len(table) != data.count(b"\n", start, -1) + 1:
            return None
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
        return cls(name, separator, skip + 1 + np.arange(len(table)), columns)._without_blank_rows()

    def _without_blank_rows(self) -> Self:
        blank = np.arange(len(self.numbers))
        for column in self.columns:
            texts = column if len(blank) == len(column) else column.take(blank)
            blank = blank[np.asarray(compute.binary_length(compute.ascii_trim_whitespace(texts))) == 0]
            if not len(blank):
                return self
        return self.take(np.setdiff1d(np.arange(len(self.numbers)), blank))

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
        """Less the last rows of totals or means that a spreadsheet's user has added."""
        last = self.row(len(self.numbers) - 1) if len(self.numbers) > 1 else []
        lead, *rest = [cells.clean(cell) for cell in last] or [""]
        # With a text beside it, or in other rows too, the word is somebody's code.
        has_text = any(map(str.isalpha, "".join(rest)))
        if not totals.is_label(lead) or has_text or lead in self.texts(0)[:-1]:
            return self
        return self.take(np.arange(len(self.numbers) - 1)).without_total()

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
        words, codes = self.coded(column)
        return np.array(list(map(clean, words)), object).take(codes)

    def codes(self, column: int) -> Array:
        """A number for each row's text, which is quicker to compare than the text."""
        words, codes = self.coded(column)
        return numbered(np.array(list(map(cells.clean, words)), object)).take(codes)

    def coded(self, column: int | None) -> tuple[list[str], Array]:
        """A column's different cells, and which of them each row has."""
        if column is None or column >= len(self.columns):
            return [""], np.zeros(len(self.numbers), int)
        if column not in self._known:
            coded = self.columns[column].dictionary_encode()
            self._known[column] = coded.dictionary.to_pylist(), np.asarray(coded.indices)
        return self._known[column]

    def names(self, column: int | None) -> Array:
        """Texts, of which R's NA is blank."""
        return self.texts(column, _name)

    def times(
        self, column: int, *, parse: Callable[[str, str], float] = cells.seconds, required: bool = True
    ) -> Array:
        """A column of numbers or clock times. Unless they are `required`, a blank is NaN."""
        texts = self.columns[column] if column < len(self.columns) else pa.repeat("", len(self.numbers))
        mark = cells.decimal_mark(map(str.strip, texts[:SAMPLE].to_pylist()), self.separator)
        values = _plain_numbers(texts) if mark == "." else None
        if values is None:
            values = self._parsed(column, lambda text: parse(text, mark))
        if required:
            self.require(~np.isnan(values), "a time is missing. Fill it in, or delete the row.")
        return values

    def _parsed(self, column: int, parse: Callable[[str], float]) -> Array:
        (words, codes), values = self.coded(column), []
        for text in map(cells.clean, words):
            try:
                values.append(parse(text))
            except ValueError as error:
                raise self.fault(int((codes == len(values)).argmax()), f'"{text[:40]}" {error}') from None
        return np.array(values, float).take(codes)


def _plain_numbers(texts: pa.Array) -> Array | None:
    """The quick reading of a column that holds only numbers with a decimal point, and blanks."""
    is_blank = compute.equal(texts, "")
    with contextlib.suppress(pa.ArrowInvalid):
        numbers = (compute.if_else(is_blank, None, texts) if is_blank.true_count else texts).cast(
            pa.float64()
        )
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


def ungrouped_seconds(text: str, mark: str = "") -> float:
    """A time from a tool that never groups thousands, so that either mark is the decimal one."""
    return cells.seconds(text, "," if "," in text else ".")


def _name(cell: str) -> str:
    text = cells.clean(cell)
    return "" if text in ("NA", "<NA>") else text
