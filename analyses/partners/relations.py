"""How synchrony goes with what else is known about the sessions."""

import pandas as pd

from hmstore import schema
from hmstore.analyses.confounds import source_confounds
from hmstore.analyses.stats.clustered import association
from hmstore.analyses.stats.means import holm
from hmstore.store import Store

MEASURES = ["synchrony", "excess"]


def relate(store: Store, sessions: pd.DataFrame, group: str) -> tuple[pd.DataFrame, list[str]]:
    """A test of each measure against each session column and each person's mean score, and notes on them."""
    tables, notes, untested = [], [], []
    measures = sessions.set_index("session")
    outcomes = _outcomes(store, group) if measures["group"].nunique() > 1 else {}
    for name, outcome in outcomes.items():
        outcome = outcome.reindex(measures.index)
        outcome = outcome.where(outcome != "").rename(name)
        if outcome.nunique() < 2:
            continue
        long = measures.assign(outcome=outcome).melt(["pair", "group", "outcome"], MEASURES, "measure")
        table = association(long, "value", variable="outcome", by=["measure", "pair"]).dropna(subset="p")
        if len(table):
            tables.append(table.assign(variable=name))
            notes += source_confounds(store, outcome[~outcome.index.duplicated()])
        else:
            untested.append(name)
    if untested:
        notes.append(f"Too few groups share the values of {', '.join(untested)} to relate them to synchrony.")
    if not tables:
        return pd.DataFrame(columns=["measure", "variable", "pair", "p", "p_holm"]), notes
    table = pd.concat(tables, ignore_index=True)
    table.insert(1, "variable", table.pop("variable"))
    table["p_holm"] = table.groupby("measure")["p"].transform(holm)
    return table.sort_values("measure", ascending=False, kind="stable", ignore_index=True), notes


def _outcomes(store: Store, group: str) -> dict[str, pd.Series]:
    columns = store.table().drop(columns=[*schema.VARIABLES, group], errors="ignore")
    outcomes = {str(name): column for name, column in columns.items()}
    if "scores" in store:
        scores = store["scores"].to_series().groupby(["spouse", "code", "session"]).mean()
        for (spouse, code), own in scores.groupby(["spouse", "code"]):
            outcomes[f"{code} ({spouse})"] = own.droplevel(["spouse", "code"])
    return outcomes
