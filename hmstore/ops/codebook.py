"""Motion types: k-means codebooks of windowed features, and the labels that they give."""

import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
import xxhash

from hmstore import parallel, schema
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError
from hmstore.ops import kmeans
from hmstore.ops.contract import apply, by_session, operator
from hmstore.ops.rotations import check_axes
from hmstore.ops.windows import SETTINGS
from hmstore.schema import Array

#: M1 joins the axes in one codebook, M2 has one per axis, and M3 one per axis and spouse.
MODELS = ("M1", "M2", "M3")
#: A corpus with more windows than this is trained on every second one, or every third, and so on.
MAX_WINDOWS = 1_000_000
MAX_K = 250

# Few enough for their weights to stay in the processor's cache.
_WINDOWS_AT_ONCE = 8192


class Codebook:
    """Centroids for each motion type, held in `dataset`, which is all that needs saving.

    A codebook that was fitted for several K has a `k` dimension, and so have its labels.
    """

    @public
    def __init__(self, dataset: xr.Dataset) -> None:
        if not {"centroids", "centre", "scale"} <= set(dataset) or "model" not in dataset.attrs:
            raise InputError("This is not a codebook's dataset. Make one with hm.ops.fit_codebook.")
        self.dataset = dataset.compute()

    @property
    def centroids(self) -> xr.DataArray:
        """The centroids in the feature's own units, numbered from the lowest mean to the highest."""
        return self.dataset["centroids"]

    @property
    def model(self) -> str:
        return str(self.dataset.attrs["model"])

    def __repr__(self) -> str:
        k = self.dataset["k"].values.tolist() if "k" in self.dataset.dims else self.dataset.sizes["cluster"]
        return f"Codebook({self.model}, {self.dataset.attrs['feature']}, k={k})"

    @public
    def at(self, k: int) -> Self:
        """The codebook for one K of those that were fitted."""
        if "k" not in self.dataset.dims or k not in self.dataset["k"]:
            raise UnknownNameError(f"{self!r} has no choice of k={k}. Fit it with a list that holds {k}.")
        place = self.dataset["k"].values.tolist().index(k)  # Threads share a codebook, and so its index.
        return type(self)(self.dataset.isel(k=place, cluster=slice(k), drop=True))

    def type_keys(self) -> pd.Series:
        """For each motion type, a text that stands for its centroid, so that no other codebook's shares it.

        The index has `cluster` last, after the axis and the spouse where those have codebooks of their own.
        """
        if "k" in self.dataset.dims:
            raise InputError("This codebook holds several K. Choose one, as in codebook.at(12).")
        dims = [*_separate(self.dataset["centre"].dims, self.model), "cluster"]
        index = pd.MultiIndex.from_product([self.dataset[dim].values for dim in dims], names=dims)
        centroids = self.centroids.transpose(*dims, ...).values.astype("<f4").reshape(len(index), -1)
        # The letter keeps a spreadsheet from taking it for a number.
        return pd.Series(
            [f"m{xxhash.xxh3_64_hexdigest(own.tobytes())}" for own in centroids], index, name="type"
        )

    @public
    @operator
    def label(self, features: xr.DataArray) -> xr.DataArray:
        """Each window's nearest centroid, or -1 where the window is missing."""
        labels = schema.CLUSTER.label(self._nearest(features, distances=False))
        return labels.assign_attrs(clusters=self.dataset.sizes["cluster"])

    @public
    @operator
    def distance(self, features: xr.DataArray) -> xr.DataArray:
        """Each window's distance from its nearest centroid, as the RMS over the standardised features."""
        distances = self._nearest(features, distances=True).rename("distance")
        distances.attrs = {"long_name": "distance from the nearest centroid", "units": "1"}
        return distances

    @public
    @operator
    def shares(self, features: xr.DataArray) -> xr.DataArray:
        """Each cluster's share of the whole windows, where a window is divided among the centroids.

        A centroid's part is in proportion to exp(-distance^2). Unlike the counts of labels, these shares
        hardly change when a centroid moves a little.
        """
        clusters = {"cluster": self.dataset["cluster"].values}
        found = self._apply(_divide, features, ["window"], clusters, np.float32).rename("shares")
        found.attrs = {"long_name": "share of each motion type", "units": "1"}
        return found

    def _nearest(self, features: xr.DataArray, *, distances: bool) -> xr.DataArray:
        kernel = functools.partial(_assign, distances=distances)
        return self._apply(kernel, features, [], {}, np.float32 if distances else np.int16)

    def _apply(
        self,
        kernel: Callable[..., Array],
        features: xr.DataArray,
        along: list[str],
        gives: dict[str, Array],
        dtype: Any,
    ) -> xr.DataArray:
        """Run a kernel of the features and the standardised centroids, which also reduces `along`."""
        book = self._matching(features)
        centre, scale, dims = book["centre"].values, book["scale"].values, list(book["centre"].dims)
        separate, sweep = _separate(dims, self.model), ["k"] if "k" in book.dims else []
        centres = (book["centroids"].transpose(*sweep, "cluster", *dims).values - centre) / scale
        kernel = functools.partial(
            kernel, centre=centre, scale=scale, centres=centres, separate=len(separate)
        )
        books = {dim: features.sizes[dim] for dim in separate} | {k: book[k].values for k in sweep}
        found = apply(kernel, [features], [[*along, *dims]], books | gives, dtype)
        return found.transpose(*(dim for dim in features.dims if dim in found.dims), ...)

    def _matching(self, features: xr.DataArray) -> xr.Dataset:
        """The part of the dataset for these features, which must have been made as its own were."""
        fix = "Make the features with the codebook's settings, or fit a new codebook."
        # Bridging decides which windows there are, and leaves the whole ones as they were.
        for name in (name for name in SETTINGS if name != "max_gap"):
            ours, theirs = self.dataset.attrs.get(name), features.attrs.get(name)
            if None not in (ours, theirs) and ours != theirs:
                raise InputError(f"The codebook has {name}={ours!r}, but the features {theirs!r}. {fix}")
        if "window" in self.dataset.attrs and "window" in features.attrs:
            check_axes(self.dataset, features, "codebook")
        book, dims = self.dataset, list(self.dataset["centre"].dims)
        for dim in dims:
            ours, theirs = book[dim].values, features[dim].values if dim in features.coords else None
            theirs = features[dim].values if dim in features.dims else theirs
            if np.array_equal(ours, np.asarray(theirs)):
                continue
            if theirs is not None and dim in _separate(dims, self.model) and np.isin(theirs, ours).all():
                book = book.sel({dim: theirs}, drop=True)
            else:
                found = "none" if theirs is None else theirs.tolist()
                raise InputError(f"The codebook has {dim} {ours.tolist()}, but the features {found}. {fix}")
        return book


