"""The list of trackers. A tracker's own module is loaded only when it is used, so this is quick to import."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from hmstore.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from hmstore.schema import Position


class _Module(Protocol):
    """What a tracker's module provides."""

    def track(self, path: Path, people: Mapping[str, Position]) -> xr.Dataset: ...

    def count_people(self, path: Path) -> int: ...


@dataclass(frozen=True)
class Tracker:
    """`method` describes it in a report's methods."""

    module: str
    method: str
    needs_models: bool = False

    def load(self) -> _Module:
        import cv2

        # The pictures are small, so OpenCV's threads would only take cores from other sessions.
        cv2.setNumThreads(1)
        return cast(_Module, importlib.import_module(self.module))


#: The default comes first.
TRACKERS = {
    "mesh": Tracker(
        "hmstore.tracking.mesh.tracker",
        "optical flow fused with the landmarks of Google's MediaPipe Face Mesh network",
        needs_models=True,
    ),
    "corners": Tracker(
        "hmstore.tracking.corners.tracker",
        "Lucas-Kanade flow of the corners that lie within a detected face, after Xiao, Georgiou, Baucom and "
        "Narayanan",
    ),
}
DEFAULT_TRACKER = next(iter(TRACKERS))


def tracker_named(name: str) -> Tracker:
    if name not in TRACKERS:
        choices = " or ".join(f'"{known}"' for known in TRACKERS)
        raise InputError(f'There is no tracker "{name}". Choose {choices}.')
    return TRACKERS[name]


def track(
    path: str | os.PathLike[str], people: Mapping[str, Position], *, tracker: str = DEFAULT_TRACKER
) -> xr.Dataset:
    """Follow each person's head through a video. The result is on the video's own timestamps.

    A position is "left", "right", a box (left, top, right, bottom) in pixels in which the face usually
    is, or None for the main person. Someone who is never seen has only missing values.
    """
    _check(people)
    return tracker_named(tracker).load().track(Path(path), people)


def count_people(path: str | os.PathLike[str], *, tracker: str = DEFAULT_TRACKER) -> int:
    """How many people a video shows. `mesh` tells 0, 1 or 2: one face after a minute, and two at once."""
    return tracker_named(tracker).load().count_people(Path(path))


def _check(people: Mapping[str, Position]) -> None:
    for name, position in people.items():
        box = isinstance(position, tuple | list) and len(position) == 4
        if not box and position not in ("left", "right", None):
            raise InputError(
                f'The position of "{name}" is {position!r}. Give "left", "right", None, or a box '
                "(left, top, right, bottom) in pixels."
            )
    if not people or len(set(map(str, people.values()))) < len(people):
        raise InputError(
            'Give each person a position of their own, as in {"wife": "left", "husband": "right"}.'
        )
