import numpy as np
import pandas as pd
import pytest
from pages_data import session, store_of, tracks

from hmstore.analyses.coverage import usable
from hmstore.errors import InputError


@pytest.fixture
def store(tmp_path):
    gappy = tracks()
    gappy["motion"][0, :151] = np.nan
    gappy["motion"][1, :150] = np.nan
    alone = session("alone", tracks()).sel(spouse=["wife"])
    return store_of(tmp_path / "s.hm", session("gappy", gappy), alone)


def test_half_the_frames_are_enough_and_an_absent_role_is_not_left_out(store):
    enough, notes = usable(store, "motion")
    assert enough.values.tolist() == [[False, True], [True, False]]
    assert notes == [
        "Left out 1 of 3 person-sessions, with motion in under 50% of the frames: gappy wife (49%)."
    ]
    assert usable(store, "pose")[1] == []


def test_an_excluded_person_is_left_out_at_any_threshold(store):
    store.exclude(pd.DataFrame({"session": ["alone"]}))
    enough, notes = usable(store, "pose", min_coverage=0)
    assert not enough.sel(session="alone").any()
    assert "alone wife (0%)" in notes[0]


def test_a_percentage_is_not_taken_for_a_share(store):
    with pytest.raises(InputError, match="from 0 to 1"):
        usable(store, "motion", min_coverage=80)
