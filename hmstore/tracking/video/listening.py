"""A video file's sound, on the clock of its pictures."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from hmstore.schema import Array
from hmstore.tracking.video.containers import RESTART, opened
from hmstore.tracking.video.decoding import first_stamp


def has_sound(path: Path) -> bool:
    with opened(path) as (container, _):
        return _sound_stream(container) is not None


def sound(path: Path, rate: int) -> Iterator[tuple[float, Array]]:
    """Pieces of mono sound at a rate, each with its seconds since the first picture. Damage is left out."""
    origin, end, shape = first_stamp(path), -np.inf, None
    with opened(path) as (container, _):
        for piece in _decoded(container):
            if shape != (shape := (piece.format.name, piece.layout.name, piece.sample_rate)):
                resampler = av.AudioResampler("fltp", "mono", rate)
            time = max(end, 0) if piece.time is None else piece.time - origin
            if time < end - RESTART:
                origin, time = origin + time - end, end
            end, piece.pts = time + piece.samples / piece.sample_rate, None
            for resampled in resampler.resample(piece):
                yield time, np.nan_to_num(resampled.to_ndarray()[0])


def _sound_stream(container: InputContainer) -> av.AudioStream | None:
    return next((s for s in container.streams.audio if s.codec_context and s.sample_rate), None)


def _decoded(container: InputContainer) -> Iterator[av.AudioFrame]:
    if stream := _sound_stream(container):
        for packet in container.demux(stream):
            with contextlib.suppress(av.FFmpegError):
                yield from stream.decode(packet)
