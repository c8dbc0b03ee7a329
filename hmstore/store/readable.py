"""The part of a store that reads: variables, tables, selections and exports."""

import copy
import dataclasses
import html
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import pandas as pd
import xarray as xr

from hmstore import parallel
from hmstore.arguments import public
from hmstore.store.queries import batches, labels, selection, summary, tables, trackers
from hmstore.store.queries import events as event_queries
from hmstore.store.queries.origin import Origin
from hmstore.store.reviewing import listing
from hmstore.store.storage import layout, verifying
from hmstore.store.storage import models as fitted
from hmstore.store.storage.location import Location
from hmstore.store.storage.marks import AsTracked
from hmstore.store.versioned import Versioned

if TYPE_CHECKING:
    from hmstore.store.store import Store

Place = str | os.PathLike[str]
T = TypeVar("T")


class Readable(Versioned):
    """All that a selection, an earlier version and an export can do as well."""

    @property
    def next_order(self) -> int:
        """The rank that puts a new session after all the others."""
        return self._view.snapshot.next_order

    @property
    def fps(self) -> float:
        return self._view.snapshot.layout.fps

    @property
    def sessions(self) -> list[str]:
        return list(self._view.sessions)

    @property
    def spouses(self) -> list[str]:
        return list(self._view.spouses)

    @property
    def variables(self) -> list[str]:
        return self._view.names

    @property
    def models(self) -> list[str]:
        """The names of the stored codebooks and other fitted models."""
        return list(self._view.snapshot.layout.models)

    @property
    def attrs(self) -> dict[str, Any]:
        """The study's name and settings."""
        return copy.deepcopy(self._view.snapshot.layout.attrs)

    @property
    def events(self) -> pd.DataFrame:
        """The coded events. `intervals` also has the detected ones."""
        return tables.intervals(self._view, layout.EVENTS)[["session", "spouse", "label", "start", "end"]]

    @property
    def during(self) -> tuple[tuple[str, ...], ...]:
        """The events of each `select(event=...)` that led here, as in "joke" or "joke by parent"."""
        return tuple(during.names for during in self._view.events)

    @property
    def coded(self) -> list[str]:
        """The labels of the coded events."""
        return list(self._view.snapshot.layout.event_labels)

    @property
    def detected(self) -> dict[str, list[str]]:
        """The variables that hold detected events, each with its labels."""
        plan = self._view.snapshot.layout
        return {name: found for name in plan.variables if (found := plan.detected_labels(name))}

    @property
    def exclusions(self) -> pd.DataFrame:
        return tables.intervals(self._view, layout.EXCLUSIONS)

    @property
    def zarr(self) -> Any:
        """The arrays as they are stored, for any Zarr tool: every session, and no exclusion masked."""
        return self._view.snapshot.zarr

    @public
    def __getitem__(self, name: str) -> xr.DataArray:
        """A variable, which is read only when and where its values are needed."""
        view = self._view
        return Origin(cast("Store", type(self)(self._location, view)), name).marked(
            view.check(name).array(name)
        )

    def __getattr__(self, name: str) -> xr.DataArray:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"A store has no attribute or variable {name!r}.")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._view.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._view.names)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name in self if name.isidentifier())})

    def _ipython_key_completions_(self) -> list[str]:
        return self.variables

    def __repr__(self) -> str:
        return summary.text(self._view, self.tags)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    @public
    def dataset(self, *, dask: bool = True) -> xr.Dataset:
        """All the variables that are up to date, as dask arrays or else lazily indexed ones."""
        view = self._view
        names = [*view.readable(stacklevel=4), layout.N_FRAMES]
        arrays = {name: view.array(name, stored_dims=True) for name in names}
        for name, array in arrays.items():
            if dask and not view.spec(name).column and array.size:
                arrays[name] = parallel.in_session_chunks(array, whole=False)
        return xr.Dataset(arrays, attrs={"fps": self.fps})

    @public
    def table(self) -> pd.DataFrame:
        """A row for each session, with its length and its columns from the catalog."""
        return tables.sessions(self._view)

    @public
    def people(self) -> pd.DataFrame:
        """A row for each person in each session, with all the catalog's columns."""
        return tables.people(self._view)

    @public
    def to_dataframe(self, *names: str) -> pd.DataFrame:
        """Variables as a tidy table with the catalog's columns; by default the per-frame signals."""
        view = self._view
        return pd.concat(tables.tidy(view, names or tables.signals(view)), ignore_index=True)

    @public
    def coverage(self, name: str | None = None, *, workers: int | None = None) -> xr.DataArray:
        """Per person, the share of frames with a signal: by default `motion`, else `pose`, else any."""
        return selection.coverage(self._view, name)

    @public
    def intervals(self, label: str | Sequence[str] | None = None) -> pd.DataFrame:
        """The selected people's events of some labels, or all: session, spouse, label, start, end, source.

        "nod" means the coded events if a lab has any, and else the detected ones. "gestures.nod" means those
        in the variable `gestures`. A selection of events keeps those that start in it.
        """
        view = self._view
        if label is None:
            return event_queries.intervals(view, event_queries.every_kind(view))
        return event_queries.intervals(view, labels.resolve(view.snapshot.layout, selection.as_list(label)))

    @public
    def event_mask(self, label: str) -> xr.DataArray:
        """(session, spouse, frame): 1 in an event, 0 outside, and NaN where that cannot be known."""
        view = self._view
        return event_queries.mask(view, *labels.resolve(view.snapshot.layout, [label]))

    @public
    def marks(self, *, history: bool = False) -> pd.DataFrame:
        """The review's marks that are in force, with every exclusion; or with `history`, each change."""
        return listing.table(self._view, history=history)

    @public
    def verdicts(self) -> pd.DataFrame:
        """The marks that correct the selected people's events: the columns of `intervals`, and `kind`."""
        return event_queries.verdict_table(self._view)

    @public
    def as_tracked(self) -> Self:
        """This selection as if it had no exclusions and no other marks."""
        view = self._view
        return type(self)(self._location, dataclasses.replace(view, snapshot=AsTracked.of(view.snapshot)))

    @public
    def as_detected(self) -> Self:
        """This selection with each detector's events as it found them, before any verdict."""
        return type(self)(self._location, dataclasses.replace(self._view, corrected=False))

    @public
    def track_keys(self) -> dict[str, str]:
        """For each session, a text that changes when it is tracked again or its people are renamed."""
        view = self._view
        return dict(zip(view.sessions, listing.track_keys(view.snapshot, view.rows), strict=True))

    @public
    def selected_times(self) -> pd.DataFrame:
        """The stretches that `select(event=...)` has kept: session, spouse, start and end."""
        return event_queries.selected_times(self._view)

    @public
    def at_all_times(self) -> Self:
        """This selection's sessions and people, also outside its events."""
        return type(self)(self._location, dataclasses.replace(self._view, events=()))

    @public
    def select(self, **criteria: Any) -> Self:
        """A read-only part of the store as it is now.

        Name `session`, `spouse`, `event` or any column, with a value, a list of values or a test such as
        `lambda age: age > 12`; or `min_coverage`, with a share. People who do not match, and times outside
        the events, read as missing. Sessions with nobody left are dropped. Each person goes by their own
        events, unless `by` says whose count: `select(event="joke", by="parent", spouse="child")`.
        """
        return type(self)(self._location, selection.select(self._view, criteria))

    @public
    def map(
        self, function: Callable[..., T], /, *inputs: str, workers: int | None = None, **options: Any
    ) -> list[T]:
        """`function(*arrays, **options)` for each session, in parallel, with arrays trimmed to its length."""
        return batches.by_batch(batches.Call(function, inputs, options).each, self._view, inputs)

    @public
    def compute(
        self,
        operator: Callable[..., xr.DataArray],
        /,
        *inputs: str,
        workers: int | None = None,
        **options: Any,
    ) -> xr.DataArray:
        """What `apply` would store, in memory."""
        return batches.compute(batches.Call(operator, inputs, options), self._view)

    @public
    def model(self, name: str) -> xr.Dataset:
        """A stored model, such as the one that `hm.ops.Codebook` takes."""
        if name not in self.models:
            raise layout.unknown("model", name, self.models)
        return fitted.read(self._view.snapshot, name)

    @public
    def origins(self) -> dict[str, dict[str, Any]]:
        """The files that each session came from. Exports leave this out."""
        view = self._view
        records = zip(view.sessions, view.snapshot.records(layout.ORIGIN, view.rows), strict=True)
        return {session: record for session, record in records if record}

    @public
    def provenance(self) -> pd.DataFrame:
        """How each derived variable was made, whether that is superseded, and its sessions out of date."""
        return tables.provenance(self._view)

    @public
    def version_notes(self) -> list[str]:
        """A note if the sessions were measured by different versions of a tracker."""
        return trackers.version_notes(self._view)

    @public
    def export(
        self,
        path: Place,
        *,
        variables: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        landmarks: bool = False,
        media: bool = False,
        intervals: bool = False,
        workers: int | None = None,
    ) -> Path:
        """Write .zarr, .zip, .csv, .parquet or .eaf, with exclusions applied and nothing of anyone left out.

        Without `columns`, those that hold file paths or free text are left out, with a warning. A path with
        no ending becomes a folder of ELAN files. With `media`, those link the videos by their paths.
        With `intervals`, a table has a row for each coded or detected event.
        """
        from hmstore.store.sharing.export import export

        return export(
            self._view,
            Location.of(path),
            variables=variables,
            columns=columns,
            landmarks=landmarks,
            media=media,
            intervals=intervals,
        )

    @public
    def export_table(
        self,
        table: pd.DataFrame | Callable[[], pd.DataFrame],
        path: Place,
        *,
        columns: Sequence[str] | None = None,
    ) -> Path:
        """Write a table with a row per session and spouse, such as `hm.analyses.measures` gives.

        It keeps this selection's people. The catalog's columns in it are chosen as in `export`.
        A function that makes the table is called only once the path and the columns have been accepted.
        """
        from hmstore.store.sharing.export import export_table

        return export_table(self._view, table, Location.of(path), columns=columns)

    @public
    def verify(self, *, workers: int | None = None) -> list[str]:
        """Read every chunk, and describe each that is damaged or missing."""
        return verifying.verify(self._view.snapshot)

    def check_workers(self) -> None:
        """On a dask cluster, make sure that every worker can open the store."""
        batches.check_workers(self._view.snapshot)
