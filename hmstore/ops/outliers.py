"""Take the peaks that a fault in the video leaves out of motion energy."""

import math
from functools import partial
from numbers import Real

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops.contract import apply, operator
from hmstore.ops.rotations import check_protocol
from hmstore.schema import Array

#: rMEA's, in standard deviations.
OUTLIER_LIMIT = 10


@public
@operator
def remove_outliers(
    energy: xr.DataArray, *, threshold: float = OUTLIER_LIMIT, protocol: str = "default"
) -> xr.DataArray:
    """Make missing what lies over `threshold` standard deviations above the mean of the session's people.

    `protocol="paper"` counts from 0, as rMEA's `MEAoutlier` does, and so removes a high floor too.
    """
    check_protocol(protocol)
    if not (isinstance(threshold, Real) and 0 < float(threshold) < math.inf) or threshold is True:
        raise InputError(f"Give the outliers' limit in standard deviations, such as 10, not {threshold!r}.")
    if "frame" not in energy.dims or schema.channels(energy):
        raise InputError(
            f"Outliers are removed from one amount of movement per frame, such as `energy`. `{energy.name}` "
            "is not that; `hm.analyses.dyads(store, outliers=10)` removes them from a signal's speed."
        )
    pooled = {dim: energy.sizes[dim] for dim in ("spouse", "frame") if dim in energy.dims}
    kernel = partial(
        _below_limit, threshold=threshold, from_zero=protocol == "paper", axes=tuple(range(-len(pooled), 0))
    )
    dtype = np.result_type(energy.dtype, np.float32)
    return apply(kernel, [energy], [list(pooled)], pooled, dtype).transpose(*energy.dims)


def _below_limit(values: Array, *, threshold: float, from_zero: bool, axes: tuple[int, ...]) -> Array:
    known = np.isfinite(values)
    count = known.sum(axes, keepdims=True)
    # With under two values there is no deviation, and nothing exceeds the NaN that stands for it.
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = values.sum(axes, float, keepdims=True, where=known) / count
        squares = np.square(values - mean).sum(axes, keepdims=True, where=known)
        limit = (0 if from_zero else mean) + threshold * np.sqrt(squares / (count - 1))
    return np.where(values > limit, np.float32(np.nan), values)
