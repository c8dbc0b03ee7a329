"""The mesh tracker on rendered heads, against the movement that they were given."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import xarray as xr
from encoding import encode
from known_motion import (
    HUNDRED_PIXELS,
    PAIR,
    SOLO,
    clip,
    face_centre,
    gain,
    rms,
    scripted_head,
    track_rendered,
    with_noise,
)

from hmstore.catalogs.demo_video import Head, pictures, render_video
from hmstore.errors import InputError
from hmstore.tracking import count_people, track

TIME = np.arange(300) / 30
SCRIPT = {"nod": (1.5, 3.5), "shake": (3.5, 5.5), "free": (5.5, 11)}
STILL, NOD = slice(5, 45), slice(60, 90)
WIDTH, PANEL = 100, (224, 300)


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    """The track and the true movement of two rigid faces, and of two that talk while the light drifts."""
    pairs = {}
    for video, seeds in {"rigid": (0, 1), "talking": (2, 3)}.items():
        heads = [scripted_head(seed, TIME, **SCRIPT, talking=video == "talking") for seed in seeds]
        light = 1 + 0.1 * np.sin(TIME) * (video == "talking")
        rendered = pictures(heads, face_width=HUNDRED_PIXELS, panel=PANEL)
        lit = (
            cv2.convertScaleAbs(p[..., ::-1], alpha=level) for p, level in zip(rendered, light, strict=True)
        )
        result = track_rendered(encode(tmp_path_factory.mktemp(video) / "a.mp4", with_noise(lit)), PAIR)
        for side, head in zip(PAIR, heads, strict=True):
            pairs[video, side] = result.sel(spouse=side), head
    return pairs


def test_pose_meets_its_targets(faces):
    ours = np.array([face.pose for face, _ in faces.values()])
    true = np.array([head.pose for _, head in faces.values()])
    assert rms(np.diff(ours - true, axis=1)) * 30 <= 2.4
    assert rms(np.diff(ours[:, STILL], axis=1)) * 30 <= 0.5
    assert 0.92 <= gain(ours[:, NOD, 0], true[:, NOD, 0], 3).mean() <= 1.08
    assert rms(np.nanstd(ours - true, axis=1)) <= 0.7
    assert np.isfinite(ours).mean() >= 0.97


def test_motion_box_and_width_are_those_of_the_face(faces):
    for (_, side), (face, head) in faces.items():
        for steps, motion in zip(
            np.diff(face_centre(head), axis=0).T * 30, face.motion.values[1:].T, strict=True
        ):
            assert np.corrcoef(steps, motion)[0, 1] >= 0.98
            assert 0.9 <= np.polyfit(steps, motion, 1)[0] <= 1.1
        assert face.face_width.item() == pytest.approx(WIDTH, rel=0.04)
        centre = np.multiply(PANEL, [0.5 + (side == "right"), 0.6]) + WIDTH * face_centre(head)
        np.testing.assert_allclose(face.box, np.hstack([centre - 75, centre + 75]), atol=8)


def test_a_frontal_portrait_reads_as_frontal(faces):
    for face, _ in faces.values():
        assert abs(face.pose[STILL].mean("frame")).max() < 10


def test_the_lower_lip_follows_the_jaw_and_the_pose_does_not(faces):
    for side in PAIR:
        face, head = faces["talking", side]
        assert np.corrcoef(head.jaw, face.landmarks[:, 40, 1])[0, 1] >= 0.9
        error = np.diff(face.pose.sel(angle="pitch") - head.pose[:, 0])
        assert abs(np.polyfit(np.diff(head.jaw), error, 1)[0]) * head.jaw.max() < 0.3


def test_turning_does_not_move_the_landmarks_of_a_rigid_face(faces):
    for side in PAIR:
        face, _ = faces["rigid", side]
        assert np.sqrt(face.landmarks.var("frame").mean()) < 0.004


def test_landmarks_are_in_the_usual_order(faces):
    x, y, z = faces["rigid", "left"][0].landmarks[0].values.T
    assert (np.diff(x[:10]) > 0).all() and (np.diff(x[14:19]) > 0).all() and (np.diff(x[31:38]) > 0).all()
    assert x[19] < x[22] < 0 < x[25] < x[28]
    # Down the middle: brow, bridge, tip and base of the nose, the upper lip, and the lower.
    assert (np.diff(y[[4, 10, 13, 16, 34, 44, 40]]) > 0).all()
    assert z.argmin() in (12, 13)


def test_there_is_no_dead_band(tmp_path):
    wave = np.sin(2 * np.pi * 3 * np.arange(120) / 30)
    gains = []
    for degrees in 0.25, 2:
        render_video(tmp_path / "nod.mp4", [Head(np.outer(degrees * wave, [1, 0, 0]))], face_width=100)
        person = track_rendered(tmp_path / "nod.mp4", SOLO).sel(spouse="solo")
        gains.append(np.polyfit(degrees * np.sin(6 * np.pi * person.time), person.pose[:, 0], 1)[0])
    assert gains[0] == pytest.approx(gains[1], rel=0.1)


def test_frames_without_the_face_are_missing(tmp_path):
    person = track_rendered(clip(tmp_path / "clip.mp4", leave=slice(70, None)), SOLO).sel(spouse="solo")
    assert person.time[-1] == pytest.approx(89 / 30)
    for name in "motion", "pose", "landmarks", "confidence", "box":
        assert person[name][1:70].notnull().all()
        assert person[name][70:].isnull().all()


def test_a_video_with_no_face_is_refused_by_name(tmp_path):
    path = clip(tmp_path / "clip.mp4", leave=slice(None))
    assert count_people(path) == 0
    with pytest.raises(InputError, match=r'No face was found in "clip\.mp4"'):
        track_rendered(path, SOLO)


@pytest.mark.parametrize("count", [1, 2])
def test_people_are_counted(tmp_path, count):
    assert count_people(clip(tmp_path / "clip.mp4", count)) == count


def test_threads_give_the_same_result(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        xr.testing.assert_identical(*pool.map(track_rendered, [clip(tmp_path / "clip.mp4")] * 2, [SOLO] * 2))


@pytest.mark.parametrize(
    ("people", "tracker", "message"),
    [
        ({"a": "middle"}, "mesh", "position of \"a\" is 'middle'"),
        ({"a": "left", "b": "left"}, "mesh", "position of their own"),
        (SOLO, "dlib", 'no tracker "dlib"'),
    ],
)
def test_wrong_arguments_are_explained(people, tracker, message):
    with pytest.raises(InputError, match=message):
        track("unread.mp4", people, tracker=tracker)
