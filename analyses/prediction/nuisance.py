"""What a finding is net of: the mean, and any measures of the recording."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from hmstore.analyses import wording
from hmstore.schema import Array

#: With less than this share of its variance left, an outcome cannot be told from the covariates.
_LEAST_LEFT = 0.02


@dataclass(frozen=True)
class Nuisance:
    #: Orthonormal columns that span the constant and the covariates.
    basis: Array

    @classmethod
    def of(cls, rows: int, covariates: Array | None) -> Self:
        columns = np.ones((rows, 1)) if covariates is None else np.column_stack([np.ones(rows), covariates])
        return cls(linalg.orth(columns, rcond=1e-9))

    def removed(self, values: Array) -> Array:
        """The residuals of least squares, down each column."""
        return np.asarray(values - self.basis @ (self.basis.T @ values))

    def explains(self, values: Array) -> bool:
        return bool(self.removed(values).var() <= _LEAST_LEFT * values.var())


def beside_raw(row: dict[str, Any], raw: dict[str, Any], score: str, adjusted_for: str) -> dict[str, Any]:
    """An adjusted row of a table, with the `raw` row's score, interval and p after it."""
    before = {f"{name}_raw": raw[name] for name in (score, "ci_low", "ci_high", "p")}
    return row | {"adjusted_for": adjusted_for} | before


def stacked(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Tables below one another, of which only the adjusted ones say what for."""
    return pd.concat(parts, ignore_index=True).fillna({"adjusted_for": ""})


def adjustment(row: pd.Series, score: str, name: str, *, digits: int = 2) -> str:
    """The sentence that follows an adjusted finding, with a space before it. `name` is the `score`'s."""
    if not row.get("adjusted_for"):
        return ""
    raw = {part: row[f"{part}_raw"] for part in (score, "ci_low", "ci_high", "p")}
    before = wording.effect(raw, score, digits=digits)
    if pd.isna(row[score]):
        return f" Unadjusted, {name} was {before}, which may reflect the recording alone."
    return f" That is adjusted for {row['adjusted_for']}; unadjusted, {name} was {before}."
