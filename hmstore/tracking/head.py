"""One head, from the frame in which it is found until flow loses it."""

from __future__ import annotations

import math

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.face import Face
from hmstore.tracking.flow import Patches, Pyramid
from hmstore.tracking.networks import Detection, Networks, Window
from hmstore.tracking.trail import Trail
from hmstore.tracking.video import Frame

#: Seconds between looks by the networks, and the fewest when flow is in doubt.
LOOK_EVERY, LOOK_SOONEST = 0.19, 0.06
#: Flow alone follows a head for at most so many seconds.
LONGEST_UNSEEN = 5.0
#: A detector's square, in face widths.
DETECTED_SIDE = 1.15


class Head:
    def __init__(self, networks: Networks, frame: Frame, index: int, detection: Detection) -> None:
        self.trail, self.patches = Trail(index), Patches()
        self._networks = networks
        self._window: Window | None = None
        self._looked = self.seen = frame.time
        self._sight(frame, self._mesh(frame, detection.window) or detection)

    @property
    def surroundings(self) -> Window:
        """Where a detector should look for this head."""
        return Window(self.patches.centre[0], self.patches.centre[1], 3 * self.patches.width)

    def distance(self, point: Array) -> float:
        """How far a point in the picture is from the face's centre, in face widths."""
        return math.dist(point[:2], self.patches.centre[:2]) / self.patches.width

    def follow(self, before: Pyramid, after: Pyramid) -> bool:
        """Move on to the next frame, and say whether the head is still held."""
        start, frame = self.patches.centre, after.frame
        followed = self.patches.follow(before, after)
        if followed is None:
            return False
        step, expression = followed
        self.trail.add_step(
            step.centre - start,
            step.turn,
            step.doubt,
            self.patches.support,
            expression,
            self._window is not None,
        )
        waited = frame.time - self._looked
        if waited >= LOOK_EVERY or (waited >= LOOK_SOONEST and self._window and self.patches.support < 0.6):
            return self._look(frame)
        return True

    def _look(self, frame: Frame) -> bool:
        """Check flow against the networks. If they put the face elsewhere, flow has slid off it."""
        self._looked = frame.time
        found = self._refresh(frame) or self._detect(frame)
        if found is None:
            self._window = None
            self.trail.miss()
            return frame.time - self.seen < LONGEST_UNSEEN
        if self.distance(found.centre) > (0.25 if isinstance(found, Face) and self._window else 0.5):
            self.trail.disown()
            return False
        self._sight(frame, found)
        return True

    def _refresh(self, frame: Frame) -> Face | None:
        """The mesh from the last crop, carried along by flow."""
        if self._window is None:
            return None
        last, (x, y, _), growth = (
            self._window,
            self.patches.centre - self._centre,
            self.patches.width / self._width,
        )
        return self._mesh(frame, Window(last.x + x, last.y + y, last.side * growth, last.roll))

    def _detect(self, frame: Frame) -> Face | Detection | None:
        for detection in self._networks.near(frame, self.surroundings):
            size = detection.side / DETECTED_SIDE / self.patches.width
            if self.distance(detection.centre) < 0.8 and 0.6 < size < 1.6:
                return self._mesh(frame, detection.window) or detection
        return None

    def _mesh(self, frame: Frame, window: Window) -> Face | None:
        mesh, odds = self._networks.mesh(frame, window)
        return Face.of(mesh) if odds > 0 else None

    def _sight(self, frame: Frame, found: Face | Detection) -> None:
        self.seen = frame.time
        self.patches.renew()
        if isinstance(found, Face):
            self._window = found.window
            self.patches.lay_on_face(found)
        else:
            self._window = None
            self.patches.lay_on_ball(
                found.centre, found.side / DETECTED_SIDE, np.mean(found.points[4:], axis=0)
            )
        self._centre, self._width = self.patches.centre, self.patches.width
        self.trail.add_sighting(frame, self._centre, self._width, found if isinstance(found, Face) else None)
