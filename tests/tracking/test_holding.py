"""Holding a head: before it is found, at any exposure, at the picture's edge, and while it shows no face."""

import contextlib
import math

import cv2
import numpy as np
import pytest
import xarray as xr
from encoding import encode
from hypothesis import given
from hypothesis import strategies as st
from known_motion import HUNDRED_PIXELS, SOLO, free_head, rms, slope, track_rendered, with_noise

import hmstore as hm
from hmstore import parallel
from hmstore.catalogs.demo_video import pictures
from hmstore.errors import InputError
from hmstore.tracking import video
from hmstore.tracking.mesh import exposure, networks, tracker
from hmstore.tracking.mesh.flow import Step
from hmstore.tracking.mesh.trail import Trail

FPS = 15
TIME = np.arange(10 * FPS) / FPS
HEAD = free_head(4, TIME)


@pytest.fixture(scope="module")
def shots():
    return [p[..., ::-1] for p in pictures([HEAD], face_width=HUNDRED_PIXELS, panel=(224, 300))]


@pytest.fixture(scope="module")
def film(shots, tmp_path_factory):
    return encode(tmp_path_factory.mktemp("holding") / "a.mp4", with_noise(shots), times=TIME)


@pytest.fixture(scope="module")
def clear(film):
    return follow(film)


def follow(path):
    return track_rendered(path, SOLO).sel(spouse="solo")


def hide(monkeypatch, network, start, end):
    """Make a network see no face between two times."""
    real = network.__call__

    def blind(self, frame, *arguments, **options):
        seen = real(self, frame, *arguments, **options)
        if not start <= abs(frame.time) < end:
            return seen
        return (seen[0], -10.0) if network is networks.Mesher else []

    monkeypatch.setattr(network, "__call__", blind)


def assert_same_movement(person, clear, frames, names=("motion", "pose")):
    for name in names:
        ours, true = (hm.ops.velocity(p[name]).values[frames] for p in (person, clear))
        assert np.isfinite(ours).all()
        assert slope(ours.ravel(), true.ravel()) == pytest.approx(1, abs=0.1)
        assert rms(ours - true) < 0.25 * rms(true)


def test_a_head_is_followed_back_from_where_it_was_found(film, clear, monkeypatch):
    hide(monkeypatch, networks.Detector, 0, 4)
    person = follow(film)
    assert_same_movement(person, clear, slice(1, 4 * FPS))
    assert abs(person.box - clear.box).max() < 8
    assert rms((person.landmarks - clear.landmarks).values) < 0.01


def test_flow_carries_the_pose_between_two_meshes_but_not_the_landmarks(film, clear, monkeypatch):
    hide(monkeypatch, networks.Mesher, 2, 7)
    person, hidden = follow(film), slice(3 * FPS, 7 * FPS)
    assert_same_movement(person, clear, hidden)
    assert abs(person.pose - clear.pose)[hidden].max() < 3
    assert person.landmarks[hidden].isnull().all()


def test_with_no_mesh_ahead_the_pose_is_carried_only_briefly(film, monkeypatch):
    hide(monkeypatch, networks.Mesher, 3, math.inf)
    person = follow(film)
    assert person.motion[1:].notnull().all()
    assert person.pose[: 4 * FPS].notnull().all()
    assert person.pose[5 * FPS + 1 :].isnull().all()


@pytest.mark.parametrize("has_body", [True, False])
def test_a_head_with_no_face_is_held_for_as_long_as_it_has_a_body(film, clear, monkeypatch, has_body):
    for network in networks.Mesher, networks.Detector:
        hide(monkeypatch, network, 2, math.inf)

    def body(_self, frame, *_):
        box = clear.box.values[round(frame.time * FPS)]
        return (box[:2] + box[2:]) / 2 if has_body else None

    monkeypatch.setattr(networks.HeadFinder, "__call__", body)
    person = follow(film)
    if has_body:
        assert_same_movement(person, clear, slice(1, None), ["motion"])
    else:
        assert person.box[8 * FPS :].isnull().all()


