"""Bring videos, trackers' tables, a catalog or another store into a store."""

import contextlib
import os
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import hmstore as hm
from hmstore import parallel, readers
from hmstore.arguments import public
from hmstore.catalogs import Catalog
from hmstore.errors import HmstoreError, InputError
from hmstore.ingesting import frame_rate, notices
from hmstore.ingesting.following import Following
from hmstore.ingesting.job import Job, Options, jobs_of
from hmstore.ingesting.origin import Origin, Stamp
from hmstore.ingesting.surveying import survey_files
from hmstore.ingesting.tasks import Commit
from hmstore.ingesting.workers import check_access, guarded, surviving
from hmstore.store import Revision, Store, is_store
from hmstore.tracking import check_fov, tracker_named, video

_UPDATE = "Update from the catalog"
#: In frames per second, so that 29.97 stands for 30000/1001.
_SAME_RATE = 0.005
Place = str | os.PathLike[str]


@public
def ingest(
    source: Place | Store,
    store: Place | Store,
    *,
    people: Sequence[str] | None = None,
    tracker: str | None = None,
    fps: float | None = None,
    fov: float | None = None,
    same_groups: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Store:
    """Add a video, a tracker's table, a folder of those, a catalog or an export to a store.

    The store is made if need be, at `fps` or else the files' most common rate; `fps` is also the clock of
    tables that have none. `people` are named in reading order. `tracker` is one of `tracking.TRACKERS`.
    `fov` is the horizontal field of view in degrees of videos whose rows give none; 0 is far away.
    Sessions run in parallel, on so many `workers`, at a dask `scheduler`, or on the active Client.
    `same_groups` says that a group is the same people as one of its name from another lab's store.

    The store follows the catalog: what that no longer states is withdrawn, and the result's `changes` says
    what happened. What is already stored is skipped, unless an earlier version of the tracker made it. A
    session that cannot be stored gives a warning and an entry in the result's `failures`, and does not stop
    the others; if none can, this raises.
    """
    if tracker is not None:
        tracker_named(tracker)
    check_fov(fov)
    if isinstance(source, Store) or is_store(source):
        other = source if isinstance(source, Store) else hm.open(source)
        with _opened(store, fps or other.fps) as target:
            target.merge(other, same_groups=same_groups)
            target.changes = _print([notices.merged(other)])
            return target
    catalog = hm.catalogs.read(source, people=people)
    return _Ingest(catalog, store, Options(tracker, fps, fov), same_groups=same_groups).run()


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

    def __init__(self, catalog: Catalog, place: Place | Store, options: Options, *, same_groups: bool):
        self.catalog, self.place, self.options, self.same_groups = catalog, place, options, same_groups
        if not isinstance(place, Store) and is_store(place):
            place = hm.open(place)
        self.existing = place if isinstance(place, Store) else None
        if self.existing is not None and not self.existing.writable:
            raise InputError(
                f"{self.existing.location} is read-only. Ingest into a store that can be changed."
            )
        self.failures = {s.name: " ".join(s.problems) for s in catalog.sessions if s.problems}

    def run(self) -> Store:
        following = self.follow()
        self.failures = following.failures
        untracked = [job for job in following.due if not job.is_tracked]
        check_access(following.due, untracked)
        rate = self.store_rate(survey_files(untracked, self.note_failures))
        if self.existing is None and not self.unfailed(following.due):
            raise self.nothing_stored()
        with _opened(self.place, rate) as store:
            changes = _warn(notices.of_sessions(following))
            told = self.warn_of_failures(set()) if self.unfailed(following.due) else set()
            before = store.select()
            _warn(notices.tracking_again(self.unfailed(untracked)))
            self.commit(store, following)
            self.warn_of_files(store, following)
        self.warn_of_failures(told)
        done = self.unfailed(following.due)
        changes += _warn(notices.changes(before, store, self.unfailed(untracked)))
        store.changes = changes + _print(notices.of_updates(following, done))
        failed = [session.name for session in self.catalog.sessions if session.name in self.failures]
        store.failures = {name: self.failures[name] for name in failed}
        return store

    def unfailed(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if job.name not in self.failures]

    def follow(self) -> Following:
        """Make every change to the stored sessions that needs no recording to be read, in one commit."""
        if self.existing is None:
            return Following.of(self.catalog, None, self.options, {}, self.failures)
        self.check_rate(self.existing)
        stamps = self.stamps(self.existing)

        def change(revision: Revision) -> Following:
            following = Following.of(self.catalog, revision, self.options, stamps, self.failures)
            if not (following.matching.origins or following.matching.taken or following.due):
                self.failures = following.failures
                raise self.nothing_stored()
            following.apply(revision, same_groups=self.same_groups)
            if not following.due:
                following.finish(revision)
            return following

        return self.existing.revise(_UPDATE, change)

    def stamps(self, store: Store) -> dict[str, Stamp]:
        """The content of each file by its path. New files are hashed here, before the store is locked."""
        records = store.origins().values()
        known = {path: stamp for record in records for path, stamp in Origin.of(record).files.items()}
        jobs = jobs_of(self.catalog, {}, [], self.options, known)

        def stamp(job: Job) -> None:
            for file in filter(Path.is_file, job.session.paths):
                job.digest(file)

        outcomes = parallel.run(
            lambda job: guarded(job, partial(stamp, job)) or job.files, jobs, progress="Comparing files"
        )
        found = self.note_failures({job.name: outcome for job, outcome in zip(jobs, outcomes, strict=True)})
        return known | {path: stamp for files in found.values() for path, stamp in files.items()}

    @property
    def asked_rate(self) -> float | None:
        return self.catalog.fps if self.options.fps is None else self.options.fps

    @property
    def are_tables(self) -> list[bool]:
        return [readers.is_table(r.file) for session in self.catalog.sessions for r in session.recordings]

    def check_rate(self, store: Store) -> None:
        """With tables, an `fps` of the call may be meant as their clock."""
        asked, may_be_clock = self.asked_rate, self.options.fps and any(self.are_tables)
        if asked is not None and abs(asked - store.fps) > _SAME_RATE and not may_be_clock:
            raise InputError(
                f"The store runs at {store.fps:g} fps, which cannot change. Leave out fps, "
                f"or ingest into a new store at {asked:g}."
            )

    def store_rate(self, rates: list[float]) -> float:
        if self.existing is not None:
            return self.existing.fps
        if self.asked_rate is not None:
            return self.asked_rate
        return frame_rate.most_common(rates, even=all(self.are_tables))

    def commit(self, store: Store, following: Following) -> None:
        """Track or read each session that is due, with a commit for each."""
        if jobs := self.unfailed(following.due):
            store.check_workers()
            labels, ranked = following.labels(jobs), enumerate(jobs, start=store.next_order)
            tasks = [
                Commit(job, store, rank, following.statement([job.name]), labels) for rank, job in ranked
            ]
            # The longest go first, so that no worker is left to finish one alone.
            tasks.sort(key=lambda task: -sum(r.file.stat().st_size for r in task.job.session.recordings))
            with video.showing_progress():
                self.note_failures(surviving(tasks, "Ingesting", partial(_unfinished, store)))
        is_concerned = following.matching.origins or following.matching.withdraw or self.unfailed(jobs)
        # With nothing due, `follow` has finished already.
        if following.due and is_concerned:
            store.revise(_UPDATE, following.finish)

    def warn_of_files(self, store: Store, following: Following) -> None:
        """Say what was noticed in the sessions' files."""
        records, due = store.origins(), {job.name for job in following.due}
        stored = [job for job in following.jobs if job.name in records]
        if not stored and not following.matching.taken:
            raise self.nothing_stored()
        for job in self.unfailed(stored):
            origin = Origin.of(records[job.name])
            placed = job.placed_events(origin, store.fps)
            if faults := [*origin.faults, *placed.faults]:
                self.failures[job.name] = " ".join(dict.fromkeys(faults))
            fresh = _news(job, origin) if job.name in due else []
            for note in [*fresh, *origin.rating_notes, *dict.fromkeys(placed.notes)]:
                warnings.warn(f"{job.name}: {note}", stacklevel=5)

    def note_failures(self, outcomes: dict[str, Any]) -> dict[str, Any]:
        """The results of the sessions that succeed. The others are added to the failures."""
        self.failures |= {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
        return {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, str)}

    def warn_of_failures(self, told: set[str]) -> set[str]:
        for name, message in self.failures.items():
            if name not in told:
                warnings.warn(f"{name}: {message}", stacklevel=5)
        return set(self.failures)

    def nothing_stored(self) -> InputError:
        if len(self.failures) == 1:
            return InputError(*self.failures.values())
        lines = "".join(f"\n  {name}: {message}" for name, message in self.failures.items())
        return InputError(f"None of the {len(self.failures)} sessions could be stored:{lines}")


def _unfinished(store: Store, tasks: list[Commit]) -> list[Commit]:
    records = store.origins()
    return [task for task in tasks if Origin.of(records.get(task.job.name, {})) == task.job.previous]


def _warn(messages: list[str]) -> list[str]:
    for message in messages:
        warnings.warn(message, stacklevel=5)
    return messages


def _print(messages: list[str]) -> list[str]:
    """What is no cause for concern goes where the progress does."""
    for message in messages:
        print(message, file=sys.stderr)
    return messages


def _news(job: Job, origin: Origin) -> list[str]:
    """What there is to say of a session that has just been stored."""
    if set(job.previous.recipe.files) <= set(origin.recipe.files):
        return origin.notes
    changed = f"The recording has changed, so {job.quoted} replaced it. The history keeps the old data."
    return [changed, *origin.notes]
