"""Segments, displacement, velocity and acceleration, and their RMS. Nothing here crosses a gap."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops import kinematics
from hmstore.ops.contract import operator
from hmstore.schema import Array

PROTOCOLS = ("default", "paper")

_DERIVATIVE = xr.Coordinates({"derivative": schema.LABELS["derivative"]})


@operator
def segments(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """Number the runs of consecutive frames that are present and in `mask`, from 0; other frames get -1.

    A frame is present when all its values are. `signal` may itself be a mask.
    """
    whole = signal if signal.dtype == bool else abs(xr.dot(signal, dim=channels(signal))) < np.inf
    chosen = whole if mask is None else whole & _selection(signal, mask)
    return schema.SEGMENT.label(_along_frames(kinematics.number_runs, chosen, np.int32))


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
    series, kind = position(signal, centre)
    kernel = partial(kinematics.displacement, fps=schema.frame_rate(signal), kind=kind, protocol=protocol)
    series = _along_frames(kernel, _within(series, mask), float)
    return schema.DISPLACEMENT.label(series, units=units(signal)[0])


@operator
def velocity(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The change of displacement per second. Frame n holds the step from n-1; `motion` stays as it is."""
    return schema.VELOCITY.label(_derivative(signal, mask, 1), units=units(signal)[1])


@operator
def acceleration(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The change of velocity per second. Frame n holds the second difference of frames n-1, n and n+1."""
    return schema.ACCELERATION.label(_derivative(signal, mask, 2), units=units(signal)[2])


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
    check_protocol(protocol)
    series, kind = position(signal, centre)
    arrays = [series] if mask is None else [series, _selection(signal, mask)]
    kernel = partial(kinematics.rms, fps=schema.frame_rate(signal), kind=kind, protocol=protocol)
    result = apply(kernel, arrays, [["frame"]] * len(arrays), {"derivative": 3})
    return schema.RMS.label(result.assign_coords(_DERIVATIVE), units=", ".join(units(signal)))


@operator
def smooth(signal: xr.DataArray, *, window: float = 0.1) -> xr.DataArray:
    """A quadratic Savitzky-Golay filter over `window` seconds. A window that meets a gap gives NaN."""
    kernel = partial(kinematics.smooth, fps=schema.frame_rate(signal), window=window)
    return _along_frames(kernel, signal, np.float32)


def position(signal: xr.DataArray, centre: xr.DataArray | float | None = None) -> tuple[xr.DataArray, int]:
    """The series whose derivatives are taken, and its kind."""
    schema.frame_rate(signal)
    if schema.is_step(signal):
        if centre is not None:
            raise InputError(f"`{signal.name}` is a velocity, so it has no centre. Leave `centre` out.")
        return signal, kinematics.STEP
    if "space" not in signal.dims:
        return (signal, kinematics.POSITION) if centre is None else (signal - centre, kinematics.CENTRED)
    point = [*(dim for dim in channels(signal) if dim != "space"), "space"]
    arrays, sizes = [signal], {dim: signal.sizes[dim] for dim in ["frame", *point[:-1]]}
    if centre is not None:
        arrays.append(xr.DataArray(0.0).expand_dims({dim: signal[dim].values for dim in point}) + centre)
    cores = [["frame", *point], point][: len(arrays)]
    distance = apply(partial(each, kinematics.distances, len(point) + 1), arrays, cores, sizes, signal.dtype)
    return distance.transpose(*(dim for dim in signal.dims if dim != "space"), ...), kinematics.CENTRED


def channels(signal: xr.DataArray) -> list[str]:
    """The dimensions of one person's frame, such as `angle`."""
    return [str(dim) for dim in signal.dims if dim not in (*schema.PERSON, "frame", "event")]


def _selection(signal: xr.DataArray, mask: xr.DataArray) -> xr.DataArray:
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


def apply(
    kernel: Callable[..., Array],
    arrays: list[xr.DataArray],
    cores: list[list[str]],
    sizes: dict[str, int],
    dtype: Any = np.float32,
) -> xr.DataArray:
    """A kernel that turns each array's `cores` into the dimensions in `sizes`, lazily if the arrays are."""
    result: xr.DataArray = xr.apply_ufunc(
        kernel,
        *arrays,
        input_core_dims=cores,
        output_core_dims=[list(sizes)],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"output_sizes": sizes, "allow_rechunk": True},
        keep_attrs=True,
    )
    return result


def each(kernel: Callable[..., Array], ndim: int, values: Array, *others: Array) -> Array:
    """A kernel of one person's last `ndim` axes, for each person. `others` have one axis fewer: no frames."""
    people = np.broadcast_shapes(values.shape[:-ndim], *(other.shape[: 1 - ndim] for other in others))
    arrays = [np.broadcast_to(values, people + values.shape[-ndim:])]
    arrays += [np.broadcast_to(other, people + other.shape[1 - ndim :]) for other in others]
    results = np.array([kernel(*(array[index] for array in arrays)) for index in np.ndindex(people)])
    return results.reshape(people + results.shape[1:])


def _along_frames(kernel: Callable[[Array], Array], signal: xr.DataArray, dtype: Any) -> xr.DataArray:
    return apply(kernel, [signal], [["frame"]], {"frame": signal.sizes["frame"]}, dtype).transpose(
        *signal.dims
    )


def _within(series: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
    return series if mask is None else series.where(_selection(series, mask))


def _derivative(signal: xr.DataArray, mask: xr.DataArray | None, order: int) -> xr.DataArray:
    series, kind = position(signal)
    kernel = partial(kinematics.derivative, fps=schema.frame_rate(signal), kind=kind, order=order)
    return _along_frames(kernel, _within(series, mask), series.dtype)
