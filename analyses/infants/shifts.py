"""What two slow series have in common by chance: their statistics when one is shifted in time.

A plain circular shift is too kind to slow series. Unshifted, their ends meet at the same place and their gaps
coincide; shifted, they do not. So frames that a shift wraps round or moves into a gap are dropped, and the
unshifted statistic is taken again on the frames that remain.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from hmstore.schema import Array

#: The largest shift either way, as a share of the recording.
REACH = 0.25
#: A shift counts if it keeps this share of the frames.
_MIN_OVERLAP = 0.25
_CONSTANT = 1e-9


def correlation_matrices(fixed: Array, moved: Array, shifts: int) -> tuple[Array, int]:
    """The correlations among the columns of `fixed` and then `moved`, and the number of complete frames.

    The result is (2, 1 + shifts, column, column): unshifted and shifted, first with a shift of zero.
    A constant column's correlations are missing.
    """
    present = np.isfinite(moved).all(axis=1)
    complete = present & np.isfinite(fixed).all(axis=1)
    frames, p, q = int(complete.sum()), fixed.shape[1], moved.shape[1]
    if frames < p + q + 2:
        return np.full((2, 1, p + q, p + q), np.nan), frames
    first, last = np.flatnonzero(present)[[0, -1]]
    span = slice(first, last + 1)
    both = _standardised(np.vstack([fixed[span].T, moved[span].T]), complete[span])
    sums = _lagged_products(both, _standardised(moved[span].T, present[span]), _lags(last - first, shifts), p)
    sums = sums[:, sums[0, :, 0, 0] >= max(_MIN_OVERLAP * frames, p + q + 1.5)]
    means = sums / sums[..., :1, :1]
    covariance = means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:]
    variance = np.diagonal(covariance, axis1=-2, axis2=-1)
    spread = np.sqrt(np.where(variance > _CONSTANT, variance, np.nan))
    return covariance / (spread[..., None] * spread[..., None, :]), frames


def against_shifts(values: Array) -> tuple[float, float, float]:
    """From a statistic as (2, 1 + shifts): its mean under shifts, its mean excess over them, and its p."""
    unshifted, shifted = values[:, 1:][:, np.isfinite(values[:, 1:]).all(axis=0)]
    if not len(shifted):
        return np.nan, np.nan, np.nan
    return (
        shifted.mean(),
        (unshifted - shifted).mean(),
        (1 + np.sum(shifted >= unshifted)) / (1 + len(shifted)),
    )


def _lags(span: int, shifts: int) -> Array:
    steps = np.arange(1, shifts // 2 + 1) / max(shifts // 2, 1)
    forward = np.unique(np.ceil(steps * REACH * span)).astype(int)
    return np.concatenate([[0], forward, -forward])


def _standardised(values: Array, valid: Array) -> Array:
    """A row of ones and then the rows of `values`, all zero outside the valid frames."""
    rows = np.zeros((1 + len(values), len(valid)))
    rows[0] = valid
    for row, series in zip(rows[1:], values, strict=True):
        # Counting from the first value leaves a constant series exactly zero.
        np.subtract(series, series[valid.argmax()], out=row, where=valid, dtype=float)
        row -= row.sum() / rows[0].sum() * rows[0]
        row /= np.sqrt(row @ row / rows[0].sum()) or 1
    return rows


def _lagged_products(both: Array, moved: Array, lags: Array, p: int) -> Array:
    """For each lag, the sums of products of the rows of `both`; and the same with those after row p shifted.

    Each sum is a cross-correlation of a product at one time with a product at the other.
    """
    if len(lags) == 1:
        return np.tile(both @ both.T, (2, 1, 1, 1))
    size = fft.next_fast_len(both.shape[1] + int(lags.max()), real=True)
    (here, pair), (there, moved_pair) = _product_spectra(both, size), _product_spectra(moved, size)
    here = here.conj()
    unshifted = fft.irfft(here * there[0], size)[:, lags]
    rows = np.array(np.triu_indices(len(both)))
    changes = rows[1] > p
    stays, moves = np.where(rows > p, 0, rows)[:, changes], (rows - p).clip(0)[:, changes]
    shifted = unshifted.copy()
    shifted[changes] = fft.irfft(here[pair[*stays]] * there[moved_pair[*moves]], size)[:, lags]
    return np.stack([unshifted.T, shifted.T])[..., pair]


def _product_spectra(rows: Array, size: int) -> tuple[Array, Array]:
    """The spectrum of each product of two rows, and where in that list each pair of rows is."""
    first, second = np.triu_indices(len(rows))
    products, place = np.zeros((len(first), size)), np.empty((len(rows), len(rows)), int)
    place[first, second] = place[second, first] = np.arange(len(first))
    for product, i, j in zip(products, first, second, strict=True):
        np.multiply(rows[i], rows[j], out=product[: rows.shape[1]])
    return fft.rfft(products), place
