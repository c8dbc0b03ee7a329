"""What one session's tracks show of their faces, as they are stored."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.storage import layout
from hmstore.store.storage.snapshot import Snapshot
from hmstore.store.storage.swaps import Swaps, may_move
from hmstore.store.swapping import portions
from hmstore.store.swapping.portions import Portion


class Tracks:
    """Its arrays are on all the store's people, and NaN where the session has no such variable."""

    def __init__(self, snapshot: Snapshot, row: int, swapped: Swaps):
        self._snapshot, self._row, self._swapped = snapshot, row, swapped
        self._length = max(1, int(snapshot.cells(layout.N_FRAMES, [row])[0]))
        self.fps, self.is_filmed = snapshot.layout.fps, swapped.is_filmed
        self.box = self._signal(schema.BOX)
        self.has_boxes = bool(np.isfinite(self.box).any())
        telling = self.box if self.has_boxes else self._signal(schema.MOTION)
        self._seen = np.asarray(np.isfinite(telling).all(axis=2))
        self.widths, self.fovs = self._fact(schema.FACE_WIDTH), self._fact(schema.FOV)

    @cached_property
    def landmarks(self) -> Array:
        """Only where a tracker or a reader gave them, since those fit a track's landmarks to one shape."""
        return self._signal(schema.LANDMARKS, wanted=self._swapped.signals is not None)

    @cached_property
    def source_fps(self) -> float:
        if schema.SOURCE_FPS.name not in self._snapshot.layout.variables:
            return self.fps
        return float(self._snapshot.cells(schema.SOURCE_FPS.name, [self._row])[0])

    def portions_of(self, name: str, *, as_tracked: bool = False) -> list[Portion]:
        swapped = replace(self._swapped, marks=[]) if as_tracked else self._swapped
        return portions.of_person(name, swapped, self._snapshot.layout, self._length)

    def count(self, own: Iterable[Portion]) -> int:
        """The frames that show a face. With nothing to tell by, all do."""
        if not self._seen.any():
            return sum(len(portion.frames) for portion in own)
        return len(self.seen(self._seen, own))

    def seen(self, signal: Array, own: Iterable[Portion]) -> Array:
        """A signal in those frames of some portions that show a face."""
        parts = [(portion.track, slice(portion.frames.start, portion.frames.stop)) for portion in own]
        return np.concatenate([signal[0, :0], *(signal[part][self._seen[part]] for part in parts)])

    def _signal(self, variable: schema.Variable, *, wanted: bool = True) -> Array:
        plan = self._snapshot.layout
        channels = [len(schema.LABELS[dim]) for dim in variable.dims or () if dim in schema.LABELS]
        shape = plan.size("spouse"), self._length, *channels
        if not (wanted and variable.name in plan.variables):
            return np.broadcast_to(np.array(np.nan, variable.dtype), shape)
        values: Array = self._snapshot.read(variable.name, [self._row], list(map(range, shape)))[0]
        return values

    def _fact(self, variable: schema.Variable) -> Array:
        if not may_move(self._snapshot.layout, variable.name):
            return np.full(self._snapshot.layout.size("spouse"), np.nan)
        values: Array = self._snapshot.cells(variable.name, [self._row])[0]
        return values
