"""The figures of the couples study and of `compare`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops
from hmstore.analyses import style
from hmstore.analyses.prediction.clusters import NO_DIFFERENCE
from hmstore.analyses.prediction.validation import LEVEL
from hmstore.errors import InputError
from hmstore.ops import REFERENCE_FPS
from hmstore.schema import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hmstore.ops import Codebook


def plot_centroids(
    centroids: xr.DataArray, *, clusters: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """A curve per centroid of one axis, such as `codebook.centroids.sel(axis="y")`.

    With the matching rows of a result's `clusters`, colour shows the direction, and width the significance.
    An LSF centroid is drawn as the spectrum of its all-pole filter.
    """
    if set(centroids.dims) not in ({"cluster", "frequency"}, {"cluster", "order"}):
        raise InputError(f"These centroids have {centroids.dims}. Select one set, as with .sel(axis='y').")
    ax = style.axes(ax)
    hertz, curves = centroid_curves(centroids.transpose("cluster", ...))
    if clusters is None:
        _numbered(ax, hertz, curves)
    else:
        _directed(ax, hertz, curves, clusters)
    title = ", ".join(
        f"{name} {coord.item()}".removeprefix("spouse ")
        for name, coord in centroids.coords.items()
        if not coord.ndim
    )
    quantity = "Power" if "frequency" in centroids.dims else "All-pole power gain"
    ax.set(xlabel="Frequency (Hz)", ylabel=f"{quantity} (natural log)", title=style.plain(title))
    return ax


def centroid_panels(codebook: Codebook, clusters: pd.DataFrame | None = None) -> list[Callable[..., Axes]]:
    """A `Figure`'s panels: `plot_centroids` for each axis and, under M3, each spouse in `clusters`."""
    centroids = codebook.centroids
    dims = [dim for dim in centroids.dims if dim not in ("cluster", "frequency", "order")]
    panels: list[Callable[..., Axes]] = []
    for labels in itertools.product(*(centroids[dim].values.tolist() for dim in dims)):
        at, rows = dict(zip(dims, labels, strict=True)), clusters
        for dim, label in at.items():
            if rows is not None and dim in rows and codebook.model != "M1":
                rows = rows[rows[dim] == label]
        if rows is None or len(rows):
            panels.append(partial(plot_centroids, centroids.sel(at), clusters=rows))
    return panels


def centroid_curves(centroids: xr.DataArray) -> tuple[Array, Array]:
    """Hertz, and log power (cluster, hertz), for centroids on (cluster, frequency) or (cluster, order)."""
    if "frequency" in centroids.dims:
        return centroids["frequency"].values, centroids.values
    hertz = np.linspace(0, REFERENCE_FPS / 2, 257)
    predictors = np.array([ops.lsf_to_predictor(angles) for angles in centroids.values])
    return hertz, -2 * np.log(abs(np.fft.rfft(predictors, 512)))


def _numbered(ax: Axes, hertz: Array, curves: Array) -> None:
    for cluster, curve in enumerate(curves):
        dashes, colour = divmod(cluster, len(style.COLOURS))
        look = ["-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))][dashes % 5]
        ax.plot(hertz, curve, color=style.COLOURS[colour], linestyle=look, linewidth=1.4, label=str(cluster))
    columns = -(-len(curves) // 13)
    ax.legend(
        title="Cluster",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
    )


def _directed(ax: Axes, hertz: Array, curves: Array, clusters: pd.DataFrame) -> None:
    low, high = (name.replace("share_", "more in ", 1) for name in clusters if name.startswith("share_"))
    colours = {high: style.RED, low: style.BLUE, NO_DIFFERENCE: style.GREY}
    for row in clusters.sort_values("p", ascending=False).itertuples():
        curve, colour = curves[row.cluster], colours[row.direction]
        ax.plot(hertz, curve, color=colour, linewidth=0.6 + 0.6 * min(4, -np.log10(max(row.p, 1e-9))))
        if row.direction != NO_DIFFERENCE:
            at = (curve - np.median(curves, axis=0)).argmax()
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": colour, "linewidth": 0.5}
            ax.text(hertz[at], curve[at], row.cluster, size="x-small", ha="center", va="center", bbox=box)
    for direction, colour in colours.items():
        ax.plot([], [], color=colour, label=style.plain(direction))
    _legend_below(ax)


def _legend_below(ax: Axes) -> None:
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.22),
        ncols=3,
        frameon=False,
        fontsize="small",
        columnspacing=1,
        handlelength=1.2,
    )


def plot_accuracy(
    accuracy: pd.DataFrame, *, paper: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Rows of a result's `accuracy` by code, with intervals; filled where Holm's p is under 0.05.

    Crosses show the same rows of `paper`.
    """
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
        ax.plot(x, paper.loc[accuracy.index, "accuracy"], "kx", markersize=3.5, label="paper's protocol")
    ax.axhline(0.5, color=style.GREY, linewidth=0.8, zorder=0)
    ax.set_xticks(range(len(names)), map(style.plain, names))
    title = style.plain(", ".join(spouses))
    ax.set(ylabel="Balanced accuracy (0 to 1)", ylim=(0, 1.02), xlim=(-0.5, len(names) - 0.5), title=title)
    _legend_below(ax)
    return ax


def plot_regression(predictions: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """One cell's rows of a result's `predictions`: the held-out prediction against the raters' mean."""
    ax = style.axes(ax)
    ax.scatter(
        predictions["score"], predictions["predicted"], s=14, color=style.BLUE, alpha=0.6, linewidths=0
    )
    ax.axline((predictions["score"].mean(),) * 2, slope=1, color=style.GREY, linewidth=0.8)
    ax.set(xlabel="Raters' mean (points of the scale)", ylabel="Prediction (points of the scale)")
    return ax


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
    _legend_below(ax)
    return ax
