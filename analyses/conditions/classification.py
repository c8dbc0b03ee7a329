"""Whether motion types tell a column's values apart, one pair of them at a time."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from hmstore import parallel
from hmstore.analyses import type_names
from hmstore.analyses.checks import RecordingChecks
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.conditions.column import Column, Pair
from hmstore.analyses.conditions.movement import MotionTypes, Movement
from hmstore.analyses.prediction import classifiers, clusters, evidence, features, validation
from hmstore.analyses.prediction.nuisance import beside_raw, stacked
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.analyses.prediction.vectors import Vectors
from hmstore.analyses.sources import superseded_notes
from hmstore.errors import NotEnoughDataError
from hmstore.ops import Codebook
from hmstore.schema import Array

_ACCURACY = ["variable", "n", "groups", "accuracy", "ci_low", "ci_high", "permutations", "p"]


@dataclass(frozen=True, kw_only=True)
class Testing:
    """How a column is classified."""

    classifier: Any
    permutations: int
    seed: int
    #: The number of accuracies that Holm's correction runs over.
    tests: int


@dataclass(frozen=True, kw_only=True)
class Classification:
    """By default that of a column of which no pair could be classified."""

    obstacles: list[str]
    #: None if no motion types were looked for.
    cohort: Cohort | None = None
    people: frozenset[tuple[str, str]] = frozenset()
    accuracy: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_ACCURACY))
    clusters: pd.DataFrame = field(default_factory=pd.DataFrame)
    codebook: Codebook | None = None
    #: Whether any result could have been significant.
    can_pass: bool = False
    checks: list[RecordingChecks] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)


def classify(movement: Movement, pairs: list[Pair], extra: list[str], testing: Testing) -> Classification:
    extras = features.extras(movement.store, extra)
    if not pairs:
        return Classification(obstacles=[])
    try:
        types = movement.types
    except NotEnoughDataError as error:
        return Classification(obstacles=[str(error)])
    column = pairs[0].column
    cohort = column.among(types.cohort)
    obstacles = {pair.contrast: text for pair in pairs if (text := _obstacle(pair, cohort))}
    tasks = [
        _Task.of(pair, types, extras, pair.check_recording(cohort), testing)
        for pair in pairs
        if pair.contrast not in obstacles
    ]
    if not tasks:
        return Classification(obstacles=list(obstacles.values()), cohort=cohort)
    people = frozenset(person for task in tasks for person in task.people)
    unused = {person for pair in pairs for person in pair.labels.index} - people
    accuracy, described = (
        _by_contrast(dict(zip((task.pair.contrast for task in tasks), tables, strict=True)), column)
        for tables in zip(*parallel.run(_Task.run, tasks), strict=True)
    )
    return Classification(
        obstacles=list(obstacles.values()),
        cohort=cohort.without(unused, "no partner to compare with"),
        people=people,
        accuracy=accuracy,
        clusters=type_names.added(described, types.codebook, type_names.given(movement.store)),
        codebook=types.codebook,
        can_pass=any(
            validation.can_pass(task.outcome, testing.tests, testing.permutations, testing.classifier)
            for task in tasks
        ),
        checks=[task.checks for task in tasks],
        notes=types.notes + superseded_notes(movement.store, extra),
        methods=[types.methods, *_methods(column, extra, testing)],
    )


def _obstacle(pair: Pair, cohort: Cohort) -> str:
    """Why too few are left of a pair that had enough groups, if they are."""
    if not pair.labels.index.isin(cohort.people).any():
        return f"Nobody is left to find motion types in. {features.why_few(cohort)}"
    try:
        pair.outcome(cohort.people)
    except NotEnoughDataError as error:
        return f"{error} {features.why_few(cohort)}"
    return ""


@dataclass(frozen=True)
class _Task:
    """One pair's outcome, and the tables in the order of its rows."""

    pair: Pair
    testing: Testing
    checks: RecordingChecks
    people: pd.Index
    outcome: Outcome
    vectors: Vectors
    described: pd.DataFrame
    covariates: Array | None

    @classmethod
    def of(
        cls, pair: Pair, types: MotionTypes, extras: pd.DataFrame, checks: RecordingChecks, testing: Testing
    ) -> Self:
        people, of_sessions = pair.labels.index.intersection(types.cohort.people), pair.column.of_sessions
        outcome, units = pair.outcome(people)
        classifiers.check(testing.classifier, (testing.permutations + 1) * outcome.folds * testing.tests)

        def rows(table: pd.DataFrame) -> pd.DataFrame:
            own = table.reindex(people)
            return (own.unstack("spouse") if of_sessions else own).reindex(units)

        vectors = Vectors.of_shares(rows(types.shares))
        if len(extras.columns):
            vectors = vectors.beside(Vectors.of_extras(rows(extras)))
        covariates = rows(checks.covariates).fillna(0).to_numpy() if checks.adjusted_for else None
        used = people if of_sessions else units
        return cls(pair, testing, checks, used, outcome, vectors, rows(types.described), covariates)

    def run(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Its rows of `accuracy` and of `clusters`."""
        outcome, options = self.outcome, vars(self.testing)
        row = {"variable": self.pair.column.name, "n": len(outcome.values), "groups": outcome.folds}
        row |= evidence.weigh(self.vectors, outcome, covariates=self.covariates, **options).row("accuracy")
        if self.checks.adjusted_for:
            raw = evidence.weigh(self.vectors, outcome, **options).row("accuracy")
            row = beside_raw(row, raw, "accuracy", self.checks.adjusted_for)
        tests = clusters.cluster_tests(
            self.described, outcome, self.pair.levels, seed=self.testing.seed, covariates=self.covariates
        )
        return pd.DataFrame([row]), tests.drop(columns=["F", "p_paper"])


def _by_contrast(tables: dict[str, pd.DataFrame], column: Column) -> pd.DataFrame:
    table = stacked(own.assign(contrast=contrast) for contrast, own in tables.items())
    contrasts = table.pop("contrast")
    if column.has_several_pairs:
        table.insert(0, "contrast", contrasts)
    return table


def _methods(column: Column, extra: list[str], testing: Testing) -> list[str]:
    joined = "".join(f" and `{name}`" for name in extra)
    pairs = ", one pair of values at a time," if column.has_several_pairs else ""
    sentences = [
        f"Each {'session' if column.of_sessions else 'person'}'s `{column.name}` was predicted{pairs} by "
        f"{classifiers.describe(testing.classifier, evidence.ALPHA)} from the standardised "
        f"shares{joined}. Balanced accuracy came from leaving out each group in turn."
    ]
    if testing.permutations:
        sentences.append(evidence.methods(testing.permutations))
        sentences += ["Holm's correction ran over the pairs."] if pairs else []
    return [*sentences, clusters.METHODS]
