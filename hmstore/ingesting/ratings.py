"""Put a session's continuous ratings on its frames."""

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import readers, schema
from hmstore.catalogs import Rating
from hmstore.errors import InputError

#: Seconds by which a rating may miss its recording's end, besides one bin.
_SLACK = 0.5


def rate(ratings: list[Rating], frames: int, fps: float) -> tuple[xr.Dataset, list[str], list[str]]:
    """`ratings` held over each rater's bins, the faults of files left out, and notes on the others."""
    people, raters = (list(dict.fromkeys(getattr(r, key) for r in ratings)) for key in ("spouse", "rater"))
    time = np.arange(frames) / fps
    values, lengths = np.full((len(people), frames, len(raters)), np.nan), np.full(len(people), np.nan)
    faults, notes = [], []
    for rating in ratings:
        try:
            bins = readers.read_ratings(
                rating.file, delay=rating.delay, scale=rating.scale, column=rating.column
            )
        except InputError as error:
            faults.append(f"{error} The session is stored without this rating.")
            continue
        row, length = people.index(rating.spouse), float((bins["end"] - bins["start"]).median())
        values[row, :, raters.index(rating.rater)] = _held(bins, time)
        lengths[row] = np.fmax(lengths[row], round(length, 6))
        rated, recorded = bins["end"].iloc[-1] + rating.delay, frames / fps
        if abs(rated - recorded) > length + _SLACK:
            notes.append(
                f'"{rating.file.name}" is {"longer" if rated > recorded else "shorter"} than its recording: '
                f"{rated:.1f} s against {recorded:.1f} s. Check that it belongs to this session."
            )
    data = schema.recording(time, people, ratings=values, rating_bin=lengths)
    return data.assign_coords(rater=raters), faults, notes


def _held(bins: pd.DataFrame, time: schema.Array) -> schema.Array:
    start, end, value = (bins[column].to_numpy(float) for column in ("start", "end", "value"))
    # A frame on the border of two bins belongs to the later, whatever the rounding.
    time = time + 1e-6
    index = np.searchsorted(start, time) - 1
    return np.where((index >= 0) & (time < end[index]), value[index], np.nan)
