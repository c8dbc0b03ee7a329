"""py-feat's CSV files."""

import re

import numpy as np
import xarray as xr

from hmstore.errors import InputError
from hmstore.readers import faces
from hmstore.readers.clock import Clock
from hmstore.readers.faces import Faces
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table

_DEGREES = 180 / np.pi

#: By first and last version: the columns that hold our pitch, yaw and roll, and the factor for each.
CONVENTIONS = {
    ((0, 3, 8), (0, 6, 2)): {"Pitch": 1.0, "Yaw": 1.0, "Roll": 1.0},
    ((0, 7, 0), (0, 7, 0)): {"Pitch": -_DEGREES, "Roll": _DEGREES, "Yaw": _DEGREES},
    ((2, 0, 0), (2, 0, 3)): {"Pitch": _DEGREES, "Yaw": _DEGREES, "Roll": -_DEGREES},
}
_ANGLES = ["Pitch", "Yaw", "Roll"]
_KNOWN = "0.3.8 to 0.6.2, 0.7.0 and 2.0.0 to 2.0.3"


def recognises(table: Table) -> bool:
    """Also with columns dropped or renamed, since a plain table's angles would be taken as they stand."""
    boxed = any(key.replace("_", "") in ("facerectx", "facescore") for key in table.keys)
    return boxed or ("Pitch" in table and bool(_action_units(table)))


def clock(table: Table) -> Clock:
    """`approx_time` is in whole seconds, so only the frame numbers serve."""
    return Clock("frame", origin=0)


def count_people(table: Table) -> int:
    return faces.count_people(_faces(table))


def read(table: Table, request: Request) -> xr.Dataset:
    """Pose, motion and action units. Its landmarks have no depth, so turning cannot be taken out of them."""
    if "x_68" in table:
        raise InputError(
            f"{table.name} is from py-feat's MPDetector, whose signs are not established. "
            "Convert it to a plain table with pitch, yaw and roll in degrees."
        )
    rows = _faces(table)
    angles = rows.values["pose"]
    convention = _convention(table, angles[rows.found], request.version)
    rows.values["pose"] = angles[:, [_ANGLES.index(name) for name in convention]] * list(convention.values())
    return faces.recording(table, rows, clock(table), request).assign_attrs(source="py-feat")


def _faces(table: Table) -> Faces:
    """The rows, with `pose` still as py-feat wrote it."""
    groups = {"confidence": ["FaceScore"], "action_units": _action_units(table), "pixels": faces.PIXELS}
    frames, stamps, parts = faces.read_groups(table, clock(table), {"pose": _ANGLES}, groups)
    rows = Faces(frames, stamps, np.isfinite(parts["pose"][0]), action_units=groups["action_units"])
    if "pixels" in parts:
        rows.place(*faces.centre_and_width(parts.pop("pixels")))
    if "confidence" in parts:
        rows.values["confidence"] = parts.pop("confidence")[0].clip(0, 1)
        rows.found &= rows.values["confidence"] > 0
    rows.values |= {name: values.T for name, values in parts.items()}
    return rows


def _action_units(table: Table) -> list[str]:
    return sorted(key.upper() for key in table.keys if re.fullmatch(r"au\d\d", key))


def _convention(table: Table, angles: Array, version: str | None) -> dict[str, float]:
    """Only the oldest versions wrote degrees, and an angle beyond pi cannot be radians."""
    oldest = next(iter(CONVENTIONS.values()))
    in_degrees = (np.abs(angles) > np.pi + 1e-3).any()
    if version is None:
        if in_degrees or not angles.size:
            return oldest
        raise InputError(
            f"{table.name} does not settle py-feat's units and signs, which changed between versions. Give "
            f"the version that wrote it in the `version` column of recordings.csv; known are {_KNOWN}."
        )
    parts = re.fullmatch(r"v?(\d+)(?:[.,](\d+))?(?:\.(\d+))?", version)
    number = tuple(map(int, parts.groups("0"))) if parts else ()
    convention = next((c for (first, last), c in CONVENTIONS.items() if first <= number <= last), None)
    if convention is None:
        raise InputError(
            f'{table.name}: the units and signs of py-feat "{version}" are unknown; known are {_KNOWN}. '
            "Convert it to a plain table with pitch, yaw and roll in degrees."
        )
    if in_degrees and convention is not oldest:
        raise InputError(
            f"{table.name} has angles in degrees, but py-feat {version} wrote radians. Correct the `version`."
        )
    return convention
