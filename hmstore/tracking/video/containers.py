"""Open a video file, read its packets, and hold it to what its header promises."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from hmstore.errors import InputError

MAX_HOURS = 12
MAX_PIXELS = 8192 * 4352
# Only containers that hold their own pictures: FFmpeg would follow a playlist to other files or hosts.
_SAFE = {
    "format_whitelist": "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mpegvideo,mxf,ogg,yuv4mpegpipe",
    "protocol_whitelist": "file",
}
_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
#: These keep no presentation times; their pictures leave the decoder at the pace of the decoding times.
BY_DECODING = ("avi", "asf")
#: A clock that goes back by over so many seconds marks the joint between two recordings.
RESTART = 1
#: A file is truncated if it has under this share of its bytes, or ends so many seconds early.
_WHOLE, _EARLY = 0.96, 0.5
COPY_AGAIN = "Copy it again from the original."


@contextlib.contextmanager
def opened(path: Path, *, cores: int = 1) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """A file and its video. That is decoded on one core by default, since sessions run side by side."""
    if not path.is_file():
        raise InputError(f'"{path.name}" does not exist in "{path.parent}". Check the name.')
    if not path.stat().st_size:
        raise InputError(f'"{path.name}" is empty. {COPY_AGAIN}')
    if not _may_be_read(path):
        raise InputError(f'"{path.name}" may not be read. Check its permissions.')
    try:
        with av.open(
            f"file:{path.absolute()}", container_options=_SAFE, metadata_errors="replace"
        ) as container:
            stream = _video_stream(path, container)
            stream.thread_type, stream.thread_count = "AUTO", cores
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f'"{path.name}" is not a video, or is truncated or damaged. {COPY_AGAIN}') from error


def _may_be_read(path: Path) -> bool:
    """FFmpeg cannot tell us: many of its parts return -1 for bad data, which is also "not permitted"."""
    try:
        path.open("rb").close()
    except PermissionError:
        return False
    return True


def _video_stream(path: Path, container: InputContainer) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if s.codec_context and not s.disposition & cover]
    if not streams:
        raise InputError(f'"{path.name}" holds no video that can be decoded. Convert it to H.264 in MP4.')
    stream = max(streams, key=lambda s: s.width * s.height)
    if stream.width * stream.height > MAX_PIXELS:
        raise InputError(f'"{path.name}" is {stream.width}x{stream.height}; the limit is 8K. Scale it down.')
    check_length(path, declared_duration(container, stream))
    if container.format.name == "asf":
        _check_asf_size(path)
    return stream


def check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(f'"{path.name}" lasts over {MAX_HOURS} hours, the limit. Cut it into sessions.')


def declared_duration(container: InputContainer, stream: av.VideoStream) -> float:
    """The length that the file's header promises, or 0."""
    kind, tick = container.format.name, float(stream.time_base or 0)
    if kind.startswith("mpeg"):  # These have no header, and FFmpeg guesses.
        return 0
    if kind == "avi":  # If it is truncated, FFmpeg shortens the duration to fit but leaves the count.
        return stream.frames * tick
    length = (stream.duration or 0) * tick or (container.duration or 0) / av.time_base
    # Other headers give the time of the end, which is more than the length if the start is not 0.
    return length if kind.startswith("mov") else max(0, length - start_of(stream))


def start_of(stream: av.VideoStream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _check_asf_size(path: Path) -> None:
    """FFmpeg drops the duration of a WMV file that is shorter than its header says, which hides the loss."""
    with path.open("rb") as file:
        properties = file.read(2**16).partition(_ASF_FILE_PROPERTIES)[2]
    size, is_live = int.from_bytes(properties[24:32], "little"), int.from_bytes(properties[72:73]) & 1
    if not is_live and (share := path.stat().st_size / max(size, 1)) < _WHOLE:
        raise InputError(f'"{path.name}" is truncated: only {share:.0%} of it is there. {COPY_AGAIN}')


def packets(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet[Any]]:
    """The video's packets, and an error if the file ends before its header says."""
    # Some headers give only the length of the whole, in which sound may outlast the picture.
    last: dict[int, av.Packet[Any]] = {}
    for packet in container.demux():
        if packet.dts is not None or packet.pts is not None:
            last[packet.stream_index] = packet
        if packet.stream is stream:
            yield packet
    ends = (((p.pts or p.dts or 0) + (p.duration or 0)) * p.time_base for p in last.values())
    end = max(ends, default=0) - start_of(stream)
    promised = declared_duration(container, stream)
    if promised and end < promised - _EARLY:
        raise InputError(
            f'"{path.name}" is truncated: it ends after {end:.1f} of {promised:.1f} s. {COPY_AGAIN}'
        )
