"""Which release's arithmetic a derived variable rests on, and whether a later one has superseded it."""

from collections.abc import Sequence

from hmstore import schema
from hmstore.store.storage.layout import Layout

#: The releases that last changed results: those of any signal, and those of the head's rotation.
_FIRST, _HEAD_AXES = "0.1.0", "0.2.0"

#: The attribute in which a superseded variable says how it was made.
ATTRIBUTE = "hmstore_superseded"
NOTE = (
    f"made by hmstore {_FIRST}, which took the angles of `pose` as three plain series, so that results "
    "depend on where the camera stood"
)


def edition(plan: Layout, inputs: Sequence[str]) -> str:
    """The earliest release whose results from these inputs are today's."""
    return _HEAD_AXES if _from_rotation(plan, inputs) else _FIRST


def note(plan: Layout, name: str) -> str:
    """How a variable was made, if it or one that it comes from would be made differently today."""
    recipe = plan.variables[name].recipe if name in plan.variables else None
    if recipe is None:
        return ""
    if recipe["version"] == _FIRST and _from_rotation(plan, [name]):
        return NOTE
    return NOTE if any(note(plan, source) for source in recipe["inputs"]) else ""


def is_due(plan: Layout, name: str) -> bool:
    """Whether a variable is superseded and can be made again. An export may have come without its inputs."""
    return bool(note(plan, name)) and plan.holds(plan.ancestors([name]))


def _from_rotation(plan: Layout, names: Sequence[str]) -> bool:
    ancestors = plan.ancestors(names)
    held = [spec for name, spec in plan.variables.items() if name in ancestors]
    # The dimension shows a pose under another name, and the attribute one that an export left behind.
    return schema.POSE.name in ancestors or any(
        "angle" in map(plan.public_name, spec.dims) or (spec.recipe and ATTRIBUTE in spec.attrs)
        for spec in held
    )
