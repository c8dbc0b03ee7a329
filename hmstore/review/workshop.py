"""Make each video once, when it is asked for or is about to be. Its methods run in the server's loop."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from hmstore.errors import InputError
from hmstore.review import proxies

#: Beyond so many bytes, the videos that were watched longest ago are deleted.
ROOM = 2 * 10**9
_PAUSE = 0.05


class _Abandoned(Exception):
    """Nobody needs the video any more."""


@dataclass
class _Making:
    path: Path
    outcome: Future[None] = field(default_factory=Future)
    done: float = 0.0
    #: The requests that wait for it.
    waiting: int = 0
    used: float = field(default_factory=time.monotonic)
    dropped: bool = False


class Workshop:
    def __init__(self, folder: Path, *, cores: int):
        self._folder, self._cores = folder, cores
        self._makings: dict[str, _Making] = {}
        self._threads: list[threading.Thread] = []
        self._ahead: set[str] = set()
        self._waiting = 0

    @property
    def files(self) -> list[str]:
        return list(self._makings)

    async def video(self, proxy: proxies.Proxy) -> Path:
        """The finished file. A video that someone waits for goes before all that nobody does."""
        while True:
            making = self._making(proxy)
            making.waiting, making.used = making.waiting + 1, time.monotonic()
            if making.outcome.done() and making.outcome.exception() is None:
                making.waiting -= 1
                return making.path
            self._waiting += 1
            try:
                with contextlib.suppress(_Abandoned):
                    await asyncio.wrap_future(making.outcome)
                    return making.path
            finally:
                making.waiting, self._waiting = making.waiting - 1, self._waiting - 1

    def progress(self, proxy: proxies.Proxy) -> dict[str, float | str]:
        making = self._makings.get(proxy.file)
        if making and making.outcome.done() and isinstance(error := making.outcome.exception(), InputError):
            return {"done": making.done, "problem": str(error)}
        return {"done": making.done if making else 0.0}

    def prepare(self, wanted: Iterable[proxies.Proxy]) -> None:
        """Work ahead on these videos, and give up any other that nobody waits for."""
        planned = {proxy.file: proxy for proxy in wanted}
        self._ahead = set(planned)
        for proxy in planned.values():
            self._making(proxy).used = time.monotonic()

    def drop(self, files: Iterable[str]) -> None:
        for making in [self._makings.pop(file) for file in files if file in self._makings]:
            making.dropped = True
            with contextlib.suppress(OSError):  # Windows keeps a file that is being sent.
                making.path.unlink()

    def make_room(self) -> None:
        made = [(making.used, file) for file, making in self._makings.items() if making.path.exists()]
        size = 0
        for _, file in sorted(made, reverse=True):
            size += self._makings[file].path.stat().st_size
            if size > ROOM and file not in self._ahead:
                self.drop([file])

    def close(self) -> None:
        self.drop(self.files)
        for thread in self._threads:
            thread.join()

    def _making(self, proxy: proxies.Proxy) -> _Making:
        making = self._makings.get(proxy.file)
        if making is None or _is_worth_another_try(making):
            making = _Making(self._folder / f"{proxies.digest((proxy.file, time.monotonic_ns()))}.mp4")
            making.outcome.set_running_or_notify_cancel()
            self._makings[proxy.file] = making
            # Python would wait for a pool's threads before it lets the server stop them.
            thread = threading.Thread(target=self._make, args=(proxy, making), daemon=True)
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()
        return making

    def _make(self, proxy: proxies.Proxy, making: _Making) -> None:
        file = proxy.file

        def proceed(done: float) -> None:
            making.done = done
            while not making.dropped and not making.waiting and file in self._ahead and self._waiting:
                time.sleep(_PAUSE)
            if making.dropped or not (making.waiting or file in self._ahead):
                raise _Abandoned

        try:
            proxies.write(proxy, making.path, quickly=True, cores=self._cores, progress=proceed)
            proceed(1.0)
        except Exception as error:
            making.path.unlink(missing_ok=True)
            making.outcome.set_exception(error)
        else:
            making.outcome.set_result(None)


def _is_worth_another_try(making: _Making) -> bool:
    """A damaged recording stays so. A full disk may not, and a system may clear its temporary files."""
    if not making.outcome.done():
        return False
    return not isinstance(making.outcome.exception(), InputError) and not making.path.exists()
