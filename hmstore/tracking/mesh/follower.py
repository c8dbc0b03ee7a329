"""One head, from the frame in which it is found until flow loses it."""

from __future__ import annotations

import math

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh.eyelids import Eyelids
from hmstore.tracking.mesh.face import SURE, WIDTHS_PER_RADIAN, Face
from hmstore.tracking.mesh.flow import Patches, Pyramid, Step
from hmstore.tracking.mesh.networks import Detection, Networks, Window
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.video import Frame

#: Seconds between the networks' looks at a head: as a rule, and at the least when flow is in doubt.
LOOK_EVERY, LOOK_IN_DOUBT = 0.38, 0.12
#: Flow is in doubt once fewer than this share of its patches hold, or the head has turned by so many radians.
DOUBTFUL_SUPPORT, DOUBTFUL_TURN = 0.6, 0.25
#: Flow alone follows a head for at most so many seconds, and what may be no head for so many.
LONGEST_UNSEEN, LONGEST_UNPROVEN = 5.0, 0.75
#: The detectors take many things for a face once, but not so many times.
SIGHTINGS_AS_PROOF = 4
# Less evidence will do for a face of the expected size in the expected place.
_EXPECTED_ODDS = -0.5
# And less still for a mesh that only frames the crop for a second one.
_ROUGH_ODDS = -4.0
# In face widths: the side of the square in which a head is sought, and how far off it may be found.
_SURROUNDINGS, _EXPECTED_PLACE = 2.4, 0.6
# The sizes at which it may be found, over its own.
_SMALLEST, _LARGEST = 0.6, 1.6
# A step of so many face widths is movement, and not noise.
_MOVEMENT = 0.003
# By how many face widths flow may miss the mesh: as a rule, at first, and before the head counts as lost.
_LEEWAY, _FIRST_LEEWAY, _ASTRAY = 0.1, 0.04, 0.3
# With this share of its patches holding, nothing covers a face.
_UNCOVERED = 0.8


class Follower:
    def __init__(self, networks: Networks, frame: Frame, index: int, detection: Detection) -> None:
        self.trail, self._patches = Trail(index, frame.time), Patches()
        #: Whether this is surely a face, and whether it has moved, as a picture on the wall would not.
        self.proven = self.moved = False
        self.found = self._looked = self._seen = frame.time
        self._meshed = -math.inf
        self._networks = networks
        self._face: Face | None = None
        self._lids = Eyelids(networks)
        self._sight(frame, self._first_mesh(frame, detection) or detection)
        self._watch_lids(Pyramid(frame))

    @property
    def centre(self) -> Array:
        return self._patches.centre

    @property
    def width(self) -> float:
        return self._patches.width

    @property
    def surroundings(self) -> Window:
        """Where a detector should look for this head."""
        return Window(self.centre[0], self.centre[1], _SURROUNDINGS * self.width, self._roll + self._turn[2])

    def distance(self, other: Follower | Detection | Face) -> float:
        """How far away another face is, in widths of the smaller."""
        return math.dist(other.centre[:2], self.centre) / min(self.width, other.width)

    def follow(self, before: Pyramid, after: Pyramid) -> bool:
        """Move on to the next frame, and say whether the head is still held."""
        frame, step = after.frame, self._patches.follow(before, after)
        if step is None:
            return False
        self.trail.add_step(frame.time, step)
        self.moved = (
            self.moved or math.hypot(*step.shift / self.width, *step.turn * WIDTHS_PER_RADIAN) > _MOVEMENT
        )
        self._turn += step.turn
        held = frame.time - self._looked < self._wait(step) or self._look(frame)
        self._watch_lids(after)
        return held

    def _watch_lids(self, picture: Pyramid) -> None:
        if self._face:
            axes = cv2.Rodrigues(self._turn)[0] @ self._face.axes
            self.trail.add_lids(self._lids.gaps(picture, self._patches, axes))

    def _wait(self, step: Step) -> float:
        """The seconds that may pass between two looks."""
        if not self._face and self._looked - self._meshed < 2 * LOOK_EVERY:
            # The mesh has only just failed, and often holds again in a moment.
            return LOOK_EVERY / 2
        doubtful = step.support < DOUBTFUL_SUPPORT or math.hypot(*self._turn) > DOUBTFUL_TURN
        return LOOK_IN_DOUBT if doubtful and self._seen == self._looked else LOOK_EVERY

    def _look(self, frame: Frame) -> bool:
        """Check flow against the networks. If they put the face elsewhere, flow has slid off it."""
        self._looked = frame.time
        refreshed = self._face and self._mesh(frame, self._face.carried(self.centre, self.width))
        found = refreshed or self._detect(frame)
        if found is None:
            self._face = None
            self.trail.mark(meshed=False)
            return frame.time - self._seen < (LONGEST_UNSEEN if self.proven else LONGEST_UNPROVEN)
        # A head that has just been found may be half covered, and its patches have yet to earn their trust.
        leeway = _LEEWAY if len(self.trail.sightings) > 1 else _FIRST_LEEWAY
        if refreshed and self._face and self.distance(refreshed) > leeway * (1 + self.distance(self._face)):
            self.trail.disown()
            if self.distance(refreshed) > _ASTRAY:
                return False
        self._sight(frame, found)
        return True

    def _detect(self, frame: Frame) -> Face | Detection | None:
        for detection in self._networks.near(frame, self.surroundings, least_odds=_EXPECTED_ODDS):
            if (
                self.distance(detection) < _EXPECTED_PLACE
                and _SMALLEST < detection.width / self.width < _LARGEST
            ):
                return self._first_mesh(frame, detection) or detection
        return None

    def _first_mesh(self, frame: Frame, detection: Detection) -> Face | None:
        """A detector's crop is rough and biases the mesh, so that mesh only serves to make a better crop."""
        mesh, odds = self._networks.mesh(frame, detection.window)
        return self._mesh(frame, Face.of(mesh, odds).window) if odds > _ROUGH_ODDS else None

    def _mesh(self, frame: Frame, window: Window) -> Face | None:
        mesh, odds = self._networks.mesh(frame, window)
        face = Face.of(mesh, odds) if odds > 0 else None
        return face if face and face.window.upright else None

    def _sight(self, frame: Frame, found: Face | Detection) -> None:
        self._seen, self._roll, self._turn = frame.time, found.window.roll, np.zeros(3)
        if isinstance(found, Face):
            self._face, self._meshed = found, frame.time
            self._patches.lay_on_face(found)
            if found.odds > SURE:
                self.proven = True
                # Where patches are failing, or the face was lost until now, something may be covering it.
                if len(self.trail) > 1 and self.trail.steps["support"][-1] > _UNCOVERED:
                    self.trail.appearance.add(frame, found)
        else:
            self._face = None
            self._patches.lay_on_ball(found)
        self.trail.add_sighting(self.centre, self.width, self._face)
        self.proven |= len(self.trail.sightings) >= SIGHTINGS_AS_PROOF
