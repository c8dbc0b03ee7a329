"""Whether movement differs between the values of a column."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from hmstore import schema
from hmstore.analyses import checks, cohort, counting, wording
from hmstore.analyses.checks import RecordingChecks, check_recording
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort
from hmstore.analyses.conditions.movement import MEASURE, Amplitudes, Movement
from hmstore.analyses.conditions.pair import Classified, Pair, Testing
from hmstore.analyses.conditions.result import Comparison
from hmstore.analyses.prediction import classifiers, clusters, evidence, features, validation
from hmstore.analyses.prediction.nuisance import stacked
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.sources import superseded_notes
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.tidy import levels_of, listed
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store import Store

#: With more values than this, the pairs are too many to read.
MAX_VALUES = 6

_ACCURACY = ["variable", "n", "groups", "accuracy", "ci_low", "ci_high", "permutations", "p"]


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
    """Classify a column from motion types, and compare RMS between its values: each pair, of up to six.

    Folds and tests respect `group`; with none or too few, there are only means. The stored `rms` and a
    `cluster` that you applied are used, unless a `signal` is named to compute both from. `extra` names stored
    variables or detected events that join the motion types. The rates of stored gestures and blinks are
    compared too. `classifier` is any of scikit-learn's; the default is ridge.
    """
    validation.check_permutations(permutations)
    movement = Movement(_pinned(store), signal, group, min_coverage, seed)
    testing = Testing(classifier=classifier, permutations=permutations, seed=seed, tests=1)
    return _ComparisonSteps(movement, variable, listed(extra), testing).run()


def _pinned(store: Store) -> Store:
    """Where nobody can renew an outdated `rms` or `cluster`, they are computed here."""
    return store.select() if store.writable else store.without_outdated()


def compare_columns(
    store: Store,
    variables: Sequence[str],
    *,
    group: str = "group",
    signal: str | None = None,
    extra: Sequence[str] = (),
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    min_coverage: float = MIN_COVERAGE,
) -> tuple[list[Comparison], dict[str, NotEnoughDataError]]:
    """`compare` for columns that nobody chose beforehand, and the reason for each that cannot be compared.

    The movement is measured once. Every `p_holm` is corrected across the columns, and the findings are
    called exploratory.
    """
    validation.check_permutations(permutations)
    movement = Movement(_pinned(store), signal, group, min_coverage, seed)
    testing = Testing(classifier=classifier, permutations=permutations, seed=seed, tests=len(variables))
    results, skipped = [], {}
    for variable in variables:
        try:
            results.append(_ComparisonSteps(movement, variable, listed(extra), testing).run())
        except NotEnoughDataError as error:
            skipped[variable] = error
    for name in ("accuracy", "rms", "rates", "clusters"):
        _correct_together([getattr(result, name) for result in results])
    return [result.explored_among(len(results)) for result in results], skipped


def two_valued_columns(store: Store, group: str) -> list[str]:
    """The catalog's columns that can be compared."""
    return [str(name) for name, column in cohort.columns(store, group).items() if column.nunique() == 2]


def _correct_together(tables: list[pd.DataFrame]) -> None:
    """Give these tables, in place, a `p_holm` that is corrected over them all."""
    tested = [table for table in tables if "p" in table and len(table)]
    corrected = iter(holm([p for table in tested for p in table["p"]]))
    for table in tested:
        table["p_holm"] = list(itertools.islice(corrected, len(table)))
        if "direction" in table:
            table["direction"] = table["direction"].where(
                table["p_holm"] < wording.LEVEL, wording.NOT_SIGNIFICANT
            )


