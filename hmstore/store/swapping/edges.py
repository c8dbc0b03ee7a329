"""The frames that a person lacks where they change tracks, so that no step leads from one head to another."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.swapping.portions import Portion
from hmstore.store.swapping.tracks import Tracks

#: The seconds by which an edge that is set by hand may miss the moment at which the tracks were exchanged.
_MISSED_BY = 0.5
#: A box that moves so many face widths from one sighting to the next is on another head.
_LEAP = 0.5
#: Resampling spreads a leap over so many frames of the slower clock, either way.
_SPREAD = 4
#: Rates that differ by this share are one, since files round their times.
_SAME_RATE = 5e-4


class Gap(NamedTuple):
    """An edge's own frame, and any between it and a leap that it has just missed.

    Both sides of it are of one head, so an operator may bridge it.
    """

    first: int
    last: int
    #: By how many frames resampling has blended the two heads on either side: in `box`, and in the rest.
    box_spread: int
    spread: int

    def frames(self, name: str) -> range:
        spread = self.box_spread if name == schema.BOX.name else self.spread
        return range(self.first - spread, self.last + spread + 1)


def gaps(own: list[Portion], tracks: Tracks) -> list[Gap]:
    changes = [(was, now) for was, now in itertools.pairwise(own) if was.track != now.track]
    edges = {now.frames.start: (was.track, now.track) for was, now in changes}
    if not edges:
        return []
    wrong = {edge: [edge] for edge in edges}
    served = np.concatenate([tracks.box[p.track, p.frames.start : p.frames.stop] for p in own])
    for lost, found in _leaps(served):
        distance, edge = min((max(lost - edge, edge - found), edge) for edge in edges)
        if distance <= _MISSED_BY * tracks.fps:
            wrong[edge].append(lost)
    return [_gap(min(frames), max(frames), edges[edge], tracks) for edge, frames in wrong.items()]


def _gap(first: int, last: int, pair: tuple[int, int], tracks: Tracks) -> Gap:
    """A table may go straight from one head to another. Of a track from video, only the box can."""
    spread = _spread(tracks)
    if not tracks.is_filmed:
        return Gap(first, last, spread, spread)
    leaps = [leap for track in pair for leap in _leaps(tracks.box[track])]
    is_joined = any(first - spread <= lost == found <= last + spread for lost, found in leaps)
    return Gap(first, last, spread if is_joined else 0, 0)


def _leaps(box: Array) -> list[list[int]]:
    """For each, the first frame that lacks the one head and the first that has the other."""
    seen = np.flatnonzero(np.isfinite(box).all(axis=1))
    widths = (box[seen, 2] - box[seen, 0]) / schema.BOX_SIDE
    is_leap = np.abs(np.diff(box[seen], axis=0)).max(axis=1) > _LEAP * np.minimum(widths[1:], widths[:-1])
    return list(np.column_stack([seen[:-1] + 1, seen[1:]])[is_leap].tolist())


def _spread(tracks: Tracks) -> int:
    rate = tracks.source_fps
    is_resampled = rate > 0 and not math.isclose(rate, tracks.fps, rel_tol=_SAME_RATE)
    return math.ceil(_SPREAD * max(1, tracks.fps / rate)) if is_resampled else 0
