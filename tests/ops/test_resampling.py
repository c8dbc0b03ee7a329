import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops.resampling import mean_rate, resample


def wave(time, hertz=3.0):
    return np.sin(2 * np.pi * hertz * np.asarray(time) + 0.4)


def recording(time, position=wave):
    """One person whose angles and whose place in the picture all follow `position`."""
    place = position(time)
    velocity = np.r_[np.nan, np.diff(place) / np.maximum(np.diff(time), 1e-12)]
    return schema.recording(
        time, ["a"], pose=np.tile(place[None, :, None], 3), motion=np.tile(velocity[None, :, None], 2)
    )


def series(time, values, name="sensor", **attrs):
    return xr.DataArray(values, {"time": ("frame", time)}, ["frame"], name, attrs)


@pytest.mark.parametrize(
    ("rate", "error"), [(14.3, 0.03), (25, 0.003), (29.97, 0.002), (50, 0.002), (120, 0.002)]
)
def test_a_nod_keeps_its_shape_and_its_steps_at_any_rate(rate, error):
    result = resample(recording(np.arange(int(6 * rate)) / rate), fps=30)
    time = np.arange(result.sizes["frame"]) / 30
    expected, inner = recording(time), {"frame": slice(8, -8)}
    np.testing.assert_allclose(result.time, time)
    np.testing.assert_allclose(result.pose[inner], expected.pose[inner], atol=error)
    np.testing.assert_allclose(result.motion[inner], expected.motion[inner], atol=error * 2 * np.pi * 3 * 1.5)
    assert result.motion[0, 0].isnull().all()
    assert result.motion.attrs == expected.motion.attrs and result.pose.dtype == np.float32


@pytest.mark.parametrize("rate", [7, 29.97, 120])
def test_a_long_recording_has_no_seams(rate):
    slow = lambda t: wave(t, 0.2)  # noqa: E731
    result = resample(recording(np.arange(int(700 * rate)) / rate, slow), fps=30).isel(frame=slice(20, -20))
    expected = recording(np.arange(result.sizes["frame"] + 20) / 30, slow).isel(frame=slice(20, None))
    xr.testing.assert_allclose(result, expected, atol=2e-4)


def test_acceleration_is_not_damped():
    result = resample(recording(np.arange(300) / 15), fps=30)
    ours, true = np.diff(result.pose[0, :, 0], 2), np.diff(wave(result.time), 2)
    assert ours.std() / true.std() == pytest.approx(1, abs=0.02)


def test_what_is_too_fast_for_the_new_rate_does_not_pass_for_a_slow_movement():
    result = resample(recording(np.arange(1200) / 120, lambda t: wave(t, 28)), fps=30)
    assert abs(result.pose[0, 8:-8]).max() < 0.005


@pytest.mark.parametrize("decimals", [3, 12])
def test_a_recording_on_the_clock_is_passed_through(decimals):
    source = recording((np.arange(90) / 30).round(decimals))
    result = resample(source, fps=30)
    assert np.shares_memory(result.pose.values, source.pose.values)
    np.testing.assert_array_equal(result.motion, source.motion)
    np.testing.assert_array_equal(result.time, np.arange(90) / 30)


@pytest.mark.parametrize("rate", [12, 25, 60])
@pytest.mark.parametrize("kind", ["missing", "absent"])
def test_nothing_crosses_a_gap(rate, kind):
    time = np.arange(6 * rate) / rate
    gap = (time > 2) & (time < 3)
    jump = lambda t: np.where((t > 2) & (t < 3), np.nan, 50.0 * (t > 2.5))  # noqa: E731
    result = resample(recording(time if kind == "missing" else time[~gap], jump), fps=30)
    np.testing.assert_allclose(result.pose[0, :, 0], jump(result.time.values), atol=1e-4)
    assert np.flatnonzero(result.motion[0, :, 0].isnull()).tolist() == [0, *range(61, 91)]
    assert abs(result.motion).max() < 1e-4


def test_dropped_frames_and_repeated_timestamps_leave_no_mark():
    time = np.sort(np.r_[np.delete(np.arange(120), [20, 50, 51]), 70, 90]) / 30
    slow = lambda t: wave(t, 1)  # noqa: E731
    result = resample(recording(time, slow), fps=30)
    xr.testing.assert_allclose(result, recording(np.arange(120) / 30, slow), atol=0.02)


def test_each_person_and_series_keeps_its_own_gaps():
    pose = np.ones((2, 50, 3))
    pose[0, 10:20, 1] = pose[1] = np.nan
    result = resample(schema.recording(np.arange(50) / 25, ["a", "b"], pose=pose, face_width=[9, 8]), fps=50)
    assert result.pose.count("frame").values.tolist() == [[99, 78, 99], [0, 0, 0]]
    assert result.face_width.values.tolist() == [9, 8]


def test_an_angle_takes_the_short_way_round():
    time = np.arange(50) / 25
    turning = lambda t: (100 + 70 * t + 180) % 360 - 180  # noqa: E731
    result = resample(series(time, turning(time), units="degrees"), fps=30)
    np.testing.assert_allclose(result, turning(result.time), atol=1e-6)


@pytest.mark.parametrize("values", [[0.0, 1.0], [2.0, 7.0], [False, True], [3, 400], ["look", "away"]])
@pytest.mark.parametrize("rate", [10, 100])
def test_labels_are_never_blended(values, rate):
    time = np.arange(2 * rate) / rate
    result = resample(series(time, np.repeat(values, rate)), fps=30)
    assert set(result.values[:28].tolist()) == {values[0]} and set(result.values[30:].tolist()) == {values[1]}
    assert set(result.values.tolist()) == set(values)


def test_a_bounded_quantity_stays_within_its_bounds():
    result = resample(series(np.arange(20) / 10, np.repeat([0, 0.97], 10), "confidence", units="1"), fps=30)
    assert (result.min(), result.max()) == (0, 0.97)


@given(st.floats(7, 240), st.floats(7, 120), st.floats(-5, 5), st.integers(0, 99))
def test_steady_movement_keeps_its_velocity_on_any_uneven_clock(rate, fps, start, seed):
    time = start + np.random.default_rng(seed).uniform(0.6, 1.4, int(3 * rate)).cumsum() / rate
    result = resample(recording(time, lambda t: 2 * t), fps=fps)
    np.testing.assert_allclose(result.motion[0, 1:], 2, atol=1e-3)
    np.testing.assert_allclose(result.pose[0, :, 0], 2 * result.time, atol=1e-3)


def test_the_mean_rate_counts_dropped_frames_but_not_gaps():
    assert mean_rate(np.r_[0:10, 11:21, 200:211] / 30) == pytest.approx(29)


@pytest.mark.parametrize("time", [[0.0], [0, 2, 1], [0, np.nan, 1], [1, 1, 1]])
def test_an_unusable_clock_is_refused(time):
    with pytest.raises(InputError, match="times rise"):
        resample(series(time, np.zeros(len(time))), fps=30)
