"""A view as tidy tables."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.store.queries import type_names
from hmstore.store.queries.view import View
from hmstore.store.storage import editions, layout

#: Given a variable's name and attributes, those of them that may be shown.
Screen = Callable[[str, Mapping[str, Any]], dict[str, Any]]


def sessions(view: View) -> pd.DataFrame:
    names = [layout.N_FRAMES, *_columns(view, [])]
    return pd.DataFrame({name: view.values(name) for name in names}, index=view.sessions)


def people(view: View) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([view.sessions, view.spouses], names=schema.PERSON)
    table = sessions(view).iloc[np.repeat(np.arange(len(view.rows)), len(view.spouses))].set_axis(index)
    table = table.assign(**{name: view.values(name).ravel() for name in _columns(view, ["spouse"])})
    own = schema.PERSON_FPS.name
    if own in table and schema.is_track_fact(own, view.spec(own).attrs):
        table["source_fps"] = table[own].fillna(table.get("source_fps", np.nan))
    return table[view.present.ravel()]


def intervals(view: View, path: str) -> pd.DataFrame:
    """The events or the exclusions."""
    listed = zip(view.sessions, view.snapshot.records(path, view.rows), strict=True)
    records = [(session, *interval) for session, held in listed for interval in held or []]
    return pd.DataFrame(records, columns=layout.INTERVAL_COLUMNS[path]).astype({"start": float, "end": float})


def provenance(view: View) -> pd.DataFrame:
    fields, rows = ["operator", "inputs", "parameters", "version", "model", "built_in"], []
    for name, spec in copy.deepcopy(view.snapshot.layout.variables).items():
        if spec.recipe:
            outdated = len(view.outdated(name))
            note = editions.note(view.snapshot.layout, name)
            rows.append([name, *(spec.recipe[field] for field in fields), outdated, note])
    return pd.DataFrame(rows, columns=["variable", *fields, "outdated", "superseded"])


def tidy(view: View, names: Sequence[str], *, screened: Screen | None = None) -> Iterator[pd.DataFrame]:
    """The variables with the catalog's columns beside them, in parts.

    A row is a person's frame or window, with a column for each label of the other dimensions. Variables that
    do not run along time get a row for each value. Named motion types get columns of names, which `screened`
    may thin out.
    """
    shapes = {name: _row_dims(view, name) for name in names}
    if len({tuple(dims) for dims in shapes.values()}) != 1:
        rows = [f"`{name}` has a row per {', '.join(['session', *dims])}" for name, dims in shapes.items()]
        listed = "; ".join(rows) or "the store has no per-frame signal"
        raise InputError(f"Name variables that fit in one table: {listed}.")
    dims = shapes[names[0]]
    catalog = people(view) if "spouse" in dims else sessions(view)
    catalog = catalog.drop(columns=[name for name in names if name in catalog])
    timed = view.snapshot.layout.time_dim(dims)
    for part in [view.take([n]) for n in range(len(view.rows))] if timed and len(view.rows) else [view]:
        table = _values(_arrays(part, names, screened), len(dims), view.snapshot.layout.fps)
        if view.events and "frame" in dims:
            table = table[(part.during() if "spouse" in dims else part.during().all(axis=1)).ravel()]
        yield table.join(catalog, on=catalog.index.names, how="inner")


def signals(view: View) -> list[str]:
    """The measured per-frame variables that make a table of a handy width."""
    timed = [name for name in view.names if view.spec(name).dims[:2] == ["spouse", "frame"]]
    return [name for name in timed if not view.spec(name).recipe and name not in ("landmarks", "events")]


def _columns(view: View, dims: list[str]) -> list[str]:
    return [
        n for n in view.names if n != layout.N_FRAMES and view.spec(n).column and view.spec(n).dims == dims
    ]


def _row_dims(view: View, name: str) -> list[str]:
    dims = view.check(name).spec(name).dims
    along = view.snapshot.layout.time_dim(dims)
    return dims[: dims.index(along) + 1] if along else dims


def _arrays(view: View, names: Sequence[str], screened: Screen | None) -> Iterator[xr.DataArray]:
    for name in names:
        array = view.array(name, lazy=False)
        yield array
        attrs = {key: value for key, value in array.attrs.items() if key == type_names.ATTRIBUTE}
        if given := (screened(name, attrs) if screened and attrs else attrs).get(type_names.ATTRIBUTE):
            yield type_names.spelt_out(array, given).rename(f"{name}_name")


def _values(arrays: Iterable[xr.DataArray], depth: int, fps: float) -> pd.DataFrame:
    tables = []
    for array in arrays:
        down, across = array.dims[: depth + 1], array.dims[depth + 1 :]
        index = pd.MultiIndex.from_product([array.indexes[dim] for dim in down], names=down)
        labels = [[f"{v:g}" if isinstance(v, float) else str(v) for v in array.indexes[d]] for d in across]
        columns = ["_".join([str(array.name), *label]) for label in itertools.product(*labels)]
        values = array.values.reshape(len(index), len(columns))
        table = pd.DataFrame(values, index, columns)
        # R and SPSS would take the -1 of a missing label for a label.
        tables.append(table.astype("Int64").mask(values == -1) if values.dtype.kind == "i" else table)
    table = pd.concat(tables, axis=1).reset_index()
    if "frame" in table:
        table.insert(depth + 1, "time", table["frame"] / fps)
    return table
