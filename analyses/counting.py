"""Count and measure each person's detected events, over the time in which they could have been seen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses.cohort import Cohort, source_signal
from hmstore.analyses.screening.frames import selected_times
from hmstore.errors import InputError
from hmstore.store import Store, correct, in_intervals

UNVALIDATED = (
    "The detection of gestures has not been validated on free conversation, so check a sample by eye."
)
MEASURES = ops.GESTURE_MEASURES
_EVENTS = [*schema.PERSON, "label", "start", "end", *MEASURES]
_RATES = [*schema.PERSON, "label", "events", "minutes"]
_POSE = schema.POSE.name

_Rows = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Counts:
    """The events of one variable. Those of a selection of events are the ones that start in it."""

    variable: str
    cohort: Cohort
    #: session, spouse, label, start, end and the `MEASURES`.
    events: pd.DataFrame
    #: For everyone who is in and each label: the number of `events`, the tracked `minutes`, and `per_minute`.
    rates: pd.DataFrame

    @classmethod
    def of(cls, store: Store, variable: str, *, measured: bool = False, **rule: Any) -> Self:
        """`gestures` is computed if it is not stored. The `rule` is that of `Cohort.of`."""
        stored = store.detected.get(variable)
        of_pose = not stored or source_signal(store, variable) == _POSE
        cohort = without_slow(Cohort.of(store, _POSE if of_pose else variable, **rule))
        inputs = [variable] if stored else []
        if not stored or (measured and of_pose):
            inputs.append(_POSE)
        # The edge of a selected event must not cut a gesture in two, or hide it.
        during, said = selected_times(cohort.store), None if stored else cohort.store.verdicts()
        found = cohort.store.at_all_times().map(
            _session, *inputs, labels=stored, fps=store.fps, during=during, said=said
        )
        events = pd.DataFrame([row for rows, _ in found for row in rows], columns=_EVENTS)
        events = events.astype(dict.fromkeys(["start", "end", *MEASURES], float))
        rates = pd.DataFrame([row for _, rows in found for row in rows], columns=_RATES)
        rates = rates[rates["minutes"] > 0]
        if of_pose:
            counted = zip(rates["session"], rates["spouse"], strict=True)
            cohort = cohort.without(
                set(cohort.people) - set(counted), "no frame has all of pitch, yaw and roll"
            )
        rates = of_people(rates, cohort)
        rates["per_minute"] = (rates["events"] / rates["minutes"]).astype(float)
        return cls(variable, cohort, of_people(events, cohort), rates)


def without_slow(cohort: Cohort) -> Cohort:
    """A slow recording is resampled to the store's rate, but the events between its pictures are lost."""
    rates = cohort.sources()["source_fps"].astype(float).round()
    slow = rates.index[rates < ops.MIN_EVENT_FPS]
    return cohort.without(slow, f"recorded at under {ops.MIN_EVENT_FPS} frames a second")


def rates_named(store: Store, name: str) -> pd.DataFrame | None:
    """Everyone's rates, with a column per label, if a name is that of detected events or their variable."""
    detected = store.detected
    kinds = {
        f"{variable}.{label}": (variable, [label]) for variable, own in detected.items() for label in own
    }
    namesakes = [kind for kind, (_, labels) in kinds.items() if labels == [name]]
    kinds |= {variable: (variable, own) for variable, own in detected.items()}
    if namesakes and name not in store:
        if name in store.coded:
            raise InputError(f'"{name}" stands for coded events. Name `events`, or "{namesakes[0]}".')
        # The mask's name says what the label stands for.
        name = str(store.event_mask(name).name)
    if name not in kinds:
        return None
    variable, labels = kinds[name]
    rates = Counts.of(store, variable, min_coverage=0).rates
    wide = rates.pivot(index=list(schema.PERSON), columns="label", values="per_minute").reindex(
        columns=labels
    )
    return wide.set_axis([f"{variable} {label} per minute" for label in labels], axis=1)


def names(detected: dict[str, list[str]], variable: str) -> dict[str, str]:
    """What a table calls a variable's labels. A label that two variables have is the built-in rule's."""
    others = {label for name, labels in detected.items() if name != variable for label in labels}
    if variable in (schema.GESTURES.name, schema.BLINKS.name):
        others = set()
    return {label: f"{variable}.{label}" for label in others}


def of_people(rows: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    inside = pd.MultiIndex.from_frame(rows[list(schema.PERSON)]).isin(cohort.people)
    return rows[inside].reset_index(drop=True)


def _session(
    *arrays: xr.DataArray,
    labels: list[str] | None,
    fps: float,
    during: dict[str, Any] | None,
    said: pd.DataFrame | None,
) -> tuple[_Rows, _Rows]:
    """The rows of one session's events, and of its rates. `said` corrects what is found here."""
    session, frames = arrays[0].indexes["session"][0], arrays[0].sizes["frame"]
    pose = arrays[-1] if arrays[-1].name == _POSE else None
    if frames < 2:
        return [], []
    marks = arrays[0] if labels else ops.gestures(arrays[0])
    labels = labels or list(marks.indexes["gesture"])
    events: _Rows = []
    rates: _Rows = []
    for place, spouse in enumerate(marks.indexes["spouse"]):
        scope = np.ones(frames, bool)
        if during is not None:
            scope = in_intervals(during.get(session, []), spouse, frames, fps)
        for label, own in zip(labels, marks.values[0, place].reshape(frames, -1).T, strict=True):
            if said is not None and len(said):
                about = (
                    (said["session"] == session)
                    & said["spouse"].isin(["", spouse])
                    & (said["label"] == label)
                )
                correct(own, said.loc[about, ["kind", "start", "end"]].values, fps)
            starts, stops = ops.event_runs(own, fps)
            starts, stops = starts[scope[starts]], stops[scope[starts]]
            sizes = dict.fromkeys(MEASURES, np.full(len(starts), np.nan))
            if pose is not None and len(starts):
                sizes = ops.measure_gestures(pose.values[0, place], label, starts, stops, fps=fps)
            columns = starts / fps, stops / fps, *(sizes[name] for name in MEASURES)
            events += [(session, spouse, label, *row) for row in zip(*columns, strict=True)]
            minutes = np.count_nonzero(scope & ~np.isnan(own)) / fps / 60
            rates.append((session, spouse, label, len(starts), minutes))
    return sorted(events, key=lambda row: row[3]), rates
