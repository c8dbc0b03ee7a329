"""A face is nearly symmetric, so a point that a turned head hides moves much as its mirror image does."""

from collections.abc import Iterable

import numpy as np

from hmstore.schema import Array

_BROWS = [(0, 9), (1, 8), (2, 7), (3, 6), (4, 5)]
_NOSE = [(14, 18), (15, 17)]
_EYES = [(19, 28), (20, 27), (21, 26), (22, 25), (23, 30), (24, 29)]
_LIPS = [(31, 37), (32, 36), (33, 35), (38, 42), (39, 41), (43, 45), (46, 48)]
_OTHER_SIDE = {a: b for pair in (*_BROWS, *_NOSE, *_EYES, *_LIPS) for a, b in (pair, pair[::-1])}


def mirror_images(landmarks: Iterable[int]) -> Array:
    """For each of these landmarks, the place among them of its mirror image, or its own if it has none."""
    places = {landmark: place for place, landmark in enumerate(landmarks)}
    return np.array(
        [places.get(_OTHER_SIDE.get(landmark, landmark), own) for landmark, own in places.items()]
    )
