"""How much a face moves, and how alike its two sides are."""

import warnings

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import dynamics, face
from hmstore.ops.contract import apply, apply_to_each, operator
from hmstore.ops.masks import selection
from hmstore.ops.symmetry import mirror_images
from hmstore.schema import Array

_MIRROR = mirror_images(schema.LABELS["landmark"])
#: (side, pair): the points that mirror each other.
_PAIRS = np.transpose([(point, image) for point, image in enumerate(_MIRROR) if point < image])
#: Asymmetry takes this share of the pairs, each seen whole in this share of the tracked frames.
_MOST = 0.5


@public
@operator
def expressiveness(landmarks: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """The points' `rms`, pooled into one root mean square for the face or for the points that are given.

    A point that is never seen counts as its mirror image does.
    """
    if not set(face.FACE) <= set(landmarks.dims):
        raise InputError(f"This needs a face's points, as in store['landmarks'], and not `{landmarks.name}`.")
    each_point = dynamics.rms(landmarks, mask)
    mirror = mirror_images(landmarks.get_index("landmark"))

    def pooled(values: Array) -> Array:
        values = np.where(np.isnan(values), values[..., mirror], values)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return np.asarray(np.sqrt(np.nanmean(values**2, axis=-1)))

    result = apply(pooled, [each_point], [["landmark"]], {})
    return schema.EXPRESSIVENESS.label(result, units=each_point.attrs["units"])


@public
@operator
def asymmetry(landmarks: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
    """How far one side of the face is from the other's mirror image, as an RMS in face widths.

    At `rest` that is of the median face in the frames of `mask`, and in `movement` of the moves from there.
    It is missing for a face that is mostly seen from one side.
    """
    points = face.whole_face(landmarks)
    arrays = [points, selection(landmarks, mask)]
    result = apply_to_each(_asymmetry, arrays, [face.FACE, ["frame"]], {"when": ["rest", "movement"]})
    return schema.ASYMMETRY.label(result)


def _asymmetry(points: Array, chosen: Array) -> Array:
    seen = np.isfinite(points[..., 0])
    tracked = chosen & seen.any(axis=1)
    whole = seen.T[_PAIRS].all(axis=0) & tracked
    usable = whole.sum(axis=1) > _MOST * tracked.sum()
    frames = whole[usable].all(axis=0)
    if usable.mean() < _MOST or not frames.any():
        return np.full(2, np.nan)
    # (side, pair, space, frame), so that each series lies together.
    sides = np.moveaxis(points, 0, -1)[_PAIRS[:, usable]].compress(frames, axis=-1)
    rest = np.median(sides, axis=-1, keepdims=True)
    centred = rest - rest.mean(axis=(0, 1))
    mirror = _best_mirror(*centred[..., 0]).astype(sides.dtype)
    return np.array([_rms(left - mirror @ right) for left, right in (centred, sides - rest)])


def _best_mirror(left: Array, right: Array) -> Array:
    """The reflection that lays one side best over the other, so that a tilted face is no less symmetric."""
    moments = left.T @ right
    across = np.linalg.eigh(moments + moments.T)[1][:, 0]
    return np.asarray(np.eye(2) - 2 * np.outer(across, across))


def _rms(differences: Array) -> float:
    return float(np.sqrt(np.square(differences).sum(axis=1).mean()))
