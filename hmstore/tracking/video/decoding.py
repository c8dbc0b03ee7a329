"""Read a video file's pictures, with their true timestamps."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from hmstore import parallel
from hmstore.errors import InputError
from hmstore.tracking.video.picture import Display, Frame

MAX_HOURS = 12
MAX_PIXELS = 8192 * 4352

# Only containers that hold their own pictures: FFmpeg would follow a playlist to other files or hosts.
_SAFE = {
    "format_whitelist": "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mpegvideo,mxf,ogg,yuv4mpegpipe",
    "protocol_whitelist": "file",
}
_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
#: The frame rate is that of so many packets. Their order may differ from the pictures' by so many.
_PROBED, _REORDERED = 600, 16
#: A step of so many usual ones is a gap.
_GAP_STEPS = 3.5
#: A file is truncated if it has under this share of its bytes, or ends so many seconds early.
_WHOLE, _EARLY = 0.96, 0.5
#: It is damaged if over this share, and over so many, of its frames are lost.
_LOST_SHARE, _LOST_FRAMES = 0.05, 15
#: Pictures with so many pixels in all are decoded in a row.
_PIXELS_AHEAD = 10_000_000
_COPY_AGAIN = "Copy it again from the original."
_shows_progress = ContextVar("shows_progress", default=False)


class NoFaceError(InputError):
    """A video is sound, but a tracker found nobody in it."""


@dataclass(frozen=True)
class VideoInfo:
    """The mean frame rate at the start, the length in seconds, and the size in pixels as displayed."""

    fps: float
    duration: float
    width: int
    height: int


def probe(path: str | os.PathLike[str]) -> VideoInfo:
    """Describe a video, decoding only its first picture."""
    with contextlib.closing(frames(path)) as pictures:
        display = next(pictures).display
    with _opened(Path(path)) as (container, stream):
        duration = _declared_duration(container, stream)
        stamps = (p.dts if p.pts is None else p.pts for p in container.demux(stream) if p.size)
        known = (stamp for stamp in stamps if stamp is not None)
        time = np.unique(list(itertools.islice(known, _PROBED if duration else None))) * float(
            stream.time_base or 0
        )
    if len(time) < 2:
        raise InputError(f'"{Path(path).name}" holds a single picture, so it shows no movement.')
    # Pictures are stored out of order, so the last few that were read have holes between them.
    steps = np.diff(time[:-_REORDERED] if len(time) == _PROBED else time)
    fps = 1 / float(steps[steps < _GAP_STEPS * np.median(steps)].mean())
    return VideoInfo(fps, duration or float(time[-1] - time[0]) + 1 / fps, display.width, display.height)


def rough_duration(path: Path) -> float:
    """The seconds that a video lasts, by its header or FFmpeg's guess, or 0. No picture is decoded."""
    with _opened(path) as (container, _):
        return (container.duration or 0) / av.time_base


def frames(path: str | os.PathLike[str]) -> Generator[Frame]:
    """A video's frames in order, without those that are damaged.

    A file that is cut short raises an InputError once that shows.
    """
    path = Path(path)
    with _opened(path) as (container, stream):
        display, pictures = None, _decoded(path, container, stream)
        if _shows_progress.get():
            total = round(_declared_duration(container, stream) * (stream.average_rate or 0)) or None
            pictures = iter(
                parallel.progress_bar(path.name, iterable=pictures, total=total, unit="frame", delay=5)
            )
        for time, picture in _timed(pictures, container, stream):
            _check_length(path, time)
            display = display or Display.of(picture, float(stream.sample_aspect_ratio or 1))
            yield Frame(picture, time, display)
    if display is None:
        raise InputError(f'"{path.name}" holds no picture that can be decoded. {_COPY_AGAIN}')


def read_ahead(frames: Iterator[Frame], *, threaded: bool = False) -> Generator[Frame]:
    """The same frames, decoded in batches, on a thread of their own if asked. Close this before `frames`.

    On one core, a decoder and a tracker that take turns at every frame drive each other out of the caches.
    """
    if not threaded:
        while several := _several(frames):
            yield from several
        return
    with ThreadPoolExecutor(1) as decoder:
        in_context = functools.partial(decoder.submit, copy_context().run)
        coming = in_context(_several, frames)
        while several := coming.result():
            coming = in_context(_several, frames)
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


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    if not path.is_file():
        raise InputError(f'"{path.name}" does not exist in "{path.parent}". Check the name.')
    if not path.stat().st_size:
        raise InputError(f'"{path.name}" is empty. {_COPY_AGAIN}')
    try:
        with av.open(
            f"file:{path.absolute()}", container_options=_SAFE, metadata_errors="replace"
        ) as container:
            yield container, _video_stream(path, container)
    except PermissionError as error:
        raise InputError(f'"{path.name}" may not be read. Check its permissions.') from error
    except av.FFmpegError as error:
        raise InputError(
            f'"{path.name}" is not a video, or is truncated or damaged. {_COPY_AGAIN}'
        ) from error


