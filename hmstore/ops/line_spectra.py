"""Line spectral frequencies: the shape of a window's spectrum, whatever its size."""

import functools

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hmstore import schema
from hmstore.arguments import public
from hmstore.compiling import cached_njit
from hmstore.errors import InputError
from hmstore.ops.contract import operator
from hmstore.ops.resampling import resample
from hmstore.ops.rotations import as_series
from hmstore.ops.spectra import REFERENCE_FPS
from hmstore.ops.windows import Windows, fill_gaps, settings, sliding_windows
from hmstore.schema import Array, Kind

#: Beyond this order, the roots lose precision.
MAX_ORDER = 24
_ROOT_TOLERANCE, _MAX_ITERATIONS = 1e-7, 50

# Row k holds cos(kw) as a polynomial in cos(w), lowest power first.
_CHEBYSHEV = np.array(
    [
        np.pad(np.polynomial.chebyshev.cheb2poly([0] * k + [1]), (0, MAX_ORDER // 2 - k))
        for k in range(MAX_ORDER // 2 + 1)
    ]
)


@public
@operator
def lsf(
    signal: xr.DataArray,
    *,
    order: int = 10,
    window: float = 2.0,
    step: float = 1.0,
    max_gap: float = 0.0,
    protocol: str = "default",
) -> xr.DataArray:
    """The line spectral frequencies of a linear predictor in sliding windows, in radians at 30 Hz.

    The predictor comes from the autocorrelation method, after resampling to 30 Hz. Windows, gaps and `pose`
    are as in `spectrum`. A window of zeros has no predictor and is missing.
    """
    signal = as_series(signal, protocol=protocol)
    windows = sliding_windows(signal, window, step)
    if not 2 <= order <= min(MAX_ORDER, window * REFERENCE_FPS - 1):
        raise InputError(f"order is {order}. Give 2 to {MAX_ORDER}, and less than 30 x the window's seconds.")
    kind = Kind.STEP if schema.resampling_of(signal) is Kind.STEP else Kind.POSITION
    kernel = functools.partial(_lsf, windows=windows, order=order, kind=kind)
    angles = windows.apply(kernel, fill_gaps(signal, max_gap), order=np.arange(1, order + 1))
    return schema.LSF.label(angles).assign_attrs(settings(signal, window, step, max_gap))


@public
def predictor_to_lsf(predictor: ArrayLike) -> Array:
    """The line spectral frequencies of a stable predictor [1, a1, ..., ap], in radians."""
    padded = np.append(np.asarray(predictor, float), 0)
    if not 2 <= len(padded) - 2 <= MAX_ORDER:
        raise InputError(f"Give a predictor [1, a1, ..., ap] of order 2 to {MAX_ORDER}.")
    cosines = np.empty((len(padded) - 2, 1))
    _cosines(padded[:, None].copy(), cosines)
    return np.asarray(np.arccos(cosines[:, 0]))


@public
def lsf_to_predictor(angles: ArrayLike) -> Array:
    """The predictor [1, a1, ..., ap] that has these line spectral frequencies."""
    roots = np.exp(1j * np.asarray(angles, float))
    real = ([], [1, -1]) if len(roots) % 2 else ([-1], [1])
    halves = [np.poly(np.r_[roots[n::2], roots[n::2].conj(), real[n]]).real for n in range(2)]
    return np.asarray(np.mean(halves, axis=0)[:-1])


def _lsf(values: Array, windows: Windows, order: int, kind: Kind) -> Array:
    seconds = windows.coordinate.values - windows.coordinate.values[:1]
    starts = np.rint(seconds * REFERENCE_FPS).astype(np.intp)
    size = round(windows.coordinate.attrs["duration"] * REFERENCE_FPS)
    result = np.empty((*values.shape[:-1], len(starts), order), np.float32)
    cosines = np.empty((order, len(starts)))
    for series in np.ndindex(values.shape[:-1]):
        even = _at_reference_rate(values[series], windows.fps, kind, starts.max(initial=0) + size)
        _cosines(_predictors(even, starts, size, order), cosines)
        with np.errstate(invalid="ignore"):
            angles = np.arccos(cosines).astype(np.float32)
        result[series] = np.where((angles[1:] > angles[:-1]).all(axis=0), angles, np.nan).T
    return result


def _at_reference_rate(series: Array, fps: float, kind: Kind, frames: int) -> Array:
    """So many frames at 30 Hz; any beyond the end of the series are missing."""
    if fps != REFERENCE_FPS:
        time = schema.time_coordinate(np.arange(len(series)) / fps)
        signal = xr.DataArray(series.astype(float), {"time": time}, ["frame"], attrs={schema.KIND: kind})
        series = resample(signal, fps=REFERENCE_FPS).values
    return np.concatenate([series[:frames], np.full(max(0, frames - len(series)), np.nan)])


# The kernels keep the windows on their last axis, so that each step runs on several at once.


@cached_njit(nogil=True, error_model="numpy", fastmath={"contract"})
def _predictors(series: Array, starts: Array, size: int, order: int) -> Array:
    """(coefficient, window): [1, a1, ..., ap, 0] by Levinson and Durbin's recursion."""
    n = len(starts)
    lags = _autocorrelations(series, starts, size, order)
    a, error, reflection = np.zeros((order + 2, n)), lags[0].copy(), np.empty(n)
    a[0] = 1
    for m in range(1, order + 1):
        reflection[:] = 0
        for j in range(m):
            for w in range(n):
                reflection[w] -= a[j, w] * lags[m - j, w]
        for w in range(n):
            reflection[w] /= error[w]
            error[w] *= 1 - reflection[w] ** 2
        for j in range(m // 2 + 1):
            for w in range(n):
                low, high = a[j, w], a[m - j, w]
                a[j, w], a[m - j, w] = low + reflection[w] * high, high + reflection[w] * low
    return a


@cached_njit(nogil=True, fastmath={"contract", "reassoc"})
def _autocorrelations(series: Array, starts: Array, size: int, order: int) -> Array:
    frames, lags = np.empty((size, len(starts))), np.zeros((order + 1, len(starts)))
    for w, start in enumerate(starts):
        for t in range(size):
            frames[t, w] = series[start + t]
    for lag in range(order + 1):
        for t in range(size - lag):
            for w in range(len(starts)):
                lags[lag, w] += frames[t, w] * frames[t + lag, w]
    return lags


@cached_njit(nogil=True, error_model="numpy")
def _cosines(a: Array, cosines: Array) -> None:
    """The LSFs' cosines, descending: the roots of A(z) + and - its mirror image, which alternate."""
    order = len(a) - 2
    for half, sign in enumerate((1, -1)):
        mirrored = a + sign * a[::-1]
        # Divide out the roots at z = 1 and z = -1, which every predictor has.
        if order % 2 == 0 or half == 1:
            lag = 1 + order % 2
            for j in range(lag, len(a)):
                mirrored[j] -= sign * mirrored[j - lag]
        degree = (order + 1 - half) // 2
        polynomial = np.zeros((degree + 1, a.shape[1]))
        for k in range(degree + 1):
            for power in range(k % 2, k + 1, 2):
                polynomial[power] += (_CHEBYSHEV[k, power] * (2 if k else 1)) * mirrored[degree - k]
        cosines[half::2] = _real_roots(polynomial)


@cached_njit(nogil=True, error_model="numpy", fastmath={"contract"})
def _real_roots(polynomial: Array) -> Array:
    """Roots that are all real and below 1, descending. From above, Laguerre's method cannot miss one."""
    degree, n = len(polynomial) - 1, polynomial.shape[1]
    roots, x = np.empty((degree, n)), np.ones(n)
    value, slope, bend = np.empty(n), np.empty(n), np.empty(n)
    for left in range(degree, 0, -1):
        rest = polynomial[degree - left :]
        for _ in range(_MAX_ITERATIONS):
            value[:], slope[:], bend[:] = 0, 0, 0
            for power in range(left, -1, -1):
                for w in range(n):
                    bend[w] = bend[w] * x[w] + 2 * slope[w]
                    slope[w] = slope[w] * x[w] + value[w]
                    value[w] = value[w] * x[w] + rest[power, w]
            moving = 0
            for w in range(n):
                spread = (left - 1) * ((left - 1) * slope[w] ** 2 - left * value[w] * bend[w])
                move = left * value[w] / (slope[w] + np.sqrt(abs(spread)))
                x[w] -= move
                moving += 1 if abs(move) > _ROOT_TOLERANCE else 0
            if not moving:
                break
        roots[degree - left] = x
        for power in range(left - 1, 0, -1):
            rest[power] += x * rest[power + 1]
    return roots
