"""The names that reviewers have given to the motion types of a variable."""

import functools
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops
from hmstore.store.storage import marks, models
from hmstore.store.storage.snapshot import Snapshot

#: The attribute that holds them, each under its type's labels, as in {"y 3": "slow nod"}.
ATTRIBUTE = "type_names"


def of(snapshot: Snapshot, name: str) -> dict[str, str]:
    recipe = getattr(snapshot.layout.variables.get(name), "recipe", None)
    if not (snapshot.layout.review and recipe and name in snapshot.layout.models):
        return {}
    if recipe["operator"] != "hmstore.ops.Codebook.label":
        return {}
    given = {mark.type: mark.label for mark in marks.read_names(snapshot).marks}
    return {each: given[key] for each, key in keys(models.read_text(snapshot, name)).items() if key in given}


@functools.lru_cache(maxsize=4)
def keys(model: str) -> dict[str, str]:
    """The key of each type of a stored codebook. One with several K has no single set of types."""
    book = ops.Codebook(models.from_text(model))
    return {} if "k" in book.dataset.dims else {_title(*at): key for at, key in book.type_keys().items()}


def attrs(snapshot: Snapshot, name: str, stored: Mapping[str, object]) -> dict[str, object]:
    """A variable's attributes with the present names. Those that an export wrote there may have changed."""
    names = of(snapshot, name)
    return {key: value for key, value in stored.items() if key != ATTRIBUTE} | (
        {ATTRIBUTE: names} if names else {}
    )


def spelt_out(labels: xr.DataArray, names: Mapping[str, str]) -> xr.DataArray:
    """Each window's name, or "" where its type has none."""
    apart = [dim for dim in labels.dims if dim not in ("session", "window")]
    spelt = xr.DataArray(np.full(labels.shape, "", dtype=object), labels.coords, labels.dims)
    # Only some of these dimensions have codebooks of their own, which their labels in a title show.
    for at in pd.MultiIndex.from_product([labels[dim].values for dim in apart]) if apart else [()]:
        part = dict(zip(apart, at, strict=True))
        numbers = labels.loc[part].values
        for number in np.unique(numbers):
            titles = [_title(*at[first:], number) for first in range(len(at) + 1)]
            spelt.loc[part].values[numbers == number] = next((names[t] for t in titles if t in names), "")
    return spelt


def _title(*labels: object) -> str:
    return " ".join(map(str, labels))
