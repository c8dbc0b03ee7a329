"""Least squares with a random intercept per group, and its cluster-robust test."""

import numpy as np
import pandas as pd
from scipy import linalg, special

from hmstore.analyses.stats.means import TAILS
from hmstore.analyses.stats.tidy import Row, levels_of
from hmstore.schema import Array

MAX_CATEGORIES = 50

_ESTIMATES = ["estimate", "ci_low", "ci_high", "effect_size", "effect_low", "effect_high"]
UNTESTED = dict.fromkeys([*_ESTIMATES, "r2", "F", "df1", "df2", "p"], np.nan)
#: Of a standardised column, so little is rounding.
_ROUNDING = 1e-7


def is_slope(variable: pd.Series) -> bool:
    """Whether a variable is taken as a number, and not as categories."""
    return bool(pd.api.types.is_numeric_dtype(variable) and variable.nunique() > 2)


def independent(columns: Array) -> bool:
    """Whether no column is a combination of the others."""
    scaled = columns / np.linalg.norm(columns, axis=0)
    return bool(
        len(scaled) and np.isfinite(scaled).all() and np.linalg.matrix_rank(scaled) == scaled.shape[1]
    )


def independent_of(design: Array, covariates: Array) -> list[int]:
    """The places of those covariates that repeat neither the design nor one before them."""
    kept: list[int] = []
    for place in range(covariates.shape[1]):
        if independent(np.hstack([design, covariates[:, [*kept, place]]])):
            kept.append(place)
    return kept


def stood_in_for(design: Array, covariates: Array) -> Array:
    """Which of the design's independent columns cannot be told from the covariates and the other columns."""
    both = np.hstack([design, covariates])
    lengths = np.linalg.norm(both, axis=0)
    # Only the triangle is decomposed, since a null space of all the rows would be square in them.
    triangle = np.linalg.qr(both / np.where(lengths > 0, lengths, 1), mode="r")
    repeats = linalg.null_space(triangle, rcond=_ROUNDING)
    return np.asarray((abs(repeats[: design.shape[1]]) > _ROUNDING**0.5).any(axis=1))


def regress(
    measure: pd.Series,
    variable: pd.Series,
    group: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    numeric: bool,
    pooled: bool = False,
) -> Row:
    """A row of `association`, from columns whose rows are in the same order.

    A `pooled` fit has no random intercept. Its test is cluster-robust all the same.
    """
    kept = (measure.notna() & variable.notna() & group.notna()).to_numpy()
    if not numeric:
        spread = group[kept].groupby(variable[kept].to_numpy()).nunique()
        kept = kept & variable.isin(spread.index[spread > 1]).to_numpy()
    contrast, x = (
        ("slope", variable[kept].to_numpy(float)[:, None]) if numeric else _indicators(variable[kept])
    )
    y, cluster = measure[kept].to_numpy(float), pd.factorize(group[kept])[0]
    held = np.empty((len(y), 0)) if covariates is None else covariates.to_numpy(float)[kept]
    row = {"contrast": contrast, "n": len(y), "groups": len(set(cluster)), "left_out": len(kept) - len(y)}
    with np.errstate(all="ignore"):
        return row | _test(y, x, held, cluster, numeric=numeric, pooled=pooled)


def _indicators(column: pd.Series) -> tuple[str, Array]:
    levels = levels_of(column)
    contrast = f"{levels[1]} - {levels[0]}" if len(levels) == 2 else f"{len(levels)} categories"
    return contrast, np.eye(len(levels))[pd.Index(levels).get_indexer(column), 1:]


def _test(y: Array, x: Array, covariates: Array, cluster: Array, *, numeric: bool, pooled: bool) -> Row:
    """The test of the columns of `x` together, with `covariates` held fixed. `cluster` numbers the groups."""
    if not (len(set(cluster)) > 1 and 0 < x.shape[1] < MAX_CATEGORIES and np.ptp(x) > 0 and np.ptp(y) > 0):
        return dict(UNTESTED)
    held = _span(covariates)
    own = x - held @ (held.T @ x)
    if np.linalg.matrix_rank(own / x.std(axis=0), tol=_ROUNDING * np.sqrt(len(y))) < x.shape[1]:
        return dict(UNTESTED)
    table = np.column_stack([held * np.sqrt(len(y)), own, y - y.mean()])
    row, slopes = _fit(table, cluster, x.shape[1], pooled=pooled)
    fitted, unexplained = own @ slopes[-x.shape[1] :], table[:, -1] - table[:, :-1] @ slopes
    row["r2"] = fitted.var() / (fitted.var() + unexplained.var())
    if x.shape[1] == 1:
        plain = _residuals(np.column_stack([np.ones(len(y)), x, y]))
        scale = x.std() / y.std() if numeric else 1 / plain.std(ddof=2)
        row |= {size: row[name] * scale for name, size in zip(_ESTIMATES[:3], _ESTIMATES[3:], strict=True)}
    return row


