"""Who has some events, and what to say of a selection that is empty because they are other people's."""

import warnings
from collections.abc import Sequence

import numpy as np

from hmstore import phrases
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array
from hmstore.store.queries import coded
from hmstore.store.queries.labels import EventKind
from hmstore.store.queries.view import View


def having(view: View, kinds: Sequence[EventKind]) -> Array:
    """(row, every spouse): who has one of these events."""
    detected = [kind for kind in kinds if kind.variable]
    found = np.zeros((len(view.rows), len(view.everyone)), bool)
    for n, listed in enumerate(coded.events(view.snapshot, view.rows, kinds)):
        whose = {event[0] for event in listed}
        found[n] = [not whose.isdisjoint(["", spouse]) for spouse in view.everyone]
        if detected:
            found[n] |= view.in_events(n, detected, view.n_frames[n]).any(axis=1)
    return found


def roles_having(view: View, kinds: Sequence[EventKind]) -> list[str]:
    """The roles that have one of these events in some session of the view."""
    found = having(view, kinds)
    return [role for place, role in enumerate(view.everyone) if found[:, place].any()]


def check_roles(view: View, kinds: Sequence[EventKind], roles: list[str]) -> None:
    """Refuse coded events that, in the whole store, only other roles have."""
    if not any(kind.variable for kind in kinds):
        owners = roles_having(View.of(view.snapshot), kinds)
        if owners and set(owners).isdisjoint(roles):
            raise NotEnoughDataError(_of_others(kinds, roles, owners))


def check_selected(view: View) -> None:
    """Say so if nobody who is selected has the selected events. In a few sessions, that may be chance."""
    roles = [role for place, role in enumerate(view.spouses) if view.shown[:, place].any()]
    for during in view.events:
        if during.by or not roles or (having(view, during.kinds)[:, view.places] & view.shown).any():
            continue
        check_roles(view, during.kinds, roles)
        message = _of_others(during.kinds, ["the selected people"], roles_having(view, during.kinds))
        warnings.warn(f"Nothing is selected. {message}", stacklevel=5)


def _of_others(kinds: Sequence[EventKind], asked: list[str], owners: list[str]) -> str:
    events = phrases.joined((f'"{kind}"' for kind in kinds), "or")
    return (
        f"The events {events} are those of {phrases.joined(owners)}, not of {phrases.joined(asked, 'or')}. "
        f'To select anyone during them, give by="{owners[0]}" with the event (--where by={owners[0]}).'
    )
