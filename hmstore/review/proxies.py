"""Small H.264 copies of the recordings, which any browser plays and whose time is the session's."""

from __future__ import annotations

import contextlib
import hashlib
import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import av
from av.container import OutputContainer

from hmstore.review import pictures, remuxing, sound
from hmstore.tracking import video

#: The longer side of a copy, in pixels.
MAX_SIDE = 720

_ALL_BUT_DONE = 0.99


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
    #: The only seconds that it shows, if it is a clip. These are still at their place on the session's clock.
    clip: tuple[float, float] | None = None

    @classmethod
    def of(cls, camera: Camera, duration: float) -> Self:
        paths = [Path(file) for _, file in camera.files]
        sizes = tuple(map(_displayed_size, paths))
        stamps = tuple((path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
        return cls(camera, duration, sizes, stamps, any(map(video.has_sound, paths)))

    def cut(self, start: float, end: float) -> Self:
        """A silent clip."""
        return replace(self, clip=(start, end), has_sound=False)

    @property
    def file(self) -> str:
        return f"data/{digest(self)}.mp4"

    @property
    def span(self) -> tuple[float, float]:
        return self.clip or (0, self.duration)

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


def _displayed_size(path: Path) -> tuple[int, int]:
    with contextlib.closing(video.frames(path)) as frames:
        display = next(frames).display
    return display.width, display.height


def cameras(session: str, origins: dict[str, dict[str, Any]]) -> list[Camera]:
    """The cameras of a session, from the recordings in a store's origins."""
    files: dict[str, list[tuple[float, str]]] = {}
    for recording in origins.get(session, {}).get("recordings", []):
        if recording["video"]:
            files.setdefault(recording["spouse"], []).append((recording["offset"], recording["file"]))
    shown: dict[tuple[tuple[float, str], ...], list[str]] = {}
    for spouse, own in files.items():
        shown.setdefault(tuple(sorted(own)), []).append(spouse)
    return [Camera(session, tuple(spouses), own) for own, spouses in shown.items()]


def digest(value: object) -> str:
    """A file name that stands for a value, and holds nothing that a user wrote."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def write(
    proxy: Proxy,
    target: Path,
    *,
    quickly: bool = False,
    cores: int = 1,
    progress: Callable[[float], None] = lambda _: None,
) -> None:
    """Make the copy, whole or not at all. `progress` is told the share that is done, and may raise.

    If it is wanted `quickly`, it may hold the recording's own pictures. Those are larger, and can carry a
    camera's notes of time and place, so such a copy is not for handing on.
    """
    partial, (start, end) = target.with_suffix(".part"), proxy.span
    try:
        with av.open(f"file:{partial.absolute()}", "w", format="mp4") as container:
            tracks = [_picture_packets(container, proxy, quickly, cores)]
            if proxy.has_sound:
                tracks.append(sound.packets(container, proxy.camera.files, proxy.duration))
            for packet in heapq.merge(*tracks, key=_seconds):
                progress(min(max((_seconds(packet) - start) / (end - start), 0), _ALL_BUT_DONE))
                container.mux(packet)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _seconds(packet: av.Packet[Any]) -> float:
    return float((packet.dts or 0) * packet.time_base)


def _picture_packets(
    container: OutputContainer, proxy: Proxy, quickly: bool, cores: int
) -> Iterator[av.Packet[Any]]:
    (offset, file), *others = proxy.camera.files
    is_one_whole_file = not (offset or others or proxy.clip)
    if quickly and is_one_whole_file and remuxing.is_playable(Path(file), proxy.duration):
        return remuxing.packets(container, Path(file), proxy.duration)
    return pictures.packets(container, proxy.camera.files, proxy.size, proxy.span, cores=cores)
