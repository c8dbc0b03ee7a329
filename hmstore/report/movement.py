"""The report's section that describes the movement itself: traces, spectra and RMS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses import Cohort, Figure, Result, screening, sources, wording
from hmstore.analyses.cohort import left_out_of
from hmstore.errors import InputError
from hmstore.ops import operator
from hmstore.report import plots
from hmstore.store import Store

_TRACE_SECONDS = 20
_METHODS = (
    "Power spectra of `{}` were taken in windows of 2 s every 1 s, bridging gaps of up to "
    f"{ops.SHORT_GAP:g} s and leaving out windows with longer ones. Their logarithms were averaged for each "
    "person. The RMS of `{}` is pooled over each person's tracked frames. Derivatives are differences of "
    "neighbouring frames, unsmoothed and never across a gap."
)
_OWN_AXES = (
    " Pose is taken about the head's own axes: as the rotation from its mean orientation, and from each "
    "frame to the next."
)


@dataclass(kw_only=True, repr=False)
class MovementSection(Result):
    title: ClassVar[str] = "Movement"
    terms: ClassVar[Mapping[str, str]] = {
        "RMS": "Root mean square: the typical size of a quantity that swings around zero.",
        "spectrum": "How much of the movement lies at each speed of repetition, in cycles a second (Hz).",
    }
    drawn: list[Figure] = field(default_factory=list)
    listed: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, cohorts: Mapping[str, Cohort], quality: pd.DataFrame) -> Self:
        """Describe the store, given the cohorts of its "spectra" and its "RMS", and its `quality` table.

        Spectra and RMS are computed afresh, since stored ones may be out of date or have other settings.
        """
        main, angles = cohorts["spectra"], cohorts["RMS"]
        store, ranked = main.store, quality.dropna(subset="coverage")["session"].unique()
        methods = [*sources.selection(store), _METHODS.format(main.signal, angles.signal)]
        movement = cls(
            methods=" ".join(methods) + (_OWN_AXES if angles.signal == "pose" else ""),
            drawn=_traces(store, ranked[len(ranked) // 2]) if len(ranked) else [],
        )
        if (spectra := movement._summary(main, _mean_spectrum, "spectra")) is not None:
            movement.drawn.append(_spectra(spectra, main))
        if (rms := movement._summary(angles, ops.rms, "RMS")) is not None:
            movement.drawn.append(_boxes(rms, angles))
            table = rms.to_series().unstack(list(rms.dims[2:])).dropna(how="all")
            table = table.set_axis(table.columns.to_flat_index(), axis=1)
            table["coverage"] = angles.everyone["coverage"]
            units = ", ".join(wording.derivative_units(rms.attrs["units"]).values())
            movement.listed[f"Each person's RMS of {wording.signal_name(angles.signal)}, in {units}"] = table
        return movement

    def findings(self) -> list[str]:
        return []

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.listed

    def figures(self) -> list[Figure]:
        return self.drawn

    def _summary(
        self, cohort: Cohort, summarise: Callable[..., xr.DataArray], subject: str
    ) -> xr.DataArray | None:
        """A summary of those who are in the cohort, or None. The others are added to `left_out`."""
        try:
            summary = cohort.store.compute(summarise, cohort.signal).where(cohort.mask)
        except InputError as error:
            self.notes.append(f"{wording.capitalised(subject)}: not computed. {error}")
            return None
        held = _held(summary).to_series()
        cohort = cohort.without(held.index[~held], "no stretch that is long enough")
        self.left_out = pd.concat([self.left_out, left_out_of({subject: cohort})], ignore_index=True)
        return summary if held.any() else None


def _held(summary: xr.DataArray) -> xr.DataArray:
    """(session, spouse): who has some value."""
    return summary.notnull().any([dim for dim in summary.dims if dim not in schema.PERSON])


def _traces(store: Store, session: str) -> list[Figure]:
    one, figures = store.select(session=session), []
    for name in screening.signals(store):
        signal = one[name].isel(session=0, frame=slice(round(_TRACE_SECONDS * store.fps))).compute()
        people = [plots.first_lines(signal.sel(spouse=spouse), "frame") for spouse in store.spouses]
        subject = wording.capitalised(wording.signal_name(name))
        if name == "pose":
            subject += " from the mean orientation"
        caption = f"{subject} at the start of session {session}, of middling quality. Breaks are gaps."
        figures.append(Figure(caption, [partial(plots.plot_trace, own) for own in people if own.count()]))
    return figures


@operator
def _mean_spectrum(signal: xr.DataArray) -> xr.DataArray:
    spectrum = ops.spectrum(signal, max_gap=ops.SHORT_GAP)
    count = spectrum.count("window")
    return spectrum.sum("window") / count.where(count > 0)


def _spectra(spectra: xr.DataArray, cohort: Cohort) -> Figure:
    others = [dim for dim in spectra.dims if dim not in (*schema.PERSON, "frequency")]
    places = list(np.ndindex(tuple(spectra.sizes[dim] for dim in others)))[:3]
    parts = [spectra.isel(dict(zip(others, at, strict=True))) for at in places]
    caption = f"Spectra of {_whose(spectra, cohort)}: the median (line) and the middle half (band)."
    return Figure(caption, [partial(plots.plot_spectra, part) for part in parts])


def _boxes(rms: xr.DataArray, cohort: Cohort) -> Figure:
    shown = plots.first_lines(rms, *schema.PERSON, "derivative")
    panels = [partial(plots.plot_rms, shown.sel(derivative=order)) for order in rms["derivative"].values]
    return Figure(f"RMS of {_whose(rms, cohort)}. A box holds the middle half, around the median.", panels)


def _whose(summary: xr.DataArray, cohort: Cohort) -> str:
    """The signal, and the number of sessions that each role's summary rests on."""
    counts = _held(summary).sum("session")
    roles = ", ".join(f"{count} for {spouse}" for spouse, count in counts.to_series().items() if count)
    return f"{wording.signal_name(cohort.signal)} (sessions: {roles})"
