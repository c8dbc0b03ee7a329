"""Figures and tables, as the report shows them and offers them for download."""

import base64
import io
import math
import re
import warnings
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.style
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from hmstore import tabular
from hmstore.analyses import Figure

#: A page shows this many of a table's rows; its download has them all.
MAX_ROWS = 1200
#: A figure that is larger than this, in characters, has its data drawn as pixels. Its text stays text.
MAX_VECTOR = 250_000

_LOOK: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hmstore",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.6,
    "legend.fontsize": 8.5,
}
# The page's width and a row of panels' height, in inches.
_WIDTH, _ROW = 9.75, 3.0


def svg(figure: Figure) -> Markup:
    """A figure as an <svg> element, with up to four panels in a row."""
    count = len(figure.panels)
    columns = count if count <= 4 else 3
    rows = math.ceil(count / columns)
    with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas((_WIDTH if columns > 1 else 0.7 * _WIDTH, _ROW * rows), layout="constrained")
        axes = [panel(ax=canvas.add_subplot(rows, columns, n + 1)) for n, panel in enumerate(figure.panels)]
        named_rows = max(len(ax.get_yticks()) for ax in axes)
        canvas.set_figheight(max(canvas.get_figheight(), rows * (0.8 + 0.16 * named_rows)))
        # Laid out here, once, since saving would draw everything an extra time to do it.
        ConstrainedLayoutEngine(w_pad=0.1).execute(canvas)
        canvas.set_layout_engine(None)
        text = _saved(canvas)
        if len(text) > MAX_VECTOR:
            for artist in (a for ax in axes for a in (*ax.lines, *ax.collections, *ax.patches)):
                artist.set_rasterized(True)
            text = min(text, _saved(canvas), key=len)
    return Markup(text[text.index("<svg") :])


def _saved(canvas: Canvas) -> str:
    text = io.StringIO()
    canvas.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()


@dataclass(frozen=True)
class ShownTable:
    """A table as text to show, and as a CSV to download."""

    caption: str
    #: Each column's name, and its CSS.
    columns: list[tuple[str, str]]
    rows: list[tuple[str, ...]]
    total: int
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
        csv = base64.b64encode(content.getvalue()).decode()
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
    stem = re.sub("_(low|high)$", "", name)
    ends = (
        table.filter([f"{stem}_low", f"{stem}_high"]).select_dtypes("number").to_numpy(float, na_value=np.nan)
    )
    alike = np.append(values, ends)
    digits = _decimals(alike[np.isfinite(alike)])
    shown = (f"{value:z,.{digits}f}" if abs(value) < 1e7 else f"{value:.2g}" for value in values)
    return ["" if text == "nan" else text.replace("-", "\u2212") for text in shown]


def _decimals(values: np.ndarray[Any, Any]) -> int:
    """One number of decimals for a column: enough for three figures of a large value and one of a small."""
    if (values == values.round()).all():
        return 0
    small, large = np.floor(np.log10(np.percentile(np.abs(values[values != 0]), [5, 80], method="lower")))
    return int(np.clip(max(2 - large, -small), 0, 5))
