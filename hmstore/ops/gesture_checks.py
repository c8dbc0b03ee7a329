"""What a reviewer's verdicts on some of a person's detections say of each of their frames."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr

from hmstore.ops.gesture_features import Head
from hmstore.ops.head_gestures import KINDS
from hmstore.schema import Array

#: Nothing is assumed of so many seconds on either side of a detection, since its edges are not exact.
_MARGIN = 0.25

#: A session, a person's place in it, and a label.
Key = tuple[str, int, str]


@dataclass
class SpotChecks:
    """One person's stretches of frames, for one label."""

    confirmed: list[slice] = field(default_factory=list)
    deleted: list[slice] = field(default_factory=list)
    detected: list[slice] = field(default_factory=list)

    @classmethod
    def of(cls, events: xr.DataArray, origin: Any, labels: list[str], time: Array) -> dict[Key, Self]:
        """Of everyone who has a verdict in the store that the events were taken from."""
        found: dict[Key, Self] = {}
        if origin is None:
            return found
        people = events.get_index("spouse")
        for row in origin.spot_checks(labels).itertuples():
            first, last = np.searchsorted(time + 1e-6, [row.start, row.end])
            if row.start == row.end and time[0] <= row.start <= time[-1]:  # An instant has a frame.
                first, last = max(first - 1, 0), last + 1
            for place in np.flatnonzero((people == row.spouse) | (not row.spouse)).tolist():
                own = found.setdefault((row.session, place, row.label), cls())
                lists = {"event": own.confirmed, "no event": own.deleted, "": own.detected}
                lists[row.kind].extend([slice(first, last)] if first < last else [])
        return {key: own for key, own in found.items() if own.confirmed or own.deleted}

    def marks(self, head: Head, label: str) -> Array:
        """1 if confirmed, NaN if detected and not judged, and else 0.

        A model that had seen only detections would know nothing of rest, and find its label everywhere.
        """
        marks, margin = np.zeros(len(head.tracked), np.float32), round(_MARGIN * head.fps)
        by_rule = [slice(*span) for span in head.spans[KINDS.index(label)]] if label in KINDS else []
        for span in [*self.detected, *by_rule]:
            marks[max(span.start - margin, 0) : span.stop + margin] = np.nan
        for value, spans in enumerate([self.deleted, self.confirmed]):
            for span in spans:
                marks[span] = value
        return np.where(head.tracked, marks, np.nan)
