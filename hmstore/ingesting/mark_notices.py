"""What ingest says of a review's swaps and ticks, once sessions have been tracked again."""

import numpy as np
import pandas as pd

from hmstore.store import MarkKind, Store


def of_new_tracks(before: Store, after: Store, sessions: list[str]) -> dict[str, list[str]]:
    """Sentences, each with the sessions that belong in its `{}`."""
    if not sessions:
        return {}
    old, new = before.marks(), after.marks()
    was, now = _swapped_seconds(old, before), _swapped_seconds(new, after)
    swapped = [name for name in sessions if name in was]
    shorter = [name for name in swapped if name in now and now[name] < was[name] - 1 / after.fps]
    ended = _having(old, MarkKind.REVIEWED) - _having(new, MarkKind.REVIEWED)
    return {
        "Lifted the swaps in {}: the new track does not have those people exchanged.": [
            name for name in swapped if name not in now
        ],
        "Shortened the swaps in {} to where the new track still has the people exchanged. Check them with "
        "`hmstore review`.": shorter,
        "Kept the swaps in {}: the new track still has the people exchanged.": [
            name for name in swapped if name in now and name not in shorter
        ],
        'The mark "reviewed" has ended in {}, since nobody has seen the new track.': [
            name for name in sessions if name in ended
        ],
    }


def _having(marks: pd.DataFrame, kind: MarkKind) -> set[str]:
    return set(marks.loc[marks["kind"] == kind, "session"])


def _swapped_seconds(marks: pd.DataFrame, store: Store) -> pd.Series:
    swaps = marks[marks["kind"] == MarkKind.SWAPPED]
    lengths = swaps["session"].map(store["n_frames"].to_series() / store.fps).astype(float)
    return (np.fmin(swaps["end"], lengths) - swaps["start"]).groupby(swaps["session"]).sum()
