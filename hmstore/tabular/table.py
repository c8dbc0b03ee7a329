"""Find a table in a file, and give its columns as text or as numbers."""

import array
import functools
import itertools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hmstore.errors import InputError
from hmstore.phrases import suggestion
from hmstore.schema import Array
from hmstore.tabular import cells, columns, files
from hmstore.tabular.habits import BARE_ROW, Habits

MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
#: A file of fewer bytes is quick to read cell by cell, which checks more.
SMALL = 10_000
#: So many rows show whether the rows have names.
_NAMED_ROWS = 10
_LETTER = re.compile(r"[^\W\d]")


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. Rows are numbered as a spreadsheet shows them."""

    source: files.Delimited | files.Worksheet
    #: The rows above the header, such as a title or settings.
    preamble: list[list[str]]
    #: The header's cells. Without a header, the columns are named "1", "2" and so on.
    names: list[str]
    has_header: bool = True

    @property
    def name(self) -> str:
        return self.source.path.name

    @functools.cached_property
    def keys(self) -> list[str]:
        return [cells.key(name) for name in self.names]

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, key in enumerate(self.keys):
            places.setdefault(key, []).append(place)
        return places

    def places(self, name: str) -> list[int]:
        """Where the columns with this name are, in any letter case."""
        return self._places.get(cells.key(name), [])

    def count(self, name: str) -> int:
        return len(self.places(name))

    def __contains__(self, name: str) -> bool:
        return self.count(name) > 0

    def index(self, name: str) -> int:
        """The place of a column. Letter case counts only where nothing else tells two columns apart."""
        found = self.places(name)
        if not found:
            hint = suggestion(name, self.names) or f" Its columns are {', '.join(self.names[:12])}."
            raise InputError(f'{self.name} has no column "{name}".{hint}')
        exact = found if len(found) == 1 else [place for place in found if self.names[place] == name]
        if len(exact) != 1:
            raise InputError(f'{self.name} has {len(found)} columns named "{name}". Give each its own name.')
        return exact[0]

    def place(self, column: str) -> int:
        """The place of a column that is given by its name or else its number. Row names do not count."""
        skipped = 1 if self.has_row_names else 0
        is_number = column.isdecimal() and 1 <= int(column) <= len(self.names) - skipped
        if is_number and (column not in self or self.index(column) < skipped):
            return int(column) - 1 + skipped
        return self.index(column)

    @functools.cached_property
    def has_row_names(self) -> bool:
        """Whether the first column is R's or pandas's, also after they have read it and saved it again."""
        if not self.has_header or self.keys[0] not in ("unnamed_0", "index", "x", "1"):
            return not self.keys[0]
        names = [row[0] for row in self.sample(_NAMED_ROWS)]
        return any(names == [str(n + start) for n in range(_NAMED_ROWS)] for start in (0, 1))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything, with their numbers."""
        numbered = itertools.islice(enumerate(self.source.rows(), 1), self._skipped, None)
        # CARMA rules a line of per cent signs under its header.
        return ((n, row) for n, row in numbered if any(map(str.strip, row)) and "%%%%%%" not in row)

    @property
    def _skipped(self) -> int:
        return len(self.preamble) + (1 if self.has_header else 0)

    def sample(self, rows: int = 200) -> list[list[str]]:
        """The first rows, to tell what the columns hold."""
        return [[cell.strip() for cell in row] for _, row in itertools.islice(self.rows(), rows)]

    def fault(self, place: int, problem: str) -> InputError:
        """An error about the row that `numbers` gave at this place."""
        number, _ = next(itertools.islice(self.rows(), place, None))
        return InputError(f"{self.name}, row {number}: {problem}")

    def misfit(self, row: list[str]) -> str:
        """What is wrong with a row that runs past the header, if it does."""
        if not any(cell.strip() for cell in row[len(self.names) :]):
            return ""
        return (
            f"it has more cells than the {len(self.names)} that the header names. "
            "Name every column, and put quotes round a cell that holds the separator."
        )

    def numbers(
        self, names: Sequence[str], *, times: Collection[str] = (), first: int | None = None
    ) -> Array:
        """The named columns, as (column, row), with NaN where missing; only the `first` rows if given.

        The columns in `times` may be written as mm:ss.s.
        """
        places = [self.index(name) for name in names]
        parsers = {place: cells.seconds for place, name in zip(places, names, strict=True) if name in times}
        return self.numbers_at(places, Habits(times=parsers), first=first)

    def numbers_at(self, places: list[int], habits: Habits, *, first: int | None = None) -> Array:
        """The same for the columns at some places, in the table of a program with these habits."""
        if len(self.names) <= BARE_ROW + 1:  # Here a bare row cannot be told from one that was cut short.
            habits = replace(habits, bare_rows=False)
        values = None if first else self._parse_at_once(places, habits)
        if values is None:
            values = self._parse_each_cell(places, habits, first)
        if not values.shape[1]:
            raise InputError(f"{self.name} has no rows below its header. Export it again.")
        self._refuse_beyond_limit(values.shape[1])
        return values

    def _refuse_beyond_limit(self, rows: int) -> None:
        if rows > MAX_ROWS:
            raise InputError(f"{self.name} has over {MAX_ROWS:,} rows, the limit. Split it into sessions.")

    @functools.cached_property
    def _mark(self) -> str:
        head = itertools.islice(self.source.head(), self._skipped, None)
        return cells.decimal_mark({cell.strip() for row in head for cell in row}, self.source.separator)

    def _parse_at_once(self, places: list[int], habits: Habits) -> Array | None:
        """The quick reading of a large and tidy file; None for one that needs a look at each cell."""
        source = self.source
        if not isinstance(source, files.Delimited) or source.path.stat().st_size < SMALL:
            return None
        mark = "." if source.separator == "," else self._mark
        # The quick reading counts lines where we count rows.
        if not mark or any("\n" in cell for row in self.preamble for cell in row):
            return None
        return columns.read(
            source,
            places,
            skip=self._skipped,
            width=len(self.names),
            mark=mark,
            limit=MAX_ROWS,
            habits=habits,
        )

    def _parse_each_cell(self, places: list[int], habits: Habits, first: int | None) -> Array:
        values = array.array("d")
        for count, (number, row) in enumerate(itertools.islice(self.rows(), first)):
            self._refuse_beyond_limit(count)
            if habits.bare_rows and len(row) <= BARE_ROW:
                row = row + [""] * (len(self.names) - len(row))
            short = "it has fewer cells than the header. If the file was cut short, delete this row."
            if problem := short if len(row) < len(self.names) else self.misfit(row):
                raise InputError(f"{self.name}, row {number}: {problem}")
            for place in places:
                try:
                    values.append(habits.value(place, row[place].strip(), self._mark))
                except ValueError as error:
                    cell = f'{self.names[place]} "{cells.clean(row[place])[:40]}"'
                    raise InputError(f"{self.name}, row {number}: {cell} {error}") from None
        return np.frombuffer(values).reshape(-1, len(places)).T


