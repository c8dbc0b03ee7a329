"""The figures of the couples study."""

import numpy as np
import pandas as pd

from hmstore.analyses import style
from hmstore.analyses.couples.cell import KEYS
from hmstore.analyses.style import Axes
from hmstore.analyses.wording import LEVEL
from hmstore.arguments import public


@public
def plot_accuracy(
    accuracy: pd.DataFrame, *, paper: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Rows of a result's `accuracy` by code, with intervals; filled where Holm's p is under 0.05.

    Crosses show the same rows of `paper`.
    """
    style.check_table(accuracy, [*KEYS, "accuracy", "ci_low", "ci_high", "p_holm"], "`xiao`'s `accuracy`")
    if paper is not None:
        style.check_table(paper, [*KEYS, "accuracy"], "`xiao`'s `paper` beside it")
    ax = style.axes(ax)
    spouses = accuracy["spouse"].unique()
    across = accuracy["code"] if len(spouses) == 1 else accuracy["code"] + "\n" + accuracy["spouse"]
    place, names = pd.factorize(across)
    kind, kinds = pd.factorize(accuracy["model"] + " " + accuracy["feature"])
    x = place + 0.7 * ((kind + 0.5) / len(kinds) - 0.5)
    for index, (name, colour) in enumerate(zip(kinds, style.COLOURS, strict=False)):
        rows, at = accuracy[kind == index], x[kind == index]
        ax.vlines(at, rows["ci_low"], rows["ci_high"], color=colour, linewidth=1.2, label=name)
        faces = np.where(rows["p_holm"] < LEVEL, colour, "white")
        ax.scatter(at, rows["accuracy"], s=24, facecolors=faces, edgecolors=colour, zorder=3)
    if paper is not None:
        theirs = accuracy[KEYS].merge(paper, how="left")["accuracy"]
        ax.plot(x, theirs, "kx", markersize=3.5, label="paper's protocol")
    ax.axhline(0.5, color=style.GREY, linewidth=0.8, zorder=0)
    ax.set_xticks(range(len(names)), map(style.plain, names))
    title = style.plain(", ".join(spouses))
    ax.set(ylabel="Balanced accuracy (0 to 1)", ylim=(0, 1.02), xlim=(-0.5, len(names) - 0.5), title=title)
    style.legend_below(ax)
    return ax


@public
def plot_regression(predictions: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """One cell's rows of a result's `predictions`: the held-out prediction against the raters' mean."""
    style.check_table(predictions, ["score", "predicted"], "`xiao`'s `predictions`")
    ax = style.axes(ax)
    ax.scatter(
        predictions["score"], predictions["predicted"], s=14, color=style.BLUE, alpha=0.6, linewidths=0
    )
    ax.axline((predictions["score"].mean(),) * 2, slope=1, color=style.GREY, linewidth=0.8)
    ax.set(xlabel="Raters' mean (points of the scale)", ylabel="Prediction (points of the scale)")
    return ax
