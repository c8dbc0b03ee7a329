"""Everyone's amplitudes and motion types, measured once for any number of comparisons."""

import contextlib
import functools
from dataclasses import dataclass
from typing import Self

import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses import counting, wording
from hmstore.analyses.cohort import ANGLES_FIRST, Cohort, source_signal
from hmstore.analyses.prediction import features
from hmstore.analyses.prediction.clusters import described_k
from hmstore.analyses.prediction.vectors import unpadded
from hmstore.analyses.sources import superseded_notes
from hmstore.errors import InputError, StaleError
from hmstore.ops import Codebook
from hmstore.store import Store

#: Among the derivatives, the name of a level's plain mean.
MEAN = "mean"
#: Likewise, of the rate of a detected event.
RATE = "rate"
MEASURE = ["derivative", "measure", "units"]


@dataclass(frozen=True)
class Amplitudes:
    cohort: Cohort
    #: session, spouse, derivative, measure (such as the angle), units and rms.
    values: pd.DataFrame
    methods: str
    notes: list[str]


@dataclass(frozen=True)
class MotionTypes:
    cohort: Cohort
    #: On (session, spouse): what a model predicts from, and the proportions of the labels of `codebook`.
    shares: pd.DataFrame
    described: pd.DataFrame
    codebook: Codebook | None
    methods: str
    notes: list[str]


