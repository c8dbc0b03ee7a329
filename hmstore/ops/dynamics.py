"""Displacement, velocity and acceleration, and their RMS. Nothing here crosses a gap."""

from functools import partial

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import dynamics_kernels as kernels
from hmstore.ops import rotation_kernels, rotations
from hmstore.ops.contract import along_frames, apply, apply_to_each, operator
from hmstore.ops.masks import selection
from hmstore.ops.rotations import OWN_AXES, axes_of, is_rotation
from hmstore.schema import Kind, channels

_DERIVATIVE = xr.Coordinates({"derivative": schema.LABELS["derivative"]})


@public
@operator
def displacement(
    signal: xr.DataArray,
    mask: xr.DataArray | None = None,
    centre: xr.DataArray | float | None = None,
    *,
    protocol: str = "default",
) -> xr.DataArray:
    """How far a signal is from its mean, or from `centre`, in the frames of `mask`.

    `pose` gives the rotation from its mean orientation over those frames, about the head's own axes.
    Under `protocol="paper"` each Euler angle, like any other series, is centred on each segment's mean.
    A point gives its distance from its mean position over all valid frames, in `mask` or not.
    `motion` is summed within each segment, less the segment's mean.
    """
    units = dynamics_units(signal)[0]
    if is_rotation(signal, protocol):
        schema.frame_rate(signal)
        offsets = rotations.per_frame(rotation_kernels.rotation_offsets, signal, mask, centre)
        return schema.DISPLACEMENT.label(offsets, units=units).assign_attrs(OWN_AXES)
    series, form = position(signal, centre)
    series = _within(series, mask)
    if form != kernels.CENTRED:
        kernel = partial(kernels.displacement, fps=schema.frame_rate(signal), form=form, protocol=protocol)
        series = along_frames(kernel, series, float)
    return schema.DISPLACEMENT.label(series, units=units).assign_attrs(axes_of(signal))


@public
@operator
def velocity(
    signal: xr.DataArray, mask: xr.DataArray | None = None, *, protocol: str = "default"
) -> xr.DataArray:
    """The change of displacement per second. Frame n holds the step from n-1; `motion` stays as it is.

    A step of `pose` is a rotation about the head's own axes, or under `protocol="paper"` a difference of
    Euler angles.
    """
    return _derivative(signal, mask, 1, rotation=is_rotation(signal, protocol))


@public
@operator
def acceleration(
    signal: xr.DataArray, mask: xr.DataArray | None = None, *, protocol: str = "default"
) -> xr.DataArray:
    """The change of velocity per second. Frame n holds the step to frame n+1 less the step from n-1."""
    return _derivative(signal, mask, 2, rotation=is_rotation(signal, protocol))


@public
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
    Each point counts in the frames in which it is seen. `protocol="paper"` keeps Euler angles, and takes
    the RMS in each segment of 0.5 s or more, then the mean over segments; that value falls as tracking gets
    worse.
    """
    fps = schema.frame_rate(signal)
    if is_rotation(signal, protocol):
        kernel, axes = partial(rotation_kernels.rms, fps=fps), OWN_AXES
        result = rotations.per_head(kernel, signal, mask, centre, {"angle": 3, "derivative": 3})
        result = result.transpose(*(dim for dim in signal.dims if dim != "frame"), ...)
    else:
        series, form = position(signal, centre)
        arrays = [series] if mask is None else [series, selection(signal, mask)]
        kernel, axes = partial(kernels.rms, fps=fps, form=form, protocol=protocol), axes_of(signal)
        result = apply(kernel, arrays, [["frame"]] * len(arrays), {"derivative": 3})
    units = ", ".join(dynamics_units(signal))
    return schema.RMS.label(result.assign_coords(_DERIVATIVE), units=units).assign_attrs(axes)


@public
@operator
def totals(signal: xr.DataArray) -> xr.DataArray:
    """The sum and the count of the valid frames. Added over recordings, they give a `centre` for them all."""
    sizes = {dim: signal.sizes[dim] for dim in channels(signal)}
    gives = {"total": ["sum", "count"], **sizes}
    result = apply_to_each(kernels.totals, [signal], [["frame", *sizes]], gives, float)
    return schema.TOTALS.label(result, units=signal.attrs.get("units", "1"))


def position(signal: xr.DataArray, centre: xr.DataArray | float | None = None) -> tuple[xr.DataArray, int]:
    """The series whose derivatives are taken, and its form."""
    schema.frame_rate(signal)
    if schema.kind_of(signal) is Kind.STEP:
        if centre is not None:
            raise InputError(f"`{signal.name}` is a velocity, so it has no centre. Leave `centre` out.")
        return signal, kernels.STEP
    if "space" not in signal.dims:
        return (signal, kernels.POSITION) if centre is None else (signal - centre, kernels.CENTRED)
    sizes = {dim: signal.sizes[dim] for dim in ["frame", *channels(signal)] if dim != "space"}
    point = [*list(sizes)[1:], "space"]
    arrays, cores = [signal], [["frame", *point]]
    if centre is not None:
        arrays.append(_for_each_point(centre, signal, point))
        cores.append(point)
    distance = apply_to_each(
        kernels.distances, arrays, cores, sizes, np.result_type(signal.dtype, np.float32)
    )
    return distance.transpose(*(dim for dim in signal.dims if dim != "space"), ...), kernels.CENTRED


def dynamics_units(signal: xr.DataArray) -> tuple[str, str, str]:
    """The units of a signal's displacement, velocity and acceleration."""
    declared = schema.declaration(signal)
    own = signal.attrs.get("units") or (declared.units if declared else "") or "1"
    base = own.removesuffix("/s") if schema.kind_of(signal) is Kind.STEP else own
    return base, f"{base}/s", f"{base}/s²"


def _for_each_point(centre: xr.DataArray | float, signal: xr.DataArray, dims: list[str]) -> xr.DataArray:
    if isinstance(centre, xr.DataArray) and all(
        dim in centre.dims and centre.get_index(dim).equals(signal.get_index(dim)) for dim in dims
    ):
        return centre
    return xr.DataArray(0.0).expand_dims({dim: signal[dim].values for dim in dims}) + centre


def _within(series: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
    return series if mask is None else series.where(selection(series, mask))


def _derivative(
    signal: xr.DataArray, mask: xr.DataArray | None, order: int, *, rotation: bool
) -> xr.DataArray:
    fps, variable = schema.frame_rate(signal), schema.VELOCITY if order == 1 else schema.ACCELERATION
    if rotation:
        kernel = partial(rotation_kernels.derivative, fps=fps, order=order)
        result, axes = rotations.per_frame(kernel, signal, mask), OWN_AXES
    else:
        series, form = position(signal)
        kernel = partial(kernels.derivative, fps=fps, form=form, order=order)
        result, axes = along_frames(kernel, _within(series, mask), series.dtype), axes_of(signal)
    return variable.label(result, units=dynamics_units(signal)[order]).assign_attrs(axes)
