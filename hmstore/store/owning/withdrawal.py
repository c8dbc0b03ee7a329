"""Take sessions out of the present state, and bring them back from the history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmstore.errors import StoreError
from hmstore.store.commits import intervals
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.dropping import remove_row
from hmstore.store.owning import arranging, naming
from hmstore.store.queries.view import View
from hmstore.store.sharing import copying
from hmstore.store.storage import layout
from hmstore.store.storage.location import BRANCH
from hmstore.store.storage.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Withdrawn:
    """A session as the last commit that had it holds it."""

    name: str
    origin: dict[str, Any]
    snapshot: Snapshot
    row: int


def withdraw(draft: Draft, version: str, sessions: Sequence[str]) -> None:
    """`version` is the commit that the draft began from. No row may have moved since."""
    rows = draft.rows_of(sessions)
    draft.layout.departures[version] = sorted(rows)
    draft.set_people(rows, [[] for _ in rows])
    for row in sorted(rows, reverse=True):
        remove_row(draft, row)
    intervals.relabel(draft)


def withdrawn(draft: Draft) -> list[Withdrawn]:
    """The sessions that can come back, the latest first. Those whose commit has gone are forgotten."""
    found: list[Withdrawn] = []
    if not draft.layout.departures:
        return found
    # A repository that has been open for a while remembers commits that have been deleted since.
    repository = draft.location.repository()
    for version, rows in reversed(list(draft.layout.departures.items())):
        try:
            snapshot = Snapshot.open(draft.location, version, repository)
        except StoreError:
            if any(commit.id == version for commit in repository.ancestry(branch=BRANCH)):
                raise
            del draft.layout.departures[version]
            continue
        held = zip(snapshot.names[rows], snapshot.records(layout.ORIGIN, rows), rows, strict=True)
        found += [Withdrawn(name, origin or {}, snapshot, row) for name, origin, row in held]
    return found


def restore(draft: Draft, sessions: Mapping[str, Withdrawn]) -> None:
    """Bring sessions back under these names, with all that they had."""
    for snapshot in dict.fromkeys(session.snapshot for session in sessions.values()):
        own = {name: session for name, session in sessions.items() if session.snapshot is snapshot}
        rows = [session.row for session in own.values()]
        view = View(snapshot, np.array(rows), snapshot.layout.roles, archived=True)
        # A result whose recipe has been dropped or changed since stays behind.
        names = [
            name
            for name in copying.compatible(view, draft)
            if arranging.is_held(snapshot, name, rows)
            and (name in draft.layout.variables or not view.spec(name).recipe)
        ]
        copying.carry(draft, view, list(own), names)
        left = [row for row in draft.layout.departures.pop(str(snapshot.version)) if row not in rows]
        if left:
            draft.layout.departures[str(snapshot.version)] = left
    naming.rename_in_models(draft, {s.name: name for name, s in sessions.items() if s.name != name})
