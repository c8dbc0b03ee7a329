"""Serve each person the frames of their own face, where a review says that two tracks are swapped."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.storage import swaps
from hmstore.store.storage.snapshot import Rows, Snapshot
from hmstore.store.swapping.rebasing import Face, face_of
from hmstore.store.swapping.tracks import Tracks

#: By snapshot and row. Working them out takes all of a session's track, however few frames are read.
_known: WeakKeyDictionary[Snapshot, dict[int, dict[int, Face]]] = WeakKeyDictionary()


def read(snapshot: Snapshot, name: str, rows: Rows, box: Sequence[range]) -> Array:
    """As `Snapshot.read`, with the swaps applied."""
    values = snapshot.read(name, rows, box)
    for n, swapped in swaps.moving(snapshot, name, rows).items():
        row, known = int(rows[n]), _known.setdefault(snapshot, {})
        if row not in known:
            known[row] = _faces(snapshot, row, swapped)
        faces = {place - box[0].start: face for place, face in known[row].items() if place in box[0]}
        if snapshot.layout.variables[name].column:
            _serve_facts(values[n], snapshot.cells(name, [row])[0], name, faces)
        elif faces and values.size:
            _serve_frames(values[n], snapshot, name, row, box, faces)
    return values


def _faces(snapshot: Snapshot, row: int, swapped: swaps.Swaps) -> dict[int, Face]:
    """By their place among all the store's people."""
    tracks, everyone = Tracks(snapshot, row, swapped), snapshot.layout.dims["spouse"].labels
    names = {name for mark in swapped.marks for name in (mark.spouse, mark.other)}
    return {everyone.index(name): face_of(name, tracks) for name in names}


def _serve_facts(out: Array, tracked: Array, name: str, faces: dict[int, Face]) -> None:
    for place, face in faces.items():
        out[place] = face.width if name == schema.FACE_WIDTH.name else tracked[face.track]


def _serve_frames(
    out: Array, snapshot: Snapshot, name: str, row: int, box: Sequence[range], faces: dict[int, Face]
) -> None:
    plan, frames = snapshot.layout, box[1]
    # A frame is corrected as a whole, so it is read with all its channels.
    channels = [range(plan.size(dim)) for dim in plan.variables[name].dims[2:]]
    tracked = snapshot.read(name, [row], [range(plan.size("spouse")), frames, *channels])[0]
    wanted = tuple(slice(span.start, span.stop) for span in box[2:])
    for place, face in faces.items():
        for portion in face.portions:
            part = _within(portion.frames, frames)
            out[place, part] = face.own(name, portion.shot, tracked[portion.track, part])[:, *wanted]
        for gap in face.gaps:
            out[place, _within(gap.frames(name), frames)] = schema.missing(out.dtype)


def _within(span: range, frames: range) -> slice:
    return slice(max(span.start - frames.start, 0), max(span.stop - frames.start, 0))
