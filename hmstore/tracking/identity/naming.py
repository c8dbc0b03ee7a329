"""Decide which of the faces in a video are the people asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmstore import seating
from hmstore.schema import Position
from hmstore.seating import SIDES
from hmstore.tracking.identity.company import APART_IN_TURN, Company, in_reading_order, seat_of
from hmstore.tracking.identity.individual import Individual
from hmstore.tracking.identity.runs import Source
from hmstore.tracking.video import NoFaceError

#: A face's distance from the middle line, in its widths, within which it is near the line, and on it.
_NEAR_MIDDLE, _ON_MIDDLE = 0.5, 0.2
#: The sine of the yaw from which a face is turned aside.
_ASIDE = 0.4
#: The seats of two people who were seen together are so many face widths apart.
_APART_TOGETHER = 0.5
#: The greatest ratio of partners' sizes: across the picture, and in one half of it.
_SIZES_ACROSS, _SIZES_BESIDE = 3.5, 1.8
#: A face under this share of another's width is in the background, or on a screen. A baby's is over it.
_BACKGROUND = 0.45
#: A partner in the same half is in view for at least this share of the main person's time.
_PRESENT_BESIDE = 0.4

_Face = Individual[Any]
#: The tracker's records of each person's runs. Someone who was never seen has none.
Chosen = dict[str, list[Source]]


def means_everyone(people: Mapping[str, Position]) -> bool:
    """Whether these positions leave no room for further people."""
    return not any(
        seating.is_box(p) or (seating.number_of(p) and not seating.total_of(p)) for p in people.values()
    )


def assign(company: Company[Source], people: Mapping[str, Position]) -> Chosen[Source]:
    """Each person's runs; without `people`, those of everyone who stays. Raises if it is not settled."""
    count = len(company.staying)
    if not count or (means_everyone(people) and count > seating.MOST_PEOPLE):
        raise company.question(people)
    if people:
        faces = _named(company, people)
    elif company.mirrors:
        raise company.question(people)
    else:
        people = seating.unnamed(count)
        faces = dict(zip(people, company.staying, strict=True))
    if not faces:
        seat = seat_of(company.faces[0], company.setting.scale)
        raise NoFaceError(
            f'No face in "{company.setting.path.name}" is clearly at a position given; the main one is '
            f"{seat}. Give a box around it, or no position if the video shows one person."
        )
    return {name: [run.source for run in faces[name].runs] if name in faces else [] for name in people}


def _named(company: Company[Any], people: Mapping[str, Position]) -> dict[str, _Face]:
    """The most exact positions choose first: numbers, then boxes, then sides, then none."""
    chosen = _by_number(company, people)
    for name, position in people.items():
        if seating.is_box(position):
            low, high = np.reshape(np.array(position), (2, 2)) / company.setting.scale
            inside = [
                face for face in company.faces if ((low <= face.seat[:2]) & (face.seat[:2] <= high)).all()
            ]
            chosen |= _main(name, [face for face in inside if face not in chosen.values()], company, people)
    if any(position in SIDES for position in people.values()):
        sides = _sides(company, people, list(chosen.values()))
        chosen |= {name: sides[str(p)] for name, p in people.items() if p in SIDES and p in sides}
    for name, position in people.items():
        if position is None:
            chosen |= _main(
                name, [face for face in company.faces if face not in chosen.values()], company, people
            )
    if len(set(chosen.values())) < len(chosen):
        raise company.question(people)
    return chosen


def _by_number(company: Company[Any], people: Mapping[str, Position]) -> dict[str, _Face]:
    numbers = {name: number for name, p in people.items() if (number := seating.number_of(p))}
    faces = company.staying
    if numbers and len(faces) == 1 and seating.least_count(people) == len(SIDES):
        faces = _with_partner(faces[0], company)
    all_are_people = any(seating.total_of(position) for position in people.values())
    fit = all(seating.place_among(len(faces), people[name]) for name in numbers)
    if not fit or (all_are_people and company.mirrors):
        raise company.question(people)
    return {name: faces[number - 1] for name, number in numbers.items()}