def read(path: str | os.PathLike[str], *, known: Collection[str], max_bytes: int = files.MAX_BYTES) -> Table:
    """The table in a text file or a workbook.

    Its header is the row with most of the `known` names. Where none has any, it is the row above the
    first row of numbers.
    """
    path, numeric = Path(path), []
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


def _with_row_names(table: Table) -> Table:
    """R's write.table gives its row names no cell in the header. Here they get a column without a name."""
    source, width = table.source, len(table.names)
    if not isinstance(source, files.Delimited) or not table.names[0]:
        return table
    skipped = len(table.preamble) + table.has_header
    rows = list(itertools.islice(filter(any, itertools.islice(source.head(), skipped, None)), _NAMED_ROWS))
    lines = [line for line in source.lines[skipped:] if line.strip()][:_NAMED_ROWS]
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
    for row in source.head():
        if found and len(row) > 20:  # Below a header, a row this wide is data, and slow to look through.
            break
        names = [] if _is_data(row) else _header(source.path, row)
        matches = len(known.intersection(map(cells.key, names)))
        score = (matches, sum(not cells.is_number(name) for name in names if name))
        if matches and score > best:
            best, found = score, Table(source, list(head), names)
        head.append(row)
    return found


def _is_data(row: list[str]) -> bool:
    """Whether a row has no letter, and so no name."""
    return not _LETTER.search("".join(row))


def _by_numbers(source: files.Delimited | files.Worksheet) -> Table | None:
    head: list[list[str]] = []
    found = None
    for row in source.head():
        texts = _header(source.path, row)
        numbers = sum(map(cells.is_number, texts))
        given = [text for text in texts if not cells.is_missing(text)]
        if texts and (2 * numbers > len(given) or not given):
            if found or any(cell.strip() for above in head for cell in above):
                return found
            return Table(source, head, [str(n + 1) for n in range(len(texts))], has_header=False)
        if texts and not numbers:  # A first row of data with one bad cell must not pass for the header.
            found = Table(source, list(head), texts)
        head.append(row)
    return None


def _header(path: Path, row: list[str]) -> list[str]:
    width = max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)
    if width > MAX_COLUMNS:
        raise InputError(
            f"{path.name} has over {MAX_COLUMNS:,} columns, the limit. Keep those that you need."
        )
    return [cells.clean(cell) for cell in row[:width]]
