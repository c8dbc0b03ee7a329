"""One session's tracks, packed for the review page."""

import base64
from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial.transform import Rotation

from hmstore import ops, schema
from hmstore.analyses import screening
from hmstore.schema import Array

# The drawn axes, in face widths: to the image's right, up, and out of the nose.
_AXES = np.diag([0.45, -0.45, -0.7])
# Points lie within this many box sides of the centre, so a byte holds one to within 0.3% of the side.
_REACH = 0.7


def packed_people(arrays: list[xr.DataArray], traced: list[str], fps: float) -> dict[str, dict[str, Any]]:
    """What the page draws of each person: traces, and the box with its axes and points."""
    described = {str(array.name): array for array in arrays}
    people = {}
    for spouse, signals in screening.by_person(arrays).items():
        shown = [name for name in traced if screening.present(signals[name]).any()] or traced[:1]
        people[spouse] = {
            "traces": [_trace(described[name], signals[name], fps) for name in shown],
            **_overlay(signals),
        }
    return people


def _trace(array: xr.DataArray, values: Array, fps: float) -> dict[str, Any]:
    """A signal with the range to draw it in, which leaves out its most extreme values."""
    if array.name == "pose":
        values = ops.rotation_offsets(values)
    labels = array[array.dims[3]].values.tolist() if array.ndim == 4 else [array.name]
    gaps = ops.runs(~screening.present(values))
    values, known = values[:, : len(labels[:3])], values[np.isfinite(values)]
    high = float(f"{1.2 * np.percentile(np.abs(known), 99.5):.2g}") if known.size else 0
    high, signed = high or 1.0, not known.size or known.min() < 0
    units = str(array.attrs.get("units", "")).removeprefix("1")
    return {
        "name": array.name,
        "meaning": str(array.attrs.get("long_name", "")),
        "channels": [str(label) for label in labels[:3]],
        "low": -high if signed else 0.0,
        "high": high,
        "range": f"{'±' if signed else '0 to '}{high:g} {units}",
        "gaps": (gaps / fps).round(3).tolist(),
        "values": _pack(values, np.int8, high),
    }


def _overlay(signals: dict[str, Array]) -> dict[str, Any]:
    if "box" not in signals:
        return {}
    overlay = {"box": _pack(signals["box"], np.int16, 16383.5)}
    if "pose" in signals:
        pose = signals["pose"]
        turned = Rotation.from_euler("XYZ", np.nan_to_num(pose) * [-1, 1, 1], degrees=True).as_matrix()
        project = (turned[:, :2].mT / schema.BOX_SIDE).astype(np.float32)
        project[~screening.present(pose)] = np.nan
        overlay["axes"] = _pack(_AXES @ project, np.int8, _REACH)
        if "landmarks" in signals:
            overlay["points"] = _pack(
                signals["landmarks"].reshape(len(pose), -1, 3) @ project, np.int8, _REACH
            )
    return overlay


def _pack(values: Array, dtype: type[np.signedinteger[Any]], limit: float) -> dict[str, Any]:
    """Values from -limit to limit as little-endian integers, the lowest of which means missing."""
    top = np.iinfo(dtype).max
    scaled = np.rint(np.clip(values, -limit, limit) * (top / limit))
    integers = np.nan_to_num(scaled, nan=-top - 1).astype(np.dtype(dtype).newbyteorder("<"))
    data = base64.b64encode(integers.tobytes()).decode()
    return {"data": data, "bytes": integers.itemsize, "scale": limit / top, "columns": integers[0].size}
