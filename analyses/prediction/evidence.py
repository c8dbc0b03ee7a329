"""One model of all the features: its held-out evidence, and the test of that against the outcome."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from hmstore.analyses.prediction import classifiers, ridge, validation
from hmstore.analyses.prediction.nuisance import Nuisance
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.analyses.prediction.validation import Validation
from hmstore.analyses.prediction.vectors import Vectors
from hmstore.schema import Array

#: The penalty, for features whose variances sum to 1.
ALPHA = 3.0
#: The test weights the rows as if a group's were correlated so strongly. Any value keeps its level.
WITHIN_GROUP = 1 / 3

# More than the range of a correlation.
_BEHIND_ALL = 3


def weigh(
    vectors: Vectors,
    outcome: Outcome,
    *,
    covariates: Array | None = None,
    permutations: int = 1000,
    tests: int = 1,
    seed: int = 0,
    classifier: Any = None,
) -> Validation:
    """Leave out each group in turn, and test the evidence by its correlation with the outcome.

    Both are net of any `covariates`. Where those leave nothing of the outcome, every number is missing.
    """
    values, nuisance = outcome.values.astype(float), Nuisance.of(len(outcome.values), covariates)
    if nuisance.explains(values):
        unknown = np.full(len(values), np.nan)
        return Validation(np.nan, np.nan, np.nan, np.nan, 0, unknown, np.full(permutations, np.nan))
    scores = vectors.standardised()[0]
    held_out: Callable[[Array], Array]
    if classifier is None:
        held_out = _Ridge(scores, nuisance, outcome)
    else:
        held_out = functools.partial(classifiers.evidence, classifier, scores, nuisance.basis, outcome.edges)

    def judge(evidence: Array, y: Array) -> tuple[Array, Array]:
        net = nuisance.removed(y)
        r = validation.correlation(evidence, net)
        weighted = validation.correlation(*(_decorrelated(part, outcome.edges) for part in (evidence, net)))
        # Evidence that points the wrong way over all rows is no finding, however it does within groups.
        statistic = np.where(r > 0, weighted, weighted - _BEHIND_ALL)
        return validation.score_of(evidence, y, True) if outcome.classify else r, statistic

    evidence = held_out(values[:, None])
    score, statistic = (part.item() for part in judge(evidence, values[:, None]))
    refined = tests if classifier is None else 0
    p, null = validation.permutation_test(
        lambda y: judge(held_out(y), y), statistic, outcome, permutations, refined, seed
    )
    low, high = validation.interval(score, null, outcome)
    predictions = evidence[:, 0] if outcome.classify else evidence[:, 0] + values.mean()
    return Validation(score, low, high, p, len(null), predictions, null[:permutations])


def methods(permutations: int) -> str:
    """How p was found, for a methods paragraph."""
    return (
        "P-values were one-sided, from the correlation of the held-out evidence with the outcome (weighted "
        f"for a correlation of {WITHIN_GROUP:.2f} within groups), in at least {permutations:,} permutations "
        "that respected groups."
    )


class _Ridge:
    """What the features add to each row's prediction, beyond the nuisance, when its group is left out.

    The nuisance is fitted without a penalty in each fold. Taking it out of all rows beforehand would reveal
    the held-out label, as `ridge` explains for the mean.
    """

    def __init__(self, scores: Array, nuisance: Nuisance, outcome: Outcome) -> None:
        self.outcome = outcome
        full = np.hstack([nuisance.basis, _hat_root(nuisance.removed(scores))])
        self.fits = [(root, _fold_inverses(root, outcome.edges)) for root in (nuisance.basis, full)]

    def __call__(self, y: Array) -> Array:
        (without, total), (left, unexplained) = (self._residuals(*fit, y) for fit in self.fits)
        if not self.outcome.classify:
            return np.asarray(without - left)
        # Weighting the classes alike puts the boundary midway between their mean fitted values.
        explained = np.where(total > ridge.ZERO, 1 - unexplained / np.maximum(total, ridge.ZERO), 0)
        offsets = np.repeat(explained * y.mean(axis=0), np.diff(self.outcome.edges), axis=0)
        return np.asarray(without - left + offsets)

    def _residuals(self, root: Array, inverses: Any, y: Array) -> tuple[Array, Array]:
        """The held-out residuals, and each fold's penalised squared error on its training rows."""
        fitted = y - root @ (root.T @ y)
        held_out = inverses @ fitted
        own = np.add.reduceat(held_out * fitted, self.outcome.edges[:-1])
        return held_out, np.einsum("ij,ij->j", y, fitted) - own


def _hat_root(scores: Array) -> Array:
    """B, for which ridge's hat matrix is B B', with no more columns than it has rows."""
    if scores.shape[1] > len(scores):
        variances, axes = np.linalg.eigh(scores @ scores.T)
        scores = axes * np.sqrt(variances.clip(0))
    factor = np.linalg.cholesky(scores.T @ scores + ALPHA * np.eye(scores.shape[1]))
    return np.asarray(linalg.solve_triangular(factor, scores.T, lower=True).T)


def _fold_inverses(root: Array, edges: Array) -> Any:
    """The inverses of I - B B' in each fold. What one group alone decides cannot be predicted, and is 0."""
    blocks = []
    for start, end in itertools.pairwise(edges):
        left, axes = np.linalg.eigh(np.eye(end - start) - root[start:end] @ root[start:end].T)
        blocks.append(axes / np.where(left > ridge.ZERO, left, np.inf) @ axes.T)
    return sparse.block_diag([sparse.coo_array(block) for block in blocks], format="csr")


def _decorrelated(values: Array, edges: Array) -> Array:
    """Centred values, less the part of each group's mean that generalised least squares takes away."""
    sizes, centred = np.diff(edges), values - values.mean(axis=0)
    part = 1 - 1 / np.sqrt(1 + sizes * WITHIN_GROUP / (1 - WITHIN_GROUP))
    means = np.add.reduceat(centred, edges[:-1]) * (part / sizes)[:, None]
    return np.asarray(centred - np.repeat(means, sizes, axis=0))
