"""The vote among a corpus's files on the frame rate of a new store."""

from collections import Counter

import numpy as np

#: Shares of a rate within which others are the same, a camera's standard one, or vote with it.
_SAME, _STANDARD, _NEAR = 1e-4, 3e-4, 0.05
_USUAL = 30


def most_common(rates: list[float], *, even: bool) -> float:
    """The commonest rate, or the higher of two. Uneven clocks scatter, so rates within 5% vote together.

    Files on one `even` clock keep it, however odd, since their values then need no resampling.
    """
    if even and rates and np.ptp(rates) < _SAME * rates[0]:
        return _standard(rates[0]) or round(rates[0], 3)
    exact, measured = Counter(_standard(rate) or max(1, round(rate)) for rate in rates), np.array(rates)
    near = {rate: np.sum(abs(measured - rate) <= _NEAR * rate) for rate in exact}
    centre = max(exact, key=lambda rate: (near[rate], rate), default=_USUAL)
    rivals = [rate for rate in exact if abs(rate - centre) <= _NEAR * centre]
    return max(rivals, key=lambda rate: (exact[rate], rate), default=centre)


def _standard(rate: float) -> float | None:
    """The camera's rate that a measured one stands for, if any."""
    for standard in (round(rate), round(rate) / 1.001, round(2 * rate) / 2):
        if abs(rate - standard) < _STANDARD * rate:
            return standard
    return None