@dataclass(frozen=True)
class Movement:
    """The stored `rms` and the user's `cluster` are used if there are any, unless a `signal` is named."""

    store: Store
    signal: str | None
    group: str
    min_coverage: float
    seed: int
    #: The stored variables that would have been used, and are out of date.
    outdated: list[str]

    @classmethod
    def of(cls, store: Store, signal: str | None, group: str, min_coverage: float, seed: int) -> Self:
        """Where nobody can renew what is outdated, as in a selection or a tag, it is measured here."""
        pinned = store.select() if store.writable else store.without_outdated()
        used = [*store.detected, *([] if signal else ["rms", "cluster"])]
        outdated = [name for name in used if name in store and name not in pinned]
        return cls(pinned, signal, group, min_coverage, seed, outdated)

    def outdated_notes(self) -> list[str]:
        anew = ["rms", "cluster", *self._counted()]
        return [
            f"The stored `{name}` is out of date, so "
            f"{'it was computed anew, with the default settings' if name in anew else 'it was left out'}. "
            "To use it, run hm.refresh on the whole store (`hmstore refresh`)."
            for name in self.outdated
        ]

    def _counted(self) -> list[str]:
        """The variables whose events are counted. Gestures can be found again in `pose`."""
        anew = schema.GESTURES.name in self.outdated and schema.POSE.name in self.store
        return [schema.GESTURES.name, *self.store.detected] if anew else list(self.store.detected)

    @functools.cached_property
    def amplitudes(self) -> Amplitudes:
        rms, notes = None, []
        if self.signal is None and "rms" in self.store:
            # The stored values are of whole sessions, which a selection of events refuses to give.
            with contextlib.suppress(InputError):
                rms, notes = self.store["rms"], superseded_notes(self.store, ["rms"])
        cohort = self._cohort("rms", ANGLES_FIRST)
        rms = self.store.compute(ops.rms, cohort.signal) if rms is None else rms
        kind, units = (
            schema.kind_of(self.store[cohort.signal]),
            wording.derivative_units(rms.attrs.get("units")),
        )
        methods = f"Each person's RMS displacement, velocity and acceleration came from `{cohort.signal}`"
        if ops.axes_of(rms):
            methods += ", about the head's own axes"
        elif kind is schema.Kind.ROTATION:
            methods += ", as Euler angles, which depend on where the camera stood"
        parts = [rms]
        if kind is schema.Kind.LEVEL:
            parts.insert(0, self.store.compute(_mean, cohort.signal).expand_dims(derivative=[MEAN]))
            units[MEAN] = wording.unit(self.store[cohort.signal].attrs.get("units"))
            methods += ", as did its mean"
        rows = pd.concat([_long(part, cohort) for part in parts], ignore_index=True)
        return Amplitudes(
            cohort, rows.assign(units=rows["derivative"].map(units).fillna("")), f"{methods}.", notes
        )

    @functools.cached_property
    def rates(self) -> Amplitudes:
        """Of the store's detected events, in the form of the amplitudes and for the people who have those."""
        cohort, found, notes = self.amplitudes.cohort, {}, []
        for name in self._counted():
            try:
                found[name] = counting.Counts.of(self.store, name, min_coverage=self.min_coverage).rates
            except StaleError as error:
                notes.append(f"The events in `{name}` are not compared. {error}")
        if not found:
            return Amplitudes(cohort, self.amplitudes.values.iloc[:0], "", notes)
        labels = {name: list(rates["label"].unique()) for name, rates in found.items()}
        parts = [rates.replace({"label": counting.names(labels, name)}) for name, rates in found.items()]
        rows = counting.of_people(pd.concat(parts), cohort).rename(
            columns={"label": "measure", "per_minute": "rms"}
        )
        rows = rows.assign(derivative=RATE, units="per tracked minute")[[*schema.PERSON, *MEASURE, "rms"]]
        methods = "Detected events were counted per tracked minute."
        return Amplitudes(cohort, rows, methods, notes + superseded_notes(self.store, list(found)))

    @functools.cached_property
    def types(self) -> MotionTypes:
        cohort, store = self._cohort("cluster", schema.MOVEMENT), self.store
        if self.signal is not None or "cluster" not in store:
            return self._every_k(cohort)
        model = store.model("cluster") if "cluster" in store.models else None
        if model is not None and model.attrs.get("automatic"):
            return self._every_k(cohort, stored=Codebook(model))
        size = store["cluster"].attrs.get("clusters") or int(store["cluster"].max()) + 1
        counts = store.compute(ops.histogram, "cluster", clusters=size)
        windows = counts.sum("cluster")
        cohort = features.with_windows(
            cohort, windows.min([d for d in windows.dims if d not in schema.PERSON])
        )
        codebook = None if model is None else Codebook(model)
        shares = unpadded(_by_person(features.proportions(counts), cohort))
        if "k" in counts.dims:
            k = described_k(counts["k"].values.tolist())
            counts, codebook = features.at_k(counts, k), None if codebook is None else codebook.at(k)
        described = _by_person(features.proportions(counts), cohort)
        methods = "Motion types were the proportions of the labels in the stored `cluster`."
        return MotionTypes(cohort, shares, described, codebook, methods, superseded_notes(store, ["cluster"]))

    def _every_k(self, cohort: Cohort, stored: Codebook | None = None) -> MotionTypes:
        """Shares of new codebooks. A `stored` one is still what is described, so that its numbers hold."""
        sample = features.Windowed(cohort.signal).sample(self.store)
        cohort = features.with_windows(cohort, sample.whole())
        if cohort.people.empty:
            return MotionTypes(cohort, pd.DataFrame(), pd.DataFrame(), None, "", [])
        windows = sample.windows.where(cohort.mask)
        whole = int(features.count_whole(windows).sum())
        ks = [k for k in features.KS if 2 * k <= whole] or [2]
        codebook = features.fit_every_k(windows, ks, model="M2", seed=self.seed)
        found = sample.histograms({"own": codebook}, ["shares"]).squeeze(["codebook", "kind"])
        shares = unpadded(_by_person(found, cohort))
        shown = stored or codebook.at(described_k(ks))
        if stored is None:
            counts = sample.histograms({"own": shown}, ["counts"]).squeeze(["codebook", "kind"])
        else:
            counts = self.store.compute(ops.histogram, "cluster", clusters=stored.dataset.sizes["cluster"])
        described = _by_person(features.proportions(counts), cohort)
        sampled = ", on an even sample" if sample.thinned or features.training_step(windows) > 1 else ""
        methods = (
            f"{sample.windowed.methods(['spectrum'], rotation=bool(ops.axes_of(windows)))} Motion types "
            f"were found without labels by k-means, for each axis (K = {features.listed_ks(ks)}; one run "
            f"each{sampled}; seed {self.seed}). {features.SHARES}"
        )
        notes = [] if stored is None else superseded_notes(self.store, ["cluster"])
        return MotionTypes(cohort, shares, described, shown, methods, notes)

    def _cohort(self, derived: str, prefer: tuple[str, ...]) -> Cohort:
        signal = self.signal or source_signal(self.store, derived)
        return Cohort.of(self.store, signal, prefer=prefer, group=self.group, min_coverage=self.min_coverage)


@ops.operator
def _mean(signal: xr.DataArray) -> xr.DataArray:
    count = signal.count("frame")
    return signal.astype(float).sum("frame") / count.where(count > 0)


def _long(amplitudes: xr.DataArray, cohort: Cohort) -> pd.DataFrame:
    values = amplitudes.where(cohort.mask).transpose("derivative", "spouse", ...)
    rows = values.to_series().dropna().reset_index(name="rms")
    apart = [dim for dim in values.dims if dim not in (*schema.PERSON, "derivative")]
    rows["measure"] = [", ".join(labels) for labels in rows[apart].to_numpy(str)]
    return rows.drop(columns=apart)


def _by_person(histograms: xr.DataArray, cohort: Cohort) -> pd.DataFrame:
    return features.table(histograms, schema.PERSON).loc[cohort.people].sort_index()
