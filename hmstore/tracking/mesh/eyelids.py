"""Measure the gap between the eyelids.

Flow cannot follow a lid, which covers the eye in a frame or two, and the mesh looks too seldom. A network
can, but is too slow for every frame. So it reads an eye only when a glimpse of it shows that it has changed.
"""

from __future__ import annotations

import math

import numba
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.kernels import compiled
from hmstore.tracking.mesh import view
from hmstore.tracking.mesh.face import BESIDE_EYES, UPPER_LIDS
from hmstore.tracking.mesh.networks import Networks, Window
from hmstore.tracking.mesh.patches import Patches
from hmstore.tracking.video import Pyramid

# The side of the network's crop, over the distance between the points beside the eye.
_CROP = 2.0
# A glimpse has so many cells to a face width, and so many rows and columns: too few to take in the brow or
# the rim of a pair of glasses. The eye's place is not exact, so it is compared at shifts of a cell.
_CELLS, _ROWS, _COLUMNS = 70, 8, 14
# A glimpse that is so many cells from where the mesh now has the eye does not show its blinks.
_ASTRAY = _ROWS / 2
# An eye is read once so much of its glimpse has changed: while lids are moving, to see where they stop; if
# the log of its openness has changed by so much too; and in any case.
_CHANGE_IF_MOVING, _CHANGE, _OPENING, _ANY_CHANGE = 0.02, 0.05, 0.25, 0.4
# Lids are moving if their last reading changed by so many face widths, and is at most so many seconds old.
_MOVING, _JUST = 0.007, 0.15
# A variance of brightness, and a size of edge, that are only noise.
_NOISE, _FAINT = 0.15, 0.3
# An eye is read until it is so many degrees past hidden, since the angle is not final yet.
_MARGIN = 2.0
_LAST_READ = float(view.HIDDEN_BEYOND[UPPER_LIDS].max()) + _MARGIN
# Seen along the face, at under this share of their height, the lids cannot be told apart.
_LEAST_HEIGHT = 0.4


class Eyelids:
    """The two eyes of one head."""

    def __init__(self, networks: Networks) -> None:
        self._networks, self._moved = networks, [-math.inf, -math.inf]
        self._gaps = np.full(UPPER_LIDS.shape, np.nan)
        # Each eye at its last reading. No eye is like a blank, so the first is always read.
        self._glimpses = np.zeros((2, _ROWS, _COLUMNS))
        # The way from each eye's place by the latest mesh to where flow has carried that of its last reading.
        self._offsets = [(0.0, 0.0), (0.0, 0.0)]

    def keep_places(self, old: Array, new: Array) -> None:
        """A new mesh moves the rigid points by its own jitter, which must not pass for a change in an eye."""
        jumps = (old - new).take(BESIDE_EYES, axis=0)[..., :2].sum(axis=1) / 2
        self._offsets = np.add(self._offsets, jumps).tolist()

    def gaps(self, picture: Pyramid, patches: Patches, axes: Array) -> Array:
        """Each eye's outer and inner gap, in face widths as seen from the front; NaN if it is turned away."""
        (_, down_x, _), (_, down_y, _), (aside, _, ahead) = axes.tolist()
        height, roll = math.hypot(down_x, down_y), math.atan2(-down_x, down_y)
        azimuth, cell = math.degrees(math.atan2(-aside, ahead)), patches.width / _CELLS
        level, time = max(round(math.log2(cell)), 0), picture.frame.time
        image, scale = picture[level], 2**level
        for eye, (outer, inner) in enumerate(patches.rigid.take(BESIDE_EYES, axis=0).tolist()):
            turned_away = azimuth if eye == 0 else -azimuth
            if turned_away > _LAST_READ or height < _LEAST_HEIGHT:
                self._gaps[eye], self._glimpses[eye] = np.nan, 0
                continue
            x, y = (outer[0] + inner[0]) / 2, (outer[1] + inner[1]) / 2
            (dx, dy), moving = self._offsets[eye], time - max(self._moved) < _JUST
            carried = (x + dx) / scale, (y + dy) / scale
            astray = math.hypot(dx, dy) > _ASTRAY * cell
            if astray or _has_changed(self._glimpses[eye], image, *carried, cell / scale, roll, moving):
                self._glimpses[eye] = _glimpse(image, x / scale, y / scale, cell / scale, roll)
                self._offsets[eye] = 0, 0
                window = Window(x, y, _CROP * math.dist(outer, inner), roll)
                gaps = self._networks.eye(picture.frame, window, mirrored=eye == 1) / (patches.width * height)
                self._moved[eye] = time if abs((gaps - self._gaps[eye]).mean()) > _MOVING else -math.inf
                self._gaps[eye] = gaps
        return self._gaps


