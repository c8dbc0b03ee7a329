"""Tests of conditions that each subject goes through: in pairs, and in a mixed ANOVA."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats.adjusting import ABOUT, Adjustment
from hmstore.analyses.stats.means import F_RESULTS, ROUNDING, f_test, t_test
from hmstore.analyses.stats.tidy import Data, Names, Row, Tidy, cell_means, levels_of, tidy
from hmstore.arguments import public
from hmstore.errors import NotEnoughDataError, UnknownNameError
from hmstore.schema import Array

_MAX_LEVELS = 100
_PAIRED_RESULTS = ["difference", "ci_low", "ci_high", "t", "df", "p", "d", "d_low", "d_high"]
#: Covariates are standardised, so a sum of their squares that is this small is rounding.
_NO_SPREAD = 1e-9
#: Likewise, a difference beyond so many decimals.
_DECIMALS = 9


@public
def paired(
    data: Data,
    value: str | None = None,
    *,
    within: str,
    subject: str | Sequence[str] = "group",
    levels: Sequence[Any] | None = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Paired t-tests of `a` minus `b`, for each pair of the levels of `within`.

    A subject's repeats at one level are averaged. Subjects who lack either level are counted in `left_out`,
    and the means and SDs are those of the other `n`. A store is taken as `association` takes it: people need
    `min_coverage`, and the difference is adjusted for whatever in the recording goes with `within`.
    """
    long, chosen = _at_levels(tidy(data, value, [within], by, min_coverage, subject=subject), within, levels)

    def test(part: pd.DataFrame, held: pd.DataFrame) -> list[Row]:
        cells = _cells(long, part, held, within, chosen)[1]
        return [
            {"a": chosen[a], "b": chosen[b]} | _pair(cells[:, [a, b]])
            for a, b in itertools.combinations(range(len(chosen)), 2)
        ]

    raw = ["difference", "ci_low", "ci_high", "p"]
    return Adjustment(long, [within], _PAIRED_RESULTS, raw, adjust).table(test)


