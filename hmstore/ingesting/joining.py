"""One session's files as arrays on the store's clock: tracked or read, joined, and rated."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import readers, schema, tracking
from hmstore.catalogs import Rating, Recording
from hmstore.errors import InputError
from hmstore.ops import mean_rate, resample
from hmstore.tracking import video

MAX_HOURS = 48
#: Seconds by which two files of one person may overlap, and a rating may miss its recording's end.
_SLACK = 1.0


@dataclass(frozen=True)
class Settings:
    """What decides a session's arrays besides its files. `fps` is the clock of tables that have none."""

    tracker: str
    fps: float | None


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


def read_parts(recordings: list[Recording], settings: Settings, fps: float) -> list[Part]:
    """Track or read each file, and place it in the session."""
    parts: list[Part] = []
    for recording in recordings:
        data, source, height = _read(recording, settings, alone=len(recordings) == 1)
        time = data["time"].values
        earlier = [p for p in parts if p.source == source and recording.people.keys() & set(_people([p]))]
        offset = _following(earlier, time[0]) if recording.offset is None else recording.offset
        rate = mean_rate(time) if len(time) > 1 else recording.fps or settings.fps or fps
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


def _read(recording: Recording, settings: Settings, *, alone: bool) -> tuple[xr.Dataset, str, float]:
    file, people = recording.file, recording.people
    if readers.is_table(file):
        options = {"fps": recording.fps, "default_fps": settings.fps}
        data = readers.read(file, people, columns=recording.columns, version=recording.version, **options)
        return data, data.attrs["source"], 1
    info = video.probe(file)
    try:
        data = tracking.track(file, people, tracker=settings.tracker)
    except video.NoFaceError:
        if alone:
            raise
        # The last few seconds of a split recording, say: they take their time, and the rest is of use.
        data = schema.recording(np.arange(round(info.duration * info.fps)) / info.fps, list(people))
    return data, settings.tracker, info.height


def _following(earlier: list[Part], first_time: float) -> float:
    """The offset of a file that carries on from these."""
    if not earlier:
        return 0.0
    last = earlier[-1]
    clock_runs_on = last.offset + first_time > last.end - 0.5 / last.rate
    return last.offset if clock_runs_on else last.end


def _people(parts: Iterable[Part]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in part.data["spouse"].values.tolist()))


def join(parts: list[Part], fps: float) -> xr.Dataset:
    """The session's arrays from frame 0, with one face width per person."""
    names = dict.fromkeys(str(name) for part in parts for name in part.data)
    if not names:
        raise InputError(f"No face was found in {quoted(part.file for part in parts)}. Check the videos.")
    people = _people(parts)
    frames = max(_first_frame(part, fps) + part.data.sizes["frame"] for part in parts)
    joined = xr.Dataset(coords={"spouse": people, "time": schema.time_coordinate(np.arange(frames) / fps)})
    if "face_width" in names:
        del names["face_width"]
        joined["face_width"] = schema.FACE_WIDTH.wrap([_share_width(parts, name) for name in people])
    for name in names:
        joined[name] = _joined(name, [part for part in parts if name in part.data], joined, fps)
    moving = [part for part in parts if {"motion", "pose"} & set(part.data)] or parts
    source = "+".join(sorted({part.source for part in parts}))
    return joined.assign(source=source, source_fps=round(min(part.rate for part in moving), 3))


def _first_frame(part: Part, fps: float) -> int:
    return round(float(part.data["time"].values[:1].sum()) * fps)


def _share_width(parts: list[Part], spouse: str) -> float:
    """A person's median face width, in the pixels of their first file. Their `motion` is rescaled to it."""
    own = [(p, p.data.sel(spouse=spouse)) for p in parts if "face_width" in p.data and spouse in _people([p])]
    own = [(part, data) for part, data in own if data["face_width"] > 0 and "motion" in data]
    if not own:
        return math.nan
    widths = np.array([float(data["face_width"]) / part.height for part, data in own])
    seen = [1 + int(data["motion"].count()) for _, data in own]
    median = float(np.quantile(widths, 0.5, weights=seen, method="inverted_cdf"))
    for (part, _), width in zip(own, widths, strict=True):
        part.data["motion"].values[_people([part]).index(spouse)] *= width / median
    return median * own[0][0].height


