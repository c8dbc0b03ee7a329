"""Put a session's continuous ratings on its frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import readers, schema
from hmstore.catalogs import Rating, Session
from hmstore.errors import InputError
from hmstore.ingesting import events

#: Seconds by which a rating may miss its recording's end, besides one bin.
_SLACK = 0.5


def rate(
    session: Session, offsets: Sequence[float], frames: int, fps: float
) -> tuple[xr.Dataset, list[str], list[str]]:
    """`ratings` held over each rater's bins, the faults of files left out, and notes on the others."""
    ratings = session.ratings
    people, raters = (list(dict.fromkeys(getattr(r, key) for r in ratings)) for key in ("spouse", "rater"))
    time = np.arange(frames) / fps
    values, lengths = np.full((len(people), frames, len(raters)), np.nan), np.full(len(people), np.nan)
    faults, notes = [], []
    for rating in ratings:
        try:
            zero = rating.anchor.zero(session, offsets)
            bins = _bins(rating, zero, frames / fps)
        except InputError as error:
            faults.append(f"{error} This rating is not read.")
            continue
        row, length = people.index(rating.spouse), float((bins["end"] - bins["start"]).median())
        values[row, :, raters.index(rating.rater)] = _held(bins, time - zero)
        lengths[row] = np.fmax(lengths[row], round(length, 6))
        rated, recorded = bins["end"].iloc[-1] + rating.delay, frames / fps - zero
        # A recording ends with the session, or where a later one may carry on.
        ends = [recorded, *(offset - zero for offset in offsets if offset > zero)]
        if all(abs(rated - end) > length + _SLACK for end in ends):
            notes.append(
                f'"{rating.file.name}" is {"longer" if rated > recorded else "shorter"} than its recording: '
                f"{rated:.1f} s against {recorded:.1f} s. Check that it belongs to this session."
            )
    data = schema.recording(time, people, ratings=values, rating_bin=lengths)
    return data.assign_coords(rater=raters), faults, notes


def _bins(rating: Rating, zero: float, length: float) -> pd.DataFrame:
    bins = readers.read_ratings(rating.file, delay=rating.delay, scale=rating.scale, column=rating.column)
    if events.are_milliseconds(bins["start"].tolist(), length - zero):
        raise InputError(
            f'"{rating.file.name}" runs to {bins["end"].iloc[-1]:,.6g} s in a session of {length:,.6g} s, so '
            "its times seem to be in milliseconds. If so, name their column `time_ms`."
        )
    return bins


def _held(bins: pd.DataFrame, time: schema.Array) -> schema.Array:
    start, end, value = (bins[column].to_numpy(float) for column in ("start", "end", "value"))
    # A frame on the border of two bins belongs to the later, whatever the rounding.
    time = time + 1e-6
    index = np.searchsorted(start, time) - 1
    return np.where((index >= 0) & (time < end[index]), value[index], np.nan)
