"""The record of one unbroken run of a head, packed so that hours of it take little memory."""

from __future__ import annotations

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.face import LANDMARKS, RIGID, Face
from hmstore.tracking.video import Frame

#: What flow measured on the way into a frame. `expression` is the landmarks' own move, in face widths.
STEP = np.dtype(
    [
        ("shift", "f4", 2),
        ("turn", "f4", 3),
        ("doubt", "f4"),
        ("support", "f4"),
        ("expression", "f2", (len(LANDMARKS), 2)),
        ("meshed", "?"),
    ]
)
#: Where a network saw the face. `at` counts from the trail's first frame.
SIGHTING = np.dtype([("at", "i4"), ("centre", "f4", 2), ("width", "f4"), ("meshed", "?")])
#: A mesh's axes, and its points along those axes in face widths.
MESH = np.dtype(
    [("axes", "f4", (3, 3)), ("rigid", "f2", (len(RIGID), 3)), ("landmarks", "f2", (len(LANDMARKS), 3))]
)


class _Log:
    """A structured array that grows by a row at a time."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype, self._bytes = dtype, bytearray()

    def add(self, *fields: object) -> None:
        self._bytes += np.array(fields, self._dtype).tobytes()

    def keep(self, rows: int) -> None:
        del self._bytes[rows * self._dtype.itemsize :]

    @property
    def rows(self) -> Array:
        return np.frombuffer(self._bytes, self._dtype)


class Trail:
    """Flow's steps and the networks' sightings, from the frame `start` on. Lengths are in luma pixels."""

    def __init__(self, start: int) -> None:
        self.start = start
        self._steps, self._sightings, self._meshes = _Log(STEP), _Log(SIGHTING), _Log(MESH)
        self.add_step(np.zeros(2), np.zeros(3), 0, 1, 0, False)

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def frames(self) -> slice:
        return slice(self.start, self.start + len(self))

    @property
    def steps(self) -> Array:
        return self._steps.rows

    @property
    def sightings(self) -> Array:
        return self._sightings.rows

    @property
    def meshes(self) -> Array:
        """A row for each sighting that is `meshed`."""
        return self._meshes.rows

    def add_step(
        self, shift: Array, turn: Array, doubt: float, support: float, expression: Array | float, meshed: bool
    ) -> None:
        self._steps.add(shift[:2], turn, doubt, support, expression, meshed)

    def add_sighting(self, frame: Frame, centre: Array, width: float, face: Face | None) -> None:
        self._sightings.add(len(self) - 1, centre[:2], width, face is not None)
        self.steps["meshed"][-1] = face is not None
        if face is not None:
            own = (face.mesh - face.centre) @ (face.axes / face.width)
            self._meshes.add(face.axes, own[RIGID], own[LANDMARKS])

    def miss(self) -> None:
        """Note that the networks see no face in the latest frame."""
        self.steps["meshed"][-1] = False

    def disown(self) -> None:
        """Drop the steps since the last sighting."""
        self._steps.keep(int(self.sightings["at"][-1]) + 1)
