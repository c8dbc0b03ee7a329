"""The mesh tracker against the videos of ../shared: other portraits with known motion, and real people."""

import numpy as np
import pandas as pd
import pytest
from encoding import decoded, encode
from known_motion import PAIR, SOLO, track_rendered

from hmstore.errors import InputError
from hmstore.ops import resample
from hmstore.tracking import count_people, track
from hmstore.tracking.mesh.networks import Networks
from hmstore.tracking.video import frames

ANGLES = ["pitch", "yaw", "roll"]


@pytest.fixture(scope="module")
def faces(shared):
    """For each of the six rendered faces, its track and the truth."""
    pairs = {}
    for video in "abc":
        result = track_rendered(shared / "data" / "truth" / f"{video}.mp4", PAIR)
        for side, truth in pd.read_csv(shared / "data" / "truth" / f"{video}.csv").groupby("side"):
            pairs[video, side] = result.sel(spouse=side), truth
    return pairs


def test_pose_meets_its_targets(faces, score):
    mean = pd.DataFrame(
        [score(face.pose.values, truth[ANGLES].values) for face, truth in faces.values()]
    ).mean()
    assert mean.velocity_error <= 2.4
    assert mean.still_velocity <= 0.5
    assert 0.92 <= mean.nod_gain <= 1.08
    assert mean.angle_error <= 0.7
    assert mean.coverage >= 0.97


def test_motion_box_and_width_are_those_of_the_face(faces):
    for face, truth in faces.values():
        centre = truth[["x_px", "y_px"]].values + np.array([352 * (face.spouse.item() == "right"), 0])
        for steps, motion in zip(np.diff(centre, axis=0).T * 30 / 100, face.motion.values[1:].T, strict=True):
            assert np.corrcoef(steps, motion)[0, 1] >= 0.98
            assert 0.9 <= np.polyfit(steps, motion, 1)[0] <= 1.1
        assert face.face_width.item() == pytest.approx(100, rel=0.04)
        np.testing.assert_allclose(face.box, np.hstack([centre - 75, centre + 75]), atol=8)


def test_frontal_portraits_read_as_frontal(faces):
    at_rest = np.array([face.pose[:100].mean("frame") for face, _ in faces.values()])
    assert abs(at_rest).max() < 10
    assert abs(at_rest.mean(axis=0)).max() < 3


def test_the_lower_lip_follows_the_jaw_and_the_pose_does_not(faces):
    for side in PAIR:
        face, truth = faces["c", side]
        clear = ~truth.frame.between(450, 509).values
        assert np.corrcoef(truth.jaw_px[clear], face.landmarks[clear, 40, 1])[0, 1] >= 0.9
        error = np.diff(face.pose.sel(angle="pitch") - truth.pitch.values)
        assert abs(np.polyfit(np.diff(truth.jaw_px), error, 1)[0]) * truth.jaw_px.max() < 0.3


def test_turning_does_not_move_the_landmarks_of_a_rigid_face(faces):
    for (video, _), (face, _) in faces.items():
        assert video == "c" or np.sqrt(face.landmarks.var("frame").mean()) < 0.004


def test_landmarks_are_in_the_usual_order(faces):
    x, y, z = faces["a", "left"][0].landmarks[0].values.T
    assert (np.diff(x[:10]) > 0).all() and (np.diff(x[14:19]) > 0).all() and (np.diff(x[31:38]) > 0).all()
    assert x[19] < x[22] < 0 < x[25] < x[28]
    # Down the middle: brow, bridge, tip and base of the nose, the upper lip, and the lower.
    assert (np.diff(y[[4, 10, 13, 16, 34, 44, 40]]) > 0).all()
    assert z.argmin() in (12, 13)


def test_a_mirrored_copy_of_a_real_recording_gives_the_mirrored_motion(shared, tmp_path):
    video = shared / "data" / "families" / "2UWdXP.joke5.rep2.take1.ThatsNotACat_h265.mp4"
    original = track(video, PAIR)
    pictures = (np.roll(picture[:, ::-1], 3, axis=0) for picture in decoded(video))
    mirrored = track(encode(tmp_path / "mirrored.mp4", pictures, times=original.time.values), PAIR)
    error = original.motion.values - mirrored.motion.values[::-1] * [-1, 1]
    assert np.isfinite(error).mean() > 0.85
    assert np.sqrt(np.nanmean(error**2) / np.nanmean(original.motion**2)) < 0.3


def test_a_lamp_is_not_taken_for_the_child_who_is_out_of_view(shared):
    result = track(shared / "data" / "families" / "6c6MZQ.joke5.rep3.take1.TearingPaper_h265.mp4", PAIR)
    assert result.motion.sel(spouse="left").notnull().mean() > 0.8
    assert result.box.sel(spouse="right").isnull().all()


def test_frames_without_the_face_are_missing(shared):
    person = track(shared / "data" / "clips" / "face_then_none.mov", SOLO).sel(spouse="solo")
    for name in "motion", "pose", "landmarks", "confidence", "box":
        assert person[name][1:70].notnull().all()
        assert person[name][73:].isnull().all()


def test_a_video_with_no_face_is_refused_by_name(shared):
    with pytest.raises(InputError, match=r'No face was found in "no_face\.mp4"'):
        track(shared / "data" / "clips" / "no_face.mp4", SOLO)


@pytest.mark.parametrize(("video", "count"), [("clips/no_face", 0), ("clips/one_face", 1), ("truth/a", 2)])
def test_people_are_counted(shared, video, count):
    assert count_people(shared / "data" / f"{video}.mp4") == count


def test_the_families_are_covered(shared):
    both, posed = [], []
    for path in sorted((shared / "data" / "families").glob("*.mp4")):
        stored = resample(track(path, PAIR)[["motion", "pose"]], fps=30)
        both += stored.motion.notnull().all(["spouse", "axis"]).values.tolist()
        posed += stored.pose.notnull().all("angle").mean("spouse").values.tolist()
    assert np.mean(both) >= 0.85
    assert np.mean(posed) >= 0.75


def test_the_body_network_knows_a_head_from_the_wall_beside_it(shared):
    path = shared / "data" / "families" / "6c6MZQ.joke5.rep3.take1.TearingPaper_h265.mp4"
    boxes, body = track(path, PAIR).box.sel(spouse="left").values, Networks().body
    on_head, on_wall = [], []
    for frame, box in list(zip(frames(path), boxes, strict=True))[20::20]:
        centre, width = (box[:2] + box[2:]) / 2, (box[2] - box[0]) / 1.5
        for hits, place in (on_head, centre), (on_wall, np.array([500.0, 150])):
            head = body(frame, place, width, 0)
            hits.append(head is not None and np.hypot(*(head - place)) < 0.6 * width)
    assert np.mean(on_head) > 0.5
    assert not any(on_wall)
