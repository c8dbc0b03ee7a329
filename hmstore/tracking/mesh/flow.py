"""Follow a head from one frame to the next by the patches of skin and hair on it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hmstore.schema import Array
from hmstore.tracking import kernels
from hmstore.tracking.kernels import GOOD_MATCH, SHIFT, TURN
from hmstore.tracking.mesh.face import LANDMARKS, MOUTH, RIGID
from hmstore.tracking.mesh.patches import COUNT, MOBILE, Fit, Patches
from hmstore.tracking.recording.cadence import change_between
from hmstore.tracking.video import Pyramid

_NONE, _LIPS = np.zeros((2, COUNT))
_LIPS[MOBILE][MOUTH] = 1
# On the coarser pictures, one in so many patches will do.
_SPARSE = 3

_FEWEST_PATCHES = 6
# The trust that a patch needs to count as holding.
_TRUSTED = 0.1
# At first, the usual number is this share of the patches that match their own picture.
_FIRST_SHARE = 0.6
# Under this share of the usual patches, the face is sought more widely; under that, it is lost.
_SEARCH_BELOW, _COARSER_BELOW, _LOST_BELOW = 0.7, 0.35, 0.25
# The longest that a head is expected to keep its speed, in seconds.
_COASTING = 0.15
# A step is calm if it is expected to be under so many seconds and face widths.
_CALM_INTERVAL, _CALM_STEP = 0.05, 0.03
# How far a match may lie from a rigid motion, in face widths and as a share of the head's step: as noise,
# and before its patch no longer holds.
_SLACK, _SLACK_SHARE, _HOLD, _HOLD_SHARE = 0.002, 0.07, 0.015, 0.1
# A landmark's patch changes as it moves, so less likeness will do.
_FAIR_MATCH = 0.3
# The weight of a patch laid where one was covered: enough to be matched, and too little to count.
_ON_TRIAL = 1e-4


@dataclass
class Step:
    """A head's motion from one frame to the next, in pixels and radians."""

    shift: Array
    turn: Array
    #: The variance of `turn`.
    doubt: float
    #: The share of the usual number of patches that held.
    support: float
    #: How much the face's pixels changed.
    change: float
    #: Each landmark's own move in the picture, in face widths; NaN where its patch found no match.
    expression: Array
    #: Whether the patches had the depths of a mesh, and not of a ball.
    shaped: bool
    #: Whether they matched only on a coarser picture, which tells the shift but not the turn.
    blurred: bool


def follow(patches: Patches, before: Pyramid, after: Pyramid) -> Step | None:
    """Move the patches on to the next frame, unless the head is lost."""
    interval = after.frame.time - before.frame.time
    guess = patches.velocity * min(interval, _COASTING)
    calm = interval < _CALM_INTERVAL and math.hypot(*guess.tolist()) < _CALM_STEP * patches.width
    fit = _fit(patches, before, after, guess, calm=calm)
    if is_first := not patches.usual:
        # Otherwise any few patches that matched something would be all that there are.
        patches.usual = _FIRST_SHARE * _fit(patches, before, before, np.zeros(2), calm=True).held
    if is_first or fit.held <= _SEARCH_BELOW * patches.usual:
        fit = _second_opinion(patches, before, after, fit)
    if fit.held < _COARSER_BELOW * patches.usual:
        fit = max(fit, _coarser(patches, before, after, fit), key=lambda fit: fit.held)
    if fit.held < max(_FEWEST_PATCHES, _LOST_BELOW * patches.usual):
        patches.lose()
        return None
    patches.accept(fit, interval)
    level = patches.level
    change = change_between(before[level], after[level], patches.centre / 2**level, patches.width / 2**level)
    own = _expression(patches.points, fit.likeness, fit.stray, patches.width)
    return Step(
        fit.motion[SHIFT],
        fit.motion[TURN],
        fit.doubt,
        patches.support,
        change,
        own,
        patches.is_shaped,
        fit.blurred,
    )


