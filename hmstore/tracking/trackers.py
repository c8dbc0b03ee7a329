"""The list of trackers. A tracker's own module is loaded only when it is used, so this is quick to import."""

from __future__ import annotations

import importlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from hmstore.arguments import public
from hmstore.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from hmstore.schema import Position
    from hmstore.seating import Seat
    from hmstore.tracking.identity.company import Company
    from hmstore.tracking.identity.naming import Chosen


class _Module(Protocol):
    """What a tracker's module provides."""

    def observe(self, path: Path, expected: int, until: float) -> Company[Any]:
        """Follow every head until so many seconds. The search is eager for the number `expected`."""

    def series(self, company: Company[Any], chosen: Chosen[Any], fov: float | None) -> xr.Dataset:
        """The variables of each person, who has only missing values if they have no runs."""


@dataclass(frozen=True)
class Tracker:
    """`method` describes it in a report's methods. `version` is raised whenever its numbers change."""

    module: str
    version: int
    method: str
    needs_models: bool = False

    def load(self) -> _Module:
        import cv2

        from hmstore.tracking.mesh import models

        if self.needs_models:
            models.check_runtime()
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
#: A video of over so many seconds is first watched for so many, to refuse a crowd without a long wait.
_LONG, _GLANCE = 60, 2


def tracker_named(name: str) -> Tracker:
    if name not in TRACKERS:
        choices = " or ".join(f'"{known}"' for known in TRACKERS)
        raise InputError(f'There is no tracker "{name}". Choose {choices}.')
    return TRACKERS[name]


@public
def track(
    path: str | os.PathLike[str],
    people: Mapping[str, Any] | Sequence[str] | None = None,
    *,
    tracker: str = DEFAULT_TRACKER,
    fov: float | None = None,
    among_pairs: bool = False,
) -> xr.Dataset:
    """Follow each person's head through a video. The result is on the video's own timestamps.

    A position is "left", "right", a number from 1 in reading order, a box (left, top, right, bottom) in
    pixels in which the face usually is, or None for the only person. Positions that do not settle who is
    meant raise an InputError that lists the faces. Someone who is never seen has only missing values.

    A list names everyone in reading order. Without `people`, everyone who stays is followed: as `solo`, as
    `left` and `right`, or as `person1` and so on. `among_pairs` then takes someone who is alone for one of
    two. `fov` is the picture's horizontal field of view in degrees, or 0 for a camera that is far away.
    """
    from hmstore import seating
    from hmstore.tracking.identity import naming

    people = seating.positions(people)
    if len({seating.number_of(position) or str(position) for position in people.values()}) < len(people):
        raise InputError(
            'Give each person a position of their own, as in {"wife": "left", "husband": "right"}.'
        )
    check_fov(fov)
    path, module = Path(path), tracker_named(tracker).load()
    if naming.means_everyone(people):
        _refuse_crowd(path, module, people)
    company = module.observe(path, _expected(people), math.inf)
    if not people and among_pairs and len(company.staying) == 1:
        people = seating.unnamed(len(seating.SIDES))
    return module.series(company, naming.assign(company, people), fov)


def _expected(people: Mapping[str, Position]) -> int:
    """Numbers must be those of `draw_faces`, which expects a pair."""
    from hmstore import seating

    if people and not any(map(seating.number_of, people.values())):
        return seating.least_count(people)
    return max(seating.least_count(people), len(seating.SIDES))


def _refuse_crowd(path: Path, module: _Module, people: Mapping[str, Position]) -> None:
    from hmstore.seating import MOST_PEOPLE
    from hmstore.tracking import video

    if video.rough_duration(path) > _LONG:
        company = module.observe(path, MOST_PEOPLE + 1, _GLANCE)
        if len(company.staying) > MOST_PEOPLE:
            raise company.question(people)


@public
def count_people(
    path: str | os.PathLike[str], *, tracker: str = DEFAULT_TRACKER, seconds: float = math.inf
) -> int:
    """How many people stay in a video, or in its first so many `seconds`. Mirror images do not count."""
    if not seconds > 0:
        raise InputError(f"`seconds` is {seconds}. Give a time above 0, or leave it out for the whole video.")
    company = _everyone(Path(path), tracker, seconds)
    return len(company.staying) - len(company.mirrors) // 2


@public
def draw_faces(
    path: str | os.PathLike[str], picture: str | os.PathLike[str], *, tracker: str = DEFAULT_TRACKER
) -> list[Seat]:
    """Write a picture of who stays in a video, numbered in reading order, and give them in that order."""
    from hmstore.tracking.identity import lineup

    lineup.check_target(Path(picture))
    company = _everyone(Path(path), tracker, math.inf)
    lineup.draw(company, Path(picture))
    return company.seats


def _everyone(path: Path, tracker: str, until: float) -> Company[Any]:
    return tracker_named(tracker).load().observe(path, _expected({}), until)


def check_fov(fov: float | None) -> None:
    if fov is not None and not (isinstance(fov, Real) and 0 <= float(fov) <= WIDEST_FOV):
        raise InputError(
            f"`fov` is {fov!r}. Give the picture's horizontal field of view in degrees, up to {WIDEST_FOV}, "
            "or 0 for a camera that is far away."
        )
