"""The roles, raters, codes and event labels that sessions use, and taking the unused ones out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hmstore.schema import Array
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.writing import present_in
from hmstore.store.storage import chunks, layout, marks
from hmstore.store.storage.snapshot import Rows, Snapshot

#: A dimension's public name and one of its labels.
Label = tuple[str, Any]

_EVENT = "event"


def used_by(snapshot: Snapshot, row: int) -> set[Label]:
    plan = snapshot.layout
    known = [(_EVENT, label) for label in plan.event_labels]
    known += [(dim, label) for dim in layout.OPEN_DIMS if dim in plan.dims for label in plan.dims[dim].labels]
    return {label for label in known if is_used(snapshot, label, [row])}


def is_used(snapshot: Snapshot, label: Label, rows: Rows) -> bool:
    dim, value = label
    if dim == _EVENT:
        return any(event[3] == value for event in _listed(snapshot, layout.EVENTS, rows))
    if dim == "spouse":
        marked = [mark.spouse for review in marks.read(snapshot, rows) for mark in review.marks]
        coded = [event[0] for event in _listed(snapshot, layout.EVENTS, rows)]
        if value in [*_listed(snapshot, layout.PEOPLE, rows), *coded, *marked]:
            return True
    measured = [n for n, spec in snapshot.layout.variables.items() if dim in spec.dims and not spec.recipe]
    parts = (part for name in measured for part in _slices(snapshot, name, label, rows))
    return any(present_in(part).any() for part in parts)


def remove(draft: Draft, label: Label) -> None:
    """Take a label off its dimension, and close the gap in every variable along it."""
    plan, (public, value) = draft.layout, label
    for stored in [name for name, dim in plan.dims.items() if dim.name == public and value in dim.labels]:
        place = plan.dims[stored].labels.index(value)
        for name, spec in plan.variables.items():
            if stored in spec.dims:
                (_close_column if spec.column else _close_rows)(draft, name, spec.dims.index(stored), place)
        chunks.delete(draft.zarr, [plan.coordinates()[stored][0].key((0,))])
        del plan.dims[stored].labels[place]
        draft.declare()
    if public == "spouse":
        plan.retired = [role for role in plan.retired if role != value]
        plan.role_order = [role for role in plan.role_order if role != value]


def _close_column(draft: Draft, name: str, axis: int, place: int) -> None:
    cells = draft.cells(name)
    blank = draft.layout.grid(name).blank(cells.take([place], axis + 1).shape)
    closed = np.concatenate([np.delete(cells, place, axis + 1), blank], axis + 1)
    draft.set_cells(name, range(len(cells)), closed)


def _close_rows(draft: Draft, name: str, axis: int, place: int) -> None:
    is_measured = draft.layout.variables[name].recipe is None
    for row, (held, *box) in enumerate(draft.written(name, range(draft.layout.sessions))):
        if held and place in box[axis]:
            values = np.delete(draft.read(name, [row], box)[0], place, axis)
            draft.rearrange(name, row, values, renew=is_measured)


def _slices(snapshot: Snapshot, name: str, label: Label, rows: Rows) -> Iterator[Array]:
    """A variable at one label, a session at a time."""
    plan, (dim, value) = snapshot.layout, label
    if value not in plan.dims[dim].labels:
        return
    axis, place = plan.variables[name].dims.index(dim), plan.dims[dim].labels.index(value)
    if plan.variables[name].column:
        yield snapshot.cells(name, rows).take(place, axis + 1)
        return
    for row, (held, *box) in zip(rows, snapshot.written(name, rows), strict=True):
        if held and place in box[axis]:
            box[axis] = range(place, place + 1)
            yield snapshot.read(name, [row], box)


def _listed(snapshot: Snapshot, path: str, rows: Rows) -> list[Any]:
    return [item for record in snapshot.records(path, rows) for item in record or []]
