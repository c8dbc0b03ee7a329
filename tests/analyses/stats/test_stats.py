import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_iris
from statsmodels.stats.multitest import multipletests

from hmstore import analyses
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError


@pytest.fixture
def orthodont(shared):
    return pd.read_csv(shared / "data/tables/stats/orthodont_8_14.csv")


@pytest.fixture
def judges(shared):
    wide = pd.read_csv(shared / "data/tables/stats/shrout_fleiss_1979.csv")
    return wide.melt("target", var_name="rater")


def visits(seed=0, subjects=12, levels=2):
    rng = np.random.default_rng(seed)
    group, visit = np.divmod(np.arange(subjects * levels), levels)
    y = rng.normal(size=subjects)[group] + rng.normal(size=len(group)) * (1 + visit) + 0.5 * visit
    return pd.DataFrame({"group": group, "visit": visit, "sex": np.where(group % 2, "f", "m"), "y": y})


@given(st.integers(0, 99))
def test_paired_tests_agree_with_scipy(seed):
    data = visits(seed)
    row = analyses.paired(data.sample(frac=1, random_state=seed), "y", within="visit").iloc[0]
    oracle = stats.ttest_rel(data.y[::2], data.y[1::2])
    expected = [oracle.statistic, oracle.pvalue, *oracle.confidence_interval()]
    np.testing.assert_allclose(row[["t", "p", "ci_low", "ci_high"]].astype(float), expected)
    assert stats.nct.cdf(row.t, 11, np.sqrt(12) * row[["d_low", "d_high"]].astype(float)) == pytest.approx(
        [0.975, 0.025]
    )


def test_repeats_are_averaged_and_incomplete_subjects_are_counted():
    data = visits()
    repeated = pd.concat([data.assign(y=data.y + step) for step in (-1, 1)]).query("group > 0 or visit == 0")
    row = analyses.paired(repeated, "y", within="visit", levels=[1, 0]).iloc[0]
    assert (row.n, row.left_out) == (11, 1)
    assert row.t == pytest.approx(stats.ttest_rel(data.y[3::2], data.y[2::2]).statistic)
    mean = analyses.one_sample(data, "y").iloc[0]
    assert mean.p == pytest.approx(stats.ttest_1samp(data.groupby("group").y.mean(), 0).pvalue)


def test_an_array_is_tested_once_for_each_label_of_its_other_dimensions():
    data = visits()
    coords = {name: ("session", data[name]) for name in ("group", "visit")} | {"angle": ["yaw", "roll"]}
    array = xr.DataArray(np.outer(data.y, [1, -2]), coords, ("session", "angle"))
    table, single = analyses.paired(array, within="visit"), analyses.paired(data, "y", within="visit")
    assert table.angle.tolist() == ["yaw", "roll"]
    np.testing.assert_allclose(table.difference, single.difference[0] * np.array([1, -2]))


def test_holm_agrees_with_statsmodels_and_skips_missing_values():
    p = np.random.default_rng(0).random(9) ** 3
    np.testing.assert_allclose(analyses.holm([np.nan, *p]), [np.nan, *multipletests(p, method="holm")[1]])


def test_the_unbalanced_orthodont_anova_is_type_three(orthodont):
    table = analyses.mixed_anova(orthodont, "distance", within="age", between="Sex", subject="Subject")
    assert table.effect.tolist() == ["age", "Sex", "age:Sex"]
    np.testing.assert_allclose(table.F, [73.672707, 10.594691, 3.714319], atol=1e-6)
    np.testing.assert_allclose(table.p[1:], [0.003247, 0.065385], atol=1e-6)
    assert (table[["df1", "df2"]] == [1, 25]).all(axis=None)


def test_an_anova_of_three_visits_agrees_with_pingouin():
    data = visits(levels=3)
    mixed = pingouin.mixed_anova(data, dv="y", within="visit", subject="group", between="sex").iloc[[1, 0, 2]]
    table = analyses.mixed_anova(data, "y", within="visit", between="sex")
    np.testing.assert_allclose(table[["F", "df1", "df2", "eta2"]], mixed[["F", "DF1", "DF2", "np2"]])
    repeated = pingouin.rm_anova(data, dv="y", within="visit", subject="group", correction=True)
    assert analyses.mixed_anova(data, "y", within="visit").p.item() == pytest.approx(
        repeated.p_GG_corr.item()
    )


