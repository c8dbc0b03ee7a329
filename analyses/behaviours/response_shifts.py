"""The other moments that stand in for an event's own, to show what chance gives."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmstore.schema import Array

#: Time is shifted up to so many times each way, by between so many lengths of the window. A nearer shift
#: would hold the response itself, and a farther one may land in another part of the task.
SHIFTS, NEAREST, FARTHEST = 16, 1, 6
#: Its multiples spread evenly with no period, so that no rhythm of events falls in step with the shifts.
_GOLDEN = (5**0.5 - 1) / 2
#: Times that agree to so many decimals of a second are the same.
_DECIMALS = 6


@dataclass(frozen=True)
class Shifts:
    #: In seconds: the length of the window, and what every shift is a multiple of.
    window: float
    step: float
    fps: float

    @cached_property
    def later(self) -> Array:
        """In seconds. Each is also taken earlier."""
        lengths = NEAREST + (FARTHEST - NEAREST) * (np.arange(SHIFTS) * _GOLDEN % 1)
        steps = np.unique(np.ceil(np.round(self.window * lengths / self.step, _DECIMALS)))
        return np.asarray(steps * self.step)

    @cached_property
    def _all(self) -> Array:
        return np.concatenate([[0], self.later, -self.later])[:, None]

    def moments(self, starts: Array, frames: int) -> Array:
        """(shift, event): the frames of these `starts` in seconds, first as they are and then shifted.

        A shift that would leave the session goes the other way, since the far end may be nothing like this
        one. Only if neither way fits does it wrap around.
        """
        length = self.step * math.ceil(round(frames / self.fps / self.step, _DECIMALS))
        moved, turned = starts + self._all, starts - self._all
        turns = ((moved < 0) | (moved >= length)) & (turned >= 0) & (turned < length)
        moments = np.where(turns, turned, moved)
        moments[1:] %= length
        return np.asarray(np.minimum(to_frames(moments, self.fps), frames - 1))


def coding_step(starts: Array) -> float:
    """The seconds of a shift that keeps these coded times on their grid.

    Coders write whole seconds, tenths or the frames of a video, all of which a second keeps, or else code in
    blocks of several seconds. Off the grid, a shifted event would be answered at lags that no real one can.
    """
    whole = starts.astype(np.int64)
    return float(max(1, np.gcd.reduce(whole))) if (whole == starts).all() else 1.0


def to_frames(seconds: Array, fps: float) -> Array:
    return np.asarray(np.rint((seconds * fps).round(_DECIMALS)).astype(np.int64))
