"""Write CSV in which text stays text."""

import io
import os
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hmstore.tabular.cells import FORMULA


def write_csv(frame: pd.DataFrame, target: str | os.PathLike[str] | IO[Any], *, header: bool = True) -> None:
    """Write a frame's columns, not its index, to a path or an open file, as UTF-8 with missing cells empty.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which our readers take off.
    """
    names = _guarded(pd.Series(frame.columns, dtype=object)).to_pylist()
    table = pa.table([_guarded(column) for _, column in frame.items()], names=names)
    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=header))
    content = sink.getvalue().to_pybytes()
    if isinstance(target, str | os.PathLike):
        Path(target).write_bytes(content)
    else:
        target.write(content.decode() if isinstance(target, io.TextIOBase) else content)


def _guarded(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "fiub":
        return pa.array(column, from_pandas=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _guarded(pd.Series(column.cat.categories)).take(pa.array(column).indices)
    if column.dtype == object and (inferred := column.infer_objects()).dtype.kind in "fiub":
        return _guarded(inferred)
    text = pa.array(column.astype("string"), from_pandas=True)
    return pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
