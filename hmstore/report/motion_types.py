"""The report's section on the store's motion types: their spectra, names and shares."""

from dataclasses import dataclass
from typing import ClassVar, Self

import pandas as pd

from hmstore import analyses, ops, phrases
from hmstore.analyses import Figure, Result, type_names
from hmstore.errors import InputError, StaleError
from hmstore.ops import Codebook
from hmstore.store import Store

_SHARE = "share (%)"


@dataclass(kw_only=True, repr=False)
class MotionTypesSection(Result):
    title: ClassVar[str] = "Motion types"
    codebook: Codebook
    #: A row for each type: its axis or role if those have types of their own, number, name and share.
    types: pd.DataFrame

    @classmethod
    def of(cls, store: Store, codebook: Codebook) -> Self:
        index, notes = codebook.type_keys().index, []
        types = type_names.added(index.to_frame(index=False), codebook, type_names.given(store))
        try:
            types[_SHARE] = _shares(store, index)
        except (InputError, StaleError) as error:
            notes.append(f"The shares were not computed. {error}")
        methods = (
            f"The store's codebook ({codebook.model}, K = {codebook.dataset.sizes['cluster']}) came from "
            f"k-means on standardised windows of `{codebook.dataset.attrs['feature']}`. A type's share is of "
            "all the whole windows of everyone."
        )
        return cls(codebook=codebook, types=types, methods=methods, notes=notes)

    def findings(self) -> list[str]:
        named = int((self.types[type_names.COLUMN] != "").sum()) if type_names.COLUMN in self.types else 0
        apart = ["role" if dim == "spouse" else dim for dim in self.codebook.type_keys().index.names[:-1]]
        each = f" for each {phrases.joined(apart)}" if apart else ""
        kinds = f"{self.codebook.dataset.sizes['cluster']} motion types, or clusters,{each}".rstrip(",")
        said = (
            f"Reviewers have named {named} of the {len(self.types)}."
            if named
            else "`hmstore review` shows and names them."
        )
        return [f"The store sorts short windows of movement into {kinds}. {said}"]

    def answer(self) -> str:
        return ""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"Each motion type, with its share of the windows": self.types}

    def figures(self) -> list[Figure]:
        return [Figure("The typical spectrum of each motion type.", analyses.centroid_panels(self.codebook))]


def _shares(store: Store, types: pd.MultiIndex) -> list[float]:
    counts = store.compute(ops.histogram, "cluster", clusters=types.levshape[-1])
    counts = counts.sum([dim for dim in counts.dims if dim not in types.names])
    shares = 100 * counts / counts.sum("cluster")
    labels = {str(dim): types.unique(dim) for dim in types.names}
    return list(shares.reindex(labels).transpose(*types.names).values.ravel())
