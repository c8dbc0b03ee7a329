"""The t-test and the F-test with their effect sizes, and Holm's correction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, special

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats.tidy import Data, Names, Row, tidy
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.schema import Array

#: The ends of every interval: 95%.
TAILS = np.array([0.025, 0.975])
#: Values that differ by so small a share would give an enormous statistic that means nothing.
ROUNDING = 1e-12
#: The columns that `f_test` gives.
F_RESULTS = ["F", "df1", "df2", "p", "eta2", "eta2_low", "eta2_high"]

_NOT_P = 'holm needs p-values, from 0 to 1. Give one column of a table, as in holm(table["p"]).'


@public
def holm(p: ArrayLike) -> Array:
    """Holm's adjusted p-values. A missing one stays missing, and does not count as a test."""
    # statsmodels' version collects garbage on each call, which takes longer than a whole table of tests.
    try:
        values = np.asarray(p, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(_NOT_P) from error
    if ((values < 0) | (values > 1 + ROUNDING)).any():
        raise InputError(_NOT_P)
    order = np.argsort(values, axis=None)[: np.count_nonzero(~np.isnan(values))]
    adjusted = np.full(values.shape, np.nan)
    adjusted.flat[order] = np.maximum.accumulate(values.flat[order] * np.arange(len(order), 0, -1))
    return np.asarray(adjusted.clip(max=1))


@public
def one_sample(
    data: Data,
    value: str | None = None,
    *,
    subject: str | Sequence[str] = "group",
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """A t-test of the mean against zero, after averaging each subject's values."""
    long = tidy(data, value, [], by, min_coverage, subject=subject)
    return long.each(lambda part: [t_test(part.groupby(long.subject, observed=True)[long.values[0]].mean())])


def check_seed(seed: int) -> None:
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed is {seed}. Give a whole number from 0.")


def t_test(values: ArrayLike, covariates: Array | None = None) -> Row:
    """The mean and Cohen's d with their intervals, and the t-test against zero. NaNs are left out.

    Given a row of `covariates` for each value, it is the mean where those are zero.
    """
    sample = np.asarray(values, dtype=float)
    known = ~np.isnan(sample)
    sample, n = sample[known], int(known.sum())
    held = np.empty((n, 0)) if covariates is None or not covariates.size else linalg.orth(covariates[known])
    constant, net = (column - held @ (held.T @ column) for column in (np.ones(n), sample))
    # Each value counts once in the mean, less what the covariates can explain of a constant.
    weight = constant @ constant if constant @ constant > ROUNDING else np.nan
    mean, df = constant @ net / weight, (n - 1 - held.shape[1] if n - 1 > held.shape[1] else np.nan)
    sd = np.sqrt(np.sum((net - mean * constant) ** 2) / df)
    error = sd / np.sqrt(weight) if sd > ROUNDING * abs(mean) else np.nan
    t = mean / error
    low, high = mean + error * special.stdtrit(df, TAILS)
    d, d_low, d_high = np.array([t, *special.nctdtrinc(df, TAILS[::-1], t)]) / np.sqrt(weight)
    estimate = {"n": n, "mean": mean, "ci_low": low, "ci_high": high}
    test = {"t": t, "df": df, "p": 2 * special.stdtr(df, -abs(t))}
    return estimate | test | {"d": d, "d_low": d_low, "d_high": d_high}


def f_test(f: float, df1: float, df2: float, epsilon: float = 1.0) -> Row:
    """An F-test with its partial eta squared, whose interval comes from the noncentral F distribution."""
    if not (np.isfinite(f) and df1 > 0 and df2 > 0):
        f = np.nan
    df = df1 * epsilon, df2 * epsilon
    below = special.fdtr(*df, f)
    shift = np.where(below <= TAILS[::-1], 0, special.ncfdtrinc(*df, TAILS[::-1], f))
    low, high = shift / (shift + sum(df) + 1)
    test = {"F": f, "df1": df1, "df2": df2, "p": special.fdtrc(*df, f)}
    return test | {"eta2": f * df1 / (f * df1 + df2), "eta2_low": low, "eta2_high": high}
