"""What a reader is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from hmstore.schema import Position


@dataclass(frozen=True)
class Request:
    """The people to take from a file, and what the file does not say about itself."""

    people: Mapping[str, Position] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    fps: float | None = None
    default_fps: float | None = None
    version: str | None = None
