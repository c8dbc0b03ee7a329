"""What single motion types say: how their shares differ between classes, and their most typical windows."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from hmstore import ops, schema
from hmstore.analyses import type_names
from hmstore.analyses.prediction import ridge
from hmstore.analyses.prediction.nuisance import Nuisance
from hmstore.analyses.prediction.outcome import Outcome
from hmstore.analyses.stats.means import holm
from hmstore.analyses.wording import LEVEL, NOT_SIGNIFICANT
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import Codebook
from hmstore.schema import Array
from hmstore.store import Store

#: Enough for the smallest p to survive Holm's correction over 200 clusters.
PERMUTATIONS = 5000
METHODS = (
    "Each cluster's proportion of the labels was compared by a one-way ANOVA, with p from "
    f"{PERMUTATIONS:,} permutations that respected groups, and Holm's correction over the clusters."
)
#: Enough clusters to tell kinds of movement apart, and few enough to draw.
USUAL_K = 12
#: The number of windows that are listed for each cluster.
TYPICAL = 3

_FIELDS = ("start", "end", "distance")


def cluster_tests(
    shares: pd.DataFrame,
    outcome: Outcome,
    names: tuple[object, object],
    *,
    seed: int,
    covariates: Array | None = None,
    counts: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A one-way ANOVA of each column, net of any `covariates`, with `p` from permutations.

    `names` are those of the classes -1 and +1, and `direction` rests on `p_holm`. `p_paper` is from the F
    distribution. Given `counts`, the test is the paper's: of those, with `p_paper` for `p` and `direction`.
    """
    y, rng = outcome.values, np.random.default_rng(seed)
    nuisance = Nuisance.of(len(y), covariates)

    def unit(values: Array) -> Array:
        return ridge.standardise(nuisance.removed(values))[0]

    scores = unit(ridge.standardise((shares if counts is None else counts).to_numpy())[0]).T / len(y)
    r = scores @ unit(y[:, None])
    eta2, df = r[:, 0] ** 2, len(y) - 1 - nuisance.basis.shape[1]
    f = df * eta2 / np.maximum(1 - eta2, 1e-12)
    tests = pd.DataFrame(
        {f"share_{name}": shares[y == sign].mean() for name, sign in zip(names, (-1, 1), strict=True)}
    )
    tests = tests.assign(F=f, eta2=eta2, p_paper=special.fdtrc(1, df, f))
    if nuisance.explains(y):
        tests[["F", "eta2", "p_paper", "p"]] = np.nan
    elif counts is None:
        null = (scores @ unit(outcome.permuted(500, rng)) for _ in range(PERMUTATIONS // 500))
        exceeding = sum((abs(part) >= abs(r) - ridge.ZERO).sum(axis=1) for part in null)
        tests["p"] = (exceeding + 1) / (PERMUTATIONS + 1)
    else:
        tests["p"] = tests["p_paper"]
    tests["p_holm"] = holm(tests["p"])
    more = np.where(r[:, 0] > 0, f"more in {names[1]}", f"more in {names[0]}")
    tests["direction"] = np.where(tests["p_holm" if counts is None else "p"] < LEVEL, more, NOT_SIGNIFICANT)
    return tests.reset_index()


def described_k(ks: Sequence[int]) -> int:
    """The K at which clusters are described: fixed beforehand, so that no label has a say in it."""
    return min(ks, key=lambda k: abs(k - USUAL_K))


@public
def stored_codebook(store: Store) -> Codebook | None:
    """The codebook behind `cluster`, if there is one, with a single K."""
    book = store.model("cluster") if "cluster" in store.models else None
    return Codebook(book) if book is not None and "centroids" in book and "k" not in book.dims else None


@public
def typical_windows(
    store: Store,
    codebook: Codebook,
    feature: str = "spectrum",
    *,
    n: int = TYPICAL,
    workers: int | None = None,
) -> pd.DataFrame:
    """For each cluster, the `n` windows of a stored feature that lie nearest to its centroid, to watch.

    Each comes from another person or session. `start` and `end` are in seconds, and `name` is a reviewer's.
    """
    if n < 1:
        raise InputError(f"n is the number of windows for each cluster, 1 or more, not {n}.")
    if "k" in codebook.dataset.dims:
        raise InputError("This codebook holds several K. Choose one, as in codebook.at(12).")
    nearest = store.compute(nearest_windows, feature, codebook=codebook)
    return type_names.added(most_typical(nearest, codebook, n), codebook, type_names.given(store))


@ops.operator
def nearest_windows(features: xr.DataArray, *, codebook: Codebook) -> xr.DataArray:
    """Per person and cluster, the `start`, `end` and `distance` of the nearest window, along `field`."""
    labels, distances = (
        array.transpose(..., "window") for array in (codebook.label(features), codebook.distance(features))
    )
    starts, size = features["window"].values, codebook.dataset.sizes["cluster"]
    ends = starts + codebook.dataset.attrs.get("window", features["window"].attrs.get("duration", 0))
    found = np.full((*labels.shape[:-1], size, 3), np.nan)
    for cluster in range(size if len(starts) else 0):
        own = np.where(labels.values == cluster, distances.values, np.inf)
        best = own.argmin(axis=-1)
        found[..., cluster, :] = np.stack([starts[best], ends[best], own.min(axis=-1)], axis=-1)
    coords = {dim: labels[dim].values for dim in labels.dims[:-1]}
    coords |= {"cluster": np.arange(size), "field": np.array(_FIELDS)}
    return xr.DataArray(found, coords, list(coords))


def most_typical(nearest: xr.DataArray, codebook: Codebook, n: int) -> pd.DataFrame:
    """The `n` best of `nearest_windows` for each centroid."""
    centroid = [dim for dim in nearest.dims if dim not in (*schema.PERSON, "field")]
    centroid = ["spouse", *centroid] if "spouse" in codebook.dataset.dims else centroid
    pooled = [dim for dim in schema.PERSON if dim not in centroid]
    nearest = nearest.transpose(*centroid, *pooled, "field")
    # Sorted labels make the order, and the choice among equals, independent of the store's.
    orders = [np.argsort(nearest[dim].values) for dim in nearest.dims[:-1]]
    found = nearest.values[np.ix_(*orders)]
    distances = found[..., 2].reshape(math.prod(found.shape[: len(centroid)]), -1)
    best = np.argsort(distances, axis=1, kind="stable")[:, :n]
    row, rank = np.nonzero(np.isfinite(np.take_along_axis(distances, best, axis=1)))
    at = np.unravel_index(row * distances.shape[1] + best[row, rank], found.shape[:-1])
    columns = {dim: nearest[dim].values[orders[i][at[i]]] for i, dim in enumerate(nearest.dims[:-1])}
    columns |= {"rank": rank + 1} | dict(zip(_FIELDS, found[at].T, strict=True))
    return pd.DataFrame({name: columns[name] for name in [*centroid, "rank", *schema.PERSON, *_FIELDS]})
