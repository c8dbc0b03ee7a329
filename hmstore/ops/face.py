"""The face by name: how open the eyes and the mouth are, the smile and the brows, from the landmarks."""

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.compiling import cached_njit
from hmstore.errors import InputError
from hmstore.ops.contract import apply_to_each, operator
from hmstore.ops.symmetry import mirror_images
from hmstore.schema import Array

_ALL = schema.LABELS["landmark"]
# Each landmark's number on the left of the picture, and on the right.
_SIDES = np.array([_ALL, mirror_images(_ALL)])
_BROW, _INNER_EYE_CORNER, _MOUTH_CORNER = (2, 3, 4), (22,), (31,)
_UPPER_LID, _LOWER_LID = (20, 21), (24, 23)
# On the middle line: both lips' outer edges, and their inner ones.
_LIPS, _UPPER_LIP, _LOWER_LIP = (34, 40), (44,), (47,)
_X, _Y = 0, 1
_FEATURES = ["eye_opening", "mouth_opening", "smile", "brow_raise"]
#: The axes that a kernel of the face takes.
FACE = ["frame", "landmark", "space"]


@public
@operator
def expression(landmarks: xr.DataArray) -> xr.DataArray:
    """`eye_opening`, `mouth_opening`, `smile` and `brow_raise` in each frame, in face widths.

    They are distances within the face, with no baseline taken off. Where one side is hidden, the other
    stands for both.
    """
    gives = {"frame": landmarks.sizes.get("frame", 0), "feature": _FEATURES}
    return schema.EXPRESSION.label(apply_to_each(_features, [whole_face(landmarks)], [FACE], gives))


def whole_face(landmarks: xr.DataArray) -> xr.DataArray:
    """The x and y of all the points in their order. Depth is left out, since no camera measured it."""
    labels = {dim: schema.LABELS[dim] for dim in FACE[1:]}
    if "frame" not in landmarks.dims or any(landmarks.sizes.get(d) != len(own) for d, own in labels.items()):
        raise InputError(
            f"This needs all {len(_ALL)} points of a face in each frame, as in store['landmarks'], and "
            f"`{landmarks.name}` has {dict(landmarks.sizes)}."
        )
    reordered = {dim: own for dim, own in labels.items() if list(landmarks.indexes.get(dim, own)) != own}
    return landmarks.sel(reordered).isel(space=slice(2))


def eye_openings(points: Array) -> Array:
    """(side, frame): the gap between the lids of each of one person's eyes."""
    return np.asarray(_on_each_side(np.asarray(points, np.float32))[0])


def _features(points: Array) -> Array:
    return np.stack([_both_sides(*sides) for sides in _on_each_side(np.asarray(points, np.float32))], axis=-1)


def _both_sides(left: Array, right: Array) -> Array:
    """The mean of two sides. One that is seen alone loses its usual excess, so that nothing jumps."""
    mean, alone = (left + right) / 2, np.isnan(left) != np.isnan(right)
    if alone.any():
        excesses = (left - mean)[~np.isnan(mean)]
        usual = np.median(excesses) if len(excesses) else 0
        mean[alone] = np.fmax(left[alone] - usual, right[alone] + usual)
    return np.asarray(mean)


@cached_njit(nogil=True)
def _on_each_side(points: Array) -> Array:
    """(feature, side, frame), in one pass over the points."""
    out = np.empty((4, 2, len(points)), np.float32)
    for frame, face in enumerate(points):
        for side, sign in enumerate((-1, 1)):
            outward = sign * _beyond(face, side, _MOUTH_CORNER, _LIPS, _X)
            out[0, side, frame] = _beyond(face, side, _LOWER_LID, _UPPER_LID, _Y)
            out[1, side, frame] = _beyond(face, side, _LOWER_LIP, _UPPER_LIP, _Y)
            out[2, side, frame] = outward + _beyond(face, side, _LIPS, _MOUTH_CORNER, _Y)
            out[3, side, frame] = _beyond(face, side, _INNER_EYE_CORNER, _BROW, _Y)
    return out


@cached_njit(nogil=True, inline="always")
def _beyond(face: Array, side: int, these: tuple[int, ...], origin: tuple[int, ...], axis: int) -> float:
    """How far the mean of some points lies beyond that of others."""
    there = here = 0.0
    for landmark in these:
        there += face[_SIDES[side, landmark], axis]
    for landmark in origin:
        here += face[_SIDES[side, landmark], axis]
    return there / len(these) - here / len(origin)
