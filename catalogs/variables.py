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
_EXCEL_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NUM!|NAME\?)", re.IGNORECASE)
_CODE = re.compile(r"\d")
#: A column is a measure with bad cells if this share of them are numbers, with so many different values.
_MOSTLY, _MEASURED_VALUES = 0.75, 3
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
    """A column's cells that are filled in, as numbers if that is what it holds and they are not ids."""
    is_id = _ID_COLUMN.fullmatch(column)
    given = [(row, labels) for row, labels in found if (row[column] if is_id else row.optional(column))]
    numeric = not is_id and _is_numeric([row[column] for row, _ in given])
    if numeric:
        given = [(row, labels) for row, labels in given if row[column].upper() != cells.NO_MEAN]
    sheet.unify(column)
    values: dict[tuple[str, ...], str | float | None] = {}
    for row, labels in given:
        value = row.value(column, _number) if numeric else row[column]
        if values.setdefault(labels, value) != value:
            row.complain(f'{column} "{row[column]}" differs from an earlier row about {", ".join(labels)}.')
    return values


def _is_numeric(texts: list[str]) -> bool:
    """Whether a column is of numbers, of which a few may be spoilt. Visits 1, 2, 3 and `late` are labels."""
    texts = [text for text in texts if not _EXCEL_ERROR.fullmatch(text)]
    numbers = [text for text in texts if cells.is_number(text) or cells.ungrouped(text) is not None]
    if any(map(_ID.fullmatch, numbers)):
        return False
    if len(numbers) == len(texts):
        return bool(texts)
    are_codes = all(_CODE.fullmatch(text) for text in numbers)
    is_measure = len(set(numbers)) >= _MEASURED_VALUES and not are_codes
    return is_measure and len(numbers) >= _MOSTLY * len(texts)


def _number(text: str, mark: str) -> float:
    if (grouped := cells.ungrouped(text)) is not None:
        return grouped
    if cells.is_number(text):
        return cells.number(text, mark)
    raise ValueError(
        "is not a number, as the rest of its column is. Correct it or leave it empty; or, if the column "
        "holds labels, end its name with _id."
    )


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
