"""Read whole columns of a tidy text file as numbers, with Arrow.

Anything unusual is left to the reader of single cells, which reads it or explains it.
"""

import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hmstore.schema import Array
from hmstore.tabular.cells import MISSING
from hmstore.tabular.files import Delimited
from hmstore.tabular.text import blocks as text_blocks

_BLOCK = 2**22
# Arrow matches these exactly, and OpenFace puts a space after each comma.
_NULLS = [space + text for space in ("", " ") for text in {"NaN", *MISSING, *map(str.upper, MISSING)}]
_QUOTED = re.compile(rb'"[^"\n]*"')
_INDENT = re.compile(rb"\n +")
_SPARE_SPACES = re.compile(rb"(?<![^\n ]) +| +(?![^\n])")


def read(
    source: Delimited, places: list[int], *, skip: int, width: int, mark: str, limit: int
) -> Array | None:
    """The columns at these places as (column, row), from the lines after `skip`; or None.

    Reading stops once there are more rows than `limit`.
    """
    blocks, rows = [np.empty((len(places), 0))], 0
    for block in text_blocks(source.path, _BLOCK):
        *above, below = block.split("\n", skip)
        skip -= len(above)
        if not below:
            continue
        text = _plain(below.encode(), source.separator.encode(), width)
        # A quote that is left opens a cell of several lines, or is never closed.
        if b'"' in text or (values := _numbers(text, places, width, source.separator, mark)) is None:
            return None
        blocks.append(values)
        rows += values.shape[1]
        if rows > limit:
            break
    return np.hstack(blocks)


def _plain(text: bytes, separator: bytes, width: int) -> bytes:
    """Lines with one separator between cells and none after them. A quoted cell becomes a word."""
    if b'"' in text:
        text = _QUOTED.sub(b"quoted", text)
    if separator == b" ":
        return _SPARE_SPACES.sub(b"", text)
    text = _INDENT.sub(b"\n", text)
    *cells, padding = text[: text.find(b"\n")].split(separator, width)
    if len(cells) == width and not padding.strip(separator + b" "):
        text = text.replace(separator + padding + b"\n", b"\n")
    return text


def _numbers(text: bytes, places: list[int], width: int, separator: str, mark: str) -> Array | None:
    names = [str(place) for place in range(width)]
    wanted = [names[place] for place in places]
    types = dict.fromkeys(wanted, pa.float64())
    try:
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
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
