"""Arithmetic on large arrays that is done only when, and where, its values are read."""

import warnings
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, Self

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing  # The part of xarray's documented API for lazy backends.

from hmstore.schema import Array
from hmstore.store.queries import blocks


class LazyValues(BackendArray):
    """Values that xarray indexes without reading. They never change, so a copy can share them."""

    shape: tuple[int, ...]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Array:
        outer = indexing.IndexingSupport.OUTER
        return np.asarray(indexing.explicit_indexing_adapter(key, self.shape, outer, self.read))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def read(self, key: tuple[Any, ...]) -> Array:
        """The values at a number, a slice or an array of positions along each axis."""
        raise NotImplementedError

    def lazily(self) -> Any:
        return indexing.LazilyIndexedArray(self)


def squeezed(values: Array, key: tuple[Any, ...]) -> Array:
    """Values without the axes that a key gives as numbers."""
    return values[*(0 if isinstance(part, int | np.integer) else slice(None) for part in key), ...]


def sample_of(function: Callable[..., xr.DataArray], operands: Sequence[xr.DataArray]) -> xr.DataArray:
    """The result for the first session's first moment, with the whole one's dimensions, name and type."""
    first = dict.fromkeys(blocks.DIMS, slice(1))
    corners = [operand.isel(first, missing_dims="ignore").compute() for operand in operands]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Of too few values.
        return function(*corners)


def enlarged(sample: xr.DataArray, sources: Sequence[xr.DataArray], data: Any) -> xr.DataArray:
    """A sample with all the labels of its sources and the whole result's `data`."""
    coords = {name: coord.variable for source in sources for name, coord in source.coords.items()}
    labels = {name: coords.get(name, coord.variable) for name, coord in sample.coords.items()}
    return xr.DataArray(data, labels, sample.dims, sample.name, sample.attrs)


def result(
    function: Callable[..., xr.DataArray], operands: Sequence[xr.DataArray], *, reduced: Collection[Hashable]
) -> xr.DataArray:
    """`function(*operands)`, unread. It must treat each session alone, and each moment unless time is
    `reduced`. The first operand has every dimension that is cut into blocks, and all have the same labels."""
    sample = sample_of(function, operands)
    values = _Computed(function, operands, sample, reduced)
    return enlarged(sample, operands, values.lazily())


class _Computed(LazyValues):
    def __init__(
        self,
        function: Callable[..., xr.DataArray],
        operands: Sequence[xr.DataArray],
        sample: xr.DataArray,
        reduced: Collection[Hashable],
    ):
        self.function, self.operands, self.reduced = function, operands, reduced
        sizes = {**sample.sizes, **operands[0].sizes}
        self.dims, self.dtype = sample.dims, sample.dtype
        self.shape = tuple(sizes[dim] for dim in self.dims)

    def read(self, key: tuple[Any, ...]) -> Array:
        spans = [
            slice(part, part + 1 or None) if isinstance(part, int | np.integer) else part for part in key
        ]
        wanted = dict(zip(self.dims, spans, strict=True))
        operands = [operand.isel(wanted, missing_dims="ignore") for operand in self.operands]
        sizes = {dim: size for operand in operands for dim, size in operand.sizes.items()}
        shape = [sizes[dim] for dim in self.dims]
        cuts = list(blocks.cut(operands[0], whole=self.reduced))
        if len(cuts) == 1:
            found = self._of_block(operands, cuts[0])
            return squeezed(found if list(found.shape) == shape else np.broadcast_to(found, shape), key)
        values = np.empty(shape, self.dtype)
        for block in cuts:
            values[tuple(block.get(dim, slice(None)) for dim in self.dims)] = self._of_block(operands, block)
        return squeezed(values, key)

    def _of_block(self, operands: list[xr.DataArray], block: blocks.Block) -> Array:
        """The result, with one value along each dimension in which all the operands are padding."""
        parts = [operand.variable.isel(block, missing_dims="ignore").compute() for operand in operands]
        varied = {
            dim
            for part in parts
            for axis, dim in enumerate(part.dims)
            if dim in self.reduced or not blocks.is_constant(part.values, axis)
        }
        parts = [part[{dim: slice(1) for dim in part.dims if dim not in varied}] for part in parts]
        return self.function(*map(xr.DataArray, parts)).transpose(*self.dims).values
