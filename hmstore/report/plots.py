"""The report's own figures. Each takes axes and returns them."""

import itertools
import math

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from hmstore import ops, schema
from hmstore.analyses import MIN_COVERAGE, style, wording
from hmstore.arguments import public
from hmstore.errors import InputError

#: Up to this many sessions are named on an axis.
MAX_NAMED = 40

_TRACKED = LinearSegmentedColormap.from_list("tracked", [style.RED, "#DCE9F2"])


@public
def plot_timeline(timeline: xr.DataArray, *, names: bool = True, ax: Axes | None = None) -> Axes:
    """Where one role's frames are missing, a row per session: `quality(store).timeline.sel(spouse=...)`."""
    _check(timeline, ["session", "progress"], "quality(store).timeline.sel(spouse=...)", alone=True)
    ax, count = style.axes(ax), timeline.sizes["session"]
    values = timeline.transpose("session", "progress").values
    extent, blend = (0, 100, count + 0.5, 0.5), "none" if count <= MAX_NAMED else "antialiased"
    ax.imshow(values, _TRACKED, aspect="auto", extent=extent, interpolation=blend, vmin=0, vmax=1)
    if count <= MAX_NAMED:
        labels = [style.plain(_shortened(name)) for name in timeline["session"].values] if names else []
        ax.set_yticks(range(1, len(labels) + 1), labels)
        ax.hlines(np.arange(1.5, count), 0, 100, color="white", linewidth=1.5)
        ax.tick_params(axis="y", length=0, labelsize="small")
    elif names:
        ax.set_ylabel("Session (rank, worst first)")
    ax.spines["left"].set_visible(False)
    ax.set(xlabel="Time (% of the session)", title=style.selected(timeline))
    return ax


@public
def plot_coverage(quality: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How many of each role's sessions reach a given coverage, from the table that `quality` gives."""
    style.check_table(quality, ["spouse", "coverage"], "the table that `quality` gives")
    ax = style.axes(ax)
    for n, (spouse, own) in enumerate(quality.dropna(subset="coverage").groupby("spouse", observed=True)):
        shares = np.r_[0, np.sort(100 * own["coverage"]), 100]
        counts = np.r_[len(own), np.arange(len(own), -1, -1)]
        ax.step(shares, counts, color=_colour(n), label=style.plain(spouse))
    ax.axvline(100 * MIN_COVERAGE, color=style.GREY, linestyle=":", label="needed for analysis")
    ax.set(xlabel="Coverage (% of frames)", ylabel="Sessions with at least that (count)", xlim=(0, 101))
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="y", integer=True)
    ax.legend(frameon=False, loc="lower left")
    return ax


