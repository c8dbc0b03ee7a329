"""py-feat's CSV files."""

import re

import numpy as np
import xarray as xr

from hmstore.errors import InputError
from hmstore.readers import faces, naming, people, plain, series
from hmstore.readers.clock import Clock
from hmstore.readers.faces import Faces
from hmstore.readers.request import Request
from hmstore.readers.units import DEGREES, HALF_TURN
from hmstore.schema import Array
from hmstore.tabular import Table

_OLD = {"Pitch": 1.0, "Yaw": 1.0, "Roll": 1.0}
_NEW = {"Pitch": DEGREES["radians"], "Yaw": DEGREES["radians"], "Roll": -DEGREES["radians"]}
#: For each release: the columns that hold our pitch, yaw and roll, and the factor for each.
CONVENTIONS: dict[tuple[int, ...], dict[str, float]] = {
    **dict.fromkeys([(0, 4, 0), (0, 5, 0), (0, 5, 1), (0, 6, 0), (0, 6, 1), (0, 6, 2)], _OLD),
    **{(2, 0, patch): _NEW for patch in range(4)},
    **{(2, 1, patch): _NEW for patch in range(6)},
}
_KNOWN = "0.4.0 to 0.6.2 and 2.0.0 to 2.1.5"
#: Detectorv2's pitch is noise before this release, and has the other sign in it.
_FIRST_PITCH = (2, 1, 0)
_BOX = ["FaceRectX", "FaceRectY", "FaceRectWidth", "FaceRectHeight"]
_BY_HAND = (
    "If you know its signs, give its Pitch, Yaw and Roll a row each in recordings.csv, with `column`, "
    "`variable` (such as pitch, or -pitch) and `angle_unit`."
)


def recognises(table: Table) -> bool:
    """Also with columns dropped or renamed, since a plain table's angles would be taken as they stand."""
    box, score = (_spelled(table, name) in table for name in ("FaceRectX", "FaceScore"))
    units = bool(_action_units(table))
    # py-feat writes no time. Beside one, `face_score` may be any script's, and `pitch` a voice's.
    if plain.clock(table).stamp:
        return (box and score) or (units and (box or score or "Yaw" in table))
    return box or score or (units and "Pitch" in table)


def _spelled(table: Table, name: str) -> str:
    """One of py-feat's headers as this table has it, which may be `Face Score` or `face_score`."""
    return next((key for key in table.keys if key.replace("_", "") == name.lower()), name)


def clock(table: Table) -> Clock:
    """`approx_time` is in whole seconds, so only the frame numbers serve."""
    return Clock(plain.clock(table).frame, origin=0)


def count_people(table: Table) -> int:
    return people.count(_faces(table, clock(table)))


def read(table: Table, request: Request) -> xr.Dataset:
    """Pose, motion and action units. Its landmarks have no depth, so turning cannot be taken out of them."""
    named = {naming.signed(name)[0] for own in request.variables.values() for name in own.values()}
    is_by_hand = named >= set(naming.COMPOSED["pose"])
    if "x_68" in table and not is_by_hand:
        raise InputError(f"{table.name} is from py-feat's MPDetector, whose signs are unknown. {_BY_HAND}")
    timing = clock(table).as_asked(table, request)
    rows = _faces(table, timing)
    request = request.of_everyone(table.name, lambda: people.count(rows))
    angles = rows.values.pop("pose", None)
    if angles is not None and np.isfinite(angles[rows.found]).any() and not is_by_hand:
        rows.values["pose"] = angles * _factors(table, rows, angles[rows.found], request.version)
    return series.recording(table, rows, timing, request, "py-feat")


def _faces(table: Table, timing: Clock) -> Faces:
    """The rows, with `pose` still as py-feat wrote it."""
    score, box = _spelled(table, "FaceScore"), [_spelled(table, name) for name in _BOX]
    groups = {"pose": list(_OLD), "confidence": [score], "action_units": _action_units(table)}
    # MPDetector's points are numbered otherwise.
    has_points = "x_68" not in table and all(name in table for name in faces.PIXELS)
    groups |= {"pixels": faces.PIXELS} if has_points else {"box": box}
    frames, stamps, parts = faces.read_groups(table, timing, groups, partial=["pose"])
    found = np.any([np.isfinite(values).any(axis=0) for values in parts.values()], axis=0)
    rows = Faces(frames, stamps, found, action_units=groups["action_units"])
    if "pixels" in parts:
        rows.place(*faces.centre_and_width(parts.pop("pixels")))
    if "box" in parts:
        corner, size = np.split(parts.pop("box"), 2)
        rows.place((corner + size / 2).T, size[0])
        rows.is_steady = False
    if "confidence" in parts:
        rows.values["confidence"] = parts.pop("confidence")[0].clip(0, 1)
        rows.found &= rows.values["confidence"] > 0
    rows.values |= {name: values.T for name, values in parts.items()}
    return rows


def _action_units(table: Table) -> list[str]:
    return sorted(key.upper() for key in table.keys if re.fullmatch(r"au\d\d", key))


def _factors(table: Table, rows: Faces, angles: Array, version: str | None) -> list[float]:
    """Only the oldest versions wrote degrees, and an angle beyond pi cannot be radians."""
    in_degrees, is_second_detector = (np.abs(angles) > HALF_TURN).any(), "mesh_x_0" in table
    if version is None and in_degrees and not is_second_detector:
        return list(_OLD.values())
    release = _release(table, version, is_exact=is_second_detector)
    if in_degrees and CONVENTIONS[release] is not _OLD:
        raise InputError(
            f"{table.name} has angles in degrees, but py-feat {version} wrote radians. Correct the `version`."
        )
    if CONVENTIONS[release] is _OLD and (is_second_detector or "gaze_angle" in table):
        raise InputError(
            f"{table.name} has columns that py-feat {version} did not write. Correct the `version`."
        )
    pitch, yaw, roll = CONVENTIONS[release].values()
    if is_second_detector and release == _FIRST_PITCH:
        pitch = -pitch
    if is_second_detector and release < _FIRST_PITCH:
        pitch = np.nan
        rows.notes.append(
            f"{table.name} is from Detectorv2 of py-feat {version}, whose pitch is noise, so pitch is "
            "missing. Measures of rotation need all three angles: run py-feat 2.1.1 or later."
        )
    return [pitch, yaw, roll]


def _release(table: Table, version: str | None, *, is_exact: bool) -> tuple[int, ...]:
    """A spreadsheet may have made 0.6 of 0.6.0, which will do unless the release `is_exact`."""
    parts = re.fullmatch(r"v?(\d+)(?:[.,](\d+))?(?:\.(\d+))?", version or "")
    if version is None or (is_exact and parts and not parts[3]):
        raise InputError(
            f"{table.name} does not settle py-feat's units and signs, which changed between versions. Give "
            f"the version that wrote it, in full, in the `version` column of recordings.csv; known are "
            f"{_KNOWN}."
        )
    release = tuple(map(int, parts.groups("0"))) if parts else ()
    if release not in CONVENTIONS:
        raise InputError(
            f'{table.name}: the units and signs of py-feat "{version}" are unknown; known are the releases '
            f"{_KNOWN}. A file in degrees needs no `version`. {_BY_HAND}"
        )
    return release
