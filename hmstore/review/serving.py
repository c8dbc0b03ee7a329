"""Start and stop the server of a review."""

import asyncio
import atexit
import contextlib
import getpass
import logging
import os
import secrets
import signal
import socket
import stat
import sys
import threading
import warnings
import webbrowser
from collections.abc import Iterator, Sequence
from typing import Any, Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hmstore import parallel
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.review.desk import Desk
from hmstore.review.page import study_id
from hmstore.review.private_folder import private_folder
from hmstore.review.routes import Routes
from hmstore.review.workshop import Workshop
from hmstore.store import Store

_LOOPBACK, _HIGHEST_PORT = "127.0.0.1", 65_535
#: Browsers bar none of these, and systems do not hand them out.
_USUAL_PORTS = range(20_000, 30_000)
#: The seconds for which a request may go on once the server stops.
_GRACE = 0.2
#: A shell reports a process that a signal has ended as this plus the signal's number.
_BY_SIGNAL = 128

_log = logging.getLogger("hmstore.review")
# The error for a malformed request quotes it, with the secret.
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


@public
def serve(
    store: Store,
    *,
    sessions: Sequence[str] | None = None,
    worst: int | None = None,
    reviewer: str | None = None,
    port: int | None = None,
    browser: bool = True,
    workers: int | None = None,
) -> "Server":
    """Serve the review of all sessions, of those named, or of so many of the worst, and print its address.

    It runs in the background until its `stop()`, or until Python ends. Marks are saved to the store at once,
    by default under your login name. Without a `port`, a store keeps the same one as long as that is free.
    So many `workers` put the sessions in order at the start, and prepare each video.
    """
    desk = Desk(store, sessions=sessions, worst=worst, reviewer=_login() if reviewer is None else reviewer)
    _make_log_private()
    server = Server(store, desk, port)
    print(f"The review is at {server.url}", flush=True)
    if not store.writable:
        warnings.warn(
            "This store is read-only, as a selection, a tag and an export are: you can watch, but no mark is "
            "saved. Review the store itself, or write the review as a folder and download the marks.",
            stacklevel=2,
        )
    if browser:
        threading.Thread(target=server.open_browser, daemon=True).start()
    return server


class Server:
    """A review that is being served at `url`. As a context manager, it stops at the end of the block."""

    def __init__(self, store: Store, desk: Desk, port: int | None):
        self._store, self._desk, secret = store, desk, secrets.token_hex(16)
        with contextlib.ExitStack() as resources:
            resources.enter_context(_ending_in_order())
            listener = resources.enter_context(_listen_as_usual(store) if port is None else _listen(port))
            self._folder = resources.enter_context(private_folder())
            workshop = Workshop(self._folder, cores=parallel.local_workers())
            resources.callback(workshop.close)
            routes = Routes(desk, workshop, store.location)
            resources.callback(routes.saver.shutdown)
            self.port: int = listener.getsockname()[1]
            resources.enter_context(_running(routes.application(secret), listener))
            self._resources = resources.pop_all()
        self.url = f"http://{_LOOPBACK}:{self.port}/{secret}/"
        self._stopped = threading.Event()
        atexit.register(self._stop_at_exit)

    def __repr__(self) -> str:
        return f"<review {'stopped' if self._stopped.is_set() else f'on port {self.port}'}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def open_browser(self) -> None:
        """The browser is given a private file that leads on, since any user can read a command line."""
        door = self._folder / "open.html"
        door.write_text(f'<meta http-equiv="refresh" content="0; url={self.url}">', encoding="ascii")
        if not (_has_screen() and webbrowser.open(door.as_uri())):
            tunnel = f"ssh -N -L {self.port}:{_LOOPBACK}:{self.port} {socket.gethostname()}"
            print(
                f"No browser opens here. From another computer, run `{tunnel}` and open the address.",
                flush=True,
            )

    def wait(self) -> None:
        """Serve until Ctrl-C, or until the process is told to end, and then stop."""
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            if sys.stdout.isatty():
                print("Ctrl-C ends it.")
            # Windows does not interrupt a wait that has no limit.
            while not self._stopped.wait(1):
                pass
        self.stop()

    def stop(self) -> None:
        """Stop serving, delete the videos, and bring up to date what the marks have outdated."""
        atexit.unregister(self._stop_at_exit)
        self._stopped.set()
        self._resources.close()
        if self._desk.renewal.is_due:
            self._desk.renewal.run()
            if stale := self._store.provenance().query("outdated > 0")["variable"].tolist():
                fix = "Run `hmstore refresh`, and apply your own functions again."
                warnings.warn(f"Still out of date: {', '.join(stale)}. {fix}", stacklevel=2)

    def _stop_at_exit(self) -> None:
        with parallel.using(workers=1):  # An ending Python starts no threads.
            self.stop()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


def _make_log_private() -> None:
    """The address opens the review to every user of this machine, and a job's output is a file."""
    output = sys.__stdout__
    if sys.platform == "win32" or output is None or sys.stdout is not output:  # A notebook has a page.
        return
    mode = os.fstat(output.fileno()).st_mode
    if not (stat.S_ISREG(mode) and mode & (stat.S_IRGRP | stat.S_IROTH)):
        return
    try:
        os.fchmod(output.fileno(), stat.S_IMODE(mode) & stat.S_IRWXU)
    except OSError as error:
        raise InputError(
            "The review's address is secret, but others can read the file that this output goes to. Send the "
            "output to a terminal, or to a file of your own."
        ) from error


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in the terminal."""
    return sys.platform in ("darwin", "win32") or any(
        map(os.getenv, ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"])
    )


def _listen_as_usual(store: Store) -> socket.socket:
    """A tunnel then outlasts a restart, and so do the unsent marks that a browser keeps by port."""
    try:
        return _listen(_USUAL_PORTS[int(study_id(store), 16) % len(_USUAL_PORTS)])
    except InputError:
        return _listen(0)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= _HIGHEST_PORT:
        raise InputError(f"A port is a number from 0 to {_HIGHEST_PORT}, not {port}.")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0).lower()}. "
            "Choose another, or name none to get one that is free."
        ) from error


@contextlib.contextmanager
def _running(app: web.Application, listener: socket.socket) -> Iterator[None]:
    """Run an application on a thread of its own, so that a prompt or a notebook stays free."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="hmstore-review", daemon=True)
    runner = web.AppRunner(
        app, access_log=None, logger=_log, handler_cancellation=True, shutdown_timeout=_GRACE
    )

    async def start() -> None:
        await runner.setup()
        await web.SockSite(runner, listener).start()

    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextlib.contextmanager
def _ending_in_order() -> Iterator[None]:
    """Within the block, `kill` and a closed terminal end Python as `sys.exit` does, so that it tidies up."""

    def leave(number: int, _: object) -> None:
        sys.exit(_BY_SIGNAL + number)

    def hand_over(old: Any, new: Any) -> None:
        for number in signal.Signals:
            is_ours = number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is old
            if is_ours and threading.current_thread() is threading.main_thread():
                signal.signal(number, new)

    hand_over(signal.SIG_DFL, leave)
    try:
        yield
    finally:
        hand_over(leave, signal.SIG_DFL)
