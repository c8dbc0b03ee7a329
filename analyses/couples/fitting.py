"""The work of a couples study: its questions, their codebooks, and each cell."""

import itertools
from dataclasses import dataclass, field
from typing import Self

import pandas as pd
import xarray as xr

from hmstore import ops, parallel
from hmstore.analyses import type_names
from hmstore.analyses.cohort import Cohort, groups
from hmstore.analyses.couples.cell import Cell, Findings
from hmstore.analyses.couples.design import Design
from hmstore.analyses.couples.question import Question
from hmstore.analyses.couples.splits import Split, split_all
from hmstore.analyses.prediction import classifiers, features
from hmstore.analyses.prediction.clusters import TYPICAL, most_typical, nearest_windows
from hmstore.analyses.prediction.features import Sample
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.sources import session_sources, superseded_notes
from hmstore.ops import Codebook


@dataclass
class Fitted:
    design: Design
    cohort: Cohort
    groups: pd.Series
    questions: list[Question]
    notes: list[str]
    #: Whether some codebook was trained on only a sample of its windows.
    thinned: bool
    codebooks: dict[str, Codebook] = field(default_factory=dict)
    cells: list[Findings] = field(default_factory=list)

    @classmethod
    def of(cls, cohort: Cohort, design: Design) -> Self:
        store = cohort.store
        related = groups(store, "session") if design.paper else cohort.groups()
        extra = features.extras(store, design.extra)
        samples = [windowed.sample(store) for windowed in design.windowed]
        for sample in samples:
            cohort = features.with_windows(cohort, sample.whole())
        splits, notes = split_all(cohort, design.codes, related)
        if not splits:
            reasons = ["No code can be classified.", *notes[:2], features.why_few(cohort)]
            raise CannotRunError(" ".join(reasons).strip())
        sources = session_sources(store)
        questions = [Question.of(split, design, cohort, extra, sources) for split in splits]
        classifiers.check(design.classifier, design.cells_each * sum(each.fits() for each in questions))
        notes += superseded_notes(store, design.extra) + [
            note for each in questions for note in each.lacking()
        ]
        fitted = cls(design, cohort, related, questions, notes, any(sample.thinned for sample in samples))
        fitted._fit(samples)
        return fitted

    @property
    def splits(self) -> list[Split]:
        return [question.split for question in self.questions]

    @property
    def codes(self) -> list[str]:
        """Those that are analysed for some spouse."""
        return list(dict.fromkeys(split.code for split in self.splits))

    @property
    def head_count(self) -> str:
        return self.cohort.head_count({person for split in self.splits for person in split.people})

    def _fit(self, samples: list[Sample]) -> None:
        steps = self.design.cells_each * (len(self.codes) + 1)
        with parallel.progress_bar("Couples study", total=steps, delay=1) as bar:
            for model, sample in itertools.product(self.design.models, samples):
                books = {}
                for code in self.codes:
                    books[code] = self._codebook(sample, model, code)
                    bar.update()
                self.cells += self._examine(sample, books)
                bar.update()

    def _codebook(self, sample: Sample, model: str, code: str) -> Codebook:
        design, splits = self.design, [split for split in self.splits if split.code == code]
        middles = [sample.windows.sel(session=split.training, spouse=[split.spouse]) for split in splits]
        training = xr.concat(middles, "spouse", join="outer")
        if design.paper:
            codebook = ops.fit_codebook(training, k=design.ks, model=model, seed=design.seed)
        else:
            codebook = features.fit_every_k(training, design.ks, model=model, seed=design.seed)
            self.thinned |= features.training_step(training) > 1
        self.codebooks[f"xiao_{self.cohort.signal}_{sample.windowed.feature}_{model}_{code}"] = codebook
        return codebook

    def _examine(self, sample: Sample, books: dict[str, Codebook]) -> list[Findings]:
        histograms = sample.histograms(books, ["counts"] if self.design.paper else ["counts", "shares"])
        tests, cells = self.design.cells_each * len(self.questions), []
        for question, split in zip(self.questions, self.splits, strict=True):
            own = {"codebook": split.code, "spouse": split.spouse, "session": split.sessions.index}
            cells.append(
                Cell(question, sample.windowed, books[split.code], histograms.sel(own, drop=True), tests)
            )
        found, given = parallel.run(Cell.examine, cells), type_names.given(self.cohort.store)
        for split, findings in zip(self.splits, found, strict=True):
            codebook = books[split.code].at(findings.tables["accuracy"]["k"].item())
            windows = sample.windows.sel(session=split.sessions.index, spouse=[split.spouse])
            nearest = nearest_windows(windows, codebook=codebook)
            described = {
                "clusters": findings.tables["clusters"].assign(spouse=split.spouse),
                "typical": most_typical(nearest, codebook, TYPICAL),
            }
            findings.tables.update(
                {name: type_names.added(own, codebook, given) for name, own in described.items()}
            )
        return found
