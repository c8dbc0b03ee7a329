"""One pass over the store for `responses`: each person's course around the events that they may answer."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from hmstore import parallel
from hmstore.analyses.behaviours import response_starts
from hmstore.analyses.behaviours.response_courses import Course, SignalWindow
from hmstore.analyses.behaviours.response_question import Question, Signal
from hmstore.analyses.behaviours.response_starts import CodedResponse, Starts
from hmstore.schema import Array
from hmstore.store import Store

#: A batch of sessions holds about so many values of a variable.
_BATCH_VALUES = 2**21
_NONE = np.empty(0)


@dataclass(frozen=True)
class Watched:
    """One person in one session."""

    session: str
    spouse: str
    #: The frames in which their response could be seen, and the number of responses that are events.
    seen: int
    replies: int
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
    event = question.event
    events = None if event.variable else response_starts.coded(store, event.name)
    coded = CodedResponse.of(store, question) if question.response_is_coded else None
    reader = _Reader(store, question, cast, events, coded)
    return list(
        itertools.chain(*parallel.run(reader.batch, list(_batches(store, question)), progress="Responses"))
    )


def _batches(store: Store, question: Question) -> Iterator[dict[str, int]]:
    """Sessions of about the same length, each with its frames, the longest first."""
    frames = store["n_frames"].to_series().sort_values(ascending=False, kind="stable")
    frames, width = frames[frames > 1], len(store.spouses)
    if isinstance(question.response, Signal):
        width *= math.prod(store[question.response.name].shape[3:])
    while len(frames):
        count = max(1, _BATCH_VALUES // (width * frames.iloc[0]))
        yield frames.iloc[:count].to_dict()
        frames = frames.iloc[count:]


@dataclass(frozen=True)
class _Reader:
    store: Store
    question: Question
    #: The roles in each session.
    cast: dict[str, list[str]]
    #: What was coded is read once. What was detected is None here, and is read batch by batch.
    events: Starts | None
    coded: CodedResponse | None

    def batch(self, frames: dict[str, int]) -> list[Watched]:
        store, question = self.store.select(session=list(frames)), self.question
        response, roles, events = question.response, question.responders(store), self.events
        mask = functools.cache(lambda label: store.event_mask(label).load())
        if events is None:
            actors = [question.by] if question.by else store.spouses
            events = response_starts.detected(mask(question.event.name), actors, store.fps, only_seen=True)
        replies: Starts = {}
        if isinstance(response, Signal):
            read = _of_person(response.series(store[response.name].sel(spouse=roles).load()))
        elif self.coded:
            read, replies = self.coded.unseen, self.coded.starts
        else:
            read = _of_person(mask(response.name).isnull())
            replies = response_starts.detected(mask(response.name), roles, store.fps)
        return [
            self._person(session, role, read(session, role, length), events, replies)
            for session, length in frames.items()
            for role in self.cast.get(session, [])
            if role in roles
        ]

    def _person(self, session: str, role: str, values: Array, events: Starts, replies: Starts) -> Watched:
        """`values` are the signal or, for a response that is an event, the frames in which it is not seen."""
        window, alone = self.question.window, len(self.cast[session]) == 1
        chosen = {
            actor: _recorded(starts, len(values), window.fps)
            for actor, starts in events.get(session, {}).items()
            if self.question.answers(role, actor, alone=alone)
        }
        actors = [actor for actor, own in chosen.items() for _ in range(len(own))]
        starts = np.concatenate([_NONE, *chosen.values()])
        own = np.sort(np.concatenate([replies.get(session, {}).get(who, _NONE) for who in (role, "")]))
        onsets = _frames(starts, window.fps)
        if isinstance(window, SignalWindow):
            unseen, course = np.isnan(values), window.course(values, onsets) if actors else None
        else:
            unseen, course = (
                values,
                window.course(values, onsets, _frames(own, window.fps)) if actors else None,
            )
        return Watched(session, role, int(np.count_nonzero(~unseen)), len(own), actors, starts, course)


def _of_person(array: xr.DataArray) -> Callable[[str, str, int], Array]:
    values, sessions, roles = array.values, array.indexes["session"], array.indexes["spouse"]
    return lambda session, role, frames: values[sessions.get_loc(session), roles.get_loc(role), :frames]


def _recorded(starts: Array, frames: int, fps: float) -> Array:
    """Events may be coded before the recording begins, or after it ends."""
    onsets = _frames(starts, fps)
    return np.asarray(starts[(onsets >= 0) & (onsets < frames)])


def _frames(seconds: Array, fps: float) -> Array:
    return np.asarray(np.rint(seconds * fps).astype(np.int64))
