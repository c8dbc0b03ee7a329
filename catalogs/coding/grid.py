"""The columns of a coding tool's table, as text or as times."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hmstore.errors import InputError
from hmstore.tabular import Table, cells

#: The rows from which a layout or a decimal mark is told.
SAMPLE = 200


@dataclass(frozen=True)
class Grid:
    """Rows with their numbers. A column is given by its place; that of an absent one is None."""

    name: str
    rows: list[tuple[int, list[str]]]
    separator: str

    @classmethod
    def of(cls, table: Table) -> "Grid":
        grid = cls(table.name, list(table.rows()), table.source.separator)
        for place, (_, row) in enumerate(grid.rows):
            if len(row) > len(table.names) and (problem := table.misfit(row)):
                raise grid.fault(place, problem)
        return grid

    def fault(self, place: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.rows[place][0]}: {problem}")

    def _raw(self, column: int | None) -> list[str]:
        if column is None:
            return [""] * len(self.rows)
        return [row[column] if column < len(row) else "" for _, row in self.rows]

    def texts(self, column: int | None) -> list[str]:
        return list(map(functools.cache(cells.clean), self._raw(column)))

    def names(self, column: int | None) -> list[str]:
        """Texts, of which R's NA is blank."""
        return list(map(functools.cache(_name), self._raw(column)))

    def times(
        self, column: int, *, parse: Callable[[str, str], float] = cells.seconds, required: bool = True
    ) -> list[float]:
        """A column of numbers or clock times. Unless they are `required`, a blank is NaN."""
        texts = self._raw(column)
        mark = cells.decimal_mark((text.strip() for text in texts[:SAMPLE]), self.separator)
        with contextlib.suppress(ValueError):
            if mark == "." and math.isfinite(sum(values := list(map(float, texts)))):
                return values
        values = []
        for place, text in enumerate(map(cells.clean, texts)):
            try:
                values.append(parse(text, mark))
            except ValueError as error:
                raise self.fault(place, f'"{text[:40]}" {error}') from None
            if required and math.isnan(values[-1]):
                raise self.fault(place, "a time is missing. Fill it in, or delete the row.")
        return values


def column_of(table: Table, names: Iterable[str]) -> int | None:
    """The place of the first of these columns that a table has."""
    return next((table.index(name) for name in names if name in table), None)


def _name(cell: str) -> str:
    text = cells.clean(cell)
    return "" if text in ("NA", "<NA>") else text
