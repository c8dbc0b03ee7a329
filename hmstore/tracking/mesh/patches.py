"""The patches of skin and hair by which flow holds a head: where they are laid, and how they wear out."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.kernels import GOOD_MATCH, GROWTH, SHIFT, TURN, compiled
from hmstore.tracking.mesh.cover import Cover
from hmstore.tracking.mesh.face import (
    LANDMARKS,
    LIP_SIDE,
    RIGID,
    SKULL_CENTRE,
    SKULL_RADIUS,
    WIDTHS_PER_RADIAN,
    Face,
)
from hmstore.tracking.mesh.networks import Detection

# The patches lie on the face's rigid points, on its landmarks, and on the skull.
_FACE = slice(0, len(RIGID))
MOBILE = slice(_FACE.stop, _FACE.stop + len(LANDMARKS))
_SKULL = slice(MOBILE.stop, MOBILE.stop + 60)
COUNT = _SKULL.stop
_VERTICES = np.concatenate([RIGID, LANDMARKS])
# Flow is measured where the face is one to two times this many pixels wide.
_WORKING_WIDTH = 60
# A patch that has strayed by so many face widths is not on the head.
_SLIP = 0.06
# Seconds over which a patch's trust follows its agreement with the rest.
_MEMORY = 0.3
# The trust from which a lost patch starts again.
_DISTRUSTED = 0.02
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
# A patch that is lost in a step of under so many face widths was covered, and not blurred or turned away.
_QUIET = 0.08
# A face has kept its patches if this share holds, and this share of covered ones hints at a cover.
_KEPT, _HINT = 0.85, 0.15


def _dome(n: int) -> Array:
    """Points spread evenly, as the camera sees them, over the near side of a ball of radius 1."""
    radius, turn = _RIM * np.sqrt((np.arange(n) + 0.5) / n), np.arange(n) * np.pi * (3 - 5**0.5)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), -np.sqrt(1 - radius**2)])


_FACE_DOME, _SKULL_DOME = (_dome(part.stop - part.start) for part in (_FACE, _SKULL))


@dataclass
class Fit:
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
        self.points, self._slip = np.zeros((COUNT, 3)), np.zeros((COUNT, 2))
        self.weight, self.mobile, self._holding = np.zeros(COUNT), np.zeros(COUNT), np.zeros(COUNT, bool)
        # How well each place has agreed with the rest of late: less so a busy brow or a bit of background.
        self.trust = np.ones(COUNT)
        self._cover = Cover(COUNT)
        self.velocity = np.zeros(2)
        self.usual, self.support = 0.0, 1.0
        self._face: Face | None = None
        # The size of the latest step, in face widths.
        self._pace = math.inf

    @property
    def rigid(self) -> Array:
        """Where the rigid points of the latest mesh have been carried to."""
        return self.points[_FACE]

    def carried(self) -> Face | None:
        """The mesh on which the patches were laid, if any, as they have moved it since."""
        return self._face and self._face.moved_onto(self.rigid)

    def lay_on_face(self, face: Face, *, plain: bool) -> None:
        """On a face that is in `plain` view and has kept its patches, any cover is too small to matter."""
        if plain and self.support > _KEPT:
            self._cover.patches[:] = False
        old, self._face = self._clear(face.centre[:2], face.width), face
        skull = face.axes @ SKULL_CENTRE + SKULL_RADIUS * _SKULL_DOME
        self.points[: _SKULL.start] = face.mesh.take(_VERTICES, axis=0) - face.centre
        self.points[_SKULL] = skull * face.width
        # A patch across the parting of the lips would follow neither.
        self.points[MOBILE] += LIP_SIDE[:, None] * (_LIP_CLEARANCE * 2**self.level * face.axes[:, 1])
        seen = face.facing(self.points[: _SKULL.start]) > _IN_VIEW
        self.points[:, :2] += self.centre
        self.weight[_FACE], self.mobile[MOBILE] = seen[_FACE], seen[MOBILE]
        # The side of the head comes into view, and keeps the track, as the face turns away.
        self.weight[_SKULL] = skull @ face.axes[:, 2] > _BEHIND_FACE
        self._cover.hand_on(*old, self.points, self.weight > 0)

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
        self.points[_SKULL] = SKULL_RADIUS * self.width * _SKULL_DOME + (*detection.between_ears, depth)
        self.points[_FACE] = _FACE_RADIUS * self.width * _FACE_DOME + (*detection.middle, depth)
        self._weigh_as_ball(old)

    def _weigh_as_ball(self, old: tuple[Array, Array]) -> None:
        # What keeps the mesh off the face may be a hand, so the skull counts for more.
        self.weight[_SKULL], self.weight[_FACE][::2], self.trust[:] = 1, _BARE_FACE_WEIGHT, 1
        self._cover.hand_on(*old, self.points, self.weight > 0)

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
        share = covered / int(np.count_nonzero(np.logical_or(self._cover.patches, self.weight)))
        # A fast cover takes patches before they can be known for covered.
        return max(share, 1 - self.support) if share > _HINT else share

    def _clear(self, centre: Array, width: float) -> tuple[Array, Array]:
        """Gives the old patches' places, and which of them held."""
        old = self.points.copy(), self._holding.copy()
        self.centre, self.width = centre.copy(), width
        self.weight[:] = self._slip[:] = self.mobile[:] = self._holding[:] = False
        self.usual *= _CARRIED_OVER
        return old

    def accept(self, fit: Fit, interval: float) -> None:
        """Move with the head, and lose those that did not."""
        shift, turn = fit.motion[SHIFT], fit.motion[TURN]
        self.usual, self.velocity = max(fit.held, self.usual), shift / interval
        self.support, self.points = fit.held / self.usual, fit.points
        self.centre, self.width = self.centre + shift, self.width * math.exp(fit.motion[GROWTH])
        self._pace = math.hypot(
            math.hypot(*shift.tolist()) / self.width, math.hypot(*turn.tolist()) * WIDTHS_PER_RADIAN
        )
        self._slip += fit.stray
        state = self.weight, self.trust, self._holding, self._slip
        lost = _wear(*state, fit.likeness, fit.agreement, self.width, interval)
        if self._pace < _QUIET:
            self._cover.patches |= lost
        self._cover.lift(shift, self.width, self._slip, self._holding)

    def lose(self) -> None:
        """A head that is lost while it hardly moves was covered."""
        if self._pace < _QUIET / 2:
            self._cover.patches |= self.weight > 0

    @property
    def covered(self) -> Array:
        return self._cover.patches

    @property
    def is_shaped(self) -> bool:
        """Whether they have the depths of a mesh, and not of a ball."""
        return self._face is not None

    @property
    def level(self) -> int:
        """The level of the pyramid on which they are matched."""
        return max(int(math.log2(self.width / _WORKING_WIDTH)), 0)


@compiled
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
    lost = np.zeros(COUNT, np.bool_)
    for n in range(COUNT):
        if (holding[n] and likeness[n] < 0) or slip[n, 0] ** 2 + slip[n, 1] ** 2 > (_SLIP * width) ** 2:
            lost[n], weight[n], trust[n] = weight[n] > 0, 0, _DISTRUSTED
        holding[n] = likeness[n] > GOOD_MATCH and weight[n] > 0
        if likeness[n] > 0:
            trust[n] += min(interval / _MEMORY, 0.5) * (agreement[n] - trust[n])
    return lost
