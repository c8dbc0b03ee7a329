"""Change a store. Every change is one atomic commit."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import icechunk as ic
import pandas as pd
import xarray as xr

from hmstore.arguments import public
from hmstore.errors import ArgumentError, InputError
from hmstore.phrases import counted
from hmstore.store.commits import committing, dropping, intervals, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.deriving import recipe, results
from hmstore.store.owning import events as owned_events
from hmstore.store.owning import groups, merging, settings
from hmstore.store.owning.revision import Revision
from hmstore.store.queries import batches
from hmstore.store.queries.view import View
from hmstore.store.readable import Readable
from hmstore.store.retention import sweeping
from hmstore.store.reviewing import changes, marking
from hmstore.store.storage import layout, swaps
from hmstore.store.storage import models as fitted
from hmstore.store.storage.location import Location
from hmstore.store.storage.snapshot import Snapshot

T = TypeVar("T")


class Store(Readable):
    """Labelled arrays with a history. It always shows the latest commit, unless it is a selection, an
    earlier version or an export, which are fixed and read-only."""

    def __init__(self, location: Location, fixed: View | None = None):
        super().__init__(location, fixed)
        #: The sessions that the `ingest` which returned this store could not add, each with the reason.
        self.failures: dict[str, str] = {}
        #: What that `ingest` changed, in sentences.
        self.changes: list[str] = []

    @public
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
            swaps.refuse_writing(draft, data.data_vars, rows)
            if data.attrs.get("simulated"):
                settings.set_users(draft.layout, {"simulated": True})
            if events is not None:
                beside[:] = owned_events.set_users(draft, events, rows)
            if origins:
                known = [intervals.row_of(draft, session) for session in origins]
                draft.set_records(layout.ORIGIN, known, layout.jsonable(list(origins.values())))

        written = sessions[0] if len(sessions) == 1 else f"{len(sessions)} sessions"
        self._commit(message or f"Write {written}", change)
        _warn_of_events(beside)
        return self

    @public
    def apply(
        self,
        operator: Callable[..., xr.DataArray],
        /,
        *inputs: str,
        name: str | None = None,
        force: bool = False,
        workers: int | None = None,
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
        sweeping.replay_slowly(self._location, repository, message, attempt)
        return self._view.array(name)

    @public
    def drop(self, name: str) -> Self:
        """Remove a variable or a model. The history keeps it."""
        return self._commit(f"Drop {name}", lambda draft: dropping.drop(draft, name))

    @public
    def exclude(self, exclusions: changes.Changes, *, undo: bool = False) -> Self:
        """Mask intervals on reading, or with `undo` stop masking them. Nothing is erased.

        The columns are session and, optionally, spouse (else everyone), start and end in seconds (else the
        whole session) and reason.
        """
        for refusal in self.mark(exclusions, undo=undo).refused:
            warnings.warn(refusal, stacklevel=3)
        return self

    @public
    def mark(self, marks: changes.Changes, *, by: str | None = None, undo: bool = False) -> marking.Outcome:
        """Put and lift a review's marks, in one commit: rejections, swaps, events, names and "reviewed".

        The columns are those of `marks()`, and `lifted`. `by` signs the rows that have no `by` and `at`.
        """
        parsed, outcomes = changes.parse(self._view.snapshot, marks, by=by), []
        message = marking.message(parsed, undo=undo)
        self._commit(message, lambda draft: outcomes.append(marking.apply(draft, parsed, undo=undo)))
        return outcomes[-1]

    @public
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

    @public
    def set_attrs(self, **attrs: Any) -> Self:
        plain = layout.jsonable(attrs)
        return self._commit("Describe the study", lambda draft: settings.set_users(draft.layout, plain))

    def revise(self, message: str, change: Callable[[Revision], T]) -> T:
        """Let an owner other than the user change its facts in one commit, as ingest does for a catalog.

        `change` is called again if someone else commits first. Its last result is returned.
        """
        repository, outcomes = self._writable_repository(), []

        def attempt(session: ic.Session) -> bool:
            def revise(draft: Draft) -> None:
                outcomes.append(change(Revision(draft, session.snapshot_id)))

            return committing.make(self._location, session, revise)

        committing.replay(self._location, repository, message, attempt)
        return outcomes[-1]

    @public
    def save_models(self, models: Mapping[str, xr.Dataset]) -> Self:
        """Store fitted models by name. One with a `trained_on` coordinate goes when such a session does."""

        def change(draft: Draft) -> None:
            for name, model in models.items():
                if not isinstance(model, xr.Dataset):
                    raise ArgumentError(
                        f"The model `{name}` must be a Dataset, such as a codebook's `dataset`."
                    )
                if name in draft.layout.variables:
                    raise InputError(f"`{name}` is a variable. Save the model under another name.")
                draft.set_model(name, fitted.to_text(model))

        return self._commit("Save models", change)

    @public
    def merge(self, other: "Store", *, name: str | None = None, same_groups: bool = False) -> Self:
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
            warnings.warn(groups.kept_apart(outcomes[-1]), stacklevel=3)
        return self


def _warn_of_events(labels: list[str]) -> None:
    if labels:
        warnings.warn(owned_events.kept_beside(labels), stacklevel=4)
