"""Heads that nod and shake at known times, and a detector whose events are known exactly."""

import numpy as np
import pandas as pd
import xarray as xr

import hmstore as hm

FPS = 30
PEOPLE = ["parent", "child"]
#: Each planted gesture has so many cycles, at this frequency and amplitude.
CYCLES, HERTZ, DEGREES = 3, 2.0, 4.0
#: `marked` takes a roll of this size for a nod, and of its negative for a shake.
MARK = 50


def angles(seconds, nods=(), shakes=(), *, seed=0):
    time = np.arange(round(seconds * FPS)) / FPS
    pose = np.random.default_rng(seed).normal(0, 0.02, (len(time), 3))
    for axis, starts in enumerate([nods, shakes]):
        for start in starts:
            inside = (time >= start) & (time < start + CYCLES / HERTZ)
            pose[inside, axis] += DEGREES * np.sin(2 * np.pi * HERTZ * (time[inside] - start))
    return pose


def dataset(poses, **columns):
    """From each session's (person, frame, angle)."""
    lengths = [len(people[0]) for people in poses.values()]
    values = np.full((len(poses), len(PEOPLE), max(lengths), 3), np.nan, "float32")
    for n, people in enumerate(poses.values()):
        values[n, :, : lengths[n]] = people
    columns = {name: ("session", own) for name, own in (columns | {"n_frames": lengths}).items()}
    coords = {"session": list(poses), "spouse": PEOPLE, "angle": ["pitch", "yaw", "roll"]}
    return xr.Dataset(
        {"pose": (("session", "spouse", "frame", "angle"), values), **columns},
        coords | {"time": ("frame", np.arange(max(lengths)) / FPS)},
    )


def marks(seconds, nods=(), shakes=()):
    """A pose in which `marked` finds exactly these (start, end)."""
    pose = angles(seconds)
    for sign, spans in ((1, nods), (-1, shakes)):
        for start, end in spans:
            pose[round(start * FPS) : round(end * FPS), 2] = sign * MARK
    return pose


def marked(pose):
    roll = pose.sel(angle="roll", drop=True)
    found = xr.concat([roll > MARK / 2, roll < -MARK / 2], pd.Index(["nod", "shake"], name="gesture"))
    return hm.schema.GESTURES.label(found.where(roll.notnull()).transpose(..., "gesture"))


def closed(pose):
    return hm.schema.BLINKS.label(marked(pose).sel(gesture="shake", drop=True))


def coded(*rows):
    return pd.DataFrame(rows, columns=["session", "spouse", "label", "start", "end"])


def rows(table, *columns):
    return [tuple(row) for row in table[list(columns)].round(3).to_numpy().tolist()]
