"""From a video to each person's series: watch it, say what each trail shows, and fuse a person's trails."""

from __future__ import annotations

import ctypes
import itertools
import platform
from contextlib import closing
from pathlib import Path

import numpy as np
import scipy
import xarray as xr

from hmstore import parallel, schema
from hmstore.optics import SIGHTINGS, ZEROS, Lens, Zero
from hmstore.schema import Array
from hmstore.tracking import video
from hmstore.tracking.identity.company import Company
from hmstore.tracking.identity.cuts import Cuts
from hmstore.tracking.identity.naming import Chosen
from hmstore.tracking.identity.runs import Run, Setting, sampled_seconds, spread
from hmstore.tracking.mesh import fusion
from hmstore.tracking.mesh.face import SURE, WIDTHS_PER_RADIAN
from hmstore.tracking.mesh.trail import Trail
from hmstore.tracking.mesh.watching import watch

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
#: The mesh takes a soft toy for a face now and then, but not with these log odds.
_HUMAN = 2 * SURE
#: A thread for decoding adds a little work, and saves time only on a video of over so many seconds.
_WORTH_A_THREAD = 30
#: The series of a video of over so many frames take more memory than watching it did.
_LONG = 50_000
#: Of more sightings than this, each run is kept as its median, since a store repeats them in many commits.
_KEPT_SIGHTINGS = 64
#: A face changes as this quantile of its landmarks does, whose move counts for this share of the head's.
_LIVELY_LANDMARKS, _EXPRESSION_SHARE = 0.8, 0.2


def observe(path: Path, expected: int, until: float) -> Company[Trail]:
    cuts = Cuts()
    decoded = video.frames(path)
    wanted = cuts.noting(itertools.takewhile(lambda frame: frame.time <= until, decoded))
    threaded = parallel.has_spare_core() and min(video.rough_duration(path), until) > _WORTH_A_THREAD
    with closing(decoded), closing(video.read_ahead(wanted, threaded=threaded)) as frames:
        first = next(frames)
        time, trails = watch(first, frames, expected)
    runs = [_run(trail) for trail in trails]
    return Company(runs, Setting(path, first, time, cuts, runs), expected)


def _release_heap() -> None:
    """The frames that were kept and the trails that are fused leave holes, which glibc returns if asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def series(company: Company[Trail], chosen: Chosen[Trail], fov: float | None) -> xr.Dataset:
    setting = company.setting
    lens = Lens.of(setting.size, fov)
    usual = dict.fromkeys(chosen, fusion.Usual(np.full(2, np.nan), None, np.empty((0, 2))))

    def fill(name: str, person: xr.Dataset) -> None:
        if len(setting.time) > _LONG:
            _release_heap()
        if chosen[name]:
            usual[name] = fusion.fill(person, chosen[name], setting.scale, lens)

    data = schema.filled_recording(setting.time, list(chosen), _OUTPUT, fill)
    people = list(usual.values())
    return data.assign_attrs({ZEROS: _zeros(people, lens, setting.scale), SIGHTINGS: _sightings(people)})


def _sightings(usual: list[fusion.Usual]) -> list[float]:
    numbers: list[float] = []
    for place, person in enumerate(usual):
        for run in filter(len, np.array_split(person.widths, _KEPT_SIGHTINGS)):
            numbers += [float(place), *np.median(run, axis=0).tolist(), float(len(run))]
    return numbers


def _zeros(usual: list[fusion.Usual], lens: Lens, scale: float) -> list[float]:
    shapes = [person.shape for person in usual if person.shape is not None]
    width, height = np.multiply(lens.size, scale)
    numbers: list[float] = []
    for (x, y), shape, _ in usual:
        turn = np.eye(3) if shape is None else fusion.turn_onto(shapes[0], shape)
        axes = scipy.spatial.transform.Rotation.from_matrix(turn).as_rotvec()
        numbers += map(float, Zero(x, y, width, height, lens.fov, *axes))
    return numbers


def _run(trail: Trail) -> Run[Trail]:
    """It holds no view of the trail, whose memory is freed once it has been fused."""
    steps, sightings, meshes = trail.steps, trail.sightings, trail.meshes
    width = float(np.median(sightings["width"]))
    return Run(
        trail,
        frame=trail.start,
        time=steps["time"].copy(),
        sighted=steps["time"][sightings["at"]],
        places=np.column_stack([sightings["centre"], sightings["width"]]).astype(float),
        appearance=trail.appearance,
        sure=int((meshes["odds"] > SURE).sum()),
        human=int((meshes["odds"] > _HUMAN).sum()),
        evidence=len(sightings) + len(meshes),
        life=np.array([_life(steps[second], width) for second in sampled_seconds(steps["time"])]),
        # Any upright mirror reverses a turn to the side, but only some reverse a shift.
        sideways=steps["turn"][:, 1].copy(),
        downward=steps["shift"][:, 1].copy(),
        yaws=meshes["axes"][:, 0, 2].copy(),
    )


def _life(steps: Array, width: float) -> tuple[float, float]:
    turn = WIDTHS_PER_RADIAN * spread(steps["turn"][:, :2])
    expression = _EXPRESSION_SHARE * np.quantile(spread(steps["expression"]), _LIVELY_LANDMARKS)
    return float(spread(steps["shift"])) / width, float(max(turn, expression))
