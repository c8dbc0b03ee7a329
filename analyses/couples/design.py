"""The parameters of a couples study, checked, and the paragraph that describes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import hmstore
from hmstore import phrases
from hmstore.analyses.prediction import classifiers, clusters, evidence, ridge
from hmstore.analyses.prediction.features import SHARES, Windowed, listed_ks
from hmstore.analyses.stats.tidy import listed
from hmstore.errors import InputError, UnknownNameError

MODELS = {
    "M1": "one codebook for all axes joined",
    "M2": "a codebook per axis",
    "M3": "a codebook per axis and spouse",
}


@dataclass(frozen=True, kw_only=True)
class Design:
    windowed: list[Windowed]
    models: list[str]
    codes: list[str]
    ks: list[int]
    extra: list[str]
    #: Those of `extra` that are about the head's own axes.
    own_axes: list[str]
    group: str
    protocol: str
    classifier: Any
    permutations: int
    seed: int

    @property
    def paper(self) -> bool:
        return self.protocol == "paper"

    def methods(self, ran: "Record") -> str:
        """The methods paragraph, from the record of what ran."""
        sentences = [
            f"We analysed {ran.head_count} with hmstore {hmstore.__version__}, following Xiao, Georgiou, "
            "Baucom and Narayanan's power-spectral analysis of head motion.",
            ran.coverage,
            self.windowed[0].methods([each.feature for each in self.windowed], rotation=ran.rotation),
            self._codebooks(ran),
            self._classifier(),
            self._paper_tests(ran) if self.paper else self._tests(ran),
            ran.checks,
        ]
        if ran.adjusted:
            sentences.append(f"These were held fixed in each fold and test: {'; '.join(ran.adjusted)}.")
        return " ".join(filter(None, sentences))

    def _codebooks(self, ran: "Record") -> str:
        runs = "best of five runs" if self.paper else "one run each"
        return (
            f"For each spouse and code ({', '.join(ran.codes)}), sessions were split by the raters' mean "
            "score into the bottom quarter, the middle and the top quarter, keeping equal scores together. "
            f"Codebooks were fitted by k-means (K = {listed_ks(self.ks)}; {runs}; seed {self.seed}) to "
            f"{'an even sample of ' if ran.thinned else ''}the standardised windows of the middle sessions"
            f"{' (or of all, where ties left no middle)' if ran.no_middle else ''}, as "
            f"{phrases.joined(f'{name} ({MODELS[name]})' for name in self.models)}."
        )

    def _classifier(self) -> str:
        joined = f", joined by {' and '.join(f'`{name}`' for name in self.extra)}" if self.extra else ""
        unit = "session" if self.paper or self.group == "session" else self.group
        chosen = ", with an inner level of the same kind that chose K" if self.paper and self.ks[1:] else ""
        model = classifiers.describe(self.classifier, ridge.ALPHA if self.paper else evidence.ALPHA)
        features = "counts of each person's cluster labels" if self.paper else "shares"
        validated = (
            f"Top was told from bottom by {model} on the standardised {features}{joined}. Balanced "
            f"accuracy was estimated by leaving out one {unit} at a time{chosen}. The score itself was "
            "predicted in all sessions by ridge regression with the same folds."
        )
        if self.paper:
            return validated
        several = len(self.models) * len(self.windowed) > 1
        pooled = " The answer for a spouse and code was that regression on all models and features together."
        return f"{SHARES} {validated}{pooled if several else ''}"

    def _tests(self, ran: "Record") -> str:
        sentences = ["Accuracies and regressions were not tested."]
        if self.permutations:
            sentences = [evidence.methods(self.permutations), self._correction(ran)]
        sentences.append(
            f"Clusters were described at K = {clusters.described_k(self.ks)}. {clusters.METHODS}"
        )
        if ran.compared:
            sentences.append(
                f"Mean accuracies were compared between {phrases.joined(ran.compared)} by t-tests with a "
                "variance that was clustered by group and scaled up for the folds' overlap."
            )
        return " ".join(filter(None, sentences))

    def _correction(self, ran: "Record") -> str:
        families = [f"the {ran.answers} answers"] if ran.answers > 1 else []
        families += [f"the {ran.cells} {name}" for name in ("accuracies", "regressions") if ran.cells > 1]
        return f"Holm's correction ran separately over {phrases.joined(families)}." if families else ""

    def _paper_tests(self, ran: "Record") -> str:
        tests = ["accuracies were tested by a binomial test", "clusters' counts by a one-way ANOVA"]
        if ran.compared:
            tests.append(f"differences between {phrases.joined(ran.compared)} by paired t-tests over cells")
        permuted = f" Regressions were tested by at least {self.permutations:,} permutations of the scores."
        return (
            f"As in the paper, {phrases.joined(tests)}, with no correction. These treat a couple's sessions "
            f"as independent, and overstate both accuracy and significance."
            f"{permuted if self.permutations else ''}"
        )


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a study did, where that depends on the data."""

    head_count: str
    #: The sentences on coverage and on the checks of the recording.
    coverage: str
    checks: str
    #: As in "frame rate, for the wife's Blame".
    adjusted: list[str]
    codes: list[str]
    answers: int
    cells: int
    #: Which of "models", "features" and "spouses" were tested against each other.
    compared: list[str]
    rotation: bool
    thinned: bool
    no_middle: bool


def chosen(kind: str, wanted: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """One name or several, each of which must be known; None is all."""
    # A catalog's codes are stored in lower case, however their headers were typed.
    spellings = {str(name).casefold(): name for name in known} | {name: name for name in known}
    given = listed(known if wanted is None else wanted)
    names = [spellings.get(name, spellings.get(str(name).casefold(), name)) for name in given]
    choices = ", ".join(map(str, known))
    if not names:
        raise InputError(f"Name at least one {kind}, from {choices}.")
    if unknown := [name for name in names if name not in known]:
        raise UnknownNameError(f"There is no {kind} {unknown[0]!r}. Choose from {choices}.")
    return list(dict.fromkeys(names))
