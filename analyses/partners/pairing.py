"""Measure real dyads, and pseudo-dyads made of people who never met."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import convolve1d

from hmstore import ops
from hmstore.analyses.speed import magnitude
from hmstore.ops import MIN_OVERLAP, CrossCorrelation
from hmstore.schema import Array
from hmstore.store import Store

#: The shifts, as shares of a person's frames, that keep how they move and break when.
SHIFTS = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Measured:
    """One session's row of results, and the mean |Fisher z| at each lag of its real and pseudo-dyads."""

    row: dict[str, object]
    real: Array
    pseudo: Array


@dataclass(frozen=True)
class SynchronySettings:
    """What is correlated, and how; in seconds."""

    signal: str
    spouses: list[str]
    window: float
    step: float
    max_lag: float
    smooth: float
    protocol: str
    #: In standard deviations of the pair, or 0 to keep all values.
    outliers: float

    @property
    def pair(self) -> str:
        return pair_name(self.spouses)

    @property
    def options(self) -> dict[str, Any]:
        return {"window": self.window, "step": self.step, "max_lag": self.max_lag, "min_overlap": MIN_OVERLAP}

    def series(self, store: Store) -> xr.DataArray:
        """On (session, spouse, frame). The moving mean stops at each session's own end.

        Zeros beyond the ends make both people dip at the same moment, which reads as synchrony at lag 0.
        """
        ends = "constant" if self.protocol == "paper" else "reflect"
        signal = magnitude(store[self.signal].sel(spouse=self.spouses).load(), self.protocol)
        if self.outliers:
            signal = ops.remove_outliers(signal, threshold=self.outliers, protocol=self.protocol)
        signal = signal.transpose("session", "spouse", "frame").astype(float)
        size = 2 * int(self.smooth * store.fps / 2 + 1e-6) + 1
        for pair, length in zip(signal.values, store["n_frames"].values, strict=True):
            pair[:, :length] = convolve1d(pair[:, :length], np.full(size, 1 / size), mode=ends)
            pair[:, length:] = np.nan
        return signal

    def measure(self, task: tuple[Store, dict[str, str]]) -> list[Measured]:
        """The sessions of one set, given each one's group. Pseudo-dyads cross the groups within the set."""
        store, groups = task
        signal = self.series(store)
        plan = CrossCorrelation.of(signal, **self.options)
        sessions = zip(store.sessions, signal.values, store["n_frames"].values, strict=True)
        pairs = {session: pair[:, :length] for session, pair, length in sessions}
        strangers = {
            own: [pairs[other][1] for other in groups if groups[other] != groups[own]] for own in pairs
        }
        return [_measure(plan, session, pair, strangers[session]) for session, pair in pairs.items()]


def pair_name(spouses: Sequence[str]) -> str:
    """What the tables' column `pair` calls two roles."""
    return " and ".join(spouses)


def sets(groups: pd.Series, strata: pd.Series, partners: int) -> list[dict[str, str]]:
    """Deal each stratum's sessions into sets of about `partners` + 1, spreading each group over them."""
    dealt = []
    for _, own in groups.sort_index().sort_values(kind="stable").groupby(strata):
        count = max(1, round(len(own) / (partners + 1)))
        dealt += [own.iloc[n::count].to_dict() for n in range(count)]
    return dealt


def _measure(plan: CrossCorrelation, session: str, pair: Array, strangers: list[Array]) -> Measured:
    """`excess` compares the real dyad with the pseudo-dyads, each less its own value when shifted in time.

    Partners who merely move in the same style, or share a camera, correlate more by chance than strangers
    do. The shifted values hold that chance level and nothing else.
    """
    r = plan.correlate(pair)
    row: dict[str, object] = {"session": session, "windows": int((~np.isnan(r)).any(axis=1).sum())}
    summary = dict(zip(plan.SUMMARIES, plan.summary(r, plan.seconds), strict=True))
    aligned = np.reshape([_by_lag(plan, pair[0], other) for other in strangers], (-1, 2, len(plan.seconds)))
    if strangers:
        shifted = [_by_lag(plan, pair[0], *stranger) for stranger in zip(strangers, itertools.cycle(SHIFTS))]
        own = [_by_lag(plan, pair[0], pair[1], shift) for shift in SHIFTS]
        pseudo = _overall(aligned)
        excess = summary["overall"] - _overall(own) - (pseudo - _overall(shifted))
        summary |= {"pseudo": pseudo, "excess": excess}
    with np.errstate(invalid="ignore"):
        return Measured(row | summary, np.divide(*plan.strength(r)), np.divide(*aligned.sum(axis=0)))


def _by_lag(plan: CrossCorrelation, first: Array, second: Array, shift: float = 0.0) -> Array:
    """The sums and counts of |Fisher z|. A shift rolls the second person's values, but not their gaps."""
    length = min(len(first), len(second))
    pair = np.stack([first[:length], second[:length]])
    if shift:
        known = np.isfinite(pair[1])
        pair[1, known] = np.roll(pair[1, known], round(shift * known.sum()))
    return plan.strength(plan.correlate(pair))


def _overall(by_lag: Array | list[Array]) -> float:
    total, count = np.sum(by_lag, axis=(0, 2))
    return float(total / count) if count else np.nan
