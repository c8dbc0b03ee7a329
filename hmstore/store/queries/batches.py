"""Run a function over a view's sessions in parallel, without computing over padding."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from hmstore import parallel, schema
from hmstore.errors import HmstoreError, InputError, NotEnoughDataError, StoreError
from hmstore.schema import Array
from hmstore.store.queries.view import View
from hmstore.store.storage.location import Location
from hmstore.store.storage.snapshot import Snapshot

T = TypeVar("T")

# Large enough to hide xarray's overhead, and small enough that the allocator reuses the memory.
_BATCH_BYTES, _BATCH_SESSIONS = 20 * 2**20, 64
# A small study is still split, so that every worker gets a share.
_MIN_BATCHES = 8


@dataclass(frozen=True)
class Call:
    """A function, the variables that it takes and its options."""

    function: Callable[..., Any]
    inputs: tuple[str, ...]
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if not callable(self.function) or not self.inputs or not all(isinstance(n, str) for n in self.inputs):
            raise InputError('Give a function and the names of its inputs, as in (hm.ops.rms, "pose").')

    def __call__(self, view: View) -> Any:
        arrays = [view.array(name, lazy=False) for name in self.inputs]
        try:
            return self.function(*arrays, **self.options)
        except Exception as error:
            if len(view.rows) == 1 and not isinstance(error, HmstoreError):
                error.add_note(f"This happened in session {view.sessions[0]}.")
            raise

    def each(self, view: View) -> list[Any]:
        return [self(view.take([n])) for n in range(len(view.rows))]

    def results(self, view: View) -> list[xr.DataArray]:
        """An operator's results for a batch: all at once if it allows that, else session by session."""
        together = getattr(self.function, "batched", False)
        parts = [view] if together else [view.take([n]) for n in range(len(view.rows))]
        return [_with_sessions(self(part), part) for part in parts]


def plan(view: View, inputs: Sequence[str]) -> list[Array]:
    """Positions in the view, in batches of sessions of about the same length, the longest first."""
    layout, frames = view.snapshot.layout, max(view.snapshot.layout.frames, 1)
    specs = [view.spec(name) for name in inputs]
    longest = sum(math.prod(map(layout.size, spec.dims)) * np.dtype(spec.dtype).itemsize for spec in specs)
    order = np.argsort(-view.n_frames, kind="stable")
    found: list[Array] = []
    most = min(_BATCH_SESSIONS, -(-len(order) // _MIN_BATCHES))
    while len(order):
        length = view.n_frames[order[0]]
        count = int(np.clip(_BATCH_BYTES * frames // max(longest * length, 1), 1, most))
        count = int((view.n_frames[order[:count]] >= 0.8 * length).sum())
        if found and length < 2:  # Alone, sessions with no recording would have no frame rate.
            found[-1], count = np.concatenate([found[-1], order]), len(order)
        else:
            found.append(order[:count])
        order = order[count:]
    return found


def by_batch(task: Callable[[View], Iterable[T]], view: View, inputs: Sequence[str]) -> list[T]:
    """What `task` gives for each session of a batch, for all the batches, in the view's order."""
    check_workers(view.snapshot)
    batches = plan(view.check(*inputs), inputs)
    results = parallel.run(task, [view.take(batch) for batch in batches], progress="Reading")
    placed = dict(zip(chain(*batches), chain(*results), strict=True))
    return [placed[n] for n in range(len(view.rows))]


def compute(call: Call, view: View) -> xr.DataArray:
    view.check(*call.inputs)
    if not len(view.rows):
        raise NotEnoughDataError("There are no sessions to compute on. Ingest some, or widen the selection.")
    check_workers(view.snapshot)
    batches = [view.take(batch) for batch in plan(view, call.inputs)]
    return _joined(list(chain(*parallel.run(call.results, batches, progress="Computing"))), view)


def check_workers(snapshot: Snapshot) -> None:
    """On a cluster, make sure that every worker can open the store."""
    if problem := parallel.worker_problem(_problem_opening, snapshot.location, snapshot.version):
        raise StoreError(
            f"{problem} Keep the store on S3, or on a file system that every worker has at the same path."
        )


def _problem_opening(location: Location, version: str | None) -> str:
    try:
        Snapshot.open(location, version)
    except StoreError as error:
        return f"cannot see the store: {error}"
    return ""


def _with_sessions(result: object, view: View) -> xr.DataArray:
    if not isinstance(result, xr.DataArray):
        raise InputError(f"An operator must return an xarray DataArray, not {type(result).__name__}.")
    if "session" not in result.dims and len(view.rows) == 1:
        result = result.drop_vars("session", errors="ignore").expand_dims(session=view.sessions)
    if result.sizes.get("session") != len(view.rows):
        raise InputError("An operator must keep the `session` dimension as it is.")
    return result


def _joined(parts: list[xr.DataArray], view: View) -> xr.DataArray:
    """The parts in the view's order, padded to the longest."""
    bare, fill = [part.drop_vars("time", errors="ignore") for part in parts], schema.missing(parts[0].dtype)
    joined = xr.concat(bare, "session", join="outer", coords="minimal", compat="override", fill_value=fill)
    if "frame" in joined.coords:
        time = joined.frame.values / view.snapshot.layout.fps
        joined = joined.assign_coords(time=schema.time_coordinate(time))
    elif "frame" in joined.dims and "time" in parts[0].coords:
        joined = joined.assign_coords(time=parts[0].time.variable)
    for dim in set(schema.TIME_DIMS) & set(joined.coords):
        joined[dim].attrs = parts[0][dim].attrs
    joined = joined.transpose(*schema.PERSON, *schema.TIME_DIMS, ..., missing_dims="ignore")
    return joined.sel(session=view.sessions)
