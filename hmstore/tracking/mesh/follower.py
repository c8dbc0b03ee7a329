"""One head, from the frame in which it is found until flow loses it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh.eyelids import Eyelids
from hmstore.tracking.mesh.face import PLAIN, SURE, Face
from hmstore.tracking.mesh.flow import Patches, Step
from hmstore.tracking.mesh.networks import Detection, Networks, Window
from hmstore.tracking.mesh.sighting import Sighter
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.recording.backdrop import Backdrop, Place
from hmstore.tracking.video import Frame, Pyramid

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
# In face widths: the side of the square in which a head is sought, and how far off it may be found.
_SURROUNDINGS, _EXPECTED_PLACE = 2.4, 0.6
# The sizes at which it may be found, over its own.
_SMALLEST, _LARGEST = 0.6, 1.6
# A step of so many face widths is movement, and not noise.
_MOVEMENT = 0.003
# By how many face widths flow may miss the mesh: as a rule, at first, and before the head counts as lost.
_LEEWAY, _FIRST_LEEWAY, _ASTRAY = 0.1, 0.04, 0.3
# And by so many more where the mesh is unsure, and by this share of the way that flow has gone.
_UNSURE_LEEWAY, _TRAVEL_SHARE = 0.08, 0.3
# A detector may put a face so many widths from where it is.
_DRIFTED = 0.35
# With this share of its patches holding, nothing covers a face.
_UNCOVERED = 0.8
# The share of a face's patches that is covered when something hides it, and when too little of it is left.
_SOME_COVER, _MOST_COVER = 0.3, 0.55
# Where this share of the patches leaves with a cover in one step, they have pulled the steps until then.
_SHED = 0.1
# That a face was in plain view counts for so many seconds, radians of turn and face widths of travel.
_RECENT, _TURNED_AWAY, _MOVED_AWAY = 1.2, 0.25, 0.5


class Follower:
    def __init__(
        self, networks: Networks, sighter: Sighter, frame: Frame, index: int, found: Face | Detection
    ) -> None:
        self._networks, self._sighter, self._backdrop = networks, sighter, Backdrop()
        #: Whether this may be no head but what covers one. It then takes more to prove it.
        self.suspect = False
        self._begin(frame, index, found)
        self._watch_lids(Pyramid(frame))

    @classmethod
    def of(cls, networks: Networks, frame: Frame, index: int, detection: Detection, roll: float) -> Follower:
        """`roll` is that of the window in which the head was detected."""
        sighter = Sighter(networks, roll)
        found = sighter.first_mesh(frame, detection.window) or detection
        return cls(networks, sighter, frame, index, sighter.overturned(frame, found) or found)

    def turned_back(self) -> Follower:
        """One for the same head, to be given the frames before it was found, `reversed`."""
        frame, index, found = self._origin
        sighter = Sighter(self._networks, found.window.roll, settled=True)
        follower = Follower(self._networks, sighter, frame.reversed(), index, found)
        follower._best_odds = math.inf
        return follower

    def _begin(self, frame: Frame, index: int, found: Face | Detection) -> None:
        self.trail, self._patches, self._lids = Trail(index, frame.time), Patches(), Eyelids(self._networks)
        self._origin, self._sightings = (frame, index, found), 0
        #: Whether it has been followed backward from where it was found.
        self.rewound = False
        #: Whether it has moved, as a picture on the wall would not.
        self.moved = False
        self.found = self._time = self._looked = self._seen = frame.time
        self._meshed = self._plain = self._best_odds = -math.inf
        self._since_plain, self._plain_place = np.zeros(3), np.zeros(2)
        self._face: Face | None = None
        self._sight(frame, found)

    @property
    def centre(self) -> Array:
        return self._patches.centre

    @property
    def width(self) -> float:
        return self._patches.width

    @property
    def roll(self) -> float:
        return float(self._roll + self._turn[2])

    @property
    def aside(self) -> float:
        """The sine of the face's turn from the camera. One that the mesh cannot see counts as a profile."""
        return math.hypot(*self._face.axes[:2, 2]) if self._face else 1.0

    @property
    def odds(self) -> float:
        """The mesh's log odds of a face at the latest look."""
        return self._face.odds if self._face else -math.inf

    @property
    def proven(self) -> bool:
        """Whether this is surely a head."""
        if self.suspect:
            return self._plain > self.found or self._sightings >= SIGHTINGS_AS_PROOF + 2
        return self._best_odds > SURE or self._sightings >= SIGHTINGS_AS_PROOF

    @property
    def covered(self) -> bool:
        """Whether something hides much of a face that was just in plain view, and has not gone away."""
        return (
            self._time - self._plain < _RECENT
            and self._patches.cover > _SOME_COVER
            and math.hypot(*self._since_plain[:2]) < _TURNED_AWAY
            and math.dist(self.centre, self._plain_place) < _MOVED_AWAY * self.width
        )

    @property
    def surroundings(self) -> Window:
        """Where a detector should look for this head."""
        return Window(self.centre[0], self.centre[1], _SURROUNDINGS * self.width, self.roll)

    def distance(self, other: Follower | Detection | Face) -> float:
        """How far away another face is, in widths of the smaller."""
        return math.dist(other.centre.tolist()[:2], self.centre.tolist()) / min(self.width, other.width)

    def follow(self, before: Pyramid, after: Pyramid, everyone: Sequence[Place]) -> bool:
        """Move on to the next frame, and say whether the head is still held."""
        # Until its first look, a head that came from behind a cover may have many of its patches on that.
        emerging, cover = self.suspect and self._sightings == 1, self._patches.cover
        frame, step = after.frame, self._patches.follow(before, after)
        if step is None:
            return False
        self.trail.add_step(frame.time, step, self._backdrop.step(before, after, self, everyone, step.change))
        if emerging and self._patches.cover > cover + _SHED:
            self.trail.disown()
        self.moved = self.moved or self._patches.pace > _MOVEMENT
        self._time = frame.time
        self._turn += step.turn
        self._since_plain += step.turn
        if covered := self.covered:
            self.trail.mark_covered()
        held = frame.time - self._looked < self._wait(step) or self._look(frame)
        # A covered face has no landmarks.
        if held and not covered:
            self._watch_lids(after)
        return held

    def _watch_lids(self, picture: Pyramid) -> None:
        if self._face:
            axes = cv2.Rodrigues(self._turn)[0] @ self._face.axes
            self.trail.add_lids(self._lids.gaps(picture, self._patches, axes))

    def _wait(self, step: Step) -> float:
        """The seconds that may pass between two looks."""
        if self.suspect or (not self._face and self._looked - self._meshed < 2 * LOOK_EVERY):
            # The mesh has only just failed, and often holds again in a moment.
            return LOOK_EVERY / 2
        doubtful = step.support < DOUBTFUL_SUPPORT or math.hypot(*self._turn.tolist()) > DOUBTFUL_TURN
        return LOOK_IN_DOUBT if doubtful and self._seen == self._looked else LOOK_EVERY

    def _look(self, frame: Frame) -> bool:
        """Check flow against the networks. If they put the face elsewhere, flow has slid off it."""
        self._looked = frame.time
        refreshed = None
        if self._face:
            refreshed = self._sighter.mesh(frame, self._face.carried(self.centre, self.width))
        elif carried := self._patches.carried():
            refreshed = self._sighter.mesh(frame, carried.window)
        found, covered = refreshed or self._detect(frame), self.covered
        if covered and not (isinstance(found, Face) and found.odds > PLAIN):
            # The networks also find faces in what hides one.
            found = None
            if self._patches.cover > _MOST_COVER:
                self.trail.disown()
                return False
        if found is None:
            self._face = None
            self.trail.mark(meshed=False)
            return frame.time - self._seen < (LONGEST_UNSEEN if self.proven else LONGEST_UNPROVEN)
        if self._has_slid(found, refreshed=found is refreshed, covered=covered):
            self.trail.disown()
            if covered or self.distance(found) > _ASTRAY or (self.suspect and not self.proven):
                return False
        if overturned := self._sighter.overturned(frame, found):
            self._begin(frame, self.trail.stop - 1, overturned)
        else:
            self._sight(frame, found)
        if self.suspect and self.proven:
            # What it did until now may have been the cover's doing. It is followed backward instead.
            self._begin(frame, self.trail.stop - 1, overturned or found)
            self.suspect, self._best_odds = False, math.inf
        return True

    def _has_slid(self, found: Face | Detection, *, refreshed: bool, covered: bool) -> bool:
        if not (refreshed and self._face):
            # Only two meshes in a row agree closely, but what may be a cover gets no benefit of the doubt.
            return self.suspect and not self.proven and self.distance(found) > _ASTRAY
        # A head that has just been found may be half covered, and its patches have yet to earn their trust.
        leeway = _FIRST_LEEWAY if covered or self._sightings == 1 else _LEEWAY
        if not covered and isinstance(found, Face) and min(found.odds, self._face.odds) < SURE:
            leeway += _UNSURE_LEEWAY
        return self.distance(found) > leeway + _TRAVEL_SHARE * self.distance(self._face)

    def _detect(self, frame: Frame) -> Face | Detection | None:
        for detection in self._networks.near(frame, self.surroundings, least_odds=_EXPECTED_ODDS):
            fits = _SMALLEST < detection.width / self.width < _LARGEST and self._sighter.expects(detection)
            if fits and self.distance(detection) < _EXPECTED_PLACE:
                return self._sighter.first_mesh(frame, detection.window) or detection
        return None

    def _sight(self, frame: Frame, found: Face | Detection) -> None:
        self._seen, self._roll, self._turn = frame.time, found.window.roll, np.zeros(3)
        if isinstance(found, Face):
            carried = self._patches.rigid.copy()
            self._patches.lay_on_face(found, plain=found.odds > PLAIN)
            if self._face:
                self._lids.keep_places(carried, self._patches.rigid)
            self._face, self._meshed, self._best_odds = found, frame.time, max(self._best_odds, found.odds)
            if found.odds > PLAIN:
                self._plain, self._since_plain, self._plain_place = frame.time, np.zeros(3), self.centre
            # Where patches are failing, or the face was lost until now, something may be covering it.
            if found.odds > SURE and self._sightings > 0 and self.trail.steps["support"][-1] > _UNCOVERED:
                self.trail.appearance.add(frame, found)
        else:
            self._face = None
            self._lay_without_mesh(found)
        self._sightings += 1
        self.trail.add_sighting(self.centre, self.width, self._face)

    def _lay_without_mesh(self, found: Detection) -> None:
        """The last mesh, as flow has carried it, gives far truer depths than a ball, until it drifts off."""
        carried = self._patches.carried()
        if carried and self.distance(found) < _DRIFTED:
            self._patches.lay_on_face(carried, plain=False)
        else:
            self._patches.lay_on_ball(found)
