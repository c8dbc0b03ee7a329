"""The couples study from a store to its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, parallel
from hmstore.analyses import checks
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort, groups, left_out_of
from hmstore.analyses.couples import contrasts
from hmstore.analyses.couples.cell import KEYS, Cell, Findings
from hmstore.analyses.couples.design import Design, Record, chosen
from hmstore.analyses.couples.question import Question
from hmstore.analyses.couples.result import Xiao
from hmstore.analyses.couples.splits import split_all
from hmstore.analyses.prediction import classifiers, validation
from hmstore.analyses.prediction.clusters import most_typical, nearest_windows
from hmstore.analyses.prediction.features import (
    FEATURES,
    KS,
    Sample,
    Windowed,
    about_own_axes,
    extras,
    fit_every_k,
    training_step,
    why_few,
    with_windows,
)
from hmstore.analyses.prediction.nuisance import stacked
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.sources import session_sources, superseded_notes
from hmstore.analyses.stats.agreement import icc
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.tidy import listed
from hmstore.ops.codebook import MODELS, Codebook, sizes
from hmstore.store import Store


def xiao(
    store: Store,
    *,
    signal: str | None = None,
    models: Sequence[str] = MODELS,
    features: Sequence[str] = tuple(FEATURES),
    codes: Sequence[str] | None = None,
    ks: Sequence[int] = KS,
    extra: Sequence[str] = (),
    group: str = "group",
    protocol: str = "default",
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    window: float = 2.0,
    step: float = 1.0,
    max_gap: float | None = None,
    min_coverage: float = MIN_COVERAGE,
) -> Xiao:
    """Tell sessions with high scores from those with low ones by their motion types, after Xiao et al.

    Each spouse and code gets an answer, and a cell for each model and feature. `extra` names stored
    variables or detected events, such as `rms` or `nod`, that join the motion types. `classifier` is any
    of scikit-learn's, or ridge.
    Folds leave out a whole `group`. `protocol="paper"` leaves out sessions, which overstates accuracy,
    chooses one K, takes `pose` as Euler angles, and bridges no gaps unless `max_gap` is given.
    A store that can be written keeps the codebooks, under the names in the result's `codebooks`.
    """
    _check_inputs(store, signal)
    validation.check_permutations(permutations)
    ops.check_protocol(protocol)
    if max_gap is None:
        max_gap = 0.0 if protocol == "paper" else ops.SHORT_GAP
    cohort = Cohort.of(store, signal, group=group, min_coverage=min_coverage)
    design = Design(
        windowed=[
            Windowed(cohort.signal, name, window, step, max_gap, protocol)
            for name in chosen("feature", features, list(FEATURES))
        ],
        models=chosen("model", models, MODELS),
        codes=chosen("code", codes, store["scores"]["code"].values.tolist()),
        ks=sizes(ks),
        extra=listed(extra),
        own_axes=about_own_axes(store, listed(extra)),
        group=group,
        protocol=protocol,
        classifier=classifier,
        permutations=permutations,
        seed=seed,
    )
    result = _CouplesStudy(cohort, design).run()
    if store.writable:
        store.save_models({name: codebook.dataset for name, codebook in result.codebooks.items()})
    return result


def _check_inputs(store: Store, signal: str | None) -> None:
    if signal is not None and signal not in store:
        raise CannotRunError(
            f"The store has no `{signal}`. Name another with `signal`, or ingest some recordings."
        )
    if "scores" not in store:
        rows = [f"{session},{spouse},rater1,5" for session, spouse in store.people().index[:2]]
        raise CannotRunError(
            "The store has no `scores`: each rater's score for each person and session, a column per code.",
            lines="\n".join(["session,spouse,rater,warmth", *rows]),
            file="scores.csv",
        )


class _CouplesStudy:
    def __init__(self, cohort: Cohort, design: Design) -> None:
        self.store, self.design = cohort.store, design
        self.groups = cohort.groups() if not design.paper else groups(self.store, "session")
        self.extra = extras(self.store, design.extra)
        self.samples = [windowed.sample(self.store) for windowed in design.windowed]
        for sample in self.samples:
            cohort = with_windows(cohort, sample.whole())
        splits, remarks = split_all(cohort, design.codes, self.groups)
        if not splits:
            raise CannotRunError(
                " ".join(["No code can be classified.", *remarks[:2], why_few(cohort)]).strip()
            )
        self.cohort, sources = cohort, session_sources(self.store)
        self.questions = [Question.of(split, design, cohort, self.extra, sources) for split in splits]
        self.models = len(design.windowed) * len(design.models)
        classifiers.check(design.classifier, self.models * sum(each.fits() for each in self.questions))
        self.notes = remarks + superseded_notes(self.store, design.extra)
        self.notes += [note for question in self.questions for note in question.lacking()]
        self.codebooks: dict[str, Codebook] = {}
        self.thinned = any(sample.thinned for sample in self.samples)

    def run(self) -> Xiao:
        design, codes = self.design, list(dict.fromkeys(each.split.code for each in self.questions))
        found: list[Findings] = []
        with parallel.progress_bar("Couples study", total=self.models * (len(codes) + 1), delay=1) as bar:
            for sample in self.samples:
                for model in design.models:
                    books = {}
                    for code in codes:
                        books[code] = self._codebook(sample, model, code)
                        bar.update()
                    found += self._examine(sample, books)
                    bar.update()
        return self._result(sorted(found, key=lambda each: design.models.index(each.key["model"])))

    def _codebook(self, sample: Sample, model: str, code: str) -> Codebook:
        design, splits = self.design, [each.split for each in self.questions if each.split.code == code]
        middles = [sample.windows.sel(session=split.training, spouse=[split.spouse]) for split in splits]
        training = xr.concat(middles, "spouse", join="outer")
        if design.paper:
            codebook = ops.fit_codebook(training, k=design.ks, model=model, seed=design.seed)
        else:
            codebook = fit_every_k(training, design.ks, model=model, seed=design.seed)
            self.thinned |= training_step(training) > 1
        self.codebooks[f"xiao_{self.cohort.signal}_{sample.windowed.feature}_{model}_{code}"] = codebook
        return codebook

    def _examine(self, sample: Sample, books: dict[str, Codebook]) -> list[Findings]:
        kinds = ["counts"] if self.design.paper else ["counts", "shares"]
        histograms, cells = sample.histograms(books, kinds), []
        for question in self.questions:
            split = question.split
            own = histograms.sel(
                codebook=split.code, spouse=split.spouse, session=split.sessions.index, drop=True
            )
            cells.append(
                Cell(question, sample.windowed, books[split.code], own, self.models * len(self.questions))
            )
        found = parallel.run(Cell.examine, cells)
        for cell, findings in zip(cells, found, strict=True):
            split, codebook = cell.question.split, cell.codebook.at(findings.tables["accuracy"]["k"].item())
            windows = sample.windows.sel(session=split.sessions.index, spouse=[split.spouse])
            findings.tables["typical"] = most_typical(
                nearest_windows(windows, codebook=codebook), codebook, 3
            )
        return found

    def _answers(self, found: list[Findings]) -> pd.DataFrame:
        """A row for each spouse and code. The paper's protocol has only its cells."""
        if self.design.paper:
            return pd.DataFrame(columns=["spouse", "code", "n", "r", "ci_low", "ci_high", "p", "p_holm"])

        def answer(question: Question) -> pd.DataFrame:
            key = question.split.spouse, question.split.code
            own = [each.shares for each in found if (each.key["spouse"], each.key["code"]) == key]
            return question.answer([shares for shares in own if shares is not None], len(self.questions))

        return _corrected(stacked(parallel.run(answer, self.questions)))

    def _result(self, found: list[Findings]) -> Xiao:
        design, splits = self.design, [question.split for question in self.questions]
        tables = {name: _stacked(found, name) for name in found[0].tables}
        tables |= {name: _corrected(tables[name]) for name in ("accuracy", "paper", "regression")}
        comparisons, within = contrasts.comparisons(
            tables["accuracy"], tables["predictions"], [each.null for each in found], paper=design.paper
        )
        record, agreement = self._record(comparisons), self._agreement()
        cautions = [note for question in self.questions for note in question.cautions()]
        return Xiao(
            **tables,
            answers=self._answers(found),
            means=contrasts.means(tables["accuracy"]),
            breakdown=contrasts.breakdown(tables["accuracy"]),
            comparisons=comparisons,
            within_spouses=within,
            agreement=agreement,
            splits=pd.DataFrame([split.summary() for split in splits]),
            protocol=design.protocol,
            signal=self.cohort.signal,
            head_count=record.head_count,
            too_small=self._too_small(),
            codebooks=self.codebooks,
            scorers={tuple(each.key.values()): each.scorers for each in found},
            methods=design.methods(record),
            notes=list(dict.fromkeys([*cautions, *self.cohort.notes(), *self.notes])),
            cautions=cautions + self.cohort.cautions(),
            left_out=self._left_out(),
        )

    def _too_small(self) -> list[str]:
        """The tables in which no row could have been significant."""
        design, splits = self.design, [question.split for question in self.questions]
        scores, cells = [split.scores() for split in splits], self.models * len(splits)
        families = {
            "answers": (scores, len(splits), None),
            "regression": (scores, cells, None),
            "accuracy": ([split.classes() for split in splits], cells, design.classifier),
        }
        return [
            name
            for name, (outcomes, tests, classifier) in families.items()
            if not any(validation.can_pass(one, tests, design.permutations, classifier) for one in outcomes)
        ]

    def _left_out(self) -> pd.DataFrame:
        """Those left out of everything, and then those left out of one code."""
        scores, inside = self.cohort.scores(), self.cohort.people
        parts = {}
        for code in dict.fromkeys(question.split.code for question in self.questions):
            used = [who for each in self.questions if each.split.code == code for who in each.split.people]
            own = self.cohort.without(scores.index[~np.isfinite(scores[code])], "no score")
            own = own.without(inside.difference(used), "the role's scores are too few or too alike")
            parts[code] = replace(own, everyone=own.everyone.loc[inside])
        return left_out_of({"": self.cohort} | parts)

    def _record(self, comparisons: pd.DataFrame) -> Record:
        splits = [question.split for question in self.questions]
        return Record(
            head_count=self.cohort.head_count({who for split in splits for who in split.people}),
            coverage=self.cohort.methods(),
            checks=checks.methods([question.checks for question in self.questions]),
            adjusted=[
                f"{each.adjusted_for}, for {each.name}" for each in self.questions if each.adjusted_for
            ],
            codes=list(dict.fromkeys(split.code for split in splits)),
            answers=len(splits),
            cells=self.models * len(splits),
            compared=[f"{factor}s" for factor in comparisons["factor"][comparisons["p"].notna()].unique()],
            rotation=any(ops.axes_of(book.dataset) for book in self.codebooks.values()),
            thinned=self.thinned,
            no_middle=any(len(split.training) == len(split.sessions) for split in splits),
        )

    def _agreement(self) -> pd.DataFrame:
        """The reliability of the raters' mean, where two or more scored the same sessions."""
        scores = self.store["scores"].sel(code=self.design.codes).compute()
        ratings = scores.sortby("session").to_series().dropna().reset_index(name="score")
        ratings = ratings[ratings.duplicated(["session", "spouse", "code"], keep=False)]
        if ratings.empty:
            self.notes.append("No session has two raters, so their agreement is unknown.")
            return pd.DataFrame(columns=["spouse", "code", "form", "icc", "ci_low", "ci_high", "n", "raters"])
        ratings["group"] = ratings["session"].map(self.groups)
        forms = icc(ratings, "score", group="group", by=["spouse", "code"], seed=self.design.seed)
        return forms[forms.pop("preferred")].reset_index(drop=True)


def _corrected(table: pd.DataFrame) -> pd.DataFrame:
    """With `p_holm` last, but for the columns of any adjustment."""
    table.insert([*table, "adjusted_for"].index("adjusted_for"), "p_holm", holm(table["p"]))
    return table


def _stacked(found: list[Findings], name: str) -> pd.DataFrame:
    """One table of all the cells, with their keys first. M1's rows have no axis."""
    parts = [each.tables[name] for each in found]
    columns = dict.fromkeys([*KEYS, *max((part.columns for part in parts), key=len)])
    keys = pd.DataFrame([each.key for each in found for _ in range(len(each.tables[name]))], columns=KEYS)
    table = stacked(parts).assign(**keys)[list(columns)]
    if name not in ("clusters", "typical"):
        return table
    return table.fillna(
        {
            column: "all"
            for column in columns
            if column not in KEYS and any(column not in part for part in parts)
        }
    )
