"""A picture of who is in a video: one frame with everyone's number, and under it each face close up."""

from __future__ import annotations

import math
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hmstore.errors import InputError
from hmstore.schema import BOX_SIDE, Array
from hmstore.tracking import video
from hmstore.tracking.identity.company import Company
from hmstore.tracking.identity.individual import Individual

_SUFFIXES = (".png", ".jpg", ".jpeg")
#: In pixels: the picture's width, the most for its frame's height, and the side of a close-up.
_WIDTH, _TALLEST, _CLOSE_UP = 1280, 720, 160
#: A close-up shows so many face widths.
_SHOWN = 2.0
#: Moments are chosen this many seconds into a run, where it is long enough, since its start may be a blur.
_SETTLING = 1.0
_MARK, _INK, _GROUND = (240, 228, 66), (17, 17, 17), 24
_LABEL = 34


def check_target(picture: Path) -> None:
    if picture.suffix.lower() not in _SUFFIXES or not picture.parent.is_dir():
        raise InputError(f'"{picture}" cannot be written. Name a .png or .jpg file in a folder that exists.')


def draw(company: Company[Any], picture: Path) -> None:
    faces = company.staying
    if not faces:
        raise company.question({})
    moments = sorted(moment for face in faces for moment in _moments(face))
    fullest = max(moments, key=lambda moment: sum(_place(face, moment) is not None for face in faces))
    own = [_moments(face)[0] if _place(face, fullest) is None else fullest for face in faces]
    frames = _frames_at(company.setting.path, {fullest, *own})
    scene = _scene(frames[fullest], [_place(face, fullest) for face in faces])
    close_ups = [
        _close_up(frames[moment], face, n) for n, (face, moment) in enumerate(zip(faces, own, strict=True), 1)
    ]
    per_row = _WIDTH // _CLOSE_UP
    rows = [np.hstack(close_ups[first : first + per_row]) for first in range(0, len(faces), per_row)]
    width = max(part.shape[1] for part in (scene, *rows))
    sheet = np.vstack([_centred(part, width) for part in (scene, *rows)])
    picture.write_bytes(cv2.imencode(picture.suffix, cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR))[1].tobytes())


def _moments(face: Individual[Any]) -> list[float]:
    """A time in each run at which the face was sighted, those of runs with a sure face first."""
    runs = sorted(face.runs, key=lambda run: not run.sure)
    return [
        float(run.sighted[abs(run.sighted - run.start - min(_SETTLING, run.seconds / 2)).argmin()])
        for run in runs
    ]


def _place(face: Individual[Any], moment: float) -> Array | None:
    for run in face.runs:
        if run.start <= moment <= run.end:
            return np.array([np.interp(moment, run.sighted, values) for values in run.places.T])
    return None


def _frames_at(path: Path, moments: set[float]) -> dict[float, video.Frame]:
    found, due = {}, sorted(moments, reverse=True)
    with closing(video.frames(path)) as frames:
        for frame in frames:
            while due and frame.time >= due[-1]:
                found[due.pop()] = frame
            if not due:
                break
    return found


def _scene(frame: video.Frame, places: list[Array | None]) -> Array:
    width, height = frame.display.reduced
    zoom = min(_WIDTH / width, _TALLEST / height)
    whole = frame.rgb(np.eye(2, 3), (width, height))
    scene = cv2.resize(
        whole, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    for number, place in enumerate(places, start=1):
        if place is not None:
            x, y, half = zoom * place * [1, 1, BOX_SIDE / 2]
            left, top = round(x - half), round(y - half)
            cv2.rectangle(scene, (left, top), (round(x + half), round(y + half)), _MARK, 2)
            _label(scene, number, max(left, 0), max(top - _LABEL, 0))
    return scene


def _close_up(frame: video.Frame, face: Individual[Any], number: int) -> Array:
    place = _place(face, frame.time)
    x, y, width = face.seat if place is None else place
    side = math.ceil(_SHOWN * width)
    crop = frame.rgb(np.array([[1, 0, x - side / 2], [0, 1, y - side / 2]]), side)
    close_up = cv2.resize(crop, (_CLOSE_UP, _CLOSE_UP), interpolation=cv2.INTER_AREA)
    cv2.rectangle(close_up, (0, 0), (_CLOSE_UP - 1, _CLOSE_UP - 1), (_GROUND,) * 3, 4)
    _label(close_up, number, 2, 2)
    return close_up


def _label(picture: Array, number: int, left: int, top: int) -> None:
    (width, height), _ = cv2.getTextSize(str(number), cv2.FONT_HERSHEY_SIMPLEX, 1, 2)
    margin = (_LABEL - height) // 2
    cv2.rectangle(picture, (left, top), (left + width + 2 * margin, top + _LABEL), _MARK, cv2.FILLED)
    origin = (left + margin, top + margin + height)
    cv2.putText(picture, str(number), origin, cv2.FONT_HERSHEY_SIMPLEX, 1, _INK, 2, cv2.LINE_AA)


def _centred(part: Array, width: int) -> Array:
    spare = width - part.shape[1]
    return np.pad(part, [(0, 0), (spare // 2, spare - spare // 2), (0, 0)], constant_values=_GROUND)
