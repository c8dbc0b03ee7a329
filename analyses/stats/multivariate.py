"""Wilks' lambda: whether conditions differ on several measures at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats.adjusting import Adjustment
from hmstore.analyses.stats.means import F_RESULTS, f_test
from hmstore.analyses.stats.robust import independent, independent_of, stood_in_for
from hmstore.analyses.stats.tidy import Data, Names, Row, tidy
from hmstore.arguments import public
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array


@public
def wilks(
    data: Data,
    values: Sequence[str],
    *,
    factor: str,
    subject: Names = None,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Wilks' lambda, with Rao's F, for the difference among the levels of `factor` on several measures.

    Without `subject`, rows are independent. With it, a subject's repeats at one level are averaged, and
    subjects are blocks if `factor` varies within them. A store is taken as `association` takes it.
    """
    long = tidy(data, values, [factor], by, min_coverage, subject=subject, several=True)

    def test(part: pd.DataFrame, held: pd.DataFrame) -> list[Row]:
        part = part.join(held).dropna()
        blocks = np.zeros(len(part), int)
        if subject is not None:
            columns = [*long.values, *held]
            part = part.groupby([long.subject, factor], observed=True)[columns].mean().reset_index()
            repeated = part[long.subject].duplicated().any()
            blocks = pd.factorize(part[long.subject])[0] if repeated else np.zeros(len(part), int)
        dummies = pd.get_dummies(pd.factorize(part[factor])[0], drop_first=True)
        scaled = part[long.values] / part[long.values].std()
        effect, measures, covariates = (_centred(own, blocks) for own in (dummies, scaled, part[list(held)]))
        separable = effect.size and not stood_in_for(effect, covariates).any()
        covariates = covariates[:, independent_of(effect, covariates)]
        if not (separable and independent(np.hstack([effect, measures, covariates]))):
            raise NotEnoughDataError(
                f"Wilks' lambda needs two levels of `{factor}`, more rows than measures, and measures that "
                "vary and do not repeat each other. Use fewer measures."
            )
        return [{"n": len(part)} | _lambda(effect, measures, covariates, len(part) - blocks.max() - 1)]

    return Adjustment(long, [factor], ["wilks", *F_RESULTS], ["wilks", "eta2", "p"], adjust).table(test)


def _centred(columns: pd.DataFrame, blocks: Array) -> Array:
    """Taking out each block's mean fits the blocks without a column for each."""
    numbers = pd.DataFrame(columns.to_numpy(float))
    return np.asarray((numbers - numbers.groupby(blocks).transform("mean")).round(12), float)


def _lambda(effect: Array, measures: Array, covariates: Array, df: int) -> Row:
    from statsmodels.multivariate.multivariate_ols import multivariate_stats

    basis = np.linalg.qr(covariates)[0]
    effect, measures = (own - basis @ (basis.T @ own) for own in (effect, measures))
    fitted = effect @ np.linalg.lstsq(effect, measures)[0]
    roots = np.linalg.eigvals(np.linalg.solve(measures.T @ measures, fitted.T @ fitted)).real
    residual_df = df - effect.shape[1] - covariates.shape[1]
    value, df1, df2, f, _ = multivariate_stats(roots, measures.shape[1], effect.shape[1], residual_df).iloc[0]
    return {"wilks": value} | f_test(f, df1, df2)
