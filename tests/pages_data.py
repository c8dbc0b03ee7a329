"""Stores and videos whose faults are known, for the tests of quality, the report and the review."""

import av
import numpy as np
import xarray as xr

import hmstore as hm
from hmstore import schema

FPS = 30
SPOUSES = ["wife", "husband"]


def tracks(seconds=10, seed=0):
    """Two heads, 60 px wide and 160 px apart, that sway smoothly. Arrays are on (spouse, frame, ...)."""
    time = np.arange(seconds * FPS) / FPS
    phase = np.random.default_rng(seed).uniform(0, 6, (2, 1, 3))
    pose = 8 * np.sin(2 * np.pi * time[:, None] * [1.0, 0.4, 0.2] + phase)
    centre = np.array([[[80, 120]], [[240, 120]]]) + pose[..., :2]
    motion = np.gradient(centre, axis=1) * FPS / 60
    return {"motion": motion, "pose": pose, "box": np.concatenate([centre - 45, centre + 45], axis=2)}


def session(name, values, **columns):
    frames = next(iter(values.values())).shape[1]
    recording = schema.recording(np.arange(frames) / FPS, SPOUSES, **values).expand_dims(session=[name])
    return recording.assign({key: xr.DataArray([value], dims="session") for key, value in columns.items()})


def store_of(path, *sessions):
    store = hm.create(path, fps=FPS)
    for one in sessions:
        store.write(one)
    return store


def grey_video(path, levels, *, fps=FPS, size=(320, 240), codec="mpeg4"):
    """A video whose frames have these grey levels, so that a picture tells its own time."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, {"qmax": "2"})
        stream.width, stream.height = size
        for level in levels:
            picture = np.full((size[1], size[0], 3), level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


def origin(*files):
    """A session's origin, from (spouses, file, offset)."""
    listed = [(spouse, file, offset) for spouses, file, offset in files for spouse in spouses]
    return {"recordings": [{"spouse": s, "file": str(f), "offset": o, "video": True} for s, f, o in listed]}
