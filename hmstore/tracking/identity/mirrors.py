"""Tell a face and its mirror image from two people."""

from __future__ import annotations

from typing import Any

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.identity.appearance import SAME_FACE
from hmstore.tracking.identity.individual import Individual
from hmstore.tracking.identity.runs import Run

#: It takes so many frames to tell. Steps are summed over so many, which lessens the noise.
_FEWEST_FRAMES, _SUMMED = 30, 3
#: The least correlation of the steps, if the looks are mirrored too, and if they cannot be compared.
_LOCKSTEP, _LOCKSTEP_UNSEEN = 0.7, 0.85


def are_mirrored(one: Individual[Any], other: Individual[Any]) -> bool:
    """Whether two faces go up and down together, and turn opposite ways, frame by frame."""
    shared = one.shared_frames(other)
    if sum(len(frames) for *_, frames in shared) < _FEWEST_FRAMES:
        return False
    mirrored = one.appearance.difference(other.appearance.mirrored())
    plain = one.appearance.difference(other.appearance)
    # People can nod and turn in time with each other, but then they do not look like mirror images.
    if mirrored is not None and (mirrored > SAME_FACE or (plain is not None and plain < mirrored)):
        return False
    steps = np.concatenate([np.hstack([_steps(a, frames), _steps(b, frames)]) for a, b, frames in shared])
    steps = steps[np.isfinite(steps).all(axis=1)]
    if len(steps) < _FEWEST_FRAMES:
        return False
    summed = steps[: len(steps) // _SUMMED * _SUMMED].reshape(-1, _SUMMED, 4).sum(axis=1)
    sideways, downward, other_sideways, other_downward = summed.T
    agreement = min(_correlation(sideways, -other_sideways), _correlation(downward, other_downward))
    return agreement > (_LOCKSTEP_UNSEEN if mirrored is None else _LOCKSTEP)


def _steps(run: Run[Any], frames: range) -> Array:
    own = slice(frames.start - run.frame, frames.stop - run.frame)
    return np.column_stack([run.sideways[own], run.downward[own]]).astype(float)


def _correlation(one: Array, other: Array) -> float:
    size = float(np.linalg.norm(one) * np.linalg.norm(other))
    return float(one @ other) / size if size else 0.0
