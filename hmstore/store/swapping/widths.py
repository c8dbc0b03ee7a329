"""The face width that a tracker would have found for a person in one file, had it known their frames."""

import numpy as np

from hmstore import schema
from hmstore.schema import Array
from hmstore.store.swapping.portions import Portion
from hmstore.store.swapping.tracks import Tracks

#: An unknown tracker's width is taken to lie this near to its boxes' median, in quantiles.
_NEAR_MEDIAN = 0.05


def of_person(tracks: Tracks, own: list[Portion]) -> float:
    """The median of the tracker's sightings where those are on record, and else of the boxes."""
    sighted = [
        width
        for portion in own
        for frame, width, count in portion.shot.sightings
        if frame in portion.frames
        for _ in range(count)
    ]
    if sighted:
        return float(np.median(sighted))
    return float(np.median(np.concatenate([_sizes(tracks, [p]) * _bias(tracks, p, own) for p in own])))


def unit(tracks: Tracks, portion: Portion) -> float:
    """The face width in which a portion's `motion` is stored."""
    if portion.shot.width:
        return portion.shot.width
    shots = tracks.portions_of(portion.shot.spouse, as_tracked=True)
    if not tracks.has_boxes or (len(shots) == 1 and tracks.widths[portion.track] > 0):
        return float(tracks.widths[portion.track])
    return float(np.median(_sizes(tracks, [_whole(tracks, portion)])))


def _bias(tracks: Tracks, portion: Portion, own: list[Portion]) -> float:
    """An unknown tracker's widths over those that its boxes show.

    The less of a track is another's, the less doubt there is, so a short swap leaves its width as it was.
    """
    if portion.shot.width:
        return 1.0
    stored, sizes = unit(tracks, portion), _sizes(tracks, [_whole(tracks, portion)])
    foreign = 1 - tracks.count(p for p in own if p.shot == portion.shot) / len(sizes)
    reach = min(foreign, _NEAR_MEDIAN)
    return float(stored / np.clip(stored, *np.quantile(sizes, [0.5 - reach, 0.5 + reach])))


def _sizes(tracks: Tracks, own: list[Portion]) -> Array:
    box = tracks.seen(tracks.box, own)
    return np.asarray((box[:, 2] - box[:, 0]) / schema.BOX_SIDE)


def _whole(tracks: Tracks, portion: Portion) -> Portion:
    """All of the shot that a portion lies in."""
    shots = tracks.portions_of(portion.shot.spouse, as_tracked=True)
    return next(whole for whole in shots if whole.shot == portion.shot)
