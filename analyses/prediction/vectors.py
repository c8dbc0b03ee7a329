"""Feature vectors in which the histograms of every K stand side by side, and count alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hmstore.analyses.prediction import ridge
from hmstore.schema import Array

#: A cluster's share is taken to vary by at least this part of an even share. One that these people all but
#: never use would otherwise be blown up by standardising, and decide the prediction of someone who does.
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Vectors:
    """Columns of `values`, each with the variance that it is to have, and the least SD that it is given."""

    values: Array
    variances: Array
    floors: Array

    @classmethod
    def of_shares(cls, shares: pd.DataFrame) -> Self:
        """From columns that are labelled by `cluster` and perhaps `k`. Their variances sum to 1."""
        labels = shares.columns.to_frame(index=False)
        k = labels["k"] if "k" in labels else pd.Series(labels["cluster"].nunique(), labels.index)
        variances = 1 / (k.groupby(k).transform("size") * k.nunique())
        return cls(shares.to_numpy(float), variances.to_numpy(), _LEAST_SPREAD / k.to_numpy())

    @classmethod
    def of_extras(cls, extras: pd.DataFrame) -> Self:
        """From columns that are labelled by `variable`. Each variable counts as much as all the shares."""
        names = extras.columns.get_level_values("variable")
        variances = 1 / names.value_counts()[names].to_numpy()
        return cls(extras.to_numpy(float), variances, np.zeros(len(names)))

    @classmethod
    def plain(cls, values: Array) -> Self:
        """Standard scores, as where one K is chosen."""
        return cls(values, np.ones(values.shape[1]), np.zeros(values.shape[1]))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Several sets of shares, which together count as one."""
        first, *others = (cls(part.values, part.variances / len(parts), part.floors) for part in parts)
        return first.beside(*others)

    def beside(self, *others: Self) -> Self:
        fields = zip(*((part.values, part.variances, part.floors) for part in (self, *others)), strict=True)
        return type(self)(*(np.hstack(field) for field in fields))

    def take(self, rows: Array) -> Self:
        return type(self)(self.values[rows], self.variances, self.floors)

    def standardised(self) -> tuple[Array, Array, Array]:
        """The weighted standard scores, with the centre and the scale that give them."""
        scores, centre, spread = ridge.standardise(self.values)
        shrink = np.sqrt(self.variances) / np.maximum(1, self.floors / spread)
        return scores * shrink, centre, spread / shrink


def unpadded(histograms: pd.DataFrame) -> pd.DataFrame:
    """Without the columns of clusters that a K does not have."""
    labels = histograms.columns
    if "k" not in labels.names:
        return histograms
    return histograms.loc[:, labels.get_level_values("cluster") < labels.get_level_values("k")]
