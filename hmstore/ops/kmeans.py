"""K-means for many points in few dimensions.

Distances are taken for a block of points at once, and Lloyd's iterations skip the points that the centres
have not moved enough to relabel (after Hamerly, 2010).
"""

import numpy as np
from numba import njit

from hmstore.compiling import cached_njit
from hmstore.schema import Array

RESTARTS = 5
#: Convergence, as in scikit-learn on standardised data: the centres' squared moves sum to less than this.
TOLERANCE, MAX_ITERATIONS = 1e-4, 300

# Points in a block, and dimensions per pass over it.
_BLOCK, _TERMS = 128, 5
_FAR = np.float32(3e38)


def fit(points: Array, k: int, rng: np.random.Generator, restarts: int = RESTARTS) -> tuple[Array, float]:
    """Centres and inertia of the best of several runs, each started from a run on a random tenth."""
    runs = []
    for _ in range(restarts):
        # A tenth of a small study would leave too few points to place the centres.
        size = max(len(points) // 10, min(len(points), 20 * k))
        tenth = points[np.sort(rng.choice(len(points), size, replace=False))]
        centres = _spread_out(tenth, rng.random((k, 2 + int(np.log(k)))))
        _converge(tenth, centres)
        _converge(points, centres)
        runs.append((centres, float(nearest(points, centres)[1].sum(dtype=float))))
    return min(runs, key=lambda run: run[1])


def nearest(points: Array, centres: Array) -> tuple[Array, Array]:
    """Each point's nearest centre and squared distance to it; -1 and NaN for a point that is not finite."""
    points, centres = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(centres, np.float32)
    labels, first, _ = _two_nearest(points, np.arange(len(points), dtype=np.uint32), centres)
    first[labels < 0] = np.nan
    return labels, first


def memberships(columns: Array, centres: Array) -> Array:
    """(centre, point) from (dimension, point): weights that sum to 1 for each point.

    They are in proportion to exp(-d^2), where d is the RMS difference between the point and the centre.
    """
    # A point's own length is the same for every centre, and cancels.
    scaled = centres.astype(np.float32) / len(columns)
    weights = 2 * scaled @ columns
    weights -= np.sum(scaled * centres, axis=1, keepdims=True, dtype=np.float32)
    weights -= weights.max(axis=0)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return np.asarray(weights)


def _spread_out(points: Array, draws: Array) -> Array:
    """Greedy k-means++: of a few points drawn by squared distance, add the one that helps most."""
    chosen = [int(draws[0, 0] * len(points))]
    columns, norms = np.ascontiguousarray(points.T), np.einsum("ij,ij->i", points, points)
    closest = np.square(points - points[chosen]).sum(axis=1)
    for draw in draws[1:]:
        total = np.cumsum(closest, dtype=float)
        drawn = np.searchsorted(total, draw * total[-1])
        options = (norms - 2 * points[drawn] @ columns + norms[drawn, None]).clip(0, closest)
        best = options.sum(axis=1).argmin()
        chosen.append(drawn[best])
        closest = options[best]
    return np.asarray(points[chosen])


@cached_njit(nogil=True, fastmath={"contract"})
def _converge(points: Array, centres: Array) -> None:
    """Lloyd's algorithm, in place.

    A cluster's `drift` bounds how much of its points' margin over their second nearest centre has been used
    up so far. A point is looked at again when the drift reaches its `due`.
    """
    n, (k, d) = len(points), centres.shape
    labels, due = np.full(n, k, np.uint16), np.zeros(n, np.float32)
    sums, counts, drift = np.zeros((k + 1, d)), np.zeros(k + 1), np.zeros(k + 1, np.float32)
    doubtful = np.empty(n + 1, np.uint32)
    for _ in range(MAX_ITERATIONS):
        m = np.uint64(0)
        for i in range(n):
            doubtful[m] = i
            m += np.uint64(1 if due[i] <= drift[labels[i]] else 0)
        found, first, second = _two_nearest(points, doubtful[:m], centres)
        margins = np.sqrt(second) - np.sqrt(first)
        for row, point in enumerate(doubtful[:m]):
            old, new = labels[point], np.uint16(found[row])
            labels[point], due[point] = new, drift[new] + margins[row]
            if new != old:
                counts[old] -= 1
                counts[new] += 1
                for j in range(d):
                    sums[old, j] -= points[point, j]
                    sums[new, j] += points[point, j]
        if _move(centres, sums, counts, drift) <= TOLERANCE:
            break


@cached_njit(nogil=True)
def _move(centres: Array, sums: Array, counts: Array, drift: Array) -> float:
    """Put the centres at their points' means and add to the drift. Gives the sum of squared moves."""
    moves = np.zeros(len(centres))
    for c in range(len(centres)):
        if not counts[c]:
            continue
        for j in range(centres.shape[1]):
            moves[c] += (sums[c, j] / counts[c] - centres[c, j]) ** 2
            centres[c, j] = sums[c, j] / counts[c]
    second, farthest = np.sort(moves)[-2:]
    for c, own in enumerate(moves):
        drift[c] += np.sqrt(own) + np.sqrt(second if own == farthest else farthest)
    return float(moves.sum())


@cached_njit(nogil=True, fastmath={"contract"})
def _two_nearest(points: Array, rows: Array, centres: Array) -> tuple[Array, Array, Array]:
    """For some rows: the nearest centre, and the squared distances to it and to the next."""
    n, (k, d) = len(rows), centres.shape
    labels, first, second = np.full(n, -1, np.int32), np.full(n, _FAR), np.full(n, _FAR)
    padded = np.zeros((k, d + -d % _TERMS), np.float32)
    padded[:, :d] = centres
    block, squares = np.zeros((padded.shape[1], _BLOCK), np.float32), np.empty(_BLOCK, np.float32)
    for start in range(0, n, _BLOCK):
        part = slice(start, start + _BLOCK)
        for w, row in enumerate(rows[part]):
            for j in range(d):
                block[j, w] = points[row, j]
        label, best, next_best = labels[part], first[part], second[part]
        for c in range(k):
            _squared_distances(block, padded[c], squares)
            for w in range(len(label)):
                new, old, other = squares[w], best[w], next_best[w]
                label[w] = c if new < old else label[w]
                best[w] = new if new < old else old
                next_best[w] = old if new < old else (new if new < other else other)
    return labels, first, second


@njit(inline="always")
def _squared_distances(block: Array, centre: Array, squares: Array) -> None:
    squares[:] = 0
    for j in range(0, len(centre), _TERMS):
        x, a, b, c, d, e = block[j:], centre[j], centre[j + 1], centre[j + 2], centre[j + 3], centre[j + 4]
        for w in range(len(squares)):
            p, q, r, s, t = x[0, w] - a, x[1, w] - b, x[2, w] - c, x[3, w] - d, x[4, w] - e
            squares[w] += p * p + q * q + r * r + s * s + t * t
