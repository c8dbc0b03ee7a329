"""OpenFace's CSV files."""

import re
from dataclasses import replace

import numpy as np
import xarray as xr

from hmstore.errors import InputError
from hmstore.phrases import joined
from hmstore.readers import faces, people, plain, series, units
from hmstore.readers.clock import Clock
from hmstore.readers.faces import CENTRE, CHEEKS, STABLE, Faces
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table

#: The inner 49 of the 68 points: all but the jaw line and the inner corners of the mouth.
INNER = [point for point in range(17, 68) if point not in (60, 64)]
_POINTS = list(dict.fromkeys(INNER + CHEEKS + CENTRE))
#: So many rows are worked on together, which keeps them in the processor's cache.
_BLOCK = 512

#: OpenFace sets a head's distance by assuming that it is about so wide, in millimetres.
MODEL_WIDTH = 140.0
#: Its `success` is a confidence above this.
_VALID = 0.725
#: Its tracker of several faces lets one go after five failures, so it writes no longer run than this.
_PATIENCE = 10
_ACTION_UNIT = re.compile(r"au\d\d_[rc]")
_OWN = re.compile(r"face_id|confidence|au\d\d_[rc]|(?:gaze|pose|eye_lmk|p)_.*|[xyz]_\d+")
_THIRD_VERSION = {"face_detection", "action_units", "gaze_yaw"}


def recognises(table: Table) -> bool:
    """Also with columns dropped. A table with a clock of its own has been reworked, and is a plain one."""
    keys = set(table.keys)
    if keys & {"pose_rx", "pose_ry", "pose_rz"} or keys >= _THIRD_VERSION:
        return True
    is_marked = any(map(_ACTION_UNIT.fullmatch, keys)) or keys & {"pose_tx", "gaze_angle_x", "gaze_0_x"}
    if "success" in keys:
        return bool(is_marked) or (_has_pixels(table) and "x_67" in keys and "x_68" not in keys)
    return bool(is_marked) and plain.clock(table).stamp in (None, "timestamp")


def clock(table: Table) -> Clock:
    if set(table.keys) >= _THIRD_VERSION:
        raise InputError(
            f"{table.name} is from OpenFace 3, which writes no head pose, does not name its action units, "
            "and stamps each frame with the time at which it was processed. Ingest the video itself, or the "
            "output of OpenFace 2."
        )
    return replace(plain.clock(table), fastest=Clock.fastest)


def count_people(table: Table) -> int:
    groups = _groups(table)
    return people.count(_faces(table, groups | {"points": []}, None))


def read(table: Table, request: Request) -> xr.Dataset:
    """Pose, motion, landmarks, action units and gaze, as far as the file has the columns for them."""
    groups = _groups(table)
    rows = _faces(table, groups, request)
    request = request.of_everyone(table.name, lambda: people.count(rows))
    rows.action_units = [name[:4].upper() + name[4:].lower() for name in groups["units"]]
    if not rows.values.keys() - {"confidence"} and rows.centre is None:
        raise InputError(f"{table.name} has no pose, landmarks, gaze or action units. Export it with them.")
    if "pose" in rows.values and (absent := [name for name in groups["angles"] if name not in table]):
        rows.notes.append(f"{table.name} lacks {joined(absent)}. Measures of rotation need all three angles.")
    timing = clock(table).as_asked(table, request)
    rows.added = _added(table, timing)
    result = series.recording(table, rows, timing, request, "openface")
    for shapes in result["landmarks"].values if "landmarks" in result else []:
        _steady(shapes)
    return result


def _faces(table: Table, groups: dict[str, list[str]], request: Request | None) -> Faces:
    """The rows. Without a request, they are only to be counted."""
    timing = clock(table).as_asked(table, request or Request(fps=1))
    frames, stamps, parts = faces.read_groups(table, timing, groups, partial=("angles", "gaze"))
    rows = Faces(frames, stamps, _found(parts), ids=parts["ids"][0] if "ids" in parts else None)
    rows.has_every_frame = _keeps_failed_rows(rows)
    if request:
        _to_radians(table, parts, rows.found, request.angle_unit)
    # Failed rows hold zeros or worse; they are dropped when the rows are dealt out to people.
    with np.errstate(all="ignore"):
        rows.values = _variables(parts)
        if "angles" in parts and np.isnan(parts["angles"]).all(axis=1).any():
            del parts["angles"]
        _locate(rows, parts)
    return rows


