"""Follow a head from one frame to the next by the patches of skin and hair on it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh import kernels
from hmstore.tracking.mesh.cover import Cover
from hmstore.tracking.mesh.face import (
    LANDMARKS,
    LIP_SIDE,
    MOUTH,
    RIGID,
    SKULL_CENTRE,
    SKULL_RADIUS,
    WIDTHS_PER_RADIAN,
    Face,
)
from hmstore.tracking.mesh.kernels import GOOD_MATCH, GROWTH, SHIFT, TURN
from hmstore.tracking.mesh.networks import Detection
from hmstore.tracking.recording.cadence import change_between
from hmstore.tracking.video import Pyramid

# The patches lie on the face's rigid points, on its landmarks, and on the skull.
_FACE = slice(0, len(RIGID))
_MOBILE = slice(_FACE.stop, _FACE.stop + len(LANDMARKS))
_SKULL = slice(_MOBILE.stop, _MOBILE.stop + 60)
_COUNT = _SKULL.stop
_VERTICES = np.concatenate([RIGID, LANDMARKS])
_NONE, _LIPS = np.zeros((2, _COUNT))
_LIPS[_MOBILE][MOUTH] = 1
# On the coarser pictures, one in so many patches will do.
_SPARSE = 3

# Flow is measured where the face is one to two times this many pixels wide.
_WORKING_WIDTH = 60
_FEWEST_PATCHES = 6
# A patch that has strayed by so many face widths is not on the head.
_SLIP = 0.06
# Seconds over which a patch's trust follows its agreement with the rest.
_MEMORY = 0.3
# A patch's trust: what it starts again from, and what it needs to count as holding.
_DISTRUSTED, _TRUSTED = 0.02, 0.1
# Patches lie this far out on a ball, over its radius.
_RIM = 0.85
# A lip's patch lies so many working pixels clear of the parting.
_LIP_CLEARANCE = 2.5
# A point is in view if it faces the camera by more than this; one on the skull, if it is so far back.
_IN_VIEW, _BEHIND_FACE = -0.15, 0.35
# Without a mesh, in face widths: the way from the face's centre to between the ears, and the face's radius.
_TO_EARS, _FACE_RADIUS = 0.4, 0.45
_BARE_FACE_WEIGHT = 0.8
# A detector may put a face so many widths from where it is.
_DRIFTED = 0.35
# Each laying keeps this share of the usual number of patches.
_CARRIED_OVER = 0.8
# At first, the usual number is this share of the patches that match their own picture.
_FIRST_SHARE = 0.6
# Under this share of the usual patches, the face is sought more widely; under that, it is lost.
_SEARCH_BELOW, _COARSER_BELOW, _LOST_BELOW = 0.7, 0.35, 0.25
# The longest that a head is expected to keep its speed, in seconds.
_COASTING = 0.15
# A step is calm if it is expected to be under so many seconds and face widths.
_CALM_INTERVAL, _CALM_STEP = 0.05, 0.03
# How far a match may lie from a rigid motion, in face widths and as a share of the head's step: as noise,
# and before its patch no longer holds.
_SLACK, _SLACK_SHARE, _HOLD, _HOLD_SHARE = 0.002, 0.07, 0.015, 0.1
# A landmark's patch changes as it moves, so less likeness will do.
_FAIR_MATCH = 0.3
# A patch that is lost in a step of under so many face widths was covered, and not blurred or turned away.
_QUIET = 0.08
# A face has kept its patches if this share holds, and this share of covered ones hints at a cover.
_KEPT, _HINT = 0.85, 0.15
# The weight of a patch laid where one was covered: enough to be matched, and too little to count.
_ON_TRIAL = 1e-4


def _dome(n: int) -> Array:
    """Points spread evenly, as the camera sees them, over the near side of a ball of radius 1."""
    radius, turn = _RIM * np.sqrt((np.arange(n) + 0.5) / n), np.arange(n) * np.pi * (3 - 5**0.5)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), -np.sqrt(1 - radius**2)])


_FACE_DOME, _SKULL_DOME = (_dome(part.stop - part.start) for part in (_FACE, _SKULL))


@dataclass
class Step:
    """A head's motion from one frame to the next, in pixels and radians."""

    shift: Array
    turn: Array
    #: The variance of `turn`.
    doubt: float
    #: The share of the usual number of patches that held.
    support: float
    #: How much the face's pixels changed.
    change: float
    #: Each landmark's own move in the picture, in face widths; NaN where its patch found no match.
    expression: Array
    #: Whether the patches had the depths of a mesh, and not of a ball.
    shaped: bool
    #: Whether they matched only on a coarser picture, which tells the shift but not the turn.
    blurred: bool


