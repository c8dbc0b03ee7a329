"""Whom a selection shares and whom it leaves out, and the labels that only the latter have."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from hmstore import privacy, schema
from hmstore.errors import StoreError
from hmstore.schema import Array
from hmstore.store.commits.writing import present_in
from hmstore.store.queries import batches
from hmstore.store.queries.view import View
from hmstore.store.storage import layout, verdicts
from hmstore.store.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Participants:
    #: The selection, without the sessions and the roles of which it shares nobody.
    view: View
    #: (row, every role of the store): who took part in a shared session, and is not shared.
    left_out: Array
    #: The store's sessions and roles that are not shared at all, with those that have been withdrawn.
    other_sessions: list[str]
    other_roles: list[str]

    @classmethod
    def of(cls, view: View) -> Self:
        chosen = np.tile(np.isin(view.everyone, view.spouses), (len(view.rows), 1))
        if view.hidden is not None:
            chosen &= ~view.hidden
        took_part = chosen if chosen.all() else _took_part(view)
        kept = np.flatnonzero((took_part & chosen).any(axis=1) | ~took_part.any(axis=1))
        view, left_out = view.take(kept), (took_part & ~chosen)[kept]
        others = sorted({*view.snapshot.names, *_withdrawn(view.snapshot)}.difference(view.sessions))
        if others or left_out.any():
            view = replace(view, spouses=_roles_in_use(view))
        return cls(view, left_out, others, [role for role in view.everyone if role not in view.spouses])

    @property
    def are_all(self) -> bool:
        """Whether everyone whom this version holds is shared."""
        return len(self.view.rows) == self.view.snapshot.layout.sessions and not self.left_out.any()

    @property
    def other_names(self) -> re.Pattern[str]:
        return privacy.naming([*self.other_sessions, *self.other_roles])

    @property
    def whole_sessions(self) -> list[str]:
        """The sessions of which everyone is shared."""
        return list(self.view.sessions[~self.left_out.any(axis=1)])


def events(view: View) -> list[list[layout.Interval]]:
    """For each session, the events of everyone and those of the people who are shared."""
    found = []
    for n, listed in enumerate(verdicts.events(view.snapshot, view.rows)):
        shared = shared_in(view, n)
        found.append([event[:4] for event in listed if event[0] in shared])
    return found


def shared_in(view: View, n: int) -> set[str]:
    """Whose events of a session are shared. A blank is everyone."""
    hidden = [] if view.hidden is None else compress(view.everyone, view.hidden[n])
    return {"", *view.spouses}.difference(hidden)


def unused_labels(view: View, names: Iterable[str], dim: str, labels: Iterable[str]) -> set[str]:
    """Those labels of a dimension under which none of the variables has a value."""
    unused = set(labels)
    for name in names:
        for batch in batches.plan(view, [name]):
            if not unused:
                return unused
            array = view.take(batch).array(name, lazy=False)
            others = tuple(axis for axis, other in enumerate(array.dims) if other != dim)
            unused -= set(array[dim].values[present_in(array.values).any(axis=others)])
    return unused


def _withdrawn(snapshot: Snapshot) -> list[str]:
    names: list[str] = []
    for version, rows in snapshot.layout.departures.items():
        with contextlib.suppress(StoreError):  # A tag outlasts the commits before it.
            names += list(Snapshot.open(snapshot.location, version).names[rows])
    return names


def _measured_per_person(view: View) -> list[str]:
    """The smallest first."""
    plan = view.snapshot.layout
    names = [name for name, spec in plan.variables.items() if "spouse" in spec.dims and not spec.recipe]
    return sorted(names, key=lambda name: np.prod([plan.size(dim) for dim in plan.variables[name].dims]))


def _took_part(view: View) -> Array:
    """(row, every role). Someone who was not filmed may still have scores, a column's value or events."""
    everyone = replace(view, spouses=view.everyone, hidden=None, events=())
    found = everyone.present
    for name in set(_measured_per_person(view)) - schema.TRACKED:
        unsure = np.flatnonzero(~found.all(axis=1))
        for batch in batches.plan(everyone.take(unsure), [name]):
            values = present_in(everyone.take(unsure[batch]).values(name))
            found[unsure[batch]] |= values.any(axis=tuple(range(2, values.ndim)))
    for n, listed in enumerate(events(everyone)):
        found[n] |= np.isin(view.everyone, [event[0] for event in listed])
    return found


def _roles_in_use(view: View) -> list[str]:
    """Sessions that were written together all list each other's roles, so only values tell."""
    in_events = {event[0] for listed in events(view) for event in listed}
    unused = unused_labels(view, _measured_per_person(view), "spouse", set(view.spouses) - in_events)
    return [role for role in view.spouses if role not in unused]
