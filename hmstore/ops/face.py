"""The face by name: how open the eyes and the mouth are, the smile and the brows, from the landmarks."""

import warnings

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops.contract import apply, operator
from hmstore.ops.symmetry import mirror_images
from hmstore.schema import Array

_ALL = schema.LABELS["landmark"]
_MIRROR = mirror_images(_ALL)
# On the left of the picture. The other side's are their mirror images.
_BROW, _INNER_EYE_CORNER, _UPPER_LID, _LOWER_LID, _MOUTH_CORNER = [2, 3, 4], [22], [20, 21], [24, 23], [31]
# On the middle line: both lips' outer edges, and their inner ones.
_LIPS, _UPPER_LIP, _LOWER_LIP = [34, 40], [44], [47]
_X, _Y = 0, 1
_FEATURES = ["eye_opening", "mouth_opening", "smile", "brow_raise"]
#: The axes that a kernel of the face takes.
FACE = ["frame", "landmark", "space"]


@operator
def expression(landmarks: xr.DataArray) -> xr.DataArray:
    """`eye_opening`, `mouth_opening`, `smile` and `brow_raise` in each frame, in face widths.

    They are distances within the face, with no baseline taken off. Where one side is hidden, the other
    stands for both.
    """
    gives = {"frame": landmarks.sizes.get("frame", 0), "feature": _FEATURES}
    return schema.EXPRESSION.label(apply(_features, [whole_face(landmarks)], [FACE], gives))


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
    """(side, ..., frame): the gap between each eye's lids."""
    return _on_each_side(points, _LOWER_LID, _UPPER_LID, _Y)


def _both_sides(sides: Array) -> Array:
    """The mean of two sides. One that is seen alone loses its usual excess, so that nothing jumps."""
    left, right = sides
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        excess = np.nan_to_num(np.nanmedian(left - right, axis=-1, keepdims=True)) / 2
    left, right = left - excess, right + excess
    return np.asarray((np.fmin(left, right) + np.fmax(left, right)) / 2)


def _features(points: Array) -> Array:
    outward = _on_each_side(points, _MOUTH_CORNER, _LIPS, _X)
    outward[0] *= -1
    smile = outward + _on_each_side(points, _LIPS, _MOUTH_CORNER, _Y)
    mouth = _mean(points, _LOWER_LIP, _Y) - _mean(points, _UPPER_LIP, _Y)
    brows = _on_each_side(points, _INNER_EYE_CORNER, _BROW, _Y)
    return np.stack(
        [_both_sides(eye_openings(points)), mouth, _both_sides(smile), _both_sides(brows)], axis=-1
    )


def _on_each_side(points: Array, these: list[int], origin: list[int], axis: int) -> Array:
    """(side, ..., frame): how far some points lie beyond others."""
    sides = (these, origin), (_MIRROR[these].tolist(), _MIRROR[origin].tolist())
    return np.stack([_mean(points, one, axis) - _mean(points, other, axis) for one, other in sides])


def _mean(points: Array, which: list[int], axis: int) -> Array:
    return np.asarray(sum(points[..., landmark, axis] for landmark in which) / np.float32(len(which)))
