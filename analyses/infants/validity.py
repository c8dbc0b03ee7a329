"""Concurrent validity: how well two trackers agree on the same recordings."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, schema
from hmstore.analyses.cohort import groups
from hmstore.analyses.sources import superseded_notes
from hmstore.analyses.stats.means import t_test
from hmstore.analyses.stats.tidy import Row
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store import Store

#: A person's recording counts if both trackers have this many of its frames.
MIN_FRAMES = 30


@public
def concurrent_validity(
    store: Store,
    other: Store,
    name: str = "pose",
    *,
    group: str = "group",
    protocol: str = "default",
    workers: int | None = None,
) -> pd.DataFrame:
    """Per angle, the correlation of two stores' `name` within each recording, over the frames that both have.

    Sessions and people are matched by name, and `other` is resampled to the clock of `store`. `r` is the mean
    over groups, by Fisher's z. `slope` is that of `store` on `other`, and `error` the RMS of their difference
    once each is centred, since trackers differ in what they call straight ahead. `pose` is compared as
    its `displacement` over those frames, or under `protocol="paper"` as Euler angles. A store whose
    sessions come from different versions of its tracker gets a warning.
    """
    table, own, theirs = validity(store, other, name, group=group, protocol=protocol)
    for note in [*own, *theirs]:
        warnings.warn(note, stacklevel=3)
    return table


def validity(
    store: Store, other: Store, name: str, *, group: str, protocol: str
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The table of `concurrent_validity`, and the notes on each store."""
    ops.check_protocol(protocol)
    dims = schema.channels(store[name])
    if len(dims) != 1 or schema.channels(other[name]) != dims:
        raise InputError(
            f"`{name}` must have one and the same dimension beside `frame` in both stores, as pose has."
        )
    sessions = pd.Index(store.sessions).intersection(other.sessions).tolist()
    spouses = pd.Index(store.spouses).intersection(other.spouses).tolist()
    rows = []
    if sessions and spouses:
        shared = store.select(session=sessions, spouse=spouses)
        rows = [row for own in shared.map(_agreement, name, other=other, protocol=protocol) for row in own]
    if not rows:
        raise NotEnoughDataError(
            f"No person has `{name}` in {MIN_FRAMES} of the same frames in both stores. Ingest the same "
            "recordings into both, under the same names for sessions and people."
        )
    table = pd.DataFrame(rows)
    table["group"] = table["session"].map(groups(shared, group))
    summaries = [{dims[0]: label} | _summary(part) for label, part in table.groupby("label", sort=False)]
    used = list(table["session"].unique())
    own, theirs = (
        each.select(session=used).version_notes() + superseded_notes(each, [name]) for each in (store, other)
    )
    return pd.DataFrame(summaries), own, [f"{note} (This is of the second store.)" for note in theirs]


def _agreement(first: xr.DataArray, *, other: Store, protocol: str) -> list[Row]:
    session, rows = first["session"].item(), []
    second = other.select(session=session)[str(first.name)].load()
    if min(first.sizes["frame"], second.sizes["frame"]) < 2:
        return []
    channel = first.dims[-1]
    second = second.reindex({dim: first[dim].values for dim in ("spouse", channel)})
    second = ops.resample(second, fps=1 / first["time"].values[1])
    frames = min(first.sizes["frame"], second.sizes["frame"])
    values = np.stack([first.values[0, :, :frames], second.values[0, :, :frames]])
    # Both trackers' mean orientations must be those of the same frames.
    values = np.where(np.isnan(values).any(axis=0), np.nan, values)
    both_trackers = xr.DataArray(
        values, {channel: first[channel].values}, ["tracker", *first.dims[1:]], first.name, first.attrs
    )
    for person in ops.as_series(both_trackers, protocol=protocol).values.transpose(1, 3, 0, 2):
        for label, pair in zip(first[channel].values.tolist(), person, strict=True):
            pair = pair[:, np.isfinite(pair).all(axis=0)]
            if pair.shape[1] >= MIN_FRAMES and np.ptp(pair, axis=1).all():
                (own, both), (_, theirs) = np.cov(pair)
                row = {"session": session, "label": label, "r": both / np.sqrt(own * theirs)}
                rows.append(row | {"slope": both / theirs, "error": np.std(pair[0] - pair[1])})
    return rows


def _summary(part: pd.DataFrame) -> Row:
    z = np.arctanh(part["r"].clip(-1 + 1e-12, 1 - 1e-12))
    means = part[["slope", "error"]].assign(z=z).groupby(part["group"]).mean()
    test = t_test(means["z"])
    r, low, high = np.tanh([test["mean"], test["ci_low"], test["ci_high"]])
    row = {"recordings": len(part), "groups": len(means), "r": r, "ci_low": low, "ci_high": high}
    return row | {"lowest_r": part["r"].min(), "slope": means["slope"].mean(), "error": means["error"].mean()}
