"""How well two sets of marks agree, event by event and frame by frame."""

from collections.abc import Sequence

import numpy as np

from hmstore.ops.masks import dropout_frames, event_runs
from hmstore.schema import Array


def joined(series: Sequence[Array], fps: float) -> Array:
    """Several people's frames in a row, with gaps that no event crosses."""
    gap = np.full(dropout_frames(fps) + 1, np.nan, np.float32)
    return np.concatenate([part for own in series for part in (own, gap)])


def agreement(found: Array, coded: Array, fps: float) -> dict[str, float]:
    """Events' precision, recall and F1, and the frames' Cohen's kappa, where both are known.

    A found and a coded event match if they overlap, and each has at most one match.
    """
    known = ~np.isnan(found + coded)
    ours, theirs = (event_runs(np.where(known, marks, np.nan), fps) for marks in (found, coded))
    matches, detected, events = _matches(ours, theirs), len(ours[0]), len(theirs[0])
    said, meant = found[known] == 1, coded[known] == 1
    chance = said.mean() * meant.mean() + (1 - said.mean()) * (1 - meant.mean()) if len(said) else 1
    return {
        "precision": matches / detected if detected else np.nan,
        "recall": matches / events if events else np.nan,
        "f1": 2 * matches / (detected + events) if detected + events else np.nan,
        "kappa": float(((said == meant).mean() - chance) / (1 - chance)) if chance < 1 else np.nan,
    }


def _matches(ours: tuple[Array, Array], theirs: tuple[Array, Array]) -> int:
    """Neither side's events overlap each other, so matching them in order gives the most pairs."""
    firsts = np.searchsorted(ours[1], theirs[0], side="right").tolist()
    stops = np.searchsorted(ours[0], theirs[1]).tolist()
    count = free = 0
    for first, stop in zip(firsts, stops, strict=True):
        if max(first, free) < stop:
            count, free = count + 1, max(first, free) + 1
    return count