def _span(covariates: Array) -> Array:
    """An orthonormal basis of a constant and the covariates, which may repeat each other."""
    varied = covariates[:, np.ptp(covariates, axis=0) > 0]
    standard = (varied - varied.mean(axis=0)) / varied.std(axis=0)
    constant = np.full((len(varied), 1), len(varied) ** -0.5)
    return np.hstack([constant, linalg.orth(standard, rcond=_ROUNDING)])


def _fit(table: Array, cluster: Array, q: int, *, pooled: bool) -> tuple[Row, Array]:
    """Regress the last column on the others, and test the last `q` of those. Gives every slope too."""
    whitened = table if pooled else _whiten(table, _residuals(table), cluster)
    basis, triangle = np.linalg.qr(whitened[:, :-1])
    rotated = basis.T @ whitened[:, -1]
    slopes = linalg.solve_triangular(triangle, rotated)
    covariance, eta = _robust_covariance(basis, _residuals(whitened), cluster, q)
    df, row = eta - q + 1, dict(UNTESTED)
    if q == 1:
        row["estimate"] = slopes[-1]
    if df > 0.5 and np.linalg.eigvalsh(covariance)[0] > 1e-20 * table[:, -1].var():
        f = df / (eta * q) * rotated[-q:] @ np.linalg.solve(covariance, rotated[-q:])
        row |= {"F": f, "df1": q, "df2": df, "p": special.fdtrc(q, df, f)}
        if q == 1:
            error = np.sqrt(covariance[0, 0]) / abs(triangle[-1, -1])
            row["ci_low"], row["ci_high"] = slopes[-1] + special.stdtrit(df, TAILS) * error
    return row, slopes


def _residuals(table: Array) -> Array:
    """Of the last column, regressed on the others."""
    return np.asarray(table[:, -1] - table[:, :-1] @ np.linalg.lstsq(table[:, :-1], table[:, -1])[0])


def totals(values: Array, cluster: Array) -> Array:
    """The sum of each cluster's rows."""
    sums = np.zeros((cluster.max() + 1, *values.shape[1:]))
    np.add.at(sums, cluster, values)
    return sums


def _whiten(table: Array, residuals: Array, cluster: Array) -> Array:
    """Take away the share of each group's mean that makes its rows uncorrelated."""
    sizes = np.bincount(cluster)
    means = totals(table, cluster) / sizes[:, None]
    inside = (table - means[cluster])[:, 1:]
    # A variable that is constant within groups leaves only rounding here, which must not be fitted.
    inside[:, abs(inside).max(axis=0) < 1e-9 * abs(table[:, 1:]).max(axis=0)] = 0
    df = len(table) - len(sizes) - np.linalg.matrix_rank(inside[:, :-1])
    within = np.sum(_residuals(inside) ** 2) / df if df > 0 else residuals.var()
    between = max(np.var(np.bincount(cluster, residuals) / sizes, ddof=1) - within * np.mean(1 / sizes), 0)
    kept = np.sqrt(within / (within + sizes * between)) if between else np.ones(len(sizes))
    return np.asarray(table - ((1 - kept.clip(1e-4))[:, None] * means)[cluster])


def _robust_covariance(basis: Array, residuals: Array, cluster: Array, q: int) -> tuple[Array, float]:
    """The CR2 covariance of the last `q` slopes on an orthonormal basis, and its df as a Wishart."""
    gram = totals(basis[:, :, None] * basis[:, None, :], cluster)
    leverage, vectors = np.linalg.eigh(gram)
    alone = leverage > 1 - 1e-8
    if (abs(vectors[:, -q:]).max(axis=1)[alone] > 1e-6).any():
        # One group alone decides a slope, so nothing shows how it varies between groups.
        return np.full((q, q), np.nan), np.nan
    inflation = np.where(alone, 0, 1 / np.sqrt(np.where(alone, 1, 1 - leverage)))
    adjust = ((vectors * inflation[:, None, :]) @ vectors.mT)[:, -q:]
    scores = np.einsum("gsp,gp->gs", adjust, totals(basis * residuals[:, None], cluster))
    spread = adjust @ gram
    own, shared = gram[:, -q:, -q:], spread @ spread.mT
    # Pairs of different groups are summed as all pairs less the diagonal, which keeps this linear in groups.
    pairs = np.einsum("gsp,gtr->sptr", spread, spread, optimize=True)
    variance = np.einsum("sptr,tpsr", pairs, pairs) + np.sum(pairs**2) - _squares(shared) + _squares(own)
    return scores.T @ scores, q * (q + 1) / variance


def _squares(matrices: Array) -> float:
    return float(np.sum(matrices**2) + np.sum(np.trace(matrices, axis1=1, axis2=2) ** 2))
