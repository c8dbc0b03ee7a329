"""State the facts that are cells of an array: columns and scores."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.store.commits import dimensions, namesakes, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.owning import arranging, claims
from hmstore.store.owning.claims import Facts, Ledger, Tally
from hmstore.store.storage import fingerprints


def state(
    draft: Draft, ledgers: Mapping[int, Ledger], owner: str, name: str, array: xr.DataArray | None
) -> Tally:
    """Make `array`, whose sessions are those of the ledgers, all that an owner says of a variable there."""
    tally = Tally()
    stated: list[Facts] = [{} for _ in ledgers]
    if array is not None and writing.present_in(array.to_numpy()).any():
        if _dims(draft, name) not in (None, set(array.dims)):
            # A column that has moved between the tables of sessions and of people starts anew.
            _restate(draft, ledgers, owner, name, stated, tally)
            arranging.drop_empty(draft, [name])
        _declare(draft, name, array)
        labels = [dimensions.labels_of(array, str(dim)) for dim in array.dims[1:]]
        stated = _facts(array.to_numpy(), _keys(labels))
    _restate(draft, ledgers, owner, name, stated, tally)
    return tally


def _dims(draft: Draft, name: str) -> set[str] | None:
    spec = draft.layout.variables.get(name)
    return None if spec is None else {"session", *map(draft.layout.public_name, spec.dims)}


def _declare(draft: Draft, name: str, array: xr.DataArray) -> None:
    plan, is_column = draft.layout, set(array.dims) <= set(schema.PERSON)
    if name in plan.variables and plan.variables[name].recipe:
        raise InputError(f"`{name}` is derived in this store. Give the column another name.")
    if is_column:
        namesakes.settle(draft, name, array)
    if is_column and name not in plan.variables:
        writing.write_column(draft, name, np.arange(0), array.isel(session=slice(0)), replace=True)
    else:
        dimensions.declare(plan, name, array, "float64")
        draft.declare()


def _restate(
    draft: Draft, ledgers: Mapping[int, Ledger], owner: str, name: str, stated: list[Facts], tally: Tally
) -> None:
    plan, spec = draft.layout, draft.layout.variables.get(name)
    stored: list[Facts] = [{} for _ in ledgers]
    keys: list[str] = []
    # The user may have dropped the variable, or given its name to something else.
    if spec and not spec.recipe and not plan.time_dim(spec.dims):
        keys = _keys([plan.dims[dim].labels for dim in spec.dims])
        stored = _facts(draft.read(name, list(ledgers), [range(plan.size(dim)) for dim in spec.dims]), keys)
    changed = {}
    for (row, ledger), new, old in zip(ledgers.items(), stated, stored, strict=True):
        result = ledger.restate(owner, name, new, old, tally)
        if result != old:
            changed[row] = result
    if changed:
        _write(draft, name, changed, keys)


def _keys(labels: Sequence[Sequence[object]]) -> list[str]:
    return [claims.key_of(each) for each in itertools.product(*labels)]


def _facts(values: Array, keys: list[str]) -> list[Facts]:
    flat, named = values.reshape(len(values), len(keys)), np.array(keys, dtype=object)
    rows = zip(flat, writing.present_in(flat), strict=True)
    return [dict(zip(named[present], row[present].tolist(), strict=True)) for row, present in rows]


def _write(draft: Draft, name: str, changed: Mapping[int, Facts], keys: list[str]) -> None:
    plan, spec, rows = draft.layout, draft.layout.variables[name], np.array(list(changed))
    has_text = any(isinstance(value, str) for facts in changed.values() for value in facts.values())
    dtype = np.dtype(object if has_text else spec.dtype)
    blank = schema.missing(dtype)
    values = np.array([[facts.get(key, blank) for key in keys] for facts in changed.values()], dtype)
    values = values.reshape(len(rows), *map(plan.size, spec.dims))
    if spec.column:
        coords = {dim: plan.dims[dim].labels for dim in spec.dims}
        array = xr.DataArray(values, coords, ["session", *spec.dims], attrs=spec.attrs)
        writing.write_column(draft, name, rows, array, replace=True)
        return
    filled = np.array([bool(facts) for facts in changed.values()])
    draft.clear(name, rows[~filled])
    prints = np.array([fingerprints.of_values(each) for each in values[filled]], "uint64")
    draft.set_rows(name, rows[filled], list(values[filled]), prints)
