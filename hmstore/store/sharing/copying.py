"""Copy a view's sessions into a draft, with their variables, events and models."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.store.commits import dimensions, intervals, reviews, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.queries import batches
from hmstore.store.queries.view import View
from hmstore.store.storage import fingerprints, layout, marks, models, swaps
from hmstore.store.storage.snapshot import Snapshot


def carry(draft: Draft, view: View, sessions: Sequence[str], names: list[str]) -> Array:
    """Add a view's sessions under these names, with their marks still to be lifted. Return their rows.

    A session of which the view leaves out people or time is no longer what its catalog made, so it comes
    without its origin and its owners, and with its swaps applied for good.
    """
    source, rows = view.snapshot, draft.add_sessions(list(sessions))
    whole = np.array([not view.events and not absent for absent in _left_out(view)], bool)
    shown = dict(zip(rows.tolist(), _shown_reviews(view, whole), strict=True))
    for path in (layout.ORIGIN, layout.OWNERS):
        draft.set_cells(path, rows[whole], source.cells(path, view.rows[whole]))
    applied = [row for row in view.rows[~whole].tolist() if swaps.of_row(source, row).marks]
    unmasked = marks.AsTracked.of(source, swapped=applied)
    _copy_into(draft, replace(view, snapshot=unmasked, events_from=source), rows, names, shown)
    return rows


def copy_models(draft: Draft, source: Snapshot, names: list[str]) -> None:
    for name in source.layout.models:
        if name not in draft.layout.models and (name in names or name not in source.layout.variables):
            draft.set_model(name, models.read_text(source, name))


def compatible(view: View, draft: Draft) -> list[str]:
    """The view's variables that may join the draft's: all but results that it derives in another way."""
    return [name for name in view.readable() if _agree(view.spec(name), draft.layout.variables.get(name))]


def _left_out(view: View) -> list[set[str]]:
    """For each session, those of its people whom the view does not show."""
    casts = zip(view.snapshot.records(layout.PEOPLE, view.rows), view.present, strict=True)
    return [set(cast or []) - set(compress(view.spouses, present)) for cast, present in casts]


def _shown(view: View) -> list[set[str]]:
    """For each session, whom its events and marks may name."""
    return [{"", *view.spouses} - absent for absent in _left_out(view)]


def _shown_events(view: View) -> list[list[layout.Interval]]:
    listed = zip(view.snapshot.records(layout.EVENTS, view.rows), _shown(view), strict=True)
    return [[event for event in held or [] if event[0] in roles] for held, roles in listed]


def _shown_reviews(view: View, whole: Array) -> list[marks.Review]:
    held = zip(marks.read(view.snapshot, view.rows), _shown(view), whole, strict=True)
    return [_shown_review(review, roles, with_swaps=is_whole) for review, roles, is_whole in held]


def _shown_review(review: marks.Review, roles: set[str], *, with_swaps: bool) -> marks.Review:
    def is_shown(entry: dict[str, Any]) -> bool:
        is_applied = entry.get("kind") == marks.MarkKind.SWAPPED and not with_swaps
        return not is_applied and {entry.get("spouse", ""), entry.get("other", "")} <= roles

    shown = [mark for mark in review.marks if is_shown(mark.record())]
    return marks.Review(shown, list(filter(is_shown, review.log)))


def _copy_into(
    draft: Draft, view: View, rows: Array, names: list[str], shown: dict[int, marks.Review]
) -> None:
    plan = draft.layout
    draft.set_cells(layout.N_FRAMES, rows, view.n_frames)
    draft.add_roles(view.spouses)
    draft.set_people(rows, [sorted(compress(view.spouses, present)) for present in view.present])
    plan.frames = int(draft.cells(layout.N_FRAMES).max(initial=0))
    intervals.put_events(draft, dict(zip(rows.tolist(), _shown_events(view), strict=True)))
    names = [name for name in names if _suits_roles(view, name, plan)]
    of_events = [name for name in names if "events" in view.snapshot.layout.ancestors([name])]
    _copy_variables(draft, view, rows, [name for name in names if name not in of_events])
    # The labels that the marks add depend on the detectors, and those of results per event on the marks.
    reviews.write(draft, shown)
    names = [name for name in names if _suits_events(view, name, plan)]
    _copy_variables(draft, view, rows, [name for name in names if name in of_events])
    for name in names:
        if view.spec(name).recipe and plan.ancestors([name]) <= {*names, "events", layout.N_FRAMES}:
            draft.keep_current(name, rows)


def _copy_variables(draft: Draft, view: View, rows: Array, names: list[str]) -> None:
    for name in names:
        spec, array = view.spec(name), _array(view, name, draft.layout, lazy=True)
        if spec.column:
            writing.write_column(draft, name, rows, array, replace=True)
        else:
            dimensions.declare(draft.layout, name, array, spec.dtype, spec.recipe)
            draft.declare()
            _copy_variable(draft, view, name, rows)


def _suits_events(view: View, name: str, plan: layout.Layout) -> bool:
    """Only a user's function knows what it gives for an event label that it has not met."""
    theirs, recipe = view.snapshot.layout, view.spec(name).recipe
    if recipe is None or not intervals.is_per_event(theirs, name):
        return True
    has_met_all = set(plan.event_labels) <= set(theirs.event_labels)
    return bool(plan.event_labels) and (recipe["built_in"] or has_met_all)


def _suits_roles(view: View, name: str, plan: layout.Layout) -> bool:
    """A result about the people together, such as who leads, goes by who is first."""
    spec, shared = view.spec(name), set(view.spouses) & set(plan.roles)
    ours, theirs = ([role for role in roles if role in shared] for roles in (plan.roles, view.spouses))
    return spec.recipe is None or "spouse" in spec.dims or ours == theirs


def _array(view: View, name: str, plan: layout.Layout, *, lazy: bool) -> xr.DataArray:
    array = view.array(name, lazy=lazy)
    if intervals.is_per_event(view.snapshot.layout, name):
        return array.reindex(event=plan.event_labels, fill_value=schema.missing(array.dtype))
    return array


def _agree(theirs: layout.Stored, ours: layout.Stored | None) -> bool:
    """Whether the values may join ours. Measured data under a name that is derived here cannot be dropped."""
    if ours is None or (theirs.recipe is None and ours.recipe is None):
        return True
    if theirs.recipe is None:
        raise InputError(
            "The other store measures a variable that this one derives. Drop ours, and merge again."
        )
    return ours.recipe is not None and ours.recipe["digest"] == theirs.recipe["digest"]


def _copy_variable(draft: Draft, view: View, name: str, rows: Array) -> None:
    dims = view.spec(name).dims
    for batch in batches.plan(view, [name]):
        part = view.take(batch)
        values = list(dimensions.values(draft.layout, name, _array(part, name, draft.layout, lazy=False))[0])
        if along := view.snapshot.layout.time_dim(dims):
            axis = dims.index(along)
            lengths = [len(box[axis + 1]) for box in part.snapshot.written(name, part.rows)]
            values = dimensions.trimmed(values, axis, lengths)
        draft.set_rows(name, rows[batch], values, fingerprints.current(part.snapshot, name, part.rows))
