"""Which of the faces in a video are people who stay, and in what order."""

from __future__ import annotations

import functools
import itertools
import math
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple

import numpy as np

from hmstore import seating
from hmstore.errors import InputError
from hmstore.schema import Position
from hmstore.seating import Seat
from hmstore.tracking.identity.appearance import OTHER_FACE, SAME_FACE, STRANGER
from hmstore.tracking.identity.individual import Individual
from hmstore.tracking.identity.linking import link
from hmstore.tracking.identity.mirrors import are_mirrored
from hmstore.tracking.identity.runs import Run, Setting, Source
from hmstore.tracking.video import NoFaceError

#: A face that moves less than this within a second, in face widths, is as still as a picture.
STILL = 0.0008
#: So is one that moves less than this share of what the liveliest does, if that is less.
_STILL_SHARE = 0.25
#: A picture before a shaky camera changes by less than this share of how far it shifts.
_FLAT = 0.07
#: Liveliness counts between these, in face widths: everyone has a little, and more does not tell.
_LEAST_LIFE, _FULL_LIFE = 1e-4, 0.004
#: Of a face's seconds, this quantile says how lively it is.
_LIVELY = 0.8
#: A face must be in view for so many seconds if it was surely seen, or else be seen so many times.
_SHORTEST_VISIT, _SIGHTINGS_AS_PROOF = 0.25, 10
#: A person is seen as one at least once in so many seconds, or so many times as often in profile.
_HUMAN_EVERY, _PROFILES_PER_HUMAN = 20, 3
#: The sine of the yaw from which a face is turned so far aside that nobody's is seen as surely a person's.
_PROFILE = 0.5
#: Someone stays who is in view for this share of the longest that anyone is, or for so many seconds in
#: runs of so many or more.
_STAYING, _LONG_STAY, _STEADY = 0.35, 120, 10
#: The shares of the longest stay that will do for someone who is still there at the end, and for a speaker.
_JOINING, _SPEAKING = 0.2, 0.03
#: Either is in view for so many seconds at the least. The end is the video's last so many.
_SHORTEST_STAY, _END = 1.0, 1.0
#: Two faces are two people if they are in view together for this share of the briefer one's time.
_TOGETHER = 0.1
#: Looks alone tell people apart from so many thumbnails of each on.
_THUMBNAILS_AS_PROOF = 4
#: Seats that are so many face widths apart are two, even if they are never taken at once.
APART_IN_TURN = 1.5
#: Within so many, two tracks may be on one head, so it takes their looks to tell two people.
_ONE_SEAT = 1.0

_Face = Individual[Any]


class _Life(NamedTuple):
    """How far a face shifts, and how far it turns or changes, in face widths within a lively second."""

    shift: float
    change: float


class Company(Generic[Source]):
    """The faces of a video."""

    def __init__(self, runs: list[Run[Source]], setting: Setting, expected: int) -> None:
        """Up to the number `expected`, a head that stays counts even if it may be a toy."""
        self.setting = setting
        #: All who may be taking part, the likeliest first: long in view, large and lively.
        self.faces: list[Individual[Source]] = _cast(link(runs, setting))
        staying = _staying(self.faces, setting.time[-1], expected)
        #: Those who stay, in reading order.
        self.staying: list[Individual[Source]] = in_reading_order(staying)

    @functools.cached_property
    def mirrors(self) -> dict[int, int]:
        """For each face that has a mirror image or is one, the other. Both are numbers in reading order."""
        pairs = itertools.combinations(enumerate(self.staying, start=1), 2)
        found = {n: m for (n, one), (m, other) in pairs if are_mirrored(one, other)}
        return found | {m: n for n, m in found.items()}

    @property
    def seats(self) -> list[Seat]:
        """Those who stay, in the pixels of the displayed picture."""
        numbered = enumerate(self.staying, start=1)
        return [
            replace(seat_of(face, self.setting.scale), mirrors=self.mirrors.get(n)) for n, face in numbered
        ]

    def question(self, people: Mapping[str, Position]) -> InputError:
        """The error for names that do not settle who is meant."""
        name, seats = self.setting.path.name, self.seats
        if not seats:
            return NoFaceError(f'No face was found in "{name}". Check that it shows the people.')
        message = f'"{name}" {seating.question([str(seat) for seat in seats], people)}'
        if not self.mirrors:
            message += seating.naming_all(len(seats), people)
        brief = [seat_of(face, self.setting.scale) for face in self.faces if face not in self.staying]
        if brief and len(seats) < seating.least_count(people):
            message += f" A face that does not stay is {brief[0]}."
        return InputError(f"{message} To see them: hmstore faces {shlex.quote(name)} -o faces.png")


