"""What any coding file holds: tiers of annotations, on a clock that its media share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hmstore.schema import Array

#: Times are kept to the microsecond, so that a sum of two reads as it would be typed.
DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Annotations:
    """Texts, with their starts and ends in seconds. An instant ends where it starts."""

    texts: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, rows: Sequence[tuple[str, float, float]]) -> Self:
        return cls(
            *(np.array([row[n] for row in rows], kind) for n, kind in enumerate([object, float, float]))
        )

    @classmethod
    def joined(cls, parts: Iterable["Annotations"]) -> Self:
        columns = [(part.texts, part.starts, part.ends) for part in [Annotations.of([]), *parts]]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def moved(self, seconds: float) -> Self:
        return type(self)(
            self.texts, *((times + seconds).round(DECIMALS) for times in (self.starts, self.ends))
        )

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.texts[chosen], self.starts[chosen], self.ends[chosen])

    def __iter__(self) -> Iterator[tuple[str, float, float]]:
        return zip(self.texts.tolist(), self.starts.tolist(), self.ends.tolist(), strict=True)


class Medium(NamedTuple):
    """A video or a sound that was coded."""

    path: str
    #: Its own time when the coding's clock shows 0.
    origin: float = 0.0
    #: Whether it was played after another, on the same clock.
    is_sequel: bool = False


@dataclass(eq=False)
class Tier:
    """A tier of ELAN's or Praat's, a column of Datavyu's, a subject of BORIS's or a speaker."""

    name: str
    annotations: Annotations
    #: Whom the file says that it is about.
    participant: str = ""
    parent: "Tier | None" = None
    #: Why some of its coding is missing, and what else whoever reads it should know.
    fault: str = ""
    note: str = ""
    #: Whether it is one person's share of a tier that holds several people.
    is_share: bool = False
    #: Whether it is one behaviour that has no subject, so that its name says nothing of a person.
    is_behavior: bool = False
    #: If hmstore exported it, the label that it is for, and whether its events were detected.
    exported_as: str = ""
    is_detected: bool = False
    #: The coded events that it was exported with, and that have been changed or deleted since.
    struck: Annotations | None = None

    @property
    def person(self) -> str:
        """Its participant. Exports may lack that, and a parent too, but by ELAN's custom it follows an @."""
        return self.participant or ("" if self.parent else self.name.partition("@")[2])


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
    #: Whether its times are taken for milliseconds only because they are whole numbers.
    may_be_seconds: bool = False
    #: Columns that a user seems to have added to a tool's table. They are read only if a catalog names them.
    asides: list[Tier] = field(default_factory=list)


def numbered(*columns: Array) -> Array:
    """A number for each row. Rows that are alike share theirs, and the first of a kind gets the next."""
    codes: Array = np.zeros(len(columns[0]), int)
    for column in columns:
        own, values = pd.factorize(column)
        if codes.any() or column.dtype != object:  # NaN has got -1.
            own = pd.factorize(codes * (len(values) + 1) + own + 1)[0]
        codes = own
    return codes


def groups(*columns: Array) -> Iterator[tuple[list[str], Array]]:
    """Each combination of some columns' texts with the places of its rows, in the order of their first."""
    codes = numbered(*columns)
    counts = np.bincount(codes)
    # NumPy sorts small integers in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
    for places in np.split(order, counts.cumsum()[:-1]) if len(codes) else []:
        yield [column[places[0]] for column in columns], places


def repeated(text: str, count: int) -> Array:
    """`np.full` would make a new string for each row."""
    return np.array([text], object).repeat(count)


def tiers_of(
    files: Array, tiers: Array, participants: Array, annotations: Annotations
) -> list[tuple[str, Tier]]:
    """Sort annotations into tiers, each with the name of its observation."""
    return [
        (file, Tier(tier, annotations[places], participant))
        for (file, tier, participant), places in groups(files, tiers, participants)
    ]


def observations(
    tiers: Iterable[tuple[str, Tier]], asides: Iterable[tuple[str, Tier]] = ()
) -> list[Observation]:
    """Gather tiers by their observation's name. With none, there is one empty observation.

    A tier that is named as another's person, as `MA1` is beside `words@MA1`, is that person's too.
    """
    named: dict[str, Observation] = {}
    for name, tier in tiers:
        named.setdefault(name, Observation(name, [])).tiers.append(tier)
    for name, tier in asides:
        named.setdefault(name, Observation(name, [])).asides.append(tier)
    for observation in named.values():
        counts = Counter(tier.name for tier in observation.tiers)
        people = {tier.person for tier in observation.tiers}
        for tier in observation.tiers:
            tier.is_share = counts[tier.name] > 1
            if not tier.participant and tier.name in people:
                tier.participant = tier.name
    return list(named.values()) or [Observation("", [])]
