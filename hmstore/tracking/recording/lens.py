"""The camera's lens, which makes a head that crosses the picture seem to turn."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy

from hmstore.schema import Array

#: Degrees across the picture's longer side, where none are given. The error of a wrong guess goes with
#: tan(fov / 2), and this lies about midway between a zoomed camcorder's 20 degrees and a webcam's 75.
USUAL_FOV = 50.0


@dataclass(frozen=True)
class Lens:
    """A picture's width and height in pixels, and its horizontal field of view in degrees; 0 is far away."""

    size: tuple[int, int]
    fov: float

    @classmethod
    def of(cls, size: tuple[int, int], fov: float | None) -> Lens:
        if fov is None:
            # A phone has the same lens whichever way it is held.
            half = math.atan(math.tan(math.radians(USUAL_FOV / 2)) * size[0] / max(size))
            fov = round(2 * math.degrees(half), 1)
        return cls(size, fov)

    def sight(self, places: Array, aim: Array) -> Array:
        """For each of a head's places, the matrix from the axes of that line of sight to the usual one's.

        `aim` is what the camera's own movement has added to the place, in x and y, and to the roll.
        """
        places = places - aim[:, :2]
        usual = np.nanmedian(places, axis=0)
        turns = self._towards(usual).inv() * self._towards(np.where(np.isnan(places), usual, places))
        return np.asarray(
            (turns * scipy.spatial.transform.Rotation.from_rotvec(aim * [0, 0, -1])).as_matrix()
        )

    def _towards(self, places: Array) -> scipy.spatial.transform.Rotation:
        """The shortest turns from the optical axis to the lines of sight through these pixels."""
        per_pixel = math.tan(math.radians(self.fov / 2)) / (self.size[0] / 2)
        x, y = ((places - np.divide(self.size, 2)) * per_pixel).T
        return scipy.spatial.transform.Rotation.from_quat(
            np.stack([-y, x, 0 * x, 1 + np.sqrt(1 + x**2 + y**2)], axis=-1)
        )
