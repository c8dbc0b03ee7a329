"""A codebook without the part that those who are left out have in it."""

import functools

import numpy as np
import xarray as xr

from hmstore import ops, parallel
from hmstore.store.queries import batches
from hmstore.store.queries.view import View

#: The attribute that marks such a codebook.
RECENTRED = "recentred"


def recentred(view: View, name: str, model: xr.Dataset) -> xr.Dataset | None:
    """The codebook of the variable `name`, with each centre the mean of the view's own windows of that type.

    None if the model is no codebook, if its features cannot be read, or if a type has no window here.
    """
    recipe = view.spec(name).recipe
    if not (recipe and recipe["operator"].startswith("hmstore.ops.Codebook.")):
        return None
    features, book = recipe["inputs"][0], ops.Codebook(model)
    if features not in view.readable():
        return None
    parts = [view.take(batch) for batch in batches.plan(view, [features])]
    sums, sessions = zip(*parallel.run(functools.partial(_sums, book, features), parts), strict=True)
    total = xr.concat(sums, "batch").sum("batch")
    centroids = total["values"] / total["windows"].where(total["windows"] > 0)
    if (centroids.isnull() & model["centroids"].notnull()).any():
        return None
    windows = total["windows"].sum("cluster")
    centre = total["values"].sum("cluster") / windows
    scale = np.sqrt((total["squares"].sum("cluster") / windows - centre**2).clip(min=0))
    found = {"centroids": centroids, "centre": centre, "scale": scale.where(scale > 0, 1)}
    shared = model[list(found)].assign({key: _like(model[key], values) for key, values in found.items()})
    trained_on = view.sessions.intersection([session for part in sessions for session in part])
    return shared.assign_coords(trained_on=sorted(trained_on)).assign_attrs({RECENTRED: 1})


def _sums(book: ops.Codebook, features: str, view: View) -> tuple[xr.Dataset, list[str]]:
    """For each type, its windows' number, sum and sum of squares; and the sessions that have any."""
    values = view.array(features, lazy=False)
    labels = book.label(values)
    values = values.where(np.isfinite(values), 0).astype(float)
    pooled = [dim for dim in values.dims if dim not in book.dataset["centre"].dims]
    squares, sums = values**2, []
    for cluster in book.dataset["cluster"].values:
        own = labels == cluster
        parts = {"values": xr.dot(own, values, dim=pooled), "squares": xr.dot(own, squares, dim=pooled)}
        sums.append(xr.Dataset(parts | {"windows": own.sum(pooled)}))
    used = (labels.values >= 0).reshape(len(view.rows), -1).any(axis=1)
    return xr.concat(sums, book.dataset["cluster"]), list(view.sessions[used])


def _like(original: xr.DataArray, values: xr.DataArray) -> xr.DataArray:
    """Every K of a sweep has the same windows, and so the same mean and spread."""
    values = values.isel({dim: 0 for dim in values.dims if dim not in original.dims}, drop=True)
    return original.copy(data=values.reindex_like(original).transpose(*original.dims).values)
