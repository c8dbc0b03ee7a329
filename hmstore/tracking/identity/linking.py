"""Link trails into individuals, by place, size, looks and timing."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.identity.appearance import OTHER_FACE, SAME_FACE, Appearance
from hmstore.tracking.mesh.trail import Trail

#: A trail is compared with at most so many individuals, those seen longest.
_MOST_CANDIDATES = 30
#: The seconds that a trail's last frame lasts.
_FRAME = 0.03
#: A passer-by crosses over so many face widths, at over so many a second, and is mostly this far from the
#: middle of their way.
_CROSSING, _WALKING, _UNSETTLED = 2, 0.25, 0.4
#: How far a seat reaches, in face widths: in the first rounds of linking, and in the last.
_NEAR, _FAR = 1.2, 3.0
#: A cut takes under so many seconds, between runs of over so many.
_CUT, _SHOT = 0.5, 2
#: Someone whose cost is within this of the best is a rival.
_RIVALRY = 0.3
#: Differences in appearance: what is assumed where there is none to go by, and what is beyond doubt.
_UNKNOWN_MISFIT, _CLOSE_FIT = 0.75, 0.4
#: A face is far more like someone from whom it differs so many times less.
_FAR_LIKELIER = 3


@dataclass(frozen=True)
class _Run:
    """A trail's first and last moments, and its places as (x, y, width): first, last and median."""

    trail: Trail
    start: float
    end: float
    first: Array
    last: Array
    seat: Array


def _apart(one: Array, other: Array) -> float:
    """The distance of two places in face widths. Twice the size counts as 1.4."""
    return 2 * math.dist(one[:2], other[:2]) / float(one[2] + other[2]) + 2 * abs(math.log(one[2] / other[2]))


class Individual:
    """Trails that are taken for one face, in the order of time."""

    def __init__(self, trail: Trail) -> None:
        places = np.column_stack([trail.sightings["centre"], trail.sightings["width"]]).astype(float)
        start, end = trail.steps["time"][[0, -1]]
        #: The usual x, y and width of the face.
        self.seat = np.median(places, axis=0)
        self.seconds = float(end - start) + _FRAME
        self.appearance = Appearance()
        self.appearance.merge(trail.appearance)
        self._runs = [_Run(trail, start, end, places[0], places[-1], self.seat)]

    @property
    def width(self) -> float:
        return float(self.seat[2])

    @property
    def trails(self) -> list[Trail]:
        return [run.trail for run in self._runs]

    def absorb(self, other: Individual) -> None:
        for run in other._runs:
            bisect.insort(self._runs, run, key=lambda run: run.start)
        self.seconds += other.seconds
        self.seat = self.seat + (other.seat - self.seat) * other.seconds / self.seconds
        self.appearance.merge(other.appearance)

    @property
    def passing(self) -> bool:
        """Whether the face only crosses the picture, and settles nowhere."""
        centres = np.concatenate([trail.sightings["centre"] for trail in self.trails])
        away = np.hypot(*(centres - np.median(centres, axis=0)).T) / self.width
        crossed = math.dist(self._runs[0].first[:2], self._runs[-1].last[:2]) / self.width
        return bool(crossed > max(_CROSSING, _WALKING * self.seconds) and np.median(away) > _UNSETTLED)

    def joints(self, other: Individual) -> list[tuple[_Run, _Run]] | None:
        """The runs of the two that follow each other, or None if they were ever in view together."""
        pairs = []
        for run in other._runs:
            n = bisect.bisect(self._runs, run.start, key=lambda run: run.start)
            pairs += [(earlier, run) for earlier in self._runs[max(n - 1, 0) : n]]
            pairs += [(run, later) for later in self._runs[n : n + 1]]
        return None if any(earlier.end > later.start for earlier, later in pairs) else pairs


#: The cost of taking the second individual for the first. Below 1 they are linked.
Rule = Callable[[Individual, Individual, list[tuple[_Run, _Run]]], float]


def _by_place(known: Individual, new: Individual, joints: list[tuple[_Run, _Run]], *, reach: float) -> float:
    """In the same seat, or going on from where the other left off, and not of other looks."""
    difference = known.appearance.difference(new.appearance)
    if difference is not None and difference > OTHER_FACE:
        return math.inf
    distance = min(_apart(earlier.last, later.first) + later.start - earlier.end for earlier, later in joints)
    if distance > 1 and new.passing:
        return math.inf
    return min(distance, _apart(known.seat, new.seat)) / reach


def _by_appearance(known: Individual, new: Individual, _: object) -> float:
    difference = known.appearance.difference(new.appearance)
    return math.inf if difference is None else difference / SAME_FACE


def _by_succession(_known: Individual, _new: Individual, joints: list[tuple[_Run, _Run]]) -> float:
    """In the other's seat from one moment to the next, for good: a cut, after which looks may differ."""
    cuts = [
        min(_apart(earlier.seat, later.seat), _apart(earlier.last, later.first))
        for earlier, later in joints
        if later.start - earlier.end < _CUT and min(run.end - run.start for run in (earlier, later)) > _SHOT
    ]
    return min(cuts, default=math.inf)


def link(trails: list[Trail]) -> list[Individual]:
    """The individuals that the trails show, by the surest rules first. The one seen longest comes first."""
    near, far = (functools.partial(_by_place, reach=reach) for reach in (_NEAR, _FAR))
    individuals = [Individual(trail) for trail in trails]
    for rule in near, near, _by_appearance, _by_succession, far, far:
        individuals = _merge(individuals, rule)
    return _longest_first(individuals)


def _longest_first(individuals: list[Individual]) -> list[Individual]:
    return sorted(individuals, key=lambda individual: -individual.seconds)


def _merge(individuals: list[Individual], rule: Rule) -> list[Individual]:
    kept: list[Individual] = []
    ordered = _longest_first(individuals)
    for new in ordered:
        options = [
            (rule(known, new, joints), known)
            for known in kept[:_MOST_CANDIDATES]
            if (joints := known.joints(new))
        ]
        cost, best = min(options, key=lambda option: option[0], default=(math.inf, new))
        # If someone else fits nearly as well, whose it is cannot be told.
        rivals = (known for other, known in options if other < cost + _RIVALRY and known is not best)
        if cost < 1 and all(best.joints(rival) for rival in rivals) and not _likelier(ordered, best, new):
            best.absorb(new)
        else:
            kept.append(new)
    return kept


def _likelier(individuals: list[Individual], best: Individual, new: Individual) -> bool:
    """Whether the new face looks far more like someone who cannot be the best fit."""
    misfit = best.appearance.difference(new.appearance)
    misfit = _UNKNOWN_MISFIT if misfit is None else misfit
    if misfit < _CLOSE_FIT:
        return False
    others = (one for one in individuals[:_MOST_CANDIDATES] if one.joints(new) and not one.joints(best))
    return any(
        (other.appearance.difference(new.appearance) or math.inf) < misfit / _FAR_LIKELIER
        for other in others
        if other is not best
    )
