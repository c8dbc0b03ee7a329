"""A table in a file, which gives its columns as text or as numbers."""

import array
import collections
import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmstore.errors import InputError
from hmstore.phrases import suggestion
from hmstore.schema import Array
from hmstore.tabular import cells, columns, files, totals
from hmstore.tabular.habits import BARE_ROW, Habits

MAX_ROWS = 10_000_000
#: A file of fewer bytes is quick to read cell by cell, which checks more.
SMALL = 10_000
#: So many rows show whether the rows have names.
NAMED_ROWS = 10


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. Rows are numbered as a spreadsheet shows them."""

    source: files.Delimited | files.Worksheet
    #: The rows above the header, such as a title or settings.
    preamble: list[list[str]]
    #: The header's cells. Without a header, the columns are named "1", "2" and so on.
    names: list[str]
    has_header: bool = True
    #: Whether a row of empty cells is a frame without values, as pandas writes one. A blank line is none.
    counts_empty_rows: bool = False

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
        names = [row[0] for row in self.sample(NAMED_ROWS)]
        return any(names == [str(n + start) for n in range(NAMED_ROWS)] for start in (0, 1))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything, with their numbers, and the gaps before them if those count."""
        gaps: list[tuple[int, list[str]]] = []
        for number, row in itertools.islice(enumerate(self.source.rows(), 1), self._skipped, None):
            if not any(map(str.strip, row)):
                if self.counts_empty_rows and len(row) >= len(self.names):
                    gaps.append((number, row))
            elif "%%%%%%" not in row:  # CARMA rules such a line under its header.
                yield from gaps
                gaps.clear()
                yield number, row

    @property
    def _skipped(self) -> int:
        return len(self.preamble) + (1 if self.has_header else 0)

    def frames(self) -> Iterator[tuple[int, list[str]]]:
        """The same without the rows at the end that are labelled as totals."""
        rows = self.rows()
        waiting = collections.deque(itertools.islice(rows, totals.MOST_ROWS))
        for row in rows:
            waiting.append(row)
            yield waiting.popleft()
        for _ in range(totals.count_labelled([row for _, row in waiting])):
            waiting.pop()
        while waiting and not any(waiting[-1][1]):
            waiting.pop()
        yield from waiting

    def sample(self, rows: int) -> list[list[str]]:
        """The first rows, to tell what the columns hold."""
        return [[cell.strip() for cell in row] for _, row in itertools.islice(self.frames(), rows)]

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
        """The same for the columns at some places, in the table of a program with these habits.

        Totals and means below the table are left out.
        """
        self._refuse_totals_on_top()
        if len(self.names) <= BARE_ROW + 1:  # Here a bare row cannot be told from one that was cut short.
            habits = replace(habits, bare_rows=False)
        values = None if first else self._parse_at_once(places, habits)
        if values is None:
            values = self._parse_each_cell(places, habits, first)
        if not values.shape[1]:
            raise InputError(f"{self.name} has no rows below its header. Export it again.")
        self._refuse_beyond_limit(values.shape[1])
        return values if values.shape[1] == first else totals.without_unlabelled(values)

    def _refuse_totals_on_top(self) -> None:
        rows = [row for _, row in itertools.islice(self.rows(), totals.MOST_ROWS)]
        # Further along a row, such a word marks that frame.
        lead = next((cell for row in rows for cell in row if cell.strip()), "")
        if totals.is_label(lead) and totals.count_labelled(rows[::-1]):
            raise self.fault(0, "it sums up the table, and is no frame. Delete it, or move it to the end.")

    def _refuse_beyond_limit(self, rows: int) -> None:
        if rows > MAX_ROWS:
            raise InputError(f"{self.name} has over {MAX_ROWS:,} rows, the limit. Split it into sessions.")

    @functools.cached_property
    def _mark(self) -> str:
        head = self.source.head[self._skipped :]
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
            counts_empty_rows=self.counts_empty_rows,
        )

    def _parse_each_cell(self, places: list[int], habits: Habits, first: int | None) -> Array:
        values = array.array("d")
        for count, (number, row) in enumerate(itertools.islice(self.frames(), first)):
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
