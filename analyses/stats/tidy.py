"""What the statistics take: a long table, or a store or labelled array that becomes one."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import phrases, schema
from hmstore.analyses.cohort import MIN_COVERAGE, nobody
from hmstore.analyses.stats import stored
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError
from hmstore.ops import by_session
from hmstore.store import Origin, Store

Data: TypeAlias = pd.DataFrame | xr.DataArray | xr.Dataset | Store
Names = str | Sequence[str] | None
Row = dict[str, Any]


@dataclass(frozen=True)
class Tidy:
    """A long table with its `values`, to be analysed once for each combination of `by`."""

    table: pd.DataFrame
    values: list[str]
    by: list[str]
    #: The columns that together tell the independent subjects or groups apart.
    subject_parts: list[str]
    #: The columns that rest on a store's tracking, and the session, spouse and event of each row.
    tracked: dict[str, Origin] = field(default_factory=dict)
    owners: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Who had too few frames, on the index of the rows whose values are missing for that, if that is known.
    left_out: pd.DataFrame | None = None

    @property
    def subject(self) -> str:
        """The one column that tells them apart."""
        if not self.subject_parts:
            raise InputError('Name the column that tells who is independent of whom, such as "group".')
        return " and ".join(self.subject_parts)

    def each(self, analyse: Callable[[pd.DataFrame], list[Row]]) -> pd.DataFrame:
        """The rows that `analyse` gives for each part, after the labels of that part.

        Those of a store or of its array end in a `note`, which names who had too few frames.
        """
        parts = self.table.groupby(self.by, sort=False, observed=True, dropna=False) if self.by else None
        with np.errstate(all="ignore"):
            found = [
                (key, row)
                for key, part in parts or [((), self.table)]
                for row in self._noted(part, analyse(part))
            ]
        if not found:
            raise NotEnoughDataError(f"There are no values of `{self.values[0]}` to analyse.")
        if clash := set(self.by) & set(found[0][1]):
            raise InputError(f"The result has its own column `{clash.pop()}`. Rename yours, and try again.")
        return pd.DataFrame([dict(zip(self.by, key, strict=True)) | row for key, row in found])

    def _noted(self, part: pd.DataFrame, rows: list[Row]) -> list[Row]:
        if self.left_out is None:
            return rows
        note = stored.left_out_note(self.left_out[self.left_out.index.isin(part.index)].drop_duplicates())
        notes = [f"{note} {row.pop('note', '')}".strip() for row in rows]
        return [row | {"note": own} for row, own in zip(rows, notes, strict=True)]


def tidy(
    data: Data,
    value: Names,
    factors: Sequence[str],
    by: Names,
    min_coverage: float = MIN_COVERAGE,
    *,
    subject: Names = None,
    several: bool = False,
) -> Tidy:
    """Check the names, and make empty text and infinite values missing.

    An array is by default analysed apart for each label of the dimensions that no factor lies along. In a
    store or its array, the values of someone under `min_coverage` in their signal are missing too.
    """
    store = data.select() if isinstance(data, Store) else None
    values, factors = listed(value), [*factors, *listed(subject)]
    if len(values) > 1 and not several:
        raise InputError(
            f"This takes one measure, not {len(values)}. Call it for each, or stack them and use `by`."
        )
    origins = {} if store is None else stored.measures(store, values, factors)
    selected: dict[str, Any] = {}
    if isinstance(data, xr.DataArray):
        values = [str(data.name or "value")]
        data = data.to_dataset(name=values[0])
    if isinstance(data, xr.Dataset):
        held = [name for name in [*values, *factors] if name in data.data_vars]
        origins = {name: origin for name in held if (origin := stored.origin(data[name]))}
        selected = {
            key: data[key].item() for key in stored.OWNERS if key in data.coords and not data[key].ndim
        }
    if not values:
        raise InputError("Name the column or variable that holds the measure, as the second argument.")
    if not isinstance(data, pd.DataFrame):
        data, by = _from_arrays(data if store is None else store, values, factors, by)
    data = data.reset_index([name for name in data.index.names if name and name not in data.columns])
    long = Tidy(_cleaned(data, values, factors, listed(by)), values, listed(by), listed(subject))
    if len(long.subject_parts) > 1:
        long.table[long.subject] = long.table.groupby(long.subject_parts, observed=True).ngroup()
    if store is None and not origins:
        return long
    owners = data[[name for name in stored.OWNERS if name in data]].reset_index(drop=True).assign(**selected)
    left_out = {name: stored.short_rows(owners, origin, min_coverage) for name, origin in origins.items()}
    for name, rows in left_out.items():
        long.table[name] = long.table[name].mask(long.table.index.isin(rows.index))
    tracked = {
        name: origin for name, origin in origins.items() if stored.is_tracked(origin.store, origin.name)
    }
    short = pd.concat(list(left_out.values()) or [nobody()])
    return replace(long, tracked=tracked, owners=owners, left_out=short)


def _cleaned(data: pd.DataFrame, values: list[str], factors: list[str], by: list[str]) -> pd.DataFrame:
    names = list(dict.fromkeys([*values, *factors, *by]))
    _check(names, list(data.columns))
    table = data[names].reset_index(drop=True)
    for name in values:
        table[name] = _numbers(table[name])
    for name in factors:
        table[name] = table[name].mask(table[name].isin([""]))
    return table


def _from_arrays(
    source: xr.Dataset | Store, values: list[str], factors: list[str], by: Names
) -> tuple[pd.DataFrame, list[str]]:
    names, known = [*values, *factors, *listed(by)], list(source)
    apart: list[str] = []
    if not isinstance(source, xr.Dataset):
        scores = stored.mean_scores(source, [name for name in names if name in factors or name not in source])
        held = {
            name: source[name] for name in names if name not in scores and (name in values or name in source)
        }
        known += stored.codes(source)
        apart = [*scores, *(stored.summaries(source, factors) if values[0] in scores else [])]
        source = xr.Dataset(held | scores)
    _check(names, [*known, *source.variables, *source.dims])
    used = {dim for name in [*factors, *listed(by)] if name not in apart for dim in source[name].dims}
    if by is None:
        # Roles differ in scores and in movement, which pooling them would take for a relation.
        dims = dict.fromkeys(dim for name in [values[0], *apart] for dim in source[name].dims)
        by = [str(dim) for dim in dims if dim not in {"session", *schema.TIME_DIMS, *used}]
    columns = source.reset_coords()[[name for name in dict.fromkeys(names) if name not in source.dims]]
    # Neighbouring frames are no independent repeats, and a corpus of them would not fit in a table.
    for name in values:
        if along := (set(schema.TIME_DIMS) - used) & set(columns[name].dims):
            columns[name] = by_session(columns[name]).mean(along)
    return columns.drop_dims(set(schema.TIME_DIMS) - used, errors="ignore").to_dataframe(), listed(by)


def _numbers(column: pd.Series) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"`{column.name}` holds text, and a measure must be numbers. Try pandas.to_numeric.")
    numbers = column.astype(float)
    return numbers.where(np.isfinite(numbers))


def listed(names: Names) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)


def levels_of(column: pd.Series) -> list[Any]:
    """The values that occur: sorted, or in a categorical's own order."""
    return list(pd.Categorical(column.dropna()).remove_unused_categories().categories)


def cell_means(
    part: pd.DataFrame, value: str, rows: str, columns: str, levels: Sequence[Any]
) -> pd.DataFrame:
    """A row for each of `rows` and a column per level; repeats are averaged, and empty cells are NaN."""
    row, labels = pd.factorize(part[rows])
    column, values = pd.Index(levels).get_indexer(part[columns]), part[value].to_numpy()
    kept = (row >= 0) & (column >= 0) & ~np.isnan(values)
    cell, size = (row * len(levels) + column)[kept], len(labels) * len(levels)
    means = np.bincount(cell, values[kept], size) / np.bincount(cell, minlength=size)
    return pd.DataFrame(means.reshape(len(labels), len(levels)), index=labels)


def _check(names: list[str], known: list[Hashable]) -> None:
    if unknown := [name for name in names if name not in known]:
        choices = dict.fromkeys(map(str, known))
        raise UnknownNameError(
            f"The data have no `{unknown[0]}`, only {', '.join(choices)}."
            f"{phrases.suggestion(str(unknown[0]), choices)} To use a session's columns, pass the store "
            "and the variable's name, or add them with assign_coords."
        )
