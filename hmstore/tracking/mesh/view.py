"""What the angle of view does to the landmarks: it hides some, and it foreshortens the moves of all.

Rotations take the face's axes to the camera's, so their last row is the line of sight in the face's axes.
"""

from __future__ import annotations

import numpy as np
import scipy

from hmstore.schema import Array
from hmstore.tracking.mesh.face import MIRROR

# For the landmarks on the left of the picture, in degrees, from the median mesh of frontal faces: how far
# the skin faces to the side, and the turn at which it goes behind the nose or the face's own curve.
_LEFT = {
    0: (45, 35), 1: (45, 55), 2: (35, 65), 3: (20, 80), 4: (10, 90),
    14: (35, 40), 15: (35, 50),
    19: (35, 45), 20: (20, 50), 21: (0, 50), 22: (15, 35), 23: (0, 50), 24: (20, 50),
    31: (30, 45), 32: (30, 70), 33: (15, 85), 41: (15, 85), 42: (30, 70), 43: (10, 80), 48: (10, 80),
}  # fmt: skip
_HALF = np.array([_LEFT.get(n, (0, 0)) for n in range(len(MIRROR))], np.float32)
_LEAN, _LIMIT = (_HALF[MIRROR] - _HALF).T
# Toward profile the mesh falls behind: turns of so many degrees read as so many.
_TRUE, _READ = (0, 30, 90), (0, 30, 60)

#: For each landmark, the degrees that the head reads as having turned its side away when it is hidden.
HIDDEN_BEYOND = np.where(_LIMIT, np.interp(abs(_LIMIT), _TRUE, _READ), np.inf)
#: Along the skin, a landmark's depth grows by so much with its x.
SLOPE = np.tan(np.radians(_LEAN))
_INWARD = np.array([-np.sin(np.radians(_LEAN)), np.zeros_like(_LEAN), np.cos(np.radians(_LEAN))])
# A landmark moves along the skin, and out of it by about this share of that.
_OUTWARD = 0.4
# A hidden landmark is back once the head has turned back by so many degrees.
_HYSTERESIS = 3.0


def hidden(rotations: Array) -> Array:
    """(frame, landmark): whether the turn of the head hides a landmark."""
    yaw = np.degrees(np.arctan2(rotations[:, 2, :1], rotations[:, 2, 2:])).astype("f4")
    surely, maybe = (
        np.where(_LIMIT > 0, yaw > limit, yaw < -limit)
        for limit in (HIDDEN_BEYOND, HIDDEN_BEYOND - _HYSTERESIS)
    )
    return np.asarray(scipy.ndimage.binary_propagation(surely, np.ones((3, 1), bool), maybe))


def facing(rotations: Array) -> Array:
    """(frame, landmark): the cosine between the line of sight and the skin's normal."""
    return np.asarray(rotations[:, 2] @ _INWARD)


def frontal(moves: Array, rotations: Array) -> Array:
    """Moves in the picture, (frame, landmark, 2), as a camera in front of the face would have seen them.

    The picture says nothing of a move along the line of sight. It is taken to be what keeps the landmark
    on the skin, though less so at a grazing view, where that would magnify noise.
    """
    inward = moves[..., 0] * (rotations[:, 0] @ _INWARD) + moves[..., 1] * (rotations[:, 1] @ _INWARD)
    cosine = facing(rotations)
    unseen = -inward * cosine / (cosine**2 + _OUTWARD**2 / (1 - _OUTWARD**2))
    return np.asarray(np.dstack([moves, unseen]) @ rotations[..., :2])
