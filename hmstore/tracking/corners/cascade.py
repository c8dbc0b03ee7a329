"""Find every face with OpenCV's Haar cascade, looking at as little of the video as will do."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from hmstore.schema import Array
from hmstore.seating import MOST_PEOPLE
from hmstore.tracking.video import Frame

#: Seconds between looks near a known face, between searches of the picture, and until a face is lost.
LOOK_EVERY, SEARCH_EVERY, LOST_AFTER = 0.33, 1.0, 1.0
#: Seconds between searches while as many faces are held as were expected.
SEARCH_IDLY = 2.0
SMALLEST_SIDE = 44
#: Faces that are followed at once. It takes more than there may be people to tell that there are too many.
_MOST_FACES = MOST_PEOPLE + 4
#: What was detected fewer times than this before it was lost is given up.
DETECTIONS_AS_PROOF = 3
#: The cascade's square in face widths, as measured against `mesh` on eight faces.
SQUARE = 1.35
#: A look is taken at a face of this side. The cascade starts at 24, and its answer is a mean over sizes.
_LOOK_SIDE = 40
#: The mean change in grey levels between looks, above which a square holds something alive.
_LIVELY = 2.5
#: The side on which the cascade was trained.
_WINDOW = 24
#: The ratio of one size to the next, and the votes that a face needs: in a look, and in a search.
_LOOK, _SEARCH = (1.1, 3), (1.2, 4)
#: In sides of a square: what a look takes in, and what shows whether it is alive.
_AROUND, _CORE = 1.5, 0.6


@dataclass(eq=False)
class Square:
    """A face's square, in luma pixels. Its side is 0 while it holds no face."""

    centre: Array = field(default_factory=lambda: np.zeros(2))
    side: float = 0.0
    seen: float = -math.inf
    #: When it was last found in a new place, and whether it has moved since. Lamps and portraits never do.
    found: float = -math.inf
    has_moved: bool = False
    detections: int = 0
    #: The cascade knows only upright, frontal faces.
    roll: float = 0.0
    aside: float = 0.0

    @property
    def proven(self) -> bool:
        return self.side > 0

    @property
    def width(self) -> float:
        return self.side / SQUARE

    def crop(self, luma: Array, sides: float) -> tuple[Array, Array]:
        """The part of a picture about the face, so many sides wide, and its top left corner."""
        (left, top), (right, bottom) = (
            (self.centre + np.outer([-1, 1], [sides * self.side / 2] * 2)).clip(0).astype(int)
        )
        return luma[top:bottom, left:right], np.array([left, top])

    def covers(self, centre: Array) -> bool:
        return bool(np.abs(centre - self.centre).max() < self.side / 2)


class Cascade:
    """Keeps a `Square` up to date for each face. The list only grows, and its squares are used again."""

    def __init__(self, expected: int) -> None:
        self.expected, self.faces = expected, list[Square]()
        self.cascade = cv2.CascadeClassifier(str(Path(haarcascades, "haarcascade_frontalface_default.xml")))
        self.looked: Frame | None = None
        self.searched = -math.inf

    def look(self, frame: Frame) -> list[bool]:
        """Whose face was detected in this frame. Most frames are not looked at."""
        if self.looked is None or frame.time - self.looked.time >= LOOK_EVERY:
            for face in self.faces:
                if face.side:
                    self.look_near(face, frame)
                if frame.time - face.seen > LOST_AFTER and face.detections < DETECTIONS_AS_PROOF:
                    face.side = 0
            if frame.time - self.searched >= (SEARCH_EVERY if self.wanting(frame) else SEARCH_IDLY):
                self.search(frame, self.looked or frame)
            self.looked = frame
        return [face.seen == frame.time for face in self.faces]

    def look_near(self, face: Square, frame: Frame) -> None:
        crop, corner = face.crop(frame.luma, _AROUND)
        zoom = _LOOK_SIDE / face.side
        if min(crop.shape) * zoom < _LOOK_SIDE / 2:
            return
        small = cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        others = [other for other in self.faces if other is not face and frame.time - other.seen < LOST_AFTER]
        for centre, side in self.detect(small, _WINDOW, *_LOOK)[:1]:
            if not any(other.covers(corner + centre / zoom) for other in others):
                face.centre, face.side, face.seen = corner + centre / zoom, side / zoom, frame.time
                face.detections += 1

    def held(self, frame: Frame) -> list[Square]:
        return [face for face in self.faces if frame.time - face.seen <= LOST_AFTER]

    def wanting(self, frame: Frame) -> bool:
        return sum(face.has_moved for face in self.held(frame)) < self.expected

    def search(self, frame: Frame, earlier: Frame) -> None:
        """Give each face that has no square one, the largest face first."""
        self.searched = frame.time
        for centre, side in self.detect(frame.luma, max(SMALLEST_SIDE // frame.scale, _WINDOW), *_SEARCH):
            new = Square(centre, side)
            if any(face.covers(centre) for face in self.held(frame)):
                continue
            change = cv2.absdiff(new.crop(frame.luma, _CORE)[0], new.crop(earlier.luma, _CORE)[0]).mean()
            # A second look, at another scale, weeds out most of the cascade's mistakes.
            self.look_near(new, frame)
            if new.seen == frame.time and (face := self.square_for(new, frame, lively=change > _LIVELY)):
                if not face.covers(new.centre):
                    face.found, face.detections = frame.time, 0
                face.centre, face.side, face.seen = new.centre, new.side, new.seen

    def square_for(self, new: Square, frame: Frame, *, lively: bool) -> Square | None:
        """The lost square in its place, or an empty one, or for a face that is alive the one longest lost."""
        lost = sorted(set(self.faces) - set(self.held(frame)), key=lambda f: (f.seen, self.faces.index(f)))
        free = [face for face in lost if face.covers(new.centre)] or [face for face in lost if not face.side]
        if free:
            return free[0]
        if len(self.faces) < _MOST_FACES:
            self.faces.append(Square())
            return self.faces[-1]
        return lost[0] if lost and lively else None

    def detect(self, image: Array, smallest: int, step: float, votes: int) -> list[tuple[Array, float]]:
        """The centre and side of each face, largest first."""
        boxes = np.reshape(
            self.cascade.detectMultiScale(image, step, votes, minSize=(smallest,) * 2), (-1, 4)
        )
        return [(box[:2] + box[2] / 2, float(box[2])) for box in sorted(boxes, key=lambda box: -box[2])]
