"""Segments, displacement, velocity and acceleration as series. Nothing here crosses a gap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numba import guvectorize

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops.operator import operator
from hmstore.schema import Array

PROTOCOLS = ("default", "paper")


@operator
def segments(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """Number the runs of consecutive frames that are present and in `mask`, from 0; other frames get -1.

    A frame is present when all its values are. `signal` may itself be a mask.
    """
    whole = signal if signal.dtype == bool else (abs(signal) < np.inf).all(channels(signal))
    chosen = whole if mask is None else whole & selection(signal, mask)
    return schema.SEGMENT.label(along_frames(_number_runs, chosen, dtype="int32"))


@operator
def displacement(
    signal: xr.DataArray,
    mask: xr.DataArray | None = None,
    centre: xr.DataArray | float | None = None,
    *,
    protocol: str = "default",
) -> xr.DataArray:
    """How far a signal is from its mean, or from `centre`, in the frames of `mask`.

    An angle is centred on its mean over those frames, or under `protocol="paper"` on each segment's.
    A point gives its distance from its mean position over all valid frames, in `mask` or not.
    `motion` is summed within each segment, less the segment's mean.
    """
    check_protocol(protocol)
    series, centred = position(signal, centre)
    series = _within(series, mask)
    if schema.is_step(signal):
        series = along_frames(_summed, series) / schema.frame_rate(signal)
    elif not centred:
        series = along_frames(_less_segment_mean if protocol == "paper" else _less_mean, series)
    return schema.DISPLACEMENT.label(series, units=units(signal)[0])


@operator
def velocity(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The change of displacement per second. Frame n holds the step from n-1; `motion` stays as it is."""
    return schema.VELOCITY.label(_velocity(signal, mask), units=units(signal)[1])


@operator
def acceleration(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The change of velocity per second. Frame n holds the second difference of frames n-1, n and n+1."""
    steps = _velocity(signal, mask)
    change = (steps.shift(frame=-1) - steps) * schema.frame_rate(signal)
    return schema.ACCELERATION.label(change, units=units(signal)[2])


@operator
def smooth(signal: xr.DataArray, *, window: float = 0.1) -> xr.DataArray:
    """A quadratic Savitzky-Golay filter over `window` seconds. A window that meets a gap gives NaN."""
    from scipy.ndimage import convolve1d
    from scipy.signal import savgol_coeffs

    fps = schema.frame_rate(signal)
    if not 4 <= window * fps + 1e-6 <= 60 * fps:
        raise InputError(f"At {fps:g} fps, smooth over {4 / fps:.3g} to 60 s, not {window!r}.")
    weights = savgol_coeffs(2 * int(window * fps / 2 + 1e-6) + 1, 2)
    smoothed = along_frames(
        lambda values: convolve1d(values, weights, output=np.float32, mode="constant", cval=np.nan), signal
    )
    return smoothed.rename(signal.name).assign_attrs(signal.attrs)


def position(signal: xr.DataArray, centre: xr.DataArray | float | None) -> tuple[xr.DataArray, bool]:
    """The series whose derivatives are taken, and whether it is already measured from its centre."""
    schema.frame_rate(signal)
    if centre is not None and schema.is_step(signal):
        raise InputError(f"`{signal.name}` is a velocity, so it has no centre. Leave `centre` out.")
    if "space" not in signal.dims or schema.is_step(signal):
        return (signal, False) if centre is None else (signal - centre, True)
    origin = mean_position(signal) if centre is None else xr.zeros_like(signal["space"], float) + centre
    distance = _apply(_distances, [signal, origin], [["frame", "space"], ["space"]], ["frame"], signal.dtype)
    return distance.transpose(*signal.dims, missing_dims="ignore"), True


def mean_position(signal: xr.DataArray) -> xr.DataArray:
    """The mean over valid frames, in double precision."""
    return _apply(_means, [signal], [["frame"]], [], float)


def channels(signal: xr.DataArray) -> list[str]:
    """The dimensions of one person's frame, such as `angle`."""
    return [str(dim) for dim in signal.dims if dim not in (*schema.PERSON, "frame", "event")]


def selection(signal: xr.DataArray, mask: xr.DataArray) -> xr.DataArray:
    """`mask` as booleans, once it is known to fit `signal`."""
    if not isinstance(mask, xr.DataArray) or mask.sizes.get("frame") != signal.sizes.get("frame"):
        raise InputError('A mask is a DataArray with the same frames as the signal, such as store["events"].')
    try:
        xr.align(signal, mask, join="exact", copy=False)
    except ValueError as error:
        raise InputError(
            "The mask has other sessions or people than the signal. Select both alike."
        ) from error
    return mask if mask.dtype == bool else mask > 0


def units(signal: xr.DataArray) -> tuple[str, str, str]:
    """The units of a signal's displacement, velocity and acceleration."""
    declared = schema.VARIABLES.get(str(signal.name))
    own = signal.attrs.get("units") or (declared and declared.units) or "1"
    base = own.removesuffix("/s") if schema.is_step(signal) else own
    return base, f"{base}/s", f"{base}/s²"


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f'`protocol` is "default" or "paper", not {protocol!r}.')


