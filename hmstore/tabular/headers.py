"""Find the header of the table in a file."""

import itertools
import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from hmstore.errors import InputError
from hmstore.tabular import cells, files
from hmstore.tabular.table import NAMED_ROWS, Table

MAX_COLUMNS = 5_000
_LETTER = re.compile(r"[^\W\d]")


def read(path: str | os.PathLike[str], *, known: Collection[str], max_bytes: int = files.MAX_BYTES) -> Table:
    """The table in a text file or a workbook.

    Its header is the row with most of the `known` names. Where none has any, it is the row above the
    first row of numbers.
    """
    path, numeric = Path(path).expanduser(), []
    for source in files.readings(path, max_bytes):
        if table := _by_names(source, set(known)):
            return _with_row_names(table)
        numeric.append(_by_numbers(source))
    tables = [table for table in numeric if table]
    if not tables:
        raise InputError(
            f"{path.name} has no header in its first {files.HEAD_ROWS} rows. "
            f"Name its columns, with one of {', '.join(list(known)[:4])} among them."
        )
    return _with_row_names(max(tables, key=lambda table: len(table.names)))


def read_sheets(path: Path, *, known: Collection[str]) -> dict[str, Table]:
    """By title, each sheet of a workbook that holds a table. Headers are found as by `read`."""
    sheets = (sheet for sheet in files.readings(path, files.MAX_BYTES) if isinstance(sheet, files.Worksheet))
    tables = {sheet.title: _by_names(sheet, set(known)) or _by_numbers(sheet) for sheet in sheets}
    return {title: table for title, table in tables.items() if table}


def _with_row_names(table: Table) -> Table:
    """R's write.table gives its row names no cell in the header. Here they get a column without a name."""
    source, width = table.source, len(table.names)
    if not isinstance(source, files.Delimited) or not table.names[0]:
        return table
    skipped = len(table.preamble) + table.has_header
    rows = list(itertools.islice(filter(any, source.head[skipped:]), NAMED_ROWS))
    lines = [line for line in source.lines[skipped:] if line.strip()][:NAMED_ROWS]
    if not table.has_header:
        is_named = width > 1 and all(line.startswith('"') and line.count('"') == 2 for line in lines)
        return replace(table, names=["", *table.names[:-1]]) if is_named else table
    if not rows or any(len(row) != width + 1 or not row[-1].strip() for row in rows):
        return table
    # Between commas, one cell too many may be a decimal comma.
    counted = source.separator != "," and [row[0] for row in rows] == [str(n + 1) for n in range(len(rows))]
    is_named = counted or all(line.startswith('"') for line in lines)
    return replace(table, names=["", *table.names]) if is_named else table


def _by_names(source: files.Delimited | files.Worksheet, known: set[str]) -> Table | None:
    head: list[list[str]] = []
    best, found = (0, 0), None
    for row in source.head:
        if found and len(row) > 20:  # Below a header, a row this wide is data, and slow to look through.
            break
        names = [] if _is_data(row, is_below=found is not None) else _header(source.path, row)
        matches = len(known.intersection(map(cells.key, names)))
        score = (matches, sum(not cells.is_number(name) for name in names if name))
        if matches and score > best:
            best, found = score, Table(source, list(head), names)
        head.append(row)
    return found


def _is_data(row: list[str], *, is_below: bool) -> bool:
    """Whether a row has no letter or, if it `is_below` a header, starts with a digit."""
    return (is_below and "".join(row[:1])[:1].isdigit()) or not _LETTER.search("".join(row))


def _by_numbers(source: files.Delimited | files.Worksheet) -> Table | None:
    head: list[list[str]] = []
    found = None
    for row in source.head:
        texts = _header(source.path, row)
        if not head and _is_numbering(texts):
            return Table(source, [row], [text and str(int(text) + 1) for text in texts], has_header=False)
        numbers = sum(cells.is_number(text) or cells.ungrouped(text) is not None for text in texts)
        given = [text for text in texts if not cells.is_missing(text)]
        if texts and (2 * numbers > len(given) or not given):
            if found or any(cell.strip() for above in head for cell in above):
                return found
            return Table(source, [], [str(n + 1) for n in range(len(texts))], has_header=False)
        # Neither a first row of data with one bad cell nor a row of units must pass for the header.
        is_units = found and len(texts) == len(found.names) > 1 and len(set(texts)) == 1
        if texts and not numbers and not is_units:
            found = Table(source, list(head), texts)
        head.append(row)
    return None


def _is_numbering(texts: list[str]) -> bool:
    """Whether a row is what pandas writes above columns without names. `0 1` alone may well be data."""
    numbers = texts[1:] if texts[:1] == [""] else texts
    return len(texts) > 2 and numbers == [str(n) for n in range(len(numbers))]


def _header(path: Path, row: list[str]) -> list[str]:
    width = max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)
    if width > MAX_COLUMNS:
        raise InputError(
            f"{path.name} has over {MAX_COLUMNS:,} columns, the limit. Keep those that you need."
        )
    return [cells.clean(cell) for cell in row[:width]]