class _ComparisonSteps:
    """The steps of a comparison. Each records in `methods` what it did, and in `notes` what it could not."""

    def __init__(self, movement: Movement, variable: str, extra: list[str], testing: Testing) -> None:
        self.movement, self.variable, self.extra = movement, variable, extra
        self.labels, self.names = _labels(movement.store, variable)
        self.of_sessions = bool((self.labels.groupby("session").nunique() == 1).all())
        self.testing = replace(testing, tests=testing.tests * math.comb(len(self.names), 2))
        self.cohorts = {"RMS": self._labelled(movement.amplitudes.cohort)}
        self.methods = [movement.amplitudes.methods]
        self.notes, self.obstacles = list(movement.amplitudes.notes), list[str]()
        self.checks: list[RecordingChecks] = []
        self.cautions: list[str] = []

    def run(self) -> Comparison:
        values, pairs = self._values(), self._pairs()
        rms, rates, classified = self._rms(values, pairs), self._rates(pairs), self._classify(pairs)
        accuracy, described = pd.DataFrame(columns=_ACCURACY), pd.DataFrame()
        if classified:
            accuracy, described = (self._joined(classified, name) for name in ("accuracy", "clusters"))
            _correct_together([described])
        if len(self.names) > 2:
            _correct_together([accuracy])
        main = self.cohorts["motion types" if classified else "RMS"]
        people = {person for part in classified.values() for person in part.people} or set(main.people)
        coverage = dict.fromkeys(one.methods() for one in self.cohorts.values())
        cautions = list(dict.fromkeys([*self.cautions, *main.cautions()]))
        left_out = [note for one in self.cohorts.values() for note in one.notes()]
        return Comparison(
            variable=self.variable,
            names=tuple(self.names),
            accuracy=accuracy,
            rms=rms,
            rates=rates,
            clusters=described,
            values=values,
            codebook=self.movement.types.codebook if classified else None,
            signal=main.signal,
            rms_signal=self.cohorts["RMS"].signal,
            head_count=main.head_count(people),
            can_pass=any(part.can_pass for part in classified.values()),
            methods=" ".join(filter(None, [*coverage, *self.methods, self._checks_methods(accuracy, rms)])),
            notes=list(dict.fromkeys([*self.obstacles, *cautions, *left_out, *self.notes])),
            cautions=cautions,
            left_out=cohort.left_out_of(self.cohorts),
        )

    def _labelled(self, everyone: Cohort) -> Cohort:
        return everyone.without(
            everyone.everyone.index.difference(self.labels.index), f"no `{self.variable}`"
        )

    def _values(self) -> pd.DataFrame:
        """Each usable person's RMS, in long form. `measure` names the angle and, for sessions, the role."""
        amplitudes = self.movement.amplitudes
        rows = self._labelled_rows(amplitudes)
        if rows.empty:
            raise CannotRunError(
                f"Nobody with a value of `{self.variable}` has enough `{amplitudes.cohort.signal}`. "
                f"{features.why_few(self.cohorts['RMS'])}"
            )
        return rows

    def _labelled_rows(self, amplitudes: Amplitudes) -> pd.DataFrame:
        rows = amplitudes.values.join(self.labels.rename("value"), on=list(schema.PERSON), how="inner")
        if self.of_sessions:
            rows["measure"] = (rows["spouse"] + ", " + rows["measure"]).str.removesuffix(", ")
        rows["measure"] = rows["measure"].replace("", amplitudes.cohort.signal)
        return rows[[*schema.PERSON, "value", *MEASURE, "rms"]].reset_index(drop=True)

    def _pairs(self) -> list[Pair]:
        """The pairs of values that occur in enough groups for a test."""
        try:
            groups = self.cohorts["RMS"].groups()
        except CannotRunError as error:
            self.obstacles.append(error.reason)
            return []
        pairs = []
        for names in itertools.combinations(self.names, 2):
            pair = Pair(names, self.labels[self.labels.isin(names)], groups, self.of_sessions)
            try:
                pair.outcome(pair.labels.index)
                pairs.append(pair)
            except NotEnoughDataError as error:
                self.obstacles.append(str(error))
        return pairs

    def _checked(self, part: str, pair: Pair) -> RecordingChecks:
        labels = pair.labels
        if len(self.names) > 2:
            labels = labels.rename(f"{self.variable} ({pair.names[0]} or {pair.names[1]})")
        self.checks.append(check_recording(self.cohorts[part], labels))
        self.cautions += self.checks[-1].notes
        return self.checks[-1]

    def _differences(self, values: pd.DataFrame, pairs: list[Pair]) -> pd.DataFrame:
        """Each measure's mean at each value, and its tests if there can be any."""
        by_value = {name: values["rms"].where(values["value"] == name) for name in self.names}
        measures = pd.DataFrame(by_value).groupby([values[key] for key in MEASURE], sort=False)
        table = measures.mean().add_prefix("mean_").join(measures.count().add_prefix("n_")).reset_index()
        tests = [
            pair.differences(values, self._checked("RMS", pair))
            for pair in pairs
            if values["value"].isin(pair.names).any()
        ]
        if tests:
            table = table.merge(stacked(tests), on=MEASURE)
            table.insert(list(table).index("p") + 1, "p_holm", holm(table["p"]))
        return table

    def _rates(self, pairs: list[Pair]) -> pd.DataFrame:
        rates = self.movement.rates
        self.notes += rates.notes
        values = self._labelled_rows(rates)
        if values.empty:
            return pd.DataFrame()
        self.methods += [rates.methods, counting.UNVALIDATED]
        return self._differences(values, pairs).drop(columns="derivative")

    def _rms(self, values: pd.DataFrame, pairs: list[Pair]) -> pd.DataFrame:
        table = self._differences(values, pairs)
        if "p" not in table:
            self.checks.append(check_recording(self.cohorts["RMS"], self.labels))
            self.cautions += self.checks[-1].unadjusted_notes
        if table.filter(["p", "p_raw"]).notna().any(axis=None):
            self.methods.append(
                "These were compared by least squares with a random intercept per group, a cluster-robust "
                "test (CR2) and Holm's correction."
            )
        return table

    def _classify(self, pairs: list[Pair]) -> dict[str, Classified]:
        """By the name of each contrast that could be classified."""
        if not pairs:
            return {}
        try:
            types = self.movement.types
        except NotEnoughDataError as error:
            self.obstacles.append(str(error))
            return {}
        own = self.cohorts["motion types"] = self._labelled(types.cohort)
        extras, found = features.extras(self.movement.store, self.extra), {}
        for pair in pairs:
            try:
                if not pair.labels.index.isin(own.people).any():
                    raise NotEnoughDataError("Nobody is left to find motion types in.")
                pair.outcome(own.people)
            except NotEnoughDataError as error:
                self.obstacles.append(f"{error} {features.why_few(own)}")
                continue
            classified = pair.classify(types, extras, self._checked("motion types", pair), self.testing)
            found[f"{pair.names[1]} - {pair.names[0]}"] = classified
        if found:
            used = [person for part in found.values() for person in part.people]
            tested = self.labels.index[self.labels.isin([name for pair in pairs for name in pair.names])]
            self.cohorts["motion types"] = own.without(tested.difference(used), "no partner to compare with")
            self.notes += types.notes + superseded_notes(self.movement.store, self.extra)
            self.methods += [types.methods, self._classifier_methods()]
        return found

    def _joined(self, classified: dict[str, Classified], name: str) -> pd.DataFrame:
        table = stacked(getattr(part, name).assign(contrast=key) for key, part in classified.items())
        contrast = table.pop("contrast")
        if len(self.names) > 2:
            table.insert(0, "contrast", contrast)
        return table

    def _classifier_methods(self) -> str:
        joined = "".join(f" and `{name}`" for name in self.extra)
        pairs = ", one pair of values at a time," if len(self.names) > 2 else ""
        sentences = [
            f"Each {'session' if self.of_sessions else 'person'}'s `{self.variable}` was predicted{pairs} by "
            f"{classifiers.describe(self.testing.classifier, evidence.ALPHA)} from the standardised "
            f"shares{joined}. Balanced accuracy came from leaving out each group in turn."
        ]
        if self.testing.permutations:
            sentences.append(evidence.methods(self.testing.permutations))
            sentences += ["Holm's correction ran over the pairs."] if pairs else []
        return " ".join([*sentences, clusters.METHODS])

    def _checks_methods(self, *tables: pd.DataFrame) -> str:
        made = [table.dropna(subset="ci_low") for table in tables if "adjusted_for" in table]
        named = {name: None for table in made for name in table["adjusted_for"] if name}
        adjusted = f" Where they went with it, the tests held fixed {'; '.join(named)}." if named else ""
        return checks.methods(self.checks) + adjusted


def _labels(store: Store, variable: str) -> tuple[pd.Series, list[Any]]:
    """The value of each person who has one, and the values in order."""
    labels = cohort.outcome(store, variable).dropna().sort_index().rename(variable)
    names = levels_of(labels)
    if len(names) < 2:
        raise CannotRunError(f"`{variable}` has fewer than two values here, so there is nothing to compare.")
    if len(names) > MAX_VALUES:
        raise InputError(
            f"`{variable}` has {len(names)} values. Choose two, or up to {MAX_VALUES}, as in "
            f"store.select({variable}={names[:2]}). For a scale, use hm.analyses.association."
        )
    return labels, names
