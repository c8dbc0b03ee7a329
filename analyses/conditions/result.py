"""What `compare` returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import pandas as pd

from hmstore import phrases
from hmstore.analyses import type_names, wording
from hmstore.analyses.conditions import plots
from hmstore.analyses.conditions.movement import MEAN, RATE
from hmstore.analyses.prediction import sentences
from hmstore.analyses.prediction.nuisance import adjustment
from hmstore.analyses.prediction.plots import centroid_panels, plot_estimates
from hmstore.analyses.result import Figure, Result
from hmstore.analyses.style import Axes
from hmstore.ops import Codebook

#: A finding lists so many motion types. The table has them all.
_NAMED_TYPES = 4


@dataclass(kw_only=True, repr=False)
class Comparison(Result):
    terms: ClassVar[Mapping[str, str]] = sentences.SHARED
    unvalidated: ClassVar[str] = sentences.UNVALIDATED
    variable: str
    #: Its values.
    names: tuple[object, ...]
    #: A row for each pair of values, or none where the groups are missing or too few.
    accuracy: pd.DataFrame
    #: Each measure's mean and n at each value and, given enough groups, the test of each difference.
    rms: pd.DataFrame
    #: The same for the rates of the store's detected events; empty if it has none.
    rates: pd.DataFrame
    clusters: pd.DataFrame
    #: Each person's RMS in each session.
    values: pd.DataFrame
    codebook: Codebook | None
    #: What the answer is about, and what the RMS is of.
    signal: str
    rms_signal: str
    head_count: str
    #: False where the design is too small for any accuracy to be significant.
    can_pass: bool
    #: The number of columns that were tried unasked, which every `p_holm` is corrected across; else 0.
    explored: int = 0

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"Movement by {self.variable}" + (" (exploratory)" if self.explored else "")

    def explored_among(self, columns: int) -> Self:
        said = " This comparison was exploratory"
        if columns > 1 and "p" in self.rms:
            said += f", and Holm's correction ran over all {columns} columns that were tried"
        return replace(self, explored=columns, methods=f"{self.methods}{said}.")

    def findings(self) -> list[str]:
        found = [self._classified() if len(self.accuracy) else self._unclassified()]
        if self.explored and len(self.accuracy):
            corrected = f", corrected across {self.explored} columns" if self.explored > 1 else ""
            found[0] = f"An exploratory finding{corrected}: {found[0][0].lower()}{found[0][1:]}"
        subjects = [
            (self.rms, f"the amount of {wording.signal_name(self.rms_signal)}"),
            (self.rates, "detected events"),
        ]
        found += [
            self._clearest(table, of) for table, of in subjects if "p" in table and table["p"].notna().any()
        ]
        return found + self._named_types()

    def _named_types(self) -> list[str]:
        if type_names.COLUMN not in self.clusters:
            return []
        named = self.clusters[self.clusters[type_names.COLUMN] != ""].dropna(subset="p")
        if named.empty:
            return []
        differing = named[named["p_holm"] < wording.LEVEL].sort_values("eta2", ascending=False)
        if differing.empty:
            return ["None of the motion types that have a name differed significantly."]
        listed = "; ".join(_named_type(row) for _, row in differing.head(_NAMED_TYPES).iterrows())
        return [f"Of the motion types that have a name, the clearest to differ were: {listed}."]

    def _unclassified(self) -> str:
        return f"For {self.head_count}, no accuracy can be given. {self.notes[0]}"

    def _classified(self) -> str:
        row = self.accuracy.sort_values(["p", "accuracy"], ascending=[True, False]).iloc[0]
        low, high = self._contrasts()[row["contrast"]] if "contrast" in row else self.names
        opening = f"In {self.head_count}, {wording.signal_name(self.signal)}"
        question = f"whether `{self.variable}` was {low} or {high}"
        raw = adjustment(row, "accuracy", "the accuracy")
        if pd.isna(row["accuracy"]):
            return f"In {self.head_count}, {question} cannot be told apart from {row['adjusted_for']}.{raw}"
        tested = pd.notna(row["p"]) and self.can_pass
        verb = sentences.predicted(row.get("p_holm", row["p"])) if tested else "was used to predict"
        clearest = f" That is the clearest of {len(self.accuracy)} pairs." if len(self.accuracy) > 1 else ""
        small = f" {sentences.TOO_SMALL}" if pd.notna(row["p"]) and not self.can_pass else ""
        return (
            f"{opening} {verb} {question}, with a balanced accuracy of "
            f"{wording.effect(row, 'accuracy', digits=2)}, where chance is 0.50."
            f"{sentences.wider(row, 0.5)}{raw}{clearest}{small}"
        )

    def _contrasts(self) -> dict[str, tuple[object, object]]:
        return {f"{high} - {low}": (low, high) for low in self.names for high in self.names}

    def _clearest(self, table: pd.DataFrame, subject: str) -> str:
        best, tests = table.loc[table["p"].idxmin()].copy(), table["p"].count()
        low, high = self._contrasts()[best["contrast"]]
        if best["estimate"] < 0:
            low, high = high, low
            for end in ("", "_raw") if best.get("adjusted_for") else ("",):
                names = [f"{name}{end}" for name in ("estimate", "ci_low", "ci_high")]
                best[names] = -best[[names[0], names[2], names[1]]].to_numpy()
        count = int((table["p_holm"] < wording.LEVEL).sum())
        digits = wording.decimals(*best[["estimate", "ci_low", "ci_high"]])
        derivative = best.get("derivative", RATE)
        quantity = {MEAN: "its mean", RATE: "a rate"}.get(derivative, f"RMS {derivative}")
        return (
            f"Of {phrases.counted(tests, 'test')} of {subject}, "
            f"{count or 'none'} {'were' if count > 1 else 'was'} significant after correction. The clearest "
            f"was of {quantity} ({best['measure']}), which was higher where `{self.variable}` was {high} "
            f"than {low} by {wording.effect(best, unit=best['units'])}."
            f"{adjustment(best, 'estimate', 'the difference', digits=digits)}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            f"Classification of {self.variable} from motion types": self.accuracy,
            f"RMS by {self.variable}": self.rms,
            f"Detected events by {self.variable}": self.rates,
            f"Each cluster's share by {self.variable}": self.clusters,
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def key_figure(self) -> Figure | None:
        if self.accuracy.empty:
            return Figure(self._caption(), self._panels()[:1])
        pairs = self.accuracy.get("contrast", [f"{self.names[1]} - {self.names[0]}"])
        labels = ["{} or\n{}".format(*self._contrasts()[pair]) for pair in pairs]
        title = "Balanced accuracy (0 to 1)"
        panel = partial(plot_estimates, self.accuracy, "accuracy", labels=labels, chance=0.5, title=title)
        return Figure(f"Accuracy in groups that the model had not seen. {sentences.ESTIMATES}", [panel])

    def figures(self) -> list[Figure]:
        figures = [Figure(self._caption(), self._panels())]
        if self.codebook is None or self.clusters.empty:
            return figures
        whose = {"spouse": "everyone", "contrast": self.variable}
        parts = self.clusters.assign(**{key: text for key, text in whose.items() if key not in self.clusters})
        for (who, contrast), rows in parts.groupby(list(whose)):
            if (rows["direction"] != wording.NOT_SIGNIFICANT).any():
                caption = f"Motion types of {who} ({contrast}). A wider curve has a smaller p."
                figures.append(Figure(caption, centroid_panels(self.codebook, self.clusters.loc[rows.index])))
        return figures

    def _caption(self) -> str:
        name = wording.capitalised(wording.signal_name(self.rms_signal))
        return f"{name} by {self.variable}: a dot per person and session, and the unadjusted means."

    def _panels(self) -> list[Callable[..., Axes]]:
        return [
            partial(plots.plot_rms_by_value, rows, units=units, title=derivative)
            for (derivative, units), rows in self.values.groupby(["derivative", "units"], sort=False)
        ]


def _named_type(row: pd.Series) -> str:
    """As in: wife's “slow nod” (y 3), more in conflict."""
    whose = f"{row['spouse']}'s " if "spouse" in row else ""
    labels = " ".join(map(str, row.filter(["axis", "angle", "cluster"])))
    pair = f" ({row['contrast']})" if "contrast" in row else ""
    return f"{whose}“{row[type_names.COLUMN]}” ({labels}), {row['direction']}{pair}"
