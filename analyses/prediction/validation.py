"""The score of held-out predictions, with its permutation test and its interval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hmstore.analyses.prediction import ridge
from hmstore.analyses.prediction.outcome import Outcome, class_weights, hits
from hmstore.analyses.stats.means import check_seed
from hmstore.analyses.wording import LEVEL
from hmstore.errors import InputError
from hmstore.schema import Array

#: A p-value that rests on fewer exceeding permutations than this is refined, if that could matter.
ENOUGH_EXCEEDING = 10
#: Fewer permutations than this say too little about a score's spread.
MIN_SPREAD = 19
MAX_PERMUTATIONS = 1_000_000

_AT_ONCE = 512


@dataclass(frozen=True)
class Validation:
    """`score` is the balanced accuracy, or the correlation of the held-out predictions with the values."""

    score: float
    low: float
    high: float
    p: float
    permutations: int
    predictions: Array
    #: The scores of the permutations that were asked for. One outcome and seed always give the same ones.
    null: Array
    #: The index of the candidate that most folds chose, where they had a choice.
    choice: int = 0

    def row(self, score: str, **between: Any) -> dict[str, Any]:
        """As a table's row, in which the score has this name."""
        estimate = {score: self.score, "ci_low": self.low, "ci_high": self.high}
        return estimate | between | {"permutations": self.permutations, "p": self.p}


def check_permutations(permutations: int, seed: int) -> None:
    check_seed(seed)
    if not (isinstance(permutations, int | np.integer) and 0 <= permutations <= MAX_PERMUTATIONS):
        raise InputError(
            f"permutations is {permutations}. Give a whole number from 0 to {MAX_PERMUTATIONS:,}."
        )


def permutation_test(
    measure: Callable[[Array], tuple[Array, Array]],
    observed: float,
    outcome: Outcome,
    permutations: int,
    tests: int,
    seed: int,
) -> tuple[float, Array]:
    """The p of an `observed` statistic, and each permutation's score. `measure` gives scores and statistics.

    A p that could survive Holm's correction over so many `tests` gets more permutations, until its floor no
    longer decides.
    """
    rng, null, exceeding, goal = np.random.default_rng(seed), np.empty(0), 0, permutations
    while len(null) < goal:
        scores, statistics = measure(outcome.permuted(min(_AT_ONCE, goal - len(null)), rng))
        null = np.r_[null, scores]
        exceeding += int(np.count_nonzero(statistics >= observed - ridge.ZERO))
        goal = permutations
        if exceeding < ENOUGH_EXCEEDING:
            # Three more than were seen is about the most that chance would hide.
            goal = max(permutations, round((exceeding + 3) * tests / LEVEL))
    return (exceeding + 1) / (len(null) + 1) if len(null) else np.nan, null


def can_pass(outcome: Outcome, tests: int, permutations: int, classifier: Any = None) -> bool:
    """Whether any result could survive Holm's correction. Ridge gets as many permutations as that takes."""
    floor = 0 if classifier is None else 1 / (permutations + 1)
    return max(outcome.smallest_p(), floor) * tests < LEVEL


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of n independent trials."""
    z = special.ndtri(1 - LEVEL / 2)
    middle, reach = share + z * z / (2 * n), z * np.sqrt(max(share * (1 - share), 0) / n + (z / (2 * n)) ** 2)
    return float((middle - reach) / (1 + z * z / n)), float((middle + reach) / (1 + z * z / n))


def score_of(predictions: Array, y: Array, classify: bool) -> Array:
    if classify:
        return np.asarray((hits(predictions, y) * class_weights(y)).sum(axis=0))
    return correlation(predictions, y)


def correlation(a: Array, b: Array) -> Array:
    """Pearson's r down each column, and 0 where one does not vary."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    ab, aa, bb = (np.einsum("ij,ij->j", *pair) for pair in ((a, b), (a, a), (b, b)))
    varied = (bb > 0) & (aa > ridge.ZERO**2 * bb)
    return np.asarray(ab / np.where(varied, np.sqrt(aa * bb), np.inf))


def interval(score: float, null: Array, outcome: Outcome) -> tuple[float, float]:
    """Folds share their training rows and a group's rows are alike, so the rows are not so many trials.

    The spread of the permutations shows how many they are worth. Without it, half a trial per group is safe.
    """
    chance, spread = (0.5, 0.25) if outcome.classify else (0, 1)
    trials = outcome.folds / 2
    if len(null) >= MIN_SPREAD:
        trials = spread / max(float(np.mean((null - chance) ** 2)), 1e-12)
    trials = min(trials, len(outcome.values))
    if outcome.classify:
        return wilson(score, trials)
    reach = special.ndtri(1 - LEVEL / 2) / np.sqrt(trials)
    low, high = np.tanh(np.arctanh(np.clip(score, -0.999999, 0.999999)) + np.array([-reach, reach]))
    return float(low), float(high)
