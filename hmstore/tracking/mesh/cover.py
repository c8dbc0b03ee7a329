"""Which of a head's patches lie on something that has come before it."""

import math

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.kernels import compiled

# A patch shows that it is on the head by keeping, to within this share, with a move of so many face widths.
_KEEPING, _PROOF = 0.3, 0.04


class Cover:
    """Where patches were lost while the head was calm.

    Those laid there later do not count until they have moved with the head, or they would leave with a hand.
    """

    def __init__(self, count: int) -> None:
        self.patches = np.zeros(count, bool)
        self._travel = np.zeros(2)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.patches))

    def hand_on(self, old: Array, holding: Array, new: Array, laid: Array) -> None:
        """Each patch `laid` at a `new` place takes after the nearest that was covered or `holding`."""
        self._travel = np.zeros(2)
        if self.count:
            self.patches = _inherited(self.patches, old, holding, new, laid)

    def lift(self, shift: Array, width: float, slip: Array, holding: Array) -> None:
        """Clear those that have kept with a head of this width. Its step and their `slip` are in pixels."""
        self._travel += shift / width
        travel = math.hypot(*self._travel.tolist())
        if travel > _PROOF:
            _lift(self.patches, slip, holding, _KEEPING * travel * width)


@compiled
def _inherited(covered: Array, old: Array, holding: Array, new: Array, laid: Array) -> Array:
    inherited = np.zeros(len(new), np.bool_)
    for n in range(len(new)):
        if laid[n]:
            nearest = math.inf
            for k in range(len(old)):
                square = (new[n, 0] - old[k, 0]) ** 2 + (new[n, 1] - old[k, 1]) ** 2
                if square < nearest and (covered[k] or holding[k]):
                    nearest, inherited[n] = square, covered[k]
    return inherited


@compiled
def _lift(covered: Array, slip: Array, holding: Array, most: float) -> None:
    for n in range(len(covered)):
        if covered[n] and holding[n] and math.hypot(slip[n, 0], slip[n, 1]) < most:
            covered[n] = False