@pytest.mark.parametrize("light", [0.2, 1.8])
def test_a_dark_or_washed_out_copy_has_the_same_movement(shots, clear, tmp_path, light):
    lit = (cv2.convertScaleAbs(picture, alpha=light) for picture in with_noise(shots))
    assert_same_movement(follow(encode(tmp_path / "a.mp4", lit, times=TIME)), clear, slice(1, None))


def test_a_head_that_the_edge_cuts_in_half_is_followed(shots, clear, tmp_path):
    half = (picture[:, :118] for picture in with_noise(shots))
    wide = (np.pad(picture, [(0, 0), (282, 0), (0, 0)], "edge") for picture in half)
    person = follow(encode(tmp_path / "a.mp4", wide, times=TIME))
    assert person.motion.notnull().mean() > 0.8
    ours, true = ((p.motion * p.face_width).values.ravel() for p in (person, clear))
    assert slope(ours[np.isfinite(ours)], true[np.isfinite(ours)]) == pytest.approx(1, abs=0.15)


@given(st.floats(0.2, 1))
def test_retouching_undoes_a_change_of_exposure(light):
    grey = np.random.default_rng(0).integers(80, 240, (48, 48))
    retouched = np.zeros((2, 48, 48, 3), "f4")
    for out, level in zip(retouched, (1, light), strict=True):
        exposure.as_skin(np.rint(grey * level).astype("u1"), out)
    assert abs(retouched[0] - retouched[1]).mean() < 0.03


def trail_along(places, time, start):
    trail = Trail(start, time[0])
    trail.add_sighting(places[0], 50, None)
    for n in range(1, len(time)):
        step = Step(places[n] - places[n - 1], np.zeros(3), 0, 1, 1, np.zeros((49, 2)), True, False)
        trail.add_step(time[n], step, np.zeros(3))
        if n % 3 == 0:
            trail.add_sighting(places[n], 50, None)
    return trail


@given(st.integers(0, 2**16), st.integers(0, 11))
def test_a_trail_joined_from_both_directions_leads_through_its_own_sightings(seed, found):
    places, time = np.random.default_rng(seed).normal(size=(12, 2)).cumsum(axis=0), np.arange(12.0)
    whole = trail_along(places[found::-1], -time[found::-1], 100 + found).reversed()
    whole.extend(trail_along(places[found:], time[found:], 100 + found))
    assert (whole.start, whole.steps["time"].tolist()) == (100, time.tolist())
    np.testing.assert_allclose(whole.steps["shift"][1:], np.diff(places, axis=0), atol=1e-5)
    np.testing.assert_allclose(whole.sightings["centre"], places[whole.sightings["at"]], atol=1e-5)
    assert (np.diff(whole.sightings["at"]) > 0).all()


def test_decoding_on_a_second_core_gives_the_same_result(film, clear, monkeypatch):
    monkeypatch.setattr(parallel, "has_spare_core", lambda: True)
    monkeypatch.setattr(tracker, "_WORTH_A_THREAD", 0)
    xr.testing.assert_identical(follow(film), clear)


def test_a_fault_in_the_decoding_thread_reaches_the_caller(film):
    def failing():
        yield from video.frames(film)
        raise InputError("truncated")

    with contextlib.closing(video.read_ahead(failing(), threaded=True)) as frames, pytest.raises(InputError):
        list(frames)


def test_one_worker_means_one_core():
    with parallel.using(workers=1):
        assert not parallel.has_spare_core()


@pytest.mark.parametrize(
    ("sway", "stir", "stuck"), [(0.01, 40, True), (0.01, 0, False), (1, 40, False)], ids=str
)
def test_patches_that_stand_dead_still_in_a_stirring_face_are_on_the_background(sway, stir, stuck):
    trail, rng = Trail(0, 0), np.random.default_rng(0)
    for time in TIME[1:20]:
        # One key frame changes every pixel of a head that does keep still.
        change = 2 + stir * rng.random() + 50 * (time == TIME[17])
        step = Step(rng.normal(0, sway, 2), np.zeros(3), 0, 1, change, np.zeros((49, 2)), True, False)
        trail.add_step(time, step, np.zeros(3))
    assert trail.is_stuck(100) == stuck
