"""One pass over the store for `responses`: each person's course around the events that they may answer."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from hmstore import ops, parallel
from hmstore.analyses.behaviours.response_courses import Course, EventWindow, SignalWindow
from hmstore.analyses.behaviours.response_question import Label, Question, Signal
from hmstore.schema import Array
from hmstore.store import Store

#: A batch of sessions holds about so many values of a variable.
_BATCH_VALUES = 2**21
#: The starts of events in seconds, by session and by whose they are. A blank role is everyone.
_Starts = dict[str, dict[str, Array]]
_NONE = np.empty(0)


@dataclass(frozen=True)
class Watched:
    """One person in one session."""

    session: str
    spouse: str
    #: The frames in which their response could be seen.
    seen: int
    #: Whose each event is, and its start in seconds.
    actors: list[str]
    starts: Array
    #: None without an event.
    course: Course | None


def watch(store: Store, question: Question) -> list[Watched]:
    """Everyone who might respond, in no set order."""
    cast: dict[str, list[str]] = {}
    for session, spouse in store.people().index:
        cast.setdefault(session, []).append(spouse)
    batches = [_Batch(store, sessions, question, cast) for sessions in _batches(store, question)]
    return list(itertools.chain(*parallel.run(_Batch.watch, batches, progress="Responses")))


def _batches(store: Store, question: Question) -> Iterator[list[str]]:
    """Sessions of about the same length, the longest first."""
    frames = store["n_frames"].to_series().sort_values(ascending=False, kind="stable")
    frames, width = frames[frames > 1], len(store.spouses)
    if isinstance(question.response, Signal):
        width *= math.prod(store[question.response.name].shape[3:])
    while len(frames):
        count = max(1, _BATCH_VALUES // (width * frames.iloc[0]))
        yield list(frames.index[:count])
        frames = frames.iloc[count:]


@dataclass(frozen=True)
class _Batch:
    whole: Store
    sessions: list[str]
    question: Question
    #: The roles in each session.
    cast: dict[str, list[str]]

    def watch(self) -> list[Watched]:
        store, question = self.whole.select(session=self.sessions), self.question
        response, roles = question.response, question.responders(store)
        mask = functools.cache(lambda label: store.event_mask(label).load())
        if isinstance(response, Signal):
            series, replies = response.series(store[response.name].sel(spouse=roles).load()), {}
        else:
            series = mask(response.name)
            replies = _detected(series, store.fps) if response.variable else _coded(store, response)
        if question.event.variable:
            events = _detected(mask(question.event.name), store.fps, only_seen=True)
        else:
            events = _coded(store, question.event)
        people = zip(store.sessions, series.values, store["n_frames"].values, strict=True)
        spouses = list(series.indexes["spouse"])
        return [
            self._person(session, role, values[:frames], events.get(session, {}), replies.get(session, {}))
            for session, everyone, frames in people
            for role, values in zip(spouses, everyone, strict=True)
            if role in roles and role in self.cast.get(session, [])
        ]

    def _person(
        self, session: str, role: str, values: Array, events: dict[str, Array], replies: dict[str, Array]
    ) -> Watched:
        window, alone, unseen = self.question.window, len(self.cast[session]) == 1, np.isnan(values)
        # An event that is coded beyond the recording's end has no course.
        chosen = {
            actor: starts[np.rint(starts * window.fps) < len(values)]
            for actor, starts in events.items()
            if self.question.answers(role, actor, alone=alone)
        }
        starts, course = np.concatenate([_NONE, *chosen.values()]), None
        if len(starts) and isinstance(window, SignalWindow):
            course = window.course(values, _frames(starts, window.fps))
        elif len(starts) and isinstance(window, EventWindow):
            own = np.sort(np.concatenate([replies.get(role, _NONE), replies.get("", _NONE)]))
            course = window.course(unseen, _frames(starts, window.fps), _frames(own, window.fps))
        actors = [actor for actor, own in chosen.items() for _ in range(len(own))]
        return Watched(session, role, len(values) - np.count_nonzero(unseen), actors, starts, course)


def _frames(seconds: Array, fps: float) -> Array:
    return np.asarray(np.rint(seconds * fps).astype(np.int64))


def _coded(store: Store, label: Label) -> _Starts:
    table = store.intervals(label.name)
    starts = table["start"].to_numpy()
    found: _Starts = {}
    for (session, role), rows in table.groupby(["session", "spouse"]).indices.items():
        found.setdefault(session, {})[role] = starts[rows]
    return found


def _detected(mask: xr.DataArray, fps: float, *, only_seen: bool = False) -> _Starts:
    """With `only_seen`, an event that is under way when its person comes into view has no known start."""

    def starts(marks: Array) -> Array:
        first = ops.event_runs(marks, fps)[0]
        return np.asarray((first[(first > 0) & (marks[first - 1] == 0)] if only_seen else first) / fps)

    roles = list(mask.indexes["spouse"])
    return {
        session: {role: starts(marks) for role, marks in zip(roles, everyone, strict=True)}
        for session, everyone in zip(mask.indexes["session"], mask.values, strict=True)
    }
