"""Run the face detectors, and the mesh, eye and body networks on square parts of a frame."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from hmstore.schema import Array
from hmstore.tracking.mesh import exposure, models
from hmstore.tracking.video import Frame

#: The side of the crop that the mesh network was trained on, over the face's.
CROP = 1.5
# A detector's square, in face widths.
_SQUARE = 1.15
# Anchors within this share of a face's side show the same face.
_SAME_FACE = 0.5
# A face is in profile if its centre is so many widths from between its ears.
_PROFILE = 0.45
# A face whose centre is so many widths outside the picture is a mirror image.
_BEYOND_EDGE = 0.1
_MOST_ROLL = math.radians(80)


@dataclass(frozen=True)
class Window:
    """A square in a frame, in luma pixels, turned clockwise by `roll` radians."""

    x: float
    y: float
    side: float
    roll: float = 0.0

    def is_level_with(self, roll: float) -> bool:
        """Whether a face in this window could be known in a crop at that roll."""
        return math.cos(self.roll - roll) > math.cos(_MOST_ROLL)

    def matrix(self, size: int) -> Array:
        """The affine map from the pixels of a crop of this size to those of the frame."""
        cos, sin = self.side / size * math.cos(self.roll), self.side / size * math.sin(self.roll)
        middle = (size - 1) / 2
        return np.array(
            [[cos, -sin, self.x - (cos - sin) * middle], [sin, cos, self.y - (sin + cos) * middle]]
        )


@dataclass(frozen=True)
class Detection:
    """A face's square and its six points: both eyes, the nose, the mouth and both ears."""

    middle: Array
    side: float
    points: Array
    odds: float

    @functools.cached_property
    def centre(self) -> Array:
        """About where the mesh's centre would be. In profile, that is well ahead of the square's middle."""
        return np.asarray(np.array([1, 1, 2, 2]) / 6 @ self.points[:4])

    @property
    def width(self) -> float:
        """About the width from cheek to cheek."""
        return self.side / _SQUARE

    @property
    def between_ears(self) -> Array:
        return np.asarray((self.points[4] + self.points[5]) / 2)

    def is_in(self, frame: Frame) -> bool:
        (x, y), (height, width), margin = self.centre.tolist(), frame.luma.shape, _BEYOND_EDGE * self.width
        return bool(-margin < x < width + margin and -margin < y < height + margin)

    @property
    def in_profile(self) -> bool:
        return math.dist(self.centre, self.between_ears) > _PROFILE * self.width

    @functools.cached_property
    def window(self) -> Window:
        """Where the mesh network should look."""
        # The eyes coincide in profile, so the line from them to the mouth tells the roll too.
        across = self.points[1] - self.points[0]
        down = self.points[3] - (self.points[0] + self.points[1]) / 2
        roll = math.atan2(across[1] - down[0], across[0] + down[1])
        return Window(self.middle[0], self.middle[1], CROP * self.side, roll)


_MUTING = threading.Lock()


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """LiteRT announces its accelerator on the process's standard error, and has no switch for that."""
    with _MUTING, Path(os.devnull).open("w") as nowhere:
        original = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)


class _Network:
    def __init__(self, path: Path) -> None:
        self._model = Interpreter(os.fspath(path), num_threads=1)
        with _muted():
            self._model.allocate_tensors()
        (picture,) = self._model.get_input_details()
        self.size = int(picture["shape"][1])
        self._input = self._model.tensor(picture["index"])
        self._outputs = [output["index"] for output in self._model.get_output_details()]

    @property
    def _picture(self) -> Array:
        """The network's input, to be filled. No reference to it may be held when the network runs."""
        return np.asarray(self._input()[0])

    def _run(self) -> list[Array]:
        self._model.invoke()
        return [self._model.get_tensor(index) for index in self._outputs]


def _rescale(crop: Array, out: Array, *, darkest: float) -> None:
    cv2.addWeighted(crop, (1 - darkest) / 255, crop, 0, darkest, dst=out, dtype=cv2.CV_32F)


class Mesher(_Network):
    def __call__(self, frame: Frame, window: Window, *, retouch: bool) -> tuple[Array, float]:
        """A face's 468 points in pixels, z away from the camera, and the log odds that it is a face.

        It finds more faces if they are `retouch`ed, but places the points best in their own colours.
        """
        matrix = window.matrix(self.size)
        if retouch:
            exposure.as_skin(frame.grey(matrix, self.size), self._picture)
        else:
            _rescale(frame.rgb(matrix, self.size), self._picture, darkest=0)
        points, odds = self._run()
        (a, b, x), (c, d, y) = matrix.tolist()
        # The network counts from the corner of the first pixel, and the matrix from its centre.
        origin = x - (a + b) / 2, y - (c + d) / 2, 0
        spatial = [[a, c, 0], [b, d, 0], [0, 0, window.side / self.size]]
        return points.reshape(-1, 3) @ spatial + origin, odds.item()


