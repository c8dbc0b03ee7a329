"""Which frames are new pictures of a face, and which only repeat the one before.

Converters and video calls fill a fixed frame rate with copies, often in one tile alone. Taken at their word,
a head would stand still and then move twice as fast. A copy is told from stillness by the frames around it.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy
import xarray as xr

from hmstore import ops
from hmstore.schema import Array

#: A picture that lasts longer than this many seconds is a freeze, or else stillness.
LONGEST_HOLD = 0.3
# What encoding alone adds to a frame's change, and flow to its move.
_CHANGE_NOISE, _MOVE_NOISE = 0.5, 0.0005
# A copy's activity is under this share of that before and after: surely, and where copies are common.
_SURE_COPY, _LIKELY_COPY = 0.02, 0.15
# They are common where so many are sure within so many seconds either way.
_COMMON, _NEARBY = 4, 5.0
# A movement stops at this share of its steps before and after, and goes on if those have this cosine.
_STOPPED, _ONWARD = 0.35, 0.5
# A source is slower than its video if copies show in over this share of the seconds with this mean change.
_SHOWING, _LIVELY = 0.3, 10
# Some copies are always missed, so the rate is this quantile of those seconds' rates.
_CLEAREST = 0.25
# Under this change, a picture is the same as the one before.
_SILENT = 0.1
# Nobody who has moved keeps from blinking and breathing for so many seconds.
_LONGEST_STILL = 10.0
# A hold has so many silent frames in a row. In the rest of it, a step is under so many face widths.
_LEAST_SILENCE, _UNMOVED = 3, 0.001
# A hold's edge is abrupt at so many face widths a second.
_ABRUPT = 0.2
# It ends in a jump at so many times the most change that follows, and at least at this one.
_JUMP, _LEAST_JUMP = 2.5, 10
# A face is at rest in a step of under so many widths. It has grain if under this share of those are silent.
_AT_REST, _RARELY = 0.0015, 0.05
# Pictures that came at an even rate get the mean time of so many.
_EVEN_OVER = 13
# So many values are interpolated at once.
_AT_ONCE = 3_000_000


def change_between(before: Array, after: Array, centre: Array, width: float) -> float:
    """The mean square difference of two pictures within a face, whose place and size are in pixels."""
    x, y = centre.tolist()
    left, right = max(int(x - width / 2), 0), max(int(x + width / 2), 0)
    top, bottom = max(int(y - width / 2), 0), max(int(y + width / 2), 0)
    one, other = before[top:bottom, left:right], after[top:bottom, left:right]
    return cv2.norm(one, other, cv2.NORM_L2SQR) / one.size if one.size else np.nan


@dataclass(frozen=True)
class Cadence:
    """For each frame of one person, whether it is a new picture, and whether it lies in a freeze."""

    fresh: Array
    frozen: Array
    #: When each new picture was taken.
    taken: Array
    #: New pictures a second.
    rate: float

    @classmethod
    def of(cls, time: Array, change: Array, moves: Array) -> "Cadence":
        """From each frame's `change_between`, and the head's steps in face widths. NaN is unknown."""
        frozen = _freezes(time, change, np.linalg.norm(moves, axis=1))
        change = np.where(frozen, np.nan, change)
        copies, sure = _copies(time, change, moves)
        fresh = ~copies
        taken = _times_taken(time, fresh, moves) if copies.any() else time
        return cls(fresh, frozen, taken, _rate(time, fresh, sure, change))

    def mend(self, person: xr.Dataset) -> None:
        """In a person's arrays, blank the freezes, fill in the copies and note the rate."""
        time = person["time"].values
        person["person_fps"][...] = self.rate
        for name, array in person.items():
            if "frame" in array.dims:
                array.values[self.frozen] = np.nan
                if name == "motion":
                    array.values[1:][self.frozen[:-1]] = np.nan
                if not self.fresh.all() and len(self.taken) > 1:
                    for part in _parts(array):
                        part.values[:] = ops.interpolate(self._own(part), time=time)

    def _own(self, array: xr.DataArray) -> xr.DataArray:
        own = array.isel(frame=self.fresh).assign_coords(time=("frame", self.taken))
        if array.name != "motion":
            return own
        steps = array.values * np.diff(array["time"], prepend=np.nan)[:, None]
        return own.copy(data=joined(steps, self.fresh) / np.diff(self.taken, prepend=np.nan)[:, None])


