"""Tables, as the report shows them and offers them for download."""

import io
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hmstore import tabular
from hmstore.report import downloads

#: A page shows this many of a table's rows; its download has them all.
MAX_ROWS = 1200


@dataclass(frozen=True)
class ShownTable:
    """A table as text to show, and as a CSV to download."""

    caption: str
    #: Each column's name, and its CSS.
    columns: list[tuple[str, str]]
    rows: list[tuple[str, ...]]
    total: int
    #: The CSV, as an address that holds it.
    csv: str

    @classmethod
    def of(cls, caption: str, frame: pd.DataFrame) -> Self:
        frame = frame.reset_index(drop=not any(frame.index.names))
        names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame]
        frame = frame.set_axis(names, axis=1)
        # Excel takes a file for UTF-8 only if it starts with this mark.
        content = io.BytesIO()
        content.write("\ufeff".encode())
        tabular.write_csv(frame, content)
        top = frame.head(MAX_ROWS)
        shown = [_cells(name, column, top) for name, column in top.items()]
        columns = [
            (name, _look(column, cells)) for (name, column), cells in zip(frame.items(), shown, strict=True)
        ]
        csv = downloads.address(content.getvalue(), "text/csv")
        return cls(caption, columns, list(zip(*shown, strict=True)), len(frame), csv)


def _look(column: pd.Series, cells: list[str]) -> str:
    if column.dtype.kind in "fiu":
        return "text-align: right"
    return "white-space: normal; min-width: 24em" if max(map(len, cells), default=0) > 50 else ""


def _cells(name: str, column: pd.Series, table: pd.DataFrame) -> list[str]:
    if column.dtype.kind == "b":
        return ["yes" if value else "no" for value in column.fillna(False)]
    if column.dtype.kind != "f":
        return ["" if absent else str(value) for value, absent in zip(column, column.isna(), strict=True)]
    values = column.to_numpy(float, na_value=np.nan)
    if name == "p" or name.startswith("p_") or name.endswith("_p"):
        return ["" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" for p in values]
    # The two ends of an interval get the same decimals.
    ends = {re.sub(r"(?<=_)(low|high)(?=_|$)", end, name) for end in ("low", "high")}
    alike = table.loc[:, table.columns.isin(ends)].select_dtypes("number").to_numpy(float, na_value=np.nan)
    # Rows in degrees must not be rounded as those in degrees/s² are.
    units = pd.factorize(table["units"])[0] if "units" in table else np.zeros(len(table), int)
    digits = {unit: _decimals(alike[units == unit]) for unit in set(units)}
    shown = (
        f"{value:z,.{digits[unit]}f}" if abs(value) < 1e7 else f"{value:.2g}"
        for value, unit in zip(values, units, strict=True)
    )
    return ["" if text == "nan" else text.replace("-", "\u2212") for text in shown]


def _decimals(values: np.ndarray[Any, Any]) -> int:
    """One number of decimals for a column: enough for three figures of a large value and one of a small."""
    values = values[np.isfinite(values)]
    if (values == values.round()).all():
        return 0
    small, large = np.floor(np.log10(np.percentile(np.abs(values[values != 0]), [5, 80], method="lower")))
    return int(np.clip(max(2 - large, -small), 0, 5))
