"""Say which change had no place, and why."""

from hmstore.store.reviewing.changes import Change
from hmstore.store.storage.marks import Mark, MarkKind


class Refusal(Exception):
    """A change that is well formed has no place in the store as it is now."""


def describe(change: Change) -> str:
    mark = change.mark
    if mark.kind == MarkKind.NAME:
        return f"The name {mark.label!r}"
    if mark.kind == MarkKind.REVIEWED:
        return f"{change.session}, reviewed by {mark.by or 'nobody named'}"
    what = f"{mark.kind} {mark.label}".strip()
    return f"{change.session}, {what}, {whom_and_when(mark)}"


def whom_and_when(mark: Mark) -> str:
    whom = f"{mark.spouse} and {mark.other}" if mark.other else mark.spouse or "everyone"
    end = "the end" if mark.end is None else f"{mark.end:.9g} s"
    return f"{whom}, {'whole session' if mark.is_whole else f'{mark.start:.9g} s to {end}'}"
