"""Join flow's steps, which are precise but drift, with the networks' sightings, which jitter but do not."""

from __future__ import annotations

import cv2
import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.tracking.mesh import expression, face
from hmstore.tracking.mesh.least_squares import fuse
from hmstore.tracking.mesh.trail import Trail

#: A step is believed if at least this share of the usual patches held.
LEAST_SUPPORT = 0.35
#: In face widths/s², the most that a head's speed changes: for a single frame, and at all (2 g).
_LONE_JOLT, _ANY_JOLT = 20, 150

# A turn errs by this share in a thirtieth of a second, since the depth is not exact.
_TURN_SHARE = 0.05
# The mesh's degrees of error: when frontal, more in profile or when unsure, and when it is simply wrong.
_FRONTAL_ERROR, _PROFILE_ERROR, _WRONG = 1.5, 4.0, 30.0
# A mesh counts half when it is off by this many times its variance, summed over a matrix.
_OUTLYING = 18
# The variance of a box's sighting, with a mesh and without, in seconds of flow's drift.
_BOX_MESHED, _BOX_DETECTED = 0.3, 3
# A faster camera does not make a jolt of a smaller step than at this interval.
_SHORTEST_INTERVAL = 1 / 40
# A neutral shape is the median of about so many meshes.
_SHAPES = 500


def fill(out: dict[str, Array], trails: list[Trail], scale: float) -> None:
    """Write one person's series into arrays that are named as in the schema and start as NaN."""
    sightings = np.concatenate([trail.sightings for trail in trails])
    meshed = sightings["meshed"]
    width = float(np.median(sightings["width"][meshed] if meshed.any() else sightings["width"]))
    out["face_width"][...] = width * scale
    shape = _neutral_shape(trails) if meshed.any() else None
    runs = []
    for trail in trails:
        part = {name: array[trail.start : trail.stop] for name, array in out.items() if array.ndim}
        series = _Series(trail, width)
        part["motion"][:] = series.motion()
        part["box"][:] = series.box() * scale
        if shape is not None and trail.sure:
            runs.append(series.face(shape, part["pose"], part["landmarks"]))
            # No derivative may join two trails.
            if trail.start and np.isfinite(out["pose"][trail.start - 1, 0]):
                part["pose"][0] = np.nan
        posed, support = np.isfinite(part["pose"][:, 0]), trail.steps["support"]
        part["confidence"][:] = np.where(posed, support, support / 2)
        part["box"][support == 0] = part["confidence"][support == 0] = np.nan
    if shape is not None and runs:
        expression.fill(runs, shape)
    out["landmarks"][np.isnan(out["pose"][:, 0])] = np.nan


