"""Print the figures of docs/tracking.md and docs/face.md: python benchmarks/face_accuracy.py [PART ...]"""

from __future__ import annotations

import sys

import numpy as np
import pandas as pd
import xarray as xr
from harness import SHARED
from scipy.signal import find_peaks
from tracking_accuracy import FAMILIES, PAIR, SOLO, rms

from hmstore import ops, readers
from hmstore.tracking import track

DATA = SHARED / "data"
UPPER_LIDS, LOWER_LIDS = [20, 21, 26, 27], [24, 23, 30, 29]
#: A blink is a dip of this prominence in the lids' gap over its median.
PROMINENCE = 0.3
#: The tags are rounded to so many seconds.
ROUNDING = 0.001
#: A person counts if they have a pose in so many frames.
FEWEST_FRAMES = 60


def people(*patterns: str, positions: dict = PAIR, **options: float) -> dict[str, xr.Dataset]:
    tracks = {
        video.stem: track(video, positions, **options)
        for name in patterns
        for video in sorted(DATA.glob(name))
    }
    return {f"{name} {who}": result.sel(spouse=who) for name, result in tracks.items() for who in positions}


def blinks() -> pd.DataFrame:
    """Dips in the lids' gap against the tagged blinks, by person and by the clip's kind."""
    rows = {}
    for video, tags in pd.read_csv(DATA / "blinks" / "blinks.csv").groupby("video"):
        person = (
            track(DATA / "blinks" / video, SOLO)
            .sel(spouse="solo")
            .dropna("frame", subset=["landmarks"], how="all")
        )
        points = person.landmarks.values
        gap = np.nanmean(np.linalg.norm(points[:, UPPER_LIDS] - points[:, LOWER_LIDS], axis=-1), axis=1)
        dips = person.time.values[find_peaks(-gap / np.median(gap), prominence=PROMINENCE)[0]]
        hits = sum(
            ((start - ROUNDING <= dips) & (dips <= end + ROUNDING)).any() for _, start, end in tags.values
        )
        rows[tuple(video.removesuffix(".avi").split("_"))] = len(tags), len(dips), hits
    clips = pd.DataFrame(rows, ["tagged", "found", "hits"]).T
    table = pd.concat([*(clips.groupby(level=n).sum() for n in (0, 1)), clips.sum().to_frame("all").T])
    return table.assign(F1=2 * table.hits / (table.tagged + table.found))


def detected() -> pd.Series:
    """`ops.blinks` against the tagged blinks, each of which can be found once."""
    tagged = found = hits = 0
    for video, tags in pd.read_csv(DATA / "blinks" / "blinks.csv").groupby("video"):
        landmarks = ops.resample(track(DATA / "blinks" / video, SOLO).landmarks, fps=30)
        numbers = ops.segments(ops.blinks(landmarks) == 1).sel(spouse="solo").set_index(frame="time")
        met = {int(numbers.loc[start - ROUNDING : end + ROUNDING].max()) for _, start, end in tags.values}
        tagged, found, hits = tagged + len(tags), found + int(numbers.max()) + 1, hits + len(met - {-1})
    return pd.Series({"tagged": tagged, "found": found, "hits": hits, "F1": 2 * hits / (tagged + found)})


def features() -> pd.DataFrame:
    """The correlation of each of `ops.expression`'s features with an action unit, in OpenFace's files."""
    rows = {}
    for name in "video2", "demo", "head_test":
        person = readers.read(DATA / "tables" / "openface" / f"{name}.csv", SOLO).sel(spouse="solo")
        units = person.action_units.sel(action_unit=["AU45_r", "AU25_r", "AU12_r", "AU01_r"])
        named = ops.expression(person.landmarks)
        rows[name] = xr.corr(named, named.copy(data=units.values), "frame").to_series()
    return pd.DataFrame(rows)


def _distances(person: xr.Dataset) -> xr.DataArray:
    """Each landmark's distance from its mean place."""
    return np.sqrt(np.square(person.landmarks - person.landmarks.mean("frame")).sum("space", skipna=False))


def _speeds(person: xr.Dataset) -> xr.DataArray:
    return abs(_distances(person).diff("frame") / person.time.diff("frame"))


def still() -> pd.DataFrame:
    """The landmarks of faces that turn with no expression (truth, side) or little (sensor)."""
    faces = people("truth/[ab].mp4", "side/*.mp4", fov=0) | people("sensor/*.mp*", positions=SOLO)
    rows = {
        name: {
            "SD": rms(person.landmarks.std("frame")),
            "RMS velocity": rms(_speeds(person)),
            "asymmetry in movement": ops.asymmetry(person.landmarks).sel(when="movement").item(),
            "hidden": person.landmarks.dropna("frame", how="all").isnull().mean().item(),
        }
        for name, person in faces.items()
    }
    return pd.DataFrame(rows).T


def families() -> pd.DataFrame:
    """How the landmarks go with yaw within a person, over the people of the family recordings."""
    rows = []
    for result in (track(video, PAIR) for video in FAMILIES):
        for person in (result.sel(spouse=side) for side in PAIR):
            yaw = person.pose.sel(angle="yaw")
            if yaw.count() >= FEWEST_FRAMES:
                rows.append(_with_yaw(person, yaw))
    return pd.DataFrame(rows).agg(["mean", "std"]).T


def _with_yaw(person: xr.Dataset, yaw: xr.DataArray) -> dict[str, float]:
    seen = person.landmarks.where(person.landmarks.count("frame") >= FEWEST_FRAMES)
    figures = {
        "share of variance that yaw explains": (xr.corr(seen, yaw, "frame") ** 2).mean(),
        "r of displacement with yaw's": xr.corr(_distances(person).mean("landmark"), abs(yaw - yaw.mean())),
        "r of speed with absolute yaw": xr.corr(_speeds(person).mean("landmark"), abs(yaw[1:])),
        "hidden": person.landmarks[yaw.notnull()].isnull().mean(),
    }
    return {name: figure.item() for name, figure in figures.items()}


if __name__ == "__main__":
    for part in blinks, detected, features, still, families:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(part.__doc__, part().round(4).to_string(), "", sep="\n", flush=True)
