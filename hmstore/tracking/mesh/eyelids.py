"""Measure the gap between the eyelids.

Flow cannot follow a lid, which covers the eye in a frame or two, and the mesh looks too seldom. A network
can, but is too slow for every frame. So it is run on an eye only when the eye looks different.
"""

from __future__ import annotations

import math

import numba
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh import view
from hmstore.tracking.mesh.face import BESIDE_EYES, UPPER_LIDS
from hmstore.tracking.mesh.flow import Patches
from hmstore.tracking.mesh.networks import Networks, Window
from hmstore.tracking.video import Pyramid

# The side of the network's crop, over the distance between the points beyond the eye's corners.
_CROP = 2.0
# A glimpse of an eye has so many cells to a face width, and so many rows and columns: too few to take in
# the brow or the rim of a pair of glasses.
_CELLS, _ROWS, _COLUMNS = 70, 6, 12
# The eye's place is not exact, so glimpses are compared at shifts of up to so many cells.
_PLAY = 1
# An eye has changed once its last reading's glimpse leaves this share of the variance unexplained, beyond
# a variance that is noise.
_CHANGE, _NOISE = 0.07, 0.15
# Lids that have moved by so many face widths are read again, however alike they look, to see where they stop.
_MOVING = 0.006
# An eye is read until it is so many degrees past hidden, since the angle is not final yet.
_MARGIN = 5.0
_LAST_READ = float(view.HIDDEN_BEYOND[UPPER_LIDS].max()) + _MARGIN
# Seen along the face, at under this share of their height, the lids cannot be told apart.
_LEAST_HEIGHT = 0.4


class Eyelids:
    """The two eyes of one head."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._gaps = np.full(UPPER_LIDS.shape, np.nan)
        # A blank glimpse is like no eye, so the first is always read.
        self._glimpses = np.zeros((2, _ROWS, _COLUMNS))
        self._moving = [False, False]

    def gaps(self, picture: Pyramid, patches: Patches, axes: Array) -> Array:
        """Each eye's outer and inner gap, in face widths as seen from the front; NaN if it is out of view."""
        (_, down_x, _), (_, down_y, _), (aside, _, ahead) = axes.tolist()
        height, roll = math.hypot(down_x, down_y), math.atan2(-down_x, down_y)
        azimuth, cell = math.degrees(math.atan2(-aside, ahead)), patches.width / _CELLS
        level = max(round(math.log2(cell)), 0)
        for eye, (outer, inner) in enumerate(patches.rigid[BESIDE_EYES].tolist()):
            if (azimuth, -azimuth)[eye] > _LAST_READ or height < _LEAST_HEIGHT:
                self._gaps[eye], self._glimpses[eye] = np.nan, 0
                continue
            x, y = (outer[0] + inner[0]) / 2, (outer[1] + inner[1]) / 2
            if self._moving[eye]:
                self._glimpses[eye] = 0
            if _renew(self._glimpses[eye], picture[level], 2.0**level, x, y, cell, roll):
                window = Window(x, y, _CROP * math.dist(outer, inner), roll)
                pixels = self._networks.eye(picture.frame, window, mirrored=eye == 1)
                gaps = pixels / (patches.width * height)
                self._moving[eye] = abs((gaps - self._gaps[eye]).mean()) > _MOVING
                self._gaps[eye] = gaps
        return self._gaps


@numba.njit(forceinline=True)
def _glimpse(image: Array, x: float, y: float, cell: float, roll: float) -> Array:
    """The picture around a point, with room to shift. Beyond its edge, the edge goes on."""
    glimpse = np.empty((_ROWS + 2 * _PLAY, _COLUMNS + 2 * _PLAY))
    cos, sin = cell * math.cos(roll), cell * math.sin(roll)
    for row in range(glimpse.shape[0]):
        for column in range(glimpse.shape[1]):
            across, down = column - (glimpse.shape[1] - 1) / 2, row - (glimpse.shape[0] - 1) / 2
            u = min(max(x + cos * across - sin * down, 0), image.shape[1] - 2)
            v = min(max(y + sin * across + cos * down, 0), image.shape[0] - 2)
            left, top = int(u), int(v)
            a, b = u - left, v - top
            upper = (1 - a) * image[top, left] + a * image[top, left + 1]
            lower = (1 - a) * image[top + 1, left] + a * image[top + 1, left + 1]
            glimpse[row, column] = (1 - b) * upper + b * lower
    return glimpse


@numba.njit(forceinline=True)
def _alike(known: Array, glimpse: Array, top: int, left: int) -> bool:
    """Whether a part of a glimpse is the known one, but for brightness, contrast and noise."""
    a = b = aa = ab = bb = 0.0
    for row in range(_ROWS):
        for column in range(_COLUMNS):
            old, new = known[row, column], glimpse[top + row, left + column]
            a, b, aa, ab, bb = a + old, b + new, aa + old * old, ab + old * new, bb + new * new
    aa, ab, bb = aa - a * a / known.size, ab - a * b / known.size, bb - b * b / known.size
    return aa > 0 and bb - ab * abs(ab) / aa < _CHANGE * bb + _NOISE * known.size


@numba.njit(cache=True, nogil=True)
def _renew(known: Array, image: Array, scale: float, x: float, y: float, cell: float, roll: float) -> bool:
    """Say whether the eye at a point has changed from its `known` glimpse, and if so keep the new one."""
    glimpse = _glimpse(image, x / scale, y / scale, cell / scale, roll)
    for top in range(2 * _PLAY + 1):
        for left in range(2 * _PLAY + 1):
            if _alike(known, glimpse, top, left):
                return False
    for row in range(_ROWS):
        for column in range(_COLUMNS):
            known[row, column] = glimpse[_PLAY + row, _PLAY + column]
    return True
