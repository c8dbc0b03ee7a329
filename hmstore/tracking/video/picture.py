"""A decoded picture as a viewer sees it: upright, with square pixels and no interlacing."""

from __future__ import annotations

import copy
import functools
import math
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type

from hmstore.schema import Array

#: Larger pictures are reduced by a whole factor, which costs no accuracy at the face sizes they have.
MAX_SIDE = 1920

_PLANAR = {f"yuv{kind}{layout}p" for kind in ("", "j") for layout in (410, 411, 420, 422, 440, 444)}
# From the pixels of a crop's colour planes to those of its brightness.
_FROM_HALF = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])


@dataclass(frozen=True)
class Display:
    """How a video's stored pixels are shown. `width` and `height` are those of the displayed picture."""

    width: int
    height: int
    transposed: bool
    #: -1 where the x or the y axis is mirrored, after transposing.
    signs: tuple[int, int]

    @classmethod
    def of(cls, picture: av.VideoFrame, pixel_aspect: float) -> Display:
        stored = picture.side_data.get(Type.DISPLAYMATRIX)
        # FFmpeg's matrix shows the point (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(stored), np.int32)[:5].tolist() if stored else (1, 0, 0, 0, 1)
        width, height = round(picture.width * pixel_aspect), picture.height
        if abs(b) > abs(a):
            return cls(height, width, True, (-1 if c < 0 else 1, -1 if b < 0 else 1))
        return cls(width, height, False, (-1 if a < 0 else 1, -1 if d < 0 else 1))

    @functools.cached_property
    def scale(self) -> int:
        return math.ceil(max(self.width, self.height) / MAX_SIDE)

    @functools.cached_property
    def reduced(self) -> tuple[int, int]:
        return self.width // self.scale, self.height // self.scale

    def show(self, plane: Array, size: tuple[int, int]) -> Array:
        """A stored plane, upright and at a (width, height)."""
        size = size[::-1] if self.transposed else size
        if plane.shape[::-1] != size:
            smaller = size[0] < plane.shape[1] and size[1] < plane.shape[0]
            plane = cv2.resize(plane, size, interpolation=cv2.INTER_AREA if smaller else cv2.INTER_CUBIC)
        if self.transposed:
            plane = cv2.transpose(plane)
        flip = {(-1, 1): 1, (1, -1): 0, (-1, -1): -1}.get(self.signs)
        return plane if flip is None else cv2.flip(plane, flip)


@functools.lru_cache
def _to_plane(display: Display, shape: tuple[int, int]) -> Array:
    """The 2x3 affine from the coordinates of the reduced picture to those of a stored plane of this shape."""
    shown, stored = np.array(display.reduced), np.array(shape[::-1])
    linear = stored[:, None] * np.diag(display.signs / shown)[:: -1 if display.transposed else 1]
    return np.column_stack([linear, (stored - 1) / 2 - linear @ (shown - 1) / 2])


class Frame:
    """One picture, `time` seconds after the video's first. `scale` is displayed pixels per `luma` pixel."""

    def __init__(self, picture: av.VideoFrame, time: float, display: Display) -> None:
        self.time, self.scale, self.display = time, display.scale, display
        self._interlaced = picture.interlaced_frame
        self._picture = picture if picture.format.name in _PLANAR else picture.reformat(format="yuv420p")

    @property
    def pixels(self) -> int:
        """The size as stored, which may change: a call may start small and grow."""
        return self._picture.width * self._picture.height

    @property
    def is_shown_as_stored(self) -> bool:
        plain = Display(self._picture.width, self._picture.height, False, (1, 1))
        return self.display == plain and not self._interlaced

    def plane(self, index: int) -> Array:
        """Y, U or V as stored. The decoder still reads this memory, so it must not be written to."""
        plane = self._picture.planes[index]
        return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))  # type: ignore[arg-type]

    @functools.cached_property
    def luma(self) -> Array:
        """Brightness as uint8 (rows, columns). Rows may be padded, and must not be written to."""
        return self.display.show(self._progressive(0), self.display.reduced)

    def yuv(self, width: int, height: int) -> av.VideoFrame:
        """The whole picture as yuv420p, at a size in even numbers, for an encoder."""
        sizes = enumerate([(width, height), *[(width // 2, height // 2)] * 2])
        planes = [self.display.show(_halved(self._progressive(n), max(size)), size) for n, size in sizes]
        return av.VideoFrame.from_ndarray(np.concatenate(planes, axis=None).reshape(-1, width), "yuv420p")

    def _progressive(self, index: int) -> Array:
        plane = self.plane(index)
        if self._interlaced:
            # Equal parts of both fields: no combing, and none of the aliasing of a single field.
            plane = cv2.GaussianBlur(plane, (1, 3), 0)
        return plane

    def grey(self, matrix: Array, side: int) -> Array:
        """A square crop of the brightness, as for `rgb`."""
        return _warp(self.luma, matrix, (side, side), 0)

    def reversed(self) -> Frame:
        """The same picture on a clock that runs backward."""
        frame = copy.copy(self)
        frame.time = -self.time
        return frame

    def rgb(self, matrix: Array, size: int | tuple[int, int], *, reflect: bool = False) -> Array:
        """A uint8 colour crop of a side or a (width, height), by a 2x3 affine from crop to luma coordinates.

        Outside the picture it is black, or with `reflect` the mirror image.
        """
        width, height = (size, size) if isinstance(size, int) else size
        half = ((width + 1) // 2, (height + 1) // 2)
        u, v = self.plane(1), self.plane(2)
        to_chroma = _to_plane(self.display, u.shape) @ np.concatenate([matrix @ _FROM_HALF, _FROM_HALF[2:]])
        planes = [_warp(self.luma, matrix, (2 * half[0], 2 * half[1]), 0, reflect=reflect)]
        planes += [_warp(plane, to_chroma, half, 128, reflect=reflect) for plane in (u, v)]
        i420 = np.concatenate(planes, axis=None).reshape(-1, 2 * half[0])
        return cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420)[:height, :width]


class Pyramid:
    """A frame's brightness at ever smaller sizes, each made when first asked for."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self._levels = frame, dict[int, Array]()

    def __getitem__(self, level: int) -> Array:
        if level not in self._levels:
            larger = self[level - 1] if level > 1 else self.frame.luma
            self._levels[level] = cv2.pyrDown(larger) if level else np.ascontiguousarray(larger)
        return self._levels[level]


def _halved(plane: Array, side: int) -> Array:
    """Halved for as long as that leaves a longer side of `side`: it costs a tenth of any other reduction."""
    while max(plane.shape) >= 2 * side:
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return plane


def _warp(
    plane: Array, matrix: Array, size: tuple[int, int], outside: int, *, reflect: bool = False
) -> Array:
    flags, border = (
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        cv2.BORDER_REFLECT if reflect else cv2.BORDER_CONSTANT,
    )
    return cv2.warpAffine(plane, np.asarray(matrix, float), size, None, flags, border, (outside,))
