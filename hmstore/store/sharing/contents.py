"""Choose the variables, columns, labels and events that an export holds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import xarray as xr

from hmstore import phrases, privacy, schema
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.store.commits.writing import present_in
from hmstore.store.queries import batches
from hmstore.store.queries.view import View
from hmstore.store.sharing import people
from hmstore.store.sharing.omissions import Omissions
from hmstore.store.sharing.people import Participants
from hmstore.store.storage import fingerprints, layout, verdicts

_ASK = "To include one, choose the columns with --columns (`columns=`)."
_OF_OTHERS = "the names of sessions that are left out"


@dataclass(frozen=True, eq=False)
class SharedView(View):
    """A view that can read only what is to be shared."""

    shared: tuple[str, ...] = ()
    #: For a variable, the store's rows in which it reads as missing.
    withheld: dict[str, Array] = field(default_factory=dict)
    #: For a dimension, the labels that it goes without.
    dropped: dict[str, set[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [name for name in super().names if name in (*self.shared, layout.N_FRAMES)]

    def read(self, name: str, box: Sequence[range]) -> Array:
        # A role that a session never had is hidden too, and that must not blank what its people share.
        whole = self if "spouse" in self.spec(name).dims else replace(self, hidden=None)
        values = View.read(whole, name, box)
        if name in self.withheld:
            values[np.isin(self.rows, self.withheld[name])] = schema.missing(values.dtype)
        return values

    def array(self, name: str, *, lazy: bool = True, stored_dims: bool = False) -> xr.DataArray:
        array = super().array(name, lazy=lazy, stored_dims=stored_dims)
        dims = [dim for dim in self.dropped if dim in array.dims]
        return array.isel({dim: ~array.get_index(dim).isin(self.dropped[dim]) for dim in dims})


def choose(
    who: Participants,
    names: list[str],
    *,
    named: Sequence[str],
    columns: Sequence[str] | None,
    events: bool,
    omitted: Omissions,
) -> SharedView:
    """These variables and the `columns`, by default all that hold labels or numbers, and perhaps the
    `events`. What the user has `named`, or has given as a column, is shared whatever its text looks like."""
    view = who.view
    asked = {*named, *(columns or [])}
    names = list(dict.fromkeys([*chosen_columns(view, columns), *names]))
    shared = SharedView(**{each.name: getattr(view, each.name) for each in fields(view)}, shared=tuple(names))
    if not who.are_all:
        shared = replace(shared, withheld=_withheld(who, names, asked, omitted))
        names = [name for name in names if name in asked or _has_values(shared, name)]
    dropped = _dropped_labels(who, names)
    by_event = any("event" in map(view.snapshot.layout.public_name, view.spec(name).dims) for name in names)
    if (events or by_event) and "events" not in (columns or []):
        dropped["event"] |= _private_events(who, omitted)
    shared = replace(shared, dropped=dict(dropped))
    others = privacy.naming(who.other_sessions)
    for name in [name for name in names if name not in asked and name != "events"]:
        if reason := _private_content(shared, name, others):
            omitted.add(f"they hold {reason}", f"`{name}`", advice=_ASK)
            names.remove(name)
    return replace(shared, shared=tuple(names))


def chosen_columns(view: View, chosen: Sequence[str] | None) -> list[str]:
    stored = [name for name, spec in view.snapshot.layout.variables.items() if spec.column]
    if chosen is None:
        return stored
    for name in chosen:
        if name in view.names and name not in (*stored, "events", layout.N_FRAMES):
            raise InputError(f"`{name}` is no column. Name it with --variables (`variables=`).")
        if name not in (*view.names, *schema.PERSON):
            raise layout.unknown("column", name, stored)
    # Without its version, a tracker would pass for its first.
    implied = [schema.TRACKER_VERSION.name] if schema.SOURCE.name in chosen else []
    return [name for name in stored if name in (*chosen, *implied)]


def _withheld(who: Participants, names: list[str], asked: set[str], omitted: Omissions) -> dict[str, Array]:
    """The rows in which variables may tell of a person who is left out, though not under their role."""
    view, found = who.view, {}
    for name in names:
        spec, advice = view.spec(name), ""
        if spec.column or name == layout.N_FRAMES:
            about = [] if spec.dims or name in schema.VARIABLES else privacy.words(name)
            roles = [role.casefold() in about for role in view.everyone]
            rows = view.rows[who.left_out[:, roles].any(axis=1)]
        elif _is_of_several(view, name):
            rows = view.rows[who.left_out.any(axis=1)]
        elif name not in asked and any(not recipe["built_in"] for recipe in _recipes(view, name)):
            rows = view.rows[who.left_out.any(axis=1)]
            advice = "If a function of yours takes each person alone, name its result with --variables."
        else:
            continue
        if len(rows):
            found[name] = rows
            omitted.add(
                "they may tell of a person who is left out", f"`{name}` in such sessions", advice=advice
            )
    return found


def _recipes(view: View, name: str) -> list[dict[str, Any]]:
    plan = view.snapshot.layout
    return [
        spec.recipe
        for other, spec in plan.variables.items()
        if spec.recipe and other in plan.ancestors([name])
    ]


def _is_of_several(view: View, name: str) -> bool:
    """Whether a variable, or one that it comes from, belongs to a session's people together."""
    plan = view.snapshot.layout
    specs = [plan.variables[other] for other in plan.ancestors([name]) if other in plan.variables]
    return any(not spec.column and ("spouse" not in spec.dims or _mixes_people(spec.attrs)) for spec in specs)


