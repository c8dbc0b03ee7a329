"""A selection of one snapshot as labelled arrays, with exclusions masked."""

import functools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from hmstore import schema
from hmstore.errors import InputError, StaleError
from hmstore.schema import Array
from hmstore.store.queries import deferred, type_names
from hmstore.store.queries.labels import During, EventKind, detected_labels
from hmstore.store.queries.large import LARGE_BYTES, LargeArray
from hmstore.store.storage import editions, fingerprints, layout
from hmstore.store.storage.snapshot import Snapshot

#: Coding tools cut a frame's time to the millisecond, which puts it just before that frame.
_CODED_TO = 0.001

#: From so many cells on, padding is read as one value that stands for them all.
_WIDE_PADDING = 2**16


@dataclass(frozen=True, eq=False)
class View:
    snapshot: Snapshot
    rows: Array
    spouses: list[str]
    #: (row, every spouse of the store): the people who were not selected, and read as missing.
    hidden: Array | None = None
    #: A frame is kept if it lies in an event of each of these.
    events: tuple[During, ...] = ()
    #: Nothing can be computed again in an earlier version, an export or a read-only folder, so what an
    #: earlier release made in a superseded way still reads there.
    archived: bool = False
    #: For a variable, on (every row of the store, every spouse): who has too little of the signal behind it.
    lacking: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, snapshot: Snapshot, *, archived: bool = False) -> Self:
        snapshot.preload([layout.SESSION, layout.ORDER, layout.N_FRAMES])
        rows = np.argsort(snapshot.cells(layout.ORDER), kind="stable")
        return cls(snapshot, rows, snapshot.layout.roles, archived=archived)

    def take(self, positions: Sequence[int] | Array) -> Self:
        hidden = None if self.hidden is None else self.hidden[positions]
        return replace(self, rows=self.rows[positions], hidden=hidden)

    @functools.cached_property
    def sessions(self) -> pd.Index:
        return self.snapshot.names[self.rows]

    @functools.cached_property
    def n_frames(self) -> Array:
        return self.snapshot.cells(layout.N_FRAMES, self.rows)

    @property
    def everyone(self) -> list[str]:
        return self.snapshot.layout.dims["spouse"].labels

    @property
    def present(self) -> Array:
        """(row, spouse): who takes part in each session, and is not hidden."""
        listed = self.snapshot.records(layout.PEOPLE, self.rows)
        found = np.array([role in (roles or []) for roles in listed for role in self.everyone], dtype=bool)
        found = found.reshape(len(self.rows), len(self.everyone))
        shown: Array = found if self.hidden is None else found & ~self.hidden
        return shown[:, self.places]

    @property
    def shown(self) -> Array:
        """(row, spouse): who is not hidden. Someone who was not filmed may still have events."""
        if self.hidden is None:
            return np.ones((len(self.rows), len(self.spouses)), bool)
        return ~self.hidden[:, self.places]

    @property
    def places(self) -> Array:
        """Where the chosen people lie among everyone."""
        return np.array([self.everyone.index(spouse) for spouse in self.spouses], dtype=int)

    @property
    def names(self) -> list[str]:
        plan = self.snapshot.layout
        return [*plan.variables, layout.N_FRAMES, *(["events"] if plan.event_labels else [])]

    def spec(self, name: str) -> layout.Stored:
        if name not in self.names:
            raise layout.unknown("variable", name, self.names)
        if name == "events":
            return layout.Stored(["spouse", "frame", "event"], "bool", [], schema.EVENTS.attrs)
        if name == layout.N_FRAMES:
            return layout.Stored([], "int64", [], schema.N_FRAMES.attrs, column="int64")
        return self.snapshot.layout.variables[name]

    def check(self, *names: str) -> Self:
        """Refuse variables whose stored values are not what this selection asks for."""
        for name in names:
            if recipe := self.spec(name).recipe:
                self._check_derived(name, recipe["operator"])
        return self

    def outdated(self, name: str) -> Array:
        """The rows in which a derived variable has to be computed again."""
        stale = fingerprints.outdated(self.snapshot, name, self.rows)
        if not self._is_superseded(name):
            return stale
        return np.union1d(stale, self.rows[fingerprints.stored(self.snapshot, name, self.rows) != 0])

    def readable(self, *, stacklevel: int | None = None) -> list[str]:
        """The stored variables that pass `check`. With a `stacklevel`, it warns of those out of date."""
        names, stale = [], []
        for name in self.snapshot.layout.variables:
            try:
                self.check(name)
                names.append(name)
            except StaleError:
                stale.append(name)
            except InputError:
                continue
        if stale and stacklevel:
            message = f"Left out because they are out of date: {', '.join(stale)}. See hm.refresh."
            warnings.warn(message, stacklevel=stacklevel)
        return names

    def array(self, name: str, *, lazy: bool = True, stored_dims: bool = False) -> xr.DataArray:
        """A variable, as long as the longest session in the view."""
        spec, plan = self.spec(name), self.snapshot.layout
        coords = {dim: self.labels(name, dim) for dim in spec.dims}
        lazy = lazy and not spec.column
        data: Any = _LazyVariable(self, name).lazily() if lazy else self.values(name)
        dims = ["session", *(dim if stored_dims else plan.public_name(dim) for dim in spec.dims)]
        labels = [self.sessions, *coords.values()]
        # Given ready indexes, xarray makes the array in three quarters of the time.
        indexes = {dim: PandasIndex(each, dim) for dim, each in zip(dims, labels, strict=True)}
        variables = {dim: index.create_variables()[dim] for dim, index in indexes.items()}
        for dim, stored in zip(dims[1:], spec.dims, strict=True):
            variables[dim].attrs = plan.dims[stored].attrs if stored in plan.dims else {}
        if "frame" in coords:
            variables["time"] = schema.time_coordinate(np.arange(len(coords["frame"])) / plan.fps)
        if "landmark" in coords and "region" not in plan.variables and "region" not in plan.dims:
            variables |= schema.regions(coords["landmark"])
        note = editions.note(plan, name)
        attrs = spec.attrs | {editions.ATTRIBUTE: note} if note else spec.attrs
        attrs = type_names.attrs(self.snapshot, name, attrs)
        array = xr.DataArray(data, xr.Coordinates(variables, indexes), dims, name, attrs)
        if not lazy or array.nbytes <= LARGE_BYTES:
            return array
        ends = np.maximum(self.n_frames, 1) / (1 if "frame" in coords else plan.fps)
        return LargeArray.of(array, pd.Series(ends, self.sessions))

    def values(self, name: str) -> Array:
        """A variable with no labels. A column has the type that it was given in, unless some is missing."""
        spec, source = self.spec(name), _LazyVariable(self, name)
        values = np.require(source.read((slice(None),) * source.ndim), requirements="W")
        exact = spec.column in ("int64", "bool") and not np.isnan(values).any()
        return values.astype(spec.column) if exact else values

    def during(self) -> Array:
        """(row, spouse, frame): the frames of each session that lie in the chosen events, if any are."""
        inside = np.zeros((len(self.rows), len(self.everyone), self.n_frames.max(initial=0)), bool)
        for n, frames in enumerate(self.n_frames):
            inside[n, :, :frames] = self._selected(n, frames)
        return inside[:, self.places]

    def in_events(self, n: int, kinds: Sequence[EventKind], frames: int) -> Array:
        """(every spouse, frame): whether each is in one of these events, in the view's session `n`."""
        coded = [kind.label for kind in kinds if kind.variable is None]
        listed = self.snapshot.records(layout.EVENTS, self.rows[[n]])[0] if coded else []
        inside = self._in_coded(listed, coded, frames)
        for kind in kinds:
            if kind.variable:
                place = detected_labels(self.snapshot.layout, kind.variable).index(kind.label)
                box = [range(len(self.everyone)), range(frames), range(place, place + 1)]
                whole = View(self.snapshot, self.rows[[n]], self.everyone)
                values = whole.read(kind.variable, box[: len(whole.spec(kind.variable).dims)])
                inside |= values.reshape(inside.shape) == 1
        return inside

    def read(self, name: str, box: Sequence[range]) -> Array:
        """A box of a variable in every row. Its `spouse` positions count all the store's people."""
        spec = self.spec(name)
        if name == "events":
            values = self._event_mask(box[1].stop, box[2])[:, *(slice(s.start, s.stop) for s in box[:2])]
        elif name == layout.N_FRAMES:
            values = self.n_frames.copy()
        else:
            self.snapshot.preload([name if spec.column else layout.state(name), layout.EXCLUSIONS], self.rows)
            values = self.snapshot.read(name, self.rows, box)
        # What describes a whole session holds whoever is hidden.
        if spec.dims or not spec.column:
            self._mask(name, values, box)
        return values

    def is_padding(self, name: str, box: Sequence[range]) -> bool:
        """Whether a box of a variable starts after the end of every session.

        None that starts at the first moment does, so that a whole session always reads as a writable array.
        """
        dims = self.spec(name).dims
        along = self.snapshot.layout.time_dim(dims)
        if along is None:
            return False
        axis = dims.index(along)
        ends = (
            self.n_frames
            if along == "frame"
            else self.snapshot.cells(layout.state(name), self.rows)[:, 1 + axis]
        )
        return bool(box[axis].start >= ends.max(initial=1))

    def _is_superseded(self, name: str) -> bool:
        return not self.archived and editions.is_due(self.snapshot.layout, name)

    def _check_derived(self, name: str, operator: str) -> None:
        stale = self.outdated(name)
        if len(stale) and self._is_superseded(name):
            fix = f"Run hm.refresh(store) (`hmstore refresh`), or apply {operator} again."
            if name in self.snapshot.layout.models:
                fix = "Run hm.refresh(store) (`hmstore refresh`). Fit and apply a codebook of your own again."
            raise StaleError(
                f"`{name}` is out of date: it was {editions.NOTE}. {fix} "
                "The old values still read in tags and earlier versions: hm.open(path, version=...)."
            )
        if len(stale) and self.archived:
            raise StaleError(
                f"`{name}` is out of date for {len(stale)} of {len(self.rows)} sessions, and this version "
                "cannot be changed. Compute it in memory, as in store.compute(hm.ops.rms, 'pose')."
            )
        if len(stale):
            raise StaleError(
                f"`{name}` is out of date for {len(stale)} of {len(self.rows)} sessions, such as "
                f"{self.snapshot.names[stale[0]]}: they are new, or its input has changed. "
                f"Run hm.refresh(store) (`hmstore refresh`), or apply {operator} again."
            )
        if self.events and not self.snapshot.layout.time_dim(self.spec(name).dims):
            raise InputError(
                f"`{name}` sums up whole sessions, so it cannot be narrowed to an event. Compute it on the "
                "selection, as in selection.compute(hm.ops.rms, 'pose')."
            )

    def labels(self, name: str, dim: str) -> pd.Index:
        plan = self.snapshot.layout
        if dim == "frame":
            return pd.RangeIndex(self.n_frames.max(initial=0))
        if dim == "spouse":
            labels = self.spouses
        else:
            labels = plan.event_labels if name == "events" else plan.dims[dim].labels
        if plan.public_name(dim) == "window":
            sizes = self.snapshot.cells(layout.state(name), self.rows)[:, 1 + self.spec(name).dims.index(dim)]
            labels = labels[: sizes.max(initial=0)]
        values = layout.labels(labels)
        return pd.Index(values, dtype=values.dtype)

    def _event_mask(self, frames: int, places: range) -> Array:
        """Only for the labels at these places: a transcript has thousands."""
        labels = self.snapshot.layout.event_labels[places.start : places.stop]
        mask = np.zeros((len(self.rows), len(self.everyone), frames, len(labels)), bool)
        for n, events in enumerate(self.snapshot.records(layout.EVENTS, self.rows)):
            length = min(frames, self.n_frames[n])
            labelled: dict[str, list[layout.Interval]] = {}
            for event in events or []:
                labelled.setdefault(event[3], []).append(event)
            for k, label in enumerate(labels):
                if label in labelled:
                    mask[n, :, :length, k] = self._in_coded(labelled[label], [label], length)
        return mask

    def _selected(self, n: int, frames: int) -> Array:
        kept = np.ones((len(self.everyone), frames), bool)
        for during in self.events:
            inside = self.in_events(n, during.kinds, frames)
            kept &= inside[np.isin(self.everyone, during.by)].any(axis=0) if during.by else inside
        return kept

    def _in_coded(self, events: list[Any] | None, labels: Sequence[str], frames: int) -> Array:
        chosen = [event for event in events or [] if event[3] in labels]
        return self._covered(lasting(chosen, self.snapshot.layout.fps), frames)

    def _covered(self, intervals: list[layout.Interval], frames: int, *, after: int = 0) -> Array:
        """(spouse, frame): whether start <= time < end for some interval, or was so `after` frames before."""
        mask, fps = np.zeros((len(self.everyone), frames), dtype=bool), self.snapshot.layout.fps
        for spouse, start, end, _ in intervals:
            stop = frames if end is None else _first_frame_at(end, fps) + after
            mask[[spouse in ("", name) for name in self.everyone], _first_frame_at(start, fps) : stop] = True
        return mask

    def _mask(self, name: str, values: Array, box: Sequence[range]) -> None:
        """Blank the people who are hidden, and the times that are excluded or outside the chosen events."""
        spec, plan = self.spec(name), self.snapshot.layout
        spans = dict(zip(spec.dims, box, strict=True))
        along = plan.time_dim(spec.dims)
        # Derived variables come from masked input, and events happen whether or not they are tracked.
        measured = along is not None and spec.recipe is None and name != "events"
        nothing = [None] * len(self.rows)
        exclusions = self.snapshot.records(layout.EXCLUSIONS, self.rows) if measured else nothing
        hidden = np.zeros((len(self.rows), len(self.everyone)), bool) if self.hidden is None else self.hidden
        if name in self.lacking:
            hidden = hidden | self.lacking[name][self.rows]
        is_step = name in schema.VARIABLES and schema.VARIABLES[name].is_step
        for n, rejected in enumerate(exclusions):
            if not (rejected or self.events or hidden[n].any()):
                continue
            frames = int(self.n_frames[n]) + 1
            blank = self._covered(rejected or [], frames, after=int(is_step))
            blank |= ~self._selected(n, frames)
            blank = self._at_times(blank, along, spans[along]) if along else np.zeros(len(blank), bool)
            blank[hidden[n]] = True
            people = spans.get("spouse")
            chosen = blank.any(axis=0) if people is None else blank[people.start : people.stop]
            values[n, ...][chosen] = schema.missing(values.dtype)

    def _at_times(self, blank: Array, dim: str, span: range) -> Array:
        """A (spouse, frame) mask at some frames, or at some windows: those that hold a masked frame."""
        last = blank.shape[1] - 1
        if dim == "frame":
            return blank[:, np.minimum(np.arange(span.start, span.stop), last)]
        plan = self.snapshot.layout
        starts = plan.dims[dim].labels[span.start : span.stop]
        duration = plan.dims[dim].attrs.get("duration", 0)
        first = np.minimum(np.rint(np.multiply(starts, plan.fps)).astype(int), last)
        stop = np.minimum(first + max(1, round(duration * plan.fps)), last + 1)
        count = np.pad(blank.cumsum(axis=1), [(0, 0), (1, 0)])
        held: Array = count[:, stop] > count[:, first]
        return held


