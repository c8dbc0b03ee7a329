"""Nods, shakes and tilts: planted ones of known size, movements that are none, and people's labels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from known_motion import PAIR, track_rendered
from scipy.spatial.transform import Rotation

from hmstore import ops
from hmstore.errors import InputError

ANGLES = ["pitch", "yaw", "roll"]
KINDS = ["nod", "shake", "tilt"]
RATES = [12, 25, 30, 120]
#: From the signs of `pose` to those of image axes.
SIGNS = np.array([-1, 1, 1])


def as_pose(angles, fps):
    coords = {"time": ("frame", np.arange(len(angles)) / fps), "angle": ANGLES}
    return xr.DataArray(angles, coords, ["frame", "angle"], "pose", {"units": "degrees"})


def moving(shape, axis, fps, *, camera=(0, 0, 0), noise=0.03, seconds=10):
    """A head that turns by `shape(time)` about one of its own axes, as seen from somewhere."""
    own = np.zeros((round(seconds * fps), 3))
    own[:, axis] = shape(np.arange(len(own)) / fps)
    seen = Rotation.from_euler("XYZ", camera, degrees=True) * Rotation.from_rotvec(own * SIGNS, degrees=True)
    angles = seen.as_euler("XYZ", degrees=True) * SIGNS
    return as_pose(angles + np.random.default_rng(0).normal(0, noise, own.shape), fps)


def sine(amplitude, frequency, cycles, start=3):
    return lambda t: amplitude * np.sin(2 * np.pi * np.clip(frequency * (t - start), 0, cycles))


def dips(depth, frequency, cycles, start=3):
    return lambda t: -depth * np.sin(np.pi * np.clip(frequency * (t - start), 0, cycles)) ** 2


def turns(*moves, seconds=0.3):
    """A smooth turn by so many degrees at each (time, degrees)."""
    return lambda t: sum(by * np.sin(np.pi / 2 * np.clip((t - at) / seconds, 0, 1)) ** 2 for at, by in moves)


def found(pose):
    fps, marks, rows = 1 / float(pose.time[1]), ops.gestures(pose), []
    for kind in KINDS:
        starts, stops = ops.event_runs(marks.sel(gesture=kind).values, fps)
        sizes = ops.measure_gestures(pose.values, kind, starts, stops, fps=fps)
        rows.append(pd.DataFrame({"label": kind, "start": starts / fps, "end": stops / fps, **sizes}))
    return list(pd.concat(rows).itertuples())


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(
    ("amplitude", "frequency", "cycles"), [(1, 2, 3), (1, 3, 3), (2, 4, 4), (5, 1, 2), (20, 0.8, 2)]
)
def test_a_gesture_has_its_times_and_sizes_at_any_rate_and_from_any_side(
    fps, axis, amplitude, frequency, cycles
):
    (event,) = found(moving(sine(amplitude, frequency, cycles, 3.04), axis, fps, camera=(20, 50, -35)))
    assert (event.label, event.cycles) == (KINDS[axis], pytest.approx(cycles, abs=0.5))
    assert (event.start, event.end) == pytest.approx((3.04, 3.04 + cycles / frequency), abs=0.25)
    assert (event.amplitude, event.frequency) == pytest.approx((amplitude, frequency), rel=0.1)


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize(("depth", "seconds"), [(2, 0.5), (2, 1), (10, 1), (-6, 0.6), (8, 1.3)])
def test_one_small_dip_is_a_nod(fps, depth, seconds):
    (event,) = found(moving(dips(depth, 1 / seconds, 1), 0, fps))
    assert (event.label, event.cycles) == ("nod", 1)
    assert (event.amplitude, event.frequency) == pytest.approx((abs(depth) / 2, 1 / seconds), rel=0.15)


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize(
    "before", [turns((1, -15)), turns((1, 15)), lambda t: -1.0 * t], ids=["down", "up", "drift"]
)
def test_a_nod_is_no_part_of_the_look_or_the_drift_before_it(fps, before):
    (event,) = found(moving(lambda t: before(t) + dips(6, 1.5, 1)(t), 0, fps))
    assert (event.start, event.end) == pytest.approx((3, 3.67), abs=0.2)
    assert (event.amplitude, event.frequency) == pytest.approx((3, 1.5), rel=0.1)


@pytest.mark.parametrize("fps", RATES)
def test_two_gestures_keep_the_half_swings_between_them(fps):
    events = found(moving(lambda t: sine(4, 2, 2)(t) + sine(4, 2, 2, start=6)(t), 1, fps))
    assert [(event.label, event.cycles) for event in events] == [("shake", 2)] * 2


@pytest.mark.parametrize("fps", [25, 120])
@pytest.mark.parametrize("height", [2.2, 5, 10])
@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(lambda t: dips(1, 1, 1)(t) * sine(1, 2, 2)(t), id="swelling"),
        pytest.param(lambda t: dips(1, 1, 1)(t) * sine(1, 3, 3)(t), id="swelling quickly"),
        pytest.param(lambda t: dips(1, 3, 3)(t) * 0.7 ** np.floor(3 * (t - 3)), id="fading"),
    ],
)
def test_an_uneven_nod_has_half_its_height_as_amplitude(fps, height, shape):
    scale = height / np.ptp(shape(np.linspace(3, 4, 1000)))
    (event,) = found(moving(lambda t: scale * shape(t), 0, fps))
    assert (event.label, event.amplitude) == ("nod", pytest.approx(height / 2, rel=0.06))


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        pytest.param([0, 1, 2], turns((3, 40)), id="a turn"),
        pytest.param([0, 1, 2], turns((3, 30), (3.7, -30)), id="a look"),
        pytest.param([1], turns((3, 30), (3.3, -30)), id="a glance"),
        pytest.param([0, 1], turns((3, 30), (3.7, -60), (4.4, 60), (5.1, -30)), id="looking about"),
        pytest.param([1], turns((3, 44), (3.3, -6), (3.6, 2)), id="an overshoot"),
        pytest.param([1], turns((3, 14), (3.3, -3), (3.6, 14)), id="a turn in two steps"),
        pytest.param([0, 1, 2], sine(10, 0.3, 2), id="sway"),
        pytest.param([0, 1, 2], sine(0.3, 3, 9), id="tremor"),
        pytest.param([0, 1, 2], lambda t: 15.0 * (np.arange(len(t)) == 50), id="a tracker's slip"),
    ],
)
def test_other_movements_are_no_gestures(fps, axes, shape):
    for axis in axes:
        assert found(moving(shape, axis, fps)) == []


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("noise", [0.1, 0.5, 2])
def test_jitter_is_no_gesture_and_hides_none_that_stands_out(fps, noise):
    assert found(moving(np.zeros_like, 0, fps, noise=noise, seconds=60)) == []
    nods = found(moving(sine(10 * noise + 1, 2, 3), 0, fps, noise=noise))
    assert [event.label for event in nods] == ["nod"]


def test_a_dropout_is_missing_and_does_not_split_a_gesture():
    pose = moving(sine(3, 2, 4), 0, 30)
    pose[118:120, 1] = np.nan
    (event,) = found(pose)
    assert (event.cycles, event.amplitude) == pytest.approx((4, 3), rel=0.1)
    assert np.flatnonzero(ops.gestures(pose).isnull().all("gesture")).tolist() == [118, 119]


@pytest.mark.parametrize("fps", [30, 120])
def test_what_a_gap_leaves_of_a_gesture_is_measured_only_if_it_has_a_whole_swing(fps):
    pose = moving(sine(3, 2, 4), 0, fps)
    pose[round(3.3 * fps) : round(3.7 * fps)] = np.nan
    stub, rest = found(pose)
    assert np.isnan([stub.cycles, stub.amplitude, stub.frequency]).all()
    assert (rest.amplitude, rest.frequency) == pytest.approx((3, 2), rel=0.05)


def test_no_gesture_is_made_of_the_two_sides_of_a_gap():
    pose = moving(turns((3, -10), (3.5, 10), seconds=0.5), 0, 30)
    assert len(found(pose)) == 1
    pose[101:109] = np.nan
    assert found(pose) == []


@given(st.integers(0, 1000), st.integers(2, 400), st.sampled_from([0, 0.05, 0.5, 1]), st.sampled_from(RATES))
def test_any_movement_gives_marks_where_it_is_tracked_and_the_same_in_a_mirror(seed, frames, lost, fps):
    rng = np.random.default_rng(seed)
    angles = rng.normal(0, 3, (frames, 3)).cumsum(axis=0)
    angles[rng.random(frames) < lost] = np.nan
    marks = ops.gestures(as_pose(angles, fps))
    assert (marks.isnull().values == np.isnan(angles)).all()
    assert marks.fillna(0).isin([0, 1]).all()
    xr.testing.assert_equal(marks, ops.gestures(as_pose(angles * [1, -1, -1], fps)))
    xr.testing.assert_equal(marks, ops.gestures(as_pose(angles, fps).isel(angle=[2, 0, 1])))


def test_a_labs_label_is_measured_about_the_axis_that_moves_most():
    pose = moving(sine(6, 1.5, 3), 2, 30).values.copy()
    pose[200:220] = np.nan
    sizes = ops.measure_gestures(pose, "wobble", [90, 10, 190], [150, 40, 230], fps=30)
    assert [own[0] for own in sizes.values()] == pytest.approx([3, 6, 1.5], rel=0.03)
    assert np.isnan([own[1:] for own in sizes.values()]).all()


def test_a_nod_is_found_in_radians_too():
    pose = moving(sine(6, 1.5, 3), 0, 30)
    marks = ops.gestures(np.radians(pose).assign_attrs(units="radians"))
    assert marks.sel(gesture="nod").any()
    xr.testing.assert_equal(marks, ops.gestures(pose))


def test_what_is_not_the_heads_angles_is_refused():
    pose = moving(np.zeros_like, 0, 30)
    for signal, cause in [
        (pose.sel(angle="pitch"), "lacks some of pitch, yaw and roll"),
        (pose.assign_attrs(units="turns"), "turns"),
        (ops.velocity(pose), "degrees/s"),
        (pose[::6], "at 5 frames a second"),
    ]:
        with pytest.raises(InputError, match=cause):
            ops.gestures(signal)


def clips(shared, name):
    folder = shared / "data" / "gestures"
    labels = pd.read_csv(folder / f"{name}_labels.csv").groupby("clip")
    for clip, rows in pd.read_csv(folder / f"{name}_pose.csv").groupby("clip"):
        pose = as_pose(rows[ANGLES].values, round((len(rows) - 1) / rows.time.max()))
        yield ops.gestures(pose), labels.get_group(clip)


def test_posed_nods_and_shakes_are_found_and_told_apart(shared):
    rows = [(labels.label.iloc[0], *marks.values.max(axis=0)) for marks, labels in clips(shared, "posed")]
    shares = pd.DataFrame(rows, columns=["label", *KINDS]).groupby("label").mean()
    assert min(shares.nod["nod"], shares.shake["shake"]) >= 0.97
    assert max(shares.nod["shake"], shares.shake["nod"]) <= 0.03
    assert (shares.loc[["neutral", "happiness"]] <= 0.03).all(axis=None)


def test_signers_negations_are_found_and_few_questions_hold_a_shake(shared):
    hits, alarms = [], []
    for marks, labels in clips(shared, "signed"):
        times = marks.time.values[marks.values[:, 1] == 1]
        shakes = labels.loc[labels.label == "shake", ["start", "end"]].values
        hits += [((start <= times) & (times < end)).any() for start, end in shakes]
        if labels.label.str.startswith("question").all():
            alarms.append(len(times) > 0)
    assert np.mean(hits) >= 0.8
    assert np.mean(alarms) <= 0.25


def test_the_rendered_nod_and_shake_are_measured_from_the_side(shared):
    poses = track_rendered(shared / "data" / "side" / "side.mp4", PAIR).pose
    for pose in poses:
        nod, shake = (event for event in found(pose) if event.start < 12)
        assert (nod.label, shake.label) == ("nod", "shake")
        assert (nod.start, shake.start) == pytest.approx((4, 8), abs=0.2)
        sizes = nod.amplitude, nod.frequency, shake.amplitude, shake.frequency
        assert sizes == pytest.approx((2, 3, 8, 1), rel=0.1)


def test_events_are_found_in_a_list_but_not_in_several_peoples_marks():
    assert np.transpose(ops.event_runs([0, 1, 1, 0], 30)).tolist() == [[1, 3]]
    with pytest.raises(InputError, match="one person's marks"):
        ops.event_runs(np.ones((2, 9)), 30)


def test_events_are_measured_in_one_persons_frames():
    starts, stops = np.array([[1], [5]])
    with pytest.raises(InputError, match="one person's angles"):
        ops.measure_gestures(np.zeros((2, 9, 3)), "nod", starts, stops, fps=30)
    with pytest.raises(InputError, match="whole frames"):
        ops.measure_gestures(np.zeros((9, 3)), "nod", starts / 30, stops / 30, fps=30)
