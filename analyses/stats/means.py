"""Tests of means: against zero, in pairs, and in a mixed ANOVA; and Holm's correction."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, special

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats.tidy import Data, Names, Row, cell_means, levels_of, tidy
from hmstore.errors import NotEnoughDataError, UnknownNameError
from hmstore.schema import Array

#: The ends of every interval: 95%.
TAILS = np.array([0.025, 0.975])


def holm(p: ArrayLike) -> Array:
    """Holm's adjusted p-values. A missing one stays missing, and does not count as a test."""
    # statsmodels' version collects garbage on each call, which takes longer than a whole table of tests.
    values = np.asarray(p, dtype=float)
    order = np.argsort(values, axis=None)[: np.count_nonzero(~np.isnan(values))]
    adjusted = np.full(values.shape, np.nan)
    adjusted.flat[order] = np.maximum.accumulate(values.flat[order] * np.arange(len(order), 0, -1))
    return np.asarray(adjusted.clip(max=1))


def one_sample(
    data: Data,
    value: str | None = None,
    *,
    subject: str = "group",
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
) -> pd.DataFrame:
    """A t-test of the mean against zero, after averaging each subject's values."""
    long = tidy(data, value, [subject], by, min_coverage)
    return long.each(lambda part: [t_test(part.groupby(subject, observed=True)[long.values[0]].mean())])


def paired(
    data: Data,
    value: str | None = None,
    *,
    within: str,
    subject: str = "group",
    levels: Sequence[Any] | None = None,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
) -> pd.DataFrame:
    """Paired t-tests of `a` minus `b`, for each pair of the levels of `within`.

    A subject's repeats at one level are averaged. Subjects who lack either level are counted in `left_out`,
    and the means and SDs are those of the other `n`. In a store, someone under `min_coverage` has no value,
    and is named in `note`.
    """
    long = tidy(data, value, [within, subject], by, min_coverage)
    chosen = _levels(long.table[within], levels)

    def compare(part: pd.DataFrame) -> list[Row]:
        cells = cell_means(part, long.values[0], subject, within, chosen).to_numpy()
        return [
            {"a": chosen[a], "b": chosen[b]} | _pair(cells[:, [a, b]])
            for a, b in itertools.combinations(range(len(chosen)), 2)
        ]

    return long.each(compare)


def mixed_anova(
    data: Data,
    value: str | None = None,
    *,
    within: str,
    between: str | None = None,
    subject: str = "group",
    levels: Sequence[Any] | None = None,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
) -> pd.DataFrame:
    """A type III ANOVA with one factor within subjects and, if given, one between; effect sizes are partial.

    Subjects who lack a level of `within`, or one single value of `between`, are counted in `left_out`.
    With more than two levels, `p` has the Greenhouse-Geisser correction, `epsilon`.
    """
    long = tidy(data, value, [within, between, subject], by, min_coverage)
    chosen = _levels(long.table[within], levels)
    kinds = None
    if between is not None:
        per_subject = long.table.groupby(subject, observed=True)[between]
        kinds = per_subject.first()[per_subject.nunique() == 1]
        _levels(kinds, None)

    def analyse(part: pd.DataFrame) -> list[Row]:
        cells = cell_means(part, long.values[0], subject, within, chosen)
        kind = np.zeros(len(cells)) if kinds is None else kinds.reindex(cells.index).to_numpy()
        kept = pd.notna(kind) & ~np.isnan(cells.to_numpy()).any(axis=1)
        tests = _split_plot(cells.to_numpy()[kept], pd.factorize(kind[kept])[0])
        effects = [within] if between is None else [within, between, f"{within}:{between}"]
        counts = {"n": int(kept.sum()), "left_out": int((~kept).sum())}
        return [{"effect": effect} | test | counts for effect, test in zip(effects, tests, strict=False)]

    return long.each(analyse)


def t_test(values: ArrayLike) -> Row:
    """The mean and Cohen's d with their intervals, and the t-test against zero. NaNs are left out."""
    sample = np.asarray(values, dtype=float)
    sample = sample[~np.isnan(sample)]
    n = len(sample)
    mean, df = (sample.mean() if n else np.nan), (n - 1 if n > 1 else np.nan)
    # Values that differ only by rounding would give an enormous t that means nothing.
    error = sample.std(ddof=1) / np.sqrt(n) if n > 1 and np.ptp(sample) > 1e-12 * abs(mean) else np.nan
    t = mean / error
    low, high = mean + error * special.stdtrit(df, TAILS)
    d, d_low, d_high = np.array([t, *special.nctdtrinc(df, TAILS[::-1], t)]) / np.sqrt(n or np.nan)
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


def _levels(column: pd.Series, wanted: Sequence[Any] | None) -> list[Any]:
    present = levels_of(column)
    if unknown := [level for level in wanted or [] if level not in present]:
        raise UnknownNameError(f"`{column.name}` has no value {unknown[0]!r}, only {present}.")
    chosen = list(dict.fromkeys(wanted or present))
    if not 2 <= len(chosen) <= 100:
        raise NotEnoughDataError(f"`{column.name}` must have 2 to 100 values to compare, not {len(chosen)}.")
    return chosen


def _pair(cells: Array) -> Row:
    both = cells[~np.isnan(cells).any(axis=1)]
    test = t_test(both[:, 0] - both[:, 1])
    mean_a, mean_b = both.sum(axis=0) / len(both)
    sd_a, sd_b = both.std(axis=0, ddof=1) if len(both) > 1 else (np.nan, np.nan)
    counts = {"n": test.pop("n"), "left_out": len(cells) - len(both)}
    means = {"mean_a": mean_a, "sd_a": sd_a, "mean_b": mean_b, "sd_b": sd_b}
    return counts | means | {"difference": test.pop("mean")} | test


def _split_plot(cells: Array, kind: Array) -> list[Row]:
    """The tests of the within factor, the between factor and their interaction."""
    sizes, contrasts = np.bincount(kind), cells.shape[1] - 1
    members = np.eye(len(sizes))[kind]
    rotated = cells @ linalg.helmert(contrasts + 1, full=True).T
    means = members.T @ rotated / sizes[:, None]
    residuals = rotated - means[kind]
    residuals[:, abs(residuals).max(axis=0, initial=0) <= 1e-12 * abs(cells).max(initial=0)] = 0
    error = residuals.T @ residuals
    between = sizes @ (means - sizes @ means / len(cells)) ** 2
    # Type III weighs each kind of subject alike, whatever its size.
    within = np.sum(means[:, 1:].sum(axis=0) ** 2) / np.sum(1 / sizes)
    spread = np.trace(error[1:, 1:])
    epsilon = spread**2 / np.sum(error[1:, 1:] ** 2) / contrasts
    df, kinds = max(len(cells) - len(sizes), 0), max(len(sizes) - 1, 0)
    tests = [
        (within, contrasts, spread, df * contrasts, epsilon),
        (between[0], kinds, error[0, 0], df, 1.0),
        (between[1:].sum(), kinds * contrasts, spread, df * contrasts, epsilon),
    ]
    return [f_test(ss * df2 / (e * df1), df1, df2, eps) | {"epsilon": eps} for ss, df1, e, df2, eps in tests]
