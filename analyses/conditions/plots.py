"""The figure of `compare`."""

import numpy as np
import pandas as pd

from hmstore.analyses import style
from hmstore.analyses.conditions.movement import MEAN
from hmstore.analyses.style import Axes
from hmstore.arguments import public
from hmstore.errors import InputError

_COLOURS = (style.BLUE, style.RED, style.GREEN, style.ORANGE, style.PINK, style.SKY)


@public
def plot_rms_by_value(
    values: pd.DataFrame, *, units: str = "", title: str = "", ax: Axes | None = None
) -> Axes:
    """Rows of `compare`'s `values`: a dot per person and session, and the mean, for each `measure`."""
    style.check_table(values, ["derivative", "measure", "value", "rms"], "`compare`'s `values`")
    if values["derivative"].nunique() != 1:
        raise InputError("Choose one derivative, as with values.query(\"derivative == 'velocity'\").")
    ax = style.axes(ax)
    place, names = pd.factorize(values["measure"])
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
    levels = sorted(values["value"].unique())
    room = 0.72 / len(levels)
    for side, value in enumerate(levels):
        own = (values["value"] == value).to_numpy()
        y, rms = place[own] + room * (side - (len(levels) - 1) / 2), values["rms"][own]
        dots = ax.scatter(
            rms, y + room * jitter[own], s=12, alpha=0.5, linewidths=0, label=style.plain(value)
        )
        dots.set(color=_COLOURS[side], rasterized=len(y) > 500)
        means = rms.groupby(y).mean()
        ax.vlines(means, means.index - 0.4 * room, means.index + 0.4 * room, color="black", linewidth=1.5)
    ax.set_yticks(range(len(names)), map(style.plain, names))
    ax.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), title=style.plain(title))
    quantity = "Mean" if (values["derivative"] == MEAN).all() else "RMS"
    ax.set_xlabel(style.plain(f"{quantity} ({units})" if units else quantity))
    style.legend_below(ax)
    return ax