def _video_stream(path: Path, container: InputContainer) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if s.codec_context and not s.disposition & cover]
    if not streams:
        raise InputError(f'"{path.name}" holds no video that can be decoded. Convert it to H.264 in MP4.')
    stream = max(streams, key=lambda s: s.width * s.height)
    if stream.width * stream.height > MAX_PIXELS:
        raise InputError(f'"{path.name}" is {stream.width}x{stream.height}; the limit is 8K. Scale it down.')
    _check_length(path, _declared_duration(container, stream))
    if container.format.name == "asf":
        _check_asf_size(path)
    # Sessions run side by side, a core each.
    stream.codec_context.thread_count = 1
    return stream


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(f'"{path.name}" lasts over {MAX_HOURS} hours, the limit. Cut it into sessions.')


def _declared_duration(container: InputContainer, stream: av.VideoStream) -> float:
    """The length that the file's header promises, or 0."""
    kind, tick = container.format.name, float(stream.time_base or 0)
    if kind.startswith("mpeg"):  # These have no header, and FFmpeg guesses.
        return 0
    if kind == "avi":  # If it is truncated, FFmpeg shortens the duration to fit but leaves the count.
        return stream.frames * tick
    length = (stream.duration or 0) * tick or (container.duration or 0) / av.time_base
    # Other headers give the time of the end, which is more than the length if the start is not 0.
    return length if kind.startswith("mov") else max(0, length - _start(stream))


def _start(stream: av.VideoStream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _check_asf_size(path: Path) -> None:
    """FFmpeg drops the duration of a WMV file that is shorter than its header says, which hides the loss."""
    with path.open("rb") as file:
        properties = file.read(2**16).partition(_ASF_FILE_PROPERTIES)[2]
    size, is_live = int.from_bytes(properties[24:32], "little"), int.from_bytes(properties[72:73]) & 1
    if not is_live and (share := path.stat().st_size / max(size, 1)) < _WHOLE:
        raise InputError(f'"{path.name}" is truncated: only {share:.0%} of it is there. {_COPY_AGAIN}')


def _decoded(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """The sound pictures. Those from any damage to the next key frame build on it, and are left out."""
    packets = lost = 0
    sound = True
    for packet in _packets(path, container, stream):
        packets += 1
        try:
            pictures = stream.decode(packet)
        except av.InvalidDataError:
            pictures, sound, lost = [], False, lost + 1
        for picture in pictures:
            sound = (sound or picture.key_frame) and not picture.is_corrupt
            if sound:
                yield picture
            else:
                lost += 1
    if lost > max(_LOST_SHARE * packets, _LOST_FRAMES):
        raise InputError(
            f'"{path.name}" is damaged: {lost} of {packets} frames are unreadable. {_COPY_AGAIN}'
        )


def _packets(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet[Any]]:
    """The video's packets, and an error if the file ends before its header says."""
    # Some headers give only the length of the whole, in which sound may outlast the picture.
    last: dict[int, av.Packet[Any]] = {}
    for packet in container.demux():
        if packet.dts is not None or packet.pts is not None:
            last[packet.stream_index] = packet
        if packet.stream is stream:
            yield packet
    ends = (((p.pts or p.dts or 0) + (p.duration or 0)) * p.time_base for p in last.values())
    end = max(ends, default=0) - _start(stream)
    promised = _declared_duration(container, stream)
    if promised and end < promised - _EARLY:
        raise InputError(
            f'"{path.name}" is truncated: it ends after {end:.1f} of {promised:.1f} s. {_COPY_AGAIN}'
        )


def _timed(
    pictures: Iterator[av.VideoFrame], container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each picture with its seconds since the first, strictly rising."""
    tick, period = float(stream.time_base or 0), 1 / float(stream.guessed_rate or 30)
    # These keep no presentation times; their pictures leave the decoder at the pace of the decoding times.
    by_decoding = container.format.name in ("avi", "asf")
    origin, last = None, -period
    for picture in pictures:
        stamp = picture.dts if by_decoding else picture.pts
        time = last + period
        if stamp is not None:
            # A clock that starts again marks the joint between two recordings.
            if origin is None or stamp * tick - origin < last - 1:
                origin = stamp * tick - time
            time = stamp * tick - origin
            # Undo the rounding of containers that count in milliseconds: 3% of a frame at 30 fps.
            even = round(time / period) * period
            time = even if abs(even - time) < min(tick, 0.001) else time
        if time > last:
            last = time
            yield time, picture
