"""What every operator shares: it stays lazy on a store's arrays, and logs itself on its result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

import xarray as xr

from hmstore import parallel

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
    if array.variable._in_memory or "session" not in array.dims or not array.size:
        return array
    return parallel.in_session_chunks(array)
