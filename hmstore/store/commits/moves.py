"""Where each face of a session's old track is in its new one."""

from dataclasses import dataclass
from typing import NamedTuple

from hmstore.store.storage.marks import Mark


@dataclass(frozen=True)
class Move:
    """What has become of one person's file: the stretch of the old track from `start` to `end`."""

    spouse: str
    start: float
    end: float
    #: Seconds by which the file now lies later; None if it has left the session.
    shift: float | None = None
    #: Who has this person's seat in it now, if anyone.
    heir: str | None = None
    #: Everyone who is in the same file now.
    neighbours: tuple[str, ...] = ()


class Stray(NamedTuple):
    """A mark, in the old track's time, whose face or moment the new track does not have."""

    move: Move
    mark: Mark
