"""Which events a label stands for: those that were coded, or those that a variable holds."""

from collections.abc import Iterable
from dataclasses import dataclass

from hmstore import phrases
from hmstore.errors import InputError
from hmstore.store.storage import layout

#: The `source` of the events that people have coded.
CODED = "coded"


@dataclass(frozen=True)
class EventKind:
    label: str
    #: The variable whose runs of 1 the events are; None if they are coded.
    variable: str | None = None
    #: Whether the coded ones include the detections that were confirmed for people whom nobody has coded.
    with_spot_checks: bool = False

    def __str__(self) -> str:
        holder = "events" if self.with_spot_checks else self.variable
        return f"{holder}.{self.label}" if holder else self.label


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


def coded(plan: layout.Layout) -> list[str]:
    """The labels that stand for coded events. A detector's label does not by a review alone."""
    checked = plan.detectable_labels().intersection(plan.review_labels) if plan.review_labels else set()
    return [label for label in plan.event_labels if label not in checked]


def resolve(plan: layout.Layout, names: Iterable[object]) -> tuple[EventKind, ...]:
    """A bare label is of coded events if a lab has any, and `variable.label` always of that variable's."""
    found, known = detected(plan), coded(plan)
    return tuple(dict.fromkeys(_resolved(str(name), plan, known, found) for name in names))


def _resolved(name: str, plan: layout.Layout, known: list[str], found: list[EventKind]) -> EventKind:
    named = [kind for kind in found if str(kind) == name]
    if not named and name in known:
        return EventKind(name)
    named = named or [kind for kind in found if kind.label == name]
    if len(named) > 1:
        choices = phrases.joined((f'"{kind}"' for kind in named), "or")
        raise InputError(f"{name!r} is detected in {len(named)} variables. Say which: {choices}.")
    if named:
        return named[0]
    if name in plan.event_labels:
        raise InputError(
            f"Only a review has marked {name!r}, which corrects the detected events, and those are not "
            f'stored. Run hm.derive(store), or name "events.{name}" for the marked ones alone.'
        )
    if (label := name.removeprefix("events.")) in plan.event_labels:
        return EventKind(label, with_spot_checks=True)
    raise layout.unknown("event", name, [*known, *found])
