"""All that a store's history knows of the sessions that are to be removed."""

import re
from dataclasses import dataclass, field
from typing import Self

from hmstore.errors import InputError
from hmstore.store.owning.arranging import is_held
from hmstore.store.retention import labels
from hmstore.store.retention.labels import Label
from hmstore.store.retention.lineage import Life, Lineage
from hmstore.store.storage import models
from hmstore.store.storage.snapshot import Snapshot


@dataclass
class Subject:
    lives: list[Life]
    #: Every name that the sessions have had.
    names: set[str]
    #: The labels and the variables that they have had. Those that no other session has go with them.
    labels: set[Label] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, lineage: Lineage, sessions: list[str]) -> Self:
        lives = [life for name in sessions if (life := bearer(lineage, name))]
        lives += _duplicates(lineage, lives)
        subject = cls(lives, {*sessions, *(name for life in lives for name in life.names.values())})
        for life in lives:
            subject._collect(lineage, life)
        return subject

    def names_in(self, version: str) -> list[str]:
        """What a commit calls the sessions that it holds."""
        return sorted({life.names[version] for life in self.lives if version in life.names})

    def is_named_in(self, text: str) -> bool:
        names = "|".join(map(re.escape, self.names))
        return bool(names and re.search(rf"(?<![^\W_])(?:{names})(?![^\W_])", text))

    def voided(self, snapshot: Snapshot) -> tuple[list[str], list[str]]:
        """The models that were trained on the sessions, and the variables that rest on those models."""
        plan = snapshot.layout
        trained = [name for name in plan.models if self.names & trained_on(snapshot, name)]
        labelled = {n for n, spec in plan.variables.items() if spec.recipe and n in trained}
        return trained, [name for name in plan.variables if labelled & plan.ancestors([name])]

    def _collect(self, lineage: Lineage, life: Life) -> None:
        states = set()
        for version, name in life.names.items():
            snapshot = lineage.snapshot(version)
            row, paths = int(snapshot.names.get_loc(name)), snapshot.layout.block_paths()
            snapshot.preload(paths, [row])
            state = repr([(path, snapshot.cells(path, [row]).tolist()) for path in paths])
            if state not in states:
                states.add(state)
                self.labels |= labels.used_by(snapshot, row)
                self.variables |= {n for n in snapshot.layout.variables if is_held(snapshot, n, [row])}


def bearer(lineage: Lineage, name: str) -> Life | None:
    """The session that has a name, or else the last that had it."""
    age = {commit.id: number for number, commit in enumerate(lineage.commits)}
    uses = [(age[v], life) for life in lineage.lives for v, other in life.names.items() if other == name]
    if not uses:
        return None
    _, life = min(uses, key=lambda use: use[0])
    if life.names.get(lineage.tip.id, name) != name:
        raise InputError(f"The session {name!r} is now called {life.latest.name!r}. Remove it by that name.")
    return life


def trained_on(snapshot: Snapshot, model: str) -> set[str]:
    return models.trained_on(models.read(snapshot, model))


def _duplicates(lineage: Lineage, lives: list[Life]) -> list[Life]:
    """Earlier copies of the same people in the same recordings, as a renaming could leave them."""
    others = [life for life in lineage.lives if life not in lives]
    staying = {life.latest.entries for life in others if lineage.tip.id in life.names}
    entries = {life.latest.entries for life in lives} - staying - {""}
    return [life for life in others if life.latest.entries in entries]
