"""Take the jitter out of a signal."""

from functools import partial

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import rotation_kernels, rotations
from hmstore.ops.contract import along_frames, operator


@public
@operator
def smooth(signal: xr.DataArray, *, window: float = 0.1, protocol: str = "default") -> xr.DataArray:
    """A quadratic Savitzky-Golay filter over `window` seconds. A window that meets a gap gives NaN.

    `pose` is filtered as a rotation and stays a `pose`; `protocol="paper"` filters each Euler angle.
    """
    from scipy.ndimage import convolve1d
    from scipy.signal import savgol_coeffs

    fps = schema.frame_rate(signal)
    if not 4 <= window * fps + 1e-6 <= 60 * fps:
        raise InputError(f"At {fps:g} fps, smooth over {4 / fps:.3g} to 60 s, not {window!r}.")
    weights = savgol_coeffs(2 * int(window * fps / 2 + 1e-6) + 1, 2)
    if rotations.is_rotation(signal, protocol):
        smoothed = rotations.per_frame(partial(rotation_kernels.filtered, weights=weights), signal)
        return smoothed.rename(signal.name)
    kernel = partial(convolve1d, weights=weights, output=np.float32, mode="constant", cval=np.nan)
    smoothed = along_frames(kernel, signal, np.float32)
    if schema.declaration(signal) in (schema.GESTURES, schema.BLINKS):
        # Its runs of 1 are no longer events, and by its old description a store would count them.
        smoothed.attrs["long_name"] = "the smoothed marks of events"
    return smoothed
