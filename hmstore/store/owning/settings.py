"""State the facts of the whole study: its name, and how it is analysed."""

from collections.abc import Collection, Mapping
from typing import Any

from hmstore.store.owning.claims import USER
from hmstore.store.storage.layout import Layout, jsonable


def state(
    plan: Layout,
    owner: str,
    stated: Mapping[str, Any],
    *,
    predecessors: Collection[str],
    kin: Collection[str],
) -> list[str]:
    """Make these all the attributes that an owner gives, and return the names of those that changed.

    One that it no longer gives falls back to what the user or another owner gave. All that its
    `predecessors` gave counts as its own, and so does what its `kin` gave of the attributes that it states.
    """
    before, stated = dict(plan.attrs), jsonable(stated)
    for name in dict.fromkeys([*stated, *plan.attr_owners]):
        given = plan.attr_owners.get(name, {})
        own = {owner, *predecessors, *(kin if name in stated else [])}
        others = {other: value for other, value in given.items() if other not in own}
        if name not in stated:
            if others != given:
                _settle(plan, name, others)
            continue
        is_repeated = stated[name] in [value for other, value in given.items() if other not in others]
        users = {USER: others.pop(USER)} if is_repeated and list(given)[-1] == USER else {}
        if given.get(owner) != stated[name] or plan.attrs.get(name) != stated[name]:
            _settle(plan, name, others | {owner: stated[name]} | users)
    return [name for name in before | plan.attrs if before.get(name) != plan.attrs.get(name)]


def set_users(plan: Layout, attrs: Mapping[str, Any]) -> None:
    for name, value in attrs.items():
        others = {other: old for other, old in plan.attr_owners.get(name, {}).items() if other != USER}
        _settle(plan, name, others | {USER: value})


def _settle(plan: Layout, name: str, given: dict[str, Any]) -> None:
    if given:
        plan.attr_owners[name], plan.attrs[name] = given, list(given.values())[-1]
    else:
        del plan.attr_owners[name], plan.attrs[name]
