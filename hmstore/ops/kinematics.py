"""The kernels of `dynamics`, on bare arrays whose last axis is the frame."""

from __future__ import annotations

import math

import numpy as np
from numba import guvectorize, njit

from hmstore.schema import Array

#: Under the paper's protocol, shorter segments are skipped. In seconds.
MIN_SEGMENT = 0.5

#: What a series holds: positions, positions that are measured from their centre, or steps per second.
POSITION, CENTRED, STEP = range(3)


def number_runs(chosen: Array) -> Array:
    return np.where(chosen, np.cumsum(_starts(chosen), axis=-1, dtype=np.int32) - 1, -1)


def totals(values: Array) -> tuple[Array, Array]:
    """The sum of the valid frames, in double precision, and their number."""
    with np.errstate(invalid="ignore"):
        total, count = _totals(values)
    return total, count


def means(values: Array) -> Array:
    total, count = totals(values)
    return np.asarray(total / np.where(count, count, np.nan))


def distances(points: Array, origin: Array) -> Array:
    """From points as (..., frame, space)."""
    with np.errstate(invalid="ignore"):
        return np.asarray(_distance(points, origin))


def displacement(values: Array, *, fps: float, kind: int, protocol: str) -> Array:
    if kind == STEP:
        summed = np.nancumsum(values, axis=-1, dtype=float) / fps
        return _less_segment_means(np.where(np.isnan(values), np.nan, summed))
    if kind == CENTRED:
        return values
    return _less_segment_means(values) if protocol == "paper" else values - means(values)[..., None]


def rms(values: Array, mask: Array | None = None, *, fps: float, kind: int, protocol: str) -> Array:
    """Of displacement, velocity and acceleration, along a new last axis, in one pass."""
    chosen = np.broadcast_to(True, values.shape[-1]) if mask is None else mask
    shortest = max(3, math.ceil(MIN_SEGMENT * fps - 1e-6)) if protocol == "paper" else 0
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(_rms(values, chosen, kind, shortest, fps ** (np.arange(3.0) - (kind == STEP))))


def _starts(chosen: Array) -> Array:
    starts: Array = chosen & np.diff(chosen, prepend=False)
    return starts


def _less_segment_means(values: Array) -> Array:
    valid = np.isfinite(values)
    run, kept = np.cumsum(_starts(valid)[valid]) - 1, values[valid]
    centred = np.full(values.shape, np.nan)
    centred[valid] = kept - (np.bincount(run, kept) / np.bincount(run))[run]
    return centred


@guvectorize(["f4[:], f8[:], i8[:]", "f8[:], f8[:], i8[:]"], "(n)->(),()", cache=True)  # type: ignore[untyped-decorator]
def _totals(values: Array, sums: Array, counts: Array) -> None:
    total, count = 0.0, 0
    for value in values:
        if np.isfinite(value):
            total += value
            count += 1
    sums[0], counts[0] = total, count


@guvectorize(["f4[:,:], f8[:], f4[:]", "f8[:,:], f8[:], f8[:]"], "(n,k),(k)->(n)", cache=True)  # type: ignore[untyped-decorator]
def _distance(points: Array, origin: Array, out: Array) -> None:
    for frame in range(len(points)):
        square = 0.0
        for axis in range(len(origin)):
            square += (points[frame, axis] - origin[axis]) ** 2
        out[frame] = np.sqrt(square)


@njit(cache=True, nogil=True, inline="always")
def _segment(values: Array, chosen: Array, start: int, kind: int) -> tuple[int, float, float, float, float]:
    """Where a segment ends; the sum of its positions, counted from the first; and the sums of squares of
    those, of the steps and of the steps' changes."""
    last = np.float64(values[start])
    step = last if kind == STEP else 0.0
    place = total = places = changes = 0.0
    steps = step * step
    end = start + 1
    while end < len(values) and chosen[end] and np.isfinite(values[end]):
        value = np.float64(values[end])
        previous, step = step, value if kind == STEP else value - last
        place += step
        total += place
        places += place * place
        steps += step * step
        if kind == STEP or end > start + 1:
            changes += (step - previous) ** 2
        last = value
        end += 1
    return end, total, places, steps, changes


@guvectorize(  # type: ignore[untyped-decorator]
    [f"{real}[:], b1[:], i8, i8, f8[:], f4[:]" for real in ("f4", "f8")], "(n),(n),(),(),(d)->(d)", cache=True
)
def _rms(values: Array, chosen: Array, kind: int, shortest: int, scale: Array, out: Array) -> None:
    """Pooled over frames if `shortest` is 0; else the mean over the segments of at least that length."""
    sums, counts, grand_mean, start = np.zeros(3), np.zeros(3), 0.0, 0
    while start < len(values):
        if not (chosen[start] and np.isfinite(values[start])):
            start += 1
            continue
        end, total, places, steps, changes = _segment(values, chosen, start, kind)
        n, mean = end - start, values[start] + total / (end - start)
        spread = max(places - total * total / n, 0.0)
        if kind == CENTRED:
            spread += n * mean * mean
        elif kind == POSITION and not shortest:
            # Chan's update adds the spread between this segment and those before it.
            spread += (mean - grand_mean) ** 2 * n * counts[0] / (counts[0] + n)
            grand_mean += (mean - grand_mean) * n / (counts[0] + n)
        for order, square in enumerate((spread, steps, changes)):
            terms = n - max(order - (kind == STEP), 0)
            if terms > 0 and n >= shortest:
                sums[order] += np.sqrt(square / terms) if shortest else square
                counts[order] += 1 if shortest else terms
        start = end
    out[:] = scale * (sums / counts if shortest else np.sqrt(sums / counts))
