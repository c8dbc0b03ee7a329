"""Small H.264 copies of the recordings, which any browser plays and whose time is the session's."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from hmstore.tracking import video

#: The longer side of a copy, in pixels, and its highest frame rate.
MAX_SIDE, MAX_FPS = 720, 30

_TICK = Fraction(1, 1000)
# Time between the black frames that stand where no file covers the session.
_BLANK_STEP = 0.25
# The cheapest preset, with a key frame often enough that seeking is immediate.
_X264 = {"preset": "ultrafast", "crf": "28", "g": "60", "threads": "1"}


@dataclass(frozen=True)
class Camera:
    """The consecutive files that show some people, each with the session's time at its start."""

    session: str
    spouses: tuple[str, ...]
    files: tuple[tuple[float, str], ...]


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


def write_proxy(camera: Camera, folder: Path, duration: float) -> dict[str, Any]:
    """Copy a camera's files into one video, unless that is done already, and describe it for the page."""
    infos = [video.probe(file) for _, file in camera.files]
    shrink = min(1.0, MAX_SIDE / max(infos[0].width, infos[0].height))
    width, height = (2 * round(side * shrink / 2) for side in (infos[0].width, infos[0].height))
    stamps = [(Path(file).stat().st_size, Path(file).stat().st_mtime_ns) for _, file in camera.files]
    name = f"data/{digest((camera, stamps, duration))}.mp4"
    if not (folder / name).exists():
        _encode(_pictures(camera, width, height, duration), folder / name, width, height)
    parts = [
        {"offset": offset, "width": info.width, "height": info.height}
        for (offset, _), info in zip(camera.files, infos, strict=True)
    ]
    return {"file": name, "width": width, "height": height, "spouses": camera.spouses, "parts": parts}


def digest(value: object) -> str:
    """A file name that stands for a value, and holds nothing that a user wrote."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _pictures(camera: Camera, width: int, height: int, end: float) -> Iterator[tuple[float, av.VideoFrame]]:
    """The session's pictures from 0 to `end`, at their true times."""

    def blanks(start: float, stop: float) -> Iterator[tuple[float, av.VideoFrame]]:
        for time in np.arange(start, stop, _BLANK_STEP):
            yield time, av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), format="rgb24")

    last = -np.inf
    for offset, file in camera.files:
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


def _encode(pictures: Iterator[tuple[float, av.VideoFrame]], target: Path, width: int, height: int) -> None:
    partial = target.with_suffix(".part")
    with av.open(f"file:{partial.absolute()}", "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=MAX_FPS, options=_X264)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.time_base = stream.codec_context.time_base = _TICK
        for time, picture in pictures:
            picture.pts, picture.time_base = round(time / _TICK), _TICK
            picture.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    partial.replace(target)
