"""What the couples study returns."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pandas as pd

from hmstore.analyses.couples import plots
from hmstore.analyses.couples.cell import KEYS
from hmstore.analyses.couples.design import chosen
from hmstore.analyses.couples.scorer import Scorer
from hmstore.analyses.prediction.plots import centroid_panels
from hmstore.analyses.prediction.validation import LEVEL
from hmstore.analyses.result import Figure, Result, uncertainty
from hmstore.errors import InputError, UnknownNameError
from hmstore.ops import Codebook


@dataclass(kw_only=True, repr=False)
class Xiao(Result):
    """Tables with a row, or several, for each cell: a model, a feature, a spouse and a code."""

    title: ClassVar[str] = "Motion types and behaviour codes"
    protocol: str
    #: Top against bottom: balanced accuracy with its 95% interval, and the K that most folds chose.
    accuracy: pd.DataFrame
    #: The same under the paper's protocol: session folds, raw counts and a binomial test.
    paper: pd.DataFrame
    #: The score itself, in all sessions: r, RMSE and R2 of the held-out predictions.
    regression: pd.DataFrame
    means: pd.DataFrame
    comparisons: pd.DataFrame
    #: Each cluster's share in top against bottom sessions, at the cell's K.
    clusters: pd.DataFrame
    typical: pd.DataFrame
    agreement: pd.DataFrame
    splits: pd.DataFrame
    #: Each session's held-out `evidence` for top (where `side` is not 0) and its `predicted` score.
    predictions: pd.DataFrame
    #: Each holds every K. A store that can be written keeps them under these names.
    codebooks: dict[str, Codebook]
    scorers: dict[tuple[str, ...], dict[str, Scorer]]

    def scorer(self, *, target: str = "score", **cell: str) -> Scorer:
        """A cell's model, fitted to all its sessions, that predicts the "score" or the "class" of new ones.

        Name the cell by `model`, `feature`, `spouse` and `code`, as far as there is a choice.
        """
        if unknown := set(cell) - set(KEYS):
            raise UnknownNameError(f"A cell has no `{unknown.pop()}`. Name it by {', '.join(KEYS)}.")
        rows = _rows(self.accuracy, cell)[KEYS]
        if len(rows) != 1:
            choices = "; ".join(f"{key}: {', '.join(self.accuracy[key].unique())}" for key in KEYS)
            raise InputError(f"{len(rows)} cells match {cell}. Name one, from {choices}.")
        return self.scorers[tuple(rows.iloc[0])][chosen("target", [target], ["score", "class"])[0]]

    def codebook(self, **cell: str) -> Codebook:
        """A cell's codebook at its K, to which `clusters` and `typical` refer."""
        dataset = self.scorer(target="class", **cell).dataset
        return Codebook(dataset.drop_dims("column").drop_vars("offset"))

    def findings(self) -> list[str]:
        best, mean = _best(self.accuracy, "accuracy"), self.accuracy["accuracy"].mean()
        regressed = _best(self.regression, "r")
        caveat = " Being the best of several, it is likely to be too high." if len(self.accuracy) > 1 else ""
        if self.protocol == "paper":
            protocol = "This is the paper's protocol, which can recognise couples and so overstates accuracy."
        else:
            protocol = (
                f"The paper's protocol, which can recognise couples, gives a mean accuracy of "
                f"{self.paper['accuracy'].mean():.2f} on the same data."
            )
        return [
            "Head movement told sessions with high scores from those with low ones with a mean accuracy of "
            f"{mean:.2f}, where chance is 0.50{_survivors(self.accuracy)}.",
            f"The highest accuracy was {best['accuracy']:.2f} {uncertainty(best)}, for "
            f"{_name(best)}.{caveat}",
            f"The best prediction of a score itself had r = {regressed['r']:.2f} {uncertainty(regressed)}, "
            f"for {_name(regressed)}{_survivors(self.regression)}.",
            protocol,
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        accuracy, caption = self.accuracy, "Top against bottom sessions, by the paper's protocol"
        if self.protocol != "paper":
            accuracy = accuracy.assign(accuracy_paper=self.paper["accuracy"], p_paper=self.paper["p"])
            caption = "Top against bottom sessions, beside the paper's protocol"
        tables = {
            caption: accuracy,
            "Regression on the score": self.regression,
            "Mean accuracy by model, feature and spouse": self.means,
            "Differences in mean accuracy": self.comparisons,
            "Agreement among raters": self.agreement,
            "Sessions at the bottom, in the middle and at the top": self.splits,
            "Each cluster's share in top against bottom sessions": self.clusters,
            "Each cluster's most typical windows, in seconds": self.typical,
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def figures(self) -> list[Figure]:
        beside = None if self.protocol == "paper" else self.paper
        panels = [
            partial(plots.plot_accuracy, rows, paper=beside)
            for _, rows in self.accuracy.groupby("spouse", sort=False)
        ]
        caption = "Top against bottom sessions, with 95% intervals. Filled dots survive Holm's correction."
        figures = [Figure(caption, panels)]
        for _, rows in self.accuracy.groupby("code", sort=False):
            best = _best(rows, "accuracy")
            cell = best[KEYS].to_dict()
            caption = f"Motion types that best predicted {_name(best)}. A wider curve has a smaller p."
            figures.append(
                Figure(caption, centroid_panels(self.codebook(**cell), _rows(self.clusters, cell)))
            )
        best = _best(self.regression, "r")
        panel = partial(plots.plot_regression, _rows(self.predictions, best[KEYS].to_dict()))
        return [*figures, Figure(f"Held-out predictions in the best regression: {_name(best)}.", [panel])]


def _rows(table: pd.DataFrame, cell: dict[str, str]) -> pd.DataFrame:
    return table[(table[list(cell)] == pd.Series(cell, dtype=object)).all(axis=1)]


def _best(table: pd.DataFrame, score: str) -> pd.Series:
    return table.loc[table[score].idxmax()]


def _name(row: pd.Series) -> str:
    return f"the {row['spouse']}'s {row['code']} ({row['model']}, {row['feature']}, K = {row['k']})"


def _survivors(table: pd.DataFrame) -> str:
    if table["p"].isna().all():
        return ""
    rows = table[table["p_holm"] < LEVEL]
    which = ", ".join(dict.fromkeys("the " + rows["spouse"] + "'s " + rows["code"]))
    count = f"{len(rows)} of {len(table)} combinations of model, feature, spouse and code"
    return f". After Holm's correction, {count} beat chance" + (f", for {which}" if which else "")
