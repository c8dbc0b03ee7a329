"""The methods paragraph on responses, written from what ran."""

import math

from hmstore.analyses import counting
from hmstore.analyses.behaviours import response_courses as courses
from hmstore.analyses.behaviours.response_bands import DRAWS, Tested
from hmstore.analyses.behaviours.response_question import Label, Question
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.sources import corrections, selection


def methods(cohort: Cohort, question: Question, tested: Tested) -> str:
    later = question.window.shifts.later
    start = f"Time was counted from the start of each {question.events}, {question.event.origin}."
    if question.event.variable:
        start += " Events whose start was not seen were left out."
    pooled = "in each group, and groups weighed alike"
    if cohort.known_groups() is None:
        pooled = "over all sessions"
    chance = (
        f"The same was done with the events shifted, earlier and later, by {len(later)} steps from "
        f"{later.min():.1f} to {later.max():.1f} s; the mean of these courses was subtracted. A shift that "
        "would leave the session went the other way, or wrapped around if neither way fitted. Events were "
        f"pooled {pooled}."
    )
    latency = "The latency is the time at which the difference reached half of its peak."
    coverage = cohort.methods()
    if question.response_is_coded:
        rule = "were left out" if question.event.variable else "counted as having no response"
        coverage = f"Excluded time was not seen. Sessions with no coded `{question.response.name}` {rule}."
    doubts = [counting.UNVALIDATED] if question.has_gestures else []
    labels = [each.name for each in (question.event, question.response) if isinstance(each, Label)]
    start = " ".join([start, *selection(cohort.store), *corrections(cohort.store, labels)])
    return " ".join([start, _measure(question), coverage, chance, _test(tested), latency, *doubts])


def _measure(question: Question) -> str:
    response, window = question.response, question.window
    if isinstance(response, Label):
        return (
            f"At each frame up to {window.lags[-1]:.3g} s later, we took the share of events after which the "
            f"responder had begun a `{response.name}`, {response.origin}, among those after which they had "
            f"been seen until then with no gap of over {courses.DROPOUT:g} s."
        )
    assert isinstance(window, courses.SignalWindow)
    before, after = abs(window.edges[[0, -1]]) / window.fps
    axes = ", about the head's own axes," if response.name == "pose" else ""
    return (
        f"The responder's {response.words}{axes} was averaged in bins of {window.width / window.fps:.2g} s "
        f"up to {after:.3g} s after each event, less its mean in the {before:.3g} s before. Missing frames "
        f"were left out, and an event needed {courses.MIN_BASELINE:.0%} of that baseline."
    )


def _test(tested: Tested) -> str:
    if math.isnan(tested.p):
        return "The difference was described, and not tested."
    return (
        "The whole course after the event was tested at once, by the largest absolute t over groups, whose "
        "variance was taken to be at least that under the shifts. It was compared with the same after "
        "flipping the signs of whole groups, and after putting a shifted course in the place of each group's "
        f"real one (up to {DRAWS:,} arrangements each). The larger p is given, and the larger critical value "
        "sets the simultaneous 95% band."
    )
