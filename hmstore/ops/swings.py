"""One head's movement as swings about its own axes, on bare arrays. Times are in frames, sizes in degrees."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from hmstore.compiling import cached_njit
from hmstore.ops.masks import dropout_frames, runs
from hmstore.ops.rotation_kernels import rotation_steps
from hmstore.schema import Array

#: The SD of the smoothing, in seconds. It keeps 98% of a swing at 3 Hz and 30% of one at 10 Hz.
SMOOTHING = 0.03
#: The head has turned back once it has come this far.
REVERSAL = 0.5
#: A swing has come to rest where it keeps less than this share of its best pace.
_REST_PACE = 0.2
#: A swing is timed without this share of its way at either end, where the head creeps.
_CREEP = 0.1
#: The share of a sine's half period that is left by that.
_TIMED = 1 - 2 * math.acos(1 - 2 * _CREEP) / math.pi
#: So small a phase step that `peaks` fits a parabola.
_PARABOLA = 0.01


def course(angles: Array, fps: float) -> Array:
    """How far the head has turned about each of its own axes, smoothed, as (axis, frame).

    Dropouts are bridged. Longer gaps are NaN, and the two sides of one cannot be compared.
    """
    seen = np.flatnonzero(tracked(angles))
    steps = rotation_steps(angles if len(seen) == len(angles) else angles[seen]).T
    turned = _summed(steps, seen, len(angles), dropout_frames(fps))
    return _smoothed(turned, runs(~np.isnan(turned[0])), _weights(fps))


def tracked(angles: Array) -> Array:
    return np.asarray(np.isfinite(angles[:, 0] + angles[:, 1] + angles[:, 2]))


def gain(frequency: float, fps: float) -> float:
    """The share of a sine's amplitude that `course` keeps."""
    weights = _weights(fps)
    lags = np.arange(len(weights)) - len(weights) // 2
    return float(weights @ np.cos(2 * math.pi * frequency / fps * lags))


@functools.cache
def _weights(fps: float) -> Array:
    """A Gaussian, and the same again on what it took away, so that quick swings keep their size."""
    reach = math.ceil(3 * SMOOTHING * fps)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (SMOOTHING * fps)) ** 2)
    bell /= bell.sum()
    return np.asarray(2 * np.pad(bell, reach) - np.convolve(bell, bell))


@cached_njit(nogil=True)
def _summed(steps: Array, seen: Array, frames: int, dropout: int) -> Array:
    out = np.full((3, frames), np.nan)
    for n in range(len(seen)):
        apart = seen[n] - seen[n - 1]
        for axis in range(3):
            if n == 0 or apart > dropout + 1:
                out[axis, seen[n]] = 0
                continue
            for frame in range(seen[n - 1], seen[n]):
                out[axis, frame + 1] = out[axis, frame] + steps[axis, n] / apart
    return out


@cached_njit(nogil=True)
def _smoothed(turned: Array, stretches: Array, weights: Array) -> Array:
    """Each stretch by itself, as if the head rested before and after it."""
    out, reach = turned.copy(), len(weights) // 2
    for stretch in range(len(stretches)):
        start, stop = stretches[stretch, 0], stretches[stretch, 1]
        for axis in range(3):
            padded, total = np.empty(stop - start + 2 * reach), out[axis, start:stop]
            for n in range(len(padded)):
                padded[n] = turned[axis, min(max(start + n - reach, start), stop - 1)]
            total[:] = 0
            for tap in range(len(weights)):
                shifted = padded[tap:]
                for n in range(len(total)):
                    total[n] += weights[tap] * shifted[n]
    return out


@dataclass(frozen=True)
class Swings:
    """A series' swings, in order. A gap in the series is a swing whose size is NaN."""

    sizes: Array
    lengths: Array
    #: The frames in which each sets off and comes to rest.
    begins: Array
    ends: Array
    #: The time between one having all but arrived and the next being under way. Infinite if that goes on
    #: in the same direction.
    pauses: Array

    @classmethod
    def of(cls, series: Array, rest: int) -> "Swings":
        """A swing also ends where the head all but stops for `rest` frames, and then goes on the same way."""
        at = _with_rests(series, turns(series, REVERSAL), rest)
        sets_off, leaves, arrives, rests = timings(series, at)
        ways = np.where(np.isnan(leaves), np.nan, np.diff(peaks(series, at, _PARABOLA)[1]))
        pauses = np.where(ways[1:] * ways[:-1] < 0, leaves[1:] - arrives[:-1], np.inf)
        begins, ends = np.fmax(at[:-1], np.rint(sets_off)), np.fmin(at[1:], np.rint(rests))
        return cls(np.abs(ways), rests - sets_off, begins.astype(int), ends.astype(int), pauses)


