"""What a face looks like, coarsely: enough to tell two or three people in one recording apart."""

from __future__ import annotations

import dataclasses
import math

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh.face import Face
from hmstore.tracking.video import Frame


class Looks:
    """For each direction in which a face was turned, the sum of its thumbnails and their number."""

    def __init__(self) -> None:
        self._views: dict[tuple[int, int], tuple[Array, int]] = {}

    def add(self, frame: Frame, face: Face) -> None:
        window = dataclasses.replace(face.window, side=0.8 * face.window.side)
        # A face that the picture's edge cuts looks like nobody.
        (height, width), reach = frame.luma.shape, 0.4 * window.side
        if not (reach < window.x < width - reach and reach < window.y < height - reach):
            return
        crop = cv2.resize(frame.rgb(window.matrix(48), 48), (16, 16), interpolation=cv2.INTER_AREA)
        colours = crop.reshape(-1, 3).astype("f4")
        x, y = (round(part) for part in 4 * face.axes[:2, 2])
        self._add((x, y), _unit((colours - colours.mean(axis=0)).ravel()), 1)

    def merge(self, other: Looks) -> None:
        for view, (total, count) in other._views.items():
            self._add(view, total, count)

    def _add(self, view: tuple[int, int], total: Array, count: int) -> None:
        old_total, old_count = self._views.get(view, (0, 0))
        self._views[view] = total + old_total, count + old_count

    def difference(self, other: Looks) -> float | None:
        """Under 0.5 for one face and over 1 for two, as a rule; None if they were never seen from one side.

        The unit grows with how much each face's own looks vary, as they do with expression and light.
        """
        pairs = [(a, b) for a in self._views for b in other._views if math.dist(a, b) < 1.5]
        if not pairs:
            return None
        # The further a face is turned, the more of its thumbnail is background, and the less it tells.
        distance = min(
            (1 - _unit(self._views[a][0]) @ _unit(other._views[b][0])) / (1 + (math.hypot(*a) / 2.5) ** 2)
            for a, b in pairs
        )
        difference = float(distance) / min(0.14 + 4 * max(self._spread, other._spread), 0.55)
        # Neighbouring views can show that two faces are one, but only the same view that they are two.
        return difference if difference < 1 or any(a == b for a, b in pairs) else None

    @property
    def _spread(self) -> float:
        totals, counts = zip(*self._views.values(), strict=True)
        return float(1 - np.linalg.norm(totals, axis=1).sum() / sum(counts))


def _unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-6))
