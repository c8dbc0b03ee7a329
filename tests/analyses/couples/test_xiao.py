import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.svm import SVC

import hmstore as hm
from hmstore.errors import InputError, NotEnoughDataError

ONE = {"models": ["M2"], "features": ["spectrum"], "codes": ["Acceptance"], "ks": [4, 6], "permutations": 50}
CELL = {"model": "M2", "feature": "spectrum", "spouse": "wife", "code": "Acceptance"}


def stored(folder, corpus):
    return hm.create(folder / "study.hm", fps=30).write(corpus)


@pytest.fixture(scope="module")
def corpus():
    return hm.catalogs.simulate_couples(120, seconds=60, effect=2, seed=1)


@pytest.fixture(scope="module")
def store(corpus, tmp_path_factory):
    return stored(tmp_path_factory.mktemp("xiao"), corpus)


@pytest.fixture(scope="module")
def result(store):
    return hm.analyses.xiao(store, codes=["Acceptance", "Negative"], ks=[4, 6], permutations=50)


@pytest.fixture
def small(corpus):
    return corpus.isel(session=slice(60)).copy(deep=True)


def test_the_planted_effect_is_found_and_no_other(result):
    cells = result.accuracy.set_index("code")
    assert len(cells) == 3 * 2 * 2 * 2
    assert (cells.loc["Acceptance", "accuracy"] > 0.75).all()
    assert (cells.loc["Acceptance", "p_holm"] < 0.05).mean() > 0.8
    assert (cells.loc["Negative", "p_holm"] > 0.05).all()
    assert (result.regression.query("code == 'Acceptance'")["r"] > 0.5).all()


def test_the_effect_lies_in_the_clusters_of_nodding(result):
    clusters = result.clusters.query("model == 'M2' and feature == 'spectrum' and code == 'Acceptance'")
    rising = clusters.query("spouse == 'wife' and axis == 'y' and direction == 'more in top'")
    peaks = (
        result.codebook(**CELL).centroids.sel(axis="y", cluster=rising["cluster"].values).idxmax("frequency")
    )
    assert len(peaks)
    np.testing.assert_allclose(peaks, 2.5, atol=0.4)


def test_codebooks_are_stored_and_saw_only_the_middles(result, store):
    codebook = hm.ops.Codebook(store.model("xiao_motion_lsf_M3_Negative"))
    middles = result.predictions.query("code == 'Negative' and side == 0")["session"]
    assert set(codebook.dataset["trained_on"].values) == set(middles)
    xr.testing.assert_equal(codebook.dataset, result.codebooks["xiao_motion_lsf_M3_Negative"].dataset)


def test_typical_windows_are_the_nearest_to_their_centroid(result, store):
    codebook, features = (
        result.codebook(**CELL),
        store.apply(hm.ops.spectrum, "motion", max_gap=0.5).sel(spouse="wife").load(),
    )
    labels, distances = codebook.label(features), codebook.distance(features)
    listed = hm.analyses.typical_windows(store.select(spouse="wife"), codebook)
    own = result.typical.merge(pd.DataFrame([CELL]))
    pd.testing.assert_frame_equal(own[listed.columns], listed, check_dtype=False)
    for row in listed.query("rank == 1").itertuples():
        nearest = distances.sel(axis=row.axis).where(labels.sel(axis=row.axis) == row.cluster)
        assert nearest.sel(session=row.session, window=row.start) == nearest.min()


def test_a_narrowed_study_in_another_order_gives_the_same_cells(result, corpus, tmp_path):
    turned = stored(tmp_path, corpus.isel(session=slice(None, None, -1)))
    narrowed = hm.analyses.xiao(turned, **ONE).accuracy[[*CELL, "n", "accuracy", "k"]]
    assert len(narrowed.merge(result.accuracy)) == 2


def test_the_papers_protocol_needs_no_groups_and_stands_beside_the_default(result, corpus, tmp_path):
    ungrouped = stored(tmp_path, corpus.drop_vars("group"))
    with pytest.raises(NotEnoughDataError, match='group="session"'):
        hm.analyses.xiao(ungrouped, **ONE)
    paper = hm.analyses.xiao(ungrouped, **ONE, protocol="paper")
    beside = result.tables()["Top against bottom sessions, beside the paper's protocol"]
    np.testing.assert_allclose(beside[["accuracy_paper", "p_paper"]], result.paper[["accuracy", "p"]])
    pd.testing.assert_frame_equal(paper.paper, paper.accuracy)
    row = paper.accuracy.iloc[0]
    assert row["p"] == pytest.approx(
        stats.binomtest(round(row["accuracy"] * row["n"]), row["n"], alternative="greater").pvalue
    )
    assert "binomial" in paper.methods and "binomial" not in result.methods


def test_a_shared_scorer_predicts_new_couples(result, tmp_path):
    new = hm.catalogs.simulate_couples(60, seconds=60, effect=2, seed=1, first=200)
    new["motion"][0, 0] = np.nan
    theirs = stored(tmp_path, new.assign_coords(spouse=["mother", "father"]))
    truth = new["scores"].sel(spouse="wife", code="Acceptance").mean("rater").values[1:]
    theirs.save_models({"shared": result.scorer(**CELL | {"model": "M3"}).dataset})
    scored = hm.analyses.Scorer(theirs.model("shared")).predict(theirs, spouse="mother")
    assert np.isnan(scored["score"][0]) and not scored["trained_on"].any()
    assert np.sqrt(np.mean((scored["score"][1:] - truth) ** 2)) < 0.8 * truth.std()
    classes = result.scorer(target="class", **CELL).predict(theirs, spouse="mother")["class"][1:]
    assert ((classes == "top") == (truth > 5))[abs(truth - 5) > 1].mean() > 0.8
    with pytest.raises(InputError, match="12 cells match"):
        result.scorer(spouse="wife")


