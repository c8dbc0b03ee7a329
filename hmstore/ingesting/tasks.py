"""What a worker does for one session: track or read it, and commit it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import xarray as xr

from hmstore import schema, seating
from hmstore.errors import InputError
from hmstore.ingesting import casting, events, joining, losses, ratings
from hmstore.ingesting.job import Job
from hmstore.ingesting.origin import Origin
from hmstore.ingesting.parts import read_parts
from hmstore.store import Revision, Statement, Store


@dataclass
class Commit:
    """Track or read a session and commit it. Running it twice does no harm."""

    job: Job
    store: Store
    order: int
    #: The session's columns and scores.
    statement: Statement
    #: The roles, codes and raters of all the sessions that are being added.
    labels: Mapping[str, Sequence[str]]

    def __call__(self) -> None:
        job, rated = self.job, None
        track, origin = (None, job.previous) if job.is_tracked else self._tracked()
        if job.has_say_on_ratings:
            origin = replace(origin, faults=[], rating_notes=[])
        if job.session.ratings:
            rated, faults, notes = ratings.rate(job.session, origin.offsets, origin.frames, self.store.fps)
            origin = replace(origin, faults=faults, rating_notes=notes)
        message = f"{'Rate' if track is None else 'Ingest'} {job.name}"
        self.store.revise(message, partial(self._write, track, rated, origin))

    def _write(
        self, track: xr.Dataset | None, rated: xr.Dataset | None, origin: Origin, revision: Revision
    ) -> None:
        job, stored = self.job, revision.origins([self.job.name])
        if self._is_overtaken(Origin.of(stored.get(job.name, {}))):
            return
        if not stored:
            revision.add_session(job.name, rank=self.order, labels=self.labels)
        origin = job.updated(origin)
        kept = self._unplaced_ratings(origin)
        if job.has_say_on_ratings:
            revision.withdraw_ratings(
                job.name, {(r["spouse"], r["rater"]) for r in job.previous.ratings} - kept
            )
        if track is not None:
            moves = casting.moves(job, origin.offsets, self.store.fps)
            strays = revision.write_track(job.name, track, replacing=job.previous.supplied, moves=list(moves))
            returning, waiting = casting.unpark(job, origin.offsets)
            revision.put_back(job.name, returning)
            origin = replace(origin, parked=[*waiting, *casting.park(strays, moves)])
        if rated is not None:
            # Person by person, so that what the user has written for another pair of the two stays.
            for spouse in rated.indexes["spouse"]:
                raters = [rating.rater for rating in job.session.ratings if rating.spouse == spouse]
                if raters := [rater for rater in raters if (spouse, rater) not in kept]:
                    revision.write(job.name, rated.sel(spouse=[spouse], rater=raters))
        if not stored or (track is not None and job.session.codings):
            revision.state(
                events.stating(self.statement, {job.name: job.placed_events(origin, revision.fps)})
            )
        revision.set_origins({job.name: asdict(origin)})

    def _unplaced_ratings(self, origin: Origin) -> set[tuple[str, str]]:
        """Those that stay where a track of format 1 has them, until the catalog names their recording."""
        if self.job.previous.tracked is not None or not self.job.has_same_recordings:
            return set()
        return {(entry["spouse"], entry["rater"]) for entry in origin.ratings if entry.get("zero", 0) is None}

    def _is_overtaken(self, now: Origin) -> bool:
        """Whether another run has stored this meanwhile. Marks must not be moved a second time."""
        job = self.job
        if (now.recipe, now.ratings) == (job.previous.recipe, job.previous.ratings):
            return False
        if not replace(job, previous=now).is_done:
            raise InputError("Another ingest changed this session meanwhile. Run again.")
        return True

    def _tracked(self) -> tuple[xr.Dataset, Origin]:
        job, fps = self.job, self.store.fps
        # Hashed first, a file that is still being copied will not pass for done once it is whole.
        recipe = job.recipe
        parts = read_parts(job, fps)
        if job.recipe != recipe:
            raise InputError(f"{job.quoted} changed while being read. Run again.")
        job.name_people(seating.unnamed(len(parts[0].people)))
        if not any(part.data.data_vars for part in parts):
            raise InputError(f"No face was found in {job.quoted}. Check the videos.")
        data = joining.join(parts, fps)
        lost = losses.check_losses(job, self.store, data) + losses.renamed_energy(job, self.store, data)
        if job.videos:
            data["tracker_version"] = schema.TRACKER_VERSION.wrap(recipe.tracker_version or 0)
        own = {str(n): list(map(str, array.dims)) for n, array in data.items() if n not in schema.TRACKED}
        return data, replace(
            job.previous,
            offsets=[part.offset for part in parts],
            notes=[*joining.notes_on_files(parts), *lost, *joining.notes_on_camera(data)],
            frames=data.sizes["frame"],
            variables=own,
            tracked=sorted(schema.TRACKED.intersection(data)),
        )
