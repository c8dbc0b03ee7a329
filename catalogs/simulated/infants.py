"""A simulated infant study, as arrays: two tasks, continuous ratings, and an effect of known size."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.signal import lfilter

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.schema import Array

CONDITIONS = ("bubble", "toy")

_DEGREES = np.array([6.0, 9.0, 4.0])
_FACE_WIDTHS_PER_DEGREE = 0.01
_MEAN_GAP = 0.7
_INERTIA = 0.08
_RATING_BIN = 1.0
#: A head is still for `_REST` in every `_CYCLE` seconds, and takes `_SETTLING` to stop and to start.
_CYCLE, _REST, _SETTLING = 16.0, 5.0, 0.7


@public
def simulate_infants(
    infants: int = 31,
    *,
    seconds: float = 180,
    fps: float = 60,
    effect: float = 0.0,
    seed: int = 0,
    memory: float = 1.0,
    coverage: tuple[float, float] = (0.85, 0.85),
    raters: int = 4,
    first: int = 0,
) -> xr.Dataset:
    """Simulated infants, each in a `bubble` and a `toy` session, ready for `store.write`.

    With an `effect` of 0, the tasks are alike, and head, face and valence are unrelated. With 0.5, head and
    face move 50% more in the toy task; valence is higher with bubbles and lower with the toy; and pitch and
    the mouth follow valence. Sex never matters. Every infant has a vigour of their own. The camera is in
    front, and the effect is planted in Euler angles; about the head's own axes it is nearly the same.

    `memory` is the series' time constant in seconds: near `seconds`, they wander as random walks.
    `coverage` is the share of frames tracked in each task. To make a large study in pieces, give the number
    of the piece's `first` infant: an infant depends only on that number and on `seed`.
    """
    frames = round(seconds * fps)
    if min(infants, raters, frames - 2, fps, memory, effect + 1, first + 1, seed + 1) <= 0:
        raise InputError(
            "Simulate at least one infant, one rater and three frames, with `memory` above 0, `effect` above "
            "-1, and no negative `seed` or `first`."
        )
    if len(coverage) != 2 or not 0 < min(coverage) <= max(coverage) <= 1:
        raise InputError("Simulate at least some of each task: give two values in (0, 1] as `coverage`.")
    sessions = [(infant, task) for infant in range(first, first + infants) for task in range(2)]
    arrays: dict[str, Array] = {}
    for row, (infant, task) in enumerate(sessions):
        vigour = np.random.default_rng([seed, infant, 2]).lognormal(0, 0.2, 2)
        series = _RandomSeries(np.random.default_rng([seed, infant, task]), frames, fps, memory)
        for name, values in _session(series, vigour, effect, task, coverage[task], raters).items():
            if name not in arrays:
                arrays[name] = np.empty((len(sessions), 1, *values.shape), np.float32)
            arrays[name][row, 0] = values
    return _dataset(arrays, sessions, fps)


class _RandomSeries:
    """One session's source of random series."""

    def __init__(self, rng: np.random.Generator, frames: int, fps: float, memory: float) -> None:
        self.rng, self.frames, self.fps, self.memory = rng, frames, fps, memory

    def wander(self, count: int) -> Array:
        """Stationary series of about unit variance, smooth from frame to frame."""
        slow, fast = np.exp(-1 / (self.fps * np.array([self.memory, _INERTIA])))
        start = self.rng.normal(size=(1, count))
        shocks = self.rng.normal(size=(self.frames + round(self.fps), count))
        drift = lfilter([np.sqrt(1 - slow**2)], [1, -slow], shocks, axis=0, zi=slow * start)[0]
        smooth: Array = lfilter([(1 - fast) ** 2], np.poly([fast, fast]), drift - start, axis=0) + start
        return smooth[-self.frames :]

    def resting(self, head: Array) -> Array:
        """The same movement with pauses, which come at the same pace whatever the task.

        Without them, the noise at rest would be the movement itself, and go with any effect.
        """
        time = np.arange(self.frames) / self.fps
        from_middle = (time + self.rng.spawn(1)[0].uniform(0, _CYCLE)) % _CYCLE - _CYCLE / 2
        held = head[np.round((time - from_middle) * self.fps).astype(int).clip(0, self.frames - 1)]
        moving = np.sin(np.pi / 2 * np.clip((abs(from_middle) - _REST / 2) / _SETTLING, 0, 1)) ** 2
        return np.asarray(held + moving[:, None] * (head - held))

    def lost(self, coverage: float) -> Array:
        """Gaps that come at random, whatever the infant does."""
        means = _MEAN_GAP * self.fps * np.array([coverage / max(1 - coverage, 1e-12), 1])
        runs = np.ceil(self.rng.exponential(means, (self.frames, 2))).ravel()
        start = runs[0] if self.rng.random() > coverage else 0
        return (np.searchsorted(runs.cumsum(), start + np.arange(self.frames), side="right") % 2).astype(bool)

    def rated(self, valence: Array, raters: int) -> Array:
        """Each rater's view of the valence, as the mean of each bin, held over its frames."""
        seen = 30 * valence[:, None] + 15 * self.wander(raters) + self.rng.normal(0, 4, raters)
        bins = (np.arange(self.frames) / self.fps // _RATING_BIN).astype(int)
        means = np.column_stack([np.bincount(bins, one) / np.bincount(bins).clip(1) for one in seen.T])
        return np.asarray(means.clip(-100, 100)[bins])


def _session(
    series: _RandomSeries, vigour: Array, effect: float, task: int, coverage: float, raters: int
) -> dict[str, Array]:
    rng = series.rng
    head_gain, face_gain = vigour * rng.lognormal(0, 0.15, 2) * (1 + effect * task)
    valence, head, face = series.wander(1)[:, 0], series.wander(3), series.wander(len(_EXPRESSIONS))
    head[:, 0] += effect * valence
    face[:, :2] += effect * valence[:, None] * [1, -1]
    pose = series.resting(head) * head_gain * _DEGREES * rng.lognormal(0, 0.1, 3) + rng.normal(0, 5, 3)
    # A face is mostly at rest, so a point's distance from its mean rises with its expression.
    activity = np.logaddexp(0, 3 * (face - 1)) * face_gain / 2
    landmarks = rng.random((series.frames, *_FACE.shape), np.float32) * np.float32(5e-4)
    landmarks += np.tensordot(activity.astype(np.float32), _EXPRESSIONS, 1) + _FACE
    lost = series.lost(coverage)
    pose[lost] = landmarks[lost] = np.nan
    motion = -np.diff(pose[:, [1, 0]], axis=0, prepend=np.nan) * series.fps * _FACE_WIDTHS_PER_DEGREE
    ratings = series.rated(valence + 1.5 * effect * (1 - 2 * task), raters)
    return {"pose": pose, "motion": motion, "landmarks": landmarks, "ratings": ratings}


def _dataset(arrays: dict[str, Array], sessions: list[tuple[int, int]], fps: float) -> xr.Dataset:
    _, _, frames, raters = arrays["ratings"].shape
    groups = [f"infant{infant + 1:03d}" for infant, _ in sessions]
    conditions = [CONDITIONS[task] for _, task in sessions]
    declared = [schema.VARIABLES[name] for name in arrays]
    variables: dict[str, Any] = {v.name: (v.dims, arrays[v.name], v.attrs) for v in declared} | {
        "rating_bin": (schema.PERSON, np.full((len(sessions), 1), _RATING_BIN)),
        "n_frames": ("session", np.full(len(sessions), frames)),
        "group": ("session", groups),
        "condition": ("session", conditions),
        "sex": ("session", ["girl" if infant % 3 == 1 else "boy" for infant, _ in sessions]),
        "source": ("session", ["simulated"] * len(sessions)),
        "source_fps": ("session", np.full(len(sessions), float(fps))),
    }
    coords = {
        "session": [f"{group}-{condition}" for group, condition in zip(groups, conditions, strict=True)],
        "spouse": ["infant"],
        "time": schema.time_coordinate(np.arange(frames) / fps),
        "rater": [f"rater{number + 1}" for number in range(raters)],
    } | {dim: schema.LABELS[dim] for dim in ("angle", "axis", "landmark", "space")}
    return xr.Dataset(variables, coords, {"simulated": True})


def _face() -> tuple[Array, Array]:
    """A schematic face of 49 points, and how a smile, a dropped jaw, raised brows and a squint move them."""

    def ring(x: float, y: float, width: float, height: float, points: int) -> Array:
        turn = 2 * np.pi * np.arange(points) / points
        return np.column_stack([x - width * np.cos(turn), y - height * np.sin(turn)])

    brows = [np.linspace((left, -0.28), (left + 0.28, -0.28), 5) for left in (-0.36, 0.08)]
    nose = [np.linspace((0, -0.18), (0, 0.03), 4), np.linspace((-0.09, 0.1), (0.09, 0.1), 5)]
    eyes = [ring(x, -0.16, 0.08, 0.03, 6) for x in (-0.21, 0.21)]
    lips = [ring(0, 0.27, 0.17, 0.07, 12), ring(0, 0.27, 0.12, 0.02, 8)[[1, 2, 3, 5, 6, 7]]]
    x, y = np.vstack([*brows, *nose, *eyes, *lips]).T
    brow, _, eye, mouth = np.repeat(np.eye(4), [10, 9, 12, 18], axis=1)
    moves = np.zeros((4, 49, 3), np.float32)
    moves[0, :, 0], moves[0, :, 1] = 0.2 * x * mouth, -0.15 * abs(x) * mouth
    moves[1:, :, 1] = 0.03 * mouth * (y > 0.271), -0.015 * brow, -0.3 * eye * (y + 0.16)
    return np.column_stack([x, y, 0.8 * x**2]).astype(np.float32), moves


_FACE, _EXPRESSIONS = _face()
