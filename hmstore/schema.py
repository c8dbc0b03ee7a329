"""Every variable and dimension, declared once."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from hmstore.errors import InputError

Array = NDArray[Any]

PERSON = ("session", "spouse")

#: Where a person is: "left", "right", a number from 1 in reading order, that with the number of people as in
#: "2 of 3", a pixel box (left, top, right, bottom), or None for the only one.
Position = str | int | tuple[float, float, float, float] | None

#: Dimensions whose labels never vary.
LABELS: dict[str, list[Any]] = {
    "axis": ["x", "y"],
    "angle": ["pitch", "yaw", "roll"],
    "landmark": list(range(49)),
    "space": ["x", "y", "z"],
    "edge": ["left", "top", "right", "bottom"],
    "derivative": ["displacement", "velocity", "acceleration"],
}
#: The region of the face in which each landmark lies.
REGIONS = np.repeat(["brows", "nose", "eyes", "mouth"], [10, 9, 12, 18])

#: Dimensions that run along time, so that their length differs between sessions. `frame` carries a `time`
#: coordinate. `window` is labelled with each window's start, and has its `duration` as an attribute.
#: All are in seconds.
TIME_DIMS = ("frame", "window")

#: The measures of movement, the preferred first.
MOVEMENT = ("motion", "pose", "energy")

#: The unit of a signal that has no physical scale. Stores of 0.1.0 give it as "1".
ARBITRARY = "arbitrary units"

#: The labels of the built-in detectors, by the signal that they are found in.
DETECTED_IN = {"pose": ["nod", "shake", "tilt"], "landmarks": ["blink"]}

#: In an exported ELAN file, a tier's linguistic type is one of these and then its label.
CODED_TIER, DETECTED_TIER = "hmstore coded: ", "hmstore detected: "
#: There, a property of this name and then a coded tier's lists the milliseconds that it was exported with.
EXPORTED_TIMES = "hmstore exported: "

#: The side of `box`, in face widths.
BOX_SIDE = 1.5

_VIDEO = "3gp asf avi dv flv m2t m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf ogv tod ts vob webm wmv y4m"
#: The files that count as video.
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _VIDEO.split())


class Role(Enum):
    """Where a variable comes from."""

    #: A tracker or a reader gives it frame by frame, and tracking a session again replaces them all.
    TRACKED = auto()
    #: Raters or coders give it.
    CODED = auto()
    #: It says what a session is, or how it was recorded.
    DESCRIPTIVE = auto()
    #: An operator makes it.
    DERIVED = auto()


class Kind(StrEnum):
    """What a per-frame signal's values are."""

    #: A place on a line, whose differences are its velocity.
    POSITION = auto()
    #: Movement given as a velocity: frame n holds the step from frame n-1, and the sum is the position.
    STEP = auto()
    #: The head's angles. It takes all three to give its rotation.
    ROTATION = auto()
    #: A class, with nothing between one value and the next.
    LABEL = auto()
    #: An amount on a scale that has bounds.
    LEVEL = auto()


#: The attribute by which a user gives a signal its kind. Declared variables lack it, since xarray would hand
#: it on to whatever is computed from them.
KIND = "hmstore_kind"
#: The key under which a store's array has its `Origin`. It is in the `encoding`, which xarray keeps through
#: selections, drops in arithmetic and never writes.
ORIGIN = "hmstore_origin"
#: An action unit's suffix says whether it is an intensity or a presence.
_ACTION_UNIT_KINDS = {"_r": Kind.LEVEL, "_c": Kind.LABEL}


