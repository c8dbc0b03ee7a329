"""Tell a video's frame rate, length and size without decoding all of it."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tracking.video.containers import (
    BY_DECODING,
    RESTART,
    declared_duration,
    opened,
    start_of,
)
from hmstore.tracking.video.decoding import frames

#: The frame rate is that of so many packets. Their order may differ from the pictures' by so many.
_PROBED, _REORDERED = 600, 16
#: Packets stand for pictures if so many steps between the first pictures have their rate, within this share.
_SAMPLED, _SAME_RATE = 12, 0.01
#: A step of so many usual ones is a gap.
_GAP_STEPS = 3.5
#: A rate is steady if this share of the steps is the usual one, give or take that share of it.
_STEADY_SHARE, _JITTER = 0.9, 0.4


@dataclass(frozen=True)
class VideoInfo:
    """The mean frame rate at the start, the length in seconds, and the size in pixels as displayed."""

    fps: float
    duration: float
    width: int
    height: int


def probe(path: str | os.PathLike[str]) -> VideoInfo:
    """Describe a video. Only a few pictures are decoded, if its packets keep their pace."""
    with contextlib.closing(frames(path)) as pictures:
        first = next(pictures)
        times = [first.time, *(frame.time for frame in itertools.islice(pictures, _SAMPLED))]
        if len(times) < 2:
            raise InputError(f'"{Path(path).name}" holds a single picture, so it shows no movement.')
        fps, duration = _rate_and_length_of_packets(Path(path))
        # A packet may hold one field of an interlaced picture, or a picture that is never shown.
        if not math.isclose(fps, _rate(np.diff(times)), rel_tol=_SAME_RATE):
            times += [frame.time for frame in itertools.islice(pictures, _PROBED - len(times))]
            fps = _rate(np.diff(times))
    return VideoInfo(fps, duration or times[-1] + 1 / fps, first.display.width, first.display.height)


def _rate_and_length_of_packets(path: Path) -> tuple[float, float]:
    """Packets a second at the start, and the video's seconds. Either is 0 if nothing tells it."""
    with opened(path) as (container, stream):
        duration, by_decoding = declared_duration(container, stream), container.format.name in BY_DECODING
        stamps = (p.dts if by_decoding or p.pts is None else p.pts for p in container.demux(stream) if p.size)
        known = itertools.islice((s for s in stamps if s is not None), _PROBED if duration else None)
        time = np.array(list(known)) * float(stream.time_base or 0)
    recordings = [np.unique(part) for part in np.split(time, np.flatnonzero(np.diff(time) < -RESTART) + 1)]
    steps = np.concatenate([np.diff(part) for part in recordings])
    if not len(steps):
        return 0, duration
    # Pictures are stored out of order, so the last few that were read have holes between them.
    rate = _rate(steps[: _PROBED - _REORDERED] if len(time) == _PROBED else steps)
    return rate, duration or float(steps.sum()) + len(recordings) / rate


def _rate(steps: Array) -> float:
    """The mean rate outside gaps. A frame lost here and there does not lower a rate that is steady."""
    usual = np.median(steps)
    steady = np.abs(steps - usual) < _JITTER * usual
    return 1 / float(steps[steady if steady.mean() >= _STEADY_SHARE else steps < _GAP_STEPS * usual].mean())


def rough_duration(path: Path) -> float:
    """The seconds that a video lasts, by its header or FFmpeg's guess, or 0. No picture is decoded."""
    with opened(path) as (container, _):
        return (container.duration or 0) / av.time_base


def last_picture_time(path: Path) -> float:
    """The seconds from a video's first picture to its last, whether or not these can be decoded."""
    with opened(path) as (container, stream):
        stamps = (p.pts or p.dts or 0 for p in container.demux(stream) if p.size and not p.is_discard)
        return float(max(stamps, default=0) * (stream.time_base or 0)) - start_of(stream)