def _parts(array: xr.DataArray) -> list[xr.DataArray]:
    """The array, or a view of each of its points if it is too large to copy."""
    if "point" not in array.dims or array.size < _AT_ONCE:
        return [array]
    return [array.isel(point=slice(n, n + 1)) for n in range(array.sizes["point"])]


def joined(steps: Array, fresh: Array) -> Array:
    """The steps from each new picture to the next. The first frame must be one."""
    at = np.flatnonzero(fresh)
    return np.add.reduceat(steps[: at[-1] + 1], np.r_[0, at[:-1] + 1])


def intervals_of(time: Array) -> Array:
    """The seconds that lead into each frame. The first has no step, and gets 1 so that it can divide."""
    return np.diff(time, prepend=time[0] - 1)


def _frames_in(seconds: float, time: Array) -> int:
    """From 1 to all the video's steps. A gap in its clock does not make it slower."""
    if len(time) < 2:
        return 1
    return max(1, min(round(seconds * ops.mean_rate(time)), len(time) - 1))


def _copies(time: Array, change: Array, moves: Array) -> tuple[Array, Array]:
    """The frames that are copies, and those of them in which a movement stops dead and then carries on."""
    sizes = np.linalg.norm(moves, axis=1)
    activity = (change + _CHANGE_NOISE) * (sizes + _MOVE_NOISE)
    # Where a track begins or ends, there is nothing to tell against a copy.
    around = np.nan_to_num(np.r_[activity, np.nan], nan=np.inf)
    sure, likely = np.zeros((2, len(time)), bool)
    busiest = activity[1:]
    for length in range(1, min(_frames_in(LONGEST_HOLD, time), len(time) - 1)):
        # Each of these has a row per run of this length, from the one that starts at frame 1.
        share = busiest / np.minimum(around[: -length - 1], around[length + 1 :])
        for start in np.flatnonzero(share < _LIKELY_COPY) + 1:
            stop = start + length
            likely[start:stop] = True
            if share[start - 1] < _SURE_COPY and stop < len(time):
                sure[start:stop] |= _stops_and_goes_on(moves[start - 1 : stop + 1])
        busiest = np.maximum(busiest[:-1], busiest[1:])
    return _by_habit(sure, likely, 2 * _frames_in(_NEARBY, time) + 1), sure


def _stops_and_goes_on(moves: Array) -> bool:
    """Pictures are alike in a blink too, where the head never stops, and at the turn of a nod."""
    before, *within, after = np.linalg.norm(moves, axis=1)
    stops = max(within) < _STOPPED * min(before, after)
    return bool(stops and moves[0] @ moves[-1] > _ONWARD * before * after)


def _by_habit(sure: Array, likely: Array, span: int) -> Array:
    """The sure copies, and where those are common the likely ones, in holds of the usual length."""
    starts = sure & ~np.r_[False, sure[:-1]]
    holds, frames = (
        span * scipy.ndimage.uniform_filter1d(1.0 * x, span, mode="constant") for x in (starts, sure)
    )
    copies = sure.copy()
    for start, stop in ops.runs(likely & (np.rint(holds) >= _COMMON)):
        if not sure[start:stop].all():
            # A new picture in which the head has hardly moved makes two holds look like one.
            pictures = max(1, round((stop - start + 1) / (1 + frames[start] / holds[start])))
            copies[start:stop] = True
            copies[np.rint(np.linspace(start - 1, stop, pictures + 1)[1:-1]).astype(int)] = False
    return copies


