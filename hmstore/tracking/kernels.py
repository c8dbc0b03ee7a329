"""The two inner loops of flow: matching small patches, and fitting a rigid motion to the matches.

OpenCV's Lucas-Kanade gives no precision for a match and is misled by a change of light; both matter here.
"""

from __future__ import annotations

import numba
import numpy as np

from hmstore.schema import Array

_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

#: The columns of a match: where the patch went, that place's 2x2 precision, and the share of the patch's
#: contrast that the match explains.
X, Y, XX, XY, YY, LIKENESS = range(6)

# A patch is 9x9 pixels inside a flat 12x12 tile, so that each pass over it is one loop for the vector unit.
_TILE = 12
_AREA = _TILE * _TILE
_EDGE = np.array([0, 0.5, 1, 1, 1, 1, 1, 1, 1, 0.5, 0, 0], np.float32)
_WINDOW = np.outer(_EDGE, _EDGE).ravel()
_MASS = np.float32(_WINDOW.sum())
# The variance of a pixel's noise is at least this, and so many neighbours share one error.
_NOISE, _SHARED = 0.5, 6.0


@_compiled
def _sample(image: Array, x: float, y: float, tile: Array, patch: Array) -> bool:
    """Fill `patch` with the picture around a point, unless that is outside. Both have a row to spare."""
    if not (5 <= x < image.shape[1] - 6 and 5 <= y < image.shape[0] - 6):
        return False
    left, top = np.uint64(x - 5), np.uint64(y - 5)
    for row in range(_TILE):
        for column in range(_TILE):
            tile[row * _TILE + column] = image[top + np.uint64(row), left + np.uint64(column)]
    a, b = np.float32(x - 5 - left), np.float32(y - 5 - top)
    for i in range(_AREA):
        upper = tile[i] + a * (tile[i + 1] - tile[i])
        lower = tile[i + _TILE] + a * (tile[i + _TILE + 1] - tile[i + _TILE])
        patch[i + _TILE] = upper + b * (lower - upper)
    return True


@_compiled
def _describe(patch: Array, gx: Array, gy: Array) -> tuple[float, float, float, float]:
    """Fill in weighted gradients that are blind to brightness; give their moments and the patch's variance."""
    sx = sy = xx = xy = yy = total = squares = np.float32(0)
    for i in range(_AREA):
        dx = np.float32(0.5) * (patch[i + _TILE + 1] - patch[i + _TILE - 1])
        dy = np.float32(0.5) * (patch[i + 2 * _TILE] - patch[i])
        w, value = _WINDOW[i], patch[i + _TILE]
        gx[i], gy[i] = w * dx, w * dy
        sx, sy, total, squares = sx + w * dx, sy + w * dy, total + w * value, squares + w * value * value
        xx, xy, yy = xx + w * dx * dx, xy + w * dx * dy, yy + w * dy * dy
    for i in range(_AREA):
        gx[i] -= _WINDOW[i] * (sx / _MASS)
        gy[i] -= _WINDOW[i] * (sy / _MASS)
    variance = squares / _MASS - (total / _MASS) ** 2
    return xx - sx * sx / _MASS, xy - sx * sy / _MASS, yy - sy * sy / _MASS, variance


@_compiled
def _compare(old: Array, new: Array, gx: Array, gy: Array) -> tuple[float, float, float]:
    """The difference of two patches along each gradient, and its variance."""
    bx = by = total = squares = np.float32(0)
    for i in range(_AREA):
        d = old[i + _TILE] - new[i + _TILE]
        bx, by = bx + gx[i] * d, by + gy[i] * d
        total, squares = total + _WINDOW[i] * d, squares + _WINDOW[i] * d * d
    return bx, by, squares / _MASS - (total / _MASS) ** 2


@_compiled
def match(before: Array, after: Array, scale: float, start: Array, guess: Array, wanted: Array) -> Array:
    """Find the wanted points of one picture in the next, near a guess. A picture's pixel is `scale` units."""
    matches = np.zeros((len(start), 6))
    work = np.zeros((5, _AREA + 2 * _TILE), np.float32)
    tile, old, new, gx, gy = work[0], work[1], work[2], work[3], work[4]
    for n in range(len(start)):
        if wanted[n] <= 0 or not _sample(before, start[n, X] / scale, start[n, Y] / scale, tile, old):
            continue
        xx, xy, yy, contrast = _describe(old, gx, gy)
        # Along an edge the picture says nothing, and the damping leaves the point at the guess.
        damping = 0.01 * (xx + yy) + 2.0
        det = (xx + damping) * (yy + damping) - xy * xy
        x, y, misfit = guess[n, X] / scale, guess[n, Y] / scale, -1.0
        for _ in range(6):
            if not _sample(after, x, y, tile, new):
                misfit = -1.0
                break
            bx, by, misfit = _compare(old, new, gx, gy)
            dx, dy = ((yy + damping) * bx - xy * by) / det, ((xx + damping) * by - xy * bx) / det
            x, y, misfit = x + dx, y + dy, max(misfit - (dx * bx + dy * by) / _MASS, 0.0)
            if dx * dx + dy * dy < 0.003:
                break
        if misfit >= 0:
            precision, found = 1 / (_SHARED * (misfit + _NOISE) * scale * scale), matches[n]
            found[X], found[Y], found[LIKENESS] = (
                x * scale,
                y * scale,
                1 - (misfit + _NOISE) / (contrast + 1e-3),
            )
            found[XX], found[XY], found[YY] = xx * precision, xy * precision, yy * precision
    return matches


