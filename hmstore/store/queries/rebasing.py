"""A person's own face width and zero, where their frames come from several tracks.

A tracker takes both from a track as a whole, in each file. With two faces in it, they are right for neither.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from hmstore import optics, schema
from hmstore.schema import Array
from hmstore.store.queries import portions
from hmstore.store.queries.portions import Portion
from hmstore.store.storage import layout
from hmstore.store.storage.snapshot import Snapshot
from hmstore.store.storage.swaps import Swaps, may_move

#: A track's width is the median of its sightings, which lies between these quantiles of its frames' widths.
_NEAR_MEDIAN = (0.45, 0.55)


@dataclass
class Face:
    """A person who takes part in a swap."""

    portions: list[Portion]
    #: The track that has most of their frames, and so describes them best.
    track: int
    width: float
    #: By shot's track and file, the factor from its face widths to the person's own.
    scales: dict[tuple[int, int], float] = field(default_factory=dict)
    #: Likewise, the matrix from its zero to the person's own; NaN if that cannot be known.
    turns: dict[tuple[int, int], Array] = field(default_factory=dict)

    def own(self, name: str, portion: Portion, values: Array) -> Array:
        """Some of a portion's frames, as the tracker would have given them for this person."""
        key = portion.track, portion.shot.file
        if name == schema.MOTION.name and key in self.scales:
            return values * self.scales[key]
        if name == schema.POSE.name and key in self.turns:
            return optics.angles(self.turns[key] @ optics.rotations(values))
        return values


def faces_of(snapshot: Snapshot, row: int, swapped: Swaps) -> dict[int, Face]:
    """By their place among all the store's people."""
    plan, tracks = snapshot.layout, _Tracks(snapshot, row, swapped)
    names = {name for mark in swapped.marks for name in (mark.spouse, mark.other)}
    places = {plan.dims["spouse"].labels.index(name): name for name in names}
    return {place: tracks.face(place, tracks.portions_of(name, swapped)) for place, name in places.items()}


class _Tracks:
    """What one session's tracks show of where their faces are, and how large."""

    def __init__(self, snapshot: Snapshot, row: int, swapped: Swaps):
        self.snapshot, self.row, self.plan = snapshot, row, snapshot.layout
        self.length = int(snapshot.cells(layout.N_FRAMES, [row])[0])
        self.unswapped = Swaps([], swapped.shots, swapped.signals)
        self.box, self.pose = self._signal(schema.BOX), self._signal(schema.POSE)
        telling = self.box if np.isfinite(self.box).any() else self._signal(schema.MOTION)
        self.seen = np.asarray(np.isfinite(telling).all(axis=2))
        self.widths, self.fovs = self._fact(schema.FACE_WIDTH), self._fact(schema.FOV)

    def portions_of(self, name: str, swapped: Swaps) -> list[Portion]:
        return portions.of_person(name, swapped, self.plan, self.length)

    def face(self, place: int, own: list[Portion]) -> Face:
        track = self._main_track(place, own)
        face = Face(own, track, float(self.widths[track]))
        if all(portion.track == track for portion in own):
            return face
        files: dict[int, list[Portion]] = {}
        for portion in own:
            if self._count(portion):
                files.setdefault(portion.shot.file, []).append(portion)
        self._rescale(face, list(files.values()))
        for in_file in files.values():
            self._rezero(face, in_file)
        return face

    def _main_track(self, place: int, own: list[Portion]) -> int:
        counts = Counter({place: 0} if any(portion.track == place for portion in own) or not own else {})
        for portion in own:
            counts[portion.track] += self._count(portion) if self.seen.any() else len(portion.frames)
        return counts.most_common(1)[0][0]

    def _rescale(self, face: Face, files: list[list[Portion]]) -> None:
        heights = np.array([own[0].shot.height for own in files])
        widths = np.array([self._own_width(face, own) for own in files]) / heights
        if not (len(files) and (widths > 0).all()):
            return
        usual, widths = optics.shared_widths(widths, [sum(map(self._count, own)) for own in files])
        if np.isfinite(face.width):
            face.width = usual * heights[0]
        for own, width in zip(files, widths * heights, strict=True):
            for portion in own:
                if (unit := self._unit(portion)) > 0:
                    face.scales[portion.track, portion.shot.file] = float(unit / width)

    def _own_width(self, face: Face, own: list[Portion]) -> float:
        """Without a `box`, a track's width is that of the face which it has for most of the time."""
        if not np.isfinite(self.box).any():
            return face.width
        return float(np.median(np.concatenate([self._sizes(p) * self._bias(p) for p in own])))

    def _unit(self, portion: Portion) -> float:
        """The face width in which a portion's `motion` is stored."""
        if portion.shot.width:
            return portion.shot.width
        is_only = len(self.portions_of(portion.shot.spouse, self.unswapped)) == 1
        if is_only and self.widths[portion.track] > 0:
            return float(self.widths[portion.track])
        sizes = self._sizes(self._whole(portion))
        return float(np.median(sizes)) if len(sizes) else np.nan

    def _bias(self, portion: Portion) -> float:
        """The tracker's widths over those that its boxes show."""
        unit, sizes = self._unit(portion), self._sizes(self._whole(portion))
        return float(unit / np.clip(unit, *np.quantile(sizes, _NEAR_MEDIAN)))

    def _sizes(self, portion: Portion) -> Array:
        box = self._of(self.box, portion)
        sizes: Array = (box[:, 2] - box[:, 0]) / schema.BOX_SIDE
        if portion.shot.zero:
            turned = optics.rotations(self._of(self.pose, portion))
            frontal = optics.frontal_widths(sizes, turned)
            sizes = frontal if np.isfinite(frontal).any() else sizes
        return sizes[np.isfinite(sizes)]

    def _rezero(self, face: Face, own: list[Portion]) -> None:
        boxes = np.concatenate([self._of(self.box, portion) for portion in own])
        for portion in own:
            key = portion.track, portion.shot.file
            if portion.shot.zero:
                zero, usual = optics.Zero(*portion.shot.zero), np.median(optics.centres(boxes), axis=0)
                face.turns[key] = zero.lens.between(np.array([zero.x, zero.y]), usual)
            elif self.fovs[portion.track] > 0 and portion.track != face.track:
                face.turns[key] = np.full((3, 3), np.nan)

    def _whole(self, portion: Portion) -> Portion:
        """All of the shot that a portion lies in."""
        shots = self.portions_of(portion.shot.spouse, self.unswapped)
        return next(whole for whole in shots if whole.shot == portion.shot)

    def _count(self, portion: Portion) -> int:
        return len(self._of(self.seen, portion))

    def _of(self, signal: Array, portion: Portion) -> Array:
        """A signal in those of a portion's frames that show the face."""
        frames = slice(portion.frames.start, portion.frames.stop)
        shown: Array = signal[portion.track, frames][self.seen[portion.track, frames]]
        return shown

    def _signal(self, variable: schema.Variable) -> Array:
        channels = len(schema.LABELS[(variable.dims or ())[-1]])
        shape = self.plan.size("spouse"), self.length, channels
        if variable.name not in self.plan.variables:
            return np.full(shape, np.nan, variable.dtype)
        values: Array = self.snapshot.read(variable.name, [self.row], list(map(range, shape)))[0]
        return values

    def _fact(self, variable: schema.Variable) -> Array:
        if not may_move(self.plan, variable.name):
            return np.full(self.plan.size("spouse"), np.nan)
        values: Array = self.snapshot.cells(variable.name, [self.row])[0]
        return values
