"""Zarr 3 arrays, read and written a chunk at a time.

zarr-python gives the fill value for a chunk that has gone missing, and takes three times as long per chunk.
Here every chunk that is asked for must exist and pass its checksum.
"""

import asyncio
import functools
import itertools
import os
import threading
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import google_crc32c
import numcodecs
import numpy as np
from zarr.abc.store import Store as ZarrStore
from zarr.buffer import cpu

from hmstore import schema
from hmstore.schema import Array

Index = tuple[int, ...]

_REQUESTS_AT_ONCE = 64
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
_LZ4, _ZSTD = numcodecs.Blosc("lz4"), numcodecs.Blosc("zstd")


@dataclass(frozen=True)
class Grid:
    """One array's place, shape and chunks. Text has the dtype "object"."""

    path: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: str
    attrs: dict[str, Any] = field(default_factory=dict)
    fill: Any = None

    @property
    def fill_value(self) -> Any:
        return schema.missing(np.dtype(self.dtype)) if self.fill is None else self.fill

    def blank(self, shape: Sequence[int]) -> Array:
        return np.full(shape, self.fill_value, self.dtype)

    def key(self, index: Index) -> str:
        return "/".join([self.path, "c", *map(str, index)])

    def indices(self, box: Sequence[range]) -> list[Index]:
        """The chunks that hold a box of the array."""
        spans = zip(box, self.chunks, strict=True)
        return list(itertools.product(*(range(r.start // n, -(-r.stop // n) if r else 0) for r, n in spans)))

    def overlap(self, index: Index, box: Sequence[range]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """Where a chunk and a box meet: within the chunk, and within the box."""
        in_chunk, in_box = [], []
        for i, size, span in zip(index, self.chunks, box, strict=True):
            start, stop = max(i * size, span.start), min((i + 1) * size, span.stop)
            in_chunk.append(slice(start - i * size, stop - i * size))
            in_box.append(slice(start - span.start, stop - span.start))
        return tuple(in_chunk), tuple(in_box)

    def encode(self, chunk: Array) -> bytes:
        text = self.dtype == "object"
        data: bytes = self._blosc.encode(numcodecs.VLenUTF8().encode(chunk.ravel()) if text else chunk)
        return data + int(google_crc32c.value(data)).to_bytes(4, "little")

    def decode(self, stored: Array | None) -> Array:
        """A chunk's values, or a ValueError that says what is wrong with it."""
        if stored is None:
            raise ValueError("missing")
        data = stored[:-4]
        if not len(data) or google_crc32c.value(data) != int.from_bytes(stored[-4:].tobytes(), "little"):
            raise ValueError("damaged")
        raw = self._blosc.decode(data)
        text = self.dtype == "object"
        flat: Array = numcodecs.VLenUTF8().decode(raw) if text else np.frombuffer(raw, self.dtype)
        return flat.reshape(self.chunks)

    def metadata(self) -> dict[str, Any]:
        text, fill = self.dtype == "object", self.fill_value
        size = 1 if text else np.dtype(self.dtype).itemsize
        blosc = {"cname": self._blosc.cname, "clevel": 5, "shuffle": "shuffle", "blocksize": 0}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": "string" if text else self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "NaN" if isinstance(fill, float) and np.isnan(fill) else fill,
            "codecs": [
                {"name": "vlen-utf8", "configuration": {}} if text else _LITTLE_ENDIAN,
                {"name": "blosc", "configuration": blosc | {"typesize": size}},
                {"name": "crc32c"},
            ],
            "attributes": self.attrs,
            "dimension_names": self.dims,
        }

    @property
    def _blosc(self) -> Any:
        # Measured signals shrink as much under LZ4 as under zstd, and read eight times as fast.
        return _ZSTD if self.dtype == "object" else _LZ4


def fetch(zarr: ZarrStore, keys: Iterable[str]) -> list[Array | None]:
    """Each key's bytes, or None where there is no such key."""
    prototype, wanted = cpu.buffer_prototype, [(key, None) for key in keys]
    # One request for all costs half as much per chunk. Alone, a key gives the reason why it failed.
    if len(wanted) > 1:
        (buffers,) = gather([zarr.get_partial_values(prototype, wanted)])
    else:
        buffers = gather([zarr.get(key, prototype) for key, _ in wanted])
    return [None if buffer is None else buffer.as_numpy_array() for buffer in buffers]


def put(zarr: ZarrStore, values: Mapping[str, bytes]) -> None:
    gather([zarr.set(key, cpu.Buffer.from_bytes(value)) for key, value in values.items()])


def delete(zarr: ZarrStore, keys: Iterable[str]) -> None:
    gather([zarr.delete(key) for key in keys])


def gather(requests: list[Awaitable[Any]]) -> list[Any]:
    """Wait for a store's requests. They run on a thread of their own, since a notebook's loop is busy."""

    async def run(batch: list[Awaitable[Any]]) -> list[Any]:
        return await asyncio.gather(*batch, return_exceptions=True)

    loop, results = _loop_of(os.getpid()), []
    for start in range(0, len(requests), _REQUESTS_AT_ONCE):
        batch = requests[start : start + _REQUESTS_AT_ONCE]
        results += asyncio.run_coroutine_threadsafe(run(batch), loop).result()
    with loop.delivering:
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results


class _Loop(asyncio.SelectorEventLoop):
    """An Icechunk thread lets go of the GIL as it delivers an answer here, and aborts the process if Python
    ends before it has got it back. So whoever takes an answer first waits for `delivering`."""

    def __init__(self) -> None:
        super().__init__()
        self.delivering = threading.RLock()
        threading.Thread(target=self.run_forever, name="hmstore-storage", daemon=True).start()

    def call_soon_threadsafe(self, *arguments: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        with self.delivering:
            return super().call_soon_threadsafe(*arguments, **options)


@functools.cache
def _loop_of(_process: int) -> _Loop:
    """A forked process has lost its parent's threads."""
    return _Loop()
