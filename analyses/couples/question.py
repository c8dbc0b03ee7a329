"""Whether one spouse's movement predicts one code: what its cells share, and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hmstore.analyses.checks import RecordingChecks, check_recording
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.couples.design import Design
from hmstore.analyses.couples.splits import Split
from hmstore.analyses.prediction import evidence, nested
from hmstore.analyses.prediction.nuisance import Nuisance, beside_raw
from hmstore.analyses.prediction.validation import Validation
from hmstore.analyses.prediction.vectors import Vectors
from hmstore.schema import Array


@dataclass(frozen=True)
class Question:
    design: Design
    split: Split
    #: Further features, for the split's sessions in its order.
    extra: pd.DataFrame
    checks: RecordingChecks
    #: The measures of the recording that go with the score, in words.
    confounded_with: str
    #: The trackers and file formats of the split's sessions.
    sources: list[str]

    @classmethod
    def of(
        cls, split: Split, design: Design, cohort: Cohort, extra: pd.DataFrame, sources: pd.Series
    ) -> Self:
        sessions = split.sessions.index
        scores = split.sessions["score"].set_axis(split.people).rename(f"{split.code} of {split.spouse}")
        own = extra.xs(split.spouse, level="spouse").loc[sessions]
        checks, known = check_recording(cohort, scores), sorted(set(sources.reindex(sessions).dropna()))
        return cls(design, split, own, checks, checks.adjusted_for, known)

    @property
    def name(self) -> str:
        return f"the {self.split.spouse}'s {self.split.code}"

    @property
    def adjusted_for(self) -> str:
        return "" if self.design.paper else self.confounded_with

    def covariates(self, *, classify: bool) -> Array | None:
        return self.checks.covariates.to_numpy()[self.rows(classify=classify)] if self.adjusted_for else None

    def rows(self, *, classify: bool) -> Array:
        """The sessions of the classification, or of the regression."""
        return self.split.extreme if classify else np.ones(len(self.split.sessions), bool)

    def cautions(self) -> list[str]:
        return self.checks.unadjusted_notes if self.design.paper else self.checks.notes

    def lacking(self) -> list[str]:
        count = self.extra.isna().any(axis=1).sum()
        note = f"In {count} sessions, {self.split.spouse} lacks some extra features; they count as average."
        return [note] if count else []

    def fits(self) -> int:
        """How often one of its cells would fit a scikit-learn classifier."""
        design, extremes = self.design, self.split.extremes
        permuted = 0 if design.paper else (design.permutations + 1) * self.split.classes().folds
        return int(permuted + nested.fits(len(design.ks), len(extremes)))

    def with_extra(self, shares: Vectors) -> Vectors:
        return shares.beside(Vectors.of_extras(self.extra)) if self.design.extra else shares

    def weigh(self, shares: Vectors, tests: int, *, classify: bool) -> tuple[Validation, Validation | None]:
        """The finding and, if that is adjusted, the raw one."""
        design, outcome = self.design, self.split.classes() if classify else self.split.scores()
        vectors = self.with_extra(shares).take(self.rows(classify=classify))
        options = {"permutations": design.permutations, "tests": tests, "seed": design.seed}
        testing: dict[str, Any] = options | {"classifier": design.classifier if classify else None}
        found = evidence.weigh(vectors, outcome, covariates=self.covariates(classify=classify), **testing)
        return found, evidence.weigh(vectors, outcome, **testing) if self.adjusted_for else None

    def row(self, found: Validation, raw: Validation | None, score: str, **between: Any) -> pd.DataFrame:
        """A table's row, in which the score is "accuracy" or "r"."""
        row = {"n": len(found.predictions)} | found.row(score, **between)
        if score == "r":
            row |= self._errors(found.predictions)
        if raw is not None:
            row = beside_raw(row, raw.row(score), score, self.adjusted_for)
        return pd.DataFrame([row])

    def answer(self, shares: Sequence[Vectors], tests: int) -> pd.DataFrame:
        """The regression on the shares of all its cells together."""
        row = self.row(*self.weigh(Vectors.pooled(shares), tests, classify=False), "r")
        groups = self.split.sessions["group"].nunique()
        return pd.DataFrame([{"spouse": self.split.spouse, "code": self.split.code, "groups": groups}]).join(
            row
        )

    def _errors(self, predictions: Array) -> dict[str, float]:
        scores = self.split.scores().values
        net = Nuisance.of(len(scores), self.covariates(classify=False)).removed(scores)
        square = float(np.mean((predictions - scores.mean() - net) ** 2))
        return {"rmse": square**0.5, "r2": 1 - square / net.var() if net.any() else np.nan}
