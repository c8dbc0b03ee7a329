"""What the mesh's 468 points mean: which are rigid, which are the landmarks, and the face's own axes.

The axes are those of the picture when the face looks at the camera: x right, y down, z away.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from hmstore import ops
from hmstore.schema import Array
from hmstore.tracking.mesh.networks import CROP, Window


def _points(numbers: str) -> Array:
    return np.array(numbers.split(), dtype=np.intp)


# Points over bone, which speech hardly moves. Those of the two sides mirror each other in order.
_LEFT = _points(
    "234 127 162 21 54 103 67 109 108 69 104 68 71 139 143 227 137 116 117 118 119 123 50 101 36 47 142 "
    "209 49 220 134 236 188 193 243 130 31 230 98 239 124 221 55 65 53"
)
_RIGHT = _points(
    "454 356 389 251 284 332 297 338 337 299 333 298 301 368 372 447 366 345 346 347 348 352 280 330 266 277 "
    "371 429 279 440 363 456 412 417 463 359 261 450 327 459 353 441 285 295 283"
)
_MIDDLE = _points("10 151 9 8 168 6 197 195 5 4 1 2")
RIGID = np.concatenate([_LEFT, _RIGHT, _MIDDLE])

#: The inner 49 of the usual 68 points: brows, nose, eyes, outer lips and inner lips.
LANDMARKS = _points(
    "70 63 105 66 107 336 296 334 293 300  168 197 5 4 98 97 2 326 327  "
    "33 160 158 133 153 144 362 385 387 263 373 380  "
    "61 39 37 0 267 269 291 405 314 17 84 181  "
    "82 13 312 317 14 87"
)

MOUTH = slice(31, None)
#: For each landmark, which way and how far its patch is moved clear of the lips' parting. The lower lip
#: rolls and stretches as the mouth opens, so the patches of its outer edge lie wholly below it.
LIP_SIDE = np.repeat([0, -1, 0, 2.5, -1, 1], [32, 5, 1, 5, 3, 3])
LOWER_LIP = LIP_SIDE > 0
#: The lids' landmarks: for the eye on the left and that on the right, the outer one and the inner.
UPPER_LIDS, LOWER_LIDS = np.array([[20, 21], [27, 26]]), np.array([[24, 23], [29, 30]])
EYES = np.arange(19, 31).reshape(2, -1)
#: For each landmark, its like on the other side of the face.
MIRROR = ops.mirror_images(range(len(LANDMARKS)))
#: The two landmarks beside each one on its brow, lid, lip or line of the nose. At an end, both are the same.
NEIGHBOURS = _points(
    "1 0 1 2 3 6 5 6 7 8  11 10 11 12 15 14 15 16 17  24 19 20 21 22 23 30 25 26 27 28 29  "
    "42 31 32 33 34 35 36 37 38 39 40 41  31 43 44 37 46 47  "
    "1 2 3 4 3 6 7 8 9 8  11 12 13 12 15 16 17 18 17  20 21 22 23 24 19 26 27 28 29 30 25  "
    "32 33 34 35 36 37 38 39 40 41 42 31  44 45 37 47 48 31"
).reshape(2, -1)
#: The corners of the eyes and of the mouth.
CORNERS = _points("19 22 25 28 31 37")
#: Among the rigid points, those just beyond the outer and the inner corner of each eye.
BESIDE_EYES = np.array([[RIGID.tolist().index(n) for n in eye] for eye in ((130, 243), (359, 463))])

#: The network's log odds of a face, above which it is not mistaken about there being one.
SURE = 5.0
#: And above which the face is in plain view, with little or nothing before it.
PLAIN = 15.0
#: A mesh's height over its width is too small by this share of the squared sine of the yaw.
SQUASH = 0.22
#: Turning by a radian moves a face by about so many of its widths.
WIDTHS_PER_RADIAN = 0.5
#: The skull as a ball, in face widths from the face's centre along its axes.
SKULL_CENTRE, SKULL_RADIUS = np.array([0, -0.2, 0.55]), 0.58

_CHEEKS, _FOREHEAD, _NOSE_BASE = (234, 454), 10, 2
# The weights of the rigid points in the line from the left side to the right, and in their mean.
_ACROSS_AND_MEAN = np.array(
    [np.repeat([-1, 1, 0], [len(_LEFT), len(_RIGHT), len(_MIDDLE)]), np.full(len(RIGID), 1 / len(RIGID))]
)
# In a face that looks at the camera, with the top of the forehead plumb over the chin, the line from the
# forehead to the base of the nose leans forward by 9 degrees.
_UPRIGHT = cv2.Rodrigues(np.radians([9.0, 0, 0]))[0]
# From the mean of the rigid points to the mean of all points when the mouth is shut, in face widths.
_TO_CENTRE = np.array([0, 0.215, -0.045])
# The head as an egg: its centre from the face's, in face widths, and how fast its surface turns on each axis.
_EGG_CENTRE, _EGG_CURVE = np.array([0, 0, 0.4]), np.array([1.2, 0.6, 1])


@dataclass(frozen=True)
class Face:
    """A mesh in pixels, with its centre, its width from cheek to cheek, and its axes as columns."""

    mesh: Array
    centre: Array
    width: float
    axes: Array
    odds: float

    @classmethod
    def of(cls, mesh: Array, odds: float) -> Face:
        across, mean = _ACROSS_AND_MEAN @ mesh.take(RIGID, axis=0)
        across = _unit(across)
        down = mesh[_NOSE_BASE] - mesh[_FOREHEAD]
        down = _unit(down - (down @ across) * across)
        (a, b, c), (d, e, f) = across.tolist(), down.tolist()
        axes = np.array([across, down, (b * f - c * e, c * d - a * f, a * e - b * d)]).T @ _UPRIGHT
        width = math.dist(*mesh.take(_CHEEKS, axis=0).tolist())
        return cls(mesh, mean + width * axes @ _TO_CENTRE, width, axes, odds)

    @functools.cached_property
    def window(self) -> Window:
        """The crop that the network was trained on: level with the eyes, with a quarter's margin."""
        x, y = self.axes[0, 0] + self.axes[1, 1] / 2, self.axes[1, 0] - self.axes[0, 1] / 2
        level = np.array([[x, y], [-y, x]]) / math.hypot(x, y)
        flat = level @ self.mesh[:, :2].T
        low, high = flat.min(axis=1), flat.max(axis=1)
        middle = (low + high) / 2 @ level
        return Window(middle[0], middle[1], CROP * (high - low).max(), math.atan2(y, x))

    def carried(self, centre: Array, width: float) -> Window:
        """The crop once the face has moved to this centre and grown to this width."""
        window, (dx, dy) = self.window, centre - self.centre[:2]
        return Window(window.x + dx, window.y + dy, window.side * width / self.width, window.roll)

    def moved_onto(self, rigid: Array) -> Face:
        """The face whose rigid points are these, which must be its own but for a turn, a shift and a size."""
        whole = np.column_stack([self.mesh, np.ones(len(self.mesh))])
        return Face.of(whole @ np.linalg.lstsq(whole[RIGID], rigid, rcond=None)[0], self.odds)

    def facing(self, points: Array) -> Array:
        """How squarely an egg-shaped head faces the camera, from 1 to -1, at points given from its centre."""
        outward = (points @ self.axes / self.width - _EGG_CENTRE) * _EGG_CURVE
        return np.asarray(-(outward @ self.axes[2]) / np.linalg.norm(outward, axis=1))


def _unit(vector: Array) -> Array:
    return vector / math.hypot(*vector.tolist())
