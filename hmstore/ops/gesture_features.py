"""What a learner sees of one head, in degrees and seconds, so that the frame rate does not show."""

from dataclasses import dataclass

import numpy as np

from hmstore.ops import gesture_rule, swings
from hmstore.ops.masks import event_runs
from hmstore.ops.rotation_kernels import rotation_offsets
from hmstore.schema import Array

#: Raise this when a feature changes, since a stored model's weights then mean something else.
VERSION = 1

#: Moments are described so many times a second.
_RATE = 10
#: The SDs in seconds of the smoothings that part velocity into bands, at about 3, 1.5 and 0.6 Hz.
_BANDS = (0.06, 0.12, 0.3)
#: The SDs in seconds of the windows around a moment.
_NEAR, _WIDE, _SURROUNDINGS = 0.15, 0.5, 1.0
#: Signed angles and speeds count in proportion up to about this size, and by their logarithm beyond.
_KNEE = 3.0
#: An event's posture is compared with that of so many seconds on either side.
_CONTEXT = 2


@dataclass(frozen=True)
class Head:
    """One person's recording: its moments, and the gestures that the built-in rule finds in it."""

    fps: float
    tracked: Array
    #: The frames that are described, and (moment, feature).
    at: Array
    moments: Array
    #: For each axis, its gestures' (start, stop), and (gesture, feature).
    spans: list[Array]
    postures: list[Array]

    @classmethod
    def of(cls, angles: Array, fps: float) -> "Head":
        course, tracked = swings.course(angles, fps), swings.tracked(angles)
        marks = gesture_rule.mark(course, fps, gesture_rule.Rule()).T
        offsets = rotation_offsets(angles).T
        at = np.arange(0, len(angles), max(1, round(fps / _RATE)))
        at = at[~np.isnan(course[0, at])]
        spans = [np.column_stack(event_runs(own, fps)) for own in marks]
        postures = [_postures(offsets[gesture_rule.PITCH], own, fps) for own in spans]
        return cls(fps, tracked, at, _moments(course, offsets, marks, at, fps), spans, postures)


def local_mean(values: Array, seconds: float, fps: float) -> Array:
    """A Gaussian mean along the last axis, of the values that are not NaN. Far from any it is 0."""
    from scipy.ndimage import gaussian_filter1d

    known = ~np.isnan(values)
    total, weight = gaussian_filter1d(
        np.stack([np.where(known, values, 0), known]), seconds * fps, mode="constant"
    )
    return np.asarray(total / np.maximum(weight, np.finfo(float).tiny))


def _moments(course: Array, offsets: Array, marks: Array, at: Array, fps: float) -> Array:
    """About each axis: how fast the head moves in each band, how much to and fro, and how it is held."""

    def around(values: Array, seconds: float) -> Array:
        return local_mean(values, seconds, fps)[:, at]

    velocity = np.diff(course, prepend=np.nan) * fps
    lost = velocity * 0
    slower = [local_mean(velocity, seconds, fps) + lost for seconds in _BANDS]
    bands = [*-np.diff([velocity, *slower], axis=0), slower[-1]]
    features = []
    for window in (_NEAR, _WIDE):
        features += [np.log1p(np.sqrt(around(band**2, window))) for band in bands]
        to, fro = (around(np.maximum(way, 0), window) for way in (velocity, -velocity))
        features += [
            np.log1p(np.sqrt(to * fro)),
            np.arcsinh((to - fro) / _KNEE),
            around(marks + lost, window),
        ]
    held = around(offsets, _NEAR)
    for angle in (held, held - around(offsets, _SURROUNDINGS)):
        features += [np.arcsinh(angle / _KNEE), np.arcsinh(np.abs(angle) / _KNEE)]
    return np.concatenate(features, dtype=np.float32).T


def _postures(pitch: Array, spans: Array, fps: float) -> Array:
    """How high the head is held in each gesture, against its usual height and against each second nearby."""
    found = np.zeros((len(spans), 1 + 2 * _CONTEXT))
    second, usual = round(fps), np.nanmedian(pitch) if len(spans) else 0
    for row, (start, stop) in zip(found, spans, strict=True):
        during = np.nanmean(pitch[start:stop])
        row[0] = during - usual
        firsts = np.r_[start - second * np.arange(_CONTEXT, 0, -1), stop + second * np.arange(_CONTEXT)]
        for n, first in enumerate(firsts, start=1):
            near = pitch[max(first, 0) : max(first + second, 0)]
            row[n] = (np.nanmean(near) if not np.isnan(near).all() else usual) - during
    return np.arcsinh(found / _KNEE)
