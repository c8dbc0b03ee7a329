"""A person's own face width, zero and resting shape, where their frames come from several tracks.

A tracker takes these from a track as a whole, in each file. With two faces in it, they are right for neither.
"""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from hmstore import optics, schema
from hmstore.schema import Array
from hmstore.store.storage.swaps import Shot
from hmstore.store.swapping import edges, widths
from hmstore.store.swapping.portions import Portion
from hmstore.store.swapping.tracks import Tracks

K = TypeVar("K", bound=Hashable)

#: The landmarks by which a face is known again. The mouth may really be different throughout a stretch.
_STEADY = schema.REGIONS != "mouth"
#: In squared face widths. It keeps a map near the identity where too little of the face was seen.
_RIDGE = 0.001


@dataclass
class Face:
    """A person who takes part in a swap, and what makes each shot's values theirs."""

    portions: list[Portion]
    #: The track that has most of their frames, and so describes them best.
    track: int
    width: float
    gaps: list[edges.Gap]
    scales: dict[Shot, float] = field(default_factory=dict)
    #: The matrices before and after a rotation: to their line of sight, and to their head's axes.
    turns: dict[Shot, tuple[Array, Array]] = field(default_factory=dict)
    #: The matrix, and the shift of each landmark.
    maps: dict[Shot, tuple[Array, Array]] = field(default_factory=dict)

    def own(self, name: str, shot: Shot, values: Array) -> Array:
        """Some of a shot's frames, as the tracker would have given them for this person."""
        if name == schema.MOTION.name and shot in self.scales:
            return values * self.scales[shot]
        if name == schema.POSE.name and shot in self.turns:
            sight, axes = self.turns[shot]
            return optics.angles(sight @ optics.rotations(values) @ axes)
        if name == schema.LANDMARKS.name and shot in self.maps:
            matrix, shift = self.maps[shot]
            return np.asarray(values @ matrix + shift)
        return values


def face_of(name: str, tracks: Tracks) -> Face:
    own = tracks.portions_of(name)
    track = _main(tracks, name, own)[0].track
    face = Face(own, track, float(tracks.widths[track]), edges.gaps(own, tracks))
    if any(portion.track != track for portion in own):
        shown = [portion for portion in own if tracks.count([portion])]
        files = list(_grouped(shown, lambda portion: portion.shot.file).values())
        for in_file in files:
            face.turns |= _turns(tracks, name, in_file)
        _rescale(face, tracks, files)
        face.maps = _maps(tracks, name, shown)
    return face


def _grouped(own: list[Portion], key: Callable[[Portion], K]) -> dict[K, list[Portion]]:
    return {each: [p for p in own if key(p) == each] for each in map(key, own)}


def _main(tracks: Tracks, name: str, own: list[Portion]) -> list[Portion]:
    """The portions in the track that shows most of a person. At a tie, that is the one of their name."""
    by_track = _grouped(own, lambda portion: portion.track).values()
    return max(by_track, key=lambda each: (tracks.count(each), each[0].shot.spouse == name))


def _turns(tracks: Tracks, name: str, own: list[Portion]) -> dict[Shot, tuple[Array, Array]]:
    """In one file. Tracks that were corrected for a lens that is not on record cannot be joined."""
    main = _main(tracks, name, own)[0]
    if main.shot.zero is None:
        unknown = np.full((3, 3), np.nan)
        return {p.shot: (unknown, unknown) for p in own if p.track != main.track and tracks.fovs[p.track] > 0}
    usual = optics.Zero(*main.shot.zero).at(np.median(optics.centres(tracks.seen(tracks.box, own)), axis=0))
    return {p.shot: optics.Zero(*p.shot.zero).turns_to(usual) for p in own if p.shot.zero}


def _rescale(face: Face, tracks: Tracks, files: list[list[Portion]]) -> None:
    """Without a `box`, a track's width is that of the face which it has for most of the time."""
    heights = np.array([own[0].shot.height for own in files])
    found = np.array([widths.of_person(tracks, own) if tracks.has_boxes else face.width for own in files])
    if not (files and (found > 0).all()):
        return
    usual, shared = optics.shared_widths(found / heights, [tracks.count(own) for own in files])
    if np.isfinite(face.width):
        face.width = usual * heights[0]
    for own, width in zip(files, shared * heights, strict=True):
        units = {portion.shot: widths.unit(tracks, portion) for portion in own}
        face.scales |= {shot: float(unit / width) for shot, unit in units.items() if unit > 0}


def _maps(tracks: Tracks, name: str, own: list[Portion]) -> dict[Shot, tuple[Array, Array]]:
    """Landmarks are laid over their track's shape. These maps lay them over the main track's."""
    meshed = [portion for portion in own if np.isfinite(tracks.seen(tracks.landmarks, [portion])).any()]
    if not meshed:
        return {}
    main = _main(tracks, name, meshed)
    rest, others = _rest(tracks, main), _grouped([p for p in meshed if p not in main], lambda p: p.shot)
    return {shot: _map(_rest(tracks, each), rest) for shot, each in others.items()}


def _rest(tracks: Tracks, own: list[Portion]) -> Array:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A point may never be in view.
        return np.asarray(np.nanmedian(tracks.seen(tracks.landmarks, own), axis=0))


def _map(shape: Array, rest: Array) -> tuple[Array, Array]:
    """Affine in x and y. Depth is mostly the track's own resting depth, so each point's is shifted."""
    known, apart = _STEADY & np.isfinite(shape + rest).all(axis=1), np.nan_to_num(rest - shape)
    terms = np.column_stack([shape[known], np.ones(known.sum())])
    fit = np.linalg.solve(terms.T @ terms + _RIDGE * np.eye(4), terms.T @ apart[known]) * [1, 1, 0]
    return np.eye(3) + fit[:3], fit[3] + apart * [0, 0, 1]
