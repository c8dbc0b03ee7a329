"""Flow's inner loops: matching small patches, and fitting a rigid motion to the matches.

OpenCV's Lucas-Kanade gives no precision for a match and is misled by a change of light; both matter here.
"""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np

from hmstore.compiling import cached_njit
from hmstore.schema import Array

#: For the bookkeeping around these loops, in which NumPy would spend its time on calls, not on numbers.
compiled = cached_njit(nogil=True, error_model="numpy")
_vectorised = cached_njit(nogil=True, fastmath=True, error_model="numpy")
# As functions of their own, these would round differently when just compiled and when loaded from the cache.
_inner = numba.njit(forceinline=True, fastmath=True, error_model="numpy")

#: The columns of a match: where the patch went, that place's 2x2 precision, and the share of the patch's
#: contrast that the match explains.
X, Y, XX, XY, YY, LIKENESS = range(6)
#: The likeness from which a match is good.
GOOD_MATCH = 0.6
#: A motion is a rotation vector, a shift in x and y, and the log of the growth.
TURN, SHIFT, GROWTH = slice(0, 3), slice(3, 5), 5

# A patch is 9x9 pixels inside a flat 12x12 tile, so that each pass over it is one loop for the vector unit.
_TILE = 12
_AREA = _TILE * _TILE
_EDGE = np.array([0, 0.5, 1, 1, 1, 1, 1, 1, 1, 0.5, 0, 0], np.float32)
_WINDOW = np.outer(_EDGE, _EDGE).ravel()
# The window ends within so many places of a tile's start, a number that suits the vector unit.
_WINDOWED = 128
_MASS = np.float32(_WINDOW.sum())
# The variance of a pixel's noise is at least this, and so many neighbours share one error.
_NOISE, _SHARED = 0.5, 6.0
# The precision of a weak belief that a head's motion is small. It decides only what the patches leave open.
HEAD_PRIOR = 1 / np.array([0.05, 0.05, 0.1, 1e3, 1e3, 0.03]) ** 2
# A match's damping: a share of its patch's gradients, and at least so much.
_DAMPING_SHARE, _LEAST_DAMPING = 0.01, 2.0
# A match takes at most so many steps, and is settled once one's square is under this, in pixels.
_MATCH_STEPS, _SETTLED = 6, 0.01
# The robust fit takes so many rounds. An error of so many times the spread has a quarter of the weight.
_ROUNDS, _OUTLYING = 8, 8
# A direction in which a patch's precision is under this share of its whole, plus that, tells nothing.
_VAGUE_SHARE, _VAGUE = 0.02, 0.05


@_inner
def _load(image: Array, x: float, y: float, tile: Array, rim: int) -> bool:
    """Fill `tile`, but for a `rim`, with the pixels around a point, unless that is outside."""
    if not (5 <= x < image.shape[1] - 6 and 5 <= y < image.shape[0] - 6):
        return False
    left, top = np.uint64(x - 5), np.uint64(y - 5)
    for row in range(rim, _TILE - rim):
        for column in range(rim, _TILE - rim):
            tile[row * _TILE + column] = image[top + np.uint64(row), left + np.uint64(column)]
    return True


@_inner
def _sample(tile: Array, x: float, y: float, patch: Array, count: int) -> None:
    """Fill so many places of `patch`, after a spare row, with the picture around a point in a tile."""
    a, b = np.float32(x - int(x)), np.float32(y - int(y))
    for i in range(count):
        upper = tile[i] + a * (tile[i + 1] - tile[i])
        lower = tile[i + _TILE] + a * (tile[i + _TILE + 1] - tile[i + _TILE])
        patch[i + _TILE] = upper + b * (lower - upper)


@_inner
def _describe(patch: Array, gx: Array, gy: Array) -> tuple[Any, Any, Any, Any]:
    """Fill in gradients that are blind to brightness; give their moments and the patch's variance."""
    sx = sy = xx = xy = yy = total = squares = np.float32(0)
    for i in range(_WINDOWED):
        dx = np.float32(0.5) * (patch[i + _TILE + 1] - patch[i + _TILE - 1])
        dy = np.float32(0.5) * (patch[i + 2 * _TILE] - patch[i])
        w, value = _WINDOW[i], patch[i + _TILE]
        gx[i], gy[i] = w * dx, w * dy
        sx, sy, total, squares = sx + w * dx, sy + w * dy, total + w * value, squares + w * value * value
        xx, xy, yy = xx + w * dx * dx, xy + w * dx * dy, yy + w * dy * dy
    for i in range(_WINDOWED):
        gx[i] -= _WINDOW[i] * (sx / _MASS)
        gy[i] -= _WINDOW[i] * (sy / _MASS)
    variance = squares / _MASS - (total / _MASS) ** 2
    return xx - sx * sx / _MASS, xy - sx * sy / _MASS, yy - sy * sy / _MASS, variance


