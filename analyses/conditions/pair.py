"""The tests of one pair of a column's values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hmstore import schema
from hmstore.analyses.checks import RecordingChecks
from hmstore.analyses.conditions.movement import MEASURE, MotionTypes
from hmstore.analyses.prediction import classifiers, evidence, validation
from hmstore.analyses.prediction.clusters import cluster_tests
from hmstore.analyses.prediction.nuisance import beside_raw
from hmstore.analyses.prediction.outcome import Outcome, of_people
from hmstore.analyses.prediction.vectors import Vectors
from hmstore.analyses.stats import clustered
from hmstore.errors import NotEnoughDataError

_TEST = ["contrast", "n", "groups", "estimate", "ci_low", "ci_high", "effect_size", "p"]


@dataclass(frozen=True, kw_only=True)
class Testing:
    """How a column is classified."""

    classifier: Any
    permutations: int
    seed: int
    #: The number of accuracies that Holm's correction runs over.
    tests: int


@dataclass(frozen=True)
class Classified:
    accuracy: pd.DataFrame
    clusters: pd.DataFrame
    people: pd.Index
    #: Whether any result could have been significant.
    can_pass: bool


@dataclass(frozen=True)
class Pair:
    names: tuple[Any, Any]
    #: The value of each person who has either, named for the column.
    labels: pd.Series
    groups: pd.Series
    #: Whether everyone in a session has the same value, so that a row is a session.
    of_sessions: bool

    def outcome(self, people: pd.Index) -> tuple[Outcome, pd.Index]:
        """The outcome of those of these people who have a value, and the labels of its rows."""
        labels = self.labels[self.labels.index.isin(people)]
        sides = np.where(labels == self.names[1], 1.0, -1.0)
        groups = self.groups[labels.index.get_level_values("session")].to_numpy()
        rows = pd.DataFrame({"side": sides, "group": groups}, labels.index)
        outcome, units = of_people(rows, by_session=self.of_sessions)
        try:
            outcome.check(self.names)
        except NotEnoughDataError as error:
            raise NotEnoughDataError(f"Too few groups to test `{self.labels.name}`: {error}.") from None
        return outcome, units

    def classify(
        self, types: MotionTypes, extras: pd.DataFrame, checks: RecordingChecks, testing: Testing
    ) -> Classified:
        people = self.labels.index.intersection(types.cohort.people)
        outcome, units = self.outcome(people)
        folds = len(outcome.edges) - 1
        classifiers.check(testing.classifier, (testing.permutations + 1) * folds * testing.tests)

        def rows(table: pd.DataFrame) -> pd.DataFrame:
            own = table.reindex(people)
            return (own.unstack("spouse") if self.of_sessions else own).reindex(units)

        vectors = Vectors.of_shares(rows(types.shares))
        if len(extras.columns):
            vectors = vectors.beside(Vectors.of_extras(rows(extras)))
        covariates = rows(checks.covariates).fillna(0).to_numpy() if checks.adjusted_for else None
        found = evidence.weigh(vectors, outcome, covariates=covariates, **vars(testing))
        row = {"variable": self.labels.name, "n": len(units), "groups": folds} | found.row("accuracy")
        if checks.adjusted_for:
            raw = evidence.weigh(vectors, outcome, **vars(testing)).row("accuracy")
            row = beside_raw(row, raw, "accuracy", checks.adjusted_for)
        clusters = cluster_tests(
            rows(types.described), outcome, self.names, seed=testing.seed, covariates=covariates
        )
        return Classified(
            pd.DataFrame([row]),
            clusters.drop(columns=["F", "p_paper"]),
            people if self.of_sessions else units,
            validation.can_pass(outcome, testing.tests, testing.permutations, testing.classifier),
        )

    def differences(self, values: pd.DataFrame, checks: RecordingChecks) -> pd.DataFrame:
        """The test of each measure in `values`: the second value less the first."""
        values = values[values["value"].isin(self.names)]
        values = values.assign(group=values["session"].map(self.groups))
        held = values.join(checks.covariates, on=list(schema.PERSON))

        def test(covariates: list[str] | None = None) -> pd.DataFrame:
            table = clustered.association(held, "rms", variable="value", covariates=covariates, by=MEASURE)
            return table[[*MEASURE, *_TEST]]

        return clustered.beside_raw(test, checks) if checks.adjusted_for else test()
