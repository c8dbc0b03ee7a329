"""The continuous ratings: their reliability, and whether the tasks brought out the intended affect."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.analyses.stats.agreement import intraclass
from hmstore.schema import Array


@dataclass(frozen=True)
class Rated:
    """One recording's ratings: the raters' own bins as (bin, rater), and their mean at even steps."""

    bins: Array
    strip: Array
    step: int


def mean_rating(ratings: Array) -> Array:
    """The mean of the raters who rated each frame."""
    present, ones = ~np.isnan(ratings), np.ones(ratings.shape[1])
    with np.errstate(invalid="ignore"):
        return np.asarray((np.where(present, ratings, 0) @ ones) / (present @ ones))


def rated(ratings: Array, bin_frames: float, step: int) -> Rated | None:
    """From the first rated frame to the last. With no known bin length, each frame is a bin."""
    mean = mean_rating(ratings)
    span = np.flatnonzero(~np.isnan(mean))
    if not len(span):
        return None
    length = bin_frames if bin_frames > 1 else 1
    bins = ratings[np.arange(span[0] + length / 2, span[-1] + 1, length).astype(int)]
    # A bin is kept if all who rated this recording rated it, since their files often end a bin apart.
    raters = ~np.isnan(bins).all(axis=0)
    return Rated(
        bins[~np.isnan(bins[:, raters]).any(axis=1)], mean[span[0] : span[-1] + 1 : step].copy(), step
    )


def shares(signed: Array, task: int) -> dict[str, float]:
    """From a rating whose sign is positive where it is as the task intends."""
    intended, opposite = np.count_nonzero(signed > 0), np.count_nonzero(signed < 0)
    return {
        "positive_share": (opposite if task else intended) / (intended + opposite or np.nan),
        "intensity": signed[signed > 0].sum() / (intended or np.nan),
    }


def reliability(recordings: pd.DataFrame, ratings: list[Rated | None], seed: int) -> pd.DataFrame:
    """The ICC of the raters' mean, over all bins, with an interval from resampling infants."""
    bins = [(infant, one.bins) for infant, one in zip(recordings["infant"], ratings, strict=True) if one]
    infants = np.repeat([infant for infant, _ in bins], [len(values) for _, values in bins])
    with np.errstate(all="ignore"):
        rows = intraclass(np.vstack([values for _, values in bins]).astype(float), infants, seed)
    table = pd.DataFrame([row for row in rows if row.pop("preferred") and row["n"] > 1])
    return table.rename(columns={"n": "bins"})


def emotion_map(recordings: pd.DataFrame, ratings: list[Rated | None], fps: float) -> xr.DataArray:
    """The mean rating less the neutral one, as (recording, time), from the first rating of each task."""
    strips = [one.strip if one else np.empty(0) for one in ratings]
    values = np.full((len(strips), max(map(len, strips))), np.nan, np.float32)
    for row, strip in zip(values, strips, strict=True):
        row[: len(strip)] = strip
    step = next(one.step for one in ratings if one) / fps
    coords = {name: ("recording", recordings[name].to_numpy()) for name in ("session", "infant", "condition")}
    time = {"time": schema.time_coordinate(np.arange(values.shape[1]) * step)}
    return xr.DataArray(values, coords | time, ("recording", "frame"), name="valence")
