"""What the couples study returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pandas as pd

from hmstore import phrases
from hmstore.analyses import wording
from hmstore.analyses.couples import plots
from hmstore.analyses.couples.cell import KEYS
from hmstore.analyses.couples.design import chosen
from hmstore.analyses.couples.scorer import Scorer
from hmstore.analyses.prediction import sentences
from hmstore.analyses.prediction.nuisance import adjustment
from hmstore.analyses.prediction.plots import centroid_panels, plot_estimates
from hmstore.analyses.result import Figure, Result
from hmstore.arguments import public
from hmstore.errors import InputError, UnknownNameError
from hmstore.ops import Codebook


@dataclass(kw_only=True, repr=False)
class Xiao(Result):
    """An answer for each spouse and code, and its detail by cell: a model, a feature, a spouse and a code."""

    title: ClassVar[str] = "Motion types and behaviour codes"
    terms: ClassVar[Mapping[str, str]] = sentences.SHARED | {
        "r": "The correlation of the raters' scores with those predicted for groups that the model had not "
        "seen. At 0 or below, nothing is predicted.",
        "M1": "Motion types that are found in all axes at once, and shared by the spouses.",
        "M2": "Motion types that are found for each axis, and shared by the spouses.",
        "M3": "Motion types that are found for each axis and each spouse.",
        "K": "The number of motion types. Predictions use every K together, and figures show one.",
        "spectrum": "How strong the movement is at each frequency.",
        "lsf": "Line spectral frequencies: the shape of the spectrum, whatever its strength.",
    }
    unvalidated: ClassVar[str] = f"{sentences.UNVALIDATED} The paper's own numbers have not been reproduced."
    protocol: str
    signal: str
    head_count: str
    #: Which of "answers", "accuracy" and "regression" have too few permutations for any p to pass.
    too_small: list[str]
    #: The leading test: the regression on all sessions, from all models and features together.
    answers: pd.DataFrame
    #: Top against bottom: balanced accuracy with its 95% interval, and the K that `clusters` describes.
    accuracy: pd.DataFrame
    #: The same under the paper's protocol: session folds, raw counts and a binomial test.
    paper: pd.DataFrame
    #: The score itself, in all sessions: r, RMSE and R2 of the held-out predictions.
    regression: pd.DataFrame
    means: pd.DataFrame
    #: Mean accuracy by feature, model and spouse.
    breakdown: pd.DataFrame
    comparisons: pd.DataFrame
    #: M2 against M3, for each spouse.
    within_spouses: pd.DataFrame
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

    @public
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

    @public
    def codebook(self, **cell: str) -> Codebook:
        """A cell's codebook at its K, to which `clusters` and `typical` refer."""
        dataset = self.scorer(target="class", **cell).dataset
        codebook = Codebook(dataset.drop_dims("column").drop_vars("offset"))
        return codebook.at(_rows(self.accuracy, cell)["k"].item()) if "k" in dataset.dims else codebook

    def findings(self) -> list[str]:
        if self.protocol == "paper":
            return self._by_the_paper()
        best = _clearest(self.answers, "r")
        others = [self._answered(row) for label, row in self.answers.iterrows() if label != best.name]
        return [self._answer(best), *others, self._detail()]

    def _answer(self, best: pd.Series) -> str:
        text = f"In {self.head_count}, {self._reading(best)}"
        if best["permutations"] and "answers" in self.too_small:
            return f"{text} {sentences.TOO_SMALL}"
        if len(self.answers) == 1:
            return text
        passed = self.answers[self.answers["p_holm"] < wording.LEVEL].drop(best.name, errors="ignore")
        text += f" That is the clearest of {len(self.answers)} scores"
        if len(passed):
            return f"{text}; it also predicted {phrases.joined(_score(row) for _, row in passed.iterrows())}."
        return text + (", and no other was significant." if best["p_holm"] < wording.LEVEL else ".")

    def _answered(self, row: pd.Series) -> str:
        return wording.capitalised(self._reading(row))

    def _reading(self, row: pd.Series) -> str:
        signal, raw = wording.signal_name(self.signal), adjustment(row, "r", "r")
        if pd.isna(row["r"]):
            return f"{_score(row)} cannot be told apart from {row['adjusted_for']}.{raw}"
        tested = pd.notna(row["p"]) and "answers" not in self.too_small
        verb = sentences.predicted(row["p_holm"]) if tested else "was used to predict"
        return (
            f"{signal} {verb} {_score(row)}: predicted and rated scores correlated at "
            f"r = {wording.effect(row, 'r', digits=2)}.{sentences.wider(row, 0)}{raw}"
        )

    def _detail(self) -> str:
        known, paper = self.accuracy.dropna(subset="accuracy"), self.paper["accuracy"].mean()
        beside = f"The paper's protocol, which can recognise couples, gives a mean accuracy of {paper:.2f}."
        if known.empty:
            return beside
        text = (
            "Sessions with the highest scores were told from those with the lowest with a mean accuracy of "
            f"{known['accuracy'].mean():.2f}, where chance is 0.50."
        )
        if known["p"].isna().all():
            return f"{text} {beside}"
        if "accuracy" in self.too_small:
            return f"{text} {sentences.TOO_SMALL.replace('any p', 'any p of an accuracy')} {beside}"
        count = int((known["p_holm"] < wording.LEVEL).sum())
        return (
            f"{text} Of {phrases.counted(len(known), 'combination')} of model, feature, spouse and code, "
            f"{count or 'none'} {'were' if count > 1 else 'was'} significant after correction. {beside}"
        )

    def _by_the_paper(self) -> list[str]:
        best, regressed = _best(self.accuracy, "accuracy"), _best(self.regression, "r")
        caveat = " Being the best of several, it is likely to be too high." if len(self.accuracy) > 1 else ""
        return [
            f"In {self.head_count}, {wording.signal_name(self.signal)} told sessions with high scores from "
            f"those with low ones with a mean accuracy of {self.accuracy['accuracy'].mean():.2f}, where "
            "chance is 0.50. This is the paper's protocol, which can recognise couples and so overstates "
            "accuracy.",
            f"The highest accuracy was {wording.effect(best.drop('p_holm'), 'accuracy', digits=2)}, for "
            f"{_name(best)}.{caveat}",
            "The best prediction of a score itself had r = "
            f"{wording.effect(regressed.drop('p_holm'), 'r', digits=2)}, for {_name(regressed)}.",
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        accuracy, caption = self.accuracy, "Top against bottom sessions, by the paper's protocol"
        if self.protocol != "paper":
            accuracy = accuracy.assign(accuracy_paper=self.paper["accuracy"], p_paper=self.paper["p"])
            caption = "Top against bottom sessions, beside the paper's protocol"
        tables = {
            "The answer for each spouse and code": self.answers,
            caption: accuracy,
            "Regression on the score": self.regression,
            "Mean accuracy of each feature, by model and spouse": self.breakdown,
            "M2 against M3 within each spouse": self.within_spouses,
            "Mean accuracy of each model, each feature and each spouse": self.means,
            "Differences in mean accuracy": self.comparisons,
            "Agreement among raters": self.agreement,
            "Sessions at the bottom, in the middle and at the top": self.splits,
            "Each cluster's share in top against bottom sessions": self.clusters,
            "Each cluster's most typical windows, in seconds": self.typical,
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def key_figure(self) -> Figure | None:
        if self.answers.empty:
            return None
        labels = list(self.answers["code"] + ", " + self.answers["spouse"])
        title = "Correlation with ratings (r)"
        panel = partial(plot_estimates, self.answers, "r", labels=labels, chance=0, title=title)
        return Figure(
            f"Predicted scores in groups that the model had not seen. {sentences.ESTIMATES}", [panel]
        )

    def figures(self) -> list[Figure]:
        beside = None if self.protocol == "paper" else self.paper
        panels = [
            partial(plots.plot_accuracy, rows, paper=beside)
            for _, rows in self.accuracy.groupby("spouse", sort=False)
        ]
        caption = "Top against bottom sessions, with 95% intervals. Filled dots survive Holm's correction."
        figures = [Figure(caption, panels)]
        for _, rows in self.accuracy.dropna(subset="accuracy").groupby("code", sort=False):
            best = _best(rows, "accuracy")
            cell = best[KEYS].to_dict()
            caption = f"Motion types in the most accurate cell: {_name(best)}. A wider curve has a smaller p."
            figures.append(
                Figure(caption, centroid_panels(self.codebook(**cell), _rows(self.clusters, cell)))
            )
        if self.regression["r"].notna().any():
            best = _best(self.regression, "r")
            panel = partial(plots.plot_regression, _rows(self.predictions, best[KEYS].to_dict()))
            named = f"{_score(best)} ({best['model']}, {best['feature']})"
            figures.append(Figure(f"Held-out predictions in the best regression: {named}.", [panel]))
        return figures


def _rows(table: pd.DataFrame, cell: dict[str, str]) -> pd.DataFrame:
    return table[(table[list(cell)] == [str(label) for label in cell.values()]).all(axis=1)]


def _best(table: pd.DataFrame, score: str) -> pd.Series:
    return table.loc[table[score].idxmax()]


def _clearest(table: pd.DataFrame, score: str) -> pd.Series:
    return table.sort_values(["p", score], ascending=[True, False]).iloc[0]


def _score(row: pd.Series) -> str:
    return f"the {row['spouse']}'s {row['code']}"


def _name(row: pd.Series) -> str:
    return f"{_score(row)} ({row['model']}, {row['feature']}, K = {row['k']})"
