"""What a face looks like, coarsely: enough to tell the few people in one recording apart."""

from __future__ import annotations

import math

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.video import Frame

#: Two appearances differ by less than this if they are of one face, and by more than that if of two.
SAME_FACE, OTHER_FACE = 0.5, 1.0
#: One face seldom differs from itself by this much, even under a hat or from a slightly other side.
STRANGER = 1.5

#: A thumbnail is cut at one size, and averaged down to the other.
CUT, _SIDE = 48, 16
#: Views are told apart in so many steps from frontal to profile, and compared with those within so many.
VIEWS, _NEIGHBOURING = 4, 1.5
# At so many steps from frontal, a difference counts half.
_HALF_TELLING = 2.5
# The unit of a difference: its least, its growth with a face's own spread, and its most.
_LEAST_UNIT, _PER_SPREAD, _MOST_UNIT = 0.14, 4, 0.55


class Appearance:
    """For each direction in which a face was turned, the sum of its thumbnails and their number."""

    def __init__(self) -> None:
        self._views: dict[tuple[int, int], tuple[Array, int]] = {}

    def add_thumbnail(self, picture: Array, view: tuple[int, int] = (0, 0)) -> None:
        colours = picture.reshape(-1, 3).astype("f4")
        self._add(view, _unit((colours - colours.mean(axis=0)).ravel()), 1)

    @property
    def thumbnails(self) -> int:
        return sum(count for _, count in self._views.values())

    def mirrored(self) -> Appearance:
        image = Appearance()
        for (x, y), (total, count) in self._views.items():
            image._add((-x, y), total.reshape(_SIDE, _SIDE, 3)[:, ::-1].ravel(), count)
        return image

    def merge(self, other: Appearance) -> None:
        for view, (total, count) in other._views.items():
            self._add(view, total, count)

    def _add(self, view: tuple[int, int], total: Array, count: int) -> None:
        old_total, old_count = self._views.get(view, (0, 0))
        self._views[view] = total + old_total, count + old_count

    def difference(self, other: Appearance) -> float | None:
        """How unlike two faces are, or None if they were never seen from one side.

        The unit grows with how much each face's own looks vary, as they do with expression and light.
        """
        pairs = [(a, b) for a in self._views for b in other._views if math.dist(a, b) < _NEIGHBOURING]
        if not pairs:
            return None
        # The further a face is turned, the more of its thumbnail is background, and the less it tells.
        distance = min(
            (1 - _unit(self._views[a][0]) @ _unit(other._views[b][0]))
            / (1 + (math.hypot(*a) / _HALF_TELLING) ** 2)
            for a, b in pairs
        )
        unit = min(_LEAST_UNIT + _PER_SPREAD * max(self._spread, other._spread), _MOST_UNIT)
        difference = float(distance) / unit
        # It takes more for neighbouring views than for the same view to show that two faces are two.
        doubtful = OTHER_FACE < difference < STRANGER and not any(a == b for a, b in pairs)
        return None if doubtful else difference

    @property
    def _spread(self) -> float:
        totals, counts = zip(*self._views.values(), strict=True)
        return float(1 - np.linalg.norm(totals, axis=1).sum() / sum(counts))


def thumbnail(frame: Frame, matrix: Array) -> Array:
    """A face in few pixels. `matrix` leads from a square of side `CUT` to the picture."""
    return cv2.resize(frame.rgb(matrix, CUT), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-6))
