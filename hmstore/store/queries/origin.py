"""Which store an array was taken from, so that statistics on it can ask how well each person was tracked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import xarray as xr

if TYPE_CHECKING:
    from hmstore.store.store import Store

#: In an array's `encoding`, which xarray keeps through selections, drops in arithmetic and never writes.
_KEY = "hmstore_origin"


@dataclass(frozen=True, eq=False)
class Origin:
    """A variable of a store that never changes. A copy shares it, and a pickle leaves it out."""

    store: "Store"
    name: str

    @classmethod
    def of(cls, array: xr.DataArray) -> "Origin | None":
        origin: Origin | None = array.encoding.get(_KEY)
        return origin

    def marked(self, array: xr.DataArray) -> xr.DataArray:
        array.encoding[_KEY] = self
        return array

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()
