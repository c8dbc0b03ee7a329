"""A scikit-learn classifier in place of ridge, refitted in every fold."""

import itertools
from typing import Any

import numpy as np

from hmstore.analyses.prediction.outcome import class_weights
from hmstore.errors import InputError
from hmstore.schema import Array

#: The most fits in one analysis: about half an hour's work.
MAX_FITS = 2_000_000


def check(classifier: Any, fits: int) -> None:
    """Refuse, before any work, what is not a classifier or would be refitted for hours."""
    if classifier is None:
        return
    if isinstance(classifier, type) or not all(hasattr(classifier, name) for name in ("fit", "predict")):
        raise InputError("Give a scikit-learn classifier, such as SVC(), or None for ridge.")
    if fits > MAX_FITS:
        raise InputError(
            f"This classifier would be fitted up to {fits:,} times, and the limit is {MAX_FITS:,}. Give "
            "fewer permutations, cells or values of K, or use ridge, which needs no refits."
        )


def describe(classifier: Any, alpha: float) -> str:
    """A classifier as a methods paragraph names it; None is ridge with this `alpha`."""
    if classifier is None:
        return f"a ridge classifier (alpha {alpha:g}, centred in each fold, classes weighted alike)"
    return f"scikit-learn's {' '.join(repr(classifier).split())}"


def evidence(classifier: Any, features: Array, nuisance: Array, edges: Array, y: Array) -> Array:
    """Held-out evidence (row, label set), from features that are net of `nuisance` in each fold."""
    found = np.empty(y.shape)
    for start, end in itertools.pairwise(edges):
        out = np.isin(np.arange(len(y)), np.arange(start, end))
        net = features - nuisance @ np.linalg.lstsq(nuisance[~out], features[~out])[0]
        for column, labels in enumerate(y.T):
            found[out, column] = predict(classifier, net, labels, out, graded=True)
    return found


def predict(classifier: Any, features: Array, labels: Array, out: Array, *, graded: bool = False) -> Array:
    """For the rows that are left `out`: labels or, if `graded`, the finest evidence that the model gives."""
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    train = labels[~out]
    if np.ptp(train) == 0:
        return np.full(out.sum(), train[0])
    weighted = has_fit_parameter(classifier, "sample_weight") and not getattr(
        classifier, "class_weight", None
    )
    weights = {"sample_weight": len(train) * class_weights(train)} if weighted else {}
    model = clone(classifier).fit(features[~out], train, **weights)
    if graded and hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(features[out]))
    if graded and hasattr(model, "predict_proba"):
        return np.asarray(2 * model.predict_proba(features[out])[:, 1] - 1)
    return np.asarray(model.predict(features[out]))
