"""Follow the background around a head, which shows whether the camera shakes or pans."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking import kernels
from hmstore.tracking.recording.cadence import LONGEST_HOLD
from hmstore.tracking.video import Pyramid

#: The camera moves if the background does by so many face widths a second.
MOVING = 0.02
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
# A slope is summed over a square of this side, and Sobel's filter gives it so many times too steep.
_SUMMED, _SOBEL_GAIN = 5, 8
# Seconds between measurements and between layings while the camera rests, and between layings while it moves.
_GLANCE, _RELAY_AT_REST, _RELAY_MOVING = 0.09, 3.0, 0.7
# A frame may be a copy if the face changes by under this share of the most since the last measurement.
_COPY = 0.05
# A head that has moved by so many widths may have come before the patches.
_STRAYED = 0.5
# A step of so many is a jump, as at a cut.
_JUMP = 0.2
#: The camera rests once it has not moved for so many seconds.
LULL = 1.0
# A measurement needs so many matches, this share of them in agreement, and those so many face widths apart.
_FEWEST, _CONSENSUS, _SPREAD = 5, 0.65, 1.5
# So many of those must lie this far from the face or this near the picture's side, and above the shoulders.
_FEWEST_CLEAR, _CLEAR, _MARGIN, _SHOULDERS = 2, 1.7, 0.35, 1.0
# A match errs by so many working pixels.
_NOISE = 0.04
# It agrees within so many, and this share of the step.
_SLACK, _SLACK_SHARE = 0.1, 0.25
# A camera that was at rest must move by so many times its error.
_SIGNIFICANT = 4
# The background is flat, and a camera seldom rolls or zooms by much in one frame.
_PRIOR = 1 / np.array([1e-4, 1e-4, 0.003, 1e3, 1e3, 0.001]) ** 2
# The levels on which a step of any size is sought, counted from the working one.
_COARSE_TO_FINE = [2, 1, 0, -1]

_STILL, _UNKNOWN = np.zeros(3), np.full(3, np.nan)
_ALL, _NONE = np.ones(2 * _PATCHES), np.zeros(2 * _PATCHES)
_SHIFT_AND_ROLL = np.r_[kernels.SHIFT, kernels.TURN.stop - 1]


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
        self._most_change = 0.0

    def step(
        self, before: Pyramid, after: Pyramid, head: Place, everyone: Sequence[Place], change: float
    ) -> Array:
        """The background's shift at the head, in x and y, and its roll. NaN if it cannot be told.

        `change` is the face's `change_between` the pictures.
        """
        time, interval = after.frame.time, after.frame.time - before.frame.time
        moving = self._is_moving(after)
        self._most_change = max(self._most_change, change)
        # Even glances could fall on a copy every time, and a copy shows any camera at rest.
        wait = LONGEST_HOLD if change < _COPY * self._most_change else _GLANCE
        if not moving and time - self._measured < wait:
            return _STILL
        due = time - self._laid > (_RELAY_MOVING if moving else _RELAY_AT_REST)
        if due or math.dist(head.centre, self._laid_around) > _STRAYED * head.width:
            self._lay(before, head, everyone)
        self._measured, self._most_change = time, 0.0
        if len(self._points) < _FEWEST:
            return _UNKNOWN
        fit = self._measure(before, after, head)
        if fit is None:
            self._guess = np.zeros(2)
            if moving and time - self._laid > _GLANCE:
                self._laid = -math.inf
            return _UNKNOWN
        step, errors = fit
        self._guess = step[:2]
        self._points[:, :2] += self._guess
        if math.hypot(*self._guess) > _JUMP * head.width:
            # The patches were laid around where the head is now, but in the picture from before the jump.
            self._laid = -math.inf
        least = MOVING * head.width * interval
        if any(abs(step[axis]) > max(least, _SIGNIFICANT * errors[axis]) for axis in (0, 1)):
            # Else a hat could keep the camera moving for good.
            if self._clear(after, head).sum() >= _FEWEST_CLEAR:
                self._moved = time
        elif not moving:
            return _STILL
        # Along a background of stripes, nothing can be told.
        return np.append(np.where(errors < _SLACK_SHARE * 2**self._level, self._guess, 0), step[2])

    def _is_moving(self, picture: Pyramid) -> bool:
        return picture.frame.time - self._moved < LULL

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
        self._points = np.column_stack([places, np.zeros(len(places))])

    def _clear(self, picture: Pyramid, head: Place) -> Array:
        return _clear(self._points, head.centre, head.width, _bulk(head), head.roll, picture[0].shape[1])

    def _measure(self, before: Pyramid, after: Pyramid, head: Place) -> tuple[Array, Array] | None:
        """Only what is surely background can show that a resting camera has begun to move."""
        if self._is_moving(after):
            return self._fit(before, after, head, _COARSE_TO_FINE, None)
        clear = self._clear(after, head)
        if np.count_nonzero(clear) < _FEWEST_CLEAR:
            return None
        return self._fit(before, after, head, [0], clear) or self._fit(
            before, after, head, _COARSE_TO_FINE, clear
        )

    def _fit(
        self, before: Pyramid, after: Pyramid, head: Place, coarser: list[int], clear: Array | None
    ) -> tuple[Array, Array] | None:
        """The step, and the errors of its x and y. If some patches are `clear`, those must vouch for it."""
        count, motion = len(self._points), np.zeros(6)
        motion[kernels.SHIFT] = self._guess
        strays, patches = np.zeros((count, 2)), (self._points, head.centre, _ALL[:count], _NONE[:count])
        for up in coarser:
            level = max(self._level + up, 0)
            moved, likeness, _, variance = kernels.refine(
                before[level], after[level], 2.0**level, *patches, _NOISE * 2**level, motion, strays, _PRIOR
            )
        agreeing, misses = _consensus(self._points, moved, likeness, strays, _SLACK * 2**self._level)
        if np.count_nonzero(agreeing) < max(_FEWEST, _CONSENSUS * len(misses)):
            return None
        if clear is not None and not _are_background(self._points, agreeing, clear, _bulk(head)):
            return None
        # A fit that strikes a mean between what moves and what does not is no surer than it is close.
        errors = np.maximum(np.sqrt(variance[kernels.SHIFT]), statistics.median(misses.tolist()) / 2)
        return motion[_SHIFT_AND_ROLL], errors


@kernels.compiled
def _consensus(
    start: Array, moved: Array, likeness: Array, strays: Array, slack: float
) -> tuple[Array, Array]:
    """The patches that agree with a fit, and by how much each of those that match misses it."""
    count = len(start)
    for n in range(count):
        slack += _SLACK_SHARE * math.hypot(moved[n, 0] - start[n, 0], moved[n, 1] - start[n, 1]) / count
    agreeing, misses, matched = np.zeros(count, np.bool_), np.zeros(count), 0
    for n in range(count):
        if likeness[n] > kernels.GOOD_MATCH:
            misses[matched] = math.hypot(strays[n, 0], strays[n, 1])
            agreeing[n] = misses[matched] < slack
            matched += 1
    return agreeing, misses[:matched]


@kernels.compiled
def _clear(places: Array, centre: Array, width: float, bulk: float, roll: float, right_edge: int) -> Array:
    """Which places are too far from a head to be on a hat or hair, and too high to be on its body."""
    # Only a close-up leaves no room further out.
    close_up, clear = right_edge < 2 * (_CLEAR + _MARGIN) * bulk, np.zeros(len(places), np.bool_)
    for n in range(len(places)):
        x, y = (places[n, 0] - centre[0]) / bulk, (places[n, 1] - centre[1]) / bulk
        at_edge = close_up and min(places[n, 0], right_edge - places[n, 0]) < _MARGIN * width
        above_shoulders = y * math.cos(roll) - x * math.sin(roll) < _SHOULDERS
        clear[n] = (at_edge or math.hypot(x, y) > _CLEAR) and above_shoulders
    return clear


@kernels.compiled
def _are_background(places: Array, chosen: Array, clear: Array, bulk: float) -> bool:
    """Enough of the chosen places must be clear of the head, and not so close that they move as one thing."""
    left = top = math.inf
    right = bottom = -math.inf
    vouching = 0
    for n in range(len(places)):
        if chosen[n]:
            left, right = min(left, places[n, 0]), max(right, places[n, 0])
            top, bottom = min(top, places[n, 1]), max(bottom, places[n, 1])
            vouching += clear[n]
    return max(right - left, bottom - top) > _SPREAD * bulk and vouching >= _FEWEST_CLEAR


def _edges(picture: Array, free: Array, direction: tuple[int, int]) -> Array:
    """The steepest place in each cell that has an edge across this direction."""
    if min(picture.shape) < _CELL:
        return np.zeros((0, 2))
    slope = abs(cv2.Sobel(picture, cv2.CV_16S, *direction))
    summed = cv2.boxFilter(slope, -1, (_SUMMED, _SUMMED), normalize=False)
    return _peaks(summed * free, _EDGE * _SOBEL_GAIN * _SUMMED**2)


@kernels.compiled
def _peaks(values: Array, least: float) -> Array:
    """The x and y of each whole cell's highest value, where that is over the `least`."""
    rows, columns = values.shape[0] // _CELL, values.shape[1] // _CELL
    places, count = np.zeros((rows * columns, 2)), 0
    for top in range(0, rows * _CELL, _CELL):
        for left in range(0, columns * _CELL, _CELL):
            highest = least
            for y in range(top, top + _CELL):
                for x in range(left, left + _CELL):
                    if values[y, x] > highest:
                        highest, places[count, 0], places[count, 1] = values[y, x], x, y
            count += highest > least
    return places[:count]


def _own(places: Array, centre: Array, others: list[Array]) -> Array:
    """A spread of those nearest to this head, and so in its tile; or of all, if these are too few."""
    own = np.ones(len(places), bool)
    for other in others:
        own &= np.hypot(*(places - centre).T) < _NEARER * np.hypot(*(places - other).T)
    chosen = places[own] if own.sum() >= _FEWEST else places
    return np.asarray(chosen[_sample(len(chosen))])


@functools.cache
def _sample(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:_PATCHES]
