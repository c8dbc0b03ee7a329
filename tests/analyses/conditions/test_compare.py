import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy.signal import butter, sosfiltfilt

import hmstore as hm
from hmstore.errors import InputError, NotEnoughDataError


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    corpus = hm.catalogs.simulate_couples(60, seconds=40, effect=2)
    couple = xr.DataArray(np.unique(corpus["group"], return_inverse=True)[1], dims="session")
    corpus["site"] = couple % 2 == 0
    corpus["older"] = xr.where((couple + xr.DataArray([0, 1], dims="spouse")) % 2 == 0, "yes", "no")
    for signal in "motion", "pose":
        # Only the slow part is enlarged, since a larger jitter would be the recording's.
        whole = corpus[signal].interpolate_na("frame", use_coordinate=False).fillna(0)
        slow = whole.copy(data=sosfiltfilt(butter(6, 3, fs=30, output="sos"), whole, axis=2))
        corpus[signal] += 3 * slow * (corpus["older"] == "yes")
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
