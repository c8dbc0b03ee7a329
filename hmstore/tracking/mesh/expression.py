"""The landmarks of one person: flow's moves, the mesh's places and the lids' gaps, joined."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh import mesh_bias, moves, view
from hmstore.tracking.mesh.face import EYES, LOWER_LIDS, LOWER_LIP, MIRROR, UPPER_LIDS
from hmstore.tracking.mesh.least_squares import fuse
from hmstore.tracking.recording.cadence import intervals_of

# By how many face widths the mesh is off. It sees only part of the lower lip's drop.
_MESH_ERROR = np.where(LOWER_LIP, 0.06, 0.012)
# Where a landmark is hidden, the mesh errs so many times as much.
_GUESS = 5
# Flow has slipped by as much as it differs from the mesh, from one look to the next, beyond so many widths.
_SLIP = 0.045
# Lids whose gap changes by so many face widths in a frame drag the patches around the eye with them.
_BLINKING = 0.005
# It takes a sum of squared turns of this size, in radians, to tell an error in depth.
_LEAST_TURNING = 0.002
# So many values are worked on at once: few enough for hours of video, and all of a short one.
_AT_ONCE = 200_000


@dataclass(frozen=True)
class Run:
    """One trail's steps and meshes, with the head's rotation to the line of sight in each frame."""

    steps: Array
    #: Whether a step is not to be believed.
    broken: Array
    rotations: Array
    #: The frame of each mesh.
    at: Array
    meshes: Array
    #: Where the landmarks go. Until then it holds each one's move in x and y, and their variance.
    out: Array

    @property
    def turning(self) -> Array:
        """The step of the line of sight along the face's x and y."""
        sight = self.rotations[:, 2, :2]
        return np.asarray(np.diff(sight, axis=0, prepend=sight[:1]) * ~self.broken[:, None])


def fill(runs: list[Run], shape: Array) -> None:
    """Write the landmarks of one person's runs, given the rigid points of their neutral face."""
    sight = np.concatenate([run.rotations[run.at, 2] for run in runs])
    places, units = mesh_bias.unbiased(np.concatenate([run.meshes for run in runs]), sight, shape)
    rest = np.median(places, axis=0)
    ends = np.cumsum([len(run.at) for run in runs])[:-1]
    hidden = [view.hidden(run.rotations) for run in runs]
    gaps = [_measure(*each) for each in zip(runs, np.split(units, ends), hidden, strict=True)]
    depth_errors = _depth_errors(runs)
    for run, seen, gap, unseen in zip(runs, np.split(places, ends), gaps, hidden, strict=True):
        errors = _MESH_ERROR * np.where(unseen[run.at], _GUESS, 1)
        for some in _parts(len(rest), run.out.size):
            steps = run.out[:, some, :2] - run.turning[:, None] * depth_errors[some, None]
            placed = _placed(steps, run.out[:, some, 2], run.at, seen[:, some, :2], errors[:, some])
            run.out[:, some, :2] = placed
            run.out[:, some, 2] = rest[some, 2] + view.SLOPE[some] * (placed[..., 0] - rest[some, 0])
        run.out[:, UPPER_LIDS, 1] = run.out[:, LOWER_LIDS, 1] - gap
        run.out[unseen | np.isnan(run.out[..., 1])] = np.nan


def _parts(length: int, values: int) -> list[slice]:
    size = math.ceil(length * _AT_ONCE / values)
    return [slice(start, start + size) for start in range(0, length, size)]


def _measure(run: Run, units: Array, hidden: Array) -> Array:
    """Put the moves and their variance in the run's `out`, and give the lids' gaps."""
    latest = np.searchsorted(run.at, np.arange(len(run.steps)), side="right") - 1
    unit = units[latest.clip(0), None, None]
    gaps = run.steps["lids"] * unit
    blinking = abs(np.diff(gaps, axis=0, prepend=gaps[:1]).mean(axis=2)) > _BLINKING
    intervals = intervals_of(run.steps["time"]).astype("f4")
    for part in _parts(len(run.steps), run.out.size):
        seen = run.steps["expression"][part] * unit[part]
        seen[:, EYES] = np.where(blinking[part, :, None, None], 0, seen[:, EYES])
        seen[hidden[part] | run.broken[part, None]] = np.nan
        run.out[part, :, :2], run.out[part, :, 2] = moves.measure(
            seen, run.rotations[part], run.steps["turn"][part], intervals[part]
        )
    return np.asarray(gaps)


def _depth_errors(runs: list[Run]) -> Array:
    """How far each landmark seems to move as the head turns by a radian, because its depth is off.

    In yaw, that takes both sides of the face the same way, which expression does not.
    """
    yaws = [run.turning[:, 0] for run in runs]
    moved = np.sum([np.einsum("n,nl", yaw, run.out[..., 0]) for yaw, run in zip(yaws, runs, strict=True)], 0)
    return np.asarray((moved + moved[MIRROR]) / 2 / (sum(yaw @ yaw for yaw in yaws) + _LEAST_TURNING))


def _placed(steps: Array, variance: Array, at: Array, seen: Array, errors: Array) -> Array:
    """Some landmarks' x and y in every frame, from their steps and from where they were `seen`."""
    frames, count = variance.shape
    variance = variance.astype(float)
    apart = moves.squares(np.diff(seen - steps.cumsum(axis=0)[at], axis=0))
    spans = np.diff(at)
    variance[at[0] + 1 : at[-1] + 1] += ((apart - _SLIP**2).clip(0) / spans[:, None]).repeat(spans, axis=0)
    # One solution serves them all, laid end to end with nothing to bind one to the next.
    variance[0] = np.inf
    looks = (frames * np.arange(count)[:, None] + at).ravel()
    steps, seen = (values.swapaxes(0, 1).reshape(-1, 2) for values in (steps, seen))
    placed = fuse(steps, variance.T.ravel(), looks, seen, errors.T.ravel() ** 2)
    return placed.reshape(count, frames, 2).swapaxes(0, 1)