@public
def mixed_anova(
    data: Data,
    value: str | None = None,
    *,
    within: str,
    between: str | None = None,
    subject: str | Sequence[str] = "group",
    levels: Sequence[Any] | None = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """A type III ANOVA with one factor within subjects and, if given, one between; effect sizes are partial.

    Subjects who lack a level of `within`, or one single value of `between`, are counted in `left_out`.
    With more than two levels, `p` has the Greenhouse-Geisser correction, `epsilon`. A store is taken as
    `association` takes it, and whatever in the recording goes with a factor becomes a covariate.
    """
    factors = [within] if between is None else [within, between]
    long, chosen = _at_levels(tidy(data, value, factors, by, min_coverage, subject=subject), within, levels)
    effects, kinds = [[within]], None
    if between is not None:
        per_subject = long.table.groupby(long.subject, observed=True)[between]
        effects, kinds = [[within], [between], factors], per_subject.first()[per_subject.nunique() == 1]
        _levels(kinds, None)

    def test(part: pd.DataFrame, held: pd.DataFrame) -> list[Row]:
        subjects, cells = _cells(long, part, held, within, chosen)
        kind = np.zeros(len(cells)) if kinds is None else kinds.reindex(subjects).to_numpy()
        kept = pd.notna(kind) & ~np.isnan(cells).any(axis=(1, 2))
        tests = _split_plot(cells[kept], pd.factorize(kind[kept])[0])
        counts = {"n": int(kept.sum()), "left_out": int((~kept).sum())}
        return [
            {"effect": ":".join(effect), ABOUT: effect} | row | counts
            for effect, row in zip(effects, tests, strict=False)
        ]

    return Adjustment(long, factors, F_RESULTS, ["F", "eta2", "p"], adjust).table(test)


def _at_levels(long: Tidy, within: str, wanted: Sequence[Any] | None) -> tuple[Tidy, list[Any]]:
    """The table with `within` as categories, missing at the levels that are not compared, and the levels."""
    column = long.table[within]
    chosen = _levels(column, wanted)
    categories = pd.Categorical.from_codes(pd.Index(chosen).get_indexer(column), chosen)
    return replace(long, table=long.table.assign(**{within: categories})), chosen


def _levels(column: pd.Series, wanted: Sequence[Any] | None) -> list[Any]:
    present = levels_of(column)
    chosen = present if wanted is None else list(dict.fromkeys(wanted))
    if unknown := [level for level in chosen if level not in present]:
        raise UnknownNameError(f"`{column.name}` has no value {unknown[0]!r}, only {present}.")
    if not 2 <= len(chosen) <= _MAX_LEVELS:
        raise NotEnoughDataError(
            f"`{column.name}` must have 2 to {_MAX_LEVELS} values to compare, not {len(chosen)}."
        )
    return chosen


def _cells(
    long: Tidy, part: pd.DataFrame, held: pd.DataFrame, within: str, levels: list[Any]
) -> tuple[pd.Index, Array]:
    """The subjects, and their means on (subject, level, column): the measure, and then each covariate."""
    measure = long.values[0]
    table = part.join(held.where(part[measure].notna(), axis=0)) if len(held.columns) else part
    means = [cell_means(table, name, long.subject, within, levels) for name in [measure, *held]]
    return means[0].index, np.stack(means, axis=-1)


def _pair(cells: Array) -> Row:
    both = cells[~np.isnan(cells).any(axis=(1, 2))]
    differences, measure = both[:, 0] - both[:, 1], both[..., 0]
    test = t_test(differences[:, 0], differences[:, 1:].round(_DECIMALS))
    mean_a, mean_b = measure.sum(axis=0) / len(both)
    sd_a, sd_b = measure.std(axis=0, ddof=1) if len(both) > 1 else (np.nan, np.nan)
    counts = {"n": test.pop("n"), "left_out": len(cells) - len(both)}
    means = {"mean_a": mean_a, "sd_a": sd_a, "mean_b": mean_b, "sd_b": sd_b}
    return counts | means | {"difference": test.pop("mean")} | test


def _split_plot(cells: Array, kind: Array) -> list[Row]:
    """The tests of the within factor, the between factor and their interaction, from `_cells`."""
    sizes = np.bincount(kind)
    # The first of Helmert's contrasts is a subject's mean, and the others lie within subjects.
    rotated = linalg.helmert(cells.shape[1], full=True) @ cells
    means = np.tensordot(np.eye(len(sizes))[kind].T / sizes[:, None], rotated, 1)
    residuals = rotated - means[kind]
    rounding = ROUNDING * abs(cells).max(axis=(0, 1), initial=0)
    residuals[:, abs(residuals).max(axis=0, initial=0) <= rounding] = 0
    apart = np.sqrt(sizes)[:, None, None] * (means - rotated.sum(axis=0) / len(cells))
    # Type III weighs each kind of subject alike, whatever its size.
    overall = means.sum(axis=0, keepdims=True) / np.sqrt(np.sum(1 / sizes))
    df, kinds = max(len(cells) - len(sizes), 0), max(len(sizes) - 1, 0)
    return [
        _effect(overall[:, 1:], residuals[:, 1:], 1, df),
        _effect(apart[:, :1], residuals[:, :1], kinds, df),
        _effect(apart[:, 1:], residuals[:, 1:], kinds, df),
    ]


def _effect(effect: Array, errors: Array, effect_df: int, error_df: int) -> Row:
    """An F-test from deviations on (row, contrast, column), and the degrees of freedom of one contrast.

    As in any analysis of covariance, the effect is what it adds to the squares that the covariates leave.
    """
    contrasts = errors.shape[1]
    left, fitted = _net(errors)
    with_effect, needed = _net(np.concatenate([errors, effect]))
    products = left.T @ left
    error = np.trace(products)
    df1, df2 = effect_df * contrasts, error_df * contrasts - fitted
    # A covariate that varies only as the effect does leaves nothing of it to test.
    squares = max(np.sum(with_effect**2) - error, 0) if needed == fitted else np.nan
    epsilon = error**2 / np.sum(products**2) / contrasts if contrasts > 1 else 1.0
    return f_test(np.divide(squares * df2, error * df1), df1, df2, epsilon) | {"epsilon": epsilon}


def _net(deviations: Array) -> tuple[Array, int]:
    """The first column less what the others explain, and the number of those that it took."""
    measure, covariates = deviations[..., 0], deviations[..., 1:]
    products = np.einsum("rci,rcj->ij", covariates, covariates)
    inverse, rank = linalg.pinvh(products, atol=_NO_SPREAD, return_rank=True)
    return measure - covariates @ (inverse @ np.einsum("rci,rc->i", covariates, measure)), rank
