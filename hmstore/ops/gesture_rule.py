"""Which swings make a gesture. A turn lies between one swing and the next. Times are in frames."""

import math
from typing import NamedTuple

import numpy as np

from hmstore.compiling import cached_njit
from hmstore.ops.swings import REVERSAL, TIMED, peaks, stretches, timings, turns
from hmstore.schema import Array

PITCH, YAW, ROLL = range(3)


class Rule(NamedTuple):
    """What a gesture is like, in degrees and seconds."""

    #: The least size of each swing.
    smallest: float = 1.0
    #: The least mean speed of each swing, in degrees a second. What is slower is sway.
    slowest: float = 3.5
    #: The longest time that a swing takes.
    longest: float = 1.0
    #: The longest stay at a turn. Whoever looks at something stays longer.
    pause: float = 0.25
    #: The least share that the smaller swing at a turn has of the larger. What is less is an overshoot.
    balance: float = 0.2
    #: How far the head goes back in all, summed over the turns.
    travel: float = 4.0
    #: How many times as fast the head turns about the gesture's axis as about another.
    dominance: float = 1.1
    #: By how many degrees two turns in a row exceed that.
    margin: float = 1.0
    #: The neck rolls the head as it turns it, so only this share of roll is set against yaw.
    coupling: float = 0.5
    #: How many SDs of the tracker's jitter the head goes back at least once.
    jitter: float = 7.0
    #: How many times as fast it may turn about another axis, at any one turn.
    rival: float = 1.5
    #: How many times its `travel` the head may end from where it began. More is a turn that is made in steps.
    drift: float = 3.0


# A nod or a tilt may be a single turn. That has to come most of the way back, be nearly the 2 degrees of a
# small nod, and take longer than a tracker's slip does. A single turn of yaw is a glance.
_LONE_BALANCE, _LONE_DEGREES, _LONE_SECONDS = 0.6, 1.75, 0.25

#: Jitter is judged over so many seconds, at the lowest frame rate that is supported.
_JITTER_SECONDS, _JITTER_FPS = 8, 12
#: The lower quartile of the size of the fourth differences of white noise whose SD is 1.
_FOURTH_DIFFERENCE = 0.3186 * math.sqrt(70)
#: So small a phase step that `peaks` fits a parabola.
_PARABOLA = 0.01


@cached_njit(nogil=True)
def mark(course: Array, fps: float, rule: Rule) -> Array:
    """(frame, axis): 1 in the gestures about each axis, else 0. At least one 0 lies between two of them."""
    marks = np.zeros((course.shape[1], 3), np.float32)
    for start, stop in stretches(course[0]):
        for axis in range(3):
            free = 0
            for first, last in _gestures(course[:, start:stop], axis, fps, rule):
                marks[start + max(first, free) : start + last + 1, axis] = 1
                free = last + 2
    return marks


@cached_njit(nogil=True)
def _gestures(course: Array, axis: int, fps: float, rule: Rule) -> list[tuple[int, int]]:
    """The first and last frame of each gesture about one axis, in a stretch with no gap."""
    at = turns(course[axis], REVERSAL)
    sizes = np.abs(np.diff(peaks(course[axis], at, _PARABOLA)[1]))
    leaves, arrives = timings(course[axis], at)
    lengths = (arrives - leaves) / TIMED
    begins = [max(at[n], round((leaves[n] + arrives[n] - lengths[n]) / 2)) for n in range(len(sizes))]
    ends = [min(at[n + 1], round((leaves[n] + arrives[n] + lengths[n]) / 2)) for n in range(len(sizes))]
    seconds = lengths / fps
    brisk = (sizes >= rule.smallest) & (sizes >= rule.slowest * seconds) & (seconds <= rule.longest)

    back = np.minimum(sizes[:-1], sizes[1:])
    clear, lone = np.full(len(back), -np.inf), np.zeros(len(back), np.bool_)
    for n in range(len(back)):
        balance, pause = back[n] / max(sizes[n], sizes[n + 1]), (leaves[n + 1] - arrives[n]) / fps
        if brisk[n] and brisk[n + 1] and balance >= rule.balance and pause <= rule.pause:
            elsewhere = _elsewhere(course[:, begins[n] : ends[n + 1] + 1], axis, rule.coupling)
            if elsewhere <= rule.rival:
                clear[n] = back[n] * (1 - rule.dominance * elsewhere)
            whole = balance >= _LONE_BALANCE and seconds[n] + seconds[n + 1] >= _LONE_SECONDS
            lone[n] = axis != YAW and whole and back[n] >= _LONE_DEGREES and clear[n] >= rule.margin

    found = []
    for first, stop in _runs(back, clear, lone, rule):
        returns = (
            abs(course[axis, at[stop + 1]] - course[axis, at[first]]) <= rule.drift * back[first:stop].sum()
        )
        middle = (begins[first] + ends[stop]) // 2
        if returns and back[first:stop].max() >= rule.jitter * _jitter(course, axis, middle, fps):
            found.append((begins[first], ends[stop]))
    return found


@cached_njit(nogil=True)
def _runs(back: Array, clear: Array, lone: Array, rule: Rule) -> list[tuple[int, int]]:
    """The runs of turns that are gestures, from how far each goes back and how much of that is `clear`."""
    paired = np.zeros(len(back), np.bool_)
    for n in range(len(back) - 1):
        if clear[n] + clear[n + 1] >= rule.margin:
            paired[n] = paired[n + 1] = True
    return [
        (first, stop)
        for first, stop in stretches(np.where(paired | (clear > 0), 1.0, np.nan))
        if lone[first:stop].any() or (paired[first:stop].any() and back[first:stop].sum() >= rule.travel)
    ]


@cached_njit(nogil=True)
def _elsewhere(course: Array, axis: int, coupling: float) -> float:
    """The RMS speed about the quicker of the other axes, as a share of that about this one."""
    power = np.zeros(3)
    for each in range(3):
        for frame in range(course.shape[1] - 1):
            power[each] += (course[each, frame + 1] - course[each, frame]) ** 2
    if axis == YAW:
        power[ROLL] *= coupling**2
    elif axis == ROLL:
        power[YAW] /= coupling**2
    return math.sqrt(max(power[axis - 1], power[axis - 2]) / power[axis]) if power[axis] else math.inf


@cached_njit(nogil=True)
def _jitter(course: Array, axis: int, frame: int, fps: float) -> float:
    """The SD of the noise around a frame, from the calmest moments. What one axis alone has is movement."""
    lag, reach = max(1, round(fps / _JITTER_FPS)), int(_JITTER_SECONDS * fps / 2)
    near = course[:, max(0, frame - reach) : frame + reach]
    rough, spread = np.empty(max(near.shape[1] - 4 * lag, 0)), np.zeros(3)
    for each in range(3 if len(rough) else 0):
        x = near[each]
        for n in range(len(rough)):
            rough[n] = abs(x[n] - 4 * x[n + lag] + 6 * x[n + 2 * lag] - 4 * x[n + 3 * lag] + x[n + 4 * lag])
        spread[each] = np.partition(rough, len(rough) // 4)[len(rough) // 4] / _FOURTH_DIFFERENCE
    return float(min(spread[axis], max(spread[axis - 1], spread[axis - 2])))
