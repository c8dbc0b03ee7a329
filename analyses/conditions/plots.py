"""The figure of `compare`."""

import numpy as np
import pandas as pd

from hmstore.analyses import style
from hmstore.analyses.style import Axes


def plot_rms_by_value(
    values: pd.DataFrame, *, units: str = "", title: str = "", ax: Axes | None = None
) -> Axes:
    """Rows of `compare`'s `values`: a dot per person and session, and the mean, for each `measure`."""
    ax = style.axes(ax)
    place, names = pd.factorize(values["measure"])
    jitter = np.random.default_rng(0).uniform(-0.09, 0.09, len(values))
    for side, value in enumerate(sorted(values["value"].unique())):
        own = (values["value"] == value).to_numpy()
        y, rms = place[own] + 0.36 * (side - 0.5), values["rms"][own]
        dots = ax.scatter(rms, y + jitter[own], s=12, alpha=0.5, linewidths=0, label=style.plain(value))
        dots.set(color=(style.BLUE, style.RED)[side], rasterized=len(y) > 500)
        means = rms.groupby(y).mean()
        ax.vlines(means, means.index - 0.15, means.index + 0.15, color="black", linewidth=1.5)
    ax.set_yticks(range(len(names)), map(style.plain, names))
    ax.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), title=style.plain(title))
    ax.set_xlabel(style.plain(f"RMS ({units})" if units else "RMS"))
    style.legend_below(ax)
    return ax
