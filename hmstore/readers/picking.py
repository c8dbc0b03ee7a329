"""Which of a plain table's columns are whose, and what each is called."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hmstore import seating
from hmstore.errors import InputError
from hmstore.phrases import first_of
from hmstore.readers import naming
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table, cells

#: So many columns are named in a message.
_MOST_NAMED = 12


@dataclass(frozen=True)
class Pick:
    """A column that is one of a person's variables."""

    spouse: str
    place: int
    #: Empty for a person's one signal, until its header and its values have named it.
    name: str = ""
    sign: int = 1
    #: Whether it was taken only because it is there.
    is_spare: bool = False


def by_name(table: Table, signals: list[int], request: Request) -> list[Pick]:
    """The columns that the catalog or the header gives to each person; none if nothing names any."""
    picks = {spouse: _own(table, signals, spouse, request) for spouse in request.people}
    if all(picks.values()):
        return [pick for own in picks.values() for pick in own]
    if any(picks.values()):
        raise whose(table, signals)
    return []


def _own(table: Table, signals: list[int], spouse: str, request: Request) -> list[Pick]:
    rows = request.picks(spouse)
    picks = [
        pick
        for column, variable in rows.items()
        for pick in _of_row(table, signals, spouse, column, variable, is_alone=len(rows) == 1)
    ]
    asked = [pick for pick in picks if not pick.is_spare]
    if len(rows) > 1 and rows.get("") == "" and len(asked) == len(picks) and len(request.people) == 1:
        picks += everything(table, signals, spouse)
    places, names = {pick.place for pick in asked}, {pick.name for pick in asked}
    return asked + [p for p in picks if p.is_spare and p.place not in places and p.name not in names]


def _of_row(
    table: Table, signals: list[int], spouse: str, column: str, variable: str, *, is_alone: bool
) -> list[Pick]:
    """The column with the given name or the person's own, or else those whose names start with it."""
    stem = cells.key(column or spouse)
    is_there = any(table.keys[place] == stem for place in signals)
    starting = [] if is_there else [place for place in signals if table.keys[place].startswith(f"{stem}_")]
    if starting and not variable:
        return [Pick(spouse, n, table.keys[n].removeprefix(f"{stem}_"), is_spare=True) for n in starting]
    if len(starting) > 1:
        raise _which(table, starting, variable)
    if not (starting or is_there or column):
        return []
    place = starting[0] if starting else table.place(column or spouse)
    name, sign = naming.signed(variable)
    if not (name or is_alone):
        name = _own_name(table, spouse, place)
    return [Pick(spouse, place, name, sign)]


def _own_name(table: Table, spouse: str, place: int) -> str:
    return naming.quantity({spouse: table.names[place]}) or table.keys[place]


def everything(table: Table, signals: list[int], spouse: str) -> list[Pick]:
    return [Pick(spouse, place, table.keys[place], is_spare=True) for place in signals]


def in_order(table: Table, signals: list[int], request: Request) -> list[Pick]:
    """Columns as people, in reading order."""
    picks = []
    for spouse, position in request.people.items():
        variable = request.picks(spouse).get("", "")
        is_only = len(signals) == len(request.people) == 1 and not seating.number_of(position)
        number = 1 if is_only else seating.place_among(len(signals), position)
        if not number and variable:
            raise _which(table, signals, variable)
        if not number:
            seats = " If those are the people in reading order, a `position` for each will do."
            raise whose(table, signals, otherwise=seats if len(signals) == len(request.people) else "")
        picks.append(Pick(spouse, signals[number - 1], *naming.signed(variable)))
    return picks


def _in_use(columns: dict[int, Array]) -> list[int]:
    """MEA writes a column for each region that it could have, with zeros for those that were not drawn."""
    used = [place for place, column in columns.items() if (column > 0).any() or (column < 0).any()]
    return used if used and len(columns) > len(seating.SIDES) else list(columns)


def count(table: Table, columns: dict[int, Array]) -> int:
    """The people in a table without a clock."""
    return len(_in_use(columns)) if _are_people(table, columns) else 1


def whose(table: Table, signals: list[int], *, otherwise: str = "") -> InputError:
    return InputError(
        f"{table.name} does not say whose columns are whose. Give each person's `column` in recordings.csv, "
        f"and as `variable` what it holds, unless that is motion energy; it has {_listed(table, signals)}."
        f"{otherwise}"
    )


def _which(table: Table, places: list[int], variable: str) -> InputError:
    return InputError(
        f'{table.name} has {len(places)} columns that could be "{variable}". Give the one as `column` in '
        f"recordings.csv: {_listed(table, places)}."
    )


def _listed(table: Table, places: list[int]) -> str:
    return first_of([table.names[place] for place in places], _MOST_NAMED)


