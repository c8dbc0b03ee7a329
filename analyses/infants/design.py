"""Who and what the infant analysis compares, as found in a store."""

import json
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hmstore import schema
from hmstore.analyses.cohort import Cohort, default_signal
from hmstore.analyses.skipping import CannotRunError
from hmstore.errors import UnknownNameError
from hmstore.phrases import joined
from hmstore.store import Store

#: A value of `condition`, or an event's label.
Task = str | float
#: The columns that name a measure, such as the velocity of pitch.
MEASURE = ["measure", "derivative"]
#: The signals that measure the head, the better first.
_HEAD = ("pose", "motion")
#: Among several roles, the one that has such a name is the infant.
_INFANT_ROLES = ("infant", "baby", "child", "toddler")
_UNTRACKED = "The infants need `pose` or `motion` in both tasks. Track their videos first."
_WITHOUT_POSE = "Half of the recordings or more have no pose, so the head's measures are those of `motion`."


@dataclass
class TaskDesign:
    """A recording is one task in one session. Lists of recordings follow the order of `recordings`."""

    #: The infant in the sessions that have either task, whatever their coverage.
    cohort: Cohort
    #: Who is in each task, on a view of it: the positive one, then the negative one.
    tasks: dict[Any, Cohort]
    #: session, infant, condition, valid (the share of frames tracked) and usable.
    recordings: pd.DataFrame
    #: Each infant's value of the factor between infants, if there is one to test.
    between: pd.Series | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def person(self) -> Store:
        return self.cohort.store

    @property
    def head(self) -> str:
        """`pose`, or `motion` where there is too little pose."""
        return self.cohort.signal

    @property
    def levels(self) -> list[Any]:
        return list(self.tasks)

    @property
    def angles(self) -> list[str]:
        return schema.LABELS["angle" if self.head == "pose" else "axis"]


def find_design(
    store: Store,
    levels: list[Any],
    *,
    between: str | None,
    spouse: str | None,
    group: str,
    min_coverage: float,
) -> TaskDesign:
    person = store.select(spouse=spouse or _infant(store, levels))
    views = _tasks(person.select(session=list(person.people().index.unique("session"))), levels)
    person = person.select(session=list({session for view in views.values() for session in view.sessions}))
    cohort = Cohort.of(person, _head(person), group=group, min_coverage=0)
    tasks = {
        level: Cohort.of(view, cohort.signal, group=group, min_coverage=min_coverage)
        for level, view in views.items()
    }
    design = TaskDesign(cohort, tasks, pd.concat(map(_recordings, tasks.items()), ignore_index=True))
    both = int((design.recordings.groupby("infant")["condition"].nunique() == 2).sum())
    if both < 2:
        raise CannotRunError(
            f"The tasks are compared within infants, and only {both} did both {levels[0]} and {levels[1]}. "
            f"Give an infant's sessions the same `{group}`."
        )
    if design.head == "motion":
        design.notes.append(_WITHOUT_POSE)
    roles = store.select(session=person.sessions).people().index.unique("spouse")
    if others := [role for role in roles if role not in person.spouses]:
        design.notes.append(
            f"The infant is `{person.spouses[0]}`. The movement of {joined(others)} was not analysed."
        )
    if between is not None:
        _add_factor(design, between)
    return design


def _recordings(task: tuple[Any, Cohort]) -> pd.DataFrame:
    level, cohort = task
    own = cohort.everyone.droplevel("spouse").reindex(cohort.store.sessions)
    columns = {"condition": level, "valid": own["coverage"], "usable": own["reason"] == ""}
    return cohort.groups().to_frame("infant").assign(**columns).rename_axis("session").reset_index()


def _infant(store: Store, levels: list[Any]) -> str:
    """The only person, or the only one with continuous ratings, or else the only one who is so called."""
    people = list(store.people().index.unique("spouse"))
    if len(people) > 1 and "ratings" in store:
        rated = store.coverage("ratings").any("session")
        people = [name for name in people if rated.sel(spouse=name)] or people
    if not people:
        raise CannotRunError(_UNTRACKED)
    people = [name for name in people if name.casefold() in _INFANT_ROLES] or people
    if len(people) > 1:
        options = {"positive": levels[0], "negative": levels[1], "spouse": people[0]}
        lines = [
            f"{name} = {json.dumps(value, default=str, ensure_ascii=False)}"
            for name, value in options.items()
        ]
        raise CannotRunError(
            f"The store has {joined(people)}. Name the infant with spouse=.",
            lines="\n".join(["[analyses.hammal]", *lines]),
        )
    return str(people[0])


def _tasks(person: Store, levels: list[Any]) -> dict[Any, Store]:
    conditions = person.people().get("condition", pd.Series()).dropna().unique().tolist()
    found = {"condition": [value for value in conditions if value != ""]}
    found["event"] = person.events["label"].unique().tolist()
    if all(level in found["condition"] for level in levels):
        return {level: person.select(condition=level) for level in levels}
    if all(level in found["event"] for level in levels):
        return {level: _during(person, level) for level in levels}
    raise UnknownNameError(
        f"The tasks {levels[0]!r} and {levels[1]!r} must both be values of `condition` or both be event "
        f"labels. The store's conditions are {found['condition'][:20]} and its events {found['event'][:20]}."
    )


def _during(person: Store, label: str) -> Store:
    """A task may be coded as someone else's event, as a still face is the parent's."""
    events = person.events
    owners = set(events.loc[events["label"] == label, "spouse"])
    if owners & {"", *person.spouses}:
        return person.select(event=label)
    return person.select(event=label, by=sorted(owners))


def _head(person: Store) -> str:
    if not any(name in person and person.coverage(name).any() for name in _HEAD):
        raise CannotRunError(_UNTRACKED)
    return default_signal(person, _HEAD)


def _add_factor(design: TaskDesign, name: str) -> None:
    try:
        values = design.cohort.outcome(name).droplevel("spouse")
    except UnknownNameError:
        design.notes.append(f"There is no `{name}` in the store, so the ANOVA tests the tasks alone.")
        return
    per_infant = values.groupby(design.recordings.groupby("session")["infant"].first())
    known = per_infant.first()[per_infant.nunique() == 1]
    if not 2 <= known.nunique() < min(len(known), 100):
        design.notes.append(
            f"`{name}` does not sort the infants into kinds, so the ANOVA tests the tasks alone."
        )
        return
    design.between = known
    if unknown := sorted(set(design.recordings["infant"]) - set(known.index)):
        design.notes.append(f"The ANOVA leaves out infants with no single `{name}`: {', '.join(unknown)}.")
