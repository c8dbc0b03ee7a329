"""What has been seen of something that is followed: whether it is a head, alive, and uncovered."""

import math

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh.face import PLAIN, SURE
from hmstore.tracking.mesh.flow import Step

#: The detectors take many things for a face once, but not so many times: where a head has just been lost,
#: anywhere else, and where something has come before one.
PROOF_WHERE_LOST, PROOF, PROOF_WHERE_COVERED = 2, 4, 14
# There, a sighting of which the mesh is sure counts so many times.
_SURE_COUNTS = 3
# Going so many face widths between two sightings is movement, and not noise.
_MOVEMENT = 0.01
# The share of a face's patches that is covered when something hides it.
SOME_COVER = 0.3
# That a face was in plain view counts for so many seconds, radians of turn and face widths of travel.
_RECENT, _TURNED_AWAY, _MOVED_AWAY = 1.2, 0.25, 0.5


class Evidence:
    def __init__(self, time: float, needed: int) -> None:
        """From the time of the first sighting on. Unless the mesh is sure, so many are `needed`."""
        self.found, self.needed, self.sightings = time, needed, 0
        #: Whether it has moved, as a picture on the wall would not.
        self.moved = False
        self._time, self._plain, self._sure = time, -math.inf, 0
        # Flow's turn and shift since the face was last in plain view, and its shift since the last sighting.
        self._since_plain, self._since_seen = np.zeros(5), np.zeros(2)

    @property
    def suspect(self) -> bool:
        """Whether this may be no head but what covers one."""
        return self.needed == PROOF_WHERE_COVERED

    @property
    def proven(self) -> bool:
        """Whether this is surely a head."""
        sure = self._plain > self.found if self.suspect else self._sure > 0
        return sure or self.sightings + (_SURE_COUNTS - 1) * self._sure >= self.needed

    def add_step(self, time: float, step: Step) -> None:
        self._time = time
        self._since_plain[:3] += step.turn
        self._since_plain[3:] += step.shift
        self._since_seen += step.shift

    def add_sighting(self, odds: float, width: float) -> None:
        """`odds` are the mesh's, or -inf without one."""
        self.sightings, self._sure = self.sightings + 1, self._sure + (odds > SURE)
        self.moved = self.moved or _length(self._since_seen) > _MOVEMENT * width
        self._since_seen[:] = 0
        if odds > PLAIN:
            self._plain, self._since_plain[:] = self._time, 0

    def is_covered(self, cover: float, width: float) -> bool:
        """Whether this share of covered patches hides a face that was just plain, and has not gone away."""
        return (
            cover > SOME_COVER
            and self._time - self._plain < _RECENT
            and _length(self._since_plain[:2]) < _TURNED_AWAY
            and _length(self._since_plain[3:]) < _MOVED_AWAY * width
        )


def _length(vector: Array) -> float:
    return math.hypot(*vector.tolist())