@dataclass(frozen=True)
class Variable:
    """A named quantity. `dims` are None where they follow the input of the operator that makes it."""

    name: str
    dims: tuple[str, ...] | None
    units: str
    meaning: str
    dtype: str = "float32"
    #: None if it has no frames, or if the kind follows an operator's input or an action unit's suffix.
    kind: Kind | None = None
    #: The kind that it is resampled as, where that is not its own.
    resampling: Kind | None = None
    role: Role = Role.DERIVED

    def __post_init__(self) -> None:
        VARIABLES[self.name] = self

    @property
    def is_step(self) -> bool:
        return self.kind is Kind.STEP

    @property
    def attrs(self) -> dict[str, str]:
        return {"long_name": self.meaning} | ({"units": self.units} if self.units else {})

    def label(self, array: xr.DataArray, *, units: str | None = None) -> xr.DataArray:
        """`array` with this variable's name, type and attributes."""
        labelled = array.copy(deep=False) if array.dtype == self.dtype else array.astype(self.dtype)
        labelled.name = self.name
        labelled.attrs = self.attrs | ({"units": units} if units else {})
        return labelled

    def wrap(self, values: ArrayLike) -> xr.DataArray:
        """One session's values, in the declared order of dimensions, as a labelled array."""
        dims = [dim for dim in self.dims or () if dim != "session"]
        coords: dict[str, Any] = {dim: LABELS[dim] for dim in dims if dim in LABELS}
        coords |= regions(coords.get("landmark", []))
        return self.label(xr.DataArray(np.asarray(values), dims=dims, coords=coords))


VARIABLES: dict[str, Variable] = {}

_FRAME = (*PERSON, "frame")
_coded = partial(Variable, role=Role.CODED)
_descriptive = partial(Variable, role=Role.DESCRIPTIVE)


def _tracked(name: str, channels: list[str], units: str, meaning: str, **kinds: Any) -> Variable:
    return Variable(name, (*_FRAME, *channels), units, meaning, role=Role.TRACKED, **kinds)


MOTION = _tracked("motion", ["axis"], "face widths/s", "head velocity; +x right, +y down", kind=Kind.STEP)
POSE = _tracked(
    "pose",
    ["angle"],
    "degrees",
    "head angle; +pitch nose up, +yaw nose toward the image's left, +roll clockwise",
    kind=Kind.ROTATION,
)
LANDMARKS = _tracked(
    "landmarks",
    ["landmark", "space"],
    "face widths",
    "face points with rigid motion removed",
    kind=Kind.POSITION,
)
CONFIDENCE = _tracked("confidence", [], "1", "how far to trust the frame, from 0 to 1", kind=Kind.LEVEL)
BOX = _tracked(
    "box",
    ["edge"],
    "pixels",
    "a square of 1.5 face widths, centred on the origin of `landmarks`",
    kind=Kind.POSITION,
)
ENERGY = _tracked("energy", [], ARBITRARY, "motion energy, on the source's own scale", kind=Kind.LEVEL)
ACTION_UNITS = _tracked("action_units", ["action_unit"], "1", "action units, on the source's scale")
GAZE = _tracked(
    "gaze",
    ["axis"],
    "degrees",
    "gaze direction; +x right, +y down",
    kind=Kind.POSITION,
    resampling=Kind.ROTATION,
)
RATINGS = _coded(
    "ratings",
    (*_FRAME, "rater"),
    "1",
    "continuous rating, held over each of the rater's bins",
    kind=Kind.LEVEL,
    resampling=Kind.LABEL,
)
SCORES = _coded("scores", (*PERSON, "code", "rater"), "1", "session-level rating", "float64")
EVENTS = _coded(
    "events", (*_FRAME, "event"), "", "whether the frame lies in an event", "bool", kind=Kind.LABEL
)

N_FRAMES = _descriptive("n_frames", ("session",), "", "the session's length in frames", "int64")
GROUP = _descriptive("group", ("session",), "", "the couple or family", "str")
TRACKER_VERSION = _descriptive("tracker_version", ("session",), "", "the tracker's version", "float64")
SOURCE = _descriptive("source", ("session",), "", "the tracker or file format that the data came from", "str")
SOURCE_FPS = _descriptive("source_fps", ("session",), "Hz", "the source's own frame rate", "float64")
FACE_WIDTH = _descriptive("face_width", PERSON, "pixels", "median width from cheek to cheek", "float64")
PERSON_FPS = _descriptive("person_fps", PERSON, "Hz", "new pictures of this person a second", "float64")
FOV = _descriptive(
    "fov", PERSON, "degrees", "horizontal field of view that `pose` is corrected for", "float64"
)
CAMERA_MOVED = _descriptive(
    "camera_moved", PERSON, "1", "share of the tracked frames in which the camera moved", "float64"
)
RATING_BIN = _descriptive("rating_bin", PERSON, "s", "length of the raters' own bins", "float64")

