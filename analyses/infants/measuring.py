"""The two passes over the frames. Each holds one infant's landmarks at a time, which keeps memory small."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import xarray as xr

from hmstore import ops, parallel, schema
from hmstore.analyses.infants import time_series, valence
from hmstore.analyses.infants.design import TaskDesign
from hmstore.ops import PROTOCOLS, Components
from hmstore.schema import Array

#: A recording's dynamics need this many seconds of valid, selected frames.
MIN_SELECTED = 0.5
COMPONENTS = 3
#: A point that is seen in less than this share of a face's frames is measured by its mirror image.
MIN_SEEN = 0.5
_MIRROR = ops.mirror_images(schema.LABELS["landmark"])
_REFLECTION = np.array([-1, 1, 1])
_MAP_COLUMNS = 600
#: Every operator would align these, at a cost that shows over so many short calls.
_UNUSED_LABELS = [*schema.PERSON, "frame", "landmark", "space"]


@dataclass(frozen=True)
class Recording:
    """One task in one session, with its variables unread. `task` is 0 if positive and 1 if negative."""

    task: int
    usable: bool
    #: The length of the raters' bins in seconds, or NaN.
    rating_bin: float
    variables: dict[str, xr.DataArray]


@dataclass(frozen=True)
class Reading:
    """How a recording's variables are read."""

    head_name: str
    rated: bool
    fps: float
    neutral: float
    smooth: float | None

    @classmethod
    def of(cls, design: TaskDesign, *, neutral: float, smooth: float | None) -> Self:
        views = [task.store for task in design.tasks.values()]
        rated = any("ratings" in view and view.coverage("ratings").any() for view in views)
        return cls(design.head, rated, design.person.fps, neutral, smooth)

    def heads(self, recording: Recording) -> dict[str, xr.DataArray]:
        """For each protocol (angle, frame), with each angle's frames side by side in memory."""
        stored = recording.variables[self.head_name]
        head = stored.T.copy(deep=False, data=np.ascontiguousarray(stored.to_numpy().T))
        return {protocol: self._smoothed(head, protocol) for protocol in PROTOCOLS}

    def points(self, recording: Recording) -> xr.DataArray | None:
        """(frame, landmark, space)"""
        if not recording.usable or "landmarks" not in recording.variables:
            return None
        stored = recording.variables["landmarks"]
        return self._smoothed(stored.copy(deep=False, data=stored.to_numpy()))

    def ratings(self, recording: Recording) -> Array | None:
        """(frame, rater), counted from the neutral rating."""
        return recording.variables["ratings"].to_numpy() - self.neutral if self.rated else None

    def _smoothed(self, signal: xr.DataArray, protocol: str = "default") -> xr.DataArray:
        return ops.smooth(signal, window=self.smooth, protocol=protocol) if self.smooth else signal


@dataclass
class Summary:
    """One recording. `head` and `face` hold each protocol's RMS, as (angle or point, derivative)."""

    recording: Recording
    columns: dict[str, float] = field(default_factory=dict)
    rated: valence.Rated | None = None
    head: dict[str, Array] = field(default_factory=dict)
    face: dict[str, Array] = field(default_factory=dict)
    #: The infant's mean face, and the `moments` of the points' distances from it.
    centre: xr.DataArray | None = None
    moments: Array | None = None
    #: Whether some points are missing in frames that have others.
    hidden: bool = False
    #: For the second pass: each protocol's signal of the head, and the mean rating.
    signals: dict[str, xr.DataArray] = field(default_factory=dict)
    rating: Array | None = None


def summarise(design: TaskDesign, reading: Reading) -> list[Summary]:
    """A summary of each recording, in the design's order."""
    design.person.check_workers()
    recordings, infants = _recordings(design), list(design.recordings.groupby("infant").indices.values())
    step = math.ceil(max(len(one.variables[design.head]) for one in recordings) / _MAP_COLUMNS)
    items = [[recordings[row] for row in rows] for rows in infants]
    results = parallel.run(partial(_infant, reading, step), items, progress="Measuring")
    summaries = [summary for own in results for summary in own]
    return [summaries[place] for place in np.argsort(np.concatenate(infants))]


def fit_face(summaries: list[Summary]) -> Components | None:
    """The components of the points' displacement, over every usable frame of every infant."""
    sums = sum(summary.moments for summary in summaries if summary.moments is not None)
    if not isinstance(sums, np.ndarray) or sums[0].max() <= COMPONENTS:
        return None
    labels = xr.DataArray(schema.LABELS["landmark"], dims="landmark")
    return Components.from_moments(sums, labels, [], n=COMPONENTS)


def relate(
    reading: Reading, summaries: list[Summary], face: Components | None, shifts: dict[str, int]
) -> list[time_series.Fits]:
    return parallel.run(partial(_fits, reading, face, shifts), summaries, progress="Fitting")


def _recordings(design: TaskDesign) -> list[Recording]:
    found: list[Recording] = []
    for task, view in enumerate(cohort.store for cohort in design.tasks.values()):
        names = [name for name in (design.head, "landmarks", "ratings") if name in view]
        arrays = {name: view[name].drop_vars(_UNUSED_LABELS, errors="ignore") for name in names}
        people = view.people().droplevel("spouse").reindex(view.sessions, columns=["n_frames", "rating_bin"])
        for row, (frames, length) in enumerate(people.to_numpy(float)):
            # A session with no recording takes missing frames from the padding, to have a frame rate.
            own = {name: array[row, 0, : max(int(frames), 2)] for name, array in arrays.items()}
            found.append(Recording(task, design.recordings["usable"].iloc[len(found)], length, own))
    return found


