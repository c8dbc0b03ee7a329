"""Comparisons by the columns that nobody named, as a few results however many the columns are."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from hmstore import phrases
from hmstore.analyses import cohort, wording
from hmstore.analyses.conditions.column import MAX_VALUES
from hmstore.analyses.conditions.result import Comparison
from hmstore.analyses.conditions.study import compare_columns
from hmstore.analyses.prediction import sentences
from hmstore.analyses.prediction.nuisance import adjustment, stacked
from hmstore.analyses.prediction.plots import plot_estimates
from hmstore.analyses.result import Figure, Result
from hmstore.errors import NotEnoughDataError
from hmstore.store import Store

#: Up to so many columns each get a result. Of more, only the significant ones do, after a summary of all.
IN_FULL = 3
#: The summary's figure shows so many, the clearest.
_DRAWN = 6


def explore(store: Store, **options: Any) -> tuple[list[Result], dict[str, NotEnoughDataError]]:
    """`compare` for `condition` and each two-valued column, and the reason for each that it cannot take."""
    counts = cohort.columns(store, options.get("group", "group")).nunique()
    names = list(counts.index[counts == 2])
    if 2 < counts.get("condition", 0) <= MAX_VALUES:
        names.insert(0, "condition")
    if not names:
        return [], {}
    results, skipped = compare_columns(store, names, **options)
    if len(results) <= IN_FULL:
        return [*results], skipped
    summary = Exploration.of(results)
    return [summary, *(result for result in results if result.variable in summary.significant)], skipped


@dataclass(kw_only=True, repr=False)
class Exploration(Result):
    title: ClassVar[str] = "Movement by other columns (exploratory)"
    terms = Comparison.terms
    unvalidated = Comparison.unvalidated
    comparisons: list[Comparison]
    #: The comparisons' rows, the smallest p first. `p_holm` is corrected across all the columns.
    accuracy: pd.DataFrame
    rms: pd.DataFrame

    @classmethod
    def of(cls, comparisons: list[Comparison]) -> "Exploration":
        fullest = max(comparisons, key=lambda one: len(one.accuracy))
        left_out = pd.concat([one.left_out for one in comparisons], ignore_index=True)
        return cls(
            comparisons=comparisons,
            accuracy=_by_p([one.accuracy for one in comparisons]),
            rms=_by_p([_differences(one) for one in comparisons]),
            methods=f"Each column was compared as `{fullest.variable}` was. {fullest.methods}",
            notes=list(dict.fromkeys(note for one in comparisons for note in one.notes)),
            left_out=left_out.drop_duplicates(ignore_index=True),
        )

    @property
    def significant(self) -> list[str]:
        """The columns that movement predicts, after correction."""
        return _passing(self.accuracy)

    def findings(self) -> list[str]:
        tried = f"{len(self.comparisons)} columns that were not named beforehand"
        if self.accuracy.empty:
            return [f"None of {tried} could be tested. {self.comparisons[0].notes[0]}"]
        known = self.accuracy.dropna(subset="accuracy")
        if known.empty:
            return [f"None of {tried} could be told apart from {self.accuracy['adjusted_for'].iloc[0]}."]
        best = known.sort_values(["p", "accuracy"], ascending=[True, False]).iloc[0]
        own = next(one for one in self.comparisons if one.variable == best["variable"])
        signal = wording.signal_name(own.signal)
        if self.significant:
            verdict = f"{signal} predicted {len(self.significant)} of {tried}"
        elif pd.isna(best["p"]):
            verdict = f"no prediction of {tried} from {signal} could be tested"
        elif any(one.can_pass for one in self.comparisons):
            verdict = f"{signal} did not significantly predict any of {tried}"
        else:
            verdict = f"the design is too small for any of {tried} to be significant"
        differing = [f"`{name}`" for name in _passing(self.rms)]
        return [
            f"In {own.head_count}, {verdict}. This is exploratory, and corrected across the columns: the "
            f"clearest had a balanced accuracy of {wording.effect(best, 'accuracy', digits=2)}, where chance "
            f"is 0.50.{sentences.wider(best, 0.5)}{adjustment(best, 'accuracy', 'the accuracy')}",
            f"The columns by which the amount of {wording.signal_name(own.rms_signal)} differed "
            f"significantly, after correction: {phrases.joined(differing) if differing else 'none'}.",
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "Classification of each column from motion types": self.accuracy,
            "RMS by each column": self.rms,
        }

    def key_figure(self) -> Figure | None:
        if self.accuracy.empty:
            return None
        rows = self.accuracy.head(_DRAWN)
        labels, title = list(rows["variable"]), "Balanced accuracy (0 to 1)"
        panel = partial(plot_estimates, rows, "accuracy", labels=labels, chance=0.5, title=title)
        return Figure(f"The clearest of {len(self.comparisons)} columns. {sentences.ESTIMATES}", [panel])

    def figures(self) -> list[Figure]:
        return []


def _differences(comparison: Comparison) -> pd.DataFrame:
    """Its `rms` without the columns that are named for its own values."""
    own = [f"{kind}_{name}" for kind in ("mean", "n") for name in comparison.names]
    table = comparison.rms.drop(columns=own)
    table.insert(0, "variable", comparison.variable)
    return table


def _by_p(tables: list[pd.DataFrame]) -> pd.DataFrame:
    tested = [table for table in tables if "p" in table and len(table)]
    if not tested:
        return pd.DataFrame(columns=["variable", "p_holm"])
    return stacked(tested).sort_values("p", kind="stable", ignore_index=True)


def _passing(table: pd.DataFrame) -> list[str]:
    return list(table["variable"][table["p_holm"] < wording.LEVEL].unique())
