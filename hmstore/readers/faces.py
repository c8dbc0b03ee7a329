"""A face tracker's rows, one per face and frame."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from hmstore import seating
from hmstore.errors import InputError
from hmstore.readers.clock import Clock
from hmstore.schema import Array
from hmstore.tabular import Table

#: Of the usual 68 points: the ends of the jaw line, and the nose and eye corners, which speech hardly moves.
CHEEKS = [0, 16]
STABLE = [27, 28, 29, 30, 31, 33, 35, 36, 39, 42, 45]
#: The mean of these is the face's centre. Two points of the jaw put it as deep as the mesh tracker's, so
#: that a turn of the head moves it as far.
CENTRE = [*STABLE, 3, 13]
PIXELS = [f"{axis}_{point}" for axis in "xy" for point in CHEEKS + CENTRE]


@dataclass
class Faces:
    """A table's rows. Each array has them along its first axis."""

    frames: Array
    stamps: Array
    #: Whether the tracker had a face in this row.
    found: Array
    #: Variables of the schema, in its units.
    values: dict[str, Array] = field(default_factory=dict)
    action_units: list[str] = field(default_factory=list)
    #: Where each face is in the picture and how wide, in one unit, if the table says.
    centre: Array | None = None
    width: Array | None = None
    in_pixels: bool = True
    #: The tracker's own numbering of the faces, which says nothing about who they are.
    ids: Array | None = None
    #: Whether `centre` is steady enough for `motion`, as a detector's box is not.
    is_steady: bool = True
    #: Whether the tracker wrote a row for each frame, also for those without a face.
    has_every_frame: bool = True
    #: The places of columns that are not the tracker's. Those that hold only numbers are kept.
    added: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def place(self, centre: Array, width: Array, *, in_pixels: bool = True) -> None:
        self.centre, self.width, self.in_pixels = centre, width, in_pixels
        self.found &= np.isfinite(centre).all(axis=1) & (width > 0)


def read_groups(
    table: Table, clock: Clock, groups: dict[str, list[str]], *, partial: Collection[str] = ()
) -> tuple[Array, Array, dict[str, Array]]:
    """Frames, timestamps and each group of columns that the table has. No others are parsed.

    A group that lacks columns is left out, unless it may be `partial`: then those are NaN.
    """
    present = {group: [name in table for name in names] for group, names in groups.items()}
    kept = [group for group, has in present.items() if any(has) and (all(has) or group in partial)]
    places = [table.index(name) for group in kept for name in groups[group] if name in table]
    if not places:
        raise InputError(f"{table.name} has no pose, landmarks, gaze or action units. Export it with them.")
    frames, stamps, values = clock.read_at(table, places)
    if len(frames) > seating.MOST_PEOPLE and not np.ptp(frames):
        raise InputError(
            f"{table.name} gives all its rows the same frame, as when pictures are analysed one by one. "
            "Number each row by its frame of the video."
        )
    ends = np.cumsum([sum(present[group]) for group in kept])
    parts = dict(zip(kept, np.split(values, ends[:-1]), strict=True))
    for group in (group for group in kept if not all(present[group])):
        given, parts[group] = parts[group], np.full((len(present[group]), len(frames)), np.nan)
        parts[group][present[group]] = given
    return frames, stamps, parts


def centre_and_width(columns: Array) -> tuple[Array, Array]:
    """From the values of the PIXELS columns."""
    x, y = np.split(columns, 2)
    return np.stack([x[2:].mean(axis=0), y[2:].mean(axis=0)], axis=1), np.hypot(x[1] - x[0], y[1] - y[0])
