"""Create, open and change a store. Every change is one atomic commit."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from typing import Any, Self

import icechunk as ic
import pandas as pd
import xarray as xr

from hmstore.errors import InputError, StoreError
from hmstore.store.commits import intervals, removal, writing
from hmstore.store.commits.draft import Draft, commit, model_text, replay
from hmstore.store.deriving import recipe, results
from hmstore.store.queries.batches import Call
from hmstore.store.queries.view import View, unknown
from hmstore.store.reader import Reader
from hmstore.store.sharing import copying
from hmstore.store.storage import layout
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.location import BRANCH, Location
from hmstore.store.storage.snapshot import Snapshot

Place = str | os.PathLike[str]


class Store(Reader):
    """Labelled arrays with a history. It always shows the latest commit, unless it is a selection, an
    earlier version or an export, which are fixed and read-only."""

    def __init__(self, location: Location, fixed: View | None = None):
        self._location, self._fixed = location, fixed
        self._latest: View | None = None
        self._opened: ic.Repository | None = None
        #: The sessions that the `ingest` which returned this store could not add, each with the reason.
        self.failures: dict[str, str] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self._location, self._fixed)

    @property
    def location(self) -> str:
        return self._location.address

    @property
    def writable(self) -> bool:
        path = self._location.path
        return self._fixed is None and (path is None or os.access(path, os.W_OK))

    @property
    def version(self) -> str | None:
        """The id of the commit that is shown; None for an export."""
        return self._view.snapshot.version

    @property
    def next_order(self) -> int:
        """The rank that puts a new session after all the others."""
        return int(self._view.snapshot.cells(layout.ORDER).max(initial=-1)) + 1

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
        leaves out, and a new track takes the place of all the old tracker's variables. `events` replaces the
        events of these sessions. `order` is the first new session's rank, for writers that work in parallel.
        """
        data = writing.checked(dataset)

        def change(draft: Draft) -> None:
            rows = writing.write(draft, data, replace=replace, order=order)
            if events is not None:
                intervals.set_events(draft, events, rows)
            if origins:
                known = [draft.names.get_loc(session) for session in origins]
                draft.set_records(layout.ORIGIN, known, layout.jsonable(list(origins.values())))

        sessions = data["session"].values
        return self._commit(
            message or f"Write {sessions[0] if len(sessions) == 1 else f'{len(sessions)} sessions'}", change
        )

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
        call = Call(operator, inputs, options)
        name = name or getattr(operator, "__name__", "<")
        if name.startswith("<"):
            raise InputError("This function has no name of its own. Give the new variable one with name=.")
        job = results.Derivation(name, call, *recipe.describe(call, force=force))
        repository = self._writable_repository()

        def attempt(session: ic.Session) -> bool:
            return results.derive(
                job, Snapshot.open(self._location, session.snapshot_id, repository), session
            )

        replay(self._location, repository, f"Derive {name} from {', '.join(inputs)}", attempt, slow=True)
        return self._view.array(name)

    def drop(self, name: str) -> Self:
        """Remove a variable or a model. The history keeps it."""

        def change(draft: Draft) -> None:
            variables, models = draft.layout.variables, draft.layout.models
            if users := [n for n, spec in variables.items() if spec.recipe and name in spec.recipe["inputs"]]:
                raise InputError(f"{', '.join(users)} derive from `{name}`. Drop those first.")
            if name in variables:
                draft.drop(name)
            elif models.pop(name, None) is None:
                raise unknown("variable or model", name, [*variables, *models])

        return self._commit(f"Drop {name}", change)

    def exclude(self, exclusions: pd.DataFrame, *, undo: bool = False) -> Self:
        """Mask intervals on reading, or with `undo` stop masking them. Nothing is erased.

        The columns are session and, optionally, spouse (else everyone), start and end in seconds (else the
        whole session) and reason.
        """
        message = "Undo exclusions" if undo else "Exclude intervals"
        return self._commit(message, lambda draft: intervals.exclude(draft, exclusions, undo=undo))

    def set_events(self, events: pd.DataFrame) -> Self:
        """Replace the events of the sessions in a table of session, label, start, end and optional spouse."""
        return self._commit("Set events", lambda draft: intervals.set_events(draft, events))

    def set_attrs(self, **attrs: Any) -> Self:
        return self._commit(
            "Describe the study", lambda draft: draft.layout.attrs.update(layout.jsonable(attrs))
        )

    def save_models(self, models: Mapping[str, xr.Dataset]) -> Self:
        """Store fitted models by name. One with a `trained_on` coordinate goes when such a session does."""

        def change(draft: Draft) -> None:
            for name, model in models.items():
                if name in draft.layout.variables:
                    raise InputError(f"`{name}` is a variable. Save the model under another name.")
                draft.set_model(name, model_text(model))

        return self._commit("Save models", change)

    def merge(self, other: Store) -> Self:
        """Add the sessions of another store or export. If a name is in both, nothing is added."""
        view = other._view
        return self._commit(f"Merge {len(view.rows)} sessions", lambda draft: copying.merge(draft, view))

    def history(self) -> pd.DataFrame:
        """The commits, the latest first. `hm.open(path, version=...)` takes a version or a tag."""
        rows = []
        if (version := self.version) is not None:
            repository = self._repository
            tags = {tag: repository.lookup_tag(tag) for tag in sorted(repository.list_tags())}
            for entry in repository.ancestry(snapshot_id=version):
                names = ", ".join(tag for tag, tagged in tags.items() if tagged == entry.id)
                rows += [(entry.id, entry.written_at, entry.message, names)] * (entry.parent_id is not None)
        return pd.DataFrame(rows, columns=["version", "time", "message", "tags"])

    def tag(self, name: str) -> Self:
        """Name the present state, so that `hm.open(path, version=name)` can reopen it."""
        repository = self._writable_repository()
        try:
            repository.create_tag(name, repository.lookup_branch(BRANCH))
        except ic.IcechunkError as error:
            raise InputError(
                f"The tag {name!r} is or was in use, or holds a slash. Choose another."
            ) from error
        return self

    def remove(self, *sessions: str, confirm: bool = False) -> removal.Removal:
        """Say what removing sessions for good would void and, with `confirm`, remove them.

        All the history so far goes with them, apart from tags that never held them.
        """
        repository, view = self._writable_repository(), self._view
        for session in sessions:
            if session not in view.sessions:
                # If a removal was interrupted, it is gone from the latest commit only.
                removal.purge(self._location, repository)
                raise unknown("session", session, self.sessions)
        plan = removal.foresee(view.snapshot, repository, list(dict.fromkeys(sessions)))
        if confirm and sessions:
            removal.remove(self._location, repository, plan)
        return plan

    @property
    def _view(self) -> View:
        if self._fixed is not None:
            return self._fixed
        with self._location.explained("opened"):
            version = self._repository.lookup_branch(BRANCH)
        if self._latest is None or self._latest.snapshot.version != version:
            self._latest = View.of(Snapshot.open(self._location, version, self._repository))
        return self._latest

    @property
    def _repository(self) -> ic.Repository:
        self._opened = self._opened or self._location.repository()
        return self._opened

    def _narrowed(self, view: View) -> Self:
        return type(self)(self._location, view)

    def _writable_repository(self) -> ic.Repository:
        if self._fixed is not None:
            raise StoreError(
                "A selection, an earlier version and an export are read-only. Use .compute() for a result in "
                "memory, or change the whole store. `hmstore ingest EXPORT STORE` makes a store of an export."
            )
        return self._repository

    def _commit(self, message: str, change: Callable[[Draft], object]) -> Self:
        commit(self._location, self._writable_repository(), message, change)
        return self