def test_shrout_and_fleiss_six_iccs(judges):
    table = analyses.icc(judges, "value", target="target")
    np.testing.assert_allclose(
        table.icc, [0.1657418, 0.2897638, 0.7148407, 0.4427971, 0.6200505, 0.9093155], atol=1e-7
    )
    oracle = pingouin.intraclass_corr(judges, "target", "rater", "value")
    np.testing.assert_allclose(table[["ci_low", "ci_high"]], np.stack(oracle.CI95), atol=0.005)
    np.testing.assert_allclose(table.p, oracle.pval)
    assert table.form[table.preferred].tolist() == ["ICC(2,k)"]


def test_the_iccs_are_pingouins_and_raters_who_differ_between_targets_get_the_one_way_forms():
    data = visits(levels=3)
    oracle = pingouin.intraclass_corr(data, "group", "visit", "y")
    table = analyses.icc(data, "y", target="group", rater="visit")
    np.testing.assert_allclose(table[["icc", "p"]], oracle[["ICC", "pval"]])
    np.testing.assert_allclose(table[["ci_low", "ci_high"]], np.stack(oracle.CI95), atol=0.005)
    apart = analyses.icc(data.assign(rater=range(len(data))), "y", target="group")
    np.testing.assert_allclose(apart.icc, oracle.ICC.where(table.form.str.startswith("ICC(1")))
    assert apart.form[apart.preferred].tolist() == ["ICC(1,k)"]


def test_shrout_and_fleiss_one_way_iccs_need_no_raters_in_common(judges):
    table = analyses.icc(
        judges.assign(rater=judges.rater + judges.target.astype(str)), "value", target="target"
    )
    np.testing.assert_allclose(table.icc, [0.1657418, np.nan, np.nan, 0.4427971, np.nan, np.nan], atol=1e-7)
    assert table.form[table.preferred].tolist() == ["ICC(1,k)"]


def test_the_interval_from_resampling_groups_ignores_repeated_targets():
    data = visits(subjects=30, levels=3)
    repeated = data.merge(pd.DataFrame({"bin": range(20)}), how="cross")
    plain = analyses.icc(data, "y", target="group", rater="visit").iloc[2]
    grouped = analyses.icc(repeated, "y", target=["group", "bin"], rater="visit", group="group").iloc[2]
    assert grouped.icc == pytest.approx(plain.icc)
    assert grouped.ci_high - grouped.ci_low == pytest.approx(plain.ci_high - plain.ci_low, rel=0.35)


def test_wilks_lambda_of_the_irises():
    iris = load_iris(as_frame=True)
    row = analyses.wilks(iris.frame, iris.feature_names, factor="target").iloc[0]
    assert row.wilks == pytest.approx(0.023438631, abs=1e-9)


def test_wilks_lambda_within_subjects_is_hotellings_paired_test():
    data = visits().assign(z=visits(1).y)
    pairs = [data.loc[data.visit == visit, ["y", "z"]].to_numpy() for visit in (0, 1)]
    row = analyses.wilks(data, ["y", "z"], factor="visit", subject="group").iloc[0]
    assert row.p == pytest.approx(pingouin.multivariate_ttest(*pairs, paired=True).pval.item())


def test_a_mixed_model_of_complete_visits_repeats_the_anova_whatever_the_columns_are_called():
    data, visit, sex = visits(), "visit + I(exit())", "Sex: 'm/f'"
    oracle = pingouin.mixed_anova(data, dv="y", within="visit", subject="group", between="sex").iloc[2]
    renamed = data.rename(columns={"visit": visit, "sex": sex, "y": "y ~ 1"})
    row = analyses.mixed_model(renamed, "y ~ 1", fixed=[visit, sex, (visit, sex)]).iloc[-1]
    assert row.term.startswith(f"{visit}:{sex}[")
    np.testing.assert_allclose([row.df, row.t**2], [oracle.DF2, oracle.F], rtol=1e-4)


def test_a_mixed_model_of_the_orthodont_data_repeats_its_anova(orthodont):
    age, sex = "age + I(exit())", "Sex: 'm/f'"
    data = orthodont.rename(columns={"age": age, "Sex": sex, "distance": "y ~ 1"})
    table = analyses.mixed_model(data, "y ~ 1", fixed=[age, sex, (age, sex)], subject="Subject")
    assert table.term.iloc[-1] == f"{age}:{sex}[Male]"
    np.testing.assert_allclose(table.iloc[-1][["df", "p"]].astype(float), [25, 0.065385], atol=1e-5)


