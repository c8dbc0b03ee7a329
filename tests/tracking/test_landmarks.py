"""The mesh tracker's landmarks, on rendered faces and against geometry."""

import cv2
import numpy as np
import pytest
from encoding import encode
from hypothesis import given
from hypothesis import strategies as st
from known_motion import HUNDRED_PIXELS, SOLO, free_head, rms, speech, track_rendered, with_noise
from scipy.spatial.transform import Rotation

from hmstore.catalogs.demo_video import Head, pictures, render_video
from hmstore.tracking.mesh import expression, face, networks, view

TIME = np.arange(120) / 30
PANEL = (240, 272)
SHUT = [20, 21, 22, 70, 71]


def tracked(folder, head):
    render_video(folder / "face.mp4", [head], face_width=HUNDRED_PIXELS, panel=PANEL)
    return track_rendered(folder / "face.mp4", SOLO).sel(spouse="solo")


def turned(yaw):
    return np.outer(yaw + np.sin(3 * TIME), [0, 1, 0])


def in_pixels(person, values, true):
    """The slope of values in face widths against a movement in the renderer's unit."""
    known = true[np.rint(person.time.values * 30).astype(int)]
    return np.polyfit(known * HUNDRED_PIXELS, values * person.face_width, 1)[0]


def yawed(degrees):
    return Rotation.from_euler("y", np.reshape(degrees, (-1, 1)), degrees=True).as_matrix()


def blinking(path, *, eyes, roll=0, light=1.0):
    """A face whose `eyes` are painted shut in the frames SHUT."""
    (portrait,) = pictures([Head(np.zeros((1, 3)))], face_width=166, panel=(400, 450))
    shut = portrait.copy()
    for eye in eyes:
        centre = [(156, 238), (240, 234)][eye]
        skin = portrait[centre[1] + 28, centre[0]].tolist()
        cv2.ellipse(shut, centre, (16, 9), 0, 0, 360, [0.85 * value for value in skin], -1, cv2.LINE_AA)
        cv2.ellipse(shut, (centre[0], centre[1] + 1), (15, 4), 0, 0, 180, (50, 30, 25), 2, cv2.LINE_AA)
    turns = (cv2.getRotationMatrix2D((200, 270), roll + np.sin(n / 5), 1) for n in range(90))
    frames = (cv2.warpAffine(shut if n in SHUT else portrait, to, (400, 450)) for n, to in enumerate(turns))
    video = encode(path, with_noise(cv2.convertScaleAbs(frame[..., ::-1], alpha=light) for frame in frames))
    person = track_rendered(video, SOLO).sel(spouse="solo")
    y = person.landmarks.values[..., 1]
    gaps = (y[:, [[24, 23], [29, 30]]] - y[:, [[20, 21], [27, 26]]]).mean(axis=2)
    return person, gaps / np.nanmedian(gaps, axis=0), np.isin(np.rint(person.time * 30), SHUT)


@pytest.mark.parametrize("options", [{}, {"roll": 30}, {"light": 0.4}])
def test_a_blink_closes_the_lids_in_its_own_frames_and_leaves_the_pose(tmp_path, options):
    person, gaps, shut = blinking(tmp_path / "blink.mp4", eyes=[0, 1], **options)
    assert gaps[shut].max() < 0.7
    assert gaps[~shut].min() > 0.85
    assert abs(np.diff(person.pose.sel(angle=["pitch", "yaw"]), axis=0)[np.diff(shut)]).max() < 0.3


@pytest.mark.parametrize("eye", [0, 1])
def test_a_wink_closes_one_eye(tmp_path, eye):
    _, gaps, shut = blinking(tmp_path / "wink.mp4", eyes=[eye])
    assert gaps[shut, eye].max() < 0.7
    assert gaps[:, 1 - eye].min() > 0.85


def test_a_blink_is_seen_after_a_first_mesh_that_missed_the_eyes(tmp_path, monkeypatch):
    mesh = networks.Mesher.__call__

    def too_low_at_first(self, frame, window, **options):
        points, odds = mesh(self, frame, window, **options)
        if frame.time == 0:
            points[:, 1] += 28
        return points, odds

    monkeypatch.setattr(networks.Mesher, "__call__", too_low_at_first)
    person, gaps, shut = blinking(tmp_path / "blink.mp4", eyes=[0, 1])
    late = person.time.values > 1.5
    assert gaps[late & shut].max() < 0.7
    assert gaps[late & ~shut].min() > 0.85


def test_the_eye_network_rests_while_the_eyes_do(tmp_path, monkeypatch):
    readings, read = [], networks.LidGauge.__call__
    monkeypatch.setattr(networks.LidGauge, "__call__", lambda *a, **k: readings.append(1) or read(*a, **k))
    assert tracked(tmp_path, free_head(0, TIME)).landmarks.notnull().all()
    assert 2 <= len(readings) < len(TIME) / 5


