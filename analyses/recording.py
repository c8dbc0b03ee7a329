"""The measures of how well each person was recorded."""

import itertools
import math
import threading
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses.screening.frames import frame_counts, present
from hmstore.analyses.sources import recording_facts
from hmstore.schema import Array
from hmstore.store import Store

#: Noise is taken in this share of a person's seconds, the stillest.
_REST = 0.25
#: Noise over all seconds is a mean without this share at either end, where a tracker's jumps lie.
_TRIMMED = 0.1
#: Vigour is the movement that a person stays under in this share of their seconds.
_VIGOROUS = 0.9
#: A second of a slow source is stretched to so many pictures, to hold some differences.
_FEWEST_PICTURES = 14
#: Differences of so high an order keep little of a smooth movement, also in someone who never rests.
_ORDER = 8
#: The pictures in the moving mean that shows movement without its jitter.
_SMOOTHED = 4
#: The length of the windows whose share is counted, in seconds.
_WINDOW = 2.0
#: The measures of so many selections are kept, so that the analyses of one report read the signal once.
_KEPT = 8
_NOISE = ["noise_at_rest", "noise_overall", "vigour"]
_OF_SIGNAL = [*_NOISE, "view_angle", "windows"]
_COLUMNS = [*_NOISE, "face_width", "frame_rate", "duration", "view_angle", "usable_windows"]

_measured: dict[tuple[Any, ...], pd.DataFrame] = {}
_lock = threading.Lock()


def recording_quality(store: Store, signal: str) -> pd.DataFrame:
    """A row for each (session, spouse); what the source does not give is missing.

    `noise_at_rest`, `noise_overall` and the `vigour` that they are judged against are in the signal's units,
    `face_width` in pixels, `frame_rate` the source's, `duration` the seconds that are not excluded,
    `view_angle` the degrees between the camera and where the face usually points, and `usable_windows` the
    share of that duration in 2 s windows with no gap.
    """
    store = store.select()
    if store.version is None:
        return _measure(store, signal)
    # A selection by coverage can hide one of a person's signals, and keep the person.
    seen = [store.coverage(name).values.tobytes() for name in _inputs(store, signal)]
    # One as tracked has the same version and no marks, and one as detected selects other frames.
    marked = len(store.marks()), frame_counts(store).to_numpy().tobytes()
    selection = (store.during, tuple(store.people().index), *marked, *seen)
    key = (store.location, store.version, signal, selection)
    with _lock:
        if key not in _measured:
            _measured[key] = _measure(store, signal)
        if len(_measured) > _KEPT:
            del _measured[next(iter(_measured))]
        return _measured[key].copy()


def noise_and_vigour(values: Array, fps: float) -> tuple[float, float, float]:
    """Of a (frame, channel) signal: the SD of its white noise, and that of its movement in a vigorous second.

    The noise is given in the stillest seconds, and then in all of them, which is far more precise.
    """
    size = max(round(fps), _FEWEST_PICTURES)
    seconds = np.ascontiguousarray(values[: len(values) // size * size].T).reshape(values.shape[1], -1, size)
    # Stillness is judged on a moving mean, since picking the seconds of least jitter would understate it.
    smooth = sum(seconds[..., start : size - _SMOOTHED + start + 1] for start in range(_SMOOTHED))
    spread = np.var(smooth, axis=2)
    seen = np.isfinite(spread).any(axis=1)
    movement = spread[seen].sum(axis=0)
    whole = np.flatnonzero(np.isfinite(movement))
    if not (seen.any() and whole.size):
        return np.nan, np.nan, np.nan
    stillest = np.argsort(movement[whole])[: int(np.ceil(_REST * whole.size))]
    bends = np.diff(seconds[:, whole][seen], _ORDER, axis=2)
    variances = np.mean(bends**2, axis=(0, 2)) / math.comb(2 * _ORDER, _ORDER)
    cut = int(_TRIMMED * whole.size)
    middle = np.sort(variances)[cut : whole.size - cut]
    vigorous = np.quantile(movement[whole], _VIGOROUS) / (seen.sum() * _SMOOTHED**2)
    return math.sqrt(np.median(variances[stillest])), math.sqrt(middle.mean()), math.sqrt(vigorous)


def _inputs(store: Store, signal: str) -> list[str]:
    return [signal, "pose"] if "pose" in store and signal != "pose" else [signal]


def _measure(store: Store, signal: str) -> pd.DataFrame:
    people = store.people()
    rates = recording_facts(store)["source_fps"].astype(float)
    # Frames that were interpolated between a slower source's own would hide its noise.
    steps = (store.fps / rates.where(rates > 0, store.fps)).round().clip(lower=1).astype(int)
    found = store.compute(
        _of_signal, *_inputs(store, signal), fps=store.fps, steps=steps[steps > 1].to_dict()
    )
    table = found.to_series().unstack("measure").reindex(people.index)
    duration = frame_counts(store)["kept"] / store.fps
    possible = (duration // _WINDOW).where(duration >= _WINDOW)
    table = table.assign(
        face_width=people.get("face_width", np.nan),
        frame_rate=rates,
        duration=duration,
        usable_windows=(table["windows"] / possible).clip(upper=1),
    )
    return table[_COLUMNS].set_axis(people.index).rename_axis(columns=None)


@ops.operator
def _of_signal(
    signal: xr.DataArray, pose: xr.DataArray | None = None, *, fps: float, steps: dict[tuple[str, str], int]
) -> xr.DataArray:
    """(session, spouse, measure), from every so many frames as each person's `steps` say."""
    rotation = schema.kind_of(signal) is schema.Kind.ROTATION and signal.shape[3:] == (3,)
    pose = signal if pose is None and rotation else pose
    labels = {dim: signal.indexes[dim] for dim in schema.PERSON}
    own_steps = [steps.get(person, 1) for person in itertools.product(*labels.values())]
    found = np.empty((*signal.shape[:2], len(_OF_SIGNAL)))
    for person, step in zip(np.ndindex(signal.shape[:2]), own_steps, strict=True):
        values = signal.values[person].reshape(signal.sizes["frame"], math.prod(signal.shape[3:]))
        series = ops.rotation_offsets(values[::step]) if rotation else values[::step]
        angle = np.nan if pose is None else _view_angle(pose.values[person][:: round(fps) or 1])
        windows = _whole_windows(present(values), max(round(_WINDOW * fps), 1))
        found[person] = *noise_and_vigour(series, fps / step), angle, windows
    return xr.DataArray(found, labels | {"measure": _OF_SIGNAL}, [*labels, "measure"])


def _view_angle(pose: Array) -> float:
    seen = pose[np.isfinite(pose).all(axis=1)]
    if not len(seen):
        return np.nan
    pitch, yaw = np.radians(np.median(seen[:, :2], axis=0).astype(float))
    return float(np.degrees(np.arccos(np.cos(pitch) * np.cos(yaw))))


def _whole_windows(seen: Array, size: int) -> int:
    # A window's first frame is spared, since that of a session has no step.
    return int(seen[: len(seen) // size * size].reshape(-1, size)[:, 1:].all(axis=1).sum())
