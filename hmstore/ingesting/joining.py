"""Join the parts of a session into one array per variable."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ingesting.parts import Part

#: Seconds by which two files of one person may overlap.
_OVERLAP = 1.0
#: A face that is so many times larger or smaller in one file was filmed from elsewhere, or with other zoom.
_ZOOMED = 1.1


def join(parts: list[Part], fps: float) -> xr.Dataset:
    """The session's arrays from frame 0, with one face width per person."""
    names = dict.fromkeys(str(n) for part in parts for n in part.data if n not in schema.TRACK_FACTS)
    people = list(dict.fromkeys(name for part in parts for name in part.people))
    frames = max(part.first_frame(fps) + part.data.sizes["frame"] for part in parts)
    joined = xr.Dataset(coords={"spouse": people, "time": schema.time_coordinate(np.arange(frames) / fps)})
    if "face_width" in names:
        del names["face_width"]
        joined["face_width"] = schema.FACE_WIDTH.wrap([_share_width(parts, name) for name in people])
    # One assignment, since each goes through all that the dataset has, and a table may give 1,500 variables.
    joined = joined.assign(
        {name: _joined(name, [part for part in parts if name in part.data], joined, fps) for name in names}
    )
    for fact, combine in ((schema.FOV, _weighted_median), (schema.CAMERA_MOVED, np.average)):
        if any(fact.name in part.data for part in parts):
            joined[fact.name] = fact.wrap([_pooled(parts, fact.name, name, combine) for name in people])
    moving = [part for part in parts if {"motion", "pose"} & set(part.data)] or parts
    rates = [_lowest_rate(moving, name) for name in people]
    if any(schema.PERSON_FPS.name in part.data for part in parts):
        joined[schema.PERSON_FPS.name] = schema.PERSON_FPS.wrap(np.round(rates, 3))
    lowest = min(filter(math.isfinite, rates), default=min(part.rate for part in moving))
    source = "+".join(sorted({part.source for part in parts}))
    return joined.assign(source=source, source_fps=round(lowest, 3))


def _lowest_rate(parts: list[Part], spouse: str) -> float:
    """The rate of a person's slowest file, or NaN if they were never seen."""
    own = [(part.data.sel(spouse=spouse), part.rate) for part in parts if spouse in part.people]
    rates = [float(data.get(schema.PERSON_FPS.name, rate)) for data, rate in own]
    return min(filter(math.isfinite, rates), default=math.nan)


def _pooled(parts: list[Part], name: str, spouse: str, combine: Callable[..., Any]) -> float:
    """One value from a person's files, which weigh by their tracked frames."""
    own = [part.data.sel(spouse=spouse) for part in parts if name in part.data and spouse in part.people]
    own = [data for data in own if data[name].notnull()]
    if not own:
        return math.nan
    return float(combine([float(data[name]) for data in own], weights=[_weight(data) for data in own]))


def _weight(data: xr.Dataset) -> int:
    return 1 + int(data["motion"].count())


def _weighted_median(values: ArrayLike, weights: list[int]) -> float:
    return float(np.quantile(np.asarray(values), 0.5, weights=weights, method="inverted_cdf"))


def _share_width(parts: list[Part], spouse: str) -> float:
    """A person's median face width, in the pixels of their first file. Files of like zoom share it."""
    own = [(p, p.data.sel(spouse=spouse)) for p in parts if "face_width" in p.data and spouse in p.people]
    own = [(part, data) for part, data in own if data["face_width"] > 0 and "motion" in data]
    if not own:
        return math.nan
    widths = np.array([float(data["face_width"]) / part.height for part, data in own])
    median = _weighted_median(widths, [_weight(data) for _, data in own])
    for (part, _), width in zip(own, widths, strict=True):
        if 1 / _ZOOMED < width / median < _ZOOMED:
            part.data["motion"].values[part.people.index(spouse)] *= width / median
    return median * own[0][0].height


def _joined(name: str, parts: list[Part], session: xr.Dataset, fps: float) -> xr.DataArray:
    own = [part.data[name] for part in parts]
    arrays = xr.align(*own, join="outer", exclude=["spouse", "frame"], copy=False)
    first = arrays[0].drop_vars(["spouse", "time"])
    shape = (session.sizes["spouse"], session.sizes["frame"], *first.shape[2:])
    if len(parts) == 1 and first.shape == shape:
        return first
    values = np.full(shape, np.nan, np.result_type(first.dtype, np.float32))
    for part, array in zip(parts, arrays, strict=True):
        start = part.first_frame(fps)
        for spouse, new in zip(part.people, array.values, strict=True):
            old = values[session.indexes["spouse"].get_loc(spouse), start : start + len(new)]
            twice = (np.isfinite(old) & np.isfinite(new)).any(axis=tuple(range(1, new.ndim)))
            # Two tables of one video may each have a confidence. The first one's stands.
            if twice.sum() > _OVERLAP * fps and name != schema.CONFIDENCE.name:
                raise InputError(
                    f'"{part.file.name}" gives the `{name}` of {spouse} for a time that an earlier file '
                    "covers. Correct their offsets, give each a session of its own, or name the columns to "
                    "take from each as `column` and `variable`."
                )
            np.copyto(old, new, where=np.isnan(old))
    return xr.DataArray(values, first.coords, first.dims, attrs=first.attrs)


def notes_on_files(parts: list[Part]) -> list[str]:
    """Notes of what the files did not give: what was left out, and each person who was not found."""
    return [note for part in parts for note in part.notes] + [
        f'{spouse} was not found in "{part.file.name}".'
        for part in parts
        for row, spouse in enumerate(part.people)
        if not any(
            np.isfinite(array.values[row]).any() for array in part.data.values() if "frame" in array.dims
        )
    ]


def notes_on_camera(session: xr.Dataset) -> list[str]:
    """A note if the camera moved."""
    share = float(session.get(schema.CAMERA_MOVED.name, xr.DataArray(0)).fillna(0).max())
    if share < schema.MOVING_CAMERA:
        return []
    return [
        f"The camera moved in {share:.0%} of the tracked frames. Its movement was taken out of `motion`, "
        "which is less exact there."
    ]
