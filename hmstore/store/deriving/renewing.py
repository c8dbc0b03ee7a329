"""Compute outdated variables again by their recorded recipes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hmstore import ops
from hmstore.errors import StoreError

if TYPE_CHECKING:
    from hmstore.store.store import Store


def renew(store: Store, *, superseded: Callable[[Store, Any], Any] | None = None) -> list[str]:
    """Bring hmstore's own operators' results up to date, inputs first, and return their names.

    A superseded result is left as it is, unless `superseded` gives an operator for its row of `provenance`.
    """
    done: list[str] = []
    tried: set[str] = set()
    while True:
        stale = store.provenance().query("outdated > 0")
        waiting = set(stale["variable"])
        known = stale[stale["built_in"].astype(bool) & ~stale["variable"].isin(tried)]
        ready = [recipe for recipe in known.itertuples() if waiting.isdisjoint(recipe.inputs)]
        if not ready:
            return done
        for recipe in ready:
            tried.add(recipe.variable)
            choose = superseded if recipe.superseded else recorded_operator
            if choose and (operator := choose(store, recipe)):
                store.apply(operator, *recipe.inputs, name=recipe.variable, **recipe.parameters)
                done.append(recipe.variable)


def recorded_operator(store: Store, recipe: Any) -> Any:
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
