"""One pass over a video, which finds and follows every head in it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator

from hmstore.tracking.flow import Pyramid
from hmstore.tracking.head import Head
from hmstore.tracking.networks import Detection, Networks, Window
from hmstore.tracking.trail import Trail
from hmstore.tracking.video import Frame

#: Seconds between searches of the picture, when someone is missing and when nobody is.
SEARCH_EAGERLY, SEARCH_IDLY = 0.3, 2.0
#: Heads followed at once, beyond the number of people asked for.
MOST_BYSTANDERS = 6


def tiles(frame: Frame) -> list[Window]:
    """The whole picture, then overlapping parts in which a face of 40 pixels is big enough to detect."""
    height, width = frame.luma.shape
    side = float(max(width, height))
    windows = [Window(width / 2, height / 2, side)]
    while side > 560:
        side *= 0.55
        across, down = (_centres(length, side) for length in (width, height))
        windows += [Window(x, y, side) for y in down for x in across]
    return windows


def _centres(length: int, side: float) -> list[float]:
    count = math.ceil((length - side) / (0.85 * side)) + 1
    if count < 2:
        return [length / 2]
    return [side / 2 + n * (length - side) / (count - 1) for n in range(count)]


class Scene:
    def __init__(self, networks: Networks, expected: int) -> None:
        self._networks, self._expected = networks, expected
        self._heads: list[Head] = []
        self._tiles: Iterator[Window] = iter([])
        self._searched = -math.inf
        self._lost: list[tuple[float, Window]] = []
        self.trails: list[Trail] = []
        self.time: list[float] = []

    def watch(self, frames: Iterable[Frame]) -> None:
        before = None
        for frame in frames:
            after = Pyramid(frame)
            self.time.append(frame.time)
            self.scale = frame.scale
            if before is not None:
                self._follow(before, after)
            self._regain(frame)
            self._search(frame)
            before = after

    def _follow(self, before: Pyramid, after: Pyramid) -> None:
        held = []
        for head in self._heads:
            if head.follow(before, after):
                held.append(head)
            else:
                self._lost.append((after.frame.time, head.surroundings))
        self._heads = held
        for one, other in itertools.combinations(held, 2):
            if min(one.distance(other.patches.centre), other.distance(one.patches.centre)) < 0.4:
                # Two heads cannot be in one place, and which of them is in front cannot be told.
                self._heads = [head for head in self._heads if head is not one and head is not other]
                self._lost.append((after.frame.time, one.surroundings))

    def _regain(self, frame: Frame) -> None:
        """Look closely where a head was lost a moment ago."""
        self._lost = [
            (time, window)
            for time, window in self._lost
            if frame.time - time < 0.3 and not self._adopt(frame, self._networks.near(frame, window))
        ]

    def _search(self, frame: Frame) -> None:
        wanting = len(self._heads) < self._expected
        if frame.time - self._searched < (SEARCH_EAGERLY if wanting else SEARCH_IDLY):
            return
        whole, *parts = tiles(frame)
        windows = [whole]
        if len(self.time) == 1:
            windows += parts
            self._tiles = itertools.cycle(parts)
        elif wanting:
            windows += itertools.islice(self._tiles, 1)
        for window in windows:
            self._adopt(frame, self._networks.far(frame, window))
        self._searched = frame.time

    def _adopt(self, frame: Frame, detections: list[Detection]) -> bool:
        """Start to follow those faces that are new, and say whether any was."""
        known = len(self._heads)
        for detection in detections:
            new = all(head.distance(detection.centre) > 0.7 for head in self._heads)
            if new and detection.side > 16 and len(self._heads) < self._expected + MOST_BYSTANDERS:
                self._heads.append(Head(self._networks, frame, len(self.time) - 1, detection))
                self.trails.append(self._heads[-1].trail)
        return len(self._heads) > known
