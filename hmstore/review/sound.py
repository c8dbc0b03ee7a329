"""A camera's sound as one AAC track on the session's clock, with silence where no file has any."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from hmstore.schema import Array
from hmstore.tracking import video

#: Samples a second, in one channel: enough for speech.
RATE = 22_050

_AAC = {"aac_coder": "fast", "aac_pns": "0", "aac_tns": "0", "b": "48k"}
#: Sound that is within so many samples of its place plays on, since containers round their times.
_IN_STEP = RATE // 50


def packets(
    container: OutputContainer, files: Sequence[tuple[float, str]], duration: float
) -> Iterator[av.Packet[Any]]:
    """Add a sound track to a container, and give its packets. Each file comes with its offset."""
    stream = container.add_stream("aac", rate=RATE, options=_AAC, layout="mono")

    def encoded() -> Iterator[av.Packet[Any]]:
        position = 0
        for samples in _unbroken(files, round(duration * RATE)):
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, position, Fraction(1, RATE)
            position += len(samples)
            yield from stream.encode(frame)
        yield from stream.encode()

    return encoded()


def _unbroken(files: Sequence[tuple[float, str]], length: int) -> Iterator[Array]:
    """So many samples in all. Where files overlap, the earlier one is heard, as its picture is seen."""
    position = 0
    for offset, file in files:
        for time, samples in video.sound(Path(file), RATE):
            late = round((offset + time) * RATE) - position
            if abs(late) <= _IN_STEP and position:
                late = 0
            if position + late >= length:
                break
            yield from _silence(late)
            position += max(late, 0)
            if len(heard := samples[max(-late, 0) :][: length - position]):
                yield heard
                position += len(heard)
    yield from _silence(length - position)


def _silence(length: int) -> Iterator[Array]:
    for start in range(0, length, RATE):
        yield np.zeros(min(RATE, length - start), np.float32)
