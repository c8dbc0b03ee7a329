"""What two slow series have in common by chance: their statistics when one is shifted in time.

A plain circular shift is too kind to slow series. Unshifted, their ends meet at the same place and their gaps
coincide; shifted, they do not. So frames that a shift wraps round or moves into a gap are dropped, and the
unshifted statistic is taken again on the frames that remain.
"""

import math

import numpy as np
from scipy import fft

from hmstore.schema import Array

#: The largest shift either way, as a share of the recording.
REACH = 0.25
#: A shift counts if it keeps this share of the frames.
_MIN_OVERLAP = 0.25
_CONSTANT = 1e-9


def correlation_matrices(fixed: Array, moved: Array, shifts: int) -> tuple[Array, int]:
    """The correlations among the rows of `fixed` and then `moved`, and the number of complete frames.

    The result is (2, 1 + shifts, row, row): unshifted and shifted, first with a shift of zero.
    A constant row's correlations are missing.
    """
    present = np.logical_and.reduce([np.isfinite(series) for series in moved])
    complete = np.logical_and.reduce([present, *map(np.isfinite, fixed)])
    frames, p, q = int(np.count_nonzero(complete)), len(fixed), len(moved)
    if frames < p + q + 2:
        return np.full((2, 1, p + q, p + q), np.nan), frames
    first, last = np.flatnonzero(present)[[0, -1]]
    span = slice(first, last + 1)
    both = _standardised(np.vstack([fixed, moved])[:, span], complete[span])
    sums = _lagged_products(both, _standardised(moved[:, span], present[span]), shifts, p)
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
    p = (1 + np.count_nonzero(shifted >= unshifted)) / (1 + len(shifted))
    return shifted.mean(), (unshifted - shifted).mean(), p


def _standardised(values: Array, valid: Array) -> Array:
    """A row of ones and then the rows of `values`, all zero outside the valid frames."""
    rows = np.ones((1 + len(values), len(valid)))
    first = values[:, [valid.argmax()]]
    # Counting from the first value leaves a constant series exactly zero.
    np.subtract(np.where(valid, values, first), first, out=rows[1:])
    rows[0], count = valid, np.count_nonzero(valid)
    for row in rows[1:]:
        row -= row.sum() / count * rows[0]
        row *= 1 / (np.sqrt(row @ row / count) or 1)
    return rows


def _lagged_products(both: Array, moved: Array, shifts: int, p: int) -> Array:
    """For each lag, the sums of products of the rows of `both`; and the same with those after row p shifted.

    Each sum is a cross-correlation of a product at one time with a product at the other. The lags are
    multiples of one step, so it splits into a short cross-correlation for each place within the step.
    """
    if not shifts:
        return np.tile(both @ both.T, (2, 1, 1, 1))
    reach = REACH * both.shape[1]
    step = math.ceil(reach / (shifts // 2))
    forward = np.arange(1, reach // step + 1, dtype=int)
    size = fft.next_fast_len(math.ceil(both.shape[1] / step) + len(forward), real=True)
    (here, pair), (there, moved_pair) = (_product_spectra(rows, size, step) for rows in (both, moved))
    crossed = here.transpose(1, 0, 2) @ there.conj().transpose(1, 2, 0)
    sums = fft.irfft(crossed, size, axis=0)[np.r_[0, -forward, forward]]
    rows = np.indices(pair.shape)
    stays, moves = np.where(rows > p, 0, rows), (rows - p).clip(0)
    return np.stack([sums[:, pair, 0], sums[:, pair[*stays], moved_pair[*moves]]])


def _product_spectra(rows: Array, size: int, step: int) -> tuple[Array, Array]:
    """The spectra of the products of two rows as (product, frequency, place), and each pair's product."""
    first, second = np.triu_indices(len(rows))
    products, pair = np.zeros((len(first), size * step)), np.empty((len(rows), len(rows)), int)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    for product, i, j in zip(products, first, second, strict=True):
        np.multiply(rows[i], rows[j], out=product[: rows.shape[1]])
    return fft.rfft(products.reshape(-1, size, step), axis=1), pair
