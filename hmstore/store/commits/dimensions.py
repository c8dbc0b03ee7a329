"""Fit a labelled array to a store's dimensions: the way in for written and derived variables alike."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.store.storage.layout import OPEN_DIMS, Dimension, Layout, Stored, jsonable

#: Ten days at 30 fps.
MAX_FRAMES = 26_000_000


def declare(
    plan: Layout, name: str, array: xr.DataArray, dtype: str, recipe: dict[str, Any] | None = None
) -> None:
    """Add a variable to the layout if it is new, and the array's labels to its dimensions."""
    declared = schema.declared_as(name, array.attrs)
    dims = [str(dim) for dim in array.dims if dim != "session"]
    if declared and declared.units == schema.POSE.units and str(array.attrs.get("units")).startswith("rad"):
        raise InputError(
            f"`{name}` is stored in degrees, and this one says that it is in radians. "
            f'Write np.degrees({name}).assign_attrs(units="degrees").'
        )
    if name in plan.variables:
        spec = plan.variables[name]
        _check_dims(name, dims, [plan.public_name(dim) for dim in spec.dims])
        for dim in spec.dims:
            if dim != "frame":
                _extend(plan.dims[dim], array)
        return
    plan.check_name(name)
    if declared and declared.dims and not recipe:
        _check_dims(name, dims, list(declared.dims[1:]))
        dims = list(declared.dims[1:])
    if set(schema.TIME_DIMS) <= set(dims):
        raise InputError(f"`{name}` runs along both `frame` and `window`. Reduce one of them first.")
    dims.sort(key=lambda dim: (dim != "spouse", dim not in schema.TIME_DIMS))
    fixed = declared is not None and declared.dims is not None and not recipe
    stored = [dim if dim == "frame" else _place(plan, name, dim, array, fixed) for dim in dims]
    attrs = jsonable(array.attrs) | (declared.attrs if declared and fixed else {})
    plan.variables[name] = Stored(stored, dtype, plan.chunks(stored, dtype), attrs, recipe=recipe)


def values(plan: Layout, name: str, array: xr.DataArray) -> tuple[Array, Array]:
    """An array's values in the order of the store's dimensions and labels, and which cells it gave."""
    spec = plan.variables[name]
    dims = [plan.public_name(dim) for dim in spec.dims]
    _check_dims(name, [str(dim) for dim in array.dims if dim != "session"], dims)
    data = np.asarray(array.variable.transpose("session", *dims).values, dtype=spec.dtype)
    given = np.ones([1] * len(dims), dtype=bool)
    for axis, (dim, stored) in enumerate(zip(dims, spec.dims, strict=True), start=1):
        places = _frames(plan, array) if dim == "frame" else _places(plan.dims[stored], name, array)
        size = int(places.max(initial=-1)) + 1 if dim in schema.TIME_DIMS else plan.size(stored)
        if np.array_equal(places, np.arange(size)):
            continue
        shape = (*data.shape[:axis], size, *data.shape[axis + 1 :])
        spread = np.full(shape, schema.missing(data.dtype), data.dtype)
        spread[(slice(None),) * axis + (places,)] = data
        data = spread
        if dim not in schema.TIME_DIMS:
            given = given & np.isin(np.arange(size), places).reshape(-1, *[1] * (len(dims) - axis))
    return data, given


def trimmed(rows: Iterable[Array], axis: int, lengths: Iterable[int]) -> list[Array]:
    """Each session's values, cut to its length along an axis."""
    before = (slice(None),) * axis
    return [row[*before, :length] for row, length in zip(rows, lengths, strict=True)]


def end_frame(plan: Layout, dataset: xr.Dataset) -> int:
    """The frame after a dataset's last, on the store's clock."""
    return int(_frames(plan, dataset).max(initial=-1)) + 1


