"""Copy a view's sessions into a draft: the common part of exporting and merging."""

from dataclasses import replace
from itertools import compress

from hmstore.errors import InputError
from hmstore.phrases import first_of
from hmstore.schema import Array
from hmstore.store.commits import dimensions, intervals, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.queries import batches, tables
from hmstore.store.queries.view import View
from hmstore.store.storage import fingerprints, layout, models


def merge(draft: Draft, view: View) -> None:
    """Add another store's sessions. A result comes along unless this store derives it differently."""
    theirs, ours = view.snapshot.layout, draft.layout
    clashes = list(view.sessions.intersection(draft.names))
    if clashes:
        raise InputError(
            f"Nothing was merged, because both stores have these sessions: {first_of(clashes, 20)}. "
            "Export a selection without them, or remove them here first."
        )
    if theirs.fps != ours.fps:
        raise InputError(
            f"The other store runs at {theirs.fps:g} fps and this one at {ours.fps:g}. Ingest its recordings "
            f"with --fps {ours.fps:g}, or write them here after hm.ops.resample."
        )
    # Superseded results come with their recipes, by which they are made again here.
    view = replace(view, archived=True)
    names = [name for name in view.readable() if _agree(view.spec(name), ours.variables.get(name))]
    if not ours.sessions:
        ours.attrs = theirs.attrs | ours.attrs
    if theirs.attrs.get("simulated"):
        ours.attrs["simulated"] = True
    copy(draft, view, names)


def copy(draft: Draft, view: View, names: list[str]) -> None:
    """Copy variables as the view reads them, so with exclusions applied, and the events and models."""
    source, rows = view.snapshot, draft.add_sessions(list(view.sessions))
    draft.set_cells(layout.N_FRAMES, rows, view.n_frames)
    draft.set_people(rows, [sorted(compress(view.spouses, present)) for present in view.present])
    draft.layout.frames = int(draft.cells(layout.N_FRAMES).max(initial=0))
    for name in names:
        spec, array = view.spec(name), view.array(name)
        if spec.column:
            writing.write_column(draft, name, rows, array, replace=True)
        else:
            dimensions.declare(draft.layout, name, array, spec.dtype, spec.recipe)
            draft.declare()
            _copy_variable(draft, view, name, rows)
    events = tables.intervals(view, layout.EVENTS)
    intervals.set_events(draft, events[events.spouse.isin(["", *view.spouses])])
    for name in source.layout.models:
        if name not in draft.layout.models and (name in names or name not in source.layout.variables):
            draft.set_model(name, models.read_text(source, name))


def _agree(theirs: layout.Stored, ours: layout.Stored | None) -> bool:
    """Whether the values may join ours. Measured data under a name that is derived here cannot be dropped."""
    if ours is None or (theirs.recipe is None and ours.recipe is None):
        return True
    if theirs.recipe is None:
        raise InputError(
            "The other store measures a variable that this one derives. Drop ours, and merge again."
        )
    return ours.recipe is not None and ours.recipe["digest"] == theirs.recipe["digest"]


def _copy_variable(draft: Draft, view: View, name: str, rows: Array) -> None:
    dims = view.spec(name).dims
    for batch in batches.plan(view, [name]):
        part = view.take(batch)
        values = list(dimensions.values(draft.layout, name, part.array(name, lazy=False))[0])
        if along := view.snapshot.layout.time_dim(dims):
            axis = dims.index(along)
            lengths = [len(box[axis + 1]) for box in part.snapshot.written(name, part.rows)]
            values = dimensions.trimmed(values, axis, lengths)
        # With the masks in the fingerprint, what was derived from the masked values stays current.
        draft.set_rows(name, rows[batch], values, fingerprints.current(part.snapshot, name, part.rows))
