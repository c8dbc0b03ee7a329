"""Compile a kernel with numba, and keep the machine code wherever it can be kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def cached_njit(**options: Any) -> Callable[[Kernel], Kernel]:
    """`numba.njit` with its cache, or without where neither the package nor the home can be written to."""

    def decorate(kernel: Kernel) -> Kernel:
        try:
            return cast(Kernel, numba.njit(cache=True, **options)(kernel))
        except RuntimeError:
            # The cache holds pickles, so a temporary folder that others can write to is no place for it.
            return cast(Kernel, numba.njit(**options)(kernel))

    return decorate
