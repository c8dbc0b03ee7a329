"""Which swings make a gesture. A turn lies between one swing and the next. Times are in frames."""

import math
from typing import NamedTuple

import numpy as np

from hmstore.compiling import cached_njit
from hmstore.ops import swings
from hmstore.ops.masks import runs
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
    pause: float = 0.3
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
    jitter: float = 8.0
    #: How many times as fast it may turn about another axis, at any one turn.
    rival: float = 1.5
    #: How many times its `travel` the head may end from where it began. More is a look with a wobble in it.
    drift: float = 3.0


# A nod or a tilt may be a single turn. That has to come most of the way back, be nearly the 2 degrees of a
# small nod, and take longer than a tracker's slip does. A single turn of yaw is a glance.
_LONE_BALANCE, _SMALL_NOD, _LONE_SECONDS = 0.6, 1.75, 0.25

#: Jitter is judged over so many seconds, at the lowest frame rate that is supported.
_JITTER_SECONDS, _JITTER_FPS = 8, 12
#: The lower quartile of the size of the fourth differences of white noise whose SD is 1.
_FOURTH_DIFFERENCE = 0.3186 * math.sqrt(70)


def mark(course: Array, fps: float, rule: Rule) -> Array:
    """(frame, axis): 1 in the gestures about each axis, else 0. At least one 0 lies between two of them."""
    marks = np.zeros((course.shape[1], 3), np.float32)
    for axis in range(3):
        free = 0
        for first, last in _gestures(course, axis, fps, rule):
            marks[max(first, free) : last + 1, axis] = 1
            free = last + 2
    return marks


def _gestures(course: Array, axis: int, fps: float, rule: Rule) -> Array:
    """The first and last frame of each gesture about one axis."""
    swung = swings.Swings.of(course[axis], round(rule.pause * fps))
    if len(swung.sizes) < 2:
        return np.empty((0, 2), int)
    back = np.minimum(swung.sizes[:-1], swung.sizes[1:])
    clear, lone = _judged_turns(course, axis, swung, fps, rule)
    paired = clear[:-1] + clear[1:] >= rule.margin
    if axis == PITCH:
        lone[1:] |= paired & _crests(swung.sizes)
    paired = np.append(paired, False) | np.append(False, paired)
    bounds = runs(paired | (clear > 0))
    first, stop = bounds.T

    def over_runs(reduction: np.ufunc, values: Array) -> Array:
        return np.asarray(reduction.reduceat(np.append(values, 0), bounds.ravel())[::2])

    spans, travel = np.column_stack([swung.begins[first], swung.ends[stop]]), over_runs(np.add, back)
    enough = (over_runs(np.add, lone) > 0) | ((over_runs(np.add, paired) > 0) & (travel >= rule.travel))
    drift = np.linalg.norm(course[:, spans[:, 1]] - course[:, spans[:, 0]], axis=0)
    kept = enough & (drift <= rule.drift * travel)
    spans, largest = spans[kept], over_runs(np.maximum, back)[kept]
    return np.asarray(spans[largest >= rule.jitter * _jitter(course, axis, spans, fps)])


def _crests(sizes: Array) -> Array:
    """Whether each inner swing is the height of a small nod that swells and fades, and so travels little."""
    return np.asarray(sizes[1:-1] >= np.maximum(np.maximum(sizes[:-2], sizes[2:]), _SMALL_NOD))


def _judged_turns(
    course: Array, axis: int, swung: swings.Swings, fps: float, rule: Rule
) -> tuple[Array, Array]:
    """How many degrees of each turn stand clear of the other axes, and whether it is a gesture by itself."""
    sizes, seconds = swung.sizes, swung.lengths / fps
    back = np.minimum(sizes[:-1], sizes[1:])
    balance = back / np.maximum(sizes[:-1], sizes[1:])
    brisk = (sizes >= rule.smallest) & (sizes >= rule.slowest * seconds) & (seconds <= rule.longest)
    fits = brisk[:-1] & brisk[1:] & (balance >= rule.balance) & (swung.pauses <= rule.pause * fps)
    elsewhere = np.full(len(back), np.inf)
    spans = np.column_stack([swung.begins[:-1][fits], swung.ends[1:][fits]])
    elsewhere[fits] = _elsewhere(course, axis, spans, rule.coupling)
    clear = np.where(elsewhere <= rule.rival, back * (1 - rule.dominance * elsewhere), -np.inf)
    whole = (balance >= _LONE_BALANCE) & (back >= _SMALL_NOD) & (seconds[:-1] + seconds[1:] >= _LONE_SECONDS)
    return clear, whole & (clear >= rule.margin) & (axis != YAW)


def _elsewhere(course: Array, axis: int, spans: Array, coupling: float) -> Array:
    """In each span, the RMS speed about the quicker of the other axes, over that about this one."""
    speeds = np.sqrt(_power(course, spans))
    if axis == YAW:
        speeds[ROLL] *= coupling
    elif axis == ROLL:
        speeds[YAW] /= coupling
    return np.asarray(np.maximum(speeds[axis - 1], speeds[axis - 2]) / speeds[axis])


@cached_njit(nogil=True)
def _power(course: Array, spans: Array) -> Array:
    power = np.zeros((3, len(spans)))
    for axis in range(3):
        for n in range(len(spans)):
            for frame in range(spans[n, 0], spans[n, 1]):
                power[axis, n] += (course[axis, frame + 1] - course[axis, frame]) ** 2
    return power


def _jitter(course: Array, axis: int, spans: Array, fps: float) -> Array:
    """The SD of the noise around each span, from the calmest moments. What one axis alone has is movement."""
    lag, reach = max(1, round(fps / _JITTER_FPS)), int(_JITTER_SECONDS * fps / 2)
    rough = np.sort(_roughness(course, spans.sum(axis=1) // 2, reach, lag))
    spread = np.nan_to_num(rough[:, np.arange(len(spans)), np.isfinite(rough[0]).sum(axis=1) // 4], posinf=0)
    return np.asarray(
        np.minimum(spread[axis], np.maximum(spread[axis - 1], spread[axis - 2])) / _FOURTH_DIFFERENCE
    )


@cached_njit(nogil=True)
def _roughness(course: Array, middles: Array, reach: int, lag: int) -> Array:
    """(axis, middle, frame): the size of the fourth differences nearby, and infinity where there is none."""
    rough = np.full((3, len(middles), 2 * reach), np.inf, np.float32)
    for axis in range(3):
        for n in range(len(middles)):
            x = course[axis, max(middles[n] - reach, 0) : middles[n] + reach]
            for k in range(len(x) - 4 * lag):
                fourth = x[k] - 4 * x[k + lag] + 6 * x[k + 2 * lag] - 4 * x[k + 3 * lag] + x[k + 4 * lag]
                rough[axis, n, k] = np.inf if math.isnan(fourth) else abs(fourth)
    return rough
