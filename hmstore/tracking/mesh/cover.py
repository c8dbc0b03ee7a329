"""Which of a head's patches lie on something that has come before it."""

import math

import numpy as np

from hmstore.schema import Array

# A patch shows that it is on the head by keeping, to within this share, with a move of so many face widths.
_KEEPING, _PROOF = 0.3, 0.04


class Cover:
    """Where patches were lost while the head was calm.

    Those laid there later do not count until they have moved with the head, or they would leave with a hand.
    """

    def __init__(self, count: int) -> None:
        self.patches = np.zeros(count, bool)
        self._travel = np.zeros(2)

    def hand_on(self, old: Array, holding: Array, new: Array, laid: Array) -> None:
        """Each patch `laid` at a `new` place takes after the nearest that was covered or `holding`."""
        self._travel = np.zeros(2)
        if self.patches.any():
            telling = self.patches | holding
            distances = np.square(new[:, None, :2] - old[telling, :2]).sum(axis=2)
            self.patches = self.patches[telling][distances.argmin(axis=1)] & laid

    def lift(self, shift: Array, slip: Array, holding: Array) -> None:
        """Clear those that have kept with the head. Its step and their `slip` so far are in face widths."""
        self._travel += shift
        travel = math.hypot(*self._travel)
        if travel > _PROOF:
            self.patches &= ~(holding & (slip < _KEEPING * travel))
