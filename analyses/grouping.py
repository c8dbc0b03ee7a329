"""Which sessions belong together, and so may not be treated as independent."""

import pandas as pd

from hmstore.errors import NotEnoughDataError
from hmstore.store import Store

_FIX = (
    "Name each session's couple or family in the `group` column of sessions.csv or, if no two sessions "
    'share a person, say so with group="session" (--group session).'
)


def groups(store: Store, group: str = "group") -> pd.Series:
    """Each session's group, from the column of that name; "session" declares sessions independent."""
    table = store.table()
    if group == "session":
        return table.index.to_series(name="group")
    if group not in table:
        raise NotEnoughDataError(f"The sessions have no `{group}`. {_FIX}")
    unknown = table.index[table[group].isna() | (table[group] == "")]
    if len(unknown):
        raise NotEnoughDataError(f"{len(unknown)} sessions have no `{group}`, such as {unknown[0]}. {_FIX}")
    return table[group].astype(str).rename("group")
