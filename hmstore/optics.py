"""How a head shows in a picture: the lens makes it seem to turn as it crosses, and gives it a width."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from hmstore.schema import Array

#: Degrees across the picture's longer side, where none are given. The error of a wrong guess goes with
#: tan(fov / 2), and this lies about midway between a zoomed camcorder's 20 degrees and a webcam's 75.
USUAL_FOV = 50.0
#: The attribute in which a track lists its people's `Zero`s, end to end so that netCDF can hold them.
ZEROS = "pose_zeros"
#: Likewise, the widths of which each `face_width` is the median: the person's place, seconds, pixels, count.
SIGHTINGS = "width_sightings"
#: A face that is so many times larger or smaller in one file was filmed from elsewhere, or with other zoom.
_ZOOMED = 1.1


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
        places, usual = places - aim[:, :2], usual_place(places, aim)
        turns = self.towards(usual).inv() * self.towards(np.where(np.isnan(places), usual, places))
        return np.asarray(
            (turns * scipy.spatial.transform.Rotation.from_rotvec(aim * [0, 0, -1])).as_matrix()
        )

    def towards(self, places: Array) -> scipy.spatial.transform.Rotation:
        """The shortest turns from the optical axis to the lines of sight through these pixels."""
        per_pixel = math.tan(math.radians(self.fov / 2)) / (self.size[0] / 2)
        x, y = ((places - np.divide(self.size, 2)) * per_pixel).T
        return scipy.spatial.transform.Rotation.from_quat(
            np.stack([-y, x, 0 * x, 1 + np.sqrt(1 + x**2 + y**2)], axis=-1)
        )


class Zero(NamedTuple):
    """The zero of a track's `pose`: the line to a place in a picture, and the axes of a neutral face."""

    x: float
    y: float
    width: float
    height: float
    fov: float
    #: The rotation vector that lays the neutral face of the video's first track over this one's.
    about_x: float = 0.0
    about_y: float = 0.0
    about_z: float = 0.0

    def at(self, place: Array) -> Zero:
        return self._replace(x=float(place[0]), y=float(place[1]))

    def turns_to(self, other: Zero) -> tuple[Array, Array]:
        """The matrices before and after a rotation that give it another zero in the same video."""
        return (other._sight().inv() * self._sight()).as_matrix(), self._axes().T @ other._axes()

    def _sight(self) -> scipy.spatial.transform.Rotation:
        return Lens((round(self.width), round(self.height)), self.fov).towards(np.array([self.x, self.y]))

    def _axes(self) -> Array:
        vector = [self.about_x, self.about_y, self.about_z]
        return np.asarray(scipy.spatial.transform.Rotation.from_rotvec(vector).as_matrix())


def centres(boxes: Array) -> Array:
    return np.asarray((boxes[:, :2] + boxes[:, 2:]) / 2)


def usual_place(places: Array, aim: Array) -> Array:
    return np.asarray(np.nanmedian(places - aim[:, :2], axis=0))


def angles(rotations: Array) -> Array:
    """Pitch, yaw and roll in degrees, such that R = Rx(-pitch) Ry(yaw) Rz(roll)."""
    pitch = np.arctan2(rotations[..., 1, 2], rotations[..., 2, 2])
    yaw = np.arcsin(rotations[..., 0, 2].clip(-1, 1))
    roll = np.arctan2(-rotations[..., 0, 1], rotations[..., 0, 0])
    return np.asarray(np.degrees(np.stack([pitch, yaw, roll], axis=-1)))


def rotations(pose: Array) -> Array:
    """The matrices that `angles` gives these frames for; NaN where an angle is missing."""
    known, matrices = np.isfinite(pose).all(axis=1), np.full((len(pose), 3, 3), np.nan)
    if known.any():
        turns = scipy.spatial.transform.Rotation.from_euler("XYZ", pose[known] * [-1, 1, 1], degrees=True)
        matrices[known] = turns.as_matrix()
    return matrices


def shared_widths(widths: Array, weights: list[int]) -> tuple[float, Array]:
    """The median of a face's widths in several files, and each file's once those of like zoom share it."""
    median = weighted_median(widths, weights)
    return median, np.where((widths / median > 1 / _ZOOMED) & (widths / median < _ZOOMED), median, widths)


def weighted_median(values: ArrayLike, weights: list[int]) -> float:
    return float(np.quantile(np.asarray(values), 0.5, weights=weights, method="inverted_cdf"))
