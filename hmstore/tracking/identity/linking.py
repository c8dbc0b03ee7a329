"""Link runs into individuals, by place, size, looks and timing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from hmstore.tracking.identity.appearance import OTHER_FACE, SAME_FACE, STRANGER
from hmstore.tracking.identity.individual import Individual, Joint, apart
from hmstore.tracking.identity.runs import Run, Setting, Source

#: A run is compared with at most so many individuals, those seen longest.
_MOST_CANDIDATES = 30
#: How far a seat reaches, in face widths: in the first rounds of linking, and in the last.
_NEAR, _FAR = 1.2, 3.0
#: A shot lasts over so many seconds.
_SHOT = 2
#: Someone whose cost is within this of the best is a rival.
_RIVALRY = 0.3
#: What is assumed of a difference in appearance where there is none to go by.
_UNKNOWN_MISFIT = 0.75
#: A difference that is beyond doubt: as a rule, and across a cut, after which a seat says less.
_CLOSE_FIT, _CLOSE_FIT_AT_CUT = 0.4, 0.25
#: Someone who comes back in the same room may differ so many times more.
_ROOM_ALLOWANCE = 1.25
#: A face is far more like someone from whom it differs so many times less.
_FAR_LIKELIER = 3
#: A face has grown once it has so many times as many runs.
_GROWN = 1.1

_Face = Individual[Any]
_Relation = Callable[[_Face, _Face], bool]
#: The cost of taking the second individual for the first. Below 1 they are linked.
Rule = Callable[[_Face, _Face, list[Joint]], float]


def _by_place(known: _Face, new: _Face, joints: list[Joint], *, reach: float, within: float) -> float:
    """In the same seat, or going on from where the other left off, and of looks `within` a difference."""
    if _misfit(known, new, joints) > within or known.takes_turns_with(new):
        return math.inf
    distance = min(apart(joint.earlier.last, joint.later.first) + joint.gap for joint in joints)
    if distance > 1 and new.passing:
        return math.inf
    return min(distance, apart(known.seat, new.seat)) / reach


def _misfit(known: _Face, new: _Face, joints: list[Joint]) -> float:
    """How unlike two faces are. Where the picture is cut from one person to the next, the room tells too."""
    difference, same_room = known.appearance.difference(new.appearance), known.same_room(new)
    if same_room and not known.switches(new):
        return _UNKNOWN_MISFIT if difference is None else difference / _ROOM_ALLOWANCE
    if any(joint.is_blind for joint in joints):
        return math.inf if difference is None or same_room is False else difference
    if difference is None:
        return _UNKNOWN_MISFIT
    # A single thumbnail may show a hand or a toy.
    is_glimpse = min(known.appearance.thumbnails, new.appearance.thumbnails) == 1
    goes_on = any(joint.is_prompt and not joint.is_cut for joint in joints)
    return min(difference, _UNKNOWN_MISFIT) if is_glimpse and goes_on and not new.passing else difference


def _by_appearance(known: _Face, new: _Face, _: object) -> float:
    difference = known.appearance.difference(new.appearance)
    return math.inf if difference is None else difference / SAME_FACE


def _by_succession(known: _Face, new: _Face, joints: list[Joint]) -> float:
    """In the other's seat from one moment to the next, for good: a new shot, in which looks may differ."""
    is_stranger = (known.appearance.difference(new.appearance) or 0) > STRANGER
    distances = [
        min(apart(joint.earlier.seat, joint.later.seat), apart(joint.earlier.last, joint.later.first))
        for joint in joints
        if joint.is_prompt and not joint.is_blind and min(joint.earlier.seconds, joint.later.seconds) > _SHOT
        if not is_stranger or joint.is_for_everyone
    ]
    return min(distances) if distances and not known.takes_turns_with(new) else math.inf


def link(runs: list[Run[Source]], setting: Setting) -> list[Individual[Source]]:
    """The individuals that the runs show, by the surest rules first. The one seen longest comes first."""
    alike = functools.partial(_by_place, reach=_NEAR, within=_CLOSE_FIT)
    near, far = (functools.partial(_by_place, reach=reach, within=OTHER_FACE) for reach in (_NEAR, _FAR))
    individuals = [Individual(run, setting) for run in runs]
    for rule in alike, near, near, _by_appearance, _by_succession, far, far:
        individuals = _merge(individuals, rule)
    return _longest_first(individuals)


def _longest_first(individuals: list[_Face]) -> list[_Face]:
    return sorted(individuals, key=lambda individual: -individual.seconds)


def _merge(individuals: list[_Face], rule: Rule) -> list[_Face]:
    kept: list[_Face] = []
    ordered = _longest_first(individuals)
    meet, alternate = _remembering(Individual.meets), _remembering(Individual.takes_turns_with)
    for new in ordered:
        options = [
            (rule(known, new, joints), known)
            for known in kept[:_MOST_CANDIDATES]
            if (joints := known.joints(new))
        ]
        cost, best = min(options, key=lambda option: option[0], default=(math.inf, new))
        # If someone else fits nearly as well, whose it is cannot be told.
        rivals = (known for other, known in options if other < cost + _RIVALRY and known is not best)
        is_clear = (not (meet(best, rival) or alternate(best, rival)) for rival in rivals)
        if cost < 1 and all(is_clear) and not _likelier(ordered, best, new, meet):
            best.absorb(new)
        else:
            kept.append(new)
    return kept


def _remembering(relation: _Relation) -> _Relation:
    """A relation that reads all of two faces' runs, asked again only when one of them has grown."""
    answers: dict[tuple[_Face, _Face, int, int], bool] = {}

    def remembered(one: _Face, other: _Face) -> bool:
        key = one, other, int(math.log(len(one.runs), _GROWN)), int(math.log(len(other.runs), _GROWN))
        if key not in answers:
            answers[key] = relation(one, other)
        return answers[key]

    return remembered


def _likelier(individuals: list[_Face], best: _Face, new: _Face, meet: _Relation) -> bool:
    """Whether the new face looks far more like someone who cannot be the best fit."""
    misfit = best.appearance.difference(new.appearance)
    misfit = _UNKNOWN_MISFIT if misfit is None else misfit
    at_cut = any(joint.is_cut for joint in best.joints(new) or [])
    if misfit < (_CLOSE_FIT_AT_CUT if at_cut else _CLOSE_FIT):
        return False
    others = (
        one
        for one in individuals[:_MOST_CANDIDATES]
        if one not in (best, new) and not one.meets(new) and meet(one, best)
    )
    differences = (other.appearance.difference(new.appearance) for other in others)
    return any(other is not None and other < misfit / _FAR_LIKELIER for other in differences)