SPECTRUM = Variable("spectrum", None, "log power", "natural log of the power in a window")
LSF = Variable("lsf", None, "radians", "line spectral frequencies of a window, at 30 Hz")
CLUSTER = Variable("cluster", None, "", "motion type of a window; -1 where missing", "int16")
SEGMENT = Variable(
    "segment", None, "", "number of a run of valid, selected frames; -1 outside", "int32", kind=Kind.LABEL
)
DISPLACEMENT = Variable("displacement", None, "", "distance from the mean position", kind=Kind.POSITION)
# Its frames hold steps, but it is the signal itself: its own velocity is an acceleration.
VELOCITY = Variable("velocity", None, "", "change of displacement per second", kind=Kind.POSITION)
ACCELERATION = Variable("acceleration", None, "", "change of velocity per second", kind=Kind.POSITION)
GESTURES = Variable("gestures", None, "1", "whether the frame lies in a head gesture", kind=Kind.LABEL)
BLINKS = Variable("blinks", None, "1", "whether the frame lies in a blink", kind=Kind.LABEL)
COMPONENTS = Variable("components", None, "", "scores on principal components")
TOTALS = Variable("totals", None, "", "sum and count of the valid frames", "float64")
RMS = Variable("rms", None, "", "root mean square of displacement, velocity and acceleration")
EXPRESSION = Variable("expression", None, "face widths", "distances within the face", kind=Kind.POSITION)
EXPRESSIVENESS = Variable("expressiveness", None, "", "root mean square of a face's points together")
ASYMMETRY = Variable("asymmetry", None, "face widths", "distance of one side from the other's mirror image")
SYNCHRONY = Variable("synchrony", None, "1", "correlation of the two people; at +lag the first leads")
SYNCHRONY_SUMMARY = Variable("synchrony_summary", None, "1", "mean |Fisher z| of `synchrony` over windows")
COHERENCE = Variable("coherence", None, "1", "magnitude-squared coherence of the two people")
TRANSITIONS = Variable("transitions", None, "1", "chance of the partner's motion type after one's own")

TRACKED = frozenset(name for name, variable in VARIABLES.items() if variable.role is Role.TRACKED)
_BY_MEANING = {variable.meaning: variable for variable in VARIABLES.values()}

#: What a tracker records about its work. A user's column may have such a name too, but not its `long_name`.
TRACK_FACTS = frozenset(fact.name for fact in (TRACKER_VERSION, PERSON_FPS, FOV, CAMERA_MOVED))
#: Results whose names are common words. A user's own data keep such a name, and are not taken for them.
UNRESERVED = frozenset(v.name for v in (GESTURES, BLINKS, EXPRESSION, EXPRESSIVENESS, ASYMMETRY, TOTALS))
#: The version of a track that states none.
FIRST_TRACKER_VERSION = 1
#: From this share of a person's frames on, `camera_moved` is flagged.
MOVING_CAMERA = 0.05


def is_track_fact(name: str, attrs: Mapping[Any, Any]) -> bool:
    return name in TRACK_FACTS and attrs.get("long_name") == VARIABLES[name].meaning


def declared_as(name: str, attrs: Mapping[Any, Any]) -> Variable | None:
    """The declaration that an array must keep to if it is stored under this name."""
    if name in TRACK_FACTS | UNRESERVED and attrs.get("long_name") != VARIABLES[name].meaning:
        return None
    return VARIABLES.get(name)


def recording(time: ArrayLike, spouses: list[str], **values: ArrayLike) -> xr.Dataset:
    """One recording's arrays, named as in the schema and with no `session`, on its own clock."""
    arrays = {name: VARIABLES[name].wrap(value) for name, value in values.items()}
    return xr.Dataset(arrays, coords={"spouse": spouses, "time": time_coordinate(time)})


