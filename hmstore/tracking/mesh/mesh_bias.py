"""Take the angle of view out of the mesh's landmarks.

The mesh network guesses at what it cannot see. Of a face that is turned it makes one that is too wide,
and whose nose and mouth are off the middle.
"""

from __future__ import annotations

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh.face import MIRROR, SQUASH

# Rigid points within so many face widths of the middle lie on features. The others are the outline's guesses.
_INNER = 0.34
# The person's shape comes from the most frontal third of the meshes, so it was seen at about this quantile.
_SHAPE_QUANTILE = 1 / 6
# The squared sine of an angle that is too small to matter.
_NEGLIGIBLE = 0.01
# The ridges of the lopsidedness that is the face's own, and of that which comes with yaw. A face is
# expected to have a tenth of what a full profile would give it.
_OWN_RIDGE, _YAW_RIDGE = 0.36, 0.0036
# The most, in face widths, that a landmark's bias changes over a right angle. Any more is expression.
_MOST_BIAS = 0.03


def unbiased(meshes: Array, sight: Array, shape: Array) -> tuple[Array, Array]:
    """The landmarks of one person's meshes, and the true face widths in the width of each.

    `sight` has each mesh's line of sight, in the face's axes, and `shape` the person's rigid points.
    """
    yaw = np.quantile(abs(sight[:, 0]), _SHAPE_QUANTILE)
    landmarks, stretch = _laid_over(meshes, shape * np.array([1, 1 / (1 - SQUASH * yaw**2), 1], "f4"))
    landmarks -= _lopsidedness(landmarks, sight[:, 0])
    landmarks -= _trend(landmarks, sight)
    # Yaw leaves a face's height in full view, and pitch its width.
    weights = sight[:, 1::-1] ** 2 + _NEGLIGIBLE
    return landmarks, np.average(stretch, axis=1, weights=weights)


def _laid_over(meshes: Array, shape: Array) -> tuple[Array, Array]:
    """Landmarks under the affine map that lays the rigid points over a shape, and its stretch in x and y."""
    inner = abs(shape[:, 0]) < _INNER
    rigid, middle = meshes["rigid"][:, inner].astype("f4"), shape[inner].mean(axis=0)
    centres = rigid.mean(axis=1, keepdims=True)
    rigid -= centres
    maps = np.linalg.solve(rigid.swapaxes(1, 2) @ rigid, rigid.swapaxes(1, 2) @ (shape[inner] - middle))
    return (meshes["landmarks"] - centres) @ maps + middle, maps[:, (0, 1), (0, 1)]


def _lopsidedness(landmarks: Array, yaw: Array) -> Array:
    """What yaw adds to the difference between the two sides, even if the head was turned throughout."""
    per_yaw = _ridge(np.column_stack([np.ones_like(yaw), yaw]), landmarks, [_OWN_RIDGE, _YAW_RIDGE])[1]
    return np.asarray(yaw[:, None, None] * (per_yaw - per_yaw[MIRROR] * np.array([-1, 1, 1], "f4")) / 2)


def _trend(landmarks: Array, sight: Array) -> Array:
    """How the landmarks go with the view, up to the size that the mesh's bias can have."""
    terms = np.column_stack([sight[:, :2], sight[:, 0] ** 2])
    terms -= terms.mean(axis=0)
    return np.tensordot(terms, _ridge(terms, landmarks, [_NEGLIGIBLE] * 3).clip(-_MOST_BIAS, _MOST_BIAS), 1)


def _ridge(terms: Array, landmarks: Array, ridges: list[float]) -> Array:
    """Regression on means and not sums, since a bias does not average out over many looks."""
    moments = terms.T @ terms / len(terms) + np.diag(np.array(ridges, "f4"))
    return np.tensordot(np.linalg.solve(moments, terms.T / len(terms)), landmarks, 1)
