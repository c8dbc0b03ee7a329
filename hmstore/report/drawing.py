"""Figures, as the report shows them and offers them for download."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from hmstore.analyses import Figure
from hmstore.report import downloads

#: A figure that is larger than this, in characters, has its data drawn as pixels. Its text stays text.
MAX_VECTOR = 150_000

_LOOK: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hmstore",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.6,
    "legend.fontsize": 8.5,
}
#: A panel's size in inches. A phone's screen holds one at its full size, and a sheet of paper two.
_WIDTH, _HEIGHT, _SMALL_HEIGHT = 3.5, 2.9, 2.3
#: The height of a labelled row, and of all that is not rows, in inches.
_ROW, _MARGINS = 0.17, 0.9
_POINTS_PER_INCH = 72
#: In points.
_SMALLEST_TEXT = 8
#: The panels in a row of a downloaded figure.
_COLUMNS = 3


@dataclass(frozen=True)
class ShownFigure:
    """Each panel is a drawing of its own, so that a narrow page stacks them and does not shrink them."""

    caption: str
    panels: list[Markup]
    #: All the panels in one SVG file, as an address that holds it.
    svg: str

    @classmethod
    def of(cls, figure: Figure, *, small: bool = False) -> Self:
        height, most = _SMALL_HEIGHT if small else _HEIGHT, MAX_VECTOR // len(figure.panels)
        with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
            # The browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            # A line of infinite length stays a vector, and is small.
            warnings.filterwarnings("ignore", "Rasterization of .* will be ignored")
            drawn = [_panel(panel, height, most) for panel in figure.panels]
        whole = downloads.address(_sheet(drawn).encode(), "image/svg+xml")
        return cls(figure.caption, [Markup(text) for text, _ in drawn], whole)


def _panel(draw: Callable[..., Axes], height: float, most: int) -> tuple[str, float]:
    """An <svg> element, and its height in inches."""
    canvas = Canvas((_WIDTH, height), layout="constrained")
    ax = draw(ax=canvas.add_subplot())
    for label in canvas.findobj(Text):
        label.set_fontsize(max(float(label.get_fontsize()), _SMALLEST_TEXT))
    height = max(height, _MARGINS + _ROW * len(ax.get_yticks()))
    canvas.set_figheight(height)
    # Laid out here, once, since saving would draw everything an extra time to do it.
    ConstrainedLayoutEngine().execute(canvas)
    canvas.set_layout_engine(None)
    text = _saved(canvas)
    if len(text) > most:
        for artist in (*ax.lines, *ax.collections, *ax.patches):
            artist.set_rasterized(True)
        text = min(text, _saved(canvas), key=len)
    return text, height


def _saved(canvas: Canvas) -> str:
    text = io.StringIO()
    canvas.savefig(text, format="svg", dpi=200, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _sheet(panels: list[tuple[str, float]]) -> str:
    """The panels in rows, as one SVG file whose unit is the point."""
    width, height = _WIDTH * _POINTS_PER_INCH, max(height for _, height in panels) * _POINTS_PER_INCH
    placed = []
    for n, (text, _) in enumerate(panels):
        row, column = divmod(n, _COLUMNS)
        unitless = re.sub(r'(width|height)="([\d.]+)pt"', r'\1="\2"', text, count=2)
        placed.append(f'<g transform="translate({column * width:g} {row * height:g})">{unitless}</g>')
    across, down = min(len(panels), _COLUMNS) * width, (row + 1) * height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{across:g}pt" height="{down:g}pt" '
        f'viewBox="0 0 {across:g} {down:g}">{"".join(placed)}</svg>'
    )
