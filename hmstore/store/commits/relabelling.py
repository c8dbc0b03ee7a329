"""Give a stored dimension other labels, with every value staying under its own."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from hmstore import schema
from hmstore.store.commits.draft import Draft


def set_labels(draft: Draft, dim: str, labels: list[Any]) -> None:
    """Values under a label that goes are lost, and a new label has none."""
    plan, old = draft.layout, draft.layout.dims[dim].labels
    if labels == old:
        return
    # The arrays must be large enough for the old places and the new.
    plan.dims[dim].labels = list(old if len(old) > len(labels) else labels)
    draft.declare()
    for name in [name for name, spec in plan.variables.items() if dim in spec.dims]:
        axis = plan.variables[name].dims.index(dim)
        for row, (held, *box) in enumerate(draft.written(name, range(plan.sessions))):
            own = old[: len(box[axis])]
            if held and own != labels[: len(own)]:
                values = _moved(draft.read(name, [row], box)[0], axis, own, labels)
                draft.rearrange(name, row, values, renew=plan.variables[name].recipe is None)
    plan.dims[dim].labels = list(labels)
    draft.declare()


def set_apart(draft: Draft, dim: str, names: Collection[str]) -> str:
    """A stored dimension like `dim` that only these variables use: `dim` itself, unless others do."""
    plan = draft.layout
    users = [name for name, spec in plan.variables.items() if dim in spec.dims]
    chosen = [name for name in users if name in names]
    if chosen == users:
        return dim
    own = f"{chosen[0]}_{dim}"
    plan.dims[own] = replace(plan.dims[dim], labels=list(plan.dims[dim].labels))
    for name in chosen:
        plan.variables[name].dims = [own if other == dim else other for other in plan.variables[name].dims]
    return own


def _moved(values: schema.Array, axis: int, old: list[Any], new: list[Any]) -> schema.Array:
    source = np.moveaxis(values, axis, 0)
    moved = np.full((len(new), *source.shape[1:]), schema.missing(values.dtype), values.dtype)
    for label, part in zip(old, source, strict=True):
        if label in new:
            moved[new.index(label)] = part
    return np.moveaxis(moved, 0, axis)
