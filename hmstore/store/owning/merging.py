"""Add another store's sessions. Their facts keep their owners, and their groups stay their lab's."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.phrases import first_of
from hmstore.schema import Array
from hmstore.store.commits import reviews, writing
from hmstore.store.commits.draft import Draft
from hmstore.store.owning import claims, groups, settings
from hmstore.store.queries.view import View
from hmstore.store.sharing import copying
from hmstore.store.storage import marks

#: The column that says which store a session came from.
SOURCE = "merged_from"


def merge(draft: Draft, view: View, *, name: str | None, same_groups: bool) -> dict[str, str]:
    """Return the new names of the groups that were kept apart."""
    theirs, ours = view.snapshot.layout, draft.layout
    _check(draft, view)
    is_first, taken = not ours.sessions, _texts(draft, SOURCE, np.arange(ours.sessions)).tolist()
    name = name or groups.unused_name(PurePath(view.snapshot.location.address).stem, taken)
    if is_first:
        ours.attr_owners = {
            k: v for k, v in theirs.attr_owners.items() if k not in ours.attrs
        } | ours.attr_owners
        ours.attrs = theirs.attrs | ours.attrs
    if theirs.attrs.get("simulated") and not (is_first and ours.attrs["simulated"]):
        settings.set_users(ours, {"simulated": True})
    # Superseded results come with their recipes, by which they are made again here.
    view = replace(view, archived=True)
    names = copying.compatible(view, draft)
    rows = copying.carry(draft, view, list(view.sessions), names)
    copying.copy_models(draft, view.snapshot, names)
    _copy_type_names(draft, view)
    earlier = _texts(draft, SOURCE, rows)
    sources = xr.DataArray(np.where(earlier == "", name, earlier), dims="session")
    writing.write_column(draft, SOURCE, rows, sources, replace=True)
    return {} if is_first or same_groups else _keep_apart(draft, rows, name)


def _copy_type_names(draft: Draft, view: View) -> None:
    """A name holds for one centroid, so only a codebook that both stores have can have two. Ours stay."""
    ours, theirs = marks.read_names(draft), marks.read_names(view.snapshot)
    ours.marks = marks.distinct([*theirs.marks, *ours.marks])
    reviews.write_names(draft, ours)


def _check(draft: Draft, view: View) -> None:
    theirs, ours = view.snapshot.layout.fps, draft.layout.fps
    if clashes := list(view.sessions.intersection(draft.names)):
        raise InputError(
            f"Nothing was merged, because both stores have these sessions: {first_of(clashes, 20)}. "
            "Export a selection without them, or rename them in their catalog and ingest that again."
        )
    if theirs != ours:
        raise InputError(
            f"The other store runs at {theirs:g} fps and this one at {ours:g}. Ingest its recordings "
            f"with --fps {ours:g}, or write them here after hm.ops.resample."
        )


def _keep_apart(draft: Draft, rows: Array, source: str) -> dict[str, str]:
    """Sessions that were merged earlier under the same name are of the same lab."""
    group, others = schema.GROUP.name, np.setdiff1d(np.arange(draft.layout.sessions), rows)
    ledgers = dict(zip(rows.tolist(), claims.read(draft, rows), strict=True))
    is_same_lab = _texts(draft, SOURCE, others) == source
    lab = next((ledger.lab for ledger in claims.read(draft, others[is_same_lab])), source)
    stated, held = _texts(draft, group, rows), _texts(draft, group, others)
    own, foreign = set(held[is_same_lab]), set(held[~is_same_lab])
    renamed, stored = {}, stated.copy()
    for n, ledger in enumerate(ledgers.values()):
        ledger.lab = ledger.lab or lab
        if names := groups.names_apart([stated[n]], ledger.lab, own=own, others=foreign):
            renamed[stated[n]] = stored[n] = names[stated[n]]
            for claim in ledger.claims.values():
                if claim.get(group) == {"": stated[n]}:
                    claim[group] = {"": stored[n]}
    claims.write(draft, ledgers)
    if renamed:
        draft.set_cells(group, rows, stored)
    return renamed


def _texts(draft: Draft, name: str, rows: Array) -> Array:
    if name not in draft.layout.variables:
        return np.full(len(rows), "", dtype=object)
    return writing.as_text(draft.cells(name, rows))
