"""When events start, coded or detected, and where a coded response could have been seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops
from hmstore.analyses.behaviours.response_question import Question
from hmstore.analyses.screening.frames import exclusions, selected_times
from hmstore.schema import Array
from hmstore.store import Store, in_intervals

#: In seconds, by session and by whose the events are. A blank role is everyone.
Starts = dict[str, dict[str, Array]]
_Stretches = dict[str, list[tuple[str, float, float]]]


def coded(store: Store, label: str) -> Starts:
    table = store.intervals(label)
    starts = table["start"].to_numpy()
    found: Starts = {}
    for (session, role), rows in table.groupby(["session", "spouse"]).indices.items():
        found.setdefault(session, {})[role] = starts[rows]
    return found


def detected(mask: xr.DataArray, roles: list[str], fps: float, *, only_seen: bool = False) -> Starts:
    """With `only_seen`, an event that is under way when its person comes into view has no known start."""

    def starts(marks: Array) -> Array:
        first = ops.event_runs(marks, fps)[0]
        return np.asarray((first[(first > 0) & (marks[first - 1] == 0)] if only_seen else first) / fps)

    places = {role: mask.indexes["spouse"].get_loc(role) for role in roles}
    return {
        session: {role: starts(everyone[place]) for role, place in places.items()}
        for session, everyone in zip(mask.indexes["session"], mask.values, strict=True)
    }


@dataclass(frozen=True)
class CodedResponse:
    """Coders watch the video, so their responses do not depend on tracking.

    A session whose events were coded counts even if it has no response. To leave it out, as `event_mask`
    does, would keep only the sessions in which someone responded.
    """

    starts: Starts
    #: The sessions that have the response, and the roles that have it in some session.
    sessions: set[str]
    roles: set[str]
    events_are_coded: bool
    excluded: _Stretches
    selected: _Stretches | None
    fps: float

    @classmethod
    def of(cls, store: Store, question: Question) -> Self:
        label, stored = question.response.name, store.as_tracked().events
        # Someone whose only response was deleted in review has been coded all the same.
        own = pd.concat([stored[stored["label"] == label], store.at_all_times().intervals(label)])
        return cls(
            starts=coded(store, label),
            sessions=set(own["session"]),
            roles=set(own["spouse"]),
            events_are_coded=question.event.variable is None,
            excluded=exclusions(store),
            selected=selected_times(store),
            fps=store.fps,
        )

    def unseen(self, session: str, role: str, frames: int) -> Array:
        if self.roles.isdisjoint(["", role]) or not (self.events_are_coded or session in self.sessions):
            return np.ones(frames, bool)
        unseen = np.zeros(frames, bool)
        if session in self.excluded:
            unseen |= in_intervals(self.excluded[session], role, frames, self.fps)
        if self.selected is not None:
            unseen |= ~in_intervals(self.selected.get(session, []), role, frames, self.fps)
        return unseen
