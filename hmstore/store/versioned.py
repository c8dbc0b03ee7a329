"""The part of a store that knows its commits: which one is shown, and the history."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import icechunk as ic
import pandas as pd

from hmstore.arguments import public
from hmstore.errors import InputError, StoreError
from hmstore.store.commits import committing, history
from hmstore.store.commits.draft import Draft
from hmstore.store.deriving import renewing
from hmstore.store.queries.view import View
from hmstore.store.retention import compacting, removing
from hmstore.store.storage import references
from hmstore.store.storage.location import BRANCH, Location
from hmstore.store.storage.snapshot import Snapshot

if TYPE_CHECKING:
    from hmstore.store.store import Store


class Versioned:
    """It shows the latest commit, unless it is given a fixed view."""

    def __init__(self, location: Location, fixed: View | None = None):
        self._location, self._fixed = location, fixed
        self._latest: View | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._location, self._fixed)

    @property
    def location(self) -> str:
        return self._location.address

    @property
    def writable(self) -> bool:
        return self._fixed is None and self._location.writable

    @property
    def version(self) -> str | None:
        """The id of the commit that is shown; None for an export."""
        return self._view.snapshot.version

    @functools.cached_property
    def created(self) -> str:
        """When the store was made, which tells it from others wherever it is moved; "" for an export."""
        if self.version is None:
            return ""
        with self._location.explained("opened"):
            *_, root = self._repository.ancestry(branch=BRANCH)
        return root.written_at.isoformat()

    @property
    def tags(self) -> list[str]:
        """All the store's; for a selection or an earlier version, only those of the commit that is shown."""
        if self.version is None:
            return []
        with self._location.explained("opened"):
            found = references.tags(self._location, self._repository)
        return [name for name, version in found.items() if self._fixed is None or version == self.version]

    @property
    def amendment(self) -> str:
        """If sessions were removed from this version after it was tagged, a sentence that says so."""
        version = self.version
        if version is None:
            return ""
        with self._location.explained("opened"):
            return history.Commit.of(self._repository.lookup_snapshot(version)).amendment

    @public
    def history(self) -> pd.DataFrame:
        """The commits, the latest first. `hm.open(path, version=...)` takes a version or a tag."""
        if self._fixed is None:
            commits = history.commits(self._location)
        else:
            commits = history.commits(self._location, self.version) if self.version else []
        rows = [(c.id, c.time, c.amendment or c.message, ", ".join(c.tags)) for c in commits]
        return pd.DataFrame(rows, columns=["version", "time", "message", "tags"])

    @public
    def tag(self, name: str, *, workers: int | None = None) -> Self:
        """Name the present state, so that `hm.open(path, version=name)` can reopen it.

        Outdated results are computed again first, since nothing can be computed in a tag.
        """
        repository = self._writable_repository()
        with self._location.explained("opened"):
            references.check_tag(repository, name)
        outdated = _outdated(View.of(self._view.snapshot))

        def operator(store: "Store", recipe: Any) -> Any:
            """Superseded results can be tagged as they are, as long as they are whole."""
            is_due = recipe.variable in outdated and not recipe.model
            return renewing.recorded_operator(store, recipe) if is_due else None

        renewing.renew(cast("Store", self), superseded=operator)
        version = history.tag(self._location, repository, name)
        if left := _outdated(View.of(Snapshot.open(self._location, version, repository))):
            warnings.warn(
                f"The tag {name!r} cannot show {', '.join(left)}: out of date, and not renewed by tagging. "
                "Its report does without. Refresh, apply your own functions again, and make another tag.",
                stacklevel=3,
            )
        return self

    @public
    def without_outdated(self) -> Self:
        """This version as if its outdated results were not stored, so that analyses compute their own."""
        view = self._view
        snapshot, plan = view.snapshot, view.snapshot.layout.copy()
        outdated = _outdated(view)
        for name in [name for name in plan.variables if not plan.ancestors([name]).isdisjoint(outdated)]:
            del plan.variables[name]
            plan.models.pop(name, None)
        narrowed = Snapshot(self._location, snapshot.version, snapshot.zarr, plan)
        return type(self)(self._location, replace(view, snapshot=narrowed))

    @public
    def remove(self, *sessions: str, confirm: bool = False) -> removing.Removal:
        """Say what removing sessions for good would void and, with `confirm`, remove them.

        Tags that held them still open, without them. Every earlier version that has no tag is deleted.
        """
        repository, names = self._writable_repository(), list(dict.fromkeys(sessions))
        if not names:
            raise InputError("Name the sessions to remove.")
        if confirm:
            return removing.remove(self._location, names)
        return removing.foresee(self._location, repository, names)

    @public
    def compact(self, *, confirm: bool = False, discard_marks: bool = False) -> compacting.Compaction:
        """Say what deleting the earlier versions that have no tag would free and, with `confirm`, do so.

        The marks of sessions that have been withdrawn from their catalog go only with `discard_marks`.
        """
        repository = self._writable_repository()
        if confirm:
            return compacting.compact(self._location, discard_marks=discard_marks)
        return compacting.foresee(self._location, repository)

    @property
    def _view(self) -> View:
        if self._fixed is not None:
            return self._fixed
        with self._location.explained("opened"):
            version = self._repository.lookup_branch(BRANCH)
        if self._latest is None or self._latest.snapshot.version != version:
            snapshot = Snapshot.open(self._location, version, self._repository)
            self._latest = View.of(snapshot, archived=not self.writable)
        return self._latest

    @functools.cached_property
    def _repository(self) -> ic.Repository:
        return self._location.repository()

    def _writable_repository(self) -> ic.Repository:
        if self._fixed is not None:
            raise StoreError(
                "A selection, an earlier version and an export are read-only. Use .compute() for a result in "
                "memory, or change the whole store. `hmstore ingest EXPORT STORE` makes a store of an export."
            )
        if not self._location.writable:
            raise StoreError(
                f"{self.location} is read-only: you have no permission to write there, or its drive takes no "
                "writes. Ask its owner, or work on a copy."
            )
        return self._repository

    def _commit(self, message: str, change: Callable[[Draft], object]) -> Self:
        committing.commit(self._location, self._writable_repository(), message, change)
        return self


def _outdated(view: View) -> list[str]:
    """The variables that a tag of this commit could not show for the view's sessions."""
    tagged, variables = replace(view, archived=True), view.snapshot.layout.variables
    return [name for name, spec in variables.items() if spec.recipe and len(tagged.outdated(name))]
