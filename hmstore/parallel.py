"""Run independent tasks on dask: on the active Client if there is one, else on this machine."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from hmstore.errors import InputError

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

_CHUNK_BYTES = 2**25
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"
)


def active_client() -> Client | None:
    """The Client that the user opened, if any. Inside a task there is none, so nested work stays put."""
    if "distributed" not in sys.modules:
        return None
    import distributed

    with contextlib.suppress(ValueError):
        distributed.get_worker()
        return None
    with contextlib.suppress(ValueError):
        return distributed.default_client()  # type: ignore[no-untyped-call, no-any-return]
    return None


@contextlib.contextmanager
def using(*, workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within the block, run tasks on so many local workers, or on the dask scheduler at an address."""
    import dask

    if workers is not None and (workers < 1 or scheduler is not None):
        raise InputError("Give either a number of workers, 1 or more, or a scheduler's address.")
    with contextlib.ExitStack() as stack:
        if workers is not None:
            stack.enter_context(dask.config.set({"hmstore.workers": workers}))
        if scheduler is not None:
            stack.enter_context(_connect(scheduler))
        yield


def _connect(address: str) -> Client:
    from distributed import Client

    try:
        return Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address}. Give the address that `dask scheduler` printed."
        ) from error


def run(
    task: Callable[[T], R], items: Sequence[T], *, processes: bool = False, progress: str | None = None
) -> list[R]:
    """`[task(item) for item in items]`, in parallel.

    Local workers are threads, or processes for work that holds the GIL; neither needs a main guard.
    `progress` labels a bar, which shows once the work has taken a second.
    """
    import dask
    from dask.system import CPU_COUNT

    chosen = dask.config.get("hmstore.workers", None)
    client = None if chosen else active_client()
    workers = min(chosen or CPU_COUNT, len(items))
    with progress_bar(progress, total=len(items), delay=1) as bar:
        if client is not None:
            return _on_cluster(client, task, items, bar.update)
        return _on_this_machine(task, items, bar.update, workers, processes)


def in_session_chunks(array: xr.DataArray) -> xr.DataArray:
    """A dask array whose chunks hold whole sessions."""
    sessions = max(1, _CHUNK_BYTES * array.sizes["session"] // array.nbytes)
    return array.chunk({dim: sessions if dim == "session" else -1 for dim in array.dims})


def progress_bar(label: str | None, **options: Any) -> Any:
    """A bar on a terminal or in a notebook, if it has a label. It is text, so that it needs no widgets."""
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(desc=label, disable=not (label and watched), leave=False, **options)


def _on_cluster(client: Any, task: Callable[[T], R], items: Sequence[T], tick: Callable[[], Any]) -> list[R]:
    from distributed import as_completed

    # As arguments, dask would look inside the items and take some strings and tuples for its own keys.
    futures = client.map(_call, [_Call(task, item) for item in items], pure=False, key="hmstore")
    try:
        for future in as_completed(futures):  # type: ignore[no-untyped-call]
            if future.status != "finished":
                future.result()
            tick()
        return list(client.gather(futures))
    finally:
        client.cancel(futures)


def _on_this_machine(
    task: Callable[[T], R], items: Sequence[T], tick: Callable[[], Any], workers: int, processes: bool
) -> list[R]:
    import dask.local

    graph: Any = {("task", n): (_call, _Call(task, item)) for n, item in enumerate(items)}
    # dask starts its ready tasks from the end of this list, and callers put their longest items first.
    callbacks = [(None, lambda _, state: state["ready"].sort(reverse=True), None, lambda *_: tick(), None)]
    with _pool(workers, processes) as pool:
        get: Any = dask.local.get_async
        return list(get(pool.submit, max(workers, 1), graph, list(graph), callbacks=callbacks, chunksize=1))


@contextlib.contextmanager
def _pool(workers: int, processes: bool) -> Iterator[Any]:
    if workers > 1 and processes:
        import loky

        pool = loky.get_reusable_executor(workers, env=_ONE_THREAD, initializer=_leave_interrupts_to_parent)
        try:
            yield pool
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
    elif workers > 1:
        from concurrent.futures import ThreadPoolExecutor

        with _thread_pools().limit(limits=1), ThreadPoolExecutor(workers) as threads:
            yield threads
    else:
        from dask.local import synchronous_executor

        with _thread_pools().limit(limits=1):
            yield synchronous_executor


def _thread_pools() -> Any:
    return _find_thread_pools(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _find_thread_pools(_modules_loaded: int) -> Any:
    """The search takes milliseconds, and only an import can change its result."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _leave_interrupts_to_parent() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)


class _Call:
    def __init__(self, task: Callable[[Any], Any], item: Any) -> None:
        self.task, self.item = task, item


def _call(call: _Call) -> Any:
    return call.task(call.item)
