"""What reviewers have said of a session, as it is stored."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Self

from hmstore.schema import Array
from hmstore.store.storage import layout
from hmstore.store.storage.snapshot import Rows, Snapshot


class MarkKind(StrEnum):
    #: An exclusion.
    REJECTED = "rejected"
    #: `spouse` and `other` have each other's face.
    SWAPPED = "swapped"
    #: An event is confirmed or added.
    EVENT = "event"
    #: A detected or coded event is deleted.
    NO_EVENT = "no event"
    REVIEWED = "reviewed"
    #: A motion type is called `label`. This alone is about no session.
    NAME = "name"


VERDICTS = (MarkKind.EVENT, MarkKind.NO_EVENT)
#: The kinds that are about what a face did, whoever it turns out to be.
ON_A_FACE = (MarkKind.REJECTED, *VERDICTS)


@dataclass(frozen=True)
class Mark:
    """People are named as the store serves them. No `spouse` is everyone, and no `end` the session's end."""

    kind: str = MarkKind.REJECTED.value
    spouse: str = ""
    start: float = 0.0
    end: float | None = None
    reason: str = ""
    label: str = ""
    other: str = ""
    #: The key of a motion type.
    type: str = ""
    #: Who made it and when, in ISO 8601. An exclusion that no review made has neither.
    by: str = ""
    at: str = ""

    @property
    def identity(self) -> tuple[Any, ...]:
        """Two marks that agree in this are one."""
        label = self.label if self.kind in VERDICTS else ""
        by = self.by if self.kind == MarkKind.REVIEWED else ""
        return self.kind, self.spouse, self.start, self.end, self.other, self.type, label, by

    @property
    def is_whole(self) -> bool:
        return self.start <= 0 and self.end is None

    @property
    def interval(self) -> layout.Interval:
        """As the store lists an exclusion or an event."""
        return [self.spouse, self.start, self.end, self.label if self.kind in VERDICTS else self.reason]

    def record(self) -> dict[str, Any]:
        """As JSON, without the fields that have their default."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}


@dataclass
class Review:
    """A session's row of `_index/review`, or the names of the motion types."""

    #: Those in force.
    marks: list[Mark]
    #: Every signed change in order, as its mark's record, with `lifted` if it lifted that.
    log: list[dict[str, Any]]

    @classmethod
    def of(cls, record: dict[str, Any] | None, exclusions: list[layout.Interval] | None = None) -> Self:
        """The exclusions say what is rejected. The record adds who said so, and the marks of other kinds."""
        stored = [Mark(**each) for each in (record or {}).get("marks", [])]
        signed = {mark.identity: mark for mark in stored}
        plain = [Mark(MarkKind.REJECTED.value, *interval) for interval in exclusions or []]
        rejected = [signed.get(mark.identity, mark) for mark in plain]
        others = [mark for mark in stored if mark.kind != MarkKind.REJECTED]
        return cls([*rejected, *others], (record or {}).get("log", []))

    def of_kind(self, *kinds: str) -> list[Mark]:
        return [mark for mark in self.marks if mark.kind in kinds]

    def exclusions(self) -> list[layout.Interval]:
        return sorted((mark.interval for mark in self.of_kind(MarkKind.REJECTED)), key=lambda each: each[:2])

    def record(self) -> dict[str, Any]:
        kept = [mark.record() for mark in self.marks if mark.kind != MarkKind.REJECTED or mark.at]
        return {name: held for name, held in {"marks": kept, "log": self.log}.items() if held}


def read(snapshot: Snapshot, rows: Rows | None = None) -> list[Review]:
    held = zip(snapshot.records(layout.REVIEW, rows), snapshot.records(layout.EXCLUSIONS, rows), strict=True)
    return [Review.of(record, exclusions) for record, exclusions in held]


def read_names(snapshot: Snapshot) -> Review:
    return Review.of(snapshot.layout.review)


def distinct(marks: Iterable[Mark]) -> list[Mark]:
    """Of those that are one, the last."""
    return list({mark.identity: mark for mark in marks}.values())


class AsTracked(Snapshot):
    """A snapshot that reads as if nobody had marked anything."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        return cls(snapshot.location, snapshot.version, snapshot.zarr, snapshot.layout)

    def __reduce__(self) -> tuple[Any, ...]:
        return AsTracked.of, (Snapshot(self.location, self.version, self.zarr, self.layout),)

    def cells(self, path: str, rows: Rows | None = None) -> Array:
        values = super().cells(path, rows)
        if path in (layout.EXCLUSIONS, layout.REVIEW):
            values[...] = ""
        return values
