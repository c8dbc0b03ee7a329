"""Everything about one model, feature, spouse and code."""

import dataclasses
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from hmstore.analyses.couples.design import Design
from hmstore.analyses.couples.scorer import Scorer, vectors
from hmstore.analyses.couples.splits import SIDES, Split
from hmstore.analyses.prediction import features, validation
from hmstore.analyses.prediction.clusters import cluster_tests
from hmstore.analyses.prediction.features import Windowed
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.analyses.prediction.validation import Validation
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


@dataclass(frozen=True)
class Cell:
    design: Design
    windowed: Windowed
    split: Split
    codebook: Codebook
    #: This spouse's histograms for every K, and further features, for the split's sessions in its order.
    counts: xr.DataArray
    extra: pd.DataFrame
    #: The number of cells that Holm's correction runs over.
    tests: int
    #: The trackers and file formats of the split's sessions.
    sources: list[str]

    def examine(self) -> Findings:
        split, design, extreme = self.split, self.design, self.split.sessions["side"].to_numpy() != 0
        classes, scores = split.classes(), split.scores()
        paper = self._by_the_paper(extreme)
        found = paper if design.paper else self._validate(classes, extreme)
        regressed = self._validate(scores, slice(None))
        shares = features.table(features.shares(self._at(design.ks[found.choice])))[extreme]
        held_out = {
            "evidence": pd.Series(found.predictions, split.extremes.index),
            "predicted": regressed.predictions,
        }
        square = float(np.mean((regressed.predictions - scores.values) ** 2))
        tables = {
            "accuracy": self._row(found, "accuracy"),
            "paper": self._row(paper, "accuracy"),
            "regression": self._row(regressed, "r").assign(
                rmse=square**0.5, r2=1 - square / scores.values.var()
            ),
            "clusters": cluster_tests(shares, classes, SIDES, seed=design.seed, paper=design.paper),
            "predictions": split.sessions.assign(**held_out).reset_index(),
        }
        scorers = {
            "class": self._scorer(found, classes, extreme),
            "score": self._scorer(regressed, scores, slice(None)),
        }
        key = [self.codebook.model, self.windowed.feature, split.spouse, split.code]
        return Findings(dict(zip(KEYS, key, strict=True)), tables, scorers, found.null)

    def _at(self, k: int) -> xr.DataArray:
        return self.counts.sel(k=k, drop=True).isel(cluster=slice(k))

    def _candidates(self, rows: Array | slice, *, raw: bool) -> list[Array]:
        """What `vectors` gives for each K, without its labels."""
        histograms = self.counts if raw else features.shares(self.counts)
        values = histograms.transpose("k", "session", ..., "cluster").values[:, rows]
        extra = self.extra.to_numpy(float)[rows]
        return [
            np.hstack([at[..., :k].reshape(len(at), -1), extra])
            for at, k in zip(values, self.design.ks, strict=True)
        ]

    def _validate(self, outcome: Outcome, rows: Array | slice) -> Validation:
        design = self.design
        return validation.validate(
            self._candidates(rows, raw=design.paper),
            outcome,
            permutations=design.permutations,
            tests=self.tests,
            seed=design.seed,
            classifier=design.classifier if outcome.classify else None,
        )

    def _by_the_paper(self, rows: Array) -> Validation:
        """Session folds, raw counts and a binomial test."""
        n = len(self.split.extremes)
        outcome = Outcome(self.split.classes().values, np.arange(n))
        candidates = self._candidates(rows, raw=True)
        found = validation.validate(candidates, outcome, permutations=0, classifier=self.design.classifier)
        low, high = validation.wilson(found.score, n)
        p = float(special.bdtrc(round(found.score * n) - 1, n, 0.5))
        return dataclasses.replace(found, low=low, high=high, p=p)

    def _row(self, found: Validation, score: str) -> pd.DataFrame:
        row = {"n": len(found.predictions), score: found.score, "ci_low": found.low, "ci_high": found.high}
        row |= {"k": self.design.ks[found.choice], "permutations": found.permutations, "p": found.p}
        return pd.DataFrame([row])

    def _scorer(self, found: Validation, outcome: Outcome, rows: Array | slice) -> Scorer:
        design, k = self.design, self.design.ks[found.choice]
        about = {"spouse": self.split.spouse, "code": self.split.code, "protocol": design.protocol}
        about |= dataclasses.asdict(self.windowed) | {"extra": json.dumps(design.extra)}
        about |= {"own_axes": json.dumps(design.own_axes), "sources": json.dumps(self.sources)}
        training = vectors(self._at(k), self.extra, raw=design.paper)[rows]
        return Scorer.fit(training, outcome, self.codebook.at(k), **about)
