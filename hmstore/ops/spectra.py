"""The power spectrum of head motion, window by window."""

import functools

import numpy as np
import xarray as xr
from numba import njit

from hmstore import schema
from hmstore.arguments import public
from hmstore.compiling import cached_njit
from hmstore.ops.contract import operator
from hmstore.ops.rotations import as_series
from hmstore.ops.windows import Windows, fill_gaps, settings, sliding_windows
from hmstore.schema import Array

#: The frame rate that features are referred to.
REFERENCE_FPS = 30.0
#: Bins 1 to 15 of a 128-point DFT at that rate, in hertz.
HEAD_BAND = np.arange(1, 16) * REFERENCE_FPS / 128
#: Power below this counts as this, so that a still window has a finite log.
POWER_FLOOR = 1e-12

# Windows that are transformed at once, few enough to stay in the processor's cache, and terms per pass.
_BLOCK, _TERMS = 64, 5


@public
@operator
def spectrum(
    signal: xr.DataArray,
    *,
    window: float = 2.0,
    step: float = 1.0,
    max_gap: float = 0.0,
    protocol: str = "default",
) -> xr.DataArray:
    """Log power from 0.23 to 3.5 Hz in sliding windows, whose length and step are in seconds.

    Power is |DFT|^2 x (30 / fps)^2, with no taper or detrending, up to half the frame rate. A window that
    holds a missing frame is missing; gaps of up to `max_gap` seconds are first bridged by straight lines.
    `pose` enters as its `displacement`, or under `protocol="paper"` as its Euler angles.
    """
    signal = as_series(signal, protocol=protocol)
    windows = sliding_windows(signal, window, step)
    hertz = HEAD_BAND[windows.fps / 2 >= HEAD_BAND]
    kernel = functools.partial(_log_power, windows=windows, hertz=hertz)
    frequency = xr.Variable("frequency", hertz, {"units": "Hz"})
    power = windows.apply(kernel, fill_gaps(signal, max_gap), frequency=frequency)
    return schema.SPECTRUM.label(power).assign_attrs(settings(signal, window, step, max_gap))


def _log_power(values: Array, windows: Windows, hertz: Array) -> Array:
    """About a window's centre, its even part meets only cosines and its odd part only sines."""
    half = (windows.size + 1) // 2
    phase = 2 * np.pi * np.outer(hertz, np.arange(half) - (windows.size - 1) / 2) / windows.fps
    basis = np.zeros((2, len(hertz), half + -half % _TERMS))
    basis[..., :half] = np.stack([np.cos(phase), np.sin(phase)]) * REFERENCE_FPS / windows.fps
    if windows.size % 2:  # The middle frame is its own mirror image.
        basis[..., half - 1] /= 2
    result = np.empty((*values.shape[:-1], len(windows.starts), len(hertz)), np.float32)
    for series in np.ndindex(values.shape[:-1]):
        _power(np.array(values[series], float), windows.starts, windows.size, basis, result[series])
    return np.log(result, out=result)


@cached_njit(nogil=True, fastmath={"contract", "reassoc"})
def _power(series: Array, starts: Array, size: int, basis: Array, power: Array) -> None:
    """Many windows at once, in float64: in float32 the weakest bins would lose their third digit."""
    _, bins, terms = basis.shape
    parts, sums = np.zeros((2, terms, _BLOCK)), np.empty((2, _BLOCK))
    for first in range(0, len(starts), _BLOCK):
        block = starts[first : first + _BLOCK]
        for w, start in enumerate(block):
            for t in range((size + 1) // 2):
                early, late = series[np.uint64(start + t)], series[np.uint64(start + size - 1 - t)]
                parts[0, t, w], parts[1, t, w] = early + late, early - late
        for k in range(bins):
            sums[:] = 0
            for side in range(2):
                for t in range(0, terms, _TERMS):
                    _accumulate(sums[side], basis[side, k, t:], parts[side, t:])
            for w in range(len(block)):
                total = sums[0, w] ** 2 + sums[1, w] ** 2
                power[first + w, k] = POWER_FLOOR if total < POWER_FLOOR else total


@njit(inline="always")
def _accumulate(sums: Array, weights: Array, parts: Array) -> None:
    a, b, c, d, e = weights[0], weights[1], weights[2], weights[3], weights[4]
    for w in range(len(sums)):
        sums[w] += a * parts[0, w] + b * parts[1, w] + c * parts[2, w] + d * parts[3, w] + e * parts[4, w]
