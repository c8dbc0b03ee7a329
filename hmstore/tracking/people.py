"""Where a person is to be found in a picture."""

from __future__ import annotations

#: "left", "right", a box (left, top, right, bottom) in pixels, or None for the only or main person.
Position = str | tuple[float, float, float, float] | None
