"""One commit in which an owner other than the user brings its facts up to date."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.commits import intervals, retracking, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.moves import Move, Stray
from hmstore.store.owning import arranging, cells, claims, events, groups, naming, settings, withdrawal
from hmstore.store.owning.events import Former
from hmstore.store.storage import layout, marks


@dataclass(frozen=True)
class Statement:
    """All that an owner says about some sessions. What it said before and now leaves out is withdrawn."""

    owner: str
    #: Columns and scores, in the schema's order of dimensions. Its `session` labels are the sessions.
    variables: xr.Dataset
    events: pd.DataFrame | None = None
    #: Owners whose facts are now this one's, as of a catalog that has moved.
    predecessors: Collection[str] = ()
    #: The merged store whose groups these sessions belong to, if any.
    lab: str = ""
    #: The sessions of which some events are unknown for now. Those that have been stated before stay.
    partial: Collection[str] = ()
    #: By session, the labels and times under which format 1 may hold what `events` states otherwise.
    former: Mapping[str, Former] = field(default_factory=dict)


@dataclass(frozen=True)
class Order:
    """The order in which an owner lists things."""

    sessions: Sequence[str]
    variables: Sequence[str] = ()
    #: The roles, codes and raters, by dimension.
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Revision:
    """What `Store.revise` hands to its function. Nobody sees a change before that has returned."""

    def __init__(self, draft: Draft, version: str):
        self._draft, self._version = draft, version

    @property
    def fps(self) -> float:
        return self._draft.layout.fps

    @property
    def sessions(self) -> list[str]:
        return list(self._draft.names)

    def origins(self, sessions: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
        """The origin of each of the sessions that the store has; empty where none is recorded."""
        draft = self._draft
        names = [name for name in (draft.names if sessions is None else sessions) if name in draft.names]
        records = draft.records(layout.ORIGIN, draft.rows_of(names))
        return {name: record or {} for name, record in zip(names, records, strict=True)}

    def set_origins(self, origins: Mapping[str, Mapping[str, Any]]) -> None:
        self._draft.set_records(layout.ORIGIN, self._draft.rows_of(origins), list(origins.values()))

    def withdrawn(self) -> list[withdrawal.Withdrawn]:
        return withdrawal.withdrawn(self._draft)

    def replace_sessions(
        self,
        *,
        withdraw: Sequence[str],
        rename: Mapping[str, str],
        restore: Mapping[str, withdrawal.Withdrawn],
    ) -> None:
        """Withdraw, rename and bring back sessions, in this order. Do it first, and once."""
        if withdraw:
            withdrawal.withdraw(self._draft, self._version, withdraw)
        if rename:
            naming.rename_sessions(self._draft, rename)
        if restore:
            withdrawal.restore(self._draft, restore)

    def recast(self, recasts: Mapping[str, naming.Recast]) -> list[str]:
        """Rename people, and return the sessions in which that has taken the place of a swap."""
        by_row = dict(zip(self._draft.rows_of(recasts), recasts.values(), strict=True))
        return list(self._draft.names[naming.recast(self._draft, by_row)]) if recasts else []

    def add_session(self, session: str, *, rank: int, labels: Mapping[str, Sequence[str]]) -> None:
        """`labels` fixes the order of roles, codes and raters, whichever of many sessions is added first."""
        draft = self._draft
        for dim, own in labels.items():
            if dim == "spouse":
                draft.add_roles(own)
            elif own:
                known = draft.layout.dims.setdefault(dim, layout.Dimension(dim, []))
                known.labels = list(dict.fromkeys([*known.labels, *own]))
        (row,) = draft.add_sessions([session], rank)
        claims.write(draft, {row: claims.Ledger(complete=True)})

    def write(self, session: str, data: xr.Dataset) -> None:
        """Write arrays that have no `session` dimension. What they leave out is kept."""
        writing.write(self._draft, data.expand_dims(session=[session]), replace=False, order=None)

    def write_track(
        self, session: str, data: xr.Dataset, *, replacing: Collection[str], moves: Sequence[Move]
    ) -> list[Stray]:
        """Put a track in the place of the old one's variables. Return the marks that it has no place for."""
        draft = self._draft
        (row,) = draft.rows_of([session])
        before = retracking.trace_of(draft, row, replacing)
        for name, spec in draft.layout.variables.items():
            if name in replacing and spec.column:
                draft.set_cells(name, [row], draft.layout.grid(name).blank(draft.cells(name, [row]).shape))
            elif name in replacing and not spec.recipe:
                draft.clear(name, [row])
        self.write(session, data)
        draft.set_people([row], [sorted(data.indexes["spouse"])])
        return retracking.follow(draft, row, before, moves)

    def withdraw_ratings(self, session: str, rated: Collection[tuple[str, str]]) -> None:
        """Blank the continuous ratings of these people and raters."""
        draft, plan, name = self._draft, self._draft.layout, schema.RATINGS.name
        (row,) = draft.rows_of([session])
        values = draft.read_row(name, row) if rated and name in plan.variables else None
        if values is None:
            return
        people, raters = (plan.dims[dim].labels for dim in ("spouse", "rater"))
        for person, rater in np.ndindex(values.shape[0], values.shape[2]):
            if (people[person], raters[rater]) in rated:
                values[person, :, rater] = np.nan
        if writing.present_in(values).any():
            draft.rearrange(name, row, values)
        else:
            draft.clear(name, [row])
        if schema.RATING_BIN.name in plan.variables:
            bins: Array = draft.cells(schema.RATING_BIN.name, [row])
            bins[0, np.flatnonzero(np.isnan(values).all(axis=(1, 2)))] = np.nan
            draft.set_cells(schema.RATING_BIN.name, [row], bins)
        writing.update_lengths(draft, np.array([row]))

    def put_back(self, session: str, returning: list[marks.Mark]) -> None:
        """Restore marks that an earlier track had no place for."""
        (row,) = self._draft.rows_of([session])
        retracking.put_back(self._draft, row, returning)

    def state(self, statement: Statement) -> dict[str, claims.Tally]:
        """Store a statement, and say what it changed in each variable and in "events"."""
        draft, owner, data = self._draft, statement.owner, statement.variables
        rows = draft.rows_of(data.indexes["session"])
        ledgers = dict(zip(rows, claims.read(draft, rows), strict=True))
        for ledger in ledgers.values():
            ledger.inherit(owner, statement.predecessors)
            ledger.lab = statement.lab
        draft.add_roles(data.indexes.get("spouse", []))
        earlier = sorted({name for ledger in ledgers.values() for name in ledger.claims.get(owner, {})})
        names = [name for name in dict.fromkeys([*map(str, data), *earlier]) if name != events.NAME]
        tallies = {name: cells.state(draft, ledgers, owner, name, data.get(name)) for name in names}
        partial = draft.rows_of(statement.partial)
        known = {
            row: each for row, each in ledgers.items() if row not in partial or not each.claimed(events.NAME)
        }
        former = dict(zip(draft.rows_of(statement.former), statement.former.values(), strict=True))
        tallies[events.NAME] = events.state(draft, known, owner, statement.events, former)
        claims.write(draft, ledgers)
        return {name: tally for name, tally in tallies.items() if tally != claims.Tally()}

    def state_settings(
        self, owner: str, attrs: Mapping[str, Any], *, predecessors: Collection[str], kin: Collection[str]
    ) -> list[str]:
        return settings.state(self._draft.layout, owner, attrs, predecessors=predecessors, kin=kin)

    def ledgers(self) -> dict[str, claims.Ledger]:
        return dict(zip(self._draft.names, claims.read(self._draft), strict=True))

    def unclaimed(self, sessions: Sequence[str]) -> list[str]:
        """Those of the sessions that have scores or events of the user's."""
        draft, rows, scores = self._draft, self._draft.rows_of(sessions), schema.SCORES.name
        found = []
        for session, row, ledger in zip(sessions, rows, claims.read(draft, rows), strict=True):
            values = draft.read_row(scores, row) if scores in draft.layout.variables else None
            count = 0 if values is None else writing.present_in(values).sum()
            if count > len(ledger.claimed(scores)) or events.of_user(draft, row, ledger):
                found.append(session)
        return found

    def group_names(self, lab: str, stated: Iterable[str]) -> dict[str, str]:
        return groups.stored_names(self._draft, lab, stated)

    def filled(self, sessions: Sequence[str]) -> list[str]:
        """The columns in which any of these sessions has a value."""
        draft, rows = self._draft, self._draft.rows_of(sessions)
        columns = [name for name, spec in draft.layout.variables.items() if spec.column]
        return [name for name in columns if arranging.is_held(draft, name, rows)]

    def drop_unused(self, columns: Collection[str], labels: Mapping[str, Collection[str]]) -> None:
        """Drop the signals and those of the `columns` that no session has, and such codes and raters.

        `labels` gives the ones that are known to be in use, which saves looking for them.
        """
        draft = self._draft
        variables = draft.layout.variables.items()
        arranging.drop_empty(draft, [name for name, spec in variables if name in columns or not spec.column])
        for dim, used in labels.items():
            arranging.drop_unused_labels(draft, dim, used)

    def drop_results_of_no_events(self) -> list[str]:
        return intervals.drop_results_of_no_events(self._draft)

    def restore_numbers(self, columns: Iterable[str]) -> None:
        for name in columns:
            arranging.restore_numbers(self._draft, name)

    def arrange(self, order: Order) -> None:
        """Order an owner's sessions. What all sessions share follows it only if it has them all."""
        draft = self._draft
        arranging.order_sessions(draft, order.sessions)
        if len(order.sessions) < draft.layout.sessions:
            return
        arranging.order_variables(draft, order.variables)
        for dim, labels in order.labels.items():
            if dim == "spouse":
                arranging.order_roles(draft, labels)
            else:
                arranging.order_labels(draft, dim, labels)
