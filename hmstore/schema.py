"""Every variable and dimension, declared once."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from hmstore.errors import InputError

Array = NDArray[Any]

PERSON = ("session", "spouse")

#: Where a person is: "left", "right", a pixel box (left, top, right, bottom), or None for the main one.
Position = str | tuple[float, float, float, float] | None

#: Dimensions whose labels never vary.
LABELS: dict[str, list[Any]] = {
    "axis": ["x", "y"],
    "angle": ["pitch", "yaw", "roll"],
    "landmark": list(range(49)),
    "space": ["x", "y", "z"],
    "edge": ["left", "top", "right", "bottom"],
    "derivative": ["displacement", "velocity", "acceleration"],
}

#: Dimensions that run along time, so that their length differs between sessions. `frame` carries a `time`
#: coordinate. `window` is labelled with each window's start, and has its `duration` as an attribute.
#: All are in seconds.
TIME_DIMS = ("frame", "window")

#: The measures of movement, the preferred first.
MOVEMENT = ("motion", "pose", "energy")

#: The side of `box`, in face widths.
BOX_SIDE = 1.5

_VIDEO = "3gp asf avi dv flv m2t m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf ogv tod ts vob webm wmv y4m"
#: The files that count as video.
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _VIDEO.split())

VARIABLES: dict[str, Variable] = {}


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


@dataclass(frozen=True)
class Variable:
    """A named quantity. `dims` are None where they follow the input of the operator that makes it."""

    name: str
    dims: tuple[str, ...] | None
    units: str
    meaning: str
    dtype: str = "float32"
    #: A velocity, whose frame n holds the step from frame n-1.
    is_step: bool = False
    role: Role = Role.DERIVED

    def __post_init__(self) -> None:
        VARIABLES[self.name] = self

    @property
    def attrs(self) -> dict[str, str]:
        return {"long_name": self.meaning} | ({"units": self.units} if self.units else {})

    def label(self, array: xr.DataArray, *, units: str | None = None) -> xr.DataArray:
        """`array` with this variable's name, type and attributes."""
        labelled = array.astype(self.dtype, copy=False).rename(self.name)
        labelled.attrs = self.attrs | ({"units": units} if units else {})
        return labelled

    def wrap(self, values: ArrayLike) -> xr.DataArray:
        """One session's values, in the declared order of dimensions, as a labelled array."""
        dims = [dim for dim in self.dims or () if dim != "session"]
        coords = {dim: LABELS[dim] for dim in dims if dim in LABELS}
        return self.label(xr.DataArray(np.asarray(values), dims=dims, coords=coords))


_FRAME = (*PERSON, "frame")
_tracked = partial(Variable, role=Role.TRACKED)
_coded = partial(Variable, role=Role.CODED)
_descriptive = partial(Variable, role=Role.DESCRIPTIVE)

MOTION = _tracked(
    "motion", (*_FRAME, "axis"), "face widths/s", "head velocity; +x right, +y down", is_step=True
)
POSE = _tracked(
    "pose",
    (*_FRAME, "angle"),
    "degrees",
    "head angle; +pitch nose up, +yaw nose toward the image's left, +roll clockwise",
)
LANDMARKS = _tracked(
    "landmarks", (*_FRAME, "landmark", "space"), "face widths", "face points with rigid motion removed"
)
CONFIDENCE = _tracked("confidence", _FRAME, "1", "how far to trust the frame, from 0 to 1")
BOX = _tracked(
    "box", (*_FRAME, "edge"), "pixels", "a square of 1.5 face widths, centred on the origin of `landmarks`"
)
ENERGY = _tracked("energy", _FRAME, "1", "motion energy, on the source's own scale")
ACTION_UNITS = _tracked("action_units", (*_FRAME, "action_unit"), "1", "action units, on the source's scale")
GAZE = _tracked("gaze", (*_FRAME, "axis"), "degrees", "gaze direction; +x right, +y down")
RATINGS = _coded("ratings", (*_FRAME, "rater"), "1", "continuous rating, held over each of the rater's bins")
SCORES = _coded("scores", (*PERSON, "code", "rater"), "1", "session-level rating", "float64")
EVENTS = _coded("events", (*_FRAME, "event"), "", "whether the frame lies in an event", "bool")

N_FRAMES = _descriptive("n_frames", ("session",), "", "the session's length in frames", "int64")
GROUP = _descriptive("group", ("session",), "", "the couple or family", "str")
SOURCE = _descriptive("source", ("session",), "", "the tracker or file format that the data came from", "str")
SOURCE_FPS = _descriptive("source_fps", ("session",), "Hz", "the source's own frame rate", "float64")
FACE_WIDTH = _descriptive("face_width", PERSON, "pixels", "median width from cheek to cheek", "float64")
RATING_BIN = _descriptive("rating_bin", PERSON, "s", "length of the raters' own bins", "float64")

SPECTRUM = Variable("spectrum", None, "log power", "natural log of the power in a window")
LSF = Variable("lsf", None, "radians", "line spectral frequencies of a window, at 30 Hz")
CLUSTER = Variable("cluster", None, "", "motion type of a window; -1 where missing", "int16")
SEGMENT = Variable("segment", None, "", "number of a run of valid, selected frames; -1 outside", "int32")
DISPLACEMENT = Variable("displacement", None, "", "distance from the mean position")
VELOCITY = Variable("velocity", None, "", "change of displacement per second")
ACCELERATION = Variable("acceleration", None, "", "change of velocity per second")
COMPONENTS = Variable("components", None, "", "scores on principal components")
RMS = Variable("rms", None, "", "root mean square of displacement, velocity and acceleration")
SYNCHRONY = Variable("synchrony", None, "1", "correlation of the two people; at +lag the first leads")
SYNCHRONY_SUMMARY = Variable("synchrony_summary", None, "1", "mean |Fisher z| of `synchrony` over windows")
COHERENCE = Variable("coherence", None, "1", "magnitude-squared coherence of the two people")
TRANSITIONS = Variable("transitions", None, "1", "chance of the partner's motion type after one's own")

TRACKED = frozenset(name for name, variable in VARIABLES.items() if variable.role is Role.TRACKED)


def recording(time: ArrayLike, spouses: list[str], **values: ArrayLike) -> xr.Dataset:
    """One recording's arrays, named as in the schema and with no `session`, on its own clock."""
    arrays = {name: VARIABLES[name].wrap(value) for name, value in values.items()}
    return xr.Dataset(arrays, coords={"spouse": spouses, "time": time_coordinate(time)})


def time_coordinate(seconds: ArrayLike) -> xr.Variable:
    return xr.Variable("frame", np.asarray(seconds, dtype=float), {"units": "s"})


def window_coordinate(starts: ArrayLike, duration: float) -> xr.Variable:
    return xr.Variable("window", np.asarray(starts, dtype=float), {"units": "s", "duration": duration})


def is_step(signal: xr.DataArray) -> bool:
    """Whether a signal is already a velocity, as `motion` is."""
    declared = VARIABLES.get(str(signal.name))
    return signal.attrs.get("units") == MOTION.units or (declared is not None and declared.is_step)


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
