"""The arithmetic of one head's rotations, on bare arrays and in float64.

Angles are (frame, 3): pitch, yaw and roll in degrees, with R = Rx(-pitch) Ry(yaw) Rz(roll). Quaternions are
(4, frame), the scalar first. A frame that lacks any angle, or is not `chosen`, is missing.
"""

import math
from functools import partial

import numpy as np
from numba import njit

from hmstore.compiling import cached_njit
from hmstore.ops import dynamics_kernels
from hmstore.schema import Array

#: A quaternion holds half of its angle, in radians.
_HALF = math.pi / 360
# Series in x² for cos(x), sin(x)/x and arcsin(x)/x, good to 1e-13 where they are used. Unlike calls to the
# maths library they let the loops be vectorised.
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(10))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(9))
_ARCSINE = tuple(math.comb(2 * k, k) / (4**k * (2 * k + 1)) for k in range(14))


def rotation_steps(angles: Array, chosen: Array | None = None) -> Array:
    """The rotation to each frame from the one before, in degrees about the head's own axes."""
    return _steps(_quaternions(angles, chosen)).T


def rotation_offsets(angles: Array, chosen: Array | None = None, centre: Array | None = None) -> Array:
    """The rotation to each frame from the mean orientation or from `centre`, likewise."""
    return _offsets(_quaternions(angles, chosen), centre).T


def derivative(angles: Array, chosen: Array, *, fps: float, order: int) -> Array:
    speed = rotation_steps(angles, chosen).T * fps
    return dynamics_kernels.derivative(speed, fps=fps, form=dynamics_kernels.STEP, order=order).T


def rms(angles: Array, chosen: Array, centre: Array | None = None, *, fps: float) -> Array:
    """As (angle, derivative)."""
    quaternions = _quaternions(angles, chosen)
    offsets, speed = _offsets(quaternions, centre), _steps(quaternions) * fps
    pooled = partial(dynamics_kernels.rms, fps=fps, protocol="default")
    result = pooled(speed, form=dynamics_kernels.STEP)
    result[:, 0] = pooled(offsets, form=dynamics_kernels.CENTRED)[:, 0]
    return result


def filtered(angles: Array, chosen: Array, *, weights: Array) -> Array:
    """A moving weighted mean of orientations. It is linear in quaternions, so it turns with the camera."""
    from scipy.ndimage import convolve1d

    quaternions = _quaternions(angles, chosen)
    _join_signs(quaternions)
    return _angles(convolve1d(quaternions, weights, mode="constant", cval=np.nan))


def _quaternions(angles: Array, chosen: Array | None = None) -> Array:
    chosen = np.ones(len(angles), bool) if chosen is None else np.array(chosen)
    return _from_angles(np.array(angles.T, float, order="C"), chosen)


def _offsets(quaternions: Array, centre: Array | None) -> Array:
    """The mean orientation is the one whose matrix is nearest to the frames', by least squares."""
    if centre is not None:
        return _from_origins(_quaternions(centre), quaternions)
    mean = np.linalg.eigh(_scatter(quaternions), UPLO="L").eigenvectors[:, -1:]
    return _from_origins(mean.copy(), quaternions)


def _angles(quaternions: Array) -> Array:
    """By the sum and the difference of the outer angles, which stays exact where a yaw of 90 joins them."""
    w, x, y, z = quaternions
    half_sum, half_difference = np.arctan2(x + z, w + y), np.arctan2(x - z, w - y)
    yaw = (
        2 * np.arctan2(np.sqrt((x + z) ** 2 + (w + y) ** 2), np.sqrt((x - z) ** 2 + (w - y) ** 2)) - np.pi / 2
    )
    angles = np.degrees(np.stack([-half_sum - half_difference, yaw, half_sum - half_difference], axis=1))
    return np.asarray(angles - 360 * np.rint(angles / 360))


@njit(inline="always")
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    total = 0.0
    for power in range(len(coefficients) - 1, -1, -1):
        total = total * x + coefficients[power]
    return total


