"""Narrow a view by session, person, catalog column, coverage or event."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.schema import Array
from hmstore.store.queries import actors, batches, labels
from hmstore.store.queries.view import View
from hmstore.store.storage import fingerprints, layout

#: Each view's coverage by signal. A view never changes, and every analysis of a report asks for it.
_known: WeakKeyDictionary[View, dict[tuple[str, ...], Array]] = WeakKeyDictionary()


def select(view: View, criteria: dict[str, Any]) -> View:
    criteria = dict(criteria)
    # Without an event, `by` can only be a column's name.
    by = criteria.pop("by", None) if "event" in criteria else None
    if "by" in criteria and "by" not in view.names:
        raise InputError('`by` says whose events to select, as in select(event="joke", by="parent").')
    for name, wanted in criteria.items():
        if name == "session":
            view = view.take(np.flatnonzero(_matches(name, view.sessions.to_numpy(), wanted)))
        elif name == "spouse":
            chosen = _matches(name, layout.labels(view.spouses), wanted)
            view = replace(view, spouses=[s for s, keep in zip(view.spouses, chosen, strict=True) if keep])
        elif name == "event":
            view = _by_event(view, wanted, by)
        elif name == "min_coverage":
            view = _by_coverage(view, wanted)
        else:
            view = _by_column(view, name, wanted)
    if any(name == "event" or _is_of_people(view, name) for name in criteria):
        actors.check_selected(view)
    return view


def coverage(view: View, name: str | None) -> xr.DataArray:
    """(session, spouse): the share of frames in which a signal is present, within any selected events.

    Excluded frames do not count either way. Someone with no other frame has 0.
    """
    signals = [n for n in view.names if view.spec(n).dims[:2] == ["spouse", "frame"] and n != "events"]
    if name is None:
        raw = [n for n in signals if not view.spec(n).recipe and n not in ("ratings", "box", "confidence")]
        ranked = sorted(raw, key=lambda n: (n != "motion", n != "pose"))
        if not ranked:
            raise NotEnoughDataError("The store holds no per-frame signal yet. Ingest some recordings first.")
    elif name in signals:
        view, ranked = view.check(name), [name]
    else:
        raise layout.unknown("per-frame signal", name, signals)
    known = _known.setdefault(view, {})
    if tuple(ranked) not in known:
        known[tuple(ranked)] = _first_held(view, ranked)
    coords = {"session": view.sessions, "spouse": layout.labels(view.spouses)}
    return xr.DataArray(known[tuple(ranked)].copy(), coords, schema.PERSON, name="coverage")


def _first_held(view: View, ranked: list[str]) -> Array:
    """Each session goes by the first of the ranked signals that it has."""
    shares = np.zeros((len(view.rows), len(view.spouses)))
    left = np.ones(len(view.rows), dtype=bool)
    for signal in ranked:
        held = fingerprints.stored(view.snapshot, signal, view.rows) != 0
        chosen = np.flatnonzero(left & held)
        if len(chosen):
            shares[chosen] = batches.by_batch(partial(_shares, name=signal), view.take(chosen), [signal])
        left &= ~held
    return shares


def _shares(view: View, name: str) -> Array:
    signal = view.values(name)
    flat = signal.reshape(*signal.shape[:3], -1)
    present = flat != -1 if flat.dtype.kind == "i" else flat == flat  # Only NaN differs from itself.
    # A step per component is many times faster than any() over a short last axis.
    count = np.count_nonzero(reduce(np.logical_or, np.moveaxis(present, -1, 0)), axis=2)
    shares: Array = np.minimum(count / np.maximum(kept_frames(view).sum(axis=2), 1), 1)
    return shares


def kept_frames(view: View) -> Array:
    """(row, spouse, frame): the frames in the selected events that are not excluded."""
    kept, fps = view.during(), view.snapshot.layout.fps
    for n, exclusions in enumerate(view.snapshot.records(layout.EXCLUSIONS, view.rows)):
        for place, spouse in enumerate(view.spouses if exclusions else []):
            kept[n, place] &= ~in_intervals(exclusions, spouse, kept.shape[2], fps)
    return kept


def in_intervals(intervals: Iterable[Sequence[Any]], spouse: str, frames: int, fps: float) -> Array:
    """Which of a person's frames lie in some (spouse, start, end). A blank spouse is everyone."""
    time, inside = (np.arange(frames) + 1e-6) / fps, np.zeros(frames, bool)
    for who, start, end, *_ in intervals:
        if who in ("", spouse):
            inside[slice(*np.searchsorted(time, [start, np.inf if end is None else end]))] = True
    return inside


