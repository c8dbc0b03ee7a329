"""Follow a head from one frame to the next by the patches of skin and hair on it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking import kernels
from hmstore.tracking.face import LANDMARKS, RIGID, Face
from hmstore.tracking.kernels import LIKENESS, XX, XY, YY
from hmstore.tracking.video import Frame

_SKULL_POINTS = 60
_FACE = slice(0, len(RIGID))
_MOBILE = slice(_FACE.stop, _FACE.stop + len(LANDMARKS))
_SKULL = slice(_MOBILE.stop, _MOBILE.stop + _SKULL_POINTS)
_VERTICES = np.concatenate([RIGID, LANDMARKS])

# Flow is measured where the face is one to two times this many pixels wide.
_WORKING_WIDTH = 60
# The precision of a weak belief that a step is small. It decides only what the patches leave open.
_PRIOR = 1 / np.array([0.05, 0.05, 0.1, 1e3, 1e3, 0.03]) ** 2
_FEWEST_PATCHES = 6
MEMORY = 0.5
SLACK, SLACK2, FACING, SKULLW, BLUR = 0.0004, 0.03, -0.1, 0.3, 1


def _dome(n: int) -> Array:
    """Points spread evenly, as the camera sees them, over the near side of a ball of radius 1."""
    radius, turn = 0.85 * np.sqrt((np.arange(n) + 0.5) / n), np.arange(n) * np.pi * (3 - 5**0.5)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), -np.sqrt(1 - radius**2)])


_DOME = _dome(_SKULL_POINTS)
_SOME = np.arange(_SKULL.stop) % 3 == 0


class Pyramid:
    """A frame's brightness at ever smaller sizes, each made when first asked for."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self._levels = frame, dict[int, Array]()

    def __getitem__(self, level: int) -> Array:
        if level not in self._levels:
            if level == 0:
                self._levels[0] = (
                    cv2.GaussianBlur(self.frame.luma, (3, 3), 0) if BLUR else np.array(self.frame.luma)
                )
            else:
                self._levels[level] = cv2.pyrDown(self.frame.luma if level == 1 else self[level - 1])
        return self._levels[level]


@dataclass
class Step:
    """A head's motion between two frames, and the patches that told it."""

    turn: Array
    #: The variance of `turn`.
    doubt: float
    centre: Array
    width: float
    points: Array
    #: How far each patch ended from where the rigid motion put it.
    stray: Array
    #: From 0 to 1, how well each patch matched and kept with the others.
    held: Array
    agreement: Array


