"""Tell people apart by where they sit, in tables with several faces to a frame."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hmstore import seating
from hmstore.errors import InputError
from hmstore.schema import Array, Position
from hmstore.seating import SIDES, Seat

#: A file shows two people if this share of its frames with a face have a second one. Each further
#: person takes that share.
PAIR_SHARE, STAY_SHARE = 0.1, 0.25
#: In face widths: the longest step of one face between frames, and how far from a seat its owner goes.
STEP, REACH = 0.5, 1.5
#: Faces within so many widths of a place are one person's. The place is one of about so many faces' homes.
_ONE_SEAT, _SAMPLED_FACES = 0.7, 500
#: Someone stays whose place is taken in this share of the frames with a face, as in a video.
_TAKEN_SHARE = 0.35
#: A face is someone's if it is at most this share as far from their seat as from the next.
_CLEARLY_NEARER = 0.82
#: Seats start from one of about so many frames, and move to the median of their faces so many times.
_SAMPLED_FRAMES, _REFINEMENTS = 40, 3
#: The frame rate that tells a passer-by, for whom it need only be roughly right.
_USUAL_FPS = 30
# Further than any step, so that a search among faces finds those of one frame only.
_FRAME_SPACING = 4.0


def count(frames: Array) -> int:
    """How many people stay, going by the number of faces in these frames."""
    faces = np.unique(frames, return_counts=True)[1]
    if not len(faces) or (faces > 1).mean() < PAIR_SHARE:
        return 1
    return max(len(SIDES), int(np.quantile(faces, 1 - STAY_SHARE, method="higher")))


@dataclass
class Crowd:
    """A table's faces. Each is followed for as long as it moves smoothly, and that whole run has one home:
    its median place. So someone who leans across the middle stays who they are."""

    frames: Array
    home: Array
    #: Whether the face's run stays somewhere, and does not just cross the picture.
    settled: Array
    width: float

    @classmethod
    def of(cls, frames: Array, centre: Array, width: Array) -> "Crowd":
        import pandas as pd

        usual = float(np.median(width))
        order = np.argsort(frames, kind="stable")
        runs = _runs(frames, centre / usual)
        ordered = pd.DataFrame(centre[order]).groupby(runs[order])
        travel = np.hypot(*(ordered.last() - ordered.first()).to_numpy().T)
        passing = []
        for run in np.flatnonzero(travel > usual):
            centres = ordered.get_group(run).to_numpy()
            if seating.passes(centres, usual, len(centres) / _USUAL_FPS):
                passing.append(run)
        settled = ~np.isin(runs, passing)
        return cls(frames, ordered.median().to_numpy()[runs], settled | ~settled.any(), usual)

    @property
    def count(self) -> int:
        return max(count(self.frames[self.settled]), len(self._taken_places))

    @functools.cached_property
    def _taken_places(self) -> list[Array]:
        """The places of three or more who stay, and of whom any two are seen together, if seldom all."""
        frames, home = self.frames[self.settled], self.home[self.settled]
        least = _TAKEN_SHARE * len(np.unique(frames))
        taken: list[tuple[Array, Array]] = []
        while len(frames) >= least:
            sample = home[:: len(home) // _SAMPLED_FACES + 1]
            near = np.linalg.norm(sample[:, None] - sample, axis=-1) < _ONE_SEAT * self.width
            here = np.linalg.norm(home - sample[near.sum(axis=1).argmax()], axis=1) < _ONE_SEAT * self.width
            own = np.unique(frames[here])
            if len(own) < least:
                break
            if all(np.isin(own, other).mean() >= PAIR_SHARE for _, other in taken):
                taken.append((np.median(home[here], axis=0), own))
            frames, home = frames[~here], home[~here]
        return [place for place, _ in taken] if len(taken) > len(SIDES) else []

    def assign(self, people: Mapping[str, Position]) -> list[Array]:
        """For each person, which faces are theirs. Errors complete a sentence about the file."""
        seated = [name for name, p in people.items() if p is not None and not seating.is_box(p)]
        if None in people.values() and len(people) > 1:
            raise InputError("shows several faces. Give each person's `position`: a number or a pixel box.")
        if None in people.values() and self.count > 1:
            raise InputError(f"shows several faces: it {self._question(self._seats(self.count), people)}")
        from_seats = self._from_seats(people, seated) if seated else {}
        distances = np.stack(
            [from_seats[name] if name in seated else self._from_place(p) for name, p in people.items()]
        )
        distances[distances > distances.min(axis=0)] = np.inf
        chosen = []
        for distance in distances:
            order = np.lexsort((distance, self.frames))
            nearest = order[np.unique(self.frames[order], return_index=True)[1]]
            chosen.append(nearest[np.isfinite(distance[nearest])])
        return chosen

    def _from_place(self, box: Position) -> Array:
        """How far each face's home is from a box's middle, or else from the usual place."""
        if box is None:
            return np.asarray(np.linalg.norm(self.home - np.median(self.home, axis=0), axis=1))
        low, high = np.reshape(np.array(box), (2, 2))
        inside = ((self.home >= low) & (self.home <= high)).all(axis=1)
        return np.where(inside, np.linalg.norm(self.home - (low + high) / 2, axis=1), np.inf)

    def _from_seats(self, people: Mapping[str, Position], seated: list[str]) -> dict[str, Array]:
        """How far each face's home is from each person's seat; infinite where it cannot be theirs."""
        sided = any(position in SIDES for position in people.values())
        most = np.unique(self.frames[self.settled], return_counts=True)[1].max()
        if sided and most < len(SIDES):
            raise InputError(
                "never shows two faces at once. Name only the one person, or give each a pixel box as "
                "`position`."
            )
        # A partner who is seldom found still has a seat.
        seats = self._seats(max(self.count, min(seating.least_count(people), len(SIDES), most)))
        numbers = {name: seating.place_among(len(seats), people[name]) or 0 for name in seated}
        if not all(numbers.values()):
            raise InputError(self._question(seats, people))
        distances = self._distances(seats)
        return {name: distances[number - 1] for name, number in numbers.items()}

    def _seats(self, people: int) -> list[Seat]:
        """Those of so many people, in reading order."""
        seldom_all = len(self._taken_places) > count(self.frames[self.settled])
        places = self._taken_places if seldom_all else self._places_when_full(people)
        seats = [Seat(float(x), float(y), self.width, 0, 0) for x, y in places]
        return [seats[n] for n in seating.reading_order(seats)]

    def _places_when_full(self, people: int) -> list[Array]:
        """The median places in the frames that show just so many faces."""
        frames, home = self.frames[self.settled], self.home[self.settled]
        _, frame, faces = np.unique(frames, return_inverse=True, return_counts=True)
        shown = faces[faces >= people].min()
        full = faces[frame] == shown
        home = home[full][np.argsort(frames[full], kind="stable")].reshape(-1, shown, 2)
        # The start is the frame that is most like the others, so that no stray face founds a seat.
        sample = home[:: len(home) // _SAMPLED_FRAMES + 1]
        misfits = np.linalg.norm(sample[:, None, :, None] - sample[None, :, None], axis=-1).min(axis=-1)
        places = sample[misfits.sum(axis=(1, 2)).argmin()]
        for _ in range(_REFINEMENTS):
            nearest = np.linalg.norm(home[:, :, None] - places, axis=-1).argmin(axis=1)
            places = np.median(np.take_along_axis(home, nearest[..., None], axis=1), axis=0)
        return list(places)

    def _distances(self, seats: list[Seat]) -> Array:
        """From each seat to each face; infinite if the face is far off, or as near to another seat."""
        # In a single row, someone who stands up is still in their seat.
        axes = [1, max(seating.rows_of(seats)) > 0]
        places = np.array([(seat.x, seat.y) for seat in seats]) * axes
        distances: Array = np.linalg.norm(places[:, None] - self.home * axes, axis=-1)
        distances[:, ~self.settled] = np.inf
        if len(seats) == 1:
            return distances
        gaps = np.sort(np.linalg.norm(places[:, None] - places, axis=-1), axis=1)[:, 1:2]
        next_nearest = np.partition(distances, 1, axis=0)[1]
        near = distances < np.minimum(
            _CLEARLY_NEARER * next_nearest, np.maximum(REACH * self.width, gaps / 2)
        )
        return np.where(near, distances, np.inf)

    def _question(self, seats: list[Seat], people: Mapping[str, Position]) -> str:
        seen = [len(np.unique(self.frames[np.isfinite(row)])) for row in self._distances(seats)]
        faces = [f"at x={s.x:.4g}, y={s.y:.4g}, in {n:,} frames" for s, n in zip(seats, seen, strict=True)]
        return seating.question(faces, people) + seating.naming_all(len(seats), people)


def _runs(frames: Array, centre: Array) -> Array:
    """For each face, the number of the unbroken run that it is part of."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    points = np.column_stack([frames * _FRAME_SPACING, centre])
    # A face continues one in the frame before only if no other face could be meant, in either direction.
    before = KDTree(points).query(points - [_FRAME_SPACING, 0, 0], k=2, distance_upper_bound=STEP)[1]
    faces = len(frames)
    sure = (before[:, 0] < faces) & (before[:, 1] == faces)
    sure &= np.bincount(before.ravel(), minlength=faces + 1)[before[:, 0]] == 1
    links = coo_array((np.ones(sure.sum()), (np.flatnonzero(sure), before[sure, 0])), shape=(faces, faces))
    return np.asarray(connected_components(links, directed=False)[1])
