"""`gestures` from store to store, beside `rms`, at two sizes."""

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
        store, held = hm.create(Path(folder, "study.hm")), 0
        for size in (count // 4, count):
            for first in range(held, size, PIECE):
                piece = hm.catalogs.simulate_couples(min(PIECE, size - first), first=first, seed=7)
                store.write(piece[["pose", "n_frames"]])
            held = size
            ours, theirs = (
                timed(partial(store.apply, operator, "pose", force=True), repeat=2)
                for operator in (hm.ops.gestures, hm.ops.rms)
            )
            note = f"{1000 * ours / size:.1f} ms a session"
            yield Row(f"gestures, store to store, {size} sessions", ours, "hmstore's rms", theirs, 0.2, note)
