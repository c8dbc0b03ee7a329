"""Write a Dataset in the schema into a draft."""

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.store.commits import dimensions, namesakes
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import fingerprints, layout

_SLAB_BYTES = 2**26


def checked(dataset: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """The data with a `session` dimension, and with coordinates on sessions or people as variables."""
    if isinstance(dataset, xr.DataArray) and dataset.name is not None:
        dataset = dataset.to_dataset()
    if not isinstance(dataset, xr.Dataset):
        raise InputError("Only an xarray Dataset, or a DataArray with a name, can be written to a store.")
    if "session" not in dataset.coords:
        raise InputError('The data name no session. Add one with .expand_dims(session=["name"]).')
    for dim in schema.PERSON:
        if dim in dataset.coords and dim not in dataset.dims:
            dataset = _expanded(dataset, dim)
    columns = [
        n for n, c in dataset.coords.items() if n not in dataset.dims and "session" in c.dims and n != "time"
    ]
    dataset = dataset.reset_coords(columns)
    for name, variable in dataset.data_vars.items():
        if "session" not in variable.dims:
            raise InputError(f"`{name}` has no `session` dimension. Add one, or drop the variable.")
    return dataset


def _expanded(dataset: xr.Dataset, dim: str) -> xr.Dataset:
    """Turn a scalar coordinate into a dimension of the variables that should have it."""
    per_session = {name for name, variable in schema.VARIABLES.items() if variable.dims == ("session",)}
    kept = [name for name in dataset.data_vars if dim == "spouse" and name in per_session]
    return dataset.drop_vars(kept).expand_dims(dim).assign({name: dataset[name].variable for name in kept})


def write(draft: Draft, dataset: xr.Dataset, *, replace: bool, order: int | None) -> Array:
    """Write every variable, and return the sessions' rows."""
    rows = draft.add_sessions(dimensions.labels_of(dataset, "session"), order)
    draft.preload(draft.layout.block_paths(), rows)
    arrays = {str(name): array for name, array in dataset.data_vars.items() if name != layout.N_FRAMES}
    columns = {n: arrays.pop(n) for n in list(arrays) if set(arrays[n].dims) <= set(schema.PERSON)}
    for name in [*arrays, *columns]:
        if name in draft.layout.variables and draft.layout.variables[name].recipe:
            raise InputError(
                f"`{name}` is derived in this store. Leave it out, or rename it, and write again."
            )
    for name, array in arrays.items():
        dimensions.declare(draft.layout, name, array, _signal_type(name, array))
    if "frame" in dataset.dims:
        draft.layout.frames = max(draft.layout.frames, dimensions.end_frame(draft.layout, dataset))
    for name, array in columns.items():
        write_column(draft, name, rows, array, replace=replace)
    draft.declare()
    if retracked := replace and bool(arrays.keys() & schema.TRACKED):
        for name in (draft.layout.variables.keys() & schema.TRACKED) - arrays.keys():
            draft.clear(name, rows)
    if arrays:
        step = max(1, _SLAB_BYTES * len(rows) // max(dataset.nbytes, 1))
        signals = dataset[[name for name in dataset.data_vars if name not in columns]]
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            slab = signals.isel(session=part).compute()
            _write_signals(draft, slab, rows[part], replace=replace, padded=len(rows) > 1)
    update_lengths(draft, rows)
    if "spouse" in dataset.dims:
        _update_people(draft, rows, dataset, anew=retracked)
    return rows


def _update_people(draft: Draft, rows: Array, dataset: xr.Dataset, *, anew: bool) -> None:
    """Note who takes part. A table of scores lists every role of a study, so it only fills a blank."""
    spouses, known = dimensions.labels_of(dataset, "spouse"), draft.records(layout.PEOPLE, rows)
    kept = [[] if anew else old or [] for old in known]
    people = [sorted({*old, *spouses}) if "frame" in dataset.dims or not old else old for old in kept]
    draft.set_people(rows, people)


def _signal_type(name: str, array: xr.DataArray) -> str:
    if declared := schema.declared_as(name, array.attrs):
        if array.dtype.kind not in "fiub":
            raise InputError(f"`{name}` must hold numbers, with NaN where they are missing.")
        return declared.dtype
    # A measured integer has no value to spare for "missing".
    return "float64" if array.dtype.kind in "iu" else dimensions.storable(array.dtype, name)


def _write_signals(draft: Draft, slab: xr.Dataset, rows: Array, *, replace: bool, padded: bool) -> None:
    names = [str(name) for name in slab.data_vars if name != layout.N_FRAMES]
    fitted = {name: dimensions.values(draft.layout, name, slab[name]) for name in names}
    signals = {name: fitted[name][0] for name in names if "frame" in draft.layout.variables[name].dims}
    lengths = _lengths(draft, slab, signals, padded) if signals else []
    for name, (data, given) in fitted.items():
        values = [np.asarray(value) for value in data]
        if name in signals:
            values = dimensions.trimmed(values, draft.layout.variables[name].dims.index("frame"), lengths)
        if not replace and not given.all():
            values = [_with_rest(draft, name, row, new, given) for row, new in zip(rows, values, strict=True)]
        for row, value in zip(rows, values, strict=True):
            if value.dtype.kind == "f" and any(np.isinf(part).any() for part in np.atleast_2d(value)):
                raise InputError(
                    f"`{name}` of session {draft.names[row]} holds infinity. Make such values NaN."
                )
        draft.set_rows(name, rows, values, np.array([fingerprints.of_values(v) for v in values], "uint64"))


def _lengths(draft: Draft, slab: xr.Dataset, signals: dict[str, Array], padded: bool) -> list[int]:
    """Each session's frames: `n_frames` if given, else all but the padding that joining sessions added."""
    size, count = dimensions.end_frame(draft.layout, slab), slab.sizes["session"]
    if layout.N_FRAMES in slab:
        given = slab[layout.N_FRAMES].values
        numbers = given.shape == (count,) and given.dtype.kind in "fiu"
        if not (numbers and np.isin(given, np.arange(size + 1)).all()):
            raise InputError(
                f"`n_frames` must give each session a whole number from 0 to the {size} frames written."
            )
        return [int(length) for length in given]
    if not padded:
        return [size] * count
    used = np.zeros((count, size), dtype=bool)
    for name, data in signals.items():
        present = np.moveaxis(present_in(data), draft.layout.variables[name].dims.index("frame") + 1, 1)
        used |= present.any(axis=tuple(range(2, data.ndim)))
    return [size - int(frames[::-1].argmax()) if size else 0 for frames in used]


def _with_rest(draft: Draft, name: str, row: int, new: Array, given: Array) -> Array:
    """New values, with the stored ones for the people, raters or other labels that they leave out."""
    held, *box = draft.written(name, [row])[0]
    shape = [max(len(span), size) for span, size in zip(box, new.shape, strict=True)]
    both: Array = draft.read(name, [row], list(map(range, shape)))[0]
    both[np.broadcast_to(given, both.shape)] = schema.missing(both.dtype)
    if not (held and present_in(both).any()):
        return new
    np.copyto(both[tuple(map(slice, new.shape))], new, where=given)
    return both


def present_in(data: Array) -> Array:
    present: Array = ~np.isnan(data) if data.dtype.kind == "f" else data != schema.missing(data.dtype)
    return present


def update_lengths(draft: Draft, rows: Array) -> None:
    lengths = [
        draft.cells(layout.state(name), rows)[:, 1 + spec.dims.index("frame")].astype("int64")
        for name, spec in draft.layout.variables.items()
        if "frame" in spec.dims and not spec.recipe
    ]
    draft.set_cells(layout.N_FRAMES, rows, np.max([np.zeros(len(rows), "int64"), *lengths], axis=0))


def write_column(draft: Draft, name: str, rows: Array, array: xr.DataArray, *, replace: bool) -> None:
    """Write one value per session or person. A column that gets both numbers and text keeps all as text."""
    name = namesakes.settle(draft, name, array)
    plan, declared = draft.layout, schema.declared_as(name, array.attrs)
    numeric = array.dtype.kind in "fiub" and not (declared and declared.dtype == "str")
    kind = {"f": "float64", "b": "bool"}.get(array.dtype.kind, "int64") if numeric else "object"
    old, kept = plan.variables.get(name), None
    whole = len(rows) == plan.sessions and (replace or "spouse" not in array.dims)
    if old and old.column and (old.column == "object") == numeric and (whole or not numeric):
        kept = None if whole else as_text(draft.cells(name))
        draft.drop(name)
    dimensions.declare(plan, name, array, "float64" if numeric else "object")
    spec = plan.variables[name]
    spec.column = kind if spec.column in (None, kind) else spec.dtype
    draft.declare()
    if kept is not None:
        draft.set_cells(name, range(plan.sessions), kept)
    if spec.dtype == "object":
        array = array.copy(data=as_text(array.to_numpy()))
    data, given = dimensions.values(plan, name, array)
    draft.set_cells(name, rows, data if replace else np.where(given, data, draft.cells(name, rows)))


def as_text(values: Array) -> Array:
    if values.dtype.kind == "M":
        values = np.where(np.isnat(values), "", np.datetime_as_string(values, unit="auto"))
    cells = ["" if pd.isna(value) else value for value in values.ravel().tolist()]
    texts = [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells]
    return np.array(texts, dtype=object).reshape(values.shape)
