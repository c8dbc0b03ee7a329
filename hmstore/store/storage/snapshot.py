"""One state of a store, as it lies in storage: rows of arrays, with no labels and nothing masked."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import icechunk as ic
import numpy as np
import pandas as pd
from zarr.abc.store import Store as ZarrStore

from hmstore.errors import StoreError
from hmstore.schema import Array
from hmstore.store.storage import chunks, layout
from hmstore.store.storage.chunks import Grid, Index
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.location import STORAGE_ERRORS, Location, cause

Rows = Sequence[int] | Array

_CHUNKS_AT_ONCE = 64
_RESTORE = "Restore the store from a copy, or write that data again; `hmstore verify` lists all damage."


class Snapshot:
    """A commit of a repository, or an export, whose `version` is None."""

    def __init__(self, location: Location, version: str | None, zarr: ZarrStore, plan: Layout | None = None):
        self.location, self.version, self.zarr = location, version, zarr
        self.layout = plan or Layout.parse(self.document("zarr.json"), location.address)
        self._blocks: dict[tuple[str, Index], Array] = {}

    @classmethod
    def open(cls, location: Location, version: str | None, repository: ic.Repository | None = None) -> Self:
        if version is None:
            return cls(location, None, location.export())
        with location.explained("opened"):
            session = (repository or location.repository()).readonly_session(snapshot_id=version)
        return cls(location, version, session.store)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen if self.version else Snapshot.open, (self.location, self.version)

    @functools.cached_property
    def names(self) -> pd.Index:
        """The session in each row."""
        return pd.Index(self.cells(layout.SESSION), dtype=object, name="session")

    @functools.cached_property
    def coded_roles(self) -> dict[str, set[str]]:
        """For each label of the stored events, the roles that have it in some session."""
        roles = defaultdict(set)
        for events in self.records(layout.EVENTS):
            for spouse, _, _, label in events or []:
                roles[label].add(spouse)
        return roles

    @property
    def next_order(self) -> int:
        return int(self.cells(layout.ORDER).max(initial=-1)) + 1

    def duration(self, row: int) -> float:
        return float(self.cells(layout.N_FRAMES, [row])[0] / self.layout.fps)

    def cells(self, path: str, rows: Rows | None = None) -> Array:
        """Rows of an array whose chunks hold many sessions; all of them by default."""
        grid = self.layout.grid(path)
        rows = np.arange(grid.shape[0]) if rows is None else np.asarray(rows, dtype=int)
        if self.layout.lacks(path):
            return grid.blank([len(rows)])
        values = np.empty((len(rows), *grid.shape[1:]), grid.dtype)
        for index, in_chunk, in_rows in self._blocks_of(grid, rows):
            values[in_rows] = self._blocks[path, index][in_chunk]
        return values

    def records(self, path: str, rows: Rows | None = None) -> list[Any]:
        """Rows of an array of JSON, with None for the empty ones."""
        return [json.loads(text) if text else None for text in self.cells(path, rows)]

    def read(self, name: str, rows: Rows, box: Sequence[range]) -> Array:
        """A box of a variable in each of the rows, missing wherever nothing was written."""
        if self.layout.variables[name].column:
            return self.cells(name, rows)[:, *(slice(span.start, span.stop) for span in box)]
        grid = self.layout.grid(name)
        values = grid.blank([len(rows), *map(len, box)])
        wanted = []
        for n, written in enumerate(self.written(name, rows)):
            spans = zip(box, written[1:], strict=True)
            part = [written[0], *(range(span.start, min(span.stop, held.stop)) for span, held in spans)]
            wanted += [(n, index, *grid.overlap(index, part)) for index in grid.indices(part)]
        for start in range(0, len(wanted), _CHUNKS_AT_ONCE):
            batch = wanted[start : start + _CHUNKS_AT_ONCE]
            loaded = self.load([(grid, index) for _, index, _, _ in batch])
            for (n, _, in_chunk, in_box), chunk in zip(batch, loaded, strict=True):
                values[n : n + 1][in_box] = chunk[in_chunk]
        return values

    def read_row(self, name: str, row: int) -> Array | None:
        """All that one session has of a variable, if anything."""
        held, *box = self.written(name, [row])[0]
        return self.read(name, [row], box)[0] if held else None

    def rows_of(self, sessions: Iterable[str]) -> list[int]:
        return [int(self.names.get_loc(session)) for session in sessions]

    def written(self, name: str, rows: Rows) -> list[list[range]]:
        """The box that each row of a variable fills, which is empty where the session has no such data."""
        states = zip(map(int, rows), self.cells(layout.state(name), rows).tolist(), strict=True)
        return [[range(row, row + 1 if held else row), *map(range, shape)] for row, (held, *shape) in states]

    def load(self, wanted: list[tuple[Grid, Index]]) -> list[Array]:
        """Whole chunks, or an error that names the session of one that is lost."""
        try:
            found = chunks.fetch(self.zarr, [grid.key(index) for grid, index in wanted])
            return [grid.decode(data) for (grid, _), data in zip(wanted, found, strict=True)]
        # Icechunk reports a failure among several keys as a TypeError.
        except (ValueError, TypeError, *STORAGE_ERRORS) as error:
            self.location.check_version(self.version)
            if len(wanted) > 1:
                return [self.load([one])[0] for one in wanted]
            ((grid, index),) = wanted
            of_one = (grid.dims[0], grid.chunks[0]) == ("session", 1)
            whose = f" of session {self.names[index[0]]}" if of_one else ""
            problem = f"is {error}" if type(error) is ValueError else f"cannot be read ({cause(error)})"
            raise StoreError(f"A chunk of `{grid.path}`{whose} {problem}. {_RESTORE}") from error

    def preload(self, paths: Sequence[str], rows: Rows | None = None) -> None:
        """Fetch in one round trip the chunks that `cells` will need."""
        absent = [
            (grid, index)
            for grid in [self.layout.grid(path) for path in paths if not self.layout.lacks(path)]
            for box in _block_boxes(grid, rows)
            for index in grid.indices(box)
            if (grid.path, index) not in self._blocks
        ]
        for (grid, index), block in zip(absent, self.load(absent), strict=True):
            self._blocks[grid.path, index] = block

    def document(self, key: str) -> bytes | None:
        try:
            (data,) = chunks.fetch(self.zarr, [key])
            return None if data is None else data.tobytes()
        except STORAGE_ERRORS as error:
            raise StoreError(f"{self.location.address}: {key} cannot be read ({cause(error)}).") from error

    def _blocks_of(self, grid: Grid, rows: Array) -> Iterator[tuple[Index, tuple[Any, ...], tuple[Any, ...]]]:
        """Each chunk that holds some of the rows, loaded, with their place in it and among the rows."""
        self.preload([grid.path], rows)
        for box in _block_boxes(grid, rows):
            chosen = np.flatnonzero((rows >= box[0].start) & (rows < box[0].stop))
            for index in grid.indices(box):
                in_chunk, in_box = grid.overlap(index, box)
                yield index, (rows[chosen] - box[0].start, *in_chunk[1:]), (chosen, *in_box[1:])


def _block_boxes(grid: Grid, rows: Rows | None) -> list[list[range]]:
    """The blocks of sessions that hold some of the rows."""
    size = grid.chunks[0]
    starts = list(range(0, grid.shape[0], size))
    if rows is not None:
        starts = (np.flatnonzero(np.bincount(np.asarray(rows, int) // size)) * size).tolist()
    return [[range(start, start + size), *map(range, grid.shape[1:])] for start in starts]


@functools.lru_cache(maxsize=2)
def _reopen(location: Location, version: str) -> Snapshot:
    """A worker gets the same commit with each of its tasks."""
    return Snapshot.open(location, version)