def _neutral_shape(trails: list[Trail]) -> Array:
    """A person's rigid points, as the median over the third of the meshes that is nearest to frontal."""
    frontal = np.concatenate([trail.meshes["axes"][:, 2, 2] for trail in trails])
    least = np.quantile(frontal, 2 / 3, method="lower")
    shapes = np.concatenate([t.meshes["rigid"][t.meshes["axes"][:, 2, 2] >= least] for t in trails])
    return np.asarray(np.median(shapes[:: len(shapes) // _SHAPES + 1].astype("f4"), axis=0))


def _align(meshes: Array, shape: Array) -> Array:
    """Each mesh's rotation, once its rigid points are laid over the person's own."""
    u, _, vt = np.linalg.svd(meshes["rigid"].astype("f4").transpose(0, 2, 1) @ (shape - shape.mean(axis=0)))
    return np.asarray(meshes["axes"] @ (u @ vt))


def _nearest_rotations(flat: Array) -> Array:
    u, _, vt = np.linalg.svd(flat.reshape(-1, 3, 3).astype("f4"))
    return np.asarray(u @ vt)


def jolts(velocity: Array, intervals: Array) -> Array:
    """Steps that stand alone and need more acceleration than a head has: cuts, or slips of the flow."""
    padded = np.pad(velocity, [(2, 2), (0, 0)], mode="reflect")
    excess = np.linalg.norm(velocity - (padded[1:-3] + padded[3:-1]) / 2, axis=1)
    speed = np.linalg.norm(padded, axis=1)
    alone = speed[2:-2] > 2 * np.max([speed[:-4], speed[1:-3], speed[3:-1], speed[4:]], axis=0)
    return np.asarray(
        excess > np.where(alone, _LONE_JOLT, _ANY_JOLT) * np.maximum(intervals, _SHORTEST_INTERVAL)
    )


class _Series:
    """One trail's series. A step that is not to be believed is missing, and does not bind its frames."""

    def __init__(self, trail: Trail, width: float) -> None:
        self._trail, self._steps = trail, trail.steps
        self._intervals = np.diff(self._steps["time"], prepend=self._steps["time"][0] - 1)
        self._velocity = self._steps["shift"] / width / self._intervals[:, None]
        velocity = np.hstack(
            [self._velocity, self._steps["turn"] * face.WIDTHS_PER_RADIAN / self._intervals[:, None]]
        )
        self._broken = self._steps["support"] < LEAST_SUPPORT
        if len(trail) > 3:
            self._broken[1:] |= jolts(velocity[1:], self._intervals[1:])

    def motion(self) -> Array:
        motion = np.where(self._broken[:, None], np.nan, self._velocity)
        motion[0] = np.nan
        return motion

    def box(self) -> Array:
        seen, steps = self._trail.sightings, np.pad(self._steps["shift"], [(0, 0), (0, 1)])
        places = np.column_stack([seen["centre"], seen["width"]])
        fused = fuse(
            steps,
            self._intervals + self._broken,
            seen["at"],
            places,
            np.where(seen["meshed"], _BOX_MESHED, _BOX_DETECTED),
        )
        centre, half = fused[:, :2] + 0.5, fused[:, 2:] * schema.BOX_SIDE / 2
        return np.hstack([centre - half, centre + half])

    def face(self, shape: Array, pose: Array, landmarks: Array) -> expression.Run:
        """Write the pose, given the person's neutral shape, and give what the landmarks are made from."""
        at = self._trail.sightings["at"][self._trail.sightings["meshed"]]
        seen_rotations = _align(self._trail.meshes, shape)
        rotations = self._rotations(at, seen_rotations)
        pose[:] = face.angles(rotations)
        cosines = ((rotations[at] * seen_rotations).sum(axis=(1, 2)) - 1) / 2
        latest = np.searchsorted(at, np.arange(len(pose)), side="right") - 1
        missing = self._broken | ~self._steps["meshed"] | (cosines < np.cos(np.radians(_WRONG)))[latest]
        pose[missing] = np.nan
        return expression.Run(self._steps, self._broken, rotations, at, self._trail.meshes, landmarks)

    def _rotations(self, at: Array, seen: Array) -> Array:
        matrices = (cv2.Rodrigues(turn)[0] for turn in self._steps["turn"].astype(float))
        turns = np.fromiter(matrices, np.dtype((np.float32, (3, 3)))) - np.eye(3, dtype="f4")
        turned = (self._steps["turn"] ** 2).sum(axis=1)
        drift = self._steps["doubt"] + _TURN_SHARE**2 * turned / (30 * self._intervals) + self._broken + 1e-9
        # The network errs more the further the face is turned, and the less sure it is of a face.
        unsure = 1 - seen[:, 2, 2] + (self._trail.meshes["odds"] < face.SURE)
        error = np.radians(_FRONTAL_ERROR + _PROFILE_ERROR * unsure) ** 2
        values, weight = seen.reshape(-1, 9), np.ones(len(at))
        # A step changes the matrix by an amount that depends on the matrix, so close in on it.
        fused = _nearest_rotations(fuse(np.zeros((len(turns), 9)), self._intervals, at, values, 1e-3))
        for _ in range(3):
            changes = (turns @ np.roll(fused, 1, axis=0)).reshape(-1, 9)
            fused = _nearest_rotations(fuse(changes, drift, at, values, error / weight))
            weight = 1 / (1 + ((fused[at] - seen) ** 2).sum(axis=(1, 2)) / (_OUTLYING * error))
        return fused
