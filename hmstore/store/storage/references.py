"""The names that keep commits alive: tags, and the branches that mark work in progress.

Icechunk can neither move a tag nor use a deleted one's name again, so such a tag is kept as a branch.
"""

import contextlib
import time
from collections.abc import Iterator

import icechunk as ic

from hmstore.errors import InputError, StoreError
from hmstore.store.storage import folders
from hmstore.store.storage.location import Location

#: Branches of hmstore's own. The last two only mark a state, and hold nothing.
SCRATCH, BUSY, UNFINISHED = "hmstore.scratch", "hmstore.busy", "hmstore.unfinished"
_TAG = "tag."
#: Every repository begins with this empty commit, by Icechunk's specification.
_ROOT = "1CECHNKREP0F1RSTCMT0"
_PATIENCE_SECONDS, _POLL_SECONDS = 120, 0.25


def tags(location: Location, repository: ic.Repository) -> dict[str, str]:
    """Each tag's commit, by name."""
    if location.path is None:
        fixed, branches = repository.list_tags(), repository.list_branches()
    else:
        fixed, branches = (folders.references(location.path, kind) for kind in ("tag", "branch"))
    names = fixed | {name.removeprefix(_TAG) for name in branches if name.startswith(_TAG)}
    return {name: version for name in sorted(names) if (version := _tagged(repository, name))}


def add_tag(repository: ic.Repository, name: str, version: str) -> None:
    if _tagged(repository, name) is None:
        # A name that was deleted is refused, or in a folder taken to no effect. Other faults recur below.
        with contextlib.suppress(ic.IcechunkError):
            repository.create_tag(name, version)
        if _tagged(repository, name) is None:
            repository.create_branch(_TAG + name, version)
        if _tagged(repository, name) == version:
            return
    raise _in_use(name)


def check_tag(repository: ic.Repository, name: str) -> None:
    """Refuse a name that a new tag cannot have."""
    if not name.strip() or "/" in name:
        raise InputError(f"{name!r} cannot be a tag. Give a name that is not blank and holds no slash.")
    if _tagged(repository, name) is not None:
        raise _in_use(name)


def move_tag(repository: ic.Repository, name: str, version: str) -> None:
    """The tag opens at every moment, and doing this twice does no harm."""
    set_branch(repository, _TAG + name, version)
    if _lookup(repository, tag=name):
        repository.delete_tag(name)


def clear_remains(repository: ic.Repository) -> None:
    """Delete the names that a killed removal has left, which would keep old commits alive."""
    drop_branch(repository, SCRATCH)
    for name in repository.list_tags():
        if has_branch(repository, _TAG + name):
            repository.delete_tag(name)


def set_branch(repository: ic.Repository, name: str, version: str = _ROOT) -> None:
    if has_branch(repository, name):
        repository.reset_branch(name, version)
    else:
        repository.create_branch(name, version)


def has_branch(repository: ic.Repository, name: str) -> bool:
    return _lookup(repository, branch=name) is not None


def drop_branch(repository: ic.Repository, name: str) -> None:
    if has_branch(repository, name):
        repository.delete_branch(name)


def is_ours(branch: str) -> bool:
    return branch.startswith(_TAG) or branch in (SCRATCH, BUSY, UNFINISHED)


@contextlib.contextmanager
def alone(location: Location, repository: ic.Repository) -> Iterator[None]:
    """Keep writers from starting. S3 has no lock, so there they wait for as long as a branch exists."""
    if location.path is not None:
        with location.lock():
            yield
        return
    if _falls_idle(repository):  # If it does not, the process that made the branch was killed.
        repository.create_branch(BUSY, _ROOT)
    try:
        yield
    finally:
        drop_branch(repository, BUSY)


def wait_for_turn(location: Location, repository: ic.Repository) -> None:
    """A writer's side of `alone`, beyond the lock."""
    if location.path is None and not _falls_idle(repository):
        raise StoreError(
            f"{location.address} is being compacted, or a session is being removed, so nothing was written. "
            "Try again later. If that command was killed, run it again first."
        )


def _falls_idle(repository: ic.Repository) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while has_branch(repository, BUSY):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _in_use(name: str) -> InputError:
    return InputError(f"The tag {name!r} is in use. Choose another name.")


def _tagged(repository: ic.Repository, name: str) -> str | None:
    # The tag is read first, since a move deletes it only once the branch exists.
    fixed = _lookup(repository, tag=name)
    return _lookup(repository, branch=_TAG + name) or fixed


def _lookup(repository: ic.Repository, *, tag: str = "", branch: str = "") -> str | None:
    try:
        return repository.lookup_branch(branch) if branch else repository.lookup_tag(tag)
    except ic.IcechunkError as error:
        if "ref not found" not in str(error):  # Icechunk 1 has one class for all its errors.
            raise
        return None