def _fit(
    patches: Patches, before: Pyramid, after: Pyramid, shift: Array, *, calm: bool = False, blur: int = 0
) -> Fit:
    """Fit the motion from coarse to fine, from a guess at the shift. If calm, start less coarse."""
    motion, stray, finest = np.zeros(6), np.zeros((COUNT, 2)), patches.level + blur
    motion[SHIFT] = shift
    trust, some = _say(patches.weight, patches.trust, patches.covered)
    passes = [(2, some, _NONE), (1, some, patches.mobile * _LIPS), (0, trust, patches.mobile)]
    for up, rigid, mobile in passes[1:] if calm else passes:
        level, moved = finest + up, math.hypot(*motion[SHIFT].tolist())
        # Skin is not rigid, and the depth is not exact: the more the head moves, the more that shows.
        slack = (_SLACK * patches.width + _SLACK_SHARE * moved) * 2**up
        pictures = before[level], after[level], 2.0**level
        points, likeness, agreement, variance = kernels.refine(
            *pictures, patches.points, patches.centre, rigid, mobile, slack, motion, stray, kernels.HEAD_PRIOR
        )
    held = _held(trust, patches.covered, likeness, stray, _HOLD * patches.width + _HOLD_SHARE * moved)
    return Fit(motion, points, (variance[0] + variance[1]) / 2, likeness, agreement, stray, held, blur > 0)


def _second_opinion(patches: Patches, before: Pyramid, after: Pyramid, fit: Fit) -> Fit:
    """If the whole face looks most alike somewhere else, the better of this fit and one from there."""
    level = patches.level + 2
    shift = _search(patches, before, after, level)
    if math.dist(shift, fit.motion[SHIFT]) <= 2**level:
        return fit
    return max(fit, _fit(patches, before, after, shift), key=lambda fit: fit.held)


def _coarser(patches: Patches, before: Pyramid, after: Pyramid, fit: Fit) -> Fit:
    """Blur and noise leave nothing to match on the finest picture."""
    shifts = fit.motion[SHIFT], _search(patches, before, after, patches.level + 2)
    return max((_fit(patches, before, after, shift, blur=1) for shift in shifts), key=lambda fit: fit.held)


def _search(patches: Patches, before: Pyramid, after: Pyramid, level: int) -> Array:
    """The shift, of up to a face width, at which the whole face looks most alike."""
    side, centre = max(round(patches.width / 2**level), 8), tuple(patches.centre / 2**level)
    face = cv2.getRectSubPix(before[level], (side, side), centre)
    around = cv2.getRectSubPix(after[level], (3 * side, 3 * side), centre)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(around, face, cv2.TM_CCOEFF_NORMED))[3]
    return np.array([(x - side) * 2.0**level, (y - side) * 2.0**level])


@kernels.compiled
def _say(weight: Array, trust: Array, covered: Array) -> tuple[Array, Array]:
    """How much each patch counts in a fit: on the finest picture, and on the coarser ones."""
    fine, coarse = np.zeros(len(weight)), np.zeros(len(weight))
    for n in range(len(weight)):
        fine[n] = weight[n] * (_ON_TRIAL if covered[n] else trust[n])
        if n % _SPARSE == 0:
            coarse[n] = fine[n]
    return fine, coarse


@kernels.compiled
def _held(say: Array, covered: Array, likeness: Array, stray: Array, reach: float) -> int:
    """How many patches match well within `reach` of their place. Covered ones count beside enough others."""
    trusted = on_trial = 0
    for n in range(len(say)):
        if likeness[n] > GOOD_MATCH and stray[n, 0] ** 2 + stray[n, 1] ** 2 < reach**2:
            trusted += say[n] > _TRUSTED
            on_trial += covered[n] and say[n] > 0
    return trusted + on_trial if trusted >= _FEWEST_PATCHES else trusted


@kernels.compiled
def _expression(points: Array, likeness: Array, stray: Array, width: float) -> Array:
    """Move the landmarks' patches to their matches, and give those moves as a `Step` has them."""
    moves = np.empty((len(LANDMARKS), 2))
    for landmark in range(len(LANDMARKS)):
        n = len(RIGID) + landmark
        for axis in range(2):
            points[n, axis] += stray[n, axis]
            moves[landmark, axis] = stray[n, axis] / width if likeness[n] > _FAIR_MATCH else np.nan
    return moves
