"""Nods, shakes and tilts: brisk swings to and fro about one of the head's own axes."""

from functools import partial

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.ops import swings
from hmstore.ops.contract import apply, each, operator
from hmstore.schema import Array

KINDS = ["nod", "shake", "tilt"]


@operator
def gestures(pose: xr.DataArray) -> xr.DataArray:
    """Whether each frame lies in a nod, a shake or a tilt: 1, 0, or NaN where the head is untracked."""
    kernel = partial(each, partial(_mark, fps=schema.frame_rate(pose)), 2)
    gives = {"frame": pose.sizes["frame"], "gesture": KINDS}
    found = apply(kernel, [pose], [["frame", "angle"]], gives)
    return schema.GESTURES.label(found.transpose(*(dim for dim in pose.dims if dim != "angle"), ...))


def _mark(angles: Array, fps: float) -> Array:
    course, marks = swings.course(angles, fps), np.zeros(angles.shape, np.float32)
    for start, stop in swings.stretches(course[0]):
        for axis in range(3):
            at = start + swings.turns(course[axis, start:stop], 2.0)
            for first, last in zip(at, at[3:], strict=False):
                if last - first < 1.5 * fps and np.ptp(course[:, first:last], axis=1).argmax() == axis:
                    marks[first:last, axis] = 1
    marks[np.isnan(angles).any(axis=1)] = np.nan
    return marks


def measure_gestures(
    angles: Array, label: str, starts: Array, stops: Array, *, fps: float
) -> dict[str, Array]:
    """The `cycles`, `amplitude` and `frequency` of one person's events, from (frame, angle) of `pose`."""
    course, found = swings.course(angles, fps), np.full((3, len(starts)), np.nan)
    for n, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        part = course[:, start:stop]
        series = part[KINDS.index(label) if label in KINDS else np.ptp(part, axis=1).argmax()]
        cycles = (len(swings.turns(series, swings.REVERSAL)) - 1) / 2
        found[:, n] = cycles, np.ptp(series) / 2, cycles * fps / (stop - start)
    return dict(zip(["cycles", "amplitude", "frequency"], found, strict=True))
