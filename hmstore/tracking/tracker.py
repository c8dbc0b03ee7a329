"""Track the people in a video."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.tracking import fusion, identity, video
from hmstore.tracking.networks import Networks
from hmstore.tracking.people import Position
from hmstore.tracking.scene import Scene, tiles

_networks = functools.cache(Networks)


def track(path: str | os.PathLike[str], people: dict[str, Position], *, tracker: str = "mesh") -> xr.Dataset:
    """Follow each person's head through a video, on the video's own timestamps."""
    if tracker == "corners":
        from hmstore.tracking import corners

        return corners.track(path, people)
    if tracker != "mesh":
        raise InputError(f'There is no tracker "{tracker}". Choose "mesh" or "corners".')
    cv2.setNumThreads(1)
    info = video.probe(path)
    scene = Scene(_networks(), len(people))
    scene.watch(video.frames(path))
    time = np.array(scene.time)
    trails = identity.assign(scene.trails, people, time, (info.width, info.height), scene.scale)
    if not any(trails.values()):
        raise InputError(f'No face was found in "{Path(path).name}". Check that it shows the people.')
    arrays = _blank(len(people), len(time))
    for n, name in enumerate(people):
        if trails[name]:
            fusion.fill(
                {key: array[n, ...] for key, array in arrays.items()}, trails[name], time, scene.scale
            )
    return schema.recording(time, list(people), **arrays)


def _blank(people: int, frames: int) -> dict[str, schema.Array]:
    sizes = {"spouse": people, "frame": frames} | {dim: len(labels) for dim, labels in schema.LABELS.items()}
    variables = [
        schema.MOTION,
        schema.POSE,
        schema.LANDMARKS,
        schema.CONFIDENCE,
        schema.BOX,
        schema.FACE_WIDTH,
    ]
    return {
        v.name: np.full([sizes[d] for d in v.dims or () if d in sizes], np.nan, v.dtype) for v in variables
    }


def count_people(path: str | os.PathLike[str]) -> int:
    """How many people a video shows, from a quick look at its start."""
    counts, due = [], 0.0
    for frame in video.frames(path):
        if frame.time >= due:
            counts.append(len(_networks().far(frame, tiles(frame)[0])))
            due += 0.5
        if len(counts) >= 20 and any(counts):
            break
    return int(np.quantile([count for count in counts if count] or [0], 0.8, method="lower"))
