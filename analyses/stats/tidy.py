"""What the statistics take: a long table, or a store or labelled array that becomes one."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError, NotEnoughDataError, UnknownNameError
from hmstore.ops import by_session
from hmstore.store import Store

Data: TypeAlias = pd.DataFrame | xr.DataArray | xr.Dataset | Store
Names = str | Sequence[str] | None
Row = dict[str, Any]


@dataclass(frozen=True)
class Tidy:
    """A long table with its `values`, to be analysed once for each combination of `by`."""

    table: pd.DataFrame
    values: list[str]
    by: list[str]

    def each(self, analyse: Callable[[pd.DataFrame], list[Row]]) -> pd.DataFrame:
        """The rows that `analyse` gives for each part, after the labels of that part."""
        parts = self.table.groupby(self.by, sort=False, observed=True, dropna=False) if self.by else None
        with np.errstate(all="ignore"):
            found = [(key, row) for key, part in parts or [((), self.table)] for row in analyse(part)]
        if not found:
            raise NotEnoughDataError(f"There are no values of `{self.values[0]}` to analyse.")
        if clash := set(self.by) & set(found[0][1]):
            raise InputError(f"The result has its own column `{clash.pop()}`. Rename yours, and try again.")
        return pd.DataFrame([dict(zip(self.by, key, strict=True)) | row for key, row in found])


def tidy(data: Data, value: Names, factors: Sequence[str | None], by: Names) -> Tidy:
    """Check the names, and make empty text and infinite values missing.

    An array is by default analysed apart for each label of the dimensions that no factor lies along.
    """
    needed, values = [name for name in factors if name is not None], listed(value)
    if isinstance(data, xr.DataArray):
        values = [str(data.name or "value")]
        data = data.to_dataset(name=values[0])
    if not values:
        raise InputError("Name the column or variable that holds the measure, as the second argument.")
    if not isinstance(data, pd.DataFrame):
        data, by = _from_arrays(data, values, needed, by)
    names = list(dict.fromkeys([*values, *needed, *listed(by)]))
    data = data.reset_index([name for name in data.index.names if name and name not in data.columns])
    _check(names, list(data.columns))
    table = data[names].reset_index(drop=True)
    for name in values:
        table[name] = _numbers(table[name])
    for name in needed:
        table[name] = table[name].mask(table[name].isin([""]))
    return Tidy(table, values, listed(by))


def _from_arrays(
    source: xr.Dataset | Store, values: list[str], factors: list[str], by: Names
) -> tuple[pd.DataFrame, list[str]]:
    names, known = [*values, *factors, *listed(by)], list(source)
    if not isinstance(source, xr.Dataset):
        source = xr.Dataset({name: source[name] for name in names if name in values or name in source})
    _check(names, [*known, *source.variables, *source.dims])
    used = {dim for name in [*factors, *listed(by)] for dim in source[name].dims}
    if by is None:
        by = [str(dim) for dim in source[values[0]].dims if dim not in {"session", *schema.TIME_DIMS, *used}]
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
    return [names] if isinstance(names, str) else list(names or [])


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
        raise UnknownNameError(
            f"The data have no `{unknown[0]}`, only {', '.join(dict.fromkeys(map(str, known)))}. "
            "To use a session's columns, pass the store and the variable's name, or add them with "
            "assign_coords."
        )
