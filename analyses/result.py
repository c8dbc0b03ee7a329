"""What every analysis returns, and the report shows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from hmstore.analyses.stats.means import format_p
from hmstore.analyses.style import Axes


@dataclass(frozen=True)
class Figure:
    """Panels that are drawn side by side under one caption. Each takes `ax=` and returns it."""

    caption: str
    panels: Sequence[Callable[..., Axes]]


@dataclass(kw_only=True, repr=False)
class Result(ABC):
    """Tidy tables as attributes, with their reading in words."""

    title: ClassVar[str]
    #: A paragraph for a paper, written from the parameters that were used.
    methods: str
    #: What was skipped, who was left out and what is confounded, each with its reason.
    notes: list[str] = field(default_factory=list)

    @abstractmethod
    def findings(self) -> list[str]:
        """The few main results, as plain sentences with their uncertainty."""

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


def uncertainty(row: pd.Series, digits: str = ".2f") -> str:
    """A row's interval and, if it has one, its p-value."""
    name, p = ("Holm's ", row["p_holm"]) if "p_holm" in row else ("", row["p"])
    test = "" if pd.isna(p) else f"; {name}{format_p(p)}"
    return f"(95% CI {row['ci_low']:{digits}} to {row['ci_high']:{digits}}{test})"
