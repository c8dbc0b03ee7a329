"""Runs that are taken for one face, and how two such faces stand to each other."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple

import numpy as np

from hmstore import seating
from hmstore.schema import Array
from hmstore.tracking.identity.appearance import SAME_FACE, Appearance
from hmstore.tracking.identity.cuts import changed_share
from hmstore.tracking.identity.runs import Run, Setting, Source

#: One run follows another promptly within so many seconds, and across a cut within so many.
_PROMPT, _AFTER_CUT = 0.5, 1.5
#: The most that one face differs from itself across a single cut.
_AFTER_ONE_CUT = 0.75
#: So many jolts, at the ends of this share of two faces' runs, are no accident.
_JOLTS_AS_PROOF, _JOLTED_SHARE = 3, 0.75
#: Under this share of the picture changes between two shots from one camera, and over that between rooms.
_SAME_ROOM, _OTHER_ROOM = 0.35, 0.6


def apart(one: Array, other: Array) -> float:
    """The distance of two places in face widths. Twice the size counts as 1.4."""
    return 2 * math.dist(one[:2], other[:2]) / float(one[2] + other[2]) + 2 * abs(math.log(one[2] / other[2]))


class Joint(NamedTuple):
    """Two runs that follow each other."""

    earlier: Run[Any]
    later: Run[Any]
    setting: Setting

    @property
    def gap(self) -> float:
        return self.later.start - self.earlier.end

    @property
    def overlaps(self) -> bool:
        """One run may begin in another's last frame, but not in its first, even if that is its only one."""
        return self.gap < 0 or self.earlier.start == self.later.start

    @property
    def is_prompt(self) -> bool:
        return self.gap < _PROMPT

    @property
    def is_cut(self) -> bool:
        return self._has_cut and self.gap < _AFTER_CUT

    @property
    def is_blind(self) -> bool:
        """Whether a seat says nothing here: a cut lies between, and the picture has one face at a time."""
        both_alone = {self.earlier, self.later} <= self.setting.alone
        return self._has_cut and (both_alone or self.scenery_change > _OTHER_ROOM)

    @property
    def scenery_change(self) -> float:
        """The share of the picture that differs across a cut to or from a lone face; otherwise NaN."""
        one, other = self.setting.scenery[self.earlier], self.setting.scenery[self.later]
        if (
            one is None
            or other is None
            or not (self._has_cut and {self.earlier, self.later} & self.setting.alone)
        ):
            return math.nan
        return changed_share(one, other)

    @property
    def _has_cut(self) -> bool:
        return self.earlier in self.setting.cut_out or self.later in self.setting.cut_in

    @property
    def is_for_everyone(self) -> bool:
        """Whether another face's run breaks off too, as at a new shot."""
        return self.earlier in self.setting.end_together


class Individual(Generic[Source]):
    """Runs that are taken for one face, in the order of time."""

    def __init__(self, run: Run[Source], setting: Setting) -> None:
        #: The usual x, y and width of the face.
        self.seat, self.seconds = run.seat, run.seconds
        self.appearance = Appearance()
        self.appearance.merge(run.appearance)
        self.runs, self._setting = [run], setting
        # How many of its runs end before the video does, and how many of those at a jolt.
        self._ended = int(run.stop < len(setting.time))
        self._jolts = int(self._ended and run in setting.jolted)

    @property
    def width(self) -> float:
        return float(self.seat[2])

    @property
    def sure(self) -> int:
        return sum(run.sure for run in self.runs)

    @property
    def yaws(self) -> Array:
        return np.concatenate([run.yaws for run in self.runs])

    @property
    def passing(self) -> bool:
        """Whether the face only crosses the picture, and settles nowhere."""
        centres = np.concatenate([run.places[:, :2] for run in self.runs])
        return seating.passes(centres, self.width, self.seconds)

    def absorb(self, other: Individual[Source]) -> None:
        for run in other.runs:
            bisect.insort(self.runs, run, key=lambda run: run.start)
        self.seconds += other.seconds
        self._ended, self._jolts = self._ended + other._ended, self._jolts + other._jolts
        self.seat = self.seat + (other.seat - self.seat) * other.seconds / self.seconds
        self.appearance.merge(other.appearance)

    def joints(self, other: Individual[Source]) -> list[Joint] | None:
        """The runs of the two that follow each other, or None if they were ever in view together."""
        return None if self.meets(other) else list(self._joints(other))

    def meets(self, other: Individual[Source]) -> bool:
        """Whether the two were ever in view together. Those who mostly are show it in their first runs."""
        more, fewer = (self, other) if len(self.runs) > len(other.runs) else (other, self)
        return any(joint.overlaps for joint in more._joints(fewer))

    def _joints(self, other: Individual[Source]) -> Iterator[Joint]:
        for run in other.runs:
            n = bisect.bisect(self.runs, run.start, key=lambda run: run.start)
            yield from (Joint(earlier, run, self._setting) for earlier in self.runs[max(n - 1, 0) : n])
            yield from (Joint(run, later, self._setting) for later in self.runs[n : n + 1])

    def switches(self, other: Individual[Source]) -> list[Joint]:
        """The cuts from either to the other. Jolts count too if most runs of the two end at one."""
        joints = [joint for joint in self.joints(other) or [] if not joint.is_for_everyone]
        prompt = [joint for joint in joints if joint.is_prompt]
        enough = max(_JOLTS_AS_PROOF, _JOLTED_SHARE * (self._ended + other._ended))
        if len(prompt) > 1 and self._jolts + other._jolts >= enough:
            return prompt
        return [joint for joint in joints if joint.is_cut]

    def same_room(self, other: Individual[Source]) -> bool | None:
        """Whether two faces that have the picture in turn have the same scenery; None if that is unclear."""
        changes = [joint.scenery_change for joint in self.joints(other) or []]
        least = min(filter(math.isfinite, changes), default=math.nan)
        return least < _SAME_ROOM if least < _SAME_ROOM or least > _OTHER_ROOM else None

    def takes_turns_with(self, other: Individual[Source]) -> bool:
        """Whether the picture switches between the two, and their looks do not show them to be one."""
        switches = self.switches(other)
        if not switches:
            return False
        difference = self.appearance.difference(other.appearance)
        if self.same_room(other) is False:
            return difference is None or difference > SAME_FACE
        if difference is None:
            seen = self.appearance.thumbnails and other.appearance.thumbnails
            return bool(seen) and all(joint.is_blind for joint in switches)
        # One person may look a little different after a cut, but not back and forth.
        return difference > (SAME_FACE if len(switches) > 1 else _AFTER_ONE_CUT)

    def shared_frames(self, other: Individual[Source]) -> list[tuple[Run[Source], Run[Source], range]]:
        """Each pair of runs that overlap, with the frames in which they do."""
        pairs = []
        for run in other.runs:
            first = bisect.bisect(self.runs, run.frame, key=lambda run: run.stop)
            last = bisect.bisect_left(self.runs, run.stop, key=lambda run: run.frame)
            pairs += [(own, run) for own in self.runs[first:last]]
        return [(a, b, range(max(a.frame, b.frame), min(a.stop, b.stop))) for a, b in pairs]
