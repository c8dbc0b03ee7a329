"""What every operator shares: it is lazy on a store's arrays, labels a kernel's result, and logs itself."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ParamSpec

import numpy as np
import xarray as xr

from hmstore import parallel
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.schema import Array

P = ParamSpec("P")


@public
def operator(function: Callable[P, xr.DataArray]) -> Callable[P, xr.DataArray]:
    """Declare an operator: a session's result depends on no other session and on no trailing padding.

    That promise lets a store hand it several sessions at once.
    """

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> xr.DataArray:
        chunked: Any = [by_session(arg) if isinstance(arg, xr.DataArray) else arg for arg in args]
        result = function(*chunked, **kwargs)
        inputs = [arg for arg in args if isinstance(arg, xr.DataArray)]
        shown = [str(arg.name) for arg in inputs]
        shown += [f"{k}={v.name if isinstance(v, xr.DataArray) else v!r}" for k, v in kwargs.items()]
        history = [arg.attrs["history"] for arg in inputs if "history" in arg.attrs]
        result.attrs["history"] = "\n".join([*history, f"{function.__name__}({', '.join(shown)})"])
        return result

    run.batched = True  # type: ignore[attr-defined]
    return run


def by_session(array: xr.DataArray) -> xr.DataArray:
    """An array that is not in memory as a dask array whose chunks hold whole sessions."""
    if "session" not in array.dims or not array.size or _is_loaded(array.variable):
        return array
    return parallel.in_session_chunks(array)


def _is_loaded(variable: xr.Variable) -> bool:
    """xarray tells this only privately. But it promises that a slice of loaded values is a view of them,
    while each read makes an array of its own. The slices are empty, so that nothing is read."""
    if variable.chunks:
        return False
    first, second = variable[:0].values, variable[:0].values
    return first.base is not None and first.base is second.base


def apply(
    kernel: Callable[..., Array],
    arrays: Sequence[xr.DataArray],
    cores: Sequence[Sequence[Hashable]],
    gives: Mapping[Any, Any],
    dtype: Any = np.float32,
) -> xr.DataArray:
    """Run a kernel that takes each array's `cores` as its last axes, lazily if the arrays are lazy.

    `gives` names the last axes of its result, each with its labels, or its length if it needs no new ones.
    """
    for array, core in zip(arrays, cores, strict=True):
        for dim in core:
            length(array, dim)
    if len(arrays) > 1:
        check_aligned(*arrays)
    labels = {dim: own for dim, own in gives.items() if not isinstance(own, int)}
    sizes = {**gives, **{dim: len(own) for dim, own in labels.items()}}
    result: xr.DataArray = xr.apply_ufunc(
        kernel,
        *arrays,
        input_core_dims=cores,
        output_core_dims=[list(gives)],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"output_sizes": sizes, "allow_rechunk": True},
        keep_attrs=True,
    )
    return result.assign_coords(labels) if labels else result


def check_aligned(*arrays: xr.DataArray) -> None:
    try:
        xr.align(*arrays, join="exact", copy=False)
    except ValueError as error:
        raise InputError(
            "The mask or centre has other sessions, people or frames than the signal. Select both alike."
        ) from error


def length(signal: xr.DataArray, dim: Hashable = "frame") -> int:
    """The size of a dimension that an operator cannot do without."""
    if dim not in signal.dims:
        raise InputError(
            f"This needs values along `{dim}`, and `{signal.name}` has only {list(signal.dims)}. Give a "
            "whole signal, and select or average afterwards."
        )
    return signal.sizes[dim]


def along_frames(kernel: Callable[[Array], Array], signal: xr.DataArray, dtype: Any) -> xr.DataArray:
    """Run a kernel that gives a value for each frame of its last axis."""
    result = apply(kernel, [signal], [["frame"]], {"frame": length(signal)}, dtype)
    return result.transpose(*signal.dims)


def apply_to_each(
    kernel: Callable[..., Array],
    arrays: Sequence[xr.DataArray],
    cores: Sequence[Sequence[Hashable]],
    gives: Mapping[Any, Any],
    dtype: Any = np.float32,
) -> xr.DataArray:
    """As `apply`, for a kernel that takes the `cores` alone, such as one person's frames."""
    shape = [own if isinstance(own, int) else len(own) for own in gives.values()]
    looped = functools.partial(_each, kernel, [len(core) for core in cores], shape, dtype)
    return apply(looped, arrays, cores, gives, dtype)


def _each(
    kernel: Callable[..., Array], ndims: list[int], shape: list[int], dtype: Any, *given: Array
) -> Array:
    arrays = [(array, array.ndim - ndim) for array, ndim in zip(given, ndims, strict=True)]
    people = np.broadcast_shapes(*(array.shape[:leading] for array, leading in arrays))
    if not people:
        return np.asarray(kernel(*given), dtype)
    spread = [np.broadcast_to(array, people + array.shape[leading:]) for array, leading in arrays]
    result = np.empty((*people, *shape), dtype)
    for person in np.ndindex(people):
        result[person] = kernel(*(array[person] for array in spread))
    return result
