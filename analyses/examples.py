"""Lines for catalog.toml that would run an analysis which needs to be told what to compare."""

import json
from typing import Any

from hmstore import privacy, schema
from hmstore.analyses import cohort
from hmstore.store import Store

#: So many values are compared as they are.
_FEW = 3
#: Detected events are looked for in so many sessions.
_SAMPLE = 20


def comparison(store: Store) -> str:
    """The first column that holds labels, or else the roles. Of many values, it takes the commonest two."""
    for name, values in [*cohort.columns(store).items(), ("spouse", cohort.outcome(store, "spouse"))]:
        if pair := _commonest_two(values.groupby("session").unique().explode()):
            select = f"\nselect = {{ {_toml(name)} = {_toml(pair)} }}" if values.nunique() > _FEW else ""
            return f"[analyses.compare]\nvariable = {_toml(name)}{select}"
    return '[analyses.compare]\nvariable = "condition"  # a column of yours in sessions.csv'


def tasks(store: Store) -> str:
    """Two of the store's conditions or event labels, and the role that sounds like the infant."""
    conditions = cohort.columns(store).get("condition")
    pair = [] if conditions is None else _commonest_two(conditions)
    labels = store.events["label"]
    pair = pair or _commonest_two(labels[~labels.isin(list(privacy.private_texts(labels)))])
    remark = "  # or the other way round"
    if not pair:
        pair, remark = ["play", "still_face"], "  # a `condition` or event label of yours"
    lines = ["[analyses.hammal]", f"positive = {_toml(pair[0])}{remark}", f"negative = {_toml(pair[1])}"]
    if len(store.spouses) > 1:
        lines.append(f"spouse = {_toml(_infant(store))}  # whose movement is compared")
    return "\n".join(lines)


def response(store: Store) -> str:
    """The commonest coded event that has time before it, or else a partner's commonest gesture."""
    coded, people = store.events, store.people().index
    shared = people[people.get_level_values("session").duplicated(keep=False)]
    events = coded[(coded["start"] >= 1) & ~coded["label"].isin(list(privacy.private_texts(coded["label"])))]
    is_coded = not events.empty
    if not is_coded and schema.GESTURES.name in store.detected and len(shared):
        sample = store.select(session=list(shared.unique("session")[:_SAMPLE]))
        events = sample.without_outdated().intervals().query(f"source == '{schema.GESTURES.name}'")
    if events.empty:
        return '[analyses.responses]\nevent = "joke"  # a label of yours in events.csv'
    label, role = events.value_counts(["label", "spouse"]).index[0]
    if not is_coded and label in coded["label"].values:
        label = f"{schema.GESTURES.name}.{label}"
    lines = ["[analyses.responses]", f"event = {_toml(label)}"]
    if role in shared.unique("spouse"):
        lines.append(f"by = {_toml(role)}")
    return "\n".join(lines if is_coded else [*lines, f"response = {_toml(label)}"])


def _infant(store: Store) -> str:
    young = [role for role in store.spouses if role.casefold() in ("infant", "baby", "child", "toddler")]
    return (young or store.spouses)[-1]


def _commonest_two(values: Any) -> list[Any]:
    """Empty unless two values each occur more than once, as labels do and remarks do not."""
    counts = values.dropna().value_counts().head(2)
    return list(counts.index.tolist()) if len(counts) == 2 and counts.min() > 1 else []


def _toml(value: Any) -> str:
    # JSON's strings, numbers and lists are TOML's too.
    return json.dumps(value, ensure_ascii=False)
