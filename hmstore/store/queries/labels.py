"""Which events a label stands for: those that were coded, or those that a variable holds."""

from collections.abc import Iterable
from dataclasses import dataclass

from hmstore import phrases, schema
from hmstore.errors import InputError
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
    return [EventKind(label, name) for name in plan.variables for label in detected_labels(plan, name)]


def detected_labels(plan: layout.Layout, name: str) -> list[str]:
    """The labels of the events that a variable holds, if it holds any."""
    spec = plan.variables[name]
    dims = list(map(plan.public_name, spec.dims))
    # Only floats can say where nothing is known. What is measured during gestures has their dimensions too.
    if not spec.dtype.startswith("float") or spec.attrs.get("units", "1") != "1":
        return []
    meaning = spec.attrs.get("long_name")
    is_gestures = meaning == schema.GESTURES.meaning or name == schema.GESTURES.name
    if is_gestures and dims == ["spouse", "frame", "gesture"]:
        return [str(label) for label in plan.dims[spec.dims[-1]].labels]
    return ["blink"] if meaning == schema.BLINKS.meaning and dims == ["spouse", "frame"] else []


def resolve(plan: layout.Layout, names: Iterable[object]) -> tuple[EventKind, ...]:
    """A bare label is of coded events if there are any, and `variable.label` always of detected ones."""
    found = detected(plan)
    return tuple(dict.fromkeys(_resolved(str(name), plan.event_labels, found) for name in names))


def _resolved(name: str, coded: list[str], found: list[EventKind]) -> EventKind:
    named = [kind for kind in found if str(kind) == name]
    if not named and name in coded:
        return EventKind(name)
    named = named or [kind for kind in found if kind.label == name]
    if len(named) > 1:
        choices = phrases.joined((f'"{kind}"' for kind in named), "or")
        raise InputError(f"{name!r} is detected in {len(named)} variables. Say which: {choices}.")
    if not named:
        raise layout.unknown("event", name, [*coded, *found])
    return named[0]