@pytest.mark.parametrize("yaw", [0, 20, -20])
def test_the_lower_lip_drops_as_far_as_the_jaw_from_any_side(tmp_path, yaw):
    jaw = speech(np.random.default_rng(1), TIME)
    person = tracked(tmp_path, Head(turned(yaw), jaw=jaw))
    assert in_pixels(person, person.landmarks[:, 40, 1], jaw) == pytest.approx(1, abs=0.1)
    assert abs(in_pixels(person, person.landmarks[:, 34, 1], jaw)) < 0.1


def test_a_smile_is_as_wide_from_the_side_and_while_turning(tmp_path):
    smile, widening = 0.03 * (1 - np.cos(3.5 * TIME)), []
    for pose in turned(0), turned(20), turned(300 * smile):
        person = tracked(tmp_path, Head(pose, smile=smile))
        widening.append(in_pixels(person, person.landmarks[:, 37, 0] - person.landmarks[:, 31, 0], smile))
    assert widening[0] > 0.8
    assert widening[1:] == pytest.approx([widening[0]] * 2, rel=0.2)


def test_a_rigid_face_keeps_its_landmarks_through_a_wide_turn(tmp_path):
    person = tracked(tmp_path, Head(turned(20 * np.sin(1.6 * TIME))))
    assert person.landmarks.notnull().all()
    assert rms(person.landmarks.std("frame")) < 0.004


def test_a_long_recording_is_worked_in_parts_with_the_same_result(tmp_path, monkeypatch):
    head = free_head(2, TIME, talking=True)
    whole = tracked(tmp_path, head).landmarks
    monkeypatch.setattr(expression, "_AT_ONCE", 1000)
    np.testing.assert_allclose(tracked(tmp_path, head).landmarks, whole, atol=1e-5)


@given(st.floats(-25, 25), st.floats(-30, 30), st.floats(-180, 180))
def test_nothing_is_hidden_near_the_front_at_any_roll(yaw, pitch, roll):
    assert not view.hidden(Rotation.from_euler("ZXY", [[roll, pitch, yaw]], degrees=True).as_matrix()).any()


def test_a_turn_hides_only_the_side_that_goes_away():
    rotation = yawed(50)
    assert (rotation[0] @ [-1, 0, 0])[2] > 0
    (hidden,), (mirrored,) = view.hidden(rotation), view.hidden(yawed(-50))
    assert hidden[[0, 14, *range(19, 25), 31]].all()
    assert not hidden[[*range(5, 14), *range(25, 31), *range(34, 41)]].any()
    assert (mirrored == hidden[face.MIRROR]).all()


def test_a_point_at_the_edge_of_view_does_not_flicker():
    wobble = view.HIDDEN_BEYOND[31] + np.sin(np.arange(50))
    hidden = view.hidden(yawed(np.r_[0, wobble, 0]))[:, 31]
    assert hidden.tolist() == [False, *[True] * 50, False]


@given(st.floats(-30, 30), st.floats(-20, 20), st.floats(-180, 180), st.floats(0, 2 * np.pi))
def test_a_move_on_the_skin_is_recovered_from_its_picture(yaw, pitch, roll, direction):
    rotation = Rotation.from_euler("ZXY", [[roll, pitch, yaw]], degrees=True).as_matrix()
    move = np.array([np.cos(direction), np.sin(direction)])
    on_skin = np.column_stack([np.tile(move, (49, 1)), move[0] * view.SLOPE])
    recovered = view.frontal((on_skin @ rotation[0, :2].T)[None], rotation)[0]
    well_seen = view.facing(rotation)[0] > 0.8
    assert well_seen.any()
    assert abs(recovered[well_seen] - move).max() < 0.1


def test_the_landmarks_tables_are_alike_on_both_sides():
    assert (face.MIRROR[face.MIRROR] == np.arange(49)).all()
    assert (
        np.sort(face.MIRROR[face.NEIGHBOURS], axis=0) == np.sort(face.NEIGHBOURS[:, face.MIRROR], 0)
    ).all()


def test_landmarks_beyond_the_pictures_edge_are_missing(tmp_path):
    # The mouth lies 30 pixels below the centre of the head, which rests 163 pixels down.
    whole = pictures([free_head(0, TIME)], face_width=HUNDRED_PIXELS, panel=PANEL)
    path = encode(tmp_path / "a.mp4", (picture[:176, :, ::-1] for picture in whole))
    seen = track_rendered(path, SOLO).landmarks.sel(spouse="solo", space="y").notnull()
    assert seen[:, :10].mean() > 0.8 and not seen[:, 40].any()
