"""Where a session's people have each other's track, and what was recorded of how those tracks were filmed."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

from hmstore import schema
from hmstore.errors import InputError
from hmstore.store.storage import layout
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.marks import Mark, MarkKind, Review
from hmstore.store.storage.snapshot import Rows, Snapshot

#: What is recorded of a track as a whole.
FACTS = (schema.FACE_WIDTH, schema.PERSON_FPS, schema.FOV, schema.CAMERA_MOVED)
#: The signals that tell where a face is, how large and of what shape.
TELLING = (schema.BOX, schema.MOTION, schema.LANDMARKS)


@dataclass(frozen=True)
class Shot:
    """One track in one file, from `start` until the track's next shot. Lengths are in the file's pixels."""

    spouse: str
    start: float = 0.0
    #: The file's number in the session.
    file: int = 0
    #: The face width that `motion` is given in.
    width: float | None = None
    #: The picture's height, by which face widths compare between files of different resolutions.
    height: float = 1.0
    #: The numbers of an `optics.Zero`, if that of `pose` is the track's own.
    zero: tuple[float, ...] | None = None
    #: The widths whose median the tracker took: each with its frame, and how many sightings it stands for.
    sightings: tuple[tuple[int, float, int], ...] = ()

    @classmethod
    def of(cls, record: dict[str, Any]) -> Self:
        shot = cls(**record)
        sightings = tuple((frame, width, count) for frame, width, count in shot.sightings)
        return replace(shot, zero=tuple(shot.zero) if shot.zero else None, sightings=sightings)


@dataclass(frozen=True)
class Swaps:
    """One session's swaps, with all else that decides how they are served."""

    marks: list[Mark]
    shots: list[Shot]
    #: The signals that were read with the faces; None if no ingest made the session.
    signals: list[str] | None
    #: Whether ingest tracked it from video.
    is_filmed: bool = False

    def moves(self, plan: Layout, name: str) -> bool:
        """Whether a variable belongs to the face. A signal that was added to a track belongs to the role."""
        if not may_move(plan, name):
            return False
        return bool(plan.variables[name].column) or self.signals is None or name in self.signals

    @property
    def key(self) -> str:
        """It leaves out who made the marks, and why."""
        stretches = sorted(json.dumps([m.spouse, m.other, float(m.start), m.end]) for m in self.marks)
        return json.dumps([stretches, sorted(json.dumps(astuple(shot)) for shot in self.shots)])


def may_move(plan: Layout, name: str) -> bool:
    spec = plan.variables.get(name)
    if spec is None or spec.recipe:
        return False
    if spec.column:
        return spec.dims == ["spouse"] and schema.declared_as(name, spec.attrs) in FACTS
    return spec.dims[:2] == ["spouse", "frame"] and name != schema.RATINGS.name


def moving(snapshot: Snapshot, name: str, rows: Rows) -> dict[int, Swaps]:
    """By their place among the rows, the swaps of the sessions in which a variable changes hands."""
    plan = snapshot.layout
    if not (plan.has_had_swaps and may_move(plan, name)):
        return {}
    # Parsing every review, with its log, would cost more than reading a short variable.
    texts = enumerate(snapshot.cells(layout.REVIEW, rows))
    found = {n: of_row(snapshot, int(rows[n])) for n, text in texts if f'"{MarkKind.SWAPPED}"' in text}
    return {n: swaps for n, swaps in found.items() if swaps.marks and swaps.moves(plan, name)}


def refuse_writing(snapshot: Snapshot, names: Iterable[object], rows: Rows) -> None:
    """Nothing tells whether new frames are as tracked or as served, and the latter would be swapped twice."""
    for name in map(str, names):
        if swapped := moving(snapshot, name, rows):
            raise InputError(
                f"`{name}` cannot be written to session {snapshot.names[rows[min(swapped)]]}, in which "
                "people are marked as swapped. Lift that mark, write the values as tracked, and put it "
                "again. Or derive the variable with `apply`."
            )


def of_row(snapshot: Snapshot, row: int) -> Swaps:
    review, origin = (snapshot.records(path, [row])[0] for path in (layout.REVIEW, layout.ORIGIN))
    marks = Review.of(review).of_kind(MarkKind.SWAPPED)
    # `Store.write` takes any JSON as an origin, so a record may not be ingest's.
    if not (isinstance(origin, dict) and {"recipe", "recordings"} <= origin.keys()):
        return Swaps(marks, [], None)
    signals = {*schema.TRACKED, *origin.get("variables", [])}.difference(origin.get("faceless", []))
    shots = [Shot.of(shot) for shot in origin.get("shots", [])] or _bare_shots(origin["recordings"])
    return Swaps(marks, shots, sorted(signals), any(placed["video"] for placed in origin["recordings"]))


def _bare_shots(placements: list[Mapping[str, Any]]) -> list[Shot]:
    """An origin of format 1 tells only where each file lies."""
    filmed = [placed for placed in placements if placed["video"]] or placements
    files = list(dict.fromkeys((placed["file"], placed["offset"]) for placed in filmed))
    return [Shot(p["spouse"], p["offset"], files.index((p["file"], p["offset"]))) for p in filmed]


def exchanged(name: str, swaps: Iterable[Mark]) -> str:
    """Whose track someone has under some swaps that hold at the same time."""
    for swap in swaps:
        if name in (swap.spouse, swap.other):
            return swap.other if name == swap.spouse else swap.spouse
    return name
