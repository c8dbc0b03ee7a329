"""Give sessions and people other names. Their data stay as they are."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.commits import intervals, reviews, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.owning import claims
from hmstore.store.storage import layout, marks, models


@dataclass(frozen=True)
class Recast:
    """The people of one session under other names."""

    #: The new name of each face, by its old one.
    faces: Mapping[str, str]
    #: The variables that belong to the face. All else is about a role, and stays with it in a swap.
    track: Collection[str]

    @property
    def roles(self) -> dict[str, str]:
        """The new name of each role that has left. In a swap, that is the name at the end of its chain."""
        renamed = {}
        for old in [old for old in self.faces if old not in self.faces.values()]:
            new = self.faces[old]
            while new in self.faces:
                new = self.faces[new]
            renamed[old] = new
        return renamed


def rename_sessions(draft: Draft, names: Mapping[str, str]) -> None:
    """Rename all at once, so that two may change names."""
    draft.set_cells(layout.SESSION, draft.rows_of(names), np.array(list(names.values()), dtype=object))
    draft.forget_names()
    rename_in_models(draft, names)


def rename_in_models(draft: Draft, names: Mapping[str, str]) -> None:
    """A model must still go when a session that it was trained on is removed."""
    for name in list(draft.layout.models):
        model = models.read(draft, name)
        trained = model["trained_on"].values.tolist() if "trained_on" in model.coords else []
        if names.keys() & trained:
            renamed = model["trained_on"].dims, [names.get(session, session) for session in trained]
            draft.set_model(name, models.to_text(model.assign_coords(trained_on=renamed)))


def recast(draft: Draft, recasts: Mapping[int, Recast]) -> None:
    """Move people's data, marks and claims to their new names, in each of the rows."""
    plan, rows = draft.layout, list(recasts)
    order = plan.roles
    for old, new in dict.fromkeys(pair for each in recasts.values() for pair in each.roles.items()):
        if old in order and new not in order:
            order.insert(order.index(old), new)
    draft.add_roles([name for each in recasts.values() for name in each.faces.values()])
    plan.role_order = order
    ledgers = dict(zip(rows, claims.read(draft, rows), strict=True))
    for row, each in recasts.items():
        for name, spec in plan.variables.items():
            if spec.dims[:1] == ["spouse"] and not spec.recipe:
                _move(draft, name, row, each.faces if name in each.track else each.roles)
        _rename_marks(draft, row, each.faces)
        intervals.put_events(draft, {row: _renamed_events(draft, row, each.roles)})
        ledgers[row].rename_roles(each.roles)
    claims.write(draft, ledgers)
    casts = zip(draft.records(layout.PEOPLE, rows), recasts.values(), strict=True)
    draft.set_people(rows, [sorted({each.faces.get(role, role) for role in cast}) for cast, each in casts])


def _rename_marks(draft: Draft, row: int, names: Mapping[str, str]) -> None:
    (review,) = marks.read(draft, [row])
    review.marks = marks.distinct(
        replace(mark, spouse=names.get(mark.spouse, mark.spouse), other=names.get(mark.other, mark.other))
        for mark in review.marks
    )
    reviews.write(draft, {row: review})


def _renamed_events(draft: Draft, row: int, names: Mapping[str, str]) -> list[layout.Interval]:
    events = draft.records(layout.EVENTS, [row])[0] or []
    return [[names.get(spouse, spouse), *rest] for spouse, *rest in events]


def _move(draft: Draft, name: str, row: int, names: Mapping[str, str]) -> None:
    everyone, is_column = draft.layout.dims["spouse"].labels, draft.layout.variables[name].column
    places = {everyone.index(old): everyone.index(new) for old, new in names.items() if old != new}
    if not places:
        return
    if is_column:
        draft.set_cells(name, [row], _moved(draft.cells(name, [row])[0], places)[None])
    elif (values := draft.read_row(name, row)) is not None:
        draft.rearrange(name, row, _moved(values, places))


def _moved(values: Array, places: Mapping[int, int]) -> Array:
    size = max(len(values), max(places.values()) + 1)
    moved = np.full((size, *values.shape[1:]), schema.missing(values.dtype), values.dtype)
    staying = [place for place in range(len(values)) if place not in places]
    moved[staying] = values[staying]
    for old, new in places.items():
        part = values[old : old + 1]
        if len(part):
            np.copyto(moved[new : new + 1], part, where=writing.present_in(part))
    return moved
