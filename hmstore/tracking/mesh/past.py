"""The latest frames, through which a head is followed backward from where it was found."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from hmstore.schema import Array
from hmstore.tracking.mesh import flow
from hmstore.tracking.mesh.face import Face
from hmstore.tracking.mesh.follower import DOUBTFUL_SUPPORT, LOOK_EVERY, Follower
from hmstore.tracking.mesh.patches import Patches
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.video import Frame, Pyramid

#: Frames are kept for so many seconds, and up to so many pixels in all.
LONGEST_REWIND, _MOST_PIXELS = 8.0, 120_000_000
#: Two heads that are so many face widths apart have merged.
MERGED = 0.5
# Within so many, two places may be on one head, and within so many they are on one face.
_OWN_HEAD, _SAME = 1.2, 0.3
# Patches that are so many face widths from where the head was have drifted off it.
_OFF_HEAD = 0.5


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


class _Moment(NamedTuple):
    frame: Frame
    everyone: list[_Held]


class _Walk(NamedTuple):
    """How many frames a head was held for backward, and the trail that it then ran into, if any."""

    steps: int
    met: Trail | None
    #: The steps that led next to another head.
    crowded: list[int]


class Past:
    """Give it every frame of a video, in order."""

    def __init__(self) -> None:
        self._moments: deque[_Moment] = deque()
        self._count = self._pixels = 0

    def add(self, frame: Frame, heads: Sequence[Follower]) -> None:
        held = [_Held(head, head.centre, head.width, head.roll, head.aside) for head in heads]
        self._moments.append(_Moment(frame, held))
        self._count, self._pixels = self._count + 1, self._pixels + frame.pixels
        while self._pixels > _MOST_PIXELS or frame.time - self._moments[0].frame.time > LONGEST_REWIND:
            self._pixels -= self._moments.popleft().frame.pixels

    def reshape(self, head: Follower, face: Face) -> None:
        """Measure again, backward from a mesh in the latest frame, the turns that were measured on a ball."""
        patches, laid = Patches(), -self._moments[-1].frame.time
        patches.lay_on_face(face, plain=False)
        pictures = ((Pyramid(frame.reversed()), everyone) for frame, everyone in reversed(self._moments))
        rows = head.trail.steps[:0:-1]
        for row, ((later, _), (earlier, everyone)) in zip(rows, itertools.pairwise(pictures), strict=False):
            step = None if row["shaped"] else flow.follow(patches, later, earlier)
            place = next((held.centre for held in everyone if held.head is head), None)
            if step is None or step.blurred or step.support < DOUBTFUL_SUPPORT or place is None:
                return
            if math.dist(place, patches.centre) > _OFF_HEAD * patches.width:
                return
            row["turn"], row["doubt"], row["shaped"] = -step.turn, step.doubt, True
            if earlier.frame.time - laid > LOOK_EVERY:
                patches.lay_again()
                laid = earlier.frame.time

    def rewind(self, head: Follower, ended: list[Trail]) -> None:
        """Lengthen a head's trail backward. If it meets the end of one that has `ended`, it takes that in."""
        moments = list(itertools.islice(reversed(self._moments), self._count - 1 - head.trail.start, None))
        if len(moments) < 2:
            return
        back = head.turned_back()
        steps, met, crowded = self._walk(head, back, moments)
        if (
            met
            and met in ended
            and met.stop == head.trail.start - steps
            and not met.ends_covered
            # Patches that have just been laid hold across a cut to a like face.
            and steps > 0
            and not met.is_leap(back.trail.steps["change"][-1])
            and back.trail.is_sound()
        ):
            ended.remove(met)
            whole, head.continues_sure = met, met.sure
            whole.extend(back.trail.reversed())
        else:
            back.trail.cut(1 + steps)
            # Next to another head, patches that no sighting has checked may have gone with that one.
            seen = back.trail.sightings["at"][-1]
            back.trail.cut(next((step for step in crowded if step > seen), 1 + steps))
            back.trail.close(covered=back.covered)
            whole = back.trail.reversed()
        whole.extend(head.trail)
        head.trail = whole

    def _walk(self, head: Follower, back: Follower, moments: list[_Moment]) -> _Walk:
        crowded: list[int] = []
        found, before = head.trail.start, Pyramid(moments[0].frame.reversed())
        for steps, (frame, everyone) in enumerate(moments[1:]):
            after = Pyramid(frame.reversed())
            others = [held for held in everyone if held.proven and held.head.trail.holds(found - steps - 1)]
            if not back.follow(before, after, [back, *others]):
                return _Walk(steps, None, crowded)
            for held in sorted(others, key=back.distance):
                # One that has ended since may be this very head, by an ear that was taken for its face.
                if back.distance(held) < (MERGED if held.head.trail.holds(found) else _OWN_HEAD):
                    return _Walk(steps, held.head.trail if back.distance(held) < _SAME else None, crowded)
            if any(back.distance(held) < _OWN_HEAD for held in others):
                crowded.append(steps + 1)
            everyone.append(_Held(head, back.centre, back.width, back.roll, back.aside))
            before = after
        return _Walk(len(moments) - 1, None, crowded)
