"""Which events a label stands for: those that were coded, or those that a variable holds."""

from collections.abc import Iterable
from dataclasses import dataclass

from hmstore import phrases
from hmstore.errors import InputError, UnknownNameError
from hmstore.store.storage import layout

#: The `source` of the events that people have coded.
CODED = "coded"


@dataclass(frozen=True)
class EventKind:
    label: str
    #: The variable whose runs of 1 the events are; None if they are coded.
    variable: str | None = None

    def __str__(self) -> str:
        return f"{self.variable}.{self.label}" if self.variable else self.label


@dataclass(frozen=True)
class During:
    """One `select(event=...)`: the frames in any of these events."""

    kinds: tuple[EventKind, ...]
    #: Whose events count for everyone. If nobody is named, each person goes by their own.
    by: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        whose = f" by {phrases.joined(self.by, 'or')}" if self.by else ""
        return tuple(f"{kind}{whose}" for kind in self.kinds)


def detected(plan: layout.Layout) -> list[EventKind]:
    return [EventKind(label, name) for name in plan.variables for label in plan.detected_labels(name)]


def resolve(plan: layout.Layout, names: Iterable[object]) -> tuple[EventKind, ...]:
    """A bare label is of coded events if a lab has any, and `variable.label` always of that variable's."""
    found = detected(plan)
    return tuple(dict.fromkeys(_resolved(str(name), plan, found) for name in names))


def _resolved(name: str, plan: layout.Layout, found: list[EventKind]) -> EventKind:
    named = [kind for kind in found if str(kind) == name]
    if not named and name in plan.event_labels:
        return EventKind(name)
    named = named or [kind for kind in found if kind.label == name]
    if len(named) > 1:
        choices = phrases.joined((f'"{kind}"' for kind in named), "or")
        raise InputError(f"{name!r} is detected in {len(named)} variables. Say which: {choices}.")
    if named:
        return named[0]
    if name in plan.detectable_labels():
        raise UnknownNameError(f"The store has no event {name!r}. To detect it, run hm.derive(store).")
    raise layout.unknown("event", name, [*plan.event_labels, *found])
