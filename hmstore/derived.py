"""Bring a store's derived variables up to date, and add the usual ones."""

import warnings
from typing import Any

from hmstore import ops, schema
from hmstore.errors import NotEnoughDataError, StoreError
from hmstore.store import Store


def refresh(store: Store) -> list[str]:
    """Compute what is out of date by its recorded recipe, and return the names of those variables.

    Codebooks stay as they are, unless their features are now computed in another way: then `derive`'s is
    fitted again, and your own label nothing. A store holds no code, so the results of your own functions are
    only named in a warning: apply those again.
    """
    done: list[str] = []
    tried: set[str] = set()
    while True:
        stale = store.provenance().query("outdated > 0")
        waiting = set(stale["variable"])
        known = stale[stale["built_in"].astype(bool) & ~stale["variable"].isin(tried)]
        ready = [recipe for recipe in known.itertuples() if waiting.isdisjoint(recipe.inputs)]
        if not ready:
            break
        for recipe in ready:
            tried.add(recipe.variable)
            if operator := _renewed_operator(store, recipe):
                store.apply(operator, *recipe.inputs, name=recipe.variable, **recipe.parameters)
                done.append(recipe.variable)
    if waiting:
        message = f"Still out of date: {', '.join(sorted(waiting))}. Apply their functions again."
        if unfit := [recipe.variable for recipe in stale.itertuples() if recipe.model and recipe.superseded]:
            message += (
                f" First fit a new codebook for {', '.join(unfit)}: the features are now made otherwise."
            )
        warnings.warn(message, stacklevel=2)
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
    if _is_automatic(store, "cluster") or "cluster" not in store:
        try:
            codebook = _automatic_codebook(store, "spectrum")
        except NotEnoughDataError as error:
            return [f"No motion types. {error}"]
        store.apply(codebook.label, "spectrum", name="cluster")
    return []


def _is_automatic(store: Store, name: str) -> bool:
    return name in store.models and bool(store.model(name).attrs.get("automatic"))


def _automatic_codebook(store: Store, features: str) -> ops.Codebook:
    return ops.Codebook(ops.fit_codebook(store[features]).dataset.assign_attrs(automatic=1))


def _renewed_operator(store: Store, recipe: Any) -> Any:
    """What brings a variable up to date, or None if that takes a codebook which only the user can fit."""
    if not (recipe.model and recipe.superseded):
        return _operator(store, recipe)
    if not (recipe.variable == "cluster" and _is_automatic(store, "cluster")):
        return None
    try:
        return _automatic_codebook(store, recipe.inputs[0]).label
    except NotEnoughDataError:
        return None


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
