"""What a table's columns are called in the store."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.readers import units
from hmstore.schema import Array
from hmstore.tabular import Table, cells

#: Columns that together make up a variable of the schema.
COMPOSED = {
    "pose": ["pitch", "yaw", "roll"],
    "motion": ["motion_x", "motion_y"],
    "gaze": ["gaze_x", "gaze_y"],
}
_AS_IN_SCHEMA = ("energy", "confidence")

_WORD = re.compile(r"dB\d*(?![a-z])|[A-Z]?[a-zß-ÿ]+\d*|[A-Z]+\d*(?![a-z])|[^\W_]+")
#: Words that say who or where, as the regions of motion energy are named, and not what was measured.
_REGION = re.compile(
    r"\d+|[a-w]|x\d+|(?:[vps]|roi|region|col|column|me|mea|energy|motion|movement|pixels?|raw|dyad|background"
    r"|head|face|body|upper|lower|upperbody|torso|hands?|arms?|legs?|left|right|kopf|k(?:ö|oe)rper|links|rechts"
    r"|person|subj|subject|pp|participant|proband|partner|speaker|listener|interviewer|interviewee|teacher"
    r"|student|doctor|clinician|pt|pat|patient|patientin|client|th|ther|therapist|therapeut|therapeutin"
    r"|mother|father|mom|dad|parent|caregiver|adult|infant|child|baby|wife|husband|woman|man|female|male)\d*"
)
#: Words for what labs record beside movement. Any other word may be a person's or a region's name.
_MEASURE = re.compile(
    r"(?:loud|loudness|volume|intensity|amplitude|db|dba|spl|rms|f0|hz|voice|audio|sound|speech|pitch|yaw|roll"
    r"|gaze|pupil|blinks?|smile|happy|valence|arousal|pulse|heart|hr|bpm|ibi|eda|gsr|respiration)\d*"
)


def names_a_measure(headers: Iterable[str]) -> bool:
    """Whether any of these columns is plainly something other than motion energy."""
    words = (word for header in headers for word in (*_WORD.findall(header), *cells.key(header).split("_")))
    return any(_MEASURE.fullmatch(word.lower()) for word in words)


def own_words(header: str) -> frozenset[str]:
    """The words of a header that do not say who or where, without their numbers."""
    words = map(str.lower, _WORD.findall(header))
    return frozenset(word.rstrip("0123456789") for word in words if not _REGION.fullmatch(word))


def quantity(headers: Mapping[str, str]) -> str:
    """What the people's columns hold, by the words that their headers share; "" if those say only whose."""
    words = [
        [word for word in map(str.lower, _WORD.findall(header)) if word not in cells.key(spouse).split("_")]
        for spouse, header in headers.items()
    ]
    if len(set(headers.values())) > 1 and not set(words[0]).intersection(*words[1:]):
        words = [[word.rstrip("0123456789") for word in own] for own in words]
    shared = [word for word in words[0] if all(word in own for own in words)]
    if all(_REGION.fullmatch(word) for word in shared):
        return ""
    first = next(iter(headers.values()))
    return cells.key(first) if shared == list(map(str.lower, _WORD.findall(first))) else "_".join(shared)


def signed(variable: str) -> tuple[str, int]:
    """A `variable` as a name and a factor: `-yaw` is the yaw, from a column with the other sign."""
    return cells.key(variable), -1 if variable.lstrip().startswith(("-", "\u2212")) else 1


def is_declared(name: str, names: set[str]) -> bool:
    """Whether a column of this name, among these, is part of a variable of the schema."""
    return name in _AS_IN_SCHEMA or any(name in parts and names >= set(parts) for parts in COMPOSED.values())


def variables(table: Table, signals: dict[str, Array], angle_unit: str | None) -> dict[str, xr.Variable]:
    """(person, frame) arrays as the schema's variables, or else under names that keep clear of those."""
    own = dict(signals)
    known = {name: own.pop(name) for name in _AS_IN_SCHEMA if name in own}
    for name, parts in COMPOSED.items():
        if not all(part in own for part in parts):
            continue
        values = np.stack([own[part] for part in parts], axis=-1)
        rows = values.reshape(-1, len(parts))
        if name == "gaze" and not _is_direction(rows, angle_unit):
            continue
        if schema.VARIABLES[name].units == "degrees":
            values = units.in_degrees(table, rows, angle_unit).reshape(values.shape)
        known[name] = values
        own = {key: array for key, array in own.items() if key not in parts}
    if angle_unit:
        own |= {name: own[name] * units.DEGREES[angle_unit] for name in COMPOSED["pose"] if name in own}
    stored = {name: schema.VARIABLES[name].wrap(values).variable for name, values in known.items()}
    for name, values in own.items():
        if (free := cells.variable_name(name)) in stored:
            raise InputError(f'{table.name} has two columns for "{free}". Give one another `variable`.')
        stored[free] = xr.Variable(("spouse", "frame"), values.astype(np.float32, copy=False))
    return stored


def _is_direction(gaze: Array, unit: str | None) -> bool:
    """`gaze_x` is often a place on a screen, in pixels or from 0 to 1."""
    if unit == "radians":
        return not units.look_like_degrees(gaze)
    return not (np.abs(gaze) > 180).any() and (unit is not None or not units.look_like_radians(gaze))


def labelled(data: xr.Dataset, arrays: Mapping[str, xr.Variable]) -> xr.Dataset:
    """A recording with these variables too, and the labels of their dimensions."""
    dims = dict.fromkeys(str(dim) for array in arrays.values() for dim in array.dims)
    labels = {dim: schema.LABELS[dim] for dim in dims if dim in schema.LABELS}
    data = data.assign_coords(labels)
    data.update(arrays)
    return data
