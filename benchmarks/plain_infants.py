"""The infant analysis as a plain pandas and statsmodels loop: the peer for speed, and an oracle for tests.

It computes the default protocol only, from arrays in memory.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ANGLES, FACE, POINTS = ["pitch", "yaw", "roll"], ["c1", "c2", "c3"], list(range(49))
DERIVATIVES = ["displacement", "velocity", "acceleration"]
SIGNS = np.array([-1, 1, 1])


def orientations(angles):
    """Which rows of (frame, angle) are whole, and their rotations."""
    valid = ~np.isnan(angles).any(axis=1)
    return valid, Rotation.from_euler("XYZ", angles[valid] * SIGNS, degrees=True)


def own_axes(angles):
    """The rotation from the mean orientation, and that from the frame before, on (frame, angle)."""
    valid, turned = orientations(angles)
    offsets, steps = np.full((2, *angles.shape), np.nan)
    offsets[valid] = (turned.mean().inv() * turned).as_rotvec(degrees=True) * SIGNS
    steps[np.flatnonzero(valid)[1:]] = (turned[:-1].inv() * turned[1:]).as_rotvec(degrees=True) * SIGNS
    steps[1:][~valid[:-1]] = np.nan
    return offsets, steps


def head_rms(angles, fps):
    """From (frame, angle) to (derivative, angle)."""
    offsets, steps = own_axes(angles)
    series = [offsets, steps * fps, np.diff(steps, axis=0) * fps**2]
    return np.array([np.sqrt(np.nanmean(one**2, axis=0)) for one in series])


def recordings(study):
    """A table of frames for each infant and task, from `simulate_infants`."""
    tables = {}
    for infant, own in study.isel(spouse=0).groupby("group"):
        centre = own.landmarks.astype(float).mean("frame").mean("session")
        for session in own.session:
            one = own.sel(session=session)
            table = np.sqrt(((one.landmarks - centre) ** 2).sum("space", skipna=False)).to_pandas()
            table[ANGLES] = one.pose.values.astype(float)
            table["rating"] = one.ratings.astype(float).mean("rater").values
            tables[infant, one.sex.item(), one.condition.item()] = table
    return tables


def amplitudes(tables, fps):
    rows = {}
    for key, table in tables.items():
        selected = table[[*ANGLES, *POINTS]].where(
            table.rating > 0 if key[2] == "bubble" else table.rating < 0
        )
        steps = selected.diff()
        selected[ANGLES], steps[ANGLES] = own_axes(selected[ANGLES].to_numpy())
        series = [selected, steps * fps, steps.diff() * fps**2]
        rows[key] = pd.concat([(one**2).mean() ** 0.5 for one in series], keys=DERIVATIVES)
    return pd.DataFrame(rows).T.rename_axis(["infant", "sex", "condition"])


def components(training, table, count):
    pca = PCA(count).fit(training)
    return pca.transform(table) * np.sign(pca.components_.sum(axis=1))


def measures(rms, training=slice(None)):
    table = rms.loc[:, (DERIVATIVES, ANGLES)].copy()
    for derivative in DERIVATIVES:
        points = rms[derivative][POINTS].to_numpy()
        table[derivative, "face"] = components(points[training], points, 1)[:, 0]
    return table


def tests(table):
    """With two tasks, the mixed ANOVA is a regression of their difference, and one of their sum, on sex."""
    rows = []
    for (derivative, measure), values in table.items():
        wide = values.unstack("condition").reset_index()
        within, between = (
            smf.ols(f"I(bubble {sign} toy) ~ C(sex, Sum)", wide).fit().tvalues.to_numpy() ** 2
            for sign in "-+"
        )
        rows.append(
            [
                measure,
                derivative,
                within[0],
                between[1],
                within[1],
                stats.ttest_rel(wide.bubble, wide.toy).pvalue,
            ]
        )
    return pd.DataFrame(rows, columns=["measure", "derivative", "condition", "sex", "condition:sex", "p"])


def accuracy(rms):
    infant, _, task = (rms.index.get_level_values(level).to_numpy() for level in range(3))
    right = []
    for held in (infant == name for name in np.unique(infant)):
        nine = measures(rms, ~held).drop(columns=[("displacement", angle) for angle in ANGLES]).to_numpy()
        model = make_pipeline(StandardScaler(), PCA(2), LinearDiscriminantAnalysis()).fit(
            nine[~held], task[~held]
        )
        right.extend(model.predict(nine[held]) == task[held])
    return np.mean(right)


def with_components(tables):
    """Each recording's head displacement, three facial components and rating."""
    frames = pd.concat(tables)
    frames[ANGLES] = np.vstack([own_axes(table[ANGLES].to_numpy())[0] for table in tables.values()])
    valid = frames[POINTS].dropna()
    frames[FACE] = pd.DataFrame(components(valid.to_numpy(), valid.to_numpy(), 3), valid.index)
    return [table.drop(columns=POINTS) for _, table in frames.groupby(level=[0, 1, 2])]


def fit(table):
    """The three adjusted R², and the nine correlations of head and face."""
    rating, models = table.rating.to_numpy(), (ANGLES, FACE, ANGLES + FACE)
    r2 = [sm.OLS(rating, sm.add_constant(table[model].to_numpy())).fit().rsquared_adj for model in models]
    return r2, np.corrcoef(table[ANGLES + FACE].to_numpy().T)[:3, 3:]


def excess(table, shifts):
    """The mean gain in R² and in |r| of no shift over each shift, on the frames that both have."""
    step, r2, r = int(np.ceil(len(table) / 2 / shifts)), [], []
    for lag in (sign * lag for lag in range(step, len(table) // 4 + 1, step) for sign in (1, -1)):
        rated = table.assign(moved=table.rating.shift(lag)).dropna()
        for model in (ANGLES, FACE, ANGLES + FACE):
            design = sm.add_constant(rated[model].to_numpy())
            own, moved = (sm.OLS(rated[y].to_numpy(), design).fit().rsquared_adj for y in ("rating", "moved"))
            r2.append(own - moved)
        tracked = pd.concat([table[ANGLES + FACE], table[FACE].shift(lag)], axis=1).dropna()
        matrix = abs(np.corrcoef(tracked.to_numpy().T))
        r.append(matrix[:3, 3:6] - matrix[:3, 6:])
    return np.reshape(r2, (-1, 3)).mean(axis=0), np.mean(r, axis=0)
