"""A camera that shakes or pans, told from how a head and the background around it move."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from hmstore import ops
from hmstore.schema import Array
from hmstore.tracking.recording.backdrop import LULL, MOVING
from hmstore.tracking.recording.cadence import intervals_of

# The camera moves fast if the background does by so many face widths a second.
_FAST = 0.1
# Seconds over which speed is averaged, and over which a camera's new aim comes to count as its usual one.
_AVERAGING, _SETTLING = 0.5, 30.0
# The head must go with it by so many standard errors or, over so many seconds, lose no more than this.
_BEYOND_CHANCE, _LASTING, _HARMLESS = 2.5, 3.0, 0.05


@dataclass(frozen=True)
class Camera:
    """What the camera added to one person's steps, per frame: x and y in pixels, and roll in radians."""

    steps: Array
    #: The frames in which it moved fast, by a step that could not be measured.
    unknown: Array
    #: The share of the person's steps in which it moved.
    share: float

    @classmethod
    def of(cls, time: Array, backdrop: Array, head: Array, width: float, fresh: Array) -> "Camera":
        """From the steps of a `Backdrop` and those of the head, which are NaN where it was not followed.

        A background that moves is the camera's doing only if the head moves with it. Else it is a screen, a
        crowd, or the next tile. Only `fresh` pictures can tell: in a copy, both steps are noise.
        """
        intervals = intervals_of(time)[:, None]
        per_second = 1 / np.median(intervals)
        behind, own = backdrop[:, :2] / intervals / width, head / intervals / width
        # At a cut the background jumps too, and the head's step is missing.
        squares = np.where(np.isnan(behind + own), 0, behind**2).sum(axis=1)
        speed = np.sqrt(scipy.ndimage.uniform_filter1d(squares, 1 + round(_AVERAGING * per_second)).clip(0))
        spells = scipy.ndimage.maximum_filter1d(speed > MOVING, 1 + round(LULL * per_second))
        moving = np.zeros(len(time), bool)
        for start, stop in ops.runs(spells):
            spell = slice(start, stop)
            lasting = np.count_nonzero(squares[spell] > MOVING**2) > _LASTING * per_second
            new = fresh[spell]
            moving[spell] = _carries(behind[spell][new], own[spell][new], lasting=bool(lasting))
        moving &= np.isfinite(own[:, 0])
        steps = np.where(moving[:, None], np.nan_to_num(backdrop), 0)
        share = moving.sum() / max(np.isfinite(own[:, 0]).sum(), 1)
        return cls(steps, moving & np.isnan(behind[:, 0]) & (speed > _FAST), float(share))

    def motion(self, time: Array, head: Array) -> Array:
        """The head's own velocity in pixels a second, from its steps in the picture."""
        steps = np.where(self.unknown[:, None], np.nan, head - self.steps[:, :2])
        return np.asarray(steps / np.diff(time, prepend=np.nan)[:, None])

    def aim(self, time: Array) -> Array:
        """How far the camera has carried the picture from its usual aim. It fades, or errors would add up."""
        if not self.steps.any():
            return self.steps
        fading = 1 - math.exp(-np.median(np.diff(time, prepend=-1)) / _SETTLING)
        return np.asarray(pd.DataFrame(self.steps).ewm(alpha=fading, adjust=False).mean() / fading)


def _carries(behind: Array, own: Array, *, lasting: bool) -> bool:
    """Whether the head goes with the background, in velocity or in its changes."""
    steady, jerky = _gains(behind, own), _gains(np.diff(behind, axis=0), np.diff(own, axis=0))
    # A background that moves as one for long is seldom anything but the camera.
    if lasting and steady.sum() > -_HARMLESS * len(steady):
        return True
    return any(gains.sum() > _BEYOND_CHANCE * math.sqrt(gains @ gains) for gains in (steady, jerky))


def _gains(behind: Array, own: Array) -> Array:
    """From -1 to 1, how much each of the head's steps shrinks when the background's is taken from it."""
    before, after = (own**2).sum(axis=1), ((own - behind) ** 2).sum(axis=1)
    known = before + after > 0
    return np.asarray((before - after)[known] / (before + after)[known])
