"""One session's ingest: whether it is needed, and the task that commits it with a record of its origin."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import xxhash

from hmstore import readers, schema, tracking
from hmstore.catalogs import Catalog, Rating, Recording, Session
from hmstore.errors import InputError
from hmstore.ingesting import joining
from hmstore.ingesting.joining import Settings
from hmstore.store import Store
from hmstore.tracking import video

Origin = dict[str, Any]

PAIR: dict[str, schema.Position] = {"left": "left", "right": "right"}
SOLO: dict[str, schema.Position] = {"solo": None}


@dataclass
class Job:
    """A session of the catalog, and what the store says of the last time that it was ingested."""

    session: Session
    settings: Settings
    source: str
    previous: Origin
    #: The size, time of change and hash of each file, by its path.
    files: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.session.name

    @property
    def videos(self) -> list[Recording]:
        return [recording for recording in self.session.recordings if not readers.is_table(recording.file)]

    def name_people(self, people: dict[str, schema.Position]) -> None:
        """Give these people to the recordings for which nobody was named."""
        named = [dataclasses.replace(r, people=r.people or people) for r in self.session.recordings]
        self.session = dataclasses.replace(self.session, recordings=named)

    def fingerprint(self, file: Path) -> str:
        """A hash of a file's content. A file is read again only if it has moved or been touched."""
        path, status = str(file.resolve()), file.stat()
        known = self.files.get(path) or self.previous.get("files", {}).get(path, [])
        if known[:2] != [status.st_size, status.st_mtime_ns]:
            with file.open("rb") as stream:
                digest = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
            known = [status.st_size, status.st_mtime_ns, digest]
        self.files[path] = known
        return str(known[2])

    def described(self, entries: list[Recording] | list[Rating]) -> list[dict[str, Any]]:
        """Entries of the catalog as JSON, with each file's content in place of its path."""
        fields = [dataclasses.asdict(entry) | {"file": self.fingerprint(entry.file)} for entry in entries]
        return list(json.loads(json.dumps(fields)))

    @property
    def recipe(self) -> dict[str, Any]:
        """All that the tracked or imported arrays depend on."""
        tables = len(self.videos) < len(self.session.recordings)
        return {
            "recordings": self.described(self.session.recordings),
            "tracker": self.settings.tracker if self.videos else None,
            "fps": self.settings.fps if tables else None,
        }

    @property
    def is_tracked(self) -> bool:
        return bool(self.previous) and self.previous.get("recipe") == self.recipe

    @property
    def is_done(self) -> bool:
        return self.is_tracked and self.previous["ratings"] == self.described(self.session.ratings)

    @property
    def shares_a_file(self) -> bool:
        """Whether the stored session came from any of these recordings, by content or by path."""
        known = self.previous.get("files", {})
        hashes = {entry[2] for entry in known.values()}
        files = [recording.file for recording in self.session.recordings if recording.file.is_file()]
        return bool(known) and any(str(f.resolve()) in known or self.fingerprint(f) in hashes for f in files)

    def origin(self, **news: Any) -> Origin:
        """The record to keep with the session, with the paths as they are now."""
        origin = self.previous | news
        origin |= {"recipe": self.recipe, "ratings": self.described(self.session.ratings)}
        recordings = [
            {"spouse": spouse, "file": str(r.file.resolve()), "offset": offset, "video": r in self.videos}
            for r, offset in zip(self.session.recordings, origin["offsets"], strict=True)
            for spouse in r.people
        ]
        return origin | {"recordings": recordings, "source": self.source, "files": self.files}


@dataclass
class Survey:
    """A quick look at a session's files, which finds most faults before any tracking starts."""

    job: Job
    count: bool

    def __call__(self) -> tuple[list[float], int]:
        """Each file's frame rate and, if `count`, the number of people in the first."""
        rates = [
            readers.frame_rate(r.file, r.fps, default_fps=self.job.settings.fps)
            if readers.is_table(r.file)
            else video.probe(r.file).fps
            for r in self.job.session.recordings
        ]
        return rates, _count_people(self.job) if self.count else 0


