import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from hmstore import analyses
from hmstore.errors import NotEnoughDataError


def trials(seed, subjects=14, repeats=12):
    """Each subject has an effect of their own, and the mean effect is zero."""
    rng = np.random.default_rng(seed)
    group, task = np.repeat(np.arange(subjects), 2 * repeats), np.tile([0, 1], subjects * repeats)
    y = rng.normal(size=(subjects, 2))[group, task] + rng.normal(size=len(group))
    return pd.DataFrame({"group": group, "task": task, "sex": np.where(group % 2, "f", "m"), "y": y})


@pytest.mark.parametrize("seed", range(4))
def test_repeated_trials_give_the_paired_test_of_the_subjects_means(seed):
    data = trials(seed)
    row = analyses.mixed_model(data, "y", fixed="task").iloc[1]
    means = data.groupby(["group", "task"]).y.mean().unstack()
    oracle = stats.ttest_rel(means[1], means[0])
    np.testing.assert_allclose([row.t, row.df, row.p], [oracle.statistic, 13, oracle.pvalue], rtol=1e-3)
    assert row.random == "intercept, task"


def test_an_interaction_with_a_kind_of_subject_is_tested_over_subjects():
    data = trials(0)
    row = analyses.mixed_model(data, "y", fixed=["task", "sex", ("task", "sex")]).iloc[-1]
    oracle = pingouin.mixed_anova(data, dv="y", within="task", subject="group", between="sex").iloc[2]
    np.testing.assert_allclose([row.df, row.t**2], [oracle.DF2, oracle.F], rtol=1e-3)


@pytest.mark.parametrize(("slopes", "random"), [(True, "~task"), (False, "~1")])
def test_unbalanced_trials_agree_with_statsmodels(slopes, random):
    data = trials(1).sample(frac=0.6, random_state=0)
    table = analyses.mixed_model(data, "y", fixed="task", slopes=slopes)
    oracle = smf.mixedlm("y ~ task", data, groups="group", re_formula=random).fit()
    np.testing.assert_allclose(table.estimate, oracle.fe_params, atol=1e-3)
    np.testing.assert_allclose(table.se, oracle.bse_fe, rtol=0.01)


def test_without_replicates_only_the_intercept_is_random():
    assert set(analyses.mixed_model(trials(0, repeats=1), "y", fixed="task").random) == {"intercept"}


@pytest.mark.parametrize("spread", [0, 300])
def test_subjects_may_differ_not_at_all_or_by_far_more_than_the_noise(spread):
    rng = np.random.default_rng(3)
    rows = pd.MultiIndex.from_product([range(8), list("abc"), range(3)], names=["group", "task", "trial"])
    noise = rng.normal(size=(8, 3, 3))
    means = spread * rng.normal(size=(8, 3)) + [0, 1, 2]
    values = means[..., None] + noise - noise.mean(axis=2, keepdims=True)
    table = pd.DataFrame({"y": values.ravel()}, rows)
    found = analyses.mixed_model(table, "y", fixed="task").set_index("term").loc["task[b]"]
    differences = means[:, 1] - means[:, 0]
    assert found.estimate == pytest.approx(differences.mean())
    if spread == 0:
        # With no variance between subjects, the fit is that of least squares.
        assert found.se == pytest.approx(
            np.sqrt(np.sum((values - means[..., None]) ** 2) / 69 / 12), rel=1e-4
        )
    else:
        assert found.se == pytest.approx(differences.std(ddof=1) / np.sqrt(8), rel=1e-3)


def test_rows_that_only_repeat_a_value_are_refused():
    table = pd.DataFrame({"group": np.repeat(np.arange(8), 4), "visit": np.tile([0, 0, 1, 1], 8)})
    table["y"] = table["group"] * table["visit"] + table["group"] ** 2
    with pytest.raises(NotEnoughDataError, match="keep one of each"):
        analyses.mixed_model(table, "y", fixed="visit")
