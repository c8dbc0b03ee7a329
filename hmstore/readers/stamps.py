"""Timestamps: the names of their columns, timecodes, and the even clock behind their rounding."""

import itertools
import re

import numpy as np

from hmstore.readers.units import SECONDS, SPELLINGS
from hmstore.schema import Array
from hmstore.tabular import cells

#: A timecode that starts later than so many seconds is the time of day.
LATEST_TIMECODE = 60
_TIMECODE_RATES = (24, 25, 30, 48, 50, 60, 100, 120, 240, 1000)

_UNITS = {word: seconds for unit, seconds in SECONDS.items() for word in SPELLINGS["time_unit"][unit]}
_STEMS = "time timestamp t time_stamp video_time frame_time frametime elapsed_time timecode"
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_OF_TIME = re.compile(r"time|stamp|elapsed|(?:^|_)(?:ms|msec|secs?|seconds)$")


def _time_names() -> dict[str, float]:
    names = dict.fromkeys(["time", "timestamp", "seconds", "second", "t", "time_s", "time_sec"], 1.0)
    names |= dict.fromkeys(["time_ms", "timestamp_ms", "milliseconds"], SECONDS["ms"])
    for stem, link, word in itertools.product(_STEMS.split(), ("_", "_in_"), _UNITS):
        names |= {stem: 1.0, f"{stem}{link}{word}": _UNITS[word]}
    # Headers such as `timestampMs` have no break between their words.
    return names | {key.replace("_", ""): unit for key, unit in names.items() if not key.startswith("t_")}


#: The names of a time column, the preferred first, and the seconds in its unit.
TIMES = _time_names()
DOUBTFUL_FRAMES = ["frame_id", "frame_count"]
FRAMES = ["frame", "frames", *(f"frame_{word}" for word in ("number", "idx", "index", "num", "no", "nr"))]
FRAMES += ["framenumber", "frameindex", "frameidx", *DOUBTFUL_FRAMES]


def unit_in(name: str) -> float:
    """The seconds in the unit with which a column's name ends, as `Zeit (ms)` does; else 1."""
    return _UNITS.get(cells.key(_CAPITAL.sub("_", name)).rpartition("_")[2], 1.0)


def hints_at_time(name: str) -> bool:
    """Whether a column that is not known as a clock is named somewhat like one, as `pos_msec` is."""
    return _OF_TIME.search(cells.key(name)) is not None


def from_timecode(codes: Array) -> Array:
    """Seconds, from what `cells.timecode` gives.

    The timecode's rate is the one at which the rows go on evenly from one second into the next. It need
    not be the camera's: Live Link Face counts 60 frames a second while it films 30.
    """
    whole = np.floor(codes)
    frames = (codes - whole) / cells.TIMECODE_FRAME
    rates = [rate for rate in _TIMECODE_RATES if rate > frames.max()]
    steps, ticks = np.diff(frames), np.diff(whole)
    if not ((ticks == 0).any() and (ticks == 1).any()):
        return np.asarray(whole + frames / rates[0])
    fitting = np.median(steps[ticks == 0]) - np.median(steps[ticks == 1])
    return np.asarray(whole + frames / min(rates, key=lambda rate: abs(rate - fitting)))


def counted(stamps: Array) -> Array:
    """Frame numbers from 0, which skip as many frames as the stamps do."""
    steps = np.diff(stamps)
    if not (steps > 0).any():
        return np.arange(len(stamps))
    usual = np.quantile(steps[steps > 0], 0.5, method="lower")
    step = steps[np.abs(steps - usual) < usual / 2].mean()
    frames = np.sign(steps) * np.clip(np.rint(np.abs(steps) / step), 1, 2**32)
    return np.concatenate([[0], np.cumsum(frames)])


def evened(stamps: Array, slots: Array) -> tuple[Array, float, bool]:
    """Stamps without their rounding, their rate, and whether an even clock explains them.

    Rounding to the millisecond alone would make velocities at 60 fps jitter by 4%.
    """
    fitted = float(slots[-1] / (stamps[-1] - stamps[0]))
    # Files round to three decimals or to six digits.
    tolerance = np.minimum(np.maximum(0.0011, 1e-5 * stamps), 0.4 / fitted)
    whole = max(1, round(fitted))
    for rate in (whole, whole / 1.001, fitted):
        even = stamps[0] + slots / rate
        if (np.abs(even - stamps) <= tolerance).all():
            return even, float(rate), True
    return stamps, float(1 / np.median(np.diff(stamps) / np.diff(slots))), False
