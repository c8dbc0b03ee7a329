"""Which pairs of roles there are to analyse, and who of each pair is in."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from hmstore.analyses.cohort import Cohort
from hmstore.analyses.skipping import CannotRunError
from hmstore.errors import InputError
from hmstore.phrases import joined
from hmstore.store import Store

#: Shorter windows that are proposed fit this share of the sessions.
_FITTED = 0.75
#: Their lags and their step, as shares of the length that they must fit.
_LAG, _STEP = 0.15, 0.2


def chosen_roles(store: Store, spouses: Sequence[str] | None) -> list[str]:
    if spouses is None:
        return store.spouses
    if not 2 <= len(spouses) == len(set(spouses) & set(store.spouses)):
        raise InputError(f"`spouses` must name two or more of {store.spouses}.")
    return list(spouses)


def pair_cohorts(cohort: Cohort, roles: list[str]) -> dict[tuple[str, str], Cohort]:
    """For each pair that shares a session, its people in those sessions, and in any that they have alone."""
    everyone = cohort.everyone[cohort.everyone.index.isin(roles, level="spouse")]
    cast = pd.Series(True, everyone.index).unstack(fill_value=False).reindex(columns=roles, fill_value=False)
    alone, pairs = cast.index[cast.sum(axis=1) == 1], {}
    for pair in itertools.combinations(roles, 2):
        shared = cast.index[cast[list(pair)].all(axis=1)]
        if not len(shared):
            continue
        theirs = everyone.index.isin(pair, level="spouse")
        rows = theirs & everyone.index.isin(shared.union(alone), level="session")
        own = replace(cohort, everyone=everyone[rows]).without(alone, "no partner in the session")
        pairs[pair] = own.without(own.left_out["session"], "the partner is left out")
    if not pairs:
        raise CannotRunError(
            f"Synchrony is of two people, and no session has two of the roles ({joined(roles)}). If partners "
            "are in separate files, give their rows of recordings.csv one `session` and a `spouse` each."
        )
    return pairs


def role_notes(cohort: Cohort, roles: list[str], pairs: Sequence[tuple[str, str]]) -> list[str]:
    """A note on each role that is in no pair."""
    present, paired = cohort.everyone.index.unique("spouse"), set(itertools.chain(*pairs))
    notes = [
        f"`{role}` shares no session with another role, and was not analysed."
        for role in present
        if role in roles and role not in paired
    ]
    if others := [role for role in present if role not in roles]:
        notes.append(f"Only {joined(roles)} were analysed, as `spouses` asks, and not {joined(others)}.")
    return notes


def require_both(cohort: Cohort) -> None:
    if not cohort.sessions:
        best = cohort.everyone["coverage"].fillna(0).groupby("session").agg(["min", "size"])
        share = math.floor(10 * best["min"][best["size"] == 2].max()) / 10
        raise CannotRunError(
            f"No session has two people with `{cohort.signal}` in {cohort.min_coverage:.0%} of its frames.",
            lines=f"[analyses.dyads]\nmin_coverage = {share:g}" if share else "",
        )


def long_enough(cohort: Cohort, seconds: float) -> Cohort:
    """Without the sessions that are shorter than a window with its lags."""
    lengths = _seconds(cohort)
    return cohort.without(
        lengths.index[lengths < seconds - 1 / cohort.store.fps], f"shorter than {seconds:g} s"
    )


def too_short(cohort: Cohort, seconds: float) -> CannotRunError:
    """What to say when none of the cohort's sessions is long enough."""
    lengths = _seconds(cohort)
    length = math.floor(lengths.quantile(1 - _FITTED, interpolation="lower"))
    lag, step = max(round(_LAG * length), 1), max(round(_STEP * length), 1)
    window = length - lag - step
    return CannotRunError(
        f"Synchrony needs {seconds:g} s for a window and its lags, and the longest session of two has "
        f"{lengths.max():.1f} s. Give a shorter `window` and `max_lag`.",
        lines=f"[analyses.dyads]\nwindow = {window}\nstep = {step}\nmax_lag = {lag}" if window > 0 else "",
    )


def _seconds(cohort: Cohort) -> pd.Series:
    return cohort.store.table().loc[cohort.sessions, "n_frames"] / cohort.store.fps
