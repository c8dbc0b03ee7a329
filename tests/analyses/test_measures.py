import numpy as np
import pytest
from pages_data import session, store_of, tracks

import hmstore as hm
from hmstore import schema
from hmstore.errors import InputError

WINDOWS = {"window": 4, "step": 2, "max_lag": 1}


def peak(pose):
    return abs(pose).max(["frame", "angle"])


@pytest.fixture(scope="module")
def data():
    data = hm.catalogs.simulate_couples(8, seconds=12, gaps=0).assign(duration=("session", np.arange(8.0)))
    data["pose"].values[1, 0, 20:] = np.nan
    return data


@pytest.fixture(scope="module")
def store(data, tmp_path_factory):
    store = store_of(tmp_path_factory.mktemp("measures") / "s.hm", data)
    store.apply(peak, "pose")
    return store.set_attrs(analyses={"dyads": WINDOWS})


@pytest.fixture(scope="module")
def table(store):
    return hm.analyses.measures(store).set_index(["session", "spouse"])


def test_each_person_has_one_row_with_their_columns_scores_and_dynamics(table, data):
    assert len(table) == 16
    assert table["condition"].tolist() == np.repeat(data["condition"].values, 2).tolist()
    np.testing.assert_allclose(table["Blame"], data["scores"].values[:, :, 1].mean(axis=2).ravel())
    speed = np.sqrt(np.nanmean(data["motion"].values[..., 1] ** 2, axis=2))
    np.testing.assert_allclose(table["rms_y_velocity"], speed.ravel(), rtol=1e-5)
    assert table["duration"].tolist() == np.repeat(np.arange(8), 2).tolist()
    np.testing.assert_allclose(table["duration_"], np.repeat(data["n_frames"].values / 30, 2))


def test_a_measure_is_missing_where_its_own_signal_falls_short(table):
    thin = table.loc["s0001", "wife"]
    assert thin["pose_coverage"] < 0.1 < 0.99 < thin["motion_coverage"]
    assert thin[["rms_pitch_velocity", "peak"]].isna().all()
    assert table[["rms_pitch_velocity", "peak", "rms_x_velocity"]].count().tolist() == [15, 15, 16]


def test_only_a_signal_of_positions_has_a_displacement(table):
    assert list(table.filter(like="displacement")) == [
        f"rms_{a}_displacement" for a in ("pitch", "yaw", "roll")
    ]


def test_synchrony_is_that_of_dyads_and_the_lead_is_each_persons_own(table, store):
    sessions = hm.analyses.dyads(store, **WINDOWS).sessions.set_index("session")
    wife, husband = (table.xs(role, level="spouse").loc[sessions.index] for role in store.spouses)
    np.testing.assert_allclose([wife["synchrony"], husband["synchrony"]], [sessions["synchrony"]] * 2)
    np.testing.assert_allclose([wife["synchrony_lead"], -husband["synchrony_lead"]], [sessions["lead"]] * 2)


def test_three_people_have_synchrony_with_each_partner(tmp_path):
    energy = np.random.default_rng(0).random((3, 300))
    energy[1] = energy[0] + 0.1 * energy[1]
    data = schema.recording(np.arange(300) / 30, list("abc"), energy=energy).expand_dims(session=["s"])
    table = hm.analyses.measures(store_of(tmp_path / "s.hm", data), **WINDOWS).set_index("spouse")
    assert table["synchrony_with_b"]["a"] == table["synchrony_with_a"]["b"] > table["synchrony_with_c"]["a"]
    np.testing.assert_allclose(table["mean_energy"], energy.mean(axis=1), rtol=1e-5)


def test_clips_too_short_for_synchrony_keep_the_rest_and_say_what_to_set(tmp_path):
    with pytest.warns(UserWarning, match=r"\[analyses.dyads\]"):
        table = hm.analyses.measures(store_of(tmp_path / "s.hm", session("a", tracks())))
    assert table[["synchrony", "rms_yaw_velocity"]].count().tolist() == [0, 2]


def test_a_mistyped_option_is_refused_even_where_nobody_has_a_partner(store):
    with pytest.raises(InputError, match='Did you mean "window"'):
        hm.analyses.measures(store.select(spouse="wife"), windwo=3)
