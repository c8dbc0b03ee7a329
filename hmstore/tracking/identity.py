"""Decide which trails are whose."""

from __future__ import annotations

import numpy as np

from hmstore.tracking.people import Position
from hmstore.tracking.trail import Trail


def assign(trails: list[Trail], people: dict[str, Position], time, size, scale) -> dict[str, list[Trail]]:
    chosen: dict[str, list[Trail]] = {name: [] for name in people}
    for trail in sorted(trails, key=len, reverse=True):
        x, y = np.median(trail.sightings["centre"], axis=0) * scale
        for name, at in people.items():
            side = "left" if x < size[0] / 2 else "right"
            inside = isinstance(at, tuple) and at[0] <= x <= at[2] and at[1] <= y <= at[3]
            free = all(t.frames.stop <= trail.start or trail.frames.stop <= t.start for t in chosen[name])
            if free and (at is None or at == side or inside):
                chosen[name].append(trail)
                break
    return chosen