@public
def plot_trace(signal: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """One person's per-frame signal against time, with a line for each axis or angle.

    `pose` is drawn as its displacement, about the head's own axes.
    """
    _check(signal, ["frame"], 'store["pose"].sel(session=..., spouse=...)')
    ax, signal = style.axes(ax), ops.as_series(signal)
    channels = _channels(signal, "frame")
    for n, (label, values) in enumerate(channels):
        ax.plot(signal["time"], values, color=_colour(n), linewidth=0.8, label=label)
    name = wording.signal_name("energy") if signal.name == "energy" else str(signal.name)
    quantity = f"{wording.capitalised(name)} ({wording.unit(signal.attrs.get('units'))})"
    ax.set(xlabel="Time (s)", ylabel=style.plain(quantity), title=style.selected(signal))
    ax.set_xlim(0, float(signal["time"].max()) or 1)
    if len(channels) > 1:
        ax.margins(y=0.18)
        ax.legend(frameon=False, ncols=3, loc="upper right", borderaxespad=0, handlelength=1, columnspacing=1)
    return ax


@public
def plot_spectra(spectra: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """Each role's median and middle half over sessions, of spectra on (session, spouse, frequency)."""
    _check(spectra, ["session", "frequency"], 'store["spectrum"].mean("window").sel(axis="y")')
    ax = style.axes(ax)
    for n, (label, values) in enumerate(_channels(spectra, "session", "frequency")):
        values = values[np.isfinite(values).all(axis=1)]
        if len(values):
            low, middle, high = np.percentile(values, [25, 50, 75], axis=0)
            ax.fill_between(spectra["frequency"], low, high, color=_colour(n), alpha=0.18, linewidth=0)
            ax.plot(spectra["frequency"], middle, color=_colour(n), label=label)
    ax.set(xlabel="Frequency (Hz)", ylabel="Power (natural log)", title=style.selected(spectra))
    if ax.lines:
        style.legend_below(ax)
    return ax


@public
def plot_rms(rms: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """Boxes over sessions, by role and by axis or angle, of `rms.sel(derivative=...)`."""
    _check(rms, ["session", "spouse"], 'store["rms"].sel(derivative="velocity")')
    if "derivative" not in rms.coords or rms["derivative"].size > 1 or "units" not in rms.attrs:
        raise InputError('This plot draws one derivative of an RMS, as in rms.sel(derivative="velocity").')
    ax, roles = style.axes(ax), rms.sizes["spouse"]
    for n, spouse in enumerate(rms["spouse"].values):
        channels = _channels(rms.sel(spouse=spouse), "session")
        # One session's box is only its median, which must then tell the roles apart.
        alone = all(np.isfinite(values).sum() < 2 for _, values in channels)
        ax.boxplot(
            [values[np.isfinite(values)] for _, values in channels],
            positions=np.arange(len(channels)) + 0.7 * ((n + 0.5) / roles - 0.5),
            widths=0.55 / roles,
            patch_artist=True,
            showcaps=False,
            manage_ticks=False,
            label=style.plain(spouse),
            boxprops={"facecolor": _colour(n), "linewidth": 0},
            whiskerprops={"color": _colour(n)},
            medianprops={"color": _colour(n), "linewidth": 3} if alone else {"color": "black"},
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": _colour(n)},
        )
    ax.set_xticks(range(len(channels)), [label for label, _ in channels])
    derivative = rms["derivative"].item()
    units = wording.derivative_units(rms.attrs["units"])[derivative]
    ax.set(ylabel=style.plain(f"RMS ({units})"), title=derivative, xlim=(-0.5, len(channels) - 0.5))
    # A few wild tracks would flatten all the boxes.
    ax.set_yscale("log" if rms.max() > 10 * rms.median() and rms.min() > 0 else "linear")
    ax.set_ylim(bottom=0 if ax.get_yscale() == "linear" else None)
    style.legend_below(ax)
    return ax


def _check(array: xr.DataArray, dims: list[str], example: str, *, alone: bool = False) -> None:
    """Refuse an array without these dimensions, or with more lines beside them than there are colours."""
    lines = math.prod(size for dim, size in array.sizes.items() if dim not in dims)
    if not set(dims) <= set(array.dims) or lines > len(style.COLOURS) or (alone and array.ndim > len(dims)):
        sizes = ", ".join(f"{dim}: {size}" for dim, size in array.sizes.items())
        raise InputError(f"This plot cannot draw an array on ({sizes}). Give it one like {example}.")


def _channels(array: xr.DataArray, *along: str) -> list[tuple[str, schema.Array]]:
    """The values on the dimensions `along`, for each label of the others."""
    others = [dim for dim in array.dims if dim not in along]
    values = array.transpose(*others, *along).values
    labels = itertools.product(*(array[dim].values.astype(str) for dim in others))
    places = np.ndindex(values.shape[: len(others)])
    return [(style.plain(" ".join(own)), values[at]) for own, at in zip(labels, places, strict=True)]


def first_lines(array: xr.DataArray, *along: str) -> xr.DataArray:
    """As many of a wide signal's channels, such as the face's points, as a plot has colours for."""
    room = len(style.COLOURS)
    for dim in reversed([dim for dim in array.dims if dim not in along]):
        array = array.isel({dim: slice(room)})
        room //= array.sizes[dim]
    return array


def _colour(number: int) -> str:
    return style.COLOURS[number % len(style.COLOURS)]


def _shortened(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}"
