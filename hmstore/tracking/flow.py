"""Follow a head from one frame to the next by the patches of skin and hair on it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking import kernels
from hmstore.tracking.face import LANDMARKS, LOWER_LIP, RIGID, UPPER_LIP, Face
from hmstore.tracking.kernels import LIKENESS
from hmstore.tracking.video import Frame

# The patches lie on the face's rigid points, on its landmarks, and on the skull.
_FACE = slice(0, len(RIGID))
_MOBILE = slice(_FACE.stop, _FACE.stop + len(LANDMARKS))
_SKULL = slice(_MOBILE.stop, _MOBILE.stop + 60)
_COUNT = _SKULL.stop
_VERTICES = np.concatenate([RIGID, LANDMARKS])
_EVERY_THIRD = np.arange(_COUNT) % 3 == 0

# The skull as a ball, in face widths from the face's centre along its axes.
_SKULL_CENTRE, _SKULL_RADIUS = np.array([0, -0.2, 0.55]), 0.58
# Flow is measured where the face is one to two times this many pixels wide.
_WORKING_WIDTH = 60
# The precision of a weak belief that a step is small. It decides only what the patches leave open.
_PRIOR = 1 / np.array([0.05, 0.05, 0.1, 1e3, 1e3, 0.03]) ** 2
_FEWEST_PATCHES = 6
SLACK, SLACK2, FACING, MEMORY, LIP, FW, ML = 0.002, 0.06, -0.15, 0.3, 3, 0.4, 1


def _dome(n: int) -> Array:
    """Points spread evenly, as the camera sees them, over the near side of a ball of radius 1."""
    radius, turn = 0.85 * np.sqrt((np.arange(n) + 0.5) / n), np.arange(n) * np.pi * (3 - 5**0.5)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), -np.sqrt(1 - radius**2)])


_FACE_DOME, _SKULL_DOME = (_dome(part.stop - part.start) for part in (_FACE, _SKULL))


class Pyramid:
    """A frame's brightness at ever smaller sizes, each made when first asked for."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self._levels = frame, dict[int, Array]()

    def __getitem__(self, level: int) -> Array:
        if level not in self._levels:
            larger = self[level - 1] if level > 1 else self.frame.luma
            self._levels[level] = cv2.pyrDown(larger) if level else larger.copy()
        return self._levels[level]


@dataclass
class Step:
    """A head's motion from one frame to the next, in pixels and radians."""

    shift: Array
    turn: Array
    #: The variance of `turn`.
    doubt: float
    #: The share of the usual number of patches that held.
    support: float
    #: Each landmark's own move in the picture, in face widths; NaN where its patch found no match.
    expression: Array


@dataclass
class _Fit:
    """Where a rigid motion puts the head, and for each patch how well its match fits."""

    centre: Array
    width: float
    points: Array
    rotation: Array
    doubt: float
    likeness: Array
    agreement: Array
    stray: Array
    #: The number of patches that match well and keep with the rest.
    held: int


