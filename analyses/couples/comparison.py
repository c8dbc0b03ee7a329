"""What `compare` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from hmstore.analyses.couples import plots, validation
from hmstore.analyses.couples.clusters import NO_DIFFERENCE
from hmstore.analyses.couples.result import estimate
from hmstore.analyses.result import Figure, Result
from hmstore.ops.codebook import Codebook


@dataclass(kw_only=True, repr=False)
class Comparison(Result):
    title: ClassVar[str] = "Movement compared between two values"
    variable: str
    #: One row, or none where the groups are missing or too few.
    accuracy: pd.DataFrame
    #: Each measure's mean at either value and, given enough groups, the test of their difference.
    rms: pd.DataFrame
    clusters: pd.DataFrame
    #: Each person's RMS in each session.
    values: pd.DataFrame
    codebook: Codebook | None

    def findings(self) -> list[str]:
        if self.accuracy.empty:
            found = [f"There is no accuracy for `{self.variable}`. {self.notes[0]}"]
        else:
            row = self.accuracy.iloc[0]
            found = [
                f"Motion types told `{self.variable}` with a balanced accuracy of "
                f"{estimate(row, 'accuracy')} in {row['groups']} held-out groups, where chance is 0.50."
            ]
        if "p" not in self.rms or self.rms["p"].isna().all():
            return found
        best, count = self.rms.loc[self.rms["p"].idxmin()], (self.rms["p_holm"] < validation.LEVEL).sum()
        return [
            *found,
            f"After Holm's correction, {count} of {self.rms['p'].count()} RMS measures differed. "
            f"The clearest difference ({best['contrast']}) was in {best['derivative']} ({best['measure']}), "
            f"in {best['units']}: {estimate(best, 'estimate')}.",
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            f"Classification of {self.variable} from motion types": self.accuracy,
            f"RMS by {self.variable}": self.rms,
            f"Each cluster's share by {self.variable}": self.clusters,
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def figures(self) -> list[Figure]:
        panels = [
            plots.panel(plots.plot_rms_by_value, rows, units=units, title=derivative)
            for (derivative, units), rows in self.values.groupby(["derivative", "units"], sort=False)
        ]
        figures = [Figure(f"RMS by {self.variable}: a dot per person and session, and the means.", panels)]
        if self.codebook is not None and len(self.clusters):
            parts = (
                self.clusters.groupby("spouse")
                if "spouse" in self.clusters
                else [("everyone", self.clusters)]
            )
            for who, rows in parts:
                if (rows["direction"] != NO_DIFFERENCE).any():
                    caption = f"Motion types of {who} by {self.variable}. A wider curve has a smaller p."
                    figures.append(Figure(caption, plots.centroid_panels(self.codebook, rows)))
        return figures
