"""The report's section that describes the movement itself: traces, spectra, motion types and RMS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import analyses, ops, schema
from hmstore.analyses import Figure, Result, screening
from hmstore.analyses.coverage import judge
from hmstore.errors import InputError
from hmstore.ops import operator
from hmstore.report import plots
from hmstore.store import Store

_TRACE_SECONDS = 20
_METHODS = (
    "Power spectra of {} were taken in windows of 2 s every 1 s, leaving out windows with a missing frame, "
    "and their logarithms were averaged for each person. The RMS of {} is pooled over each person's tracked "
    "frames. Derivatives are differences of neighbouring frames, unsmoothed and never across a gap."
)
_OWN_AXES = (
    " Pose is taken about the head's own axes: as the rotation from its mean orientation, and from each "
    "frame to the next."
)


@dataclass(kw_only=True, repr=False)
class MovementSection(Result):
    title: ClassVar[str] = "Movement"
    drawn: list[Figure] = field(default_factory=list)
    listed: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, store: Store, quality: pd.DataFrame) -> Self:
        """Describe the store, given its `quality` table.

        Spectra and RMS are computed afresh, since stored ones may be out of date or have other settings.
        """
        names = screening.signals(store)
        ranked, people = quality["session"].unique(), quality.set_index(list(schema.PERSON))
        main = people["coverage"].where(people["signal"] == names[0], 0).rename(names[0])
        angles = people["pose_coverage"].rename("pose") if "pose" in names else main
        movement = cls(
            methods=_METHODS.format(main.name, angles.name) + (_OWN_AXES if "pose" in names else ""),
            drawn=_traces(store, ranked[len(ranked) // 2], names),
        )
        if (spectra := movement._summary(store, _mean_spectrum, main, "Spectra")) is not None:
            movement.drawn.append(_spectra(spectra, names[0]))
        if (codebook := analyses.stored_codebook(store)) is not None:
            caption = "Motion types: the centroids of the stored codebook."
            movement.drawn.append(Figure(caption, analyses.centroid_panels(codebook)))
        if (rms := movement._summary(store, ops.rms, angles, "RMS")) is not None:
            movement.drawn.append(_boxes(rms, angles.name))
            table = rms.to_series().unstack(list(rms.dims[2:])).dropna(how="all")
            movement.listed[f"Each person's RMS of {angles.name}, in {rms.attrs['units']}"] = table
        return movement

    def findings(self) -> list[str]:
        return []

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.listed

    def figures(self) -> list[Figure]:
        return self.drawn

    def _summary(
        self, store: Store, summarise: Callable[..., xr.DataArray], coverage: pd.Series, subject: str
    ) -> xr.DataArray | None:
        """A summary of those whom the coverage rule lets in, or None. `coverage` is named for the signal."""
        enough, notes = judge(coverage, coverage.name)
        try:
            summary = store.compute(summarise, coverage.name)
        except InputError as error:
            self.notes.append(f"{subject}: not computed. {error}")
            return None
        self.notes += [f"{subject}: {note[0].lower()}{note[1:]}" for note in notes]
        kept = enough.unstack(fill_value=False).reindex(
            store.sessions, columns=store.spouses, fill_value=False
        )
        summary = summary.where(xr.DataArray(kept.to_numpy(bool), dims=schema.PERSON))
        return summary if summary.notnull().any() else None


def _traces(store: Store, session: str, names: list[str]) -> list[Figure]:
    one, figures = store.select(session=session), []
    for name in names:
        signal = one[name].isel(session=0, frame=slice(round(_TRACE_SECONDS * store.fps))).compute()
        people = [signal.sel(spouse=spouse) for spouse in store.spouses]
        subject = "head's rotation from its mean orientation" if name == "pose" else name
        caption = f"The {subject} at the start of session {session}, of middling quality. Breaks are gaps."
        figures.append(Figure(caption, [partial(plots.plot_trace, own) for own in people if own.count()]))
    return figures


@operator
def _mean_spectrum(signal: xr.DataArray) -> xr.DataArray:
    spectrum = ops.spectrum(signal)
    count = spectrum.count("window")
    return spectrum.sum("window") / count.where(count > 0)


def _spectra(spectra: xr.DataArray, name: str) -> Figure:
    others = [dim for dim in spectra.dims if dim not in (*schema.PERSON, "frequency")]
    places = list(np.ndindex(tuple(spectra.sizes[dim] for dim in others)))[:3]
    parts = [spectra.isel(dict(zip(others, at, strict=True))) for at in places]
    caption = f"Spectra of {name}: the median over sessions (line) and their middle half (band)."
    return Figure(caption, [partial(plots.plot_spectra, part) for part in parts])


def _boxes(rms: xr.DataArray, name: str) -> Figure:
    panels = [partial(plots.plot_rms, rms.sel(derivative=order)) for order in rms["derivative"].values]
    return Figure(f"RMS of {name} over sessions: median, quartiles, and whiskers to 1.5 IQR.", panels)
