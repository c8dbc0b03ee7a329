"""Every test of a store holds fixed what in the recording goes with its factors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray as xr
from scipy import stats
from statsmodels.multivariate.manova import MANOVA

import hmstore as hm

INFANTS = 16


@hm.ops.operator
def level(energy):
    return energy.mean("frame")


@hm.ops.operator
def peak(energy):
    return energy.max("frame")


def study(folder, visits="ab", *, wobble=0.06, seed=0):
    """Faces are wider at each visit, and the measure follows their width alone."""
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([range(INFANTS), list(visits)], names=["infant", "visit"]).to_frame()
    rows = rows.reset_index(drop=True).assign(sex=lambda t: np.where(t["infant"] < 6, "f", "m"))
    rows["x"] = 0.15 * rows["visit"].map(visits.index) + rng.uniform(-wobble, wobble, len(rows)) * 2
    rows["y"] = (
        5 + 4 * rows["x"] + rng.normal(0, 0.1, len(rows)) + rng.normal(0, 0.3, INFANTS)[rows["infant"]]
    )
    energy = np.repeat(rows["y"].to_numpy()[:, None, None], 4, axis=2)
    energy += rng.uniform(0, 1, (len(rows), 1, 1)) * [1, -1, 0, 0]
    store = hm.create(folder / "s.hm", fps=10)
    columns = {"group": rows["infant"].astype(str), "visit": rows["visit"], "sex": rows["sex"]}
    store.write(
        dataset(
            energy, 100 * np.exp(rows["x"].to_numpy()[:, None]), columns, [f"s{n:02}" for n in rows.index]
        )
    )
    store.apply(level, "energy")
    return store, rows.assign(z=energy.max(axis=2)[:, 0])


def dataset(energy, widths, columns, sessions):
    variables = {name: ("session", values.to_numpy(object)) for name, values in columns.items()}
    variables["energy"] = (("session", "spouse", "frame"), energy)
    variables["face_width"] = (("session", "spouse"), widths)
    return xr.Dataset(variables, {"session": sessions, "spouse": ["infant"]})


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return study(tmp_path_factory.mktemp("two"))


def test_a_paired_difference_is_the_intercept_of_a_regression_on_the_recordings_difference(two):
    store, rows = two
    found = hm.analyses.paired(store, "level", within="visit").iloc[0]
    wide = rows.pivot(index="infant", columns="visit")
    y, x = (wide[name]["a"] - wide[name]["b"] for name in "yx")
    fit = sm.OLS(y, sm.add_constant(x)).fit()
    np.testing.assert_allclose(
        found[["difference", "ci_low", "ci_high", "p", "df", "d"]].astype(float),
        [
            fit.params["const"],
            *fit.conf_int().loc["const"],
            fit.pvalues["const"],
            14,
            fit.params["const"] / fit.scale**0.5,
        ],
        rtol=1e-3,
    )
    assert found.p_raw == pytest.approx(stats.ttest_1samp(y, 0).pvalue, rel=1e-3) and found.p_raw < 0.001
    assert found.adjusted_for == "face size" and "Face size is confounded with visit" in found.note
    plain = hm.analyses.paired(store, "level", within="visit", adjust=False).iloc[0]
    assert plain.p == found.p_raw and "not adjusted" in plain.note


def test_an_anova_becomes_a_type_three_analysis_of_covariance(tmp_path):
    store, rows = study(tmp_path, "abc", wobble=0.08)
    found = hm.analyses.mixed_anova(store, "level", within="visit", between="sex").set_index("effect")
    rows["male"] = np.where(rows["sex"] == "m", 1, -1)
    rows[["v1", "v2"]] = [{"a": (1, 0), "b": (0, 1), "c": (-1, -1)}[visit] for visit in rows["visit"]]
    within = smf.ols("y ~ C(infant) + x + v1 + v2 + v1:male + v2:male", rows).fit()
    between = smf.ols("y ~ x + male", rows.groupby("infant")[["x", "y", "male"]].mean()).fit()
    tests = [within.f_test("v1, v2"), between.f_test("male"), within.f_test("v1:male, v2:male")]
    np.testing.assert_allclose(found[["F", "df2"]], [[t.fvalue, t.df_denom] for t in tests], rtol=2e-3)
    assert found.p_raw["visit"] < 0.001 and found.p["visit"] > 0.05


def test_a_mixed_model_takes_the_recording_as_a_term_that_it_does_not_show(two):
    store, rows = two
    found = hm.analyses.mixed_model(store, "level", fixed=["visit", "sex"]).set_index("term")
    fit = smf.mixedlm("y ~ visit + sex + x", rows, groups="infant").fit()
    assert list(found.index) == ["intercept", "visit[b]", "sex[m]"] and found.df["visit[b]"] == INFANTS - 2
    np.testing.assert_allclose(found.estimate[1:], fit.params[["visit[T.b]", "sex[T.m]"]], atol=1e-3)
    assert found.p_raw["visit[b]"] < 0.001 and found.p["visit[b]"] > 0.05


def test_a_measure_of_the_recording_can_be_a_term_of_ones_own(two):
    found = hm.analyses.mixed_model(two[0], "level", fixed=["sex", "face_width"]).set_index("term")
    assert found.p["sex[m]"] == found.p_raw["sex[m]"] and found.p_raw["face_width"] < 0.001


def test_wilks_lambda_is_that_of_a_manova_with_the_covariate(two):
    store, rows = two
    store.apply(peak, "energy")
    found = hm.analyses.wilks(store, ["level", "peak"], factor="visit", subject="group").iloc[0]
    expected = MANOVA.from_formula("y + z ~ C(infant) + x + visit", rows).mv_test().results["visit"]["stat"]
    np.testing.assert_allclose(
        found[["wilks", "p"]].astype(float), expected.iloc[0, [0, 4]].astype(float), rtol=1e-3
    )


def test_a_camera_for_each_visit_leaves_only_the_raw_result_of_the_visits(tmp_path):
    store, _ = study(tmp_path, wobble=0)
    tables = [
        hm.analyses.paired(store, "level", within="visit"),
        hm.analyses.mixed_anova(store, "level", within="visit", between="sex"),
        hm.analyses.mixed_model(store, "level", fixed=["visit", "sex"])[1:],
    ]
    assert [table.p.isna().tolist() for table in tables] == [[True], [True, False, True], [True, False]]
    assert all(table.p_raw.notna().all() and "cannot be told apart" in table.note.iloc[0] for table in tables)


@pytest.mark.parametrize(
    ("test", "options", "name"),
    [
        ("one_sample", {}, "subject"),
        ("paired", {"within": "visit"}, "subject"),
        ("mixed_anova", {"within": "visit"}, "subject"),
        ("mixed_model", {"fixed": "visit"}, "subject"),
        ("wilks", {"factor": "visit"}, "subject"),
        ("association", {"variable": "visit"}, "group"),
        ("contrasts", {"variable": "visit"}, "group"),
    ],
)
def test_several_columns_together_can_name_the_subject(two, test, options, name):
    rows = two[1].assign(site=lambda t: t["infant"] // 4, number=lambda t: t["infant"] % 4)
    whole, parts = (
        getattr(hm.analyses, test)(rows, "y", **options, **{name: who})
        for who in ("infant", ["site", "number"])
    )
    pd.testing.assert_frame_equal(whole, parts)


def test_a_stores_array_is_adjusted_as_the_store_is(two):
    store = two[0]
    expected = hm.analyses.paired(store, "level", within="visit").drop(columns="spouse")
    array = store["level"].sel(spouse="infant").assign_coords(baby=store["group"], visit=store["visit"])
    assert expected.adjusted_for.item() == "face size"
    for data, name in (array.rename("mine"), None), (array.to_dataset(), "level"):
        pd.testing.assert_frame_equal(
            hm.analyses.paired(data, name, within="visit", subject="baby"), expected
        )


def test_a_tracked_predictor_is_adjusted_for_what_goes_with_the_measure(tmp_path):
    store, rows = study(tmp_path)
    rows["score"] = rows["x"] + np.random.default_rng(1).normal(0, 0.02, len(rows))
    store.write(xr.Dataset({"score": ("session", rows["score"].to_numpy())}, {"session": store.sessions}))
    found = hm.analyses.association(store, "score", variable="level").iloc[0]
    expected = hm.analyses.association(rows, "score", variable="y", group="infant", covariates="x").iloc[0]
    assert found.adjusted_for == "face size" and found.p_raw < 0.001
    assert found.p == pytest.approx(expected.p, rel=1e-3) and found.p > 0.05


def with_widths(folder, widths):
    store, rows = study(folder)
    wider = {"face_width": (("session", "spouse"), widths(rows).to_numpy(float)[:, None])}
    return store.write(xr.Dataset(wider, {"session": store.sessions, "spouse": ["infant"]}))


def test_a_camera_for_one_cell_of_the_design_leaves_only_the_raw_interaction(tmp_path):
    store = with_widths(tmp_path, lambda rows: 100 + 50 * ((rows["visit"] == "b") & (rows["sex"] == "m")))
    found = hm.analyses.mixed_model(store, "level", fixed=["visit", "sex", ("visit", "sex")])
    assert found.p[1:].isna().tolist() == [False, False, True] and found.p_raw.notna().all()


def test_the_same_change_of_camera_for_everyone_leaves_only_the_raw_result(tmp_path):
    store = with_widths(
        tmp_path, lambda rows: (100 + rows["infant"]) * np.where(rows["visit"] == "b", 1.25, 1)
    )
    store.apply(peak, "energy")
    for found in (
        hm.analyses.paired(store, "level", within="visit"),
        hm.analyses.wilks(store, ["level", "peak"], factor="visit", subject="group"),
    ):
        assert found.p.isna().all() and found.p_raw.notna().all()
