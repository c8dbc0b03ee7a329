"""The frames that a person lacks where they change tracks, so that no step leads from one head to another."""

import itertools
import math

import numpy as np

from hmstore import schema
from hmstore.store.swapping.portions import Portion
from hmstore.store.swapping.tracks import Tracks

#: The seconds by which an edge that is set by hand may miss the moment at which the tracks were exchanged.
_MISSED_BY = 0.5
#: A box that moves so many face widths from one sighting to the next is on another head.
_LEAP = 0.5
#: Resampling spreads a table's leap over so many frames of the slower clock, either way.
_SPREAD = 4
#: Rates that differ by this share are one, since tables round their times.
_SAME_RATE = 5e-4


def gaps(own: list[Portion], tracks: Tracks) -> list[range]:
    """At each edge its one frame, and any others that show the wrong head or a blend of both.

    Both sides of a gap are then of one head, so an operator may bridge it.
    """
    edges = [now.frames.start for was, now in itertools.pairwise(own) if was.track != now.track]
    if not edges:
        return []
    spread = _spread(tracks)
    blanked = {edge: [edge - spread, edge + spread] for edge in edges}
    for lost, found in _leaps(own, tracks):
        distance, edge = min((max(lost - edge, edge - found), edge) for edge in edges)
        if distance <= _MISSED_BY * tracks.fps:
            blanked[edge].append(lost)
    return [range(min(frames), max(frames) + 1) for frames in blanked.values()]


def _leaps(own: list[Portion], tracks: Tracks) -> list[list[int]]:
    """For each, the first frame that lacks the one head and the first that has the other."""
    box = np.concatenate([tracks.box[p.track, p.frames.start : p.frames.stop] for p in own])
    seen = np.flatnonzero(np.isfinite(box).all(axis=1))
    widths = (box[seen, 2] - box[seen, 0]) / schema.BOX_SIDE
    is_leap = np.abs(np.diff(box[seen], axis=0)).max(axis=1) > _LEAP * np.minimum(widths[1:], widths[:-1])
    return list(np.column_stack([seen[:-1] + 1, seen[1:]])[is_leap].tolist())


def _spread(tracks: Tracks) -> int:
    rate = tracks.table_fps
    is_resampled = rate > 0 and not math.isclose(rate, tracks.fps, rel_tol=_SAME_RATE)
    return math.ceil(_SPREAD * max(1, tracks.fps / rate)) if is_resampled else 0
