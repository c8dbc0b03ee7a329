"""`gestures` from store to store, beside `rms`, and the table of events with their sizes."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, timed

import hmstore as hm

#: Sessions are simulated so many at a time.
PIECE = 41


def rows(scale: float) -> Iterator[Row]:
    count = round(574 * scale)
    with tempfile.TemporaryDirectory() as folder:
        store = hm.create(Path(folder, "study.hm"))
        for first in range(0, count, PIECE):
            piece = hm.catalogs.simulate_couples(min(PIECE, count - first), first=first, seed=7)
            store.write(piece[["pose", "n_frames", "group"]])
        ours, theirs = (
            timed(partial(store.apply, operator, "pose", force=True), repeat=2)
            for operator in (hm.ops.gestures, hm.ops.rms)
        )
        yield Row(f"gestures, store to store, {count} sessions", ours, "hmstore's rms", theirs, 0.2)
        yield Row(f"their sizes and rates, {count} sessions", timed(partial(hm.analyses.gestures, store)))
