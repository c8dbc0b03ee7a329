"""Run independent tasks: on the active dask Client if there is one, else on this machine's cores."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import operator
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING, Any, TypeVar

from hmstore.errors import InputError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    import xarray as xr

T = TypeVar("T")
R = TypeVar("R")

_CHUNK_BYTES = 2**25
# A reduction makes several copies of a chunk in each thread. A session is cut only if it is very large.
_REDUCED_BYTES, _LARGE_SESSION_BYTES = 2**23, 2**26
_THREAD_COUNTS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"]
_ONE_THREAD = dict.fromkeys(_THREAD_COUNTS, "1")
# loky takes growth since a worker's first task for a leak, and loading a tracker and a store adds 600 MB.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1.5e9"}
# Calls that overlap in several threads each keep their own number.
_WORKERS: contextvars.ContextVar[int | None] = contextvars.ContextVar("workers", default=None)
# The warnings that the user's current call has given, each with a token of the task that gave it.
_GIVEN: contextvars.ContextVar[dict[str, object]] = contextvars.ContextVar("given")


def active_client() -> Any:
    """The Client that the user opened, if any. Inside a task there is none, so nested work stays put."""
    if "distributed" not in sys.modules:
        return None
    import distributed

    with contextlib.suppress(ValueError):
        distributed.get_worker()
        return None
    with contextlib.suppress(ValueError):
        return distributed.default_client()  # type: ignore[no-untyped-call]
    return None


@contextlib.contextmanager
def using(*, workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within the block, run tasks on so many local workers, or on the dask scheduler at an address."""
    if workers is not None and (operator.index(workers) < 1 or scheduler is not None):
        raise InputError(
            "Give either a number of workers, 1 or more, or a scheduler's address. The default is all cores."
        )
    with contextlib.ExitStack() as stack:
        if workers is not None:
            stack.callback(_WORKERS.reset, _WORKERS.set(workers))
        # Lazy arrays go by a setting of the whole process, which two threads would restore out of order.
        if workers is not None and threading.current_thread() is threading.main_thread():
            import dask

            stack.enter_context(dask.config.set(num_workers=workers))
        if scheduler is not None:
            stack.enter_context(_connect(scheduler))
        yield


@contextlib.contextmanager
def one_call() -> Iterator[None]:
    """The block is one call of the user's, unless it lies within one."""
    token = _GIVEN.set(_GIVEN.get({}))
    try:
        yield
    finally:
        _GIVEN.reset(token)


def warn_once(message: str, *, stacklevel: int) -> None:
    """Warn once in a call, however many of its sessions and threads get here.

    Python's own rule against repeats forgets whenever a library touches the filters, as xarray does.
    """
    mine = object()
    if _GIVEN.get({}).setdefault(message, mine) is mine:
        warnings.warn(message, stacklevel=stacklevel + 1)


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address}. Give the address that `dask scheduler` printed."
        ) from error


def run(
    task: Callable[[T], R],
    items: Sequence[T],
    *,
    processes: bool = False,
    isolated: bool = False,
    progress: str | None = None,
) -> list[R]:
    """`[task(item) for item in items]`, in parallel. They start in this order, so put the longest first.

    Local workers are threads, or `processes` for work that holds the GIL; neither needs a main guard. One
    worker is the caller's own thread, unless the work must be `isolated` in a process, since it may crash.
    `progress` labels a bar, which shows once the work has taken a second.
    """
    from dask.system import CPU_COUNT

    chosen = _WORKERS.get()
    client = None if chosen else active_client()
    workers = min(chosen or CPU_COUNT, len(items))
    calls = [functools.partial(task, item) for item in items]
    shown = functools.partial(progress_bar, progress, total=len(items), delay=1)
    if client is not None:
        return _on_cluster(client, calls, shown)
    if isolated or (processes and workers > 1):
        return _in_processes(max(workers, 1), calls, shown)
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if workers <= 1:
            return [call() for call in shown(calls)]
        pool = ThreadPoolExecutor(workers, initializer=_start_thread, initargs=(chosen, _GIVEN.get({})))
        try:
            return _gather(pool, calls, shown)
        finally:
            pool.shutdown(cancel_futures=True)