def labels_of(array: xr.DataArray | xr.Dataset, dim: str) -> list[Any]:
    """A dimension's labels: its own, else the schema's, else its positions. Names of things are text."""
    size = array.sizes[dim]
    if dim in array.coords:
        labels = array.coords.variables[dim].to_numpy().tolist()
    elif dim in schema.PERSON:
        raise InputError(f"The `{dim}` dimension has no labels. Name them: .assign_coords({dim}=[...]).")
    else:
        labels = schema.LABELS[dim] if len(schema.LABELS.get(dim, ())) == size else list(range(size))
    if dim in ("session", *OPEN_DIMS) or not {int, float, bool} >= set(map(type, labels)):
        labels = [str(label) for label in labels]
    if len(set(labels)) < size or "" in labels:
        label = "" if "" in labels else Counter(labels).most_common(1)[0][0]
        raise InputError(f"The `{dim}` label {label!r} is empty or repeated. Give each its own name.")
    return list(labels)


def storable(dtype: np.dtype[Any] | Any, name: str) -> str:
    """The type in which a result is kept: one that has a missing value."""
    if dtype.kind in "cV":
        raise InputError(
            f"`{name}` holds {dtype} values, which a store cannot. Convert them to real numbers."
        )
    if dtype.kind == "f":
        return "float64" if dtype.itemsize > 4 else "float32"
    if dtype.kind == "u":
        return "int64"
    return np.dtype(dtype).name if dtype.kind in "ib" else "object"


def _check_dims(name: str, dims: list[str], expected: list[str]) -> None:
    if set(dims) != set(expected):
        raise InputError(
            f"`{name}` must have the dimensions ({', '.join(['session', *expected])}), but it has "
            f"({', '.join(['session', *dims])}). Rename or add dimensions, or give it another name."
        )


def _place(plan: Layout, name: str, dim: str, array: xr.DataArray, fixed: bool) -> str:
    """The stored dimension for one of a new variable's: the common one where the labels allow it."""
    own = Dimension(dim, labels_of(array, dim), jsonable(array[dim].attrs))
    common = plan.dims.get(dim) or (Dimension(dim, list(schema.LABELS[dim])) if dim in schema.LABELS else own)
    shorter = min(len(own.labels), len(common.labels))
    if dim == "window":
        fits = own.labels[:shorter] == common.labels[:shorter] and own.attrs == common.attrs
    else:
        fits = fixed or dim in OPEN_DIMS or own.labels == common.labels
    fits = fits and dim != name and dim not in plan.variables
    stored = dim if fits else f"{name}_{dim}"
    if stored not in plan.dims:
        plan.check_name(stored, dimension=True)
        plan.dims[stored] = common if fits else own
    _extend(plan.dims[stored], array)
    return stored


def _extend(dim: Dimension, array: xr.DataArray) -> None:
    labels = labels_of(array, dim.name)
    if dim.name == "window" and labels[: len(dim.labels)] == dim.labels:
        dim.labels = labels
    elif dim.name in OPEN_DIMS:
        dim.labels += [label for label in labels if label not in dim.labels]


def _places(dim: Dimension, name: str, array: xr.DataArray) -> Array:
    labels = labels_of(array, dim.name)
    if labels == dim.labels[: len(labels)]:
        return np.arange(len(labels))
    places: Array = pd.Index(dim.labels).get_indexer(labels)
    if (places < 0).any():
        raise InputError(
            f"`{name}` has the {dim.name} {labels[int(places.argmin())]!r}, which is not among its labels in "
            f"the store: {dim.labels[:12]}. Every session needs the same labels."
        )
    return places


def _frames(plan: Layout, array: xr.DataArray | xr.Dataset) -> Array:
    size = array.sizes["frame"]
    exact = array.coords.variables["time"].values * plan.fps if "time" in array.coords else np.arange(size)
    if exact.dtype.kind not in "fi" or exact.ndim != 1 or not np.isfinite(exact).all():
        raise InputError("`time` must hold one number of seconds for each frame, the same for all sessions.")
    frames = round(exact[0]) + np.arange(size) if size else np.arange(0)
    if size and (frames[0] < 0 or np.abs(exact - frames).max() > 0.25):
        raise InputError(
            f"The times are not consecutive frames at the store's {plan.fps:g} fps. Put them on its clock "
            "with hm.ops.resample, or create a store at the data's rate."
        )
    if size and frames[-1] >= MAX_FRAMES:
        raise InputError(f"A session may have {MAX_FRAMES:,} frames. Count `time` in seconds from its start.")
    return frames
