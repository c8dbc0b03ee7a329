"""Each spouse's sessions, split by a code into the bottom quarter, the middle and the top quarter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hmstore import phrases
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array

#: Quarters of fewer sessions than this are too small to classify.
MIN_SESSIONS = 20
#: Where ties leave less than this share in the middle, codebooks are trained on all the sessions.
MIN_MIDDLE = 0.1
#: The names of the sides -1 and +1.
SIDES = ("bottom", "top")


@dataclass(frozen=True)
class Split:
    """`sessions` is sorted by group, and has the columns group, score and side (-1, 0 or 1)."""

    spouse: str
    code: str
    sessions: pd.DataFrame

    @cached_property
    def extreme(self) -> Array:
        """Which sessions are at the bottom or the top."""
        return np.asarray(self.sessions["side"] != 0)

    @cached_property
    def extremes(self) -> pd.DataFrame:
        return self.sessions[self.extreme]

    @property
    def people(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([self.sessions.index, [self.spouse]], names=["session", "spouse"])

    @property
    def has_middle(self) -> bool:
        return bool((~self.extreme).mean() >= MIN_MIDDLE)

    @property
    def training(self) -> pd.Index:
        """The sessions that codebooks are trained on."""
        return self.sessions.index[~self.extreme] if self.has_middle else self.sessions.index

    def classes(self) -> Outcome:
        return Outcome(self.extremes["side"].to_numpy(float), self.extremes["group"].to_numpy())

    def scores(self) -> Outcome:
        return Outcome(self.sessions["score"].to_numpy(), self.sessions["group"].to_numpy(), classify=False)

    def summary(self) -> dict[str, Any]:
        bottom, middle, top = (self.sessions["score"][self.sessions["side"] == side] for side in (-1, 0, 1))
        sizes = {"n_bottom": len(bottom), "n_middle": len(middle), "n_top": len(top)}
        cuts = {"bottom_up_to": bottom.max(), "top_from": top.min()}
        return {"spouse": self.spouse, "code": self.code} | sizes | cuts


def sides(scores: Array) -> Array:
    """-1, 0 or 1. Equal scores stay together: an end takes the number that is nearest to a quarter.

    Of two numbers that are equally near it takes the smaller, and it is never empty.
    """
    _, level, counts = np.unique(scores, return_inverse=True, return_counts=True)
    bottom, top = (np.abs(np.cumsum(end) - len(scores) / 4).argmin() for end in (counts, counts[::-1]))
    return np.select([level <= bottom, level >= len(counts) - 1 - top], [-1, 1])


def split_all(cohort: Cohort, codes: list[str], groups: pd.Series) -> tuple[list[Split], list[str]]:
    """The splits that can be classified, and notes on what was left out."""
    # Rounding makes means of the same ratings equal, in whatever order they were added.
    means = cohort.scores().loc[cohort.people].round(9)
    splits, notes = [], []
    for code in codes:
        for spouse in cohort.store.spouses:
            own = means.loc[means.index.get_level_values("spouse") == spouse, code].droplevel("spouse")
            known = np.isfinite(own)
            try:
                splits.append(_split(spouse, code, own[known], groups))
            except NotEnoughDataError as error:
                notes.append(f"Skipped {code} of {spouse}: {error}.")
            else:
                notes += _remarks(splits[-1], own.index[~known])
    return splits, notes


def _split(spouse: str, code: str, scores: pd.Series, groups: pd.Series) -> Split:
    if len(scores) < MIN_SESSIONS:
        raise NotEnoughDataError(
            f"{len(scores)} sessions are tracked and scored, and it needs {MIN_SESSIONS}"
        )
    if scores.nunique() == 1:
        raise NotEnoughDataError(f"the score is constant, at {scores.iloc[0]:g}")
    sessions = pd.DataFrame(
        {"group": groups[scores.index], "score": scores, "side": sides(scores.to_numpy())}
    )
    split = Split(spouse, code, sessions.sort_values(["group", "session"]))
    split.classes().check(SIDES)
    return split


def _remarks(split: Split, unscored: pd.Index) -> list[str]:
    notes, subject = [], f"{split.code} of {split.spouse}"
    if len(unscored):
        named = phrases.first_of(list(unscored), 10)
        notes.append(f"Left out the sessions with no score for {subject} ({len(unscored)}): {named}.")
    if not split.has_middle:
        notes.append(
            f"Tied scores leave {subject} almost no middle, so all its sessions trained the codebooks."
        )
    return notes
