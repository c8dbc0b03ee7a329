"""Put a recording on an even clock, by its true timestamps."""

import functools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.schema import Array, Kind

Signal = TypeVar("Signal", xr.Dataset, xr.DataArray)

#: Frames further apart than both of these have a gap between them. Closer ones merely came unevenly.
GAP_SECONDS = 0.15
GAP_STEPS = 2.5

#: An undeclared series of whole numbers that spans less than this holds labels.
_LABEL_SPAN = 12
_BY_UNITS = {"degrees": Kind.ROTATION, "1": Kind.LEVEL, schema.ARBITRARY: Kind.LEVEL}
#: Half the length of the low-pass filter, in new frames. It is flat to 0.1% up to a third of the new rate.
_REACH = 6
#: A long stretch is taken in pieces of so many frames of the slower clock, to save memory. They overlap by
#: a margin over which a frame's pull on the spline fades to 1e-13.
_PIECE, _MARGIN = 2048, 32


@public
def resample(signal: Signal, *, fps: float) -> Signal:
    """The signal at each time `k / fps` that its own `time` coordinate spans.

    Values follow a cubic spline, low-passed when the rate goes down, and never cross a missing frame or
    a gap in time. Steps are resampled as a position, and labels take the nearest frame, as the schema
    declares. A signal that is already on the clock keeps its values exactly.
    """
    clocks = _Clocks(_times(signal), fps)
    time = schema.time_coordinate(clocks.new / fps)
    if clocks.are_same:
        return signal.assign_coords(time=time)
    signal = signal.drop_vars([name for name, coord in signal.coords.items() if "frame" in coord.dims])
    if isinstance(signal, xr.DataArray):
        return _variable(signal, clocks).assign_coords(time=time)
    timed = {name: _variable(array, clocks) for name, array in signal.items() if "frame" in array.dims}
    return signal.drop_vars(timed).assign(timed).assign_coords(time=time)


def interpolate(signal: xr.DataArray, *, time: Array) -> xr.DataArray:
    """The signal at other times, which rise, by the rules of `resample` but with no low-pass filter."""
    clocks = _Clocks(_times(signal), mean_rate(time), time)
    return _variable(signal.drop_vars("time"), clocks).assign_coords(time=schema.time_coordinate(time))


def mean_rate(time: Array) -> float:
    """Frames per second of uneven timestamps, leaving out the gaps."""
    steps = np.diff(time)
    return 1 / float(steps[steps <= _longest_step(steps)].mean())


def _longest_step(steps: Array) -> float:
    return max(GAP_SECONDS, GAP_STEPS * float(np.median(steps[steps > 0])))


def _times(signal: xr.Dataset | xr.DataArray) -> Array:
    if "time" not in signal.coords or signal["time"].dims != ("frame",):
        raise InputError("Resampling needs a `time` coordinate, in seconds, along the `frame` dimension.")
    time = signal["time"].values.astype(float)
    if not (len(time) > 1 and np.isfinite(time).all() and (np.diff(time) >= 0).all() and time[-1] > time[0]):
        raise InputError("Resampling needs two or more frames whose times rise. Sort the frames by time.")
    return time


@dataclass
class _Clocks:
    """The old timestamps and the new frames. `old` and `new` both count in new frames."""

    seconds: Array
    fps: float
    #: The new frames' seconds, where they are not even.
    wanted: Array | None = None

    def __post_init__(self) -> None:
        if not 0 < self.fps < math.inf:
            raise InputError(f"A frame rate must be a positive number, not {self.fps}.")
        self.old = self.seconds * self.fps
        # Many files round their timestamps to the millisecond.
        self.slack = min(0.00101 * self.fps, 0.15)
        self.new = np.arange(math.ceil(self.old[0] - self.slack), math.floor(self.old[-1] + self.slack) + 1)
        if self.wanted is not None:
            self.new = self.wanted * self.fps
        self.are_same = len(self.old) == len(self.new) and np.abs(self.old - self.new).max() <= self.slack
        steps = np.diff(self.seconds)
        self.joined = steps <= _longest_step(steps)
        ratio = mean_rate(self.seconds) / self.fps
        self.oversampling = math.ceil(1.5 * ratio) if ratio > 1.1 and self.wanted is None else 1
        self.piece, self.margin = (round(frames / min(ratio, 1)) for frames in (_PIECE, _MARGIN))
        # A spline through two frames of nearly the same time would magnify the noise between them.
        self.distinct = np.r_[True, steps * self.fps * ratio > 0.2]

    def pieces(self, linked: Array, present: Array) -> Iterator[tuple[slice, slice, int]]:
        """Old and new frames within the stretches of present frames that are linked to their next.

        The third item is how many of the new frames the piece before has covered better.
        """
        linked = linked & self.joined
        firsts = np.flatnonzero(present & ~np.r_[False, linked])
        lasts = np.flatnonzero(present & ~np.r_[linked, False])
        starts = np.searchsorted(self.new, self.old[firsts] - self.slack)
        stops = np.searchsorted(self.new, self.old[lasts] + self.slack, side="right")
        for first, last, start, stop in zip(firsts, lasts, starts, stops, strict=True):
            for at in range(start, stop, self.piece):
                new = slice(max(start, at - self.margin), min(stop, at + self.piece + self.margin))
                low, high = np.searchsorted(self.old, self.new[[new.start, new.stop - 1]])
                yield slice(max(first, low - _MARGIN), min(last, high + _MARGIN) + 1), new, at - new.start

    def nearest(self, values: Array, old: slice, new: slice) -> Array:
        middles = (self.old[old][1:] + self.old[old][:-1]) / 2
        return values[np.searchsorted(middles, self.new[new])]

    def smooth(self, values: Array, old: slice, new: slice) -> Array:
        from scipy.interpolate import make_interp_spline

        kept = np.r_[True, self.distinct[old][1:]]
        knots, wanted, factor = self.old[old][kept], self.new[new], self.oversampling
        if len(knots) == 1:
            return values[:1]
        spline = make_interp_spline(knots, values[kept], k=min(3, len(knots) - 1), check_finite=False)
        if factor == 1:
            return np.asarray(spline(wanted))
        return _decimate(spline(wanted[0] + np.arange((len(wanted) - 1) * factor + 1) / factor), factor)


