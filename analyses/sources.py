"""What measured each session and what a review corrected, for notes and methods."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from hmstore import schema
from hmstore.store import MarkKind, Store
from hmstore.tracking import TRACKERS


def recording_facts(store: Store) -> pd.DataFrame:
    """Each person's `source`, `source_fps`, `tracker`, `tracker_version`, `fov` and `camera_moved`."""
    people = store.people()
    recorded = [
        name for name in schema.TRACK_FACTS & set(people) if schema.is_track_fact(name, store[name].attrs)
    ]
    facts = people.reindex(columns=["source", "source_fps", *recorded])
    facts = facts.reindex(columns=["source", "source_fps", "tracker_version", "fov", "camera_moved"])
    facts["tracker"] = facts["source"].astype(object).map(_tracker)
    version = facts["tracker_version"].fillna(schema.FIRST_TRACKER_VERSION)
    return facts.assign(tracker_version=version.where(facts["tracker"].notna()))


def _tracker(source: object) -> str | None:
    return next((name for name in str(source).split("+") if name in TRACKERS), None)


def session_sources(store: Store) -> pd.Series:
    """What measured each session, in words and with the version of a tracker. Unknown ones are left out."""
    facts = recording_facts(store).groupby("session").first()
    facts = facts[facts["source"].notna() & (facts["source"] != "")]
    names = [
        f"`{row.source}`" if pd.isna(row.tracker) else f"`{row.tracker}` version {row.tracker_version:g}"
        for row in facts.itertuples()
    ]
    return pd.Series(names, facts.index, object)


def superseded_notes(store: Store, variables: Sequence[str]) -> list[str]:
    """A note for each of these stored variables that would be made differently today."""
    made = store.provenance()
    used = made[made["variable"].isin(variables) & (made["superseded"] != "")]
    return [
        f"The stored `{row.variable}` is superseded: it was {row.superseded}." for row in used.itertuples()
    ]


def corrections(store: Store, names: Iterable[str]) -> list[str]:
    """For methods: what a review has changed in events such as "nod", "lab.nod" or all of "gestures"."""
    said = store.verdicts()
    held = store.detected | {"events": list(said["label"])}
    return _corrected(said, [own for name in set(names) for own in held.get(name, [name])])


def selection(store: Store) -> list[str]:
    """For methods: the events that a selection is confined to, and what a review has changed in those."""
    if not store.during:
        return []
    within = " and ".join(" or ".join(f"`{name}`" for name in names) for names in store.during)
    return [f"Only the time within {within} was used.", *selection_corrections(store)]


def selection_corrections(store: Store) -> list[str]:
    """The events can be those of someone who is not selected, so everyone's verdicts count."""
    marks = store.marks()
    said = marks[marks["kind"].isin([MarkKind.EVENT, MarkKind.NO_EVENT])]
    return _corrected(said, [name for names in store.during for name in names])


def _corrected(said: pd.DataFrame, names: list[str]) -> list[str]:
    """A name is a label, perhaps with its variable and whose it is: "lab.nod by wife"."""
    parts = []
    for label, kinds in said.groupby("label")["kind"]:
        if any(re.fullmatch(rf"(.+\.)?{re.escape(str(label))}( by .+)?", name) for name in names):
            added = int((kinds == MarkKind.EVENT).sum())
            parts.append(f"of `{label}`, {added} confirmed or added and {len(kinds) - added} deleted")
    return [f"Events were corrected in review: {'; '.join(parts)}."] if parts else []
