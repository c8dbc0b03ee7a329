"""Leave a store as if it had been built afresh: in an owner's order, and without what nobody fills."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

import numpy as np
import xarray as xr

from hmstore.store.commits import relabelling, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import fingerprints, layout
from hmstore.store.storage.snapshot import Rows, Snapshot
from hmstore.tabular import cells

T = TypeVar("T")


def in_order(items: Sequence[T], order: Iterable[T]) -> list[T]:
    """The items, with those that `order` names put in its order among the places that they have."""
    known = set(items)
    named = dict.fromkeys(item for item in order if item in known)
    queue = iter(named)
    return [next(queue) if item in named else item for item in items]


def order_sessions(draft: Draft, sessions: Sequence[str]) -> None:
    rows = draft.rows_of(sessions)
    draft.set_cells(layout.ORDER, rows, np.sort(draft.cells(layout.ORDER, rows)))


def order_roles(draft: Draft, roles: Sequence[str]) -> None:
    plan = draft.layout
    ordered = in_order(plan.roles, roles)
    if ordered == plan.roles:
        return
    plan.role_order = ordered
    for name, spec in plan.variables.items():
        if spec.recipe and "spouse" not in spec.dims:  # Such as who leads, which goes by who is first.
            draft.clear(name, range(plan.sessions))


def order_variables(draft: Draft, names: Sequence[str]) -> None:
    plan = draft.layout
    plan.variables = {name: plan.variables[name] for name in in_order(list(plan.variables), names)}


def drop_empty(draft: Draft, names: Iterable[str]) -> None:
    """Drop those of the variables that no session has, unless something is derived from them."""
    plan = draft.layout
    for name in [name for name in names if name in plan.variables]:
        is_needed = plan.variables[name].recipe or plan.dependents(name)
        if not is_needed and not is_held(draft, name, range(plan.sessions)):
            draft.drop(name)


def is_held(snapshot: Snapshot, name: str, rows: Rows) -> bool:
    """Whether any of the rows has something of a variable."""
    if snapshot.layout.variables[name].column:
        return bool(writing.present_in(snapshot.cells(name, rows)).any())
    return bool(fingerprints.stored(snapshot, name, rows).any())


def drop_unused_labels(draft: Draft, dim: str, used: Collection[str]) -> None:
    """Drop the codes or raters that have no value anywhere. Those that are known to be `used` stay."""
    plan = draft.layout
    if dim not in plan.dims:
        return
    labels = plan.dims[dim].labels
    unused = set(labels) - set(used)
    names = [name for name, spec in plan.variables.items() if dim in spec.dims and not spec.recipe]
    for name in sorted(names, key=lambda name: "frame" in plan.variables[name].dims):
        axis = plan.variables[name].dims.index(dim)
        for row in range(plan.sessions):
            if unused and (values := draft.read_row(name, row)) is not None:
                parts = zip(labels, np.moveaxis(writing.present_in(values), axis, 0), strict=False)
                unused -= {label for label, present in parts if present.any()}
    if kept := [label for label in labels if label not in unused]:
        relabelling.set_labels(draft, dim, kept)
    elif names:
        for name in names:
            draft.clear(name, range(plan.sessions))
        drop_empty(draft, names)


def order_labels(draft: Draft, dim: str, labels: Sequence[str]) -> None:
    if dim in draft.layout.dims:
        relabelling.set_labels(draft, dim, in_order(draft.layout.dims[dim].labels, labels))


def restore_numbers(draft: Draft, name: str) -> None:
    """Make a column numeric again once the last cell that made it text has gone."""
    plan, spec = draft.layout, draft.layout.variables.get(name)
    if spec is None or spec.column != "object":
        return
    texts = draft.cells(name)
    # Among numbers a catalog reads this as missing, but format 1 has it as text that nobody owns.
    texts = np.where(texts == cells.NO_MEAN, "", texts)
    try:
        numbers = np.where(texts == "", "nan", texts).astype(float)
    except ValueError:
        return
    if np.array_equal(writing.as_text(numbers), texts):
        order, coords = list(plan.variables), {dim: plan.dims[dim].labels for dim in spec.dims}
        array = xr.DataArray(numbers, coords, ["session", *spec.dims], attrs=spec.attrs)
        writing.write_column(draft, name, np.arange(plan.sessions), array, replace=True)
        order_variables(draft, order)
