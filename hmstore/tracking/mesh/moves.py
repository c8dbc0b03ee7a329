"""Each landmark's move from frame to frame, as seen from the front, and how far to trust it."""

from __future__ import annotations

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.mesh import view
from hmstore.tracking.mesh.face import CORNERS, NEIGHBOURS

# A landmark's flow drifts by so many face widths in a second, or so many where no patch has a match.
_DRIFT, _BLIND_DRIFT = 0.004, 0.05
# It errs by a share of each move.
_MOVE_SHARE = 0.05
# Its depth is off by so many face widths, which moves it as the head turns, the same way for so many seconds.
_DEPTH_ERROR, _DEPTH_LASTS = 0.06, 0.4
# Errors grow as the skin turns from the camera, down to this cosine.
_GRAZING = 0.2
# A landmark outruns those on either side of it by at most this share. Any more is a slip of its patch.
_OUTRUN = 0.15

_BETWEEN = (NEIGHBOURS[0] != NEIGHBOURS[1]) & ~np.isin(np.arange(NEIGHBOURS.shape[1]), CORNERS)


def measure(seen: Array, rotations: Array, turns: Array, intervals: Array) -> tuple[Array, Array]:
    """The moves, (frame, landmark, 2), and their variance, from those in the picture or NaN."""
    moves, discord = _reconciled(view.frontal(seen, rotations))
    blind = np.isnan(moves[..., 0])
    moves[blind] = 0
    leak = _DEPTH_ERROR**2 * _DEPTH_LASTS * squares(turns) / intervals
    variance = discord + _MOVE_SHARE**2 * squares(moves) + leak[:, None]
    variance += (_DRIFT**2 + _BLIND_DRIFT**2 * blind) * intervals[:, None]
    return moves, variance / view.facing(rotations).clip(_GRAZING) ** 2


def _reconciled(moves: Array) -> tuple[Array, Array]:
    """Moves that keep with their neighbours', or are theirs if unknown, and the square of the difference."""
    one, other = moves[:, NEIGHBOURS[0]], moves[:, NEIGHBOURS[1]]
    low, high = np.fmin(one, other), np.fmax(one, other)
    flanked = _BETWEEN[:, None] & np.isfinite(one + other)
    moves = np.where(flanked, moves.clip(low - _OUTRUN * abs(low), high + _OUTRUN * abs(high)), moves)
    expected = (low + high) / 2
    return np.where(np.isnan(moves), expected, moves), np.fmax(squares(moves - expected), 0)


def squares(vectors: Array) -> Array:
    """The squared length in the plane of x and y."""
    return np.asarray(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)
