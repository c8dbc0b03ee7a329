"""The results on responses, in tables, words and figures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from hmstore.analyses import wording
from hmstore.analyses.behaviours import response_plots as plots
from hmstore.analyses.behaviours.response_bands import MIN_GROUPS
from hmstore.analyses.behaviours.response_question import Question, Signal
from hmstore.analyses.result import Figure, Result
from hmstore.phrases import counted, joined


@dataclass(kw_only=True, repr=False)
class Responses(Result):
    """A course is a signal's change from its baseline, or the probability that a response has begun."""

    title = "Responses to events"
    terms: ClassVar[Mapping[str, str]] = {
        "Time shifted": "The same, with the events moved to other moments nearby. It is what chance gives.",
        "Band": "A 95% interval for the whole course after the event at once. Read it at any moment.",
        "Latency": "When the difference from chance reached half of its peak. That one thing follows another "
        "does not show that it is an answer: both may follow a third.",
    }
    unvalidated = "The test of a response has been calibrated on simulated people only."

    question: Question
    #: Who responded: their roles, and how many they are.
    roles: list[str]
    head_count: str
    #: One row: the number of `events` and `groups`; `p`; the `latency`; and the largest `difference`, with
    #: its `peak_lag` and interval. A signal has its `baseline` and mean `change`, and an event its
    #: `probability` `within` so many seconds and its `median_latency`. Columns of chance end in `_shifted`.
    summary: pd.DataFrame
    #: At each `lag` in seconds: `real`, `shifted`, their `difference` with its band, and how many `groups`.
    course: pd.DataFrame
    #: Each group's `real` and `shifted` course.
    by_group: pd.DataFrame
    #: Each event and responder: a signal's `baseline` and mean `change`; or the seconds for which they were
    #: `watched`, and the `latency` of a response within those.
    events: pd.DataFrame

    @property
    def p(self) -> float:
        """Of the whole course. It is missing if there were too few groups."""
        return float(self._row["p"])

    @property
    def _row(self) -> dict[str, Any]:
        return dict(self.summary.to_dict("records")[0])

    def findings(self) -> list[str]:
        row, response = self._row, self.question.response
        start = f"In {self.head_count}, over {counted(row['events'], 'event')},"
        if math.isnan(row["difference"]):
            return [f"{start} too little was seen with time shifted to say what chance gives."]
        if isinstance(response, Signal):
            return self._of_signal(start, response)
        return [f"{start} {self._probability()} {self._against_chance()}", *self._waits()]

    def _of_signal(self, start: str, signal: Signal) -> list[str]:
        row, events = self._row, self.question.events
        subject = f"the {signal.words} of {joined(self.roles)}"
        digits = wording.decimals(row["change"], row["change_shifted"])
        real, shifted = (wording.number(row[name], digits) for name in ("change", "change_shifted"))
        level = (
            f"{subject} changed by a mean of {real} {signal.unit} in the {self.question.window.after:g} s "
            f"after {events}, from a baseline of {wording.number(row['baseline'])}; with time shifted, by "
            f"{shifted}."
        )
        if math.isnan(self.p):
            return [f"{start} {level} {self._untested()}"]
        size = f"{wording.effect(row, 'difference', unit=signal.unit)}, at {row['peak_lag']:.1f} s"
        if self.p < wording.LEVEL:
            way = "rose" if row["difference"] > 0 else "fell"
            answer = f"{way} after {events}, {self._latency()}. The change beyond chance peaked at {size}."
        else:
            answer = (
                f"did not clearly change after {events}. The largest change beyond chance was {size}, "
                f"which is {wording.NOT_SIGNIFICANT}."
            )
        return [f"{start} {subject} {answer}", wording.capitalised(level)]

    def _probability(self) -> str:
        row, question = self._row, self.question
        return (
            f"`{question.response.name}` by {joined(self.roles, 'or')} followed {question.events} within "
            f"{row['within']:.3g} s in {row['probability']:.0%} of cases, against "
            f"{row['probability_shifted']:.0%} with time shifted."
        )

    def _waits(self) -> list[str]:
        real, chance = self._row["median_latency"], self._row["median_latency_shifted"]
        if math.isnan(real):
            return []
        against = "" if math.isnan(chance) else f", against {chance:.2f} s with time shifted"
        return [f"Where a response came, the median wait for it was {real:.2f} s{against}."]

    def _against_chance(self) -> str:
        if math.isnan(self.p):
            return self._untested()
        row = self._row
        points = row | {name: 100 * row[name] for name in ("difference", "ci_low", "ci_high")}
        size = wording.effect(points, "difference", unit="percentage points", digits=0)
        size = f"The difference was largest after {row['peak_lag']:.1f} s, at {size}"
        if self.p >= wording.LEVEL:
            return f"{size}, which is {wording.NOT_SIGNIFICANT}."
        way = "sooner or more often" if row["difference"] > 0 else "later or less often"
        return f"That is {way} than by chance, {self._latency()}. {size}."

    def _latency(self) -> str:
        latency = self._row["latency"]
        return (
            f"with a latency of {latency:.2f} s"
            if latency >= 0
            else f"beginning {-latency:.2f} s ahead of it"
        )

    def _untested(self) -> str:
        if not self.by_group["group"].any():
            return "That was not tested, since the groups are not known."
        groups = int(self.course["groups"][self.course["lag"] >= 0].max())
        return (
            f"That was not tested: with {counted(groups, 'group')} no p can be under {wording.LEVEL}, "
            f"however many the events. It takes {MIN_GROUPS}."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"The response in sum, with times in seconds": self.summary, "Its course": self.course}

    def key_figure(self) -> Figure:
        if math.isnan(self.p):
            return self._groups_figure()
        panel = partial(plots.plot_response, self.course, **self._labels())
        return Figure(f"{self._shown()}, with its 95% band.", [panel])

    def figures(self) -> list[Figure]:
        return [] if math.isnan(self.p) else [self._groups_figure()]

    def _groups_figure(self) -> Figure:
        panel = partial(plots.plot_groups, self.by_group, **self._labels())
        return Figure(f"{self._shown()}{', in each group' if self.by_group['group'].any() else ''}.", [panel])

    def _shown(self) -> str:
        response, who = self.question.response, joined(self.roles)
        if isinstance(response, Signal):
            return f"The {response.words} of {who}, less its baseline"
        return f"The probability that a `{response.name}` by {who} has begun"

    def _labels(self) -> dict[str, Any]:
        response = self.question.response
        measure = f"Change ({response.unit})" if isinstance(response, Signal) else plots.PROBABILITY
        return {"event": self.question.events.replace("`", ""), "measure": measure}
