"""The part of a store that knows its commits: which one is shown, and the history."""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

import icechunk as ic
import pandas as pd

from hmstore.errors import StoreError
from hmstore.store.commits import committing, history, removal
from hmstore.store.commits.draft import Draft
from hmstore.store.queries.view import View
from hmstore.store.storage import layout
from hmstore.store.storage.location import BRANCH, Location
from hmstore.store.storage.snapshot import Snapshot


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
        path = self._location.path
        return self._fixed is None and (path is None or os.access(path, os.W_OK))

    @property
    def version(self) -> str | None:
        """The id of the commit that is shown; None for an export."""
        return self._view.snapshot.version

    def history(self) -> pd.DataFrame:
        """The commits, the latest first. `hm.open(path, version=...)` takes a version or a tag."""
        version = self.version
        commits = [] if version is None else history.commits(self._repository, version)
        return pd.DataFrame(commits, columns=["version", "time", "message", "tags"])

    def tag(self, name: str) -> Self:
        """Name the present state, so that `hm.open(path, version=name)` can reopen it."""
        history.tag(self._writable_repository(), name)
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
                raise layout.unknown("session", session, view.sessions)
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
        return self._repository

    def _commit(self, message: str, change: Callable[[Draft], object]) -> Self:
        committing.commit(self._location, self._writable_repository(), message, change)
        return self
