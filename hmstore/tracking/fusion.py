"""Join flow's steps, which are precise but drift, with the networks' sightings, which jitter but do not."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.linalg import solveh_banded
from scipy.spatial.transform import Rotation

from hmstore import schema
from hmstore.schema import Array
from hmstore.tracking import face
from hmstore.tracking.trail import Trail

D1, D2, ME, ME2, LV = 1, 0.05, 1.5, 4, 0.5


def fuse(steps: Array, step_variance: Array, at: Array, values: Array, variance: Array | float) -> Array:
    """The series of least weighted squares whose differences are `steps` and which is `values` at `at`.

    Row n of `steps` leads into frame n, so its first row is not used.
    """
    stiffness = 1 / step_variance[1:]
    bands, pull = np.zeros((2, len(steps) + 1)), np.zeros((len(steps) + 1, steps.shape[1]))
    bands[0, : len(stiffness)] += stiffness
    bands[0, 1:-1] += stiffness
    bands[0, at] += 1 / variance
    bands[1, : len(stiffness)] = -stiffness
    # A spare, unconnected row lets the solver take a series of one frame.
    bands[0, -1] = 1
    chain = np.cumsum(steps, axis=0, dtype=float)
    pull[at] = (values - chain[at]) / np.reshape(variance, (-1, 1))
    return np.asarray(chain + solveh_banded(bands, pull, lower=True)[:-1])


def neutral_shape(trails: list[Trail]) -> Array:
    """A person's rigid points, as the median over the third of the meshes that is nearest to frontal."""
    frontal = np.concatenate([trail.meshes["axes"][:, 2, 2] for trail in trails])
    least = np.quantile(frontal, 2 / 3, method="lower")
    shapes = np.concatenate([t.meshes["rigid"][t.meshes["axes"][:, 2, 2] >= least] for t in trails])
    return np.asarray(np.median(shapes[:: len(shapes) // 500 + 1].astype(float), axis=0))


def align(meshes: Array, shape: Array) -> tuple[Array, Array]:
    """Each mesh's rotation, and its landmarks once its rigid points are laid over the person's own."""
    rigid, middle = meshes["rigid"].astype("f4"), shape.mean(axis=0)
    means = rigid.mean(axis=1, keepdims=True)
    u, sizes, vt = np.linalg.svd(rigid.transpose(0, 2, 1) @ (shape - middle).astype("f4"))
    turn, scale = u @ vt, ((shape - middle) ** 2).sum() / sizes.sum(axis=1)
    landmarks = (meshes["landmarks"] - means) @ turn * scale[:, None, None] + middle
    return meshes["axes"] @ turn, landmarks


def rotations(steps: Array, intervals: Array, at: Array, seen: Array) -> Array:
    """The head's rotation in every frame of a trail, given the meshes' rotations at some."""
    turns = Rotation.from_rotvec(steps["turn"]).as_matrix()
    drift = D1 * steps["doubt"] + D2**2 * (steps["turn"] ** 2).sum(axis=1) * (1 / 30) / intervals + 1e-9
    # The network errs more the further the face is turned.
    error = np.radians(ME + ME2 * (1 - seen[:, 2, 2])) ** 2
    fused = _nearest_rotation(
        fuse(np.zeros((len(steps), 9)), intervals * 1e-3, at, seen.reshape(-1, 9), 1e-6)
    )
    weight = np.ones(len(at))
    for _ in range(3):
        change = (turns - np.eye(3)) @ np.roll(fused, 1, axis=0)
        fused = _nearest_rotation(fuse(change.reshape(-1, 9), drift, at, seen.reshape(-1, 9), error / weight))
        weight = 1 / (1 + ((fused[at] - seen) ** 2).sum(axis=(1, 2)) / (18 * error))
    return fused


def _nearest_rotation(flat: Array) -> Array:
    matrices = flat.reshape(-1, 3, 3)
    for _ in range(4):
        matrices = 1.5 * matrices - 0.5 * matrices @ (matrices.transpose(0, 2, 1) @ matrices)
    return matrices


def fill(out: dict[str, Array], trails: list[Trail], time: Array, scale: float) -> None:
    """Write one person's series into arrays that are named as in the schema and start as NaN."""
    sightings = np.concatenate([trail.sightings for trail in trails])
    meshed = sightings["meshed"]
    width = np.median(sightings["width"][meshed] if meshed.any() else sightings["width"])
    out["face_width"][...] = width * scale
    shape = neutral_shape(trails) if meshed.any() else None
    intervals = np.diff(time, prepend=-1)
    for trail in trails:
        part = {name: array[trail.frames] for name, array in out.items() if array.ndim}
        part["motion"][1:] = (trail.steps["shift"] / width / intervals[trail.frames, None])[1:]
        part["box"][:] = _box(trail, intervals[trail.frames]) * scale
        part["confidence"][:] = trail.steps["support"] * np.where(trail.steps["meshed"], 1, 0.5)
        if shape is not None and len(trail.meshes):
            _fill_face(part, trail, intervals[trail.frames], shape)


def _box(trail: Trail, intervals: Array) -> Array:
    seen, steps = trail.sightings, np.pad(trail.steps["shift"], [(0, 0), (0, 1)])
    values = np.column_stack([seen["centre"], seen["width"]])
    fused = fuse(steps, intervals, seen["at"], values, np.where(seen["meshed"], 0.3, 3))
    centre, half = fused[:, :2] + 0.5, fused[:, 2:] * schema.BOX_SIDE / 2
    return np.hstack([centre - half, centre + half])


def _fill_face(out: dict[str, Array], trail: Trail, intervals: Array, shape: Array) -> None:
    steps, at = trail.steps, trail.sightings["at"][trail.sightings["meshed"]]
    seen, landmarks = align(trail.meshes, shape)
    rotation = rotations(steps, intervals, at, seen)
    out["pose"][:] = face.angles(rotation)
    for first in range(0, landmarks.shape[1], 7):
        some = slice(first, first + 7)
        moves = (steps["expression"][:, some].astype("f4") @ rotation[:, :2]).reshape(len(steps), -1)
        fused = fuse(moves, intervals, at, landmarks[:, some].reshape(len(at), -1), LV)
        out["landmarks"][:, some] = fused.reshape(len(steps), -1, 3)
    out["pose"][~steps["meshed"]] = out["landmarks"][~steps["meshed"]] = np.nan
