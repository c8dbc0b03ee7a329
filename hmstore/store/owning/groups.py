"""Keep the groups of two labs apart. Whichever comes later has its lab's name added where they clash."""

from collections.abc import Iterable, Mapping, Sequence, Set

from hmstore import phrases, schema
from hmstore.store.commits.draft import Draft
from hmstore.store.owning import claims

#: What stands for the store's own lab in a group's name.
_OURS = "own"


def stored_names(draft: Draft, lab: str, groups: Iterable[str]) -> dict[str, str]:
    """The name that each of a lab's groups has in the store, where that is not its own."""
    if schema.GROUP.name not in draft.layout.variables:
        return {}
    held = list(zip(draft.cells(schema.GROUP.name), claims.read(draft), strict=True))
    own = {group for group, ledger in held if ledger.lab == lab}
    others = {group for group, ledger in held if ledger.lab != lab}
    return names_apart(groups, lab, own=own, others=others)


def names_apart(groups: Iterable[str], lab: str, *, own: Set[str], others: Set[str]) -> dict[str, str]:
    """The same, given the stored groups of the lab itself and of the others."""
    names = {group: f"{group} ({lab or _OURS})" for group in groups if group}
    return {g: name for g, name in names.items() if name in own or (g in others and g not in own)}


def kept_apart(names: Mapping[str, str]) -> str:
    """What to say of groups that were kept apart."""
    listed = phrases.first_of([f"{group} as {name}" for group, name in names.items()], 6)
    return (
        f"Another lab's sessions have groups of the same names, so these are kept apart: {listed}. "
        "If they are the same people, give same_groups=True (--same-groups), or write the column `group`."
    )


def unused_name(name: str, taken: Sequence[str]) -> str:
    """Two labs may well both call their store study.hm."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name} {number}"
    return free
