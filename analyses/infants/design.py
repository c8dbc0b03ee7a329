"""Who and what the infant analysis compares, as found in a store."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hmstore import schema
from hmstore.analyses.confounds import source_confounds, version_notes
from hmstore.analyses.coverage import usable
from hmstore.analyses.grouping import groups
from hmstore.errors import NotEnoughDataError, UnknownNameError
from hmstore.phrases import joined
from hmstore.schema import Array
from hmstore.store import Store


@dataclass
class TaskDesign:
    """A recording is one task in one session. Lists of recordings follow the order of `recordings`."""

    person: Store
    #: A view of the infant in each task: the positive one, then the negative one.
    tasks: dict[Any, Store]
    #: session, infant, condition, valid (the share of frames tracked) and usable.
    recordings: pd.DataFrame
    #: `pose`, or `motion` where there is no pose.
    head: str
    #: Each infant's value of the factor between infants, if there is one to test.
    between: pd.Series | None = None
    notes: list[str] = field(default_factory=list)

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
    person = store.select(spouse=spouse or _infant(store))
    person = person.select(session=list(person.people().index.unique("session")))
    tasks = _tasks(person, levels)
    head, coverage, notes = _head(tasks)
    if others := [role for role in store.spouses if role not in person.spouses]:
        notes.append(
            f"The infant is `{person.spouses[0]}`. The movement of {joined(others)} was not analysed."
        )
    parts = []
    for level, view in tasks.items():
        enough, left_out = usable(view, head, min_coverage=min_coverage)
        notes += [f"In {level}: {note}" for note in left_out]
        columns = {"valid": coverage[level], "usable": enough.values[:, 0]}
        parts.append(groups(view, group).to_frame("infant").assign(condition=level, **columns))
    recordings = pd.concat(parts).rename_axis("session").reset_index()
    both = int((recordings.groupby("infant")["condition"].nunique() == 2).sum())
    if both < 2:
        raise NotEnoughDataError(
            f"The tasks are compared within infants, and only {both} did both {levels[0]} and {levels[1]}. "
            f"Give an infant's sessions the same `{group}`."
        )
    notes += version_notes(person.select(session=list(recordings["session"].unique())))
    notes += source_confounds(person, recordings.set_index("session")["condition"].astype(str))
    design = TaskDesign(person, tasks, recordings, head, notes=notes)
    if between is not None:
        _add_factor(design, between)
    return design


def _infant(store: Store) -> str:
    """The only person, or the only one with continuous ratings."""
    people = list(store.people().index.unique("spouse"))
    if len(people) > 1 and "ratings" in store:
        rated = store.coverage("ratings").any("session")
        people = [name for name in people if rated.sel(spouse=name)] or people
    if len(people) != 1:
        raise NotEnoughDataError(f"The store has the people {people}. Name the infant with spouse=.")
    return str(people[0])


def _tasks(person: Store, levels: list[Any]) -> dict[Any, Store]:
    conditions = person.people().get("condition", pd.Series()).dropna().unique().tolist()
    found = {"condition": [value for value in conditions if value != ""]}
    found["event"] = person.events["label"].unique().tolist()
    for kind, values in found.items():
        if all(level in values for level in levels):
            return {level: person.select(**{kind: level}) for level in levels}
    raise UnknownNameError(
        f"The tasks {levels[0]!r} and {levels[1]!r} must both be values of `condition` or both be event "
        f"labels. The store's conditions are {found['condition'][:20]} and its events {found['event'][:20]}."
    )


def _head(tasks: dict[Any, Store]) -> tuple[str, dict[Any, Array], list[str]]:
    """The signal that measures the head, its coverage in each task, and any note on the choice."""
    without_pose = (
        "There is no pose, so the head's measures are those of `motion`. Its displacement can only be taken "
        "within segments, and so falls as tracking gets worse."
    )
    for name, notes in {"pose": [], "motion": [without_pose]}.items():
        coverage = {level: view.coverage(name).values[:, 0] for level, view in tasks.items() if name in view}
        if coverage and all(shares.any() for shares in coverage.values()):
            return name, coverage, notes
    raise NotEnoughDataError("The infants need `pose` or `motion` in both tasks. Track their videos first.")


def _add_factor(design: TaskDesign, name: str) -> None:
    people = design.person.people().droplevel("spouse")
    if name not in people:
        design.notes.append(f"There is no `{name}` in the store, so the ANOVA tests the tasks alone.")
        return
    values = people[name].mask(people[name].isin([""]))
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
