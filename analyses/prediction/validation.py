"""Two-level validation that leaves out whole groups, with its permutation test and interval."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hmstore.analyses.prediction import ridge
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.errors import InputError
from hmstore.schema import Array

LEVEL = 0.05
#: A p-value that rests on fewer exceeding permutations than this is refined, if that could matter.
ENOUGH_EXCEEDING = 10
#: Fewer permutations than this say too little about a score's spread.
MIN_SPREAD = 19
MAX_PERMUTATIONS = 1_000_000
#: The most fits of a scikit-learn classifier in one validation: about half an hour's work.
MAX_FITS = 2_000_000

_AT_ONCE = 512


@dataclass(frozen=True)
class Validation:
    """`score` is the balanced accuracy, or the correlation of the held-out predictions with the values."""

    score: float
    low: float
    high: float
    p: float
    permutations: int
    #: The index of the candidate that most folds chose.
    choice: int
    predictions: Array
    #: The scores of the permutations that were asked for. One outcome and seed always give the same ones.
    null: Array


def check_permutations(permutations: int) -> None:
    if not (isinstance(permutations, int | np.integer) and 0 <= permutations <= MAX_PERMUTATIONS):
        raise InputError(
            f"permutations is {permutations}. Give a whole number from 0 to {MAX_PERMUTATIONS:,}."
        )


def check_classifier(classifier: Any, candidates: int, folds: int, permutations: int) -> None:
    """Refuse, before any work, what is not a classifier or would be refitted for hours."""
    if classifier is None:
        return
    if isinstance(classifier, type) or not all(hasattr(classifier, name) for name in ("fit", "predict")):
        raise InputError("Give a scikit-learn classifier, such as SVC(), or None for ridge.")
    fits = (permutations + 1) * (candidates * folds * (folds + 1) // 2 if candidates > 1 else folds)
    if fits > MAX_FITS:
        raise InputError(
            f"This classifier would be fitted up to {fits:,} times for one accuracy, and the limit is "
            f"{MAX_FITS:,}. Give fewer permutations or values of K, or use ridge, which needs no refits."
        )


def describe(classifier: Any) -> str:
    """A classifier as a methods paragraph names it."""
    if classifier is None:
        return f"a ridge classifier (alpha {ridge.ALPHA:g}, centred in each fold, classes weighted alike)"
    return f"scikit-learn's {' '.join(repr(classifier).split())}"


def validate(
    candidates: Sequence[Array],
    outcome: Outcome,
    *,
    permutations: int = 1000,
    tests: int = 1,
    seed: int = 0,
    classifier: Any = None,
) -> Validation:
    """The outer level scores; the inner one picks among the candidates, which are (row, feature) arrays.

    Permutations run through both levels. A p-value that could survive Holm's correction over so many
    `tests` gets more of them, until its floor no longer decides.
    """
    scores = [ridge.standardise(features)[0] for features in candidates]
    predictions, choices = _nested(scores, outcome.values[:, None].astype(float), outcome, classifier)
    observed = float(_score(predictions, outcome.values[:, None], outcome.classify)[0])
    rng, null, exceeding = np.random.default_rng(seed), np.empty(0), 0
    goal = permutations
    while len(null) < goal:
        y = outcome.permuted(min(_AT_ONCE, goal - len(null)), rng)
        null = np.r_[null, _score(_nested(scores, y, outcome, classifier)[0], y, outcome.classify)]
        exceeding = int(np.count_nonzero(null >= observed - ridge.ZERO))
        goal = permutations
        if exceeding < ENOUGH_EXCEEDING and classifier is None:
            # Three more than were seen is about the most that chance would hide.
            goal = max(permutations, round((exceeding + 3) * tests / LEVEL))
    p = (exceeding + 1) / (len(null) + 1) if len(null) else np.nan
    low, high = _interval(observed, null, outcome)
    choice = int(np.bincount(choices[:, 0]).argmax())
    return Validation(observed, low, high, p, len(null), choice, predictions[:, 0], null[:permutations])


def hits(predictions: Array, y: Array) -> Array:
    return np.asarray((predictions > ridge.ZERO) == (y > 0))


def class_weights(y: Array) -> Array:
    """Weights that sum to 1 down each column, half of it in either class."""
    return np.asarray(1 / (len(y) + y * y.sum(axis=0)))


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of n independent trials."""
    z = special.ndtri(1 - LEVEL / 2)
    middle, reach = share + z * z / (2 * n), z * np.sqrt(max(share * (1 - share), 0) / n + (z / (2 * n)) ** 2)
    return float((middle - reach) / (1 + z * z / n)), float((middle + reach) / (1 + z * z / n))