def _main(
    name: str, faces: list[_Face], company: Company[Any], people: Mapping[str, Position]
) -> dict[str, _Face]:
    """The likeliest of some faces, as long as any other that stays is far in the background."""
    staying = _foreground([face for face in faces if face in company.staying], 1)
    if len(staying) > 1:
        raise company.question(people)
    return {name: (staying or faces)[0]} if faces else {}


def _foreground(faces: list[_Face], count: int) -> list[_Face]:
    """The faces, without those that are far in the background of the largest so many."""
    least = min(sorted(face.width for face in faces)[-count:], default=0)
    return [face for face in faces if face.width >= _BACKGROUND * least]


def _sides(company: Company[Any], people: Mapping[str, Position], taken: list[_Face]) -> dict[str, _Face]:
    """Who is left and who is right. A side that cannot be told is left out."""
    pair, width = company.staying, company.setting.size[0]
    if len(pair) > len(SIDES):
        pair = _foreground([face for face in pair if face not in taken], len(SIDES))
    if len(pair) > len(SIDES) or any(company.staying[n - 1] in pair for n in company.mirrors if not taken):
        raise company.question(people)
    if not pair:
        return {}
    main = min(pair, key=company.faces.index)
    if len(company.staying) == 1:
        pair = _with_partner(main, company)
    elif any(_is_bystander(main, other, width) for other in pair):
        pair = [main]
    if len(pair) == len(SIDES):
        return dict(zip(SIDES, in_reading_order(pair), strict=True))
    side = _side_alone(main, width)
    return {side: main} if side else {}


def _with_partner(main: _Face, company: Company[Any]) -> list[_Face]:
    """Someone who alone stays, in order with a partner who is hard to see, if there is one."""
    partners = [face for face in company.faces if _is_partner(main, face, company.setting.size[0])]
    return in_reading_order([main, *partners[:1]])


def _side_alone(face: _Face, width: float) -> str | None:
    """The half that a face is in. One that is on the middle line and turned aside faces the other person."""
    off_middle = (face.seat[0] - width / 2) / face.width
    turned = face.yaws
    if abs(off_middle) < _NEAR_MIDDLE and len(turned) and abs(np.median(turned)) > _ASIDE:
        off_middle = np.median(turned)
    if abs(off_middle) < _ON_MIDDLE:
        return None
    return "left" if off_middle < 0 else "right"


def _is_across(main: _Face, other: _Face, width: float) -> bool:
    """Whether a second face is on the side where the picture leaves room for a partner."""
    x = float(main.seat[0])
    return bool((other.seat[0] - x) * (width / 2 - x) > 0) or abs(x - width / 2) < _NEAR_MIDDLE * main.width


def _is_bystander(main: _Face, other: _Face, width: float) -> bool:
    """Whether a face that stays is in the background: small, beside the main one, and not across from it."""
    if not main.meets(other) or seating.stacked(seat_of(main), seat_of(other)):
        return False
    return main.width > _SIZES_BESIDE * other.width and not _is_across(main, other, width)


def _is_partner(main: _Face, other: _Face, width: float) -> bool:
    """Whether a face that is seen little is the other person, and not a visitor or the same one once more."""
    x, size, other_x, other_size = float(main.seat[0]), main.width, float(other.seat[0]), other.width
    sizes, together = max(size / other_size, other_size / size), main.meets(other)
    nearest = _APART_TOGETHER * min(size, other_size) if together else APART_IN_TURN * max(size, other_size)
    if abs(other_x - x) < nearest:
        return False
    if _is_across(main, other, width) and (together or (x - width / 2) * (other_x - width / 2) < 0):
        return sizes < _SIZES_ACROSS
    return together and sizes < _SIZES_BESIDE and other.seconds > _PRESENT_BESIDE * main.seconds