def _times_taken(time: Array, fresh: Array, moves: Array) -> Array:
    """The times of the new pictures, by the guess under which the movement is smoothest.

    A dropped frame leaves a true hole, so they may be as shown. But twenty pictures a second are held for one
    frame and two in turn, so they may be even; or, if they were picked from thirty, uneven the other way.
    """
    shown = time[fresh]
    if len(shown) <= _EVEN_OVER:
        return shown
    taper = np.hanning(_EVEN_OVER + 2)[1:-1]
    even = np.convolve(
        np.pad(shown, _EVEN_OVER // 2, "reflect", reflect_type="odd"), taper / taper.sum(), "valid"
    )
    frame = np.median(np.diff(time))
    unevenness = (shown - even).clip(-frame / 2, frame / 2)
    steps = joined(moves, fresh)[1:]

    def roughness(times: Array) -> float:
        return float(np.nansum(abs(np.diff(steps / np.diff(times)[:, None], axis=0))))

    guesses = shown, shown - unevenness, shown - 2 * unevenness
    return min((times for times in guesses if (np.diff(times) > 0).all()), key=roughness)


def _rate(time: Array, fresh: Array, sure: Array, change: Array) -> float:
    """The video's rate, times the share of new pictures in those seconds that show copies best.

    Copies cannot be seen in a head that rests, and an encoder blends them away in one that moves slowly.
    """
    seen = np.isfinite(change)
    if not seen.any():
        return np.nan
    second = np.floor(time - time[0]).astype(int)
    counted = seen, seen & fresh, seen & ~fresh, sure, np.nan_to_num(change)
    frames, new, copies, holds, changed = (np.bincount(second, weights) for weights in counted)
    showing, lively = (holds > 0) & (copies > 1), changed > _LIVELY * frames
    if showing.sum() <= max(1, _SHOWING * lively.sum()):
        return ops.mean_rate(time)
    return ops.mean_rate(time) * float(np.quantile(new[showing] / frames[showing], _CLEAREST))


def _freezes(time: Array, change: Array, sizes: Array) -> Array:
    """The frames of long holds that a person cannot have made by sitting still."""
    span = _frames_in(LONGEST_HOLD, time)
    silent = change < _SILENT
    settling = (sizes < _UNMOVED) & (change < _LEAST_JUMP)
    held = np.zeros(len(time), bool)
    for start, stop in ops.runs(silent):
        # An encoder takes a while to settle on a picture, and starts again at each key frame.
        if stop - start >= _LEAST_SILENCE:
            moved = np.flatnonzero(~settling[max(start - 2 * span, 0) : start][::-1])
            held[start - (moved[0] if len(moved) else 2 * span) : stop] = True
    shortest = np.ones(max(span, _LEAST_SILENCE))
    held, long = scipy.ndimage.binary_opening(held, shortest), scipy.ndimage.binary_opening(silent, shortest)
    grain = _grain(
        change[scipy.ndimage.binary_opening(~long & (sizes < _AT_REST), np.ones(span // 2 + 1))], span
    )
    for start, stop in ops.runs(held):
        # Where a face at rest shows grain, a silence that does not fade out again is no stillness.
        if grain and long[start:stop].any() and (stop == len(time) or change[stop] > grain):
            held[start:stop] = long[start:stop] | (change[start:stop] < grain)
        else:
            held[start:stop] = _is_freeze(time, change, sizes, slice(start, stop), span)
    return np.asarray(held)


def _grain(at_rest: Array, span: int) -> float:
    """The change that the camera's noise gives a face at rest, or 0 if rest is rare or can be silent."""
    if len(at_rest) <= 2 * span or np.mean(at_rest < _SILENT) > _RARELY:
        return 0.0
    return max(float(np.median(at_rest)), _CHANGE_NOISE)


def _is_freeze(time: Array, change: Array, sizes: Array, hold: slice, span: int) -> bool:
    """A freeze lasts too long, or ends in a jump, or cuts a movement short at both ends."""

    def is_abrupt(frame: int) -> bool:
        return bool(sizes[frame] > _ABRUPT * (time[frame] - time[frame - 1]))

    if hold.start > span and time[hold.stop - 1] - time[hold.start] > _LONGEST_STILL:
        return True
    if hold.stop == len(time):
        return is_abrupt(hold.start - 1)
    following = np.nanmax(np.r_[change[hold.stop + 1 :][:span], 0])
    # Where the change is unknown, the jump was too far for flow.
    jumps = not change[hold.stop] < max(_JUMP * following, _LEAST_JUMP)
    return jumps or (is_abrupt(hold.start - 1) and is_abrupt(hold.stop))
