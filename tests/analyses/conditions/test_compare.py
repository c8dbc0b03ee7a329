import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from statsmodels.stats.multitest import multipletests

import hmstore as hm
from hmstore.analyses.conditions.exploration import Exploration
from hmstore.errors import InputError, NotEnoughDataError


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    corpus = hm.catalogs.simulate_couples(60, seconds=40, effect=2)
    couple = xr.DataArray(np.unique(corpus["group"], return_inverse=True)[1], dims="session")
    corpus["family"] = corpus["group"].where(couple > 0, "")
    corpus["site"] = couple % 2 == 0
    corpus["older"] = xr.where((couple + xr.DataArray([0, 1], dims="spouse")) % 2 == 0, "yes", "no")
    for signal in "motion", "pose":
        corpus[signal] = corpus[signal] * xr.where(corpus["older"] == "yes", 4, 1)
    return hm.create(tmp_path_factory.mktemp("compare") / "study.hm", fps=30).write(corpus)


def test_a_session_variable_is_classified_and_its_rms_compared(store):
    result = hm.analyses.compare(store, "condition", permutations=200)
    row = result.accuracy.iloc[0]
    assert row["n"] == 60 and row["accuracy"] > 0.7 and row["p"] < 0.01
    velocity = store.compute(hm.ops.rms, "pose").sel(spouse="wife", angle="yaw", derivative="velocity")
    own = result.rms.set_index(["derivative", "measure"]).loc["velocity", "wife, yaw"]
    assert own["mean_conflict"] == pytest.approx(velocity[store["condition"] == "conflict"].mean().item())
    assert own["ci_high"] < 0 and own["units"] == "degrees/s"
    for figure in result.figures():
        assert all(panel(ax=plt.subplots()[1]).has_data() for panel in figure.panels)
    plt.close("all")


def test_a_person_variable_is_classified_person_by_person(store):
    result = hm.analyses.compare(store, "older", permutations=200)
    assert result.accuracy.at[0, "n"] == 120 and result.accuracy.at[0, "p"] < 0.01
    assert (result.rms["estimate"] > 0).all() and len(result.rms) == 9


def test_the_stored_variables_are_used_unless_a_signal_is_named(store):
    store.apply(hm.ops.rms, "motion")
    codebook = hm.ops.fit_codebook(store.apply(hm.ops.lsf, "motion"), k=5, model="M1")
    store.apply(codebook.label, "lsf", name="cluster")
    stored, anew = (
        hm.analyses.compare(store, "older", permutations=0, signal=name) for name in (None, "pose")
    )
    assert len(stored.clusters) == 5 and set(stored.rms["measure"]) == {"x", "y"}
    assert len(anew.clusters) == 36 and "pitch" in set(anew.rms["measure"])


@pytest.mark.parametrize(("group", "reason"), [("family", "no `family`"), ("site", "only 2 groups")])
def test_without_enough_groups_there_are_means_but_no_accuracy(store, group, reason):
    result = hm.analyses.compare(store, "site", group=group)
    assert result.accuracy.empty and "p" not in result.rms and result.rms["mean_True"].notna().all()
    assert reason in result.findings()[0]


def test_sessions_can_be_declared_independent(store):
    assert hm.analyses.compare(store, "site", group="session", permutations=0).accuracy.at[0, "groups"] == 60


def test_a_variable_needs_two_to_six_values(store):
    with pytest.raises(InputError, match="Choose two"):
        hm.analyses.compare(store, "group")
    with pytest.raises(NotEnoughDataError, match="fewer than two"):
        hm.analyses.compare(store.select(condition="neutral"), "condition")
    with pytest.raises(InputError, match="condition"):
        hm.analyses.compare(store, "topic")


@pytest.fixture
def write(tmp_path):
    return lambda corpus: hm.create(tmp_path / "own.hm", fps=30).write(corpus)


@pytest.fixture
def corpus():
    return hm.catalogs.simulate_couples(36, seconds=15, seed=3).drop_vars("pose")


def test_three_conditions_get_means_and_contrasts(write, corpus):
    corpus["task"] = ("session", np.array(["a", "b", "c"] * 12, object))
    sway = 0.5 * np.sin(np.arange(corpus.sizes["frame"]) * 2 * np.pi / 30)[:, None]
    corpus["motion"].values[2::3] += sway
    store = write(corpus)
    result = hm.analyses.compare(store, "task", permutations=100)
    accuracy = result.accuracy.set_index("contrast")
    assert (accuracy["p_holm"] < 0.05).to_dict() == {"b - a": False, "c - a": True, "c - b": True}
    rows = result.rms.query("derivative == 'velocity' and measure == 'wife, x'")
    velocity = hm.ops.rms(corpus["motion"]).sel(derivative="velocity", spouse="wife", axis="x")
    assert len(rows) == 3 and (rows["n_c"] == 12).all()
    np.testing.assert_allclose(rows["mean_c"], velocity[2::3].mean(), rtol=1e-5)
    for figure in [result.key_figure(), *result.figures()]:
        assert figure.panels[0](ax=plt.subplots()[1]).has_data()
    plt.close("all")


