"""Nods, shakes and tilts: brisk swings to and fro about one of the head's own axes."""

import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import gesture_rule, rotations, swings
from hmstore.ops.contract import apply_to_each, operator
from hmstore.ops.masks import event_fps
from hmstore.schema import Array

#: The gestures about pitch, yaw and roll.
KINDS = schema.DETECTED_IN[schema.POSE.name]
GESTURE_MEASURES = ["cycles", "amplitude", "frequency"]

#: Within an event, a reversal of less than this share of the whole range is not counted as a swing.
_RIPPLE = 0.1
#: The share of the swings that gives the amplitude. Of many, the very largest has the most noise in it.
_LARGEST = 0.25
#: The head is in mid-swing while it has over this share of its top speed.
_MID_SWING = 0.25
#: The highest frequency that is told between frames, as a phase step: three frames to a cycle.
_STEEPEST = 2 * math.pi / 3


@public
@operator
def gestures(pose: xr.DataArray) -> xr.DataArray:
    """Whether each frame lies in a nod, a shake or a tilt: 1, 0, or NaN where the head is untracked.

    A gesture is a brisk swinging to and fro, mainly about one of the head's own axes and with no pause at
    the turns. A nod or a tilt has two swings or more, and a shake three, since two are a glance.
    """
    return per_gesture(_by_rule, pose, KINDS)


def _by_rule(angles: Array, fps: float) -> Array:
    marks = gesture_rule.mark(swings.course(angles, fps), fps, gesture_rule.Rule())
    marks[~swings.tracked(angles)] = np.nan
    return marks


def per_gesture(kernel: Callable[..., Array], pose: xr.DataArray, labels: Sequence[str]) -> xr.DataArray:
    """Run a kernel from one head's angles and the frame rate to (frame, gesture)."""
    pose, fps = checked(pose)
    gives = {"frame": pose.sizes["frame"], "gesture": list(labels)}
    found = apply_to_each(partial(kernel, fps=fps), [pose], [["frame", "angle"]], gives)
    return schema.GESTURES.label(found.transpose(*(dim for dim in pose.dims if dim != "angle"), ...))


def checked(pose: xr.DataArray) -> tuple[xr.DataArray, float]:
    """`pose` with its angles in order, and its frame rate, once gestures can be found in it."""
    return rotations.whole_pose(pose, "Gestures"), event_fps(pose, "Gestures")


@public
def measure_gestures(
    angles: Array, label: str, starts: Array, stops: Array, *, fps: float
) -> dict[str, Array]:
    """The `cycles`, `amplitude` and `frequency` of one person's events, from (frame, angle) of `pose`.

    Amplitude is half of peak to peak in the largest swings, in degrees, and frequency is in Hz. A label other
    than nod, shake or tilt is measured about the axis that moves most. An event has NaN if it holds a gap, if
    the head does not turn back in it, or if a gap leaves too little of it to measure.
    """
    if np.shape(angles)[1:] != (len(KINDS),):
        raise InputError(f"Give one person's angles as (frame, angle), not in the shape {np.shape(angles)}.")
    if len(starts) != len(stops) or not all(isinstance(n, int | np.integer) for n in (*starts, *stops)):
        raise InputError("Give each event's start and stop as whole frames, as hm.ops.event_runs does.")
    course, found = swings.course(angles, fps), np.full((len(GESTURE_MEASURES), len(starts)), np.nan)
    for n, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        part = course[:, start:stop]
        if part.size and not np.isnan(part).any():
            axis = KINDS.index(label) if label in KINDS else np.abs(np.diff(part)).sum(axis=1).argmax()
            found[:, n] = _measure(part[axis], fps, cut=_is_cut(course[axis], start, stop))
    return dict(zip(GESTURE_MEASURES, found, strict=True))


def _is_cut(series: Array, start: int, stop: int) -> bool:
    """Whether the head comes into view or is lost from it in mid-swing."""
    unseen = [not 0 <= frame < len(series) or math.isnan(series[frame]) for frame in (start - 1, stop)]
    if not any(unseen) or stop - start < 2:
        return False
    steps = np.abs(np.diff(series[start:stop]))
    return bool((steps[[0, -1]][unseen] > _MID_SWING * steps.max()).any())


def _measure(series: Array, fps: float, *, cut: bool) -> tuple[float, float, float]:
    """The outer swings start from rest or end there, so only the inner ones are whole, if there are any.

    A gesture has few swings, and on so few, lists are several times as quick as arrays.
    """
    at = swings.turns(series, max(swings.REVERSAL, _RIPPLE * (series.max() - series.min())))
    if len(at) < 3 or (cut and len(at) == 3):
        return math.nan, math.nan, math.nan
    whole = slice(1, -1) if len(at) > 3 else slice(None)
    rough = 2 * statistics.median(_distances(at[whole]))
    times, heights = swings.peaks(series, at, min(2 * math.pi / rough, _STEEPEST))
    if len(at) == 3:
        sets_off, _, _, rests = swings.timings(series, at)
        times[0], times[-1] = sets_off[0], rests[-1]
    frequency = fps / (2 * statistics.median(_by_cycle(_distances(times[whole]))))
    sizes = _distances(heights)
    outer = min(sizes[0] / sizes[1], 1) + min(sizes[-1] / sizes[-2], 1)
    cycles = max(round(len(sizes) - 2 + outer) / 2, 1)
    return cycles, _peak_to_peak(sizes) / 2 / swings.gain(frequency, fps), frequency


def _distances(values: Array) -> list[float]:
    return [abs(later - earlier) for earlier, later in pairwise(values.tolist())]


def _peak_to_peak(sizes: list[float]) -> float:
    """The mean of the largest swings. An outer one may hold a look, so it counts as far as it is undone."""
    ranked = sorted([min(sizes[:2]), *sizes[1:-1], min(sizes[-2:])], reverse=True)
    return statistics.fmean(ranked[: max(1, int(_LARGEST * len(ranked)))])


def _by_cycle(durations: list[float]) -> list[float]:
    """The mean of each two swings in a row, in which the two directions and any drift even out."""
    return [(one + other) / 2 for one, other in pairwise(durations)] or durations
