"""Agreement among raters: Shrout and Fleiss's six intraclass correlations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from hmstore.analyses.stats.means import TAILS, check_seed
from hmstore.analyses.stats.tidy import Data, Names, Row, cell_means, levels_of, listed, tidy
from hmstore.arguments import public
from hmstore.schema import Array

FORMS = ("ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(1,k)", "ICC(2,k)", "ICC(3,k)")
#: With fewer groups, resampling them says nothing about the uncertainty.
MIN_GROUPS = 5
_RESAMPLES = 2000


@public
def icc(
    data: Data,
    value: str | None = None,
    *,
    target: str | Sequence[str] = "session",
    rater: str = "rater",
    group: Names = None,
    by: Names = None,
    seed: int = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """The six ICCs. `target` names the column, or the columns, that identify what was rated.

    Forms 1 use every target with two ratings or more, and forms 2 and 3 those that all raters rated.
    `preferred` marks the reliability of the raters' mean: ICC(2,k), or ICC(1,k) where raters differ between
    targets. Intervals come from the F distribution, which takes targets to be independent. Where they are
    not, name their `group`: intervals then come from resampling groups, and there is no F-test.
    """
    check_seed(seed)
    targets = listed(target)
    long = tidy(data, value, [*targets, rater], by, min_coverage=0, subject=group)

    def analyse(part: pd.DataFrame) -> list[Row]:
        part = part.dropna(subset=[*long.values, *targets, rater, *listed(group)])
        numbered = {"target": part.groupby(targets, observed=True).ngroup(), "rater": part[rater]}
        ratings = pd.DataFrame(numbered | {"value": part[long.values[0]]})
        cells = cell_means(ratings, "value", "target", "rater", levels_of(part[rater]))
        groups = (
            None if group is None else part[long.subject].groupby(numbered["target"]).first()[cells.index]
        )
        return intraclass(cells.to_numpy(), None if groups is None else groups.to_numpy(), seed)

    return long.each(analyse)


def intraclass(ratings: Array, groups: Array | None, seed: int) -> list[Row]:
    """The rows of `icc`, from a row of ratings per target."""
    shared = np.count_nonzero(~np.isnan(ratings), axis=1) > 1
    ratings = ratings[shared][:, ~np.isnan(ratings[shared]).all(axis=0)]
    sums = _sums(ratings - np.nansum(ratings) / np.isfinite(ratings).sum())
    total = sums.sum(axis=0)
    anova = _mean_squares(total)
    values = _forms(anova)
    if groups is None:
        low, high, tests = _f_intervals(anova, values)
    else:
        low, high = _resampled(pd.DataFrame(sums).groupby(groups[shared]).sum().to_numpy(), seed)
        tests = [{} for _ in FORMS]
    preferred = "ICC(1,k)" if np.isnan(ratings).any() else "ICC(2,k)"
    one_way, two_way = {"n": int(total[0]), "raters": anova["k1"]}, {"n": int(total[6]), "raters": anova["k"]}
    return [
        {"form": form, "icc": values[i], "ci_low": low[i], "ci_high": high[i]}
        | tests[i]
        | (one_way if form.startswith("ICC(1") else two_way)
        | {"preferred": form == preferred}
        for i, form in enumerate(FORMS)
    ]


def _sums(ratings: Array) -> Array:
    """Per target, the terms whose totals give both ANOVAs: first the one-way, then the two-way."""
    count, values = np.isfinite(ratings).sum(axis=1), np.nan_to_num(ratings)
    total, squares = values.sum(axis=1), (values**2).sum(axis=1)
    one_way = np.column_stack([count > 0, count, count**2, total, squares, total**2 / count])
    two_way = np.column_stack([count > 0, squares, total**2 / count, values])
    return np.hstack([one_way, two_way * (count == ratings.shape[1])[:, None]])


def _mean_squares(sums: Array) -> Row:
    targets, ratings, squared_counts, total, squares, rows = sums[:6]
    n, complete_squares, complete_rows, columns = sums[6], sums[7], sums[8], sums[9:]
    k = len(columns)
    correction = columns.sum(axis=0) ** 2 / (n * k)
    raters = (columns**2).sum(axis=0) / n - correction
    return {
        "between": (rows - total**2 / ratings) / np.where(targets > 1, targets - 1, np.nan),
        "within": np.maximum(squares - rows, 0) / (ratings - targets),
        "k1": (ratings - squared_counts / ratings) / (targets - 1),
        "df": (targets - 1, ratings - targets),
        "rows": (complete_rows - correction) / np.where(n > 1, n - 1, np.nan),
        "raters": raters / (k - 1),
        "error": np.maximum(complete_squares - complete_rows - raters, 0) / ((n - 1) * (k - 1)),
        "n": n,
        "k": k,
    }


def _forms(anova: Row) -> Array:
    """The six ICCs, as the targets' variance over itself plus the noise of one rater or of their mean."""
    one_way, two_way = anova["between"] - anova["within"], anova["rows"] - anova["error"]
    absolute = anova["error"] + (anova["raters"] - anova["error"]) / anova["n"]
    models = [
        (one_way, anova["within"], anova["k1"]),
        *[(two_way, e, anova["k"]) for e in (absolute, anova["error"])],
    ]
    single = [signal / (signal + k * noise) for signal, noise, k in models]
    return np.array([*single, *(signal / (signal + noise) for signal, noise, _ in models)])


def _f_intervals(anova: Row, values: Array) -> tuple[Array, Array, list[Row]]:
    """Each bound is the ICC with the targets' mean square divided by a quantile of F (Shrout and Fleiss)."""
    n, k = anova["n"], anova["k"]
    raters, error = k * values[1] * anova["raters"], (n + (n * k - n - k) * values[1]) * anova["error"]
    satterthwaite = (k - 1) * (raters + error) ** 2 / (raters**2 + error**2 / (n - 1))
    two_way = (n - 1, (n - 1) * (k - 1))
    bounds = np.empty((6, 2))
    for model, df in enumerate([anova["df"], (n - 1, satterthwaite), two_way]):
        quantiles = special.fdtri(*df, TAILS[::-1])
        divided = {name: anova[name] / quantiles for name in ("between", "rows")}
        bounds[model::3] = _forms(anova | divided)[model::3]
    of_rows = (anova["rows"] / anova["error"], two_way)
    ratios = [(anova["between"] / anova["within"], anova["df"]), of_rows, of_rows]
    tests = [{"F": f, "df1": df[0], "df2": df[1], "p": special.fdtrc(*df, f)} for f, df in ratios]
    return bounds[:, 0], bounds[:, 1], tests * 2


def _resampled(sums: Array, seed: int) -> Array:
    n = len(sums)
    if n < MIN_GROUPS:
        return np.full((2, 6), np.nan)
    draws = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), _RESAMPLES)
    values = pd.DataFrame(_forms(_mean_squares(sums.T @ draws.T)).T)
    # Plain percentiles are too close together when groups are few; these are widened as Student's t is.
    return np.array(values.quantile(special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, TAILS))))
