"""Notice where a tracker that follows one face has hopped to another person's."""

from dataclasses import dataclass

import numpy as np

from hmstore import seating
from hmstore.schema import Array
from hmstore.seating import Seat

#: In face widths: faces this far apart are at two places, and no head gets further in a second.
_APART, _FASTEST = 1.0, 4.0
#: Places so many widths apart are two people's if the face goes to and fro, and is never seen on its way.
_FAR = 2.0
#: Beyond so many places, the camera or the person roams, and the rarer ones are not looked at.
_MOST_PLACES = 30


@dataclass(frozen=True)
class Visit:
    """One person's place, and which of the rows show them."""

    seat: Seat
    rows: Array


def people(seconds: Array, centre: Array, width: Array) -> list[Visit]:
    """The people in rows of one face each, the most seen first."""
    usual = float(np.median(width))
    centre = centre / usual
    steps = np.hypot(*np.diff(centre, axis=0).T)
    breaks = np.flatnonzero(steps > _APART)
    homes, place = _places(centre, breaks + 1)
    main = int(np.bincount(place).argmax())
    is_abrupt = steps[breaks] > _APART + _FASTEST * np.diff(seconds)[breaks]
    ends = np.sort([place[breaks], place[breaks + 1]], axis=0)
    strangers = []
    for other in set(range(len(homes))) - {main}:
        between = np.equal(ends.T, sorted([main, other])).all(axis=1)
        if is_abrupt[between].any() or (between.sum() > 1 and _keep_apart(centre, place, homes, main, other)):
            strangers.append(other)
    rows = {other: place == other for other in strangers} | {main: ~np.isin(place, strangers)}
    visits = [
        Visit(Seat(homes[n][0] * usual, homes[n][1] * usual, usual, 0, 0), own) for n, own in rows.items()
    ]
    return sorted(visits, key=lambda visit: -visit.rows.sum())


def in_reading_order(visits: list[Visit]) -> list[Visit]:
    return [visits[n] for n in seating.reading_order([visit.seat for visit in visits])]


def _places(centre: Array, starts: Array) -> tuple[list[Array], Array]:
    """The places at which the unbroken runs lie, and each row's. The longest runs found them."""
    runs = np.split(np.arange(len(centre)), starts)
    homes: list[Array] = []
    place = np.empty(len(centre), int)
    for run in sorted(runs, key=len, reverse=True):
        home = np.median(centre[run], axis=0)
        distances = np.hypot(*(np.reshape(homes, (-1, 2)) - home).T)
        if len(homes) < _MOST_PLACES and not (distances < _APART).any():
            place[run] = len(homes)
            homes.append(home)
        else:
            place[run] = distances.argmin()
    return homes, place


def _keep_apart(centre: Array, place: Array, homes: list[Array], one: int, other: int) -> bool:
    midway = (homes[one] + homes[other]) / 2
    nearest = np.hypot(*(centre[np.isin(place, [one, other])] - midway).T).min()
    return bool(np.hypot(*(homes[one] - homes[other])) >= _FAR and nearest > _APART / 2)
