"""The review's list of sessions, with those first that most need a look."""

from collections.abc import Sequence
from typing import Any

from hmstore.analyses import screening
from hmstore.errors import InputError
from hmstore.review import page
from hmstore.store import Store

_LISTED = 3
#: The kinds of mark that change what screening finds.
_CORRECTIONS = ("rejected", "swapped")


class Listing:
    """All of a store's sessions, those named, or so many of the worst. A session is screened again only
    when its track or its corrections have changed."""

    def __init__(self, store: Store, *, sessions: Sequence[str] | None = None, worst: int | None = None):
        if worst is not None and worst < 1:
            raise InputError(f"worst is the number of sessions to review, 1 or more, not {worst}.")
        screening.signals(store)
        self._named = None if sessions is None else set(store.select(session=sessions).sessions)
        self._worst = worst
        self._screened: dict[str, tuple[Any, tuple[float, ...], dict[str, Any]]] = {}

    def sessions(self, store: Store) -> list[str]:
        return [name for name in store.sessions if self._named is None or name in self._named]

    def entries(self, store: Store) -> list[dict[str, Any]]:
        """What the page lists of a pinned store. The worst are chosen once, so that a batch stays whole."""
        names = self.sessions(store)
        marks = page.marks(store, names)
        self._screen(store, names, marks)
        finished = {name for name in names if self._is_finished(name, marks[name])}
        names.sort(key=lambda name: (name in finished, self._screened[name][1]))
        if self._worst is not None:
            # With nothing left to do, the finished sessions are better than an empty page.
            names = ([name for name in names if name not in finished] or names)[: self._worst]
            self._named, self._worst = set(names), None
        return [self._screened[name][2] for name in names]

    def _is_finished(self, name: str, marks: list[dict[str, Any]]) -> bool:
        return self._screened[name][1] == _NOTHING_LEFT or any(mark["kind"] == "reviewed" for mark in marks)

    def _screen(self, store: Store, names: list[str], marks: page.Marks) -> None:
        tracks = store.track_keys()
        states = {n: (tracks[n], [mark for mark in marks[n] if mark["kind"] in _CORRECTIONS]) for n in names}
        due = [
            name for name in names if name not in self._screened or self._screened[name][0] != states[name]
        ]
        if not due:
            return
        quality = screening.screen(store.select(session=due))
        doubts = quality.doubts["session"].value_counts().to_dict()
        people: dict[str, list[Any]] = {}
        for row in quality.assign(concern=quality.concern).itertuples():
            people.setdefault(row.session, []).append(row)
        for name, rows in people.items():
            entry = {"name": name, "data": page.session_file(name), "track": tracks[name]}
            entry |= _summary(rows, store.spouses) | {"doubts": doubts.get(name, 0)}
            self._screened[name] = states[name], _rank(rows[0]), entry


_NOTHING_LEFT = (float("inf"),)


def _rank(worst: Any) -> tuple[float, ...]:
    if worst.excluded == 1:
        return _NOTHING_LEFT
    return -worst.concern, -worst.jumps, -worst.noise if worst.noise > 0 else 0


def _summary(people: list[Any], spouses: list[str]) -> dict[str, Any]:
    people = sorted(people, key=lambda person: spouses.index(person.spouse))
    flags = dict.fromkeys(flag for person in people for flag in person.flags.split(", ") if flag)
    return {"coverage": _coverage([person.coverage for person in people]), "flags": ", ".join(flags)}


def _coverage(coverages: list[float]) -> str:
    """Each person's share of tracked frames, or the range of those if a line would not hold them."""
    shares = [int(100 * coverage + 1e-6) for coverage in coverages]
    if len(shares) <= _LISTED:
        return " / ".join(f"{share}%" for share in shares)
    spread = f"{min(shares)} to {max(shares)}" if min(shares) < max(shares) else shares[0]
    return f"{len(shares)} people, {spread}%"
