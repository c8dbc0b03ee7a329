"""How people answer an event: the course of a signal around it, or how often and how soon another follows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hmstore import phrases, schema
from hmstore.analyses.behaviours import response_bands
from hmstore.analyses.behaviours.response_courses import MIN_BASELINE, EventWindow, SignalWindow
from hmstore.analyses.behaviours.response_methods import methods
from hmstore.analyses.behaviours.response_question import Label, Question, Signal, check_role, check_span
from hmstore.analyses.behaviours.response_reading import Watched, watch
from hmstore.analyses.behaviours.response_result import Responses
from hmstore.analyses.behaviours.response_shifts import coding_step
from hmstore.analyses.behaviours.response_timing import summary
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort, default_signal
from hmstore.analyses.counting import without_slow
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.stats.means import check_seed
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.store import Store


@public
def responses(
    store: Store,
    *,
    event: str,
    by: str | None = None,
    spouse: str | None = None,
    signal: str | None = None,
    channel: str | None = None,
    response: str | None = None,
    before: float = 2,
    after: float = 4,
    group: str = "group",
    min_coverage: float = MIN_COVERAGE,
    seed: int = 0,
    workers: int | None = None,
) -> Responses:
    """What `spouse` does around the start of each `event` of `by`, with a test of the whole course.

    Without `by`, everyone's events count, and without `spouse`, everyone else answers them. A `signal`, by
    default the cohort's, is followed for `after` seconds against its mean in the `before` seconds. `motion`
    and `pose` enter as speed, unless a `channel` such as "pitch" is named. Or else `response` names an event,
    and the course is the probability that one has begun. Both are set against the same with time shifted.
    """
    check_seed(seed)
    store = store.select()
    if not store.sessions:
        raise NotEnoughDataError("There are no sessions. Ingest some recordings, or widen the selection.")
    if response is not None and (signal is not None or channel is not None):
        raise InputError(
            "Give either a `signal` to follow or, as `response`, an event to wait for. Not both."
        )
    check_role(store, "by", by)
    check_role(store, "spouse", spouse)
    check_span(store, "after", after)
    asked = Label.of(store, event), by, spouse
    if response is None:
        check_span(store, "before", before)
        followed = Signal.of(store, signal or default_signal(store), channel)
        question = Question(*asked, followed, SignalWindow(before, after, store.fps))
    else:
        awaited = Label.of(store, response)
        question = Question(*asked, awaited, EventWindow(after, store.fps, _step(store, asked[0], awaited)))
    watched = watch(store, question)
    cohort = _cohort(store, question, watched, group, min_coverage)
    return _result(cohort, question, watched, seed)


def _step(store: Store, event: Label, response: Label) -> float | None:
    if event.variable or response.variable:
        return None
    coded = store.events
    return coding_step(coded["start"][coded["label"].isin([event.name, response.name])].to_numpy())


def _cohort(store: Store, question: Question, watched: list[Watched], group: str, least: float) -> Cohort:
    """Those who could have answered: they had an event, or share a session with its role."""
    asked = [(one.session, one.spouse) for one in watched if one.course]
    if not asked:
        raise NotEnoughDataError(_no_events(store, question))
    seen = pd.Series({(one.session, one.spouse): one.seen for one in watched})
    response = question.response
    name = response.variable or response.name if isinstance(response, Label) else response.name
    cohort = Cohort.of(store, name, group=group, min_coverage=least, seen=seen)
    people = cohort.everyone.index
    shared = [session for session, role in people if question.by in (None, role)]
    could = people.isin(question.responders(store), level="spouse") & people.isin(shared, level="session")
    everyone = cohort.everyone[could | people.isin(asked)]
    if question.response_is_coded:
        everyone = everyone.replace({"reason": {f"no `{name}`": f"no `{name}`, so perhaps not coded for it"}})
    cohort = replace(cohort, everyone=everyone)
    if isinstance(response, Label) and response.variable:
        cohort = without_slow(cohort)
    cohort = cohort.without(cohort.people.difference(asked), f"no {question.events} to answer")
    blind = [(one.session, one.spouse) for one in watched if one.course and np.isnan(one.course.each).all()]
    when = "after" if isinstance(response, Label) else "both before and after"
    cohort = cohort.without(blind, f"not seen {when} any event")
    if cohort.people.empty:
        _check_baselines(question, watched)
        raise NotEnoughDataError(
            f"Nobody's response to {question.events} was seen. {' '.join(cohort.notes())}"
        )
    return cohort


def _check_baselines(question: Question, watched: list[Watched]) -> None:
    latest = max(one.starts.max() for one in watched if one.course)
    if isinstance(question.window, SignalWindow) and latest < MIN_BASELINE * question.window.before:
        raise NotEnoughDataError(
            f"Every {question.events} starts within {latest:.1f} s of its recording's start, too soon for a "
            f"baseline of {question.window.before:g} s. Give a shorter `before`, or a `response`."
        )


def _no_events(store: Store, question: Question) -> str:
    owners = [role for role in store.intervals(question.event.name)["spouse"].unique() if role]
    text = f"There is no {question.events} for {question.spouse or 'anyone else'} to answer."
    if not owners:
        return text
    return (
        f"{text} These events are those of {', '.join(owners)}. Say whose count with `by`, and who "
        "answers with `spouse`, which may be the same person."
    )


def _result(cohort: Cohort, question: Question, watched: list[Watched], seed: int) -> Responses:
    of_person = {(one.session, one.spouse): one for one in watched}
    watched, lags = [of_person[person] for person in cohort.people], question.window.lags
    groups, cautions = _groups(cohort)
    names, courses = _pooled(watched, groups)
    tested = response_bands.over_groups(courses, lags, seed=seed)
    events = _events(watched, question, groups)
    used = events.dropna(subset=question.window.COLUMNS[0], ignore_index=True)
    by_group = pd.DataFrame(
        {"real": tested.real.ravel(), "shifted": tested.shifted.ravel()},
        pd.MultiIndex.from_product([names, lags], names=["group", "lag"]),
    )
    roles = list(cohort.people.unique("spouse"))
    cautions += _cautions(question, watched, roles)
    notes = []
    if len(used) < len(events):
        cases = "pairs of an event and a responder" if len(roles) > 1 else "events"
        notes.append(
            f"Left out {len(events) - len(used):,} of {len(events):,} {cases}, with too little seen nearby."
        )
    return Responses(
        question=question,
        roles=roles,
        head_count=cohort.head_count(),
        summary=summary(tested, used),
        course=tested.course,
        by_group=by_group.reset_index(),
        events=used,
        methods=methods(cohort, question, tested),
        notes=cautions + notes + cohort.notes(),
        cautions=cautions + cohort.cautions(),
        left_out=cohort.left_out,
    )


def _cautions(question: Question, watched: list[Watched], roles: list[str]) -> list[str]:
    cautions = []
    if question.by and len(roles) > 1:
        cautions.append(f"The responses of {phrases.joined(roles)} are pooled. Name one of them as `spouse`.")
    silent = sum(one.replies == 0 for one in watched)
    if question.response_is_coded and silent:
        cautions.append(
            f"In {silent} of {len(watched)} person-sessions no `{question.response.name}` is coded at all, "
            "which counts as no response. If some were not coded for it, select those that were."
        )
    return cautions


def _groups(cohort: Cohort) -> tuple[dict[str, str], list[str]]:
    """Where groups are unknown, all sessions count as one, which leaves nothing to test. A note says so."""
    try:
        return cohort.groups().to_dict(), []
    except CannotRunError as error:
        return dict.fromkeys(cohort.sessions, ""), [f"The test was skipped. {error.reason}"]


def _pooled(watched: list[Watched], groups: dict[str, str]) -> tuple[list[str], schema.Array]:
    """The groups' names, and the mean over each one's events on (group, shift, lag)."""
    totals: dict[str, schema.Array] = {}
    for one in watched:
        if one.course:
            totals[groups[one.session]] = totals.get(groups[one.session], 0) + one.course.totals
    names = sorted(totals)
    return names, np.array([response_bands.ratio(*totals[name]) for name in names], float)


def _events(watched: list[Watched], question: Question, groups: dict[str, str]) -> pd.DataFrame:
    people = pd.DataFrame(
        [(one.session, groups[one.session], one.spouse) for one in watched],
        columns=["session", "group", "spouse"],
    )
    table = people.take(np.repeat(people.index, [len(one.starts) for one in watched])).reset_index(drop=True)
    table["by"] = [actor for one in watched for actor in one.actors]
    table["start"] = np.concatenate([one.starts for one in watched])
    table[list(question.window.COLUMNS)] = np.concatenate([one.course.each for one in watched if one.course])
    return table
