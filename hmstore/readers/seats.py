"""Tell people apart by where they sit, in tables with several faces to a frame."""

import numpy as np

from hmstore.errors import InputError
from hmstore.schema import Array, Position

#: A file shows two people if this share of its frames with a face have a second one.
PAIR_SHARE = 0.1
#: In face widths: the longest step of one face between frames, and how far outward of a seat its owner goes.
STEP, REACH = 0.5, 1.5
# Further than any step, so that a search among faces finds those of one frame only.
_FRAME_SPACING = 4.0


def count(frames: Array) -> int:
    """Whether faces in these frames show one person or two."""
    faces = np.unique(frames, return_counts=True)[1]
    return 2 if len(faces) and (faces > 1).mean() >= PAIR_SHARE else 1


def assign(frames: Array, centre: Array, width: Array, positions: list[Position]) -> list[Array]:
    """For each position, which faces are that person's. Errors complete a sentence about the file.

    A face is followed for as long as it moves smoothly, and the whole run goes to the seat nearest its
    median place. So someone who leans across the middle stays who they are.
    """
    usual = float(np.median(width))
    home = _homes(frames, centre / usual) * usual
    distances = np.stack([_distance(position, frames, home, usual, len(positions)) for position in positions])
    distances[distances > distances.min(axis=0)] = np.inf
    chosen = []
    for distance in distances:
        order = np.lexsort((distance, frames))
        nearest = order[np.unique(frames[order], return_index=True)[1]]
        chosen.append(nearest[np.isfinite(distance[nearest])])
    return chosen


def _homes(frames: Array, centre: Array) -> Array:
    """For each face, the median place of the unbroken run that it is part of."""
    import pandas as pd
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    points = np.column_stack([frames * _FRAME_SPACING, centre])
    # A face continues one in the frame before only if no other face could be meant, in either direction.
    before = KDTree(points).query(points - [_FRAME_SPACING, 0, 0], k=2, distance_upper_bound=STEP)[1]
    faces = len(frames)
    sure = (before[:, 0] < faces) & (before[:, 1] == faces)
    sure &= np.bincount(before.ravel(), minlength=faces + 1)[before[:, 0]] == 1
    links = coo_array((np.ones(sure.sum()), (np.flatnonzero(sure), before[sure, 0])), shape=(faces, faces))
    runs = connected_components(links, directed=False)[1]
    return np.asarray(pd.DataFrame(centre).groupby(runs).transform("median"))


def _distance(position: Position, frames: Array, home: Array, width: float, people: int) -> Array:
    """How far each face's home is from a position; infinite where it cannot be that person's."""
    if isinstance(position, tuple):
        low, high = np.array(position[:2]), np.array(position[2:])
        inside = ((home >= low) & (home <= high)).all(axis=1)
        return np.where(inside, np.linalg.norm(home - (low + high) / 2, axis=1), np.inf)
    if position is None:
        if people > 1 or count(frames) > 1:
            raise InputError(
                "shows several faces. Give each person's `position`: left, right or a pixel box."
            )
        distance: Array = np.linalg.norm(home - np.median(home, axis=0), axis=1)
        return distance
    left, right = _seats(frames, home[:, 0])
    inward = home[:, 0] - left if position == "left" else right - home[:, 0]
    gap = right - left
    near = (inward < 0.45 * gap) & (inward > -max(REACH * width, gap / 2))
    return np.where(near, np.abs(inward), np.inf)


def _seats(frames: Array, x: Array) -> tuple[float, float]:
    order = np.lexsort((x, frames))
    _, first, faces = np.unique(frames[order], return_index=True, return_counts=True)
    if faces.max() < 2:
        raise InputError(
            "never shows two faces at once. Name only the one person, or give each a pixel box as `position`."
        )
    if (faces > 2).sum() >= (faces == 2).sum():
        raise InputError("mostly shows three faces or more. Give each person a pixel box as `position`.")
    pairs = first[faces == 2]
    return float(np.median(x[order[pairs]])), float(np.median(x[order[pairs + 1]]))
