"""The names that reviewers have given to motion types."""

import pandas as pd

from hmstore.ops import Codebook
from hmstore.privacy import holds_path
from hmstore.store import Store

COLUMN = "name"


def given(store: Store) -> dict[str, str]:
    """By the key of a type's centroid, so that no other codebook's type of that number gets the name.

    A name that holds a file path is left out, since a report prints these.
    """
    marks = store.marks().query("kind == 'name'")
    return {
        key: name for key, name in zip(marks["type"], marks["label"], strict=True) if not holds_path(name)
    }


def added(table: pd.DataFrame, codebook: Codebook | None, by_key: dict[str, str]) -> pd.DataFrame:
    """A table of a codebook's types with their `name` after `cluster`, if any of them has one."""
    if codebook is None or not by_key:
        return table
    names = codebook.type_keys().map(by_key).dropna()
    labels = list(names.index.names)
    # Rows that pool the spouses' own types are about no single one.
    if names.empty or not set(labels) <= set(table):
        return table
    own = names.reindex(pd.MultiIndex.from_frame(table[labels]), fill_value="")
    table = table.copy()
    table.insert(list(table).index("cluster") + 1, COLUMN, own.to_numpy())
    return table
