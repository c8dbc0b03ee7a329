"""The test of a whole time course over groups, and the band that goes with it.

The statistic is the largest |t| over the lags. It must beat two kinds of chance. Flipping the signs of whole
groups allows for groups that respond each in its own way, but is too kind to a skewed signal. Putting a
shifted course in the place of each group's real one allows for any signal, but not for such groups.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hmstore.analyses.wording import LEVEL
from hmstore.schema import Array

#: With fewer, even groups that all agree are too likely by chance: five give p = 2 / 2**5.
MIN_GROUPS = 6
#: The arrangements of each kind, with the real one.
DRAWS = 2000


@dataclass(frozen=True)
class Tested:
    #: At each lag: `real`, `shifted`, their `difference`, its band from `ci_low` to `ci_high`, and `groups`.
    course: pd.DataFrame
    #: (group, lag): each group's real course, and its mean with time shifted.
    real: Array
    shifted: Array
    #: Missing if no lag after the event has enough groups.
    p: float


def over_groups(courses: Array, lags: Array, *, seed: int) -> Tested:
    """From each group's mean course on (group, shift, lag), whose first shift is the real times."""
    excess = courses - _mean_of_others(courses)
    real = np.where(np.isnan(excess[:, 0]), np.nan, courses[:, 0])
    shifted, groups = real - excess[:, 0], np.isfinite(real).sum(axis=0)
    course = pd.DataFrame({"lag": lags, "real": _mean(real), "shifted": _mean(shifted)})
    course["difference"] = course["real"] - course["shifted"]
    margin, p = np.full(len(lags), np.nan), math.nan
    tested = (groups >= MIN_GROUPS) & (lags >= 0)
    if tested.any():
        # A rare response is absent from most groups at early lags, and they must not pass for agreeing.
        least = _mean(_mean(excess**2, axis=1))
        critical, p = _against_chance(excess[:, :, tested], least[tested], np.random.default_rng(seed))
        error = _mean_and_error(_powers(excess[:, 0]).sum(axis=1), least)[1]
        margin = np.where(groups >= MIN_GROUPS, critical * error, np.nan)
    course = course.assign(ci_low=course["difference"] - margin, ci_high=course["difference"] + margin)
    return Tested(course.assign(groups=groups), real, shifted, p)


def _against_chance(excess: Array, least: Array, rng: np.random.Generator) -> tuple[float, float]:
    """The |t| that is significant by both kinds of chance, and the larger of their p-values."""
    excess = excess[np.isfinite(excess[:, 0]).any(axis=1)]
    critical, p = 0.0, 0.0
    for totals in (_flipped(excess[:, 0], rng), _shifted(excess, rng)):
        mean, error = _mean_and_error(totals, least)
        largest = np.divide(abs(mean), error, out=np.zeros_like(mean), where=error > 0).max(axis=1)
        # Arrangements that equal the real one may differ from it by rounding.
        p = max(p, float(np.mean(largest >= largest[0] * (1 - 1e-6))))
        critical = max(critical, float(np.sort(largest)[-math.ceil(LEVEL * len(largest))]))
    return critical, p


def _flipped(real: Array, rng: np.random.Generator) -> Array:
    """(power, draw, lag): sums over groups of random sign, or all signs of a few. The first is real."""
    others = len(real) - 1
    if others <= math.log2(DRAWS):
        signs = np.array([(1.0, *rest) for rest in itertools.product((1, -1), repeat=others)])
    else:
        signs = rng.choice([1.0, -1.0], (DRAWS, len(real)))
        signs[0] = 1
    count, values, squares = _powers(real)
    return np.array(np.broadcast_arrays(count.sum(axis=0), signs @ values, squares.sum(axis=0)))


def _shifted(excess: Array, rng: np.random.Generator) -> Array:
    """(power, draw, lag): sums over groups, each at a random one of its shifts. The first draw is real."""
    totals = np.zeros((DRAWS, 3, excess.shape[2]), np.float32)
    for own in excess:
        chosen = rng.choice(np.flatnonzero(np.isfinite(own).any(axis=1)), DRAWS)
        chosen[0] = 0
        totals += np.ascontiguousarray(_powers(own).swapaxes(0, 1), np.float32)[chosen]
    return totals.swapaxes(0, 1).astype(float)


def _powers(values: Array) -> Array:
    """What a value adds to a count, a sum and a sum of squares. A missing one adds nothing."""
    known = np.isfinite(values)
    plain = np.where(known, values, 0).astype(float)
    return np.array([known, plain, plain**2])


def _mean_and_error(totals: Array, least: Array) -> tuple[Array, Array]:
    """Groups are taken to vary at least as much as they do by chance, which is the variance `least`."""
    count, total, squares = totals
    count = np.where(count > 1, count, np.nan)
    mean = total / count
    return mean, np.sqrt(np.maximum((squares - total * mean) / (count - 1), least) / count)


def _mean_of_others(courses: Array) -> Array:
    known = np.isfinite(courses)
    plain, count = np.where(known, courses, 0), known.sum(axis=1, keepdims=True, dtype=np.int16)
    return ratio(plain.sum(axis=1, keepdims=True) - plain, count - known)


def _mean(values: Array, axis: int = 0) -> Array:
    known = np.isfinite(values)
    return ratio(values.sum(axis, where=known), known.sum(axis))


def ratio(total: Array, count: Array) -> Array:
    """Missing where the count is zero."""
    return np.asarray(total / np.where(count > 0, count, np.nan))
