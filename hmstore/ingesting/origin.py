"""The record that a store keeps of where a session came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict

from hmstore import catalogs, schema
from hmstore.store import Recast

#: A row of the catalog as JSON, with its file's hash in place of the path.
Entry = dict[str, Any]


class Stamp(NamedTuple):
    size: int
    changed: int
    digest: str


class Parked(NamedTuple):
    """A mark whose face or moment the track lacks at present. Its times are the file's own."""

    file: str
    seat: str
    start: float | None
    end: float | None
    reason: str
    #: Its other fields, such as its kind and who made it.
    details: Mapping[str, Any] = {}

    def with_people(self, names: Mapping[str, str]) -> Self:
        """A swap's second person is known by name."""
        other = self.details.get("other", "")
        return self._replace(details={**self.details, "other": names[other]}) if other in names else self


class Placement(TypedDict):
    """Where one person's file lies in the session, for the review page."""

    spouse: str
    file: str
    offset: float
    video: bool


@dataclass(frozen=True)
class Recipe:
    """All that the tracked or imported arrays depend on."""

    recordings: list[Entry] = field(default_factory=list)
    tracker: str | None = None
    fps: float | None = None
    tracker_version: int | None = None
    reader_version: int | None = None

    @property
    def files(self) -> list[str]:
        return [entry["file"] for entry in self.recordings]

    def without_tracker_settings(self) -> Self:
        """What is left if the tracker's and readers' versions and the lens are ignored."""
        entries = [{key: value for key, value in entry.items() if key != "fov"} for entry in self.recordings]
        return replace(self, recordings=entries, tracker_version=None, reader_version=None)


@dataclass(frozen=True)
class Origin:
    """`dataclasses.asdict` gives the JSON that is stored. `Origin()` is of a session never ingested."""

    source: str = ""
    recipe: Recipe = Recipe()
    ratings: list[Entry] = field(default_factory=list)
    #: The field of view that was given for videos without one of their own.
    fov: float | None = None
    #: By path.
    files: dict[str, Stamp] = field(default_factory=dict)
    recordings: list[Placement] = field(default_factory=list)
    offsets: list[float] = field(default_factory=list)
    frames: int = 0
    #: The dimensions of what the files gave besides the schema's tracked variables.
    variables: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rating_notes: list[str] = field(default_factory=list)
    #: Why ratings were left out.
    faults: list[str] = field(default_factory=list)
    #: The schema's tracked variables that the files gave. Format 1 does not say.
    tracked: list[str] | None = None
    #: Whether a table of recordings lists the session. Format 1 does not say.
    listed: bool | None = None
    #: The source that supplied the ratings.
    rated_by: str = ""
    #: Those of `tracker` and `fov` that catalog.toml set, and so takes back if it stops doing so.
    settings: list[str] = field(default_factory=list)
    parked: list[Parked] = field(default_factory=list)
    #: The fields of a `Shot` for each person in each file that has boxes. Swaps are served by them.
    shots: list[dict[str, Any]] = field(default_factory=list)
    #: Those of `variables` that only files without faces gave, beside files with them. No swap moves these.
    faceless: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, record: dict[str, Any]) -> Self:
        """`Store.write` takes any JSON as an origin, so a record may not be ingest's."""
        if not {"recipe", "files", "source"} <= record.keys():
            return cls()
        known = {each.name: record[each.name] for each in fields(cls) if each.name in record}
        unnumbered = schema.FIRST_TRACKER_VERSION if record["recipe"].get("tracker") else None
        known["recipe"] = Recipe(**{"tracker_version": unnumbered} | record["recipe"])
        known["files"] = {path: Stamp(*stamp) for path, stamp in record["files"].items()}
        known["parked"] = [Parked(*mark) for mark in record.get("parked", [])]
        if "listed" not in record:
            known["source"] = known["rated_by"] = str(catalogs.home_of(Path(record["source"])))
        return cls(**known)

    @property
    def supplied(self) -> list[str]:
        """The variables of the stored track."""
        return [*(sorted(schema.TRACKED) if self.tracked is None else self.tracked), *self.variables]

    def with_people(self, names: Mapping[str, str]) -> Self:
        """The origin once the faces have these names. A rating follows only a role that is renamed."""
        entries = [
            entry
            | {
                key: {names[old]: value for old, value in entry[key].items()}
                for key in entry.keys() & {"people", "columns", "variables"}
            }
            for entry in self.recipe.recordings
        ]
        roles = Recast(names, ()).roles
        return replace(
            self,
            recipe=replace(self.recipe, recordings=entries),
            recordings=[placed | {"spouse": names[placed["spouse"]]} for placed in self.recordings],
            parked=[mark.with_people(names) for mark in self.parked],
            shots=[shot | {"spouse": names[shot["spouse"]]} for shot in self.shots],
            ratings=[
                entry | {"spouse": roles.get(entry["spouse"], entry["spouse"])} for entry in self.ratings
            ],
        )

    @property
    def has_lens(self) -> bool:
        """Whether `fov` was a choice, even if of the default. Tables and the first tracker took none."""
        return self.recipe.tracker_version not in (None, schema.FIRST_TRACKER_VERSION)

    @property
    def people(self) -> dict[str, schema.Position]:
        """Those of the first recording, in the order that the stored JSON's sorted keys have lost."""
        seats = self.recipe.recordings[0]["people"]
        names = [placed["spouse"] for placed in self.recordings if placed["spouse"] in seats]
        return {name: tuple(seats[name]) if isinstance(seats[name], list) else seats[name] for name in names}