def _nested(scores: list[Array], y: Array, outcome: Outcome, classifier: Any) -> tuple[Array, Array]:
    """Held-out predictions (row, label set), and the candidate that each fold chose: the first of equals."""
    edges, inner = outcome.edges, len(scores) > 1
    best = np.full((len(edges) - 1, y.shape[1]), -np.inf)
    predictions, choices = np.empty(y.shape), np.zeros(best.shape, int)
    for index, features in enumerate(scores):
        if classifier is None:
            predicted, merit = ridge.held_out(features, y, edges, classify=outcome.classify, inner=inner)
        else:
            predicted, merit = _refitted(classifier, features, y, edges, inner)
        better = merit > best
        best[better], choices[better] = merit[better], index
        np.copyto(predictions, predicted, where=np.repeat(better, np.diff(edges), axis=0))
    return predictions, choices


def _refitted(classifier: Any, features: Array, y: Array, edges: Array, inner: bool) -> tuple[Array, Array]:
    """What `ridge.held_out` gives, by fitting a scikit-learn classifier in each fold."""
    folds = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    predictions, merits = np.empty(y.shape), np.zeros((len(edges) - 1, y.shape[1]))
    for column, labels in enumerate(y.T):
        credit = len(labels) - labels * labels.sum()
        for g, h in itertools.combinations_with_replacement(range(len(merits)), 2):
            out = (folds == g) | (folds == h)
            if g == h:
                predictions[out, column] = _fit_and_predict(classifier, features, labels, out)
            elif inner:
                right = hits(_fit_and_predict(classifier, features, labels, out), labels[out])
                np.add.at(merits[:, column], g + h - folds[out], right * credit[out])
    return predictions, merits


def _fit_and_predict(classifier: Any, features: Array, labels: Array, out: Array) -> Array:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    train = labels[~out]
    if np.ptp(train) == 0:
        return np.full(out.sum(), train[0])
    weighted = has_fit_parameter(classifier, "sample_weight") and not getattr(
        classifier, "class_weight", None
    )
    weights = {"sample_weight": len(train) * class_weights(train)} if weighted else {}
    return np.asarray(clone(classifier).fit(features[~out], train, **weights).predict(features[out]))


def _score(predictions: Array, y: Array, classify: bool) -> Array:
    if classify:
        return np.asarray((hits(predictions, y) * class_weights(y)).sum(axis=0))
    return np.asarray((ridge.standardise(predictions)[0] * ridge.standardise(y)[0]).mean(axis=0))


def _interval(score: float, null: Array, outcome: Outcome) -> tuple[float, float]:
    """Folds share their training rows and a group's rows are alike, so the rows are not so many trials.

    The spread of the permutations shows how many they are worth. Without it, half a trial per group is safe.
    """
    chance, spread = (0.5, 0.25) if outcome.classify else (0, 1)
    trials = (len(outcome.edges) - 1) / 2
    if len(null) >= MIN_SPREAD:
        trials = spread / max(float(np.mean((null - chance) ** 2)), 1e-12)
    trials = min(trials, len(outcome.values))
    if outcome.classify:
        return wilson(score, trials)
    reach = special.ndtri(1 - LEVEL / 2) / np.sqrt(trials)
    low, high = np.tanh(np.arctanh(np.clip(score, -0.999999, 0.999999)) + np.array([-reach, reach]))
    return float(low), float(high)
