import pickle

import numpy as np
import pandas as pd
import pytest
from pages_data import session, store_of, tracks

import hmstore as hm
from hmstore.analyses import Cohort
from hmstore.analyses.cohort import ANGLES_FIRST, default_signal, left_out_of, source_signal
from hmstore.analyses.skipping import CannotRunError
from hmstore.errors import InputError, UnknownNameError


@pytest.fixture
def store(tmp_path):
    gappy = tracks()
    gappy["motion"][0, :151] = np.nan
    gappy["motion"][1, :150] = np.nan
    alone = session("alone", tracks(), group="one", task="").sel(spouse=["wife"])
    return store_of(tmp_path / "s.hm", session("gappy", gappy, group="one", task="play"), alone)


def test_half_the_frames_are_enough_and_an_absent_role_is_not_left_out(store):
    cohort = Cohort.of(store)
    assert cohort.mask.values.tolist() == [[False, True], [True, False]]
    assert cohort.notes() == [
        "Left out 1 of 3 person-sessions (`motion` in under 50% of the frames): gappy wife (49%)."
    ]
    assert Cohort.of(store, prefer=ANGLES_FIRST).left_out.empty


def test_excluded_time_does_not_count_and_an_excluded_person_is_out_at_any_threshold(store):
    store.exclude(pd.DataFrame({"session": ["alone", "gappy"], "start": [None, 0], "end": [None, 8]}))
    cohort = Cohort.of(store, "motion", min_coverage=0)
    assert cohort.left_out[["session", "reason"]].to_numpy().tolist() == [["alone", "excluded in review"]]
    assert cohort.everyone["coverage"].tolist() == pytest.approx([59 / 60, 59 / 60, np.nan], nan_ok=True)
    assert cohort.recording()["duration"].tolist() == [2, 2, 0]


def test_a_cohort_keeps_its_version_of_the_store(store):
    cohort = Cohort.of(store, "pose")
    store.exclude(pd.DataFrame({"session": ["alone"]}))
    assert cohort.store["pose"].sel(session="alone", spouse="wife").notnull().all()
    assert Cohort.of(store, "pose").recording()["duration"].tolist() == [10, 10, 0]
    assert cohort.recording()["duration"].tolist() == [10, 10, 10]


def test_the_first_reason_stands_and_each_part_has_its_rows(store):
    cohort = Cohort.of(store)
    table = left_out_of({"all": cohort, "some": cohort.without(["gappy"], "too short")})
    assert table["part"].tolist() == ["all", "some", "some"]
    assert table["reason"].str.startswith("`motion`").tolist() == [True, True, False]


def test_one_role_in_one_group_is_one_person(store):
    assert Cohort.of(store, "pose").head_count() == "2 people (1 group, 2 sessions)"
    assert Cohort.of(store, "pose", group="session").head_count() == "3 people (2 sessions)"


def test_without_groups_the_fix_is_given_as_lines_and_a_command(store):
    with pytest.raises(CannotRunError) as caught:
        Cohort.of(store, group="task").groups()
    text = str(pickle.loads(pickle.dumps(caught.value)))
    assert "\n    session,task\n    alone,family1\n" in text
    assert text.endswith("hmstore report STORE --group session")


def test_the_default_signal_is_the_preferred_one_unless_most_people_lack_it(tmp_path):
    values = tracks()
    energy = {"energy": abs(values["motion"][..., 0])}
    store = store_of(tmp_path / "s.hm", session("a", values | energy), session("b", values | energy))
    assert default_signal(store.write(session("c", energy))) == "motion"
    assert default_signal(store.write(session("d", energy))) == "energy"


def test_a_derived_variable_goes_back_to_its_signal(store):
    store.apply(hm.ops.velocity, "pose")
    store.apply(hm.ops.rms, "velocity")
    assert [source_signal(store, name) for name in ("rms", "motion", "task")] == ["pose", "motion", None]


def test_an_outcome_is_a_column_or_the_raters_mean(tmp_path):
    data = hm.catalogs.simulate_couples(3, seconds=2)
    cohort = Cohort.of(store_of(tmp_path / "s.hm", data))
    np.testing.assert_allclose(cohort.outcome("blame"), data["scores"].values[:, :, 1].mean(axis=2).ravel())
    assert list(cohort.columns()) == ["condition"]
    with pytest.raises(UnknownNameError, match=r"Choose from .*condition.*Blame"):
        cohort.outcome("anger")


def test_a_percentage_is_not_taken_for_a_share(store):
    with pytest.raises(InputError, match="from 0 to 1"):
        Cohort.of(store, min_coverage=80)
