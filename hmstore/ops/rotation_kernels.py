"""The arithmetic of one head's rotations, on bare arrays and in float64.

Angles are (frame, 3): pitch, yaw and roll in degrees, with R = Rx(-pitch) Ry(yaw) Rz(roll). Quaternions are
(frame, 4), the scalar first. A frame that lacks any angle, or is not `chosen`, is missing.
"""

import math

import numpy as np
from numba import njit

from hmstore.ops import dynamics_kernels
from hmstore.schema import Array

#: A quaternion holds half of its angle, in radians.
_HALF = math.pi / 360
#: Below this squared sine, four terms of the arcsine's series are exact to 1e-13.
_SMALL = 1e-3


def rotation_steps(angles: Array, chosen: Array | None = None) -> Array:
    """The rotation to each frame from the one before, in degrees about the head's own axes."""
    return _steps(_quaternions(angles, chosen))


def rotation_offsets(angles: Array, chosen: Array | None = None, centre: Array | None = None) -> Array:
    """The rotation to each frame from the mean orientation or from `centre`, likewise."""
    return _offsets(_quaternions(angles, chosen), centre)


def derivative(angles: Array, chosen: Array, *, fps: float, order: int) -> Array:
    speed = rotation_steps(angles, chosen).T * fps
    return dynamics_kernels.derivative(speed, fps=fps, form=dynamics_kernels.STEP, order=order).T


def rms(angles: Array, chosen: Array, centre: Array | None = None, *, fps: float) -> Array:
    """As (angle, derivative)."""
    quaternions = _quaternions(angles, chosen)
    offsets, speed = _offsets(quaternions, centre).T, _steps(quaternions).T * fps
    result = dynamics_kernels.rms(speed, fps=fps, form=dynamics_kernels.STEP, protocol="default")
    result[:, 0] = dynamics_kernels.rms(offsets, fps=fps, form=dynamics_kernels.CENTRED, protocol="default")[
        :, 0
    ]
    return result


def filtered(angles: Array, chosen: Array, *, weights: Array) -> Array:
    """A moving weighted mean of orientations. It is linear in quaternions, so it turns with the camera."""
    from scipy.ndimage import convolve1d

    quaternions = _quaternions(angles, chosen)
    _join_signs(quaternions)
    return _angles(convolve1d(quaternions, weights, axis=0, mode="constant", cval=np.nan))


def _quaternions(angles: Array, chosen: Array | None = None) -> Array:
    chosen = np.ones(len(angles), bool) if chosen is None else np.array(chosen)
    return _from_angles(np.array(angles, float, order="C"), chosen)


def _steps(quaternions: Array) -> Array:
    steps = np.full((len(quaternions), 3), np.nan)
    _between(quaternions[:-1], quaternions[1:], steps[1:])
    return steps


def _offsets(quaternions: Array, centre: Array | None) -> Array:
    """The mean orientation is the one whose matrix is nearest to the frames', by least squares."""
    if centre is None:
        origin = np.linalg.eigh(_scatter(quaternions))[1][None, :, -1].copy()
    else:
        origin = _quaternions(centre)
    offsets = np.empty((len(quaternions), 3))
    _between(origin, quaternions, offsets)
    return offsets


def _angles(quaternions: Array) -> Array:
    """By the sum and the difference of the outer angles, which stays exact where a yaw of 90 joins them."""
    w, x, y, z = quaternions.T
    half_sum, half_difference = np.arctan2(x + z, w + y), np.arctan2(x - z, w - y)
    yaw = (
        2 * np.arctan2(np.sqrt((x + z) ** 2 + (w + y) ** 2), np.sqrt((x - z) ** 2 + (w - y) ** 2)) - np.pi / 2
    )
    angles = np.degrees(np.stack([-half_sum - half_difference, yaw, half_sum - half_difference], axis=1))
    return np.asarray(angles - 360 * np.rint(angles / 360))


@njit(cache=True, nogil=True)
def _from_angles(angles: Array, chosen: Array) -> Array:
    out = np.full((len(angles), 4), np.nan)
    for n in range(len(angles)):
        a, b, c = -_HALF * angles[n, 0], _HALF * angles[n, 1], _HALF * angles[n, 2]
        if chosen[n] and math.isfinite(a + b + c):
            ca, sa, cb, sb, cc, sc = (
                math.cos(a),
                math.sin(a),
                math.cos(b),
                math.sin(b),
                math.cos(c),
                math.sin(c),
            )
            out[n, 0] = ca * cb * cc - sa * sb * sc
            out[n, 1] = sa * cb * cc + ca * sb * sc
            out[n, 2] = ca * sb * cc - sa * cb * sc
            out[n, 3] = ca * cb * sc + sa * sb * cc
    return out


@njit(cache=True, nogil=True)
def _between(first: Array, second: Array, out: Array) -> None:
    """The rotation vectors of first^T second, with the signs of `pose`. One row of `first` serves for all."""
    for n in range(len(second)):
        row = min(n, len(first) - 1)
        a, b, c, d = first[row, 0], first[row, 1], first[row, 2], first[row, 3]
        e, f, g, h = second[n, 0], second[n, 1], second[n, 2], second[n, 3]
        w = a * e + b * f + c * g + d * h
        x = a * f - b * e - c * h + d * g
        y = a * g + b * h - c * e - d * f
        z = a * h - b * g + c * f - d * e
        square = x * x + y * y + z * z
        if square > _SMALL:
            ratio = math.atan2(math.sqrt(square), abs(w)) / math.sqrt(square)
        else:
            ratio = 1 + square * (1 / 6 + square * (3 / 40 + square * (5 / 112)))
        # q and -q are one rotation, and the sign of w picks the short way round.
        scale = math.copysign(ratio / _HALF, w)
        out[n, 0], out[n, 1], out[n, 2] = -x * scale, y * scale, z * scale


@njit(cache=True, nogil=True)
def _scatter(quaternions: Array) -> Array:
    total = np.zeros((4, 4))
    for n in range(len(quaternions)):
        if math.isfinite(quaternions[n, 0]):
            for row in range(4):
                for column in range(4):
                    total[row, column] += quaternions[n, row] * quaternions[n, column]
    return total


@njit(cache=True, nogil=True)
def _join_signs(quaternions: Array) -> None:
    """Of q and -q, give each frame the one that is nearer to the frame before."""
    for n in range(1, len(quaternions)):
        likeness = 0.0
        for part in range(4):
            likeness += quaternions[n, part] * quaternions[n - 1, part]
        if likeness < 0:
            for part in range(4):
                quaternions[n, part] *= -1
