"""A simulated corpus of couples: arrays, not video."""

import numpy as np
import xarray as xr
from scipy.signal import butter, lfilter, sosfiltfilt

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.schema import Array

SPOUSES = ["wife", "husband"]
CODES = ["Acceptance", "Blame", "Positive", "Negative"]
CONDITIONS = ["neutral", "conflict"]

# A person moves in bouts of these kinds: hertz, then degrees of pitch, yaw and roll.
_BOUTS = np.array(
    [
        [0.3, 0.2, 0.2, 0.1],  # rest
        [2.5, 2.0, 0.1, 0.1],  # nod
        [1.5, 0.2, 3.0, 0.2],  # shake
        [0.4, 3.0, 4.0, 2.0],  # sway
    ]
)
_USUAL_ODDS = np.array([1.0, 0.0, -0.3, 0.3])
# A face lies about 0.7 of its width in front of the neck.
_WIDTHS_PER_DEGREE = 0.7 * np.pi / 180
# Passes what is slower than a sixth of the frame rate.
_BELOW_JITTER = butter(4, 1 / 3, output="sos")


@public
def simulate_couples(
    sessions: int = 574,
    *,
    seconds: float = 600,
    fps: float = 30,
    effect: float = 0.0,
    gaps: float = 0.03,
    raters: int = 3,
    seed: int = 0,
    first: int = 0,
) -> xr.Dataset:
    """Simulated sessions of a wife and a husband, ready for `store.write`.

    A couple has one to six sessions, whose `condition` alternates. Each spouse has a style of movement and
    a typical score on each code, which are unrelated. A session lasts from 80% to 100% of `seconds`, and
    about a share `gaps` of its frames is missing.

    `effect` (1 is strong) plants three things: more nodding at 2.5 Hz with a higher Acceptance, more head
    shaking at 1.5 Hz with a higher Blame, and larger movements in "conflict". The other codes stay null.

    A session depends only on its index and the seed, so `first` makes a large corpus piece by piece.
    """
    frames = round(seconds * fps)
    if min(sessions, raters) < 1 or frames < 3 or min(first, seed, fps) < 0 or not 0 <= gaps < 1:
        raise InputError(
            "Simulate 1 or more sessions and raters and 3 or more frames, with gaps from 0 to 1, "
            "and no negative `seed` or `first`."
        )
    indices = np.arange(first, first + sessions)
    couples, visits = _couples(indices, seed)
    lengths, scores = np.empty(sessions, int), np.empty((sessions, 2, len(CODES), raters))
    motion, pose = (np.full((sessions, 2, frames, width), np.nan, np.float32) for width in (2, 3))
    for row, index in enumerate(indices):
        rng = np.random.default_rng([seed, 1, int(index)])
        n = lengths[row] = round(frames * rng.uniform(0.8, 1))
        for spouse in range(2):
            traits = np.random.default_rng([seed, 2, couples[row], spouse])
            behaviour = 0.8 * traits.normal(size=len(CODES)) + 0.6 * rng.normal(size=len(CODES))
            rated = 5 + 1.5 * behaviour[:, None] + rng.normal(0, 0.8, scores.shape[2:])
            scores[row, spouse] = rated.round().clip(1, 9)
            odds = _USUAL_ODDS + traits.normal(0, 0.5, len(_BOUTS)) + effect * np.r_[0, behaviour[:2], 0]
            size, tempo = np.exp(traits.normal(0, [0.2, 0.08]))
            angles = _angles(rng, n, fps, odds, size, tempo, gain=np.exp(0.4 * effect * (visits[row] % 2)))
            motion[row, spouse, :n], pose[row, spouse, :n] = _measured(rng, angles, fps, gaps)
    values: dict[str, Array] = {"motion": motion, "pose": pose, "scores": scores, "n_frames": lengths}
    return _dataset(values, indices, couples, visits, fps)


def _couples(indices: Array, seed: int) -> tuple[Array, Array]:
    """Each session's couple, and its rank among that couple's sessions."""
    sizes = 1 + (6 * np.random.default_rng([seed, 0]).random(indices[-1] + 1)).astype(int)
    starts = np.cumsum(sizes) - sizes
    couples = np.searchsorted(starts, indices, side="right") - 1
    return couples, indices - starts[couples]


def _angles(
    rng: np.random.Generator, n: int, fps: float, odds: Array, size: float, tempo: float, *, gain: float
) -> Array:
    """(angle, frame): bouts of 2 to 6 s, each of which swells and fades, over a slow drift.

    `gain` enlarges the movement but not the drift's jitter from frame to frame, which is the tracker's noise.
    """
    count = int(n / fps / 2) + 2
    lengths = np.ceil(rng.uniform(2, 6, count) * fps).astype(int)
    bouts = _BOUTS[rng.choice(len(_BOUTS), count, p=np.exp(odds) / np.exp(odds).sum())]

    def per_frame(values: Array) -> Array:
        return np.repeat(values.astype(np.float32), lengths, axis=-1)[..., :n]

    elapsed = np.arange(n, dtype=np.float32) - per_frame(np.cumsum(lengths) - lengths)
    pace = 2 * np.pi * bouts[:, 0] * tempo * rng.lognormal(0, 0.1, count) / fps
    wave = np.sin(elapsed * per_frame(pace)) * np.sin(elapsed * per_frame(np.pi / lengths))
    amplitude = bouts[:, 1:].T * size * gain * rng.lognormal(0, 0.3, count) * rng.choice([-1, 1], (3, count))
    keep = np.float32(np.exp(-1 / (3 * fps)))
    kicks = rng.standard_normal((3, n), np.float32) * np.float32(0.7 * size / fps**0.5)
    drift = lfilter(np.ones(1, np.float32), np.array([1, -keep], np.float32), kicks)
    if gain != 1:
        drift += (gain - 1) * sosfiltfilt(_BELOW_JITTER, drift, padlen=0)
    return np.asarray(per_frame(amplitude) * wave + drift)


def _measured(rng: np.random.Generator, angles: Array, fps: float, gaps: float) -> tuple[Array, Array]:
    """Motion and pose as a tracker gives them, with gaps of about a second."""
    n = angles.shape[1]
    for start in rng.integers(n, size=rng.poisson(-np.log1p(-gaps) * n / fps)):
        angles[:, start : start + 1 + int(rng.exponential(fps))] = np.nan
    # The nose goes left with +yaw and up with +pitch.
    motion = np.diff(angles[1::-1], prepend=np.float32(np.nan)) * np.float32(-fps * _WIDTHS_PER_DEGREE)
    return motion.T, angles.T


def _dataset(
    values: dict[str, Array], indices: Array, couples: Array, visits: Array, fps: float
) -> xr.Dataset:
    values = values | {
        "group": np.array([f"couple{couple:04d}" for couple in couples], object),
        "source": np.full(len(indices), "simulated", object),
        "source_fps": np.full(len(indices), float(fps)),
    }
    declared = schema.VARIABLES
    variables = {name: (declared[name].dims, array, declared[name].attrs) for name, array in values.items()}
    coords = {
        "session": [f"s{index:04d}" for index in indices],
        "spouse": SPOUSES,
        "time": schema.time_coordinate(np.arange(values["pose"].shape[2]) / fps),
        "axis": schema.LABELS["axis"],
        "angle": schema.LABELS["angle"],
        "code": CODES,
        "rater": [f"rater{n + 1}" for n in range(values["scores"].shape[3])],
    }
    dataset = xr.Dataset(variables, coords, {"simulated": True})
    return dataset.assign(condition=("session", np.array(CONDITIONS, object)[visits % 2]))