class LidGauge(_Network):
    # In the network's outline of the eye, the outer and the inner landmark of each lid.
    _UPPER, _LOWER = (11, 13), (3, 5)

    def _show(self, frame: Frame, matrix: Array) -> None:
        """Grey, which is quicker, and at full contrast: a dim eye that is shut is taken for half open."""
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (self.size, self.size)
        crop = cv2.warpAffine(frame.luma, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        cv2.cvtColor(
            cv2.normalize(crop, np.empty(size, "f4"), 0, 1, cv2.NORM_MINMAX, cv2.CV_32F),
            cv2.COLOR_GRAY2RGB,
            self._picture,
        )

    def __call__(self, frame: Frame, window: Window, *, mirrored: bool) -> Array:
        """The pixels between an eye's lids, down the window: toward the outer corner, and toward the inner.

        The network knows the eye whose outer corner is on the left, so the other must be `mirrored`.
        """
        matrix = window.matrix(self.size)
        if mirrored:
            matrix = matrix @ [[-1, 0, self.size - 1], [0, 1, 0], [0, 0, 1]]
        self._show(frame, matrix)
        down = self._run()[0].reshape(-1, 3)[:, 1]
        return np.asarray((down.take(self._LOWER) - down.take(self._UPPER)) * window.side / self.size)


class HeadFinder(_Network):
    """The body network, which knows a head by the shoulders under it, from any side."""

    # In face widths: the side of its crop, and how far the middle of that lies below the head.
    _SIDE, _DROP = 8.0, 2.3
    # Its first so many points are on the head.
    _HEAD = 11

    def __call__(self, frame: Frame, centre: Array, width: float, roll: float) -> Array | None:
        """The middle of the head of a person who is about here, with their body along `roll`, if one is."""
        x, y = centre + self._DROP * width * np.array([-math.sin(roll), math.cos(roll)])
        matrix = Window(x, y, self._SIDE * width, roll).matrix(self.size)
        _rescale(exposure.brightened(frame.rgb(matrix, self.size)), self._picture, darkest=0)
        points, chance, *_ = self._run()
        if chance.item() < 0.5:
            return None
        return np.asarray(matrix @ [*points.reshape(-1, 5)[: self._HEAD, :2].mean(axis=0), 1])


class Detector(_Network):
    def __init__(self, path: Path, grids: dict[int, int]) -> None:
        """`grids` gives, for each stride of the network's output, the number of anchors in a cell."""
        super().__init__(path)
        cells = [
            ((np.indices((self.size // stride,) * 2)[::-1].reshape(2, -1).T + 0.5) * stride - 0.5).repeat(
                n, 0
            )
            for stride, n in grids.items()
        ]
        self._anchors = np.concatenate(cells)

    def __call__(self, frame: Frame, window: Window, *, least_odds: float = 0.0) -> list[Detection]:
        """The faces in a window that are upright in it and likely enough, the surest first."""
        matrix = window.matrix(self.size)
        # Its mirror image makes whole a face that the picture's edge cuts.
        _rescale(exposure.brightened(frame.rgb(matrix, self.size, reflect=True)), self._picture, darkest=-1)
        offsets, odds = self._run()
        found = np.flatnonzero(odds > least_odds)
        if not len(found):
            return []
        scores = 1 / (1 + np.exp(-odds.ravel()[found]))
        pairs = offsets[0, found].reshape(-1, 8, 2)
        sides = (pairs[:, 1, 0] + pairs[:, 1, 1]) / 2
        points = pairs + self._anchors[found, None]
        faces = []
        while scores.any():
            best = scores.argmax()
            same = np.hypot(*(points[:, 0] - points[best, 0]).T) <= _SAME_FACE * abs(sides[best])
            weights = scores * same / (scores @ same)
            mean = (weights @ points.reshape(len(found), -1)).reshape(-1, 2) @ matrix[:, :2].T + matrix[:, 2]
            side = float(weights @ sides) * window.side / self.size
            faces.append(Detection(mean[0], side, mean[2:], odds.item(found[best])))
            scores[same] = 0
        return [face for face in faces if face.window.is_level_with(window.roll) and face.is_in(frame)]


class Networks(threading.local):
    """The networks. An interpreter serves one thread, so each thread loads its own."""

    def __init__(self) -> None:
        self._folder = folder = models.fetch_models()
        self.mesh = Mesher(folder / models.MESH)
        self.eye = LidGauge(folder / models.EYE)
        self.far = Detector(folder / models.FAR_DETECTOR, {4: 1})
        self.near = Detector(folder / models.NEAR_DETECTOR, {8: 2, 16: 6})
        self._body: HeadFinder | None = None

    @property
    def body(self) -> HeadFinder:
        """It is slow to load, and many videos never need it."""
        self._body = self._body or HeadFinder(self._folder / models.BODY)
        return self._body
