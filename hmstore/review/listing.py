"""The review's list of sessions, with those first that most need a look."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

import numpy as np

from hmstore.analyses import screening
from hmstore.errors import InputError
from hmstore.review import page
from hmstore.store import Store

_LISTED = 3
#: The kinds of mark that change what screening finds.
_CORRECTIONS = ("rejected", "swapped")
#: With more of someone's frames lost, a session needs a look even if no gap is long enough for a doubt.
_FEW_LOST = 0.1

#: The track and the corrections that a session is screened with.
_State = tuple[str, list[dict[str, Any]]]


class _Stage(IntEnum):
    OPEN = auto()
    #: It has been corrected, and no doubt is left. A flag of its recording, which no mark can lift, may be.
    SETTLED = auto()
    REVIEWED = auto()
    REJECTED = auto()


@dataclass(frozen=True)
class _Screened:
    state: _State
    stage: _Stage
    rank: tuple[float, ...]
    entry: dict[str, Any]


class Listing:
    """All of a store's sessions, those named, or so many of the worst.

    A session is screened again only when its track or its corrections have changed.
    """

    def __init__(self, store: Store, *, sessions: Sequence[str] | None = None, worst: int | None = None):
        if worst is not None and worst < 1:
            raise InputError(f"worst is the number of sessions to review, 1 or more, not {worst}.")
        self._named = None if sessions is None else set(store.select(session=sessions).sessions)
        self._worst = worst
        self._screened: dict[str, _Screened] = {}
        screening.signals(screening.recorded(store if sessions is None else store.select(session=sessions)))

    def sessions(self, store: Store) -> list[str]:
        recorded = screening.recorded(store).sessions
        return [name for name in recorded if self._named is None or name in self._named]

    def entries(self, store: Store) -> list[dict[str, Any]]:
        """What the page lists of a pinned store. The worst are chosen once, so that a batch stays whole."""
        names = self.sessions(store)
        marks = page.marks(store, names)
        self._update(store, names, marks)
        stages = {name: self._screened[name].stage for name in names}
        for name in names:
            if any(mark["kind"] == "reviewed" for mark in marks[name]):
                stages[name] = max(stages[name], _Stage.REVIEWED)
        names.sort(key=lambda name: (stages[name], self._screened[name].rank))
        if self._worst is not None:
            # With nothing left to do, a page that shows so is better than an empty one.
            names = ([name for name in names if stages[name] < _Stage.REVIEWED] or names)[: self._worst]
            self._named, self._worst = set(names), None
        return [self._screened[name].entry for name in names]

    def _update(self, store: Store, names: list[str], marks: page.Marks) -> None:
        tracks = store.track_keys()
        states = {n: (tracks[n], [mark for mark in marks[n] if mark["kind"] in _CORRECTIONS]) for n in names}
        due = [n for n in names if n not in self._screened or self._screened[n].state != states[n]]
        if due:
            self._screen(store.select(session=due), states)

    def _screen(self, store: Store, states: dict[str, _State]) -> None:
        quality, spouses = screening.screen(store), store.spouses
        doubts = quality.doubts["session"].value_counts().to_dict()
        people: dict[str, list[Any]] = {}
        for row in quality.join(quality.ranking).itertuples():
            people.setdefault(row.session, []).append(row)
        for name, rows in people.items():
            entry = {"name": name, "data": page.session_file(name), "track": states[name][0]}
            entry |= _summary(rows, spouses) | {"doubts": doubts.get(name, 0)}
            stage = _stage(rows, is_settled=bool(states[name][1]) and name not in doubts)
            rank = -np.nan_to_num([rows[0].concern, rows[0].jumps, rows[0].noise])
            self._screened[name] = _Screened(states[name], stage, tuple(rank), entry)


def _stage(people: list[Any], *, is_settled: bool) -> _Stage:
    lost = [person.lost for person in people if person.excluded < 1]
    if not lost:
        return _Stage.REJECTED
    return _Stage.SETTLED if is_settled and max(lost) <= _FEW_LOST else _Stage.OPEN


def _summary(people: list[Any], spouses: list[str]) -> dict[str, Any]:
    people = sorted(people, key=lambda person: spouses.index(person.spouse))
    flags = dict.fromkeys(flag for person in people for flag in person.flags.split(", ") if flag)
    return {"coverage": _coverage(people), "flags": ", ".join(flags)}


def _coverage(people: list[Any]) -> str:
    """Each person's share of tracked frames, or the range of those if a line would not hold them."""
    shares = [int(100 * person.coverage + 1e-6) for person in people]
    if len(shares) <= _LISTED:
        return ", ".join(f"{person.spouse} {share}%" for person, share in zip(people, shares, strict=True))
    spread = f"{min(shares)} to {max(shares)}" if min(shares) < max(shares) else shares[0]
    return f"{len(shares)} people, {spread}%"
