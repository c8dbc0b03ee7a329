"""Pearson's r of two series in windows and at many lags, as rMEA defines it.

For lags 0 to L, a window's first W samples of one series (the head) are set against W samples of the other
from that lag on. All the sums that r needs are cross-correlations, which FFTs give for every lag at once.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops.windows import Windows, sliding_windows
from hmstore.schema import Array

#: |Fisher z| is capped, so that one perfect correlation cannot decide a mean.
MAX_Z = 10.0
#: Of a window's sum of squares, this share is rounding; a segment that varies less is constant.
_ROUNDING = 1e-12
#: So many samples are transformed together, which keeps the work in the processor's cache.
_BLOCK = 2**14


class _Sums(NamedTuple):
    """Over the complete pairs of a head `x` and a lagged segment `y`, as (..., window, lag)."""

    n: Array
    x: Array
    xx: Array
    y: Array
    yy: Array
    xy: Array


@dataclass(frozen=True)
class CrossCorrelation:
    """`synchrony` and its summary on bare pairs and in float64, to set many surrogates against real dyads.

    `lags` counts frames, and a window also spans its lags.
    """

    SUMMARIES = ("overall", "lag_zero", "peak", "first_leads", "second_leads")

    windows: Windows
    lags: int
    min_overlap: float

    @classmethod
    def of(
        cls, signal: xr.DataArray, *, window: float, step: float, max_lag: float, min_overlap: float
    ) -> Self:
        """For pairs at the rate of `signal`, and no longer than it."""
        fps = schema.frame_rate(signal)
        if not (3 <= window * fps < np.inf and 0 <= max_lag <= 3600 and 0 <= min_overlap <= 1):
            raise InputError(
                f"Synchrony cannot use window={window}, max_lag={max_lag} and min_overlap={min_overlap}. "
                "Give a window of three frames or more, a lag from 0 to 3600 s, and a share from 0 to 1."
            )
        lags = round(max_lag * fps)
        return cls(sliding_windows(signal, (round(window * fps) + lags) / fps, step), lags, min_overlap)

    @property
    def seconds(self) -> Array:
        return np.arange(-self.lags, self.lags + 1) / self.windows.fps

    def correlate(self, pair: Array) -> Array:
        """r of a (2, frame) pair as (window, lag); at a positive lag the first leads.

        Windows that run past the last frame in which anyone is present are NaN, so padding adds none.
        """
        starts, span, lags = self.windows.starts, self.windows.size, self.lags
        r = np.full((len(starts), 2 * lags + 1), np.nan)
        present = np.flatnonzero(np.isfinite(pair).any(axis=0))
        inside = np.flatnonzero(starts + span <= present.max(initial=-1) + 1)
        if not len(inside):
            return r
        spans = sliding_window_view(pair, span, axis=1)
        for block in np.array_split(inside, min(len(inside), 1 + len(inside) * span // _BLOCK)):
            forward, backward = _correlate(
                spans[:, starts[block]].astype(float), span - lags, self.min_overlap
            )
            r[block, lags:], r[block, :lags] = forward, backward[:, :0:-1]
        return r

    @staticmethod
    def strength(r: Array) -> Array:
        """(2, lag): the sum over windows of rMEA's measure, |Fisher z|, and the number of windows in it."""
        with np.errstate(divide="ignore"):
            z = np.minimum(np.arctanh(np.abs(r), dtype=float), MAX_Z)
        return np.array([np.nansum(z, axis=0), np.count_nonzero(~np.isnan(r), axis=0)])

    @classmethod
    def summary(cls, r: Array, lag: Array) -> Array:
        """The SUMMARIES of one (window, lag) array."""
        total, count = cls.strength(r)
        with np.errstate(invalid="ignore"):
            overall, zero, first, second = (
                total[at].sum() / count[at].sum() for at in (slice(None), lag == 0, lag > 0, lag < 0)
            )
            return np.array([overall, zero, np.fmax.reduce(total / count), first, second])


def _correlate(spans: Array, size: int, min_overlap: float) -> Array:
    """From (2, window, sample) to (who leads, window, lag)."""
    known = np.isfinite(spans)
    centred = np.where(known, spans, 0)
    mean = centred.sum(axis=-1, keepdims=True) / np.maximum(known.sum(axis=-1, keepdims=True), 1)
    np.subtract(centred, mean, out=centred, where=known)
    sums = _sums(centred, known, size)
    floor = _ROUNDING * np.einsum("pws,pws->pw", centred, centred)[..., None]
    with np.errstate(divide="ignore", invalid="ignore"):
        x_mean, y_mean = sums.x / sums.n, sums.y / sums.n
        x_var, y_var, cov = sums.xx - sums.x * x_mean, sums.yy - sums.y * y_mean, sums.xy - sums.x * y_mean
        r: Array = np.clip(cov / np.sqrt(x_var * y_var), -1, 1)
        r[(x_var <= floor) | (y_var <= floor[::-1]) | (sums.n < max(3, min_overlap * size))] = np.nan
        # If at most one pair differs, the squared sum of the differences equals their sum of squares.
        total = (x_mean + mean - y_mean - mean[::-1]) * sums.n
        alike = np.abs(x_var + y_var - 2 * cov - total**2 * (1 - 1 / sums.n)) <= 1e-7 * (x_var + y_var)
    for leader, window, lag in zip(*np.nonzero(alike & ~np.isnan(r)), strict=True):
        differences = spans[leader, window, :size] - spans[1 - leader, window, lag : lag + size]
        if np.count_nonzero(np.abs(differences) > 0) < 2:
            r[leader, window, lag] = np.nan
    return r


def _sums(values: Array, known: Array, size: int) -> _Sums:
    lags, length = values.shape[-1] - size + 1, fft.next_fast_len(values.shape[-1], real=True)
    if known.all():  # Only the products need transforms: the other sums run along one series.
        products = fft.rfft(values[..., :size], length).conj() * fft.rfft(values[::-1], length)
        running = np.zeros((2, *values.shape[:-1], size + lags))
        np.cumsum([values, values**2], axis=-1, out=running[..., 1:])
        (x, xx), (y, yy) = running[..., size, None], running[:, ::-1, :, size:] - running[:, ::-1, :, :lags]
        return _Sums(np.array(size), x, xx, y, yy, fft.irfft(products, length)[..., :lags])
    powers = np.stack([known, values, values**2])
    heads, spans = fft.rfft(powers[..., :size], length).conj(), fft.rfft(powers[:, ::-1], length)
    exponents = [(0, 0), (1, 0), (2, 0), (0, 1), (0, 2), (1, 1)]
    n, *others = (fft.irfft(heads[a] * spans[b], length)[..., :lags] for a, b in exponents)
    return _Sums(n.round(), *others)
