"""The list of trackers. A tracker's own module is loaded only when it is used, so this is quick to import."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from hmstore.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from hmstore.schema import Position


class _Module(Protocol):
    """What a tracker's module provides."""

    def track(self, path: Path, people: Mapping[str, Position], fov: float | None) -> xr.Dataset: ...

    def count_people(self, path: Path) -> int: ...


@dataclass(frozen=True)
class Tracker:
    """`method` describes it in a report's methods. `version` is raised whenever its numbers change."""

    module: str
    version: int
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
        2,
        "optical flow fused with the landmarks of Google's MediaPipe Face Mesh network",
        needs_models=True,
    ),
    "corners": Tracker(
        "hmstore.tracking.corners.tracker",
        2,
        "Lucas-Kanade flow of the corners that lie within a detected face, after Xiao, Georgiou, Baucom and "
        "Narayanan",
    ),
}
DEFAULT_TRACKER = next(iter(TRACKERS))
#: In degrees. Wider lenses bend straight lines.
WIDEST_FOV = 150


def tracker_named(name: str) -> Tracker:
    if name not in TRACKERS:
        choices = " or ".join(f'"{known}"' for known in TRACKERS)
        raise InputError(f'There is no tracker "{name}". Choose {choices}.')
    return TRACKERS[name]


def track(
    path: str | os.PathLike[str],
    people: Mapping[str, Position],
    *,
    tracker: str = DEFAULT_TRACKER,
    fov: float | None = None,
) -> xr.Dataset:
    """Follow each person's head through a video. The result is on the video's own timestamps.

    A position is "left", "right", a box (left, top, right, bottom) in pixels in which the face usually
    is, or None for the main person. Someone who is never seen has only missing values. `fov` is the
    picture's horizontal field of view in degrees, or 0 for a camera that is far away.
    """
    _check(people)
    check_fov(fov)
    return tracker_named(tracker).load().track(Path(path), people, fov)


def count_people(path: str | os.PathLike[str], *, tracker: str = DEFAULT_TRACKER) -> int:
    """How many people a video shows. `mesh` tells 0, 1 or 2: one face after a minute, and two at once."""
    return tracker_named(tracker).load().count_people(Path(path))


def check_fov(fov: float | None) -> None:
    if fov is not None and not (isinstance(fov, Real) and 0 <= float(fov) <= WIDEST_FOV):
        raise InputError(
            f"`fov` is {fov!r}. Give the picture's horizontal field of view in degrees, up to {WIDEST_FOV}, "
            "or 0 for a camera that is far away."
        )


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