def _count_people(job: Job) -> int:
    file = job.session.recordings[0].file
    if readers.is_table(file):
        return readers.count_people(file)
    return tracking.count_people(file, tracker=job.settings.tracker)


@dataclass
class Commit:
    """Track or read a session and commit it. Running it twice does no harm."""

    job: Job
    store: Store
    order: int
    variables: xr.Dataset
    events: pd.DataFrame | None

    def __call__(self) -> None:
        job, fps = self.job, self.store.fps
        data, news = self._stored() if job.is_tracked else self._tracked()
        news |= {"faults": [], "rating_notes": []}
        if job.session.ratings:
            rated, news["faults"], news["rating_notes"] = joining.rate(
                job.session.ratings, data.sizes["frame"], fps
            )
            data = _merged(data, rated)
        elif withdrawn := job.previous.get("ratings"):
            blank = np.full((data.sizes["spouse"], data.sizes["frame"], 1), np.nan)
            data["ratings"] = schema.RATINGS.wrap(blank).assign_coords(rater=[withdrawn[0]["rater"]])
            data["rating_bin"] = schema.RATING_BIN.wrap(blank[:, 0, 0])
        known = (
            self.variables.reindex(spouse=data["spouse"])
            if "spouse" in self.variables.dims
            else self.variables
        )
        self.store.write(
            _merged(data.expand_dims(session=[job.name]), known),
            events=self.events,
            origins={job.name: job.origin(**news)},
            replace=True,
            order=self.order,
            message=f"{'Rate' if job.is_tracked else 'Ingest'} {job.name}",
        )

    def _stored(self) -> tuple[xr.Dataset, Origin]:
        people = dict.fromkeys(entry["spouse"] for entry in self.job.previous["recordings"])
        return schema.recording(np.arange(self.job.previous["frames"]) / self.store.fps, list(people)), {}

    def _tracked(self) -> tuple[xr.Dataset, Origin]:
        job, fps = self.job, self.store.fps
        if not job.session.recordings[0].people:
            job.name_people(PAIR if _count_people(job) > 1 else SOLO)
        # Hashed first, a file that is still being copied will not pass for done once it is whole.
        recipe = job.recipe
        parts = joining.read_parts(job.session.recordings, job.settings, fps)
        if job.recipe != recipe:
            raise InputError(f"{joining.quoted(p.file for p in parts)} changed while being read. Run again.")
        data = joining.join(parts, fps)
        # The store clears the tracked variables of the schema; the others of an earlier file must go too.
        own = {str(name): array.dims for name, array in data.items() if name not in schema.TRACKED}
        for name, dims in job.previous.get("variables", {}).items():
            if name not in data:
                data[name] = dims, np.full([data.sizes[dim] for dim in dims], np.nan, np.float32)
        offsets, notes = [part.offset for part in parts], joining.unseen(parts)
        return data, {"offsets": offsets, "notes": notes, "frames": data.sizes["frame"], "variables": own}


def _merged(first: xr.Dataset, second: xr.Dataset) -> xr.Dataset:
    """Both, with people and raters in the order in which they come."""
    labels = {
        dim: first.indexes[dim].union(second.indexes[dim], sort=False)
        for dim in ("spouse", "rater")
        if dim in first.indexes and dim in second.indexes
    }
    return first.reindex(labels, copy=False).assign(second.reindex(labels, copy=False).data_vars)


def catalog_part(catalog: Catalog, names: list[str]) -> tuple[xr.Dataset, pd.DataFrame | None]:
    """The columns, scores and events of some sessions."""
    variables, events = catalog.variables, catalog.events
    variables = (
        variables.sel(session=names) if "session" in variables.dims else xr.Dataset(coords={"session": names})
    )
    return variables, None if events is None else events[events["session"].isin(names)]
