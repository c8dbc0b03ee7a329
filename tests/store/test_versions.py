import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from stores import events, intervals, peak, same

import hmstore as hm

OTHER_SIDE = """
import sys
import hmstore as hm
given, made = hm.open(sys.argv[1]), hm.create(sys.argv[2])
made.write(given.dataset().drop_vars("peak")).apply(abs, "pose", name="size")
given.apply(abs, "motion", name="size")
given.remove("c", confirm=True)
"""


def test_stores_pass_both_ways_between_pythons_and_icechunks(store, data, tmp_path, need):
    other = os.environ.get("HMSTORE_TEST_OTHER_PYTHON")
    need(other, "HMSTORE_TEST_OTHER_PYTHON names no second Python with hmstore")
    store.apply(peak, "pose")
    subprocess.run([other, "-c", OTHER_SIDE, store.location, "made.hm"], cwd=tmp_path, check=True)
    made = hm.open(tmp_path / "made.hm")
    same(made["size"], abs(data.pose))
    same(store["size"], abs(data.motion[:2]))
    same(store["peak"], peak(data.pose[:2]))
    assert made.write(data.assign(pose=-data.pose)).verify() == store.verify() == []


def fill(store):
    """What format1.zip holds."""
    frames = np.arange(40)
    values = np.broadcast_to(frames[:, None] * [1, 2, 3], (2, 2, 40, 3))
    coords = {"session": ["b", "a"], "spouse": ["wife", "husband"]}
    variables = {
        "pose": (("session", "spouse", "frame", "angle"), values),
        "group": ("session", ["g1", "g2"]),
    }
    store.write(xr.Dataset(variables, coords), events=events(("a", "play", 0, 1)), origins={"a": {"n": 1}})
    store.tag("first").exclude(intervals(("a", "wife", 0, 0.5)))
    store.apply(hm.ops.rms, "pose")
    return store.save_models({"model": xr.Dataset({"weights": ("column", [0.5, 2])})})


def test_a_store_of_format_1_keeps_opening(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path / "old.hm")
    old, new = hm.open(tmp_path / "old.hm"), fill(hm.create(tmp_path / "new.hm"))
    assert old.verify() == []
    as_left = hm.open(old.location, version=old.version)
    assert hm.refresh(old) == ["rms"]
    xr.testing.assert_allclose(old.dataset(), new.dataset())
    xr.testing.assert_identical(old.model("model"), new.model("model"))
    assert old.events.equals(new.events)
    assert old.origins() == new.origins()
    assert hm.open(old.location, version="first")["pose"].count() == 2 * 2 * 40 * 3
    velocity = as_left["rms"].sel(derivative="velocity")
    assert velocity.values == pytest.approx(np.tile([30, 60, 90], (2, 2, 1)))
