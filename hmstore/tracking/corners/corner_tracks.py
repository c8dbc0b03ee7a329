"""The corners that lie in one square, each followed by flow for as long as it holds."""

from __future__ import annotations

import functools
import math
from typing import Any

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.corners.cascade import Square
from hmstore.tracking.identity import appearance
from hmstore.tracking.recording.backdrop import Backdrop
from hmstore.tracking.recording.cadence import change_between
from hmstore.tracking.video import Frame, Pyramid

#: Tracks that are open at once, per face.
SLOTS = 32
OPEN_EVERY = 5
INSIDE_SHARE = 0.9
#: Tracks open in this middle part of the square. Its rim holds background, and lags behind a turning face.
MIDDLE = 0.65
#: A track that lasts this many seconds within this range and SD, in pixels, is background.
STILL_SECONDS, STILL_RANGE, STILL_SD = 3.0, 2.0, 0.5

#: No head changes its step by more than this many sides, or its speed by as many per second squared (2 g).
_JOLT, _ACCELERATION = 0.08, 100
_FLOW = {"winSize": (13, 13), "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.01)}
#: A corner is at least this share as strong as the best, and a side holds so many, if this many pixels apart.
_QUALITY, _ALONG_SIDE, _NEAREST = 0.05, 16, 5
#: Flow looks this share of a side around its points, and so many pixels more. A level covers so many.
_REACH, _BORDER, _PER_LEVEL = 0.2, 8, 9
#: A thumbnail is so many sides wide. The square jitters too much to tell people by their features alone.
_THUMBNAIL = 1.6
#: The frames for which there is room at first.
_ROWS = 256


class Tracks:
    """One square's tracks. Each holds a slot from its first frame until it is closed and judged."""

    def __init__(self, time: list[float]) -> None:
        self.time = time
        self.open = np.zeros(SLOTS, bool)
        self.first, self.seen, self.inside = np.zeros((3, SLOTS), int)
        #: The square's side by the frame of its detection.
        self.sides: dict[int, float] = {}
        #: What the face looked like then.
        self.thumbnails: dict[int, Array] = {}
        self.velocity, self.travel = np.zeros((2, 2))
        self.since = self.now
        self.backdrop = Backdrop()
        rows = len(time) + _ROWS
        #: Per frame: how much the face's pixels changed, and the background's step.
        self.around: Array = np.full((rows, 4), np.nan)
        # Per frame: each slot's point; the kept tracks' summed step and their number, and the number of
        # all tracks that led into it; the face's square.
        self.points: Array = np.zeros((rows, SLOTS, 2), np.float32)
        self.sums: Array = np.zeros((rows, 4))
        self.squares: Array = np.zeros((rows, 3))

    @property
    def now(self) -> int:
        return len(self.time) - 1

    def watch(self, before: Pyramid, after: Pyramid, face: Square, everyone: list[Square]) -> None:
        """Note what tells of copied frames and of the camera."""
        if self.now == len(self.points):
            self.points, self.sums, self.squares, self.around = (
                np.concatenate([rows, np.zeros_like(rows)])
                for rows in (self.points, self.sums, self.squares, self.around)
            )
        if not self.open.any():
            self.around[self.now] = np.nan
            return
        change = change_between(before[0], after[0], face.centre, face.width)
        self.around[self.now] = change, *self.backdrop.step(before, after, face, everyone, change)

    def extend(self, before: Array, after: Array, face: Square) -> Array:
        """Follow the open tracks into the new frame. Returns their median step."""
        slots = np.flatnonzero(self.open)
        if not len(slots):
            return np.zeros(2)
        old = self.points[self.now - 1, slots]
        new, good = _flow(before, after, old, face.side)
        steps = np.sort((new - old)[good], axis=0)
        step = steps[len(steps) // 2] if len(steps) else np.zeros(2)
        interval = self.time[-1] - self.time[-2]
        surprise = math.hypot(*(step - self.velocity * interval)) / face.side
        # At a cut, some points find a match by chance, or all find the same face in another place.
        if good.mean() < 0.5 or surprise > max(_JOLT, _ACCELERATION * interval**2):
            good[:], step = False, np.zeros(2)
        self.points[self.now, slots], self.velocity = new, step / interval
        self.sums[self.now, 3] = good.sum()
        self.close(slots[~good], self.now)
        # Travel fades, or flow's noise would add up to a movement.
        self.travel = self.travel * math.exp(-interval / STILL_SECONDS) + step
        face.has_moved |= math.hypot(*self.travel) > STILL_RANGE
        return step

    def update(self, frame: Frame, face: Square, detected: bool) -> None:
        """Open new tracks, and count which lie inside a face that was detected in this frame."""
        if face.found == self.time[-1] or (self.open.any() and not face.side):
            self.leave(face, self.now)
        self.squares[self.now] = *face.centre, face.side
        if face.side and (self.now % OPEN_EVERY == 0 or not self.open.any()):
            self.add(frame.luma, face)
        if detected:
            self.sides[self.now], self.thumbnails[self.now] = face.side, _thumbnail(frame, face)
            self.seen += 1
            self.inside += (np.abs(self.points[self.now] - face.centre) <= face.side / 2).all(axis=1)
            # These have left the face, and would keep a slot from a track that counts.
            gone = (self.seen - self.inside > 1) & (self.inside <= INSIDE_SHARE * self.seen)
            self.close(np.flatnonzero(self.open & gone), self.now + 1)

    def add(self, luma: Array, face: Square) -> None:
        free = np.flatnonzero(~self.open)
        crop, corner = face.crop(luma, MIDDLE)
        if not len(free) or min(crop.shape) < _BORDER:
            return
        spacing = max(_NEAREST, round(face.side / _ALONG_SIDE))
        mask = np.full_like(crop, 255)
        for x, y in (self.points[self.now, self.open] - corner).astype(int).tolist():
            cv2.circle(mask, (x, y), spacing, (0,), -1)
        found = cv2.goodFeaturesToTrack(crop, len(free), _QUALITY, spacing, mask=mask)
        if found is not None:
            slots = free[: len(found)]
            self.points[self.now, slots] = found[:, 0] + corner
            self.open[slots], self.first[slots], self.seen[slots], self.inside[slots] = True, self.now, 0, 0

    def close(self, slots: Array, stop: int) -> None:
        """End these tracks before frame `stop`, and add the steps of those that are kept."""
        self.open[slots] = False
        for slot in slots[self.inside[slots] > INSIDE_SHARE * self.seen[slots]]:
            first = self.first[slot]
            trail = self.points[first:stop, slot]
            long = self.time[stop - 1] - self.time[first] > STILL_SECONDS
            if not (
                long and np.ptp(trail, axis=0).max() < STILL_RANGE and trail.std(axis=0).max() < STILL_SD
            ):
                self.sums[first + 1 : stop, :2] += trail[1:] - trail[:-1]
                self.sums[first + 1 : stop, 2] += 1

    def leave(self, face: Square, stop: int) -> None:
        """Close all tracks. If their face never moved, it was background, whatever they did one by one."""
        self.close(np.flatnonzero(self.open), stop)
        self.sums[stop:] = 0
        is_brief = stop == len(self.time) and self.time[-1] - self.time[self.since] <= STILL_SECONDS
        if not (face.has_moved or is_brief):
            self.sums[self.since :] = 0
            self.sides = {frame: side for frame, side in self.sides.items() if frame < self.since}
        self.since, self.travel, face.has_moved = stop, np.zeros(2), False
        self.backdrop = Backdrop()


def _thumbnail(frame: Frame, face: Square) -> Array:
    side = _THUMBNAIL * face.side
    matrix = np.column_stack([np.eye(2) * side / appearance.CUT, face.centre - side / 2])
    return appearance.thumbnail(frame, matrix)


def _flow(before: Array, after: Array, points: Array, side: float) -> tuple[Array, Array]:
    """Where points went, and whether flow leads back to within a pixel of each."""
    reach = _REACH * side + _BORDER
    left, top = corner = (points.min(axis=0) - reach).clip(0).astype(int)
    right, bottom = (points.max(axis=0) + reach).astype(int)
    before, after = before[top:bottom, left:right], after[top:bottom, left:right]
    start = points - corner.astype(np.float32)
    flow: Any = functools.partial(
        cv2.calcOpticalFlowPyrLK, maxLevel=round(math.log2(reach / _PER_LEVEL)), **_FLOW
    )
    forward, found, _ = flow(before, after, start, None)
    backward, refound, _ = flow(after, before, forward, None)
    good = (found & refound)[:, 0].astype(bool) & (np.hypot(*(backward - start).T) < 1)
    return forward + corner, good
