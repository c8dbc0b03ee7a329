"""OpenFace's CSV files."""

from __future__ import annotations

import re

import numpy as np
import xarray as xr

from hmstore.errors import InputError
from hmstore.readers import faces, seats
from hmstore.readers.clock import Clock
from hmstore.readers.faces import CHEEKS, STABLE, Faces
from hmstore.readers.request import Request
from hmstore.schema import Array
from hmstore.tabular import Table

#: The inner 49 of the 68 points: all but the jaw line and the inner corners of the mouth.
INNER = [point for point in range(17, 68) if point not in (60, 64)]
_ANCHORS = [INNER.index(point) for point in STABLE]

#: OpenFace sets a head's distance by assuming that it is about so wide, in millimetres.
MODEL_WIDTH = 140.0


def recognises(table: Table) -> bool:
    return "pose_Rx" in table or all(name in table for name in ("frame", "confidence", "success"))


def clock(table: Table) -> Clock:
    return Clock("frame", "timestamp" if "timestamp" in table else None)


def count_people(table: Table) -> int:
    frames, _, (success,) = clock(table).read(table, ["success"])
    return seats.count(frames[success == 1])


def read(table: Table, request: Request) -> xr.Dataset:
    """Pose, motion, landmarks, action units and gaze, as far as the file has the columns for them."""
    groups = _groups(table)
    frames, stamps, values = clock(table).read(table, [name for names in groups.values() for name in names])
    parts = dict(
        zip(groups, np.split(values, np.cumsum([len(n) for n in groups.values()])[:-1]), strict=True)
    )
    rows = Faces(frames, stamps, parts["success"][0] == 1, ids=parts["ids"][0] if "ids" in parts else None)
    # Failed rows hold zeros or worse; they are dropped when the rows are dealt out to people.
    with np.errstate(all="ignore"):
        rows.values = _variables(parts)
        _locate(rows, parts)
    rows.action_units = [name[:4].upper() + name[4:].lower() for name in groups.get("units", [])]
    if not rows.values.keys() - {"confidence"} and rows.centre is None:
        raise InputError(f"{table.name} has no pose, landmarks, gaze or action units. Export it with them.")
    result = faces.recording(table, rows, clock(table), request)
    for shapes in result["landmarks"].values if "landmarks" in result else []:
        _steady(shapes)
    return result.assign_attrs(source="openface")


def _groups(table: Table) -> dict[str, list[str]]:
    """The columns to read, by what they hold. Parsing only these is most of the speed."""
    solid = "Z_0" in table
    optional = {
        "ids": ["face_id"],
        "confidence": ["confidence"],
        "angles": ["pose_Rx", "pose_Ry", "pose_Rz"],
        "place": ["pose_Tx", "pose_Ty", "pose_Tz"],
        "gaze": ["gaze_angle_x", "gaze_angle_y"],
        "eyes": [f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz" if "gaze_angle_x" not in table],
        # Only letter case tells the pixels, x_0, from the millimetres, X_0.
        "pixels": faces.pixel_columns(CHEEKS + STABLE) if table.count("x_0") > solid else [],
        "points": [f"{axis}_{point}" for point in CHEEKS + INNER for axis in "XYZ" if solid],
        "units": sorted(key for key in table.keys if re.fullmatch(r"au\d\d_[rc]", key)),
    }
    present = {group: names for group, names in optional.items() if any(name in table for name in names)}
    return {"success": ["success"]} | present


def _variables(parts: dict[str, Array]) -> dict[str, Array]:
    values = {}
    if "confidence" in parts:
        values["confidence"] = parts["confidence"][0].clip(0, 1)
    if "angles" in parts:
        values["pose"] = np.degrees(parts["angles"].T) * [-1, 1, 1]
    if "angles" in parts and "points" in parts:
        points = parts["points"].T.astype(np.float32, order="C").reshape(-1, len(CHEEKS + INNER), 3)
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
        rows.centre, rows.width = faces.centre_and_width(parts["pixels"])
        if "angles" in parts:  # A head that is turned away looks narrower than it is.
            rows.width /= np.hypot(*_rotation(parts["angles"])[:, :2, 0].T)
    elif "place" in parts:
        x, y, z = parts["place"]
        rows.centre, rows.width, rows.in_pixels = np.stack([x / z, y / z], axis=1), MODEL_WIDTH / z, False
    if rows.centre is not None and rows.width is not None:
        rows.found &= np.isfinite(rows.centre).all(axis=1) & (rows.width > 0)


def _rotation(angles: Array) -> Array:
    """Rx Ry Rz for each row, which is OpenFace's convention and ours."""
    (sx, sy, sz), (cx, cy, cz) = np.sin(angles), np.cos(angles)
    matrix = [
        [cy * cz, -cy * sz, sy],
        [cx * sz + sx * sy * cz, cx * cz - sx * sy * sz, -sx * cy],
        [sx * sz - cx * sy * cz, sx * cz + cx * sy * sz, cx * cy],
    ]
    return np.array(matrix, dtype=np.float32).transpose(2, 0, 1)


def _facing_front(points: Array, rotation: Array) -> Array:
    """The inner points about their stable centre, turned back by the pose, in that row's face widths."""
    width = np.linalg.norm(points[:, 1] - points[:, 0], axis=1)
    inner = points[:, len(CHEEKS) :]
    turned: Array = inner @ (rotation / width[:, None, None])
    turned -= turned[:, _ANCHORS].mean(axis=1, keepdims=True)
    return turned


def _steady(shapes: Array) -> None:
    """Take out, in place, the turning and scaling that the stable points still show against their mean.

    OpenFace's pose leaves a few degrees in its 3D points. Angles that small are linear, so one
    least-squares projection serves every frame.
    """
    seen = np.isfinite(shapes[:, 0, 0] + shapes[:, _ANCHORS].sum(axis=(1, 2)))
    if not seen.any():
        return
    flat = shapes.reshape(len(shapes), -1)
    mean = np.mean(flat, axis=0, where=seen[:, None] & np.isfinite(flat), dtype=float).reshape(-1, 3)
    moves = np.stack([mean, *(np.cross(axis, mean) for axis in np.eye(3))])
    drift = (shapes[:, _ANCHORS] - mean[_ANCHORS]).reshape(len(shapes), -1)
    amounts = drift @ np.linalg.pinv(moves[:, _ANCHORS].reshape(len(moves), -1))
    shapes -= (amounts.astype(np.float32) @ moves.reshape(len(moves), -1).astype(np.float32)).reshape(
        shapes.shape
    )
