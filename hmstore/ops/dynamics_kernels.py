"""The kernels of `dynamics`, on bare arrays. Unless they say otherwise, the last axis is the frame."""

import math

import numpy as np

from hmstore.compiling import cached_njit
from hmstore.ops.masks import run_starts
from hmstore.schema import Array

#: Under the paper's protocol, shorter segments are skipped. In seconds.
MIN_SEGMENT = 0.5

#: What a series holds: positions, positions that are measured from their centre, or steps per second.
POSITION, CENTRED, STEP = range(3)


def totals(frames: Array) -> Array:
    """The sum and the count of the valid values along the first axis, stacked."""
    flat = np.ascontiguousarray(frames).reshape(len(frames), -1)
    return _totals(flat).reshape(2, *frames.shape[1:])


def distances(points: Array, origin: Array | None = None) -> Array:
    """From points as (frame, ..., space), each one's distance from `origin` or else from its mean."""
    points = np.ascontiguousarray(points, np.result_type(points, np.float32))
    if origin is None:
        total, count = totals(points)
        origin = total / np.where(count, count, np.nan)
    centres = np.broadcast_to(origin, points.shape[1:]).astype(points.dtype).ravel()
    out = np.empty(points.shape[:-1], points.dtype)
    _distances(
        points.reshape(len(points), -1), centres, tuple(range(points.shape[-1])), out.reshape(len(out), -1)
    )
    return out


def derivative(values: Array, *, fps: float, form: int, order: int) -> Array:
    """Velocity at frame n is the step from n-1; acceleration is the change from that step to the next."""
    out = np.empty_like(values, np.result_type(values, np.float32))
    if form == STEP:
        out[...] = values
    else:
        out[..., 0] = np.nan
        np.subtract(values[..., 1:], values[..., :-1], out=out[..., 1:])
    if order == 2:
        out[..., :-1], out[..., -1] = np.diff(out), np.nan
    out *= fps ** _differences(order, form)
    return out


def displacement(values: Array, *, fps: float, form: int, protocol: str) -> Array:
    if form == STEP:
        summed = np.nancumsum(values, axis=-1, dtype=float) / fps
        return _less_segment_means(np.where(np.isnan(values), np.nan, summed))
    if protocol == "paper":
        return _less_segment_means(values)
    total, count = totals(np.moveaxis(values, -1, 0))
    return np.asarray(values - (total / np.maximum(count, 1))[..., None])


def rms(values: Array, mask: Array | None = None, *, fps: float, form: int, protocol: str) -> Array:
    """Of displacement, velocity and acceleration, along a new last axis, in one pass."""
    given = values.astype(np.result_type(values, np.float32), copy=False), True if mask is None else mask
    shape = np.broadcast_shapes(*map(np.shape, given))
    # Channels keep an axis of their own, since joining it to the others would copy the usual signal.
    stacked = (math.prod(shape[:-2]), math.prod(shape[-2:-1]), shape[-1])
    series, chosen = (np.broadcast_to(each, shape).reshape(stacked) for each in given)
    shortest = max(3, math.ceil(MIN_SEGMENT * fps - 1e-6)) if protocol == "paper" else 0
    scale = fps ** np.array([_differences(order, form) for order in range(3)], float)
    return np.asarray(scale * _each_rms(series, chosen, form, shortest), np.float32).reshape(*shape[:-1], 3)


def _less_segment_means(values: Array) -> Array:
    valid = np.isfinite(values)
    run, kept = np.cumsum(run_starts(valid)[valid]) - 1, values[valid]
    centred = np.full(values.shape, np.nan)
    centred[valid] = kept - (np.bincount(run, kept) / np.bincount(run))[run]
    return centred


@cached_njit()
def _differences(order: int, form: int) -> int:
    """How often a series is differenced to give a derivative. Steps have been once already."""
    return order - 1 if form == STEP else order


@cached_njit(nogil=True)
def _totals(frames: Array) -> Array:
    total, count = np.zeros(frames.shape[1]), np.zeros(frames.shape[1])
    for frame in range(len(frames)):
        for channel in range(len(total)):
            value = frames[frame, channel]
            valid = np.isfinite(value)
            total[channel] += value if valid else 0
            count[channel] += 1 if valid else 0
    return np.stack((total, count))


@cached_njit(nogil=True)
def _distances(frames: Array, centres: Array, axes: tuple[int, ...], out: Array) -> None:
    """`axes` is a tuple so that its length is known at compile time, which lets the loop be vectorised."""
    for frame in range(len(frames)):
        for point in range(out.shape[1]):
            first = point * len(axes)
            square = (frames[frame, first] - centres[first]) ** 2
            for axis in range(1, len(axes)):
                square += (frames[frame, first + axis] - centres[first + axis]) ** 2
            out[frame, point] = np.sqrt(square)


@cached_njit(nogil=True, inline="always")
def _segment(values: Array, chosen: Array, start: int, form: int) -> tuple[int, float, float, float, float]:
    """Where a segment ends; the sum of its positions, counted from the first; and the sums of squares of
    those, of the steps and of the steps' changes."""
    last = np.float64(values[start])
    step = last if form == STEP else 0.0
    place = total = places = changes = 0.0
    steps = step * step
    end = start + 1
    while end < len(values) and chosen[end] and np.isfinite(values[end]):
        value = np.float64(values[end])
        previous, step = step, value if form == STEP else value - last
        place += step
        total += place
        places += place * place
        steps += step * step
        if form == STEP or end > start + 1:
            changes += (step - previous) ** 2
        last = value
        end += 1
    return end, total, places, steps, changes


@cached_njit(nogil=True)
def _each_rms(values: Array, chosen: Array, form: int, shortest: int) -> Array:
    """From (series, channel, frame). It is no gufunc, since numba caches one as a kernel and a wrapper.

    Two processes that fill the cache at once can leave one's wrapper with the other's kernel, and every later
    call then crashes.
    """
    out = np.empty((values.shape[0], values.shape[1], 3))
    for series in range(values.shape[0]):
        for channel in range(values.shape[1]):
            _rms(values[series, channel], chosen[series, channel], form, shortest, out[series, channel])
    return out


@cached_njit(nogil=True, error_model="numpy")
def _rms(values: Array, chosen: Array, form: int, shortest: int, out: Array) -> None:
    """Pooled over frames if `shortest` is 0; else the mean over the segments of at least that length."""
    sums, counts, grand_mean, start = np.zeros(3), np.zeros(3), 0.0, 0
    while start < len(values):
        if not (chosen[start] and np.isfinite(values[start])):
            start += 1
            continue
        end, total, places, steps, changes = _segment(values, chosen, start, form)
        n, mean = end - start, values[start] + total / (end - start)
        spread = max(places - total * total / n, 0.0)
        if form == CENTRED:
            spread += n * mean * mean
        elif form == POSITION and not shortest:
            # Chan's update adds the spread between this segment and those before it.
            spread += (mean - grand_mean) ** 2 * n * counts[0] / (counts[0] + n)
            grand_mean += (mean - grand_mean) * n / (counts[0] + n)
        for order, square in enumerate((spread, steps, changes)):
            terms = n - max(_differences(order, form), 0)
            if terms > 0 and n >= shortest:
                sums[order] += np.sqrt(square / terms) if shortest else square
                counts[order] += 1 if shortest else terms
        start = end
    for order in range(3):
        mean = sums[order] / counts[order]
        out[order] = mean if shortest else np.sqrt(mean)
