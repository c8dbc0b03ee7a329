"""What `compare` returns."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from hmstore.analyses.conditions import plots
from hmstore.analyses.prediction import validation
from hmstore.analyses.prediction.clusters import NO_DIFFERENCE
from hmstore.analyses.prediction.plots import centroid_panels
from hmstore.analyses.result import Figure, Result, uncertainty
from hmstore.ops import Codebook


@dataclass(kw_only=True, repr=False)
class Comparison(Result):
    variable: str
    #: Its two values.
    names: tuple[object, object]
    #: One row, or none where the groups are missing or too few.
    accuracy: pd.DataFrame
    #: Each measure's mean at either value and, given enough groups, the test of their difference.
    rms: pd.DataFrame
    clusters: pd.DataFrame
    #: Each person's RMS in each session.
    values: pd.DataFrame
    codebook: Codebook | None

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"Movement by {self.variable}"

    def findings(self) -> list[str]:
        if self.accuracy.empty:
            found = [f"No accuracy can be given. {self.notes[0]}"]
        else:
            row = self.accuracy.iloc[0]
            found = [
                f"In {row['groups']} groups that the model had not seen, head movement predicted whether "
                f"`{self.variable}` was {self.names[0]} or {self.names[1]} with a balanced accuracy of "
                f"{row['accuracy']:.2f} {uncertainty(row)}, where chance is 0.50."
            ]
        return found + ([self._clearest()] if "p" in self.rms and self.rms["p"].notna().any() else [])

    def _clearest(self) -> str:
        best, count = self.rms.loc[self.rms["p"].idxmin()], (self.rms["p_holm"] < validation.LEVEL).sum()
        sign, higher = (1, self.names[1]) if best["estimate"] > 0 else (-1, self.names[0])
        best["ci_low"], best["ci_high"] = sorted(sign * best[["ci_low", "ci_high"]])
        return (
            f"After Holm's correction, {count} of {self.rms['p'].count()} measures of RMS movement differed. "
            f"The clearest difference was in {best['derivative']} ({best['measure']}), which was "
            f"{abs(best['estimate']):.4g} {best['units']} higher where `{self.variable}` was {higher} "
            f"{uncertainty(best, '.4g')}."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            f"Classification of {self.variable} from motion types": self.accuracy,
            f"RMS by {self.variable}": self.rms,
            f"Each cluster's share by {self.variable}": self.clusters,
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def figures(self) -> list[Figure]:
        panels = [
            partial(plots.plot_rms_by_value, rows, units=units, title=derivative)
            for (derivative, units), rows in self.values.groupby(["derivative", "units"], sort=False)
        ]
        figures = [Figure(f"RMS by {self.variable}: a dot per person and session, and the means.", panels)]
        if self.codebook is not None and len(self.clusters):
            clusters = self.clusters
            for who, rows in clusters.groupby("spouse") if "spouse" in clusters else [("everyone", clusters)]:
                if (rows["direction"] != NO_DIFFERENCE).any():
                    caption = f"Motion types of {who} by {self.variable}. A wider curve has a smaller p."
                    figures.append(Figure(caption, centroid_panels(self.codebook, rows)))
        return figures