def local_workers() -> int:
    """How many of this machine's cores may be kept busy."""
    from dask.system import CPU_COUNT

    return int(min(_WORKERS.get() or CPU_COUNT, CPU_COUNT))


def has_spare_core() -> bool:
    """Whether a task may keep a second thread busy: not on one core or worker, nor in a worker's process."""
    return local_workers() > 1 and os.environ.get("OMP_NUM_THREADS") != "1"


def worker_problem(check: Callable[..., str], *arguments: Any) -> str:
    """Run a check on every worker of the active Client, and say what the first that fails it found."""
    client = active_client()
    if client is None:
        return ""
    if not client.nthreads():
        warnings.warn("The dask cluster has no workers yet, so this waits until one joins.", stacklevel=2)
    answers = client.run(check, *arguments).items()
    return next((f"The dask worker at {worker} {problem}" for worker, problem in answers if problem), "")


def in_session_chunks(array: xr.DataArray, *, whole: bool = True) -> xr.DataArray:
    """A dask array whose chunks hold whole sessions, or unless `whole`, smaller ones that suit reductions."""
    sessions = max(1, (_CHUNK_BYTES if whole else _REDUCED_BYTES) * array.sizes["session"] // array.nbytes)
    sizes = {dim: sessions if dim == "session" else -1 for dim in array.dims}
    return array.chunk(sizes if whole else {**sizes, **time_chunks(array)})


def time_chunks(array: xr.DataArray) -> dict[Hashable, int]:
    """The length of a chunk along time, if one session alone is too large to reduce in memory."""
    size = array.nbytes // max(array.sizes["session"], 1)
    if size <= _LARGE_SESSION_BYTES:
        return {}
    timed = [dim for dim in ("frame", "window") if dim in array.dims]
    return {dim: max(1, _REDUCED_BYTES * array.sizes[dim] // size) for dim in timed}


def progress_bar(label: str | None, iterable: Any = None, **options: Any) -> Any:
    """A bar on a terminal or in a notebook, if it has a label. It is text, so that it needs no widgets."""
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(iterable, desc=label, disable=not (label and watched), leave=False, **options)


def _on_cluster(client: Any, calls: Sequence[Callable[[], R]], shown: Callable[..., Any]) -> list[R]:
    import distributed

    # As arguments, dask would look inside the items and take some strings and tuples for its own keys.
    futures = client.map(operator.call, calls, pure=False, key="hmstore")
    try:
        for future in shown(distributed.as_completed(futures)):  # type: ignore[no-untyped-call]
            if future.status != "finished":
                future.result()
        return list(client.gather(futures))
    finally:
        client.cancel(futures)


def _in_processes(workers: int, calls: Sequence[Callable[[], R]], shown: Callable[..., Any]) -> list[R]:
    import loky

    lifeline, _ = _lifeline(os.getpid())
    pool = loky.get_reusable_executor(
        workers, env=_ONE_THREAD | _ROOM_TO_GROW, initializer=_start_worker, initargs=(lifeline,)
    )
    try:
        return _gather(pool, calls, shown)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


@functools.cache
def _lifeline(_process: int) -> tuple[Connection, Connection]:
    """A pipe to which nothing is written. The system closes this process's end however the process dies."""
    from multiprocessing import Pipe

    return Pipe(duplex=False)


def _start_thread(workers: int | None, given: dict[str, object]) -> None:
    _WORKERS.set(workers)
    _GIVEN.set(given)


def _start_worker(lifeline: Connection) -> None:
    def end_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent.
    threading.Thread(target=end_with_parent, name="hmstore-lifeline", daemon=True).start()


def _gather(pool: Executor, calls: Sequence[Callable[[], R]], shown: Callable[..., Any]) -> list[R]:
    futures = [pool.submit(call) for call in calls]
    for future in shown(as_completed(futures)):
        future.result()  # The first failure ends the run.
    return [future.result() for future in futures]


@functools.lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> Any:
    """The search takes milliseconds, and only an import can change its result."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
