"""Cut a session with swaps into the portions that each person has of each track."""

import itertools
from typing import NamedTuple

from hmstore.store.storage import layout, swaps
from hmstore.store.storage.layout import Layout
from hmstore.store.storage.swaps import Shot


class Portion(NamedTuple):
    """Frames of a person that lie in one shot of one track."""

    frames: range
    #: The track's place among all the store's people.
    track: int
    shot: Shot


def of_person(name: str, swapped: swaps.Swaps, plan: Layout, length: int) -> list[Portion]:
    """In order, from the session's first frame to its last."""
    stretches = [(layout.frames_in(mark.start, mark.end, plan.fps, length), mark) for mark in swapped.marks]
    cuts = {edge for frames, _ in stretches for edge in (frames.start, frames.stop)}
    cuts |= {layout.first_frame_at(shot.start, plan.fps) for shot in swapped.shots}
    found: list[Portion] = []
    for start, stop in itertools.pairwise(sorted({0, length, *(cut for cut in cuts if cut < length)})):
        track = swaps.exchanged(name, [mark for frames, mark in stretches if start in frames])
        shot = _shot_at(
            start, [shot for shot in swapped.shots if shot.spouse == track] or [Shot(track)], plan.fps
        )
        first = found.pop().frames.start if found and found[-1].shot == shot else start
        found.append(Portion(range(first, stop), plan.dims["spouse"].labels.index(track), shot))
    return found


def _shot_at(frame: int, shots: list[Shot], fps: float) -> Shot:
    first, *later = sorted(shots, key=lambda shot: shot.start)
    return [first, *(shot for shot in later if layout.first_frame_at(shot.start, fps) <= frame)][-1]
