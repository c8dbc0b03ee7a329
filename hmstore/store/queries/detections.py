"""Detected events as a review has corrected them."""

from collections.abc import Iterable, Sequence

import numpy as np

from hmstore import ops
from hmstore.schema import Array
from hmstore.store.storage import verdicts
from hmstore.store.storage.marks import MarkKind
from hmstore.store.storage.snapshot import Rows, Snapshot
from hmstore.store.swapping import serving

#: A verdict is also about a detection that it barely overlaps, if no edge is off by more than these seconds.
_DRIFT = 0.1


def read(snapshot: Snapshot, name: str, rows: Rows, box: Sequence[range]) -> Array:
    """A box of any variable. A detection may reach beyond it, so a session with verdicts is read whole."""
    plan, values = snapshot.layout, serving.read(snapshot, name, rows, box)
    for n, said in verdicts.on_variable(snapshot, name, rows).items():
        labels, people = plan.detected_labels(name), plan.dims["spouse"].labels
        frames = max(len(snapshot.written(name, [rows[n]])[0][2]), box[1].stop)
        whole = serving.read(snapshot, name, [rows[n]], [box[0], range(frames), *box[2:]])[0]
        for own, place in zip(whole, box[0], strict=True):
            places = box[2] if len(box) > 2 else range(1)
            for series, k in zip(own.reshape(frames, len(places)).T, places, strict=True):
                about = [m for m in said if m.label == labels[k] and m.spouse in ("", people[place])]
                correct(series, [(m.kind, m.start, m.end or 0) for m in about], plan.fps)
        values[n] = whole[:, box[1].start : box[1].stop]
    return values


def correct(series: Array, said: Iterable[tuple[str, float, float]], fps: float) -> None:
    """Change one person's 1s and 0s by verdicts of (kind, start, end). What is untracked stays so."""
    spans = [(kind, *_frames(start, end, fps)) for kind, start, end in said]
    if not spans:
        return
    runs = np.column_stack(ops.event_runs(series, fps))
    for kind, first, last in sorted(spans, key=lambda span: (span[0] == MarkKind.EVENT, span)):
        meant = _are_meant(runs, first, last, fps)
        for start, stop in runs[meant]:
            series[start:stop] *= 0
        runs = runs[~meant]
        if kind == MarkKind.EVENT:
            _add(series, first, last, fps)
            runs = np.vstack([runs, [first, last]])


def _are_meant(runs: Array, first: int, last: int, fps: float) -> Array:
    """Which (start, stop) a verdict is about. A detection moves a little when its input changes."""
    starts, stops = runs.T
    shared = np.minimum(stops, last) - np.maximum(starts, first)
    is_near = (shared > 0) & (abs(runs - [first, last]).max(axis=1) <= round(_DRIFT * fps))
    return np.asarray(is_near | (shared >= verdicts.SHARED * np.minimum(stops - starts, last - first)))


def _frames(start: float, end: float, fps: float) -> tuple[int, int]:
    """The nearest frames, since a page or a table may round times. An instant has one."""
    first = max(0, round(start * fps))
    return first, max(round(end * fps), first + 1)


def _add(series: Array, first: int, last: int, fps: float) -> None:
    """Make exactly one more event, if any of these frames is tracked."""
    inside = series[first:last]
    inside[~np.isnan(inside)] = 1
    starts, stops = ops.event_runs(inside, fps)
    if not len(starts):
        return
    # What follows a long gap would count as a second event.
    inside[stops[0] :] = np.nan
    # A neighbour that touches it gives up a frame, or the two would be one.
    for edge in (first - 1, last):
        if 0 <= edge < len(series):
            series[edge] *= 0
