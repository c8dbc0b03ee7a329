"""Which store an array was taken from, so that statistics on it can ask how well each person was tracked."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.store.queries.labels import CODED
from hmstore.store.storage.marks import MarkKind

if TYPE_CHECKING:
    from hmstore.store.store import Store

#: So many frames or windows of each session tell whether a series is still the store's.
_COMPARED = 100


@dataclass(frozen=True, eq=False)
class Origin:
    """A variable of a store that never changes. A copy shares it, and a pickle leaves it out."""

    store: "Store"
    name: str

    @classmethod
    def of(cls, array: xr.DataArray) -> "Origin | None":
        """None once its values are not the store's: an origin also survives `concat` and new labels."""
        origin: Origin | None = array.encoding.get(schema.ORIGIN)
        return origin if origin is not None and origin._holds(array) else None

    def marked(self, array: xr.DataArray) -> xr.DataArray:
        array.encoding[schema.ORIGIN] = self
        return array

    def groups(self) -> dict[str, str]:
        """Each session's couple or family, if the store names them."""
        name = schema.GROUP.name
        return dict(self.store[name].to_series()) if name in self.store else {}

    def checked_labels(self) -> list[str]:
        """The detectors' labels of which a review has confirmed or added an event."""
        said = self.store.verdicts()
        return sorted(set(said["label"][(said["source"] != CODED) & (said["kind"] == MarkKind.EVENT)]))

    def spot_checks(self, labels: Collection[str]) -> pd.DataFrame:
        """What a review has said outside the coding of some labels, and the detections in those sessions.

        The columns are those of `Store.verdicts`. A detection has no `kind`.
        """
        said = self.store.verdicts()
        said = said[
            said["label"].isin(labels) & ((said["source"] != CODED) | (said["kind"] != MarkKind.EVENT))
        ]
        checked = set(said["label"])
        kinds = [
            f"{name}.{label}" for name, own in self.store.detected.items() for label in checked & set(own)
        ]
        if not kinds:
            return said
        found = self.store.select(session=list(said["session"].unique())).intervals(kinds)
        return pd.concat([said, found.assign(kind="")], ignore_index=True) if len(found) else said

    def _holds(self, array: xr.DataArray) -> bool:
        part = array.isel(dict.fromkeys(schema.TIME_DIMS, slice(_COMPARED)), missing_dims="ignore")
        whole = self.store[self.name]
        if not set(part.dims) <= set(whole.dims) & set(part.coords):
            return False
        try:
            own = whole.sel({dim: part[dim].values for dim in whole.dims if dim in part.coords})
        except KeyError:
            return False
        given = part.variable.compute()
        # A dimension that was selected away without its label may have been at any of them.
        return bool((given.isnull() | (given == own.variable)).all(given.dims).any())

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()
