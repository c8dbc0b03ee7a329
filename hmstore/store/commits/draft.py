"""Changes to a store that nobody sees until they are committed together."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from zarr.abc.store import Store as ZarrStore

from hmstore.schema import Array
from hmstore.store.storage import chunks, fingerprints, layout
from hmstore.store.storage.chunks import Grid, Index
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.location import Location
from hmstore.store.storage.snapshot import Rows, Snapshot

_PENDING_BYTES = 2**24


class Draft(Snapshot):
    """A snapshot that can be changed. Change `layout`, call `declare`, write, and end with `finish`."""

    def __init__(self, location: Location, zarr: ZarrStore, new: Layout | None = None):
        super().__init__(location, None, zarr, new)
        self._declared = None if new else self.layout.copy()
        self._root = None if new else self.layout.root()
        self._dirty: set[tuple[str, Index]] = set()
        #: The rows in which something changed that a derived variable may depend on.
        self.touched: set[int] = set()
        if new:
            self._describe({path: layout.group({}) for path in ("", *layout.GROUPS)})
            self.declare()

    def add_sessions(self, names: list[str], order: int | None = None) -> Array:
        """The sessions' rows, of which the absent ones are added."""
        self.preload([layout.SESSION, layout.ORDER, layout.N_FRAMES])
        rows: Array = self.names.get_indexer(pd.Index(names, dtype=object))
        new = np.flatnonzero(rows < 0)
        if len(new):
            first = self.next_order if order is None else order
            rows[new] = self.layout.sessions + np.arange(len(new))
            self.layout.sessions += len(new)
            self.declare()
            self.set_cells(layout.SESSION, rows[new], np.array(names, dtype=object)[new])
            self.set_cells(layout.ORDER, rows[new], first + np.arange(len(new)))
            self.forget_names()
        return rows

    def forget_names(self) -> None:
        """Have `names` read again, after a session has come, gone or been renamed."""
        vars(self).pop("names", None)

    def set_cells(self, path: str, rows: Rows, values: Array) -> None:
        rows = np.asarray(rows, dtype=int)
        if path == layout.OWNERS and len(rows):
            self.upgrade()
        if path == layout.EVENTS:
            vars(self).pop("coded_roles", None)
        for index, in_chunk, in_rows in self._blocks_of(self.layout.grid(path), rows):
            block, new = self._blocks[path, index], values[in_rows]
            if not np.array_equal(block[in_chunk], new, equal_nan=block.dtype.kind == "f"):
                self._blocks[path, index] = block = block.copy()
                block[in_chunk] = new
                self._dirty.add((path, index))
                self.touched.update(rows[in_rows[0]].tolist())

    def set_records(self, path: str, rows: Rows, records: list[Any]) -> None:
        texts = [json.dumps(record, sort_keys=True) if record else "" for record in records]
        self.set_cells(path, rows, np.array(texts, dtype=object))

    def add_roles(self, roles: Iterable[str]) -> None:
        """Make room for roles. They are shown once a session has them."""
        everyone = self.layout.dims["spouse"].labels
        new = [role for role in dict.fromkeys(roles) if role not in everyone]
        everyone += new
        self.layout.retired = sorted([*self.layout.retired, *new])
        self.declare()

    def set_people(self, rows: Rows, people: list[list[str]]) -> None:
        """Record who takes part in some sessions, and retire the roles that are left with none."""
        before = {role for roles in self.records(layout.PEOPLE, rows) for role in roles or []}
        now = {role for roles in people for role in roles}
        self.set_records(layout.PEOPLE, rows, people)
        if unused := before - now:
            unused -= {role for roles in self.records(layout.PEOPLE) for role in roles or []}
        self.layout.retired = sorted({*self.layout.retired, *unused} - now)

    def set_rows(self, name: str, rows: Rows, values: list[Array], prints: Array) -> None:
        """Replace a variable in the rows where its fingerprint differs."""
        changed = np.flatnonzero(fingerprints.stored(self, name, rows) != prints)
        rows, values = np.asarray(rows)[changed], [values[n] for n in changed]
        self.clear(name, rows)
        put_rows(self.zarr, self.layout.grid(name), rows, values)
        self.record(name, rows, [value.shape for value in values], prints[changed])

    def rearrange(self, name: str, row: int, values: Array, *, renew: bool = True) -> None:
        """Store a row's values in other places. With `renew`, what is derived from them is outdated."""
        (fingerprint,) = fingerprints.stored(self, name, [row])
        if renew:
            # The values' own hash will not do: a merged row has that of the places in its first store.
            fingerprint = fingerprints.of_text(f"{fingerprint} {fingerprints.of_values(values)}")
        self.clear(name, [row])
        self.set_rows(name, [row], [values], np.array([fingerprint], "uint64"))

    def record(self, name: str, rows: Rows, shapes: list[tuple[int, ...]], prints: Array) -> None:
        states = [[fingerprint, *shape] for fingerprint, shape in zip(prints.tolist(), shapes, strict=True)]
        self.set_cells(layout.state(name), rows, np.array(states, dtype="uint64"))

    def clear(self, name: str, rows: Rows) -> None:
        grid, state = self.layout.grid(name), self.layout.grid(layout.state(name))
        chunks.delete(self.zarr, [grid.key(i) for box in self.written(name, rows) for i in grid.indices(box)])
        self.set_cells(state.path, rows, state.blank([len(rows), state.shape[1]]))

    def drop(self, name: str) -> None:
        """Remove a variable with its model, and the dimensions that only it used."""
        spec = self.layout.variables.pop(name)
        if spec.recipe and spec.recipe["model"]:
            self.layout.models.pop(name, None)
        used = {"spouse"}.union(*(other.dims for other in self.layout.variables.values()))
        self.layout.dims = {dim: labels for dim, labels in self.layout.dims.items() if dim in used}
        self.touched.update(range(self.layout.sessions))
        self.declare()

    def set_model(self, name: str, text: str) -> None:
        grid = layout.model_grid(f"{fingerprints.of_text(text):016x}")
        if grid.path not in _model_paths(self.layout):
            self._describe({grid.path: grid.metadata()})
            chunks.put(self.zarr, {grid.key((0,)): grid.encode(np.array([text], dtype=object))})
        self.layout.models[name] = grid.path.removeprefix("_models/")
        self.declare()

    def declare(self) -> None:
        """Bring the arrays' metadata in line with the layout."""
        before = self._declared
        if before == self.layout:
            return
        old, new = before.grids() if before else {}, self.layout.grids()
        old_labels, labels = before.coordinates() if before else {}, self.layout.coordinates()
        gone = {*old, *old_labels, *(_model_paths(before) if before else [])}
        gone -= {*new, *labels, *_model_paths(self.layout)}
        chunks.delete(self.zarr, [f"{path}/zarr.json" for path in gone])
        self._forget(lambda path, _: path in gone)
        for path in self.layout.block_paths():
            self._resize_blocks(old.get(path), new[path])
        grids = [grid for path, grid in new.items() if grid != old.get(path)]
        coordinates = {}
        for path, (grid, array) in labels.items():
            old_grid, old_array = old_labels.get(path, (None, array))
            if old_grid != grid or not np.array_equal(old_array, array):
                grids.append(grid)
                if len(array):
                    coordinates[grid.key((0,))] = grid.encode(array)
        self._describe({grid.path: grid.metadata() for grid in grids})
        chunks.put(self.zarr, coordinates)
        self._declared = self.layout.copy()

    def finish(self) -> bool:
        """Write what is still in memory, and say whether anything changed."""
        rows = sorted(row for row in self.touched if row < self.layout.sessions)
        for name, spec in self.layout.variables.items():
            if spec.recipe:  # Tools that read the Zarr arrays directly must not find outdated numbers there.
                self.clear(name, fingerprints.outdated(self, name, rows))
        self.layout.frames = int(self.cells(layout.N_FRAMES).max(initial=0))
        everyone = self.layout.dims["spouse"].labels
        self.layout.role_order = [role for role in self.layout.role_order if role in everyone]
        if self._dirty or self.layout.root() != self._root:
            self.upgrade()
        self.declare()
        dirty = [(self.layout.grid(path), index) for path, index in self._dirty]
        chunks.put(self.zarr, {grid.key(i): grid.encode(self._blocks[grid.path, i]) for grid, i in dirty})
        self._describe({"": self.layout.root()})
        return bool(dirty) or self.layout.root() != self._root

    def upgrade(self) -> None:
        """Raise the format. Results that follow from the events stay current under its fingerprints."""
        plan = self.layout
        if plan.format == layout.FORMAT:
            return
        self.declare()
        rows = np.arange(plan.sessions)
        names = [name for name in plan.variables if "events" in plan.ancestors([name])]
        current = {name: np.setdiff1d(rows, fingerprints.outdated(self, name, rows)) for name in names}
        plan.format = layout.FORMAT
        self.declare()
        for name, kept in current.items():
            self.keep_current(name, kept)

    def keep_current(self, name: str, rows: Rows) -> None:
        """Vouch that what these rows have of a derived variable follows from its inputs as they are now."""
        states = self.cells(layout.state(name), rows)
        states[:, 0] = np.where(states[:, 0] == 0, 0, fingerprints.current(self, name, rows))
        self.set_cells(layout.state(name), rows, states)

    def _resize_blocks(self, old: Grid | None, new: Grid) -> None:
        """Every block exists, even if empty, so that a lost one cannot pass for missing data."""
        if old == new:
            return
        before = set(old.indices(list(map(range, old.shape)))) if old else set()
        after = set(new.indices(list(map(range, new.shape))))
        for index in after - before:
            self._blocks[new.path, index] = new.blank(new.chunks)
            self._dirty.add((new.path, index))
        if surplus := before - after:
            chunks.delete(self.zarr, map(new.key, surplus))
            self._forget(lambda path, index: path == new.path and index in surplus)

    def _forget(self, unwanted: Callable[[str, Index], bool]) -> None:
        self._blocks = {key: block for key, block in self._blocks.items() if not unwanted(*key)}
        self._dirty &= self._blocks.keys()

    def _describe(self, nodes: dict[str, dict[str, Any]]) -> None:
        texts = {f"{path}/zarr.json".lstrip("/"): json.dumps(node).encode() for path, node in nodes.items()}
        chunks.put(self.zarr, texts)


def put_rows(zarr: ZarrStore, grid: Grid, rows: Rows, values: list[Array]) -> None:
    """Write the chunks of some sessions. Their state is recorded apart, so that workers can do this."""
    encoded, chunk = {}, grid.blank(grid.chunks)
    for row, value in zip(map(int, rows), values, strict=True):
        box = [range(row, row + 1), *map(range, value.shape)]
        for index in grid.indices(box):
            in_chunk, in_box = grid.overlap(index, box)
            chunk.fill(grid.fill_value)
            chunk[in_chunk] = value[None][in_box]
            encoded[grid.key(index)] = grid.encode(chunk)
            if len(encoded) * chunk.nbytes > _PENDING_BYTES:
                chunks.put(zarr, encoded)
                encoded = {}
    chunks.put(zarr, encoded)


def _model_paths(plan: Layout) -> list[str]:
    return [layout.model_grid(digest).path for digest in plan.models.values()]
