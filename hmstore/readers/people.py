"""Deal a face tracker's rows out to people."""

from collections.abc import Mapping

import numpy as np

from hmstore import phrases, seating
from hmstore.errors import InputError
from hmstore.readers import hops, seats
from hmstore.readers.clock import frame_stride
from hmstore.readers.faces import Faces
from hmstore.readers.request import Request
from hmstore.schema import Array, Position
from hmstore.tabular import Table

#: Of the faces between which a tracker hops, one is the person if it has this share of the rows. One with
#: under the second share is a stray, and has no seat.
_MAIN_SHARE, _SEATED_SHARE = 0.6, 0.02


def count(faces: Faces) -> int:
    """How many people stay. Where the table says where faces are, those that pass by do not count."""
    frames = faces.frames[faces.found]
    if faces.centre is None or faces.width is None or seats.count(frames) == 1:
        return seats.count(frames)
    slots = frames // frame_stride(np.unique(faces.frames))
    return seats.Crowd.of(slots, faces.centre[faces.found], faces.width[faces.found]).count


def rows_of(table: Table, faces: Faces, slots: Array, seconds: Array, request: Request) -> list[Array]:
    """For each person, the rows that show them."""
    found = np.flatnonzero(faces.found)
    found = found[np.argsort(slots[found], kind="stable")]
    positions = list(request.people.values())
    if not len(found):
        return [found] * len(positions)
    is_shared = np.bincount(slots[found])[slots[found]] > 1
    boxes = any(seating.is_box(position) for position in positions)
    if faces.centre is None or faces.width is None or (boxes and not faces.in_pixels):
        if len(positions) == 1 and not boxes and _is_first(positions[0]) and seats.count(slots[found]) == 1:
            return [found[~is_shared]]
        raise InputError(
            f"{table.name} does not say where in the picture its faces are, so people cannot be told by "
            "position. Export it with 2D landmarks, or give each person a file of their own."
        )
    centre, width = faces.centre, faces.width
    try:
        if is_shared.any() or boxes:
            chosen = seats.Crowd.of(slots[found], centre[found], width[found]).assign(request.people)
            if positions != [None]:
                return [found[own] for own in chosen]
            found = found[chosen[0]]
        visits = hops.people(seconds[found], centre[found], width[found])
        own = _among_visits(visits, request.people)
    except InputError as error:
        raise InputError(f"{table.name} {error}") from None
    if len(own) == 1 and (lost := int((~own[0]).sum())):
        faces.notes.append(
            f"{table.name} hops to a face at another place for {phrases.counted(lost, 'frame')}, which are "
            "left missing. If that is the person, give their `position`: left, right or a pixel box."
        )
    return [found[rows] for rows in own]


def _is_first(position: Position) -> bool:
    """Whether a file's only face may be meant. A side says where the person sat in the whole picture."""
    return seating.number_of(position) in (None, 1)


def _among_visits(visits: list[hops.Visit], people: Mapping[str, Position]) -> list[Array]:
    """Each person's rows, in a file that has one face at a time. Errors complete a sentence about it."""
    total, positions = len(visits[0].rows), list(people.values())
    seated = [visit for visit in visits if visit.rows.sum() >= _SEATED_SHARE * total] or visits[:1]
    is_clear = len(seated) == 1 or (positions == [None] and visits[0].rows.sum() >= _MAIN_SHARE * total)
    if is_clear and len(positions) == 1 and _is_first(positions[0]):
        return [visits[0].rows]
    if len(seated) == 1:
        raise InputError(
            "never shows two faces at once. Name only the one person, or give each a pixel box as `position`."
        )
    seated = hops.in_reading_order(seated)
    numbers = [seating.place_among(len(seated), position) for position in positions]
    if not all(numbers):
        counts = phrases.joined([f"{visit.rows.sum():,}" for visit in seated])
        raise InputError(
            f"follows one face at a time, and hops between {len(seated)} people, who have {counts} frames in "
            "reading order. Give each person's `position` in recordings.csv: left, right or a number."
        )
    return [seated[number - 1].rows for number in numbers if number]