class _LazyVariable(deferred.LazyValues):
    """Reads only the chunks that an index needs, with no graph over the whole store."""

    def __init__(self, view: View, name: str):
        self.view, self.name, self.dtype = view, name, np.dtype(view.spec(name).dtype)
        self.shape = (len(view.rows), *(len(view.labels(name, dim)) for dim in view.spec(name).dims))

    def read(self, key: tuple[Any, ...]) -> Array:
        view, dims = self.view, self.view.spec(self.name).dims
        wanted = [np.atleast_1d(np.arange(size)[part]) for part, size in zip(key, self.shape, strict=True)]
        if "spouse" in dims:
            wanted[1] = view.places[wanted[1]]
        box = [range(at.min(), at.max() + 1) if len(at) else range(0) for at in wanted[1:]]
        part = view if np.array_equal(wanted[0], np.arange(len(view.rows))) else view.take(wanted[0])
        shape = [len(at) for at in wanted]
        if math.prod(shape) >= _WIDE_PADDING and part.is_padding(self.name, box):
            blank = np.array(schema.missing(self.dtype), self.dtype)
            return deferred.squeezed(np.broadcast_to(blank, shape), key)
        values = part.read(self.name, box)
        for axis, (at, span) in enumerate(zip(wanted[1:], box, strict=True), start=1):
            if len(at) != len(span) or (at[1:] <= at[:-1]).any():
                values = values.take(at - span.start, axis)
        return deferred.squeezed(values, key)


def lasting(events: Iterable[Sequence[Any]], fps: float) -> list[layout.Interval]:
    """Rows of (spouse, start, end, ...) in which an instant lasts for the frame that shows it."""
    rows = [list(event) for event in events]
    for row in rows:
        if row[1] == row[2]:
            frame = math.floor((row[1] + _CODED_TO) * fps)
            row[1:3] = frame / fps, (frame + 1) / fps
    return rows


def first_frame(event: Sequence[Any], fps: float) -> int:
    """The frame at which one (spouse, start, end, ...) starts."""
    return _first_frame_at(lasting([event], fps)[0][1], fps)


def _first_frame_at(seconds: float, fps: float) -> int:
    return max(0, math.ceil(seconds * fps - 1e-6))
