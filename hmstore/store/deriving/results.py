"""Store an operator's results. Workers write their own chunks, and one commit takes them all in."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import icechunk as ic
import numpy as np
import xarray as xr
from icechunk.session import ForkSession

from hmstore import parallel, schema
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store.commits import dimensions, intervals
from hmstore.store.commits.draft import Draft, put_rows
from hmstore.store.queries import batches
from hmstore.store.queries.view import View
from hmstore.store.storage import editions, fingerprints
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.location import ICECHUNK_1
from hmstore.store.storage.snapshot import Snapshot

#: A fork that holds a batch's chunks, and the shape written in each of its rows.
Written = tuple[ForkSession, list[tuple[int, ...]]]


@dataclass(frozen=True)
class Derivation:
    name: str
    call: batches.Call
    recipe: dict[str, Any]
    model: str | None


def derive(job: Derivation, snapshot: Snapshot, session: ic.Session) -> bool:
    """Compute the sessions in which the variable is absent or out of date, and say if there were any."""
    view, anew = _to_do(job, snapshot)
    if not len(view.rows):
        return False
    batches.check_workers(snapshot)
    fork = session.fork()
    # The longest session goes first and alone: its result tells which arrays the others write to.
    longest = int(view.n_frames.argmax())
    first, rest = view.take([longest]), view.take(np.delete(np.arange(len(view.rows)), longest))
    (fork, shapes), plan = parallel.run(partial(_begin, job, anew, fork), [first])[0]
    if not ICECHUNK_1:  # 2 cannot merge copies of a fork that replaces an array; 1 cannot fork after a merge.
        with snapshot.location.explained("written"):
            session.merge(fork)
            fork = session.fork()
    parts = [rest.take(batch) for batch in batches.plan(rest, job.call.inputs)]
    written = parallel.run(partial(_continue, job, plan, fork), parts, progress=job.name)
    with snapshot.location.explained("written"):
        session.merge(*{id(each): each for each in [fork, *(each for each, _ in written)]}.values())
        draft = Draft(snapshot.location, session.store)
        rows = np.concatenate([part.rows for part in [first, *parts]])
        shapes += [shape for _, part in written for shape in part]
        draft.record(job.name, rows, shapes, fingerprints.current(draft, job.name, rows))
        intervals.follow_detectors(draft, snapshot.layout.detectable_labels())
        draft.touched.update(range(draft.layout.sessions))
        draft.finish()
    return True


def _to_do(job: Derivation, snapshot: Snapshot) -> tuple[View, bool]:
    """The sessions to compute, and whether the variable starts anew."""
    view, old = View.of(snapshot), snapshot.layout.variables.get(job.name)
    view.check(*job.call.inputs)
    if old is None:
        snapshot.layout.check_name(job.name)
    reserved = old is None and job.name in schema.VARIABLES and schema.VARIABLES[job.name].dims
    if reserved or (old and not old.recipe):
        raise InputError(f"`{job.name}` is a name for measured data. Give the result another with name=.")
    if job.name in snapshot.layout.ancestors(job.call.inputs):
        raise InputError(
            f"`{job.name}` cannot be derived from itself. Give the result another name with name=."
        )
    same_way = old and old.recipe and job.recipe["digest"] == old.recipe["method"]
    if same_way and not editions.note(snapshot.layout, job.name):
        stale = fingerprints.outdated(snapshot, job.name, view.rows)
        return view.take(np.flatnonzero(np.isin(view.rows, stale))), False
    held = np.flatnonzero(fingerprints.current(snapshot, job.call.inputs[0], view.rows))
    if not len(held):
        raise NotEnoughDataError(f"No session has `{job.call.inputs[0]}`, so there is nothing to compute.")
    return view.take(held), True


def _begin(job: Derivation, anew: bool, fork: ForkSession, view: View) -> tuple[Written, Layout]:
    (result,) = job.call.results(view)
    with view.snapshot.location.explained("written"):
        draft = Draft(view.snapshot.location, fork.store)
        if anew and job.name in draft.layout.variables:
            draft.drop(job.name)
        dtype = dimensions.storable(result.dtype, job.name)
        dimensions.declare(draft.layout, job.name, result, dtype, job.recipe)
        draft.declare()
        if job.model is not None:
            draft.set_model(job.name, job.model)
        draft.finish()
    return (fork, _put(job.name, draft.layout, fork, view, [result])), draft.layout


def _continue(job: Derivation, plan: Layout, fork: ForkSession, view: View) -> Written:
    return fork, _put(job.name, plan, fork, view, job.call.results(view))


def _put(
    name: str, plan: Layout, fork: ForkSession, view: View, results: list[xr.DataArray]
) -> list[tuple[int, ...]]:
    spec = plan.variables[name]
    values = []
    for result in results:
        if not np.can_cast(dimensions.storable(result.dtype, name), spec.dtype, "same_kind"):
            raise InputError(
                f"`{name}` is {spec.dtype} in one session and {result.dtype} in another. Return one type."
            )
        values += [np.asarray(row) for row in dimensions.values(plan, name, result)[0]]
    if "frame" in spec.dims:
        values = dimensions.trimmed(values, spec.dims.index("frame"), view.n_frames)
    with view.snapshot.location.explained("written"):
        put_rows(fork.store, plan.grid(name), view.rows, values)
    return [value.shape for value in values]
