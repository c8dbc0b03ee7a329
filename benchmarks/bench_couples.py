"""The couples study beside its literal rendering, at the paper's 221 sessions, on one core."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import literal
import numpy as np
from harness import Row, timed

import hmstore as hm
from hmstore import parallel
from hmstore.analyses.couples.splits import sides
from hmstore.analyses.prediction.nested import validate

PEER = "literal.py"
#: The paper's number. The peer would take hours on more, so the steps are timed on at most so many.
SESSIONS = 221
KS = range(4, 26)
#: An even sample of them, for the slow peer.
SOME_KS = range(4, 26, 7)


def rows(scale: float) -> Iterator[Row]:
    sessions = max(40, round(SESSIONS * scale))
    with tempfile.TemporaryDirectory() as folder, parallel.using(workers=1):
        store = hm.create(Path(folder) / "study.hm", fps=30)
        for first in range(0, sessions, SESSIONS):
            piece = hm.catalogs.simulate_couples(min(SESSIONS, sessions - first), effect=0.5, first=first)
            store.write(piece)
        hm.analyses.xiao(
            store.select(session=store.sessions[:40]), codes=["Blame"], ks=[4, 5], permutations=0
        )
        some = store.select(session=store.sessions[:SESSIONS])
        steps = [*_features(some), *_sweep_and_validation(some)]
        yield from steps
        yield from _study(store, steps, sessions / len(some.sessions))


def _features(store) -> Iterator[Row]:
    motion = store["motion"][:40].load()
    series = np.nan_to_num(motion.values[0, 0, :12000, 0].astype(float), nan=0.01)
    whole, note = len(store.sessions) / 40, "in memory; both extrapolated from a part"
    for ours, theirs, target in [
        (hm.ops.spectrum, literal.log_power_spectrum, 20),
        (hm.ops.lsf, literal.line_spectral_frequencies, 50),
    ]:
        own = timed(lambda ours=ours: ours(motion), repeat=3) * whole
        peer = timed(lambda theirs=theirs: theirs(series), repeat=3) * whole * motion.size / len(series)
        yield Row(ours.__name__, own, PEER, peer, target, note)


def _sweep_and_validation(store) -> Iterator[Row]:
    spectra = store.compute(hm.ops.spectrum, "motion").sel(axis="y")
    middles = spectra[::2]
    points = middles.values.reshape(-1, 15).astype(float)
    points = points[np.isfinite(points).all(axis=1)]
    fits, books = {}, []
    peer = timed(lambda: fits.update(literal.kmeans_sweep(points, SOME_KS))) * len(KS) / len(SOME_KS)
    own = timed(lambda: books.append(hm.ops.fit_codebook(middles, k=KS)))
    inertia = 15 * (books[0].distance(middles).astype(float) ** 2).sum(middles.dims[:3])
    excess = np.mean([inertia.sel(k=k) / fits[k].inertia_ - 1 for k in SOME_KS])
    note = f"{len(points):,} windows; inertia {excess:+.2%}; peer extrapolated from {len(SOME_KS)} K"
    yield Row("K sweep", own, PEER, peer, 4, note)

    side = sides(store["scores"].sel(spouse="wife", code="Acceptance").mean("rater").values)
    counts = hm.ops.histogram(books[0].label(spectra[side != 0])).transpose("k", ...).values
    histograms = {k: each[..., :k].reshape(len(each), -1) for k, each in zip(KS, counts, strict=True)}
    shares = {k: each / each.sum(axis=1, keepdims=True) for k, each in histograms.items()}
    y, some = side[side != 0].astype(float), {k: shares[k] for k in SOME_KS}
    own = timed(lambda: validate(list(shares.values()), y), repeat=3)
    peer = timed(lambda: literal.nested_accuracy(some, y, folds=1)) * len(y) * len(KS) / len(SOME_KS)
    note = f"{len(y)} session folds; peer extrapolated from one fold and {len(SOME_KS)} K"
    yield Row("one cell's nested validation", own, PEER, peer, 1000, note)


def _study(store, steps: list[Row], more: float) -> Iterator[Row]:
    """The store has `more` times the sessions that the steps were timed on."""
    spectrum, lsf, sweep, nested = (row.theirs for row in steps)
    results = []
    own = 4 * timed(lambda: results.append(hm.analyses.xiao(store, codes=["Acceptance"])))
    # Per code and feature, M1 takes one sweep, M2 two, and M3 four of half the size.
    peer = more * (spectrum + lsf + 8 * 5 * sweep) + more**2 * 48 * nested
    note = "ours: 4 x one code, with 1,000 permutations and regression; peer: its steps above, with none"
    yield Row("xiao, 48 cells", own, PEER, peer, 20, note)
    cell = {"model": "M2", "feature": "spectrum", "spouse": "wife"}
    yield Row("scorer.predict", timed(lambda: results[0].scorer(**cell).predict(store)))
    yield Row("compare, from motion and pose", timed(lambda: hm.analyses.compare(store, "condition")))
