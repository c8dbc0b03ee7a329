"""The units of a table's times and angles."""

import numpy as np

from hmstore import phrases
from hmstore.errors import InputError
from hmstore.schema import Array
from hmstore.tabular import Table

#: For each setting, its units and the ways to write them.
SPELLINGS = {
    "time_unit": {
        "s": ["s", "sec", "secs", "second", "seconds"],
        "ms": ["ms", "msec", "millis", "millisecond", "milliseconds"],
        "us": ["us", "\u03bcs", "usec", "microsecond", "microseconds"],
        "ns": ["ns", "nanosecond", "nanoseconds"],
        "min": ["min", "minute", "minutes"],
        "frames": ["frame", "frames"],
    },
    "angle_unit": {"degrees": ["deg", "degree", "degrees", "°"], "radians": ["rad", "radian", "radians"]},
}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
DEGREES = {"degrees": 1.0, "radians": 180 / np.pi}

#: No angle in radians is larger, however it was rounded.
HALF_TURN = np.pi + 1e-3
#: A tracked head is within a quarter turn of facing the camera in this share of its frames. No head keeps
#: within as many degrees as that is radians.
_USUAL_SHARE = 0.95


def unit_named(setting: str, text: str | None) -> str | None:
    """The usual spelling of a `time_unit` or an `angle_unit`."""
    if not text:
        return None
    for unit, spellings in SPELLINGS[setting].items():
        if text.casefold() in spellings:
            return unit
    raise InputError(f'{setting} "{text}" is unknown. Write {phrases.joined(SPELLINGS[setting], "or")}.')


def look_like_degrees(angles: Array) -> bool:
    """Whether (row, angle) are too large for radians, in more than a few stray rows."""
    known = angles[np.isfinite(angles).any(axis=1)]
    return bool(len(known) and (np.abs(known) > HALF_TURN).any(axis=1).mean() > 1 - _USUAL_SHARE)


def look_like_radians(angles: Array) -> bool:
    """Whether (row, angle) are too small for degrees. Some tools put a frontal face's pitch at pi."""
    size = np.abs(angles[np.isfinite(angles).all(axis=1)])
    if not size.any() or size.max() > HALF_TURN:
        return False
    # An angle that never changes was not tracked, so the others must be smaller to tell as much.
    reach = np.pi / 2 if np.ptp(size, axis=0).all() else np.pi / 4
    is_near_zero = (size < reach).mean(axis=0) >= _USUAL_SHARE
    is_near_pi = (size > np.pi - reach).mean(axis=0) >= _USUAL_SHARE
    return bool((is_near_zero | is_near_pi).all())


def in_degrees(table: Table, angles: Array, unit: str | None) -> Array:
    """A plain table's angles, which are degrees unless the catalog says otherwise."""
    if unit is None and look_like_radians(angles):
        raise InputError(
            f"{table.name} has angles of at most {np.nanmax(np.abs(angles)):.2g}, which look like radians "
            "and not degrees. Give `angle_unit` in recordings.csv: radians or degrees."
        )
    if unit == "radians" and look_like_degrees(angles / 2):  # Radians may run from 0 to a whole turn.
        raise InputError(
            f"{table.name} has angles of up to {np.nanmax(np.abs(angles)):.3g}, which cannot be radians. "
            "Correct its `angle_unit`."
        )
    return np.asarray(angles * DEGREES[unit or "degrees"])
