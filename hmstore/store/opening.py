"""Create and open a store."""

import math
import warnings

from hmstore.errors import InputError, StoreError
from hmstore.store.commits import committing, history
from hmstore.store.queries.view import View
from hmstore.store.readable import Place
from hmstore.store.storage import references
from hmstore.store.storage.location import Location
from hmstore.store.storage.snapshot import Snapshot
from hmstore.store.store import Store

_UNFINISHED = (
    "A removal has not finished, so the session's data may still be in tags and on disk. "
    "If it was interrupted, run the same `hmstore remove` again."
)


def create(path: Place, *, fps: float = 30, exist_ok: bool = False) -> Store:
    """Make an empty store in a new folder or at an s3:// address. All its sessions share one frame rate."""
    location = Location.of(path)
    if not (math.isfinite(fps) and 0 < fps <= 10_000):
        raise InputError(f"fps must be a frame rate above 0 and up to 10,000, not {fps}.")

    try:
        if location.exists():
            raise StoreError(
                f"{location.address} exists already. Open it with hm.open, or choose a new path."
            )
        location.create(lambda repository: committing.begin(location, repository, fps))
    except StoreError:
        if not (exist_ok and location.exists()):
            raise
    return open(path)


def open(path: Place, *, version: str | None = None) -> Store:
    """Open a store in a folder or at s3://, or an export, also over HTTP. `version` is a tag or a commit."""
    location = Location.of(path)
    if location.is_export:
        if version is not None:
            raise InputError("An export has no history. Open the store itself to get an earlier version.")
        return Store(location, View.of(Snapshot.open(location, None), archived=True))
    store = Store(location)
    _ = store.version  # A store that cannot be read says so now.
    with location.explained("opened"):
        if references.has_branch(store._repository, references.UNFINISHED):
            warnings.warn(_UNFINISHED, stacklevel=2)
    if version is None:
        return store
    commit = history.find(location, version)
    if commit.amendment:
        warnings.warn(commit.amendment, stacklevel=2)
    snapshot = Snapshot.open(location, commit.id)
    return Store(location, View.of(snapshot, archived=True))


def is_store(path: Place) -> bool:
    """Whether a path or address holds a store or an export, as opposed to recordings."""
    return Location.of(path).exists()
