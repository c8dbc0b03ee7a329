"""From a face tracker's rows, one per face and frame, to each person's series."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from hmstore import schema, seating
from hmstore.errors import InputError
from hmstore.readers import seats
from hmstore.readers.clock import Clock, frame_stride
from hmstore.readers.request import Request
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

    def place(self, centre: Array, width: Array, *, in_pixels: bool = True) -> None:
        self.centre, self.width, self.in_pixels = centre, width, in_pixels
        self.found &= np.isfinite(centre).all(axis=1) & (width > 0)


def read_groups(
    table: Table, clock: Clock, required: dict[str, list[str]], optional: dict[str, list[str]]
) -> tuple[Array, Array, dict[str, Array]]:
    """Frames, timestamps and each group of columns that the table has. No others are parsed."""
    groups = required | {group: names for group, names in optional.items() if any(n in table for n in names)}
    frames, stamps, values = clock.read(table, [name for names in groups.values() for name in names])
    ends = np.cumsum([len(names) for names in groups.values()])
    return frames, stamps, dict(zip(groups, np.split(values, ends[:-1]), strict=True))


def centre_and_width(columns: Array) -> tuple[Array, Array]:
    """From the values of the PIXELS columns."""
    x, y = np.split(columns, 2)
    return np.stack([x[2:].mean(axis=0), y[2:].mean(axis=0)], axis=1), np.hypot(x[1] - x[0], y[1] - y[0])


def recording(table: Table, faces: Faces, clock: Clock, request: Request) -> xr.Dataset:
    """Each person's variables on every frame from the first to the last, NaN where they were not seen."""
    _check_order(table, faces)
    frames, first = np.unique(faces.frames, return_index=True)
    seconds, _ = clock.seconds(table, frames, faces.stamps[first], request)
    stride = frame_stride(frames)
    time = np.interp(np.arange(frames[0], frames[-1] + 1, stride), frames, seconds)
    slots = (faces.frames - frames[0]) // stride
    rows = np.full((len(request.people), len(time)), -1)
    for person, own in enumerate(_rows_of_people(table, faces, slots, request)):
        rows[person, slots[own]] = own
    if (rows < 0).all():
        raise InputError(f"{table.name} has no face where the people should be. Check the tracker's output.")
    values = {name: _gathered(value, rows) for name, value in faces.values.items()}
    if faces.centre is not None and faces.width is not None:
        values |= _placed(_gathered(faces.centre, rows), _gathered(faces.width, rows), time, faces.in_pixels)
    labels = {"action_unit": faces.action_units} if faces.action_units else {}
    return schema.recording(time, list(request.people), **values).assign_coords(labels)


def count_people(faces: Faces) -> int:
    """How many people stay. Where the table says where faces are, those that pass by do not count."""
    frames = faces.frames[faces.found]
    if faces.centre is None or faces.width is None or seats.count(frames) == 1:
        return seats.count(frames)
    slots = frames // frame_stride(np.unique(faces.frames))
    return seats.Crowd.of(slots, faces.centre[faces.found], faces.width[faces.found]).count


def _check_order(table: Table, faces: Faces) -> None:
    """Two videos in one file would otherwise pass for two faces in one video."""
    if faces.ids is None:
        place = np.flatnonzero(np.diff(faces.frames) < 0) + 1
    else:
        order = np.lexsort((faces.frames, faces.ids))
        place = order[1:][(np.diff(faces.frames[order]) == 0) & (np.diff(faces.ids[order]) == 0)]
    if len(place):
        raise table.fault(int(place.min()), "the frame numbers go back. Give each video a file of its own.")


def _rows_of_people(table: Table, faces: Faces, slots: Array, request: Request) -> list[Array]:
    found = np.flatnonzero(faces.found)
    positions = list(request.people.values())
    alone = len(np.unique(slots[found])) == len(found)
    boxes = any(seating.is_box(position) for position in positions)
    is_first = all(seating.number_of(position) in (None, 1) for position in positions)
    if not len(found) or (alone and len(positions) == 1 and is_first and not boxes):
        return [found] * len(positions)
    if faces.centre is None or faces.width is None or (boxes and not faces.in_pixels):
        raise InputError(
            f"{table.name} does not say where in the picture its faces are, so people cannot be told by "
            "position. Export it with 2D landmarks, or give each person a file of their own."
        )
    try:
        chosen = seats.Crowd.of(slots[found], faces.centre[found], faces.width[found]).assign(request.people)
    except InputError as error:
        raise InputError(f"{table.name} {error}") from None
    return [found[own] for own in chosen]


def _gathered(values: Array, rows: Array) -> Array:
    if np.array_equal(rows, [np.arange(len(values))]):  # One person in every row, which needs no copy.
        return values[None]
    gathered: Array = values[rows]
    gathered[rows < 0] = np.nan
    return gathered


def _placed(centre: Array, width: Array, time: Array, in_pixels: bool) -> dict[str, Array]:
    """`motion`, and for pixels `box` and `face_width`, from (person, frame) positions."""
    usual = np.array([np.nanmedian(own) if np.isfinite(own).any() else np.nan for own in width])
    motion = np.full(centre.shape, np.nan)
    motion[:, 1:] = np.diff(centre, axis=1) / np.diff(time)[:, None] / usual[:, None, None]
    if not in_pixels:
        return {"motion": motion}
    reach = width[..., None] * schema.BOX_SIDE / 2
    box = np.concatenate([centre - reach, centre + reach], axis=-1)
    return {"motion": motion, "box": box, "face_width": usual}
