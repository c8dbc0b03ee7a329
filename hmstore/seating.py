"""Where people are in a picture: their positions, their order, and what to ask if names do not settle it.

Trackers, readers and catalogs all count people in this one way.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from hmstore.errors import InputError
from hmstore.phrases import joined
from hmstore.schema import Array, Position

#: What a user may give for the people in a file.
People = Mapping[str, Position] | Sequence[str] | None

MOST_PEOPLE = 8
SIDES = ("left", "right")

#: In face widths: the drop from one row of faces to the next, and that beyond which two are in tiles.
_ROW, _TILE = 1.3, 2.0
#: One face is above another if it is less far aside than this share of a face, or of the drop between tiles.
_PLUMB = 0.5
#: A passer-by crosses over so many face widths at over so many a second: at a stroll, and in a glimpse.
_CROSSINGS = ((2, 0.25), (1, 1.5))
#: And is mostly so many face widths from the middle of their way, for each that they must cross.
_UNSETTLED = 0.2
_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")
_ONE_OF = re.compile(r"([1-9]\d*) of ([1-9]\d*)")


@dataclass(frozen=True)
class Seat:
    """A face's usual place and width in pixels, when it is first seen, and for how many seconds in all."""

    x: float
    y: float
    width: float
    arrival: float
    seconds: float
    #: The number of a face that moves as this one's mirror image.
    mirrors: int | None = None

    def __str__(self) -> str:
        since = f" from {self.arrival:.1f} s on" if self.arrival >= 0.5 else ""
        mirror = f", the mirror image of {self.mirrors}" if self.mirrors else ""
        return f"at x={self.x:.0f}, y={self.y:.0f}, in view for {self.seconds:.1f} s{since}{mirror}"


def in_order(names: Sequence[str]) -> dict[str, Position]:
    """The positions of people who are all that a file shows, and are named in reading order."""
    if len(names) > len(SIDES):
        return {name: f"{number} of {len(names)}" for number, name in enumerate(names, start=1)}
    return dict(zip(names, SIDES if len(names) == len(SIDES) else [None], strict=False))


def unnamed(count: int) -> dict[str, Position]:
    """The names and positions of so many people whom nobody named."""
    if count > len(SIDES):
        return in_order([f"person{number}" for number in range(1, count + 1)])
    return in_order(SIDES if count == len(SIDES) else ["solo"])


def number_of(position: Position) -> int | None:
    """The place in reading order that 3 or "3 of 4" gives; None for any other kind of position."""
    if isinstance(position, str):
        parts = _ONE_OF.fullmatch(position)
        return int(parts[1]) if parts and int(parts[1]) <= int(parts[2]) else None
    return int(position) if isinstance(position, Integral) and position > 0 else None


def total_of(position: Position) -> int | None:
    """The number of people that "3 of 4" says there are."""
    parts = _ONE_OF.fullmatch(position) if isinstance(position, str) else None
    return int(parts[2]) if parts else None


def is_box(position: Position) -> bool:
    if not isinstance(position, tuple | list):
        return False
    return len(position) == 4 and all(isinstance(edge, Real) for edge in position)


def least_count(people: Mapping[str, Position]) -> int:
    """How many faces a picture has at the least, if these positions hold."""
    sided = [len(SIDES) for position in people.values() if position in SIDES]
    return max([len(people), *sided, *(total_of(p) or number_of(p) or 0 for p in people.values())])


def place_among(count: int, position: Position) -> int | None:
    """Which of so many in reading order a side or a number means, from 1; None if it cannot be told."""
    if position in SIDES:
        return SIDES.index(position) + 1 if count == len(SIDES) else None
    number = number_of(position)
    return number if number and number <= count and total_of(position) in (None, count) else None


