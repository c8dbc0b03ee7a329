"""Read whole columns of a tidy text file as numbers, with Arrow.

Anything unusual is left to the reader of single cells, which reads it or explains it.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hmstore.schema import Array
from hmstore.tabular import cells, totals
from hmstore.tabular.files import Delimited
from hmstore.tabular.habits import BARE_ROW, Habits, Parser
from hmstore.tabular.text import blocks

#: Small blocks stay in the processor's cache, but Arrow spends time on each column of each.
_BLOCK, _BLOCK_PER_COLUMN = 2**19, 2**13
#: Room is made for so many times the rows that the first ones lead to expect. What stays empty costs nothing.
_ROOM = 1.2
#: Each column with words in it costs another go at a block.
_MOST_WORDY = 100
_QUOTED = re.compile(rb'"[^"\n]*"')
_ONLY_SPACES = re.compile(rb"^ +$", re.MULTILINE)
_WAS_QUOTED = "\x01"
_FAILED_COLUMN = re.compile(r"In CSV column #(\d+).*?(?:invalid value '(.*)')?$")
#: For times that are written with colons, what each of their fields counts.
_FIELDS: dict[Parser, list[float]] = {
    cells.moment: [3600, 60, 1],
    cells.timecode: [3600, 60, 1, cells.TIMECODE_FRAME],
}
_COLONS = re.compile(r"\d+(?::\d+)+(?:\.\d+)?")


def read(
    source: Delimited,
    places: list[int],
    *,
    skip: int,
    width: int,
    mark: str,
    limit: int,
    habits: Habits | None = None,
    counts_empty_rows: bool = False,
) -> Array | None:
    """The columns at these places as (column, row), from the lines after `skip`; or None.

    Reading stops once there are more rows than `limit`.
    """
    parser = _Parser(places, width, source.separator, mark, habits or Habits(), counts_empty_rows)
    values, rows, size = np.empty((len(places), 0)), 0, source.path.stat().st_size
    text = blocks(source.path, max(_BLOCK, _BLOCK_PER_COLUMN * width))
    for block in _without_totals(text, source.separator):
        *above, below = block.split("\n", skip)
        skip -= len(above)
        if not below:
            continue
        if (found := parser.numbers(below.encode())) is None:
            return None
        end = rows + found.shape[1]
        if end > values.shape[1]:
            expected = min(_ROOM * found.shape[1] * size / len(below), size / width / 2, limit)
            values, before = np.empty((len(places), max(2 * rows, end, round(expected)))), values
            values[:, :rows] = before[:, :rows]
        values[:, rows:end], rows = found, end
        if rows > limit:
            break
    return values[:, :rows]


def _without_totals(text: Iterator[str], separator: str) -> Iterator[str]:
    """Blocks of lines, without those at the very end that are labelled as totals."""
    last = next(text, "")
    for block in text:
        # Totals may begin in the block before a short last one.
        if len(block) < len(last) // 2:
            last += block
        else:
            yield last
            last = block
    # A spreadsheet saves the empty rows below a table as separators.
    filled = len(last.rstrip(f"{separator} \n"))
    last = last[: last.find("\n", filled) + 1]
    lines = last.rsplit("\n", 2 * totals.MOST_ROWS)[1:-1]
    count = totals.count_labelled([line.split(separator) for line in lines])
    yield last[: len(last) - sum(len(line) + 1 for line in lines[len(lines) - count :])]


@dataclass
class _Parser:
    places: list[int]
    width: int
    separator: str
    mark: str
    habits: Habits
    counts_empty_rows: bool
    #: The columns in which Arrow has met something other than a number.
    wordy: set[int] = field(default_factory=set)
    #: The ways to write a missing value that it has met. Each costs time, so it is not told of all.
    nulls: list[str] = field(default_factory=lambda: ["", " ", "NaN", " NaN", "nan", " nan"])

    def numbers(self, text: bytes) -> Array | None:
        table = self._as_saved(text)
        if table is None:
            if self.counts_empty_rows and _ONLY_SPACES.search(text):  # Tidying would drop this row.
                return None
            text = self._tidied(text)
            # A quote that is left opens a cell of several lines, or is never closed.
            table = None if b'"' in text else self._table(text)
        try:
            values = None if table is None else self._values(table)
        except ValueError:
            return None
        # Arrow takes a row of empty cells for a row.
        if values is None or np.isnan(values[:, np.isnan(values[0])]).all(axis=0).any():
            return None
        return values

    def _as_saved(self, text: bytes) -> pa.Table | None:
        table = self._table(text)
        if table is None or (self.separator == " " and _has_spare_spaces(text, table.num_rows)):
            return None
        # An open quote swallows the rows after it.
        return None if b'"' in text and table.num_rows != text.count(b"\n") else table

    def _table(self, text: bytes) -> pa.Table | None:
        """The columns, by their places. The first line's cells past the header's must all be empty."""
        line = text[: text.find(b"\n")]
        width = max(self.width, 0 if b'"' in line else line.count(self.separator.encode()) + 1)
        types = {str(place): pa.string() if place in self.wordy else pa.float64() for place in self.places}
        types |= {str(place): pa.null() for place in range(self.width, width)}
        names = [str(place) for place in range(width)]
        try:
            return csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                csv.ParseOptions(delimiter=self.separator),
                csv.ConvertOptions(
                    include_columns=list(types),
                    column_types=types,
                    null_values=self.nulls,
                    decimal_point=self.mark,
                ),
            )
        except pa.ArrowInvalid as error:
            return self._table(text) if self._learn(str(error)) else None

    def _learn(self, error: str) -> bool:
        """Take note of the cell that Arrow has stopped at, and tell whether it is worth another go."""
        failed = _FAILED_COLUMN.match(error)
        if not failed or int(failed[1]) in self.wordy or int(failed[1]) >= self.width:
            return False
        word = failed[2] or ""
        is_gap = cells.is_missing(word) or math.isnan(self.habits.words.get(word.lower(), 0))
        # Arrow matches these exactly, and OpenFace puts a space after each comma.
        if is_gap and f" {word}" not in self.nulls:
            self.nulls += [word, f" {word}"]
        else:
            self.wordy.add(int(failed[1]))
        return len(self.wordy) <= _MOST_WORDY

    def _tidied(self, text: bytes) -> bytes:
        """Lines without quotes or indents, with one separator between cells, and with bare rows filled up."""
        separator, text = self.separator.encode(), _QUOTED.sub(_WAS_QUOTED.encode(), text)
        lines = [line.strip(b" ") for line in text.split(b"\n")]
        if separator == b" ":
            lines = [b" ".join(line.split()) for line in lines]
        for n, line in enumerate(lines if self.habits.bare_rows and separator != b" " else []):
            if line and len(found := line.split(separator, BARE_ROW)) <= BARE_ROW:
                lines[n] += separator * (self.width - len(found))
        return b"\n".join(lines)

    def _values(self, table: pa.Table) -> Array:
        if not table.num_rows:
            return np.empty((len(self.places), 0))
        batch = table.select([str(place) for place in self.places]).combine_chunks().to_batches()[0]
        words = {n: self._from_words(p, batch[n]) for n, p in enumerate(self.places) if p in self.wordy}
        for n in words:
            batch = batch.set_column(n, "", pa.nulls(len(batch), pa.float64()))
        values: Array = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
        # Arrow takes "inf" and "-nan" for numbers.
        if {"inf", "-nan"} <= self.habits.words.keys():
            values[np.isinf(values)] = np.nan
        elif np.count_nonzero(~np.isfinite(values)) > sum(column.null_count for column in batch.columns):
            raise ValueError
        for n, column in words.items():
            values[n] = column
        return values

    def _from_words(self, place: int, texts: pa.Array) -> Array:
        units = _FIELDS.get(self.habits.times.get(place, cells.number))
        if units and (times := _times_of_one_shape(texts, units)) is not None:
            return times
        coded = texts.dictionary_encode()
        words = coded.dictionary.to_pylist()
        if any(_WAS_QUOTED in word for word in words):
            raise ValueError
        values = np.array([self.habits.value(place, word.strip(), self.mark) for word in words])
        return np.asarray(values[coded.indices.to_numpy()])


def _times_of_one_shape(texts: pa.Array, units: list[float]) -> Array | None:
    """Times with colons, digit by digit, if all are laid out as the first is."""
    first = texts[0].as_py()
    ends, characters = (
        np.frombuffer(texts.buffers()[1], np.int32),
        np.frombuffer(texts.buffers()[2], np.uint8),
    )
    is_even = not texts.offset and (np.diff(ends[: len(texts) + 1]) == len(first)).all()
    if not (is_even and first.isascii() and _COLONS.fullmatch(first) and first.count(":") == len(units) - 1):
        return None
    weights: list[float] = []
    for text, unit in zip(first.split(":"), units, strict=True):
        whole, point, decimals = text.partition(".")
        weights += [unit * 10.0**power for power in reversed(range(len(whole)))] + [0] * len(point)
        weights += [unit * 10.0 ** -(n + 1) for n in range(len(decimals))] + [0]
    digits = characters[: len(texts) * len(first)].reshape(len(texts), -1) - np.uint8(ord("0"))
    is_digit = digits[0] < 10
    if (digits[:, is_digit] >= 10).any() or (digits[:, ~is_digit] != digits[0, ~is_digit]).any():
        return None
    return np.asarray(np.einsum("rc,c->r", digits, weights[:-1]).round(9))


def _has_spare_spaces(text: bytes, lines: int) -> bool:
    """Whether there is more white space than one character after each cell, and a space after each line."""
    is_white = np.frombuffer(text, np.uint8) <= ord(" ")
    is_padded = text[: text.find(b"\n")].endswith(b" ")
    return bool(is_white[0] or np.count_nonzero(is_white[1:] & is_white[:-1]) != (lines if is_padded else 0))
