"""Bring a store's derived variables up to date, and add the usual ones."""

import warnings
from typing import Any

from hmstore import ops, schema
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store import Store, recorded_operator, renew

#: The share of the sessions below which it is worth saying that the codebook has not seen them all.
_ENOUGH_SESSIONS = 0.5


@public
def refresh(store: Store, *, workers: int | None = None) -> list[str]:
    """Compute what is out of date by its recorded recipe, and return the names of those variables.

    Codebooks stay as they are, unless their features are now computed in another way: then `derive`'s is
    fitted again, and your own label nothing. A store holds no code, so the results of your own functions are
    only named in a warning: apply those again.
    """
    done = renew(store, superseded=_renewed_operator)
    stale = store.provenance().query("outdated > 0")
    if waiting := set(stale["variable"]):
        message = f"Still out of date: {', '.join(sorted(waiting))}. Apply their functions again."
        if unfit := [recipe.variable for recipe in stale.itertuples() if recipe.model and recipe.superseded]:
            message += (
                f" First fit a new codebook for {', '.join(unfit)}: the features are now made otherwise."
            )
        warnings.warn(message, stacklevel=3)
    return done


@public
def derive(store: Store, *, refit: bool = False, workers: int | None = None) -> list[str]:
    """Refresh a store and give it `spectrum`, `rms` and `cluster`. Returns what could not be made, and why.

    A store with `pose` also gets `gestures`, and one with `landmarks` gets `blinks`.

    The codebook is fitted once and then labels later sessions too, so that a type keeps its number. `refit`
    fits it to the data as they are now. Variables of these names that you have made yourself always stay.
    """
    refresh(store)
    return _add_events(store) + _add_movement(store, refit=refit)


def _add_events(store: Store) -> list[str]:
    notes = []
    for name, operator, source in (("gestures", ops.gestures, "pose"), ("blinks", ops.blinks, "landmarks")):
        if source in store and name not in store:
            try:
                store.apply(operator, source)
            except InputError as error:
                notes.append(f"No {name}. {error}")
    return notes


def _add_movement(store: Store, *, refit: bool) -> list[str]:
    signals = [name for name in schema.MOVEMENT if name in store]
    if not signals:
        return ["No spectra, motion types or RMS: the store has no motion, pose or energy."]
    if "spectrum" not in store:
        store.apply(ops.spectrum, signals[0], max_gap=ops.SHORT_GAP)
    if "rms" not in store:
        store.apply(ops.rms, "pose" if "pose" in signals else signals[0])
    if "cluster" not in store or (refit and _is_automatic(store, "cluster")):
        try:
            codebook = _automatic_codebook(store, "spectrum")
        except NotEnoughDataError as error:
            return [f"No motion types. {error}"]
        store.apply(codebook.label, "spectrum", name="cluster")
    return _fitted_to_few(store)


def _fitted_to_few(store: Store) -> list[str]:
    if not _is_automatic(store, "cluster"):
        return []
    fitted, held = store.model("cluster").sizes.get("trained_on", 0), len(store.sessions)
    if fitted >= _ENOUGH_SESSIONS * held:
        return []
    return [
        f"The motion types were fitted to {fitted} of the {held} sessions, and are kept. "
        "`hmstore refresh STORE --refit` fits them again, which changes the labels."
    ]


def _is_automatic(store: Store, name: str) -> bool:
    return name in store.models and bool(store.model(name).attrs.get("automatic"))


def _automatic_codebook(store: Store, features: str) -> ops.Codebook:
    return ops.Codebook(ops.fit_codebook(store[features]).dataset.assign_attrs(automatic=1))


def _renewed_operator(store: Store, recipe: Any) -> Any:
    """What makes a superseded variable anew, or None if that takes a codebook which only the user can fit."""
    if not recipe.model:
        return recorded_operator(store, recipe)
    if not (recipe.variable == "cluster" and _is_automatic(store, "cluster")):
        return None
    try:
        return _automatic_codebook(store, recipe.inputs[0]).label
    except NotEnoughDataError:
        return None
