"""How two people move together."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops.contract import apply_to_each, operator
from hmstore.ops.correlation import MIN_OVERLAP, CrossCorrelation
from hmstore.ops.rotations import as_series, axes_of
from hmstore.ops.windows import Windows, sliding_windows
from hmstore.schema import Array

_PAIR = ["spouse", "frame"]


@public
@operator
def synchrony(
    signal: xr.DataArray,
    *,
    window: float = 30,
    step: float = 10,
    max_lag: float = 5,
    min_overlap: float = MIN_OVERLAP,
    spouses: Sequence[str] | None = None,
    protocol: str = "default",
) -> xr.DataArray:
    """Pearson's r between two people in sliding windows and at each lag, as rMEA defines it; all in seconds.

    At a positive lag the first person leads. Pairs with a missing frame are dropped, and a cell is missing
    if under `min_overlap` of its pairs are left; rMEA takes 0. `spouses` picks two people, or their order.
    `pose` enters as its `displacement`, or under `protocol="paper"` as its Euler angles.
    """
    pair = as_series(_two_people(signal, spouses), protocol=protocol)
    plan = CrossCorrelation.of(pair, window=window, step=step, max_lag=max_lag, min_overlap=min_overlap)
    lag = xr.Variable("lag", plan.seconds, {"units": "s"})
    result = apply_to_each(plan.correlate, [pair], [_PAIR], {"window": plan.windows.coordinate, "lag": lag})
    dims = ["window" if dim == "frame" else dim for dim in pair.dims if dim != "spouse"]
    return _labelled(schema.SYNCHRONY, result.transpose(*dims, "lag"), pair)


@public
@operator
def synchrony_summary(r: xr.DataArray) -> xr.DataArray:
    """A session's `synchrony` in five numbers along `summary`, each a mean of |Fisher z|.

    They are the mean of all cells, that at lag 0, that at the best lag, and those of the lags at which
    the first and the second person leads.
    """
    if not {"window", "lag"} <= set(r.dims) or "lag" not in r.coords:
        raise InputError("A summary needs the result of hm.ops.synchrony, with its windows and lags.")
    kernel = partial(CrossCorrelation.summary, lag=r["lag"].values)
    result = apply_to_each(kernel, [r], [["window", "lag"]], {"summary": list(CrossCorrelation.SUMMARIES)})
    whose = {"spouses": r.attrs["spouses"]} if "spouses" in r.attrs else {}
    return schema.SYNCHRONY_SUMMARY.label(result).assign_attrs(axes_of(r) | whose)


@public
@operator
def coherence(
    signal: xr.DataArray,
    *,
    window: float = 4.0,
    step: float = 2.0,
    spouses: Sequence[str] | None = None,
    protocol: str = "default",
) -> xr.DataArray:
    """Magnitude-squared coherence of two people per frequency, by Welch's method with a Hann taper.

    Windows in which either has a missing frame are left out. With n windows, unrelated people have about 1/n.
    `pose` is as in `synchrony`.
    """
    pair = as_series(_two_people(signal, spouses), protocol=protocol)
    windows = sliding_windows(pair, window, step)
    frequency = xr.Variable("frequency", np.fft.rfftfreq(windows.size, 1 / windows.fps), {"units": "Hz"})
    result = apply_to_each(partial(_coherence, windows=windows), [pair], [_PAIR], {"frequency": frequency})
    return _labelled(schema.COHERENCE, result, pair)


def _coherence(pair: Array, windows: Windows) -> Array:
    absent = np.full(windows.size // 2 + 1, np.nan)
    if len(windows.starts) < 2:
        return absent
    frames = sliding_window_view(pair, windows.size, axis=1)[:, windows.starts]
    frames = frames[:, np.isfinite(frames).all(axis=(0, 2))].astype(float)
    if frames.shape[1] < 2 or not np.ptp(frames, axis=2).any(axis=1).all():  # One window always gives 1.
        return absent
    frames -= frames.mean(axis=2, keepdims=True)
    frames *= np.hanning(windows.size + 1)[:-1]
    first, second = np.fft.rfft(frames).mT
    with np.errstate(invalid="ignore"):
        power = np.vecdot(first, first).real * np.vecdot(second, second).real
        return np.asarray(np.abs(np.vecdot(first, second)) ** 2 / power)


@public
@operator
def transitions(
    labels: xr.DataArray,
    *,
    lag: float = 2.0,
    clusters: int | None = None,
    spouses: Sequence[str] | None = None,
) -> xr.DataArray:
    """The chance of each of the partner's motion types (`following`), `lag` s after one's own (`leading`).

    `spouse` is the one who leads. A type that they never show has NaN. The default lag is the first at which
    windows of 2 s do not overlap. `clusters` is by default the number that the codebook had.
    """
    size = clusters or labels.attrs.get("clusters")
    if not size or labels.dtype.kind != "i" or "window" not in labels.coords:
        raise InputError("Transitions need the labels that codebook.label gives, or others and clusters=K.")
    pair, starts = _two_people(labels, spouses), labels["window"].values
    later = np.minimum(np.searchsorted(starts, starts + lag - 1e-6), len(starts) - 1)
    follows = np.flatnonzero(np.abs(starts[later] - starts - lag) < 1e-6)
    if not lag >= 0 or (not len(follows) and (starts >= starts[:1] + lag).any()):
        raise InputError(
            f"No window starts {lag} s after another. Give a lag that is a multiple of their step."
        )
    kernel = partial(_transitions, before=follows, after=later[follows], size=size)
    types = np.arange(size)
    gives = {"spouse": pair["spouse"].values, "leading": types, "following": types}
    result = apply_to_each(kernel, [pair], [["spouse", "window"]], gives)
    dims = [dim for dim in pair.dims if dim != "window"]
    return _labelled(schema.TRANSITIONS, result.transpose(*dims, ...), pair)


def _transitions(pair: Array, before: Array, after: Array, size: int) -> Array:
    if pair.max(initial=-1) >= size:
        raise InputError(f"The labels run up to {pair.max()}. Give clusters={pair.max() + 1} or more.")
    own, partner = pair[:, before].astype(int), pair[::-1, after]
    cells = ((np.arange(2)[:, None] * size + own) * size + partner)[(own >= 0) & (partner >= 0)]
    counts = np.bincount(cells, minlength=2 * size**2).reshape(2, size, size)
    with np.errstate(invalid="ignore"):
        return np.asarray(counts / counts.sum(axis=2, keepdims=True))


def _two_people(signal: xr.DataArray, spouses: Sequence[str] | None) -> xr.DataArray:
    if "spouse" not in signal.dims:
        raise InputError("This needs both people's signals, along a `spouse` dimension. Select neither one.")
    known = signal["spouse"].values.tolist()
    chosen = list(known if spouses is None else spouses)
    if len(chosen) != 2 or len(set(chosen) & set(known)) != 2:
        raise InputError(
            f"This needs two people, and the signal has {known}. Name two as spouses=[first, second]."
        )
    return signal if chosen == known else signal.sel(spouse=chosen)


def _labelled(variable: schema.Variable, result: xr.DataArray, pair: xr.DataArray) -> xr.DataArray:
    return variable.label(result).assign_attrs(axes_of(pair), spouses=pair["spouse"].values.tolist())
