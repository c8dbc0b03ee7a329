"""Any table with a start, an end and a label for each event."""

from hmstore.catalogs.coding.grid import Grid, column_of
from hmstore.catalogs.coding.tiers import Observation, observations
from hmstore.errors import InputError
from hmstore.tabular import Table

#: What may follow the name of a time, with its units per second.
_UNITS = {"": 1, "_s": 1, "_sec": 1, "_seconds": 1, "_ms": 1000, "_msec": 1000}
_STARTS = {
    name + suffix: unit
    for name in ("start", "begin", "onset", "start_time", "begin_time")
    for suffix, unit in _UNITS.items()
}
_ENDS = {
    name + suffix: unit
    for name in ("end", "stop", "offset", "end_time", "stop_time")
    for suffix, unit in _UNITS.items()
}
_LABELS = ["label", "annotation", "text", "behavior", "behaviour", "code", "value", "event"]
_PEOPLE = ["spouse", "participant", "speaker", "subject"]

KNOWN = [*_STARTS, *_ENDS, *_LABELS, *_PEOPLE, "tier"]


def fits(table: Table) -> bool:
    return any(name in table for name in _STARTS) and any(name in table for name in _ENDS)


def read(table: Table) -> list[Observation]:
    label, tier, person = (column_of(table, names) for names in (_LABELS, ["tier"], _PEOPLE))
    if (label, tier, person) == (None, None, None):
        raise InputError(f"{table.name} has times, but no column that says of what. Name that one `label`.")
    grid = Grid.of(table)
    starts, ends = (_seconds(table, grid, names) for names in (_STARTS, _ENDS))
    files, people = grid.texts(column_of(table, ["session", "file"])), grid.names(person)
    annotations = zip(grid.texts(label), starts, ends, strict=True)
    found = observations(
        zip(files, people if tier is None else grid.texts(tier), people, annotations, strict=True)
    )
    for observation in found:
        observation.is_typed = True
    return found


def _seconds(table: Table, grid: Grid, units: dict[str, int]) -> list[float]:
    name = next(name for name in units if name in table)
    return [time / units[name] for time in grid.times(table.index(name))]
