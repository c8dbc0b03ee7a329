"""Xiao et al.'s tracker: the mean step of the corners that stay inside a Haar cascade's face."""

from __future__ import annotations

import itertools
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from hmstore import ops, schema
from hmstore.schema import Array
from hmstore.tracking import video
from hmstore.tracking.corners.cascade import DETECTIONS_AS_PROOF, LOOK_EVERY, SQUARE, Cascade
from hmstore.tracking.corners.corner_tracks import Tracks
from hmstore.tracking.identity.appearance import Appearance
from hmstore.tracking.identity.company import Company
from hmstore.tracking.identity.cuts import Cuts
from hmstore.tracking.identity.naming import Chosen
from hmstore.tracking.identity.runs import Run, Setting, sampled_seconds, spread
from hmstore.tracking.recording.cadence import Cadence
from hmstore.tracking.recording.camera import Camera
from hmstore.tracking.video import Pyramid

_OUTPUT = (schema.MOTION, schema.BOX, schema.FACE_WIDTH, schema.PERSON_FPS, schema.CAMERA_MOVED)
#: The cascade finds a real face in this share of its looks or more, and a pattern on a shirt in fewer.
_FOUND_SHARE = 0.5


class Stretch(NamedTuple):
    """Frames that one square's tracks join, and those of them in which it was detected."""

    tracks: Tracks
    frames: slice
    detections: list[int]

    @property
    def steps(self) -> Array:
        """The kept tracks' mean step into each frame. None leads into the first."""
        sums = self.tracks.sums[self.frames][1:]
        return np.vstack([np.full(2, np.nan), sums[:, :2] / np.where(sums[:, 2:3] > 0, sums[:, 2:3], np.nan)])


def observe(path: Path, expected: int, until: float) -> Company[Stretch]:
    cascade, cuts = Cascade(expected), Cuts()
    time: list[float] = []
    everyone: list[Tracks] = []
    before = None
    with closing(video.frames(path)) as decoded:
        for frame in cuts.noting(itertools.takewhile(lambda frame: frame.time <= until, decoded)):
            time.append(frame.time)
            after = Pyramid(frame)
            for face, tracks in zip(cascade.faces, everyone, strict=True):
                tracks.watch(before or after, after, face, cascade.faces)
                face.centre += tracks.extend((before or after)[0], after[0], face)
            detected = cascade.look(frame)
            everyone += [Tracks(time) for _ in cascade.faces[len(everyone) :]]
            for face, tracks, is_detected in zip(cascade.faces, everyone, detected, strict=True):
                tracks.update(frame, face, is_detected)
            before = after
    for face, tracks in zip(cascade.faces, everyone, strict=True):
        tracks.leave(face, len(time))
    runs = [_run(stretch) for tracks in everyone for stretch in _stretches(tracks, cuts)]
    return Company(runs, Setting(path, frame, time, cuts, runs), expected)


def _stretches(tracks: Tracks, cuts: Cuts) -> list[Stretch]:
    """Divide a square's frames wherever no track led on or the picture was cut."""
    stepped = tracks.sums[: len(tracks.time), 3] > 0
    for frames in _unbroken(stepped):
        place = np.median(tracks.squares[frames], axis=0) / [1, 1, SQUARE]
        stepped[cuts.among(frames.start, frames.stop, place)] = False
    detected = np.array(list(tracks.sides), int)
    stretches = (
        Stretch(tracks, frames, detected[(frames.start <= detected) & (detected < frames.stop)].tolist())
        for frames in _unbroken(stepped)
    )
    return [stretch for stretch in stretches if stretch.detections]


def _unbroken(stepped: Array) -> list[slice]:
    """The runs of frames that steps join, each with the frame from which its first step leads."""
    return [slice(start - 1, stop) for start, stop in ops.runs(stepped).tolist()]


def _run(stretch: Stretch) -> Run[Stretch]:
    tracks, frames, detections = stretch
    time, steps = np.array(tracks.time[frames]), stretch.steps
    places = tracks.squares[detections] / [1, 1, SQUARE]
    appearance = Appearance()
    for frame in detections:
        appearance.add_thumbnail(tracks.thumbnails[frame])
    shifts = np.array([spread(steps[second]) for second in sampled_seconds(time)]) / np.median(places[:, 2])
    is_sure = len(detections) >= max(DETECTIONS_AS_PROOF - 1, _FOUND_SHARE * np.ptp(time) / LOOK_EVERY)
    return Run(
        stretch,
        frame=frames.start,
        time=time,
        sighted=np.array([tracks.time[frame] for frame in detections]),
        places=places,
        appearance=appearance,
        sure=len(detections) if is_sure else 0,
        human=len(detections) if is_sure else 0,
        evidence=len(detections) * DETECTIONS_AS_PROOF,
        # Corners cannot tell a turn from a shift.
        life=np.column_stack([shifts, shifts]),
        sideways=steps[:, 0],
        downward=steps[:, 1],
        yaws=np.zeros(0),
    )


def series(company: Company[Stretch], chosen: Chosen[Stretch], fov: float | None) -> xr.Dataset:
    """`motion`, with the `box` that the cascade gave. There is no pose, so the lens does not matter."""

    def fill(name: str, person: xr.Dataset) -> None:
        if chosen[name]:
            _fill(person, chosen[name], company.setting.scale)

    return schema.filled_recording(company.setting.time, list(chosen), _OUTPUT, fill)


def _fill(person: xr.Dataset, stretches: list[Stretch], scale: float) -> None:
    """Write one person's series into their arrays, which start as NaN."""
    time = person["time"].values
    steps, squares, around = (np.full((len(time), columns), np.nan) for columns in (2, 3, 4))
    for stretch in stretches:
        stepped = slice(stretch.frames.start + 1, stretch.frames.stop)
        steps[stepped] = stretch.steps[1:]
        squares[stepped], around[stepped] = stretch.tracks.squares[stepped], stretch.tracks.around[stepped]
    sides = [stretch.tracks.sides[frame] for stretch in stretches for frame in stretch.detections]
    width = float(np.median(sides)) / SQUARE
    cadence = Cadence.of(time, around[:, 0], steps / width)
    camera = Camera.of(time, around[:, 1:], steps, width, cadence.fresh)
    half = np.where(np.isnan(steps[:, :1]), np.nan, squares[:, 2:]) / SQUARE * schema.BOX_SIDE / 2
    person["motion"][:] = camera.motion(time, steps) / width
    person["box"][:] = scale * np.hstack([squares[:, :2] - half, squares[:, :2] + half])
    person["face_width"][...], person["camera_moved"][...] = scale * width, camera.share
    cadence.mend(person)