def _found(parts: dict[str, Array]) -> Array:
    """Which rows have a face, by the best evidence that the file has kept."""
    if "success" in parts:
        return np.asarray(parts["success"][0] == 1)
    if "confidence" in parts:
        return np.asarray(parts["confidence"][0] > _VALID)
    if pose := [parts[name] for name in ("angles", "place") if name in parts]:
        return np.asarray(np.nan_to_num(np.vstack(pose)).any(axis=0))
    return np.ones(next(iter(parts.values())).shape[1], bool)


def _keeps_failed_rows(rows: Faces) -> bool:
    """FeatureExtraction writes every frame. FaceLandmarkVidMulti writes none once it has let a face go."""
    if len(np.unique(rows.frames)) < len(rows.frames):
        return False
    edges = np.flatnonzero(np.r_[True, rows.found, True])
    return bool(np.diff(edges).max() - 1 > _PATIENCE)


def _to_radians(table: Table, parts: dict[str, Array], found: Array, unit: str | None) -> None:
    """Whoever has turned the angles into degrees may have left the gaze as it was."""
    names = [name for name in ("angles", "gaze") if name in parts]
    large = [name for name in names if units.look_like_degrees(parts[name].T[found])]
    if large and unit != "degrees":
        raise InputError(
            f"{table.name} has angles of up to {np.nanmax(np.abs(parts[large[0]].T[found])):.3g}, but "
            "OpenFace writes radians. If they were turned into degrees, give `angle_unit` as degrees in "
            "recordings.csv."
        )
    for name in (large or names) if unit == "degrees" else []:
        parts[name] = np.radians(parts[name])
    for name in names:
        parts[name][:, (np.abs(parts[name]) > units.HALF_TURN).any(axis=0)] = np.nan


def _groups(table: Table) -> dict[str, list[str]]:
    """The columns to read, by what they hold."""
    solid = "Z_0" in table
    # OpenFace 1 once headed the last of these `gaze_2_z`.
    eyes = ["gaze_0_x", "gaze_0_y", "gaze_0_z", "gaze_1_x", "gaze_1_y"]
    eyes.append("gaze_2_z" if "gaze_2_z" in table else "gaze_1_z")
    if table.count("x_0") > 1 and "Z_0" not in table.names:
        raise InputError(
            f"{table.name} has lost the letter case that tells x_0 from X_0. Use OpenFace's own header."
        )
    return {
        "success": ["success"],
        "ids": ["face_id"],
        "confidence": ["confidence"],
        "angles": ["pose_Rx", "pose_Ry", "pose_Rz"],
        "place": ["pose_Tx", "pose_Ty", "pose_Tz"],
        "gaze": ["gaze_angle_x", "gaze_angle_y"],
        "eyes": [] if "gaze_angle_x" in table else eyes,
        "pixels": faces.PIXELS if _has_pixels(table) else [],
        "points": [f"{axis}_{point}" for point in _POINTS for axis in "XYZ" if solid],
        "units": sorted(filter(_ACTION_UNIT.fullmatch, table.keys)),
    }


def _has_pixels(table: Table) -> bool:
    """Only letter case tells the pixels, x_0, from the millimetres, X_0."""
    return table.count("x_0") > (1 if "Z_0" in table else 0)


def _added(table: Table, timing: Clock) -> list[int]:
    """A table without `success` has been reworked, and may have gained columns of other signals."""
    if "success" in table:
        return []
    places = [place for place in plain.signals_of(table, timing) if not _OWN.fullmatch(table.keys[place])]
    return [place for place in places if table.count(table.keys[place]) == 1]


