"""A lab's own codes: learn them from the people who were coded, and label everyone else."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError
from hmstore.ops import gesture_examples, gesture_features, head_gestures
from hmstore.ops.contract import operator
from hmstore.ops.event_agreement import agreement, joined
from hmstore.ops.gesture_checks import SpotChecks
from hmstore.ops.gesture_detector import Detector, Example, learn, splits
from hmstore.ops.gesture_features import Head
from hmstore.ops.masks import event_runs
from hmstore.schema import Array

#: A label needs so many coded events in tracked time.
MIN_EVENTS = 5

_COUNTS = ["events", "people", "groups"]
_SCORES = ["precision", "recall", "f1", "kappa"]
_SETTINGS = ["source", "bias", "threshold", "shortest"]


class GestureModel:
    """A detector for each of a lab's labels, held as numbers in `dataset`, which is all that needs saving."""

    @public
    def __init__(self, dataset: xr.Dataset) -> None:
        if not {"weights", *_SETTINGS} <= set(dataset):
            raise InputError("This is not a gesture model's dataset. Make one with hm.ops.fit_gestures.")
        if dataset.attrs.get("features") != gesture_features.VERSION:
            raise InputError(
                "This model is from an hmstore with other features. Run hm.ops.fit_gestures again."
            )
        self.dataset = dataset.compute()

    @property
    def labels(self) -> list[str]:
        return [str(label) for label in self.dataset["gesture"].values]

    @property
    def agreement(self) -> pd.DataFrame:
        """For each label, what was coded, and how well models that had not seen a group matched its coders.

        `precision`, `recall` and `f1` count events, which match if they overlap. `kappa` counts frames.
        """
        columns = {name: self.dataset[name].values for name in [*_COUNTS, *_SCORES]}
        return pd.DataFrame(columns, pd.Index(self.labels, name="label"))

    def __repr__(self) -> str:
        unit, table = self.dataset.attrs["held_out"], self.agreement.round(2).to_string()
        return f"GestureModel. Agreement with the coders, on {unit}s that were held out:\n{table}"

    @public
    @operator
    def label(self, pose: xr.DataArray) -> xr.DataArray:
        """Whether each frame lies in an event of each label: 1, 0, or NaN where the head is untracked."""
        detectors = [self._detector(label) for label in self.labels]

        def mark(angles: Array, fps: float) -> Array:
            head = Head.of(angles, fps)
            return np.column_stack([detector.mark(head) for detector in detectors])

        return head_gestures.per_gesture(mark, pose, self.labels)

    def _detector(self, label: str) -> Detector:
        own = self.dataset.sel(gesture=label)
        weights = own["weights"].dropna("feature").values
        return Detector(weights=weights, **{name: own[name].item() for name in _SETTINGS})


@public
def fit_gestures(
    pose: xr.DataArray,
    events: xr.DataArray | None = None,
    *,
    labels: str | Sequence[str] | None = None,
    groups: xr.DataArray | pd.Series | Mapping[str, str] | None = None,
    coded: xr.DataArray | None = None,
) -> GestureModel:
    """Learn the coded `labels`, by default all, from the head's movement.

    A person counts as coded for a label in a session if they have it there. So does one who has other codes
    of their own, if the recording is so short that having none is likely. `coded` says it outright: it is
    true for the sessions, people or frames that the coders watched.

    It also learns from the review's verdicts in the store that the `events` are from, or without `events`,
    in that of `pose`. Detections that nobody has judged are left out.

    Agreement is measured on held-out `groups`: by default the store's, and without any, on sessions.
    """
    if events is None:
        events = gesture_examples.no_events(pose)
    # A store's events that have been through arithmetic no longer say whose they are, but keep their name.
    origin = _origin(events, pose) if getattr(events, "name", None) == schema.EVENTS.name else _origin(events)
    named = _groups(pose, events) if groups is None else groups
    pose, events = gesture_examples.aligned(head_gestures.checked(pose)[0], events)
    sessions = [str(session) for session in pose["session"].values]
    by_session = dict(zip(sessions, sessions, strict=True)) | _as_mapping(named)
    watched = None if coded is None else _watched(coded, pose)
    chosen = _chosen(labels, events, origin)
    checks = SpotChecks.of(events, origin, chosen, pose["time"].values)
    found = gesture_examples.examples(pose, events, chosen, by_session, watched, checks)
    found = _learnable(found, required=labels is not None)
    fitted = [_fit(list(own.values())) for own in found.values()]
    dataset = xr.concat(fitted, "gesture", join="outer").assign_coords(gesture=list(found))
    trained_on = sorted({session for own in found.values() for session, _ in own} - {""})
    held_out = "group" if any(by_session[name] != name for name in sessions) else "session"
    model = GestureModel(
        dataset.assign_coords(trained_on=trained_on).assign_attrs(
            features=gesture_features.VERSION, held_out=held_out
        )
    )
    if alone := list(model.agreement.query("groups < 2").index):
        message = f"Only one {held_out} has {', '.join(alone)}, so agreement is unknown. Code another."
        warnings.warn(message, stacklevel=3)
    return model


