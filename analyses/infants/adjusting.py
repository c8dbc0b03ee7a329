"""The comparisons again, where the recording goes with the task or with the kind of infant."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import pandas as pd

from hmstore.analyses.checks import RecordingChecks, check_recording, check_tasks
from hmstore.analyses.infants.amplitudes import in_both_tasks
from hmstore.analyses.infants.design import MEASURE, TaskDesign
from hmstore.analyses.stats.clustered import RAW, association, beside_raw
from hmstore.analyses.stats.means import holm


@dataclass(frozen=True)
class Confounds:
    """The checks of the recording for each effect, and its covariates for each infant and task."""

    design: TaskDesign
    checks: dict[str, RecordingChecks]

    @classmethod
    def of(cls, design: TaskDesign) -> Self:
        checks = {"condition": check_tasks(design.tasks)}
        if design.between is not None:
            used = design.recordings[design.recordings["usable"]].groupby("session")["infant"].first()
            kinds = used.map(design.between).dropna().astype(str).rename(design.between.name)
            checks[str(kinds.name)] = check_recording(design.cohort, kinds)
        return cls(design, checks)

    @property
    def notes(self) -> list[str]:
        return [note for checks in self.checks.values() for note in checks.notes]

    def table(self) -> pd.DataFrame:
        return pd.concat([checks.table for checks in self.checks.values()], ignore_index=True)

    def adjusted(self, measures: pd.DataFrame) -> pd.DataFrame:
        """A row for each measure and confounded effect, with Holm's correction over all the measures."""
        both = in_both_tasks(measures)
        effects = [effect for effect, checks in self.checks.items() if checks.adjusted_for]
        if both.empty or not effects:
            return pd.DataFrame()
        return pd.concat([self._adjusted(both, effect) for effect in effects], ignore_index=True)

    def _adjusted(self, measures: pd.DataFrame, effect: str) -> pd.DataFrame:
        held = self._covariates(effect)
        long = measures.join(held, on=["infant", "condition"]).fillna(dict.fromkeys(held, 0))
        # The negative task comes first, so that a difference is the positive less the negative, as elsewhere.
        long["condition"] = pd.Categorical(long["condition"], self.design.levels[::-1])
        if effect != "condition":
            long[effect] = long[effect].astype("string")
        test = partial(association, long, "value", variable=effect, group="infant", by=MEASURE)
        table = beside_raw(test, self.checks[effect]).rename(columns={"n": "recordings", "groups": "n"})
        table = table.assign(effect=effect, p_holm=holm(table["p"]))
        before = [f"{name}_raw" for name in RAW]
        return table[["effect", *MEASURE, "contrast", "n", *RAW, "p_holm", "adjusted_for", *before]]

    def _covariates(self, effect: str) -> pd.DataFrame:
        """On (infant, condition). An infant's recordings of one task are averaged, as their measures are."""
        covariates = self.checks[effect].covariates
        used = self.design.recordings[self.design.recordings["usable"]]
        if effect == "condition":
            own = covariates.droplevel("spouse").reindex(
                pd.MultiIndex.from_frame(used[["condition", "session"]])
            )
        else:
            own = covariates.reindex(used["session"])
        return own.set_axis(used.index).groupby([used["infant"], used["condition"]]).mean()