class Patches:
    """Points fixed to a head, in pixels, with the mesh's depth or that of a ball.

    They are laid only where a network has just seen the face, and one that is covered or slips is not
    replaced. So they run out, and do not move on to a hand or a wall.
    """

    def __init__(self) -> None:
        self.centre, self.width = np.zeros(3), 0.0
        self._points = np.zeros((_SKULL.stop, 3))
        self._weight, self._slip = np.zeros(_SKULL.stop), np.zeros((_SKULL.stop, 2))
        self._trust = np.ones(_SKULL.stop)
        self._mobile = np.zeros(_SKULL.stop, bool)
        self._velocity = np.zeros(3)
        self._usual = 0.0
        #: The share of the usual number of patches that held in the last step.
        self.support = 1.0

    def lay_on_face(self, face: Face) -> None:
        skull = face.centre + face.width * (face.axes @ [0, -0.25, 0.45] + 0.55 * _DOME)
        self._lay(face.centre, face.width)
        self._points[: _SKULL.start], self._points[_SKULL] = face.mesh[_VERTICES], skull
        seen = face.facing(self._points[: _SKULL.start]) > FACING
        self._weight[_FACE], self._mobile[_MOBILE] = seen[_FACE], seen[_MOBILE]
        # The side of the head keeps the track when the face turns away.
        behind = (skull - face.centre) @ face.axes[:, 2] > 0.35 * face.width
        self._weight[_SKULL] = SKULLW * behind

    def lay_on_ball(self, centre: Array, width: float, skull: Array) -> None:
        """Cover a head that has no mesh, given the picture's points for its face and its skull."""
        self._lay(np.array([*centre, -0.35 * width]), width)
        self._points[_SKULL] = [*skull, 0] + 0.55 * width * _DOME
        self._points[_FACE] = [*centre, 0] + 0.45 * width * _dome(_FACE.stop)
        self._weight[_SKULL], self._weight[_FACE] = 1, 0.5
        self._trust[:] = 1

    def _lay(self, centre: Array, width: float) -> None:
        self.centre, self.width = centre, width
        self._weight[:], self._slip[:], self._mobile[:] = 0, 0, False

    def follow(self, before: Pyramid, after: Pyramid) -> tuple[Step, Array] | None:
        """Move on to the next frame. Gives the step and the landmarks' own moves, or None if the head is lost."""
        interval = after.frame.time - before.frame.time
        step = self._step(before, after, self._velocity * min(interval, 0.15))
        if self._count(step) < 0.7 * self._usual or not self._usual:
            step = max(step, self._step(before, after, self._search(before, after)), key=self._count)
        count = self._count(step)
        self.support = min(count / max(self._usual, _FEWEST_PATCHES), 1)
        if count < _FEWEST_PATCHES or self.support < 0.25:
            return None
        self._usual = max(count, self._usual)
        self._velocity = (step.centre - self.centre) / interval
        return step, self._advance(step, interval)

    def renew(self) -> None:
        self._usual *= 0.8

    def _count(self, step: Step) -> float:
        return np.count_nonzero(step.held * self._weight)

    def _advance(self, step: Step, interval: float) -> Array:
        own = step.stray[_MOBILE]
        self.centre, self.width, self._points = step.centre, step.width, step.points
        self._points[_MOBILE, :2] += own
        self._slip += step.stray
        self._weight[np.hypot(*self._slip.T) > 0.08 * self.width] = 0
        self._trust += min(interval / MEMORY, 1) * (step.agreement - self._trust) * (step.agreement > 0)
        return own / self.width

    @property
    def _level(self) -> int:
        return max(int(math.log2(self.width / _WORKING_WIDTH)), 0)

    def _step(self, before: Pyramid, after: Pyramid, shift: Array) -> Step:
        """Fit the motion from coarse to fine, starting from a guess at the shift."""
        points, centre, width, rotation = self._points + shift, self.centre + shift, self.width, np.eye(3)
        trust = self._weight * self._trust
        some, finest, moved = trust * _SOME, self._level, math.hypot(shift[0], shift[1])
        for level in range(finest + 2, finest - 1, -1):
            wanted = trust + self._mobile if level == finest else some
            matches = kernels.match(before[level], after[level], 2.0**level, self._points, points, wanted)
            slack = (SLACK * width + SLACK2 * moved) * 2 ** (level - finest)
            motion, agreement, doubt = kernels.fit(points, centre, matches, trust, slack, _PRIOR)
            turn, growth = cv2.Rodrigues(motion[:3])[0], math.exp(motion[5])
            moved_centre = centre + (motion[3], motion[4], 0)
            points = (points - centre) @ (growth * turn.T) + moved_centre
            centre, width, rotation = moved_centre, width * growth, turn @ rotation
            moved = math.dist(centre, self.centre)
        stray = _stray(matches, points)
        close = np.hypot(*stray.T) < 0.015 * width + 0.1 * moved
        held = close * (matches[:, LIKENESS] > 0.6)
        return Step(cv2.Rodrigues(rotation)[0].ravel(), doubt, centre, width, points, stray, held, agreement)

    def _search(self, before: Pyramid, after: Pyramid) -> Array:
        """The shift, of up to a face width, at which the whole face looks most alike."""
        level = self._level + 2
        side, centre = max(round(self.width / 2**level), 8), tuple(self.centre[:2] / 2**level)
        face = cv2.getRectSubPix(before[level], (side, side), centre)
        around = cv2.getRectSubPix(after[level], (3 * side, 3 * side), centre)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, face, cv2.TM_CCOEFF_NORMED))[3]
        return np.array([x - side, y - side, 0.0]) * 2**level


def _stray(matches: Array, points: Array) -> Array:
    """How far each match lies from its point, counting only the directions in which the patch can tell."""
    (dx, dy), xx, xy, yy = (matches[:, :2] - points[:, :2]).T, matches[:, XX], matches[:, XY], matches[:, YY]
    vague = 0.02 * (xx + yy) + 0.05
    det = (xx + vague) * (yy + vague) - xy * xy
    unseen = np.array([(yy + vague) * dx - xy * dy, (xx + vague) * dy - xy * dx]) * (vague / det)
    return np.asarray(((dx, dy) - unseen).T)