def create(path: Place, *, fps: float = 30, exist_ok: bool = False) -> Store:
    """Make an empty store in a new folder or at an s3:// address. All its sessions share one frame rate."""
    location = Location.of(path)
    if not (math.isfinite(fps) and 0 < fps <= 10_000):
        raise InputError(f"fps must be a frame rate above 0 and up to 10,000, not {fps}.")

    def first_commit(repository: ic.Repository) -> None:
        session = repository.writable_session(BRANCH)
        Draft(location, session.store, Layout(float(fps))).finish()
        session.commit("Create the store")

    try:
        if location.exists():
            raise StoreError(
                f"{location.address} exists already. Open it with hm.open, or choose a new path."
            )
        location.create(first_commit)
    except StoreError:
        if not (exist_ok and location.exists()):
            raise
    return open(path)


def open(path: Place, *, version: str | None = None) -> Store:
    """Open a store in a folder or at s3://, or an export, also over HTTP. `version` is a tag or a commit."""
    location = Location.of(path)
    if location.is_export:
        if version is not None:
            raise InputError("An export has no history. Open the store itself to get an earlier version.")
        return Store(location, View.of(Snapshot.open(location, None)))
    store = Store(location)
    latest = store._view
    if version is None:
        return store
    tags = sorted(store._repository.list_tags())
    if version not in tags and version not in set(store.history()["version"]):
        raise unknown("tag or version", version, tags)
    commit_id = store._repository.lookup_tag(version) if version in tags else version
    return Store(location, View.of(Snapshot.open(latest.snapshot.location, commit_id, store._repository)))


def is_store(path: Place) -> bool:
    """Whether a path or address holds a store or an export, as opposed to recordings."""
    return Location.of(path).exists()
