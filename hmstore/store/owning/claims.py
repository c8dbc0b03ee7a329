"""Who has stated which of a session's facts.

An owner's claim repeats the values that it last stated. A stored value that no claim repeats is the user's,
so the user's writes need no record, and neither do the facts of format 1.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple, dataclass, field
from typing import Any

from hmstore.store.commits.draft import Draft
from hmstore.store.storage import fingerprints, layout
from hmstore.store.storage.snapshot import Rows, Snapshot

#: The values of one variable in one session, each under the key of its labels. What is missing has none.
Facts = dict[str, Any]

USER = "user"
_BETWEEN_LABELS = "\t"


def owner_named(kind: str, identity: str) -> str:
    """An owner's name in the store, such as a "catalog" by its path. It gives the path away to nobody."""
    return f"{kind}:{fingerprints.of_text(identity):016x}"


def key_of(labels: Iterable[object]) -> str:
    """A fact's key. That of a person's fact starts with their role."""
    return _BETWEEN_LABELS.join(map(str, labels))


def labels_in(key: str) -> list[str]:
    return key.split(_BETWEEN_LABELS)


@dataclass
class Tally:
    """How many facts a statement has changed."""

    added: int = 0
    changed: int = 0
    withdrawn: int = 0
    #: Those of the changed ones that were the user's.
    covered: int = 0
    #: Those of the added events that overlap one of the user's with their person and label.
    doubled: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass
class Ledger:
    """A session's row of `_index/owners`."""

    #: By owner and variable.
    claims: dict[str, dict[str, Facts]] = field(default_factory=dict)
    #: By variable, the user's values that a claim has taken the place of. They return when it goes.
    covered: dict[str, Facts] = field(default_factory=dict)
    #: Whether owners have been recorded from the start. If not, an unclaimed value may be an old catalog's.
    complete: bool = False
    #: The merged store whose groups this session's belongs to; "" for the store's own.
    lab: str = ""

    def claimed(self, name: str) -> Facts:
        """What anyone but the user has stated of a variable."""
        return {key: value for claim in self.claims.values() for key, value in claim.get(name, {}).items()}

    def inherit(self, owner: str, predecessors: Collection[str]) -> None:
        for other in [other for other in self.claims if other in predecessors and other != owner]:
            for name, facts in self.claims.pop(other).items():
                self.claims.setdefault(owner, {}).setdefault(name, {}).update(facts)

    def restate(self, owner: str, name: str, stated: Facts, stored: Facts, tally: Tally) -> Facts:
        """The facts of a variable once an owner has stated these in the place of its earlier ones.

        A statement that is repeated leaves alone what the user has written over it. One that is new or has
        changed takes the fact over. One that is left out takes its value along, if that is still its own.
        """
        own = self.claims.get(owner, {}).get(name, {})
        if own == stated == stored:
            return stored
        result, claimed, covered = dict(stored), self.claimed(name), self.covered.pop(name, {})
        for key in own.keys() - stated.keys():
            beneath = covered.pop(key, None)
            if _same(stored.get(key), own[key]):
                tally.withdrawn += 1
                result[key] = beneath
        for key, value in stated.items():
            if key not in stored:
                result[key] = value
                covered.pop(key, None)
                tally.added += 1
            elif not _same(value, claimed.get(key)):
                is_users = self.complete and not _same(stored[key], claimed.get(key))
                if is_users:
                    covered[key] = stored[key]
                if not _same(value, stored[key]):
                    result[key] = value
                    tally.changed += 1
                    tally.covered += is_users
        self._claim(owner, name, stated)
        self.cover(name, covered)
        return {key: value for key, value in result.items() if value is not None}

    def cover(self, name: str, facts: Facts) -> None:
        self.covered = _filled(self.covered | {name: facts})

    def rename_roles(self, roles: Mapping[str, str]) -> None:
        for by_variable in [self.covered, *self.claims.values()]:
            for name, facts in by_variable.items():
                by_variable[name] = {_with_role(key, roles): value for key, value in facts.items()}

    def _claim(self, owner: str, name: str, stated: Facts) -> None:
        """A fact has one owner at a time."""
        for claim in self.claims.values():
            claim[name] = {key: value for key, value in claim.get(name, {}).items() if key not in stated}
        self.claims.setdefault(owner, {})[name] = stated
        self.claims = _filled({other: _filled(claim) for other, claim in self.claims.items()})


def read(snapshot: Snapshot, rows: Rows | None = None) -> list[Ledger]:
    return [Ledger(**record or {}) for record in snapshot.records(layout.OWNERS, rows)]


def write(draft: Draft, ledgers: Mapping[int, Ledger]) -> None:
    draft.set_records(layout.OWNERS, list(ledgers), [_filled(vars(each)) for each in ledgers.values()])


def _same(one: Any, other: Any) -> bool:
    """A column that holds any text holds its numbers as text too."""
    if isinstance(one, str) == isinstance(other, str):
        return bool(one == other)
    text, number = (one, other) if isinstance(one, str) else (other, one)
    return number is not None and text == f"{number:.15g}"


def _with_role(key: str, roles: Mapping[str, str]) -> str:
    role, *rest = labels_in(key)
    return key_of([roles.get(role, role), *rest])


def _filled(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}
