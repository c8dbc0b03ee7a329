"""From a video to each person's series: watch it, name the heads, and fuse their trails."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import xarray as xr

from hmstore import schema
from hmstore.errors import InputError
from hmstore.schema import Position
from hmstore.tracking import video
from hmstore.tracking.identity import naming
from hmstore.tracking.identity.linking import Individual
from hmstore.tracking.mesh import fusion
from hmstore.tracking.mesh.watching import watch
from hmstore.tracking.recording.lens import Lens

_OUTPUT = (
    schema.MOTION,
    schema.POSE,
    schema.LANDMARKS,
    schema.CONFIDENCE,
    schema.BOX,
    schema.FACE_WIDTH,
    schema.PERSON_FPS,
    schema.FOV,
    schema.CAMERA_MOVED,
)
#: `count_people` watches for so many seconds at a time, and for the second person at most so long.
_GLANCE, _PATIENCE = 6.0, 60.0


def track(path: Path, people: Mapping[str, Position], fov: float | None) -> xr.Dataset:
    expected = len(people)
    if any(isinstance(position, str) for position in people.values()):
        expected = max(expected, 2)  # A side is told by where the other person is.
    with closing(video.frames(path)) as frames:
        first = next(frames)
        time, trails = watch(first, video.read_ahead(frames), expected)
    faces = naming.cast(trails)
    chosen = naming.assign(faces, people, first.luma.shape[1], first.scale)
    if not chosen:
        raise _nobody(path, faces, first.scale)
    lens = Lens.of(first.display.reduced, fov)
    result = schema.blank_recording(time, list(people), _OUTPUT)
    for name, individual in chosen.items():
        fusion.fill(result.sel(spouse=name), individual.trails, first.scale, lens)
    return result


def _nobody(path: Path, faces: list[Individual], scale: float) -> InputError:
    if not faces:
        return video.NoFaceError(f'No face was found in "{path.name}". Check that it shows the people.')
    x, y, _ = faces[0].seat * scale
    return video.NoFaceError(
        f'No face in "{path.name}" is clearly at a position given; the main one is at x={x:.0f}, y={y:.0f}. '
        "Give a box around it, or no position if the video shows one person."
    )


def count_people(path: Path) -> int:
    """Whether a video shows 0, 1 or 2 people. One face decides after a minute, and two at once."""
    count = 0
    with closing(video.frames(path)) as frames:
        for first in frames:
            faces = naming.cast(watch(first, frames, 2, until=first.time + _GLANCE)[1])
            if len(naming.sides(faces, first.luma.shape[1])) == 2:
                return 2
            if faces:
                count = 1
            if count and first.time + _GLANCE >= _PATIENCE:
                break
    return count
