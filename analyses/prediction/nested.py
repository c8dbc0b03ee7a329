"""The paper's validation: leave out each session to score it, and each other one in turn to choose K.

Ridge needs no refit at either level. With M = I - H, the complement of the hat matrix, leaving out the rows S
gives them the residuals M[S, S]^-1 (M y)[S].
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from hmstore.analyses.prediction import classifiers, ridge, validation
from hmstore.analyses.prediction.outcome import Outcome, hits
from hmstore.analyses.prediction.ridge import ZERO
from hmstore.analyses.prediction.validation import Validation
from hmstore.compiling import cached_njit
from hmstore.schema import Array

# Training rows that are all of one class have no variance to explain.
_LEAST_VARIANCE = ZERO**0.5


def validate(
    candidates: Sequence[Array],
    values: Array,
    *,
    classify: bool = True,
    permutations: int = 0,
    tests: int = 1,
    seed: int = 0,
    classifier: Any = None,
) -> Validation:
    """Predict `values` from whichever of the candidates, which are (row, feature) arrays, each fold chooses.

    Permutations run through both levels, and p is that of the score.
    """
    outcome = Outcome(values, np.arange(len(values)), classify)
    scores = [ridge.standardise(features)[0] for features in candidates]
    predictions, choices = _choose(scores, values[:, None].astype(float), classify, classifier)
    observed = float(validation.score_of(predictions, values[:, None], classify)[0])

    def measure(y: Array) -> tuple[Array, Array]:
        score = validation.score_of(_choose(scores, y, classify, classifier)[0], y, classify)
        return score, score

    p, null = validation.permutation_test(measure, observed, outcome, permutations, tests, seed)
    low, high = validation.interval(observed, null, outcome)
    choice = int(np.bincount(choices[:, 0]).argmax())
    return Validation(observed, low, high, p, len(null), predictions[:, 0], null[:permutations], choice)


def fits(candidates: int, rows: int) -> int:
    """How often `validate` fits a scikit-learn classifier."""
    return candidates * rows * (rows + 1) // 2 if candidates > 1 else rows


def _choose(scores: list[Array], y: Array, classify: bool, classifier: Any) -> tuple[Array, Array]:
    """Held-out predictions (row, label set), and the candidate that each fold chose: the first of equals."""
    best, predictions, choices = np.full(y.shape, -np.inf), np.empty(y.shape), np.zeros(y.shape, int)
    for index, features in enumerate(scores):
        if classifier is None:
            predicted, merit = _ridge(features, y, classify=classify)
        else:
            predicted, merit = _refitted(classifier, features, y, inner=len(scores) > 1)
        better = merit > best
        best[better], predictions[better], choices[better] = merit[better], predicted[better], index
    return predictions, choices


def _refitted(classifier: Any, features: Array, y: Array, *, inner: bool) -> tuple[Array, Array]:
    """What `_ridge` gives, with labels for predictions."""
    predictions, merits, rows = np.empty(y.shape), np.zeros(y.shape), np.arange(len(y))
    for column, labels in enumerate(y.T):
        for row in rows:
            predictions[row, column] = classifiers.predict(classifier, features, labels, rows == row).item()
        for pair in map(list, itertools.combinations(rows, 2)) if inner else []:
            predicted = classifiers.predict(classifier, features, labels, np.isin(rows, pair))
            # Leaving out two rows serves the inner level of each.
            credit = len(labels) - labels[pair] * labels.sum()
            merits[pair[::-1], column] += hits(predicted, labels[pair]) * credit
    return predictions, merits


def _ridge(scores: Array, y: Array, *, classify: bool) -> tuple[Array, Array]:
    """Each row's held-out prediction, and the merit of the others': balanced hits, or minus squared error."""
    weights = np.linalg.solve(scores.T @ scores + ridge.ALPHA * np.eye(scores.shape[1]), scores.T)
    complement = scores @ -weights
    complement -= 1 / len(y)
    complement[np.diag_indices(len(y))] += 1
    predictions, merits = _held_out(complement, y.T @ complement, np.ascontiguousarray(y.T), classify)
    return predictions.T, merits.T


@cached_njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _held_out(complement: Array, residuals: Array, y: Array, classify: bool) -> tuple[Array, Array]:
    """All on (label set, row). The outer level leaves out row g, and the inner one h as well."""
    sets, n = y.shape
    predictions, merits, diagonal = np.empty((sets, n)), np.empty((sets, n)), np.diag(complement)
    totals, errors = y.sum(axis=1), (y * residuals).sum(axis=1)
    for g in range(n):
        own, shared = diagonal[g], complement[g]
        inverse = 1 / (own * diagonal - shared**2)
        inverse[g] = 0
        for s in range(sets):
            r, labels, mean, merit = residuals[s], y[s], totals[s] / n, 0.0
            total, alone = totals[s] - labels[g], r[g] / own
            offset = _offset(total, errors[s] - alone * r[g], n - 1, mean, classify)
            predictions[s, g] = labels[g] - alone + offset
            for h in range(n):
                miss_g = (diagonal[h] * r[g] - shared[h] * r[h]) * inverse[h]
                miss_h = (own * r[h] - shared[h] * r[g]) * inverse[h]
                error = errors[s] - miss_g * r[g] - miss_h * r[h]
                predicted = labels[h] - miss_h + _offset(total - labels[h], error, n - 2, mean, classify)
                merit += _merit(predicted, labels[h], totals[s], n, classify) if h != g else 0.0
            merits[s, g] = merit
    return predictions, merits


@njit(inline="always")
def _offset(total: float, error: float, rows: int, mean: float, classify: bool) -> float:
    """The offset of `ridge.fit` less the training rows' mean, from their sum and penalised squared error."""
    own_mean = total * (1 / rows)
    explained = 1 - error / (rows * max(1 - own_mean**2, _LEAST_VARIANCE)) if classify else 1.0
    return explained * mean - own_mean


@njit(inline="always")
def _merit(predicted: float, label: float, total: float, rows: int, classify: bool) -> float:
    if not classify:
        return -((predicted - label) ** 2)
    # A hit counts twice the size of the other class: a whole number, so that ties are exact.
    return rows - label * total if (predicted > ZERO) == (label > 0) else 0.0
