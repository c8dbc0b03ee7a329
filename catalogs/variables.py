"""What a catalog says about sessions and people, as variables for the store."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.catalogs.roster import Roster
from hmstore.catalogs.sheet import Row, Sheet
from hmstore.tabular import cells

_ID_COLUMN = re.compile(r"(.*_)?id|group|couple|dyad|family|participant|subject")
_ID = re.compile(r"0\d+|\d{16,}")
#: The rater of scores that name none.
ONLY_RATER = "1"
#: Rows, each with the session, person or rater that it is about.
_Found = Collection[tuple[Row, tuple[str, ...]]]


def describe(
    roster: Roster, recordings: Sheet | None, sessions: Sheet | None, own: Collection[str]
) -> xr.Dataset:
    """The columns of sessions.csv, and those of recordings.csv that are not its `own`."""
    data = xr.Dataset(coords={"session": list(roster.people), "spouse": roster.spouses})
    if sessions:
        found = [(row, (session,)) for row in sessions.rows if (session := roster.session(row))]
        _check_repeats(found, "session")
        for column in sessions.columns:
            if column != "session":
                _add(data, sessions, column, found)
    if recordings:
        people = [(row, person) for row in recordings.rows if (person := roster.person(row))]
        for column in recordings.columns:
            if column not in own:
                about = [(row, person[:1]) for row, person in people] if column == "group" else people
                _add(data, recordings, column, about)
    return data


def _check_repeats(found: _Found, what: str) -> None:
    first: dict[tuple[str, ...], Row] = {}
    for row, labels in found:
        if first.setdefault(labels, row) is not row:
            row.complain(f"it has the same {what} as row {first[labels].number}. Keep one.")


def _add(data: xr.Dataset, sheet: Sheet, column: str, found: _Found) -> None:
    values = _values(sheet, column, found)
    name = column if column == "group" else cells.variable_name(column)
    if not values:
        return
    if name in data:
        sheet.complain(f'has a column "{column}", as another table has. Keep one, or rename it.')
    dims = schema.PERSON[: len(next(iter(values)))]
    dtype = np.dtype(object if isinstance(next(iter(values.values())), str) else float)
    array = np.full([data.sizes[dim] for dim in dims], schema.missing(dtype), dtype)
    array[_places([data.indexes[dim] for dim in dims], values)] = list(values.values())
    data[name] = dims, array


def _values(sheet: Sheet, column: str, found: _Found) -> dict[tuple[str, ...], str | float | None]:
    """A column's cells that are filled in, as numbers if all are numbers and they are not ids."""
    is_id = _ID_COLUMN.fullmatch(column)
    given = [(row, labels) for row, labels in found if (row[column] if is_id else row.optional(column))]
    numeric = not is_id and all(
        cells.is_number(row[column]) and not _ID.fullmatch(row[column]) for row, _ in given
    )
    sheet.unify(column)
    values: dict[tuple[str, ...], str | float | None] = {}
    for row, labels in given:
        value = row.value(column) if numeric else row[column]
        if values.setdefault(labels, value) != value:
            row.complain(f'{column} "{row[column]}" differs from an earlier row about {", ".join(labels)}.')
    return values


def _places(indexes: list[pd.Index], labels: Collection[tuple[str, ...]]) -> tuple[schema.Array, ...]:
    return tuple(
        index.get_indexer(own) for index, own in zip(indexes, zip(*labels, strict=True), strict=True)
    )


def scores(sheet: Sheet, roster: Roster) -> xr.Dataset:
    """scores.csv. A column without any number, such as comments, is no code."""
    others = [column for column in sheet.columns if column not in ("session", "spouse", "rater")]
    codes = [code for code in others if any(cells.is_number(row[code]) for row in sheet.rows)]
    if not codes and any(row.optional(column) for row in sheet.rows for column in others):
        sheet.complain("has no column of numbers. Give each code a column, with a score in each row.")
    sheet.unify("rater")
    values = {row.number: [row.value(code) for code in codes] for row in sheet.rows}
    found = [
        (row, (*person, row["rater"] or ONLY_RATER)) for row in sheet.rows if (person := roster.person(row))
    ]
    _check_repeats(found, "session, spouse and rater")
    if not (found and codes):
        return xr.Dataset()
    raters = sorted({labels[2] for _, labels in found})
    coords = {"session": list(roster.people), "spouse": roster.spouses, "rater": raters, "code": codes}
    array = np.full([len(labels) for labels in coords.values()], np.nan)
    places = _places([pd.Index(labels) for labels in coords.values()][:3], [labels for _, labels in found])
    array[places] = np.array([values[row.number] for row, _ in found], dtype=float)
    return schema.SCORES.label(xr.DataArray(array, coords).transpose(..., "code", "rater")).to_dataset()