def without_namesakes(table: Table, picks: list[Pick]) -> tuple[list[Pick], list[str]]:
    counts = Counter((pick.spouse, pick.name) for pick in picks)
    twice = [pick for pick in picks if pick.is_spare and counts[pick.spouse, pick.name] > 1]
    if not twice:
        return picks, []
    names = first_of(list(dict.fromkeys(table.names[pick.place] for pick in twice)), _MOST_NAMED)
    problem = f"{table.name} has several columns named {names}"
    fix = "To store one, give its number as `column` in recordings.csv, and a `variable`."
    if len(twice) == len(picks):
        raise InputError(f"{problem}. {fix}")
    return [pick for pick in picks if pick not in twice], [f"{problem}, which are left out. {fix}"]


def spare(picks: list[Pick]) -> set[int]:
    """The columns that nobody asked for, and that are no part of a variable such as `pose`."""
    names = {pick.name for pick in picks}
    needed = {pick.place for pick in picks if not pick.is_spare or naming.is_declared(pick.name, names)}
    return {pick.place for pick in picks} - needed if len(names) > 1 else set()


def _are_people(table: Table, places: Iterable[int]) -> bool:
    """Whether headers differ only in whom or what region they name, or most say nothing else."""
    words = [naming.own_words(table.names[place]) for place in places]
    return len(set(words)) == 1 or 2 * words.count(frozenset()) > len(words)


def unnamed(table: Table, request: Request, columns: dict[int, Array], *, has_clock: bool) -> list[Pick]:
    """Whose the columns are, where nothing names them."""
    if wants_everything(request) and not _are_people(table, columns):
        return everything(table, list(columns), *request.people)
    if has_clock and table.has_header and len(request.people) > 1:
        raise whose(table, list(columns))
    return in_order(table, _in_use(columns), request)


def without_faulty(
    table: Table, picks: list[Pick], columns: dict[int, Array]
) -> tuple[list[Pick], list[str]]:
    """Spare columns that hold text go. A note names those that hold numbers too."""
    faulty = [place for place, values in columns.items() if np.isinf(values).any()]
    notes = [
        f"{table.fault(int(np.isinf(columns[place]).argmax()), table.names[place])} is not a number, so "
        "that column is left out. To store it, correct the cell or leave it empty."
        for place in itertools.islice((n for n in faulty if np.isfinite(columns[n]).any()), _MOST_NAMED)
    ]
    sound = [pick for pick in picks if pick.place not in faulty]
    if not sound:
        raise InputError(notes[0] if notes else f"{table.name} has no column of numbers to read.")
    return sound, notes


def doubts(table: Table, picks: list[Pick], columns: dict[int, Array]) -> list[str]:
    """What to say where the headers of a table without a clock leave open whether it is motion energy."""
    doubtful = [pick for pick in picks if not pick.name or pick.name == table.keys[pick.place]]
    headers = [table.names[pick.place] for pick in doubtful]
    if not any(map(naming.own_words, headers)) or naming.names_a_measure(headers):
        return []
    listed = first_of(headers, _MOST_NAMED)
    if blank := {pick.spouse: table.names[pick.place] for pick in doubtful if not pick.name}:
        return [
            f"The signal under {listed} in {table.name} is stored as `{naming.quantity(blank) or 'energy'}`. "
            "To say what it is, give `variable` in recordings.csv; for motion energy, that is energy."
        ]
    if all(pick.is_spare and _are_counts(columns[pick.place]) for pick in doubtful):
        return [
            f"{listed} in {table.name} are stored as one person's variables. If they are people's motion "
            "energy, give each person's `column` in recordings.csv, and energy as `variable`."
        ]
    return []


def _are_counts(values: Array) -> bool:
    return not ((values < 0).any() or (values > np.floor(values)).any())


def named(table: Table, picks: list[Pick], columns: dict[int, Array]) -> list[Pick]:
    """Name each person's one signal by what the headers share. If they say only whose it is, it is energy."""
    blank = [pick for pick in picks if not pick.name]
    if not blank:
        return picks
    values = [columns[pick.place] for pick in blank]
    headers = {pick.spouse: table.names[pick.place] for pick in blank}
    name = naming.quantity(headers)
    if not name and naming.names_a_measure(headers.values()):
        return [replace(pick, name=pick.name or _own_name(table, pick.spouse, pick.place)) for pick in picks]
    if not name and (is_negative := np.any([column < 0 for column in values], axis=0)).any():
        raise table.fault(
            int(is_negative.argmax()),
            "motion energy cannot be negative. If this is another signal, give its name as `variable` in "
            "recordings.csv.",
        )
    return [replace(pick, name=pick.name or name or "energy") for pick in picks]


def wants_everything(request: Request) -> bool:
    return len(request.people) == 1 and not request.picks(*request.people).get("")
