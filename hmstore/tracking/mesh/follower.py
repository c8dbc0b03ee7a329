"""One head, from the frame in which it is found until flow loses it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking.identity import appearance
from hmstore.tracking.mesh import flow
from hmstore.tracking.mesh.evidence import SOME_COVER, Evidence
from hmstore.tracking.mesh.eyelids import Eyelids
from hmstore.tracking.mesh.face import PLAIN, SKULL_CENTRE, SKULL_RADIUS, SURE, Face
from hmstore.tracking.mesh.flow import Step
from hmstore.tracking.mesh.networks import Detection, Window
from hmstore.tracking.mesh.patches import Patches
from hmstore.tracking.mesh.sighting import Sighter
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.recording.backdrop import Backdrop, Place
from hmstore.tracking.video import Frame, Pyramid

#: Seconds between the networks' looks at a head: as a rule, and at the least when flow is in doubt.
LOOK_EVERY, LOOK_IN_DOUBT = 0.38, 0.09
#: Seconds between the body network's looks at a head that shows no face, while its patches last.
SEEK_BODY_EVERY = 1.2
#: Flow is in doubt once fewer than this share of its patches hold, or the head has turned by so many radians.
DOUBTFUL_SUPPORT, DOUBTFUL_TURN = 0.6, 0.25
#: Flow alone follows a head for at most so many seconds, and what may be no head for so many.
LONGEST_UNSEEN, LONGEST_UNPROVEN = 5.0, 0.75
# Less evidence will do for a face of the expected size in the expected place, and less again on a known head.
_EXPECTED_ODDS, _PROVEN_ODDS = -0.5, -1.2
# In face widths: the side of the square in which a head is sought, and how far off it may be found.
_SURROUNDINGS, _EXPECTED_PLACE = 2.4, 0.6
# The sizes at which it may be found, over its own.
_SMALLEST, _LARGEST = 0.6, 1.6
# By how many face widths flow may miss the mesh: as a rule, at first, and before the head counts as lost.
_LEEWAY, _FIRST_LEEWAY, _ASTRAY = 0.1, 0.04, 0.3
# And by so many more where the mesh is unsure, and by this share of the way that flow has gone.
_UNSURE_LEEWAY, _TRAVEL_SHARE = 0.08, 0.3
# With this share of its patches holding, nothing covers a face. With that share covered, too little is left.
_UNCOVERED, _MOST_COVER = 0.8, 0.55
# A thumbnail shows this share of the mesh's crop.
_SHOWN = 0.8


def surroundings(head: Follower | Detection, roll: float) -> Window:
    """Where a detector should look for this head."""
    return Window(head.centre[0], head.centre[1], _SURROUNDINGS * head.width, roll)


class Follower:
    def __init__(
        self, sighter: Sighter, frame: Frame, index: int, found: Face | Detection, needed: int
    ) -> None:
        """Unless the mesh is sure of it, so many sightings are `needed` to prove that this is a head."""
        self._networks, self._sighter, self._backdrop = sighter.networks, sighter, Backdrop()
        self._begin(frame, index, found, needed)
        self._watch_lids(Pyramid(frame))

    def turned_back(self) -> Follower:
        """One for the same head, to be given the frames before it was found, `reversed`."""
        frame, index, found = self._origin
        sighter = Sighter(self._networks, found.window.roll, settled=True)
        return Follower(sighter, frame.reversed(), index, found, needed=0)

    def _begin(self, frame: Frame, index: int, found: Face | Detection, needed: int) -> None:
        self.trail, self._patches, self._lids = Trail(index, frame.time), Patches(), Eyelids(self._networks)
        self.evidence, self._origin = Evidence(frame.time, needed), (frame, index, found)
        #: Whether it has been followed backward from where it was found.
        self.rewound = False
        #: Whether it goes on from a trail of which the mesh was sure, and so is the right way up.
        self.continues_sure = False
        self._looked = self._seen = self._sought_body = frame.time
        self._meshed = -math.inf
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
    def proven(self) -> bool:
        return self.evidence.proven

    @property
    def covered(self) -> bool:
        return self.evidence.is_covered(self._patches.cover, self.width)

    @property
    def regained(self) -> Face | None:
        """The mesh, if it has been found in the latest frame, after a step that lacked a mesh's depths."""
        return self._face if self._face and self.proven and not self.trail.steps["shaped"][-1] else None

    def distance(self, other: Place | Detection | Face) -> float:
        """How far away another face is, in widths of the smaller."""
        return math.dist(other.centre.tolist()[:2], self.centre.tolist()) / min(self.width, other.width)

    def wears(self, other: Follower) -> bool:
        """Whether what shows no mesh lies on this face's own head, as an ear taken for a face does."""
        if not self._face or other._face:
            return False
        skull = self.centre + self.width * (self._face.axes[:2] @ SKULL_CENTRE)
        return math.dist(skull.tolist(), other.centre.tolist()) < SKULL_RADIUS * self.width

    def follow(self, before: Pyramid, after: Pyramid, everyone: Sequence[Place]) -> bool:
        """Move on to the next frame, and say whether the head is still held."""
        frame, step = after.frame, flow.follow(self._patches, before, after)
        if step is None or self.trail.is_cut_by(step):
            return False
        self.trail.add_step(frame.time, step, self._backdrop.step(before, after, self, everyone, step.change))
        self.evidence.add_step(frame.time, step)
        self._turn += step.turn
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
        if self._face and (step.blurred or step.support < DOUBTFUL_SUPPORT):
            # Such a step reads far too little of a turn.
            return 0
        if self.evidence.suspect or (not self._face and self._looked - self._meshed < 2 * LOOK_EVERY):
            # A cover often goes in a moment, and a mesh that has only just failed often holds again.
            return LOOK_EVERY / 2
        doubtful = step.support < DOUBTFUL_SUPPORT or math.hypot(*self._turn.tolist()) > DOUBTFUL_TURN
        return LOOK_IN_DOUBT if doubtful and self._seen == self._looked else LOOK_EVERY

    def _look(self, frame: Frame) -> bool:
        """Check flow against the networks. If they put the face elsewhere, flow has slid off it."""
        self._looked = frame.time
        if self.evidence.suspect and self._patches.cover > SOME_COVER:
            # It is coming apart, so it was part cover and part head.
            return False
        if self.trail.is_stuck(self.width):
            self.trail.cut_to_mesh(LONGEST_UNSEEN)
            return False
        refreshed = self._refresh(frame)
        found, covered = refreshed or self._detect(frame), self.covered
        if covered and not (isinstance(found, Face) and found.odds > PLAIN):
            # The networks also find faces in what hides one.
            found = None
            if self._patches.cover > _MOST_COVER:
                self.trail.disown()
                return False
        if isinstance(found, Detection) and found.odds < 0 and self.proven:
            return self._go_on_by_hint(frame)
        if found is None:
            return self._go_on_unseen(frame, covered=covered)
        if self._has_slid(found, refreshed=found is refreshed, covered=covered):
            self.trail.disown()
            if covered or self.distance(found) > _ASTRAY or self.evidence.suspect:
                return False
        if not self.continues_sure and (overturned := self._sighter.overturned(frame, found)):
            self._begin(frame, self.trail.stop - 1, overturned, self.evidence.needed)
            return True
        self._sight(frame, found)
        if self.evidence.suspect and self.proven:
            # What it did until now may have been the cover's doing, so it is followed backward instead.
            self._begin(frame, self.trail.stop - 1, found, needed=0)
        return True

    def _refresh(self, frame: Frame) -> Face | None:
        """The mesh, in the crop to which flow has carried the last one."""
        if self._face:
            return self._sighter.mesh(frame, self._face.carried(self.centre, self.width))
        carried = self._patches.carried()
        return carried and self._sighter.mesh(frame, carried.window)

    def _detect(self, frame: Frame) -> Face | Detection | None:
        least_odds = _PROVEN_ODDS if self.proven else _EXPECTED_ODDS
        for detection in self._networks.near(frame, surroundings(self, self.roll), least_odds=least_odds):
            fits = _SMALLEST < detection.width / self.width < _LARGEST and self._sighter.expects(detection)
            if fits and self.distance(detection) < _EXPECTED_PLACE:
                return self._sighter.first_mesh(frame, detection.window) or detection
        return None

    def _go_on_by_hint(self, frame: Frame) -> bool:
        """A hint of a face keeps a head for a while, but must not move it, or hints would lead it astray."""
        if frame.time - self._seen < LONGEST_UNSEEN:
            self._confirm_in_place()
        return self._go_on_unseen(frame, covered=False)

    def _confirm_in_place(self) -> None:
        """Count the head as sighted where flow has it, and renew its patches there."""
        self._patches.lay_again()
        self.trail.add_sighting(self.centre, self.width, None)

    def _go_on_unseen(self, frame: Frame, *, covered: bool) -> bool:
        """A head that shows no face is still followed while there is a body under it."""
        self._face = None
        self.trail.mark(meshed=False)
        wait = LOOK_EVERY if self.trail.steps["support"][-1] < _UNCOVERED else SEEK_BODY_EVERY
        if self.proven and not covered and frame.time - max(self._seen, self._sought_body) > wait:
            self._sought_body = frame.time
            # A head bends and tilts on its body, which is upright in the picture or at a right angle to that.
            upright = math.pi / 2 * round(self._origin[2].window.roll / (math.pi / 2))
            head = self._networks.body(frame, self.centre, self.width, upright)
            if head is not None and math.dist(head, self.centre) < _EXPECTED_PLACE * self.width:
                self._seen = frame.time
                self._confirm_in_place()
        # The few patches that are left may be on someone who passed in front, and lead to their face.
        is_held = self.proven and self.trail.steps["support"][-1] >= DOUBTFUL_SUPPORT
        return frame.time - self._seen < (LONGEST_UNSEEN if is_held else LONGEST_UNPROVEN)

    def _has_slid(self, found: Face | Detection, *, refreshed: bool, covered: bool) -> bool:
        if not (refreshed and self._face and isinstance(found, Face)):
            # Only two meshes in a row agree closely, but what may be a cover gets no benefit of the doubt.
            return self.evidence.suspect and self.distance(found) > _ASTRAY
        # A head that has just been found may be half covered, and its patches have yet to earn their trust.
        leeway = _FIRST_LEEWAY if covered or self.evidence.sightings == 1 else _LEEWAY
        if not covered and min(found.odds, self._face.odds) < SURE:
            leeway += _UNSURE_LEEWAY
        return self.distance(found) > leeway + _TRAVEL_SHARE * self.distance(self._face)

    def _sight(self, frame: Frame, found: Face | Detection) -> None:
        self._seen, self._roll, self._turn = frame.time, found.window.roll, np.zeros(3)
        if isinstance(found, Face):
            self._lay_on_mesh(frame, found)
        else:
            self._face = None
            self._patches.lay_on_detection(found)
        self.evidence.add_sighting(self._face.odds if self._face else -math.inf, self.width)
        self.trail.add_sighting(found.centre[:2], found.width, self._face)

    def _lay_on_mesh(self, frame: Frame, found: Face) -> None:
        carried = self._patches.rigid.copy()
        self._patches.lay_on_face(found, plain=found.odds > PLAIN)
        if self._face:
            self._lids.keep_places(carried, self._patches.rigid)
        self._face, self._meshed = found, frame.time
        # Where patches are failing, or the face was lost until now, something may be covering it.
        if found.odds > SURE and self.evidence.sightings and self.trail.steps["support"][-1] > _UNCOVERED:
            self._add_thumbnail(frame, found)

    def _add_thumbnail(self, frame: Frame, face: Face) -> None:
        window = dataclasses.replace(face.window, side=_SHOWN * face.window.side)
        # A face that the picture's edge cuts looks like nobody.
        (height, width), reach = frame.luma.shape, _SHOWN / 2 * window.side
        if reach < window.x < width - reach and reach < window.y < height - reach:
            x, y = (round(part) for part in appearance.VIEWS * face.axes[:2, 2])
            picture = appearance.thumbnail(frame, window.matrix(appearance.CUT))
            self.trail.appearance.add_thumbnail(picture, (x, y))
