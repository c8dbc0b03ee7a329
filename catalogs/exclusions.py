"""A table of what to leave out."""

import os
from pathlib import Path

import pandas as pd

from hmstore.catalogs.sheet import Sheet, raise_problems
from hmstore.phrases import suggestion


def read_exclusions(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A table of what to leave out, for `store.exclude`: session, spouse, start, end and reason.

    Only `session` is required. A blank spouse is everyone; a blank time, NaN here, is the session's edge.
    """
    columns = ["session", "spouse", "start", "end", "reason"]
    sheet = Sheet.read(Path(path), columns[:1], columns[1:])
    # A misspelt column would read as blank, and so exclude everything.
    absent = [column for column in columns[1:4] if column not in sheet.columns]
    for column in sheet.columns:
        if absent and column not in columns:
            hint = suggestion(column, absent) or f" Rename it, or add the columns {', '.join(absent)}."
            sheet.complain(f'has an unknown column "{column}".{hint}')
    found = [(row["session"], row.optional("spouse"), *row.interval(), row["reason"]) for row in sheet.rows]
    raise_problems([sheet])
    return pd.DataFrame(found, columns=columns).astype({"start": float, "end": float})