def _infant(reading: Reading, step: int, recordings: list[Recording]) -> list[Summary]:
    points = [reading.points(recording) for recording in recordings]
    sums = [np.zeros((2, len(_MIRROR), 3)) if own is None else ops.totals(own).values for own in points]
    centres = _mean_face([recording.task for recording in recordings], sums)
    summaries = []
    for recording, own, (_, count) in zip(recordings, points, sums, strict=True):
        summary, faces = Summary(recording), {}
        if own is not None and count.any():
            faces = {protocol: ops.displacement(own, centre=centre) for protocol, centre in centres.items()}
            summary.centre, summary.moments = centres["default"], Components.moments(faces["default"])
            summary.hidden = bool(count.min() < count.max())
        _measure(summary, reading, faces, step)
        summaries.append(summary)
    return summaries


def _mean_face(tasks: list[int], sums: list[Array]) -> dict[str, xr.DataArray]:
    """By default the tasks weigh alike: pooling frames draws the mean toward the better tracked one."""
    total, count = np.zeros((2, 2, *sums[0].shape[1:]))
    for task, own in zip(tasks, sums, strict=True):
        total[task] += own[0]
        count[task] += own[1]
    with np.errstate(invalid="ignore"):
        places = _task_means(total / count, count)
        known = np.isfinite(places)
        weights = {"default": known, "paper": known * count.max(axis=(1, 2), keepdims=True)}
        means = {name: np.nansum(own * places, axis=0) / own.sum(axis=0) for name, own in weights.items()}
    return {name: xr.DataArray(mean, dims=("landmark", "space")) for name, mean in means.items()}


def _task_means(means: Array, count: Array) -> Array:
    """On (task, point, space). A point that one task hides moves between the tasks as its mirror image does.

    Centred on the other task alone, it would seem to stray less there.
    """
    seen = np.where(count >= MIN_SEEN * count.max(axis=(1, 2), keepdims=True), means, np.nan)
    mirrored = seen[::-1] + (seen - seen[::-1])[:, _MIRROR] * _REFLECTION
    return np.where(np.isnan(seen) & np.isfinite(mirrored), mirrored, means)


def _unhidden(rms: Array, seen: Array) -> Array:
    """On (point, derivative), with the mirror image's values for points `seen` in too few frames."""
    rare = (seen < MIN_SEEN * seen.max()) & (seen < seen[_MIRROR])
    better = rare[:, None] & np.isfinite(rms[_MIRROR])
    return np.where(better | np.isnan(rms), rms[_MIRROR], rms)


def _measure(summary: Summary, reading: Reading, faces: dict[str, xr.DataArray], step: int) -> None:
    recording = summary.recording
    heads, ratings = reading.heads(recording), reading.ratings(recording)
    tracked = np.isfinite(heads["default"].values).all(axis=0)
    selected = np.ones_like(tracked)
    if ratings is not None:
        summary.rating = valence.mean_rating(ratings)
        intended = -summary.rating if recording.task else summary.rating
        summary.rated = valence.rated(ratings, recording.rating_bin * reading.fps, step)
        summary.columns, selected = valence.shares(intended, recording.task), intended > 0
        summary.columns["rated"] = np.count_nonzero(tracked & ~np.isnan(intended)) / max(tracked.sum(), 1)
    if not recording.usable:
        return
    summary.signals = heads
    runs = ops.segments(xr.DataArray(selected & tracked, dims="frame")).values
    seconds, count = np.count_nonzero(runs >= 0) / reading.fps, runs.max() + 1
    summary.columns |= {"seconds": seconds, "segments": count, "segment_length": seconds / (count or np.nan)}
    if seconds >= MIN_SELECTED:
        summary.columns["span"] = (np.ptp(np.flatnonzero(runs >= 0)) + 1) / reading.fps
        mask = xr.DataArray(selected, dims="frame")
        summary.head = {name: ops.rms(head, mask, protocol=name).values for name, head in heads.items()}
        summary.face = {
            name: ops.rms(face, mask, centre=0, protocol=name).values for name, face in faces.items()
        }
        if summary.hidden:
            seen = np.isfinite(faces["default"].values[selected]).sum(axis=0)
            summary.face = {name: _unhidden(rms, seen) for name, rms in summary.face.items()}


def _fits(
    reading: Reading, face: Components | None, shifts: dict[str, int], summary: Summary
) -> time_series.Fits:
    if not summary.signals or not (face or reading.rated):
        return time_series.Fits({}, {})
    heads = {
        name: ops.displacement(head, protocol=name).values.astype(float, order="C")
        for name, head in summary.signals.items()
    }
    scores = None
    if face and summary.centre is not None and (points := reading.points(summary.recording)) is not None:
        scores = np.ascontiguousarray(face.series(ops.displacement(points, centre=summary.centre)).values.T)
    return time_series.fit(heads, scores, summary.rating, shifts)
