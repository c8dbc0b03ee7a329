"""Everything about one model, feature, spouse and code."""

import dataclasses
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from hmstore.analyses.couples.question import Question
from hmstore.analyses.couples.scorer import Scorer, named
from hmstore.analyses.couples.splits import SIDES
from hmstore.analyses.prediction import features, nested, validation
from hmstore.analyses.prediction.clusters import cluster_tests, described_k
from hmstore.analyses.prediction.features import Windowed
from hmstore.analyses.prediction.validation import Validation
from hmstore.analyses.prediction.vectors import Vectors, unpadded
from hmstore.ops import Codebook
from hmstore.schema import Array

KEYS = ["model", "feature", "spouse", "code"]


@dataclass(frozen=True)
class Findings:
    """A cell's part of each of the result's tables, and its fitted models by target."""

    key: dict[str, str]
    tables: dict[str, pd.DataFrame]
    scorers: dict[str, Scorer]
    #: Its accuracy in each permutation.
    null: Array
    #: Its part of the answer's features. The paper's protocol has none.
    shares: Vectors | None


@dataclass(frozen=True)
class _Fit:
    """The classification or the regression: its validation, its table's row, its K and its model."""

    found: Validation
    row: pd.DataFrame
    k: int
    scorer: Scorer


@dataclass(frozen=True)
class Cell:
    question: Question
    windowed: Windowed
    codebook: Codebook
    #: This spouse's "counts" and "shares" along `kind`, for every K and the split's sessions in its order.
    histograms: xr.DataArray
    #: The number of cells that Holm's correction runs over.
    tests: int

    def examine(self) -> Findings:
        split, design, paper = self.question.split, self.question.design, self._by_the_paper()
        paper_row = self.question.row(paper, None, "accuracy", k=design.ks[paper.choice])
        if design.paper:
            shares, classes = None, self._one_k(paper, classify=True)
            scores = self._one_k(self._nested_regression(), classify=False)
        else:
            table = unpadded(features.table(self.histograms.sel(kind="shares")))
            shares, columns = Vectors.of_shares(table), named(table, self.question.extra)
            classes, scores = (self._every_k(shares, columns, classify=kind) for kind in (True, False))
        held_out = {
            "evidence": pd.Series(classes.found.predictions, split.extremes.index),
            "predicted": scores.found.predictions,
        }
        tables = {
            "accuracy": classes.row,
            "paper": paper_row,
            "regression": scores.row,
            "clusters": self._clusters(classes.k),
            "predictions": split.sessions.assign(**held_out).reset_index(),
        }
        key = dict(
            zip(KEYS, [self.codebook.model, self.windowed.feature, split.spouse, split.code], strict=True)
        )
        return Findings(
            key, tables, {"class": classes.scorer, "score": scores.scorer}, classes.found.null, shares
        )

    def _every_k(self, shares: Vectors, columns: pd.DataFrame, *, classify: bool) -> _Fit:
        question, k = self.question, described_k(self.question.design.ks)
        found, raw = question.weigh(shares, self.tests, classify=classify)
        scorer = self._scorer(columns, question.with_extra(shares), self.codebook, classify=classify)
        return _Fit(found, question.row(found, raw, "accuracy" if classify else "r", k=k), k, scorer)

    def _one_k(self, found: Validation, *, classify: bool) -> _Fit:
        k = self.question.design.ks[found.choice]
        columns = named(features.table(self._counts(k)), self.question.extra)
        scorer = self._scorer(
            columns, Vectors.plain(columns.to_numpy()), self.codebook.at(k), classify=classify
        )
        return _Fit(found, self.question.row(found, None, "accuracy" if classify else "r", k=k), k, scorer)

    def _counts(self, k: int) -> xr.DataArray:
        return features.at_k(self.histograms.sel(kind="counts", drop=True), k)

    def _clusters(self, k: int) -> pd.DataFrame:
        question, counts = self.question, self._counts(k)[self.question.split.extreme]
        return cluster_tests(
            features.table(features.proportions(counts)),
            question.split.classes(),
            SIDES,
            seed=question.design.seed,
            covariates=question.covariates(classify=True),
            counts=features.table(counts) if question.design.paper else None,
        )

    def _candidates(self, rows: Array) -> list[Array]:
        """The counts at each K, beside any further features."""
        values = self.histograms.sel(kind="counts").transpose("k", "session", ..., "cluster").values[:, rows]
        extra = self.question.extra.to_numpy(float)[rows]
        return [
            np.hstack([at[..., :k].reshape(len(at), -1), extra])
            for at, k in zip(values, self.question.design.ks, strict=True)
        ]

    def _by_the_paper(self) -> Validation:
        """Session folds, raw counts, a nested choice of K and a binomial test."""
        split, classifier = self.question.split, self.question.design.classifier
        n = len(split.extremes)
        found = nested.validate(
            self._candidates(split.extreme), split.classes().values, classifier=classifier
        )
        low, high = validation.wilson(found.score, n)
        p = float(special.bdtrc(round(found.score * n) - 1, n, 0.5))
        return dataclasses.replace(found, low=low, high=high, p=p)

    def _nested_regression(self) -> Validation:
        design, candidates = self.question.design, self._candidates(self.question.rows(classify=False))
        scores = self.question.split.scores().values
        return nested.validate(
            candidates,
            scores,
            classify=False,
            permutations=design.permutations,
            tests=self.tests,
            seed=design.seed,
        )

    def _scorer(
        self, columns: pd.DataFrame, vectors: Vectors, codebook: Codebook, *, classify: bool
    ) -> Scorer:
        question, split, design = self.question, self.question.split, self.question.design
        about = {"spouse": split.spouse, "code": split.code, "protocol": design.protocol}
        about |= dataclasses.asdict(self.windowed) | {"extra": json.dumps(design.extra)}
        about |= {"own_axes": json.dumps(design.own_axes), "sources": json.dumps(question.sources)}
        about["confounded_with"] = question.confounded_with
        rows, outcome = question.rows(classify=classify), split.classes() if classify else split.scores()
        return Scorer.fit(columns[rows], vectors.take(rows), outcome, codebook, **about)
