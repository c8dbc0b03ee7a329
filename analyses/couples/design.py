"""The parameters of a couples study, checked, and the paragraph that describes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import hmstore
from hmstore import phrases
from hmstore.analyses.prediction import clusters, validation
from hmstore.analyses.prediction.features import MIN_WINDOWS, Windowed
from hmstore.analyses.stats.tidy import listed
from hmstore.errors import InputError, UnknownNameError
from hmstore.ops.codebook import MAX_WINDOWS

_FEATURES = {
    "spectrum": "the log power at multiples of 30/128 Hz up to 3.5 Hz",
    "lsf": "the line spectral frequencies of a 10th-order linear predictor at 30 Hz",
}
_MODELS = {
    "M1": "M1 (one codebook for all axes joined)",
    "M2": "M2 (a codebook per axis)",
    "M3": "M3 (a codebook per axis and spouse)",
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
    min_coverage: float
    seed: int

    @property
    def paper(self) -> bool:
        return self.protocol == "paper"

    def methods(self, sessions: int, groups: int, *, thinned: bool, rotation: bool) -> str:
        """The methods paragraph, for so many sessions in so many groups."""
        sample = f"{sessions} sessions" + ("" if groups == sessions else f" of {groups} groups")
        opening = (
            f"We analysed {sample} with hmstore {hmstore.__version__}, following Xiao, Georgiou, Baucom and "
            "Narayanan's power-spectral analysis of head motion."
        )
        tests = self._paper_tests() if self.paper else self._tests()
        return " ".join(
            [opening, self._features(rotation), self._codebooks(thinned), self._classifier(), tests]
        )

    def _features(self, rotation: bool) -> str:
        first = self.windowed[0]
        filled = f", after gaps of up to {first.max_gap:g} s were bridged linearly" if first.max_gap else ""
        described = " and by ".join(_FEATURES[each.feature] for each in self.windowed)
        axes = ", taken about the head's own axes," if rotation else ""
        return (
            f"Each axis of `{first.signal}`{axes} was cut into windows of {first.window:g} s every "
            f"{first.step:g} s, described by {described}. Windows with a missing frame were "
            f"dropped{filled}, as were people with data in under {self.min_coverage:.0%} of their frames "
            f"or with fewer than {MIN_WINDOWS} windows."
        )

    def _codebooks(self, thinned: bool) -> str:
        ks = self.ks
        sweep = (
            f"{ks[0]} to {ks[-1]}" if len(ks) > 2 and ks[-1] - ks[0] < len(ks) else ", ".join(map(str, ks))
        )
        subset = f", thinned evenly from a corpus of over {MAX_WINDOWS:,}" if thinned else ""
        return (
            f"For each spouse and code ({', '.join(self.codes)}), sessions were split by the raters' mean "
            "score into the bottom quarter, the middle and the top quarter, keeping equal scores together. "
            f"Codebooks were fitted by k-means (K = {sweep}; best of five runs; seed {self.seed}) to the "
            f"standardised windows of the middle sessions{subset}, as "
            f"{phrases.joined(_MODELS[name] for name in self.models)}."
        )

    def _classifier(self) -> str:
        joined = f", joined by {' and '.join(f'`{name}`' for name in self.extra)}" if self.extra else ""
        unit = "session" if self.paper or self.group == "session" else self.group
        inner = ", with an inner level of the same kind that chose K" if len(self.ks) > 1 else ""
        return (
            f"Top was told from bottom by {validation.describe(self.classifier)} on the standardised "
            f"{'counts' if self.paper else 'proportions'} of each person's cluster labels{joined}. Balanced "
            f"accuracy was estimated by leaving out one {unit} at a time{inner}. The score itself was "
            "predicted in all sessions by ridge regression with the same folds."
        )

    def _tests(self) -> str:
        if not self.permutations:
            significance = "Accuracies were not tested."
        else:
            significance = (
                f"P-values came from {self.permutations:,} permutations of the labels through the whole "
                "validation, exchanging them among groups of equal size and shuffling them within each. "
                "Holm's correction ran over each table"
            )
            refined = ", with more permutations where a cell could survive it."
            significance += refined if self.classifier is None else "."
        return (
            f"{significance} Each cluster's share was compared between top and bottom by a one-way ANOVA, "
            f"with p from {clusters.PERMUTATIONS:,} permutations that respected groups. Models, features and "
            "spouses were compared by t-tests with a variance that was clustered by group and scaled up for "
            "the folds' overlap."
        )

    def _paper_tests(self) -> str:
        return (
            "As in the paper, accuracies were tested by a binomial test, clusters by a one-way ANOVA, and "
            "models, features and spouses by paired t-tests over cells. These treat a couple's sessions as "
            "independent, and overstate both accuracy and significance."
        )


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
