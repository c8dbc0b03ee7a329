"""Bring the derived variables up to date after marks, at times when that keeps nobody waiting."""

import threading
import time

from hmstore.store import Store, renew

#: The seconds without a mark after which a reviewer is taken to be watching, or away.
IDLE = 5.0


class Renewal:
    def __init__(self, store: Store):
        self._store, self._lock = store, threading.Lock()
        self._marked_at: float | None = None
        self._tried_for: float | None = None

    @property
    def is_due(self) -> bool:
        return self._marked_at is not None

    def postpone(self) -> None:
        """Marks have just been saved."""
        self._marked_at = time.monotonic()

    def run_if_idle(self) -> None:
        """After a failure, it waits for the next mark."""
        marked_at = self._marked_at
        if marked_at is not None and marked_at != self._tried_for and time.monotonic() - marked_at >= IDLE:
            self._tried_for = marked_at
            self.run()

    def run(self) -> None:
        """Codebooks are never fitted again here, so the motion types keep their names."""
        with self._lock:
            marked_at = self._marked_at
            if self._store.writable:
                renew(self._store)
            if self._marked_at == marked_at:
                self._marked_at = None
