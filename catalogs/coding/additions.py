"""The columns that users add to a coding tool's table: whose session it is, who coded it, a duration."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hmstore.catalogs.coding.grid import Grid, column_of
from hmstore.catalogs.coding.tiers import Annotations, numbered
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import cells

#: The columns by which a table of several sessions may tell them apart.
SOURCES = ["session", "session_id", "file", "filename", "file_name", "dyad", "dyad_id"]
#: These may also be codes, or say whose an event is.
_IDS = ["id", "video", "subj", "subject", "subject_id", "participant", "participant_id"]
_BOOKKEEPING = re.compile(
    r"(?:coder|rater|annotator|observer)(?:_?(?:id|name|initials))?|(?:coded|checked)_(?:by|on)|initials"
    r"|(?:coding_)?date|notes?|comments?|remarks?|(?:duration|dur)(?:_(?:s|sec|seconds|ms|msec))?"
)
#: So many rows show that a column is computed from the times, and so many seconds may be lost in rounding it.
_TELLING_ROWS, _ROUNDING = 3, 0.0051


def sources(grid: Grid, names: list[str], *, leading: int = 0, starts: Array | None = None) -> Array:
    """Each row's session, where a column names it.

    An id names it in the user's `leading` columns, or if the `starts` go back wherever it changes.
    """
    if (column := column_of(names, SOURCES)) is not None:
        return grid.texts(column)
    if (column := column_of(names[:leading], _IDS)) is None and starts is not None:
        column = column_of(names, _IDS)
        column = column if column is not None and _parts_sessions(grid.texts(column), starts) else None
    if column is None:
        return grid.texts(None)
    ids = grid.texts(column)
    # An id that differs in every row numbers the rows.
    return ids if len(set(ids)) < len(ids) else grid.texts(None)


def _parts_sessions(ids: Array, starts: Array) -> bool:
    changes = np.flatnonzero(ids[1:] != ids[:-1])
    if len(set(ids)) != len(changes) + 1 or not len(changes):
        return False
    return (
        all(re.search(r"\d", name) for name in set(ids)) and not (starts[changes + 1] > starts[changes]).any()
    )


class Added(NamedTuple):
    """The places of the columns that are no coding, and of those that are probably none."""

    surely: list[int]
    probably: list[int]


def among(grid: Grid, names: Mapping[int, str], files: Array, spans: Annotations, *, first: int) -> Added:
    """Which of these columns are the user's. The tool's own start at `first`.

    They follow from the times, are named for bookkeeping, or stand before the tool's and never change in a
    session. Behind those, one that never changes may be a code that is the same for this person throughout.
    """
    sessions = numbered(files)
    constant = [n for n in names if _is_constant(grid, n, sessions)]
    named = [n for n in names if _is_bookkeeping(names[n])]
    surely = [n for n in names if (n in named and n in constant) or _is_computed(grid, n, spans)]
    surely += [n for n in constant if cells.key(names[n]) in _IDS and len(set(files)) > 1]
    surely += [n for n in constant if n < first < max(names)]
    return Added(surely, [n for n in named if n not in surely])


def _is_bookkeeping(name: str) -> bool:
    return cells.key(name) in SOURCES or _BOOKKEEPING.fullmatch(cells.key(name)) is not None


def _is_constant(grid: Grid, column: int, sessions: Array) -> bool:
    """Whether a column says the same all through each session."""
    codes = grid.codes(column)
    per_session = np.zeros(sessions.max(initial=0) + 1, int)
    per_session[sessions] = codes
    return bool((codes == per_session[sessions]).all())


def _is_computed(grid: Grid, column: int, spans: Annotations) -> bool:
    """Whether a column is each row's start, end or duration, in seconds or milliseconds."""
    if len(spans) < _TELLING_ROWS or not cells.is_number("".join(grid.row(0)[column : column + 1]).strip()):
        return False
    try:
        values = grid.times(column)
    except InputError:
        return False
    return any(
        np.ptp(times) > 2 * _ROUNDING and np.allclose(values / unit, times, rtol=0, atol=_ROUNDING)
        for times in (spans.starts, spans.ends, spans.ends - spans.starts)
        for unit in (1, 1000)
    )
