"""The column that is compared: everyone's value, and the pairs of its values."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hmstore.analyses import cohort
from hmstore.analyses.checks import RecordingChecks, check_recording
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.prediction.outcome import Outcome, of_people
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.stats.tidy import levels_of
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store import Store

#: With more values than this, the pairs are too many to read.
MAX_VALUES = 6


@dataclass(frozen=True)
class Column:
    name: str
    #: The value of each person who has one.
    labels: pd.Series
    #: The values, in order.
    levels: list[Any]
    #: Whether everyone in a session has the same value, so that a row is a session.
    of_sessions: bool

    @classmethod
    def of(cls, store: Store, name: str) -> Self:
        labels = cohort.outcome(store, name).dropna().sort_index().rename(name)
        levels = levels_of(labels)
        if len(levels) < 2:
            raise CannotRunError(f"`{name}` has fewer than two values here, so there is nothing to compare.")
        if len(levels) > MAX_VALUES:
            raise InputError(
                f"`{name}` has {len(levels)} values. Choose two, or up to {MAX_VALUES}, as in "
                f"store.select({name}={levels[:2]}). For a scale, use hm.analyses.association."
            )
        return cls(name, labels, levels, bool((labels.groupby("session").nunique() == 1).all()))

    @property
    def has_several_pairs(self) -> bool:
        return len(self.levels) > 2

    def among(self, people: Cohort) -> Cohort:
        """Those of a cohort who have a value."""
        return people.without(people.everyone.index.difference(self.labels.index), f"no `{self.name}`")

    def pairs(self, people: Cohort) -> tuple[list["Pair"], list[str]]:
        """The pairs of values that occur in enough groups for a test, and what stands in the others' way."""
        try:
            groups = people.groups()
        except CannotRunError as error:
            return [], [error.reason]
        pairs, obstacles = [], []
        for levels in itertools.combinations(self.levels, 2):
            pair = Pair(self, levels, self.labels[self.labels.isin(levels)], groups)
            try:
                pair.outcome(pair.labels.index)
                pairs.append(pair)
            except NotEnoughDataError as error:
                obstacles.append(str(error))
        return pairs, obstacles


@dataclass(frozen=True)
class Pair:
    column: Column
    levels: tuple[Any, Any]
    #: The value of each person who has either.
    labels: pd.Series
    groups: pd.Series

    @property
    def contrast(self) -> str:
        return f"{self.levels[1]} - {self.levels[0]}"

    def outcome(self, people: pd.Index) -> tuple[Outcome, pd.Index]:
        """The outcome of those of these people who have a value, and the labels of its rows."""
        labels = self.labels[self.labels.index.isin(people)]
        sides = np.where(labels == self.levels[1], 1.0, -1.0)
        groups = self.groups[labels.index.get_level_values("session")].to_numpy()
        rows = pd.DataFrame({"side": sides, "group": groups}, labels.index)
        outcome, units = of_people(rows, by_session=self.column.of_sessions)
        try:
            outcome.check(self.levels)
        except NotEnoughDataError as error:
            raise NotEnoughDataError(f"Too few groups to test `{self.column.name}`: {error}.") from None
        return outcome, units

    def check_recording(self, people: Cohort) -> RecordingChecks:
        which = f" ({self.levels[0]} or {self.levels[1]})" if self.column.has_several_pairs else ""
        return check_recording(people, self.labels.rename(self.column.name + which))
