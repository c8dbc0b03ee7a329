"""Know a file by its content, and a face by its file and its seat there."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import xxhash

from hmstore.ingesting.origin import Entry, Stamp

#: The seat of someone whose row gives neither a position nor a column.
ANY_SEAT = "[null, null]"


def stamp_of(file: Path, known: Stamp | None) -> Stamp:
    """A file is read again only if it has been touched since it got the `known` stamp."""
    status = file.stat()
    if known is not None and (known.size, known.changed) == (status.st_size, status.st_mtime_ns):
        return known
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
    return Stamp(status.st_size, status.st_mtime_ns, digest)


def last_digest(path: str, stamps: Mapping[str, Stamp]) -> str | None:
    """The content that a file had when it was last seen: at its path, or else under its name."""
    if stamp := stamps.get(path):
        return stamp.digest
    name = Path(path).name
    digests = {stamps[other].digest for other in stamps if other.endswith(name) and Path(other).name == name}
    return digests.pop() if len(digests) == 1 else None


def seat_of(entry: Entry, person: str) -> str:
    return json.dumps([entry["people"][person], entry.get("columns", {}).get(person)])


def faces_in(entries: list[Entry]) -> set[tuple[str, str]]:
    """Each file with each seat that is taken from it."""
    return {(entry["file"], seat_of(entry, person)) for entry in entries for person in entry["people"]}
