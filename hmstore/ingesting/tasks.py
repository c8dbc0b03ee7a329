"""What a worker does for one session: track or read it, and commit it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema, seating
from hmstore.catalogs import Catalog
from hmstore.errors import InputError
from hmstore.ingesting import joining, losses, ratings
from hmstore.ingesting.job import Job
from hmstore.ingesting.origin import Origin
from hmstore.ingesting.parts import read_parts
from hmstore.store import Store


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
        data, origin = self._stored() if job.is_tracked else self._tracked()
        if job.session.ratings:
            rated, faults, notes = ratings.rate(job.session.ratings, data.sizes["frame"], fps)
            data, origin = _merged(data, rated), replace(origin, faults=faults, rating_notes=notes)
        elif withdrawn := job.previous.ratings:
            blank = np.full((data.sizes["spouse"], data.sizes["frame"], 1), np.nan)
            data["ratings"] = schema.RATINGS.wrap(blank).assign_coords(rater=[withdrawn[0]["rater"]])
            data["rating_bin"] = schema.RATING_BIN.wrap(blank[:, 0, 0])
        known = self.variables
        if "spouse" in known.dims:
            known = known.reindex(spouse=data["spouse"])
        self.store.write(
            _merged(data.expand_dims(session=[job.name]), known),
            events=self.events,
            origins={job.name: job.record(origin)},
            # The same tracker gives the same variables again, so whatever else is stored is the user's.
            replace=not job.differs_only_in_tracker_settings,
            order=self.order,
            neighbours=None if job.is_tracked else job.neighbours(origin),
            message=f"{'Rate' if job.is_tracked else 'Ingest'} {job.name}",
        )

    def _stored(self) -> tuple[xr.Dataset, Origin]:
        origin = replace(self.job.previous, faults=[], rating_notes=[])
        people = dict.fromkeys(placed["spouse"] for placed in origin.recordings)
        return schema.recording(np.arange(origin.frames) / self.store.fps, list(people)), origin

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
        lost = losses.check_losses(job, self.store, data)
        if job.videos:
            data["tracker_version"] = schema.TRACKER_VERSION.wrap(recipe.tracker_version or 0)
        # The store clears the tracked variables of the schema; the others of an earlier file must go too.
        own = {str(n): list(map(str, array.dims)) for n, array in data.items() if n not in schema.TRACKED}
        for name, dims in job.previous.variables.items():
            if name not in data:
                blank = np.full([data.sizes[dim] for dim in dims], np.nan, np.float32)
                is_fact = name in schema.TRACK_FACTS and "frame" not in dims
                data[name] = schema.VARIABLES[name].wrap(blank) if is_fact else (dims, blank)
        offsets = [part.offset for part in parts]
        notes = [*joining.unseen(parts), *lost, *joining.shaken(data)]
        return data, Origin(offsets=offsets, notes=notes, frames=data.sizes["frame"], variables=own)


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
    variables, events = xr.Dataset(coords={"session": names}), catalog.events
    if "session" in catalog.variables.dims:
        variables = catalog.variables.sel(session=names)
    return variables, None if events is None else events[events["session"].isin(names)]