@cached_njit(nogil=True)
def turns(series: Array, reversal: float) -> Array:
    """The frames between which a series swings: its peaks and troughs in turn, at least `reversal` apart."""
    found = np.empty(len(series), np.int64)
    count = low = high = heading = 0
    for frame in range(len(series) + 1):
        if frame == len(series) or math.isnan(series[frame]):
            if heading:
                found[count], count = high if heading > 0 else low, count + 1
            low, high, heading = frame + 1, frame + 1, 0
            continue
        if series[frame] > series[high]:
            high = frame
        if series[frame] < series[low]:
            low = frame
        if heading <= 0 and series[frame] - series[low] >= reversal:
            found[count], count, heading, high = low, count + 1, 1, frame
        elif heading >= 0 and series[high] - series[frame] >= reversal:
            found[count], count, heading, low = high, count + 1, -1, frame
    return found[:count]


@cached_njit(nogil=True)
def _with_rests(series: Array, at: Array, window: int) -> Array:
    """The turns, and the rests nearest to each, which part a nod from the look or the drift before it."""
    found, count = np.empty(3 * len(at), np.int64), 0
    for n in range(len(at)):
        found[count], count = at[n], count + 1
        if n + 1 < len(at) and not _has_gap(series[at[n] : at[n + 1]]):
            early, late = _rest(series, at[n], at[n + 1], window), _rest(series, at[n + 1], at[n], -window)
            for frame in (min(early, late), max(early, late)):
                if found[count - 1] < frame < at[n + 1]:
                    found[count], count = frame, count + 1
    return found[:count]


@cached_njit(nogil=True)
def _rest(series: Array, first: int, last: int, window: int) -> int:
    """Where the head first rests on its way from one turn to another. A negative window goes back in time."""
    best, step, heading = 0.0, np.sign(window), np.sign(series[last] - series[first])
    for frame in range(first, last - window, step):
        pace = heading * (series[frame + window] - series[frame])
        best = max(best, pace)
        if best >= REVERSAL and pace < _REST_PACE * best:
            return frame + window // 2
    return last


@cached_njit(nogil=True, error_model="numpy")
def peaks(series: Array, at: Array, phase_step: float) -> tuple[Array, Array]:
    """When and how high the turns are between the frames, by a sine that advances `phase_step` a frame."""
    times, heights = np.empty(len(at)), np.empty(len(at))
    for n, frame in enumerate(at):
        before, here, after = (
            series[max(frame - 1, 0)],
            series[frame],
            series[min(frame + 1, len(series) - 1)],
        )
        times[n], heights[n] = frame, here
        if (here - before) * (here - after) > 0:
            cosine = (2 * here - before - after) / (2 - 2 * math.cos(phase_step))
            late = math.atan((after - before) / (2 * math.sin(phase_step)) / cosine)
            times[n] += late / phase_step
            heights[n] += cosine * (1 / math.cos(late) - 1)
    return times, heights


def timings(series: Array, at: Array) -> tuple[Array, Array, Array, Array]:
    """When each swing between these turns sets off, has left, has all but arrived, and rests.

    Noise hides the first and the last, so they are those of a sine that has the other two.
    """
    leaves, arrives = _under_way(series, at)
    creeping = (arrives - leaves) * (1 / _TIMED - 1) / 2
    return leaves - creeping, leaves, arrives, arrives + creeping


@cached_njit(nogil=True)
def _under_way(series: Array, at: Array) -> Array:
    found = np.full((2, max(len(at) - 1, 0)), np.nan)
    for n in range(len(at) - 1):
        first, last = at[n], at[n + 1]
        size, frame = series[last] - series[first], last
        if size == 0 or _has_gap(series[first:last]):
            continue
        while (series[frame] - series[first]) / size > _CREEP:
            frame -= 1
        found[0, n] = _crossing(series, frame, series[first] + _CREEP * size)
        while (series[last] - series[frame + 1]) / size > _CREEP:
            frame += 1
        found[1, n] = _crossing(series, frame, series[last] - _CREEP * size)
    return found


@cached_njit(nogil=True)
def _has_gap(series: Array) -> bool:
    gap = False
    for n in range(len(series)):
        gap |= math.isnan(series[n])
    return gap


@cached_njit(nogil=True)
def _crossing(series: Array, frame: int, level: float) -> float:
    return float(frame + (level - series[frame]) / (series[frame + 1] - series[frame]))
