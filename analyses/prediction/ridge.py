"""Ridge regression's held-out predictions in closed form, for many sets of labels at once.

With M = I - H, the complement of the hat matrix, leaving out the rows S gives them the residuals
M[S, S]^-1 (M y)[S]. So neither level of a nested validation needs a refit.

The fit is centred on its training rows, and their mean label is not added back. Adding it would favour the
wrong class, which has one more training row. Centring on all rows instead would reveal the held-out label
when features are many: that row is minus the sum of the others, and so is its label.
"""

import numpy as np
from numba import njit

from hmstore.compiling import cached_njit
from hmstore.schema import Array

#: The penalty where one K is chosen, as under the paper's protocol.
ALPHA = 1.0
#: A prediction has to exceed this to count as positive, so that rounding never decides a class.
ZERO = 1e-9


def standardise(features: Array) -> tuple[Array, Array, Array]:
    """Standard scores, with the means and SDs. Missing values and constant columns become 0."""
    known = np.isfinite(features)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, features, 0).sum(axis=0) / count
    centred = np.where(known, features - centre, 0)
    scale = np.sqrt((centred**2).sum(axis=0) / count)
    scale[scale <= 1e-12 * abs(centre)] = np.inf
    return centred / scale, centre, scale


def fit(scores: Array, y: Array, *, classify: bool, alpha: float = ALPHA) -> tuple[Array, float]:
    """The weights and the offset for standard scores. Labels are +1 and -1."""
    weights = _smoother(scores, alpha) @ y
    explained = y @ scores @ weights / (len(y) * y.var())
    # Weighting the classes alike puts the boundary midway between their mean predictions.
    return weights, float(y.mean() * (explained if classify else 1))


def held_out(scores: Array, y: Array, edges: Array, *, classify: bool, inner: bool) -> tuple[Array, Array]:
    """Predictions (row, label set) with each fold left out, and each fold's merit in an inner validation.

    Fold g is the rows from edges[g] to edges[g + 1]. The merit is balanced hits, or minus the squared error.
    """
    complement = scores @ -_smoother(scores, ALPHA)
    complement -= 1 / len(y)
    complement[np.diag_indices(len(y))] += 1
    return _nested(complement, complement @ y, np.ascontiguousarray(y), edges, classify, inner)


def _smoother(scores: Array, alpha: float) -> Array:
    """What takes labels to weights, by way of the smaller of the two Gram matrices."""
    if scores.shape[1] > len(scores):
        return np.asarray(np.linalg.solve(scores @ scores.T + alpha * np.eye(len(scores)), scores).T)
    return np.asarray(np.linalg.solve(scores.T @ scores + alpha * np.eye(scores.shape[1]), scores.T))


@cached_njit(nogil=True, error_model="numpy", fastmath={"contract"})
def _nested(
    complement: Array, residuals: Array, y: Array, edges: Array, classify: bool, inner: bool
) -> tuple[Array, Array]:
    (n, sets), folds, largest = y.shape, len(edges) - 1, 2 * np.diff(edges).max()
    predictions, merits = np.empty((n, sets)), np.zeros((folds, sets))
    totals = np.stack((y.sum(axis=0), (y * residuals).sum(axis=0)))
    rows, inverse = np.empty(largest, np.intp), np.empty((largest, largest))
    left, rest = np.empty((largest, sets)), np.empty((2, sets))
    for g in range(folds):
        for h in range(g, folds if inner else g + 1):
            own = edges[g + 1] - edges[g]
            m = own + (edges[h + 1] - edges[h] if h > g else 0)
            for i in range(m):
                rows[i] = edges[g] + i if i < own else edges[h] + i - own
            _invert(complement, rows[:m], inverse)
            _predict(inverse, residuals, y, rows[:m], totals, classify, rest, left)
            for i in range(m):
                if h == g:
                    predictions[rows[i]] = left[i]
                else:
                    # Leaving out two folds serves the inner level of each.
                    _credit(merits[h if i < own else g], left[i], y[rows[i]], totals[0], n, classify)
    return predictions, merits


@njit(inline="always")
def _invert(matrix: Array, rows: Array, a: Array) -> None:
    """Gauss and Jordan's inverse of a positive definite block, which is too small to be worth LAPACK."""
    m = len(rows)
    for i in range(m):
        for j in range(m):
            a[i, j] = matrix[rows[i], rows[j]]
    for k in range(m):
        pivot, a[k, k] = 1 / a[k, k], 1
        for j in range(m):
            a[k, j] *= pivot
        for i in range(m):
            if i != k:
                factor, a[i, k] = a[i, k], 0
                for j in range(m):
                    a[i, j] -= factor * a[k, j]


@njit(inline="always")
def _predict(
    inverse: Array,
    residuals: Array,
    y: Array,
    rows: Array,
    totals: Array,
    classify: bool,
    rest: Array,
    out: Array,
) -> None:
    """Predict `rows` from the others. `rest` ends as their sum of labels and penalised squared error."""
    (n, sets), m = y.shape, len(rows)
    for p in range(sets):
        rest[0, p], rest[1, p] = totals[0, p], totals[1, p]
    for i, row in enumerate(rows):
        out[i] = 0
        for j, other in enumerate(rows):
            weight = inverse[i, j]
            for p in range(sets):
                out[i, p] += weight * residuals[other, p]
        for p in range(sets):
            rest[0, p] -= y[row, p]
            rest[1, p] -= out[i, p] * residuals[row, p]
    per_row, per_kept = 1 / n, 1 / (n - m)
    for p in range(sets):
        mean = rest[0, p] * per_kept
        explained = 1 - rest[1, p] * per_kept / max(1 - mean * mean, ZERO**0.5) if classify else 1.0
        rest[0, p] = explained * totals[0, p] * per_row - mean
    for i, row in enumerate(rows):
        for p in range(sets):
            out[i, p] = y[row, p] - out[i, p] + rest[0, p]


@njit(inline="always")
def _credit(merit: Array, predicted: Array, y: Array, total: Array, n: int, classify: bool) -> None:
    if classify:
        # Twice the size of the other class: a whole number, so that ties are exact.
        for p in range(len(merit)):
            merit[p] += (n - y[p] * total[p]) * ((predicted[p] > ZERO) == (y[p] > 0))
    else:
        for p in range(len(merit)):
            merit[p] -= (predicted[p] - y[p]) ** 2
