"""Bring videos, trackers' tables, a catalog or another store into a store."""

import contextlib
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import hmstore as hm
from hmstore import parallel
from hmstore.catalogs import Catalog
from hmstore.errors import HmstoreError, InputError
from hmstore.ingesting import frame_rate, notices
from hmstore.ingesting.job import Job, jobs_of
from hmstore.ingesting.origin import Origin
from hmstore.ingesting.surveying import survey_files
from hmstore.ingesting.tasks import Commit, catalog_part
from hmstore.ingesting.workers import check_workers, guarded, surviving
from hmstore.store import Store, is_store
from hmstore.tracking import check_fov, tracker_named, video

Place = str | os.PathLike[str]


def ingest(
    source: Place,
    store: Place | Store,
    *,
    people: Sequence[str] | None = None,
    tracker: str | None = None,
    fps: float | None = None,
    fov: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Store:
    """Add a video, a tracker's table, a folder of those, a catalog or an export to a store.

    The store is made if need be, at `fps` or else the files' most common rate; `fps` is also the clock of
    tables that have none. `people` are named from left to right. `tracker` is one of `tracking.TRACKERS`.
    `fov` is the horizontal field of view in degrees of videos whose rows give none; 0 is far away.
    Sessions run in parallel, on so many `workers`, at a dask `scheduler`, or on the active Client.

    What is already stored is skipped, unless an earlier version of the tracker made it. A session that cannot
    be stored gives a warning and an entry in the result's `failures`, and does not stop the others; if none
    can, this raises.
    """
    if tracker is not None:
        tracker_named(tracker)
    check_fov(fov)
    with parallel.using(workers=workers, scheduler=scheduler):
        if isinstance(source, Store) or is_store(source):
            other = source if isinstance(source, Store) else hm.open(source)
            with _opened(store, fps or other.fps) as target:
                return target.merge(other)
        catalog = hm.catalogs.read(source, people=people)
        home = str(Path(source).expanduser().resolve())
        catalog = replace(
            catalog, tracker=tracker or catalog.tracker, fov=catalog.fov if fov is None else fov
        )
        return _Ingest(catalog, home, store, fps).run()


@contextlib.contextmanager
def _opened(place: Place | Store, fps: float) -> Iterator[Store]:
    """The store. A new one that stays empty is taken away again, or its rate would bind the next corpus."""
    is_new = not isinstance(place, Store) and not Path(place).expanduser().exists()
    store = hm.open(place.location) if isinstance(place, Store) else hm.create(place, fps=fps, exist_ok=True)
    try:
        yield store
    except HmstoreError:
        if is_new and Path(store.location).is_dir() and not store.sessions:
            shutil.rmtree(store.location)
        raise


class _Ingest:
    """One run over a catalog."""

    def __init__(self, catalog: Catalog, source: str, place: Place | Store, fps: float | None):
        self.catalog, self.place, self.fps = catalog, place, fps
        if not isinstance(place, Store) and is_store(place):
            place = hm.open(place)
        self.existing = place if isinstance(place, Store) else None
        if self.existing is not None and not self.existing.writable:
            raise InputError(
                f"{self.existing.location} is read-only. Ingest into a store that can be changed."
            )
        origins = {} if self.existing is None else _origins(self.existing)
        self.jobs = jobs_of(catalog, source, origins, tracker=catalog.tracker, fps=fps, fov=catalog.fov)
        self.failures = {s.name: " ".join(s.problems) for s in catalog.sessions if s.problems}

    def run(self) -> Store:
        self.refuse_clashes()
        done = self.ask(self.sound(self.jobs), lambda job: job.is_done)
        due = [job for job in self.sound(self.jobs) if not done[job.name]]
        untracked = [job for job in due if not job.is_tracked]
        check_workers(due, untracked)
        rate = self.store_rate(survey_files(untracked, self.sifted))
        if self.existing is None and not self.sound(due):
            raise self.nothing_stored()
        with _opened(self.place, rate) as store:
            told = self.warn(set()) if self.sound(due) else set()
            before = store.select()
            _say(notices.tracking_again(self.sound(untracked)))
            self.commit(store, self.sound(due))
            self.update(store)
        self.warn(told)
        _say(notices.changes(before, store, [job.name for job in self.sound(untracked)]))
        failed = [session.name for session in self.catalog.sessions if session.name in self.failures]
        store.failures = {name: self.failures[name] for name in failed}
        return store

    def sound(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if job.name not in self.failures]

    def refuse_clashes(self) -> None:
        """Drop the sessions whose names the store has given to data from elsewhere."""
        stored = set() if self.existing is None else set(self.existing.sessions)
        known = [job for job in self.jobs if job.name in stored]
        found = parallel.run(lambda j: guarded(j, lambda: j.shares_a_file), known, progress="Comparing files")
        same = self.sifted({job.name: shared for job, shared in zip(known, found, strict=True)})
        # A folder that has moved is recognised by the files that are still the same.
        homes = {job.previous.source for job in known if same.get(job.name)}
        for job in known:
            if not same.get(job.name) and job.previous.source not in {job.source, *homes}:
                self.jobs.remove(job)
                if job.name in same:
                    self.failures[job.name] = (
                        f"{job.quoted} would replace other data that the store has under this name. "
                        "Rename the session, or remove the stored one first."
                    )

    def store_rate(self, rates: list[float]) -> float:
        asked = self.catalog.fps if self.fps is None else self.fps
        if self.existing is None:
            even = not any(job.videos for job in self.jobs)
            return frame_rate.most_common(rates, even=even) if asked is None else asked
        tables = any(job.has_tables for job in self.jobs)
        if asked is not None and abs(asked - self.existing.fps) > 0.005 and not (self.fps and tables):
            raise InputError(
                f"The store runs at {self.existing.fps:g} fps, which cannot change. Leave out fps, "
                f"or ingest into a new store at {asked:g}."
            )
        return self.existing.fps

    def commit(self, store: Store, jobs: list[Job]) -> None:
        if not jobs:
            return
        store.check_workers()
        _declare_people(store, jobs)
        ranked = enumerate(jobs, start=store.next_order)
        tasks = [Commit(job, store, rank, *catalog_part(self.catalog, [job.name])) for rank, job in ranked]
        # The longest go first, so that no worker is left to finish one alone.
        tasks.sort(key=lambda task: -sum(r.file.stat().st_size for r in task.job.session.recordings))

        def unfinished(tasks: list[Commit]) -> list[Commit]:
            origins = _origins(store)
            return [task for task in tasks if origins.get(task.job.name, Origin()) == task.job.previous]

        with video.showing_progress():
            self.sifted(surviving(tasks, "Ingesting", unfinished))

    def update(self, store: Store) -> None:
        """Bring columns, scores, events and paths up to date in one commit, and say what was noticed."""
        origins = _origins(store)
        stored = [job for job in self.jobs if job.name in origins]
        if not stored:
            raise self.nothing_stored()
        unchanged = [job for job in self.sound(stored) if origins[job.name] == job.previous]
        kept = self.ask(unchanged, lambda job: job.record(job.previous))
        variables, events = catalog_part(self.catalog, [job.name for job in stored])
        store.write(variables, events=events, origins=kept, replace=True, message="Update from the catalog")
        catalog = self.catalog
        described = {"name": catalog.name, "simulated": catalog.simulated, "analyses": catalog.analyses}
        store.set_attrs(**{key: value for key, value in described.items() if value})
        for job in self.sound(stored):
            origin = origins[job.name]
            if origin.faults:
                self.failures[job.name] = " ".join(origin.faults)
            fresh = [] if job.name in kept else _news(job, origin)
            for note in [*fresh, *origin.rating_notes]:
                warnings.warn(f"{job.name}: {note}", stacklevel=4)

    def ask(self, jobs: list[Job], question: Callable[[Job], Any]) -> dict[str, Any]:
        """Answers for which a job may have to hash a file, which can fail."""
        return self.sifted({job.name: guarded(job, partial(question, job)) for job in jobs})

    def sifted(self, outcomes: dict[str, Any]) -> dict[str, Any]:
        """The results of the sessions that succeed. The others are added to the failures."""
        self.failures |= {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
        return {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, str)}

    def warn(self, told: set[str]) -> set[str]:
        for name, message in self.failures.items():
            if name not in told:
                warnings.warn(f"{name}: {message}", stacklevel=4)
        return set(self.failures)

    def nothing_stored(self) -> InputError:
        if len(self.failures) == 1:
            return InputError(*self.failures.values())
        lines = "".join(f"\n  {name}: {message}" for name, message in self.failures.items())
        return InputError(f"None of the {len(self.failures)} sessions could be stored:{lines}")


def _origins(store: Store) -> dict[str, Origin]:
    return {name: Origin.of(record) for name, record in store.origins().items()}


def _say(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)


def _news(job: Job, origin: Origin) -> list[str]:
    """What there is to say of a session that has just been stored."""
    if set(job.previous.recipe.files) <= set(origin.recipe.files):
        return origin.notes
    changed = f"The recording has changed, so {job.quoted} replaced it. The history keeps the old data."
    return [changed, *origin.notes]


def _declare_people(store: Store, jobs: list[Job]) -> None:
    """Fix the order of people, which would otherwise be that of whichever session finishes first."""
    casts = [[name for r in job.session.recordings for name in r.people] for job in jobs]
    people = list(dict.fromkeys(name for cast in casts for name in cast))
    if people and not set(people) <= set(store.spouses) and any(cast != casts[0] for cast in casts):
        empty = xr.Dataset({"face_width": (("session", "spouse"), np.empty((0, len(people))))})
        store.write(empty.assign_coords(session=[], spouse=people), message="Name the people")
