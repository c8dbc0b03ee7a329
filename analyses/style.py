"""The look that all figures share."""

from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from hmstore.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:  # An analysis loads matplotlib only when it draws.
    Axes = Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
GREY = "#999999"
#: With black and wine, one for each of the eight people that a session can have.
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#000000", "#882255")


def axes(ax: Axes | None) -> Axes:
    """The axes to draw on, new ones if none are given, without the top and right lines."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    elif not hasattr(ax, "spines"):
        raise InputError(
            f"`ax` is one of matplotlib's axes, or None for new ones, not a {type(ax).__name__}."
        )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def check_table(table: pd.DataFrame, columns: list[str], source: str) -> None:
    """Refuse a table that lacks what a plot draws. `source` names the table that has it."""
    if lacking := [name for name in columns if name not in table.columns]:
        raise InputError(f"The table has no column `{lacking[0]}`. This plot draws {source}.")


def plain(label: object) -> str:
    """A user's label, escaped so that matplotlib does not read it as mathematics."""
    return str(label).replace("$", r"\$")


def legend(ax: Axes, loc: Any, anchor: tuple[float, float], **look: Any) -> None:
    """A legend outside the axes, with its corner `loc` at `anchor`."""
    ax.legend(loc=loc, bbox_to_anchor=anchor, frameon=False, **look)


def legend_below(ax: Axes) -> None:
    # The gap is in the text's own size, so that it clears the axis's label however low the panel is.
    look = {"borderaxespad": 4, "fontsize": "small", "columnspacing": 1, "handlelength": 1.2}
    legend(ax, "upper center", (0.5, 0), ncols=3, **look)


def selected(array: xr.DataArray) -> str:
    """A title from the labels that were selected, such as a role or an axis."""
    chosen = [name for name, coord in array.coords.items() if not coord.ndim and name != "session"]
    return plain(", ".join(f"{name} {array[name].item()}".removeprefix("spouse ") for name in chosen))
