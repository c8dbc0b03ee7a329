"""Which people were coded for which label, and what the coders said of each of their frames."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.ops import swings
from hmstore.ops.gesture_checks import Key, SpotChecks
from hmstore.ops.gesture_detector import Example, learn, nearest_built_in
from hmstore.ops.gesture_features import Head
from hmstore.ops.masks import event_runs
from hmstore.schema import Array

#: Someone with none of a label, where the others' rate would give more than this many, was not coded for it.
#: A Poisson count with this mean is 0 one time in twenty.
_MISSED = 3.0
#: A recording of up to so many tracked seconds is a clip, in which coders may well find nothing to mark.
_CLIP = 60
#: Clips without codes were watched if they show a label for under this share of what the coded people do.
_RARER = 0.75
#: From this kappa a built-in gesture judges that. One learned without those clips may never have seen rest.
_MODERATE = 0.4
#: Of more coded time than this, sessions are taken at even steps, to keep the features in memory.
MAX_HOURS = 30


@dataclass(frozen=True)
class _Tally:
    """For each (session, spouse): the tracked frames, and for each label too, its events."""

    frames: Array
    events: Array
    #: Whether the label's marks are this person's own, and not the same for everyone, as a task's are.
    personal: Array


def examples(
    pose: xr.DataArray,
    events: xr.DataArray,
    labels: Sequence[str],
    groups: Mapping[str, str],
    coded: xr.DataArray | None,
    checks: Mapping[Key, SpotChecks],
) -> dict[str, dict[tuple[str, int], Example]]:
    """For each label, the people who were coded or spot-checked for it, by session and place."""
    fps, names = schema.frame_rate(pose), list(dict.fromkeys([*map(str, events["event"].values), *labels]))
    tally, sessions = _tally(pose, events, names, fps, checks), [str(name) for name in pose["session"].values]
    if coded is None:
        group_of = np.array([groups[session] for session in sessions])
        sure = {label: _were_coded(tally, names.index(label)) for label in labels}
        chosen = {
            label: sure[label] | _blank_clips(tally, names.index(label), group_of, fps) for label in labels
        }
    else:
        sure = chosen = dict.fromkeys(labels, coded.any("frame").values & (tally.frames > 0))
    checked = {label: _checked(checks, label, sessions, tally) for label in labels}
    if coded is None:
        has = {label: tally.events[..., names.index(label)] > 0 for label in labels}
        chosen = {label: chosen[label] & (has[label] | ~checked[label]) for label in labels}
    anyone = np.any([*chosen.values(), *checked.values()], axis=0)
    found: dict[str, dict[tuple[str, int], Example]] = {label: {} for label in labels}
    for row in _sampled(anyone, tally, sessions, fps):
        angles, marks, session = pose[row].values, _of_session(events, row, names).values, sessions[row]
        for place in np.flatnonzero(anyone[row]).tolist():
            end = np.flatnonzero(swings.tracked(angles[place]))[-1] + 1
            head = Head.of(angles[place, :end], fps)
            known = head.tracked if coded is None else head.tracked & coded[row, place, :end].values
            for label in labels:
                is_coded, is_checked = chosen[label][row, place], checked[label][row, place]
                if is_coded or is_checked:
                    rest = checks[session, place, label].marks(head, label) if is_checked else np.nan
                    own = np.where(known & is_coded, marks[place, :end, names.index(label)], rest)
                    found[label][session, place] = Example(
                        head, own.astype(np.float32), groups[session], not is_coded
                    )
    return {label: _settled(found[label], dict(zip(sessions, sure[label], strict=True))) for label in labels}


def _checked(checks: Mapping[Key, SpotChecks], label: str, sessions: list[str], tally: _Tally) -> Array:
    """(session, spouse): who is tracked, and has a verdict on the label."""
    places = range(tally.frames.shape[1])
    judged = np.array([[(name, place, label) in checks for place in places] for name in sessions])
    return np.asarray(judged & (tally.frames > 0))


def _sampled(anyone: Array, tally: _Tally, sessions: list[str], fps: float) -> list[int]:
    step = max(1, math.ceil(tally.frames[anyone].sum() / fps / 3600 / MAX_HOURS))
    return sorted(np.flatnonzero(anyone.any(axis=1)).tolist(), key=sessions.__getitem__)[::step]


def _settled(
    found: dict[tuple[str, int], Example], sure: Mapping[str, Array]
) -> dict[tuple[str, int], Example]:
    """Without the blank clips, if they show the label about as often as the coded people do.

    Nobody can then have watched them. If they show it seldom, they are the examples of its absence, and
    leaving them out would hide the model's false alarms.
    """
    coded = {
        (session, place): each
        for (session, place), each in found.items()
        if each.is_spot_checked or sure[session][place]
    }
    blank = [each for person, each in found.items() if person not in coded]
    if not blank or not any((each.coded == 0).any() for each in coded.values()):
        return found
    kappa, built_in = nearest_built_in(list(coded.values()))
    detector = built_in if kappa >= _MODERATE else learn(list(coded.values()))

    def shown(people: Iterable[Example]) -> float:
        return float(np.nanmean(np.concatenate([detector.mark(each.head) for each in people])))

    return found if shown(blank) < _RARER * shown(coded.values()) else coded


def _tally(
    pose: xr.DataArray, events: xr.DataArray, names: list[str], fps: float, checks: Mapping[Key, SpotChecks]
) -> _Tally:
    """Of what was coded. A confirmed detection does not show that anyone watched the rest."""
    shape = [*events.shape[:2], len(names)]
    tally = _Tally(np.zeros(shape[:2], int), np.zeros(shape, int), np.zeros(shape, bool))
    for row in range(shape[0]):
        marks, angles = _without_checks(_of_session(events, row, names), checks), pose[row].values
        tracked = np.array([swings.tracked(own) for own in angles])
        tally.frames[row] = tracked.sum(axis=1)
        for place, label in zip(*np.nonzero((marks == 1).any(axis=1)), strict=True):
            own = marks[place, :, label]
            tally.events[row, place, label] = len(event_runs(np.where(tracked[place], own, np.nan), fps)[0])
            tally.personal[row, place, label] = (
                len(marks) == 1 or ((marks[..., label] == 1) != (own == 1)).any()
            )
    return tally


def _of_session(events: xr.DataArray, row: int, names: list[str]) -> xr.DataArray:
    """A label that only a review has is not among the coded events."""
    own = events[row]
    return own.assign_coords(event=own["event"].astype(str)).reindex(event=names, fill_value=False)


def _without_checks(events: xr.DataArray, checks: Mapping[Key, SpotChecks]) -> Array:
    """One session's (spouse, frame, event)."""
    marks, session = events.values.copy(), str(events["session"].item())
    for place, (k, label) in itertools.product(range(len(marks)), enumerate(events["event"].values)):
        for span in checks.get((session, place, str(label)), SpotChecks()).confirmed:
            marks[place, span, k] = 0
    return marks