@dataclass
class _Fit:
    """Where a rigid motion puts the head, and for each patch how well its match fits."""

    motion: Array
    points: Array
    doubt: float
    likeness: Array
    agreement: Array
    stray: Array
    #: The number of patches that match well and keep with the rest.
    held: int
    blurred: bool


class Patches:
    """Points fixed to a head, in pixels, with the mesh's depth or that of a ball.

    They are laid only where a network has just seen the face, and one that is covered or slips is not
    replaced until then. So they run out, and do not move on to a hand or a wall.
    """

    def __init__(self) -> None:
        self.centre, self.width = np.zeros(2), 0.0
        self._points, self._slip = np.zeros((_COUNT, 3)), np.zeros((_COUNT, 2))
        self._weight, self._mobile, self._holding = np.zeros(_COUNT), np.zeros(_COUNT), np.zeros(_COUNT, bool)
        # How well each place has agreed with the rest of late: less so a busy brow or a bit of background.
        self._trust = np.ones(_COUNT)
        self._cover = Cover(_COUNT)
        self._velocity = np.zeros(2)
        self._usual, self._support = 0.0, 1.0
        self._face: Face | None = None
        # The size of the latest step, in face widths.
        self._pace = math.inf

    @property
    def rigid(self) -> Array:
        """Where the rigid points of the latest mesh have been carried to."""
        return self._points[_FACE]

    def carried(self) -> Face | None:
        """The mesh on which the patches were laid, if any, as they have moved it since."""
        return self._face and self._face.moved_onto(self.rigid)

    def lay_on_face(self, face: Face, *, plain: bool) -> None:
        """On a face that is in `plain` view and has kept its patches, any cover is too small to matter."""
        if plain and self._support > _KEPT:
            self._cover.patches[:] = False
        old, self._face = self._clear(face.centre[:2], face.width), face
        skull = face.axes @ SKULL_CENTRE + SKULL_RADIUS * _SKULL_DOME
        self._points[: _SKULL.start] = face.mesh.take(_VERTICES, axis=0) - face.centre
        self._points[_SKULL] = skull * face.width
        # A patch across the parting of the lips would follow neither.
        self._points[_MOBILE] += LIP_SIDE[:, None] * (_LIP_CLEARANCE * 2**self._level * face.axes[:, 1])
        seen = face.facing(self._points[: _SKULL.start]) > _IN_VIEW
        self._points[:, :2] += self.centre
        self._weight[_FACE], self._mobile[_MOBILE] = seen[_FACE], seen[_MOBILE]
        # The side of the head comes into view, and keeps the track, as the face turns away.
        self._weight[_SKULL] = skull @ face.axes[:, 2] > _BEHIND_FACE
        self._cover.hand_on(*old, self._points, self._weight > 0)

    def lay_on_detection(self, detection: Detection) -> None:
        """The last mesh, as flow has carried it, gives far truer depths than a ball, until it drifts off."""
        carried = self.carried()
        if carried and math.dist(carried.centre[:2], detection.centre) < _DRIFTED * min(
            self.width, detection.width
        ):
            self.lay_on_face(carried, plain=False)
            # Steps are those of the centre, which must not drift with the patches.
            self.centre = detection.centre.copy()
        else:
            self._lay_on_ball(detection)

    def _lay_on_ball(self, detection: Detection) -> None:
        """Cover a head that has no mesh, with one ball for the face and one between the ears."""
        old, self._face = self._clear(detection.centre, detection.width), None
        depth = math.sqrt(
            max((_TO_EARS * self.width) ** 2 - math.dist(self.centre, detection.between_ears) ** 2, 0)
        )
        self._points[_SKULL] = SKULL_RADIUS * self.width * _SKULL_DOME + (*detection.between_ears, depth)
        self._points[_FACE] = _FACE_RADIUS * self.width * _FACE_DOME + (*detection.middle, depth)
        self._weigh_as_ball(old)

    def _weigh_as_ball(self, old: tuple[Array, Array]) -> None:
        # What keeps the mesh off the face may be a hand, so the skull counts for more.
        self._weight[_SKULL], self._weight[_FACE][::2], self._trust[:] = 1, _BARE_FACE_WEIGHT, 1
        self._cover.hand_on(*old, self._points, self._weight > 0)

    def lay_again(self) -> None:
        """Renew the patches of a head that is still there, wherever flow has taken them."""
        if carried := self.carried():
            self.lay_on_face(carried, plain=False)
        else:
            old = self._clear(self.centre, self.width)
            self._weigh_as_ball(old)

    @property
    def cover(self) -> float:
        """The share of the patches that something has come before."""
        covered = self._cover.count
        if not covered:
            return 0.0
        share = covered / int(np.count_nonzero(np.logical_or(self._cover.patches, self._weight)))
        # A fast cover takes patches before they can be known for covered.
        return max(share, 1 - self._support) if share > _HINT else share

    def _clear(self, centre: Array, width: float) -> tuple[Array, Array]:
        """Gives the old patches' places, and which of them held."""
        old = self._points.copy(), self._holding.copy()
        self.centre, self.width = centre.copy(), width
        self._weight[:] = self._slip[:] = self._mobile[:] = self._holding[:] = False
        self._usual *= _CARRIED_OVER
        return old

    def follow(self, before: Pyramid, after: Pyramid) -> Step | None:
        """Move on to the next frame, unless the head is lost."""
        interval = after.frame.time - before.frame.time
        guess = self._velocity * min(interval, _COASTING)
        calm = interval < _CALM_INTERVAL and math.hypot(*guess.tolist()) < _CALM_STEP * self.width
        fit = self._fit(before, after, guess, calm=calm)
        if is_first := not self._usual:
            # Otherwise any few patches that matched something would be all that there are.
            self._usual = _FIRST_SHARE * self._fit(before, before, np.zeros(2), calm=True).held
        if is_first or fit.held <= _SEARCH_BELOW * self._usual:
            fit = self._second_opinion(before, after, fit)
        if fit.held < _COARSER_BELOW * self._usual:
            fit = max(fit, self._coarser(before, after, fit), key=lambda fit: fit.held)
        if fit.held < max(_FEWEST_PATCHES, _LOST_BELOW * self._usual):
            if self._pace < _QUIET / 2:
                self._cover.patches |= self._weight > 0
            return None
        self._accept(fit, interval)
        level = self._level
        change = change_between(before[level], after[level], self.centre / 2**level, self.width / 2**level)
        own = _expression(self._points, fit.likeness, fit.stray, self.width)
        return Step(
            fit.motion[SHIFT],
            fit.motion[TURN],
            fit.doubt,
            self._support,
            change,
            own,
            self._face is not None,
            fit.blurred,
        )

    def _accept(self, fit: _Fit, interval: float) -> None:
        shift, turn = fit.motion[SHIFT], fit.motion[TURN]
        self._usual, self._velocity = max(fit.held, self._usual), shift / interval
        self._support, self._points = fit.held / self._usual, fit.points
        self.centre, self.width = self.centre + shift, self.width * math.exp(fit.motion[GROWTH])
        self._pace = math.hypot(
            math.hypot(*shift.tolist()) / self.width, math.hypot(*turn.tolist()) * WIDTHS_PER_RADIAN
        )
        self._slip += fit.stray
        state = self._weight, self._trust, self._holding, self._slip
        lost = _wear(*state, fit.likeness, fit.agreement, self.width, interval)
        if self._pace < _QUIET:
            self._cover.patches |= lost
        self._cover.lift(shift, self.width, self._slip, self._holding)

    @property
    def _level(self) -> int:
        return max(int(math.log2(self.width / _WORKING_WIDTH)), 0)

    def _fit(
        self, before: Pyramid, after: Pyramid, shift: Array, *, calm: bool = False, blur: int = 0
    ) -> _Fit:
        """Fit the motion from coarse to fine, from a guess at the shift. If calm, start less coarse."""
        motion, stray, finest = np.zeros(6), np.zeros((_COUNT, 2)), self._level + blur
        motion[SHIFT] = shift
        trust, some = _say(self._weight, self._trust, self._cover.patches)
        passes = [(2, some, _NONE), (1, some, self._mobile * _LIPS), (0, trust, self._mobile)]
        for up, rigid, mobile in passes[1:] if calm else passes:
            level, moved = finest + up, math.hypot(*motion[SHIFT].tolist())
            # Skin is not rigid, and the depth is not exact: the more the head moves, the more that shows.
            slack = (_SLACK * self.width + _SLACK_SHARE * moved) * 2**up
            pictures = before[level], after[level], 2.0**level
            points, likeness, agreement, variance = kernels.refine(
                *pictures, self._points, self.centre, rigid, mobile, slack, motion, stray, kernels.HEAD_PRIOR
            )
        held = _held(trust, self._cover.patches, likeness, stray, _HOLD * self.width + _HOLD_SHARE * moved)
        return _Fit(
            motion, points, (variance[0] + variance[1]) / 2, likeness, agreement, stray, held, blur > 0
        )

    def _second_opinion(self, before: Pyramid, after: Pyramid, fit: _Fit) -> _Fit:
        """If the whole face looks most alike somewhere else, the better of this fit and one from there."""
        level = self._level + 2
        shift = self._search(before, after, level)
        if math.dist(shift, fit.motion[SHIFT]) <= 2**level:
            return fit
        return max(fit, self._fit(before, after, shift), key=lambda fit: fit.held)

    def _coarser(self, before: Pyramid, after: Pyramid, fit: _Fit) -> _Fit:
        """Blur and noise leave nothing to match on the finest picture."""
        shifts = fit.motion[SHIFT], self._search(before, after, self._level + 2)
        return max((self._fit(before, after, shift, blur=1) for shift in shifts), key=lambda fit: fit.held)

    def _search(self, before: Pyramid, after: Pyramid, level: int) -> Array:
        """The shift, of up to a face width, at which the whole face looks most alike."""
        side, centre = max(round(self.width / 2**level), 8), tuple(self.centre / 2**level)
        face = cv2.getRectSubPix(before[level], (side, side), centre)
        around = cv2.getRectSubPix(after[level], (3 * side, 3 * side), centre)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, face, cv2.TM_CCOEFF_NORMED))[3]
        return np.array([(x - side) * 2.0**level, (y - side) * 2.0**level])