def seat_of(face: _Face, scale: float = 1) -> Seat:
    x, y, width = (scale * face.seat).tolist()
    return Seat(x, y, width, face.runs[0].start, face.seconds)


def in_reading_order(faces: list[_Face]) -> list[_Face]:
    """People who have one place in turn come in the order in which they appear."""
    seats: list[Seat] = []
    for face in faces:
        shared = (seat for other, seat in zip(faces, seats, strict=False) if _share_a_place(face, other))
        seats.append(replace(next(shared, seat_of(face)), arrival=face.runs[0].start))
    return [faces[n] for n in seating.reading_order(seats)]


def _share_a_place(one: _Face, other: _Face) -> bool:
    return not _together(one, other) and (bool(one.switches(other)) or not _sit_apart(one, other))


def _sit_apart(one: _Face, other: _Face) -> bool:
    return math.dist(one.seat[:2], other.seat[:2]) >= APART_IN_TURN * max(one.width, other.width)


def _together(one: _Face, other: _Face) -> bool:
    shared = sum(len(frames) for *_, frames in one.shared_frames(other))
    return shared > _TOGETHER * min(sum(len(run.time) for run in face.runs) for face in (one, other))


def _cast(individuals: list[_Face]) -> list[_Face]:
    life = {face: _life(face) for face in individuals if _is_face(face)}
    liveliest = max((max(levels) for levels in life.values()), default=0)
    moving = [face for face in life if max(life[face]) >= min(STILL, _STILL_SHARE * liveliest)]
    seated = [face for face in moving if not face.passing] or moving
    return sorted(seated, key=lambda face: _prominence(face, life[face]), reverse=True)


def _prominence(face: _Face, life: _Life) -> float:
    # A picture before a shaky camera shifts, but it neither turns nor changes.
    liveliness = min(_LEAST_LIFE + life.change, _FULL_LIFE)
    return face.seconds * face.width * liveliness


def _is_face(face: _Face) -> bool:
    if face.sure:
        return face.seconds > _SHORTEST_VISIT
    return sum(run.evidence for run in face.runs) >= _SIGHTINGS_AS_PROOF


def _life(face: _Face) -> _Life:
    return _Life(*np.quantile(np.vstack([np.zeros(2), *(run.life for run in face.runs)]), _LIVELY, axis=0))


def _staying(faces: list[_Face], end: float, expected: int) -> list[_Face]:
    """The likeliest face, and each further one that is someone else and is in view for long enough."""
    staying: list[_Face] = []
    solid = [face for face in faces if not _is_flat(face)] or faces
    longest = max((face.seconds for face in solid), default=0)
    for face in sorted(solid, key=lambda face: not _is_human(face)):
        is_person = _is_human(face) or len(staying) < expected
        if is_person and _stays(face, staying, longest, end) and all(_are_two(face, o) for o in staying):
            staying.append(face)
    return staying


def _is_human(face: _Face) -> bool:
    """Whether a face was often enough seen as a person's, or else is in profile."""
    needed, yaws = max(1, face.seconds / _HUMAN_EVERY), face.yaws
    if sum(run.human for run in face.runs) >= needed:
        return True
    return len(yaws) >= _PROFILES_PER_HUMAN * needed and bool(np.median(abs(yaws)) > _PROFILE)


def _is_flat(face: _Face) -> bool:
    life = _life(face)
    return bool(face.sure) and life.change < min(_FLAT * life.shift, _FULL_LIFE)


def _stays(face: _Face, others: list[_Face], longest: float, end: float) -> bool:
    # In a long video, glimpses of a toy or of someone in a doorway add up to minutes.
    steady = sum(run.seconds for run in face.runs if run.seconds >= _STEADY)
    if face.seconds >= _STAYING * longest or steady >= _LONG_STAY:
        return True
    if face.seconds < _SHORTEST_STAY:
        return False
    if any(face.takes_turns_with(other) for other in others):
        return face.seconds >= _SPEAKING * longest
    return face.runs[-1].end > end - _END and face.runs[-1].seconds >= _JOINING * longest


def _are_two(one: _Face, other: _Face) -> bool:
    """Whether two faces are two people, and not one whose runs could not be linked."""
    if one.takes_turns_with(other):
        return True
    difference = one.appearance.difference(other.appearance)
    if _together(one, other):
        # A track that has slid onto an ear or a hand goes on beside the face, once that is found again.
        in_one_seat = math.dist(one.seat[:2], other.seat[:2]) < _ONE_SEAT * max(one.width, other.width)
        return not in_one_seat or (difference or 0) > SAME_FACE
    if difference is None:
        return _sit_apart(one, other)
    known = min(one.appearance.thumbnails, other.appearance.thumbnails) >= _THUMBNAILS_AS_PROOF
    return (known and difference > STRANGER) or (_sit_apart(one, other) and difference > OTHER_FACE)
