"""The series that best agrees with both its measured steps and its measured values."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solveh_banded

from hmstore.schema import Array


def fuse(steps: Array, step_variance: Array, at: Array, values: Array, variance: Array | float) -> Array:
    """The series of least weighted squares whose differences are `steps` and which is `values` at `at`.

    Row n of `steps` leads into frame n, so its first row is not used.
    """
    stiffness = 1 / step_variance[1:].astype(float)
    # A spare, unconnected row lets the solver take a series of one frame.
    bands, pull = np.zeros((2, len(steps) + 1)), np.zeros((len(steps) + 1, steps.shape[1]), order="F")
    bands[0, -1] = 1
    bands[0, :-2] += stiffness
    bands[0, 1:-1] += stiffness
    bands[0, at] += 1 / variance
    bands[1, :-2] = -stiffness
    chain = np.cumsum(steps, axis=0, dtype=float)
    pull[at] = (values - chain[at]) / np.reshape(variance, (-1, 1))
    chain += solveh_banded(bands, pull, overwrite_b=True, lower=True, check_finite=False)[:-1]
    return chain
