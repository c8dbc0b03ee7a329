"""Tables of intervals: events and exclusions."""

import os
from pathlib import Path

import pandas as pd

from hmstore.catalogs import elan
from hmstore.catalogs.catalog import EVENT_COLUMNS
from hmstore.catalogs.paths import FileFinder
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sheet import Row, Sheet, raise_problems
from hmstore.errors import InputError
from hmstore.phrases import suggestion

_TIMES = {"start": float, "end": float}


def events(sheet: Sheet, roster: Roster, finder: FileFinder) -> pd.DataFrame:
    """events.csv, in which a row is an interval or names an ELAN file."""
    lacking = [column for column in ("label", "start", "end") if column not in sheet.columns]
    if lacking and sheet.rows and "file" not in sheet.columns:
        sheet.complain(f'has no column "{lacking[0]}". It needs label, start and end, or an ELAN `file`.')
        sheet.rows.clear()
    sheet.unify("label")
    found: list[tuple[str, str, str, float | None, float | None]] = []
    for row in sheet.rows:
        session, spouse = roster.person(row, or_everyone=True) or ("", "")
        if row.optional("file"):
            people = roster.people.get(session, [])
            found += [
                (session, spouse or note.whose(people), note.label, note.start, note.end)
                for note in _annotations(row, finder)
            ]
            continue
        for column in ("label", "start", "end"):
            if not (row[column] if column == "label" else row.optional(column)):
                row.complain(f"{column} is empty.")
        found.append((session, spouse, row["label"], *row.interval()))
    return pd.DataFrame(found, columns=EVENT_COLUMNS).astype(_TIMES)


def _annotations(row: Row, finder: FileFinder) -> list[elan.Annotation]:
    path, problem = finder.find(row)
    try:
        if not problem:
            return elan.read(path, tier=row.optional("tier") or None)
    except InputError as error:
        problem = str(error)
    row.complain(problem)
    return []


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
    return pd.DataFrame(found, columns=columns).astype(_TIMES)
