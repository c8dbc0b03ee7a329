"""Read a video file's pictures, with their true timestamps."""

from __future__ import annotations

import contextlib
import os
import statistics
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from pathlib import Path

import av
from av.container import InputContainer

from hmstore import parallel
from hmstore.errors import InputError
from hmstore.tracking.video.containers import (
    BY_DECODING,
    COPY_AGAIN,
    RESTART,
    check_length,
    declared_duration,
    opened,
    packets,
    start_of,
)
from hmstore.tracking.video.picture import Display, Frame

#: A picture that has no time of its own follows at the median of the last so many steps.
_RECENT_STEPS = 5
#: A file is damaged if over this share of its frames are lost through more than so many bad ones.
_LOST_SHARE, _BAD_FRAMES = 0.05, 15
#: Where key frames are rare, one bad frame takes many with it. That is borne up to this share.
_MOST_LOST_SHARE = 0.5
#: Pictures with so many pixels in all are decoded in a row.
_PIXELS_AHEAD = 10_000_000
_shows_progress = ContextVar("shows_progress", default=False)


class NoFaceError(InputError):
    """A video is sound, but a tracker found nobody in it."""


def frames(path: str | os.PathLike[str], *, cores: int = 1) -> Generator[Frame]:
    """A video's frames in order, without those that are damaged.

    A file that is cut short raises an InputError once that shows.
    """
    path = Path(path)
    with opened(path, cores=cores) as (container, stream):
        display, pictures = None, _decoded(path, container, stream)
        if _shows_progress.get():
            total = round(declared_duration(container, stream) * (stream.average_rate or 0)) or None
            pictures = iter(
                parallel.progress_bar(path.name, iterable=pictures, total=total, unit="frame", delay=5)
            )
        for time, picture in _timed(pictures, container, stream):
            check_length(path, time)
            display = display or Display.of(picture, float(stream.sample_aspect_ratio or 1))
            yield Frame(picture, time, display)
    if display is None:
        raise InputError(f'"{path.name}" holds no picture that can be decoded. {COPY_AGAIN}')


def first_stamp(path: Path) -> float:
    """The time on the file's own clock from which `frames` counts."""
    with opened(path) as (container, stream):
        time, picture = next(_timed(_decoded(path, container, stream), container, stream), (0, None))
        if picture is None or picture.time is None or container.format.name in BY_DECODING:
            return start_of(stream)
        return picture.time - time


def read_ahead(frames: Iterator[Frame], *, threaded: bool = False) -> Generator[Frame]:
    """The same frames, decoded in batches, on a thread of their own if asked. Close this before `frames`.

    On one core, a decoder and a tracker that take turns at every frame drive each other out of the caches.
    """
    if not threaded:
        while several := _several(frames):
            yield from several
        return
    with ThreadPoolExecutor(1) as decoder:
        context = copy_context()
        coming = decoder.submit(context.run, _several, frames)
        while several := coming.result():
            coming = decoder.submit(context.run, _several, frames)
            yield from several


def _several(frames: Iterator[Frame]) -> list[Frame]:
    several: list[Frame] = []
    pixels = 0
    while pixels < _PIXELS_AHEAD and (frame := next(frames, None)):
        several.append(frame)
        pixels += frame.pixels
    return several


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """Within the block, a video that this thread takes long over has a progress bar."""
    token = _shows_progress.set(True)
    try:
        yield
    finally:
        _shows_progress.reset(token)


def _decoded(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """The sound pictures, and None at damage. Those that build on it, up to a key frame, are left out."""
    shown = bad = spoilt = 0
    sound = True
    for packet in packets(path, container, stream):
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:  # Each decoder has its own codes for data that it cannot make sense of.
            pictures, sound, bad = [], False, bad + 1
            yield None
        for picture in pictures:
            if picture.is_corrupt:
                sound, bad = False, bad + 1
                yield None
            elif sound or picture.key_frame:
                sound, shown = True, shown + 1
                yield picture
            else:
                spoilt += 1
    lost, total = bad + spoilt, bad + spoilt + shown
    if lost > max(_BAD_FRAMES, total * (_LOST_SHARE if bad > _BAD_FRAMES else _MOST_LOST_SHARE)):
        raise InputError(f'"{path.name}" is damaged: {lost} of {total} frames are unreadable. {COPY_AGAIN}')


def _timed(
    pictures: Iterator[av.VideoFrame | None], container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each picture with its seconds since the first, strictly rising."""
    tick, period = float(stream.time_base or 0), 1 / float(stream.guessed_rate or 30)
    by_decoding = container.format.name in BY_DECODING
    origin: float | None = None
    last = -period
    # The rate that a file declares may be that of its fields, or of a clock that most frames skip.
    steps = deque([period], _RECENT_STEPS)
    for picture in pictures:
        if picture is None:
            # Pictures that are lost at the start still take their time, or all that follows would be early.
            if origin is None and stream.start_time is not None:
                origin = start_of(stream)
            continue
        stamp = picture.dts if by_decoding else picture.pts
        time = last + statistics.median(steps)
        if stamp is not None:
            if origin is None or stamp * tick - origin < last - RESTART:
                origin = stamp * tick - time
            time = stamp * tick - origin
            # Undo the rounding of containers that count in milliseconds: 3% of a frame at 30 fps.
            even = round(time / period) * period
            time = even if abs(even - time) < min(tick, 0.001) else time
        if time > last:
            steps.append(time - last)
            last = time
            yield time, picture
