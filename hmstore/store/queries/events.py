"""Coded and detected events alike, as tables and as masks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.store.queries import batches, coded, labels
from hmstore.store.queries.labels import CODED, EventKind
from hmstore.store.queries.selection import kept_frames
from hmstore.store.queries.view import View, first_frame
from hmstore.store.storage import layout, verdicts

COLUMNS = [*schema.PERSON, "label", "start", "end", "source"]

_Row = tuple[str, str, str, float, float | None, str]


def every_kind(view: View) -> list[EventKind]:
    plan = view.snapshot.layout
    return [*map(EventKind, plan.event_labels), *labels.detected(plan)]


def intervals(view: View, kinds: Sequence[EventKind]) -> pd.DataFrame:
    """The selected people's events. Within selected events, those that start there, each one whole."""
    rows = _coded(view, kinds)
    for name in dict.fromkeys(kind.variable for kind in kinds if kind.variable):
        task = partial(_detected, name=name, wanted={k.label for k in kinds if k.variable == name})
        rows += [row for listed in batches.by_batch(task, view, [name]) for row in listed]
    place = {session: n for n, session in enumerate(view.sessions)}
    rows.sort(key=lambda row: (place[row[0]], row[3]))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"start": float, "end": float})


def mask(view: View, kind: EventKind) -> xr.DataArray:
    """(session, spouse, frame): 1 in an event, 0 outside, and NaN where that is not known."""
    if kind.variable is None:
        return _coded_mask(view, kind).rename(str(kind))
    array = view.check(kind.variable).array(kind.variable)
    if "gesture" in array.dims:
        place = view.snapshot.layout.detected_labels(kind.variable).index(kind.label)
        array = array.isel(gesture=place, drop=True)
    return array.rename(str(kind))


def verdict_table(view: View) -> pd.DataFrame:
    """The verdicts that count, on the selected people's events. Their `source` is "coded" or "detected"."""
    snapshot, shown, rows = view.snapshot, view.shown, []
    for n, marks in enumerate(verdicts.read(snapshot, view.rows)):
        if not marks:
            continue
        (stored,) = snapshot.records(layout.EVENTS, view.rows[[n]])
        checks = set(verdicts.spot_checks(snapshot.layout, stored or [], marks))
        people = {"", *np.compress(shown[n], view.spouses).tolist()}
        for mark in [mark for mark in marks if mark.spouse in people]:
            source = "detected" if mark in checks else CODED
            rows.append((view.sessions[n], mark.spouse, mark.label, mark.start, mark.end, source, mark.kind))
    return pd.DataFrame(rows, columns=[*COLUMNS, "kind"]).astype({"start": float, "end": float})


def selected_times(view: View) -> pd.DataFrame:
    """Each person's stretches in the selected events; without any, their whole sessions."""
    fps, rows = view.snapshot.layout.fps, []
    for n, session in enumerate(view.sessions):
        for spouse, inside in zip(view.spouses, view.take([n]).during()[0], strict=True):
            rows += [(session, spouse, start, end) for start, end in (ops.runs(inside) / fps).tolist()]
    return pd.DataFrame(rows, columns=[*schema.PERSON, "start", "end"]).astype({"start": float, "end": float})


def _coded(view: View, kinds: Sequence[EventKind]) -> list[_Row]:
    rows: list[_Row] = []
    fps, shown = view.snapshot.layout.fps, view.shown
    for n, listed in enumerate(coded.events(view.snapshot, view.rows, kinds)):
        people = {"", *np.compress(shown[n], view.spouses).tolist()}
        chosen = [event for event in listed if event[0] in people]
        if view.events:
            inside = view.take([n]).during()[0] & shown[n, :, None]
            inside_of = {"": inside.any(axis=0), **dict(zip(view.spouses, inside, strict=True))}
            chosen = [event for event in chosen if inside_of[event[0]][first_frame(event, fps) :][:1].any()]
        session = view.sessions[n]
        rows += [(session, who, label, start, end, CODED) for who, start, end, label in chosen]
    return rows


def _detected(view: View, name: str, wanted: set[str]) -> list[list[_Row]]:
    fps, names = view.snapshot.layout.fps, view.snapshot.layout.detected_labels(name)
    values = replace(view, events=()).values(name)
    by_label = values.reshape(*values.shape[:3], len(names))
    inside = view.during()
    return [
        [
            (session, spouse, label, start / fps, stop / fps, name)
            for place, spouse in enumerate(view.spouses)
            for k, label in enumerate(names)
            if label in wanted
            for start, stop in zip(*ops.event_runs(by_label[n, place, :, k], fps), strict=True)
            if inside[n, place, start]
        ]
        for n, session in enumerate(view.sessions)
    ]


def _coded_mask(view: View, kind: EventKind) -> xr.DataArray:
    shape = len(view.rows), len(view.spouses), view.n_frames.max(initial=0)
    values, present = np.full(shape, np.nan, np.float32), view.present
    for n, row in enumerate(view.rows):
        is_coded = np.array(
            [coded.is_coded(view.snapshot, row, who, kind.label) for who in view.spouses], bool
        )
        if is_coded.any():
            one = view.take([n])
            inside = replace(one, events=(labels.During((kind,)),)).during()[0]
            known = kept_frames(one)[0] & present[n, :, None] & is_coded[:, None]
            values[n, :, : view.n_frames[n]] = np.where(known, inside, np.nan)
    frames = np.arange(shape[2])
    coords = {"session": view.sessions, "spouse": layout.labels(view.spouses), "frame": frames}
    time = schema.time_coordinate(frames / view.snapshot.layout.fps)
    return xr.DataArray(values, coords, list(coords), attrs=schema.EVENTS.attrs).assign_coords(time=time)
