"""The frames in which a head's rotation is known, although the mesh may have lost the face."""

import itertools

import cv2
import numpy as np

from hmstore import ops
from hmstore.schema import Array
from hmstore.tracking.mesh.trail import Trail

#: Flow carries the rotation from mesh to mesh over so many seconds, if it arrives within so many degrees.
LONGEST_CARRY, MOST_MISCLOSURE = 10.0, 20.0
#: With no mesh at the other end to check it, it does so for so many seconds.
LONGEST_UNCHECKED = 2.0
# A mesh that is so many degrees from the fused rotation is simply wrong.
_WRONG = 30.0


def known(trail: Trail, broken: Array, seen: Array, fused: Array) -> Array:
    """Given a trail's `broken` steps, its meshes' rotations as `seen`, and each frame's as `fused`."""
    steps, sightings = trail.steps, trail.sightings
    at = sightings["at"][sightings["meshed"]]
    right = _degrees_apart(fused[at], seen) < _WRONG
    frames = steps["meshed"] & right[_latest(at, len(steps))]
    # On a ball, flow reads half of a turn, so the patches must have a mesh's depths.
    sound = steps["shaped"] & ~broken & ~steps["covered"]
    at, seen = at[right], seen[right]
    for start, stop in ops.runs(sound):
        meshes = range(*np.searchsorted(at, [start - 1, stop]))
        if meshes:
            first, last = steps["time"][at[[meshes[0], meshes[-1]]]]
            time = steps["time"][start:stop]
            beyond = np.maximum(first - time, time - last)
            frames[start:stop] |= (beyond >= 0) & (beyond <= LONGEST_UNCHECKED)
        for one, other in itertools.pairwise(meshes):
            span = slice(at[one], at[other] + 1)
            if not frames[span].all() and _leads(steps[span], seen[one], seen[other]):
                frames[span] = True
    return np.asarray(frames & ~broken)


def _latest(at: Array, frames: int) -> Array:
    """For each frame, which of those `at` was the last before it, or else is the first."""
    return np.asarray((np.searchsorted(at, np.arange(frames), side="right") - 1).clip(0))


def _leads(steps: Array, start: Array, end: Array) -> bool:
    """Whether flow alone turns a head from its rotation in the first frame to that in the last."""
    if np.ptp(steps["time"]) > LONGEST_CARRY:
        return False
    for turn in steps["turn"][1:]:
        start = cv2.Rodrigues(turn)[0] @ start
    return bool(_degrees_apart(start, end) < MOST_MISCLOSURE)


def _degrees_apart(one: Array, other: Array) -> Array:
    cosines = ((one * other).sum(axis=(-2, -1)) - 1) / 2
    return np.asarray(np.degrees(np.arccos(cosines.clip(-1, 1))))
