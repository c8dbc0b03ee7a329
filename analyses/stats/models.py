"""Models that statsmodels fits: Wilks' lambda, and a mixed model for repeated visits."""

import itertools
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from hmstore.analyses.stats.means import TAILS, f_test
from hmstore.analyses.stats.tidy import Data, Names, Row, levels_of, listed, tidy
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array


def wilks(
    data: Data, values: Sequence[str], *, factor: str, subject: str | None = None, by: Names = None
) -> pd.DataFrame:
    """Wilks' lambda, with Rao's F, for the difference among the levels of `factor` on several measures.

    Without `subject`, rows are independent. With it, a subject's repeats at one level are averaged, and
    subjects are blocks if `factor` varies within them.
    """
    from statsmodels.multivariate.multivariate_ols import multivariate_stats

    long = tidy(data, values, [factor, subject], by)

    def analyse(part: pd.DataFrame) -> list[Row]:
        part = part.dropna()
        if subject is not None:
            part = part.groupby([subject, factor], observed=True)[long.values].mean().reset_index()
        repeated = subject is not None and part[subject].duplicated().any()
        blocks = pd.factorize(part[subject])[0] if repeated else np.zeros(len(part), int)
        dummies = pd.get_dummies(pd.factorize(part[factor])[0], drop_first=True).to_numpy(float)
        scaled = (part[long.values] / part[long.values].std()).to_numpy()
        # Taking out each block's mean fits the blocks without a column for each.
        both = pd.DataFrame(np.hstack([dummies, scaled]))
        centred = (both - both.groupby(blocks).transform("mean")).round(12).to_numpy()
        effect, measures = np.hsplit(centred, [dummies.shape[1]])
        if not (effect.size and centred.any(axis=0).all() and _independent(centred)):
            raise NotEnoughDataError(
                f"Wilks' lambda needs two levels of `{factor}`, more rows than measures, and measures that "
                "vary and do not repeat each other. Use fewer measures."
            )
        fitted = effect @ np.linalg.lstsq(effect, measures)[0]
        roots = np.linalg.eigvals(np.linalg.solve(measures.T @ measures, fitted.T @ fitted)).real
        residual_df = len(part) - blocks.max() - 1 - effect.shape[1]
        tests = multivariate_stats(roots, measures.shape[1], effect.shape[1], residual_df)
        value, df1, df2, f, _ = tests.iloc[0]
        return [{"n": len(part), "wilks": value} | f_test(f, df1, df2)]

    return long.each(analyse)


def mixed_model(
    data: Data,
    value: str | None = None,
    *,
    fixed: str | Sequence[str | tuple[str, ...]],
    subject: str = "group",
    by: Names = None,
) -> pd.DataFrame:
    """A linear model with a random intercept per subject, by REML, for visits that need not be complete.

    In `fixed`, numbers are slopes, text is compared with its first level, and a tuple of names is their
    interaction. Tests are t-tests whose degrees of freedom are those between subjects for a term that is
    constant within them, and else those within. `effect_size` is the estimate in the model's total SDs, and
    `icc` the subjects' share of that variance.
    """
    terms = [listed(term) for term in ([fixed] if isinstance(fixed, str) else fixed)]
    long = tidy(data, value, [*itertools.chain(*terms), subject], by)

    def analyse(part: pd.DataFrame) -> list[Row]:
        part = part.dropna()
        columns = {"intercept": np.ones(len(part))}
        for term in terms:
            for parts in itertools.product(*(_coded(part[name]).items() for name in term)):
                columns[":".join(name for name, _ in parts)] = np.prod([x for _, x in parts], axis=0)
        design = np.column_stack(list(columns.values()))
        rows = _fit(part[long.values[0]].to_numpy(), design, pd.factorize(part[subject])[0])
        return [{"term": name} | row for name, row in zip(columns, rows, strict=True)]

    return long.each(analyse)


def _independent(columns: Array) -> bool:
    scaled = columns / np.linalg.norm(columns, axis=0)
    return bool(
        len(scaled) and np.isfinite(scaled).all() and np.linalg.matrix_rank(scaled) == scaled.shape[1]
    )


def _coded(column: pd.Series) -> dict[str, Array]:
    if pd.api.types.is_numeric_dtype(column):
        return {str(column.name): column.to_numpy(float)}
    return {f"{column.name}[{level}]": (column == level).to_numpy(float) for level in levels_of(column)[1:]}


def _fit(y: Array, design: Array, subject: Array) -> list[Row]:
    from statsmodels.regression.mixed_linear_model import MixedLM

    subjects = len(set(subject))
    between = (pd.DataFrame(design).groupby(subject).nunique() == 1).all().to_numpy()
    df_between, df_within = subjects - between.sum(), len(y) - subjects - (~between).sum()
    if min(df_between, df_within) < 1 or not _independent(np.column_stack([design, y])):
        raise NotEnoughDataError(
            f"{len(y)} values from {subjects} subjects cannot support this model. It needs repeated visits, "
            "a measure that varies, and terms that do not repeat each other. Use fewer terms."
        )
    with warnings.catch_warnings():
        # statsmodels warns whenever the subjects' variance is near zero, which is a valid estimate.
        warnings.simplefilter("ignore")
        fit = MixedLM(y / y.std(), design, subject).fit(method="powell", xtol=1e-8, ftol=1e-10)
    variance = fit.cov_re.item() + fit.scale
    rows = []
    for estimate, error, constant in zip(fit.fe_params, fit.bse_fe, between, strict=True):
        df, t = df_between if constant else df_within, estimate / error
        low, high = (estimate + error * special.stdtrit(df, TAILS)) * y.std()
        row = {"estimate": estimate * y.std(), "ci_low": low, "ci_high": high, "se": error * y.std(), "t": t}
        row |= {"df": df, "p": 2 * special.stdtr(df, -abs(t)), "effect_size": estimate / np.sqrt(variance)}
        rows.append(row | {"icc": fit.cov_re.item() / variance, "n": len(y), "subjects": subjects})
    return rows
