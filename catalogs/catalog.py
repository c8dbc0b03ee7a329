"""A study's description, checked and ready to ingest."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from hmstore.catalogs.coding.tiers import DECIMALS, Annotations
from hmstore.errors import InputError
from hmstore.phrases import first_of
from hmstore.schema import Position

EVENT_COLUMNS = ["session", "spouse", "label", "start", "end"]

#: Seconds within which recordings start together: under half a frame at 25 fps.
_TOGETHER = 0.019


@dataclass(frozen=True)
class Recording:
    """A video or a tracker's table, and the people to take from it."""

    file: Path
    #: Empty where nobody was named: everyone who stays is then taken.
    people: dict[str, Position] = field(default_factory=dict)
    #: The table's column for each person who has one.
    columns: dict[str, str] = field(default_factory=dict)
    fps: float | None = None
    #: Session time at the file's start, in seconds. With None, the file starts where these people's
    #: previous file of the same variables ends, or at 0 if it is their first.
    offset: float | None = None
    #: The version of py-feat that wrote the file.
    version: str | None = None
    #: A video's horizontal field of view in degrees; 0 is far away.
    fov: float | None = None
    #: For each person whose rows give a `variable` or several columns: each column and its variable.
    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    #: What a table does not say of itself.
    time_column: str | None = None
    time_unit: str | None = None
    angle_unit: str | None = None


@dataclass(frozen=True)
class Anchor:
    """The recordings whose seconds a coding or rating file may count."""

    #: The row that names the file, for messages.
    row: str
    #: By each recording's number in its session, its own time when the file's clock shows 0.
    origins: dict[int, float]

    def zero(self, session: "Session", offsets: Sequence[float]) -> float:
        """Session time when the file's clock shows 0, given where the session's recordings start."""
        zeros = {number: offsets[number] + origin for number, origin in self.origins.items()}
        first = next(iter(zeros.values()), 0.0)
        if not all(abs(zero - first) < _TOGETHER for zero in zeros.values()):
            places = [f'{zero:g} s by "{session.recordings[n].file.name}"' for n, zero in zeros.items()]
            raise InputError(
                f"{self.row}: its file would start at different times in the session: {first_of(places, 6)}. "
                "Add a column `recording` that names the one whose seconds it counts."
            )
        return round(first, DECIMALS)


@dataclass(frozen=True)
class Coding:
    """The events that a coding file, or the typed rows of events.csv, give to one session."""

    #: The file's name.
    name: str
    #: Each person ("" is everyone) with some of their events, whose texts are the labels.
    events: list[tuple[str, Annotations]]
    #: None where the times are the session's already.
    anchor: Anchor | None = None
    #: Whether someone typed the times, and so may have meant another unit.
    is_typed: bool = False
    #: Whether hmstore exported the file, so that it may repeat the events of the session's other files.
    is_exported: bool = False
    #: If so, each person's coded events that it was exported with and no longer has.
    struck: list[tuple[str, Annotations]] = field(default_factory=list)
    #: Why the file could not be read, and what of it was left out.
    fault: str = ""
    note: str = ""
    #: The labels and times under which a store of format 1 may hold these events.
    former: list[Annotations] = field(default_factory=list)
    #: The file's last time on any tier, if its times are taken for milliseconds only for being whole numbers.
    doubtful_end: float = 0.0

    def moved(self, seconds: float) -> list[tuple[str, Annotations]]:
        return [(spouse, own.moved(seconds)) for spouse, own in self.events]


@dataclass(frozen=True)
class Rating:
    """One rater's continuous rating of one person."""

    file: Path
    spouse: str
    rater: str
    anchor: Anchor
    #: Seconds by which the rater's hand lags behind the video.
    delay: float = 0.0
    #: The lowest and highest rating, for files that do not state them.
    scale: tuple[float, float] | None = None
    #: The column that holds the rating, for tables that have several.
    column: str | None = None


@dataclass(frozen=True)
class Session:
    """What is stored under one session id. Its recordings are in the catalog's order."""

    name: str
    recordings: list[Recording]
    ratings: list[Rating] = field(default_factory=list)
    #: Why this session cannot be ingested, a line per file that is missing. The others still can.
    problems: list[str] = field(default_factory=list)
    codings: list[Coding] = field(default_factory=list)

    @functools.cached_property
    def paths(self) -> dict[Path, str]:
        """Each of its files with the path by which a store knows it."""
        files = [recording.file for recording in self.recordings] + [rating.file for rating in self.ratings]
        return {file: str(file.resolve()) for file in files}


@dataclass(frozen=True)
class Catalog:
    """The sessions of a study, what is known about them, and how to track and analyse them."""

    sessions: list[Session]
    #: `group`, the other columns and `scores`, over every session and person, as `store.write` takes them.
    variables: xr.Dataset = field(default_factory=xr.Dataset)
    #: The sessions' codings as one table, in seconds; a `spouse` of "" is everyone. A time that only the
    #: recordings can tell is NaN. None where the catalog has no table of events.
    events: pd.DataFrame | None = None
    name: str = ""
    simulated: bool = False
    #: The tracker, the store's frame rate and the videos' field of view, where the catalog sets them.
    tracker: str | None = None
    fps: float | None = None
    fov: float | None = None
    #: The parameters of each analysis, by its name; a list of them runs it several times.
    analyses: dict[str, Any] = field(default_factory=dict)
    #: The folder or the one recording that was read. It owns what the catalog puts into a store.
    home: Path = field(default_factory=Path)
    #: Whether a table lists the recordings, so that leaving a session out is a statement.
    is_listed: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether it is only recordings, with no table that says anything of them."""
        is_rated = any(session.ratings for session in self.sessions)
        return not (self.is_listed or self.variables.data_vars or is_rated) and self.events is None
