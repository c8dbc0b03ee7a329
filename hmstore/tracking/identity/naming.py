"""Decide which of the individuals in a video are the people asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hmstore.schema import Position
from hmstore.tracking.identity.linking import Individual, link
from hmstore.tracking.mesh.face import WIDTHS_PER_RADIAN
from hmstore.tracking.mesh.trail import Trail

#: A face that moves less than this within a second, in face widths, is as still as a picture.
STILL = 0.0008
#: So is one that moves less than this share of what the liveliest does, if that is less.
_STILL_SHARE = 0.25
#: Liveliness counts between these, in face widths: everyone has a little, and more does not tell.
_LEAST_LIFE, _FULL_LIFE = 1e-4, 0.004
#: A face must be in view for so many seconds if the mesh was sure of it, or else be seen so many times.
_SHORTEST_VISIT, _SIGHTINGS_AS_PROOF = 0.25, 15
#: A thing stays put if it keeps within so many face widths for so many seconds or more.
_FIXED, _SETTLED = 0.02, 1.0
#: Liveliness is measured in about so many seconds of a trail. The upper quantile of those is taken.
_SAMPLED_SECONDS, _LIVELY = 200, 0.8
#: A landmark's move counts for this share of the whole head's.
_EXPRESSION_SHARE = 0.2
#: A face's distance from the middle line, in its widths, within which it is near the line, and on it.
_NEAR_MIDDLE, _ON_MIDDLE = 0.5, 0.2
#: The sine of the yaw from which a face is turned aside.
_ASIDE = 0.4
#: Two people's seats are so many face widths apart: if they were seen together, and if never.
_APART_TOGETHER, _APART_IN_TURN = 0.5, 1.5
#: The greatest ratio of partners' sizes: across the picture, and in one half of it.
_SIZES_ACROSS, _SIZES_BESIDE = 3.5, 1.8
#: A partner in the same half is in view for at least this share of the main person's time.
_PRESENT_BESIDE = 0.4


class _Life(NamedTuple):
    """How far a face shifts, and how far it turns or changes, in face widths within a lively second."""

    shift: float
    change: float


def cast(trails: list[Trail]) -> list[Individual]:
    """The individuals who may be taking part, the likeliest first: long in view, large and lively."""
    heads = [trail for trail in trails if not _is_furniture(trail)]
    faces = [individual for individual in link(heads) if _is_face(individual)]
    life = {face: _life(face) for face in faces}
    liveliest = max((max(levels) for levels in life.values()), default=0)
    living = [face for face in faces if max(life[face]) >= min(STILL, _STILL_SHARE * liveliest)]
    seated = [face for face in living if not face.passing] or living
    return sorted(seated, key=lambda face: _prominence(face, life[face]), reverse=True)


def _prominence(face: Individual, life: _Life) -> float:
    # A picture before a shaky camera shifts, but it neither turns nor changes.
    liveliness = min(_LEAST_LIFE + life.change, _FULL_LIFE)
    return face.seconds * face.width * liveliness


def _is_furniture(trail: Trail) -> bool:
    """What the detectors take for a face, but the mesh never does, and which stays put."""
    if len(trail.meshes) or np.ptp(trail.steps["time"]) < _SETTLED:
        return False
    return bool(
        np.ptp(trail.steps["shift"].cumsum(axis=0), axis=0).max() < _FIXED * trail.sightings["width"][0]
    )


def _is_face(individual: Individual) -> bool:
    sure = any(trail.sure for trail in individual.trails)
    evidence = sum(len(trail.sightings) + len(trail.meshes) for trail in individual.trails)
    return individual.seconds > _SHORTEST_VISIT if sure else evidence >= _SIGHTINGS_AS_PROOF


def _life(individual: Individual) -> _Life:
    spreads = [np.zeros(2)]
    for trail in individual.trails:
        seconds = np.split(trail.steps, np.flatnonzero(np.diff(trail.steps["time"] // 1)) + 1)
        for steps in seconds[:: len(seconds) // _SAMPLED_SECONDS + 1]:
            shift, turn, own = (
                np.linalg.norm(np.nancumsum(moves, axis=0, dtype=float).std(axis=0), axis=-1)
                for moves in (steps["shift"], steps["turn"][:, :2], steps["expression"])
            )
            change = max(WIDTHS_PER_RADIAN * turn, _EXPRESSION_SHARE * np.quantile(own, _LIVELY))
            spreads.append(np.array([shift / individual.width, change]))
    return _Life(*np.quantile(spreads, _LIVELY, axis=0))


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
    off_middle = (face.seat[0] - width / 2) / face.width
    turned = np.concatenate([trail.meshes["axes"][:, 0, 2] for trail in face.trails])
    if abs(off_middle) < _NEAR_MIDDLE and len(turned) and abs(np.median(turned)) > _ASIDE:
        off_middle = np.median(turned)
    if abs(off_middle) < _ON_MIDDLE:
        return None
    return "left" if off_middle < 0 else "right"


def _is_partner(main: Individual, other: Individual, width: float) -> bool:
    """Whether a second face is the other person, and not a bystander or the same person once more."""
    x, size, other_x, other_size = float(main.seat[0]), main.width, float(other.seat[0]), other.width
    across = (other_x - x) * (width / 2 - x) > 0 or abs(x - width / 2) < _NEAR_MIDDLE * size
    sizes, together = max(size / other_size, other_size / size), main.joints(other) is None
    nearest = _APART_TOGETHER * min(size, other_size) if together else _APART_IN_TURN * max(size, other_size)
    if abs(other_x - x) < nearest:
        return False
    if across and (together or (x - width / 2) * (other_x - width / 2) < 0):
        return sizes < _SIZES_ACROSS
    return together and sizes < _SIZES_BESIDE and other.seconds > _PRESENT_BESIDE * main.seconds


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
