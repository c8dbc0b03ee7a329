import numpy as np
import pandas as pd
import pytest
from pages_data import session, store_of, tracks
from scipy import stats

from hmstore.analyses.confounds import source_confounds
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


class Sessions:
    def __init__(self, **columns):
        self.table = lambda: pd.DataFrame(columns)


def test_a_tracker_that_goes_with_the_outcome_is_reported_with_cramers_v():
    source, outcome = ["mesh"] * 10 + ["openface"] * 10, ["a"] * 8 + ["b"] * 9 + ["a"] * 3
    (note,) = source_confounds(Sessions(source=source), pd.Series(outcome, name="task"))
    v = stats.contingency.association(pd.crosstab(np.array(source), np.array(outcome)).to_numpy())
    assert f"The tracker (mesh, openface) is confounded with task (r = {v:.2f})" in note


def test_a_frame_rate_that_goes_with_a_persons_score_is_reported_with_pearsons_r():
    rates = np.repeat([12.0, 15, 25, 30], 5)
    people = pd.MultiIndex.from_product([range(20), ["wife", "husband"]])
    score = pd.Series(np.repeat(rates, 2) + np.random.default_rng(0).normal(0, 5, 40), people)
    (note,) = source_confounds(Sessions(source_fps=rates), score)
    assert f"(r = {stats.pearsonr(np.repeat(rates, 2), score)[0]:.2f})" in note


@pytest.mark.parametrize(
    "columns",
    [{"source": ["mesh", "mea"] * 10}, {"source_fps": [29.97] * 10 + [30.0] * 10}, {"n_frames": [9] * 20}],
)
def test_balanced_equal_or_unknown_sources_are_no_confound(columns):
    assert source_confounds(Sessions(**columns), pd.Series(["a"] * 10 + ["b"] * 10)) == []
