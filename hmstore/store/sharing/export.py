"""Write a view for others to read: plain Zarr as a folder or a zip, or a tidy table."""

import hashlib
import os
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

from hmstore import schema, tabular
from hmstore.errors import InputError
from hmstore.privacy import pathless
from hmstore.store.commits.draft import Draft
from hmstore.store.queries import tables
from hmstore.store.queries.view import View
from hmstore.store.sharing import copying
from hmstore.store.storage import editions
from hmstore.store.storage.layout import CHECKSUMS, Layout
from hmstore.store.storage.location import Location, staging


def export(
    view: View,
    target: Location,
    *,
    variables: Sequence[str] | None,
    columns: Sequence[str] | None,
    landmarks: bool,
) -> Path:
    variables = [variables] if isinstance(variables, str) else list(variables or [])
    path = target.path
    if path is None or path.suffix.lower() not in (".zarr", ".zip", ".csv", ".parquet"):
        raise InputError(
            f"Cannot export to {target.address}. Give a path that ends in .zarr, .zip, .csv or .parquet."
        )
    if path.exists():
        raise InputError(f"{path} exists already. Delete it first, or export under another name.")
    if not len(view.rows):
        raise InputError("There are no sessions to export. Widen the selection.")
    suffix = path.suffix.lower()
    with target.explained("written"), staging(path) as staged:
        if suffix in (".csv", ".parquet"):
            names = variables or tables.signals(view)
            if landmarks and not variables and "landmarks" in view.names:
                names.append("landmarks")
            _warn_of_superseded(view.check(*names), names)
            write = _write_csv if suffix == ".csv" else _write_parquet
            write(map(_table_without_paths, tables.tidy(view, names)), staged)
        else:
            folder = staged if suffix == ".zarr" else staged.with_name("unzipped")
            _write_zarr(view, _chosen(view, variables, landmarks), folder)
            if suffix == ".zip":
                _zip(folder, staged)
    return path


def _warn_of_superseded(view: View, names: list[str]) -> None:
    """A table has no attributes in which to say so."""
    for name in names:
        if note := editions.note(view.snapshot.layout, name):
            warnings.warn(f"`{name}` was {note}.", stacklevel=4)


def _chosen(view: View, variables: list[str], landmarks: bool) -> list[str]:
    stored = view.snapshot.layout.variables
    if variables:
        view.check(*variables)
        return [name for name, spec in stored.items() if spec.column or name in variables]
    names = view.readable(stacklevel=5)
    # A face's shape can identify a person, also after an operator has smoothed it.
    dims = {name: {view.snapshot.layout.public_name(dim) for dim in stored[name].dims} for name in names}
    return [name for name in names if landmarks or not {"landmark", "space"} <= dims[name]]


def _write_zarr(view: View, names: list[str], folder: Path) -> None:
    source = view.snapshot.layout
    store = zarr.storage.LocalStore(folder)
    draft = Draft(Location(str(folder)), store, Layout(source.fps, attrs=_without_paths(source.attrs)))
    copying.copy(draft, view, names)
    for name, spec in draft.layout.variables.items():
        spec.attrs, spec.recipe = _without_paths(spec.attrs), _without_paths(spec.recipe)
        if spec.column == "object":
            cells = np.array(_without_paths(draft.cells(name).tolist()), dtype=object)
            draft.set_cells(name, range(len(cells)), cells)
    draft.finish()
    with warnings.catch_warnings(action="ignore"):  # That consolidation is not yet in Zarr 3's specification.
        zarr.consolidate_metadata(store)
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {name}\n" for name, file in _files(folder)]
    (folder / CHECKSUMS).write_bytes("".join(sums).encode())


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    return pathless(value) if isinstance(value, str) else value


def _table_without_paths(table: pd.DataFrame) -> pd.DataFrame:
    for name in table.columns.difference(schema.PERSON):
        if pd.api.types.is_string_dtype(table[name]):
            shown = {text: _without_paths(text) for text in table[name].unique()}
            table[name] = table[name].replace({text: new for text, new in shown.items() if new != text})
    return table


def _files(folder: Path) -> list[tuple[str, Path]]:
    files = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return sorted((file.relative_to(folder).as_posix(), file) for file in files)


def _zip(folder: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for name, file in _files(folder):
            archive.writestr(name, file.read_bytes())
            file.unlink()


def _write_csv(parts: Iterator[pd.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, part in enumerate(parts):
            tabular.write_csv(part, file, header=not number)


def _write_parquet(parts: Iterator[pd.DataFrame], path: Path) -> None:
    first = pa.Table.from_pandas(next(parts), preserve_index=False)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(pa.Table.from_pandas(part, first.schema, preserve_index=False))
