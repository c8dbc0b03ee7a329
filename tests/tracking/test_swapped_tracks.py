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


@pytest.mark.parametrize("stretch", [(3, 5.6), (1, 8.6), (5, 20)])
def test_each_person_is_in_their_own_width_zero_and_shape(scene, tmp_path, monkeypatch, stretch):
    folder, tracker = scene
    monkeypatch.setattr(tracking, "track", tracker)
    tracker.stretch, tracker.is_wrong = stretch, False
    right = hm.ingest(folder, tmp_path / "right.hm", workers=1, fov=65)
    tracker.is_wrong = True
    store = hm.ingest(folder, tmp_path / "wrong.hm", workers=1, fov=65)
    swap = {"session": "s", "kind": "swapped", "spouse": "a", "other": "b"}
    store.mark(swap | {"start": stretch[0], "end": stretch[1]})
    kept = store["motion"].notnull().all("axis").values
    assert kept.mean() > 0.85
    served, expected = (
        {name: each[name].values[kept] for name in ("motion", "pose", "landmarks")} for each in (store, right)
    )
    np.testing.assert_allclose(store["face_width"], right["face_width"], rtol=0.005)
    np.testing.assert_allclose(served["motion"], expected["motion"], rtol=0.005, atol=0.002)
    assert np.degrees((turns(served["pose"]).inv() * turns(expected["pose"])).magnitude()).max() < 1
    assert np.sqrt(np.nanmean((served["landmarks"] - expected["landmarks"]) ** 2)) < 0.008
