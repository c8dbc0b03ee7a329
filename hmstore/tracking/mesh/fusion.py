"""Join flow's steps, which are precise but drift, with the networks' sightings, which jitter but do not."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xarray as xr

from hmstore import optics, schema
from hmstore.schema import Array
from hmstore.tracking.mesh import carrying, expression, face, orientation
from hmstore.tracking.mesh.least_squares import fuse
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.recording.cadence import Cadence, intervals_of, joined
from hmstore.tracking.recording.camera import Camera

#: A step is believed if at least this share of the usual patches held.
LEAST_SUPPORT = 0.35
#: In face widths/s², the most that a head's speed changes: for a single frame, and at all (2 g).
_LONE_JOLT, _ANY_JOLT = 20, 150

# The seconds that a cover takes to come over a face, or to leave it.
_COVERING = 0.4
# The variance of a box's sighting, with a mesh and without, in seconds of flow's drift.
_BOX_MESHED, _BOX_DETECTED = 0.3, 3
# A faster camera does not make a jolt of a smaller step than at this interval.
_SHORTEST_INTERVAL = 1 / 40
# A neutral shape is the median of about so many meshes.
_SHAPES = 500
# Meshes whose log odds add up to this count as one that is sure.
_ODDS_IN_ALL = 3 * face.SURE


class Usual(NamedTuple):
    """What a person's `pose` and `motion` are measured from."""

    #: In the displayed picture.
    place: Array
    #: The rigid points of their neutral face, if it had a mesh.
    shape: Array | None
    #: Each mesh's seconds, and its width in the displayed picture.
    widths: Array


def fill(person: xr.Dataset, trails: list[Trail], scale: float, lens: optics.Lens) -> Usual:
    """Write one person's series into their arrays, which start as NaN. It uses the trails up."""
    out = {str(name): array.values for name, array in person.items()}
    sightings, time = np.concatenate([trail.sightings for trail in trails]), person["time"].values
    meshed = sightings["meshed"]
    frontal = _frontal_widths(trails)
    width = float(np.median(frontal[:, 1] if meshed.any() else sightings["width"]))
    change, shift, turn, backdrop = (
        _over_time(trails, name, len(time)) for name in ("change", "shift", "turn", "backdrop")
    )
    moves = np.hstack([shift / width, turn * face.WIDTHS_PER_RADIAN])
    cadence = Cadence.of(time, change, moves)
    all_series = [_Series(trail, moves, cadence.fresh) for trail in trails]
    for series in all_series:
        shift[series.frames][series.broken] = np.nan
        out["box"][series.frames] = series.box()
    camera = Camera.of(time, backdrop, shift, width, cadence.fresh)
    out["motion"][:] = camera.motion(time, shift) / width
    # The landmarks need their memory.
    del change, shift, turn, backdrop, moves
    places, aim = optics.centres(out["box"]), camera.aim(time)
    shape = _neutral_shape(trails) if meshed.any() else None
    if shape is not None:
        _faces(out, all_series, shape, lens.sight(places, aim), lens.size)
        out["landmarks"][_near_cover(trails, time)] = np.nan
    out["box"] *= scale
    for series in all_series:
        support = series.trail.steps["support"]
        out["confidence"][series.frames] = np.where(
            np.isnan(out["pose"][series.frames, 0]), support / 2, support
        )
        out["box"][series.frames][support == 0] = out["confidence"][series.frames][support == 0] = np.nan
    cadence.mend(person)
    out["face_width"][...] = width * scale
    for trail in trails:
        trail.forget()
    out["fov"][...], out["camera_moved"][...] = lens.fov, camera.share
    return Usual(optics.usual_place(places, aim) * scale, shape, frontal * [1, scale])


def _frontal_widths(trails: list[Trail]) -> Array:
    """Each mesh's seconds, and its width in pixels. The mesh takes a turned face for wider than it is."""
    meshed = [trail.sightings[trail.sightings["meshed"]] for trail in trails]
    time = [trail.steps["time"][seen["at"]] for trail, seen in zip(trails, meshed, strict=True)]
    axes = np.concatenate([trail.meshes["axes"] for trail in trails])
    widths = np.concatenate(meshed)["width"] * (1 - face.SQUASH * axes[:, 2, 0] ** 2)
    return np.column_stack([np.concatenate(time), widths])


def _over_time(trails: list[Trail], name: str, frames: int) -> Array:
    """A field of the trails' steps in every frame of the video; NaN where no step leads into it."""
    values = np.full((frames, *trails[0].steps[name].shape[1:]), np.nan)
    for trail in trails:
        values[trail.start + 1 : trail.stop] = trail.steps[name][1:]
    return values


def _faces(
    out: dict[str, Array], all_series: list[_Series], shape: Array, sight: Array, size: tuple[int, int]
) -> None:
    """Write the pose and the landmarks of the trails in which the mesh is to be believed."""
    pose, runs, boxes = out["pose"], [], []
    trails = [series.trail for series in all_series]
    for series, is_believed in zip(all_series, _believed(trails), strict=True):
        if is_believed:
            frames = series.frames
            runs.append(series.face(shape, sight[frames], pose[frames], out["landmarks"][frames]))
            boxes.append(out["box"][frames])
            # No derivative may join two trails.
            if frames.start and np.isfinite(pose[frames.start - 1, 0]):
                pose[frames.start] = np.nan
    if runs:
        expression.fill(runs, shape)
    for run, box in zip(runs, boxes, strict=True):
        _crop(run, box, size)
    for series in all_series:
        out["landmarks"][series.frames][~series.trail.steps["meshed"]] = np.nan
    out["landmarks"][np.isnan(pose[:, 0])] = np.nan


