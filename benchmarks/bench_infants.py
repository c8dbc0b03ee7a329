"""The infant analysis, its operators and the statistics, beside pandas, xarray, SciPy and statsmodels."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import plain_infants as plain
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import Row, timed
from scipy import stats

import hmstore as hm
from hmstore import parallel

FPS, SHIFTS, PIECE = 60, 200, 4


def rows(scale):
    infants = max(6, round(31 * scale))
    with tempfile.TemporaryDirectory() as folder, parallel.using(workers=1):
        store = hm.create(Path(folder) / "infants.hm", fps=FPS)
        for first in range(0, infants, PIECE):
            store.write(_simulate(min(PIECE, infants - first), first))
        yield _study(store, infants)
    yield from _operators(_simulate(PIECE))
    yield from _statistics(round(200 * scale))


def _simulate(infants, first=0):
    return hm.catalogs.simulate_infants(infants, effect=0.3, coverage=(0.85, 0.7), first=first)


def _study(store, infants):
    ours = timed(
        lambda: hm.analyses.hammal(store, positive="bubble", negative="toy", shifts=SHIFTS), repeat=2
    )
    study, kept = _simulate(PIECE), {}

    def per_frame():
        tables = plain.recordings(study)
        kept["rms"], kept["frames"] = plain.amplitudes(tables, FPS), plain.with_components(tables)

    theirs = timed(per_frame) * infants / PIECE
    theirs += (
        timed(lambda: [(plain.fit(one.dropna()), plain.excess(one, SHIFTS)) for one in kept["frames"][:2]])
        * infants
    )
    theirs += timed(lambda: plain.tests(plain.measures(kept["rms"])))
    theirs += timed(lambda: plain.accuracy(kept["rms"])) * infants / PIECE
    note = (
        f"hmstore reads the store and runs both protocols; the peer runs one from memory, timed on {PIECE} "
        "infants (shifts on one) and extrapolated"
    )
    task = f"hammal, {2 * infants} recordings of 3 min, {SHIFTS} shifts"
    return Row(task, ours, "pandas and statsmodels loop", theirs, 10, note)


def _operators(study):
    pose, points = study["pose"], study["landmarks"]

    def head_rms():
        return [plain.head_rms(angles, FPS) for angles in pose.values[:, 0]]

    def face_rms():
        place = np.sqrt(((points - points.mean("frame")) ** 2).sum("space", skipna=False))
        return [np.sqrt((place.diff("frame", order) ** 2).mean("frame")) * FPS**order for order in range(3)]

    for signal, peer, theirs in [(pose, "SciPy's Rotation", head_rms), (points, "xarray", face_rms)]:
        ours = timed(partial(hm.ops.rms, signal), repeat=3)
        yield Row(f"rms of {signal.name}, 8 recordings", ours, peer, timed(theirs, repeat=2), 2)


def _statistics(groups):
    rng, analyses = np.random.default_rng(0), hm.analyses
    data = pd.MultiIndex.from_product(
        [range(12), range(groups), range(2)], names=["measure", "group", "visit"]
    )
    data = data.to_frame(index=False).assign(sex=lambda table: np.where(table.group % 3, "m", "f"))
    data = data.assign(y=rng.normal(size=groups)[data.group] + rng.normal(size=len(data)))

    def each(test):
        return lambda: [test(part) for _, part in data.groupby("measure")]

    def wide(part):
        return (
            part.pivot(index=["group", "sex"], columns="visit", values="y")
            .set_axis(["a", "b"], axis=1)
            .reset_index()
        )

    tasks = {
        "paired, 12 measures": (
            lambda: analyses.paired(data, "y", within="visit", by="measure"),
            each(lambda part: stats.ttest_rel(*wide(part)[["a", "b"]].to_numpy().T).confidence_interval()),
        ),
        "mixed_anova, 12 measures": (
            lambda: analyses.mixed_anova(data, "y", within="visit", between="sex", by="measure"),
            each(
                lambda part: [
                    smf.ols(f"I(a {sign} b) ~ C(sex, Sum)", wide(part)).fit().pvalues for sign in "-+"
                ]
            ),
        ),
        "association, 12 measures": (
            lambda: analyses.association(data, "y", variable="visit", by="measure"),
            each(
                lambda part: smf.gee(
                    "y ~ visit", "group", part, cov_struct=sm.cov_struct.Exchangeable()
                ).fit()
            ),
        ),
    }
    for task, (ours, theirs) in tasks.items():
        yield Row(f"{task}, {groups} groups", timed(ours, repeat=3), "SciPy, statsmodels", timed(theirs), 2)
