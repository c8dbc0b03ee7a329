"""Leave out pictures that only repeat the one before.

Converters and video calls fill a fixed frame rate with copies. Taken at their word, a head would stand
still and then move twice as fast. A copy is told from true stillness by the movement around it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

import cv2

from hmstore.schema import Array
from hmstore.tracking.picture import Frame

#: A picture that lasts longer than this many seconds is taken for stillness.
LONGEST_HOLD = 0.3
#: A copy differs from its original by less than this share of the change before and after, since
#: encoding adds a little noise to it.
_COPY = 0.03
#: Differences of up to so many grey levels are noise.
_NOISE = 4
_ROWS = 60


class _Shot:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    @functools.cached_property
    def rows(self) -> Array:
        plane = self.frame.plane(0)
        return plane[:: max(1, len(plane) // _ROWS)]

    def change(self, other: _Shot) -> float:
        if self.rows.shape != other.rows.shape:
            return float("inf")
        return cv2.norm(cv2.subtract(cv2.absdiff(self.rows, other.rows), _NOISE), cv2.NORM_L2SQR)  # type: ignore[call-overload]


def without_repeats(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames, less those during which a movement stops dead and then carries on."""
    before = last = None
    held: list[Frame] = []
    arrival = stir = 0.0
    for shot in map(_Shot, frames):
        change = shot.change(last) if last else 0.0
        if last and change < _COPY * arrival and shot.frame.time - last.frame.time <= LONGEST_HOLD:
            held.append(shot.frame)
            stir = max(stir, change)
            continue
        # At the turn of a nod two pictures are alike too, but then the head goes back the way it came.
        if not (held and before and stir < _COPY * change and shot.change(before) > max(arrival, change) / 2):
            yield from held
        yield shot.frame
        before, last, held, arrival, stir = last, shot, [], change, 0.0
    yield from held
