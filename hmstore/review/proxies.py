"""Small H.264 copies of the recordings, which any browser plays and whose time is the session's."""

from __future__ import annotations

import contextlib
import hashlib
import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.container import OutputContainer

from hmstore.review import sound
from hmstore.tracking import video

#: The longer side of a copy, in pixels, and its highest frame rate.
MAX_SIDE, MAX_FPS = 720, 30

_TICK = Fraction(1, 1000)
# Time between the black frames that stand where no file covers the session.
_BLANK_STEP = 0.25
# The cheapest preset, with a key frame often enough that seeking is immediate.
_X264 = {"preset": "ultrafast", "crf": "28", "g": "60", "threads": "1"}

_Pictures = Iterator[tuple[float, av.VideoFrame]]


@dataclass(frozen=True)
class Camera:
    """The consecutive files that show some people, each with the session's time at its start."""

    session: str
    spouses: tuple[str, ...]
    files: tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class Proxy:
    """The plan of a camera's copy. Its `file` is named for all that the copy depends on."""

    camera: Camera
    duration: float
    #: Each file's width and height, and its size and time on disk.
    sizes: tuple[tuple[int, int], ...]
    stamps: tuple[tuple[int, int], ...]
    has_sound: bool

    @classmethod
    def of(cls, camera: Camera, duration: float) -> Self:
        paths = [Path(file) for _, file in camera.files]
        sizes = tuple((info.width, info.height) for info in map(video.probe, paths))
        stamps = tuple((path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
        return cls(camera, duration, sizes, stamps, any(map(video.has_sound, paths)))

    @property
    def file(self) -> str:
        return f"data/{digest(self)}.mp4"

    @property
    def size(self) -> tuple[int, int]:
        shrink = min(1.0, MAX_SIDE / max(self.sizes[0]))
        width, height = (2 * round(side * shrink / 2) for side in self.sizes[0])
        return width, height

    @property
    def view(self) -> dict[str, Any]:
        """What the page is told."""
        parts = [
            {"offset": offset, "width": width, "height": height}
            for (offset, _), (width, height) in zip(self.camera.files, self.sizes, strict=True)
        ]
        (width, height), spouses = self.size, self.camera.spouses
        shown = {"width": width, "height": height, "spouses": spouses, "parts": parts}
        return {"file": self.file, "sound": self.has_sound, **shown}


def cameras(session: str, recordings: list[dict[str, Any]]) -> list[Camera]:
    """The cameras of a session, from the recordings in its origin."""
    files: dict[str, list[tuple[float, str]]] = {}
    for recording in recordings:
        if recording["video"]:
            files.setdefault(recording["spouse"], []).append((recording["offset"], recording["file"]))
    shown: dict[tuple[tuple[float, str], ...], list[str]] = {}
    for spouse, own in files.items():
        shown.setdefault(tuple(sorted(own)), []).append(spouse)
    return [Camera(session, tuple(spouses), own) for own, spouses in shown.items()]


def digest(value: object) -> str:
    """A file name that stands for a value, and holds nothing that a user wrote."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def write(proxy: Proxy, target: Path, *, progress: Callable[[float], None] = lambda _: None) -> None:
    """Make the copy, whole or not at all. `progress` is told the share that is done, and may raise."""
    partial = target.with_suffix(".part")
    try:
        with av.open(f"file:{partial.absolute()}", "w", format="mp4") as container:
            tracks = [_picture_packets(container, proxy)]
            if proxy.has_sound:
                tracks.append(sound.packets(container, proxy.camera.files, proxy.duration))
            for packet in heapq.merge(*tracks, key=_seconds):
                progress(min(max(_seconds(packet) / proxy.duration, 0), 1))
                container.mux(packet)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _seconds(packet: av.Packet[Any]) -> float:
    return float((packet.dts or 0) * packet.time_base)


def _picture_packets(container: OutputContainer, proxy: Proxy) -> Iterator[av.Packet[Any]]:
    stream = container.add_stream("libx264", rate=MAX_FPS, options=_X264)
    (stream.width, stream.height), stream.pix_fmt = proxy.size, "yuv420p"
    stream.time_base = stream.codec_context.time_base = _TICK

    def encoded() -> Iterator[av.Packet[Any]]:
        for time, picture in _pictures(proxy):
            picture.pts, picture.time_base = round(time / _TICK), _TICK
            picture.pict_type = av.video.frame.PictureType.NONE
            yield from stream.encode(picture)
        yield from stream.encode()

    return encoded()


def _pictures(proxy: Proxy) -> _Pictures:
    """The session's pictures from its start to its end, at their true times."""
    (width, height), end = proxy.size, proxy.duration

    def blanks(start: float, stop: float) -> _Pictures:
        for time in np.arange(start, stop, _BLANK_STEP):
            yield time, av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), format="rgb24")

    last = -np.inf
    for offset, file in proxy.camera.files:
        with contextlib.closing(video.frames(file)) as frames:
            for frame in frames:
                time = offset + frame.time
                if time > end:
                    break
                if time < 0 or time - last < 0.7 / MAX_FPS:
                    continue
                yield from blanks(max(last + 2 * _BLANK_STEP, 0), time - 0.01)
                # A late first picture would shift the clock of the whole file.
                yield (0 if last < 0 and time <= 0.01 else time), frame.yuv(width, height)
                last = time
    yield from blanks(max(last + _BLANK_STEP, 0), end + 2 * _BLANK_STEP)
