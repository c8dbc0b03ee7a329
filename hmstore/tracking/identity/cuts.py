"""Where the picture changes from one frame to the next and at no other time near, as a new speaker's does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmstore.schema import Array
from hmstore.tracking.video import Frame

#: The picture is sampled in so many columns and rows. A sample has changed if by over so many grey levels.
_GRID, _CHANGED = (32, 24), 12
#: Where the brightest sample is under this level, fewer will do, down to so many.
_WELL_LIT, _LEAST_CHANGE = 180, 4
#: A face's surroundings reach so many of its widths, and at least so many samples.
_REACH, _FEWEST = 1.0, 2
#: At a cut this share of them changes at the least. It is compared with the frames within so many.
_LEAST_SHARE, _NEIGHBOURS = 0.25, 5
#: It is so many times as large as in any of those, or larger by so much. Dropped frames do less.
_SUDDEN, _LEAP = 6, 0.5
#: So many times as large is a jolt: it may be a cut while someone moves, or only a quick movement.
JOLT = 1.5
#: The samples themselves are kept once in so many frames, and at most so many of those give a scenery.
_KEPT_EVERY, _MOST_KEPT = 10, 15


class Cuts:
    """A bit for each sample and frame, which says whether it changed, and now and then the samples."""

    def __init__(self) -> None:
        self._bits = bytearray()
        self._kept: list[Array] = []
        self._size = (1, 1)

    def noting(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The same frames. All of a video's must pass through here, once."""
        before = None
        for number, frame in enumerate(frames):
            samples = cv2.resize(frame.luma, _GRID, interpolation=cv2.INTER_NEAREST_EXACT)
            change = cv2.absdiff(samples, samples if before is None else before)
            self._bits += np.packbits(change > _least_change(samples)).tobytes()
            if number % _KEPT_EVERY == 0:
                self._kept.append(samples)
            before, self._size = samples, frame.display.reduced
            yield frame

    def among(self, start: int, stop: int, place: Array, *, ratio: float = _SUDDEN) -> Array:
        """Those of these frames that are the first after a cut around a place: x, y and a face's width."""
        around = self._around(place)
        bits = np.frombuffer(self._bits, np.uint8).reshape(-1, around.size // 8)
        start, stop = max(start, 0), min(stop, len(bits))
        if start >= stop or not around.any():
            return np.zeros(0, int)
        low, high = max(start - _NEIGHBOURS, 0), min(stop + _NEIGHBOURS, len(bits))
        shares = np.bitwise_count(bits[low:high] & np.packbits(around)).sum(axis=1) / around.sum()
        shares = np.pad(shares, (low - start + _NEIGHBOURS, stop + _NEIGHBOURS - high))
        windows = sliding_window_view(shares, 2 * _NEIGHBOURS + 1)
        own, others = windows[:, _NEIGHBOURS], np.delete(windows, _NEIGHBOURS, axis=1).max(axis=1)
        sudden = (own > ratio * others) | (own > others + _LEAP)
        return start + np.flatnonzero((own > _LEAST_SHARE) & sudden)

    def scenery(self, start: int, stop: int) -> Array | None:
        """What the whole picture usually shows in these frames, unless they are too few."""
        kept = self._kept[math.ceil(start / _KEPT_EVERY) : math.ceil(stop / _KEPT_EVERY)]
        return np.median(kept[:: len(kept) // _MOST_KEPT + 1], axis=0) if kept else None

    def _around(self, place: Array) -> Array:
        columns, rows = (
            np.abs((np.arange(count) + 0.5) * length / count - centre)
            < max(_REACH * place[2], _FEWEST * length / count)
            for count, length, centre in zip(_GRID, self._size, place[:2], strict=True)
        )
        return np.outer(rows, columns)


def changed_share(one: Array, other: Array) -> float:
    """How much of two sceneries differs."""
    return float((np.abs(one - other) > max(_least_change(one), _least_change(other))).mean())


def _least_change(samples: Array) -> float:
    return max(_CHANGED * min(float(samples.max()) / _WELL_LIT, 1), _LEAST_CHANGE)
