"""`responses` from a store of ten-minute sessions, beside a plain pandas loop over the same store."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.stats
from harness import Row, timed

import hmstore as hm

FPS, BEFORE, AFTER, SHIFTS = 30, 2, 4, 32
#: Each person's coded events in a session, and the sessions on which a loop is timed.
JOKES, SAMPLE = 50, 8
PIECE = 41


def corpus(path: Path, sessions: int) -> hm.Store:
    store, rng = hm.create(path, fps=FPS), np.random.default_rng(0)
    for first in range(0, sessions, PIECE):
        piece = hm.catalogs.simulate_couples(min(PIECE, sessions - first), first=first)
        events = (
            piece["n_frames"].expand_dims(spouse=piece["spouse"].values, n=JOKES).to_dataframe().reset_index()
        )
        start = rng.random(len(events)) * events["n_frames"] / FPS
        store.write(
            piece, events=events[["session", "spouse"]].assign(label="joke", start=start, end=start + 1)
        )
    store.apply(hm.ops.gestures, "pose")
    return store


def signal_loop(store: hm.Store) -> object:
    """The husband's speed around the wife's jokes, less its baseline, and a t-test at each lag."""
    events, groups, courses = store.events.query("spouse == 'wife'"), store.table()["group"], []
    for session in store.sessions:
        motion = store["motion"].sel(session=session, spouse="husband").to_pandas()
        speed = np.hypot(motion["x"], motion["y"])
        for start in events.loc[events["session"] == session, "start"]:
            onset = round(start * FPS)
            window = speed.loc[onset - BEFORE * FPS : onset + AFTER * FPS]
            window.index = window.index - onset
            change = window - window.loc[:-1].mean()
            courses.append(pd.DataFrame({"group": groups[session], "lag": change.index, "change": change}))
    means = pd.concat(courses).groupby(["group", "lag"])["change"].mean().unstack()
    return scipy.stats.ttest_1samp(means, 0)


def event_loop(store: hm.Store) -> object:
    """The wait for the husband's nod after each of the wife's, at the real times and with time shifted."""
    groups, rows = store.table()["group"], []
    for session in store.sessions:
        nods = store["gestures"].sel(session=session, gesture="nod").to_pandas().T
        starts = nods.diff() == 1
        for onset in starts.index[starts["wife"]]:
            for shift in [0, *range(AFTER * FPS, AFTER * FPS + SHIFTS * FPS, FPS)]:
                window = slice(onset + shift + 1, onset + shift + AFTER * FPS)
                if nods.loc[window, "husband"].notna().all():
                    replies = starts.loc[window, "husband"]
                    wait = replies.idxmax() - onset - shift if replies.any() else np.nan
                    rows.append({"group": groups[session], "shift": shift, "wait": wait})
    return pd.DataFrame(rows).groupby(["group", "shift"])["wait"].agg(["count", "size", "median"])


def rows(scale: float) -> Iterator[Row]:
    races = [
        ("a signal", {"event": "joke", "signal": "motion"}, "a pandas loop, with no shifts", signal_loop),
        ("an event", {"event": "nod", "response": "nod"}, "a pandas loop, with as many shifts", event_loop),
    ]
    count = round(574 * scale)
    with tempfile.TemporaryDirectory() as folder:
        store = corpus(Path(folder, "s.hm"), count)
        for kind, options, peer, loop in races:
            theirs = timed(partial(loop, store.select(session=store.sessions[:SAMPLE])), repeat=3) / SAMPLE
            ours = timed(partial(hm.analyses.responses, store, by="wife", **options), repeat=3)
            yield Row(f"responses, {kind}, {count} sessions", ours, peer, theirs * count, 10)
