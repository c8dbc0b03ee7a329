"""The association of a measure with a variable, where sessions of one group are not independent."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hmstore.analyses.stats.means import TAILS
from hmstore.analyses.stats.tidy import Data, Names, Row, levels_of, tidy
from hmstore.schema import Array

MAX_CATEGORIES = 50

_ESTIMATES = ["estimate", "ci_low", "ci_high", "effect_size", "effect_low", "effect_high"]
_UNTESTED = dict.fromkeys([*_ESTIMATES, "r2", "F", "df1", "df2", "p"], np.nan)


def association(
    data: Data, value: str | None = None, *, variable: str, group: str = "group", by: Names = None
) -> pd.DataFrame:
    """Test a measure against a two-valued, categorical or numeric variable, within or between groups.

    `estimate` is the difference named in `contrast`, or the slope; `effect_size` is that in standard
    deviations (Cohen's d, or a standardised slope). A variable of several categories has only `r2`. Rows with
    a missing value, and categories that occur in one group alone, are counted in `left_out`. Where the groups
    are too few for any test, or the categories over 50, `p` is missing.

    The fit is generalised least squares with a random intercept per group. The test is cluster-robust, with
    the small-sample corrections of Bell and McCaffrey (CR2) and of Tipton and Pustejovsky (HTZ).
    """
    long = tidy(data, value, [variable, group], by)
    column = long.table[variable]
    numeric = pd.api.types.is_numeric_dtype(column) and column.nunique() > 2

    def analyse(part: pd.DataFrame) -> list[Row]:
        kept = part.dropna(subset=[*long.values, variable, group])
        if not numeric:
            kept = kept[kept.groupby(variable, observed=True)[group].transform("nunique") > 1]
        contrast, x = ("slope", kept[[variable]].to_numpy(float)) if numeric else _indicators(kept[variable])
        y, cluster = kept[long.values[0]].to_numpy(), pd.factorize(kept[group])[0]
        groups = len(set(cluster))
        testable = groups > 1 and 0 < x.shape[1] < MAX_CATEGORIES and np.ptp(x) > 0 and np.ptp(y) > 0
        row = {"contrast": contrast, "n": len(kept), "groups": groups, "left_out": len(part) - len(kept)}
        return [row | _UNTESTED | (_test(y, x, cluster, numeric) if testable else {})]

    return long.each(analyse)


def _indicators(column: pd.Series) -> tuple[str, Array]:
    levels: list[Any] = levels_of(column)
    contrast = f"{levels[1]} - {levels[0]}" if len(levels) == 2 else f"{len(levels)} categories"
    return contrast, np.eye(len(levels))[pd.Index(levels).get_indexer(column), 1:]


def _test(y: Array, x: Array, cluster: Array, numeric: bool) -> Row:
    table = np.column_stack([np.ones(len(y)), x - x.mean(axis=0), y - y.mean()])
    residuals = _residuals(table)
    whitened = _whiten(table, residuals, cluster)
    basis, triangle = np.linalg.qr(whitened[:, :-1])
    slopes = (basis.T @ whitened[:, -1])[1:]
    covariance, eta = _robust_covariance(basis, _residuals(whitened), cluster)
    q = len(slopes)
    df = eta - q + 1
    row: Row = {"r2": 1 - residuals.var() / y.var()}
    if df > 0.5 and np.linalg.eigvalsh(covariance)[0] > 1e-20 * y.var():
        f = df / (eta * q) * slopes @ np.linalg.solve(covariance, slopes)
        row |= {"F": f, "df1": q, "df2": df, "p": special.fdtrc(q, df, f)}
    if q == 1:
        estimate = slopes[0] / triangle[1, 1]
        ends = estimate + special.stdtrit(df, TAILS) * np.sqrt(covariance[0, 0]) / abs(triangle[1, 1])
        values = np.array([estimate, *(ends if "p" in row else [np.nan, np.nan])])
        scale = x.std() / y.std() if numeric else 1 / residuals.std(ddof=2)
        row |= dict(zip(_ESTIMATES, [*values, *values * scale], strict=True))
    return row


def _residuals(table: Array) -> Array:
    """Of the last column, regressed on the others."""
    return np.asarray(table[:, -1] - table[:, :-1] @ np.linalg.lstsq(table[:, :-1], table[:, -1])[0])


def _totals(values: Array, cluster: Array) -> Array:
    totals = np.zeros((cluster.max() + 1, *values.shape[1:]))
    np.add.at(totals, cluster, values)
    return totals


def _whiten(table: Array, residuals: Array, cluster: Array) -> Array:
    """Take away the share of each group's mean that makes its rows uncorrelated."""
    sizes = np.bincount(cluster)
    means = _totals(table, cluster) / sizes[:, None]
    inside = (table - means[cluster])[:, 1:]
    # A variable that is constant within groups leaves only rounding here, which must not be fitted.
    inside[:, abs(inside).max(axis=0) < 1e-9 * abs(table[:, 1:]).max(axis=0)] = 0
    df = len(table) - len(sizes) - np.linalg.matrix_rank(inside[:, :-1])
    within = np.sum(_residuals(inside) ** 2) / df if df > 0 else residuals.var()
    between = max(np.var(np.bincount(cluster, residuals) / sizes, ddof=1) - within * np.mean(1 / sizes), 0)
    kept = np.sqrt(within / (within + sizes * between)) if between else np.ones(len(sizes))
    return np.asarray(table - ((1 - kept.clip(1e-4))[:, None] * means)[cluster])


def _robust_covariance(basis: Array, residuals: Array, cluster: Array) -> tuple[Array, float]:
    """The CR2 covariance of the slopes on an orthonormal basis, and its degrees of freedom as a Wishart."""
    gram = _totals(basis[:, :, None] * basis[:, None, :], cluster)
    leverage, vectors = np.linalg.eigh(gram)
    q = basis.shape[1] - 1
    if leverage.max() > 1 - 1e-8:
        # One group alone decides a slope, so nothing shows how it varies between groups.
        return np.full((q, q), np.nan), np.nan
    adjust = ((vectors / np.sqrt(1 - leverage)[:, None, :]) @ vectors.mT)[:, 1:]
    scores = np.einsum("gsp,gp->gs", adjust, _totals(basis * residuals[:, None], cluster))
    spread = adjust @ gram
    own, shared = gram[:, 1:, 1:], spread @ spread.mT
    # Pairs of different groups are summed as all pairs less the diagonal, which keeps this linear in groups.
    pairs = np.einsum("gsp,gtr->sptr", spread, spread, optimize=True)
    variance = np.einsum("sptr,tpsr", pairs, pairs) + np.sum(pairs**2) - _squares(shared) + _squares(own)
    return scores.T @ scores, q * (q + 1) / variance


def _squares(matrices: Array) -> float:
    return float(np.sum(matrices**2) + np.sum(np.trace(matrices, axis1=1, axis2=2) ** 2))
