"""That findings are stable, are not the recording's, and say what was done."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import hmstore as hm
from hmstore.analyses.prediction import features
from hmstore.errors import NotEnoughDataError

ONE = {"models": ["M2"], "features": ["spectrum"], "codes": ["Acceptance"]}


@pytest.fixture
def write(tmp_path):
    names = iter(range(9))
    return lambda corpus: hm.create(tmp_path / f"{next(names)}.hm", fps=30).write(corpus)


@pytest.fixture(scope="module")
def corpus():
    return hm.catalogs.simulate_couples(40, seconds=40, effect=1, seed=5).drop_vars("pose")


def test_neither_a_seed_nor_two_excluded_seconds_decide_a_finding(write, corpus):
    store, runs = write(corpus), []
    for seed in 0, 1, 0:
        if len(runs) == 2:
            store.exclude(pd.DataFrame({"session": ["s0003"], "start": 10, "end": 12}))
        result = hm.analyses.xiao(store, **ONE, permutations=0, seed=seed)
        compared = hm.analyses.compare(store, "condition", permutations=0, seed=seed)
        runs.append([*result.regression["r"], *result.accuracy["accuracy"], *compared.accuracy["accuracy"]])
    assert (np.ptp(runs, axis=0) < [0.07, 0.07, 0.1, 0.1, 0.1]).all()


def test_losing_the_fastest_frames_keeps_the_vigorous_windows(write):
    corpus = hm.catalogs.simulate_couples(4, seconds=120, gaps=0).drop_vars("pose")
    power = np.exp(hm.ops.spectrum(corpus["motion"])).sum(["axis", "frequency"], skipna=False)
    speed = (corpus["motion"] ** 2).sum("axis")
    store = write(corpus.assign(motion=corpus["motion"].where(speed < speed.quantile(0.99).item())))
    vigorous = (power > power.quantile(0.95)).values
    plain, analysed = hm.ops.spectrum(store["motion"]), features.Windowed("motion").sample(store).windows
    assert plain.reindex_like(power).isnull().values[vigorous].mean() > 0.5
    assert analysed.reindex_like(power).isnull().values[vigorous].mean() < 0.1


def test_noise_that_goes_with_a_score_is_adjusted_for_with_the_raw_finding_beside_it(write):
    corpus = hm.catalogs.simulate_couples(60, seconds=20, seed=1).drop_vars("pose")
    rng, score = np.random.default_rng(0), corpus["scores"].sel(code="Acceptance").mean("rater").values
    level = 0.1 * np.exp(0.3 * (score - 5) + rng.normal(0, 0.2, score.shape))
    corpus["motion"].values += level[..., None, None] * rng.normal(size=corpus["motion"].shape)
    store = write(corpus)
    result = hm.analyses.xiao(store, **ONE, ks=[4, 8], permutations=100)
    for table in result.answers, result.regression, result.accuracy:
        assert (table["adjusted_for"] == "noise at rest").all()
        assert (table["p_raw"] < 0.05).all() and (table["p_holm"] > 0.05).all()
    assert "adjusted for noise at rest; unadjusted" in result.answer() and result.cautions
    with pytest.warns(UserWarning, match="went with noise at rest"):
        result.scorer(spouse="wife").predict(store)
    paper = hm.analyses.xiao(store, **ONE, ks=[4], permutations=0, protocol="paper")
    assert "adjusted_for" not in paper.accuracy and "not adjusted" in paper.cautions[0]


def test_the_papers_cluster_anova_is_of_counts(write, corpus):
    store = write(corpus)
    result = hm.analyses.xiao(store, **ONE, ks=[4], permutations=0, protocol="paper")
    labels = result.codebook(spouse="wife").label(hm.ops.spectrum(corpus["motion"]))
    counts = hm.ops.histogram(labels).sel(spouse="wife", axis="y").to_pandas()
    side = result.predictions.query("spouse == 'wife'").set_index("session")["side"][counts.index]
    found = result.clusters.query("spouse == 'wife' and axis == 'y'")[["F", "p"]]
    np.testing.assert_allclose(found.T, stats.f_oneway(counts[side == 1], counts[side == -1]))


def test_a_design_that_no_accuracy_could_pass_says_so(write, corpus):
    store = write(corpus.isel(session=slice(20)))
    result = hm.analyses.xiao(store, ks=[4], codes="Blame", group="session", permutations=20)
    assert "too small for any p" in result.findings()[-1]
    assert "none was significant" not in result.findings()[-1]


def test_the_methods_name_only_what_ran(write, corpus):
    store = write(corpus).select(spouse="wife")
    untested, tested = (hm.analyses.xiao(store, **ONE, ks=[4], permutations=n).methods for n in (0, 20))
    assert "were not tested" in untested and "P-values" not in untested and "20 permutations" in tested
    assert "t-tests" not in tested and "separately" not in tested


def test_short_clips_are_called_short(write):
    store = write(hm.catalogs.simulate_couples(30, seconds=3.5))
    with pytest.raises(NotEnoughDataError, match="too short"):
        hm.analyses.xiao(store, **ONE)
    answer = hm.analyses.compare(store, "condition").answer()
    assert "too short" in answer and "0 groups" not in answer


def test_a_corpus_too_large_for_memory_gives_the_same_histograms(write, corpus):
    store = write(corpus.isel(session=slice(8)))
    sample = features.Windowed("motion").sample(store)
    books = {"own": hm.ops.fit_codebook(sample.windows, k=[3, 5], model="M3")}
    thinned = features.Sample(sample.windowed, store, sample.windows[:, :, ::2], True)
    found, expected = (one.histograms(books, ["counts", "shares"]) for one in (thinned, sample))
    xr.testing.assert_allclose(found.transpose(*expected.dims), expected)
    xr.testing.assert_equal(thinned.whole(), sample.whole())