def positions(people: People) -> dict[str, Position]:
    """Each person's position, from positions by name, from names in reading order, or from nobody."""
    if not isinstance(people, Mapping):
        names = [] if people is None else list(people)
        if isinstance(people, Set) or len(set(names)) < len(names):
            raise InputError("Name each person once, in a list in reading order, as in ['wife', 'husband'].")
        people = in_order(names)
    if len(people) > MOST_PEOPLE:
        raise InputError(f"{len(people)} people are named, and a file can give {MOST_PEOPLE}. Name fewer.")
    for name, position in people.items():
        is_side = isinstance(position, str) and position in SIDES
        if not (position is None or is_side or is_box(position) or number_of(position)):
            raise InputError(
                f'The position of "{name}" is {position!r}. Give "left", "right", a number from 1 in reading '
                "order, None, or a box (left, top, right, bottom) in pixels."
            )
        if not isinstance(name, str):
            raise InputError(f'A person is named {name!r}. Give each a name in quotes, such as "wife".')
    return dict(people)


def reading_order(seats: Sequence[Seat]) -> list[int]:
    """The seats' indices: rows from the top, then left to right, then in order of arrival."""
    rows = rows_of(seats)
    return sorted(range(len(seats)), key=lambda n: (rows[n], seats[n].x, seats[n].arrival))


def rows_of(seats: Sequence[Seat]) -> list[int]:
    """Each seat's row. Two people alone share one however their heights differ, unless they are stacked."""
    if len(seats) == len(SIDES) and not stacked(*seats):
        return [0, 0]
    rows = [0] * len(seats)
    for above, below in itertools.pairwise(sorted(range(len(seats)), key=lambda n: seats[n].y)):
        upper, lower = seats[above], seats[below]
        is_new = lower.y - upper.y > _ROW * (upper.width + lower.width) / 2 or stacked(upper, lower)
        rows[below] = rows[above] + int(is_new)
    return rows


def stacked(one: Seat, other: Seat) -> bool:
    """Whether one face is above the other rather than beside it."""
    aside, drop, width = abs(one.x - other.x), abs(one.y - other.y), min(one.width, other.width)
    if drop > _TILE * max(one.width, other.width):
        return aside < _PLUMB * drop
    return aside < _PLUMB * width < drop


def passes(centres: Array, width: float, seconds: float) -> bool:
    """Whether a face with these places, in the order of time, only crosses the picture."""
    crossed = math.dist(centres[0], centres[-1]) / width
    ways = [way for way, speed in _CROSSINGS if crossed > max(way, speed * seconds)]
    if not ways:
        return False
    away = np.hypot(*(centres - np.median(centres, axis=0)).T) / width
    return bool(np.median(away) > _UNSETTLED * min(ways))


def question(faces: Sequence[str], people: Mapping[str, Position]) -> str:
    """What to tell a user whose names do not settle who is meant. It completes a sentence about the file.

    `faces` describes those who stay, in reading order.
    """
    count, names = len(faces), list(people)
    listed = "; ".join(f"face {number} {face}" for number, face in enumerate(faces, start=1))
    number = _WORDS[count] if count < len(_WORDS) else count
    shown = "shows one face that stays" if count == 1 else f"shows {number} faces that stay"
    if count > MOST_PEOPLE:
        doubt = f"and at most {MOST_PEOPLE} people can be taken from one file"
    elif names:
        doubt = f"which does not settle who {joined(names)} {'is' if len(names) == 1 else 'are'}"
    else:
        doubt = "and not all of them are people"
    if count < least_count(people):
        fix = "Name only those who are there, or give each a pixel box as `position` in recordings.csv."
    else:
        fix = (
            "In recordings.csv (session,spouse,file,position), give each person whom you want a row with "
            f"their face's number, 1 to {count}, or a pixel box as `position`."
        )
    return f"{shown}, {doubt}: {listed}. {fix}"


def naming_all(count: int, people: Mapping[str, Position]) -> str:
    """The other answer to a `question`, if there are more faces than names and all of them are people."""
    if not len(people) < count <= MOST_PEOPLE:
        return ""
    example = ",".join(f"name{number}" for number in range(1, count + 1))
    return f" Or name all {count} in that order: --people {example}."