@kernels.compiled
def _say(weight: Array, trust: Array, covered: Array) -> tuple[Array, Array]:
    """How much each patch counts in a fit: on the finest picture, and on the coarser ones."""
    fine, coarse = np.zeros(_COUNT), np.zeros(_COUNT)
    for n in range(_COUNT):
        fine[n] = weight[n] * (_ON_TRIAL if covered[n] else trust[n])
        if n % _SPARSE == 0:
            coarse[n] = fine[n]
    return fine, coarse


@kernels.compiled
def _held(say: Array, covered: Array, likeness: Array, stray: Array, reach: float) -> int:
    """How many patches match well within `reach` of their place. Covered ones count beside enough others."""
    trusted = on_trial = 0
    for n in range(_COUNT):
        if likeness[n] > GOOD_MATCH and stray[n, 0] ** 2 + stray[n, 1] ** 2 < reach**2:
            trusted += say[n] > _TRUSTED
            on_trial += covered[n] and say[n] > 0
    return trusted + on_trial if trusted >= _FEWEST_PATCHES else trusted


@kernels.compiled
def _wear(
    weight: Array,
    trust: Array,
    holding: Array,
    slip: Array,
    likeness: Array,
    agreement: Array,
    width: float,
    interval: float,
) -> Array:
    """Update `weight`, `trust` and `holding` after a step, and give the patches that were lost in it."""
    lost = np.zeros(_COUNT, np.bool_)
    for n in range(_COUNT):
        if (holding[n] and likeness[n] < 0) or slip[n, 0] ** 2 + slip[n, 1] ** 2 > (_SLIP * width) ** 2:
            lost[n], weight[n], trust[n] = weight[n] > 0, 0, _DISTRUSTED
        holding[n] = likeness[n] > GOOD_MATCH and weight[n] > 0
        if likeness[n] > 0:
            trust[n] += min(interval / _MEMORY, 0.5) * (agreement[n] - trust[n])
    return lost


@kernels.compiled
def _expression(points: Array, likeness: Array, stray: Array, width: float) -> Array:
    """Move the landmarks' patches to their matches, and give those moves as a `Step` has them."""
    moves = np.empty((len(LANDMARKS), 2))
    for landmark in range(len(LANDMARKS)):
        n = len(RIGID) + landmark
        for axis in range(2):
            points[n, axis] += stray[n, axis]
            moves[landmark, axis] = stray[n, axis] / width if likeness[n] > _FAIR_MATCH else np.nan
    return moves
