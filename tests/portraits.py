"""Six people who look different, painted and reshaped from the renderer's one portrait."""

from dataclasses import dataclass

import cv2
import numpy as np
from known_motion import HUNDRED_PIXELS

from hmstore.catalogs import demo_video

#: The width and height of a person's picture. The face is 100 pixels wide, and rests in the middle.
TILE = (170, 220)
_PANEL = (200, 320)
_PORTRAIT = (600, 512)


@dataclass(frozen=True)
class Person:
    """`skin` multiplies red, green and blue. The other colours are RGB, or None for no such thing."""

    skin: tuple = (1, 1, 1)
    #: Hair takes the place of the cap, and comes down to the portrait's row `fringe`.
    hair: tuple | None = None
    fringe: int = 110
    beard: tuple | None = None
    lenses: tuple | None = None
    #: The face's height, as a multiple of the portrait's.
    length: float = 1.0
    mirrored: bool = False
    #: The seed of a smooth distortion, which gives the face features of its own.
    features: int | None = None


PEOPLE = {
    "ada": Person(),
    "ben": Person(
        skin=(0.95, 1.05, 1.1),
        hair=(150, 110, 70),
        fringe=70,
        beard=(60, 40, 28),
        length=1.08,
        mirrored=True,
        features=1,
    ),
    "cleo": Person(
        skin=(1, 1.15, 1.3), hair=(45, 28, 22), fringe=165, length=0.92, mirrored=True, features=2
    ),
    "dev": Person(
        skin=(0.55, 0.5, 0.48), hair=(215, 215, 215), beard=(205, 205, 200), length=0.97, features=3
    ),
    "eve": Person(
        skin=(1, 1.08, 1.1), hair=(235, 200, 120), fringe=140, lenses=(25, 25, 40), length=0.95, features=4
    ),
    "finn": Person(
        skin=(0.72, 0.7, 0.62), hair=(190, 80, 30), fringe=150, lenses=(150, 200, 235), length=1.1, features=5
    ),
}


def tiles(name, head):
    """A person's RGB picture in each frame of a movement."""
    person = PEOPLE[name]
    puppet = demo_video._Puppet(HUNDRED_PIXELS, _PANEL)
    puppet.head = _reshaped(_painted(puppet.head, person), person.features)
    scale = np.diag([-1 if person.mirrored else 1, person.length])
    place = np.column_stack([scale, np.divide(TILE, 2) - scale @ puppet.rest])
    return [cv2.warpAffine(picture, place, TILE) for picture in puppet.play(head)]


def _reshaped(portrait, seed):
    if seed is None:
        return portrait
    knots = np.random.default_rng(seed).normal(0, 4, (20, 17, 2))
    moves = cv2.resize(knots, _PORTRAIT[::-1], interpolation=cv2.INTER_CUBIC)
    sources = np.dstack(np.indices(_PORTRAIT)[::-1]) + moves
    return cv2.remap(portrait, sources.astype(np.float32), None, cv2.INTER_LINEAR)


def _painted(portrait, person):
    picture = (portrait * np.float32(person.skin)).clip(0, 255)
    strands = cv2.GaussianBlur(np.random.default_rng(0).normal(1, 1.5, _PORTRAIT), (0, 0), 1.5, sigmaY=6)
    if person.hair:
        # A forehead, where the cap was.
        picture = _coat(picture, picture[150:160, 240:290].mean(axis=(0, 1)), _oval(266, 60, 160, 92))
        face = _oval(266, 240, 88, 240 - person.fringe) + _oval(266, 300, 130, 110)
        picture = _coat(picture, strands[..., None] * person.hair, 1 - face.clip(0, 1))
    if person.beard:
        beard = _oval(266, 300, 80, 50) * (1 - _oval(266, 280, 36, 12))
        picture = _coat(picture, strands[..., None] * person.beard, 0.85 * beard)
    if person.lenses:
        picture = _coat(picture, person.lenses, 0.7 * (_oval(224, 200, 33, 25) + _oval(306, 197, 33, 25)))
    return picture.clip(0, 255).astype(np.uint8)


def _oval(x, y, half_width, half_height):
    filled = cv2.ellipse(np.zeros(_PORTRAIT), (x, y), (half_width, half_height), 0, 0, 360, 1, cv2.FILLED)
    return cv2.GaussianBlur(filled, (0, 0), 3)


def _coat(picture, colour, cover):
    return picture + cover[..., None] * (colour - picture)
