"""The figures of the infant analysis."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore.analyses import style
from hmstore.analyses.infants.design import Task
from hmstore.analyses.stats.means import t_test
from hmstore.analyses.stats.tidy import Data, cell_means, tidy
from hmstore.analyses.style import Axes
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.phrases import joined

_NAMED_ROWS = 32


@public
def plot_emotion_map(valence: xr.DataArray, condition: Task, *, ax: Axes | None = None) -> Axes:
    """One task of `result.emotion_map`: a row per infant, coloured by the sign of the mean rating."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    if set(valence.dims) != {"recording", "frame"} or not {"condition", "infant", "time"} <= set(
        valence.coords
    ):
        raise InputError("This plot draws `emotion_map` of the result of `hammal`.")
    _check_task(condition, valence["condition"].values)
    ax = style.axes(ax)
    rows = valence.isel(recording=valence["condition"].values == condition).sortby("infant")
    time, count = valence["time"].values, len(rows)
    colours = {"negative": style.ORANGE, "neutral": style.GREY, "positive": style.BLUE}
    extent = (0, 2 * time[-1] - time[-2] if len(time) > 1 else 1, count - 0.5, -0.5)
    palette = ListedColormap(list(colours.values()))
    ax.imshow(np.sign(rows), palette, vmin=-1, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    shown = np.arange(0, count, math.ceil(count / _NAMED_ROWS))
    ax.set_yticks(shown, [style.plain(name) for name in rows["infant"].values[shown]], fontsize=6)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("Time from the first rating (s)")
    ax.set_title(style.plain(condition), loc="left")
    keys = [Patch(color=colours[name], label=name) for name in ("positive", "negative")]
    style.legend(ax, "lower right", (1, 1), handles=keys, ncols=2, borderpad=0, fontsize=8)
    return ax


@public
def plot_paired(
    data: Data,
    value: str = "value",
    *,
    within: str = "condition",
    subject: str | None = None,
    label: str | None = None,
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """A line per subject across the levels of `within`, with the means and their 95% intervals.

    `data` is as for `paired`. The subject is by default a table's `infant`, if it has one, or else `group`.
    """
    subject = subject or ("infant" if isinstance(data, pd.DataFrame) and "infant" in data else "group")
    long = tidy(data, value, [within, subject], None)
    table, value = long.table, long.values[0]
    if several := [f"`{name}`" for name in long.by if table[name].nunique() > 1]:
        raise InputError(
            f"`{value}` has a value for each {joined(several)}, and this plot draws one. Take it from "
            "hm.analyses.measures(store), as in plot_paired(table.query(\"spouse == 'wife'\"), "
            '"rms_pitch_velocity").'
        )
    ax = style.axes(ax)
    levels = table[within].dropna().unique().tolist()
    with np.errstate(invalid="ignore"):
        cells = cell_means(table, value, subject, within, levels).dropna().to_numpy()
    places = np.arange(len(levels))
    # One broken line keeps a figure of hundreds of subjects small.
    lines = np.column_stack([cells, np.full(len(cells), np.nan)]).ravel()
    ax.plot(np.tile([*places, np.nan], len(cells)), lines, color=style.GREY, linewidth=0.6, alpha=0.6)
    for place, values in enumerate(cells.T):
        _mean_mark(ax, place, values, style.COLOURS[place % len(style.COLOURS)])
    ax.set_xticks(places, [style.plain(level) for level in levels])
    ax.set(xlim=(-0.35, len(levels) - 0.65), ylabel=style.plain(label or value), title=style.plain(title))
    return ax


@public
def plot_r2(fits: pd.DataFrame, condition: Task, *, ax: Axes | None = None) -> Axes:
    """One task of `result.fits`: each recording's adjusted R² by model, beside its value under shifts."""
    style.check_table(fits, ["condition", "model", "infant", "r2"], "`fits` of the result of `hammal`")
    _check_task(condition, fits["condition"])
    ax = style.axes(ax)
    models = fits[fits["condition"] == condition].groupby("model", sort=False)
    kinds = {"r2": ("as rated", style.GREEN), "r2_shifted": ("chance (rating shifted)", style.GREY)}
    kinds = {column: kind for column, kind in kinds.items() if column in fits}
    for side, (column, (name, colour)) in enumerate(kinds.items()):
        for place, (_, part) in enumerate(models):
            centre = place + 0.36 * (side - (len(kinds) - 1) / 2)
            across = centre + np.linspace(-0.1, 0.1, len(part))
            ax.plot(across, part[column], ".", color=colour, alpha=0.6, label=None if place else name)
            _mean_mark(ax, centre, part.groupby("infant")[column].mean(), "black")
    ax.set_xticks(range(len(models)), [str(model) for model, _ in models])
    top = fits[list(kinds)].max(axis=None)
    ax.set(xlabel="Predictors", ylabel="Adjusted R² of the rating", title=style.plain(condition))
    ax.set(xlim=(-0.6, len(models) - 0.4), ylim=(-0.02, 1.35 * top if top > 0 else 1))
    ax.legend(frameon=False, loc="upper left", fontsize=8)
    return ax


def _check_task(condition: Task, tasks: Any) -> None:
    known = pd.unique(tasks).tolist()
    if condition not in known:
        raise NotEnoughDataError(f"There is no task {condition!r} to draw. Choose from {known}.")


def _mean_mark(ax: Axes, place: float, values: Any, colour: str) -> None:
    test = t_test(values)
    ax.errorbar(
        place, test["mean"], test["ci_high"] - test["mean"], fmt="o", color=colour, capsize=3, zorder=3
    )
