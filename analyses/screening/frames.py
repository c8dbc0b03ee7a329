"""The signals to judge tracking by, and the frames in which they are present or excluded."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array
from hmstore.store import Store, in_intervals, lasting


def signals(store: Store) -> list[str]:
    """The measures of movement to judge by, the preferred first."""
    names = [name for name in schema.MOVEMENT if name in store]
    if not names:
        others = set(store.variables) - {"ratings", "box", "confidence", "events"}
        others -= set(store.provenance()["variable"])
        timed = (*schema.PERSON, "frame")
        names = [name for name in store.variables if name in others and store[name].dims[:3] == timed][:1]
    if not (names and store.sessions):
        raise NotEnoughDataError("The store holds no tracked session yet. Ingest some recordings first.")
    return names


def recorded(store: Store) -> Store:
    """Without the sessions that have no frame, such as those that so far have only scores."""
    return store.select(n_frames=lambda frames: frames > 0)


def exclusions(store: Store) -> dict[str, list[tuple[str, float, float]]]:
    """Each session's exclusions as (spouse, start, end)."""
    return _by_session(store.exclusions)


def seams(store: Store) -> dict[str, list[tuple[str, float, float]]]:
    """Likewise, the frame at each edge of a swap, which the store leaves missing on purpose."""
    listed: dict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for swap in store.marks().query("kind == 'swapped'").itertuples():
        edges = [edge for edge in (swap.start, swap.end) if edge > 0]
        people = swap.spouse, swap.other
        listed[swap.session] += [(who, e, e + 1 / store.fps) for who in people for e in edges]
    return dict(listed)


def selected_times(store: Store) -> dict[str, list[tuple[str, float, float]]] | None:
    """Each session's stretches in the selected events, likewise; None if no events are selected."""
    return _by_session(store.selected_times()) if store.during else None


def coded_events(store: Store) -> dict[str, dict[str, list[Any]]]:
    """By session and label, the events as (spouse, start, end), in which an instant lasts for its frame."""
    listed: dict[str, dict[str, list[Any]]] = {}
    table = store.events.fillna({"end": np.inf}).sort_values("label", kind="stable")
    for *event, session, label in lasting(
        table[["spouse", "start", "end", "session", "label"]].to_numpy(), store.fps
    ):
        listed.setdefault(session, {}).setdefault(label, []).append(event)
    return listed


def _by_session(intervals: pd.DataFrame) -> dict[str, list[tuple[str, float, float]]]:
    listed: dict[str, list[tuple[str, float, float]]] = {}
    for row in intervals.fillna({"end": np.inf}).itertuples():
        listed.setdefault(row.session, []).append((row.spouse, row.start, row.end))
    return listed


def frame_counts(store: Store) -> pd.DataFrame:
    """Each person's `frames` within any selected events, and how many of them are `kept`: not excluded."""
    frames, rejected = store.people()["n_frames"], exclusions(store)
    counts, fps, during = np.column_stack([frames, frames]), store.fps, selected_times(store)
    for n, ((session, spouse), length) in enumerate(frames.items()):
        if during is not None or session in rejected:
            scope = np.ones(length, bool)
            if during is not None:
                scope = in_intervals(during.get(session, []), spouse, length, fps)
            excluded = in_intervals(rejected.get(session, []), spouse, length, fps)
            counts[n] = scope.sum(), (scope & ~excluded).sum()
    return pd.DataFrame(counts, frames.index, ["frames", "kept"])


def present(values: Array) -> Array:
    """The frames of a (frame, channel) signal in which some channel has a value."""
    return np.asarray(~np.isnan(values) @ np.ones(values.shape[1], bool))


def by_person(arrays: Sequence[xr.DataArray]) -> dict[str, dict[str, Array]]:
    """One session's arrays as each person's signals."""
    return {
        spouse: {str(array.name): array.values[0, n].reshape(array.sizes["frame"], -1) for array in arrays}
        for n, spouse in enumerate(arrays[0].indexes["spouse"])
    }
