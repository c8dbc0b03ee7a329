"""One pass over a video, which finds and follows every head in it."""

from __future__ import annotations

import itertools
import math
from collections import deque
from dataclasses import dataclass, replace

from hmstore import seating
from hmstore.tracking.mesh import evidence
from hmstore.tracking.mesh.face import PLAIN, SURE, Face
from hmstore.tracking.mesh.follower import Follower, surroundings
from hmstore.tracking.mesh.networks import Detection, Networks, Window
from hmstore.tracking.mesh.past import MERGED, Past
from hmstore.tracking.mesh.sighting import Sighter
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.video import Frame, Pyramid

#: Seconds between searches of the picture: when someone has just gone, is long gone, and when nobody is.
SEARCH_EAGERLY, SEARCH_PATIENTLY, SEARCH_IDLY = 0.4, 1.0, 3.0
#: Heads that are followed at once: more than can be tracked, so that a crowd is known for one.
MOST_HEADS = 14
#: The detector finds a face of 40 pixels in a window of this many.
_WIDEST_WINDOW = 720
_SMALLEST_FACE = 16
#: Each size of window is this share of the one before, and they lie at most this share of their side apart.
_SHRINK, _STRIDE = 0.6, 0.85
#: The whole picture is shown with a margin, for faces at its edge.
_OVERHANG = 1.18
#: The odds from which a hint of a face is worth a closer look.
_FAINT = -1.0
#: A search takes one more window for every so many that the picture has.
_WINDOWS_PER_SEARCH = 4
#: Searches slow down by a second for every so many that someone is wanting.
_SLOWING = 10
#: Seconds between looks at a place where a head was lost: at first, at most, and when nobody is wanting.
_REVISIT_FIRST, _REVISIT_LATER, _REVISIT_IDLY = 0.05, 0.4, 1
#: Seconds after which such a place is given up, and after which a head that never moved is nobody.
_FORGOTTEN, _LIFELESS = 30, 5
#: A head takes the place of one that was lost if it is within this share of its surroundings.
_OWN_PLACE = 0.3
#: For so many seconds, a head has only just been lost.
_JUST = 1.5
#: Seconds after a head was covered until one that is less than plain may take its place, and one that is
#: neither sure nor in profile.
_WARY, _WARY_OF_LESS = 0.4, 1.0
#: Seconds between searches for someone who is not upright, and the rolls at which they are made.
SEARCH_ASKEW = 2.0
_ROLLS = (math.pi, math.pi / 2, -math.pi / 2)
#: A new head must be so many face widths from the others.
_APART = 0.8


def tiles(width: int, height: int) -> list[Window]:
    """The whole picture, then ever smaller parts that overlap, down to those that show a small face."""
    side = float(max(width, height))
    windows = [Window(width / 2, height / 2, _OVERHANG * side)]
    while side > _WIDEST_WINDOW or len(windows) == 1:
        side *= _SHRINK
        windows += [Window(x, y, side) for y in _centres(height, side) for x in _centres(width, side)]
    return windows


def _centres(length: int, side: float) -> list[float]:
    gaps = math.ceil((length - side) / (_STRIDE * side))
    return [side / 2 + n * (length - side) / gaps for n in range(gaps + 1)] if gaps > 0 else [length / 2]


@dataclass
class _Vacancy:
    """Where and when a head was lost, and when to look there again."""

    window: Window
    since: float
    due: float
    #: Whether something came before the head, and may still be there.
    covered: bool

    def holds(self, head: Follower | Face | Detection) -> bool:
        return math.dist((self.window.x, self.window.y), head.centre[:2]) < _OWN_PLACE * self.window.side


