"""What every operator shares: it is lazy on a store's arrays, labels a kernel's result, and logs itself."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ParamSpec

import numpy as np
import xarray as xr

from hmstore import parallel
from hmstore.schema import Array

P = ParamSpec("P")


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
    """Slices of loaded values are views of one array, while each read makes its own. These hold nothing."""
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


def along_frames(kernel: Callable[[Array], Array], signal: xr.DataArray, dtype: Any) -> xr.DataArray:
    """Run a kernel that gives a value for each frame of its last axis."""
    result = apply(kernel, [signal], [["frame"]], {"frame": signal.sizes["frame"]}, dtype)
    return result.transpose(*signal.dims)


def each(kernel: Callable[..., Array], ndim: int, values: Array, *others: Array) -> Array:
    """A kernel of one person's last `ndim` axes, for each person. `others` have one axis fewer: no frames."""
    people = np.broadcast_shapes(values.shape[:-ndim], *(other.shape[: 1 - ndim] for other in others))
    if not people:
        return kernel(values, *others)
    arrays = [np.broadcast_to(values, people + values.shape[-ndim:])]
    arrays += [np.broadcast_to(other, people + other.shape[1 - ndim :]) for other in others]
    results = np.array([kernel(*(array[index] for array in arrays)) for index in np.ndindex(people)])
    return results.reshape(people + results.shape[1:])
