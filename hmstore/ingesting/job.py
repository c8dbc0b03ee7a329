"""A session of the catalog, and whether the store has it already."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hmstore import readers, schema
from hmstore.catalogs import Catalog, Rating, Recording, Session
from hmstore.errors import InputError
from hmstore.ingesting import contents, events
from hmstore.ingesting.origin import Entry, Origin, Placement, Recipe, Stamp
from hmstore.tracking import TRACKERS

#: An entry has these only where they are set, so that it equals one that was stored without them.
_ONLY_IF_GIVEN = ("variables", "time_column", "time_unit", "angle_unit")


@dataclass(frozen=True)
class Options:
    """What the call gave. It goes before the catalog's settings, and stays if it is left out next time."""

    tracker: str | None = None
    fps: float | None = None
    fov: float | None = None


def entry_of(row: Recording | Rating, digest: str | None) -> Entry:
    given = {name: value for name, value in vars(row).items() if value or name not in _ONLY_IF_GIVEN}
    given.pop("anchor", None)  # Of a rating's, only the time that it leads to matters: see `Job.rated`.
    return dict(json.loads(json.dumps(given | {"file": digest})))


@dataclass
class Job:
    session: Session
    tracker: str
    #: The clock of tables that have none.
    table_fps: float | None
    #: The field of view of videos that have none of their own.
    fov: float | None
    source: str
    #: Whether a table of recordings lists it, and which of `tracker` and `fov` are its catalog's settings.
    is_listed: bool
    settings: list[str]
    #: What the store says of the last time that the session was ingested.
    previous: Origin
    files: dict[str, Stamp] = field(default_factory=dict)
    #: Whether nobody is named and the videos around it show pairs, so that a lone person is one of two.
    among_pairs: bool = False

    @property
    def name(self) -> str:
        return self.session.name

    @property
    def videos(self) -> list[Recording]:
        return [recording for recording in self.session.recordings if not readers.is_table(recording.file)]

    @property
    def quoted(self) -> str:
        return ", ".join(f'"{recording.file.name}"' for recording in self.session.recordings)

    def name_people(self, people: dict[str, schema.Position]) -> None:
        """Give these people to the recordings for which nobody was named."""
        named = [replace(r, people=r.people or people) for r in self.session.recordings]
        self.session = replace(self.session, recordings=named)

    def digest(self, file: Path) -> str:
        """A hash of a file's content; of one that is gone, the last that is known."""
        path = self.session.paths[file]
        known = self.files.get(path) or self.previous.files.get(path)
        if known is None or file.exists():
            known = contents.stamp_of(file, known)
        self.files[path] = known
        return known.digest

    def described(self, entries: list[Recording] | list[Rating]) -> list[Entry]:
        return [entry_of(entry, self.digest(entry.file)) for entry in entries]

    def fov_of(self, video: Recording) -> float | None:
        fov = self.fov if video.fov is None else video.fov
        return None if fov is None else float(fov)

    @property
    def has_tables(self) -> bool:
        return len(self.videos) < len(self.session.recordings)

    @property
    def recipe(self) -> Recipe:
        entries, videos = self.described(self.session.recordings), self.videos
        for entry, recording in zip(entries, self.session.recordings, strict=True):
            del entry["fov"]
            if recording in videos and self.fov_of(recording) is not None:
                entry["fov"] = self.fov_of(recording)
        fps, reader = (self.table_fps, readers.VERSION) if self.has_tables else (None, None)
        if not videos:
            return Recipe(entries, fps=fps, reader_version=reader)
        return Recipe(entries, self.tracker, fps, TRACKERS[self.tracker].version, reader)

    @property
    def is_tracked(self) -> bool:
        return bool(self.previous.recipe.recordings) and self.previous.recipe == self.recipe

    @property
    def is_done(self) -> bool:
        return self.is_tracked and self.is_rated

    @property
    def is_rated(self) -> bool:
        return not self.has_say_on_ratings or self.previous.ratings == self.rated(self.previous)

    def rated(self, origin: Origin) -> list[Entry]:
        """The ratings' entries. `zero` is when a file starts, if not at 0 s; None if that is in doubt."""
        entries, offsets = self.described(self.session.ratings), self.offsets_in(origin)
        for entry, rating in zip(entries, self.session.ratings, strict=True):
            try:
                if offsets and (zero := rating.anchor.zero(self.session, offsets)):
                    entry["zero"] = zero
            except InputError:
                entry["zero"] = None
        return entries

    def offsets_in(self, origin: Origin) -> list[float] | None:
        """Where the recordings start in a stored track, if that was made of these files."""
        paths, stamps = self.session.paths, origin.files | self.files
        digests = [contents.last_digest(paths[r.file], stamps, origin.files) for r in self.session.recordings]
        return origin.offsets if digests == origin.recipe.files else None

    def placed_events(self, origin: Origin, fps: float) -> events.Placed:
        """The session's events on the clock of a stored track."""
        if not self.session.codings:
            return events.Placed()
        return events.place(self.session, self.offsets_in(origin), origin.frames / fps or math.inf)

    @property
    def has_say_on_ratings(self) -> bool:
        """A source that lists no ratings withdraws only those that it supplied."""
        return bool(self.session.ratings) or self.previous.rated_by == self.source

    @property
    def has_same_recordings(self) -> bool:
        """Whether the files, people and tracker are as before, whatever the tracker's version and lens."""
        return self.previous.recipe.without_tracker_settings() == self.recipe.without_tracker_settings()

    def updated(self, origin: Origin) -> Origin:
        """An origin with the catalog's entries and paths as they are now."""
        recordings = [
            Placement(spouse=spouse, file=self.session.paths[r.file], offset=offset, video=r in self.videos)
            for r, offset in zip(self.session.recordings, origin.offsets, strict=True)
            for spouse in r.people
        ]
        origin = replace(origin, recipe=self.recipe, fov=self.fov if self.videos else None)
        if self.has_say_on_ratings:
            origin = replace(origin, ratings=self.rated(origin), rated_by=self.source)
        origin = replace(origin, source=self.source, listed=self.is_listed, settings=self.settings)
        return replace(origin, recordings=recordings, files=self.files)


