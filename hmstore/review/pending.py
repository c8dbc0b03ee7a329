"""Stands in for the store's marks until it has them."""

import pandas as pd

from hmstore.store import Store


def _marks(store):
    blank = dict.fromkeys(["other", "label", "type", "by", "at"], "")
    return store.exclusions.assign(kind="rejected", **blank)


if not hasattr(Store, "marks"):
    Store.marks = _marks
    Store.as_tracked = lambda store: store.select()
    Store.track_keys = lambda store: pd.Series("", store.sessions)