def _mixes_people(attrs: dict[str, Any]) -> bool:
    """Whether an operator made each person's values with those of the others."""
    steps = str(attrs.get("history", ""))
    return attrs.get("long_name") == schema.TRANSITIONS.meaning or "remove_outliers(" in steps


def _has_values(view: SharedView, name: str) -> bool:
    if name not in view.snapshot.layout.variables:
        return True
    if not view.spec(name).column:
        view = view.take(np.flatnonzero(fingerprints.stored(view.snapshot, name, view.rows)))
        # False is a value too, though it also stands for a missing one.
        if view.spec(name).dtype == "bool":
            return not np.isin(view.rows, view.withheld.get(name, [])).all()
    parts = (view.take(batch) for batch in batches.plan(view, [name]))
    return any(present_in(part.values(name)).any() for part in parts)


def _dropped_labels(who: Participants, names: list[str]) -> dict[str, set[str]]:
    """The raters, codes, events and other labels that only those who are left out have."""
    view, plan = who.view, who.view.snapshot.layout
    dropped: dict[str, set[str]] = defaultdict(set)
    if who.are_all:
        return dropped
    labels: dict[str, set[str]] = defaultdict(set)
    for dim in {dim for name in names for dim in view.spec(name).dims if dim in plan.dims}:
        labels[plan.public_name(dim)] |= {label for label in plan.dims[dim].labels if isinstance(label, str)}
    for dim in labels.keys() - {"spouse", *schema.LABELS}:
        along = [name for name, spec in plan.variables.items() if dim in map(plan.public_name, spec.dims)]
        # A sum gives 0 where nothing was measured, so derived variables tell only if no other does.
        measured = [name for name in along if not plan.variables[name].recipe]
        given = {label for name in measured for label in view.array(name)[dim].values.tolist()}
        dropped[dim] = people.unused_labels(view, measured, dim, labels[dim] & given)
        derived = [name for name in along if name in names and name not in measured]
        dropped[dim] |= people.unused_labels(view, derived, dim, labels[dim] - given)
        if dim not in layout.OPEN_DIMS:
            dropped[dim] |= labels[dim] & {*who.other_sessions, *who.other_roles}
    happened = {event[3] for listed in people.events(view) for event in listed}
    dropped["event"] = (dropped["event"] | set(plan.event_labels)) - happened
    return dropped


def _private_events(who: Participants, omitted: Omissions) -> set[str]:
    """A label counts as repeated, and so as no free text, by all the store's events."""
    everyones = [event[3] for listed in verdicts.events(who.view.snapshot) for event in listed]
    shared = [event[3] for listed in people.events(who.view) for event in listed]
    others = privacy.naming(who.other_sessions)
    reasons = {label: _OF_OTHERS for label in set(shared) if others.search(label)}
    reasons |= privacy.private_texts(everyones)
    if found := [reasons[label] for label in shared if label in reasons]:
        omitted.add(
            f"their labels hold {phrases.joined(sorted(set(found)))}",
            f"{len(found):,} of the `events`",
            advice="To include them, name `events` with --columns (`columns=`).",
        )
    return set(reasons)


def _private_content(view: SharedView, name: str, others: re.Pattern[str]) -> str | None:
    """What a variable holds that is not shared unasked, if anything."""
    spec, array = view.spec(name), view.array(name)
    labels = [label for dim in array.dims if dim not in schema.PERSON for label in array.get_index(dim)]
    if any(isinstance(label, str) and privacy.holds_path(label) for label in labels):
        return privacy.PATHS
    if spec.dtype != "object":
        return None
    texts = set(array.values.ravel().tolist()) - {""}
    private = privacy.private_texts((view.snapshot.cells(name) if spec.column else array.values).ravel())
    reasons = {private[text] for text in texts & private.keys()}
    if privacy.PATHS in reasons:
        return privacy.PATHS
    if schema.declared_as(name, spec.attrs):  # Analyses need `group`, however it is worded.
        return None
    if any(map(others.search, texts)):
        return _OF_OTHERS
    return privacy.FREE_TEXT if reasons else privacy.private_name(name)
