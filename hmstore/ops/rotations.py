"""`pose` as a rotation, measured about the head's own axes so that the camera's place does not show."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from hmstore import parallel, schema
from hmstore.errors import InputError
from hmstore.ops import rotation_kernels
from hmstore.ops.contract import apply_to_each, length
from hmstore.ops.masks import selection
from hmstore.schema import Array, Kind

PROTOCOLS = ("default", "paper")

#: The attribute that marks whatever was measured about the head's own axes. Euler angles lack it.
AXES = "axes"
OWN_AXES = {AXES: "head"}

_ANGLES = schema.LABELS["angle"]
#: How the name of an angle's unit starts, and the degrees in it.
_UNITS = {"deg": 1.0, "°": 1.0, "rad": math.degrees(1)}
_CORE = ["frame", "angle"]
#: From `is_rotation`, through an operator and its two wrappers, to the user's line.
_CALLER = 5


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f'`protocol` is "default" or "paper", not {protocol!r}.')


def is_rotation(signal: xr.DataArray, protocol: str, *, stacklevel: int = _CALLER) -> bool:
    """Whether to take a signal about the head's own axes. Angles unfit for that give a warning."""
    check_protocol(protocol)
    if protocol == "paper" or schema.kind_of(signal) is not Kind.ROTATION:
        return False
    unfit = _unfit(signal)
    if not unfit:
        return True
    fault, fix = unfit
    parallel.warn_once(
        f"`{signal.name}` {fault}, so it is taken as a plain series, and the result depends on where the "
        f'camera stood. {fix}, or pass protocol="paper" for Euler angles.',
        stacklevel=stacklevel,
    )
    return False


def whole_pose(signal: xr.DataArray, purpose: str) -> xr.DataArray:
    """`pose` in degrees and in the usual order, for what has no meaning on any other signal."""
    fix = 'Give all of store["pose"].'
    if not isinstance(signal, xr.DataArray):
        raise InputError(f"{purpose} need the head's angles, not a {type(signal).__name__}. {fix}")
    if unfit := _unfit(signal):
        raise InputError(f"{purpose} need the head's angles, but `{signal.name}` {unfit[0]}. {fix}")
    ordered, degrees = _in_order(signal), _degrees_per_unit(signal)
    return ordered if degrees == 1 else (ordered * degrees).assign_attrs(units=schema.POSE.units)


def _unfit(signal: xr.DataArray) -> tuple[str, str] | None:
    """Why a signal cannot be taken as a rotation, and what to do."""
    if signal.sizes.get("angle") != len(_ANGLES) or set(_labels(signal)) != set(_ANGLES):
        fix = 'Give all three angles and select afterwards, as in hm.ops.velocity(pose).sel(angle="pitch")'
        return "lacks some of pitch, yaw and roll", fix
    if math.isnan(_degrees_per_unit(signal)):
        return f'has units="{signal.attrs["units"]}"', "Give it in degrees and convert the result"
    return None


def _degrees_per_unit(signal: xr.DataArray) -> float:
    """NaN if its unit is not that of an angle."""
    units = str(signal.attrs.get("units", schema.POSE.units)).lower()
    known = [degrees for start, degrees in _UNITS.items() if units.startswith(start) and "/" not in units]
    return known[0] if known else math.nan


def as_series(signal: xr.DataArray, *, protocol: str = "default") -> xr.DataArray:
    """A signal whose channels can be analysed one by one: `pose` as its displacement, any other as it is."""
    if not is_rotation(signal, protocol, stacklevel=_CALLER + 1):
        return signal
    offsets = per_frame(rotation_kernels.rotation_offsets, signal)
    units = signal.attrs.get("units", schema.POSE.units)
    return schema.DISPLACEMENT.label(offsets, units=units).assign_attrs(OWN_AXES)


def axes_of(signal: xr.DataArray | xr.Dataset) -> dict[str, str]:
    """The mark of the head's own axes, if this has it, to hand on to a result."""
    return {AXES: signal.attrs[AXES]} if AXES in signal.attrs else {}


def check_axes(model: xr.Dataset, given: xr.DataArray, name: str) -> None:
    """Refuse to apply what was fitted on Euler angles to the head's own axes, or the other way round."""
    if axes_of(given) and not axes_of(model):
        raise InputError(
            f"`{given.name}` is about the head's own axes, but the {name} was fitted on Euler angles or "
            f'another signal. Make `{given.name}` with protocol="paper", or fit the {name} again.'
        )
    if axes_of(model) and not axes_of(given):
        raise InputError(
            f"The {name} was fitted on rotations about the head's own axes, which `{given.name}` does not "
            f'hold. Make it again from all three angles of `pose`, without protocol="paper".'
        )


def per_frame(
    kernel: Callable[..., Array],
    pose: xr.DataArray,
    mask: xr.DataArray | None = None,
    centre: xr.DataArray | float | None = None,
) -> xr.DataArray:
    """Run one of `rotation_kernels` that gives (frame, angle)."""
    sizes = {dim: length(pose, dim) for dim in _CORE}
    return per_head(kernel, pose, mask, centre, sizes).transpose(*pose.dims, ...)


def per_head(
    kernel: Callable[..., Array],
    pose: xr.DataArray,
    mask: xr.DataArray | None,
    centre: xr.DataArray | float | None,
    gives: dict[str, int],
) -> xr.DataArray:
    """Run one of `rotation_kernels` for each person and each of the mask's own labels."""
    chosen, degrees = selection(pose, mask), _degrees_per_unit(pose)
    arrays = [_in_order(pose), chosen.all("angle") if "angle" in chosen.dims else chosen]
    cores = [_CORE, ["frame"]]
    if centre is not None:
        arrays = list(xr.align(*arrays, _in_every_frame(centre, pose) * degrees, copy=False))
        cores.append(_CORE)
    result = apply_to_each(
        kernel if degrees == 1 else partial(_scaled, kernel, degrees), arrays, cores, gives
    )
    return result if _labels(pose) == _ANGLES else result.sel(angle=_labels(pose))


def _scaled(kernel: Callable[..., Array], degrees: float, angles: Array, *others: Array) -> Array:
    return kernel(angles * degrees, *others) / degrees


def _in_order(pose: xr.DataArray) -> xr.DataArray:
    return pose if _labels(pose) == _ANGLES else pose.sel(angle=_ANGLES)


def _labels(angles: xr.DataArray) -> list[str]:
    return list(angles.indexes.get("angle", _ANGLES))


def _in_every_frame(centre: xr.DataArray | float, pose: xr.DataArray) -> xr.DataArray:
    if isinstance(centre, xr.DataArray) and "angle" in centre.indexes:
        if set(_labels(centre)) != set(_ANGLES):
            raise InputError("A `centre` for `pose` is an orientation. Give it pitch, yaw and roll.")
        centre = centre.sel(angle=_ANGLES)
    elif isinstance(centre, xr.DataArray) and "angle" in centre.dims:
        centre = centre.assign_coords(angle=_labels(pose)).sel(angle=_ANGLES)
    return xr.DataArray(np.zeros((pose.sizes["frame"], len(_ANGLES))), dims=_CORE) + centre
