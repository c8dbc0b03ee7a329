import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.multitest import multipletests

from hmstore import analyses


def table(seed, groups=20, size=3):
    rng = np.random.default_rng(seed)
    group, place = np.divmod(np.arange(groups * size), size)
    x, z, y = rng.normal(size=(3, len(group)))
    return pd.DataFrame({"group": group, "task": np.array(list("abcdefgh"))[place], "x": x, "z": z, "y": y})


def test_r2_is_that_of_the_model_with_an_intercept_for_each_group():
    data = table(0, size=8)
    data = data.assign(x=data.x + data.group, y=0.1 * data.y + data.group)
    row = analyses.association(data, "y", variable="x").iloc[0]
    assert data.x.corr(data.y) ** 2 > 0.9
    fitted = row.estimate * data.x
    assert row.r2 == pytest.approx(fitted.var() / (fitted.var() + (data.y - fitted).var()))
    assert row.r2 < data.x.corr(data.y) ** 2 / 5


@pytest.mark.parametrize("seed", range(5))
def test_covariates_among_independent_rows_give_multiple_regression_with_hc2_errors(seed):
    data = table(seed, groups=30, size=1)
    data = data.assign(x=data.x + data.z, y=data.y + 2 * data.z, again=-3 * data.z)
    row = analyses.association(data, "y", variable="x", covariates=["z", "again"]).iloc[0]
    fit = smf.ols("y ~ x + z", data).fit(cov_type="HC2")
    partial = 1 - fit.ssr / smf.ols("y ~ z", data).fit().ssr
    np.testing.assert_allclose([row.estimate, row.F, row.r2], [fit.params.x, fit.tvalues.x**2, partial])


def test_a_covariate_that_is_the_variable_leaves_no_test_and_one_of_a_single_group_does():
    data = table(0).assign(same=lambda data: 2 * data.x, first=lambda data: 1.0 * (data.group == 0))
    assert analyses.association(data, "y", variable="x", covariates="same").p.isna().all()
    assert analyses.association(data, "y", variable="x", covariates="first").p.notna().all()


@pytest.mark.parametrize("seed", range(3))
def test_three_conditions_get_their_means_and_paired_contrasts(seed):
    data = table(seed)
    wide = data.pivot(index="group", columns="task", values="y")
    row = analyses.association(data, "y", variable="task").iloc[0]
    np.testing.assert_allclose(row[["mean_a", "mean_b", "mean_c"]].astype(float), wide.mean())
    assert row[["n_a", "n_b", "n_c"]].tolist() == [20] * 3
    found = analyses.contrasts(data, "y", variable="task")
    p = [stats.ttest_rel(wide[b], wide[a]).pvalue for a, b in itertools.combinations("abc", 2)]
    assert found.contrast.tolist() == ["b - a", "c - a", "c - b"]
    np.testing.assert_allclose(found.estimate, found.mean_b - found.mean_a)
    np.testing.assert_allclose([found.p, found.p_holm], [p, multipletests(p, method="holm")[1]])
