"""The association of a measure with a variable, where sessions of one group are not independent."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hmstore.analyses.checks import RecordingChecks
from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats.adjusting import Adjustment
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.robust import MAX_CATEGORIES, UNTESTED, is_slope, regress
from hmstore.analyses.stats.tidy import Data, Names, Row, Tidy, levels_of, listed, tidy
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError

#: These columns of an adjusted row are also given as they were before, with `_raw` after their names.
RAW = ["estimate", "ci_low", "ci_high", "p"]


@public
def association(
    data: Data,
    value: str | None = None,
    *,
    variable: str,
    group: str | Sequence[str] = "group",
    covariates: Names = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Test a measure against a two-valued, categorical or numeric variable, within or between groups.

    `estimate` is the difference named in `contrast`, or the slope; `effect_size` is that in standard
    deviations (Cohen's d, or a standardised slope), and `r2` the variable's share of this model's variance.
    Each category has its `mean_` and `n_`; `contrasts` compares three or more in pairs. Rows with a missing
    value, and categories that occur in one group alone, are counted in `left_out`. Where the groups are too
    few for any test, or the categories over 50, `p` is missing. `covariates` are numbers to hold fixed.

    Given a store, people under `min_coverage` are left out, and the recording is checked against `variable`.
    `note` has both. Unless `adjust` is false, the row is adjusted for what `adjusted_for` names, and the
    columns that end in `_raw` are not.

    The fit is generalised least squares with a random intercept per group. The test is cluster-robust, with
    the small-sample corrections of Bell and McCaffrey (CR2) and of Tipton and Pustejovsky (HTZ).
    """
    long = tidy(data, value, [variable, *listed(covariates)], by, min_coverage, subject=group)
    numeric = is_slope(long.table[variable])
    levels = [] if numeric else levels_of(long.table[variable])
    shown = {str(level): level for level in levels} if len(levels) <= MAX_CATEGORIES else {}

    def test(part: pd.DataFrame, recording: pd.DataFrame) -> list[Row]:
        held = _held(part, covariates, recording)
        return [_test(long, part, variable, held, numeric=numeric) | _means(long, part, variable, shown)]

    return Adjustment(long, [variable], list(UNTESTED), RAW, adjust).table(test)


@public
def contrasts(
    data: Data,
    value: str | None = None,
    *,
    variable: str,
    group: str | Sequence[str] = "group",
    covariates: Names = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """`association` for each pair of a variable's categories, with their means. `estimate` is `b` less `a`.

    `p_holm` is corrected over the pairs.
    """
    long = tidy(data, value, [variable, *listed(covariates)], by, min_coverage, subject=group)
    levels = levels_of(long.table[variable])
    if not 2 <= len(levels) <= MAX_CATEGORIES:
        raise NotEnoughDataError(
            f"`{variable}` must have 2 to {MAX_CATEGORIES} values to compare, not {len(levels)}."
        )

    def test(part: pd.DataFrame, recording: pd.DataFrame) -> list[Row]:
        held, rows = _held(part, covariates, recording), []
        for a, b in itertools.combinations(levels, 2):
            both = part[variable].isin([a, b])
            found = _test(long, part[both], variable, held[both], numeric=False) | {"contrast": f"{b} - {a}"}
            rows.append({"a": a, "b": b} | _means(long, part, variable, {"a": a, "b": b}) | found)
        return [row | {"p_holm": p} for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)]

    return Adjustment(long, [variable], [*UNTESTED, "p_holm"], RAW, adjust).table(test)


def beside_raw(test: Callable[..., pd.DataFrame], checks: RecordingChecks) -> pd.DataFrame:
    """A test of a table that holds the checks' covariates, adjusted as that of a store is."""
    raw = table = test()
    if checks.inseparable:
        table = raw.assign(**{name: np.nan for name in [*UNTESTED, "p_holm"] if name in raw})
    elif checks.adjusted_for:
        table = test(covariates=list(checks.covariates))
    return table.assign(adjusted_for=checks.adjusted_for).join(raw[RAW].add_suffix("_raw"))


def _held(part: pd.DataFrame, covariates: Names, recording: pd.DataFrame) -> pd.DataFrame:
    names = listed(covariates)
    for name in names:
        if not pd.api.types.is_numeric_dtype(part[name]):
            raise InputError(f"The covariate `{name}` holds text. Code it as numbers, such as 0 and 1.")
    return part[names].astype(float).join(recording) if names else recording


def _test(long: Tidy, part: pd.DataFrame, variable: str, held: pd.DataFrame, *, numeric: bool) -> Row:
    measure = part[long.values[0]].where(np.isfinite(held.to_numpy(float)).all(axis=1))
    return regress(measure, part[variable], part[long.subject], held, numeric=numeric)


def _means(long: Tidy, part: pd.DataFrame, variable: str, levels: dict[str, Any]) -> Row:
    """The plain mean of each of these levels and its n, by the name that its columns end in."""
    known, row = part.dropna(), Row()
    for name, level in levels.items():
        values = known.loc[known[variable] == level, long.values[0]]
        row |= {f"mean_{name}": values.mean(), f"n_{name}": len(values)}
    return row
