"""Render video of heads whose movement is known, from the public-domain portrait that matplotlib ships."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hmstore.arguments import public
from hmstore.schema import Array

# Places in the portrait of Grace Hopper, in its pixels.
_CENTRE, _FACE_WIDTH = np.array([266.0, 225.0]), 166.0
_OUTLINE = [
    (262, 22), (295, 36), (330, 52), (352, 84), (369, 90), (372, 175), (377, 205), (363, 245), (360, 290),
    (334, 304), (305, 329), (262, 336), (222, 326), (198, 298), (162, 278), (160, 235), (151, 195),
    (147, 150), (152, 108), (174, 84), (192, 52), (228, 34),
]  # fmt: skip
_SHOULDERS = [
    (0, 600), (0, 392), (150, 356), (200, 314), (216, 322), (216, 250), (320, 250),
    (320, 322), (334, 314), (512, 420), (512, 600),
]  # fmt: skip
_EYES = [(222, 190), (307, 186)]
#: A shut lid's half width and half height, and the colours of its skin and lashes.
_LID, _SKIN, _LASHES = (18, 9), (215, 135, 105), (60, 25, 25)

#: The head is drawn in a window that reaches this many face widths from its centre: across, up and down.
_REACH = (0.95, 1.5, 0.95)
#: The warp is solved at every third pixel, since it is smooth.
_COARSE = 3


@dataclass(frozen=True)
class Head:
    """One person's movement, with a row per frame. Lengths are in face widths."""

    #: Pitch, yaw and roll in degrees, with the store's signs, from the portrait's own. Good to about 20.
    pose: Array
    #: The x and y of the head's centre of rotation, from its place of rest.
    shift: Array | None = None
    #: How far the jaw drops, and how far the corners of the mouth are drawn up and apart.
    jaw: Array | None = None
    smile: Array | None = None
    #: True where the eyes are shut.
    blink: Array | None = None


@public
def render_video(
    path: str | os.PathLike[str],
    heads: Sequence[Head],
    *,
    fps: float = 30,
    face_width: int = 80,
    panel: tuple[int, int] = (208, 240),
) -> None:
    """Write an H.264 split screen with a panel of (width, height) pixels per head, from left to right."""
    with av.open(os.fspath(path), "w") as container:
        options = {"preset": "ultrafast", "crf": "17", "threads": "1"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.width, stream.height = panel[0] * len(heads), panel[1]
        for picture in pictures(heads, face_width=face_width, panel=panel):
            planar = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planar, "yuv420p")))  # type: ignore[arg-type]
        container.mux(stream.encode())


def pictures(heads: Sequence[Head], *, face_width: int, panel: tuple[int, int]) -> Iterator[Array]:
    """The RGB pictures of `render_video`. A head's centre rests mid-panel, 0.6 of the way down."""
    puppet = _puppet(face_width, panel)
    for panels in zip(*(puppet.play(head) for head in heads), strict=True):
        yield np.hstack(panels)


