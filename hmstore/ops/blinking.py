"""Blinks: brief dips in the gap between the lids."""

import itertools
from functools import partial

import numpy as np
import scipy
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.ops import face
from hmstore.ops.contract import apply_to_each, operator
from hmstore.ops.masks import event_fps
from hmstore.schema import Array

#: The least depth of a dip, as a share of the person's usual opening. Trackers read a shut eye as half open.
_DEPTH = 0.3
#: A dip is measured against the opening within so many seconds either way.
_AROUND = 1.0
#: Lids that stay down for longer, in seconds at half of the dip's depth, are shut or look down.
_LONGEST = 0.5
#: A blink lasts while the lids are down by more than this share of its depth.
_ONSET = 0.25


@public
@operator
def blinks(landmarks: xr.DataArray) -> xr.DataArray:
    """1 in the frames of a blink, 0 in the others, and NaN unless both eyes are in view."""
    points = face.whole_face(landmarks)
    kernel = partial(_blinks, fps=event_fps(landmarks, "Blinks"))
    return schema.BLINKS.label(apply_to_each(kernel, [points], [face.FACE], {"frame": points.sizes["frame"]}))


def _blinks(points: Array, *, fps: float) -> Array:
    # In profile, most dips of the one eye that shows are no blinks.
    opening = face.eye_openings(points).mean(axis=0)
    seen = np.isfinite(opening)
    usual = np.median(opening[seen]) if seen.any() else 0
    if usual <= 0:
        return np.full(len(opening), np.nan, np.float32)
    closure, result = 1 - opening / usual, np.where(seen, np.float32(0), np.nan)
    # Nothing is higher than a gap, so a dip is measured only as far as the eyes are seen.
    closure[~seen] = np.inf
    peaks = scipy.signal.find_peaks(closure, plateau_size=(None, _LONGEST * fps))[0]
    peaks = peaks[seen[peaks]]
    bases = scipy.signal.peak_prominences(closure, peaks, wlen=2 * _AROUND * fps + 1)
    deep = bases[0] >= _DEPTH
    peaks, bases = peaks[deep], tuple(values[deep] for values in bases)
    brief = scipy.signal.peak_widths(closure, peaks, 0.5, bases)[0] <= _LONGEST * fps
    *_, starts, ends = scipy.signal.peak_widths(closure, peaks, 1 - _ONSET, bases)
    for start, end in zip(starts[brief], ends[brief], strict=True):
        result[int(start) + 1 : int(np.ceil(end))] = 1
    # The lids may not open far between two blinks, which stay two.
    for one, other in itertools.pairwise(peaks[brief]):
        widest = one + closure[one:other].argmin()
        # Peaks of one height are both prominent, however little lies between them.
        if result[one:other].min() == 1 and closure[[one, other]].min() - closure[widest] >= _DEPTH:
            result[widest] = 0
    return result
