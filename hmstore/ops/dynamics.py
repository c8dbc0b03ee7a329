"""Displacement, velocity and acceleration, and their RMS. Nothing here crosses a gap."""

from functools import partial

import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops import dynamics_kernels as kernels
from hmstore.ops.contract import along_frames, apply, each, operator
from hmstore.ops.masks import selection
from hmstore.schema import Kind, channels

PROTOCOLS = ("default", "paper")

_DERIVATIVE = xr.Coordinates({"derivative": schema.LABELS["derivative"]})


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
    series, form = position(signal, centre)
    series = _within(series, mask)
    if form != kernels.CENTRED:
        kernel = partial(kernels.displacement, fps=schema.frame_rate(signal), form=form, protocol=protocol)
        series = along_frames(kernel, series, float)
    return schema.DISPLACEMENT.label(series, units=dynamics_units(signal)[0])


@operator
def velocity(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The change of displacement per second. Frame n holds the step from n-1; `motion` stays as it is."""
    return schema.VELOCITY.label(_derivative(signal, mask, 1), units=dynamics_units(signal)[1])


@operator
def acceleration(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The change of velocity per second. Frame n holds the second difference of frames n-1, n and n+1."""
    return schema.ACCELERATION.label(_derivative(signal, mask, 2), units=dynamics_units(signal)[2])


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
    series, form = position(signal, centre)
    arrays = [series] if mask is None else [series, selection(signal, mask)]
    kernel = partial(kernels.rms, fps=schema.frame_rate(signal), form=form, protocol=protocol)
    result = apply(kernel, arrays, [["frame"]] * len(arrays), {"derivative": 3})
    return schema.RMS.label(result.assign_coords(_DERIVATIVE), units=", ".join(dynamics_units(signal)))


@operator
def totals(signal: xr.DataArray) -> xr.DataArray:
    """The sum and the count of the valid frames. Added over recordings, they give a `centre` for them all."""
    sizes = {dim: signal.sizes[dim] for dim in channels(signal)}
    kernel = partial(each, kernels.totals, len(sizes) + 1)
    result = apply(kernel, [signal], [["frame", *sizes]], {"total": ["sum", "count"], **sizes}, float)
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
    distance = apply(partial(each, kernels.distances, len(point) + 1), arrays, cores, sizes, signal.dtype)
    return distance.transpose(*(dim for dim in signal.dims if dim != "space"), ...), kernels.CENTRED


def dynamics_units(signal: xr.DataArray) -> tuple[str, str, str]:
    """The units of a signal's displacement, velocity and acceleration."""
    declared = schema.declaration(signal)
    own = signal.attrs.get("units") or (declared.units if declared else "") or "1"
    base = own.removesuffix("/s") if schema.kind_of(signal) is Kind.STEP else own
    return base, f"{base}/s", f"{base}/s²"


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f'`protocol` is "default" or "paper", not {protocol!r}.')


def _for_each_point(centre: xr.DataArray | float, signal: xr.DataArray, dims: list[str]) -> xr.DataArray:
    if isinstance(centre, xr.DataArray) and all(
        dim in centre.dims and centre.get_index(dim).equals(signal.get_index(dim)) for dim in dims
    ):
        return centre
    return xr.DataArray(0.0).expand_dims({dim: signal[dim].values for dim in dims}) + centre


def _within(series: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
    return series if mask is None else series.where(selection(series, mask))


def _derivative(signal: xr.DataArray, mask: xr.DataArray | None, order: int) -> xr.DataArray:
    series, form = position(signal)
    kernel = partial(kernels.derivative, fps=schema.frame_rate(signal), form=form, order=order)
    return along_frames(kernel, _within(series, mask), series.dtype)