def _matches(name: str, values: Array, wanted: Any) -> Array:
    """Which values are the wanted one, are among the wanted ones, or pass a test."""
    if callable(wanted):
        return np.asarray(wanted(pd.Series(values.ravel())), dtype=bool).reshape(values.shape)
    listed = [str(value) if values.dtype == object else _number(value) for value in as_list(wanted)]
    known = dict.fromkeys(values.ravel().tolist())
    for value in listed:
        if value not in known:
            raise layout.unknown(name, value, [other for other in known if pd.notna(other) and other != ""])
    found: Array = pd.Series(values.ravel()).isin(listed).to_numpy().reshape(values.shape)
    return found


def as_list(wanted: Any) -> list[Any]:
    """One value, or several."""
    return list(
        np.ravel(np.array(list(wanted) if isinstance(wanted, set) else wanted, dtype=object)).tolist()
    )


def _number(value: Any) -> Any:
    """A value for a column of numbers, which the command line gives as text."""
    try:
        return float({"true": 1, "false": 0}.get(str(value).lower(), value))
    except ValueError:
        return value


def _by_column(view: View, name: str, wanted: Any) -> View:
    columns = [other for other in view.names if set(view.spec(other).dims) <= {"spouse"}]
    if name not in columns:
        raise layout.unknown("column", name, columns)
    chosen = _matches(name, view.check(name).values(name), wanted)
    return _by_person(view, chosen) if chosen.ndim == 2 else view.take(np.flatnonzero(chosen))


def _by_coverage(view: View, wanted: float | Mapping[str, float]) -> View:
    """Keep the people who have this share of the default signal, or of the signals behind these variables."""
    for share in wanted.values() if isinstance(wanted, Mapping) else [wanted]:
        if not (isinstance(share, numbers.Real) and 0 <= share <= 1):
            raise InputError(f"min_coverage is a share from 0 to 1, such as 0.8, not {share!r}.")
    if isinstance(wanted, Mapping):
        for name, share in wanted.items():
            # What does not come from a signal, such as a score, goes by the default one.
            signals: Sequence[str | None] = _sources(view, name)
            for signal in signals or [None]:
                view = _by_person(view, coverage(view, signal).values >= share)
        return view
    view = _by_person(view, coverage(view, None).values >= wanted)
    # Each signal is read for this, so the wide ones, such as landmarks, count only where they were summed up.
    names = [name for name in view.names if name in schema.MOVEMENT or view.spec(name).recipe]
    lacking = {}
    for name in names:
        lacking[name] = np.zeros((len(view.snapshot.names), len(view.everyone)), bool)
        for signal in _sources(view, name):
            short = (coverage(view, signal).values < wanted) & view.present
            lacking[name][np.ix_(view.rows, view.places)] |= short
        lacking[name] |= view.lacking.get(name, False)
    return replace(view, lacking=lacking)


def _sources(view: View, name: str) -> list[str]:
    """The measured per-frame signals that a variable is, or was derived from."""
    spec = view.spec(name)
    if spec.recipe:
        held = [given for given in spec.recipe["inputs"] if given in view.names and given != name]
        return [signal for given in held for signal in _sources(view, given)]
    return [name] if spec.dims[:2] == ["spouse", "frame"] and name != "events" else []


def _by_person(view: View, chosen: Array) -> View:
    """Hide the people who are not chosen, and drop the sessions that are left with nobody."""
    hidden = np.zeros((len(view.rows), len(view.everyone)), bool)
    if view.hidden is not None:
        hidden |= view.hidden
    hidden[:, view.places] |= ~chosen
    return replace(view, hidden=hidden).take(np.flatnonzero(~hidden[:, view.places].all(axis=1)))


def _by_event(view: View, wanted: Any, by: Any) -> View:
    plan, everyone = view.snapshot.layout, layout.labels(view.everyone)
    if callable(wanted):
        coded = layout.labels(plan.event_labels)
        wanted = coded[_matches("event", coded, wanted)]
    kinds = labels.resolve(plan, as_list(wanted))
    view.check(*{kind.variable for kind in kinds if kind.variable})
    whose = np.ones(len(everyone), bool) if by is None else _matches("spouse", everyone, by)
    if by is not None and not whose.any():
        raise InputError(f"`by` names nobody. Choose from {', '.join(everyone)}.")
    if by is not None:
        actors.check_roles(view, kinds, list(everyone[whose]))
    during = labels.During(kinds, () if by is None else tuple(everyone[whose]))
    held = actors.having(view, kinds)[:, whose].any(axis=1)
    return replace(view, events=(*view.events, during)).take(np.flatnonzero(held))


def _is_of_people(view: View, criterion: str) -> bool:
    return criterion == "spouse" or (criterion in view.names and view.spec(criterion).dims == ["spouse"])
