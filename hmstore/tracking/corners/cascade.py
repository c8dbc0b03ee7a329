"""Find each person's face with OpenCV's Haar cascade, looking at as little of the video as will do."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from hmstore.schema import Array, Position
from hmstore.tracking.video import Frame

#: Seconds between looks near a known face, between searches of the picture, and until a face is lost.
LOOK_EVERY, SEARCH_EVERY, LOST_AFTER = 0.33, 1.0, 1.0
SMALLEST_SIDE = 44
#: The cascade's square in face widths, as measured against `mesh` on eight faces.
SQUARE = 1.35
#: A look is taken at a face of this side. The cascade starts at 24, and its answer is a mean over sizes.
_LOOK_SIDE = 40
#: The mean change in grey levels between looks, above which a square holds something alive.
_LIVELY = 2.5
#: The side on which the cascade was trained.
_WINDOW = 24
#: The ratio of one size to the next, and the votes that a face needs: in a look, and in a search.
_LOOK, SEARCH = (1.1, 3), (1.2, 4)
#: In sides of a square: what a look takes in, what shows whether it is alive, and the least that is sought.
_AROUND, _CORE, _SHRUNK = 1.5, 0.6, 0.6


@dataclass(eq=False)
class Square:
    """A person's square, in luma pixels. Its side is 0 until it is first found."""

    position: Position
    centre: Array = field(default_factory=lambda: np.zeros(2))
    side: float = 0.0
    seen: float = -math.inf
    #: When it was last found in a new place, and whether it has moved since. Lamps and portraits never do.
    found: float = -math.inf
    has_moved: bool = False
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

    def belongs(self, centre: Array, frame: Frame) -> bool:
        """Whether a point lies where this person was said to be."""
        x, y = centre * frame.scale
        if isinstance(self.position, str):
            return bool(x < frame.display.width / 2) == (self.position == "left")
        left, top, right, bottom = self.position or (0, 0, math.inf, math.inf)
        return bool(left <= x <= right and top <= y <= bottom)

    def covers(self, centre: Array) -> bool:
        return bool(np.abs(centre - self.centre).max() < self.side / 2)


class Cascade:
    """Keeps a `Square` per person up to date."""

    def __init__(self, positions: list[Position]) -> None:
        self.faces = [Square(position) for position in positions]
        self.cascade = cv2.CascadeClassifier(str(Path(haarcascades, "haarcascade_frontalface_default.xml")))
        self.looked: Frame | None = None
        self.searched = -math.inf

    def look(self, frame: Frame) -> list[bool]:
        """Whose face was detected in this frame. Most frames are not looked at."""
        if self.looked is None or frame.time - self.looked.time >= LOOK_EVERY:
            for face in self.faces:
                if face.side:
                    self.look_near(face, frame)
            if frame.time - self.searched >= SEARCH_EVERY:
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

    def search(self, frame: Frame, earlier: Frame) -> None:
        """Give each person who is lost, or has yet to move, the largest free face in their place."""
        held = [face for face in self.faces if frame.time - face.seen <= LOST_AFTER]
        wanting = [face for face in self.faces if face not in held or not face.has_moved]
        if not wanting:
            return
        self.searched = frame.time
        smallest = max(
            SMALLEST_SIDE // frame.scale, round(_SHRUNK * min(face.side for face in wanting)), _WINDOW
        )
        for centre, side in self.detect(frame.luma, smallest, *SEARCH):
            new = Square(None, centre, side)
            change = cv2.absdiff(new.crop(frame.luma, _CORE)[0], new.crop(earlier.luma, _CORE)[0]).mean()
            owners = [f for f in wanting if f.belongs(centre, frame) and (change > _LIVELY or not f.side)]
            if owners and not any(face.covers(centre) for face in held):
                # A second look, at another scale, weeds out most of the cascade's mistakes.
                self.look_near(new, frame)
                if new.seen == frame.time:
                    face = owners[0]
                    face.found = face.found if face.covers(new.centre) else frame.time
                    face.centre, face.side, face.seen = new.centre, new.side, new.seen
                    wanting.remove(face)
                    held.append(face)

    def detect(self, image: Array, smallest: int, step: float, votes: int) -> list[tuple[Array, float]]:
        """The centre and side of each face, largest first."""
        boxes = np.reshape(
            self.cascade.detectMultiScale(image, step, votes, minSize=(smallest,) * 2), (-1, 4)
        )
        return [(box[:2] + box[2] / 2, float(box[2])) for box in sorted(boxes, key=lambda box: -box[2])]