def test_pose_and_further_variables_can_be_the_features(small, tmp_path):
    small["hint"] = small["scores"].sel(code="Negative", drop=True).mean("rater")
    study = stored(tmp_path, small)
    study.apply(hm.ops.rms, "pose")
    study.apply(hm.ops.synchrony, "motion", window=10, step=10, max_lag=1)
    options = ONE | {"codes": ["Negative"], "signal": "pose", "extra": ["rms", "synchrony", "hint"]}
    found = hm.analyses.xiao(study, **options)
    assert (found.regression["r"] > 0.8).all()
    assert set(found.clusters["angle"]) == {"pitch", "yaw", "roll"}
    scored = found.scorer(spouse="wife").predict(study)["score"]
    np.testing.assert_allclose(scored, small["hint"].sel(spouse="wife"), atol=0.6)


def test_what_is_left_out_is_named(small, tmp_path):
    small["scores"].loc[{"code": "Blame"}] = 1
    small["scores"].loc[{"code": "Positive", "spouse": "husband"}] = np.nan
    small["scores"][3, 0, 0] = np.nan
    small["motion"][5, 0, 100:] = np.nan
    small["motion"][6, 0, np.arange(1800) % 60 < 20] = np.nan
    found = hm.analyses.xiao(stored(tmp_path, small), **ONE | {"codes": None})
    notes = " ".join(found.notes)
    for expected in (
        "Blame of wife: the score is constant",
        "Positive of husband: 0 sessions",
        "s0003",
        "s0005 wife",
        "s0006 wife",
    ):
        assert expected in notes
    assert len(found.accuracy) == 5
    assert not {"s0003", "s0005", "s0006"} & set(found.predictions.merge(pd.DataFrame([CELL]))["session"])


def test_any_labels_and_a_single_two_valued_rating_work(small, tmp_path):
    odd = small.isel(code=[0], rater=[0]).assign_coords(spouse=["$a", "b/c"], code=["é $^"])
    odd["scores"] = (odd["scores"] > 5).astype(float)
    found = hm.analyses.xiao(stored(tmp_path, odd), **ONE | {"codes": None, "models": ["M3"]})
    assert (found.accuracy["n"] == 60).all() and (found.accuracy["accuracy"] > 0.6).all()
    assert "no middle" in " ".join(found.notes) and found.agreement.empty


def test_too_few_sessions_or_groups_give_no_number(store):
    with pytest.raises(NotEnoughDataError, match="it needs 20"):
        hm.analyses.xiao(store.select(session=store.sessions[:12]), **ONE)
    with pytest.raises(NotEnoughDataError, match="only 2 groups"):
        hm.analyses.xiao(store, **ONE, group="condition")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["M4"]}, "M1, M2, M3"),
        ({"codes": ["Blaim"]}, "Blame"),
        ({"ks": [1]}, "from 2"),
        ({"permutations": -1}, "whole number"),
        ({"extra": ["scores"]}, "cannot be a feature"),
        ({"classifier": SVC()}, "fewer permutations"),
    ],
)
def test_bad_options_are_refused_with_the_fix(store, options, message):
    with pytest.raises(InputError, match=message):
        hm.analyses.xiao(store, **options)


def test_agreement_is_pingouins(result, corpus):
    import pingouin

    long = corpus["scores"].sel(spouse="wife", code="Negative").to_dataframe().reset_index()
    expected = pingouin.intraclass_corr(long, "session", "rater", "scores")["ICC"][4]
    assert result.agreement.set_index(["spouse", "code"])["icc"]["wife", "Negative"] == pytest.approx(
        expected
    )


def test_comparisons_are_differences_of_the_means(result):
    means, row = (
        result.means.set_index("level")["accuracy"],
        result.comparisons.set_index(["a", "b"]).loc["spectrum", "lsf"],
    )
    cells = result.accuracy.set_index(["feature", "model", "spouse", "code"])["accuracy"].unstack("feature")
    assert row["ci_low"] < row["difference"] == pytest.approx(means["spectrum"] - means["lsf"])
    assert row["p_paper"] == pytest.approx(stats.ttest_rel(cells["spectrum"], cells["lsf"]).pvalue)


def test_every_figure_draws_with_labelled_axes(result):
    for figure in result.figures():
        for panel in figure.panels:
            ax = panel(ax=plt.subplots()[1])
            assert ax.has_data() and "(" in ax.get_ylabel()
            plt.close(ax.figure)


def test_each_spouse_and_code_gets_one_answer(result):
    answers = result.answers.set_index("code")
    assert len(answers) == 4 and (answers["n"] == 120).all()
    assert (answers.loc["Acceptance", "p_holm"] < 0.05).all() and (
        answers.loc["Negative", "p_holm"] > 0.05
    ).all()
    assert "Acceptance" in result.answer() and "M2" not in result.answer()


def test_models_are_tabulated_and_compared_within_each_spouse(result):
    cells = result.accuracy.set_index(["spouse", "model", "feature", "code"])["accuracy"].sort_index()
    table = result.breakdown.set_index(["feature", "model", "spouse"])["accuracy"]
    assert len(table) == 12 and table["lsf", "M3", "wife"] == pytest.approx(cells["wife", "M3", "lsf"].mean())
    row, (a, b) = (
        result.within_spouses.set_index("spouse").loc["wife"],
        (cells["wife", m] for m in ("M2", "M3")),
    )
    assert row["difference"] == pytest.approx((a - b).mean())
    assert row["p_paper"] == pytest.approx(stats.ttest_rel(a, b).pvalue)
