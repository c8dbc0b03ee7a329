"""The root mean square of displacement, velocity and acceleration, in one pass over the frames."""

from __future__ import annotations

import math

import numpy as np
import xarray as xr
from numba import guvectorize, njit

from hmstore import schema
from hmstore.ops import dynamics
from hmstore.ops.operator import operator
from hmstore.schema import Array

#: Under the paper's protocol, shorter segments are skipped. In seconds.
MIN_SEGMENT = 0.5

_POSITION, _CENTRED, _STEP = range(3)
_DERIVATIVE = xr.Coordinates({"derivative": schema.LABELS["derivative"]})


@operator
def rms(
    signal: xr.DataArray,
    mask: xr.DataArray | None = None,
    centre: xr.DataArray | float | None = None,
    *,
    protocol: str = "default",
) -> xr.DataArray:
    """The RMS of `displacement`, `velocity` and `acceleration`, pooled over the valid frames in `mask`.

    `frame` (and a point's `space`) gives way to the mask's own dimensions, such as `event`, and `derivative`.
    `protocol="paper"` takes the RMS in each segment of 0.5 s or more, then the mean over segments; that
    value falls as tracking gets worse.
    """
    dynamics.check_protocol(protocol)
    series, centred = dynamics.position(signal, centre)
    fps = schema.frame_rate(signal)
    arrays = [series] if mask is None else [series, dynamics.selection(signal, mask)]
    result = xr.apply_ufunc(
        _rms,
        *arrays,
        kwargs={
            "fps": fps,
            "kind": _STEP if schema.is_step(signal) else _CENTRED if centred else _POSITION,
            "shortest": shortest_segment(fps) if protocol == "paper" else 0,
        },
        input_core_dims=[["frame"]] * len(arrays),
        output_core_dims=[["derivative"]],
        dask="parallelized",
        output_dtypes=[np.float32],
        dask_gufunc_kwargs={"output_sizes": {"derivative": 3}, "allow_rechunk": True},
    )
    return schema.RMS.label(result.assign_coords(_DERIVATIVE), units=", ".join(dynamics.units(signal)))


def shortest_segment(fps: float) -> int:
    """The fewest frames of a segment that the paper's protocol keeps."""
    return max(3, math.ceil(MIN_SEGMENT * fps - 1e-6))


def _rms(values: Array, mask: Array | None = None, *, fps: float, kind: int, shortest: int) -> Array:
    chosen = np.broadcast_to(True, values.shape[-1]) if mask is None else mask
    scale = fps ** (np.arange(3.0) - (kind == _STEP))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(_rms_of_series(values, chosen, kind, shortest, scale))


@njit(cache=True, nogil=True, inline="always")
def _segment(values: Array, chosen: Array, start: int, kind: int) -> tuple[int, float, float, float, float]:
    """Where a segment ends; the sum of its positions, counted from the first; and the sums of squares of
    those, of the steps and of the steps' changes."""
    last = np.float64(values[start])
    step = last if kind == _STEP else 0.0
    place = total = places = changes = 0.0
    steps = step * step
    end = start + 1
    while end < len(values) and chosen[end] and np.isfinite(values[end]):
        value = np.float64(values[end])
        previous, step = step, value if kind == _STEP else value - last
        place += step
        total += place
        places += place * place
        steps += step * step
        if kind == _STEP or end > start + 1:
            changes += (step - previous) ** 2
        last = value
        end += 1
    return end, total, places, steps, changes


@guvectorize(  # type: ignore[untyped-decorator]
    [f"{real}[:], b1[:], i8, i8, f8[:], f4[:]" for real in ("f4", "f8")], "(n),(n),(),(),(d)->(d)", cache=True
)
def _rms_of_series(values: Array, chosen: Array, kind: int, shortest: int, scale: Array, out: Array) -> None:
    """Pooled over frames if `shortest` is 0; else the mean over the segments of at least that length."""
    sums, counts, grand_mean, start = np.zeros(3), np.zeros(3), 0.0, 0
    while start < len(values):
        if not (chosen[start] and np.isfinite(values[start])):
            start += 1
            continue
        end, total, places, steps, changes = _segment(values, chosen, start, kind)
        n, mean = end - start, values[start] + total / (end - start)
        spread = max(places - total * total / n, 0.0)
        if kind == _CENTRED:
            spread += n * mean * mean
        elif kind == _POSITION and not shortest:
            # Chan's update adds the spread between this segment and those before it.
            spread += (mean - grand_mean) ** 2 * n * counts[0] / (counts[0] + n)
            grand_mean += (mean - grand_mean) * n / (counts[0] + n)
        for order, square in enumerate((spread, steps, changes)):
            terms = n - max(order - (kind == _STEP), 0)
            if terms > 0 and n >= shortest:
                sums[order] += np.sqrt(square / terms) if shortest else square
                counts[order] += 1 if shortest else terms
        start = end
    out[:] = scale * (sums / counts if shortest else np.sqrt(sums / counts))
