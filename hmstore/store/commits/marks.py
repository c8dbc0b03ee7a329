"""Keep exclusions on the faces that they were made on, when a new track names the faces otherwise."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import layout

#: For each person of the old track, the people of the new one who are in the same video.
Neighbours = Mapping[str, Sequence[str]]

#: Two boxes are on one face if their centres are within this share of a side: three quarters of a face.
_SAME_FACE = 0.5
#: A mark goes to everyone who has its face in this share of the frames, since a track may change faces.
_SHARE = 0.25


@dataclass(frozen=True)
class Faces:
    """Each person's `box` in one session, with nothing masked."""

    row: int
    boxes: dict[str, Array]

    @classmethod
    def of(cls, draft: Draft, row: int) -> "Faces":
        if schema.BOX.name not in draft.layout.variables:
            return cls(row, {})
        _, *written = draft.written(schema.BOX.name, [row])[0]
        values = draft.read(schema.BOX.name, [row], written)[0]
        return cls(row, dict(zip(draft.layout.dims["spouse"].labels, values, strict=False)))


def marked_faces(draft: Draft, sessions: Sequence[str]) -> list[Faces]:
    """The faces of those sessions that have exclusions."""
    rows = [int(draft.names.get_loc(session)) for session in sessions if session in draft.names]
    marked = zip(rows, draft.records(layout.EXCLUSIONS, rows), strict=True)
    return [Faces.of(draft, row) for row, marks in marked if marks]


def follow(draft: Draft, before: Faces, neighbours: Neighbours) -> None:
    """Give each exclusion to whoever has its face now. One whose face is not found keeps its name."""
    after, fps = Faces.of(draft, before.row), draft.layout.fps
    holders = {
        spouse: _holders(old, {name: after.boxes[name] for name in neighbours[spouse] if name in after.boxes})
        for spouse, old in before.boxes.items()
        if spouse in neighbours
    }
    moved = {}
    for spouse, start, end, reason in draft.records(layout.EXCLUSIONS, [before.row])[0]:
        held = holders.get(spouse, np.array([], dtype=object))
        during = held[max(0, math.floor(start * fps)) : None if end is None else math.ceil(end * fps)]
        # A mark over a gap in either track goes by the whole session.
        for name in _usual(during) or _usual(held) or [spouse]:
            moved[name, start, end] = [name, start, end, reason]
    marks = sorted(moved.values(), key=lambda interval: interval[:2])
    draft.set_records(layout.EXCLUSIONS, [before.row], [marks])


def _holders(old: Array, new: Mapping[str, Array]) -> Array:
    """Per frame, whose new box lies nearest on the old one's face; "" if nobody's does."""
    holders = np.full(len(old), "", dtype=object)
    nearest = _SAME_FACE * (old[:, 2] - old[:, 0])
    for name, boxes in new.items():
        frames = min(len(old), len(boxes))
        shift = boxes[:frames] - old[:frames]
        distance = np.hypot(shift[:, 0] + shift[:, 2], shift[:, 1] + shift[:, 3]) / 2
        closer = np.flatnonzero(distance < nearest[:frames])
        holders[closer], nearest[closer] = name, distance[closer]
    return holders


def _usual(holders: Array) -> list[str]:
    counts = Counter(holders[holders != ""].tolist())
    return [name for name, count in counts.items() if count >= _SHARE * counts.total()]