class Scene:
    """Give it the frames in order. Then `finish` gives the trail of everything that proved to be a head."""

    def __init__(self, networks: Networks, first: Frame, expected: int) -> None:
        self._networks, self._expected = networks, expected
        self._heads: list[Follower] = []
        self._trails: list[Trail] = []
        self._vacancies: deque[_Vacancy] = deque(maxlen=MOST_HEADS)
        self._whole, *parts = tiles(*first.luma.shape[::-1])
        # Searches take the whole picture and its parts in turn; more at once where there are many.
        self._windows = itertools.cycle([window for part in parts for window in (part, self._whole)])
        pairs = [window for part in parts for window in (self._whole, part)]
        self._askew = itertools.cycle([replace(window, roll=roll) for window in pairs for roll in _ROLLS])
        self._at_once = 1 + len(parts) // _WINDOWS_PER_SEARCH
        self._before, self._past = Pyramid(first), Past()
        self._searched = self._searched_askew = self._complete = first.time
        self.time = [first.time]
        for window in self._whole, *parts:
            self._search_in(first, window)
        for window in itertools.islice(self._askew, len(_ROLLS)):
            if self._wanting:
                self._search_in(first, window)
        self._past.add(first, self._heads)

    def add(self, frame: Frame) -> None:
        self.time.append(frame.time)
        after = Pyramid(frame)
        for head in [head for head in self._heads if not head.follow(self._before, after, self._heads)]:
            self._drop(head)
        self._before = after
        self._separate()
        self._revisit(frame)
        self._search(frame)
        self._drop_ears()
        self._past.add(frame, self._heads)
        for head in self._heads:
            if head.proven and not head.rewound:
                head.rewound = True
                self._past.rewind(head, self._trails)
            if face := head.regained:
                self._past.reshape(head, face)
        # Where there are more than a pair, there may well be one more.
        if (living := self._living) > len(seating.SIDES):
            self._expected = max(self._expected, living + 1)

    def finish(self) -> list[Trail]:
        for head in self._heads.copy():
            self._drop(head)
        return self._trails

    def _drop(self, head: Follower) -> None:
        self._heads.remove(head)
        if head.proven and len(head.trail) > 1:
            head.trail.close(covered=head.covered)
            # A head in profile may keep as still as furniture, but then it was a head before.
            if head.evidence.needed < evidence.PROOF or not head.trail.is_furniture():
                self._trails.append(head.trail)
                now = self.time[-1]
                self._vacancies.append(_Vacancy(surroundings(head, head.roll), now, now, head.covered))

    def _separate(self) -> None:
        """Two heads cannot be in one place, and if both are real, which one is in front cannot be told."""
        for pair in itertools.combinations(self._heads.copy(), 2):
            if pair[0].distance(pair[1]) < MERGED:
                for head in [head for head in pair if not head.proven] or pair:
                    if head in self._heads:
                        head.trail.disown()
                        self._drop(head)

    def _drop_ears(self) -> None:
        """A run on the side of a head ends where that on its face begins, so that the two can be linked."""
        for face, ear in itertools.permutations(self._heads.copy(), 2):
            if face in self._heads and ear in self._heads and face.proven and face.wears(ear):
                if not ear.proven:
                    self._drop(ear)
                elif not face.rewound and ear.trail.start + ear.trail.sightings["at"][0] < face.trail.start:
                    ear.trail.cut(face.trail.start - ear.trail.start)
                    self._drop(ear)

    def _revisit(self, frame: Frame) -> None:
        """Look closely, and ever less often, at the places where heads were lost."""
        for vacancy in [vacancy for vacancy in self._vacancies if vacancy.due <= frame.time]:
            gone = frame.time - vacancy.since
            vacancy.due = frame.time + (
                min(_REVISIT_FIRST + gone, _REVISIT_LATER) if self._wanting else _REVISIT_IDLY
            )
            here = [head for head in self._heads if vacancy.holds(head)]
            # What is found there may yet prove to be no head.
            here = [head for head in here if vacancy.covered or head.evidence.found >= vacancy.since]
            if gone > _FORGOTTEN or any(head.proven for head in here):
                self._vacancies.remove(vacancy)
            elif vacancy.covered or not here:
                place = vacancy.window.x, vacancy.window.y
                found = self._networks.near(frame, vacancy.window)
                found.sort(key=lambda detection: math.dist(detection.centre, place))
                self._adopt(frame, found, vacancy.window.roll)

    @property
    def _living(self) -> int:
        heads = [head.evidence for head in self._heads if head.proven]
        return sum(head.moved or self.time[-1] - head.found < _LIFELESS for head in heads)

    @property
    def _wanting(self) -> bool:
        return self._living < self._expected

    def _search(self, frame: Frame) -> None:
        if self._wanting:
            wait = min(SEARCH_EAGERLY + (frame.time - self._complete) / _SLOWING, SEARCH_PATIENTLY)
        else:
            wait, self._complete = SEARCH_IDLY, frame.time
        if frame.time - self._searched >= wait:
            self._searched = frame.time
            for window in dict.fromkeys(itertools.islice(self._windows, self._at_once)):
                self._search_in(frame, window)
        if frame.time - self._searched_askew >= SEARCH_ASKEW and self._wanting:
            self._searched_askew = frame.time
            self._search_in(frame, next(self._askew))

    def _search_in(self, frame: Frame, window: Window) -> None:
        # In a picture on its side the detector finds faces everywhere, so there the mesh must be sure.
        askew = window.roll != 0
        least_odds = _FAINT if self._wanting and not askew else 0
        for found in self._networks.far(frame, window, least_odds=least_odds):
            if found.odds > 0:
                self._adopt(frame, [found], window.roll, sure=askew)
            elif self._is_new(found, sure=False):
                self._adopt(frame, self._networks.near(frame, surroundings(found, window.roll)), window.roll)

    def _adopt(self, frame: Frame, detections: list[Detection], roll: float, *, sure: bool = False) -> None:
        """Start to follow those faces that are new."""
        for detection in detections:
            if len(self._heads) < MOST_HEADS and self._is_new(detection, sure=sure):
                sighter = Sighter(self._networks, roll)
                found = sighter.first_sight(frame, detection)
                odds = found.odds if isinstance(found, Face) else -math.inf
                # From a rough detection, the mesh may have closed in on a face that is already followed.
                if not self._is_new(found, sure=sure) or (sure and odds <= SURE):
                    continue
                if needed := self._proof_needed(found, odds, in_profile=detection.in_profile):
                    self._heads.append(Follower(sighter, frame, len(self.time) - 1, found, needed))

    def _proof_needed(self, found: Face | Detection, odds: float, *, in_profile: bool) -> int | None:
        """None if it is not worth following: the networks also find faces in what hides one."""
        here = [vacancy for vacancy in self._vacancies if vacancy.holds(found)]
        covered = [self.time[-1] - vacancy.since for vacancy in here if vacancy.covered]
        if not covered:
            just_lost = any(self.time[-1] - vacancy.since < _JUST for vacancy in here)
            return evidence.PROOF_WHERE_LOST if just_lost else evidence.PROOF
        if odds > PLAIN or min(covered) > (_WARY if odds > SURE or in_profile else _WARY_OF_LESS):
            return evidence.PROOF_WHERE_COVERED
        return None

    def _is_new(self, face: Detection | Face, *, sure: bool) -> bool:
        """A face that must be `sure` may take the place of one that is not."""
        rivals = [head for head in self._heads if head.proven or not sure]
        return face.width > _SMALLEST_FACE and all(head.distance(face) > _APART for head in rivals)
