"""Figures of synchrony."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from hmstore.analyses import style
from hmstore.analyses.partners.pairing import pair_name
from hmstore.analyses.stats.means import t_test
from hmstore.analyses.style import Axes
from hmstore.arguments import public
from hmstore.errors import InputError


@public
def plot_synchrony(r: xr.DataArray, ax: Axes | None = None, *, limit: float | None = None) -> Axes:
    """A heat map of one session's `synchrony`, with time across and lag upward. Colours end at `limit`."""
    r = r.squeeze([dim for dim in r.dims if dim not in ("window", "lag") and r.sizes[dim] == 1])
    if set(r.dims) != {"window", "lag"} or r.isnull().all():
        raise InputError(
            'Select one map that has values, as in store["synchrony"].sel(session="a", axis="y").'
        )
    r = r.transpose("lag", "window").isel(window=slice(np.flatnonzero(r.notnull().any("lag"))[-1] + 1))
    limit = limit or float(abs(r).max())
    middles = r["window"] + r["window"].attrs.get("duration", 0) / 2
    extent = (*_edges(middles), *_edges(r["lag"]))
    ax = style.axes(ax)
    ax.set_facecolor("0.75")
    image = ax.imshow(
        r,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    ax.figure.colorbar(image, ax=ax, label="Correlation (r)")
    ax.set(xlabel="Middle of window (s)", ylabel=_lag_label(r.attrs.get("spouses", [])))
    if "session" in r.coords:
        ax.set_title(style.plain(r["session"].item()))
    return ax


@public
def plot_lags(lags: pd.DataFrame, spouses: Sequence[str], ax: Axes | None = None) -> Axes:
    """Mean synchrony at each lag, from `Dyads.lags`. Of several pairs, that of `spouses` is drawn."""
    style.check_table(lags, ["lag", "real", "pseudo"], "`lags` of the result of `dyads`")
    title = ""
    if "pair" in lags and lags["pair"].nunique() > 1:
        if pair_name(spouses) not in lags["pair"].values:
            raise InputError(f"Name the two roles of one of these pairs: {', '.join(lags['pair'].unique())}.")
        lags = lags[lags["pair"] == pair_name(spouses)]
        title = style.plain(pair_name(spouses))
    ax = style.axes(ax)
    ax.set_title(title)
    ax.axvline(0, color="0.85", linewidth=1)
    ax.plot(lags["lag"], lags["real"], color=style.BLUE, label="partners")
    if lags["pseudo"].notna().any():
        ax.plot(lags["lag"], lags["pseudo"], color=style.GREY, linestyle="--", label="people who never met")
        ax.set_ymargin(0.3)
        ax.legend(
            frameon=False, loc="lower center", ncols=2, fontsize="small", columnspacing=1, handlelength=1.5
        )
    ax.set(xlabel=_lag_label(spouses), ylabel="Synchrony (Fisher z)")
    return ax


@public
def plot_pseudo_dyads(sessions: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each session's synchrony against that of its pseudo-dyads, from `Dyads.sessions`."""
    style.check_table(sessions, ["pseudo", "synchrony"], "`sessions` of the result of `dyads`")
    ax = style.axes(ax)
    ax.scatter(sessions["pseudo"], sessions["synchrony"], s=18, color=style.BLUE, alpha=0.7, linewidths=0)
    middle = sessions["pseudo"].median()
    ax.axline((middle, middle), slope=1, color=style.GREY, linewidth=1)
    ax.set(xlabel="People who never met (Fisher z)", ylabel="Partners (Fisher z)")
    return ax


def plot_excess(sessions: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each group's mean `excess` from `Dyads.sessions`, in order, and their mean with its 95% interval."""
    ax = style.axes(ax)
    values = sessions.groupby("group")["excess"].mean().dropna().sort_values()
    test = t_test(values)
    ax.axhspan(test["ci_low"], test["ci_high"], color=style.BLUE, alpha=0.15, linewidth=0)
    ax.axhline(test["mean"], color=style.BLUE, label="mean")
    ax.axhline(0, color="0.3", linestyle="--", linewidth=1, label="chance")
    ax.plot(np.arange(len(values)), values, "o", color=style.BLUE, markersize=4)
    ax.legend(frameon=False, loc="upper left")
    ax.set(xticks=[], xlabel=f"Groups, in order (n = {len(values)})", ylabel="Beyond chance (Fisher z)")
    return ax


def _lag_label(spouses: Sequence[str]) -> str:
    return f"Lag (s); above 0, {style.plain(next(iter(spouses), 'the first'))} leads"


def _edges(centres: xr.DataArray) -> tuple[float, float]:
    first, last = centres.values[[0, -1]]
    half = (last - first) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return first - half, last + half
