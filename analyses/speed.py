"""A signal with several values per frame as one: its speed."""

import math

import xarray as xr

from hmstore import ops, schema
from hmstore.errors import InputError


def magnitude(signal: xr.DataArray, protocol: str = "default") -> xr.DataArray:
    """A signal of one value per frame as it is, and else its speed."""
    parts = [dim for dim in signal.dims if dim not in (*schema.PERSON, "frame")]
    if not parts:
        return signal
    if not set(parts) <= schema.LABELS.keys():
        raise InputError(
            f"`{signal.name}` has several values per frame ({parts[0]}) and no speed. Store the one to "
            "correlate as a variable of its own, and name that as `signal`."
        )
    velocity = ops.velocity(signal, protocol=protocol)
    if "landmark" in parts:
        # The points that are seen stand for those that a turned head hides.
        own = schema.channels(velocity)
        return ((velocity**2).mean(own) * math.prod(velocity.sizes[dim] for dim in own)) ** 0.5
    speed: xr.DataArray = xr.dot(velocity, velocity, dim=parts) ** 0.5
    return speed
