"""When each row of a table happened."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hmstore.errors import InputError
from hmstore.readers import stamps as stamping
from hmstore.readers.request import Request
from hmstore.readers.units import SECONDS
from hmstore.schema import Array
from hmstore.tabular import Habits, Table, cells
from hmstore.tabular.cells import MAX_SECONDS

#: Timestamps that start later than this are the time of day or the date, not the time in a recording.
LATEST_START = 3600
#: As `time_column`, this says that no column is time.
NO_COLUMN = "none"
#: The way out where a time column is of no use. It ends a sentence.
WITHOUT_TIMES = f"and every frame has a row, give `fps` in recordings.csv, and `time_column` as {NO_COLUMN}."
#: What trackers write where they have no value: C's spellings, Python's, and FaceReader's.
_GAPS = "-nan nan(ind) -nan(ind) 1.#qnan -1.#qnan -1.#ind inf -inf none fit_failed find_failed missing"
GAPS = frozenset(_GAPS.split())
_WORDS = dict.fromkeys(GAPS, math.nan) | {"true": 1.0, "false": 0.0}
#: Stamps agree with a frame rate if they are within this factor of it, and so many rows show a rate.
_AGREEING, _TELLING_ROWS = 1.25, 10
#: The rates at which cameras film.
_SLOWEST_CAMERA, _FASTEST_CAMERA = 5, 250


class Timeline(NamedTuple):
    """The seconds of some rows, and the rate at which they come."""

    time: Array
    rate: float
    #: What the file's own clock shows at time 0.
    origin: float = 0.0
    #: Each row's place on an even clock, from 0, if they lie on one.
    slots: Array | None = None

    @property
    def is_unbroken(self) -> bool:
        """Whether there is a row for each moment from the start."""
        steps = np.diff(self.time, prepend=0)
        return bool(steps.max() * self.rate < (1.5 if self.slots is not None else 3))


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

    def as_asked(self, table: Table, request: Request) -> "Clock":
        """This clock, or the one that the catalog describes."""
        column, unit = request.time_column, request.time_unit
        if column and column.lower() == NO_COLUMN and column not in table:
            return replace(self, stamp=None)
        name = table.names[table.place(column)] if column else self.stamp
        if name and (unit == "frames" or cells.key(name) == self.frame):
            return replace(self, frame=name, stamp=None)
        if name and (column or unit):
            seconds = SECONDS[unit] if unit else stamping.unit_in(name)
            return replace(self, frame=None, stamp=name, unit=seconds)
        if unit not in (None, "frames"):
            raise InputError(f"{table.name} has a `time_unit`, but no time column. Give it as `time_column`.")
        return replace(self, stamp=None) if self.frame and request.fps else self

    def read(self, table: Table, names: list[str], *, first: int | None = None) -> tuple[Array, Array, Array]:
        """Each row's frame number and timestamp (NaN if there is none), and the named columns."""
        return self.read_at(table, [table.index(name) for name in names], words={}, first=first)

    def read_at(
        self,
        table: Table,
        places: list[int],
        *,
        words: Mapping[str, float] = _WORDS,
        spare: Collection[int] = (),
        first: int | None = None,
    ) -> tuple[Array, Array, Array]:
        """The same for a tracker's columns at some places. A bad cell in a `spare` one reads as infinity."""
        own = [place for name in self.columns for place in table.places(name) or [table.index(name)]]
        parser = self._parser(table)
        times = dict.fromkeys(table.places(self.stamp) if self.stamp else [], parser)
        habits = Habits(words, times, spare, bare_rows=bool(own and words))
        values = table.numbers_at([*own, *places], habits, first=first)
        found = dict(zip(own, values, strict=False))
        frames, stamps = np.arange(values.shape[1]), np.full(values.shape[1], np.nan)
        if self.stamp:
            stamps = _filled(table, self.stamp, found)
            stamps = stamping.from_timecode(stamps) if parser is cells.timecode else stamps * self.unit
        if self.frame:
            frames = _filled(table, self.frame, found)
            if (wrong := (frames != frames.round()) | (frames < 0) | (frames > 1e15)).any():
                problem = "the frame is not a whole number from 0 up. Correct it."
                raise table.fault(int(wrong.argmax()), problem)
        elif self.stamp:
            frames = stamping.counted(stamps)
        return frames.astype(np.int64), stamps, values[len(own) :]

    def _first_stamp(self, table: Table) -> str:
        places = table.places(self.stamp)[:1] if self.stamp else []
        return next((row[n] for n in places for row in table.sample(1) if n < len(row)), "")

    def _is_timecode(self, table: Table) -> bool:
        return cells.is_timecode(self._first_stamp(table))

    def _parser(self, table: Table) -> Callable[[str, str], float]:
        if self._is_timecode(table):
            return cells.timecode
        first = self._first_stamp(table)
        try:
            cells.moment(first.replace(",", "."), ".")
        except ValueError as error:
            problem = f'{self.stamp} "{first[:40]}" {error} If that cannot be done, {WITHOUT_TIMES}'
            raise table.fault(0, problem) from None
        return cells.moment

    def seconds(self, table: Table, frames: Array, stamps: Array, request: Request) -> Timeline:
        """The time of each of these rising frames."""
        stride = frame_stride(frames)
        slots = (frames - frames[0]) // stride
        if self.stamp and not request.time_unit:
            stamps = stamps * self._correction(table, stamps, request)
        fault = self._unusable(stamps, request)
        if not fault:
            latest = stamping.LATEST_TIMECODE if self._is_timecode(table) else LATEST_START
            origin = float(stamps[0]) if stamps[0] > latest else 0.0
            time, rate, is_even = stamping.evened(stamps - origin, slots)
            line = Timeline(time, rate, origin, slots if is_even or self.frame else None)
            self._check_wall_clock(table, line, request)
        elif fps := request.fps or request.default_fps:
            line = Timeline((frames - min(frames[0], self.origin)) / fps, fps / stride, slots=slots)
        else:
            raise InputError(
                f"{table.name} has no usable clock: {fault}. Give its frame rate as `fps` (a column of "
                "recordings.csv, or --fps), or its `time_column` and `time_unit` in recordings.csv."
            )
        if line.time[-1] > MAX_SECONDS or line.time[0] < -MAX_SECONDS:
            raise InputError(
                f"{table.name} runs for {abs(line.time).max() / 3600:,.0f} hours, over the limit of "
                f"{MAX_SECONDS // 3600}. Check its time or frame column, `time_unit` and `fps`."
            )
        return line

    def _correction(self, table: Table, stamps: Array, request: Request) -> float:
        """The factor for stamps whose unit is not the one that their column's name suggests."""
        step, fps = _usual_step(stamps), request.fps or request.default_fps
        if math.isnan(step):
            return 1.0
        written = step / self.unit
        for unit in (SECONDS[name] for name in ("s", "ms", "us", "ns")):
            if fps and _agree(1 / (written * unit), fps):
                return unit / self.unit
        # LibreFace writes seconds into its `frame_time_in_ms`.
        if self.frame and 1 / step > self.fastest and _SLOWEST_CAMERA <= 1 / written <= _FASTEST_CAMERA:
            return 1 / self.unit
        if step > _AGREEING:
            raise InputError(
                f"{table.name}: its {self.stamp} steps by {step:.3g} s, so it may be in milliseconds or "
                f"another unit. Give `time_unit` in recordings.csv: ms, s, us, ns, min or frames."
            )
        return 1.0

    def _unusable(self, stamps: Array, request: Request) -> str:
        if not self.stamp:
            return "it has no time column"
        if math.isnan(step := _usual_step(stamps)):
            return f"its {self.stamp} does not rise from each frame to the next"
        is_vouched = request.time_unit or (request.fps and _agree(1 / step, request.fps))
        if not (is_vouched or 1 < 1 / step <= self.fastest):
            return f"its {self.stamp} steps by {step:.3g} s, which is no credible frame rate"
        return ""

    def _check_wall_clock(self, table: Table, line: Timeline, request: Request) -> None:
        """A script that reads the computer's clock for each frame records its own speed."""
        is_told = line.origin and len(line.time) >= _TELLING_ROWS and not self._is_timecode(table)
        if is_told and request.fps and not request.time_unit and not _agree(line.rate, request.fps):
            raise InputError(
                f"{table.name}: its {self.stamp} is a time of day that gives {line.rate:.3g} rows a second, "
                f"but `fps` is {request.fps:g}. If it says when each frame was processed, and every frame "
                f"has a row, give `time_column` as {NO_COLUMN}. If it says when it was filmed, leave "
                "out `fps`."
            )


def frame_stride(frames: Array) -> int:
    """1, or n where a tracker looked at every nth frame."""
    steps = np.diff(frames)
    return 1 if (steps == 1).any() else max(1, int(np.gcd.reduce(steps)))


def _filled(table: Table, name: str, found: dict[int, Array]) -> Array:
    """A column of the clock. py-feat writes its `frame` twice."""
    column, *others = (found[place] for place in table.places(name))
    if np.isnan(column).any():
        raise table.fault(int(np.isnan(column).argmax()), f"{name} is empty. Fill it in or delete the row.")
    if any((other != column).any() for other in others):
        raise InputError(
            f'{table.name} has columns named "{name}" that differ. Rename all but the right one.'
        )
    return column


def _usual_step(stamps: Array) -> float:
    """NaN unless the stamps rise."""
    steps = np.diff(stamps)
    return float(np.median(steps)) if len(steps) and (steps > 0).all() else math.nan


def _agree(rate: float, fps: float) -> bool:
    return 1 / _AGREEING < rate / fps < _AGREEING
