"""Read every chunk of a store, and say which are damaged or missing."""

import hashlib
from collections.abc import Callable
from functools import partial

from hmstore import parallel
from hmstore.errors import StoreError
from hmstore.store.storage.layout import CHECKSUMS
from hmstore.store.storage.models import read_text
from hmstore.store.storage.snapshot import Snapshot


def verify(snapshot: Snapshot) -> list[str]:
    plan = snapshot.layout
    problems = [text for path in plan.block_paths() for text in _attempt(partial(snapshot.cells, path))]
    problems += [text for name in plan.models for text in _attempt(partial(read_text, snapshot, name))]
    found = parallel.run(partial(_verify_row, snapshot), range(plan.sessions), progress="Verifying")
    problems += [text for texts in found for text in texts]
    if snapshot.version is None and not problems:
        problems = _verify_files(snapshot)
    return list(dict.fromkeys(problems))


def _verify_row(snapshot: Snapshot, row: int) -> list[str]:
    def read(name: str) -> None:
        grid = snapshot.layout.grid(name)
        for index in grid.indices(snapshot.written(name, [row])[0]):
            snapshot.load([(grid, index)])

    names = [name for name, spec in snapshot.layout.variables.items() if not spec.column]
    return [text for name in names for text in _attempt(partial(read, name))]


def _verify_files(snapshot: Snapshot) -> list[str]:
    """An export's list of checksums also covers its metadata, and chunks that have changed places."""
    listing = snapshot.document(CHECKSUMS)
    if listing is None:
        return [f"{CHECKSUMS} is missing. Get a whole copy of the export."]
    problems = []
    for line in listing.decode(errors="replace").splitlines():
        expected, _, name = line.partition("  ")
        inside = name and ".." not in name.split("/") and not name.startswith("/")
        if not inside or hashlib.sha256(snapshot.document(name) or b"").hexdigest() != expected:
            problems.append(f"{name} does not match its checksum. Get a whole copy of the export.")
    return problems


def _attempt(read: Callable[[], object]) -> list[str]:
    try:
        read()
    except StoreError as error:
        return [str(error)]
    return []
