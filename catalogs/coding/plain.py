"""Any table with a start, an end and a label for each event."""

from hmstore.catalogs.coding.additions import sources
from hmstore.catalogs.coding.grid import Grid, column_of
from hmstore.catalogs.coding.tiers import Annotations, Observation, observations, tiers_of
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import Table

#: What may follow the name of a time, with its units per second.
_UNITS = {"": 1, "_s": 1, "_sec": 1, "_seconds": 1, "_ms": 1000, "_msec": 1000}
_STARTS, _ENDS, _DURATIONS = (
    {name + suffix: unit for name in names for suffix, unit in _UNITS.items()}
    for names in (
        ("start", "begin", "onset", "start_time", "begin_time", "tmin"),
        ("end", "stop", "offset", "end_time", "stop_time", "tmax"),
        ("duration",),
    )
)
LABELS = ["label", "annotation", "text", "behavior", "behaviour", "code", "value", "event", "trial_type"]
PEOPLE = ["spouse", "participant", "speaker", "subject"]
TIERS = ["tier", "tier_name", "tier_id"]

KNOWN = [*_STARTS, *_ENDS, *_DURATIONS, *LABELS, *PEOPLE, *TIERS]


def fits(table: Table) -> bool:
    return any(name in table for name in _STARTS) and any(name in table for name in _ENDS | _DURATIONS)


def read(table: Table, grid: Grid) -> list[Observation]:
    label, tier, person = (column_of(table.names, names) for names in (LABELS, TIERS, PEOPLE))
    if (label, tier, person) == (None, None, None):
        raise InputError(f"{table.name} has times, but no column that says of what. Name that one `label`.")
    starts, has_ends = _seconds(table, grid, _STARTS), any(name in table for name in _ENDS)
    ends = _seconds(table, grid, _ENDS) if has_ends else starts + _seconds(table, grid, _DURATIONS)
    files, people = sources(grid, table.names), grid.names(person)
    tiers = people if tier is None else grid.texts(tier)
    found = observations(tiers_of(files, tiers, people, Annotations(grid.texts(label), starts, ends)))
    for observation in found:
        observation.is_typed = True
    return found


def _seconds(table: Table, grid: Grid, units: dict[str, int]) -> Array:
    name = next(name for name in units if name in table)
    return grid.times(table.index(name)) / units[name]
