"""Read and change a store. Every change is one atomic commit."""

import copy
import dataclasses
import html
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import icechunk as ic
import pandas as pd
import xarray as xr

from hmstore import parallel
from hmstore.errors import InputError
from hmstore.phrases import counted
from hmstore.store.commits import committing, removal, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.deriving import recipe, results
from hmstore.store.owning import events as owned_events
from hmstore.store.owning import groups, merging, settings
from hmstore.store.owning.revision import Revision
from hmstore.store.queries import batches, labels, selection, summary, tables, trackers
from hmstore.store.queries import events as event_queries
from hmstore.store.queries.origin import Origin
from hmstore.store.queries.view import View
from hmstore.store.reviewing import changes, listing, marking
from hmstore.store.storage import layout, verifying
from hmstore.store.storage import models as fitted
from hmstore.store.storage.location import Location
from hmstore.store.storage.marks import AsTracked
from hmstore.store.storage.snapshot import Snapshot
from hmstore.store.versioned import Versioned

Place = str | os.PathLike[str]
T = TypeVar("T")


class Store(Versioned):
    """Labelled arrays with a history. It always shows the latest commit, unless it is a selection, an
    earlier version or an export, which are fixed and read-only."""

    def __init__(self, location: Location, fixed: View | None = None):
        super().__init__(location, fixed)
        #: The sessions that the `ingest` which returned this store could not add, each with the reason.
        self.failures: dict[str, str] = {}
        #: What that `ingest` changed, in sentences.
        self.changes: list[str] = []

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
    def detected(self) -> dict[str, list[str]]:
        """The variables that hold detected events, each with its labels."""
        plan = self._view.snapshot.layout
        return {name: found for name in plan.variables if (found := labels.detected_labels(plan, name))}

    @property
    def exclusions(self) -> pd.DataFrame:
        return tables.intervals(self._view, layout.EXCLUSIONS)

    @property
    def zarr(self) -> Any:
        """The arrays as they are stored, for any Zarr tool: every session, and no exclusion masked."""
        return self._view.snapshot.zarr

    def __getitem__(self, name: str) -> xr.DataArray:
        """A variable, which is read only when and where its values are needed."""
        view = self._view
        return Origin(Store(self._location, view), name).marked(view.check(name).array(name))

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
        return summary.text(self._view)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def dataset(self, *, dask: bool = True) -> xr.Dataset:
        """All the variables that are up to date, as dask arrays or else lazily indexed ones."""
        view = self._view
        names = [*view.readable(stacklevel=3), layout.N_FRAMES]
        arrays = {name: view.array(name, stored_dims=True) for name in names}
        for name, array in arrays.items():
            if dask and not view.spec(name).column and array.size:
                arrays[name] = parallel.in_session_chunks(array, whole=False)
        return xr.Dataset(arrays, attrs={"fps": self.fps})

    def table(self) -> pd.DataFrame:
        """A row for each session, with its length and its columns from the catalog."""
        return tables.sessions(self._view)

    def people(self) -> pd.DataFrame:
        """A row for each person in each session, with all the catalog's columns."""
        return tables.people(self._view)

    def to_dataframe(self, *names: str) -> pd.DataFrame:
        """Variables as a tidy table with the catalog's columns; by default the per-frame signals."""
        view = self._view
        return pd.concat(tables.tidy(view, names or tables.signals(view)), ignore_index=True)

    def coverage(self, name: str | None = None) -> xr.DataArray:
        """Per person, the share of frames with a signal: by default `motion`, else `pose`, else any."""
        return selection.coverage(self._view, name)

    def intervals(self, label: str | Sequence[str] | None = None) -> pd.DataFrame:
        """The selected people's events of some labels, or all: session, spouse, label, start, end, source.

        "nod" means the coded events if there are any, and else the detected ones. "gestures.nod" means those
        in the variable `gestures`. A selection of events keeps those that start in it.
        """
        view = self._view
        if label is None:
            return event_queries.intervals(view, event_queries.every_kind(view))
        return event_queries.intervals(view, labels.resolve(view.snapshot.layout, selection.as_list(label)))

    def event_mask(self, label: str) -> xr.DataArray:
        """(session, spouse, frame): 1 in an event, 0 outside, and NaN where that cannot be known."""
        view = self._view
        return event_queries.mask(view, *labels.resolve(view.snapshot.layout, [label]))

    def marks(self, *, history: bool = False) -> pd.DataFrame:
        """The review's marks that are in force, with every exclusion; or with `history`, each change."""
        return listing.table(self._view, history=history)

    def as_tracked(self) -> Self:
        """This selection as if it had no exclusions and no other marks."""
        view = self._view
        return type(self)(self._location, dataclasses.replace(view, snapshot=AsTracked.of(view.snapshot)))

    def track_keys(self) -> dict[str, str]:
        """For each session, a text that changes when it is tracked again or its people are renamed."""
        view = self._view
        return dict(zip(view.sessions, listing.track_keys(view.snapshot, view.rows), strict=True))

    def selected_times(self) -> pd.DataFrame:
        """The stretches that `select(event=...)` has kept: session, spouse, start and end."""
        return event_queries.selected_times(self._view)

    def at_all_times(self) -> Self:
        """This selection's sessions and people, also outside its events."""
        return type(self)(self._location, dataclasses.replace(self._view, events=()))

    def select(self, **criteria: Any) -> Self:
        """A read-only part of the store as it is now.

        Name `session`, `spouse`, `event` or any column, with a value, a list of values or a test such as
        `lambda age: age > 12`; or `min_coverage`, with a share. People who do not match, and times outside
        the events, read as missing. Sessions with nobody left are dropped. Each person goes by their own
        events, unless `by` says whose count: `select(event="joke", by="parent", spouse="child")`.
        """
        return type(self)(self._location, selection.select(self._view, criteria))

    def map(self, function: Callable[..., T], /, *inputs: str, **options: Any) -> list[T]:
        """`function(*arrays, **options)` for each session, in parallel, with arrays trimmed to its length."""
        return batches.by_batch(batches.Call(function, inputs, options).each, self._view, inputs)

    def compute(self, operator: Callable[..., xr.DataArray], /, *inputs: str, **options: Any) -> xr.DataArray:
        """What `apply` would store, in memory."""
        return batches.compute(batches.Call(operator, inputs, options), self._view)

    def model(self, name: str) -> xr.Dataset:
        """A stored model, such as the one that `hm.ops.Codebook` takes."""
        if name not in self.models:
            raise layout.unknown("model", name, self.models)
        return fitted.read(self._view.snapshot, name)

    def origins(self) -> dict[str, dict[str, Any]]:
        """The files that each session came from. Exports leave this out."""
        view = self._view
        records = zip(view.sessions, view.snapshot.records(layout.ORIGIN, view.rows), strict=True)
        return {session: record for session, record in records if record}

    def provenance(self) -> pd.DataFrame:
        """How each derived variable was made, whether that is superseded, and its sessions out of date."""
        return tables.provenance(self._view)

    def version_notes(self) -> list[str]:
        """A note if the sessions were measured by different versions of a tracker."""
        return trackers.version_notes(self._view)

    def export(
        self,
        path: Place,
        *,
        variables: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        landmarks: bool = False,
        media: bool = False,
    ) -> Path:
        """Write .zarr, .zip, .csv, .parquet or .eaf, with exclusions applied and nothing of anyone left out.

        Without `columns`, those that hold file paths or free text are left out, with a warning. A path with
        no ending becomes a folder of ELAN files. With `media`, those link the videos by their paths.
        """
        from hmstore.store.sharing.export import export

        return export(
            self._view,
            Location.of(path),
            variables=variables,
            columns=columns,
            landmarks=landmarks,
            media=media,
        )

    def export_table(self, table: pd.DataFrame, path: Place, *, columns: Sequence[str] | None = None) -> Path:
        """Write a table with a row per session and spouse, such as `hm.analyses.measures` gives.

        It keeps this selection's people. The catalog's columns in it are chosen as in `export`.
        """
        from hmstore.store.sharing.export import export_table

        return export_table(self._view, table, Location.of(path), columns=columns)

    def verify(self) -> list[str]:
        """Read every chunk, and describe each that is damaged or missing."""
        return verifying.verify(self._view.snapshot)

    def check_workers(self) -> None:
        """On a dask cluster, make sure that every worker can open the store."""
        batches.check_workers(self._view.snapshot)

    def write(
        self,
        dataset: xr.Dataset | xr.DataArray,
        *,
        events: pd.DataFrame | None = None,
        origins: Mapping[str, Mapping[str, Any]] | None = None,
        replace: bool = False,
        order: int | None = None,
        message: str | None = None,
    ) -> Self:
        """Add sessions, or add or overwrite variables of sessions that are there.

        What the dataset leaves out is kept. With `replace`, its variables lose the people and raters that it
        leaves out, and a new track takes the place of all the old tracker's variables. `events` replaces your
        events of these sessions. `order` is the first new session's rank, for writers that work in parallel.
        """
        data = writing.checked(dataset)
        sessions = data["session"].values
        beside: list[str] = []

        def change(draft: Draft) -> None:
            rows = writing.write(draft, data, replace=replace, order=order)
            if data.attrs.get("simulated"):
                settings.set_users(draft.layout, {"simulated": True})
            if events is not None:
                beside[:] = owned_events.set_users(draft, events, rows)
            if origins:
                known = draft.rows_of(origins)
                draft.set_records(layout.ORIGIN, known, layout.jsonable(list(origins.values())))

        written = sessions[0] if len(sessions) == 1 else f"{len(sessions)} sessions"
        self._commit(message or f"Write {written}", change)
        _warn_of_events(beside)
        return self

    def apply(
        self,
        operator: Callable[..., xr.DataArray],
        /,
        *inputs: str,
        name: str | None = None,
        force: bool = False,
        **options: Any,
    ) -> xr.DataArray:
        """Store `operator(*arrays, **options)` as a variable, and return it.

        Only sessions that are new or changed are computed, unless the operator or its options have changed,
        or `force` is set. A function of your own gets one session at a time, trimmed to its length.
        """
        call = batches.Call(operator, inputs, options)
        name = name or getattr(operator, "__name__", "<lambda>")
        if name == "<lambda>":
            raise InputError("This function has no name of its own. Give the new variable one with name=.")
        job = results.Derivation(
            name, call, *recipe.describe(call, self._view.snapshot.layout, name, force=force)
        )
        repository = self._writable_repository()

        def attempt(session: ic.Session) -> bool:
            snapshot = Snapshot.open(self._location, session.snapshot_id, repository)
            return results.derive(job, snapshot, session)

        message = f"Derive {name} from {', '.join(inputs)}"
        committing.replay(self._location, repository, message, attempt, slow=True)
        return self._view.array(name)

    def drop(self, name: str) -> Self:
        """Remove a variable or a model. The history keeps it."""
        return self._commit(f"Drop {name}", lambda draft: removal.drop(draft, name))

    def exclude(self, exclusions: changes.Changes, *, undo: bool = False) -> Self:
        """Mask intervals on reading, or with `undo` stop masking them. Nothing is erased.

        The columns are session and, optionally, spouse (else everyone), start and end in seconds (else the
        whole session) and reason.
        """
        for refusal in self.mark(exclusions, undo=undo).refused:
            warnings.warn(refusal, stacklevel=2)
        return self

    def mark(self, marks: changes.Changes, *, by: str | None = None, undo: bool = False) -> marking.Outcome:
        """Put and lift a review's marks, in one commit: rejections, swaps, events, names and "reviewed".

        The columns are those of `marks()`, and `lifted`. `by` signs the rows that have no `by` and `at`.
        """
        parsed, outcomes = changes.parse(self._view.snapshot, marks, by=by), []
        message = marking.message(parsed, undo=undo)
        self._commit(message, lambda draft: outcomes.append(marking.apply(draft, parsed, undo=undo)))
        return outcomes[-1]

    def set_events(self, events: pd.DataFrame) -> Self:
        """Replace your events of the sessions in a table of session, label, start, end and optional spouse.

        The events that a catalog supplied stay.
        """
        beside: list[str] = []

        def change(draft: Draft) -> None:
            beside[:] = owned_events.set_users(draft, events)

        self._commit("Set events", change)
        _warn_of_events(beside)
        return self

    def set_attrs(self, **attrs: Any) -> Self:
        plain = layout.jsonable(attrs)
        return self._commit("Describe the study", lambda draft: settings.set_users(draft.layout, plain))

    def revise(self, message: str, change: Callable[[Revision], T]) -> T:
        """Let an owner other than the user change its facts in one commit, as ingest does for a catalog.

        `change` is called again if someone else commits first. Its last result is returned.
        """
        repository, outcomes = self._writable_repository(), []

        def attempt(session: ic.Session) -> bool:
            draft = Draft(self._location, session.store)
            outcomes.append(change(Revision(draft, session.snapshot_id)))
            return draft.finish()

        committing.replay(self._location, repository, message, attempt)
        return outcomes[-1]

    def save_models(self, models: Mapping[str, xr.Dataset]) -> Self:
        """Store fitted models by name. One with a `trained_on` coordinate goes when such a session does."""

        def change(draft: Draft) -> None:
            for name, model in models.items():
                if name in draft.layout.variables:
                    raise InputError(f"`{name}` is a variable. Save the model under another name.")
                draft.set_model(name, fitted.to_text(model))

        return self._commit("Save models", change)

    def merge(self, other: Self, *, name: str | None = None, same_groups: bool = False) -> Self:
        """Add the sessions of another store or export. If a session's name is in both, nothing is added.

        The column `merged_from` gets `name`, by default the other's file name. A group that both have is
        taken for two, and the other's gets that name added, unless `same_groups` says that they are one.
        Stores that are merged under the same `name` are one lab's, and share their groups.
        """
        view, outcomes = other._view, []

        def change(draft: Draft) -> None:
            outcomes.append(merging.merge(draft, view, name=name, same_groups=same_groups))

        self._commit(f"Merge {counted(len(view.rows), 'session')} from {other.location}", change)
        if outcomes[-1]:
            warnings.warn(groups.kept_apart(outcomes[-1]), stacklevel=2)
        return self


def _warn_of_events(labels: list[str]) -> None:
    if labels:
        warnings.warn(owned_events.kept_beside(labels), stacklevel=3)