class Patches:
    """Points fixed to a head, in pixels, with the mesh's depth or that of a ball.

    They are laid only where a network has just seen the face, and one that is covered or slips is not
    replaced. So they run out, and do not move on to a hand or a wall.
    """

    def __init__(self) -> None:
        self.centre, self.width = np.zeros(3), 0.0
        self._points, self._slip = np.zeros((_COUNT, 3)), np.zeros((_COUNT, 2))
        self._weight, self._mobile, self._likeness = np.zeros((3, _COUNT))
        # How well each place has agreed with the rest of late: less so a busy brow or a bit of background.
        self._trust = np.ones(_COUNT)
        self._velocity = np.zeros(3)
        self._usual = 0.0

    def lay_on_face(self, face: Face) -> None:
        self._clear(face.centre, face.width)
        skull = face.centre + face.width * (face.axes @ _SKULL_CENTRE + _SKULL_RADIUS * _SKULL_DOME)
        self._points[: _SKULL.start], self._points[_SKULL] = face.mesh[_VERTICES], skull
        # A patch across the parting of the lips would follow neither.
        apart = LIP * 2**self._level * face.axes[:, 1]
        self._points[_MOBILE][LOWER_LIP] += apart
        self._points[_MOBILE][UPPER_LIP] -= apart
        seen = face.facing(self._points[: _SKULL.start]) > FACING
        self._weight[_FACE], self._mobile[_MOBILE] = seen[_FACE], seen[_MOBILE]
        # The side of the head comes into view, and keeps the track, as the face turns away.
        self._weight[_SKULL] = (skull - face.centre) @ face.axes[:, 2] > 0.35 * face.width

    def lay_on_ball(self, centre: Array, width: float, skull: Array) -> None:
        """Cover a head that has no mesh, given the middles of its face and its skull in the picture."""
        self._clear(np.array([*centre, -0.35 * width]), width)
        self._points[_SKULL] = _SKULL_RADIUS * width * _SKULL_DOME + (*skull, 0)
        self._points[_FACE] = 0.45 * width * _FACE_DOME + (*centre, 0)
        # What keeps the mesh off the face may be a hand, so the skull counts for more.
        self._weight[_SKULL], self._weight[_FACE], self._trust[:] = 1, FW, 1

    def _clear(self, centre: Array, width: float) -> None:
        self.centre, self.width = centre, width
        self._weight[:] = self._slip[:] = self._mobile[:] = self._likeness[:] = 0
        self._usual *= 0.8

    def follow(self, before: Pyramid, after: Pyramid) -> Step | None:
        """Move on to the next frame, unless the head is lost."""
        interval = after.frame.time - before.frame.time
        fit = self._fit(before, after, self._velocity * min(interval, 0.15))
        if fit.held <= 0.7 * self._usual or not self._usual:
            fit = max(fit, self._fit(before, after, self._search(before, after)), key=lambda fit: fit.held)
        if fit.held < max(_FEWEST_PATCHES, 0.25 * self._usual):
            return None
        self._usual = max(fit.held, self._usual)
        own = np.where(fit.likeness[_MOBILE, None] > 0.3, fit.stray[_MOBILE] / fit.width, np.nan)
        turn = cv2.Rodrigues(fit.rotation)[0].ravel()
        step = Step(fit.centre - self.centre, turn, fit.doubt, fit.held / self._usual, own)
        self._accept(fit, interval)
        return step

    def _accept(self, fit: _Fit, interval: float) -> None:
        self._velocity = (fit.centre - self.centre) / interval
        self.centre, self.width, self._points = fit.centre, fit.width, fit.points
        self._points[_MOBILE, :2] += fit.stray[_MOBILE]
        self._slip += fit.stray
        covered = (self._likeness > 0.6) & (fit.likeness < 0)
        self._weight[covered | (np.hypot(*self._slip.T) > 0.08 * self.width)] = 0
        self._likeness = fit.likeness
        self._trust += min(interval / MEMORY, 0.5) * (fit.agreement - self._trust) * (fit.agreement > 0)

    @property
    def _level(self) -> int:
        return max(int(math.log2(self.width / _WORKING_WIDTH)), 0)

    def _fit(self, before: Pyramid, after: Pyramid, shift: Array) -> _Fit:
        """Fit the motion from coarse to fine, starting from a guess at the shift."""
        points, centre, width, rotation = self._points + shift, self.centre + shift, self.width, np.eye(3)
        trust, finest, guess = self._weight * self._trust, self._level, points
        some = trust * _EVERY_THIRD
        for up, wanted in (2, some), (1, some + ML * self._mobile), (0, trust + self._mobile):
            level = finest + up
            matches = kernels.match(before[level], after[level], 2.0**level, self._points, guess, wanted)
            # Skin is not rigid, and the depth is not exact: the more the head moves, the more that shows.
            slack = (SLACK * width + SLACK2 * math.dist(centre, self.centre)) * 2**up
            motion, agreement, doubt = kernels.fit(points, centre, matches, trust, slack, _PRIOR)
            turn, growth = cv2.Rodrigues(motion[:3])[0], math.exp(motion[5])
            moved = np.add(centre, (motion[3], motion[4], 0))
            points = (points - centre) @ (growth * turn.T) + moved
            centre, width, rotation = moved, width * growth, turn @ rotation
            stray = kernels.stray(matches, points)
            guess = points[:, :2] + stray * self._mobile[:, None]
        close = np.hypot(*stray.T) < 0.015 * width + 0.1 * math.dist(centre, self.centre)
        held = np.count_nonzero(close * (matches[:, LIKENESS] > 0.6) * self._weight)
        return _Fit(centre, width, points, rotation, doubt, matches[:, LIKENESS], agreement, stray, int(held))

    def _search(self, before: Pyramid, after: Pyramid) -> Array:
        """The shift, of up to a face width, at which the whole face looks most alike."""
        level = self._level + 2
        side, centre = max(round(self.width / 2**level), 8), tuple(self.centre[:2] / 2**level)
        face = cv2.getRectSubPix(before[level], (side, side), centre)
        around = cv2.getRectSubPix(after[level], (3 * side, 3 * side), centre)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, face, cv2.TM_CCOEFF_NORMED))[3]
        return np.array([x - side, y - side, 0.0]) * 2.0**level
