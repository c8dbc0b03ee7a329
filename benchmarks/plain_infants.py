"""The infant analysis as a plain pandas and statsmodels loop: the peer for speed, and an oracle for tests.

It computes the default protocol only, from arrays in memory, and fits each shift once where hmstore fits it twice.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ANGLES, POINTS = ["pitch", "yaw", "roll"], list(range(49))
DERIVATIVES = ["displacement", "velocity", "acceleration"]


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
        selected[ANGLES] -= selected[ANGLES].mean()
        series = [selected, selected.diff() * fps, selected.diff().diff() * fps**2]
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
    """The valid frames of each recording: angles, three facial components and the rating."""
    frames = pd.concat(tables).dropna()
    frames[["c1", "c2", "c3"]] = components(*[frames[POINTS].to_numpy()] * 2, 3)
    return [table.drop(columns=POINTS) for _, table in frames.groupby(level=[0, 1, 2])]


def series(table, shifts):
    """One recording's adjusted R² and head-face correlations, unshifted and then under each shift."""
    face = ["c1", "c2", "c3"]
    designs = [sm.add_constant(table[columns].to_numpy()) for columns in (ANGLES, face, ANGLES + face)]
    head, scores, rating = table[ANGLES].to_numpy(), table[face].to_numpy(), table.rating.to_numpy()
    r2, r = [], []
    for shift in np.arange(shifts + 1) * len(table) // (shifts + 1):
        r2.append([sm.OLS(np.roll(rating, shift), design).fit().rsquared_adj for design in designs])
        r.append(np.corrcoef(head.T, np.roll(scores, shift, axis=0).T)[:3, 3:])
    return np.array(r2), np.array(r)
