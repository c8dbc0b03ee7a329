"""Sliding windows over per-frame signals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops.contract import along_frames, apply
from hmstore.ops.rotations import AXES
from hmstore.schema import Array

#: The attributes that say how windowed features were made, so that a codebook can refuse others.
SETTINGS = ("signal_units", "window", "step", "max_gap", AXES)
#: The `max_gap` of the analyses. Trackers lose the fastest frames, and with them whole vigorous windows.
SHORT_GAP = 0.5


@dataclass(frozen=True)
class Windows:
    """The whole windows of a signal: their first frames, their length in frames, and their labels."""

    starts: Array
    size: int
    fps: float
    coordinate: xr.Variable

    def apply(self, kernel: Callable[..., Array], signal: xr.DataArray, **labels: ArrayLike) -> xr.DataArray:
        """Run a kernel from (..., frame) to float32 (..., window, *labels), with `window` for `frame`."""
        result = apply(kernel, [signal], [["frame"]], {"window": self.coordinate, **labels})
        return result.transpose(*("window" if dim == "frame" else dim for dim in signal.dims), ...)


def sliding_windows(signal: xr.DataArray, window: float, step: float) -> Windows:
    """Windows of `window` seconds. Each starts at the frame nearest to a multiple of `step` seconds."""
    fps = schema.frame_rate(signal)
    if not (1.5 <= window * fps < np.inf and 0.999 <= step * fps < np.inf):
        raise InputError(
            f"A window of {window} s every {step} s does not fit {fps:g} frames per second. "
            "Give a window of at least two frames and a step of at least one, both in seconds."
        )
    size, frames = round(window * fps), signal.sizes["frame"]
    seconds = np.arange(int(frames / fps / step) + 1) * step
    starts = np.rint(seconds * fps).astype(np.intp)
    whole = starts + size <= frames
    origin = signal.coords.variables["time"].values[0]
    return Windows(starts[whole], size, fps, schema.window_coordinate(origin + seconds[whole], window))


def fill_gaps(signal: xr.DataArray, max_gap: float) -> xr.DataArray:
    """The signal with straight lines across its gaps of up to `max_gap` seconds."""
    if isinstance(max_gap, str) or not 0 <= max_gap < np.inf:
        raise InputError(
            f"max_gap is {max_gap!r}. Give the longest gap to fill in seconds, or 0 to fill none."
        )
    if max_gap == 0:
        return signal
    kernel = partial(_bridge, longest=int(max_gap * schema.frame_rate(signal) + 1e-6))
    return along_frames(kernel, signal, np.result_type(signal.dtype, np.float32))


def _bridge(values: Array, longest: int) -> Array:
    filled = np.array(values, np.result_type(values.dtype, np.float32), order="C")
    for series in filled.reshape(-1, filled.shape[-1]):
        known, lost = np.flatnonzero(~np.isnan(series)), np.flatnonzero(np.isnan(series))
        if len(known):
            widths = np.r_[np.inf, np.diff(known) - 1, np.inf]
            short = lost[widths[np.searchsorted(known, lost)] <= longest]
            series[short] = np.interp(short, known, series[known])
    return filled


def settings(signal: xr.DataArray, window: float, step: float, max_gap: float) -> dict[str, object]:
    # One codebook serves motion energy under either spelling of its unit.
    units = "1" if signal.attrs.get("units") == schema.ARBITRARY else signal.attrs.get("units")
    values = (units, float(window), float(step), float(max_gap), signal.attrs.get(AXES))
    return {name: value for name, value in zip(SETTINGS, values, strict=True) if value is not None}