def _were_coded(tally: _Tally, label: int) -> Array:
    """Those who have the label; and those with other codes of their own, who may well have had none of it."""
    has = tally.events[..., label] > 0
    if not has.any():
        return has
    expected = tally.frames * tally.events[..., label].sum() / tally.frames[has].sum()
    watched = tally.personal.any(axis=-1) & (tally.frames > 0) & has.any(axis=0)
    return np.asarray(has | (watched & (expected <= _MISSED)))


def _blank_clips(tally: _Tally, label: int, groups: Array, fps: float) -> Array:
    """Clips with no codes of their own, in groups that have the label or may well have had none of it."""
    events, group = tally.events[..., label], np.unique(groups, return_inverse=True)[1]
    frames = tally.frames * events.any(axis=0)
    counts, lengths = (np.bincount(group, each.sum(axis=1)) for each in (events, frames))
    likely = (counts > 0) | (lengths * counts.sum() <= _MISSED * lengths[counts > 0].sum())
    clips = (frames > 0) & (frames <= _CLIP * fps)
    return np.asarray(clips & ~tally.personal.any(axis=-1) & likely[group, None])


def no_events(pose: xr.DataArray) -> xr.DataArray:
    """The coded events of a study that has none."""
    coords = {name: coord.variable for name, coord in pose.coords.items() if "angle" not in coord.dims}
    sizes = {dim: size for dim, size in pose.sizes.items() if dim != "angle"} | {"event": 0}
    empty = np.zeros(list(sizes.values()), bool)
    return xr.DataArray(empty, coords | {"event": np.array([], str)}, list(sizes), schema.EVENTS.name)


def aligned(pose: xr.DataArray, events: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """Both as (session, spouse, frame, ...) of the people whom they share, once the events are coded ones."""
    _check_coded(events)
    arrays = [_with_people(pose), _with_people(events)]
    for dim in schema.PERSON:
        shared = arrays[0].get_index(dim).intersection(arrays[1].get_index(dim))
        if shared.empty:
            raise InputError(f"`pose` and the events have no {dim} in common. Take both from one store.")
        arrays = [array.sel({dim: shared}) for array in arrays]
    frames = min(array.sizes["frame"] for array in arrays)
    pose, events = (
        array.isel(frame=slice(frames)).transpose(*schema.PERSON, "frame", ...) for array in arrays
    )
    if "time" in events.coords and not np.allclose(pose["time"], events["time"]):
        raise InputError(
            "`pose` and the events have different times. Take both from one store, and cut both alike."
        )
    return pose, events


def _with_people(array: xr.DataArray) -> xr.DataArray:
    for dim in (dim for dim in schema.PERSON if dim not in array.dims):
        array = array.expand_dims(dim if dim in array.coords else {dim: [""]})
    return array


def _check_coded(events: xr.DataArray) -> None:
    fix = 'Give store["events"], and choose among its labels with labels=["nod"].'
    if not isinstance(events, xr.DataArray):
        raise InputError(f"The coded events must be an array, not a {type(events).__name__}. {fix}")
    detected = schema.declaration(events) in (schema.GESTURES, schema.BLINKS) or "gesture" in events.coords
    if detected or "history" in events.attrs:
        raise InputError(
            f"`{events.name}` holds detected events, from which a model would only learn the detector's "
            f"faults. Judge them in `hmstore review` and give `pose` alone, or correct them in ELAN. {fix}"
        )
    if not {"frame", "event"} <= set(events.dims) <= {*schema.PERSON, "frame", "event"}:
        raise InputError(f"`{events.name}` does not run along `frame` and `event`, as coded events do. {fix}")
