"""A camera's pictures as one H.264 track on the session's clock, black where no file has any."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from hmstore.tracking import video

MAX_FPS = 30

_TICK = Fraction(1, 1000)
# Time between the black frames that stand where no file covers the session.
_BLANK_STEP = 0.25
# The cheapest preset, with a key frame often enough that seeking is immediate.
_X264 = {"preset": "ultrafast", "crf": "28", "g": "60"}

_Files = Sequence[tuple[float, str]]
_Pictures = Iterator[tuple[float, av.VideoFrame]]


def packets(
    container: OutputContainer,
    files: _Files,
    size: tuple[int, int],
    span: tuple[float, float],
    *,
    cores: int,
) -> Iterator[av.Packet[Any]]:
    """Add a video track to a container, and give its packets for a span of the session's seconds."""
    stream = container.add_stream("libx264", rate=MAX_FPS, options=_X264)
    (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
    stream.thread_type, stream.thread_count = "FRAME", cores
    stream.time_base = stream.codec_context.time_base = _TICK
    # A clip's first picture lasts from 0, so that the clip's time is the session's too.
    start, end = max(span[0] - 2 * _BLANK_STEP, 0), span[1]

    def encoded() -> Iterator[av.Packet[Any]]:
        for n, (time, picture) in enumerate(_pictures(_frames(files, start, end, cores), size, start, end)):
            picture.pts, picture.time_base = round(time / _TICK) if n else 0, _TICK
            picture.pict_type = av.video.frame.PictureType.NONE
            yield from stream.encode(picture)
        yield from stream.encode()

    return encoded()


def _frames(files: _Files, start: float, end: float, cores: int) -> Iterator[tuple[float, video.Frame]]:
    for offset, file in files:
        with contextlib.closing(video.frames_from(Path(file), start - offset, cores=cores)) as frames:
            for frame in frames:
                if offset + frame.time > end:
                    break
                if offset + frame.time >= start:
                    yield offset + frame.time, frame


def _pictures(
    frames: Iterator[tuple[float, video.Frame]], size: tuple[int, int], start: float, end: float
) -> _Pictures:
    def blanks(first: float, stop: float) -> _Pictures:
        for time in np.arange(max(first, start), stop, _BLANK_STEP):
            yield time, av.VideoFrame.from_ndarray(np.zeros((*size[::-1], 3), np.uint8), format="rgb24")

    last = -np.inf
    for time, frame in frames:
        if time - last >= 0.7 / MAX_FPS:
            yield from blanks(last + 2 * _BLANK_STEP, time - 0.01)
            yield time, frame.yuv(*size)
            last = time
    yield from blanks(last + _BLANK_STEP, end + 2 * _BLANK_STEP)
