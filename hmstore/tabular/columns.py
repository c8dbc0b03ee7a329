"""Read whole columns of a tidy text file as numbers, with Arrow.

Anything unusual is left to the reader of single cells, which reads it or explains it.
"""

import math
import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hmstore.schema import Array
from hmstore.tabular import cells
from hmstore.tabular.files import Delimited
from hmstore.tabular.habits import BARE_ROW, Habits, Parser
from hmstore.tabular.text import blocks

_BLOCK = 2**22
#: Each column with words in it costs another go at a block.
_MOST_WORDY = 100
_QUOTED = re.compile(rb'"[^"\n]*"')
_WAS_QUOTED = "\x01"
_FAILED_COLUMN = re.compile(r"In CSV column #(\d+)")
#: For times that are written with colons: how they look, and what each of their fields counts.
_COLONS: dict[Parser, tuple[str, list[float]]] = {
    cells.moment: (r"^\d+:[0-5]\d:[0-5]\d(\.\d+)?$", [3600, 60, 1]),
    cells.timecode: (r"^\d+:[0-5]\d:[0-5]\d:\d{1,3}(\.\d+)?$", [3600, 60, 1, cells.TIMECODE_FRAME]),
}


def read(
    source: Delimited,
    places: list[int],
    *,
    skip: int,
    width: int,
    mark: str,
    limit: int,
    habits: Habits | None = None,
) -> Array | None:
    """The columns at these places as (column, row), from the lines after `skip`; or None.

    Reading stops once there are more rows than `limit`.
    """
    parser = _Parser(places, width, source.separator, mark, habits or Habits())
    parts, rows = [np.empty((len(places), 0))], 0
    for block in blocks(source.path, _BLOCK):
        *above, below = block.split("\n", skip)
        skip -= len(above)
        if not below:
            continue
        if (values := parser.numbers(below.encode())) is None:
            return None
        parts.append(values)
        rows += values.shape[1]
        if rows > limit:
            break
    return np.hstack(parts)


@dataclass
class _Parser:
    places: list[int]
    width: int
    separator: str
    mark: str
    habits: Habits
    #: The columns in which Arrow has met something other than a number.
    wordy: set[int] = field(default_factory=set)

    def numbers(self, text: bytes) -> Array | None:
        text = _plain(text, self.separator.encode(), self.width)
        # A quote that is left opens a cell of several lines, or is never closed.
        if b'"' in text:
            return None
        table = self._table(text)
        if table is None and (tidied := self._tidied(text)) != text:
            table = self._table(tidied)
        if table is None:
            return None
        values = np.empty((len(self.places), table.num_rows))
        try:
            for row, place in enumerate(self.places):
                values[row] = self._column(place, table[str(place)])
        except ValueError:
            return None
        # Arrow takes a row of empty cells for a row.
        return None if np.isnan(values).all(axis=0).any() else values

    def _table(self, text: bytes) -> pa.Table | None:
        types = {str(place): pa.string() if place in self.wordy else pa.float64() for place in self.places}
        gaps = [*cells.MISSING, *(word for word, value in self.habits.words.items() if math.isnan(value))]
        # Arrow matches these exactly, and OpenFace puts a space after each comma.
        spelled = {"NaN", *gaps, *map(str.upper, gaps), *map(str.title, gaps)}
        names = [str(place) for place in range(self.width)]
        try:
            return csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                csv.ParseOptions(delimiter=self.separator, quote_char=False),
                csv.ConvertOptions(
                    include_columns=list(types),
                    column_types=types,
                    null_values=[space + word for space in ("", " ") for word in spelled],
                    decimal_point=self.mark,
                ),
            )
        except pa.ArrowInvalid as error:
            failed = _FAILED_COLUMN.match(str(error))
            if not failed or int(failed[1]) in self.wordy:
                return None
            self.wordy.add(int(failed[1]))
        return self._table(text) if len(self.wordy) <= _MOST_WORDY else None

    def _tidied(self, text: bytes) -> bytes:
        """The lines without their indents, and with bare rows filled up."""
        separator, lines = self.separator.encode(), [line.lstrip(b" ") for line in text.split(b"\n")]
        for n, line in enumerate(lines if self.habits.bare_rows else []):
            if line and len(found := line.split(separator, BARE_ROW)) <= BARE_ROW:
                lines[n] += separator * (self.width - len(found))
        return b"\n".join(lines)

    def _column(self, place: int, column: pa.ChunkedArray) -> Array:
        if place in self.wordy:
            return self._from_words(place, pc.ascii_trim_whitespace(column.combine_chunks()))
        values: Array = column.to_numpy()
        unknown = ~np.isfinite(values)
        if np.count_nonzero(unknown) == column.null_count:
            return values
        # Arrow takes "inf" and "-nan" for numbers.
        if not {"inf", "-nan"} <= self.habits.words.keys():
            raise ValueError
        return np.where(unknown, np.nan, values)

    def _from_words(self, place: int, texts: pa.Array) -> Array:
        if (parser := self.habits.times.get(place, cells.number)) in _COLONS:
            pattern, units = _COLONS[parser]
            if pc.all(pc.match_substring_regex(texts, pattern)).as_py():
                fields = pc.split_pattern(texts, ":").flatten().cast(pa.float64()).to_numpy()
                return np.asarray((fields.reshape(-1, len(units)) * units).sum(axis=1).round(9))
        coded = texts.dictionary_encode()
        words = coded.dictionary.to_pylist()
        if any(_WAS_QUOTED in word for word in words):
            raise ValueError
        values = np.array([self.habits.value(place, word, self.mark) for word in words])
        return np.asarray(values[coded.indices.to_numpy()])


def _plain(text: bytes, separator: bytes, width: int) -> bytes:
    """Lines with no quotes, one separator between cells, and none after them."""
    if b'"' in text:
        text = _unquoted(text, separator)
    if separator == b" ":
        while b"  " in text:
            text = text.replace(b"  ", b" ")
        return text.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")
    *first, padding = text[: text.find(b"\n")].split(separator, width)
    if len(first) == width and not padding.strip(separator + b" "):
        text = text.replace(separator + padding + b"\n", b"\n")
    return text


def _unquoted(text: bytes, separator: bytes) -> bytes:
    """Where any quoted cell holds the separator, each becomes a mark that is no number."""
    pieces = text.split(b'"')
    inside = b"".join(pieces[1::2])
    if separator in inside or b"\n" in inside:
        return _QUOTED.sub(_WAS_QUOTED.encode(), text)
    return b"".join(pieces)
