"""When each row of a table happened."""

from dataclasses import dataclass

import numpy as np

from hmstore.errors import InputError
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table
from hmstore.tabular.cells import MAX_SECONDS

#: Timestamps that start later than this are the time of day or the date, not the time in a recording.
LATEST_START = 3600


@dataclass(frozen=True)
class Clock:
    """The columns in which a format keeps time."""

    frame: str | None = None
    stamp: str | None = None
    #: Seconds per unit of the stamps.
    unit: float = 1.0
    #: Stamps that imply a higher rate than this are not believed.
    fastest: float = 500.0
    #: The number of a recording's first frame, unless the table has a frame 0.
    origin: int = 1

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.frame, self.stamp) if name]

    def read(self, table: Table, names: list[str], *, first: int | None = None) -> tuple[Array, Array, Array]:
        """Each row's frame number and timestamp (NaN if there is none), and the named columns."""
        values = table.numbers([*self.columns, *names], times=[self.stamp or ""], first=first)
        count = values.shape[1]
        for name, column in zip(self.columns, values, strict=False):
            if np.isnan(column).any():
                raise table.fault(
                    int(np.isnan(column).argmax()), f"{name} is empty. Fill it in or delete the row."
                )
        frames = values[0] if self.frame else np.arange(count, dtype=float)
        if (wrong := (frames % 1 != 0) | (frames < 0) | (frames > 1e15)).any():
            raise table.fault(int(wrong.argmax()), "the frame is not a whole number from 0 up. Correct it.")
        stamps = values[len(self.columns) - 1] * self.unit if self.stamp else np.full(count, np.nan)
        return frames.astype(np.int64), stamps, values[len(self.columns) :]

    def seconds(self, table: Table, frames: Array, stamps: Array, request: Request) -> tuple[Array, float]:
        """The time of each of these rising frames, and the rate at which they come."""
        fault = self._unusable(stamps)
        stride = frame_stride(frames)
        fps = request.fps or (request.default_fps if fault else None)
        if self.stamp and not self.frame and not fault:
            fps = None  # With no frame numbers, rows may be missing: only the stamps can tell.
        if fps:
            time, rate = (frames - min(frames[0], self.origin)) / fps, fps / stride
        elif fault:
            raise InputError(
                f"{table.name} has no usable clock: {fault}. "
                "Give its frame rate as `fps` (a column of recordings.csv, or --fps)."
            )
        else:
            time, rate = _evened(stamps - (stamps[0] if stamps[0] > LATEST_START else 0), frames / stride)
        if time[-1] > MAX_SECONDS or time[0] < -MAX_SECONDS:
            raise InputError(
                f"{table.name} runs for {abs(time).max() / 3600:,.0f} hours, over the limit of "
                f"{MAX_SECONDS // 3600}. Check its time or frame column, and `fps`."
            )
        return time, float(rate)

    def _unusable(self, stamps: Array) -> str:
        if not self.stamp:
            return "it has no time column"
        steps = np.diff(stamps)
        if not len(steps) or (steps <= 0).any():
            return f"its {self.stamp} does not rise from each frame to the next"
        step = np.median(steps)
        if not 1 < 1 / step <= self.fastest:
            return f"its {self.stamp} steps by {step:.3g} s, which is no credible frame rate"
        return ""


def frame_stride(frames: Array) -> int:
    """1, or n where a tracker looked at every nth frame."""
    return max(1, int(np.gcd.reduce(np.diff(frames))))


def _evened(stamps: Array, index: Array) -> tuple[Array, float]:
    """Stamps without their rounding, if an even clock explains them.

    Rounding to the millisecond alone would make velocities at 60 fps jitter by 4%.
    """
    index = index - index[0]
    fitted = index[-1] / (stamps[-1] - stamps[0])
    # Files round to three decimals or to six digits.
    tolerance = np.minimum(np.maximum(0.0011, 1e-5 * stamps), 0.4 / fitted)
    whole = max(1, round(fitted))
    for rate in (whole, whole / 1.001, fitted):
        even = stamps[0] + index / rate
        if (np.abs(even - stamps) <= tolerance).all():
            return even, rate
    return stamps, 1 / np.median(np.diff(stamps) / np.diff(index))
