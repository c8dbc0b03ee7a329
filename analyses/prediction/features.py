"""A person's feature vector: the histogram of their motion types, joined by other stored variables."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from hmstore import ops, parallel, schema
from hmstore.analyses import counting
from hmstore.analyses.cohort import Cohort
from hmstore.errors import InputError
from hmstore.ops.codebook import Codebook, thinning
from hmstore.store import Store

FEATURES = {
    "spectrum": "the log power at multiples of 30/128 Hz up to 3.5 Hz",
    "lsf": "the line spectral frequencies of a 10th-order linear predictor at 30 Hz",
}
#: The numbers of clusters, as in the paper.
KS = range(4, 26)
#: Codebooks that are used together are trained on at most about so many windows.
ENOUGH_WINDOWS = 20_000
SHARES = (
    "Each window was divided among the centroids in proportion to exp(-d²), where d is their RMS distance in "
    "standard scores, and a person's mean shares at every K were used together, each K with equal weight."
)
#: A histogram needs at least so many whole windows.
MIN_WINDOWS = 3
TOO_SHORT = f"fewer than {MIN_WINDOWS} whole windows"


@dataclass(frozen=True)
class Windowed:
    """How a store's signal becomes windows of a feature."""

    signal: str
    feature: str = "spectrum"
    window: float = 2.0
    step: float = 1.0
    max_gap: float = ops.SHORT_GAP
    protocol: str = "default"

    def __call__(self, signal: xr.DataArray) -> xr.DataArray:
        make = ops.spectrum if self.feature == "spectrum" else ops.lsf
        return make(signal, window=self.window, step=self.step, max_gap=self.max_gap, protocol=self.protocol)

    def sample(self, store: Store) -> "Sample":
        windows = len(store.sessions) * len(store.spouses) * store.table()["n_frames"].max() / store.fps
        every = thinning(int(windows / self.step))
        return Sample(
            self, store, store.compute(_thinned, self.signal, windowed=self, every=every), every > 1
        )

    def histograms(self, store: Store, codebooks: dict[str, Codebook], kinds: Sequence[str]) -> xr.DataArray:
        """Everyone's "counts" or "shares", along `kind`, under codebooks of one model, along `codebook`."""
        return store.compute(_histograms, self.signal, windowed=self, codebooks=codebooks, kinds=list(kinds))

    def whole(self, store: Store) -> xr.DataArray:
        """(session, spouse): the number of windows in which nothing is missing."""
        return store.compute(_whole_windows, self.signal, windowed=self)

    def methods(self, features: Sequence[str], *, rotation: bool) -> str:
        """How the signal became windows of these features, for a methods paragraph."""
        bridged = f"Gaps of up to {self.max_gap:g} s were bridged linearly. " if self.max_gap else ""
        axes = ", taken about the head's own axes," if rotation else ""
        return (
            f"`{self.signal}`{axes} was cut into windows of {self.window:g} s every {self.step:g} s, "
            f"described by {' and by '.join(FEATURES[name] for name in features)}. {bridged}Windows with a "
            f"missing frame were dropped, as were people with fewer than {MIN_WINDOWS} windows."
        )


@dataclass(frozen=True)
class Sample:
    """A store's windows in memory. If too many, they are `thinned`, and sums read the store again."""

    windowed: Windowed
    store: Store
    windows: xr.DataArray
    thinned: bool

    def whole(self) -> xr.DataArray:
        return self.windowed.whole(self.store) if self.thinned else count_whole(self.windows)

    def histograms(self, codebooks: dict[str, Codebook], kinds: Sequence[str]) -> xr.DataArray:
        if self.thinned:
            return self.windowed.histograms(self.store, codebooks, kinds)
        found = parallel.run(functools.partial(_histogram, self.windows, kinds), list(codebooks.values()))
        return xr.concat(found, pd.Index(list(codebooks), name="codebook"))


def count_whole(windows: xr.DataArray) -> xr.DataArray:
    return windows.notnull().all(windows.dims[3:]).sum("window")


@ops.operator
def _thinned(signal: xr.DataArray, *, windowed: Windowed, every: int) -> xr.DataArray:
    return windowed(signal).isel(window=slice(None, None, every)).copy()


@ops.operator
def _whole_windows(signal: xr.DataArray, *, windowed: Windowed) -> xr.DataArray:
    return count_whole(windowed(signal))


@ops.operator
def _histograms(
    signal: xr.DataArray, *, windowed: Windowed, codebooks: dict[str, Codebook], kinds: list[str]
) -> xr.DataArray:
    windows = windowed(signal)
    found = [_histogram(windows, kinds, codebook) for codebook in codebooks.values()]
    return xr.concat(found, pd.Index(list(codebooks), name="codebook")).transpose("session", ...)


