"""The engine of `xarray.open_dataset`. xarray imports this whenever it opens a file, so it is light."""

from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint


class Backend(BackendEntrypoint):
    description = "Open an hmstore store or export, with exclusions masked"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        version: str | None = None,
    ) -> xr.Dataset:
        from hmstore import parallel
        from hmstore.store import open

        dataset = open(filename_or_obj, version=version).dataset(dask=False)
        for variable in dataset.data_vars.values():
            if variable.ndim > 2:
                variable.encoding["preferred_chunks"] = {"session": 1, **parallel.time_chunks(variable)}
        return dataset.drop_vars(drop_variables or [], errors="ignore")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        return str(filename_or_obj).rstrip("/").endswith(".hm")
