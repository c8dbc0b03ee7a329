"""The mesh tracker on the edited, side-on and sensor-measured videos of ../shared."""

import functools

import numpy as np
import pandas as pd
import pytest
from known_motion import PAIR, SOLO, gain, rms, track_rendered
from scipy.spatial.transform import Rotation

from hmstore.tracking import track

ANGLES = ["pitch", "yaw", "roll"]
SIGNS = np.array([-1, 1, 1])


def rotations(pose):
    return Rotation.from_euler("XYZ", np.nan_to_num(pose) * SIGNS, degrees=True)


def velocity(pose):
    """About the head's own axes, at 30 fps."""
    turned = rotations(pose)
    return (turned[:-1].inv() * turned[1:]).as_rotvec(degrees=True) * SIGNS * 30 + 0 * np.diff(pose, axis=0)


@pytest.fixture(scope="module")
def edit(shared):
    return functools.cache(
        lambda name: track_rendered(shared / "data" / "faults" / "video" / f"{name}.mp4", PAIR)
    )


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("tile_at_15", [30, 15]),
        ("tile_at_10", [30, 10]),
        ("timecode_over_15", [15, 15]),
        ("camera_shake", [30, 30]),
        ("upside_down", [30, 30]),
        ("hand", [30, 30]),
    ],
)
def test_an_edit_has_the_dynamics_of_the_original(edit, name, rates):
    np.testing.assert_allclose(edit(name).person_fps, rates, rtol=0.02)
    assert (edit(name).camera_moved > 0.9).values.tolist() == [name == "camera_shake"] * 2
    for side in PAIR:
        ours, base = (each.sel(spouse=side) for each in (edit(name), edit("base")))
        for one, other in (velocity(ours.pose), velocity(base.pose)), (ours.motion, base.motion):
            assert rms(one) == pytest.approx(rms(other), rel=0.15)
            assert rms(np.diff(one, axis=0)) < 1.15 * rms(np.diff(other, axis=0))


def test_a_frozen_or_covered_face_is_missing(edit):
    for name, side, frames in ("tile_frozen", "right", slice(47, 150)), ("hand", "left", slice(92, 148)):
        missing = edit(name).motion.sel(spouse=side).isnull().all("axis").values
        assert missing[frames].all() and missing.sum() < len(missing[frames]) + 15


def test_a_face_on_its_head_has_a_roll_near_180(edit):
    assert (abs(edit("upside_down").pose.sel(spouse="left", angle="roll")) > 170).all()


def test_velocity_is_true_from_the_side(shared):
    result, scores = track_rendered(shared / "data" / "side" / "side.mp4", PAIR), []
    for side, truth in pd.read_csv(shared / "data" / "side" / "side.csv").groupby("side"):
        ours, true = velocity(result.pose.sel(spouse=side).values), velocity(truth[ANGLES].values)
        scores.append([rms(ours - true), gain(ours[135:225, 0], true[135:225, 0], 3)])
    error, nod = np.mean(scores, axis=0)
    assert error <= 2.8 and 0.92 <= nod <= 1.08


@pytest.mark.parametrize(("videos", "most"), [(["bu.mpg"], 2.3), (["biwi_a.mp4", "biwi_b.mp4"], 2.6)])
def test_angles_agree_with_a_sensor(shared, videos, most):
    paths = [shared / "data" / "sensor" / name for name in videos]
    pose = np.vstack([track(path, SOLO).pose.values[0] for path in paths])
    truth = pd.concat([pd.read_csv(path.with_suffix(".csv")) for path in paths])[ANGLES].values
    turned = rotations(pose)
    errors = (turned[0].inv() * turned).as_euler("XYZ", degrees=True) * SIGNS - truth + 0 * pose
    assert np.nanmean(abs(errors)) <= most and np.isfinite(errors).mean() > 0.95
