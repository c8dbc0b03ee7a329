"""What a store holds and where. It is kept in the root group, and every array's metadata follows from it."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hmstore import schema
from hmstore.errors import InputError, StoreError, UnknownNameError
from hmstore.phrases import closest, first_of
from hmstore.schema import Array
from hmstore.store.storage.chunks import Grid

FORMAT = 2

SESSION, N_FRAMES, ORDER = "session", "n_frames", "_index/order"
EVENTS, EXCLUSIONS, ORIGIN = "_index/events", "_index/exclusions", "_index/origin"
PEOPLE, OWNERS, REVIEW = "_index/people", "_index/owners", "_index/review"
GROUPS = ("_index", "_state", "_models")
CHECKSUMS = "SHA256SUMS"

#: An event or exclusion: [spouse, start, end, text]. No spouse means everyone, and no end the session's end.
Interval = list[Any]
INTERVAL_COLUMNS = {
    EVENTS: ["session", "spouse", "start", "end", "label"],
    EXCLUSIONS: ["session", "spouse", "start", "end", "reason"],
}

#: Dimensions to which a write may add labels.
OPEN_DIMS = ("spouse", "code", "rater", "action_unit")

# Opening reads every session's name, rank and length, so those lie in few chunks. The rest is read by row.
_INDEX_BLOCK, _BLOCK = 8192, 256
# A record of owners repeats every score, and each new session writes its block again.
_OWNERS_BLOCK = 32
# Ten minutes at 30 fps fit in one chunk, unless that would make it large.
_TIME_CHUNK, _CHUNK_BYTES = {"frame": 20480, "window": 640}, 2**21
_NAME = re.compile(r"[^\W_](?:[\w .,()%+-]{0,98}[\w)%])?")
_RESERVED = {SESSION, N_FRAMES, "spouse", "frame", "time", "window", "events", "zarr.json", CHECKSUMS}


@dataclass
class Dimension:
    """The labels of a stored dimension. Where two variables label one dimension differently, the second is
    stored under a name of its own, and `name` is what it is called when read alone."""

    name: str
    labels: list[Any]
    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass
class Stored:
    """A variable. `dims` and `chunks` leave out `session`."""

    dims: list[str]
    dtype: str
    chunks: list[int]
    attrs: dict[str, Any]
    #: A column has one value per session or person, and many sessions to a chunk. Its numbers are kept as
    #: floats, so that they can be missing; this is the type that they were given in.
    column: str | None = None
    #: How a derived variable was made.
    recipe: dict[str, Any] | None = None


@dataclass
class Layout:
    fps: float
    sessions: int = 0
    frames: int = 0
    dims: dict[str, Dimension] = field(default_factory=lambda: {"spouse": Dimension("spouse", [])})
    variables: dict[str, Stored] = field(default_factory=dict)
    #: Roles that every session has given up, as when `left` turned out to be the wife. They are not shown.
    retired: list[str] = field(default_factory=list)
    event_labels: list[str] = field(default_factory=list)
    #: Each model's name, and the digest under which it is stored.
    models: dict[str, str] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    #: The format that it is stored in. The first change raises it to `FORMAT`.
    format: int = FORMAT
    #: The order in which roles are shown, so that a new order moves no data. Any others come last.
    role_order: list[str] = field(default_factory=list)
    #: For each of `attrs`, the value that each owner has given it, the latest last.
    attr_owners: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Commits, each with its rows that the next one withdrew. It names nobody.
    departures: dict[str, list[int]] = field(default_factory=dict)
    #: The names of the motion types, as a record of `REVIEW`. That array exists once this is not None.
    review: dict[str, Any] | None = None
    #: Until a swap has been marked, no reading needs to look for one.
    has_had_swaps: bool = False

    @classmethod
    def parse(cls, root: bytes | None, location: str) -> Self:
        try:
            attrs = json.loads(root or b"{}")["attributes"]
            if attrs["hmstore_format"] > FORMAT:
                raise StoreError(
                    f"{location} is in format {attrs['hmstore_format']}, and this hmstore reads up to "
                    f"{FORMAT}. Upgrade hmstore to open it."
                )
            fields = json.loads(attrs["hmstore_layout"])
            fields["dims"] = {name: Dimension(**dim) for name, dim in fields["dims"].items()}
            fields["variables"] = {name: Stored(**spec) for name, spec in fields["variables"].items()}
            return cls(**fields | {"format": attrs["hmstore_format"]})
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(
                f"{location} is not an hmstore store, or its description is damaged. If it is plain Zarr, "
                "copy it into one: hm.create(path, fps=...).write(xarray.open_zarr(...))."
            ) from error

    def root(self) -> dict[str, Any]:
        text = json.dumps(self, default=vars, separators=(",", ":"))
        return group({"hmstore_format": self.format, "fps": self.fps, "hmstore_layout": text})

    def copy(self) -> Self:
        dims = {name: replace(dim, labels=list(dim.labels)) for name, dim in self.dims.items()}
        variables = {name: replace(spec) for name, spec in self.variables.items()}
        return replace(self, dims=dims, variables=variables, models=dict(self.models))

    @property
    def roles(self) -> list[str]:
        """The roles that are shown, in their order."""
        shown = [role for role in self.dims["spouse"].labels if role not in self.retired]
        return [role for role in dict.fromkeys([*self.role_order, *shown]) if role in shown]

    def size(self, dim: str) -> int:
        if dim == "frame":
            return self.frames
        return len(self.dims[dim].labels) if dim in self.dims else 0

    def public_name(self, dim: str) -> str:
        return self.dims[dim].name if dim in self.dims else dim

    def time_dim(self, dims: list[str]) -> str | None:
        """Which of some stored dimensions runs along time, if any."""
        return next((dim for dim in dims if self.public_name(dim) in schema.TIME_DIMS), None)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These variables and all that they are derived from."""
        found = set(names)
        recipes = [self.variables[name].recipe for name in found if name in self.variables]
        return found.union(*(self.ancestors(recipe["inputs"]) for recipe in recipes if recipe))

    def detected_labels(self, name: str) -> list[str]:
        """The labels of the events that a variable holds, if it holds any."""
        spec = self.variables[name]
        dims = list(map(self.public_name, spec.dims))
        # Only floats can say where nothing is known. A measure during gestures has their dimensions too.
        if not spec.dtype.startswith("float") or spec.attrs.get("units", "1") != "1":
            return []
        meaning = spec.attrs.get("long_name")
        is_gestures = meaning == schema.GESTURES.meaning or name == schema.GESTURES.name
        if is_gestures and dims == ["spouse", "frame", "gesture"]:
            return [str(label) for label in self.dims[spec.dims[-1]].labels]
        return ["blink"] if meaning == schema.BLINKS.meaning and dims == ["spouse", "frame"] else []

    def detectable_labels(self) -> set[str]:
        """Those of the stored detectors, and of the built-in ones that have their signal."""
        found = ([*self.detected_labels(name), *schema.DETECTED_IN.get(name, [])] for name in self.variables)
        return set().union(*found)

    def dependents(self, name: str) -> list[str]:
        """The variables that are derived directly from this one."""
        return [n for n, spec in self.variables.items() if spec.recipe and name in spec.recipe["inputs"]]

    def holds(self, names: Iterable[str]) -> bool:
        return {"events", N_FRAMES, *self.variables} >= set(names)

    def check_name(self, name: str, *, dimension: bool = False) -> None:
        """Refuse a name that is taken, or that could not be a folder of an export on every system."""
        taken = [*_RESERVED, *self.variables, *self.dims]
        if not dimension:
            taken += [*schema.LABELS, *OPEN_DIMS]
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot be a name in a store. Use letters, digits and underscores.")
        if name.casefold() in {other.casefold() for other in taken} and (name, dimension) != ("window", True):
            raise InputError(f"The store already uses the name {name!r} for something else. Choose another.")

    def chunks(self, dims: list[str], dtype: str) -> list[int]:
        """A chunk holds two people, every label, and as much time as keeps it small."""
        sizes = {dim: 2 if self.public_name(dim) == "spouse" else max(self.size(dim), 1) for dim in dims}
        if along := self.time_dim(dims):
            step = math.prod(sizes[dim] for dim in dims if dim != along) * np.dtype(dtype).itemsize
            sizes[along] = min(_TIME_CHUNK[self.public_name(along)], max(1, _CHUNK_BYTES // step))
        return list(sizes.values())

    def grid(self, path: str) -> Grid:
        """The array at a path: a variable, its state, or a part of the index."""
        rows = (self.sessions,)
        if path in self.variables:
            spec = self.variables[path]
            shape, chunks = (*rows, *map(self.size, spec.dims)), (_BLOCK if spec.column else 1, *spec.chunks)
            attrs = spec.attrs | ({"coordinates": "time"} if "frame" in spec.dims else {})
            return Grid(path, (SESSION, *spec.dims), shape, chunks, spec.dtype, attrs)
        if path.startswith("_state/"):
            name = path.removeprefix("_state/")
            width = 1 + len(self.variables[name].dims)
            return Grid(path, (SESSION, f"{name}_state"), (*rows, width), (_BLOCK, width), "uint64", fill=0)
        if path in (N_FRAMES, ORDER):
            return Grid(path, (SESSION,), rows, (_INDEX_BLOCK,), "int64", fill=0)
        block = {SESSION: _INDEX_BLOCK, OWNERS: _OWNERS_BLOCK, REVIEW: _OWNERS_BLOCK}.get(path, _BLOCK)
        return Grid(path, (SESSION,), rows, (block,), "object")

    def block_paths(self) -> list[str]:
        """The arrays whose chunks hold many sessions."""
        others = [name if spec.column else state(name) for name, spec in self.variables.items()]
        index = [SESSION, N_FRAMES, ORDER, EVENTS, EXCLUSIONS, ORIGIN, PEOPLE, OWNERS, REVIEW]
        return [*(path for path in index if not self.lacks(path)), *others]

    def lacks(self, path: str) -> bool:
        """Whether a part of the index has no array, and reads as empty."""
        return (path == OWNERS and self.format == 1) or (path == REVIEW and self.review is None)

    def grids(self) -> dict[str, Grid]:
        return {path: self.grid(path) for path in [*self.block_paths(), *self.variables]}

    def coordinates(self) -> dict[str, tuple[Grid, Array]]:
        """The labels as arrays, which only other Zarr tools read."""
        values = {name: (name, labels(dim.labels), dim.attrs) for name, dim in self.dims.items()}
        values["time"] = ("frame", np.arange(self.frames) / self.fps, {"units": "s"})
        return {
            path: (Grid(path, (dim,), array.shape, (max(len(array), 1),), str(array.dtype), attrs), array)
            for path, (dim, array, attrs) in values.items()
        }


def first_frame_at(seconds: float, fps: float) -> int:
    return max(0, math.ceil(seconds * fps - 1e-6))


def frames_in(start: float, end: float | None, fps: float, length: int) -> range:
    """Those of a session's frames whose time is from `start` on, and before `end`."""
    stop = length if end is None else first_frame_at(end, fps)
    return range(min(first_frame_at(start, fps), length), min(stop, length))


def state(name: str) -> str:
    """The array that holds, per session, a variable's fingerprint (0 if absent) and the shape written."""
    return f"_state/{name}"


def model_grid(digest: str) -> Grid:
    return Grid(f"_models/{digest}", ("json",), (1,), (1,), "object")


def group(attrs: dict[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attrs}


def labels(values: list[Any]) -> Array:
    return np.array(values, dtype=object if not values or isinstance(values[0], str) else None)


def jsonable(value: Any) -> Any:
    """A value as strict JSON holds it; what JSON has no type for becomes its repr."""
    text = json.dumps(
        value, default=lambda v: v.tolist() if isinstance(v, np.ndarray | np.generic) else repr(v)
    )
    return json.loads(text, parse_constant=str)


def unknown(kind: str, name: object, known: Sequence[object]) -> UnknownNameError:
    names = [str(other) for other in known]
    close = closest(str(name), names)
    hint = f"It has: {first_of(names, 20)}." if names else "It has none."
    if close:
        hint = f"Did you mean {close!r}?"
    return UnknownNameError(f"The store has no {kind} {name!r}. {hint}")
