"""A session of the catalog, and whether the store has it already."""

import hashlib
import itertools
import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import xxhash

from hmstore import readers, schema
from hmstore.catalogs import Catalog, Rating, Recording, Session
from hmstore.ingesting.origin import Entry, Origin, Placement, Recipe, Stamp
from hmstore.tracking import TRACKERS

#: In seconds. Two trackers may put the end of a file, and so the start of the next, a few frames apart.
_SAME_OFFSET = 0.5


@dataclass
class Job:
    session: Session
    tracker: str
    #: The clock of tables that have none.
    table_fps: float | None
    #: The field of view of videos that have none of their own.
    fov: float | None
    source: str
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

    def fingerprint(self, file: Path) -> str:
        """A hash of a file's content. A file is read again only if it has moved or been touched."""
        path, status = str(file.resolve()), file.stat()
        known = self.files.get(path) or self.previous.files.get(path)
        if known is None or (known.size, known.changed) != (status.st_size, status.st_mtime_ns):
            with file.open("rb") as stream:
                digest = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
            known = Stamp(status.st_size, status.st_mtime_ns, digest)
        self.files[path] = known
        return known.digest

    def described(self, entries: list[Recording] | list[Rating]) -> list[Entry]:
        fields = [asdict(entry) | {"file": self.fingerprint(entry.file)} for entry in entries]
        return list(json.loads(json.dumps(fields)))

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
        fps = self.table_fps if self.has_tables else None
        if not videos:
            return Recipe(entries, fps=fps)
        return Recipe(entries, self.tracker, fps, TRACKERS[self.tracker].version)

    @property
    def is_tracked(self) -> bool:
        return bool(self.previous.recipe.recordings) and self.previous.recipe == self.recipe

    @property
    def is_done(self) -> bool:
        return self.is_tracked and self.is_rated

    @property
    def is_rated(self) -> bool:
        return self.previous.ratings == self.described(self.session.ratings)

    @property
    def has_same_recordings(self) -> bool:
        """Whether the files, people and tracker are as before, whatever the tracker's version and lens."""
        return self.previous.recipe.without_tracker_settings() == self.recipe.without_tracker_settings()

    @property
    def differs_only_in_tracker_settings(self) -> bool:
        return self.has_same_recordings and self.is_rated

    def neighbours(self, origin: Origin) -> dict[str, list[str]]:
        """For each person of the stored track, those who are in the same file at the same time now."""
        before = zip(self.previous.recipe.recordings, self.previous.offsets, strict=True)
        now = list(zip(self.recipe.recordings, origin.offsets, strict=True))
        found: dict[str, list[str]] = {}
        for (old, old_offset), (new, offset) in itertools.product(before, now):
            if old["file"] == new["file"] and abs(old_offset - offset) < _SAME_OFFSET:
                for spouse in old["people"]:
                    found.setdefault(spouse, []).extend(new["people"])
        return found

    @property
    def shares_a_file(self) -> bool:
        """Whether the stored session came from any of these recordings, by content or by path."""
        known = self.previous.files
        hashes = {stamp.digest for stamp in known.values()}
        files = [recording.file for recording in self.session.recordings if recording.file.is_file()]
        return bool(known) and any(str(f.resolve()) in known or self.fingerprint(f) in hashes for f in files)

    def record(self, origin: Origin) -> dict[str, Any]:
        """An origin as the store keeps it, with the catalog's entries and paths as they are now."""
        recordings = [
            Placement(spouse=spouse, file=str(r.file.resolve()), offset=offset, video=r in self.videos)
            for r, offset in zip(self.session.recordings, origin.offsets, strict=True)
            for spouse in r.people
        ]
        origin = replace(origin, recipe=self.recipe, ratings=self.described(self.session.ratings))
        origin = replace(origin, fov=self.fov if self.videos else None)
        return asdict(replace(origin, recordings=recordings, source=self.source, files=self.files))


def jobs_of(
    catalog: Catalog,
    source: str,
    origins: dict[str, Origin],
    *,
    tracker: str | None,
    fps: float | None,
    fov: float | None,
) -> list[Job]:
    """A job per session. What the user leaves unsaid stays as it was, so that nothing is tracked again."""
    used = Counter(origin.recipe.tracker for origin in origins.values())
    usual = max(TRACKERS, key=used.__getitem__)
    # A lens says nothing of videos from elsewhere, so a new session takes only that of its catalog's others.
    siblings = [origins[session.name] for session in catalog.sessions if session.name in origins]
    lenses = Counter(origin.fov for origin in siblings if origin.has_lens)
    usual_fov = max(lenses, key=lenses.__getitem__, default=None)
    jobs = []
    for session in catalog.sessions:
        previous = origins.get(session.name, Origin())
        chosen = tracker or previous.recipe.tracker or usual
        kept_fov = previous.fov if previous.has_lens else usual_fov
        lens = kept_fov if fov is None else fov
        jobs.append(Job(session, chosen, fps or previous.recipe.fps, lens, source, previous))
        if previous.recipe.recordings:
            jobs[-1].name_people(previous.people)
    return jobs
