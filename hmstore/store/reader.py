"""Everything that can be asked of a store without changing it."""

from __future__ import annotations

import copy
import html
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import xarray as xr

from hmstore import parallel
from hmstore.store.commits import intervals
from hmstore.store.deriving import fingerprints
from hmstore.store.queries import batches, selection, summary, tables
from hmstore.store.queries.view import View, unknown
from hmstore.store.sharing import copying
from hmstore.store.storage import layout
from hmstore.store.storage.location import Location

T = TypeVar("T")


class Reader(ABC):
    """The reading half of `Store`."""

    @property
    @abstractmethod
    def _view(self) -> View: ...

    @abstractmethod
    def _narrowed(self, view: View) -> Self: ...

    @property
    def fps(self) -> float:
        return self._view.snapshot.layout.fps

    @property
    def sessions(self) -> list[str]:
        return list(self._view.sessions)

    @property
    def spouses(self) -> list[str]:
        return list(self._view.spouses)

    @property
    def variables(self) -> list[str]:
        return self._view.names

    @property
    def models(self) -> list[str]:
        """The names of the stored codebooks and other fitted models."""
        return list(self._view.snapshot.layout.models)

    @property
    def attrs(self) -> dict[str, Any]:
        """The study's name and settings."""
        return copy.deepcopy(self._view.snapshot.layout.attrs)

    @property
    def events(self) -> pd.DataFrame:
        view = self._view
        return intervals.table(view.snapshot, layout.EVENTS, view.rows)[
            ["session", "spouse", "label", "start", "end"]
        ]

    @property
    def during(self) -> tuple[tuple[str, ...], ...]:
        """The event labels of each `select(event=...)` that led here."""
        return self._view.events

    @property
    def exclusions(self) -> pd.DataFrame:
        view = self._view
        return intervals.table(view.snapshot, layout.EXCLUSIONS, view.rows)

    @property
    def zarr(self) -> Any:
        """The arrays as they are stored, for any Zarr tool: every session, and no exclusion masked."""
        return self._view.snapshot.zarr

    def __getitem__(self, name: str) -> xr.DataArray:
        """A variable, which is read only when and where its values are needed."""
        view = self._view
        view.check(name)
        return view.array(name)

    def __getattr__(self, name: str) -> xr.DataArray:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"A store has no attribute or variable {name!r}.")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._view.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._view.names)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name in self if name.isidentifier())})

    def _ipython_key_completions_(self) -> list[str]:
        return self.variables

    def __repr__(self) -> str:
        return summary.text(self._view)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def dataset(self, *, dask: bool = True) -> xr.Dataset:
        """All the variables that are up to date, as dask arrays or else lazily indexed ones."""
        view = self._view
        names, stale = copying.readable(view)
        if stale:
            warnings.warn(
                f"Left out because they are out of date: {', '.join(stale)}. See hm.refresh.", stacklevel=2
            )
        arrays = {name: view.array(name, stored_dims=True) for name in [*names, layout.N_FRAMES]}
        for name, array in arrays.items():
            if dask and not view.spec(name).column and array.size:
                arrays[name] = parallel.in_session_chunks(array)
        return xr.Dataset(arrays, attrs={"fps": self.fps})

    def table(self) -> pd.DataFrame:
        """A row for each session, with its length and its columns from the catalog."""
        return tables.sessions(self._view)

    def people(self) -> pd.DataFrame:
        """A row for each person in each session, with all the catalog's columns."""
        return tables.people(self._view)

    def to_dataframe(self, *names: str) -> pd.DataFrame:
        """Variables as a tidy table with the catalog's columns; by default the per-frame signals."""
        view = self._view
        return pd.concat(tables.tidy(view, names or tables.signals(view)), ignore_index=True)

    def coverage(self, name: str | None = None) -> xr.DataArray:
        """Per person, the share of frames with a signal: by default `motion`, else `pose`, else any."""
        return selection.coverage(self._view, name)

    def select(self, **criteria: Any) -> Self:
        """A read-only part of the store as it is now.

        Name `session`, `spouse`, `event` or any column, with a value, a list of values or a test such as
        `lambda age: age > 12`; or `min_coverage`, with a share. People who do not match, and times outside
        the events, read as missing. Sessions with nobody left are dropped.
        """
        return self._narrowed(selection.select(self._view, criteria))

    def map(self, function: Callable[..., T], /, *inputs: str, **options: Any) -> list[T]:
        """`function(*arrays, **options)` for each session, in parallel, with arrays trimmed to its length."""
        call = batches.Call(function, inputs, options)
        return batches.by_batch(self._checked(inputs), inputs, call.each)

    def compute(self, operator: Callable[..., xr.DataArray], /, *inputs: str, **options: Any) -> xr.DataArray:
        """What `apply` would store, in memory."""
        call = batches.Call(operator, inputs, options)
        return batches.compute(self._checked(inputs), call)

    def model(self, name: str) -> xr.Dataset:
        """A stored model, such as the one that `hm.ops.Codebook` takes."""
        if name not in self.models:
            raise unknown("model", name, self.models)
        return self._view.snapshot.model(name)

    def origins(self) -> dict[str, dict[str, Any]]:
        """The files that each session came from. Exports leave this out."""
        view = self._view
        records = zip(view.sessions, view.snapshot.records(layout.ORIGIN, view.rows), strict=True)
        return {session: record for session, record in records if record}

    def provenance(self) -> pd.DataFrame:
        """How each derived variable was made, and in how many sessions it is out of date."""
        view, fields = self._view, ["operator", "inputs", "parameters", "version", "model", "built_in"]
        rows = [
            [
                name,
                *(spec.recipe[f] for f in fields),
                len(fingerprints.outdated(view.snapshot, name, view.rows)),
            ]
            for name, spec in copy.deepcopy(view.snapshot.layout.variables).items()
            if spec.recipe
        ]
        return pd.DataFrame(rows, columns=["variable", *fields, "outdated"])

    def export(
        self, path: str | os.PathLike[str], *, variables: Sequence[str] | None = None, landmarks: bool = False
    ) -> Path:
        """Write .zarr, .zip, .csv or .parquet, with exclusions applied and no file paths."""
        from hmstore.store.sharing.export import export

        names = [variables] if isinstance(variables, str) else list(variables or [])
        return export(self._view, Location.of(path), names, landmarks)

    def verify(self) -> list[str]:
        """Read every chunk, and describe each that is damaged or missing."""
        from hmstore.store.storage.verifying import verify

        return verify(self._view.snapshot)

    def check_workers(self) -> None:
        """On a dask cluster, make sure that every worker can open the store."""
        batches.check_workers(self._view.snapshot)

    def _checked(self, names: Sequence[str]) -> View:
        view = self._view
        for name in names:
            view.check(name)
        return view
