"""A camera that shakes or pans, as the background around each head shows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from hmstore.schema import Array
from hmstore.tracking.mesh import kernels
from hmstore.tracking.video import Pyramid

#: The camera moves if the background does by so many face widths a second, and moves fast at so many.
MOVING, _FAST = 0.02, 0.1
# Patches lie at most so many face widths from the head, which is scaled to about so many pixels.
_REACH, _WORKING_WIDTH = 3.0, 30
# For x and for y there are up to so many, each in a cell of so many pixels, on a slope of so many greys.
_PATCHES, _CELL, _EDGE = 16, 12, 2.0
# A place is a head's own if it is under this share as far from it as from any other.
_NEARER = 0.85
# A patch needs so many pixels on each side.
_BORDER = 7
# A person in face widths, with y down the face: the head and hair, then the shoulders and all below.
_OUTLINE = np.array([(0.7, -1.5), (1.15, -0.8), (1.15, 0.75), (1.9, 1.2), (2.2, 9)])
_OUTLINE = np.vstack([_OUTLINE, _OUTLINE[::-1] * [-1, 1]])
_PROFILE_BULK = 0.75
# Seconds between measurements and between layings while the camera rests, and between layings while it moves.
_GLANCE, _RELAY_AT_REST, _RELAY_MOVING = 0.09, 3.0, 0.7
# A head that has moved by so many widths may have come before the patches.
_STRAYED = 0.5
# The camera rests once it has not moved for so many seconds.
_LULL = 1.0
# A measurement needs so many matches, this share of them in agreement, and those so many face widths apart.
_FEWEST, _CONSENSUS, _SPREAD = 5, 0.65, 1.5
# So many of those must lie this far from the face or this near the picture's side, and above the shoulders.
_FEWEST_CLEAR, _CLEAR, _MARGIN, _SHOULDERS = 2, 1.7, 0.35, 1.0
# A match errs by so many working pixels.
_NOISE = 0.04
# It agrees within so many, and this share of the step.
_SLACK, _SLACK_SHARE = 0.1, 0.25
# Seconds over which speed is averaged, and over which a camera's new aim comes to count as its usual one.
_AVERAGING, _SETTLING = 0.5, 30.0

# A camera that was at rest must move by so many times its error.
_SIGNIFICANT = 4
# The head must go with it by so many standard errors or, over so many seconds, lose no more than this.
_BEYOND_CHANCE, _LASTING, _HARMLESS = 2.5, 3.0, 0.05
# The background is flat, and a camera seldom rolls or zooms by much in one frame.
_PRIOR = 1 / np.array([1e-4, 1e-4, 0.003, 1e3, 1e3, 0.001]) ** 2

_STILL, _UNKNOWN = np.zeros(3), np.full(3, np.nan)


class Place(Protocol):
    """Where a head is, in pixels and radians."""

    @property
    def centre(self) -> Array: ...
    @property
    def width(self) -> float: ...
    @property
    def roll(self) -> float: ...
    @property
    def proven(self) -> bool: ...
    @property
    def aside(self) -> float:
        """How far the face is turned: 0 toward the camera, and 1 in profile."""


def _bulk(head: Place) -> float:
    """The width of a frontal face whose head would reach as far. In profile, the skull lies to one side."""
    return head.width * (1 + _PROFILE_BULK * head.aside**2)


class Backdrop:
    """Patches on the background around one head. Each tile of a split screen may have a camera of its own."""

    def __init__(self) -> None:
        self._points, self._level = np.zeros((0, 3)), 0
        self._laid = self._measured = self._moved = -math.inf
        self._guess, self._laid_around = np.zeros((2, 2))

    def step(self, before: Pyramid, after: Pyramid, head: Place, everyone: Sequence[Place]) -> Array:
        """The background's shift at the head, in x and y, and its roll. NaN if it cannot be told."""
        time, interval = after.frame.time, after.frame.time - before.frame.time
        moving = self._is_moving(after)
        if not moving and time - self._measured < _GLANCE:
            return _STILL
        due = time - self._laid > (_RELAY_MOVING if moving else _RELAY_AT_REST)
        if due or math.dist(head.centre, self._laid_around) > _STRAYED * head.width:
            self._lay(before, head, everyone)
        self._measured = time
        if len(self._points) < _FEWEST:
            return _UNKNOWN
        fit = (not moving and self._fit(before, after, head, [0])) or self._fit(
            before, after, head, [2, 1, 0, -1]
        )
        if fit is None:
            self._guess = np.zeros(2)
            if moving and time - self._laid > _GLANCE:
                self._laid = -math.inf
            return _UNKNOWN
        step, errors = fit
        self._guess = step[:2]
        self._points[:, :2] += self._guess
        if (abs(self._guess) > np.maximum(MOVING * head.width * interval, _SIGNIFICANT * errors)).any():
            self._moved = time
        elif not moving:
            return _STILL
        # Along a background of stripes, nothing can be told.
        return np.append(np.where(errors < _SLACK_SHARE * 2**self._level, self._guess, 0), step[2])

    def _is_moving(self, picture: Pyramid) -> bool:
        return picture.frame.time - self._moved < _LULL

    def _lay(self, picture: Pyramid, head: Place, everyone: Sequence[Place]) -> None:
        self._laid, self._level = picture.frame.time, max(int(math.log2(head.width / _WORKING_WIDTH)), 0)
        scale, self._laid_around = 2**self._level, head.centre.copy()
        corner = ((head.centre - _REACH * _bulk(head)) / scale).astype(int).clip(0)
        right, bottom = ((head.centre + _REACH * _bulk(head)) / scale).astype(int).clip(0)
        around = picture[self._level][corner[1] : bottom, corner[0] : right]
        free = np.zeros_like(around)
        free[_BORDER:-_BORDER, _BORDER:-_BORDER] = 1
        for person in everyone:
            cos, sin = math.cos(person.roll), math.sin(person.roll)
            outline = person.centre + _bulk(person) * _OUTLINE @ [[cos, sin], [-sin, cos]]
            cv2.fillPoly(free, [(outline / scale - corner).astype(np.int32)], (0,))
        others = [person.centre for person in everyone if person is not head and person.proven]
        edges = [(_edges(around, free, direction) + corner) * scale for direction in ((1, 0), (0, 1))]
        places = np.vstack([_own(each, head.centre, others) for each in edges])
        self._points = np.pad(places.astype(float), [(0, 0), (0, 1)])

    def _fit(
        self, before: Pyramid, after: Pyramid, head: Place, coarser: list[int]
    ) -> tuple[Array, Array] | None:
        """The step, and the errors of its x and y."""
        motion, strays = np.array([0, 0, 0, *self._guess, 0]), np.zeros((len(self._points), 2))
        trust = np.ones(len(self._points))
        for up in coarser:
            level = max(self._level + up, 0)
            pictures = before[level], after[level], 2.0**level
            moved, likeness, _, variance = kernels.refine(
                *pictures,
                self._points,
                head.centre,
                trust,
                0 * trust,
                _NOISE * 2**level,
                motion,
                strays,
                _PRIOR,
            )
        matched, misses = likeness > kernels.GOOD_MATCH, np.hypot(*strays.T)
        slack = _SLACK * 2**self._level + _SLACK_SHARE * np.linalg.norm(moved - self._points, axis=1).mean()
        agreeing = self._points[matched & (misses < slack)]
        if len(agreeing) < max(_FEWEST, _CONSENSUS * matched.sum()):
            return None
        if not self._is_moving(after) and not _are_background(
            agreeing[:, :2], head, before.frame.luma.shape[1]
        ):
            return None
        # A fit that strikes a mean between what moves and what does not is no surer than it is close.
        errors = np.maximum(np.sqrt(variance[kernels.SHIFT]), np.median(misses[matched]) / 2)
        return np.append(motion[kernels.SHIFT], motion[kernels.TURN][2]), errors