@_inner
def _compare(old: Array, new: Array, gx: Array, gy: Array) -> tuple[Any, Any, Any]:
    """The difference of two patches along each gradient, and its variance."""
    bx = by = total = squares = np.float32(0)
    for i in range(_WINDOWED):
        d = old[i + _TILE] - new[i + _TILE]
        bx, by = bx + gx[i] * d, by + gy[i] * d
        total, squares = total + _WINDOW[i] * d, squares + _WINDOW[i] * d * d
    return bx, by, squares / _MASS - (total / _MASS) ** 2


@_inner
def _match(before: Array, after: Array, scale: float, start: Array, wanted: Array, matches: Array) -> None:
    """Find the wanted points of one picture in the next, from where `matches` has them to begin with."""
    work = np.zeros((6, _AREA + 2 * _TILE), np.float32)
    old_tile, new_tile, old, new, gx, gy = work[0], work[1], work[2], work[3], work[4], work[5]
    for n in range(len(start)):
        matches[n, LIKENESS] = 0
        if wanted[n] <= 0:
            continue
        x0, y0, x, y = start[n, X] / scale, start[n, Y] / scale, matches[n, X] / scale, matches[n, Y] / scale
        if not _load(before, x0, y0, old_tile, 0):
            continue
        # Loading is the slow part: it is done well before the tile is read, and again only for another pixel.
        # Only the old patch needs its rim, for the gradients.
        inside, pixel = _load(after, x, y, new_tile, 1), (int(x), int(y))
        _sample(old_tile, x0, y0, old, _AREA)
        xx, xy, yy, contrast = _describe(old, gx, gy)
        # Along an edge the picture says nothing, and the damping leaves the point where it began.
        damping = _DAMPING_SHARE * (xx + yy) + _LEAST_DAMPING
        det = (xx + damping) * (yy + damping) - xy * xy
        misfit = contrast
        for _ in range(_MATCH_STEPS):
            if (int(x), int(y)) != pixel:
                inside, pixel = _load(after, x, y, new_tile, 1), (int(x), int(y))
            if not inside:
                misfit = contrast
                break
            _sample(new_tile, x, y, new, _WINDOWED)
            bx, by, misfit = _compare(old, new, gx, gy)
            dx, dy = ((yy + damping) * bx - xy * by) / det, ((xx + damping) * by - xy * bx) / det
            x, y, misfit = x + dx, y + dy, max(misfit - (dx * bx + dy * by) / _MASS, 0.0)
            if dx * dx + dy * dy < _SETTLED:
                break
        precision = 1 / (_SHARED * (misfit + _NOISE) * scale * scale)
        matches[n, X], matches[n, Y] = x * scale, y * scale
        matches[n, XX], matches[n, XY], matches[n, YY] = xx * precision, xy * precision, yy * precision
        matches[n, LIKENESS] = 1 - (misfit + _NOISE) / (abs(contrast) + 1e-3)


@_inner
def _eliminate(system: Array, columns: int) -> None:
    """Gauss-Jordan on a positive definite matrix with its right-hand sides, in its first `columns`."""
    for i in range(len(system)):
        for k in range(columns - 1, i - 1, -1):
            system[i, k] /= system[i, i]
        for j in range(len(system)):
            factor = system[j, i] * (j != i)
            for k in range(i, columns):
                system[j, k] -= factor * system[i, k]


@_inner
def _equations(
    points: Array, x0: float, y0: float, matches: Array, used: Array, slack: float, rows: Array
) -> None:
    """For each match that is `used`, two linear equations in the motion, with independent errors.

    `slack` is an error, in any direction, that comes on top of the match's own.
    """
    for k, n in enumerate(used):
        xx, xy, yy = matches[n, XX], matches[n, XY], matches[n, YY]
        det = (xx * yy - xy * xy) * slack**2
        share = 1 / (1 + slack**2 * (xx + yy + det))
        a = math.sqrt(abs(xx + det) * share + 1e-12)
        b = xy * share / a
        c = math.sqrt(max((yy + det) * share - b * b, 0.0))
        x, y, z = points[n, X] - x0, points[n, Y] - y0, points[n, 2]
        along_x = (0.0, z, -y, 1.0, 0.0, x, matches[n, X] - points[n, X])
        along_y = (-z, 0.0, x, 0.0, 1.0, y, matches[n, Y] - points[n, Y])
        for i in range(7):
            rows[0, i, k], rows[1, i, k] = a * along_x[i] + b * along_y[i], c * along_y[i]


