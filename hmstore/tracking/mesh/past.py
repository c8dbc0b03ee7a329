"""The latest frames, through which a head is followed backward from where it was found."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from hmstore.schema import Array
from hmstore.tracking.mesh.follower import Follower
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.video import Frame, Pyramid

#: Frames are kept for so many seconds, and up to so many pixels in all.
LONGEST_REWIND, _MOST_PIXELS = 8.0, 120_000_000
# In face widths: so near to another trail a head is followed no further, and so near it is that trail's.
_TAKEN, _SAME = 0.7, 0.3


class _Held(NamedTuple):
    """Where a head was in one frame."""

    head: Follower
    centre: Array
    width: float
    roll: float
    aside: float

    @property
    def proven(self) -> bool:
        return self.head.proven


class Past:
    """Give it every frame of a video, in order."""

    def __init__(self) -> None:
        self._moments: deque[tuple[Frame, list[_Held]]] = deque()
        self._count = self._pixels = 0

    def add(self, frame: Frame, heads: Sequence[Follower]) -> None:
        held = [_Held(head, head.centre, head.width, head.roll, head.aside) for head in heads]
        self._moments.append((frame, held))
        self._count, self._pixels = self._count + 1, self._pixels + frame.pixels
        while self._pixels > _MOST_PIXELS or frame.time - self._moments[0][0].time > LONGEST_REWIND:
            self._pixels -= self._moments.popleft()[0].pixels

    def rewind(self, head: Follower, ended: list[Trail]) -> None:
        """Lengthen a head's trail backward. If it meets the end of one that has `ended`, it takes that in."""
        found = head.trail.start
        moments = list(itertools.islice(reversed(self._moments), self._count - 1 - found, None))
        if len(moments) < 2:
            return
        back, met, walked = head.turned_back(), None, []
        before = Pyramid(moments[0][0].reversed())
        for index, (frame, everyone) in zip(itertools.count(found - 1, -1), moments[1:]):
            after = Pyramid(frame.reversed())
            others = [held for held in everyone if held.proven and held.head.trail.holds(index)]
            if not back.follow(before, after, [back, *others]):
                break
            nearest = min(others, key=lambda held: _apart(back, held), default=None)
            if nearest and _apart(back, nearest) < _TAKEN:
                trail = nearest.head.trail
                if _apart(back, nearest) < _SAME and trail.stop == index + 1 and trail in ended:
                    met = trail
                break
            walked.append((everyone, _Held(head, back.centre, back.width, back.roll, back.aside)))
            before = after
        if met and back.trail.is_sound() and not met.ends_covered:
            ended.remove(met)
            met.extend(back.trail.reversed())
            whole = met
        else:
            back.trail.cut(1 + len(walked))
            back.trail.close(covered=back.covered)
            whole = back.trail.reversed()
        whole.extend(head.trail)
        head.trail = whole
        for everyone, held in walked:
            everyone.append(held)


def _apart(head: Follower, held: _Held) -> float:
    return math.dist(head.centre.tolist(), held.centre.tolist()) / min(head.width, held.width)
