"""Drop variables and models, and remove sessions for good, from the history too."""

import datetime
from dataclasses import dataclass

import icechunk as ic
import numpy as np

from hmstore.errors import InputError
from hmstore.store.commits import intervals
from hmstore.store.commits.committing import commit
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.rows import remove_row
from hmstore.store.storage import layout, models
from hmstore.store.storage.location import BRANCH, Location
from hmstore.store.storage.snapshot import Snapshot

# It names no session, since it stays in the history.
_MESSAGE = "Remove a session for good"


@dataclass(frozen=True, repr=False)
class Removal:
    """What goes when sessions are removed."""

    sessions: list[str]
    tags: list[str]
    models: list[str]
    variables: list[str]

    def __repr__(self) -> str:
        lost = {
            "Tags": self.tags,
            "Codebooks and other models": self.models,
            "Derived variables": self.variables,
        }
        lines = [f"{kind} voided: {', '.join(names) or 'none'}" for kind, names in lost.items()]
        return "\n  ".join([f"Removal of {', '.join(self.sessions)}, and of the history so far", *lines])


def drop(draft: Draft, name: str) -> None:
    variables, fitted = draft.layout.variables, draft.layout.models
    if users := [n for n, spec in variables.items() if spec.recipe and name in spec.recipe["inputs"]]:
        raise InputError(f"{', '.join(users)} derive from `{name}`. Drop those first.")
    if name in variables:
        draft.drop(name)
    elif fitted.pop(name, None) is None:
        raise layout.unknown("variable or model", name, [*variables, *fitted])


def foresee(snapshot: Snapshot, repository: ic.Repository, sessions: list[str]) -> Removal:
    tags = []
    for tag in repository.list_tags():
        old = Snapshot.open(snapshot.location, repository.lookup_tag(tag), repository)
        if old.names.isin(sessions).any() or _trained_on(old, sessions):
            tags.append(tag)
    voided = _trained_on(snapshot, sessions)
    variables: list[str] = []
    recipes = {name: spec.recipe for name, spec in snapshot.layout.variables.items() if spec.recipe}
    for _ in recipes:
        variables = [
            n for n, r in recipes.items() if (r["model"] and n in voided) or set(r["inputs"]) & set(variables)
        ]
    return Removal(sessions, sorted(tags), voided, variables)


def remove(location: Location, repository: ic.Repository, removal: Removal) -> None:
    def change(draft: Draft) -> None:
        for name in removal.variables:
            draft.drop(name)
        draft.layout.models = {n: d for n, d in draft.layout.models.items() if n not in removal.models}
        for session in removal.sessions:
            remove_row(draft, int(draft.names.get_loc(session)))
        intervals.relabel(draft)

    with location.explained("written"):
        for tag in removal.tags:
            repository.delete_tag(tag)
    commit(location, repository, _MESSAGE, change)
    purge(location, repository)


def purge(location: Location, repository: ic.Repository) -> None:
    """Delete all that only the commits before the latest removal hold. Doing so twice does no harm."""
    latest = next((c for c in repository.ancestry(branch=BRANCH) if c.message == _MESSAGE), None)
    if latest is None:
        return
    with location.explained("written"), location.lock():
        repository.expire_snapshots(latest.written_at - datetime.timedelta(microseconds=1))
        repository.garbage_collect(latest.written_at)
        # A writer that was killed leaves files that Icechunk does not list.
        for file in location.path.glob("*/*#*") if location.path else []:
            if file.stat().st_mtime < latest.written_at.timestamp():
                file.unlink()


def _trained_on(snapshot: Snapshot, sessions: list[str]) -> list[str]:
    trained = {name: models.read(snapshot, name).get("trained_on") for name in snapshot.layout.models}
    return [name for name, used in trained.items() if used is not None and np.isin(used, sessions).any()]