def _separate(dims: Sequence[Hashable], model: str) -> list[Hashable]:
    """Of a codebook's dimensions, the leading ones, along which it holds separate sets of centroids."""
    return [] if model == "M1" else list(dims[:-1])


def _assign(
    values: Array, centre: Array, scale: Array, centres: Array, separate: int, distances: bool
) -> Array:
    lead, books = values.shape[: -centre.ndim], centre.shape[:separate]
    sweep = centres.shape[: -centre.ndim - 1]
    result = np.empty((*books, *sweep, math.prod(lead)), np.float32 if distances else np.int16)
    for book, points, fits in _each_book(values, centre, scale, centres, separate):
        for k, rows in fits.items():
            labels, squares = kmeans.nearest(points, rows)
            result[*book, *k] = np.sqrt(squares / points.shape[1]) if distances else labels
    return np.moveaxis(result, -1, 0).reshape(*lead, *books, *sweep)


def _divide(values: Array, centre: Array, scale: Array, centres: Array, separate: int) -> Array:
    (*lead, windows), books = values.shape[: -centre.ndim], centre.shape[:separate]
    result: Array = np.full((math.prod(lead), *books, *centres.shape[: -centre.ndim]), np.nan, np.float32)
    people = max(1, _WINDOWS_AT_ONCE // max(windows, 1))
    for book, points, fits in _each_book(values, centre, scale, centres, separate):
        by_person = points.reshape(len(result), windows, points.shape[1])
        for first in range(0, len(result), people):
            part = by_person[first : first + people]
            whole = np.isfinite(part).all(axis=2)
            columns, counts = np.ascontiguousarray(part[whole].T), whole.sum(axis=1)
            seen = np.flatnonzero(counts)
            starts = (np.cumsum(counts) - counts)[seen]
            for k, rows in fits.items():
                totals = np.add.reduceat(kmeans.memberships(columns, rows), starts, axis=1)
                fitted = np.moveaxis(result, 0, -2)[(*book, *k)]
                fitted[first + seen, : len(rows)] = (totals / counts[seen]).T
    return result.reshape(*lead, *result.shape[1:])


def _each_book(
    values: Array, centre: Array, scale: Array, centres: Array, separate: int
) -> Iterator[tuple[tuple[int, ...], Array, dict[tuple[int, ...], Array]]]:
    """For each separate set of centroids: its index, the standardised windows, and its centres by K."""
    for book in np.ndindex(centre.shape[:separate]):
        own, width = (..., *book, *[slice(None)] * (centre.ndim - separate)), centre[book].size
        points = ((values[own] - centre[book]) / scale[book]).astype(np.float32).reshape(-1, width)
        padded = {
            k: centres[k][own].reshape(-1, width) for k in np.ndindex(centres.shape[: -centre.ndim - 1])
        }
        yield book, points, {k: rows[~np.isnan(rows[:, 0])] for k, rows in padded.items()}


@public
def fit_codebook(
    features: xr.DataArray,
    *,
    k: int | Sequence[int] = 12,
    model: str = "M2",
    seed: int = 0,
    restarts: int = kmeans.RESTARTS,
    workers: int | None = None,
) -> Codebook:
    """Cluster the standardised windows of `spectrum` or `lsf` into `k` motion types, or each of several K.

    Missing windows are skipped, so `features.where(...)` chooses whom to train on. The best of `restarts`
    runs is kept. The result depends on the seed and not on the order of the sessions.
    """
    ks = sizes(k)
    for name, value, least in [("restarts", restarts, 1), ("seed", seed, 0)]:
        if not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{name} is {value}. Give a whole number from {least}.")
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    sample, pooled = _sample(features, model)
    first = sample.isel(dict.fromkeys(pooled, 0), drop=True)
    separate = _separate(first.dims, model)
    books = [
        sample.isel(dict(zip(separate, at, strict=True))) for at in np.ndindex(first.shape[: len(separate)])
    ]
    points, centres, scales = zip(*(_standardised(book, len(pooled), ks[-1]) for book in books), strict=True)
    centre, scale = (first.copy(data=np.reshape(part, first.shape)) for part in (centres, scales))
    standard = _fit_all(points, ks, seed, restarts).reshape(len(ks), ks[-1], *first.shape)
    centroids = xr.DataArray(standard, dims=["k", "cluster", *first.dims]) * scale + centre
    variables = {"centroids": centroids.assign_attrs(first.attrs), "centre": centre, "scale": scale}
    coords = {"k": ks, "cluster": np.arange(ks[-1]), "trained_on": _trained_on(sample)}
    attrs = {name: features.attrs[name] for name in SETTINGS if name in features.attrs}
    attrs |= {"feature": str(features.name), "model": model, "seed": int(seed)}
    codebook = Codebook(xr.Dataset(variables, coords, attrs))
    return codebook if np.ndim(k) else codebook.at(ks[0])


def sizes(k: int | Sequence[int]) -> list[int]:
    """One K or several, checked and sorted."""
    ks = sorted(set(np.ravel(k).tolist()))
    if not ks or not all(isinstance(one, int) and 2 <= one <= MAX_K for one in ks):
        raise InputError(f"K is {k}. Give a whole number from 2 to {MAX_K}, or a list of them.")
    return ks


def thinning(windows: int, most: int | None = None) -> int:
    """Train on every how-manieth of so many windows."""
    return max(1, math.ceil(windows / (most or MAX_WINDOWS)))


def _sample(features: xr.DataArray, model: str) -> tuple[xr.DataArray, list[str]]:
    """The training windows in memory, sorted by person, and the leading dimensions that are pooled."""
    measured = [dim for dim in features.dims if dim not in (*schema.PERSON, "window")]
    if "window" not in features.dims or not measured:
        raise InputError("A codebook needs windowed features, such as hm.ops.spectrum or hm.ops.lsf give.")
    if not features.size:
        raise NotEnoughDataError("There are no whole windows to fit a codebook to. Use longer recordings.")
    if "session" in features.coords and "session" not in features.dims:
        features = features.compute().expand_dims("session")
    people = [dim for dim in schema.PERSON if dim in features.dims]
    pooled = [dim for dim in (*people, "window") if (dim, model) != ("spouse", "M3")]
    every = thinning(math.prod(features.sizes[dim] for dim in (*people, "window")))
    sample = by_session(features).isel(window=slice(None, None, every)).compute()
    sample = sample.sortby([dim for dim in people if dim in sample.coords]).reset_coords(drop=True)
    sample = sample.assign_coords({dim: sample[dim].variable for dim in measured})
    sample.attrs = {name: features.attrs[name] for name in ("long_name", "units") if name in features.attrs}
    last = [dim for dim in measured if dim in ("frequency", "order")]
    return sample.transpose(*pooled, ..., *last), pooled


def _standardised(book: xr.DataArray, pooled: int, k: int) -> tuple[Array, Array, Array]:
    """One codebook's whole windows as standard scores, with their mean and SD."""
    points = book.values.reshape(math.prod(book.shape[:pooled]), -1)
    points = points[np.isfinite(points).all(axis=1)].astype(np.float32, copy=False)
    who = "".join(f" of {coord.item()}" for coord in book.coords.values() if not coord.ndim)
    if len(points) < 2 * k or (points == points[0]).all():
        raise NotEnoughDataError(
            f"The {len(points)} whole windows{who} are too few or too alike for {k} clusters. "
            "Add recordings, lower k, or bridge short gaps with max_gap."
        )
    centre = points.mean(axis=0, dtype=float)
    points -= centre.astype(np.float32)
    scale = np.sqrt(np.square(points).mean(axis=0, dtype=float))
    scale[scale == 0] = 1
    points /= scale.astype(np.float32)
    return points, centre, scale


def _fit_all(points: Sequence[Array], ks: list[int], seed: int, restarts: int) -> Array:
    """(k, cluster, codebook, feature), NaN beyond each K. A task takes several K, to share its points."""
    parts = min(4, len(ks))
    tasks = [(book, ks[part::parts], seed, restarts) for book in points for part in range(parts)]
    centres = np.full((len(ks), ks[-1], len(points), points[0].shape[1]), np.nan)
    for task, fits in enumerate(parallel.run(_fit_some, tasks)):
        for fit in fits:
            centres[ks.index(len(fit)), : len(fit), task // parts] = fit[np.argsort(fit.mean(axis=1))]
    return centres


def _fit_some(task: tuple[Array, list[int], int, int]) -> list[Array]:
    points, ks, seed, restarts = task
    return [kmeans.fit(points, k, np.random.default_rng([seed, k]), restarts)[0] for k in ks]


def _trained_on(sample: xr.DataArray) -> list[Any]:
    if "session" not in sample.dims:
        return []
    used = sample.notnull().any([dim for dim in sample.dims if dim != "session"])
    return list(sample["session"].values[used.values].tolist())


@public
@operator
def histogram(labels: xr.DataArray, *, clusters: int | None = None) -> xr.DataArray:
    """How many windows have each label. `clusters` is by default the number that the codebook had."""
    size = clusters or labels.attrs.get("clusters")
    if not size or labels.dtype.kind != "i" or "window" not in labels.dims:
        raise InputError("A histogram needs the labels that codebook.label gives, or others and clusters=K.")
    counts = apply(
        functools.partial(_count, size=size), [labels], [["window"]], {"cluster": np.arange(size)}, np.int32
    )
    counts.attrs = {"long_name": "windows of each motion type", "units": "1"}
    return counts.rename("histogram")


def _count(labels: Array, size: int) -> Array:
    if labels.max(initial=-1) >= size:
        raise InputError(f"The labels run up to {labels.max()}. Give clusters={labels.max() + 1} or more.")
    lead = labels.shape[:-1]
    bins = labels + (1 + (size + 1) * np.arange(math.prod(lead))).reshape(*lead, 1)
    counts = np.bincount(bins.ravel("K"), minlength=math.prod(lead) * (size + 1))
    return counts.reshape(*lead, size + 1)[..., 1:].astype(np.int32)
