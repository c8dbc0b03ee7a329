"""Bring a store's derived variables up to date, and add the usual ones."""

from __future__ import annotations

import warnings
from typing import Any

from hmstore import ops
from hmstore.errors import NotEnoughDataError, StoreError
from hmstore.store import Store

#: Few enough motion types that a small study fills them all.
_CLUSTERS, _WINDOWS_PER_CLUSTER = 12, 25


def refresh(store: Store) -> list[str]:
    """Compute what is out of date by its recorded recipe, and return the names of those variables.

    Codebooks stay as they are. A store holds no code, so the results of your own functions are only named in
    a warning: apply those again.
    """
    done: list[str] = []
    while True:
        stale = store.provenance().query("outdated > 0")
        waiting = set(stale["variable"])
        ready = [
            r
            for r in stale.itertuples()
            if r.built_in and not waiting & set(r.inputs) and r.variable not in done
        ]
        if not ready:
            break
        for recipe in ready:
            store.apply(_operator(store, recipe), *recipe.inputs, name=recipe.variable, **recipe.parameters)
            done.append(recipe.variable)
    if waiting:
        warnings.warn(
            f"Still out of date: {', '.join(sorted(waiting))}. Apply their functions again.", stacklevel=2
        )
    return done


def derive(store: Store) -> list[str]:
    """Refresh a store, add any of `spectrum`, `cluster` and `rms` that it lacks, and say why not if it cannot."""
    refresh(store)
    signals = [name for name in ("motion", "pose", "energy") if name in store]
    if not signals:
        return ["No spectra, motion types or RMS: the store has no motion, pose or energy."]
    if "spectrum" not in store:
        store.apply(ops.spectrum, signals[0])
    if "rms" not in store:
        store.apply(ops.rms, "pose" if "pose" in signals else signals[0])
    if "cluster" not in store:
        try:
            store.apply(_codebook(store).label, "spectrum", name="cluster")
        except NotEnoughDataError as error:
            return [f"No motion types: {error}"]
    return []


def _codebook(store: Store) -> ops.Codebook:
    spectrum = store["spectrum"]
    windows = sum(
        store.map(
            lambda part: (
                int(part.isel(frequency=0).count()) // part[0, 0, :1, ..., 0].size if part.size else 0
            ),
            "spectrum",
        )
    )
    return ops.fit_codebook(spectrum, k=max(2, min(_CLUSTERS, windows // _WINDOWS_PER_CLUSTER)))


def _operator(store: Store, recipe: Any) -> Any:
    """The operator that a recipe names. Only public names of `hmstore.ops` can be reached."""
    first, *method = recipe.operator.removeprefix("hmstore.ops.").split(".")
    found = getattr(ops, first, None) if first in ops.__all__ else None
    if isinstance(found, type) and recipe.model and len(method) == 1 and not method[0].startswith("_"):
        found = getattr(found(store.model(recipe.variable)), method[0], None)
    if not getattr(found, "batched", False):
        raise StoreError(
            f"`{recipe.variable}` was made by {recipe.operator}, which this hmstore lacks. Upgrade it."
        )
    return found