def _joined(name: str, parts: list[Part], session: xr.Dataset, fps: float) -> xr.DataArray:
    arrays = xr.align(
        *(part.data[name] for part in parts), join="outer", exclude=["spouse", "frame"], copy=False
    )
    first = arrays[0].drop_vars(["spouse", "time"])
    shape = (session.sizes["spouse"], session.sizes["frame"], *first.shape[2:])
    if len(parts) == 1 and first.shape == shape:
        return first
    values = np.full(shape, np.nan, np.result_type(first.dtype, np.float32))
    for part, array in zip(parts, arrays, strict=True):
        start = _first_frame(part, fps)
        for spouse, new in zip(_people([part]), array.values, strict=True):
            old = values[session.indexes["spouse"].get_loc(spouse), start : start + len(new)]
            if (np.isfinite(old) & np.isfinite(new)).any(axis=tuple(range(1, new.ndim))).sum() > _SLACK * fps:
                raise InputError(
                    f'"{part.file.name}" gives the `{name}` of {spouse} for a time that an earlier file '
                    "covers. Correct their offsets, or give each a session of its own."
                )
            np.copyto(old, new, where=np.isnan(old))
    return xr.DataArray(values, first.coords, first.dims, attrs=first.attrs)


def unseen(parts: list[Part]) -> list[str]:
    """A note for each person whom a file was said to show, but of whom it gave nothing."""
    return [
        f'{spouse} was not found in "{part.file.name}".'
        for part in parts
        for row, spouse in enumerate(_people([part]))
        if not any(np.isfinite(array.values[row]).any() for array in part.data.values())
    ]


def rate(ratings: list[Rating], frames: int, fps: float) -> tuple[xr.Dataset, list[str], list[str]]:
    """`ratings` held over each rater's bins, the faults of files left out, and notes on the others."""
    people, raters = (list(dict.fromkeys(getattr(r, key) for r in ratings)) for key in ("spouse", "rater"))
    time = np.arange(frames) / fps
    values, lengths = np.full((len(people), frames, len(raters)), np.nan), np.full(len(people), np.nan)
    faults, notes = [], []
    for rating in ratings:
        try:
            bins = readers.read_ratings(
                rating.file, delay=rating.delay, scale=rating.scale, column=rating.column
            )
        except InputError as error:
            faults.append(f"{error} The session is stored without this rating.")
            continue
        row, length = people.index(rating.spouse), float((bins["end"] - bins["start"]).median())
        values[row, :, raters.index(rating.rater)] = _held(bins, time)
        lengths[row] = np.fmax(lengths[row], round(length, 6))
        rated, recorded = bins["end"].iloc[-1] + rating.delay, frames / fps
        if abs(rated - recorded) > length + _SLACK / 2:
            notes.append(
                f'"{rating.file.name}" is {"longer" if rated > recorded else "shorter"} than its recording: '
                f"{rated:.1f} s against {recorded:.1f} s. Check that it belongs to this session."
            )
    data = schema.recording(time, people, ratings=values, rating_bin=lengths)
    return data.assign_coords(rater=raters), faults, notes


def _held(bins: pd.DataFrame, time: schema.Array) -> schema.Array:
    start, end, value = (bins[column].to_numpy(float) for column in ("start", "end", "value"))
    # A frame on the border of two bins belongs to the later, whatever the rounding.
    time = time + 1e-6
    index = np.searchsorted(start, time) - 1
    return np.where((index >= 0) & (time < end[index]), value[index], np.nan)


def quoted(files: Iterable[Path]) -> str:
    return ", ".join(f'"{file.name}"' for file in files)