@_compiled
def _eliminate(system: Array) -> None:
    """Gauss-Jordan on a positive definite matrix with its right-hand sides, in place."""
    for i in range(len(system)):
        for k in range(system.shape[1] - 1, i - 1, -1):
            system[i, k] /= system[i, i]
        for j in range(len(system)):
            factor = system[j, i] * (j != i)
            for k in range(i, system.shape[1]):
                system[j, k] -= factor * system[i, k]


@_compiled
def _blunt(found: Array, slack: float) -> tuple[float, float, float]:
    """A match's precision once an error of `slack`, in any direction, is added to its own."""
    det = (found[XX] * found[YY] - found[XY] ** 2) * slack**2
    share = 1 / (1 + slack**2 * (found[XX] + found[YY] + det))
    return (found[XX] + det) * share, found[XY] * share, (found[YY] + det) * share


@_compiled
def fit(
    points: Array, centre: Array, matches: Array, trust: Array, slack: float, prior: Array
) -> tuple[Array, Array, float]:
    """The small rigid motion that best takes 3D points to their matches, seen from afar.

    Gives the motion (a rotation vector, a shift in x and y, and growth), how well each point agrees
    with it from 0 to 1, and the variance of the rotation out of the picture's plane.
    """
    step, agreement, system, rows = np.zeros(6), np.zeros(len(points)), np.zeros((6, 9)), np.zeros((2, 6))
    u, v, spread = rows[0], rows[1], 1e4
    u[3] = v[4] = 1
    for _ in range(8):
        system.fill(0)
        total = mass = 1e-9
        for n in range(len(points)):
            if trust[n] <= 0 or matches[n, LIKENESS] <= 0:
                continue
            x, y, z = points[n, 0] - centre[0], points[n, 1] - centre[1], points[n, 2] - centre[2]
            u[1], u[2], u[5], v[0], v[2], v[5] = z, -y, x, -z, x, y
            dx, dy = matches[n, X] - points[n, X], matches[n, Y] - points[n, Y]
            ex = dx - (z * step[1] - y * step[2] + step[3] + x * step[5])
            ey = dy - (x * step[2] - z * step[0] + step[4] + y * step[5])
            xx, xy, yy = _blunt(matches[n], slack)
            misfit = xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey
            agreement[n] = 1 / (1 + misfit / (8 * spread)) ** 2
            w = trust[n] * matches[n, LIKENESS] * agreement[n]
            total, mass = total + w * misfit, mass + w
            for i in range(6):
                a, b = w * (xx * u[i] + xy * v[i]), w * (xy * u[i] + yy * v[i])
                system[i, 6] += a * dx + b * dy
                for j in range(6):
                    system[i, j] += a * u[j] + b * v[j]
        spread = min(max(total / mass, 0.25), 0.25 * spread + 0.25)
        for i in range(6):
            system[i, i] += prior[i]
        system[0, 7] = system[1, 8] = 1
        _eliminate(system)
        for i in range(6):
            step[i] = system[i, 6]
    return step, agreement, spread * (system[0, 7] + system[1, 8]) / 2


@_compiled
def stray(matches: Array, points: Array) -> Array:
    """How far each match lies from its point, counting only the directions in which the patch can tell."""
    strays = np.zeros((len(points), 2))
    for n in range(len(points)):
        if matches[n, LIKENESS] > 0:
            dx, dy = matches[n, X] - points[n, X], matches[n, Y] - points[n, Y]
            xx, xy, yy = matches[n, XX], matches[n, XY], matches[n, YY]
            vague = 0.02 * (xx + yy) + 0.05
            share = vague / ((xx + vague) * (yy + vague) - xy * xy)
            strays[n, X] = dx - share * ((yy + vague) * dx - xy * dy)
            strays[n, Y] = dy - share * ((xx + vague) * dy - xy * dx)
    return strays