def filled_recording(
    time: list[float],
    spouses: list[str],
    variables: tuple[Variable, ...],
    fill: Callable[[str, xr.Dataset], None],
) -> xr.Dataset:
    """A `recording` of these variables. `fill` gets each person's arrays, in which everything is missing."""
    sizes = {"spouse": len(spouses), "frame": len(time)} | {
        dim: len(labels) for dim, labels in LABELS.items()
    }
    shapes = {variable: [sizes[dim] for dim in variable.dims or () if dim in sizes] for variable in variables}
    result = recording(time, spouses, **{v.name: np.empty(shape, v.dtype) for v, shape in shapes.items()})
    # A person's arrays take memory only once they are written to.
    for name in spouses:
        person = result.sel(spouse=name)
        for array in person.values():
            array.values[...] = np.nan
        fill(name, person)
    return result


def regions(landmarks: Sequence[Any]) -> dict[str, xr.Variable]:
    """The coordinate `region` for these labels of `landmark`, if they are the usual ones."""
    return {"region": xr.Variable("landmark", REGIONS)} if list(landmarks) == LABELS["landmark"] else {}


def time_coordinate(seconds: ArrayLike) -> xr.Variable:
    return xr.Variable("frame", np.asarray(seconds, dtype=float), {"units": "s"})


def window_coordinate(starts: ArrayLike, duration: float) -> xr.Variable:
    return xr.Variable("window", np.asarray(starts, dtype=float), {"units": "s", "duration": duration})


def declaration(signal: xr.DataArray) -> Variable | None:
    """The variable that a signal is. A renamed one is known by its `long_name`, while it keeps its units."""
    named = declared_as(str(signal.name), signal.attrs)
    described = _BY_MEANING.get(str(signal.attrs.get("long_name")))
    if named and named.role is not Role.DERIVED:
        return named
    return described if described and described.units in ("", signal.attrs.get("units")) else named


def kind_of(signal: xr.DataArray) -> Kind | None:
    """The kind that a signal is given, or else is declared with. Failing both, `motion`'s units tell."""
    if KIND in signal.attrs:
        if signal.attrs[KIND] not in list(Kind):
            raise InputError(
                f"`{signal.name}` has {KIND}={signal.attrs[KIND]!r}. Choose from {', '.join(Kind)}."
            )
        return Kind(signal.attrs[KIND])
    declared = declaration(signal)
    if declared and declared.kind:
        return declared.kind
    return Kind.STEP if signal.attrs.get("units") == MOTION.units else None


def resampling_of(signal: xr.DataArray, series: str = "") -> Kind | None:
    """The kind that a signal is resampled as, if that is declared. `series` names one of its action units.

    Only the name counts here: labels that are computed from a measure keep its `long_name` and its units.
    """
    if KIND in signal.attrs:
        return kind_of(signal)
    declared = declared_as(str(signal.name), signal.attrs)
    if declared and declared.kind and declared.units:
        return declared.resampling or declared.kind
    if signal.attrs.get("units") == MOTION.units:
        return Kind.STEP
    unit = re.fullmatch(r"au\d+(_\w)", (series if declared is ACTION_UNITS else str(signal.name)).lower())
    return _ACTION_UNIT_KINDS.get(unit[1]) if unit else None


def channels(signal: xr.DataArray) -> list[str]:
    """The dimensions of one person's frame, such as `angle`."""
    return [str(dim) for dim in signal.dims if dim not in (*PERSON, "frame", "event")]


def frame_rate(signal: xr.DataArray | xr.Dataset) -> float:
    """Frames per second, from the `time` coordinate, which must be even."""
    if "frame" not in signal.dims or "time" not in signal.coords:
        raise InputError(
            "This needs a per-frame signal with a `time` coordinate in seconds. "
            'Add one with signal.assign_coords(time=("frame", np.arange(n) / fps)).'
        )
    time = signal.coords.variables["time"].values
    if len(time) < 2:
        raise InputError("The signal has fewer than 2 frames, so it has no frame rate. Select more frames.")
    step = (time[-1] - time[0]) / (len(time) - 1)
    if not (step > 0 and np.abs(np.diff(time) - step).max() < 0.05 * step):
        raise InputError(
            "The signal's frames are not evenly spaced in time. Mask frames with .where() instead of "
            "dropping them, or put the signal on an even clock with hm.ops.resample."
        )
    return float(f"{1 / step:.10g}")


def missing(dtype: np.dtype[Any]) -> Any:
    """What stands for a missing value of this type."""
    return {"f": np.nan, "c": np.nan, "i": -1, "b": False}.get(dtype.kind, "")