@njit(inline="always")
def _cosine_and_sine(degrees: float) -> tuple[float, float]:
    """Of half the angle, give or take a half turn, which only changes a quaternion's sign."""
    half = _HALF * (degrees - 360 * np.rint(degrees * (1 / 360)))
    return _polynomial(half * half, _COSINE), half * _polynomial(half * half, _SINE)


@cached_njit(nogil=True, fastmath={"contract"})
def _from_angles(angles: Array, chosen: Array) -> Array:
    out = np.empty((4, len(chosen)))
    for n in range(len(chosen)):
        ca, sa = _cosine_and_sine(-angles[0, n] if chosen[n] else np.nan)
        cb, sb = _cosine_and_sine(angles[1, n])
        cc, sc = _cosine_and_sine(angles[2, n])
        out[0, n] = ca * cb * cc - sa * sb * sc
        out[1, n] = sa * cb * cc + ca * sb * sc
        out[2, n] = ca * sb * cc - sa * cb * sc
        out[3, n] = ca * cb * sc + sa * sb * cc
    return out


@njit(inline="always")
def _column(quaternions: Array, n: int) -> tuple[float, float, float, float]:
    return quaternions[0, n], quaternions[1, n], quaternions[2, n], quaternions[3, n]


@njit(inline="always")
def _between(first: tuple[float, ...], second: tuple[float, ...]) -> tuple[float, float, float]:
    """The rotation vector of first^T second, in degrees and with the signs of `pose`."""
    (a, b, c, d), (e, f, g, h) = first, second
    w = a * e + b * f + c * g + d * h
    x = (a * f - b * e) + (d * g - c * h)
    y = (a * g - c * e) + (b * h - d * f)
    z = (a * h - d * e) + (c * f - b * g)
    # The angle over its sine. Halving the angle twice brings it to where the arcsine's series is quick.
    half_cosine = math.sqrt((1 + abs(w)) / 2)
    quarter_cosine = math.sqrt((1 + half_cosine) / 2)
    ratio = _polynomial((1 - half_cosine) / 2, _ARCSINE) / (_HALF * half_cosine * quarter_cosine)
    # q and -q are one rotation, and the sign of w picks the short way round.
    scale = math.copysign(ratio, w)
    return -x * scale, y * scale, z * scale


@cached_njit(nogil=True, error_model="numpy")
def _steps(quaternions: Array) -> Array:
    out = np.empty((3, quaternions.shape[1]))
    out[:, :1] = np.nan
    for n in range(quaternions.shape[1] - 1):
        step = _between(_column(quaternions, n), _column(quaternions, n + 1))
        out[0, n + 1], out[1, n + 1], out[2, n + 1] = step
    return out


@cached_njit(nogil=True, error_model="numpy")
def _from_origins(origins: Array, quaternions: Array) -> Array:
    """`origins` has a quaternion for each frame, or one for all."""
    out = np.empty((3, quaternions.shape[1]))
    if origins.shape[1] == 1:
        origin = _column(origins, 0)
        for n in range(quaternions.shape[1]):
            out[0, n], out[1, n], out[2, n] = _between(origin, _column(quaternions, n))
    else:
        for n in range(quaternions.shape[1]):
            out[0, n], out[1, n], out[2, n] = _between(_column(origins, n), _column(quaternions, n))
    return out


@cached_njit(nogil=True, fastmath={"reassoc"})
def _scatter(quaternions: Array) -> Array:
    """The lower triangle of the summed outer products."""
    scatter = np.zeros((4, 4))
    for row in range(4):
        for column in range(row + 1):
            total = 0.0
            for n in range(quaternions.shape[1]):
                product = quaternions[row, n] * quaternions[column, n]
                total += 0.0 if math.isnan(product) else product
            scatter[row, column] = total
    return scatter


@cached_njit(nogil=True)
def _join_signs(quaternions: Array) -> None:
    """Of q and -q, give each frame the one that is nearer to the frame before."""
    for n in range(1, quaternions.shape[1]):
        likeness = 0.0
        for part in range(4):
            likeness += quaternions[part, n] * quaternions[part, n - 1]
        if likeness < 0:
            for part in range(4):
                quaternions[part, n] *= -1
