"""Wilks' lambda: whether conditions differ on several measures at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats.means import f_test
from hmstore.analyses.stats.tidy import Data, Names, Row, tidy
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array


def wilks(
    data: Data,
    values: Sequence[str],
    *,
    factor: str,
    subject: str | None = None,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
) -> pd.DataFrame:
    """Wilks' lambda, with Rao's F, for the difference among the levels of `factor` on several measures.

    Without `subject`, rows are independent. With it, a subject's repeats at one level are averaged, and
    subjects are blocks if `factor` varies within them.
    """
    from statsmodels.multivariate.multivariate_ols import multivariate_stats

    long = tidy(data, values, [factor, subject], by, min_coverage)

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
        if not (effect.size and centred.any(axis=0).all() and independent(centred)):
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


def independent(columns: Array) -> bool:
    """Whether no column is a combination of the others."""
    scaled = columns / np.linalg.norm(columns, axis=0)
    return bool(
        len(scaled) and np.isfinite(scaled).all() and np.linalg.matrix_rank(scaled) == scaled.shape[1]
    )
