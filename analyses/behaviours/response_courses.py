"""One person's time course around some events, at their real times and with time shifted. On plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmstore import ops
from hmstore.analyses.behaviours.response_shifts import Shifts, to_frames
from hmstore.compiling import cached_njit
from hmstore.schema import Array

#: A signal is averaged in bins of about so many seconds.
BIN = 0.1
#: An event counts if this share of its baseline is seen.
MIN_BASELINE = 0.5
#: A dropout of up to so many seconds hides no response: it is seen when the dropout ends.
DROPOUT = 0.1


@dataclass(frozen=True)
class Course:
    #: (2, shift, lag): the sum over events, and their number. The first shift is none: the real times.
    totals: Array
    #: (event, 2): the `COLUMNS` of each real event. Both are missing if it could not be used.
    each: Array


@dataclass(frozen=True)
class SignalWindow:
    """A signal's change from its baseline, in bins from `before` to `after` seconds around each event."""

    COLUMNS = ("baseline", "change")

    before: float
    after: float
    fps: float

    @cached_property
    def width(self) -> int:
        """The frames of a bin."""
        return max(1, round(min(BIN, self.before, self.after) * self.fps))

    @cached_property
    def edges(self) -> Array:
        """The bins' bounds, in frames from the event."""
        first, last = (max(1, round(span * self.fps / self.width)) for span in (self.before, self.after))
        return self.width * np.arange(-first, last + 1)

    @cached_property
    def lags(self) -> Array:
        """The mean time of each bin's frames."""
        return np.asarray((self.edges[:-1] + (self.width - 1) / 2) / self.fps)

    @cached_property
    def shifts(self) -> Shifts:
        return Shifts((self.edges[-1] - self.edges[0]) / self.fps, 1 / self.fps, self.fps)

    def course(self, signal: Array, starts: Array) -> Course:
        """Around `starts` in seconds."""
        moments = self.shifts.moments(starts, len(signal))
        return Course(*_changes(np.ascontiguousarray(signal, np.float32), moments, self.edges))


@dataclass(frozen=True)
class EventWindow:
    """Whether a response has begun, at each frame up to `after` seconds from each event."""

    COLUMNS = ("watched", "latency")

    after: float
    fps: float
    #: The seconds that every shift is a multiple of. By default that is a frame.
    step: float | None = None

    @cached_property
    def lags(self) -> Array:
        return np.arange(1, max(1, round(self.after * self.fps)) + 1) / self.fps

    @cached_property
    def shifts(self) -> Shifts:
        return Shifts(self.lags[-1], self.step or 1 / self.fps, self.fps)

    def course(self, unseen: Array, starts: Array, responses: Array) -> Course:
        """An event counts for as long as the person is seen without a break, whether or not they respond.

        If a response let it count for longer, gaps would raise the probability. Times are in seconds.
        """
        frames, most = len(unseen), len(self.lags)
        moments, responses = self.shifts.moments(starts, frames), to_frames(responses, self.fps)
        gaps = ops.runs(unseen)
        gaps = gaps[gaps[:, 1] - gaps[:, 0] > DROPOUT * self.fps + 1e-6]
        next_gap = np.append(gaps[:, 0], frames)[np.searchsorted(gaps[:, 1], moments, side="right")]
        watched = (next_gap - moments - 1).clip(0, most)
        next_response = np.append(responses, frames)[np.searchsorted(responses, moments, side="right")]
        waited = np.minimum(next_response - moments - 1, watched)
        counts = _above(watched, most)
        latency = np.where(waited[0] < watched[0], waited[0] + 1, np.nan)
        each = np.column_stack([np.where(watched[0] > 0, watched[0], np.nan), latency]) / self.fps
        return Course(np.array([counts - _above(waited, most), counts], np.float32), each)


def _above(lengths: Array, most: int) -> Array:
    """For each row, how many of its lengths exceed 0, 1, and so on up to `most` - 1."""
    rows = len(lengths)
    cells = lengths + (most + 1) * np.arange(rows)[:, None]
    counts = np.bincount(cells.ravel(), minlength=rows * (most + 1)).reshape(rows, -1)
    return np.asarray(lengths.shape[1] - counts.cumsum(axis=1)[:, :most])


@cached_njit(nogil=True, error_model="numpy")
def _changes(signal: Array, moments: Array, edges: Array) -> tuple[Array, Array]:
    margin, bins = -edges[0], len(edges) - 1
    sums, seen = _running_totals(signal, margin, edges[-1])
    width = edges[1] - edges[0]
    # The mean of the bin that starts at each frame. It is NaN if nothing in it is seen.
    means = np.empty(len(sums) - width)
    for frame in range(len(means)):
        means[frame] = (sums[frame + width] - sums[frame]) / (seen[frame + width] - seen[frame])
    totals = np.zeros((2, len(moments), bins), np.float32)
    each = np.full((moments.shape[1], 2), np.nan)
    for shift in range(len(moments)):
        for event in range(moments.shape[1]):
            start = moments[shift, event]
            now, stop = start + margin, start + margin + edges[-1]
            if seen[now] - seen[start] < MIN_BASELINE * margin or seen[stop] == seen[now]:
                continue
            baseline = (sums[now] - sums[start]) / (seen[now] - seen[start])
            for lag in range(bins):
                mean = means[start + lag * width]
                if not np.isnan(mean):
                    totals[0, shift, lag] += mean - baseline
                    totals[1, shift, lag] += 1
            if shift == 0:
                each[event, 0] = baseline
                each[event, 1] = (sums[stop] - sums[now]) / (seen[stop] - seen[now]) - baseline
    return totals, each


@cached_njit(nogil=True)
def _running_totals(signal: Array, before: int, after: int) -> tuple[Array, Array]:
    """The sum and the count of the values ahead of each frame, with missing frames beyond both ends."""
    sums, seen = np.zeros(before + len(signal) + after + 1), np.zeros(before + len(signal) + after + 1)
    total, count = 0.0, 0.0
    for frame in range(len(signal) + after):
        if frame < len(signal) and np.isfinite(signal[frame]):
            total += signal[frame]
            count += 1
        sums[before + frame + 1], seen[before + frame + 1] = total, count
    return sums, seen
