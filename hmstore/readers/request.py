"""What a reader is asked for."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from hmstore import seating
from hmstore.errors import InputError
from hmstore.readers import units
from hmstore.schema import Position


@dataclass(frozen=True)
class Request:
    """The people to take from a file, and what the file does not say about itself."""

    people: Mapping[str, Position] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    fps: float | None = None
    default_fps: float | None = None
    version: str | None = None
    variables: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    time_column: str | None = None
    time_unit: str | None = None
    angle_unit: str | None = None

    def __post_init__(self) -> None:
        for fps in (self.fps, self.default_fps):
            if fps is not None and not 0 < fps < math.inf:
                raise InputError(f"A frame rate of {fps} is not possible. Give `fps` as a number above 0.")
        for setting in units.SPELLINGS:
            object.__setattr__(self, setting, units.unit_named(setting, getattr(self, setting)))

    def of_everyone(self, name: str, count: Callable[[], int]) -> "Request":
        """If nobody is named, the same for as many people as the file of this name holds."""
        if self.people:
            return self
        if (people := count()) > seating.MOST_PEOPLE:
            raise InputError(
                f"{name} seems to hold {people} people, and a file can give {seating.MOST_PEOPLE}. In "
                "recordings.csv, give each person whom you want a `column`, or a number as `position`."
            )
        return replace(self, people=seating.unnamed(people))

    def picks(self, spouse: str) -> Mapping[str, str]:
        """The columns that a person's rows name, each with its variable. Either may be blank."""
        return self.variables.get(spouse) or {self.columns.get(spouse, ""): ""}
