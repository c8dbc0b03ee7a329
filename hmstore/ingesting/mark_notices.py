"""What ingest says of a review's swaps and ticks, once sessions have been tracked again."""

import numpy as np
import pandas as pd

from hmstore.ingesting.origin import Origin
from hmstore.store import MarkKind, Store

_WAITING = (
    "Some swaps in {} are of a person or a moment that is no longer tracked. They return if it does. Until "
    "then, whoever has that person's face is rejected there."
)
_RETURNED = (
    "Swaps have returned in {}, since their people are tracked again. Check them with `hmstore review`."
)
_LIFTED = "Lifted the swaps in {}: the new track does not have those people exchanged."
_SHORTENED = (
    "Shortened the swaps in {} to where the new track still has the people exchanged. Check them with "
    "`hmstore review`."
)
_KEPT = "Kept the swaps in {}: the new track still has the people exchanged."
_UNREVIEWED = 'The mark "reviewed" has ended in {}, since nobody has seen the new track.'


def of_new_tracks(before: Store, after: Store, sessions: list[str]) -> dict[str, list[str]]:
    """Sentences, each with the sessions that belong in its `{}`."""
    old, new = before.marks(), after.marks()
    was, now = _swapped_seconds(old, before), _swapped_seconds(new, after)
    said: dict[str, list[str]] = {}
    for name in [name for name in sessions if name in was or name in now]:
        waits_before, waits = (_waiting_swaps(store, name) for store in (before, after))
        if waits != waits_before:
            text = _WAITING if waits > waits_before else _RETURNED
        elif name not in now:
            text = _LIFTED
        else:
            text = _SHORTENED if now[name] < was.get(name, 0) - 1 / after.fps else _KEPT
        said.setdefault(text, []).append(name)
    ended = _having(old, MarkKind.REVIEWED) - _having(new, MarkKind.REVIEWED)
    return said | {_UNREVIEWED: [name for name in sessions if name in ended]}


def _having(marks: pd.DataFrame, kind: MarkKind) -> set[str]:
    return set(marks.loc[marks["kind"] == kind, "session"])


def _swapped_seconds(marks: pd.DataFrame, store: Store) -> pd.Series:
    swaps = marks[marks["kind"] == MarkKind.SWAPPED]
    lengths = swaps["session"].map(store["n_frames"].to_series() / store.fps).astype(float)
    return (np.fmin(swaps["end"], lengths) - swaps["start"]).groupby(swaps["session"]).sum()


def _waiting_swaps(store: Store, session: str) -> int:
    parked = Origin.of(store.select(session=session).origins().get(session, {})).parked
    return sum(mark.details.get("kind") == MarkKind.SWAPPED for mark in parked)
