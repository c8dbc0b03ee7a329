"""Bring a store's derived variables up to date, and add the usual ones."""

import warnings
from typing import Any

from hmstore import ops, schema
from hmstore.errors import NotEnoughDataError, StoreError
from hmstore.store import Store


def refresh(store: Store) -> list[str]:
    """Compute what is out of date by its recorded recipe, and return the names of those variables.

    Codebooks stay as they are. A store holds no code, so the results of your own functions are only named in
    a warning: apply those again.
    """
    done: list[str] = []
    while True:
        stale = store.provenance().query("outdated > 0")
        waiting = set(stale["variable"])
        known = stale[stale["built_in"].astype(bool) & ~stale["variable"].isin(done)]
        ready = [recipe for recipe in known.itertuples() if waiting.isdisjoint(recipe.inputs)]
        if not ready:
            break
        for recipe in ready:
            store.apply(_operator(store, recipe), *recipe.inputs, name=recipe.variable, **recipe.parameters)
            done.append(recipe.variable)
    if waiting:
        names = ", ".join(sorted(waiting))
        warnings.warn(f"Still out of date: {names}. Apply their functions again.", stacklevel=2)
    return done


def derive(store: Store) -> list[str]:
    """Refresh a store and give it `spectrum`, `rms` and `cluster`. Returns what could not be made, and why.

    The codebook is fitted to the data as they are now, so that the labels do not depend on the order in which
    sessions arrived. Variables of these names that you have made yourself are kept as they are.
    """
    refresh(store)
    signals = [name for name in schema.MOVEMENT if name in store]
    if not signals:
        return ["No spectra, motion types or RMS: the store has no motion, pose or energy."]
    if "spectrum" not in store:
        store.apply(ops.spectrum, signals[0])
    if "rms" not in store:
        store.apply(ops.rms, "pose" if "pose" in signals else signals[0])
    automatic = "cluster" in store.models and store.model("cluster").attrs.get("automatic")
    if automatic or "cluster" not in store:
        try:
            fitted = ops.fit_codebook(store["spectrum"]).dataset.assign_attrs(automatic=1)
        except NotEnoughDataError as error:
            return [f"No motion types. {error}"]
        store.apply(ops.Codebook(fitted).label, "spectrum", name="cluster")
    return []


def _operator(store: Store, recipe: Any) -> Any:
    """The operator that a recipe names. Only public names of `hmstore.ops` can be reached."""
    first, *method = recipe.operator.removeprefix("hmstore.ops.").split(".")
    found = getattr(ops, first, None)
    if isinstance(found, type) and recipe.model and len(method) == 1 and not method[0].startswith("_"):
        found = getattr(found(store.model(recipe.variable)), method[0], None)
    if not getattr(found, "batched", False):
        raise StoreError(
            f"`{recipe.variable}` was made by {recipe.operator}, which this hmstore lacks. Upgrade it."
        )
    return found
