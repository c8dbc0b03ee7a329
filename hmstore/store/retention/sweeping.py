"""Delete the files that neither the latest commit nor a tag needs."""

import contextlib
import datetime
import warnings
from collections.abc import Callable, Iterator, Mapping

import icechunk as ic

from hmstore.errors import StoreError
from hmstore.store.commits import committing
from hmstore.store.commits.draft import Draft
from hmstore.store.retention.lineage import Lineage
from hmstore.store.storage import chunks, folders, references
from hmstore.store.storage.location import BRANCH, STORAGE_ERRORS, Location

# Icechunk spares what is newer than a given time. Clocks disagree, so writers are kept out instead.
_END_OF_TIME = datetime.datetime(9999, 1, 1, tzinfo=datetime.UTC)


@contextlib.contextmanager
def exclusive(location: Location) -> Iterator[ic.Repository]:
    """The repository, while no other writer can start."""
    if location.path and (locked := folders.locked_parts(location.path)):
        raise StoreError(f"Nothing was deleted, since you may not write in {locked[0]}. Ask its owner.")
    repository = location.repository()
    with location.explained("written"), references.alone(location, repository):
        _tidy(location)
        references.clear_remains(repository)
        yield repository


def replay_slowly(
    location: Location, repository: ic.Repository, message: str, attempt: Callable[[ic.Session], bool]
) -> None:
    """Commit work that lets other writers in, and leave no result of a session that one of those removed."""
    versions: list[str] = []

    def noted(session: ic.Session) -> bool:
        versions.append(session.snapshot_id)
        return attempt(session)

    try:
        committing.replay(location, repository, message, noted, slow=True)
    finally:
        # S3 has no lock, and two sweeps at once could delete what is being written.
        if location.path is not None and versions and not _is_in_history(repository, versions[0]):
            _sweep_again(location)


def _is_in_history(repository: ic.Repository, version: str) -> bool:
    with contextlib.suppress(*STORAGE_ERRORS):  # The history may be cut while it is read.
        return any(commit.id == version for commit in repository.ancestry(branch=BRANCH))
    return False


def _sweep_again(location: Location) -> None:
    try:
        with exclusive(location) as repository:
            session = repository.writable_session(BRANCH)
            touch(session)
            session.commit("Delete what was computed from a deleted version")
            collect(location)
    except (StoreError, *STORAGE_ERRORS) as error:
        warnings.warn(
            f"Results of a removed session may lie on disk until `hmstore compact`. {error}", stacklevel=1
        )


def touch(session: ic.Session) -> None:
    """Add or remove a line end after the root's JSON, since Icechunk commits only what has changed."""
    (stored,) = chunks.fetch(session.store, ["zarr.json"])
    assert stored is not None
    root = stored.tobytes()
    chunks.put(session.store, {"zarr.json": root.rstrip() if root.endswith(b"\n") else root + b"\n"})


def redirect_departures(lineage: Lineage, session: ic.Session, successors: Mapping[str, str]) -> None:
    """Restore withdrawn sessions only from the commits that stay, or that another takes the place of."""
    draft, departures = Draft(lineage.location, session.store), {}
    for version, rows in draft.layout.departures.items():
        if successor := successors.get(version):
            moved = lineage.snapshot(successor).names.get_indexer(lineage.snapshot(version).names[rows])
            if kept := sorted(moved[moved >= 0].tolist()):
                departures[successor] = kept
    if departures != draft.layout.departures:
        draft.layout.departures = departures
        draft.finish()


def cut_history(location: Location) -> None:
    """Leave the latest commit and each tag without a parent. No file is deleted yet."""
    _tidy(location)
    location.repository().expire_snapshots(_END_OF_TIME)


def collect(location: Location) -> int:
    """Delete what nothing refers to, and return its bytes. Commit first, so that earlier writers conflict."""
    _tidy(location)
    unlisted = folders.half_written(location.path) if location.path else {}
    for file in unlisted:
        file.unlink(missing_ok=True)
    return location.repository().garbage_collect(_END_OF_TIME).bytes_deleted + sum(unlisted.values())


def garbage(location: Location) -> int:
    """The bytes in files that nothing refers to."""
    _tidy(location)
    unlisted = folders.half_written(location.path) if location.path else {}
    listed = location.repository().garbage_collect(_END_OF_TIME, dry_run=True).bytes_deleted
    return listed + sum(unlisted.values())


def _tidy(location: Location) -> None:
    if location.path:
        folders.clear_litter(location.path)
