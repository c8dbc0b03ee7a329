"""Record how each file shows its faces, which a swap needs in order to undo a tracker's scale and zero."""

import numpy as np

from hmstore import optics, schema
from hmstore.ingesting.parts import Part
from hmstore.store import Shot


def shots(parts: list[Part], fps: float) -> list[Shot]:
    """Of parts that have been joined, and so have their final face widths."""
    found = []
    for number, part in enumerate(parts):
        for n, spouse in enumerate(part.people if schema.BOX.name in part.data else []):
            start, width = part.first_frame(fps) / fps, _width(part, n)
            found.append(Shot(spouse, start, number, width, float(part.height), _zero(part, n)))
    return found


def _width(part: Part, place: int) -> float | None:
    widths = part.data.get(schema.FACE_WIDTH.name)
    return float(widths[place]) if widths is not None and widths[place] > 0 else None


def _zero(part: Part, place: int) -> tuple[float, ...] | None:
    if optics.ZEROS not in part.data.attrs:
        return None
    zero = np.reshape(part.data.attrs[optics.ZEROS], (len(part.people), -1))[place]
    return tuple(zero.tolist()) if np.isfinite(zero).all() else None


def faceless(parts: list[Part]) -> list[str]:
    """A table of heart rates beside a video has its people right, whatever the tracker has made of theirs."""
    given = [set(map(str, part.data)) for part in parts]
    with_faces = [names for names in given if names & schema.TRACKED]
    return sorted(set().union(*given).difference(*with_faces)) if with_faces else []
