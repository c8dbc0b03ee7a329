"""What every analysis returns, and the report shows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from hmstore.analyses.cohort import nobody
from hmstore.analyses.style import Axes


@dataclass(frozen=True)
class Figure:
    """Panels under one caption. Each takes `ax=` and returns it.

    The report draws each panel by itself, about 3.4 inches wide, and a narrow screen stacks them. So a panel
    needs its own labels, and must be legible at that width.
    """

    caption: str
    panels: Sequence[Callable[..., Axes]]


@dataclass(kw_only=True, repr=False)
class Result(ABC):
    """Tidy tables as attributes, with their reading in words.

    The report opens with each result's `answer`, `cautions` and `key_figure`. All else goes below.
    """

    title: ClassVar[str]
    #: The terms that its findings, tables and figures use, such as "M2", each with a plain sentence.
    terms: ClassVar[Mapping[str, str]] = {}
    #: What has not been validated about this analysis, in a sentence.
    unvalidated: ClassVar[str] = ""
    #: A paragraph for a paper, written from the parameters that were used.
    methods: str
    #: What was skipped, who was left out and what is confounded, each with its reason.
    notes: list[str] = field(default_factory=list)
    #: Those of the notes that must stand beside the answer, such as `RecordingChecks.notes`.
    cautions: list[str] = field(default_factory=list)
    #: Who was left out of which part, and why: `Cohort.left_out`, or `cohort.left_out_of` for several parts.
    left_out: pd.DataFrame = field(default_factory=nobody)

    @abstractmethod
    def findings(self) -> list[str]:
        """The few main results, as plain sentences with their uncertainty. The first is the `answer`."""

    def answer(self) -> str:
        """A plain sentence or two: the number of people, and one effect with its unit and interval."""
        return next(iter(self.findings()), "")

    def key_figure(self) -> Figure | None:
        """One small panel that shows the answer. It is not among `figures`."""
        return None

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by caption, the most important first."""

    @abstractmethod
    def figures(self) -> list[Figure]:
        """The figures, the most important first."""

    def __repr__(self) -> str:
        tables = [name for name, value in vars(self).items() if isinstance(value, pd.DataFrame)]
        lines = [*self.findings(), *(f"Note: {note}" for note in self.notes), f"Tables: {', '.join(tables)}"]
        return "\n  ".join([self.title, *lines])
