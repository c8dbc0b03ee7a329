"""How synchrony goes with what else is known about the sessions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from hmstore.analyses.checks import RecordingChecks, check_recording
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.stats.clustered import RAW, association, beside_raw, contrasts
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.robust import is_slope

#: The excess leads, since the chance level in plain synchrony rises with slow movement and with gaps.
MEASURES = ["excess", "synchrony"]
#: A column with more categories has too many pairs of them to read.
_MOST_CONTRASTED = 6
_KEYS = ["measure", "variable", "pair"]
_MEANS = ["a", "b", "mean_a", "n_a", "mean_b", "n_b"]


@dataclass
class Relations:
    """The tests, the pairs of categories, and each pair of roles' checks of the recording by outcome."""

    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=[*_KEYS, "p", "p_holm"]))
    contrasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    checks: dict[tuple[str, str], RecordingChecks] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def checked(self) -> pd.DataFrame:
        tables = [one.table.assign(pair=pair) for (pair, _), one in self.checks.items() if len(one.table)]
        return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


def relate(cohorts: Mapping[str, Cohort], sessions: pd.DataFrame) -> Relations:
    """A test of each pair's measures against each column and each person's mean score."""
    found, tables, paired, untested = Relations(), [], [], []
    outcomes = _outcomes(next(iter(cohorts.values())))
    for pair, cohort in cohorts.items():
        measures = sessions[sessions["pair"] == pair].set_index("session")
        if measures["group"].nunique() < 2:
            continue
        for name, everyone in outcomes.items():
            outcome = everyone.reindex(measures.index).rename(name)
            if outcome.nunique() < 2:
                continue
            checks = check_recording(cohort, outcome)
            table, levels = _relate(measures, outcome, checks)
            if table.empty:
                untested.append(name)
                continue
            tables.append(table.assign(variable=name, pair=pair, note=" ".join(checks.notes)))
            if len(levels):
                paired.append(levels.assign(variable=name, pair=pair))
            found.checks[pair, name] = checks
            found.notes += [f"{pair}: {note}" if len(cohorts) > 1 else note for note in checks.notes]
    if untested:
        names = ", ".join(dict.fromkeys(untested))
        found.notes.append(f"Too few groups share the values of {names} to relate them to synchrony.")
    if tables:
        found.table = _stacked(tables)
        corrected = found.table.groupby("measure")["p"].transform(holm)
        found.table.insert(found.table.columns.get_loc("p") + 1, "p_holm", corrected)
    if paired:
        found.contrasts = _stacked(paired)
    return found


def _relate(
    measures: pd.DataFrame, outcome: pd.Series, checks: RecordingChecks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tests that could be made, and the pairs of the outcome's categories; adjusted, if need be."""
    wide = measures[["group", *MEASURES]].assign(outcome=outcome).join(checks.covariates)
    long = wide.melt(["group", "outcome", *checks.covariates], MEASURES, "measure")
    options: dict[str, Any] = {"data": long, "value": "value", "variable": "outcome", "by": "measure"}
    table = beside_raw(partial(association, **options), checks).dropna(subset="p_raw")
    table = table.filter(regex="^(?!mean_|n_)")
    if table.empty or is_slope(outcome) or outcome.nunique() > _MOST_CONTRASTED:
        return table, pd.DataFrame()
    levels = beside_raw(partial(contrasts, **options), checks).astype({"a": str, "b": str})
    return table, levels[["measure", *_MEANS, "contrast", *RAW, "p_holm", "adjusted_for"]]


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    table = table[[*_KEYS, *table.columns.drop(_KEYS)]]
    return table.sort_values(
        "measure", key=lambda names: names.map(MEASURES.index), kind="stable", ignore_index=True
    )


def _outcomes(cohort: Cohort) -> dict[str, pd.Series]:
    """The cohort's columns and scores by session. What is a person's own counts once for each role."""
    columns, outcomes = cohort.columns(), {}
    for name, values in [*columns.items(), *cohort.scores().items()]:
        if name in columns and "spouse" not in cohort.store[name].dims:
            outcomes[str(name)] = values.groupby("session").first()
        else:
            outcomes |= {
                f"{name} ({role})": own.droplevel("spouse") for role, own in values.groupby("spouse")
            }
    return outcomes
