"""A catalog's table, whose faults are collected so that all can be reported at once."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hmstore import tabular
from hmstore.errors import InputError
from hmstore.phrases import plural
from hmstore.tabular import cells

MAX_BYTES = 10**8
MAX_ROWS = 1_000_000
MAX_TEXT = 2_000
#: Of one table's problems, so many are printed.
SHOWN = 200

#: What Excel makes of a time typed as 2:07, when it was meant as minutes and seconds.
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00")


@dataclass
class Row:
    """A row's cleaned cells by column. Reading a bad cell notes a problem and gives a blank."""

    sheet: Sheet
    number: int
    texts: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.texts.get(column, "")

    def optional(self, column: str) -> str:
        """The text of a cell in which R's NA means the same as nothing."""
        return "" if cells.is_missing(self[column]) else self[column]

    def complain(self, problem: str) -> None:
        self.sheet.problems.append((self.number, f"row {self.number}: {problem}"))

    def value(self, column: str, parse: Callable[[str, str], float] = cells.number) -> float | None:
        try:
            value = parse(self[column], self.sheet.mark)
        except ValueError as error:
            self.complain(f'{column} "{self[column]}" {error}')
            return None
        return None if math.isnan(value) else value

    def seconds(self, column: str) -> float | None:
        value = self.value(column, cells.seconds)
        if value is not None and abs(value) > cells.MAX_SECONDS:
            self.complain(f"{column} is past the limit of {cells.MAX_SECONDS // 3600} hours. Give seconds.")
        return value

    def interval(self) -> tuple[float | None, float | None]:
        start, end = self.seconds("start"), self.seconds("end")
        if start is not None and start < 0:
            self.complain("start is negative. Give the time from the start of the session.")
        elif end is not None and end <= (start or 0):
            self.complain(f'end "{self["end"]}" is not after start "{self["start"] or 0}".')
        elif end and end >= 3600 and _WHOLE_MINUTES.fullmatch(self["end"]) and self.sheet.lacks_seconds():
            self.complain(f'end "{self["end"]}" may be mm:ss that Excel took for hours. Give seconds.')
        return start, end


@dataclass
class Sheet:
    """The rows that have their required cells, and what is wrong so far."""

    name: str
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)
    mark: str = "."
    #: Rows that lack a required cell.
    incomplete: list[Row] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
        sheet = cls(path.name)
        with sheet._noting():
            table = tabular.read(path, known=[*required, *optional], max_bytes=MAX_BYTES)
            sheet._load(_with_spouse(table) if "spouse" in (*required, *optional) else table, required)
        return sheet

    def complain(self, problem: str) -> None:
        self.problems.append((0, problem if problem.startswith("row ") else f"it {problem}"))

    def lacks_seconds(self) -> bool:
        return all(_WHOLE_MINUTES.fullmatch(row["end"]) for row in self.rows if row["end"])

    def unify(self, column: str, spell: Callable[[str], str] = str) -> None:
        """Give labels that differ only in letter case their commonest spelling; in a tie, lower case."""
        counts = Counter(spell(row[column]) for row in self.rows)
        ranked = sorted(counts, key=lambda label: (counts[label], label))
        usual = {label.casefold(): label for label in ranked}
        for row in self.rows:
            row.texts[column] = usual[row[column].casefold()]

    def _load(self, table: tabular.Table, required: Sequence[str]) -> None:
        self.columns = [key for key in table.keys if key]
        if not self._check_header(table, required):
            return
        saved = list(itertools.islice(table.rows(), MAX_ROWS + 1))
        if len(saved) > MAX_ROWS:
            raise InputError(f"has over {MAX_ROWS:,} rows, the limit. Split the study.")
        for number, texts in saved:
            named = zip(table.keys, map(cells.clean, texts), strict=False)
            row = Row(self, number, {key: text for key, text in named if key})
            problems = [table.misfit(texts), *_cell_problems(row, required)]
            for problem in filter(None, problems):
                row.complain(problem)
            (self.incomplete if any(problems) else self.rows).append(row)
        texts_seen = {text for row in self.rows for text in row.texts.values()}
        self.mark = cells.decimal_mark(texts_seen, table.source.separator)

    def _check_header(self, table: tabular.Table, required: Sequence[str]) -> bool:
        for name in dict.fromkeys([*required, *self.columns]):
            if table.count(name) > 1:
                self.complain(f'has {table.count(name)} columns named "{name}". Give each its own name.')
            elif name not in table:
                with self._noting():
                    table.index(name)
        return not self.problems

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.complain(str(error).removeprefix(self.name).lstrip(", "))


def _with_spouse(table: tabular.Table) -> tabular.Table:
    """Outside the study of couples, the column of people's roles is seldom headed `spouse`."""
    others = [name for name in ("role", "person") if name in table]
    if "spouse" in table or not others:
        return table
    names = [
        "spouse" if key == others[0] else name for key, name in zip(table.keys, table.names, strict=True)
    ]
    return replace(table, names=names)


def _cell_problems(row: Row, required: Sequence[str]) -> Iterator[str]:
    yield from (f"{column} is empty." for column in required if not row[column])
    for column, text in row.texts.items():
        if len(text) > MAX_TEXT:
            yield f"{column} is longer than {MAX_TEXT:,} characters, the limit."


def raise_problems(sheets: Iterable[Sheet]) -> None:
    """Raise one error with every problem of every table, if there is any."""
    lines = []
    for sheet in sheets:
        problems = [text for _, text in sorted(dict.fromkeys(sheet.problems), key=lambda found: found[0])]
        if problems:
            lines.append(f"{sheet.name} has {len(problems)} {plural(len(problems), 'problem')}:")
            lines += [f"  {text}" for text in problems[:SHOWN]]
        if len(problems) > SHOWN:
            lines.append(f"  and {len(problems) - SHOWN:,} more.")
    if lines:
        raise InputError("\n".join(lines))
