"""Pass on a recording's own pictures, where a browser can play them and seek in them as they are."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer

from hmstore.tracking import video

#: A seek decodes all the pixels since the last key frame. These are two seconds of 1080p.
_PIXELS_PER_SEEK = 130e6
#: In bits a second. More would fill the temporary folder, and stall in a tunnel.
_HIGHEST_RATE = 8e6
#: The seconds by which the pictures may end before the session does.
_SHORT = 0.1


def is_playable(path: Path, duration: float) -> bool:
    """Whether a file holds plain, upright and whole H.264 for all of a session that starts with it."""
    with video.opened(path) as (container, stream):
        codec = stream.codec_context
        is_indexed = container.format.name.startswith(("mov", "matroska"))
        if not (is_indexed and codec.name == "h264" and codec.pix_fmt in ("yuv420p", "yuvj420p")):
            return False
        if 8 * path.stat().st_size > _HIGHEST_RATE * duration or not _is_shown_as_stored(path, stream):
            return False
        try:
            times, keys = _times_and_keys(container.demux(stream), stream)
        except av.FFmpegError:
            return False
        # A cut that was made without encoding starts with pictures that are not shown.
        if not (np.isfinite(times).all() and keys[0] and times.argmin() == 0):
            return False
        longest = np.diff([*np.flatnonzero(keys), len(keys)]).max()
        is_whole = times.max() - times[0] + 1 / float(stream.average_rate or 30) >= duration - _SHORT
        return bool(is_whole and longest * stream.width * stream.height <= _PIXELS_PER_SEEK)


def packets(container: OutputContainer, path: Path, duration: float) -> Iterator[av.Packet[Any]]:
    """Add a playable file's video track to a container, and give its packets up to a session's end."""
    with video.opened(path) as (_, template):
        target = container.add_stream_from_template(template, opaque=True)

    def moved() -> Iterator[av.Packet[Any]]:
        with video.opened(path) as (source, stream):
            filled = (packet for packet in source.demux(stream) if packet.size)
            first = next(filled)
            origin = first.pts or 0
            for packet in itertools.chain([first], filled):
                packet.pts, packet.dts = (packet.pts or 0) - origin, (packet.dts or 0) - origin
                if packet.dts * packet.time_base > duration:
                    return
                packet.stream = target
                yield packet

    return moved()


def _is_shown_as_stored(path: Path, stream: av.VideoStream) -> bool:
    with contextlib.closing(video.frames(path)) as frames:
        return next(frames).is_shown_as_stored


def _times_and_keys(demuxed: Iterator[av.Packet[Any]], stream: av.VideoStream) -> tuple[Any, Any]:
    """Each picture's seconds, NaN if it is not shown or out of order, and whether it is a key frame."""
    # This filter fails on a packet whose parts do not add up, at which a browser would stop.
    checker = BitStreamFilterContext("h264_mp4toannexb", stream)
    times, keys, last = [], [], -np.inf
    for packet in demuxed:
        if packet.size:
            pts, dts = packet.pts, packet.dts
            is_sound = not (packet.is_discard or packet.is_corrupt)
            is_timed = pts is not None and dts is not None and last < dts <= pts
            times.append(float((pts or 0) * packet.time_base) if is_sound and is_timed else np.nan)
            keys.append(packet.is_keyframe)
            last = dts or 0
            checker.filter(packet)
    return np.array(times), np.array(keys)
