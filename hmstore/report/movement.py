"""The report's section that describes the movement itself: traces, spectra, motion types and RMS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import analyses, ops, schema
from hmstore.analyses import screening
from hmstore.analyses.coverage import MIN_COVERAGE
from hmstore.analyses.result import Figure, Result
from hmstore.errors import InputError
from hmstore.ops.operator import operator
from hmstore.report import plots
from hmstore.report.markup import panel

if TYPE_CHECKING:
    from hmstore.store import Store

_TRACE_SECONDS = 30


@dataclass(kw_only=True, repr=False)
class Movement(Result):
    title: ClassVar[str] = "Movement"
    #: The start of one session of middling quality, a signal each.
    traces: list[xr.DataArray]
    #: Each person's mean log spectrum.
    spectra: xr.DataArray | None
    codebook: ops.Codebook | None
    rms: xr.DataArray | None

    @classmethod
    def of(cls, store: Store, people: pd.DataFrame) -> Movement:
        """Describe the main signal of those `people`, rows of `quality`, whom the coverage rule lets in."""
        signal = people["signal"].mode()[0]
        people = people[people["signal"] == signal]
        enough = people.set_index(list(schema.PERSON))["coverage"] >= MIN_COVERAGE
        kept = enough.unstack(fill_value=False).pipe(xr.DataArray)
        sessions = people["session"].unique()
        one = store.select(session=sessions[len(sessions) // 2])
        start = slice(round(_TRACE_SECONDS * store.fps))
        traces = [one[name].isel(session=0, frame=start).compute() for name in screening.signals(store)]
        notes: list[str] = []
        spectra, rms = (
            _summaries(store.select(session=list(sessions)), signal, notes) if enough.any() else (None, None)
        )
        if not enough.all():
            notes.append(
                f"The spectra and RMS leave out {(~enough).sum()} of {len(enough)} person-sessions whose coverage "
                f"is under {MIN_COVERAGE:.0%}. The table of tracking quality lists them."
            )
        methods = (
            f"Power spectra of {signal} were taken in windows of 2 s every 1 s, leaving out windows with a missing "
            "frame, and their logarithms were averaged for each person. The RMS is pooled over each person's "
            "tracked frames; derivatives are differences of neighbouring frames, unsmoothed and never across a gap."
        )
        return cls(
            traces=[trace for trace in traces if trace.notnull().any()],
            spectra=None if spectra is None else spectra.where(kept),
            rms=None if rms is None else rms.where(kept).assign_attrs(signal=signal),
            codebook=stored_codebook(store),
            methods=methods,
            notes=notes,
        )

    def findings(self) -> list[str]:
        return []

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.rms is None:
            return {}
        table = self.rms.to_series().unstack(list(self.rms.dims[2:])).dropna(how="all")
        return {
            f"RMS of {self.rms.attrs['signal']} for each person and session, in {self.rms.attrs['units']}": table
        }

    def figures(self) -> list[Figure]:
        figures = [_trace_figure(trace) for trace in self.traces]
        if self.spectra is not None and self.spectra.notnull().any():
            panels = [panel(plots.plot_spectra, part) for part in _split(self.spectra, "frequency")]
            figures.append(
                Figure("Spectra: the median over sessions (line) and their middle half (band).", panels)
            )
        if self.codebook is not None:
            caption = "Motion types: the centroids of the stored codebook, from the stillest up."
            figures.append(Figure(caption, analyses.centroid_panels(self.codebook)))
        if self.rms is not None and self.rms.ndim <= 4:
            panels = [
                panel(plots.plot_rms, self.rms.sel(derivative=name)) for name in self.rms["derivative"].values
            ]
            caption = f"RMS of {self.rms.attrs['signal']} over sessions: median, quartiles, and whiskers to 1.5 IQR."
            figures.append(Figure(caption, panels))
        return figures


def stored_codebook(store: Store) -> ops.Codebook | None:
    """The codebook behind `cluster`, if there is one, with a single K."""
    book = store.model("cluster") if "cluster" in store.models else None
    return ops.Codebook(book) if book is not None and "centroids" in book and "k" not in book.dims else None


def _summaries(
    store: Store, signal: str, notes: list[str]
) -> tuple[xr.DataArray | None, xr.DataArray | None]:
    """Computed afresh, since the stored variables may be out of date or made with other settings."""
    try:
        return store.compute(_mean_spectrum, signal), store.compute(ops.rms, signal)
    except InputError as error:
        notes.append(f"There are no spectra or RMS. {error}")
        return None, None


@operator
def _mean_spectrum(signal: xr.DataArray) -> xr.DataArray:
    spectrum = ops.spectrum(signal)
    count = spectrum.count("window")
    return spectrum.sum("window") / count.where(count > 0)


def _split(array: xr.DataArray, along: str) -> list[xr.DataArray]:
    """A part for each axis or angle, up to three."""
    others = [dim for dim in array.dims if dim not in (*schema.PERSON, along)]
    places = np.ndindex(tuple(array.sizes[dim] for dim in others))
    return [array.isel(dict(zip(others, at, strict=True))) for at in places][:3]


def _trace_figure(trace: xr.DataArray) -> Figure:
    people = [trace.sel(spouse=spouse) for spouse in sorted(trace["spouse"].values)]
    caption = (
        f"{str(trace.name).capitalize()} at the start of session {trace['session'].item()}, "
        "whose quality is the median. Breaks are missing frames."
    )
    return Figure(caption, [panel(plots.plot_trace, person) for person in people if person.notnull().any()])
