"""Record how each file shows its faces, which a swap needs in order to undo a tracker's scale and zero."""

import numpy as np

from hmstore import optics, schema
from hmstore.ingesting.parts import Part
from hmstore.store import Shot

#: Many files round their timestamps to the millisecond.
_ROUNDING = 0.001


def shots(parts: list[Part], fps: float) -> list[Shot]:
    """Of parts that have been joined, and so have their final face widths."""
    found = []
    for number, part in enumerate(parts):
        for n, spouse in enumerate(part.people if schema.BOX.name in part.data else []):
            start, height = part.first_frame(fps) / fps, float(part.height)
            width, zero, sightings = _width(part, n), _zero(part, n), _sightings(part, n, fps)
            found.append(Shot(spouse, start, number, width, height, zero, sightings))
    return found


def _width(part: Part, place: int) -> float | None:
    widths = part.data.get(schema.FACE_WIDTH.name)
    return float(widths[place]) if widths is not None and widths[place] > 0 else None


def _zero(part: Part, place: int) -> tuple[float, ...] | None:
    if optics.ZEROS not in part.data.attrs:
        return None
    zero = np.reshape(part.data.attrs[optics.ZEROS], (len(part.people), -1))[place]
    return tuple(zero.tolist()) if np.isfinite(zero).all() else None


def _sightings(part: Part, place: int, fps: float) -> tuple[tuple[int, float, int], ...]:
    """One from beyond the part's frames goes with the nearest, since the tracker has counted it."""
    rows = np.reshape(part.data.attrs.get(optics.SIGHTINGS, []), (-1, 4))
    _, seconds, widths, counts = rows[rows[:, 0] == place].T
    later = np.searchsorted(part.data["time"].values, seconds + part.offset - _ROUNDING)
    frames = part.first_frame(fps) + later.clip(max=part.data.sizes["frame"] - 1)
    return tuple(zip(frames.tolist(), widths.round(2).tolist(), counts.astype(int).tolist(), strict=True))


def faceless(parts: list[Part]) -> list[str]:
    """A table of heart rates beside a video has its people right, whatever the tracker has made of theirs."""
    given = [set(map(str, part.data)) for part in parts]
    with_faces = [names for names in given if names & schema.TRACKED]
    return sorted(set().union(*given).difference(*with_faces)) if with_faces else []
