"""What a reader knows of a file besides its values."""

from dataclasses import asdict, dataclass, field, fields
from typing import Self

import xarray as xr


@dataclass(frozen=True)
class Facts:
    """They travel as the attributes of what was read."""

    #: What the file's own clock shows at time 0, in seconds.
    clock_origin: float = 0.0
    #: Whether the last row is the recording's last frame, as far as the file shows.
    is_whole: bool = True
    #: Whether it is motion energy only because nothing names it otherwise.
    is_unnamed: bool = False
    #: What was left out, and why.
    notes: list[str] = field(default_factory=list)

    def attached(self, data: xr.Dataset, source: str) -> xr.Dataset:
        """Only what is out of the ordinary is stated, and in types that netCDF can hold."""
        usual = asdict(Facts())
        stated = {name: value for name, value in asdict(self).items() if value != usual[name]}
        plain = {name: int(value) if isinstance(value, bool) else value for name, value in stated.items()}
        data.attrs.update(source=source, **plain)
        return data

    @classmethod
    def of(cls, data: xr.Dataset) -> Self:
        return cls(**{each.name: data.attrs[each.name] for each in fields(cls) if each.name in data.attrs})
