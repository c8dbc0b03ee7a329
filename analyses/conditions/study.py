"""Whether movement differs between the two values of a variable."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hmstore import ops, schema
from hmstore.analyses import grouping
from hmstore.analyses.conditions.result import Comparison
from hmstore.analyses.confounds import source_confounds, superseded_notes, version_notes
from hmstore.analyses.coverage import MIN_COVERAGE, usable
from hmstore.analyses.prediction import features, validation
from hmstore.analyses.prediction.clusters import cluster_tests
from hmstore.analyses.prediction.outcome import Outcome, of_people
from hmstore.analyses.stats.clustered import association
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.tidy import levels_of, listed
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError
from hmstore.ops import Codebook
from hmstore.store import Store

_ACCURACY = ["variable", "n", "groups", "accuracy", "ci_low", "ci_high", "permutations", "p"]
_MEASURE = ["derivative", "measure", "units"]


def compare(
    store: Store,
    variable: str,
    *,
    group: str = "group",
    signal: str | None = None,
    extra: Sequence[str] = (),
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    min_coverage: float = MIN_COVERAGE,
) -> Comparison:
    """Classify a two-valued column from motion types, and compare RMS between its values.

    Folds and tests respect `group`; with none or too few, there are only means. The stored `cluster` and
    `rms` are used if there are any, unless a `signal` is named to compute both from. `extra` names stored
    variables that join the histograms. `classifier` is any of scikit-learn's; the default is ridge.
    """
    validation.check_permutations(permutations)
    study = _ComparisonSteps(store, variable, signal, min_coverage, seed)
    values, groups = study.rms(), None
    try:
        groups = study.groups(group)
        study.classify(groups, listed(extra), classifier, permutations)
    except NotEnoughDataError as error:
        study.notes.insert(0, str(error))
    return Comparison(
        variable=variable,
        names=study.names,
        accuracy=study.accuracy,
        rms=study.differences(values, groups),
        clusters=study.clusters,
        values=values,
        codebook=study.codebook,
        methods=" ".join(study.methods),
        notes=list(dict.fromkeys(study.notes)),
    )


def two_valued_columns(store: Store, group: str) -> list[str]:
    """The catalog's columns that can be compared."""
    own = store.people().drop(columns=[*schema.VARIABLES, group], errors="ignore")
    return [str(name) for name, column in own.items() if column[column != ""].nunique() == 2]


