"""Cut an array into blocks that fit in memory, and tell the blocks that are only padding."""

import itertools
from collections.abc import Collection, Hashable, Iterator

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.schema import Array

Block = dict[Hashable, slice]

#: In an array's `encoding`: for each session, the label along time at which its padding starts. It only says
#: where to cut, so no value depends on it.
ENDS = "hmstore_ends"
#: The dimensions along which an array is cut, as its chunks are.
DIMS = ("session", *schema.TIME_DIMS)

_BLOCK_BYTES = 2**23


def cut(array: xr.DataArray, *, whole: Collection[Hashable] = ()) -> Iterator[Block]:
    """Blocks that cover an array once. Time is left `whole` if asked, and padding gets blocks of its own."""
    along = next((dim for dim in schema.TIME_DIMS if dim in array.dims and dim not in whole), None)
    size = array.sizes[along] if along else 1
    lengths = _lengths(array, along) if along else [1] * array.sizes.get("session", 1)
    most = max(1, _BLOCK_BYTES * len(lengths) * size // max(array.nbytes, 1))
    for sessions, length in _runs(lengths, most):
        starts = sorted({*range(0, length, most), length, size})
        for start, stop in itertools.pairwise(starts):
            block: Block = {"session": sessions, along: slice(start, stop)}
            yield {dim: part for dim, part in block.items() if dim in array.dims}


def is_constant(values: Array, axis: int) -> bool:
    """Whether one value stands for a whole axis, which is how padding is read."""
    return values.strides[axis] == 0 and values.shape[axis] > 1


def distinct(values: Array) -> Array:
    """The values with each constant axis cut to one."""
    return values[tuple(slice(1 if is_constant(values, axis) else None) for axis in range(values.ndim))]


def _lengths(array: xr.DataArray, along: str) -> list[int]:
    """For each session, the number of steps in time before its padding."""
    size, ends = array.sizes[along], array.encoding.get(ENDS)
    if ends is None or not {"session", along} <= set(array.coords):
        return [size] * array.sizes.get("session", 1)
    labels = array.get_index(along)
    if labels.dtype.kind not in "if" or not labels.is_monotonic_increasing or array["session"].ndim > 1:
        return [size] * array.sizes.get("session", 1)
    own = ends.reindex(np.atleast_1d(array["session"])).fillna(np.inf)
    lengths = labels.searchsorted(own)
    return list(lengths.tolist()) if "session" in array.dims else [int(lengths.max())]


def _runs(lengths: list[int], most: int) -> Iterator[tuple[slice, int]]:
    """Runs of sessions that hold at most so many steps, or else one session, each with its longest length."""
    first = longest = 0
    for n, length in enumerate(lengths):
        if n > first and (n + 1 - first) * max(longest, length) > most:
            yield slice(first, n), longest
            first, longest = n, 0
        longest = max(longest, length)
    yield slice(first, len(lengths)), longest
