"""Commit a draft, and make it again if another writer has got in first."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator

import icechunk as ic

from hmstore.errors import StoreError
from hmstore.store.commits import intervals
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import references
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.location import BRANCH, STORAGE_ERRORS, Location

_ATTEMPTS, _ATTEMPTS_UNLOCKED = 60, 3


class _Overtaken(Exception):
    """Another writer has committed since this one began."""


def begin(location: Location, repository: ic.Repository, fps: float) -> None:
    session = repository.writable_session(BRANCH)
    Draft(location, session.store, Layout(float(fps))).finish()
    session.commit("Create the store")


def commit(
    location: Location, repository: ic.Repository, message: str, change: Callable[[Draft], object]
) -> None:
    """Make a change in one commit, or in none if it changes nothing."""
    replay(location, repository, message, lambda session: make(location, session, change))


def make(location: Location, session: ic.Session, change: Callable[[Draft], object]) -> bool:
    """Make a change in a session, and say whether that leaves anything to commit."""
    draft = Draft(location, session.store)
    detectable = draft.layout.detectable_labels()
    change(draft)
    intervals.follow_detectors(draft, detectable)
    return draft.finish()


def replay(
    location: Location,
    repository: ic.Repository,
    message: str,
    attempt: Callable[[ic.Session], bool],
    *,
    slow: bool = False,
) -> None:
    """Commit what `attempt` does to a session, starting again whenever someone else has committed first.

    A `slow` attempt lets other writers in while it works, until it has lost to them a few times.
    """
    for number in range(_ATTEMPTS):
        unlocked = slow and number < _ATTEMPTS_UNLOCKED
        try:
            (_try_unlocked if unlocked else _try_locked)(location, repository, message, attempt)
            return
        except (ic.ConflictError, _Overtaken):
            time.sleep(random.uniform(0, min(0.05 * 2**number, 2)))
    raise StoreError(
        f"{location.address} is so busy that nothing was written. Try again when others have finished."
    )


def _try_locked(
    location: Location, repository: ic.Repository, message: str, attempt: Callable[[ic.Session], bool]
) -> None:
    with location.explained("written"), location.lock(), _session(location, repository) as session:
        if attempt(session):
            session.commit(message)


def _try_unlocked(
    location: Location, repository: ic.Repository, message: str, attempt: Callable[[ic.Session], bool]
) -> None:
    with contextlib.ExitStack() as stack:
        with location.explained("written"), location.lock():
            session = stack.enter_context(_session(location, repository))
        if attempt(session):
            with location.explained("written"), location.lock():
                session.commit(message)


@contextlib.contextmanager
def _session(location: Location, repository: ic.Repository) -> Iterator[ic.Session]:
    """A session that cannot be committed if a sweep may have deleted the chunks that it wrote.

    A sweep commits before it deletes, and no session starts in between. One that started earlier conflicts,
    or fails because what it reads has gone.
    """
    session = repository.writable_session(BRANCH)
    version = session.snapshot_id
    references.wait_for_turn(location, repository)
    try:
        yield session
    except (StoreError, *STORAGE_ERRORS) as error:
        with location.explained("written"):
            if repository.lookup_branch(BRANCH) != version:
                raise _Overtaken from error
        raise
