"""Keep a user's column apart from a tracker's fact of the same name. The user's becomes `<name>_column`."""

import itertools
from dataclasses import replace

import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.store.commits.draft import Draft

_SUFFIX = "_column"


def settle(draft: Draft, name: str, array: xr.DataArray) -> str:
    """The name under which a column is to be written, after a stored namesake has made way if it must."""
    base = name.removesuffix(_SUFFIX)
    stored = draft.layout.variables.get(base)
    if base not in schema.TRACK_FACTS or stored is None:
        return name
    arriving = schema.is_track_fact(name, array.attrs)
    if schema.is_track_fact(base, stored.attrs):
        return name if arriving else base + _SUFFIX
    # A catalog now gives its column with the suffix, and that carries on the stored one.
    if arriving or (name != base and name not in draft.layout.variables and stored.column):
        _step_aside(draft, base)
    return name


def _step_aside(draft: Draft, name: str) -> None:
    plan = draft.layout
    spec = plan.variables[name]
    if not spec.column:
        raise InputError(
            f"The store has a variable `{name}` of your own, and the tracker needs that name. Keep it under "
            f"another, then take it out with store.drop({name!r})."
        )
    names = (name + _SUFFIX * count for count in itertools.count(1))
    free = next(other for other in names if other not in plan.variables)
    values = draft.cells(name)
    plan.variables[free] = replace(spec)
    for other in plan.variables.values():
        if other.recipe and name in other.recipe["inputs"]:
            inputs = [free if source == name else source for source in other.recipe["inputs"]]
            other.recipe = other.recipe | {"inputs": inputs}
    draft.drop(name)
    draft.set_cells(free, range(plan.sessions), values)