@compiled
def _glimpse(image: Array, x: float, y: float, cell: float, roll: float) -> Array:
    """The picture around a point. Beyond its edge, the edge goes on."""
    glimpse = np.empty((_ROWS, _COLUMNS))
    cos, sin = cell * math.cos(roll), cell * math.sin(roll)
    for row in range(_ROWS):
        for column in range(_COLUMNS):
            across, down = column - (_COLUMNS - 1) / 2, row - (_ROWS - 1) / 2
            u = min(max(x + cos * across - sin * down, 0), image.shape[1] - 2)
            v = min(max(y + sin * across + cos * down, 0), image.shape[0] - 2)
            left, top = int(u), int(v)
            a, b = u - left, v - top
            upper = (1 - a) * image[top, left] + a * image[top, left + 1]
            lower = (1 - a) * image[top + 1, left] + a * image[top + 1, left + 1]
            glimpse[row, column] = (1 - b) * upper + b * lower
    return glimpse


@numba.njit(forceinline=True)
def _change(known: Array, glimpse: Array, down: int, across: int) -> float:
    """The variance of the difference between two glimpses at a shift, over their own, beyond noise."""
    a = b = squares = products = 0.0
    for row in range(1, _ROWS - 1):
        for column in range(1, _COLUMNS - 1):
            old, new = known[row, column], glimpse[row + down, column + across]
            a, b, squares, products = a + old, b + new, squares + old * old + new * new, products + old * new
    count = (_ROWS - 2) * (_COLUMNS - 2)
    squares, products = squares - (a * a + b * b) / count, products - a * b / count
    return 2 * (squares - 2 * products - _NOISE * count) / (squares + _NOISE * count)


@numba.njit(forceinline=True)
def _openness(glimpse: Array) -> float:
    """The log of the strength of upright edges. The iris has them, and the lashes of a shut eye lie flat."""
    light = x = y = xx = yy = 0.0
    for row in range(2, _ROWS - 2):
        for column in range(3, _COLUMNS - 3):
            dx = glimpse[row, column + 1] - glimpse[row, column - 1]
            dy = glimpse[row + 1, column] - glimpse[row - 1, column]
            light, x, y, xx, yy = light + glimpse[row, column], x + dx, y + dy, xx + dx * dx, yy + dy * dy
    count = (_ROWS - 4) * (_COLUMNS - 6)
    upright = math.sqrt(abs(xx - x * x / count) / count) + _FAINT
    flat = math.sqrt(abs(yy - y * y / count) / count) + _FAINT
    return math.log(upright / math.sqrt(flat * (light / count + _FAINT)))


@compiled
def _has_changed(
    known: Array, image: Array, x: float, y: float, cell: float, roll: float, moving: bool
) -> bool:
    """Whether the eye at a point has changed from its `known` glimpse."""
    glimpse, least = _glimpse(image, x, y, cell, roll), _ANY_CHANGE
    if moving:
        least = _CHANGE_IF_MOVING
    elif abs(_openness(glimpse) - _openness(known)) > _OPENING:
        least = _CHANGE
    for down in range(-1, 2):
        for across in range(-1, 2):
            if _change(known, glimpse, down, across) < least:
                return False
    return True
