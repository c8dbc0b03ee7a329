"""Small datasets and plain operators for the tests of the store."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import hmstore as hm

FPS = 30


def sessions(names=("b", "a", "c"), lengths=(90, 150, 120), *, spouses=("wife", "husband"), seed=0):
    """Random `motion` and `pose`, padded with NaN, with a column per session and one per person."""
    rng, count, frames = np.random.default_rng(seed), len(names), max(lengths)
    inside = (np.arange(frames) < np.array(lengths)[:, None])[:, None, :, None]

    def signal(dim, width):
        values = np.where(inside, rng.normal(size=(count, len(spouses), frames, width)), np.nan)
        return ("session", "spouse", "frame", dim), values.astype("float32")

    return xr.Dataset(
        {
            "motion": signal("axis", 2),
            "pose": signal("angle", 3),
            "n_frames": ("session", list(lengths)),
            "condition": ("session", [["play", "toy"][n % 2] for n in range(count)]),
            "age": (("session", "spouse"), 30 + np.arange(count * len(spouses)).reshape(count, -1)),
        },
        coords={
            "session": list(names),
            "spouse": list(spouses),
            "axis": ["x", "y"],
            "angle": ["pitch", "yaw", "roll"],
            "time": ("frame", np.arange(frames) / FPS),
        },
    )


def intervals(*rows, columns=("session", "spouse", "start", "end")):
    return pd.DataFrame(rows, columns=list(columns))


def events(*rows):
    return intervals(*rows, columns=("session", "label", "start", "end"))


def peak(signal):
    return abs(signal).max("frame")


def same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected))


def environment():
    """For a process that must import these helpers, and the same hmstore as the tests do."""
    folders = [Path(__file__).parent, Path(hm.__file__).parents[1]]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)], env=environment(), text=True, **options
    )


def check_four_writers(path):
    code = """
import sys
import hmstore as hm
from stores import sessions
store = hm.open(sys.argv[1])
for n in range(int(sys.argv[2]), 100, 4):
    store.write(sessions([f"s{n}"], [10 + n], seed=n))
"""
    store = hm.create(path)
    assert [writer.wait() for writer in [python(code, path, n) for n in range(4)]] == [0] * 4
    assert len(store.history()) == 101
    motion = store["motion"].load()
    for n in range(100):
        same(motion.sel(session=f"s{n}")[:, : 10 + n], sessions([f"s{n}"], [10 + n], seed=n).motion[0])


def check_compacting_beside_writers(path):
    code = """
import sys
import hmstore as hm
from hmstore import parallel
from stores import sessions
store = hm.open(sys.argv[1])
for n in range(6):
    store.write(sessions([f"{sys.argv[2]}{n % 3}"], [3000], seed=n))
    with parallel.using(workers=1):
        store.apply(abs, "pose", name="size")
"""
    store = hm.create(path).write(sessions()).tag("paper")
    writers = [python(code, path, name) for name in "xy"]
    compactions = 0
    # Each makes the writers start again, so compacting without end would starve them.
    while compactions < 6 and any(writer.poll() is None for writer in writers):
        compactions += bool(store.compact(confirm=True))
        time.sleep(0.2)
    assert [writer.wait() for writer in writers] == [0, 0] and compactions > 1
    assert store.verify() == hm.open(path, version="paper").verify() == []
    same(store["size"], abs(store["pose"]))
    for n in range(3, 6):
        same(store["pose"].sel(session=f"y{n % 3}"), sessions(["y"], [3000], seed=n).pose[0])
