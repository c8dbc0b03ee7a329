"""A table of what to leave out, or of all the marks of a review."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from hmstore.arguments import public
from hmstore.catalogs.sheet import Row, Sheet, raise_problems
from hmstore.phrases import suggestion
from hmstore.store import CHANGE_COLUMNS, MarkKind

_COLUMNS = ["session", "spouse", "start", "end", "reason"]
#: In these, "NA" may be meant. In the others it is how R saves a blank.
_WORDED = ["session", "reason", "label", "by"]


@public
def read_exclusions(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A table of what to leave out, for `store.exclude`: session, spouse, start, end and reason.

    Only `session` is required. A blank spouse is everyone; a blank time, NaN here, is the session's edge.
    The review page's download has more columns, for its other marks and for those that were lifted.
    The index holds the file's rows, by which the store names what it cannot use.
    """
    sheet = Sheet.read(Path(path), [], CHANGE_COLUMNS)
    if sheet.columns and "session" not in sheet.columns:
        sheet.complain(f'has no column "session".{suggestion("session", sheet.columns)}')
        raise_problems([sheet])
    # A table of one's own may have a column `kind` that means something else.
    is_review = "lifted" in sheet.columns or any(row["kind"].lower() in list(MarkKind) for row in sheet.rows)
    columns = CHANGE_COLUMNS if is_review else _COLUMNS
    # A misspelt column would read as blank, and so exclude everything.
    absent = [column for column in _COLUMNS[1:4] if column not in sheet.columns]
    for column in sheet.columns:
        if absent and column not in columns:
            hint = suggestion(column, absent) or f" Rename it, or add the columns {', '.join(absent)}."
            sheet.complain(f'has an unknown column "{column}".{hint}')
    # Without these, a download's "reviewed" would reject its session, and what was lifted would be put.
    if {"at", "track"} <= set(sheet.columns):
        for column in [column for column in ("kind", "lifted") if column not in sheet.columns]:
            sheet.complain(f'is a review\'s download, and has lost its column "{column}". Download it again.')
    found = [_mark(row, columns) for row in sheet.rows]
    raise_problems([sheet])
    rows = pd.Index([row.number for row in sheet.rows], dtype=int, name="row")
    return pd.DataFrame(found, rows, columns).astype({"start": float, "end": float})


def _mark(row: Row, columns: list[str]) -> dict[str, Any]:
    cells = {column: row[column] if column in _WORDED else row.optional(column) for column in columns}
    kind = cells.get("kind", "").lower()
    if not row["session"] and kind != MarkKind.NAME:
        row.complain("session is empty.")
    is_instant = kind in (MarkKind.EVENT, MarkKind.NO_EVENT) and row["start"] == row["end"]
    start, end = (row.seconds("start"),) * 2 if is_instant else row.interval()
    return cells | {"start": start, "end": end}