def _believed(trails: list[Trail]) -> list[bool]:
    """Where the mesh was once sure, or often fairly sure of a face that lies as the person's sure ones do.

    In poor light it is seldom sure, but it is also fairly sure of a face that it takes the wrong way up.
    """
    down = [trail.meshes["axes"][:, :2, 1] for trail in trails]
    sure = [axes[trail.meshes["odds"] > face.SURE] for trail, axes in zip(trails, down, strict=True)]
    usual = np.concatenate(sure).sum(axis=0)
    return [
        trail.sure or (trail.meshes["odds"].sum() > _ODDS_IN_ALL and bool((axes @ usual > 0).all()))
        for trail, axes in zip(trails, down, strict=True)
    ]


def _crop(run: expression.Run, box: Array, size: tuple[int, int]) -> None:
    """Blank the landmarks that lie outside a picture of this size, which the mesh only guesses."""
    for frame in np.flatnonzero((box[:, :2] < 0).any(axis=1) | (box[:, 2:] > size).any(axis=1)):
        low, high = box[frame].reshape(2, 2)
        places = (low + high) / 2 + (high - low) / schema.BOX_SIDE * (
            run.out[frame] @ run.rotations[frame, :2].T
        )
        run.out[frame, ((places < 0) | (places > size)).any(axis=1)] = np.nan


def _near_cover(trails: list[Trail], time: Array) -> Array:
    """The frames in which a face was covered, or was about to be, or had just been.

    A cover drags the landmarks that it meets well before it is large enough to be known for one.
    """
    near, covered = np.zeros(len(time), bool), False
    for trail in trails:
        moments = trail.steps["time"][trail.steps["covered"]]
        for moment in [trail.steps["time"][0], *moments] if covered else moments:
            near[slice(*np.searchsorted(time, [moment - _COVERING, moment + _COVERING]))] = True
        covered = trail.ends_covered
    return near


def _neutral_shape(trails: list[Trail]) -> Array:
    """A person's rigid points, as the median over the third of the meshes that is nearest to frontal."""
    frontal = np.concatenate([trail.meshes["axes"][:, 2, 2] for trail in trails])
    least = np.quantile(frontal, 2 / 3, method="lower")
    shapes = np.concatenate([t.meshes["rigid"][t.meshes["axes"][:, 2, 2] >= least] for t in trails])
    return np.asarray(np.median(shapes[:: len(shapes) // _SHAPES + 1].astype("f4"), axis=0))


def _align(meshes: Array, shape: Array) -> Array:
    """Each mesh's rotation, once its rigid points are laid over the person's own."""
    return np.asarray(meshes["axes"] @ turn_onto(meshes["rigid"].astype("f4"), shape))


def turn_onto(points: Array, shape: Array) -> Array:
    """The rotation that lays rows of rigid points over a shape."""
    u, _, vt = np.linalg.svd(points.swapaxes(-1, -2) @ (shape - shape.mean(axis=0)))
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

    def __init__(self, trail: Trail, moves: Array, fresh: Array) -> None:
        """`moves` are the person's steps in face widths, and `fresh` their new pictures, in all frames."""
        self.trail, self._steps, self.frames = trail, trail.steps, slice(trail.start, trail.stop)
        self._intervals = intervals_of(self._steps["time"])
        self.broken = self._steps["support"] < LEAST_SUPPORT
        at = np.flatnonzero(fresh[self.frames])
        if len(at) > 3:
            intervals = np.diff(self._steps["time"][at])
            velocity = joined(moves[self.frames], fresh[self.frames])[1:] / intervals[:, None]
            self.broken[at[1:]] |= jolts(velocity, intervals)

    def box(self) -> Array:
        seen, steps = self.trail.sightings, np.pad(self._steps["shift"], [(0, 0), (0, 1)])
        places = np.column_stack([seen["centre"], seen["width"]])
        fused = fuse(
            steps,
            self._intervals + self.broken,
            seen["at"],
            places,
            np.where(seen["meshed"], _BOX_MESHED, _BOX_DETECTED),
        )
        centre, half = fused[:, :2] + 0.5, fused[:, 2:] * schema.BOX_SIDE / 2
        return np.hstack([centre - half, centre + half])

    def face(self, shape: Array, sight: Array, pose: Array, landmarks: Array) -> expression.Run:
        """Write the pose, given the person's neutral shape, and give what the landmarks are made from."""
        at = self.trail.sightings["at"][self.trail.sightings["meshed"]]
        seen_rotations = _align(self.trail.meshes, shape)
        broken, meshes = self.broken | self._steps["blurred"], self.trail.meshes
        rotations = orientation.rotations(
            self._steps, broken, at, seen_rotations, meshes["odds"] >= face.SURE
        )
        pose[:] = optics.angles(sight @ rotations)
        pose[~carrying.known(self.trail, broken, seen_rotations, rotations)] = np.nan
        return expression.Run(self._steps, broken, rotations, at, meshes, landmarks)
