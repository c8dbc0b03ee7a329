"""A temporary folder for faces, which only its user can read and which does not outlive its server."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

_PREFIX, _LOCK = "hmstore-review-", "in-use.lock"
#: A folder that is younger than so many seconds may be about to be locked.
_SETTLED = 10


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    _delete_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        with filelock.FileLock(folder / _LOCK, thread_local=False):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _delete_abandoned() -> None:
    """A server that was killed has left its videos, and the system has released its lock."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with contextlib.suppress(OSError):  # It is in use, or someone else's.
            if time.time() - lock.stat().st_mtime > _SETTLED and not lock.parent.is_symlink():
                with filelock.FileLock(lock, timeout=0):
                    shutil.rmtree(lock.parent, ignore_errors=True)