class _ComparisonSteps:
    """The steps of a comparison. Each adds its sentences to `methods`, and whom it left out to `notes`."""

    def __init__(
        self, store: Store, variable: str, signal: str | None, min_coverage: float, seed: int
    ) -> None:
        self.store, self.variable, self.signal = store, variable, signal
        self.min_coverage, self.seed = min_coverage, seed
        self.labels, self.names, self.notes = _labels(store, variable)
        self.of_sessions = bool((self.labels.groupby("session").nunique() == 1).all())
        outcome = self.labels.groupby("session").first() if self.of_sessions else self.labels
        self.notes += source_confounds(store, outcome) + version_notes(store)
        self.notes += superseded_notes(store, [signal] if signal else [])
        self.methods = [f"People with data in under {min_coverage:.0%} of their frames were left out."]
        self.accuracy, self.clusters = pd.DataFrame(columns=_ACCURACY), pd.DataFrame()
        self.codebook: Codebook | None = None

    def groups(self, group: str) -> pd.Series:
        groups = grouping.groups(self.store, group)
        self._outcome(self._people(self.labels.index, groups))
        return groups

    def rms(self) -> pd.DataFrame:
        """Each usable person's RMS, in long form. `measure` names the angle and, for sessions, the role."""
        rms, source = None, self._source("rms", "pose", "motion", "energy")
        if self.signal is None and "rms" in self.store:
            # The stored values are of whole sessions, which a selection of events refuses to give.
            with contextlib.suppress(InputError):
                rms = self.store["rms"]
                self.notes += superseded_notes(self.store, ["rms"])
        rms = self.store.compute(ops.rms, source) if rms is None else rms
        covered, notes = usable(self.store, source, min_coverage=self.min_coverage)
        self.notes += notes
        axes = ""
        if ops.axes_of(rms):
            axes = ", about the head's own axes"
        elif schema.kind_of(self.store[source]) is schema.Kind.ROTATION:
            axes = ", as Euler angles, which depend on where the camera stood"
        self.methods.append(
            f"Each person's RMS displacement, velocity and acceleration came from `{source}`{axes}."
        )
        values = rms.where(covered).transpose("derivative", "spouse", ...).to_series()
        rows = values.dropna().reset_index(name="rms")
        rows = rows.join(self.labels.rename("value"), on=list(schema.PERSON), how="inner")
        if rows.empty:
            raise NotEnoughDataError(
                f"Nobody with a value of `{self.variable}` has enough `{source}` to compare."
            )
        apart = [dim for dim in rms.dims if dim not in (*schema.PERSON, "derivative")]
        if self.of_sessions:
            apart.insert(0, "spouse")
        rows["measure"] = [", ".join(labels) or source for labels in rows[apart].to_numpy(str)]
        units = dict(zip(schema.LABELS["derivative"], rms.attrs.get("units", "").split(", "), strict=False))
        rows["units"] = rows["derivative"].map(lambda derivative: units.get(derivative, ""))
        return rows[[*schema.PERSON, "value", *_MEASURE, "rms"]].reset_index(drop=True)

    def differences(self, values: pd.DataFrame, groups: pd.Series | None) -> pd.DataFrame:
        means = values.pivot_table("rms", _MEASURE, "value", sort=False).reindex(columns=self.names)
        table = means.add_prefix("mean_").rename_axis(columns=None).reset_index()
        if groups is None:
            return table
        self.methods.append(
            "RMS was compared by least squares with a random intercept per group, a cluster-robust test "
            "(CR2) and Holm's correction."
        )
        tests = association(
            values.assign(group=values["session"].map(groups)), "rms", variable="value", by=_MEASURE
        )
        tests = tests[
            [*_MEASURE, "contrast", "n", "groups", "estimate", "ci_low", "ci_high", "effect_size", "p"]
        ]
        return table.merge(tests.assign(p_holm=holm(tests["p"])), on=_MEASURE)

    def classify(self, groups: pd.Series, extra: list[str], classifier: Any, permutations: int) -> None:
        shares = self._shares()
        people = self._people(shares.index, groups)
        outcome, units = self._outcome(people)
        further = features.extras(self.store, extra).loc[people.index]
        self.notes += superseded_notes(self.store, extra)
        if self.of_sessions:
            shares, further = (part.unstack("spouse") for part in (shares.loc[people.index], further))
        shares, folds = shares.loc[units], len(outcome.edges) - 1
        validation.check_classifier(classifier, 1, folds, permutations)
        vectors = np.hstack([shares, further.reindex(units)]).astype(float)
        found = validation.validate(
            [vectors], outcome, permutations=permutations, seed=self.seed, classifier=classifier
        )
        estimate = [found.score, found.low, found.high, found.permutations, found.p]
        self.accuracy = pd.DataFrame([[self.variable, len(units), folds, *estimate]], columns=_ACCURACY)
        self.clusters = cluster_tests(shares, outcome, self.names, seed=self.seed).drop(
            columns=["F", "p_paper"]
        )
        joined = "".join(f", and `{name}`" for name in extra)
        test = ""
        if permutations:
            test = f", and its p from {found.permutations:,} permutations that respected groups"
        self.methods.append(
            f"Each {'session' if self.of_sessions else 'person'}'s `{self.variable}` was predicted by "
            f"{validation.describe(classifier)} from the standardised proportions of "
            f"{shares.columns.unique('cluster').size} motion types, found by k-means without labels{joined}. "
            f"Balanced accuracy came from leaving out each of {folds} groups in turn{test}."
        )

    def _shares(self) -> pd.DataFrame:
        """The histogram of each person who is tracked well enough."""
        store, source = self.store, self._source("cluster", "motion", "pose", "energy")
        if self.signal is None and "cluster" in store:
            self.codebook = Codebook(store.model("cluster")) if "cluster" in store.models else None
            size = store["cluster"].attrs.get("clusters") or int(store["cluster"].max()) + 1
            counts = store.compute(ops.histogram, "cluster", clusters=size)
            self.notes += superseded_notes(store, ["cluster"])
        else:
            windowed = features.Windowed(source)
            self.codebook = ops.fit_codebook(windowed.sample(store), seed=self.seed)
            counts = windowed.counts(store, {"own": self.codebook}).isel(codebook=0, drop=True)
        people, notes = features.tracked(store, source, features.windows_in(counts), self.min_coverage)
        self.notes += notes
        return features.table(features.shares(counts), schema.PERSON).loc[people]

    def _source(self, derived: str, *usual: str) -> str:
        """The signal that was asked for, or that a stored variable came from, or else the first usual one."""
        inputs, name = self.store.provenance().set_index("variable")["inputs"], derived
        while name in inputs:
            name = inputs[name][0]
        found = [each for each in (name, *usual) if each in self.store and "frame" in self.store[each].dims]
        if not (self.signal or found):
            raise NotEnoughDataError(
                f"The store has none of {', '.join(usual)}. Name a variable with signal=."
            )
        return self.signal or found[0]

    def _people(self, index: pd.Index, groups: pd.Series) -> pd.DataFrame:
        labels = self.labels[self.labels.index.isin(index)]
        sides = np.where(labels == self.names[1], 1.0, -1.0)
        return pd.DataFrame(
            {"side": sides, "group": groups[labels.index.get_level_values("session")].values}, labels.index
        )

    def _outcome(self, people: pd.DataFrame) -> tuple[Outcome, pd.Index]:
        outcome, units = of_people(people, by_session=self.of_sessions)
        try:
            outcome.check(self.names)
        except NotEnoughDataError as error:
            raise NotEnoughDataError(f"Too few groups to test `{self.variable}`: {error}.") from None
        return outcome, units


def _labels(store: Store, variable: str) -> tuple[pd.Series, tuple[Any, Any], list[str]]:
    """Each person's value, the two values, and a note on who has none."""
    people = store.people().sort_index().assign(spouse=lambda rows: rows.index.get_level_values("spouse"))
    if variable not in people:
        raise UnknownNameError(f"There is no column `{variable}`. Choose from {', '.join(people.columns)}.")
    labels = people[variable][people[variable].notna() & ~people[variable].isin([""])]
    names = levels_of(labels)
    if len(names) < 2:
        raise NotEnoughDataError(
            f"`{variable}` has fewer than two values here, so there is nothing to compare."
        )
    if len(names) > 2:
        raise InputError(
            f"`{variable}` has {len(names)} values. Choose two, as in store.select({variable}={names[:2]})."
        )
    notes = []
    if lacking := len(people) - len(labels):
        notes.append(f"Left out {lacking} of {len(people)} people, who have no `{variable}`.")
    return labels, (names[0], names[1]), notes
