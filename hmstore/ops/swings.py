"""One head's movement as swings about its own axes, on bare arrays. Times are in frames, sizes in degrees."""

import functools
import math

import numpy as np

from hmstore.compiling import cached_njit
from hmstore.ops.masks import dropout_frames
from hmstore.ops.rotation_kernels import rotation_steps
from hmstore.schema import Array

#: The SD of the smoothing, in seconds. It keeps 98% of a swing at 3 Hz and 30% of one at 10 Hz.
SMOOTHING = 0.03
#: The head has turned back once it has come this far.
REVERSAL = 0.5
#: A swing is timed without this share of its way at either end, where the head creeps.
CREEP = 0.1
#: The share of a sine's half period that is left by that.
TIMED = 1 - 2 * math.acos(1 - 2 * CREEP) / math.pi


def course(angles: Array, fps: float) -> Array:
    """How far the head has turned about each of its own axes, smoothed, as (axis, frame).

    Dropouts are bridged. Longer gaps are NaN, and the two sides of one cannot be compared.
    """
    seen = np.flatnonzero(tracked(angles))
    steps = rotation_steps(angles if len(seen) == len(angles) else angles[seen]).T
    return _smoothed(_summed(steps, seen, len(angles), dropout_frames(fps)), _weights(fps))


def tracked(angles: Array) -> Array:
    return np.asarray(np.isfinite(angles[:, 0] + angles[:, 1] + angles[:, 2]))


def gain(frequency: float, fps: float) -> float:
    """The share of a sine's amplitude that `course` keeps."""
    weights = _weights(fps)
    return float(
        weights @ np.cos(2 * math.pi * frequency / fps * (np.arange(len(weights)) - len(weights) // 2))
    )


@functools.cache
def _weights(fps: float) -> Array:
    """A Gaussian, and the same again on what it took away, so that quick swings keep their size."""
    reach = math.ceil(3 * SMOOTHING * fps)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (SMOOTHING * fps)) ** 2)
    bell /= bell.sum()
    return 2 * np.pad(bell, reach) - np.convolve(bell, bell)


@cached_njit(nogil=True)
def _summed(steps: Array, seen: Array, frames: int, dropout: int) -> Array:
    out = np.full((3, frames), np.nan)
    for axis in range(3):
        for n in range(len(seen)):
            apart = seen[n] - seen[n - 1]
            if n == 0 or apart > dropout + 1:
                out[axis, seen[n]] = 0
                continue
            for frame in range(seen[n - 1], seen[n]):
                out[axis, frame + 1] = out[axis, frame] + steps[axis, n] / apart
    return out


@cached_njit(nogil=True)
def stretches(series: Array) -> list[tuple[int, int]]:
    """The start and stop of each run of frames that are not NaN."""
    found, start = [], 0
    for frame in range(len(series) + 1):
        if frame == len(series) or math.isnan(series[frame]):
            if frame > start:
                found.append((start, frame))
            start = frame + 1
    return found


@cached_njit(nogil=True)
def _smoothed(turned: Array, weights: Array) -> Array:
    out, reach = np.full(turned.shape, np.nan), len(weights) // 2
    for start, stop in stretches(turned[0]):
        for axis in range(3):
            padded, total = np.empty(stop - start + 2 * reach), np.zeros(stop - start)
            for n in range(len(padded)):
                padded[n] = turned[axis, min(max(start + n - reach, start), stop - 1)]
            for tap in range(len(weights)):
                shifted = padded[tap:]
                for n in range(len(total)):
                    total[n] += weights[tap] * shifted[n]
            for n in range(len(total)):
                out[axis, start + n] = total[n]
    return out


@cached_njit(nogil=True)
def turns(series: Array, reversal: float) -> Array:
    """The frames between which a series swings: its peaks and troughs in turn, at least `reversal` apart."""
    found, count = np.empty(len(series) + 1, np.int64), 0
    low, high, heading = 0, 0, 0
    for frame in range(len(series)):
        if series[frame] > series[high]:
            high = frame
        if series[frame] < series[low]:
            low = frame
        if heading <= 0 and series[frame] - series[low] >= reversal:
            found[count], count, heading, high = low, count + 1, 1, frame
        elif heading >= 0 and series[high] - series[frame] >= reversal:
            found[count], count, heading, low = high, count + 1, -1, frame
    found[count] = high if heading > 0 else low
    return found[: count + 1]


@cached_njit(nogil=True)
def peaks(series: Array, at: Array, phase_step: float) -> tuple[Array, Array]:
    """When and how high the turns are between the frames, by a sine that advances `phase_step` a frame."""
    times, heights = at.astype(np.float64), series[at]
    for n, frame in enumerate(at):
        if not 0 < frame < len(series) - 1:
            continue
        before, here, after = series[frame - 1], series[frame], series[frame + 1]
        if (here - before) * (here - after) > 0:
            cosine = (2 * here - before - after) / (2 - 2 * math.cos(phase_step))
            late = math.atan((after - before) / (2 * math.sin(phase_step)) / cosine)
            times[n], heights[n] = frame + late / phase_step, here + cosine * (1 / math.cos(late) - 1)
    return times, heights


@cached_njit(nogil=True)
def timings(series: Array, at: Array) -> tuple[Array, Array]:
    """When each swing between these turns gets under way, and when it has all but arrived."""
    leaves, arrives = np.empty(len(at) - 1), np.empty(len(at) - 1)
    for n in range(len(at) - 1):
        leaves[n], arrives[n] = _timing(series, at[n], at[n + 1])
    return leaves, arrives


@cached_njit(nogil=True)
def _timing(series: Array, first: int, last: int) -> tuple[float, float]:
    size = series[last] - series[first]
    leaves = last
    while (series[leaves] - series[first]) / size > CREEP:
        leaves -= 1
    arrives = leaves
    while (series[last] - series[arrives + 1]) / size > CREEP:
        arrives += 1
    return (
        _crossing(series, leaves, series[first] + CREEP * size),
        _crossing(series, arrives, series[last] - CREEP * size),
    )


@cached_njit(nogil=True)
def _crossing(series: Array, frame: int, level: float) -> float:
    return float(frame + (level - series[frame]) / (series[frame + 1] - series[frame]))
