"""Write what is shared as plain Zarr. It is built from nothing, so no record of the store's comes along
unless it is named here."""

import hashlib
import os
import warnings
import zipfile
from itertools import compress
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

from hmstore.schema import Array
from hmstore.store.commits import dimensions, reviews, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.queries import batches, type_names
from hmstore.store.sharing import shared_events
from hmstore.store.sharing.contents import SharedView
from hmstore.store.sharing.descriptions import Describer
from hmstore.store.storage import fingerprints, layout
from hmstore.store.storage.location import Location
from hmstore.store.storage.marks import Mark, MarkKind, Review


def write(view: SharedView, describer: Describer, folder: Path) -> None:
    source, store = view.snapshot.layout, zarr.storage.LocalStore(folder)
    plan = layout.Layout(source.fps, frames=int(view.n_frames.max()), attrs=describer.study())
    plan.dims["spouse"].labels = list(view.spouses)
    draft = Draft(Location(str(folder)), store, plan)
    rows = draft.add_sessions(list(view.sessions))
    draft.set_cells(layout.N_FRAMES, rows, view.n_frames)
    draft.set_people(rows, [sorted(compress(view.spouses, present)) for present in view.present])
    names = [name for name in view.names if name in source.variables]
    models = describer.models(names)
    for name in names:
        array = _described(view.array(name), describer)
        if view.spec(name).column:
            writing.write_column(draft, name, rows, array, replace=True)
        else:
            recipe = describer.recipe(name, with_model=name in models)
            dimensions.declare(draft.layout, name, array, view.spec(name).dtype, recipe)
    draft.declare()
    shared_events.write(draft, view, rows)
    for name in sorted(names, key=lambda name: len(source.ancestors([name]))):  # Inputs first.
        if not view.spec(name).column:
            _write_values(draft, view, name, rows)
    for name, text in models.items():
        draft.set_model(name, text)
    reviews.write_names(draft, Review(_type_names(draft, models), log=[]))
    draft.finish()
    with warnings.catch_warnings(action="ignore"):  # That consolidation is not yet in Zarr 3's specification.
        zarr.consolidate_metadata(store)
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {name}\n" for name, file in _files(folder)]
    (folder / layout.CHECKSUMS).write_bytes("".join(sums).encode())


def move_to_zip(folder: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for name, file in _files(folder):
            archive.write(file, name)
            file.unlink()


def _type_names(draft: Draft, models: dict[str, str]) -> list[Mark]:
    """The names that are shared, under the keys of the codebooks as they are shared. Nobody signs them."""
    return [
        Mark(MarkKind.NAME.value, label=given, type=key)
        for name, spec in draft.layout.variables.items()
        for title, given in spec.attrs.get(type_names.ATTRIBUTE, {}).items()
        if name in models and (key := type_names.keys(models[name]).get(title))
    ]


def _described(array: xr.DataArray, describer: Describer) -> xr.DataArray:
    for described in (array.variable, *array.coords.variables.values()):
        described.attrs = describer.attrs(str(array.name), described.attrs)
    return array


def _write_values(draft: Draft, view: SharedView, name: str, rows: Array) -> None:
    """Fingerprints are made anew, since the store's are those of everyone's values."""
    spec = view.spec(name)
    held = np.flatnonzero(fingerprints.stored(view.snapshot, name, view.rows))
    view, rows = view.take(held), rows[held]
    for batch in batches.plan(view, [name]):
        part = view.take(batch)
        values = list(dimensions.values(draft.layout, name, part.array(name, lazy=False))[0])
        if along := view.snapshot.layout.time_dim(spec.dims):
            axis = spec.dims.index(along)
            lengths = [len(box[axis + 1]) for box in part.snapshot.written(name, part.rows)]
            values = dimensions.trimmed(values, axis, lengths)
        if spec.recipe and draft.layout.holds(spec.recipe["inputs"]):
            prints = fingerprints.current(draft, name, rows[batch])
        else:
            prints = np.array([fingerprints.of_values(np.asarray(value)) for value in values], "uint64")
        draft.set_rows(name, rows[batch], values, prints)


def _files(folder: Path) -> list[tuple[str, Path]]:
    files = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return sorted((file.relative_to(folder).as_posix(), file) for file in files)
