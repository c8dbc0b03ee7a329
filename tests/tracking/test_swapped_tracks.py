"""A swap gives back what the mesh tracker makes of two rendered people when it has their names right."""

import numpy as np
import pytest
from exchanging import Exchanging
from mesh_scenes import Actor, stage
from scipy.spatial.transform import Rotation

import hmstore as hm
from hmstore import tracking


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    stage(folder / "v.mp4", Actor("ada", 150, size=1.15), Actor("ben", 560, y=250, size=0.7))
    (folder / "recordings.csv").write_text("session,spouse,file,position\ns,a,v.mp4,left\ns,b,v.mp4,right\n")
    return folder, Exchanging()


def turns(pose):
    return Rotation.from_euler("XYZ", pose * [-1, 1, 1], degrees=True)


def right_and_swapped(folder, tracker, stretch, tmp_path, monkeypatch, **options):
    monkeypatch.setattr(tracking, "track", tracker)
    tracker.stretch, tracker.is_wrong = stretch, False
    right = hm.ingest(folder, tmp_path / "right.hm", workers=1, **options)
    tracker.is_wrong = True
    store = hm.ingest(folder, tmp_path / "wrong.hm", workers=1, **options)
    swap = {"session": "s", "kind": "swapped", "spouse": "a", "other": "b"}
    store.mark(swap | {"start": stretch[0], "end": stretch[1]})
    return right, store


@pytest.mark.parametrize(("stretch", "fov"), [((3, 5.6), 65), ((1, 8.6), 65), ((5, 20), 65), ((1, 8.6), 0)])
def test_each_person_is_in_their_own_width_zero_and_shape(scene, tmp_path, monkeypatch, stretch, fov):
    right, store = right_and_swapped(*scene, stretch, tmp_path, monkeypatch, fov=fov)
    served, expected = (
        {name: each[name].values[0] for name in ("motion", "pose", "landmarks")} for each in (store, right)
    )
    np.testing.assert_allclose(store["face_width"], right["face_width"], rtol=0.001)
    np.testing.assert_allclose(served["motion"], expected["motion"], rtol=0.001, atol=1e-5)
    seen = np.isfinite(expected["pose"]).all(axis=2)
    errors = turns(served["pose"][seen]).inv() * turns(expected["pose"][seen])
    assert np.degrees(errors.magnitude()).max() < 1
    assert np.sqrt(np.nanmean((served["landmarks"] - expected["landmarks"]) ** 2)) < 0.008


def test_a_long_tracks_sightings_are_kept_in_runs_that_give_its_width(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("hmstore.tracking.mesh.tracker._KEPT_SIGHTINGS", 8)
    right, store = right_and_swapped(*scene, (3, 5.6), tmp_path, monkeypatch)
    assert [len(shot["sightings"]) for shot in store.origins()["s"]["shots"]] == [8, 8]
    np.testing.assert_allclose(store["face_width"], right["face_width"], rtol=0.005)


def test_a_real_face_that_comes_near_has_its_width_and_no_new_jump(shared, tmp_path, monkeypatch):
    video = next((shared / "data" / "families").glob("6c6MZQ.joke3.rep3.*"))
    (tmp_path / "recordings.csv").write_text(
        f"session,spouse,file,position\ns,a,{video},left\ns,b,{video},right\n"
    )
    time = [frame.time for frame in tracking.video.frames(video)]
    stores = right_and_swapped(tmp_path, Exchanging(), (time[60], time[150]), tmp_path, monkeypatch, fps=30)
    np.testing.assert_allclose(*(store["face_width"] for store in stores), rtol=0.001)
    right, swapped = (hm.analyses.quality(store)["jumps"].sum() for store in stores)
    assert swapped <= right
