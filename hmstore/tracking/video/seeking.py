"""A video's pictures from some moment on, without decoding all that comes before."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from pathlib import Path

import av

from hmstore.tracking.video.containers import BY_DECODING, RESTART, opened
from hmstore.tracking.video.decoding import frames
from hmstore.tracking.video.picture import Frame
from hmstore.tracking.video.probing import probe, rough_duration

#: The seconds by which a seek aims early, since a file without an index may land between key frames.
_RUN_UP = 2


def frames_from(path: Path, start: float, *, cores: int = 1) -> Generator[Frame]:
    """As `frames`, but it may leave out those that are over before `start` seconds."""
    if start > _RUN_UP:
        with contextlib.closing(_after_seeking(path, start - _RUN_UP, cores)) as later:
            first = next(later, None)
            if first is not None and first.time <= start:
                yield first
                yield from later
                return
    yield from frames(path, cores=cores)


def _after_seeking(path: Path, start: float, cores: int) -> Generator[Frame]:
    """Nothing, if the file's clock cannot be gone by."""
    with contextlib.closing(frames(path)) as pictures:
        display = next(pictures).display
    with opened(path, cores=cores) as (container, stream), contextlib.suppress(av.FFmpegError):
        kind, tick = container.format.name, float(stream.time_base or 0)
        has_restarts = kind.startswith("mpeg") and abs(rough_duration(path) - probe(path).duration) > RESTART
        stamp = "dts" if kind in BY_DECODING else "pts"
        origin = getattr(next(container.decode(stream)), stamp)
        if has_restarts or origin is None:
            return
        container.seek(origin + round(start / tick), stream=stream)
        is_whole = False
        for packet in container.demux(stream):
            try:
                decoded = stream.decode(packet)
            except av.FFmpegError:
                decoded, is_whole = [], False
            for picture in decoded:
                is_whole = is_whole or picture.key_frame
                if is_whole and getattr(picture, stamp) is not None:
                    yield Frame(picture, (getattr(picture, stamp) - origin) * tick, display)