def along_frames(kernel: Callable[[Array], Array], signal: Any, dtype: str = "float32") -> xr.DataArray:
    """A function of the last axis, applied along `frame`."""
    return _apply(kernel, [signal], [["frame"]], ["frame"], dtype).transpose(*signal.dims)


def _apply(kernel: Any, arrays: list[Any], cores: list[Any], out: list[str], dtype: Any) -> xr.DataArray:
    result: xr.DataArray = xr.apply_ufunc(
        kernel,
        *arrays,
        input_core_dims=cores,
        output_core_dims=[out],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"allow_rechunk": True},
        keep_attrs="drop_conflicts",
    )
    return result.drop_attrs(deep=False)


def _within(series: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
    finite = np.isfinite(series)
    return series.where(finite if mask is None else finite & selection(series, mask))


def _velocity(signal: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
    series = _within(position(signal, None)[0], mask)
    return series if schema.is_step(signal) else (series - series.shift(frame=1)) * schema.frame_rate(signal)


def _starts(chosen: Array) -> Array:
    starts: Array = chosen & np.diff(chosen, prepend=False)
    return starts


def _number_runs(chosen: Array) -> Array:
    return np.where(chosen, np.cumsum(_starts(chosen), axis=-1, dtype=np.int32) - 1, -1)


def _less_mean(values: Array) -> Array:
    centred: Array = values - _means(values)[..., None]
    return centred


def _less_segment_mean(values: Array) -> Array:
    valid = np.isfinite(values)
    run, kept = np.cumsum(_starts(valid)[valid]) - 1, values[valid]
    centred = np.full(values.shape, np.nan)
    centred[valid] = kept - (np.bincount(run, kept) / np.bincount(run))[run]
    return centred


def _summed(steps: Array) -> Array:
    return _less_segment_mean(np.where(np.isnan(steps), np.nan, np.nancumsum(steps, axis=-1, dtype=float)))


def _means(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(_mean(values))


def _distances(points: Array, origin: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(_distance(points, origin))


@guvectorize(["f4[:], f8[:]", "f8[:], f8[:]"], "(n)->()", cache=True)  # type: ignore[untyped-decorator]
def _mean(values: Array, out: Array) -> None:
    total, count = 0.0, 0
    for value in values:
        if np.isfinite(value):
            total += value
            count += 1
    out[0] = total / count if count else np.nan


@guvectorize(["f4[:,:], f8[:], f4[:]", "f8[:,:], f8[:], f8[:]"], "(n,k),(k)->(n)", cache=True)  # type: ignore[untyped-decorator]
def _distance(points: Array, origin: Array, out: Array) -> None:
    for frame in range(len(points)):
        square = 0.0
        for axis in range(len(origin)):
            square += (points[frame, axis] - origin[axis]) ** 2
        out[frame] = np.sqrt(square)
