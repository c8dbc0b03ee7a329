"""The passes over the frames. Each reduces one recording at a time, so that memory does not grow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses.infants import series, valence
from hmstore.analyses.infants.design import Design
from hmstore.ops import components, dynamics
from hmstore.schema import Array

#: A recording's dynamics need this many seconds of valid, selected frames.
MIN_SELECTED = 0.5
COMPONENTS = 3


@dataclass(frozen=True)
class Reading:
    """What the passes need to know. `centres` holds each protocol's mean face for each usable recording."""

    names: list[str]
    usable: set[tuple[str, int]]
    centres: dict[tuple[str, int], dict[str, Array]]
    neutral: float
    smooth: float | None

    def recording(self, arrays: tuple[xr.DataArray, ...], task: int) -> Recording:
        key = (arrays[0]["session"].item(), task)
        own = {array.name: array.isel(session=0, spouse=0, drop=True) for array in arrays}
        head, points = (_smoothed(own.get(name), self.smooth) for name in (self.names[0], "landmarks"))
        return Recording(head, points, self.centres.get(key, {}), own.get("ratings"), key in self.usable)


@dataclass(frozen=True)
class Recording:
    head: xr.DataArray
    points: xr.DataArray
    centres: dict[str, Array]
    ratings: xr.DataArray | None
    usable: bool

    def face(self, protocol: str) -> xr.DataArray:
        """Each point's distance from its mean position."""
        return dynamics.position(
            self.points, xr.DataArray(self.centres[protocol], dims=("landmark", "space"))
        )[0]


@dataclass
class Summary:
    """One recording. `head` and `face` hold each protocol's RMS, as (angle or point, derivative)."""

    columns: dict[str, float]
    rated: valence.Rated | None
    head: dict[str, Array]
    face: dict[str, Array]
    moments: Array | None = None


def plan(design: Design, *, neutral: float, smooth: float | None) -> Reading:
    """Find out which variables there are to read, and each infant's mean face."""
    table = design.recordings
    keys = list(zip(table["session"], map(design.levels.index, table["condition"]), strict=True))
    usable = {key for key, enough in zip(keys, table["usable"], strict=True) if enough}
    centres = {}
    if "landmarks" in design.person:
        sums = dict(zip(keys, design.map(_face_sums, "landmarks"), strict=True))
        for rows in table.groupby("infant").indices.values():
            own = [keys[row] for row in rows if keys[row] in usable and sums[keys[row]][1].any()]
            if own:
                centres |= dict.fromkeys(own, _mean_face([(key[1], sums[key]) for key in own]))
    rated = "ratings" in design.person and any(
        v.coverage("ratings").values.any() for v in design.tasks.values()
    )
    names = [design.head, *["landmarks"] * bool(centres), *["ratings"] * rated]
    return Reading(names, usable, centres, neutral, smooth)


def summarise(design: Design, reading: Reading) -> list[Summary]:
    people = design.person.people().droplevel("spouse").loc[design.recordings["session"]]
    bins = people["rating_bin"].to_dict() if "rating_bin" in people else {}
    step = valence.map_step(people["n_frames"].max())
    return design.map(_summary, *reading.names, reading=reading, bins=bins, step=step)


def fit_face(summaries: list[Summary]) -> components.Components | None:
    """The components of the points' displacement, over every usable frame of every infant."""
    sums = sum(summary.moments for summary in summaries if summary.moments is not None)
    if not isinstance(sums, np.ndarray) or sums[0, 0] <= COMPONENTS:
        return None
    labels = xr.DataArray(schema.LABELS["landmark"], dims="landmark")
    return components.Components.from_moments(sums, labels, [], n=COMPONENTS)


def relate(
    design: Design, reading: Reading, face: components.Components | None, shifts: int
) -> list[series.Fits]:
    return design.map(_fits, *reading.names, reading=reading, face=face, shifts=shifts)


def _smoothed(signal: Any, window: float | None) -> Any:
    return signal if signal is None or window is None else ops.smooth(signal, window=window)


def _face_sums(landmarks: xr.DataArray, *, task: int) -> Array:
    """The sum and the count of each coordinate."""
    count = np.count_nonzero(np.isfinite(landmarks.values[0, 0]), axis=0)
    return np.stack([np.nan_to_num(dynamics.mean_position(landmarks).values[0, 0]) * count, count])


def _mean_face(sums: list[tuple[int, Array]]) -> dict[str, Array]:
    """The paper pools frames, which draws the mean toward the better tracked task. By default tasks weigh alike."""
    tasks = np.array([sum(values for task, values in sums if task == level) for level in dict(sums)])
    total, count = tasks[:, 0], tasks[:, 1]
    with np.errstate(invalid="ignore"):
        alike = np.nansum(total / count, axis=0) / np.count_nonzero(count, axis=0)
        return {"default": alike, "paper": total.sum(axis=0) / count.sum(axis=0)}


def _summary(
    *arrays: xr.DataArray, task: int, reading: Reading, bins: dict[str, float], step: int
) -> Summary:
    if arrays[0].sizes["frame"] < 2:
        return Summary({}, None, {}, {})
    recording, mask = reading.recording(arrays, task), None
    summary, fps = Summary({}, None, {}, {}), schema.frame_rate(arrays[0])
    if recording.ratings is not None:
        length = bins.get(arrays[0]["session"].item(), np.nan) * fps
        signed = (valence.mean_rating(recording.ratings.values) - reading.neutral) * (1 - 2 * task)
        summary.rated = valence.rated(recording.ratings.values - reading.neutral, length, step)
        summary.columns = valence.shares(signed, task)
        mask = xr.DataArray(signed > 0, dims="frame")
    if not recording.usable:
        return summary
    runs = ops.segments(recording.head, mask).values
    seconds, count = np.count_nonzero(runs >= 0) / fps, runs.max() + 1
    summary.columns |= {"seconds": seconds, "segments": count, "segment_length": seconds / (count or np.nan)}
    faces = {protocol: recording.face(protocol) for protocol in recording.centres}
    if faces:
        summary.moments = components.moments(faces["default"].values)
    if seconds >= MIN_SELECTED:
        summary.head = {p: ops.rms(recording.head, mask, protocol=p).values for p in dynamics.PROTOCOLS}
        summary.face = {p: ops.rms(face, mask, 0.0, protocol=p).values for p, face in faces.items()}
    return summary


def _fits(
    *arrays: xr.DataArray, task: int, reading: Reading, face: components.Components | None, shifts: int
) -> series.Fits:
    if (arrays[0]["session"].item(), task) not in reading.usable or arrays[0].sizes["frame"] < 2:
        return series.Fits({}, {})
    recording = reading.recording(arrays, task)
    heads = {p: ops.displacement(recording.head, protocol=p).values for p in dynamics.PROTOCOLS}
    scores = face.series(recording.face("default")).values if face and recording.centres else None
    rating = None if recording.ratings is None else valence.mean_rating(recording.ratings.values)
    return series.fit(heads, scores, rating, shifts)
