"""Synchrony and the table of measures, from a store of ten-minute sessions, beside a plain loop."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, timed

import hmstore as hm

WINDOW, STEP, LAG = 900, 300, 150
#: Sessions are simulated so many at a time.
PIECE = 20
#: Each session's own dyad and its pseudo-dyads.
DYADS = 9


def corrcoef_loop(a: np.ndarray, b: np.ndarray) -> list[float]:
    gaps, cells = np.isnan(a + b).any(), []
    for start in range(0, len(a) - WINDOW - LAG + 1, STEP):
        for lag in range(-LAG, LAG + 1):
            x, y = a[start + max(-lag, 0) :][:WINDOW], b[start + max(lag, 0) :][:WINDOW]
            if gaps:
                both = ~np.isnan(x + y)
                x, y = x[both], y[both]
            cells.append(np.corrcoef(x, y)[0, 1])
    return cells


def corpus(path: Path, sessions: int) -> hm.Store:
    store = hm.create(path, fps=30)
    for first in range(0, sessions, PIECE):
        piece = hm.catalogs.simulate_couples(min(PIECE, sessions - first), seconds=750, first=first)
        piece = piece[["motion", "pose", "group"]].isel(frame=slice(18_000))
        store.write(piece.assign(energy=(piece["motion"] ** 2).sum("axis", skipna=False).drop_attrs() ** 0.5))
    return store


def rows(scale: float) -> Iterator[Row]:
    count, peer = round(60 * scale), "a loop of numpy.corrcoef"
    with tempfile.TemporaryDirectory() as folder:
        store = corpus(Path(folder, "s.hm"), count)
        one = store.select(session=store.sessions[:1])
        pair = one["energy"].values[0]
        loop = timed(lambda: corrcoef_loop(*pair), repeat=2)
        hm.analyses.measures(one)
        signal = store["energy"].load()
        ours = timed(lambda: hm.ops.synchrony(signal), repeat=2)
        yield Row(
            f"synchrony, {count} dyads with gaps", ours, peer, loop * count, 50, "the loop is timed on one"
        )
        ours = timed(lambda: hm.analyses.dyads(store, signal="energy"))
        note = "the loop does real dyads and 8 pseudo-dyads each, without shifts"
        yield Row(f"dyads, {count} sessions", ours, peer, loop * count * min(count, DYADS), 2, note)
        yield Row(f"measures, {count} sessions", timed(lambda: hm.analyses.measures(store)))