def _fit(examples: list[Example]) -> xr.Dataset:
    """One label's detector. Its agreement is that of the whole of the learning, done without each fold."""
    fps, detector = examples[0].head.fps, learn(examples)
    groups = len({each.group for each in examples if (each.coded == 1).any()})
    scores = dict.fromkeys(_SCORES, np.nan)
    if groups > 1:
        found, coded = [], []
        for rest, held in splits(examples):
            unseeing = learn(rest)
            found += [unseeing.mark(examples[n].head) for n in held]
            coded += [examples[n].coded for n in held]
        scores = agreement(joined(found, fps), joined(coded, fps), fps)
    counts = dict(zip(_COUNTS, [_count(examples), len(examples), groups], strict=True))
    settings = {name: getattr(detector, name) for name in _SETTINGS}
    weights = xr.DataArray(detector.weights, {"feature": np.arange(len(detector.weights))})
    return xr.Dataset({"weights": weights, **settings, **counts, **scores})


def _count(examples: Sequence[Example]) -> int:
    return sum(len(event_runs(each.coded, each.head.fps)[0]) for each in examples)


def _learnable(
    found: dict[str, dict[tuple[str, int], Example]], *, required: bool
) -> dict[str, dict[tuple[str, int], Example]]:
    counts = {label: _count(list(own.values())) for label, own in found.items()}
    unfit = {label: f"{label} has {count}" for label, count in counts.items() if count < MIN_EVENTS}
    for label in found.keys() - unfit.keys():
        if not any((each.coded == 0).any() for each in found[label].values()):
            unfit[label] = f"{label} never ends"
    if unfit:
        message = (
            f"To be learned, a label needs {MIN_EVENTS} coded events in tracked time, and time without "
            f"it, but {', '.join(unfit.values())}."
        )
        if required or len(unfit) == len(found):
            raise NotEnoughDataError(f"{message} Code more sessions.")
        warnings.warn(f"{message} The model goes without.", stacklevel=4)
    return {label: own for label, own in found.items() if label not in unfit}


def _chosen(labels: str | Sequence[str] | None, events: xr.DataArray, origin: Any) -> list[str]:
    coded = [str(label) for label in events["event"].values]
    checked = origin.checked_labels() if origin else []
    known = list(dict.fromkeys([*coded, *checked]))
    if labels is not None:
        chosen = list(dict.fromkeys([labels] if isinstance(labels, str) else labels))
    elif coded and origin and not set(coded) >= set(origin.store.coded):
        chosen = coded  # The caller has picked these among the store's.
    else:
        chosen = known
    if not chosen:
        raise NotEnoughDataError(
            "There are no events to learn from. List the coders' files in events.csv and give "
            'store["events"], or confirm some detections in `hmstore review`.'
        )
    if unknown := [label for label in chosen if label not in known]:
        raise UnknownNameError(f"No coded event is called {unknown[0]!r}. Choose from {', '.join(known)}.")
    return chosen


def _origin(*arrays: xr.DataArray) -> Any:
    """Where in a store the first of these was taken from, of those that know."""
    origins = (getattr(array, "encoding", {}).get(schema.ORIGIN) for array in arrays)
    return next(filter(None, origins), None)


def _groups(*arrays: xr.DataArray) -> Mapping[str, str]:
    origin = _origin(*arrays)
    return origin.groups() if origin else {}


def _as_mapping(groups: xr.DataArray | pd.Series | Mapping[str, str]) -> dict[str, str]:
    if not isinstance(groups, xr.DataArray | pd.Series | Mapping):
        raise InputError('`groups` gives each session\'s group by name, as store["group"] does.')
    pairs = groups.to_series() if isinstance(groups, xr.DataArray) else groups
    return {str(session): str(group) for session, group in pairs.items() if pd.notna(group) and group != ""}


def _watched(coded: xr.DataArray, pose: xr.DataArray) -> xr.DataArray:
    dims = [*schema.PERSON, "frame"]
    if not isinstance(coded, xr.DataArray) or not set(coded.dims) <= set(dims):
        raise InputError('`coded` is true or false along session, spouse or frame, as store["wave"] == 1 is.')
    like = pose.isel(angle=0, drop=True)
    return (coded > 0).reindex_like(like, fill_value=False).broadcast_like(like).transpose(*dims)
