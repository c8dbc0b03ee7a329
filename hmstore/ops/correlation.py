"""Pearson's r of two series in windows and at many lags, as rMEA defines it.

For lags 0 to L, a window's first W samples of one series (the head) are set against W samples of the other
from that lag on. FFTs give the sums of products for every lag at once. The other sums that r needs are
differences of one series' running totals, over each stretch in which the other is known.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from hmstore import schema
from hmstore.compiling import cached_njit
from hmstore.errors import InputError
from hmstore.ops.windows import Windows, sliding_windows
from hmstore.schema import Array

#: A correlation needs this share of its window's pairs, since a few correlate highly by chance.
MIN_OVERLAP = 0.5
#: |Fisher z| is capped, so that one perfect correlation cannot decide a mean.
MAX_Z = 10.0
#: Of a window's sum of squares, this share is rounding; a segment that varies less is constant.
_ROUNDING = 1e-12
#: Two segments are compared frame by frame if the sums say, to this share of their variance, that they match.
_ALIKE = 1e-7
#: Two pairs always correlate perfectly.
_FEWEST_PAIRS = 3
#: So many samples are transformed together, which keeps the work in the processor's cache.
_BLOCK = 2**14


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
            chosen = np.ascontiguousarray(spans[:, starts[block]], float)
            forward, backward = _correlate(chosen, span - lags, self.min_overlap)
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
    centred, means = _centred(spans)
    length = fft.next_fast_len(spans.shape[-1], real=True)
    heads, partners = fft.rfft(centred[..., :size], length), fft.rfft(centred[::-1], length)
    products = fft.irfft(heads.conj() * partners, length)
    return _pearson(spans, centred, means, products, size, float(max(_FEWEST_PAIRS, min_overlap * size)))


@cached_njit(nogil=True, fastmath={"reassoc"})
def _centred(spans: Array) -> tuple[Array, Array]:
    """Each span less its mean, with zeros in its gaps, and the means."""
    centred, means = np.empty_like(spans), np.empty(spans.shape[:2])
    for person in range(2):
        for window in range(spans.shape[1]):
            span, total, count = spans[person, window], 0.0, 0
            for n in range(len(span)):
                total += span[n] if np.isfinite(span[n]) else 0.0
                count += 1 if np.isfinite(span[n]) else 0
            mean = means[person, window] = total / max(count, 1)
            for n in range(len(span)):
                centred[person, window, n] = span[n] - mean if np.isfinite(span[n]) else 0.0
    return centred, means


@cached_njit(nogil=True, error_model="numpy")
def _pearson(spans: Array, centred: Array, means: Array, products: Array, size: int, fewest: float) -> Array:
    r = np.empty((2, spans.shape[1], spans.shape[2] - size + 1))
    for window in range(spans.shape[1]):
        people = [_running(spans[person, window], centred[person, window]) for person in range(2)]
        for leader in range(2):
            (own, own_edges), (other, other_edges) = people[leader], people[1 - leader]
            x, y = _head_sums(own, other_edges, size), _stretch_sums(other, own_edges, size, r.shape[2])
            apart = means[leader, window] - means[1 - leader, window]
            for lag in range(r.shape[2]):
                n, x_mean, y_mean = x[0, lag], x[1, lag] / x[0, lag], y[1, lag] / x[0, lag]
                x_var, y_var = x[2, lag] - n * x_mean**2, y[2, lag] - n * y_mean**2
                covariance = products[leader, window, lag] - n * x_mean * y_mean
                usable = n >= fewest and x_var > _ROUNDING * own[2, -1] and y_var > _ROUNDING * other[2, -1]
                # If at most one pair differs, the squared sum of the differences equals their sum of squares.
                excess = x_var + y_var - 2 * covariance - (x_mean - y_mean + apart) ** 2 * n * (n - 1)
                if usable and abs(excess) <= _ALIKE * (x_var + y_var):
                    usable = _differ(spans[leader, window, :size], spans[1 - leader, window, lag:])
                value = min(max(covariance / np.sqrt(x_var * y_var), -1.0), 1.0)
                r[leader, window, lag] = value if usable else np.nan
    return r


@cached_njit(nogil=True)
def _running(span: Array, centred: Array) -> tuple[Array, Array]:
    """The count, the sum and the sum of squares ahead of each sample, and the edges of known stretches."""
    totals, edges = np.empty((3, len(span) + 1)), np.empty(len(span) + 1, np.int64)
    count, total, squares, found, was_known = 0.0, 0.0, 0.0, 0, False
    for n in range(len(span) + 1):
        totals[0, n], totals[1, n], totals[2, n] = count, total, squares
        known = n < len(span) and np.isfinite(span[n])
        if known != was_known:
            edges[found], found, was_known = n, found + 1, known
        if known:
            count, total, squares = count + 1, total + centred[n], squares + centred[n] ** 2
    return totals, edges[:found]


@cached_njit(nogil=True)
def _head_sums(running: Array, edges: Array, size: int) -> Array:
    """(power, lag): sums over the head, where the other person's lagged segment is known."""
    lags = running.shape[1] - size
    # Against a later segment the head slides backward, and it holds nothing beyond either of its ends.
    padded = np.empty((3, running.shape[1] + lags))
    for power in range(3):
        for n in range(padded.shape[1]):
            padded[power, n] = running[power, min(max(n - lags + 1, 0), size)]
    return _stretch_sums(padded, edges, len(padded[0]), lags)[:, ::-1]


@cached_njit(nogil=True)
def _stretch_sums(running: Array, edges: Array, end: int, lags: int) -> Array:
    """(power, lag): sums over the stretches between pairs of `edges`, cut at `end` and moved by each lag."""
    sums = np.zeros((3, lags))
    for n in range(0, len(edges), 2):
        for power in range(3):
            before, after = running[power, min(edges[n], end) :], running[power, min(edges[n + 1], end) :]
            for lag in range(lags):
                sums[power, lag] += after[lag] - before[lag]
    return sums


@cached_njit(nogil=True)
def _differ(head: Array, segment: Array) -> bool:
    """Whether two series differ at two frames or more, which rMEA asks for."""
    count = 0
    for n in range(len(head)):
        count += 1 if abs(head[n] - segment[n]) > 0 else 0
    return count >= 2
