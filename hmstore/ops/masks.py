"""Which frames count: masks, and the runs of valid, selected frames."""

import math

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops.contract import along_frames, check_aligned, length, operator
from hmstore.schema import Array, channels

#: An event goes on across missing frames for up to this many seconds, which is too short to hide a swing.
DROPOUT = 0.15
#: Below this frame rate, a blink or one swing of a quick nod has too few frames.
MIN_EVENT_FPS = 10


@public
@operator
def segments(signal: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """Number the runs of consecutive frames that are present and in `mask`, from 0; other frames get -1.

    A frame is present when all its values are, or of a face's points, any one. `signal` may itself be a mask.
    """
    whole = signal if signal.dtype == bool else _present(signal)
    chosen = whole if mask is None else whole & selection(signal, mask)
    return schema.SEGMENT.label(along_frames(_number_runs, chosen, np.int32))


def selection(signal: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
    """`mask` as booleans, once it is known to fit `signal`. With none, every frame is chosen."""
    if mask is None:
        return xr.DataArray(np.ones(length(signal), bool), dims="frame")
    if not isinstance(mask, xr.DataArray) or mask.sizes.get("frame") != signal.sizes.get("frame"):
        raise InputError('A mask is a DataArray with the same frames as the signal, such as store["events"].')
    check_aligned(signal, mask)
    return mask if mask.dtype == bool else mask > 0


def event_fps(signal: xr.DataArray, events: str) -> float:
    """The signal's frame rate, if these `events` can be seen at it."""
    fps = schema.frame_rate(signal)
    if fps < MIN_EVENT_FPS:
        raise InputError(f"{events} cannot be seen at {fps:g} frames a second. They need {MIN_EVENT_FPS}.")
    return fps


@public
def event_runs(marks: ArrayLike, fps: float) -> tuple[Array, Array]:
    """Each event's first frame and the frame after its last, from one person's 1s, 0s and NaNs.

    An event is a run of 1s. Missing frames within it, for up to `DROPOUT` seconds, do not make two of it.
    """
    marks = np.asarray(marks)
    if marks.ndim != 1 or marks.dtype.kind not in "biuf":
        raise InputError("Give one person's marks of one label: a 1, 0 or NaN for each frame.")
    inside = np.flatnonzero(marks == 1)
    if not len(inside):
        return inside, inside
    breaks = np.flatnonzero(np.diff(inside) > 1)
    starts, stops = inside[np.append(0, breaks + 1)], inside[np.append(breaks, -1)] + 1
    has_zero = np.logical_or.reduceat(marks == 0, starts)[:-1]
    apart = has_zero | (starts[1:] - stops[:-1] > dropout_frames(fps))
    return starts[np.append(True, apart)], stops[np.append(apart, True)]


def dropout_frames(fps: float) -> int:
    return math.floor(round(DROPOUT * fps, 3))


def runs(chosen: Array) -> Array:
    """The first frame of each run of true frames, and the one after its last."""
    return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)


def run_starts(chosen: Array) -> Array:
    return np.asarray(chosen & np.diff(chosen, prepend=False))


def _present(signal: xr.DataArray) -> xr.DataArray:
    whole: xr.DataArray = (
        abs(xr.dot(signal, dim=[dim for dim in channels(signal) if dim != "landmark"])) < np.inf
    )
    return whole.any("landmark") if "landmark" in whole.dims else whole


def _number_runs(chosen: Array) -> Array:
    return np.where(chosen, np.cumsum(run_starts(chosen), axis=-1, dtype=np.int32) - 1, -1)