class _Puppet:
    """The portrait's head on a relief of a face, before its shoulders and a plain wall."""

    def __init__(self, face_width: int, panel: tuple[int, int]) -> None:
        from matplotlib.cbook import get_sample_data

        encoded = np.fromfile(str(get_sample_data("grace_hopper.jpg", asfileobj=False)), np.uint8)
        portrait = cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1]  # type: ignore[index]
        self.zoom = face_width / _FACE_WIDTH
        self.rest = np.array([0.5, 0.6]) * panel
        portrait, self.blinking = (
            cv2.GaussianBlur(picture, (0, 0), 0.35 / self.zoom)
            for picture in (portrait, _eyes_shut(portrait))
        )
        self.head, self.mask, self.relief = portrait, _mask(_OUTLINE), _relief()
        to_panel = np.column_stack([np.eye(2) * self.zoom, self.rest - self.zoom * _CENTRE])
        wall = np.linspace((176, 188, 200), (136, 148, 164), panel[1])[:, None].repeat(panel[0], axis=1)
        body = cv2.warpAffine(_mask(_SHOULDERS), to_panel, panel)
        headless = portrait.copy()
        headless[:345, 214:322] = portrait[345, 214:322]
        self.backdrop = _over(cv2.warpAffine(headless, to_panel, panel), body, wall.astype(np.uint8))
        across, up, down = (round(reach * face_width / _COARSE) for reach in _REACH)
        self.corner = -_COARSE * np.array([across, up])
        cells = np.mgrid[: up + down, : 2 * across][::-1].transpose(1, 2, 0)
        self.grid = ((cells + 0.5) * _COARSE - 0.5).astype(np.float32)

    def play(self, head: Head) -> Iterator[Array]:
        count = len(head.pose)
        rotations = Rotation.from_euler("XYZ", np.multiply(head.pose, [-1, 1, 1]), degrees=True).as_matrix()
        shifts = np.zeros((count, 2)) if head.shift is None else head.shift * _FACE_WIDTH * self.zoom
        face = (
            np.zeros(count) if series is None else series for series in (head.jaw, head.smile, head.blink)
        )
        for rotation, shift, jaw, smile, blink in zip(rotations, shifts, *face, strict=True):
            portrait = self.blinking if blink else self.head
            yield self.draw(portrait, rotation, self.rest + shift, float(jaw), float(smile))

    def draw(self, portrait: Array, rotation: Array, centre: Array, jaw: float, smile: float) -> Array:
        corner = np.rint(centre + self.corner).astype(int)
        source = self.sources(rotation, corner - centre, jaw, smile)
        source = cv2.resize(source, None, fx=_COARSE, fy=_COARSE)
        picture: Array = self.backdrop.copy()
        (left, top), (skip_x, skip_y) = corner.clip(0), (-corner).clip(0)
        right, bottom = (corner + source.shape[1::-1]).clip(0)
        window = picture[top:bottom, left:right]
        if window.size:
            source = source[skip_y : skip_y + window.shape[0], skip_x : skip_x + window.shape[1]]
            window[:] = _over(_sample(portrait, source), _sample(self.mask, source), window)
        return picture

    def sources(self, rotation: Array, corner: Array, jaw: float, smile: float) -> Array:
        """The point of the portrait that each cell of the window shows, seen from afar."""
        back = np.linalg.inv(rotation[:2, :2])
        flat = cv2.transform(
            self.grid, np.column_stack([back, back @ corner + _CENTRE * self.zoom]) / self.zoom
        )
        parallax = -back @ rotation[:2, 2:]
        # Where a point came from depends on its depth there, so close in on it.
        source = flat
        for _ in range(5):
            depth = _sample(self.relief, source)
            source = flat + cv2.merge([depth * float(part) for part in parallax[:, 0]])
        for amount, field in zip((jaw, smile), _expressions(), strict=True):
            if amount:
                source = source - amount * _FACE_WIDTH * _sample(field, source)
        return source


_puppet = functools.lru_cache(maxsize=2)(_Puppet)


def _sample(image: Array, points: Array) -> Array:
    return cv2.remap(image, points, None, cv2.INTER_LINEAR)  # type: ignore[call-overload, no-any-return]


def _over(front: Array, cover: Array, back: Array) -> Array:
    return cv2.blendLinear(front, back, cover, 1 - cover)


def _mask(outline: list[tuple[int, int]]) -> Array:
    filled = cv2.fillPoly(np.zeros((600, 512), np.float32), [np.array(outline, np.int32)], (1,))
    return cv2.GaussianBlur(filled, (0, 0), 1.5)


def _eyes_shut(portrait: Array) -> Array:
    painted = portrait.copy()
    for x, y in _EYES:
        cv2.ellipse(painted, (x, y), _LID, 0, 0, 360, _SKIN, cv2.FILLED)
        cv2.ellipse(painted, (x, y + 2), (_LID[0], _LID[1] // 2), 0, 0, 180, _LASHES, 2)
    return painted


def _bump(x: float, y: float, width: float, height: float) -> Array:
    rows, columns = np.ogrid[:600, :512]
    bump: Array = np.exp(-(((columns - x) / width) ** 2 + ((rows - y) / height) ** 2) / 2)
    return bump.astype(np.float32)


def _relief() -> Array:
    """Depth at each point of the portrait, negative toward the camera: half an ellipsoid, with a nose."""
    rows, columns = np.ogrid[:600, :512]
    inside = 1 - ((columns - _CENTRE[0]) / 98) ** 2 - ((rows - 205) / 190) ** 2
    skull = cv2.GaussianBlur(np.sqrt(inside.clip(0)).astype(np.float32), (0, 0), 9)
    sockets = _bump(222, 192, 18, 13) + _bump(306, 188, 18, 13)
    nose, mouth = _bump(267, 232, 13, 22), _bump(267, 280, 28, 24)
    return np.asarray(-112 * skull - 33 * nose - 9 * mouth + 10 * sockets)


@functools.cache
def _expressions() -> tuple[Array, Array]:
    """How each point of the portrait moves per unit of jaw drop, and of smile."""
    below_lips = np.clip((np.arange(600, dtype=np.float32)[:, None] - 277) / 8, 0, 1)
    jaw = below_lips * _bump(266, 305, 50, 1000)
    left, right = _bump(228, 280, 18, 16), _bump(304, 277, 18, 16)
    return np.dstack([0 * jaw, jaw]), 0.7 * np.dstack([right - left, -right - left])
