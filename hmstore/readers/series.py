"""From a face tracker's rows, one per face and frame, to each person's series."""

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.readers import naming, people
from hmstore.readers.clock import Clock, frame_stride
from hmstore.readers.faces import Faces
from hmstore.readers.facts import Facts
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table


def recording(table: Table, faces: Faces, clock: Clock, request: Request, source: str) -> xr.Dataset:
    """Each person's variables on every frame from the first to the last, NaN where they were not seen."""
    _check_order(table, faces)
    frames, first = np.unique(faces.frames, return_index=True)
    line = clock.seconds(table, frames, faces.stamps[first], request)
    stride = frame_stride(frames)
    time = np.interp(np.arange(frames[0], frames[-1] + 1, stride), frames, line.time)
    slots = (faces.frames - frames[0]) // stride
    rows = np.full((len(request.people), len(time)), -1)
    for person, own in enumerate(people.rows_of(table, faces, slots, time[slots], request)):
        rows[person, slots[own]] = own
    if (rows < 0).all():
        raise InputError(f"{table.name} has no face where the people should be. Check the tracker's output.")
    values = {name: _gathered(value, rows) for name, value in faces.values.items()}
    if faces.centre is not None and faces.width is not None and faces.is_steady:
        values |= _placed(_gathered(faces.centre, rows), _gathered(faces.width, rows), time, faces.in_pixels)
    labels = {"action_unit": faces.action_units} if faces.action_units else {}
    data = schema.recording(time, list(request.people), **values).assign_coords(labels)
    if further := _further(table, clock, rows, request, faces.added):
        data = naming.labelled(data, further)
    is_whole = faces.has_every_frame and stride == 1 and line.is_unbroken
    return Facts(line.origin, is_whole, notes=faces.notes).attached(data, source)


def _further(
    table: Table, clock: Clock, rows: Array, request: Request, added: list[int]
) -> dict[str, xr.Variable]:
    """The columns that the catalog names, such as an emotion's, and the sound ones of those `added`."""
    signals: dict[str, Array] = {}
    for person, spouse in enumerate(request.people):
        asked = _asked_for(table, request, spouse)
        spare = [place for place in added if place not in asked]
        picks = {place: table.keys[place] for place in spare} | asked
        if not picks:
            continue
        columns = clock.read_at(table, list(picks), spare=spare)[2]
        for variable, column in zip(picks.values(), columns, strict=True):
            if not np.isinf(column).any():
                name, sign = naming.signed(variable)
                own = np.where(rows[person] < 0, np.nan, sign * column[rows[person]])
                signals.setdefault(name, np.full(rows.shape, np.nan))[person] = own
    return naming.variables(table, signals, request.angle_unit)


def _asked_for(table: Table, request: Request, spouse: str) -> dict[int, str]:
    """The variable for each place. A lone `column` that the table lacks is meant for other files."""
    picks = request.picks(spouse)
    if picks.get(""):
        raise InputError(f'{table.name} has many columns. Give the `column` that is "{picks[""]}".')
    columns = [column for column in picks if column and (spouse in request.variables or column in table)]
    return {table.place(column): picks[column] or table.keys[table.place(column)] for column in columns}


def _check_order(table: Table, faces: Faces) -> None:
    """Two videos in one file would otherwise pass for two faces in one video."""
    if faces.ids is None:
        place = np.flatnonzero(np.diff(faces.frames) < 0) + 1
    else:
        order = np.lexsort((faces.frames, faces.ids))
        place = order[1:][(np.diff(faces.frames[order]) == 0) & (np.diff(faces.ids[order]) == 0)]
    if len(place):
        raise table.fault(int(place.min()), "the frame numbers go back. Give each video a file of its own.")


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
