import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages_data import FPS, session, store_of, tracks

from hmstore.analyses import recording


@given(st.floats(0.01, 1), st.floats(0, 0.7), st.integers(0, 99))
def test_noise_at_rest_ignores_how_much_of_the_time_someone_moves(sd, busy, seed):
    time = np.arange(200 * FPS) / FPS
    shaking = 30 * np.sin(2 * np.pi * 5 * time) * (time < 200 * busy)
    values = shaking[:, None] + np.random.default_rng(seed).normal(0, sd, (len(time), 2))
    values[100:200] = np.nan
    assert recording.noise_and_vigour(values, FPS)[0] == pytest.approx(sd, rel=0.25)


@pytest.mark.parametrize("frames", [0, 5, 100])
def test_noise_is_unknown_without_a_whole_second(frames):
    values = np.ones((frames, 2))
    values[::20] = np.nan
    assert np.isnan(recording.noise_and_vigour(values, FPS)).all()


def test_view_angle_and_usable_windows_follow_from_the_track(tmp_path):
    values = tracks()
    values["pose"][:] = np.array([[0, 40, 10], [60, 60, 0]])[:, None]
    values["motion"][0, [70, 200]] = np.nan
    store = store_of(tmp_path / "s.hm", session("a", values, source_fps=25.0))
    table = recording.recording_quality(store, "motion")
    assert table["view_angle"].tolist() == pytest.approx([40, np.degrees(np.arccos(0.25))])
    assert table[["usable_windows", "duration", "frame_rate"]].to_numpy().tolist() == [
        [0.6, 10, 25],
        [1, 10, 25],
    ]
    store.exclude(pd.DataFrame({"session": ["a"], "start": 0.5, "end": 7.1}))
    assert recording.recording_quality(store, "motion")["usable_windows"].tolist() == [1, 1]


def test_the_signal_is_read_once_for_each_version_and_selection(tmp_path, monkeypatch):
    store, read = store_of(tmp_path / "s.hm", session("a", tracks())), []
    monkeypatch.setattr(
        recording, "_measure", lambda store, signal: read.append(store.spouses) or pd.DataFrame()
    )
    for view in (store, store.select(session="a"), store.select(spouse="wife")):
        recording.recording_quality(view, "motion")
    assert read == [["wife", "husband"], ["wife"]]


def test_a_selection_that_hides_a_signal_does_not_stand_in_for_the_store(tmp_path):
    values = tracks()
    values["pose"][0, 100:] = np.nan
    store = store_of(tmp_path / "s.hm", session("a", values))
    hidden, whole = (
        recording.recording_quality(one, "pose") for one in (store.select(min_coverage=0.5), store)
    )
    assert hidden["noise_at_rest"].isna().tolist() == [True, False]
    assert whole["noise_at_rest"].notna().all()


def test_vigour_is_the_sd_of_a_slow_movement_in_the_seconds_that_have_it(tmp_path):
    values = tracks()
    time = np.arange(values["motion"].shape[1]) / FPS
    values["motion"][:] = (3 * np.sin(2 * np.pi * time) * (time < 4))[:, None]
    table = recording.recording_quality(store_of(tmp_path / "s.hm", session("a", values)), "motion")
    assert table["vigour"].tolist() == pytest.approx([3 / 2**0.5] * 2, rel=0.05)