def _histogram(windows: xr.DataArray, kinds: Sequence[str], codebook: Codebook) -> xr.DataArray:
    own = windows.sel(spouse=_known(codebook, windows))
    parts = [
        codebook.shares(own) if kind == "shares" else ops.histogram(codebook.label(own)) for kind in kinds
    ]
    return xr.concat(parts, pd.Index(kinds, name="kind")).reindex(spouse=windows["spouse"])


def _known(codebook: Codebook, signal: xr.DataArray) -> list[str]:
    spouses = signal["spouse"].values.tolist()
    return [one for one in spouses if one in codebook.dataset.indexes.get("spouse", spouses)]


def fit_every_k(windows: xr.DataArray, ks: Sequence[int], *, model: str, seed: int) -> Codebook:
    """Codebooks whose shares are used together. Their errors average out, so one run of each will do."""
    every = training_step(windows)
    sample = windows.isel(window=slice(every // 2, None, every))
    return ops.fit_codebook(sample, k=ks, model=model, seed=seed, restarts=1)


def training_step(windows: xr.DataArray) -> int:
    """`fit_every_k` trains on every how-manieth of these windows."""
    return thinning(int(count_whole(windows).sum()), ENOUGH_WINDOWS)


def listed_ks(ks: Sequence[int]) -> str:
    unbroken = len(ks) > 2 and ks[-1] - ks[0] < len(ks)
    return f"{ks[0]} to {ks[-1]}" if unbroken else ", ".join(map(str, ks))


def at_k(histograms: xr.DataArray, k: int) -> xr.DataArray:
    # By place, since threads share `histograms`, and pandas builds an index's lookup table without a lock.
    return histograms.isel(k=histograms["k"].values.tolist().index(k), cluster=slice(k), drop=True)


def with_windows(cohort: Cohort, windows: xr.DataArray) -> Cohort:
    """Those of a cohort who have enough whole `windows`, which are counted on (session, spouse)."""
    counts = windows.transpose(*schema.PERSON).to_series()
    return cohort.without(counts.index[counts < MIN_WINDOWS], TOO_SHORT)


def why_few(cohort: Cohort) -> str:
    """Sentences on how many were left out for each reason, to follow the news that too few remain."""
    reasons = cohort.left_out["reason"].value_counts(sort=False)
    total = len(cohort.everyone)
    said = [f"Left out {count} of {total} person-sessions ({reason})." for reason, count in reasons.items()]
    if TOO_SHORT in reasons:
        said.append("Those recordings are too short, or too broken by gaps.")
    return " ".join(said)


def table(array: xr.DataArray, rows: Sequence[str] = ("session",)) -> pd.DataFrame:
    """An array with a column for each combination of its other labels."""
    others = [dim for dim in array.dims if dim not in rows]
    index, columns = (
        pd.MultiIndex.from_product([array[dim].values for dim in dims], names=dims) for dims in (rows, others)
    )
    values = array.transpose(*rows, ...).values.reshape(len(index), -1).astype(float)
    return pd.DataFrame(values, index if len(rows) > 1 else index.get_level_values(0), columns)


def proportions(counts: xr.DataArray) -> xr.DataArray:
    """Histograms as proportions, since counts also tell duration and coverage."""
    total = counts.sum("cluster")
    return counts / total.where(total > 0)


def extras(store: Store, names: Sequence[str]) -> pd.DataFrame:
    """Stored variables on (session, spouse), averaged over any time, with columns of (variable, label).

    Detected events, named by their variable or their label, enter as rates per tracked minute.
    """
    people = xr.DataArray(coords={"session": store.sessions, "spouse": store.spouses}, dims=schema.PERSON)
    parts = {}
    for name in names:
        if (rates := counting.rates_named(store, name)) is not None:
            parts[name] = rates.reindex(people.to_series().index)
            continue
        if store[name].dtype.kind not in "fib" or name in (schema.SCORES.name, schema.CLUSTER.name):
            raise InputError(f"`{name}` cannot be a feature. Name measures, such as `rms` or `synchrony`.")
        summary = store.compute(_summary, name).broadcast_like(people).expand_dims(variable=[name])
        part = table(summary, schema.PERSON)
        parts[name] = part.set_axis([" ".join(map(str, labels)) for labels in part.columns], axis=1)
    nothing = pd.DataFrame(index=people.to_series().index)
    return pd.concat(parts or {"": nothing}, axis=1, names=["variable", "label"])


def about_own_axes(store: Store, names: Sequence[str]) -> list[str]:
    """Those of these stored variables that were measured about the head's own axes."""
    return [name for name in names if name in store and ops.axes_of(store[name])]


@ops.operator
def _summary(variable: xr.DataArray) -> xr.DataArray:
    """Hundreds of lags would swamp the histograms, so synchrony enters by its few summaries."""
    if "lag" in variable.dims:
        variable = ops.synchrony_summary(variable)
    return variable.astype(float).mean([dim for dim in schema.TIME_DIMS if dim in variable.dims])
