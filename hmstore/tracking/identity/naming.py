"""Decide which of the individuals in a video are the people asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from hmstore.schema import Position
from hmstore.tracking.identity.linking import Individual, link
from hmstore.tracking.mesh.trail import Trail

#: A face that moves less than this within a second, in face widths, is as still as a picture.
STILL = 0.0008


def cast(trails: list[Trail]) -> list[Individual]:
    """The individuals who may be taking part, the likeliest first: long in view, large and lively."""
    faces = [individual for individual in link(trails) if _is_face(individual)]
    life = {face: _life(face) for face in faces}
    liveliest = max((max(levels) for levels in life.values()), default=0)
    living = [face for face in faces if max(life[face]) >= min(STILL, liveliest / 4)]
    seated = [face for face in living if not face.passing] or living
    # A picture before a shaky camera moves, but it neither turns nor changes.
    return sorted(seated, key=lambda face: -face.seconds * face.seat[2] * min(life[face][1] + 1e-4, 0.004))


def _is_face(individual: Individual) -> bool:
    sure = any(trail.sure for trail in individual.trails)
    evidence = sum(len(trail.sightings) + len(trail.meshes) for trail in individual.trails)
    return individual.seconds > 0.25 if sure else evidence >= 15


def _life(individual: Individual) -> tuple[float, float]:
    """How far a face shifts, and how far it turns or changes, in face widths within a lively second."""
    spreads = [np.zeros(2)]
    for trail in individual.trails:
        seconds = np.split(trail.steps, np.flatnonzero(np.diff(trail.steps["time"] // 1)) + 1)
        for steps in seconds[:: len(seconds) // 200 + 1]:
            shift, turn, own = (
                np.linalg.norm(np.nancumsum(moves, axis=0, dtype=float).std(axis=0), axis=-1)
                for moves in (steps["shift"], steps["turn"][:, :2], steps["expression"])
            )
            spreads.append(np.array([shift / individual.seat[2], max(turn / 2, np.quantile(own, 0.8) / 5)]))
    shift, change = np.quantile(spreads, 0.8, axis=0)
    return float(shift), float(change)


def sides(faces: list[Individual], width: float) -> dict[str, Individual]:
    """Who is left and who is right, in a picture of this width. A side that cannot be told is left out."""
    if not faces:
        return {}
    main, *others = faces
    for other in others:
        if _is_partner(main, other, width):
            left, right = sorted([main, other], key=lambda face: face.seat[0])
            return {"left": left, "right": right}
    side = _side_alone(main, width)
    return {side: main} if side else {}


def _side_alone(face: Individual, width: float) -> str | None:
    """The half that a face is in. One that is on the middle line and turned aside faces the other person."""
    off_middle = (face.seat[0] - width / 2) / face.seat[2]
    turned = np.concatenate([trail.meshes["axes"][:, 0, 2] for trail in face.trails])
    if abs(off_middle) < 0.5 and len(turned) and abs(np.median(turned)) > 0.4:
        off_middle = np.median(turned)
    return None if abs(off_middle) < 0.2 else "left" if off_middle < 0 else "right"


def _is_partner(main: Individual, other: Individual, width: float) -> bool:
    """Whether a second face is the other person, and not a bystander or the same person once more."""
    (x, _, size), (other_x, _, other_size) = main.seat, other.seat
    across = (other_x - x) * (width / 2 - x) > 0 or abs(x - width / 2) < size / 2
    sizes, together = abs(math.log(size / other_size)), main.joints(other) is None
    if abs(other_x - x) < (min(size, other_size) / 2 if together else 1.5 * max(size, other_size)):
        return False
    if across and (together or (x - width / 2) * (other_x - width / 2) < 0):
        return sizes < math.log(3.5)
    return together and sizes < math.log(1.8) and other.seconds > 0.4 * main.seconds


def assign(
    faces: list[Individual], people: Mapping[str, Position], width: float, scale: float
) -> dict[str, Individual]:
    """Each person's individual, for those who were seen. `scale` is a box's pixels per pixel of a trail."""
    chosen: dict[str, Individual] = {}
    # A box is the most exact of the positions, and no position the least.
    for name, position in sorted(
        people.items(), key=lambda item: (item[1] is None, isinstance(item[1], str))
    ):
        free = [face for face in faces if face not in chosen.values()]
        if isinstance(position, str):
            free = [face for face in free if face is sides(faces, width).get(position)]
        elif position is not None:
            low, high = np.reshape(position, (2, 2)) / scale
            free = [face for face in free if ((low <= face.seat[:2]) & (face.seat[:2] <= high)).all()]
        if free:
            chosen[name] = free[0]
    return chosen