def jobs_of(
    catalog: Catalog,
    origins: Mapping[str, Origin],
    everything: Iterable[Origin],
    options: Options,
    stamps: Mapping[str, Stamp],
) -> list[Job]:
    """A job per session, given the `origins` of those that are stored and of `everything` in the store.

    What an option once gave stays as it was, so that nothing is tracked again. What catalog.toml set goes
    when the setting does.
    """
    used = Counter(origin.recipe.tracker for origin in everything if "tracker" not in origin.settings)
    usual = max(TRACKERS, key=used.__getitem__)
    # A lens says nothing of videos from elsewhere, so a new session takes only that of its catalog's others.
    lenses = Counter(each.fov for each in origins.values() if each.has_lens and "fov" not in each.settings)
    usual_fov = max(lenses, key=lenses.__getitem__, default=None)
    fov, is_folder = catalog.fov if options.fov is None else options.fov, catalog.home.is_dir()
    unsaid = [name for name in ("tracker", "fov") if getattr(options, name) is None]
    settings = [name for name in unsaid if getattr(catalog, name) is not None]
    jobs = []
    for session in catalog.sessions:
        previous = origins.get(session.name, Origin())
        lapsed = previous.settings if is_folder else []
        kept_tracker = None if "tracker" in lapsed else previous.recipe.tracker
        kept_fov = previous.fov if previous.has_lens and "fov" not in lapsed else usual_fov
        job = Job(
            session,
            tracker=options.tracker or catalog.tracker or kept_tracker or usual,
            table_fps=options.fps or previous.recipe.fps,
            fov=kept_fov if fov is None else fov,
            source=str(catalog.home),
            is_listed=catalog.is_listed,
            settings=settings if is_folder else [name for name in previous.settings if name in unsaid],
            previous=previous,
            files={path: stamps[path] for path in session.paths.values() if path in stamps},
        )
        if previous.recipe.recordings and not session.recordings[0].people:
            job.name_people(previous.people)
        jobs.append(job)
    return jobs
