"""The association of a measure with a variable, where sessions of one group are not independent."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hmstore import schema
from hmstore.analyses.checks import RecordingChecks, check_recording
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort, source_signal
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.robust import MAX_CATEGORIES, UNTESTED, is_slope, regress
from hmstore.analyses.stats.tidy import Data, Names, Row, Tidy, levels_of, listed, tidy
from hmstore.errors import InputError, NotEnoughDataError

#: These columns of an adjusted row are also given as they were before, with `_raw` after their names.
RAW = ["estimate", "ci_low", "ci_high", "p"]


def association(
    data: Data,
    value: str | None = None,
    *,
    variable: str,
    group: str = "group",
    covariates: Names = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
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
    long = tidy(data, value, [variable, group, *listed(covariates)], by, min_coverage)
    model = _Model(long, variable, group, listed(covariates), adjust)
    numeric = is_slope(long.table[variable])
    levels = [] if numeric else levels_of(long.table[variable])

    def analyse(part: pd.DataFrame) -> list[Row]:
        shown = levels if len(levels) <= MAX_CATEGORIES else []
        means = model.means(part, {str(level): level for level in shown})
        return [model.test(part, model.checks(part), numeric=numeric) | means]

    return long.each(analyse)


def contrasts(
    data: Data,
    value: str | None = None,
    *,
    variable: str,
    group: str = "group",
    covariates: Names = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
) -> pd.DataFrame:
    """`association` for each pair of a variable's categories, with their means. `estimate` is `b` less `a`.

    `p_holm` is corrected over the pairs.
    """
    long = tidy(data, value, [variable, group, *listed(covariates)], by, min_coverage)
    model = _Model(long, variable, group, listed(covariates), adjust)
    levels = levels_of(long.table[variable])
    if not 2 <= len(levels) <= MAX_CATEGORIES:
        raise NotEnoughDataError(
            f"`{variable}` must have 2 to {MAX_CATEGORIES} values to compare, not {len(levels)}."
        )

    def analyse(part: pd.DataFrame) -> list[Row]:
        checks, rows = model.checks(part), []
        for a, b in itertools.combinations(levels, 2):
            test = model.test(part[part[variable].isin([a, b])], checks, numeric=False)
            rows.append(
                {"a": a, "b": b} | model.means(part, {"a": a, "b": b}) | test | {"contrast": f"{b} - {a}"}
            )
        return [row | {"p_holm": p} for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)]

    return long.each(analyse)


def beside_raw(test: Callable[..., pd.DataFrame], checks: RecordingChecks) -> pd.DataFrame:
    """A test of a table that holds the checks' covariates, adjusted as that of a store is."""
    raw = table = test()
    if checks.inseparable:
        table = raw.assign(**{name: np.nan for name in [*UNTESTED, "p_holm"] if name in raw})
    elif checks.adjusted_for:
        table = test(covariates=list(checks.covariates))
    return table.assign(adjusted_for=checks.adjusted_for).join(raw[RAW].add_suffix("_raw"))


@dataclass(frozen=True)
class _Model:
    """What is tested in each part of a table, and the checks of the recording that its parts share."""

    long: Tidy
    variable: str
    group: str
    covariates: list[str]
    adjust: bool
    _checked: dict[tuple[Any, ...], RecordingChecks] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.covariates:
            if not pd.api.types.is_numeric_dtype(self.long.table[name]):
                raise InputError(f"The covariate `{name}` holds text. Code it as numbers, such as 0 and 1.")

    def means(self, part: pd.DataFrame, levels: dict[str, Any]) -> Row:
        """The plain mean of each of these levels and its n, by the name that its columns end in."""
        known, row = part.dropna(), Row()
        for name, level in levels.items():
            values = known.loc[known[self.variable] == level, self.long.values[0]]
            row |= {f"mean_{name}": values.mean(), f"n_{name}": len(values)}
        return row

    def test(self, part: pd.DataFrame, checks: RecordingChecks | None, *, numeric: bool) -> Row:
        held = part[self.covariates].astype(float)
        measure = part[self.long.values[0]].where(np.isfinite(held).all(axis=1))
        columns = measure, part[self.variable], part[self.group]
        raw = row = regress(*columns, held, numeric=numeric)
        if self.long.store is None:
            return raw
        adjusted_for, notes = "", checks.notes if checks else []
        if checks and checks.adjusted_for and self.adjust:
            recording = checks.covariates.reindex(self._people(part), fill_value=0).set_axis(part.index)
            row = regress(*columns, pd.concat([held, recording], axis=1), numeric=numeric)
            row |= UNTESTED if checks.inseparable else {}
            adjusted_for = checks.adjusted_for
        elif checks and checks.adjusted_for:
            notes = [f"Not adjusted, though `{self.variable}` is confounded with {checks.adjusted_for}."]
        before = {f"{name}_raw": raw[name] for name in RAW}
        return row | {"adjusted_for": adjusted_for} | before | {"note": " ".join(notes)}

    def checks(self, part: pd.DataFrame) -> RecordingChecks | None:
        """None where the measure is not of a recording, or the variable changes within one."""
        store = self.long.store
        signal = None if store is None else source_signal(store, self.long.values[0])
        if store is None or signal in (None, "ratings"):
            return None
        known = part.dropna()
        own = known[self.variable].set_axis(self._people(known))
        outcome = own[~own.index.duplicated()]
        if outcome.nunique() < 2 or not own.equals(outcome.reindex(own.index)):
            return None
        key = tuple(outcome.items())
        if key not in self._checked:
            cohort = Cohort.of(store, signal, group=self.group, min_coverage=0)
            self._checked[key] = check_recording(cohort, outcome)
        return self._checked[key]

    def _people(self, part: pd.DataFrame) -> pd.Index:
        """Whose each row is: a session's, or a person's."""
        owners = self.long.owners.loc[part.index]
        return owners.set_index([name for name in schema.PERSON if name in owners]).index
