"""Synchrony and its relatives, beside plain loops."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.signal
import xarray as xr
from harness import Row, timed

import hmstore as hm

WINDOW, STEP, LAG = 900, 300, 150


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


def speeds(sessions: int, gaps: float) -> xr.DataArray:
    corpus = hm.catalogs.simulate_couples(sessions, seconds=750, gaps=gaps).isel(frame=slice(18_000))
    speed = np.hypot(corpus["motion"].sel(axis="x", drop=True), corpus["motion"].sel(axis="y", drop=True))
    return speed.assign_coords(time=("frame", np.arange(18_000) / 30)).rename("energy")


def synchrony(signal: xr.DataArray, task: str) -> Row:
    theirs = timed(lambda: corrcoef_loop(*signal.values[0]), repeat=2) * len(signal)
    ours = timed(lambda: hm.ops.synchrony(signal), repeat=3)
    return Row(task, ours, "a loop of numpy.corrcoef", theirs, 50, "the loop is timed on one dyad")


def coherence(signal: xr.DataArray) -> Row:
    theirs = timed(lambda: [scipy.signal.coherence(*pair, fs=30, nperseg=120) for pair in signal.values])
    return Row(
        "coherence", timed(lambda: hm.ops.coherence(signal), repeat=3), "scipy.signal.coherence", theirs, 2
    )


def transitions(sessions: int) -> Row:
    values = np.random.default_rng(0).integers(0, 12, (sessions, 2, 599), dtype="int16")
    coords = {"spouse": ["a", "b"], "window": np.arange(599.0)}
    labels = xr.DataArray(values, coords, ["session", *coords], attrs={"clusters": 12})
    pairs = [*values, *values[:, ::-1]]
    theirs = timed(lambda: [pd.crosstab(a[:-2], b[2:], normalize="index") for a, b in pairs])
    return Row(
        "transitions", timed(lambda: hm.ops.transitions(labels), repeat=3), "pandas.crosstab", theirs, 2
    )


def dyads(signal: xr.DataArray) -> Row:
    count = len(signal)
    with tempfile.TemporaryDirectory() as folder:
        store = hm.create(Path(folder, "s.hm"), fps=30).write(signal.to_dataset())
        hm.analyses.dyads(store.select(session=store.sessions[:1]))
        ours = timed(lambda: hm.analyses.dyads(store, group="session"))
    theirs = timed(lambda: corrcoef_loop(*signal.values[0])) * count * min(count, 9)
    note = "the loop does real dyads and 8 pseudo-dyads each, without shifts; timed on one"
    return Row(f"dyads, {count} sessions", ours, "a loop of numpy.corrcoef", theirs, 2, note)


def rows(scale: float) -> Iterator[Row]:
    sessions = round(60 * scale)
    whole, broken = speeds(sessions, 0), speeds(sessions, 0.03)
    yield synchrony(whole[:1], "synchrony, one dyad of 10 minutes")
    yield synchrony(whole, f"synchrony, {sessions} dyads")
    yield synchrony(broken, f"synchrony, {sessions} dyads with gaps")
    yield coherence(whole)
    yield transitions(sessions)
    yield dyads(broken)
