"""The passes over the frames. Each reduces one recording at a time, which keeps memory small.

They call the operators' kernels, since at this size labelling each step would take longer than the step.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.analyses.infants import series, valence
from hmstore.analyses.infants.design import Design
from hmstore.ops import dynamics, kinematics
from hmstore.ops.components import Components, moments
from hmstore.schema import Array

#: A recording's dynamics need this many seconds of valid, selected frames.
MIN_SELECTED = 0.5
COMPONENTS = 3

#: A recording's session and task.
Key = tuple[str, int]


@dataclass(frozen=True)
class Reading:
    """What the passes need to know. `centres` holds each protocol's mean face for each usable recording."""

    names: list[str]
    fps: float
    usable: set[Key]
    centres: dict[Key, dict[str, Array]]
    neutral: float
    smooth: float | None

    @property
    def kind(self) -> int:
        return kinematics.STEP if self.names[0] == "motion" else kinematics.POSITION

    def head(self, arrays: tuple[xr.DataArray, ...]) -> Array:
        """(angle, frame)"""
        return self._values(arrays[0]).T

    def faces(self, arrays: tuple[xr.DataArray, ...], key: Key, *protocols: str) -> dict[str, Array]:
        """By protocol, each point's distance from its mean position, as (point, frame)."""
        if key not in self.centres:
            return {}
        points = self._values(arrays[1]).swapaxes(0, 1)
        return {name: kinematics.distances(points, self.centres[key][name]) for name in protocols}

    def ratings(self, arrays: tuple[xr.DataArray, ...]) -> Array | None:
        """(frame, rater), counted from the neutral rating."""
        return arrays[-1].values[0, 0] - self.neutral if "ratings" in self.names else None

    def _values(self, signal: xr.DataArray) -> Array:
        values: Array = (dynamics.smooth(signal, window=self.smooth) if self.smooth else signal).values[0, 0]
        return values


@dataclass
class Summary:
    """One recording. `head` and `face` hold each protocol's RMS, as (angle or point, derivative)."""

    columns: dict[str, float] = field(default_factory=dict)
    rated: valence.Rated | None = None
    head: dict[str, Array] = field(default_factory=dict)
    face: dict[str, Array] = field(default_factory=dict)
    moments: Array | None = None


def plan(design: Design, *, neutral: float, smooth: float | None) -> Reading:
    """Find out which variables there are to read, and each infant's mean face."""
    table, store = design.recordings, design.person
    keys = list(zip(table["session"], map(design.levels.index, table["condition"]), strict=True))
    usable = {key for key, enough in zip(keys, table["usable"], strict=True) if enough}
    centres: dict[Key, dict[str, Array]] = {}
    if "landmarks" in store:
        sums = dict(zip(keys, design.map(_face_sums, "landmarks"), strict=True))
        for rows in table.groupby("infant").indices.values():
            if own := {keys[n]: sums[keys[n]] for n in rows if keys[n] in usable and sums[keys[n]][1].any()}:
                centres |= dict.fromkeys(own, _mean_face(own))
    rated = "ratings" in store and any(view.coverage("ratings").any() for view in design.tasks.values())
    names = [design.head, *["landmarks"] * bool(centres), *["ratings"] * rated]
    return Reading(names, store.fps, usable, centres, neutral, smooth)


def summarise(design: Design, reading: Reading) -> list[Summary]:
    people = design.person.people().droplevel("spouse").loc[design.recordings["session"]]
    bins = people["rating_bin"].to_dict() if "rating_bin" in people else {}
    step = valence.map_step(people["n_frames"].max())
    return design.map(_summary, *reading.names, reading=reading, bins=bins, step=step)


def fit_face(summaries: list[Summary]) -> Components | None:
    """The components of the points' displacement, over every usable frame of every infant."""
    sums = sum(summary.moments for summary in summaries if summary.moments is not None)
    if not isinstance(sums, np.ndarray) or sums[0, 0] <= COMPONENTS:
        return None
    labels = xr.DataArray(schema.LABELS["landmark"], dims="landmark")
    return Components.from_moments(sums, labels, [], n=COMPONENTS)


def relate(design: Design, reading: Reading, face: Components | None, shifts: int) -> list[series.Fits]:
    return design.map(_fits, *reading.names, reading=reading, face=face, shifts=shifts)


def _face_sums(landmarks: xr.DataArray, *, task: int) -> Array:
    """The sum and the count of each coordinate."""
    return np.stack(kinematics.totals(np.moveaxis(landmarks.values[0, 0], 0, -1)))


def _mean_face(sums: dict[Key, Array]) -> dict[str, Array]:
    """By default the tasks weigh alike: pooling frames draws the mean toward the better tracked one."""
    tasks = np.zeros((2, *next(iter(sums.values())).shape))
    for (_, task), values in sums.items():
        tasks[task] += values
    total, count = tasks.swapaxes(0, 1)
    with np.errstate(invalid="ignore"):
        alike = np.nansum(total / count, axis=0) / np.count_nonzero(count, axis=0)
        return {"default": alike, "paper": total.sum(axis=0) / count.sum(axis=0)}


def _summary(
    *arrays: xr.DataArray, task: int, reading: Reading, bins: dict[str, float], step: int
) -> Summary:
    key, summary, selected = (_session(arrays), task), Summary(), np.ones(arrays[0].sizes["frame"], bool)
    if (ratings := reading.ratings(arrays)) is not None:
        intended = valence.mean_rating(ratings) * (-1 if task else 1)
        summary.rated = valence.rated(ratings, bins.get(key[0], np.nan) * reading.fps, step)
        summary.columns, selected = valence.shares(intended, task), intended > 0
    if key not in reading.usable:
        return summary
    head, faces = reading.head(arrays), reading.faces(arrays, key, *dynamics.PROTOCOLS)
    tracked = np.isfinite(head).all(axis=0)
    runs = kinematics.number_runs(selected & tracked)
    if ratings is not None:
        summary.columns["rated"] = np.count_nonzero(tracked & ~np.isnan(intended)) / max(tracked.sum(), 1)
    seconds, count = np.count_nonzero(runs >= 0) / reading.fps, runs.max() + 1
    summary.columns |= {"seconds": seconds, "segments": count, "segment_length": seconds / (count or np.nan)}
    if faces:
        summary.moments = moments(faces["default"].T)
    if seconds >= MIN_SELECTED:
        rms = partial(kinematics.rms, mask=selected, fps=reading.fps)
        summary.head = {name: rms(head, kind=reading.kind, protocol=name) for name in dynamics.PROTOCOLS}
        summary.face = {
            name: rms(face, kind=kinematics.CENTRED, protocol=name) for name, face in faces.items()
        }
    return summary


def _fits(
    *arrays: xr.DataArray, task: int, reading: Reading, face: Components | None, shifts: int
) -> series.Fits:
    key = (_session(arrays), task)
    if key not in reading.usable:
        return series.Fits({}, {})
    displacement = partial(kinematics.displacement, reading.head(arrays), fps=reading.fps, kind=reading.kind)
    heads = {name: displacement(protocol=name).T for name in dynamics.PROTOCOLS}
    faces, ratings = reading.faces(arrays, key, "default"), reading.ratings(arrays)
    scores = face.scores(faces["default"].T) if face and faces else None
    return series.fit(heads, scores, None if ratings is None else valence.mean_rating(ratings), shifts)


def _session(arrays: tuple[xr.DataArray, ...]) -> str:
    return str(arrays[0].indexes["session"][0])