def test_motion_energy_is_called_that_and_its_mean_is_tested(write, corpus):
    energy = abs(corpus["motion"]).sum("axis", skipna=False) + (corpus["condition"] == "conflict")
    store = write(corpus.drop_vars("motion").assign(energy=energy.assign_attrs(hm.schema.ENERGY.attrs)))
    result = hm.analyses.compare(store, "condition", permutations=0)
    means = result.rms.query("derivative == 'mean'")
    np.testing.assert_allclose(means["estimate"], -1, atol=0.05)
    assert (means["p_holm"] < 0.001).all() and (means["units"] == "arbitrary units").all()
    assert "motion energy" in result.answer() and "head movement" not in " ".join(result.findings())


@pytest.mark.parametrize("wobble", [0, 0.2])
def test_a_condition_that_is_the_frame_rate_has_only_a_raw_finding(write, corpus, wobble):
    corpus["source_fps"] = corpus["source_fps"].where(corpus["condition"] == "neutral", 25)
    corpus["source_fps"].values += np.random.default_rng(0).normal(0, wobble, 36)
    result = hm.analyses.compare(write(corpus), "condition", permutations=20)
    assert result.accuracy["p"].isna().all() and result.accuracy["p_raw"].notna().all()
    assert result.rms[["estimate", "p"]].isna().all(axis=None) and result.rms["p_raw"].notna().all()
    assert "cannot be told apart from frame rate" in result.answer()
    assert "CR2" in result.methods and "held fixed" not in result.methods
    assert "could be told apart from frame rate" in Exploration.of([result, result]).answer()


def test_a_summary_of_columns_gives_the_raw_accuracy_beside_an_adjusted_one(write, corpus):
    rng = np.random.default_rng(0)
    corpus["source_fps"].values -= 5 * (corpus["condition"].values == "neutral") + rng.uniform(0, 5, 36)
    store = write(corpus.assign(coin=("session", rng.random(36) < 0.5)))
    adjusted, plain = hm.analyses.compare_columns(store, ["condition", "coin"], permutations=20)[0]
    for clearest, other in (adjusted, plain), (plain, adjusted):
        clearest.accuracy["p"], other.accuracy["p"] = 0.2, 0.9
        said = Exploration.of([adjusted, plain]).answer()
        assert ("adjusted for frame rate; unadjusted" in said) == (clearest is adjusted)


def test_a_significant_accuracy_whose_interval_reaches_chance_says_so(store):
    result = hm.analyses.compare(store, "condition", permutations=60)
    assert "reaches chance" not in result.answer()
    result.accuracy["ci_low"] = 0.48
    assert "The interval reaches chance, so the effect may be slight" in result.answer()


def test_many_columns_are_corrected_together_and_called_exploratory(write, corpus):
    rng, names = np.random.default_rng(0), ["heads", "tails"]
    store = write(corpus.assign({name: ("session", rng.random(36) < 0.5) for name in names}))
    results, skipped = hm.analyses.compare_columns(store, [*names, "source"], permutations=50)
    assert list(skipped) == ["source"] and all("exploratory" in one.answer() for one in results)
    for table in "accuracy", "rms":
        rows = pd.concat([getattr(one, table) for one in results])
        np.testing.assert_allclose(rows["p_holm"], multipletests(rows["p"], method="holm")[1])
    alone = hm.analyses.compare(store, "tails", permutations=0)
    assert alone.accuracy["accuracy"].item() == results[1].accuracy["accuracy"].item()


def test_the_derived_cluster_is_described_but_does_not_decide(write, corpus):
    store = write(corpus)
    before = hm.analyses.compare(store, "condition", permutations=0)
    hm.derive(store)
    after = hm.analyses.compare(store, "condition", permutations=0)
    pd.testing.assert_frame_equal(after.accuracy, before.accuracy)
    xr.testing.assert_equal(after.codebook.centroids, store.model("cluster")["centroids"])


def test_a_selection_compares_the_same_rates_whether_or_not_the_stored_ones_are_outdated(write):
    store = write(hm.catalogs.simulate_couples(8, seconds=20, effect=2))
    hm.derive(store)
    store.apply(hm.ops.gestures, "pose", name="mine")
    store.exclude(pd.DataFrame({"session": store.sessions[:1], "start": 0, "end": 5}))
    outdated = hm.analyses.compare(store.select(spouse="wife"), "condition", permutations=0)
    hm.refresh(store)
    fresh = hm.analyses.compare(store.select(spouse="wife"), "condition", permutations=0)
    built_in = fresh.rates[~fresh.rates["measure"].str.contains("mine")].reset_index(drop=True)
    assert len(built_in) == 3
    pd.testing.assert_frame_equal(outdated.rates.filter(like="mean_"), built_in.filter(like="mean_"))
    said = " ".join(outdated.cautions)
    assert "`mine` is out of date, so it was left out" in said and "`rms` is out of date" in said
    assert "out of date" not in " ".join(fresh.notes)