def test_a_mixed_model_recovers_growth_from_incomplete_visits():
    data = visits(subjects=150, levels=3).sample(frac=0.7, random_state=0)
    row = analyses.mixed_model(data.assign(y=data.y + 2 * data.visit), "y", fixed="visit").iloc[1]
    assert 1.5 < row.ci_low < 2.5 < row.ci_high < 3.5


def test_association_is_the_paired_test_within_groups_and_welchs_between_them():
    data = visits()
    within, between = (analyses.association(data, "y", variable=name).iloc[0] for name in ("visit", "sex"))
    assert within.p == pytest.approx(stats.ttest_rel(data.y[::2], data.y[1::2]).pvalue)
    means = data.groupby("group").y.mean()
    assert (
        pytest.approx(stats.ttest_ind(means[::2], means[1::2], equal_var=False).statistic ** 2) == between.F
    )
    assert (between.contrast, between.estimate) == (
        "m - f",
        pytest.approx(means[::2].mean() - means[1::2].mean()),
    )


def test_association_among_independent_rows_is_regression_with_hc2_errors():
    data = visits().assign(x=visits(1).y, group=range(24))
    row = analyses.association(data, "y", variable="x").iloc[0]
    fit = sm.OLS(data.y, sm.add_constant(data.x)).fit(cov_type="HC2")
    np.testing.assert_allclose([row.estimate, row.F, row.r2], [fit.params.x, fit.tvalues.x**2, fit.rsquared])


@pytest.mark.parametrize("kind", ["within", "between", "numeric", "categories"])
def test_association_keeps_its_rate_with_six_unequal_groups_and_finds_an_effect(kind):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(6), [3, 4, 6, 8, 10, 12])
    shape = (300, len(group))
    x = {
        "within": rng.integers(0, 2, shape),
        "between": np.broadcast_to(group % 2, shape),
        "numeric": rng.normal(size=(300, 6))[:, group] + rng.normal(size=shape) / 2,
        "categories": rng.integers(0, 3, shape),
    }[kind]
    y = rng.normal(size=(300, 6))[:, group] + rng.normal(size=shape)
    y[250:] += 6 * x[250:]
    columns = {"run": np.arange(300).repeat(len(group)), "group": np.tile(group, 300), "y": y.ravel()}
    data = pd.DataFrame(columns | {"x": x.ravel().astype(str if kind == "categories" else float)})
    rejected = analyses.association(data, "y", variable="x", by="run").p < 0.05
    assert 0.01 < rejected[:250].mean() < 0.08
    assert rejected[250:].mean() > 0.9


@pytest.mark.parametrize("subjects", [1, 2, 3])
def test_a_category_that_is_one_group_gets_no_p(subjects):
    assert analyses.association(visits(subjects=subjects), "y", variable="sex").p.isna().all()


@pytest.mark.parametrize("y", [np.nan, 0.1])
def test_a_measure_that_is_constant_or_missing_gets_no_p(y):
    data = visits().assign(y=y)
    tables = [
        analyses.paired(data, "y", within="visit"),
        analyses.mixed_anova(data, "y", within="visit", between="sex"),
        analyses.association(data, "y", variable="visit"),
        analyses.icc(data, "y", target="group", rater="visit"),
    ]
    assert all(table.p.isna().all() for table in tables)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda data: analyses.paired(data, "y", within="task"), UnknownNameError, "no `task`"),
        (lambda data: analyses.paired(data, within="visit"), InputError, "Name the column"),
        (lambda data: analyses.paired(data, "sex", within="visit"), InputError, "holds text"),
        (
            lambda data: analyses.paired(data, "y", within="visit", levels=[0, 5]),
            UnknownNameError,
            "no value 5",
        ),
        (lambda data: analyses.paired(data[::2], "y", within="visit"), NotEnoughDataError, "2 to 100"),
        (
            lambda data: analyses.mixed_model(data[::2], "y", fixed="sex"),
            NotEnoughDataError,
            "repeated visits",
        ),
        (
            lambda data: analyses.wilks(data.assign(z=data.y), ["y", "z"], factor="sex"),
            NotEnoughDataError,
            "repeat",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(visits())