@_inner
def _solve(rows: Array, weights: Array, prior: Array, motion: Array) -> tuple[Array, Array]:
    """Add the equations' robust solution to `motion`. Gives its variance, and each match's agreement."""
    step, system, final = np.zeros(6), np.zeros((6, 13)), np.zeros(len(weights))
    agreement, spread = np.zeros(len(weights)), 1e4
    for remaining in range(_ROUNDS - 1, -1, -1):
        total = mass = 1e-9
        for n in range(len(weights)):
            one, two = rows[0, 6, n], rows[1, 6, n]
            for i in range(6):
                one, two = one - rows[0, i, n] * step[i], two - rows[1, i, n] * step[i]
            agreement[n] = 1 / (1 + (one * one + two * two) / (_OUTLYING * spread)) ** 2
            final[n] = weights[n] * agreement[n]
            total, mass = total + final[n] * (one * one + two * two), mass + final[n]
        # The scale of the errors shrinks from step to step, so that the fit settles on the majority.
        spread = min(max(total / mass, 0.25), 0.25 * spread + 0.25)
        for i in range(6):
            for j in range(i, 7):
                total = prior[i] if i == j else 0.0
                for n in range(len(weights)):
                    total += final[n] * (rows[0, i, n] * rows[0, j, n] + rows[1, i, n] * rows[1, j, n])
                system[i, j] = system[j if j < 6 else i, i if j < 6 else j] = total
            for j in range(6):
                system[i, 7 + j] = i == j
        # The inverse, which gives the variance, is needed only at the end.
        _eliminate(system, 7 if remaining else 13)
        for i in range(6):
            step[i] = system[i, 6]
    for i in range(6):
        motion[i] += step[i]
        step[i] = spread * system[i, 7 + i]
    return step, agreement


@_inner
def _move(start: Array, centre: Array, motion: Array, points: Array) -> None:
    """Apply a motion about a centre, by Rodrigues' formula. Depth is counted from the centre."""
    a, b, c, growth = motion[0], motion[1], motion[2], math.exp(motion[GROWTH])
    angle = math.sqrt(a * a + b * b + c * c) + 1e-12
    cos, sin, rest = math.cos(angle), math.sin(angle) / angle, (1 - math.cos(angle)) / angle**2
    for n in range(len(start)):
        x, y, z = start[n, X] - centre[X], start[n, Y] - centre[Y], start[n, 2]
        along = rest * (a * x + b * y + c * z)
        points[n, X] = growth * (cos * x + sin * (b * z - c * y) + along * a) + centre[X] + motion[3]
        points[n, Y] = growth * (cos * y + sin * (c * x - a * z) + along * b) + centre[Y] + motion[4]
        points[n, 2] = growth * (cos * z + sin * (a * y - b * x) + along * c)


@_inner
def _stray(matches: Array, points: Array, strays: Array) -> None:
    """How far each match lies from its point, counting only the directions in which the patch can tell."""
    for n in range(len(points)):
        if matches[n, LIKENESS] <= 0:
            strays[n, X] = strays[n, Y] = 0
            continue
        dx, dy = matches[n, X] - points[n, X], matches[n, Y] - points[n, Y]
        xx, xy, yy = matches[n, XX], matches[n, XY], matches[n, YY]
        vague = _VAGUE_SHARE * (xx + yy) + _VAGUE
        share = vague / ((xx + vague) * (yy + vague) - xy * xy)
        strays[n, X] = dx - share * ((yy + vague) * dx - xy * dy)
        strays[n, Y] = dy - share * ((xx + vague) * dy - xy * dx)


@_vectorised
def refine(
    before: Array,
    after: Array,
    scale: float,
    start: Array,
    centre: Array,
    trust: Array,
    mobile: Array,
    slack: float,
    motion: Array,
    strays: Array,
    prior: Array,
) -> tuple[Array, Array, Array, Array]:
    """Improve, in place, a rigid motion of 3D points and their strays from it, on pictures of one scale.

    Points count by their `trust`. Those that are `mobile` are sought where they had strayed to. Gives the
    moved points, their matches' likeness, their agreement with the rest, and the variance of the motion.
    """
    count = len(start)
    points, matches, used = np.empty((count, 3)), np.zeros((count, 6)), np.empty(count, np.uint64)
    weights, agreement = np.zeros(count), np.zeros(count)
    _move(start, centre, motion, points)
    for n in range(count):
        weights[n] = trust[n] + mobile[n]
        matches[n, X] = points[n, X] + mobile[n] * strays[n, X]
        matches[n, Y] = points[n, Y] + mobile[n] * strays[n, Y]
    _match(before, after, scale, start, weights, matches)
    found = 0
    for n in range(count):
        if trust[n] > 0 and matches[n, LIKENESS] > 0:
            used[found], weights[found] = n, trust[n] * matches[n, LIKENESS]
            found += 1
    rows = np.empty((2, 7, found))
    _equations(points, centre[X] + motion[3], centre[Y] + motion[4], matches, used[:found], slack, rows)
    variance, agreed = _solve(rows, weights[:found], prior, motion)
    for k in range(found):
        agreement[used[k]] = agreed[k]
    _move(start, centre, motion, points)
    _stray(matches, points, strays)
    return points, matches[:, LIKENESS], agreement, variance
