"""What `gestures` returns, and its figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hmstore import phrases
from hmstore.analyses import counting, style, wording
from hmstore.analyses.result import Figure, Result
from hmstore.analyses.style import Axes
from hmstore.arguments import public
from hmstore.errors import UnknownNameError

_DOTS = "a dot per person and session, and a diamond for each role's rate, with any 95% interval."
#: The share of a label's row in the figure that its roles take up.
_ROW = 0.76
_MOST_DOTS = 500


@dataclass(kw_only=True, repr=False)
class Gestures(Result):
    title: ClassVar[str] = "Gestures"
    terms: ClassVar[Mapping[str, str]] = {
        "tracked minute": "A minute in which the person was seen and not excluded. Other time does not count."
    }
    unvalidated: ClassVar[str] = counting.UNVALIDATED
    #: session, spouse, label, start and end in seconds, cycles, amplitude in degrees and frequency in Hz.
    events: pd.DataFrame
    #: For each session, person and label: the number of `events`, the tracked `minutes`, and `per_minute`.
    rates: pd.DataFrame
    #: For each role and label: `n` sessions, their totals, the rate with its interval, and median sizes.
    summary: pd.DataFrame
    head_count: str
    #: The selected events, if any.
    during: str = ""

    def findings(self) -> list[str]:
        """A sentence for each label."""
        found = [_sentence(str(label), rows) for label, rows in self.summary.groupby("label", sort=False)]
        when = f", during {self.during}" if self.during else ""
        opening = f"In {self.head_count}{when}, {found[0]}"
        return [opening, *map(wording.capitalised, found[1:])]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "Gestures of each role, with their median sizes": self.summary,
            "Gestures of each person and session": self.rates,
        }

    @public
    def plot(self, labels: list[str] | None = None, *, ax: Axes | None = None) -> Axes:
        """The rates of these labels; by default, of those that were found, but for the frequent blinks."""
        known = list(self.summary["label"].unique())
        if unknown := [label for label in labels or [] if label not in known]:
            raise UnknownNameError(f'There is no "{unknown[0]}" to draw. Choose from {", ".join(known)}.')
        ax, roles = style.axes(ax), list(self.summary["spouse"].unique())
        usual, found = self._labels()[0], set(self.events["label"])
        labels = labels or [label for label in usual if label in found] or usual
        room, jitter = _ROW / len(roles), np.random.default_rng(0)
        rates = self.rates.groupby(["label", "spouse"])["per_minute"]
        for row in self.summary[self.summary["label"].isin(labels)].itertuples():
            place, own = roles.index(row.spouse), rates.get_group((row.label, row.spouse))
            y = labels.index(row.label) + room * (place - (len(roles) - 1) / 2)
            colour = style.COLOURS[place % len(style.COLOURS)]
            spread = room * jitter.uniform(-0.3, 0.3, len(own))
            dots = ax.scatter(own, y + spread, s=14, color=colour, alpha=0.5, linewidths=0, clip_on=False)
            dots.set_rasterized(len(own) > _MOST_DOTS)
            ax.hlines(y, row.ci_low, row.ci_high, color=colour, linewidth=1.5)
            name = style.plain(row.spouse) if row.label == labels[0] else None
            ax.plot(row.per_minute, y, "D", color=colour, markeredgecolor="black", clip_on=False, label=name)
        ax.set_yticks(range(len(labels)), map(style.plain, labels))
        ax.set(xlim=(0, None), ylim=(len(labels) - 0.5, -0.5), xlabel="Events per tracked minute")
        style.legend_below(ax)
        return ax

    def key_figure(self) -> Figure:
        return Figure(f"How often: {_DOTS}", [self.plot])

    def figures(self) -> list[Figure]:
        found = [labels for labels in self._labels()[1:] if self.events["label"].isin(labels).any()]
        return [Figure(f"Blinks: {_DOTS}", [partial(self.plot, labels)]) for labels in found]

    def _labels(self) -> list[list[str]]:
        """The labels of each figure."""
        labels = list(self.summary["label"].unique())
        blinks = [label for label in labels if label.rpartition(".")[2] == "blink"]
        return [part for part in ([label for label in labels if label not in blinks], blinks) if part]


def _sentence(label: str, rows: pd.DataFrame) -> str:
    if not rows["events"].any():
        return f'no "{label}" was detected, in {_minutes(rows["minutes"].sum())}.'
    rates = [_rate(row) for row in rows.to_dict("records")]
    return f'the rate of "{label}" per tracked minute was {phrases.joined(rates)}.'


def _rate(row: Mapping[str, Any]) -> str:
    digits = wording.decimals(row["per_minute"])
    parts = [f"{row['events']:,} in {_minutes(row['minutes'])}"]
    if pd.notna(row["ci_low"]):
        parts.insert(0, wording.interval(row["ci_low"], row["ci_high"], digits))
    return f"{wording.number(row['per_minute'], digits)} for {row['spouse']} ({'; '.join(parts)})"


def _minutes(minutes: float) -> str:
    return f"{wording.number(minutes)} minutes"
