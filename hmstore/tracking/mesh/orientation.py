"""A head's rotation in every frame, from flow's turns and the mesh's sightings."""

import cv2
import numpy as np
import scipy

from hmstore.schema import Array
from hmstore.tracking.mesh.least_squares import fuse
from hmstore.tracking.recording.cadence import intervals_of

# A turn errs by this share in a thirtieth of a second, since the depth is not exact: from the front, and
# more in profile, where that error is larger and lasts from one frame to the next.
_TURN_SHARE, _PROFILE_TURN_SHARE = 0.05, 0.65
_THIRTIETH = 1 / 30
# The variance of a turn that is not to be believed, and the least of any.
_BROKEN_DRIFT, _LEAST_DRIFT = 1.0, 1e-9
# The first guess all but joins the meshes: their variance, in seconds of drift.
_FIRST_GUESS = 1e-3
# The mesh's degrees of error: when frontal, and more in profile or when unsure.
_FRONTAL_ERROR, _PROFILE_ERROR = 1.5, 8.0
# A mesh counts half when it is off by this many times its variance, summed over a matrix.
_OUTLYING = 18
# Flow's noise is taken out above so many hertz, by a filter that reaches so many seconds either way.
_FAST, _REACH = 8.0, 0.23
# Under this frame rate, too little lies above that frequency to filter.
_LEAST_RATE = 2.4 * _FAST
# So many matrices are decomposed at once, since that takes ten times their memory.
_AT_ONCE = 10_000


def rotations(steps: Array, broken: Array, at: Array, seen: Array, sure: Array) -> Array:
    """The matrices for a trail's `steps`, given those `seen` by the mesh `at` some frames, `sure` or not."""
    intervals = intervals_of(steps["time"])
    turns = steps["turn"].astype(float)
    turns[:, :2] -= fast_noise(turns[:, :2], steps["doubt"], intervals, broken)
    matrices = (cv2.Rodrigues(turn)[0] for turn in turns)
    changes = np.fromiter(matrices, np.dtype((np.float32, (3, 3)))) - np.eye(3, dtype="f4")
    # The network errs more the further the face is turned, and the less sure it is of a face.
    unsure = 1 - seen[:, 2, 2] + np.where(sure, 0, 1)
    error = np.radians(_FRONTAL_ERROR + _PROFILE_ERROR * unsure) ** 2
    values, weight = seen.reshape(-1, 9), np.ones(len(at))
    # A step changes the matrix by an amount that depends on the matrix, so close in on it.
    fused = _nearest(fuse(np.zeros((len(turns), 9)), intervals, at, values, _FIRST_GUESS))
    share = _TURN_SHARE + _PROFILE_TURN_SHARE * np.hypot(fused[:, 0, 2], fused[:, 1, 2])
    drift = steps["doubt"] + share**2 * (turns**2).sum(axis=1) / (intervals / _THIRTIETH)
    drift += np.where(broken, _BROKEN_DRIFT, _LEAST_DRIFT)
    for _ in range(3):
        moves = (changes @ np.roll(fused, 1, axis=0)).reshape(-1, 9)
        fused = _nearest(fuse(moves, drift, at, values, error / weight))
        weight = 1 / (1 + ((fused[at] - seen) ** 2).sum(axis=(1, 2)) / (_OUTLYING * error))
    return fused


def fast_noise(turns: Array, variance: Array, intervals: Array, broken: Array) -> Array:
    """The part of turns out of the picture's plane that is fast, and no larger than flow's own error.

    That error is new in each frame, so it would make velocity, and acceleration more so, grow with the frame
    rate. This is Wiener's estimate of it: a fast movement that stands out from the error is left whole.
    """
    rate = 1 / np.median(intervals)
    if rate < _LEAST_RATE:
        return np.zeros_like(turns)
    lags = np.arange(-round(_REACH * rate), round(_REACH * rate) + 1)
    taps = np.sinc(2 * _FAST / rate * lags) * np.hamming(len(lags))
    speeds = turns / intervals[:, None]
    speeds[0] = speeds[1]
    fast = (speeds - scipy.ndimage.convolve1d(speeds, taps / taps.sum(), axis=0)) * intervals[:, None]
    noise, power = (
        scipy.ndimage.uniform_filter1d(squares, len(lags)) for squares in (variance, (fast**2).mean(axis=1))
    )
    clear = ~scipy.ndimage.maximum_filter1d(broken, len(lags))
    return np.asarray(fast * (clear * np.minimum(1, noise / np.maximum(power, 1e-15)))[:, None])


def _nearest(flat: Array) -> Array:
    matrices = flat.reshape(-1, 3, 3).astype("f4")
    for start in range(0, len(matrices), _AT_ONCE):
        u, _, vt = np.linalg.svd(matrices[start : start + _AT_ONCE])
        matrices[start : start + _AT_ONCE] = u @ vt
    return matrices
