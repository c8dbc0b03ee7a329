"""What any tracker says of a head that it followed without a break, and of the video around it."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.identity.appearance import Appearance
from hmstore.tracking.identity.cuts import JOLT, Cuts
from hmstore.tracking.video import Frame

Source = TypeVar("Source")

#: The seconds that a run's last frame lasts.
_FRAME = 0.03
#: Liveliness is measured in about so many seconds of a run.
_SAMPLED_SECONDS = 200
#: Two things happen at once if within so many seconds, or within so many frames.
_AT_ONCE, _FRAMES_AT_ONCE = 0.5, 3
#: The share of a run for which something else lasts.
_LASTING = 0.5


@dataclass(frozen=True, eq=False)
class Run(Generic[Source]):
    """`source` is the tracker's own record. Lengths are in luma pixels."""

    source: Source
    #: The number of its first frame, and each frame's time.
    frame: int
    time: Array
    #: For each sighting: its time, and its x, y and face width.
    sighted: Array
    places: Array
    appearance: Appearance
    #: How often it was seen as surely a face, and as a person's rather than a toy's, and how much evidence
    #: there is of any kind.
    sure: int
    human: int
    evidence: int
    #: For some of its seconds: how far it shifts, and how far it turns or changes, in face widths.
    life: Array
    #: For each frame: a step that a mirror reverses, and one that it keeps.
    sideways: Array
    downward: Array
    #: The sines of its yaws, as far as they are known.
    yaws: Array

    @functools.cached_property
    def start(self) -> float:
        return float(self.time[0])

    @functools.cached_property
    def end(self) -> float:
        return float(self.time[-1])

    @property
    def stop(self) -> int:
        return self.frame + len(self.time)

    @property
    def seconds(self) -> float:
        return self.end - self.start + _FRAME

    @property
    def first(self) -> Array:
        return np.asarray(self.places[0])

    @property
    def last(self) -> Array:
        return np.asarray(self.places[-1])

    @functools.cached_property
    def seat(self) -> Array:
        return np.asarray(np.median(self.places, axis=0))


def sampled_seconds(time: Array) -> list[slice]:
    """The frames of the seconds in which a run's `life` is measured."""
    edges = [0, *(np.flatnonzero(np.diff(time // 1)) + 1), len(time)]
    seconds = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
    return seconds[:: len(seconds) // _SAMPLED_SECONDS + 1]


def spread(steps: Array) -> Array:
    """How far something strays that takes these steps. Frames are the first axis, and directions the last."""
    return np.asarray(np.linalg.norm(np.nancumsum(steps, axis=0, dtype=float).std(axis=0), axis=-1))


class Setting:
    """A video: its frames' times, its size, its cuts, and everyone's runs."""

    def __init__(self, path: Path, frame: Frame, time: list[float], cuts: Cuts, runs: list[Run[Any]]) -> None:
        self.path, self.time = path, time
        #: The picture's width and height in luma pixels, and the displayed pixels in each.
        self.size, self.scale = frame.display.reduced, frame.scale
        starts, ends = np.array([(run.start, run.end) for run in runs]).reshape(-1, 2).T
        #: The runs that begin at a cut, and those that end at one.
        self.cut_in = {run for run in runs if len(cuts.among(*_about(run.frame), run.first))}
        self.cut_out = {run for run in runs if len(cuts.among(*_about(run.stop), run.last))}
        #: Those that end at what may be one.
        self.jolted = {run for run in runs if len(cuts.among(*_about(run.stop), run.last, ratio=JOLT))}
        #: Those that end when another does, and those with nobody else in view.
        self.end_together: set[Run[Any]] = set()
        self.alone: set[Run[Any]] = set()
        self.scenery = {run: cuts.scenery(run.frame, run.stop) for run in runs}
        sure = np.array([run.sure > 0 for run in runs], bool)
        for number, run in enumerate(runs):
            shared = np.minimum(ends, run.end) - np.maximum(starts, run.start)
            shared[number] = 0
            # What was never surely a face is company only if it lasts.
            others = shared > np.where(sure, 0, _LASTING * run.seconds)
            if (others & (abs(ends - run.end) < _AT_ONCE)).any():
                self.end_together.add(run)
            if not (others & (shared > _AT_ONCE)).any():
                self.alone.add(run)


def _about(frame: int) -> tuple[int, int]:
    return frame - _FRAMES_AT_ONCE, frame + _FRAMES_AT_ONCE + 1
