"""The infant analysis, its operators and the statistics, beside pandas, xarray, SciPy and statsmodels."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import plain_infants as plain
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray as xr
from harness import Row, timed
from scipy import stats
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA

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
        ours = timed(lambda: hm.analyses.concurrent_validity(store, store))
        yield Row(f"concurrent_validity, {2 * infants} recordings", ours)
    yield Row("simulate_infants, 8 recordings", timed(lambda: _simulate(PIECE)))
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
    pose, points, ops = study["pose"], study["landmarks"], hm.ops

    def distance():
        return np.sqrt(((points - points.mean("frame")) ** 2).sum("space", skipna=False))

    def rms(place):
        return [np.sqrt((place.diff("frame", order) ** 2).mean("frame")) * FPS**order for order in range(3)]

    def head_rms():
        return [plain.head_rms(angles, FPS) for angles in pose.values[:, 0]]

    def smoothed():
        for angles in pose.values[:, 0]:
            valid, turned = plain.orientations(angles)
            quaternions = np.full((len(angles), 4), np.nan)
            quaternions[valid] = turned.as_quat(canonical=True)
            means = pd.DataFrame(quaternions).rolling(7, center=True).mean().dropna()
            yield Rotation.from_quat(means.to_numpy(copy=True)).as_euler("XYZ", degrees=True) * plain.SIGNS

    def runs():
        valid = pose.notnull().all("angle")
        return ((valid & ~valid.shift(frame=1, fill_value=False)).cumsum("frame") - 1).where(valid, -1)

    def components():
        frames = distance().values.reshape(-1, 49)
        return PCA(3).fit_transform(frames[~np.isnan(frames).any(axis=1)])

    def features():
        x, y = (points.sel(space=axis, drop=True) for axis in "xy")

        def apart(values, these, those):
            return values.sel(landmark=these).mean("landmark") - values.sel(landmark=those).mean("landmark")

        smile = apart(x, [37], [31]) / 2 + apart(y, [34, 40], [31, 37])
        eyes, brows = apart(y, [23, 24, 29, 30], [20, 21, 26, 27]), apart(y, [22, 25], list(range(2, 8)))
        return xr.concat([eyes, apart(y, [47], [44]), smile, brows], "feature")

    tasks = {
        "expression": (lambda: ops.expression(points), features),
        "rms of pose": (lambda: ops.rms(pose), head_rms),
        "rms of landmarks": (lambda: ops.rms(points), lambda: rms(distance())),
        "segments": (lambda: ops.segments(pose), runs),
        "displacement of landmarks": (lambda: ops.displacement(points), distance),
        "velocity of landmarks": (lambda: ops.velocity(points), lambda: distance().diff("frame") * FPS),
        "acceleration of landmarks": (
            lambda: ops.acceleration(points),
            lambda: distance().diff("frame", 2) * FPS**2,
        ),
        "components of landmarks": (lambda: ops.fit_components(points).series(points), components),
        "smooth": (lambda: ops.smooth(pose), lambda: list(smoothed())),
    }
    for task, (ours, theirs) in tasks.items():
        peer = "SciPy's Rotation" if task in ("rms of pose", "smooth") else "xarray"
        yield Row(f"{task}, 8 recordings", timed(ours, repeat=3), peer, timed(theirs, repeat=2), 2)


def _statistics(groups):
    rng, analyses = np.random.default_rng(0), hm.analyses
    data = pd.MultiIndex.from_product(
        [range(12), range(groups), range(2)], names=["measure", "group", "visit"]
    )
    data = data.to_frame(index=False).assign(sex=lambda table: np.where(table.group % 3, "m", "f"))
    data = data.assign(
        y=rng.normal(size=groups)[data.group] + rng.normal(size=len(data)), z=rng.normal(size=len(data))
    )
    one = data[data.measure == 0]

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
        "icc": (
            lambda: analyses.icc(one, "y", target="group", rater="visit"),
            lambda: sm.stats.anova_lm(smf.ols("y ~ C(group) + C(visit)", one).fit()),
        ),
    }
    for task, (ours, theirs) in tasks.items():
        yield Row(f"{task}, {groups} groups", timed(ours, repeat=3), "SciPy, statsmodels", timed(theirs), 2)
    wrappers = {
        "wilks": lambda: analyses.wilks(one, ["y", "z"], factor="visit", subject="group"),
        "mixed_model": lambda: analyses.mixed_model(one, "y", fixed=["visit", "sex"]),
    }
    for task, ours in wrappers.items():
        yield Row(f"{task}, {groups} groups", timed(ours, repeat=2), note="no peer")
