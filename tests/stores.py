"""Small datasets and plain operators for the tests of the store."""

import numpy as np
import pandas as pd
import xarray as xr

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
