"""Motion types as curves, and how well they predict."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops
from hmstore.analyses import style, type_names
from hmstore.analyses.style import Axes
from hmstore.analyses.wording import LEVEL, NOT_SIGNIFICANT
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import REFERENCE_FPS, Codebook
from hmstore.schema import Array

_DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
_LEGEND_ROWS = 13
#: A curve's label has at most so many characters of its name.
_NAME_LENGTH = 16


@public
def plot_centroids(
    centroids: xr.DataArray, *, clusters: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """A curve per centroid of one axis, such as `codebook.centroids.sel(axis="y")`.

    With the matching rows of a result's `clusters`, colour shows the direction, and width the significance.
    An LSF centroid is drawn as the spectrum of its all-pole filter.
    """
    if set(centroids.dims) not in ({"cluster", "frequency"}, {"cluster", "order"}):
        raise InputError(f"These centroids have {centroids.dims}. Select one set, as with .sel(axis='y').")
    if clusters is not None:
        style.check_table(clusters, ["cluster", "direction", "p"], "rows of a result's `clusters`")
        if (
            clusters["cluster"].duplicated().any()
            or (clusters["cluster"] >= centroids.sizes["cluster"]).any()
        ):
            raise InputError(
                "`clusters` must be the rows of these centroids alone. Choose them, as with "
                ".query(\"spouse == 'wife' and axis == 'y'\")."
            )
    ax = style.axes(ax)
    hertz, curves = centroid_curves(centroids.transpose("cluster", ...))
    if clusters is None:
        _numbered(ax, hertz, curves)
    else:
        _directed(ax, hertz, curves, clusters)
    quantity = "Power" if "frequency" in centroids.dims else "All-pole power gain"
    ax.set(xlabel="Frequency (Hz)", ylabel=f"{quantity} (natural log)", title=style.selected(centroids))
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
        look = _DASHES[dashes % len(_DASHES)]
        ax.plot(hertz, curve, color=style.COLOURS[colour], linestyle=look, linewidth=1.4, label=str(cluster))
    columns = math.ceil(len(curves) / _LEGEND_ROWS)
    style.legend(ax, "upper left", (1, 1), title="Cluster", ncols=columns, fontsize="small")


def _directed(ax: Axes, hertz: Array, curves: Array, clusters: pd.DataFrame) -> None:
    known = clusters.dropna(axis=1, how="all")
    low, high = (name.replace("share_", "more in ", 1) for name in known if name.startswith("share_"))
    colours = {high: style.RED, low: style.BLUE, NOT_SIGNIFICANT: style.GREY}
    for row in clusters.fillna({"p": 1}).sort_values("p", ascending=False).itertuples():
        curve, colour = curves[row.cluster], colours[row.direction]
        ax.plot(hertz, curve, color=colour, linewidth=0.6 + 0.6 * min(4, -np.log10(max(row.p, 1e-9))))
        if row.direction != NOT_SIGNIFICANT:
            at = (curve - np.median(curves, axis=0)).argmax()
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": colour, "linewidth": 0.5}
            name = getattr(row, type_names.COLUMN, "")
            name = name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 1]}…"
            # A name runs towards the middle of the panel.
            side = ("left" if at < len(hertz) / 2 else "right") if name else "center"
            label = style.plain(f"{row.cluster} {name}".strip())
            ax.text(hertz[at], curve[at], label, size="x-small", ha=side, va="center", bbox=box)
    for direction, colour in colours.items():
        ax.plot([], [], color=colour, label=style.plain(direction))
    style.legend(
        ax, "upper center", (0.5, -0.22), ncols=2, fontsize="small", columnspacing=1, handlelength=1.2
    )


def plot_estimates(
    rows: pd.DataFrame,
    score: str,
    *,
    labels: Sequence[str],
    chance: float,
    title: str,
    ax: Axes | None = None,
) -> Axes:
    """A dot and an interval for each row, filled if it is significant. Crosses are unadjusted values."""
    ax = style.axes(ax)
    y = np.arange(len(rows))
    faces = np.where(rows.get("p_holm", rows["p"]) < LEVEL, style.BLUE, "white")
    ax.hlines(y, rows["ci_low"], rows["ci_high"], color=style.BLUE)
    ax.scatter(rows[score], y, facecolors=faces, edgecolors=style.BLUE, zorder=3)
    if f"{score}_raw" in rows:
        ax.plot(rows[f"{score}_raw"], y, "x", color=style.RED, label="unadjusted")
        style.legend_below(ax)
    ax.axvline(chance, color=style.GREY, linewidth=0.8, zorder=0)
    ax.set_yticks(y, map(style.plain, labels))
    ax.set(xlabel=title, xlim=(2 * chance - 1.02, 1.02), ylim=(len(rows) - 0.5, -0.5))
    return ax
