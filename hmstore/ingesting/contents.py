"""Know a file by its content, and a face by its file and its seat there."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import xxhash

from hmstore import seating, tabular
from hmstore.ingesting.origin import Entry, Stamp


class Seat(NamedTuple):
    """How a row picks a face from its file. `left`, 1 and "1 of 3" are one seat."""

    #: Empty where the row gives neither a position nor a column.
    kind: str
    value: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.value}"

    def may_be(self, other: "Seat") -> bool:
        """Seats of two kinds, such as a column's number and its name, may well mean one face."""
        return self.kind != other.kind or self.value == other.value


def stamp_of(file: Path, known: Stamp | None) -> Stamp:
    """A file is read again only if it has been touched since it got the `known` stamp."""
    status = file.stat()
    if known is not None and (known.size, known.changed) == (status.st_size, status.st_mtime_ns):
        return known
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
    return Stamp(status.st_size, status.st_mtime_ns, digest)


def last_digest(path: str, stamps: Mapping[str, Stamp], moved: Mapping[str, Stamp]) -> str | None:
    """The content that a file had when last seen: at its path, or under its name among the `moved`."""
    if stamp := stamps.get(path):
        return stamp.digest
    name = Path(path).name
    digests = {moved[other].digest for other in moved if other.endswith(name) and Path(other).name == name}
    return digests.pop() if len(digests) == 1 else None


def seat_of(entry: Entry, person: str) -> Seat:
    position, column = entry["people"][person], entry.get("columns", {}).get(person)
    if column:
        return Seat("column number" if column.isdecimal() else "column", tabular.cells.key(column))
    if seating.is_box(position):
        return Seat("box", str(list(position)))
    if position in seating.SIDES:
        return Seat("place", str(seating.SIDES.index(position) + 1))
    return Seat("", "") if position is None else Seat("place", str(seating.number_of(position)))


def faces_in(entries: list[Entry]) -> set[tuple[str, Seat]]:
    """Each file with each seat that is taken from it."""
    return {(entry["file"], seat_of(entry, person)) for entry in entries for person in entry["people"]}
