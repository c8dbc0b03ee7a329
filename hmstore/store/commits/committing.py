"""Commit a draft, and make it again if another writer has got in first."""

import random
import time
from collections.abc import Callable

import icechunk as ic

from hmstore.errors import StoreError
from hmstore.store.commits.draft import Draft
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.location import BRANCH, Location

_ATTEMPTS, _ATTEMPTS_UNLOCKED = 60, 3


def begin(location: Location, repository: ic.Repository, fps: float) -> None:
    session = repository.writable_session(BRANCH)
    Draft(location, session.store, Layout(float(fps))).finish()
    session.commit("Create the store")


def commit(
    location: Location, repository: ic.Repository, message: str, change: Callable[[Draft], object]
) -> None:
    """Make a change in one commit, or in none if it changes nothing."""

    def attempt(session: ic.Session) -> bool:
        draft = Draft(location, session.store)
        change(draft)
        return draft.finish()

    replay(location, repository, message, attempt)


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
        lock = location.lock()
        try:
            if slow and number < _ATTEMPTS_UNLOCKED:
                session = repository.writable_session(BRANCH)
                changed = attempt(session)
                with location.explained("written"), lock:
                    if changed:
                        session.commit(message)
            else:
                with location.explained("written"), lock:
                    session = repository.writable_session(BRANCH)
                    if attempt(session):
                        session.commit(message)
            return
        except ic.ConflictError:
            time.sleep(random.uniform(0, min(0.05 * 2**number, 2)))
    raise StoreError(
        f"{location.address} is so busy that nothing was written. Try again when others have finished."
    )
