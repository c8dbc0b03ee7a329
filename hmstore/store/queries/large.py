"""A DataArray too large to load for a mean: it reduces in blocks, and puts arithmetic off."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from xarray.typing import DataArrayGroupBy

from hmstore import schema
from hmstore.store.queries import blocks, deferred, reductions

#: xarray needs up to four times an array's size to reduce it.
LARGE_BYTES = 2**26

_POOLED = "hmstore_pooled"
_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
_OPERATORS = [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge", "eq", "ne"]
_CELL_BY_CELL = [
    *(f"__{name}__" for name in [*_OPERATORS, "neg", "pos", "abs", "invert"]),
    *["astype", "clip", "fillna", "isnull", "notnull", "round", "where"],
]


class LargeArray(xr.DataArray):
    """It gives what a plain DataArray gives. Whatever is small, loaded or chunked turns into a plain one."""

    __slots__ = ()

    def __init__(self, *arguments: Any, **options: Any):
        super().__init__(*arguments, **options)
        if self.nbytes <= LARGE_BYTES or self.chunks:
            self._become_plain()

    @classmethod
    def of(cls, array: xr.DataArray, ends: pd.Series | None) -> xr.DataArray:
        """An unread array, with the label along time at which each session's padding starts."""
        large = cls(array)
        if ends is not None and isinstance(large, cls):
            large.encoding[blocks.ENDS] = ends
        return large

    def load(self, **options: Any) -> Self:
        super().load(**options)
        self._become_plain()
        return self

    @property
    def values(self) -> Any:
        """They are kept once they are read, so that a change to them lasts."""
        return self.load().variable.values

    @values.setter
    def values(self, values: Any) -> None:
        self.variable.values = values
        self._become_plain()

    def __setitem__(self, key: Any, value: Any) -> None:
        if not isinstance(key, str):  # A name sets a coordinate.
            self.load()
        xr.DataArray.__setitem__(self, key, value)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc.nout == 1 and not (options or ufunc.signature):
            found = _cell_by_cell(ufunc, inputs, {})
            if found is not None:
                return found
        return super().__array_ufunc__(ufunc, method, *inputs, **options)  # type: ignore[no-untyped-call]

    def reduce(self, func: Callable[..., Any], dim: Any = None, **options: Any) -> Any:
        """Every reduction comes here, also that of each group of a `groupby`."""
        plain = functools.partial(_reduced_plainly, func, dim, options)
        given = {key: value for key, value in options.items() if value is not None and key != "keep_attrs"}
        if not given.get("keepdims"):
            given.pop("keepdims", None)
        # NumPy's functions have the same names, but do not skip NaN.
        name = func.__name__ if getattr(func, "__module__", "").startswith("xarray.") else ""
        if self.dtype.kind not in "fib" or not reductions.OPTIONS.issuperset(given):
            return plain(self)
        dims = self._named(dim)
        if name in reductions.NAMES and not dims.isdisjoint(blocks.DIMS):
            sample = deferred.sample_of(plain, [self])
            return deferred.enlarged(
                sample, [self], reductions.reduce(name, self, dims, sample.dtype, **given)
            )
        if name in (*reductions.NAMES, "median", "prod") and "session" not in dims:
            return _deferred(plain, [self], reduced=dims)
        if name == "median" and self._can_pool(dims, given.get("skipna")):
            return _reduced_plainly(func, _POOLED, options, _pooled(self, dims))
        return plain(self)

    def quantile(self, q: Any, dim: Any = None, **options: Any) -> Any:
        dims = self._named(dim)
        if self._can_pool(dims, options.get("skipna")):
            return _pooled(self, dims).quantile(q, _POOLED, **options)
        if "session" in dims or "session" not in self.dims or dims.isdisjoint(schema.TIME_DIMS):
            return self._plain().quantile(q, dim, **options)
        parts = (self.isel(block).compute() for block in blocks.cut(self, whole=dims))
        found = [part.quantile(q, dim, **options) for part in parts]
        return xr.concat(found, "session", coords="minimal", compat="override", join="override")

    def diff(self, dim: Hashable, n: int = 1, *, label: Any = "upper") -> Any:
        if n < 1 or label not in ("upper", "lower") or dim not in self.dims or self.sizes[dim] < 2:
            return self._plain().diff(dim, n, label=label)
        later, earlier = self.isel({dim: slice(1, None)}), self.isel({dim: slice(-1)})
        coords = (later if label == "upper" else earlier).coords
        later, earlier = later.assign_coords(coords), earlier.assign_coords(coords)
        if dim in schema.TIME_DIMS and dim in self.indexes and blocks.ENDS in self.encoding:
            # One step more, since the step out of a session's last moment reads that moment.
            first, second = self.get_index(dim)[:2]
            later.encoding[blocks.ENDS] = self.encoding[blocks.ENDS] + (second - first)
        steps = later - earlier
        steps.attrs = dict(self.attrs)
        return steps if n == 1 else steps.diff(dim, n - 1)

    def groupby(self, *arguments: Any, **options: Any) -> Any:
        return _Groups.of(self._plain().groupby(*arguments, **options))

    def groupby_bins(self, *arguments: Any, **options: Any) -> Any:
        return _Groups.of(self._plain().groupby_bins(*arguments, **options))

    def resample(self, *arguments: Any, **options: Any) -> Any:
        return self._plain().resample(*arguments, **options)

    def _plain(self) -> xr.DataArray:
        """For grouping: xarray restores the order of dimensions only in results of the input's own class."""
        plain = self.copy(deep=False)
        LargeArray._become_plain(plain)
        return plain

    def _named(self, dim: Any) -> set[Hashable]:
        names = [dim] if isinstance(dim, str) or not isinstance(dim, Iterable) else list(dim)
        return set(self.dims if None in names or ... in names else names)

    def _can_pool(self, dims: set[Hashable], skipna: bool | None) -> bool:
        """Whether a reduction takes all sessions and moments together, and skips their padding."""
        skips = self.dtype.kind == "f" and (skipna is None or skipna)
        return skips and set(blocks.DIMS).intersection(self.dims) <= dims <= set(self.dims)

    def _become_plain(self) -> None:
        self.__class__ = xr.DataArray  # type: ignore[assignment]


