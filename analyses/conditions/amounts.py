"""Whether the amount of movement, and the rates of detected events, differ between a column's values."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from hmstore import schema
from hmstore.analyses import counting
from hmstore.analyses.checks import RecordingChecks, check_recording
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.conditions.column import Column, Pair
from hmstore.analyses.conditions.movement import MEASURE, Amplitudes, Movement
from hmstore.analyses.prediction.features import why_few
from hmstore.analyses.prediction.nuisance import stacked
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.stats import clustered
from hmstore.analyses.stats.means import holm

_TEST = ["contrast", "n", "groups", "estimate", "ci_low", "ci_high", "effect_size", "p"]
_METHODS = (
    "These were compared by least squares with a random intercept per group, a cluster-robust test (CR2) and "
    "Holm's correction."
)
_OF_RATES = "Those rates were compared likewise, as a separate family."


@dataclass(frozen=True, kw_only=True)
class Amounts:
    cohort: Cohort
    #: The result's tables of these names.
    values: pd.DataFrame
    rms: pd.DataFrame
    rates: pd.DataFrame
    checks: list[RecordingChecks]
    cautions: list[str]
    notes: list[str]
    methods: list[str]

    @classmethod
    def of(cls, movement: Movement, column: Column, pairs: list[Pair]) -> Self:
        cohort, values = column.among(movement.amplitudes.cohort), _labelled(movement.amplitudes, column)
        if values.empty:
            raise CannotRunError(
                f"Nobody with a value of `{column.name}` has enough `{cohort.signal}`. {why_few(cohort)}"
            )
        tested = [(pair, pair.check_recording(cohort)) for pair in pairs if _holds(values, pair)]
        checks = [own for _, own in tested] or [check_recording(cohort, column.labels)]
        rms, rates = _differences(values, column, tested), pd.DataFrame()
        methods = [movement.amplitudes.methods, _METHODS if _is_tested(rms) else ""]
        if len(counted := _labelled(movement.rates, column)):
            rates = _differences(counted, column, tested).drop(columns="derivative")
            methods += [movement.rates.methods, _OF_RATES if _is_tested(rates) else "", counting.UNVALIDATED]
        return cls(
            cohort=cohort,
            values=values,
            rms=rms,
            rates=rates,
            checks=checks,
            cautions=[note for own in checks for note in (own.notes if tested else own.unadjusted_notes)],
            notes=movement.amplitudes.notes + movement.rates.notes,
            methods=methods,
        )


def _labelled(amplitudes: Amplitudes, column: Column) -> pd.DataFrame:
    """The rows of those with a `value`. `measure` names the angle and, for sessions, the role."""
    rows = amplitudes.values.join(column.labels.rename("value"), on=list(schema.PERSON), how="inner")
    if column.of_sessions:
        rows["measure"] = (rows["spouse"] + ", " + rows["measure"]).str.removesuffix(", ")
    rows["measure"] = rows["measure"].replace("", amplitudes.cohort.signal)
    return rows[[*schema.PERSON, "value", *MEASURE, "rms"]].reset_index(drop=True)


def _is_tested(table: pd.DataFrame) -> bool:
    return bool(table.filter(["p", "p_raw"]).notna().any(axis=None))


def _holds(values: pd.DataFrame, pair: Pair) -> bool:
    return bool(values["value"].isin(pair.levels).any())


def _differences(
    values: pd.DataFrame, column: Column, tested: list[tuple[Pair, RecordingChecks]]
) -> pd.DataFrame:
    """Each measure's mean at each value, and its tests if there can be any."""
    by_value = {level: values["rms"].where(values["value"] == level) for level in column.levels}
    measures = pd.DataFrame(by_value).groupby([values[key] for key in MEASURE], sort=False)
    table = measures.mean().add_prefix("mean_").join(measures.count().add_prefix("n_")).reset_index()
    if tests := [_tests(values, pair, checks) for pair, checks in tested if _holds(values, pair)]:
        table = table.merge(stacked(tests), on=MEASURE)
        table.insert(list(table).index("p") + 1, "p_holm", holm(table["p"]))
    return table


def _tests(values: pd.DataFrame, pair: Pair, checks: RecordingChecks) -> pd.DataFrame:
    """For each measure, the second value less the first."""
    rows = values[values["value"].isin(pair.levels)]
    rows = rows.assign(group=rows["session"].map(pair.groups)).join(checks.covariates, on=list(schema.PERSON))

    def test(covariates: list[str] | None = None) -> pd.DataFrame:
        table = clustered.association(rows, "rms", variable="value", covariates=covariates, by=MEASURE)
        return table[[*MEASURE, *_TEST]]

    return clustered.beside_raw(test, checks) if checks.adjusted_for else test()
