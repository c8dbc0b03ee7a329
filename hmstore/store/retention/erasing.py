"""Take every trace of some sessions out of one version, and leave the others' values as they are."""

from typing import Any

import pandas as pd

from hmstore import privacy
from hmstore.store.commits import intervals
from hmstore.store.commits.draft import Draft
from hmstore.store.commits.dropping import remove_row
from hmstore.store.owning.arranging import is_held
from hmstore.store.retention import labels
from hmstore.store.retention.subject import Subject
from hmstore.store.storage import fingerprints, layout
from hmstore.store.storage.snapshot import Snapshot

_BLANKED = "[named a session that was removed]"


def erase(draft: Draft, subject: Subject, sessions: list[str]) -> None:
    """`sessions` are the subject's names in this version, which may hold only what they left behind."""
    trained, voided = subject.voided(draft)
    for name in voided:
        draft.drop(name)
    draft.layout.models = {n: digest for n, digest in draft.layout.models.items() if n not in trained}
    current = _current_results(draft)
    for session in sessions:
        remove_row(draft, int(draft.names.get_loc(session)))
    intervals.relabel(draft)
    _drop_unused(draft, subject)
    _keep_current(draft, current)
    # Another session may have taken over one of the names.
    gone = subject.names - set(draft.names)
    draft.layout.attrs = privacy.unselected(draft.layout.attrs, lambda name: name in gone)
    draft.layout.attr_owners = privacy.unselected(draft.layout.attr_owners, lambda name: name in gone)
    for spec in draft.layout.variables.values():
        # A user's function may have been given an array of all sessions, which is recorded as text.
        if spec.recipe and not spec.recipe["built_in"]:
            given = spec.recipe["parameters"]
            named = [key for key, value in given.items() if _is_named(subject, value)]
            spec.recipe = spec.recipe | {"parameters": given | dict.fromkeys(named, _BLANKED)}


def mentions(snapshot: Snapshot, subject: Subject, sessions: list[str]) -> list[str]:
    """The texts that name the sessions and are not theirs, and so stay."""
    plan, others = snapshot.layout, [row for row, name in enumerate(snapshot.names) if name not in sessions]
    texts = {"the study's settings": privacy.unselected(plan.attrs, lambda name: name in subject.names)}
    for name, spec in plan.variables.items():
        if spec.column == "object":
            texts[f"other sessions' `{name}`"] = snapshot.cells(name, others).tolist()
        own = {key: value for key, value in spec.attrs.items() if key not in ("long_name", "units")}
        texts[f"the attributes of `{name}`"] = own
    texts["the names of motion types"] = plan.review
    for kind, path in {
        "events": layout.EVENTS,
        "exclusions": layout.EXCLUSIONS,
        "marks": layout.REVIEW,
    }.items():
        texts[f"other sessions' {kind}"] = snapshot.records(path, others)
    return [place for place, value in texts.items() if _is_named(subject, value)]


def _drop_unused(draft: Draft, subject: Subject) -> None:
    plan, rows = draft.layout, range(draft.layout.sessions)
    unused = {name for name in subject.variables & plan.variables.keys() if not is_held(draft, name, rows)}
    for name in unused - plan.ancestors(plan.variables.keys() - unused):
        draft.drop(name)
    # Compacting may have deleted the only versions that show whose a retired role was.
    for label in subject.labels | {("spouse", role) for role in plan.retired}:
        if not labels.is_used(draft, label, rows):
            _drop_results_about(draft, label)
            labels.remove(draft, label)


def _drop_results_about(draft: Draft, label: labels.Label) -> None:
    """A result for chosen people, such as their synchrony, names a role and has no values without it."""
    plan, (dim, role) = draft.layout, label
    if dim != "spouse":
        return
    recipes = {name: spec.recipe for name, spec in plan.variables.items() if spec.recipe}
    chosen = {n: recipe["parameters"].get("spouses") for n, recipe in recipes.items() if recipe["built_in"]}
    about = {name for name, roles in chosen.items() if role in (roles or [])}
    for name in [name for name in recipes if about & plan.ancestors([name])]:
        draft.drop(name)


def _current_results(draft: Draft) -> dict[str, pd.Index]:
    """For each derived variable, the sessions in which it is up to date."""
    rows = range(draft.layout.sessions)
    derived = [name for name, spec in draft.layout.variables.items() if spec.recipe]
    return {name: draft.names.delete(fingerprints.outdated(draft, name, rows).tolist()) for name in derived}


def _keep_current(draft: Draft, current: dict[str, pd.Index]) -> None:
    """Losing a label that it never used changes a session's fingerprints, and none of its results."""
    for name in current.keys() & draft.layout.variables.keys():
        draft.keep_current(name, draft.rows_of(current[name].intersection(draft.names)))


def _is_named(subject: Subject, value: Any) -> bool:
    if isinstance(value, dict):
        return _is_named(subject, [*value, *value.values()])
    if isinstance(value, list):
        return any(_is_named(subject, item) for item in value)
    return isinstance(value, str) and subject.is_named_in(value)
