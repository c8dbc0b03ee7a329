"""A session's coded and detected events as they were before anyone's marks."""

from typing import Any

import xarray as xr

from hmstore import ops
from hmstore.errors import HmstoreError
from hmstore.privacy import holds_path
from hmstore.review import page
from hmstore.store import Store, recorded_operator

_COLUMNS = ["spouse", "label", "start", "end", "source"]


def events(store: Store, duration: float) -> list[dict[str, Any]]:
    """The events of a selection of one session, in order."""
    tracked = store.as_tracked()
    coded = tracked.events.assign(source="coded").fillna({"end": duration})
    found: list[dict[str, Any]] = coded[_COLUMNS].to_dict("records")
    recipes = {recipe.variable: recipe for recipe in store.provenance().itertuples()}
    for variable, labels in store.detected.items():
        try:
            found += _detected(store, variable, labels, recipes.get(variable))
        except HmstoreError:
            continue  # A user's own detector that is out of date must not hide the tracking.
    found = [event for event in found if not holds_path(event["label"])]
    return sorted(found, key=lambda event: event["start"])


def _detected(store: Store, variable: str, labels: list[str], recipe: Any) -> list[dict[str, Any]]:
    """The stored variable rests on masked and swapped input, so a detector of ours is run again."""
    tracked = store.as_tracked()
    if recipe is None:
        return _runs(tracked[variable], variable, labels, store.fps)
    if recipe.built_in and all(name in tracked for name in recipe.inputs):
        mask = tracked.compute(recorded_operator(store, recipe), *recipe.inputs, **recipe.parameters)
        return _runs(mask, variable, labels, store.fps)
    (name,) = store.sessions
    marks = page.marks(store, [name])[name]
    served = _runs(store[variable], variable, labels, store.fps)
    return [event | {"spouse": page.tracked_as(marks, event["spouse"], event["start"])} for event in served]


def _runs(mask: xr.DataArray, variable: str, labels: list[str], fps: float) -> list[dict[str, Any]]:
    values = mask.values[0].reshape(mask.sizes["spouse"], mask.sizes["frame"], len(labels))
    rows = [
        (spouse, label, start / fps, stop / fps, variable)
        for spouse, own in zip(mask.indexes["spouse"], values, strict=True)
        for label, marked in zip(labels, own.T, strict=True)
        for start, stop in zip(*ops.event_runs(marked, fps), strict=True)
    ]
    return [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
