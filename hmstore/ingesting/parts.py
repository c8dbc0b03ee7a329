"""Track or read each of a session's files, and place it on the store's clock."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from hmstore import readers, schema, tracking
from hmstore.catalogs import Recording
from hmstore.errors import InputError
from hmstore.ingesting import sequence
from hmstore.ingesting.job import Job
from hmstore.ingesting.sequence import Piece
from hmstore.ops import mean_rate, resample
from hmstore.tracking import video

MAX_HOURS = 48
#: A track that ends so many seconds before its video may have lost frames there.
_LOST_END = 0.5
_FOR_READERS = ("columns", "variables", "fps", "version", "time_column", "time_unit", "angle_unit")


@dataclass
class Part:
    """One file's arrays on the store's clock. `offset` is session time."""

    file: Path
    data: xr.Dataset
    source: str
    rate: float
    offset: float
    #: The picture's height, by which face widths compare between files of different resolutions.
    height: float
    #: What the user should hear of how the file was read and placed.
    notes: list[str]

    @property
    def people(self) -> list[str]:
        return list(self.data.indexes["spouse"])

    def first_frame(self, fps: float) -> int:
        time = self.data["time"].values
        return round(float(time[0]) * fps) if len(time) else 0


def read_parts(job: Job, fps: float) -> list[Part]:
    """Track or read each file, and place it in the session."""
    parts: list[Part] = []
    placed: list[tuple[Piece, float]] = []
    for recording in job.session.recordings:
        data, source, height = _read(recording, job)
        time, notes = data["time"].values, list(readers.Facts.of(data).notes)
        rate = mean_rate(time) if len(time) > 1 else recording.fps or job.table_fps or fps
        piece = Piece.of(recording.file, data, source, rate)
        offset = _offset(job, piece, placed, notes) if recording.offset is None else recording.offset
        end = offset + piece.end
        if not 1 / rate <= end + 1e-9 <= MAX_HOURS * 3600:
            raise InputError(
                f'"{recording.file.name}" ends {end:.6g} s into its session, which must last from one frame '
                f"to {MAX_HOURS} hours. Check its offset."
            )
        placed.append((piece, offset))
        data = data.assign_coords(time=data["time"] + offset)
        data = resample(data, fps=fps) if len(time) > 1 else data
        data = data.isel(frame=slice(int((data["time"] < 0).sum()), None))
        parts.append(Part(recording.file, data, source, rate, offset, height, notes))
    return parts


def _offset(job: Job, piece: Piece, placed: list[tuple[Piece, float]], notes: list[str]) -> float:
    """Where a file without an `offset` starts. One that the store has placed before stays there."""
    try:
        return sequence.offset_of(piece, placed)
    except sequence.UnknownStartError as doubt:
        if not job.has_same_recordings:
            raise
        offset = job.previous.offsets[len(placed)]
        notes.append(f"{doubt} Until then it stays at {offset:.6g} s.")
        return offset


def _read(recording: Recording, job: Job) -> tuple[xr.Dataset, str, float]:
    file, people = recording.file, recording.people
    if readers.is_table(file):
        said = {name: getattr(recording, name) for name in _FOR_READERS}
        data = readers.read(file, people, default_fps=job.table_fps, **said)
        return data, data.attrs["source"], 1
    info = video.probe(file)
    try:
        data = tracking.track(
            file, people, tracker=job.tracker, fov=job.fov_of(recording), among_pairs=job.among_pairs
        )
    except video.NoFaceError:
        if len(job.session.recordings) == 1:
            raise
        # The last few seconds of a split recording, say: they take their time, and the rest is of use.
        data = schema.recording(np.arange(round(info.duration * info.fps)) / info.fps, list(people))
    return _to_its_end(data, file, info), job.tracker, info.height


def _to_its_end(data: xr.Dataset, file: Path, info: video.VideoInfo) -> xr.Dataset:
    """Frames that damage took from the end of a video are missing, as are those that it took elsewhere."""
    time = data["time"].values
    if info.duration - time[-1] < _LOST_END:
        return data
    # The duration may be that of sound that outlasts the picture.
    end = min(info.duration, video.last_picture_time(file))
    lost = np.arange(1, round((end - time[-1]) * info.fps) + 1) / info.fps
    time = np.append(time, time[-1] + lost)
    return data.drop_vars("time").pad(frame=(0, len(lost))).assign_coords(time=schema.time_coordinate(time))
