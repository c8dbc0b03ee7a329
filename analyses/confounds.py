"""Whether the way in which sessions were recorded goes with an outcome."""

import numpy as np
import pandas as pd
from scipy import linalg, special

from hmstore.analyses.sources import recording_facts as recording_facts
from hmstore.analyses.sources import session_sources as session_sources
from hmstore.analyses.sources import superseded_notes as superseded_notes
from hmstore.analyses.sources import version_notes as version_notes
from hmstore.schema import Array
from hmstore.store import Store

#: An association this strong is reported however few the sessions, since it is a fact of the sample.
_STRONG = 0.3
#: Frame rates within this ratio, such as 29.97 and 30, measure the same velocities.
_SAME_RATE = 1.1


def source_confounds(store: Store, outcome: pd.Series) -> list[str]:
    """A note each for the tracker, its version and the frame rate, if it differs with `outcome`.

    `outcome` is indexed by session or by (session, spouse), and holds numbers or labels. A session's rate is
    that of the slowest of its people in `store`.
    """
    outcome = _known(outcome)
    facts = recording_facts(store)
    if outcome.index.nlevels == 1:
        facts = facts.sort_values("source_fps").groupby("session").first()
    facts = facts.reindex(outcome.index)
    source, rate = _known(facts["source"]), _known(facts["source_fps"]).astype(float)
    varied = {}
    if source.nunique() > 1:
        varied[f"The tracker ({', '.join(sorted(source.unique()))})"] = source
    if facts["tracker_version"].nunique() > 1:
        varied["The tracker's version"] = _known(facts["tracker_version"]).astype(str)
    if rate.max() > _SAME_RATE * rate.min():
        varied[f"The source's frame rate ({rate.min():.0f} to {rate.max():.0f} fps)"] = rate
    notes = []
    for subject, values in varied.items():
        r, p = _association(values, outcome[outcome.index.isin(values.index)])
        if r >= _STRONG or p < 0.05:
            notes.append(
                f"{subject} is confounded with {outcome.name or 'the outcome'} (r = {r:.2f}). It changes "
                "measured velocities, so it could explain a difference in movement."
            )
    return notes


def _known(values: pd.Series) -> pd.Series:
    return values[values.notna() & (values.astype(object) != "")]


def _association(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """The first canonical correlation and its p: |r|, eta or Cramér's V, as the variables' kinds have it."""
    a, b = _basis(first), _basis(second)
    if not (a.size and b.size):
        return 0.0, 1.0
    correlations = linalg.svdvals(a.T @ b)
    chi_square = len(a) * np.sum(correlations**2)
    return float(correlations[0]), float(special.chdtrc(a.shape[1] * b.shape[1], chi_square))


def _basis(values: pd.Series) -> Array:
    if values.nunique() < 2:
        return np.empty((len(values), 0))
    numeric = pd.api.types.is_numeric_dtype(values)
    columns = (values.to_frame() if numeric else pd.get_dummies(values.astype(str))).to_numpy(float)
    return np.asarray(linalg.orth(columns - columns.mean(axis=0), rcond=1e-9))
