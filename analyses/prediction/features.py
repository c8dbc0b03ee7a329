"""A person's feature vector: the histogram of their motion types, joined by other stored variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses.coverage import usable
from hmstore.errors import InputError
from hmstore.ops.codebook import Codebook, thinning
from hmstore.store import Store

FEATURES = ("spectrum", "lsf")
#: A histogram needs at least so many whole windows.
MIN_WINDOWS = 3


@dataclass(frozen=True)
class Windowed:
    """How a store's signal becomes windows of a feature."""

    signal: str
    feature: str = "spectrum"
    window: float = 2.0
    step: float = 1.0
    max_gap: float = 0.0
    protocol: str = "default"

    def __call__(self, signal: xr.DataArray) -> xr.DataArray:
        make = ops.spectrum if self.feature == "spectrum" else ops.lsf
        return make(signal, window=self.window, step=self.step, max_gap=self.max_gap, protocol=self.protocol)

    def sample(self, store: Store) -> xr.DataArray:
        """The windows in memory: all, or as many as a codebook is trained on."""
        windows = len(store.sessions) * len(store.spouses) * store.table()["n_frames"].max() / store.fps
        return store.compute(_thinned, self.signal, windowed=self, every=thinning(int(windows / self.step)))

    def counts(self, store: Store, codebooks: dict[str, Codebook]) -> xr.DataArray:
        """Everyone's histogram under each of several codebooks of one model, along `codebook`."""
        return store.compute(_counts, self.signal, windowed=self, codebooks=codebooks)


@ops.operator
def _thinned(signal: xr.DataArray, *, windowed: Windowed, every: int) -> xr.DataArray:
    return windowed(signal).isel(window=slice(None, None, every)).copy()


@ops.operator
def whole_windows(signal: xr.DataArray, *, windowed: Windowed) -> xr.DataArray:
    """(session, spouse): the number of windows in which nothing is missing."""
    features = windowed(signal)
    return features.notnull().all(features.dims[3:]).sum("window")


@ops.operator
def _counts(signal: xr.DataArray, *, windowed: Windowed, codebooks: dict[str, Codebook]) -> xr.DataArray:
    features = windowed(signal)
    counts = [
        ops.histogram(book.label(features.sel(spouse=_known(book, signal)))) for book in codebooks.values()
    ]
    joined = xr.concat(counts, pd.Index(list(codebooks), name="codebook"), join="outer", fill_value=0)
    return joined.reindex(spouse=signal["spouse"], fill_value=0)


def _known(codebook: Codebook, signal: xr.DataArray) -> list[str]:
    spouses = signal["spouse"].values.tolist()
    return [one for one in spouses if one in codebook.dataset.indexes.get("spouse", spouses)]


def windows_in(counts: xr.DataArray) -> xr.DataArray:
    """(session, spouse): the number of windows in the smallest of a person's histograms."""
    return counts.sum("cluster").min([dim for dim in counts.dims if dim not in (*schema.PERSON, "cluster")])


def tracked(
    store: Store, signal: str, windows: xr.DataArray, min_coverage: float
) -> tuple[pd.MultiIndex, list[str]]:
    """The people who pass the coverage rule and have enough `windows`, and notes on the others."""
    covered, notes = usable(store, signal, min_coverage=min_coverage)
    counts = windows.transpose(*schema.PERSON).to_series()[covered.to_series()].sort_index()
    if len(short := counts.index[counts < MIN_WINDOWS]):
        notes.append(
            f"Left out those with fewer than {MIN_WINDOWS} whole windows of {signal}, which "
            f"max_gap can remedy if their gaps are short: {', '.join(' '.join(person) for person in short)}."
        )
    return counts.index[counts >= MIN_WINDOWS], notes


def table(array: xr.DataArray, rows: Sequence[str] = ("session",)) -> pd.DataFrame:
    """An array with a column for each combination of its other labels."""
    others = [dim for dim in array.dims if dim not in rows]
    index, columns = (
        pd.MultiIndex.from_product([array[dim].values for dim in dims], names=dims) for dims in (rows, others)
    )
    values = array.transpose(*rows, ...).values.reshape(len(index), -1).astype(float)
    return pd.DataFrame(values, index if len(rows) > 1 else index.get_level_values(0), columns)


def shares(counts: xr.DataArray) -> xr.DataArray:
    """Histograms as proportions, since counts also tell duration and coverage."""
    total = counts.sum("cluster")
    return counts / total.where(total > 0)


def extras(store: Store, names: Sequence[str]) -> pd.DataFrame:
    """Stored variables as columns on (session, spouse). Those that run along time are averaged over it."""
    people = xr.DataArray(coords={"session": store.sessions, "spouse": store.spouses}, dims=schema.PERSON)
    parts = [pd.DataFrame(index=people.to_series().index)]
    for name in names:
        if store[name].dtype.kind not in "fib" or name in (schema.SCORES.name, schema.CLUSTER.name):
            raise InputError(f"`{name}` cannot be a feature. Name measures, such as `rms` or `synchrony`.")
        summary = store.compute(_summary, name).broadcast_like(people).expand_dims(variable=[name])
        part = table(summary, schema.PERSON)
        parts.append(part.set_axis([" ".join(map(str, labels)) for labels in part.columns], axis=1))
    return pd.concat(parts, axis=1)


def about_own_axes(store: Store, names: Sequence[str]) -> list[str]:
    """Those of these stored variables that were measured about the head's own axes."""
    return [name for name in names if ops.axes_of(store[name])]


@ops.operator
def _summary(variable: xr.DataArray) -> xr.DataArray:
    """Hundreds of lags would swamp the histograms, so synchrony enters by its few summaries."""
    if "lag" in variable.dims:
        variable = ops.synchrony_summary(variable)
    return variable.astype(float).mean([dim for dim in schema.TIME_DIMS if dim in variable.dims])
