"""Check a table of changes, each of which puts a mark or lifts one."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import pandas as pd

from hmstore.errors import InputError
from hmstore.store.commits import exchanging, intervals
from hmstore.store.storage.marks import VERDICTS, Mark, MarkKind
from hmstore.store.storage.snapshot import Snapshot

MARK_COLUMNS = ["session", "spouse", "start", "end", "reason", "kind", "label", "other", "type", "by", "at"]
CHANGE_COLUMNS = [*MARK_COLUMNS, "lifted", "track", "swaps"]
MAX_TEXT = 2_000

Changes: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]

_TEXTS = [field.name for field in fields(Mark) if field.name not in ("start", "end")]
#: The fields that each kind uses, beside who and when.
_USED = {
    MarkKind.REJECTED: ["spouse", "start", "end", "reason"],
    MarkKind.SWAPPED: ["spouse", "other", "start", "end", "reason"],
    MarkKind.EVENT: ["spouse", "start", "end", "label"],
    MarkKind.NO_EVENT: ["spouse", "start", "end", "label"],
    MarkKind.REVIEWED: [],
    MarkKind.NAME: ["type", "label"],
}
_LIFTED = {"": False, "no": False, "false": False, "0": False, "yes": True, "true": True, "1": True}


@dataclass(frozen=True)
class Change:
    session: str
    mark: Mark
    lifted: bool = False
    #: The key of the track that the reviewer saw, and the times of the swaps that were in force for them.
    track: str = ""
    swaps: tuple[str, ...] = ()
    #: Its row in a file, if it comes from one.
    row: int | None = None

    @property
    def entry(self) -> dict[str, Any]:
        """As the log holds it."""
        return self.mark.record() | ({"lifted": True} if self.lifted else {})


def parse(snapshot: Snapshot, given: Changes, *, by: str | None = None) -> list[Change]:
    """With `by`, the changes that nobody has signed are that person's, and are made now."""
    table = intervals.table_of(given, needed=[], known=CHANGE_COLUMNS)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    signature = {} if by is None else {"by": by, "at": now}

    def read(cells: dict[str, Any]) -> Change:
        change = _change(signature | cells)
        if change.mark.kind == MarkKind.SWAPPED and not change.mark.at:
            # A page says by their times which swaps it has seen.
            change = replace(change, mark=replace(change.mark, at=now))
        # A page's change may be older than the store's sessions. Any other is simply mistaken.
        if change.session and not change.track:
            intervals.row_of(snapshot, change.session, change.mark.spouse, change.mark.other)
        return change

    found = intervals.checked(table, read)
    if table.index.name != intervals.FILE_ROW:
        return found
    return [replace(change, row=row) for change, row in zip(found, table.index, strict=True)]


def _change(cells: dict[str, Any]) -> Change:
    texts = {name: str(cells.get(name, "")) for name in [*_TEXTS, "session", "lifted", "track", "swaps"]}
    if long := [name for name in _TEXTS if len(texts[name]) > MAX_TEXT]:
        raise InputError(f"{long[0]} is longer than {MAX_TEXT:,} characters, the limit.")
    kind, lifted = texts["kind"].lower() or MarkKind.REJECTED.value, texts["lifted"].lower()
    if kind not in _USED:
        raise InputError(f"there is no kind {kind!r}. Choose from {', '.join(MarkKind)}.")
    if lifted.removesuffix(".0") not in _LIFTED:
        raise InputError(f"lifted is {lifted!r}. Write yes, or leave it blank.")
    start, end = intervals.span(cells)
    values = texts | {"start": start, "end": end}
    used: dict[str, Any] = {name: values[name] for name in [*_USED[MarkKind(kind)], "by", "at"]}
    session = "" if kind == MarkKind.NAME else texts["session"]
    change = Change(session, Mark(kind, **used), _LIFTED[lifted.removesuffix(".0")], texts["track"])
    return replace(change, mark=_complete(change), swaps=tuple(texts["swaps"].split()))


def _complete(change: Change) -> Mark:
    mark = change.mark
    if mark.kind == MarkKind.NAME and not (mark.type and (mark.label or change.lifted)):
        raise InputError("a name needs the key of its motion type as `type`, and the name as `label`.")
    if mark.kind != MarkKind.NAME and not change.session:
        raise InputError("it names no session.")
    if mark.kind in VERDICTS and (not mark.label or mark.end is None):
        raise InputError("an event needs a label and an end.")
    if mark.kind != MarkKind.SWAPPED:
        return mark
    if not (mark.spouse and mark.other) or mark.spouse == mark.other:
        raise InputError("a swap needs two different people, as `spouse` and `other`.")
    return exchanging.in_order(mark)
