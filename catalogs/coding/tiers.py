"""What any coding file holds: tiers of annotations, on a clock that its media share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

#: A text, with its start and end in seconds. An instant ends where it starts.
Annotation = tuple[str, float, float]


class Medium(NamedTuple):
    """A video or a sound that was coded."""

    path: str
    #: Its own time when the coding's clock shows 0.
    origin: float = 0.0


@dataclass
class Tier:
    """A tier of ELAN's or Praat's, a column of Datavyu's, a subject of BORIS's or a speaker."""

    name: str
    annotations: list[Annotation]
    #: Whom the file says that it is about.
    participant: str = ""
    parent: "Tier | None" = None
    #: Whether it is one behaviour that has no subject, so that its name says nothing of a person.
    is_behavior: bool = False


@dataclass
class Observation:
    """The coding of one recording. A file may hold several, each with a name."""

    name: str
    tiers: list[Tier]
    media: list[Medium] = field(default_factory=list)
    #: Why it cannot be used, though the file's other observations may be.
    fault: str = ""
    #: Whether the format leaves the unit of time to whoever typed it.
    is_typed: bool = False


def observations(rows: Iterable[tuple[str, str, str, Annotation]]) -> list[Observation]:
    """Gather rows of observation, tier, participant and annotation. With none, one observation is empty."""
    found: dict[tuple[str, str, str], list[Annotation]] = {}
    for observation, tier, participant, annotation in rows:
        found.setdefault((observation, tier, participant), []).append(annotation)
    named: dict[str, Observation] = {}
    for (name, tier, participant), annotations in found.items():
        named.setdefault(name, Observation(name, [])).tiers.append(Tier(tier, annotations, participant))
    return list(named.values()) or [Observation("", [])]