def _variables(parts: dict[str, Array]) -> dict[str, Array]:
    values = {}
    if "confidence" in parts:
        values["confidence"] = parts["confidence"][0].clip(0, 1)
    if "angles" in parts:
        values["pose"] = np.degrees(parts["angles"].T) * [-1, 1, 1]
    if "angles" in parts and "points" in parts:
        points = parts["points"].reshape(len(_POINTS), 3, -1)
        values["landmarks"] = _facing_front(points, _rotation(parts["angles"]))
    if "units" in parts:
        values["action_units"] = parts["units"].T.astype(np.float32)
    if "gaze" in parts:
        values["gaze"] = np.degrees(parts["gaze"].T)
    if "eyes" in parts:
        sight = parts["eyes"][:3] + parts["eyes"][3:]
        values["gaze"] = np.degrees(np.arctan2(sight[:2], -sight[2]).T)
    return values


def _locate(rows: Faces, parts: dict[str, Array]) -> None:
    if "pixels" in parts:
        centre, width = faces.centre_and_width(parts["pixels"])
        # A head that is turned away looks narrower than it is.
        shown = np.hypot(*_rotation(parts["angles"])[:2, 0]) if "angles" in parts else 1
        rows.place(centre, width / shown)
    elif "place" in parts:
        x, y, z = parts["place"]
        rows.place(np.stack([x / z, y / z], axis=1), MODEL_WIDTH / z, in_pixels=False)


def _rotation(angles: Array) -> Array:
    """Rx Ry Rz as (3, 3, row), which is OpenFace's convention and ours."""
    radians = angles.astype(np.float32)
    (sx, sy, sz), (cx, cy, cz) = np.sin(radians), np.cos(radians)
    return np.array(
        [
            [cy * cz, -cy * sz, sy],
            [cx * sz + sx * sy * cz, cx * cz - sx * sy * sz, -sx * cy],
            [sx * sz - cx * sy * cz, sx * cz + cx * sy * sz, cx * cy],
        ]
    )


def _facing_front(points: Array, rotation: Array) -> Array:
    """From (point, axis, row) to the inner points, centred, turned back by the pose and in face widths."""
    centre = points[[_POINTS.index(point) for point in CENTRE]].mean(axis=0)
    left, right = (points[_POINTS.index(point)] for point in CHEEKS)
    # OpenFace projects its points back from the picture, which spreads the cheeks, since they lie deeper.
    width = np.linalg.norm(right - left, axis=0) * 2 * centre[2] / (left + right)[2]
    turn = (rotation / width).astype(np.float32)
    shapes = np.empty((len(width), len(INNER), 3), np.float32)
    for first in range(0, len(width), _BLOCK):
        rows = slice(first, first + _BLOCK)
        centred = (points[: len(INNER), :, rows] - centre[:, rows]).astype(np.float32)
        shapes[rows] = np.einsum("par,abr->pbr", centred, turn[..., rows]).transpose(2, 0, 1)
    return shapes


def _steady(shapes: Array) -> None:
    """Take out, in place, the moving and scaling that the stable points still show against their mean.

    OpenFace's pose leaves a few degrees in its 3D points. Angles that small are linear, so one
    least-squares projection serves every frame.
    """
    flat = shapes.reshape(len(shapes), -1)
    seen = np.isfinite(flat.sum(axis=1))
    if not seen.any():
        return
    mean = flat.mean(axis=0, where=seen[:, None], dtype=float).reshape(-1, 3)
    shifts = np.broadcast_to(np.eye(3)[:, None], (3, *mean.shape))
    moves = np.concatenate([shifts, np.cross(shifts, mean), [mean]]).reshape(7, -1).astype(np.float32)
    fit = np.linalg.pinv(moves * np.isin(INNER, STABLE).repeat(3))
    for first in range(0, len(flat), _BLOCK):
        block = flat[first : first + _BLOCK]
        block -= (block - mean.ravel().astype(np.float32)) @ fit @ moves