class _Groups(DataArrayGroupBy):
    """Groups that are reduced as arrays. xarray's shortcut would load each of them whole."""

    __slots__ = ()

    @classmethod
    def of(cls, groups: DataArrayGroupBy) -> DataArrayGroupBy:
        groups.__class__ = cls
        return groups

    def reduce(self, *arguments: Any, **options: Any) -> xr.DataArray:
        options["shortcut"] = False
        return super().reduce(*arguments, **options)

    def map(
        self,
        func: Callable[..., Any],
        args: tuple[Any, ...] = (),
        shortcut: bool | None = None,
        **options: Any,
    ) -> xr.DataArray:
        def of_group(group: xr.DataArray) -> Any:
            large = group if shortcut else LargeArray.of(group, group.encoding.get(blocks.ENDS))
            return func(large, *args, **options)

        return super().map(of_group, shortcut=shortcut)


def _pooled(array: xr.DataArray, dims: set[Hashable]) -> xr.DataArray:
    """The values with `dims` as one, without the cells in which all are missing."""
    kept = [dim for dim in array.dims if dim not in dims]
    shape = [array.sizes[dim] for dim in kept]
    parts = [np.full((*shape, 1), np.nan, array.dtype)]
    for block in blocks.cut(array):
        values = array.variable[block].compute().transpose(*kept, ...).values
        if not np.isnan(blocks.distinct(values)).all():
            cells = values.reshape(*shape, -1)
            parts.append(cells[..., ~np.isnan(cells).all(axis=tuple(range(len(kept))))])
    coords = {name: coord.variable for name, coord in array.coords.items() if dims.isdisjoint(coord.dims)}
    return xr.DataArray(np.concatenate(parts, axis=-1), coords, [*kept, _POOLED], array.name, array.attrs)


def _reduced_plainly(
    func: Callable[..., Any], dim: Any, options: dict[str, Any], array: xr.DataArray
) -> xr.DataArray:
    return xr.DataArray.reduce(array, func, dim, **options)


def _cell_by_cell(
    function: Callable[..., xr.DataArray], arguments: tuple[Any, ...], options: dict[str, Any]
) -> xr.DataArray | None:
    """A function's result, unread, or None if its arguments have to be aligned or are not plain values."""
    given: dict[int | str, Any] = dict([*enumerate(arguments), *options.items()])
    arrays = {key: value for key, value in given.items() if isinstance(value, xr.DataArray)}
    others = [value for key, value in given.items() if key not in arrays]
    keys = sorted(arrays, key=lambda key: -arrays[key].nbytes)
    if not all(map(_is_single, others)) or not _fit([arrays[key] for key in keys]):
        return None
    call = functools.partial(_with_operands, function, given | dict.fromkeys(keys), keys)
    return _deferred(call, [arrays[key] for key in keys], reduced=set())


def _with_operands(
    function: Callable[..., xr.DataArray],
    given: dict[int | str, Any],
    keys: list[int | str],
    *operands: xr.DataArray,
) -> xr.DataArray:
    """Call a function with its arguments, given by place or by name, and the operands at those `keys`."""
    values = given | dict(zip(keys, operands, strict=True))
    placed = [value for key, value in values.items() if isinstance(key, int)]
    return function(*placed, **{key: value for key, value in values.items() if isinstance(key, str)})


def _is_single(value: Any) -> bool:
    return value is None or np.isscalar(value) or isinstance(value, type | np.dtype)


def _fit(arrays: list[xr.DataArray]) -> bool:
    """Whether arrays have the same labels, and can all be cut into the blocks of the first."""
    if any(array.chunks for array in arrays):
        return False
    try:
        xr.align(*arrays, join="exact", copy=False)
    except ValueError:
        return False
    return all(dim in arrays[0].dims for array in arrays for dim in array.dims if dim in blocks.DIMS)


def _deferred(
    function: Callable[..., xr.DataArray], operands: list[xr.DataArray], *, reduced: set[Hashable]
) -> xr.DataArray:
    # The result's padding is one value only if that of each operand is.
    timed = [operand for operand in operands if not set(schema.TIME_DIMS).isdisjoint(operand.dims)]
    padded = all(isinstance(operand, LargeArray) and blocks.ENDS in operand.encoding for operand in timed)
    ends = operands[0].encoding.get(blocks.ENDS) if padded else None
    # Copies, so that a later change to an operand does not reach the result. What is unread is shared.
    result = deferred.result(function, [operand.copy() for operand in operands], reduced=reduced)
    return LargeArray.of(result, ends) if result.nbytes > LARGE_BYTES else result.load()


def _put_off(name: str) -> Callable[..., Any]:
    plain = getattr(xr.DataArray, name)

    @functools.wraps(plain)
    def method(*arguments: Any, **options: Any) -> Any:
        drops = name == "where" and (options.get("drop") or any(arguments[3:]))
        found = None if drops else _cell_by_cell(plain, arguments, options)
        return plain(*arguments, **options) if found is None else found

    return method


for _name in _CELL_BY_CELL:
    setattr(LargeArray, _name, _put_off(_name))
