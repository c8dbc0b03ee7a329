"""Read whole columns of a tidy text file as numbers, with Arrow.

Anything unusual is left to the reader of single cells, which reads it or explains it.
"""

import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hmstore.schema import Array
from hmstore.tabular.cells import MISSING
from hmstore.tabular.files import MAX_LINE, Delimited

_BLOCK = 2**22
# Arrow matches these exactly, and OpenFace puts a space after each comma.
_NULLS = [space + text for space in ("", " ") for text in {"NaN", *MISSING, *map(str.upper, MISSING)}]
_QUOTED = re.compile(rb'"[^"\r\n]*"')
_INDENT = re.compile(rb"\n +")
_SPARE_SPACES = re.compile(rb"(?<![^\r\n ]) +| +(?![^\r\n])")


def read(
    source: Delimited, places: list[int], *, skip: int, width: int, mark: str, limit: int
) -> Array | None:
    """The columns at these places as (column, row), from the lines after `skip`; or None.

    Reading stops once there are more rows than `limit`.
    """
    blocks, rows = [np.empty((len(places), 0))], 0
    with source.path.open("rb") as file:
        if any(b"\r" in file.readline(MAX_LINE)[:-2] for _ in range(skip)):
            return None
        while rows <= limit and (text := file.read(_BLOCK)):
            rest = file.readline(MAX_LINE)
            text = _plain(text + rest, source.separator.encode(), width)
            # A quote that is left opens a cell of several lines, or is never closed.
            if len(rest) == MAX_LINE or b'"' in text:
                return None
            if (values := _numbers(text, places, width, source.separator, mark)) is None:
                return None
            blocks.append(values)
            rows += values.shape[1]
    return np.hstack(blocks)


def _plain(text: bytes, separator: bytes, width: int) -> bytes:
    """Lines with one separator between cells and none after them. A quoted cell becomes a word."""
    if b'"' in text:
        text = _QUOTED.sub(b"quoted", text)
    if separator == b" ":
        return _SPARE_SPACES.sub(b"", text)
    text = _INDENT.sub(b"\n", text)
    *cells, padding = text[: text.find(b"\n")].rstrip(b"\r").split(separator, width)
    if len(cells) == width and not padding.strip(separator + b" "):
        for end in (b"\r", b"\n"):
            text = text.replace(separator + padding + end, end)
    return text


def _numbers(text: bytes, places: list[int], width: int, separator: str, mark: str) -> Array | None:
    names = [str(place) for place in range(width)]
    wanted = [names[place] for place in places]
    types = dict.fromkeys(wanted, pa.float64())
    try:
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK + MAX_LINE),
            csv.ParseOptions(delimiter=separator, quote_char=False),
            csv.ConvertOptions(
                include_columns=wanted, column_types=types, null_values=_NULLS, decimal_point=mark
            ),
        )
    except pa.ArrowInvalid:
        return None
    values = np.array([column.to_numpy() for column in table.columns])
    unknown = ~np.isfinite(values)
    # Arrow takes "inf" and "-nan" for numbers, and a row of empty cells for a row.
    if unknown.sum() > sum(column.null_count for column in table.columns) or unknown.all(axis=0).any():
        return None
    return values
