"""Sums, means, variances and extremes of an array, gathered a block at a time."""

import math
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.queries import blocks

#: By the name of xarray's function: the ufunc that joins values if NaN is skipped, and the one if it is not.
_FOLDS: dict[str, tuple[np.ufunc, np.ufunc]] = {
    "min": (np.fmin, np.minimum),
    "max": (np.fmax, np.maximum),
    "array_any": (np.logical_or, np.logical_or),
    "array_all": (np.logical_and, np.logical_and),
}
NAMES = frozenset({*_FOLDS, "count", "sum", "mean", "var", "std"})
OPTIONS = frozenset({"skipna", "min_count", "ddof"})
_RESULT_CELLS = 2**21


@dataclass(frozen=True)
class _Part:
    """A block, with each constant axis cut to one value."""

    values: Array
    #: The axes to reduce, and how many cells along them each value stands for.
    axes: tuple[int, ...]
    weight: int
    #: Where its result lies in the whole one.
    place: tuple[Any, ...]


def reduce(
    name: str, array: xr.DataArray, dims: Collection[Hashable], dtype: np.dtype[Any], **options: Any
) -> Array:
    """What xarray's function of this name gives. Sums are kept in 64 bits, for a stretch of time at once."""
    kept = [dim for dim in array.dims if dim not in dims]
    result = np.empty([array.sizes[dim] for dim in kept], dtype)
    along = next((dim for dim in schema.TIME_DIMS if dim in kept), None)
    if along is None:
        result[...] = _reduced(name, array, dims, **options)
        return result
    step = max(1, _RESULT_CELLS * array.sizes[along] // result.size)
    for start in range(0, array.sizes[along], step):
        span = slice(start, start + step)
        place = tuple(span if dim == along else slice(None) for dim in kept)
        result[place] = _reduced(name, array.isel({along: span}), dims, **options)
    return result


def _reduced(
    name: str,
    array: xr.DataArray,
    dims: Collection[Hashable],
    *,
    skipna: bool = True,
    min_count: int = 0,
    ddof: int = 0,
) -> Array:
    shape = [size for dim, size in array.sizes.items() if dim not in dims]
    parts = _parts(array, dims)
    with np.errstate(invalid="ignore", divide="ignore"):
        if name in _FOLDS:
            skipping, keeping = _FOLDS[name]
            return _folded(skipping if skipna else keeping, parts, shape, array.dtype)
        if name in ("var", "std"):
            count, squares = _squares(parts, shape, skipna)
            variance = np.where(count > ddof, squares / (count - ddof), np.nan)
            return variance if name == "var" else np.sqrt(variance)
        whole_numbers = array.dtype.kind != "f" and name == "sum"
        count, total = _totals(parts, shape, skipna, "int64" if whole_numbers else "float64")
        if name == "sum":
            return np.where(count < min_count, np.nan, total) if skipna and min_count else total
        return count if name == "count" else total / count


def _parts(array: xr.DataArray, dims: Collection[Hashable]) -> Iterator[_Part]:
    axes = tuple(axis for axis, dim in enumerate(array.dims) if dim in dims)
    for block in blocks.cut(array):
        values = array.variable[block].values
        weight = math.prod(values.shape[axis] for axis in axes if blocks.is_constant(values, axis))
        place = (*(block.get(dim, slice(None)) for dim in array.dims if dim not in dims), ...)
        yield _Part(blocks.distinct(values), axes, weight, place)


def _folded(join: np.ufunc, parts: Iterator[_Part], shape: list[int], dtype: np.dtype[Any]) -> Array:
    result, begun = np.zeros(shape, dtype), np.zeros(shape, bool)
    for part in parts:
        found = join.reduce(part.values, part.axes)
        result[part.place] = np.where(begun[part.place], join(result[part.place], found), found)
        begun[part.place] = True
    return result


def _counted(part: _Part, skipna: bool) -> tuple[Array, Array]:
    """Which values count, and the values with 0 for the others."""
    if not (skipna and part.values.dtype.kind == "f"):
        return np.ones(part.values.shape, bool), part.values
    counts = ~np.isnan(part.values)
    return counts, np.where(counts, part.values, 0)


def _totals(parts: Iterator[_Part], shape: list[int], skipna: bool, dtype: str) -> tuple[Array, Array]:
    count, total = np.zeros(shape, "int64"), np.zeros(shape, dtype)
    for part in parts:
        counts, values = _counted(part, skipna)
        count[part.place] += np.count_nonzero(counts, _unless_all(part)) * part.weight
        total[part.place] += values.sum(part.axes, dtype) * part.weight
    return count, total


def _squares(parts: Iterator[_Part], shape: list[int], skipna: bool) -> tuple[Array, Array]:
    """The count and the sum of squares about the mean. Each block's are taken about its own mean and then
    shifted, since raw squares would lose a small spread around a large mean."""
    count, mean, squares = np.zeros(shape, "int64"), np.zeros(shape), np.zeros(shape)
    for part in parts:
        counts, values = _counted(part, skipna)
        own = np.count_nonzero(counts, _unless_all(part))
        centre = values.sum(part.axes, "float64") / np.maximum(own, 1)
        offsets = values - np.expand_dims(centre, part.axes)
        offsets *= counts
        before, added = count[part.place], own * part.weight
        shift, share = centre - mean[part.place], added / np.maximum(before + added, 1)
        squares[part.place] += np.square(offsets, out=offsets).sum(part.axes) * part.weight
        squares[part.place] += shift**2 * before * share
        mean[part.place] += shift * share
        count[part.place] += added
    return count, squares


def _unless_all(part: _Part) -> tuple[int, ...] | None:
    """NumPy counts many times faster when it is given no axes."""
    return None if len(part.axes) == part.values.ndim else part.axes
