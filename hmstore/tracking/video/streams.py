"""MPEG streams, such as a camcorder's MTS files, which have no header to say how long they should be."""

from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

from hmstore.tracking.video.containers import opened, start_of

#: A whole transport stream is a multiple of so many bytes: a plain packet, one with a check sum, or the
#: aligned unit of 32 packets with timestamps in which camcorders write.
_UNITS = (188, 204, 32 * 192)
#: So many seconds at the end are decoded.
_TAIL = 2


@dataclass(frozen=True)
class Stream:
    """The seconds on the stream's own clock at its first picture, and whether it breaks off."""

    start: float
    is_cut: bool


def stream_of(path: Path) -> Stream | None:
    """None for any other kind of video."""
    with opened(path) as (container, stream):
        kind, size = container.format.name, path.stat().st_size
        if kind not in ("mpeg", "mpegts"):
            return None
        is_ragged = kind == "mpegts" and all(size % unit for unit in _UNITS)
        return Stream(start_of(stream), is_ragged or _ends_damaged(container, stream))


def _ends_damaged(container: InputContainer, stream: av.VideoStream) -> bool:
    """Whether the last picture in the file is incomplete."""
    length = (container.duration or 0) - _TAIL * av.time_base
    if length > 0:
        container.seek((container.start_time or 0) + length)
    last = None
    damaged: set[int | None] = set()
    for packet in container.demux(stream):
        last = packet.pts if packet.size else last
        try:
            damaged.update(picture.pts for picture in stream.decode(packet) if picture.is_corrupt)
        except av.FFmpegError:
            damaged.add(packet.pts)
    return last in damaged