def _decimate(fine: Array, factor: int) -> Array:
    # Turning each end about its last point carries on its position and its velocity.
    padded = np.pad(fine, [(_REACH * factor,) * 2, (0, 0)], "reflect", reflect_type="odd")
    taps = _low_pass(factor)
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(taps), axis=0)[::factor]
    return np.asarray(windows @ taps)


@functools.cache
def _low_pass(factor: int) -> Array:
    lags = np.arange(-_REACH * factor, _REACH * factor + 1) / factor
    taps: Array = np.sinc(lags) * np.kaiser(len(lags), 6.5)
    return taps / float(taps.sum())


def _variable(signal: xr.DataArray, clocks: _Clocks) -> xr.DataArray:
    people = [dim for dim in schema.PERSON if dim in signal.dims]
    ordered = signal.transpose(*people, "frame", ...)
    values, lead = ordered.values, ordered.shape[: len(people)]
    shape = (*lead, len(clocks.new), *ordered.shape[len(people) + 1 :])
    result = np.full(shape, schema.missing(values.dtype), values.dtype)
    declared = _declared(ordered, ordered.dims[len(people) + 1 :])
    for person in np.ndindex(lead):
        columns = values[person].reshape(len(clocks.old), -1)
        kinds = [
            kind or _undeclared(signal, series) for kind, series in zip(declared, columns.T, strict=True)
        ]
        _person(kinds, columns, clocks, result[person].reshape(len(clocks.new), columns.shape[1]))
    labelled = xr.DataArray(result, ordered.coords, ordered.dims, signal.name, signal.attrs)
    return labelled.transpose(*signal.dims)


def _declared(signal: xr.DataArray, channels: tuple[Hashable, ...]) -> list[Kind | None]:
    """For each of one person's series."""
    names = signal.coords.variables.get("action_unit", xr.Variable((), ""))
    names = names.set_dims({dim: signal.sizes[dim] for dim in channels})
    if signal.dtype.kind != "f":
        return [Kind.LABEL] * names.size
    return [schema.resampling_of(signal, str(name)) for name in names.values.flat]


def _undeclared(signal: xr.DataArray, series: Array) -> Kind:
    known = series[np.isfinite(series)]
    if len(known) and np.ptp(known) < _LABEL_SPAN and (known == np.rint(known)).all():
        return Kind.LABEL
    return _BY_UNITS.get(str(signal.attrs.get("units")), Kind.POSITION)


def _person(kinds: list[Kind], columns: Array, clocks: _Clocks, out: Array) -> None:
    """Fill `out`, taking together the series that are of one kind and miss the same frames."""
    known = np.isfinite(columns) if columns.dtype.kind == "f" else np.ones(columns.shape, bool)
    alike: dict[tuple[Kind, bytes], list[int]] = {}
    for index, pattern in enumerate(np.packbits(known, axis=0).T):
        alike.setdefault((kinds[index], pattern.tobytes()), []).append(index)
    for (kind, _), indices in alike.items():
        present = known[:, indices[0]]
        linked = present[1:] & present[:-1]
        if kind is Kind.STEP:  # A step tells of the position at both its ends.
            linked = present[1:]
            present = np.r_[linked, False] | np.r_[False, linked]
        some = indices if len(alike) > 1 else slice(None)
        for old, new, skip in clocks.pieces(linked, present):
            out[new][skip:, some] = _piece(kind, columns[old, some], clocks, old, new)[skip:]


def _piece(kind: Kind, values: Array, clocks: _Clocks, old: slice, new: slice) -> Array:
    if kind is Kind.LABEL:
        return clocks.nearest(values, old, new)
    if kind is Kind.STEP:
        return _steps(values, clocks, old, new)
    values = values.astype(float)
    if kind is Kind.ROTATION and np.abs(np.diff(values, axis=0)).max(initial=0) > 180:
        lowest = np.where(values.max(axis=0) > 180, 0, -180)
        turned = clocks.smooth(np.unwrap(values, period=360, axis=0), old, new)
        return np.asarray((turned - lowest) % 360 + lowest)
    result = clocks.smooth(values, old, new)
    return result.clip(values.min(axis=0), values.max(axis=0)) if kind is Kind.LEVEL else result


def _steps(values: Array, clocks: _Clocks, old: slice, new: slice) -> Array:
    steps = values[1:] * np.diff(clocks.old[old])[:, None]
    position = np.pad(steps.cumsum(axis=0), [(1, 0), (0, 0)])
    moved = np.diff(clocks.smooth(position, old, new), axis=0, prepend=np.nan)
    return np.asarray(moved / np.diff(clocks.new[new], prepend=np.nan)[:, None])
