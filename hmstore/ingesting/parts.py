"""Track or read each of a session's files, and place it on the store's clock."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from hmstore import readers, schema, tracking
from hmstore.catalogs import Recording
from hmstore.errors import InputError
from hmstore.ingesting.job import Job
from hmstore.ops import mean_rate, resample
from hmstore.tracking import video

MAX_HOURS = 48


@dataclass
class Part:
    """One file's arrays on the store's clock. `offset` and `end` are session time."""

    file: Path
    data: xr.Dataset
    source: str
    rate: float
    offset: float
    end: float
    #: The picture's height, by which face widths compare between files of different resolutions.
    height: float

    @property
    def people(self) -> list[str]:
        return list(self.data.indexes["spouse"])

    def first_frame(self, fps: float) -> int:
        time = self.data["time"].values
        return round(float(time[0]) * fps) if len(time) else 0


def read_parts(job: Job, fps: float) -> list[Part]:
    """Track or read each file, and place it in the session."""
    parts: list[Part] = []
    for recording in job.session.recordings:
        data, source, height = _read(recording, job)
        time = data["time"].values
        earlier = [p for p in parts if p.source == source and recording.people.keys() & set(p.people)]
        offset = _following(earlier, time[0]) if recording.offset is None else recording.offset
        rate = mean_rate(time) if len(time) > 1 else recording.fps or job.table_fps or fps
        end = offset + time[-1] + 1 / rate
        if not 1 / rate <= end + 1e-9 <= MAX_HOURS * 3600:
            raise InputError(
                f'"{recording.file.name}" ends {end:.6g} s into its session, which must last from one frame '
                f"to {MAX_HOURS} hours. Check its offset."
            )
        data = data.assign_coords(time=data["time"] + offset)
        data = resample(data, fps=fps) if len(time) > 1 else data
        data = data.isel(frame=slice(int((data["time"] < 0).sum()), None))
        parts.append(Part(recording.file, data, source, rate, offset, end, height))
    return parts


def _read(recording: Recording, job: Job) -> tuple[xr.Dataset, str, float]:
    file, people = recording.file, recording.people
    if readers.is_table(file):
        options = {"fps": recording.fps, "default_fps": job.table_fps}
        data = readers.read(file, people, columns=recording.columns, version=recording.version, **options)
        return data, data.attrs["source"], 1
    info = video.probe(file)
    track = partial(tracking.track, among_pairs=True) if job.among_pairs else tracking.track
    try:
        data = track(file, people, tracker=job.tracker, fov=job.fov_of(recording))
    except video.NoFaceError:
        if len(job.session.recordings) == 1:
            raise
        # The last few seconds of a split recording, say: they take their time, and the rest is of use.
        data = schema.recording(np.arange(round(info.duration * info.fps)) / info.fps, list(people))
    return data, job.tracker, info.height


def _following(earlier: list[Part], first_time: float) -> float:
    """The offset of a file that carries on from these."""
    if not earlier:
        return 0.0
    last = earlier[-1]
    clock_runs_on = last.offset + first_time > last.end - 0.5 / last.rate
    return last.offset if clock_runs_on else last.end
