"""Ask the networks for one head's face, at whatever roll it has.

They know only upright faces. Given a crop on its head they still find one, in an ear, a hand or the face
itself, but are less sure of it. So a change of roll needs more evidence than going on as before.
"""

import dataclasses
import math

from hmstore.schema import Array
from hmstore.tracking.mesh.face import PLAIN, SURE, Face
from hmstore.tracking.mesh.networks import Detection, Networks, Window
from hmstore.tracking.video import Frame

# The least odds of a mesh that only frames the crop for a second one. Below them the second all but never
# holds, and below even odds it is never sure enough to turn a face over.
_ROUGH_ODDS, _ROUGH_ODDS_OVERTURNED = -2.0, 0.0
# A face is retouched from when its odds fall under these until they rise over those.
_HARD, _EASY = 2.0, 12.0
# What it counts for, in odds, that there is no mesh.
_NO_MESH = -4.0
# The odds by which an upright face is likelier beforehand, and by which one way up is settled.
_UPRIGHT_ODDS, _SETTLED = 10.0, 25.0
# A mesh that is the wrong way up comes out too small, so the other way is tried in a crop this much larger.
_WIDER = 1.3
# Seconds between trials of the other way up: at first, their growth, and at most.
_FIRST_WAIT, _GROWTH, _LONGEST_WAIT = 0.3, 3.0, 10.0


class Sighter:
    def __init__(self, networks: Networks, roll: float, *, settled: bool = False) -> None:
        self.networks = networks
        #: The roll at which the mesh was last sure of the face, or else at which it was sought.
        self._roll = roll
        #: By how much the odds have favoured this way up over the other.
        self._lead, self._due, self._wait = math.inf if settled else 0.0, -math.inf, _FIRST_WAIT
        self._retouching = False

    def expects(self, found: Face | Detection) -> bool:
        return found.window.is_level_with(self._roll)

    def _fit(self, frame: Frame, window: Window) -> tuple[Array, float]:
        mesh, odds = self.networks.mesh(frame, window, retouch=self._retouching)
        if not self._retouching and odds < _HARD:
            self._retouching = True
            return self._fit(frame, window)
        self._retouching &= odds < _EASY
        return mesh, odds

    def mesh(self, frame: Frame, window: Window) -> Face | None:
        mesh, odds = self._fit(frame, window)
        face = Face.of(mesh, odds) if odds > 0 else None
        if face and odds > SURE:
            self._roll = face.window.roll
        return face if face and self.expects(face) else None

    def first_mesh(self, frame: Frame, rough: Window, *, least_odds: float = _ROUGH_ODDS) -> Face | None:
        """A rough crop biases the mesh, so that mesh only serves to make a better crop."""
        mesh, odds = self._fit(frame, rough)
        return self.mesh(frame, Face.of(mesh, odds).window) if odds > least_odds else None

    def first_sight(self, frame: Frame, detection: Detection) -> Face | Detection:
        """The most that can be made of a face that has just been detected."""
        found = self.first_mesh(frame, detection.window) or detection
        return self.overturned(frame, found) or found

    def overturned(self, frame: Frame, found: Face | Detection) -> Face | None:
        """The face the other way up, if that has proved to be the right way."""
        odds = found.odds if isinstance(found, Face) else _NO_MESH
        lead = self._lead + _UPRIGHT_ODDS * math.cos(self._roll)
        if odds > PLAIN:
            self._lead = math.inf
        if odds > PLAIN or lead > _SETTLED or frame.time < self._due:
            return None
        self._due, self._wait = frame.time + self._wait, min(self._wait * _GROWTH, _LONGEST_WAIT)
        window = dataclasses.replace(
            found.window, side=_WIDER * found.window.side, roll=found.window.roll + math.pi
        )
        trial = Sighter(self.networks, window.roll)
        trial._retouching = self._retouching
        other = trial.first_mesh(frame, window, least_odds=_ROUGH_ODDS_OVERTURNED)
        gain = odds - (other.odds if other else _NO_MESH)
        self._lead += gain
        if other and other.odds > SURE and lead + gain < 0:
            self._roll, self._lead = other.window.roll, -self._lead
            # That crop was rough too.
            return self.first_mesh(frame, other.window) or other
        return None
