"""Ridge regression on standard scores, as a classifier too.

The fit is centred on its training rows, and their mean label is not added back. Adding it would favour the
wrong class, which has one more training row. Centring on all rows instead would reveal the held-out label
when features are many: that row is minus the sum of the others, and so is its label.
"""

import numpy as np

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
    weights = _weights(scores, y, alpha)
    explained = y @ scores @ weights / (len(y) * y.var())
    # Weighting the classes alike puts the boundary midway between their mean predictions.
    return weights, float(y.mean() * (explained if classify else 1))


def _weights(scores: Array, y: Array, alpha: float) -> Array:
    """By way of the smaller of the two Gram matrices."""
    rows, columns = scores.shape
    if columns > rows:
        return np.asarray(scores.T @ np.linalg.solve(scores @ scores.T + alpha * np.eye(rows), y))
    return np.asarray(np.linalg.solve(scores.T @ scores + alpha * np.eye(columns), scores.T @ y))
