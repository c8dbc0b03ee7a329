"""Leave out pictures that only repeat the one before.

Converters and video calls fill a fixed frame rate with copies. Taken at their word, a head would stand
still and then move twice as fast. A copy is told from true stillness by the movement around it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import cv2

from hmstore.tracking.video.picture import Frame

#: A picture that lasts longer than this many seconds is taken for stillness.
LONGEST_HOLD = 0.3
#: A copy differs from its original by less than this share of the change before and after, since
#: encoding adds a little noise to it.
_COPY = 0.03
#: Differences of up to so many grey levels are noise.
_NOISE = 4
_ROWS = 60
#: A change that is surely movement. For `_MEMORY` seconds after a copy between two such, fainter signs do.
_CLEAR, _MEMORY = 5000, 3.0


def without_repeats(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames, less those during which a movement stops dead and then carries on."""
    before = last = None
    held: list[Frame] = []
    arrival, stir, proven = 0.0, 0.0, -math.inf
    for frame in frames:
        change = _change(frame, last) if last else 0.0
        if last and change < _COPY * arrival and frame.time - last.time <= LONGEST_HOLD:
            held.append(frame)
            stir = max(stir, change)
            continue
        if held and before and stir < _COPY * change:
            # At the turn of a nod two pictures are alike too, but then the head goes back the way it came.
            if min(arrival, change) > _CLEAR and _change(frame, before) > max(arrival, change):
                proven = frame.time
            held = [] if frame.time - proven < _MEMORY else held
        yield from [*held, frame]
        before, last, held, arrival, stir = last, frame, [], change, 0.0
    yield from held


def _change(first: Frame, second: Frame) -> float:
    """The squared difference beyond noise, over a sample of rows."""
    one, other = (plane[:: max(1, len(plane) // _ROWS)] for plane in (first.plane(0), second.plane(0)))
    if one.shape != other.shape:
        return math.inf
    excess = cv2.subtract(cv2.absdiff(one, other), _NOISE)  # type: ignore[call-overload]
    return cv2.norm(excess, cv2.NORM_L2SQR)
