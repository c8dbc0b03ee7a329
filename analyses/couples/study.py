"""The couples study from a store to its result."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import parallel
from hmstore.analyses import grouping
from hmstore.analyses.confounds import session_sources, source_confounds, superseded_notes, version_notes
from hmstore.analyses.couples import contrasts
from hmstore.analyses.couples.cell import KEYS, Cell, Findings
from hmstore.analyses.couples.design import Design, chosen
from hmstore.analyses.couples.result import Xiao
from hmstore.analyses.couples.splits import Split, split_all
from hmstore.analyses.coverage import MIN_COVERAGE
from hmstore.analyses.prediction import validation
from hmstore.analyses.prediction.clusters import most_typical, nearest_windows
from hmstore.analyses.prediction.features import (
    FEATURES,
    Windowed,
    about_own_axes,
    extras,
    tracked,
    whole_windows,
)
from hmstore.analyses.stats.agreement import icc
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.tidy import listed
from hmstore.errors import NotEnoughDataError
from hmstore.ops import axes_of, check_protocol
from hmstore.ops.codebook import MODELS, Codebook, fit_codebook, sizes
from hmstore.store import Store


def xiao(
    store: Store,
    *,
    signal: str = "motion",
    models: Sequence[str] = MODELS,
    features: Sequence[str] = FEATURES,
    codes: Sequence[str] | None = None,
    ks: Sequence[int] = range(4, 26),
    extra: Sequence[str] = (),
    group: str = "group",
    protocol: str = "default",
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    window: float = 2.0,
    step: float = 1.0,
    max_gap: float = 0.0,
    min_coverage: float = MIN_COVERAGE,
) -> Xiao:
    """Tell sessions with high scores from those with low ones by their motion types, after Xiao et al.

    There is a cell for each model, feature, spouse and code. `extra` names stored variables, such as `rms`
    or `synchrony`, that join the histograms. `classifier` is any of scikit-learn's; the default is ridge.
    Folds leave out a whole `group`; `protocol="paper"` leaves out sessions, which overstates accuracy,
    and takes `pose` as Euler angles.
    A store that can be written keeps the codebooks, under the names in the result's `codebooks`.
    """
    for name, source in (
        (signal, "Name another with `signal`, or ingest some recordings"),
        ("scores", "Add scores.csv to the catalog, and ingest it"),
    ):
        if name not in store:
            raise NotEnoughDataError(f"The store has no `{name}`. {source}.")
    validation.check_permutations(permutations)
    check_protocol(protocol)
    design = Design(
        windowed=[
            Windowed(signal, name, window, step, max_gap, protocol)
            for name in chosen("feature", features, FEATURES)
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
        min_coverage=min_coverage,
        seed=seed,
    )
    result = _CouplesStudy(store, design).run()
    if store.writable:
        store.save_models({name: codebook.dataset for name, codebook in result.codebooks.items()})
    return result


class _CouplesStudy:
    def __init__(self, store: Store, design: Design) -> None:
        self.store, self.design = store, design
        self.groups = grouping.groups(store, "session" if design.paper else design.group)
        self.scores = store["scores"].sel(code=design.codes).compute()
        self.extra = extras(store, design.extra)
        whole = [store.compute(whole_windows, each.signal, windowed=each) for each in design.windowed]
        windows = xr.concat(whole, "feature").min("feature")
        people, self.notes = tracked(store, design.windowed[0].signal, windows, design.min_coverage)
        self.splits, remarks = split_all(self.scores, people, self.groups)
        if not self.splits:
            reasons = " ".join([*remarks[:2], *(note.partition(":")[0] + "." for note in self.notes)])
            raise NotEnoughDataError(f"No code can be classified. {reasons}")
        self.notes += remarks + version_notes(store)
        self.notes += superseded_notes(store, [design.windowed[0].signal, *design.extra])
        self.sources = session_sources(store)
        for split in self.splits:
            self._check(split)
        self.codebooks: dict[str, Codebook] = {}
        self.thinned = False

    def _check(self, split: Split) -> None:
        design, sessions = self.design, split.sessions
        validation.check_classifier(design.classifier, len(design.ks), len(split.extremes), 0)
        if not design.paper:
            folds = split.extremes["group"].nunique()
            validation.check_classifier(design.classifier, len(design.ks), folds, design.permutations)
        self.notes += source_confounds(
            self.store.select(spouse=split.spouse),
            sessions["score"].rename(f"{split.code} of {split.spouse}"),
        )
        lacking = self.extra.xs(split.spouse, level="spouse").loc[sessions.index].isna().any(axis=1).sum()
        note = f"In {lacking} sessions, {split.spouse} lacks some extra features; they count as average."
        if lacking and note not in self.notes:
            self.notes.append(note)

    def run(self) -> Xiao:
        design, codes = self.design, list(dict.fromkeys(split.code for split in self.splits))
        steps = len(design.windowed) * len(design.models) * (len(codes) + 1)
        found: list[Findings] = []
        with parallel.progress_bar("Couples study", total=steps, delay=1) as bar:
            for windowed in design.windowed:
                sample = windowed.sample(self.store)
                self.thinned = bool(np.diff(sample["window"][:2])[0] > 1.5 * windowed.step)
                for model in design.models:
                    books = {}
                    for code in codes:
                        books[code] = self._codebook(windowed, sample, model, code)
                        bar.update()
                    found += self._examine(windowed, sample, books)
                    bar.update()
        return self._result(found)

    def _codebook(self, windowed: Windowed, sample: xr.DataArray, model: str, code: str) -> Codebook:
        middles = [
            sample.sel(session=split.training, spouse=[split.spouse])
            for split in self.splits
            if split.code == code
        ]
        training = xr.concat(middles, "spouse", join="outer")
        codebook = fit_codebook(training, k=self.design.ks, model=model, seed=self.design.seed)
        self.codebooks[f"xiao_{windowed.signal}_{windowed.feature}_{model}_{code}"] = codebook
        return codebook

    def _examine(
        self, windowed: Windowed, sample: xr.DataArray, books: dict[str, Codebook]
    ) -> Iterator[Findings]:
        design, counts, cells = self.design, windowed.counts(self.store, books), []
        tests = len(design.windowed) * len(design.models) * len(self.splits)
        for split in self.splits:
            sessions = split.sessions.index
            own = counts.sel(codebook=split.code, spouse=split.spouse, session=sessions, drop=True)
            extra = self.extra.xs(split.spouse, level="spouse").loc[sessions]
            sources = sorted(set(self.sources.reindex(sessions).dropna()))
            cells.append(Cell(design, windowed, split, books[split.code], own, extra, tests, sources))
        for cell, findings in zip(cells, parallel.run(Cell.examine, cells), strict=True):
            codebook = cell.codebook.at(findings.tables["accuracy"]["k"].item())
            windows = sample.sel(session=cell.split.sessions.index, spouse=[cell.split.spouse])
            findings.tables["typical"] = most_typical(
                nearest_windows(windows, codebook=codebook), codebook, 3
            )
            yield findings

    def _result(self, found: list[Findings]) -> Xiao:
        design = self.design
        found.sort(key=lambda each: design.models.index(each.key["model"]))
        tables = {name: _stacked(found, name) for name in found[0].tables}
        for name in ("accuracy", "paper", "regression"):
            tables[name]["p_holm"] = holm(tables[name]["p"])
        used = tables["predictions"]
        return Xiao(
            **tables,
            means=contrasts.means(tables["accuracy"]),
            comparisons=contrasts.comparisons(
                tables["accuracy"], used, [each.null for each in found], paper=design.paper
            ),
            agreement=self._agreement(),
            splits=pd.DataFrame([split.summary() for split in self.splits]),
            protocol=design.protocol,
            codebooks=self.codebooks,
            scorers={tuple(each.key.values()): each.scorers for each in found},
            methods=design.methods(
                used["session"].nunique(),
                used["group"].nunique(),
                thinned=self.thinned,
                rotation=any(axes_of(book.dataset) for book in self.codebooks.values()),
            ),
            notes=self.notes,
        )

    def _agreement(self) -> pd.DataFrame:
        """The reliability of the raters' mean, where two or more scored the same sessions."""
        ratings = self.scores.sortby("session").to_series().dropna().reset_index(name="score")
        ratings = ratings[ratings.duplicated(["session", "spouse", "code"], keep=False)]
        if ratings.empty:
            self.notes.append("No session has two raters, so their agreement is unknown.")
            return pd.DataFrame(columns=["spouse", "code", "form", "icc", "ci_low", "ci_high", "n", "raters"])
        ratings["group"] = ratings["session"].map(self.groups)
        forms = icc(ratings, "score", group="group", by=["spouse", "code"], seed=self.design.seed)
        return forms[forms.pop("preferred")].reset_index(drop=True)


def _stacked(found: list[Findings], name: str) -> pd.DataFrame:
    """One table of all the cells, with their keys first. M1's rows have no axis."""
    parts = [each.tables[name].assign(**each.key) for each in found]
    columns = dict.fromkeys([*KEYS, *max((part.columns for part in parts), key=len)])
    table = pd.concat(parts, ignore_index=True)[list(columns)]
    return table.fillna({column: "all" for column in columns if any(column not in part for part in parts)})
