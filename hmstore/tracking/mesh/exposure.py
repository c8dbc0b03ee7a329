"""Give the networks a crop that looks the same however the video was exposed."""

import math

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.kernels import compiled

# The shares of a face's pixels that count as its darkest and its brightest.
_TAIL = 0.02
# Black is put at this share of the darkest, the brightest at this level, and the mean at that.
_BLACK, _BRIGHTEST, _MEAN = 0.6, 0.8, 0.47
# The least and the most power of the curve between them.
_POWERS = 0.7, 3.0
# Red, green and blue of skin, over its brightness.
_SKIN = np.array([1.2, 0.93, 0.8])
# A crop is brightened until its strongest colour has this mean, by at most so many times.
_DIM, _MOST_GAIN = 60, 6.0
# One in so many rows and columns is counted.
_SPARSE = 3


def as_skin(grey: Array, out: Array) -> None:
    """Fill `out` with a face's brightness at a standard contrast, in the colour of skin, from 0 to 1.

    The mesh network is far less sure of a face that is dim, washed out or oddly coloured, or grey.
    """
    _paint(grey, _curve(_levels(grey)), out)


def brightened(crop: Array) -> Array:
    """A colour crop, made brighter if it is dim. Colour tells a face from other things."""
    gain = _DIM / (max(cv2.mean(crop[:: 2 * _SPARSE])) + 1)
    return cv2.convertScaleAbs(crop, alpha=min(gain, _MOST_GAIN)) if gain > 1 else crop


@compiled
def _levels(grey: Array) -> Array:
    """The histogram of a crop's middle. What lies outside the picture is 0, and does not count."""
    counts, side = np.zeros(256), len(grey)
    for row in range(side // 4, side - side // 4, _SPARSE):
        for column in range(side // 4, side - side // 4, _SPARSE):
            counts[grey[row, column]] += grey[row, column] > 0
    return counts


@compiled
def _curve(counts: Array) -> Array:
    """For each grey, its new brightness."""
    total = counts.sum() + 1e-9
    darkest = brightest = 0
    below = mean = 0.0
    for level in range(256):
        darkest += below < _TAIL
        brightest += below < 1 - _TAIL
        below += counts[level] / total
        mean += level * counts[level] / total
    black, curve = _BLACK * darkest, np.zeros(256)
    share = min(max((mean - black) / (brightest - black), 0.01), 0.99)
    power = min(max(math.log(_MEAN / _BRIGHTEST) / math.log(share), _POWERS[0]), _POWERS[1])
    for level in range(256):
        curve[level] = _BRIGHTEST * (max(level - black, 0.0) / (brightest - black)) ** power
    return curve


@compiled
def _paint(grey: Array, curve: Array, out: Array) -> None:
    colours = np.empty((256, 3), np.float32)
    for level in range(256):
        for channel in range(3):
            colours[level, channel] = min(curve[level] * _SKIN[channel], 1.0)
    for row in range(grey.shape[0]):
        for column in range(grey.shape[1]):
            for channel in range(3):
                out[row, column, channel] = colours[grey[row, column], channel]