def _are_background(places: Array, head: Place, right_edge: int) -> bool:
    """Places close together may be on one thing that moves, and those near a head on a hat or hair."""
    away = (places - head.centre) / _bulk(head)
    at_edge = np.minimum(places[:, 0], right_edge - places[:, 0]) < _MARGIN * head.width
    # Only a close-up leaves no room further out.
    at_edge &= right_edge < 2 * (_CLEAR + _MARGIN) * _bulk(head)
    above_shoulders = away @ [-math.sin(head.roll), math.cos(head.roll)] < _SHOULDERS
    clear = (at_edge | (np.hypot(*away.T) > _CLEAR)) & above_shoulders
    return bool(np.ptp(away, axis=0).max() > _SPREAD and clear.sum() >= _FEWEST_CLEAR)


def _edges(picture: Array, free: Array, direction: tuple[int, int]) -> Array:
    """The steepest place in each cell that has an edge across this direction."""
    rows, columns = (length // _CELL for length in picture.shape)
    if not rows or not columns:
        return np.zeros((0, 2))
    slope = cv2.blur(abs(cv2.Sobel(picture, cv2.CV_32F, *direction, scale=1 / 8)), (5, 5)) * free
    tiled = slope[: rows * _CELL, : columns * _CELL].reshape(rows, _CELL, columns, _CELL)
    cells = tiled.swapaxes(1, 2).reshape(rows, columns, -1)
    y, x = np.nonzero(cells.max(axis=2) > _EDGE)
    down, across = np.divmod(cells[y, x].argmax(axis=1), _CELL)
    return np.column_stack([x * _CELL + across, y * _CELL + down])


def _own(places: Array, centre: Array, others: list[Array]) -> Array:
    """A spread of those nearest to this head, and so in its tile; or of all, if these are too few."""
    own = np.ones(len(places), bool)
    for other in others:
        own &= np.hypot(*(places - centre).T) < _NEARER * np.hypot(*(places - other).T)
    chosen = places[own] if own.sum() >= _FEWEST else places
    return np.random.default_rng(0).permutation(chosen)[:_PATCHES]


@dataclass(frozen=True)
class Camera:
    """What the camera added to one person's steps, per frame: x and y in pixels, and roll in radians."""

    steps: Array
    #: The frames in which it moved fast, by a step that could not be measured.
    unknown: Array
    #: The share of the person's steps in which it moved.
    share: float

    @classmethod
    def of(cls, time: Array, backdrop: Array, head: Array, width: float) -> "Camera":
        """From the steps of a `Backdrop` and those of the head, which are NaN where it was not followed.

        A background that moves is the camera's doing only if the head moves with it. Else it is a screen, a
        crowd, or the next tile.
        """
        intervals = np.diff(time, prepend=time[0] - 1)[:, None]
        per_second = 1 / np.median(intervals)
        behind, own = backdrop[:, :2] / intervals / width, head / intervals / width
        squares = np.nan_to_num(behind**2).sum(axis=1)
        speed = np.sqrt(ndimage.uniform_filter1d(squares, 1 + round(_AVERAGING * per_second)).clip(0))
        spells = ndimage.maximum_filter1d(speed > MOVING, 1 + round(_LULL * per_second))
        moving = np.zeros(len(time), bool)
        for spell in ndimage.find_objects(ndimage.label(spells)[0]):
            lasting = np.count_nonzero(squares[spell] > MOVING**2) > _LASTING * per_second
            moving[spell] = _carries(behind[spell], own[spell], lasting=bool(lasting))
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
