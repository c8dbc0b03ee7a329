"""A simulated study of events and the responses to them: arrays and a table, not video."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.schema import Array

ROLES = ["parent", "child"]
#: Jokes and unprompted laughs, per minute.
_RATE = 5
#: In seconds: how long a joke and a laugh last, and the child's movement in answer.
_EVENT, _ANSWER = 0.3, 1.0
#: A burst has about so many events, so many seconds apart.
_BURST, _APART = 4, 1.5


@public
def simulate_responses(
    groups: int = 12,
    *,
    seconds: float = 120,
    fps: float = 30,
    effect: float = 0.0,
    spread: float = 0.0,
    latency: float = 0.8,
    bursty: bool = False,
    memory: float = 0.3,
    gaps: float = 0.03,
    seed: int = 0,
) -> tuple[xr.Dataset, pd.DataFrame]:
    """Simulated sessions of a parent and a child and their events, for `store.write(data, events=events)`.

    A family has one to three sessions. The parent has `joke` events, and the child `laugh` events, which come
    in bursts if `bursty`. Both have a skewed `energy`, which forgets its past over `memory` seconds, and of
    which about a share `gaps` is missing.

    `latency` seconds after each joke, the child's `energy` rises by `effect` for a second, and with that
    probability the child laughs. Each family's rise differs from `effect` at random, with an SD of `spread`.
    """
    if groups < 1 or seconds * fps < 3 or not 0 <= gaps < 1 or memory <= 0 or min(seed, spread, fps) < 0:
        raise InputError(
            "Simulate 1 or more groups, 3 or more frames, gaps from 0 to 1, a memory above 0, and no "
            "negative `seed` or `spread`."
        )
    rng = np.random.default_rng(seed)
    session = _Session(rng, round(seconds * fps), fps, bursty, memory, gaps)
    families = np.repeat(np.arange(groups), rng.integers(1, 4, groups))
    sizes, rises = rng.lognormal(0, 0.3, groups), rng.normal(effect, spread, groups)
    names, energy, events = [f"s{n:04d}" for n in range(len(families))], [], []
    for name, family in zip(names, families, strict=True):
        jokes, levels = session.starts(), sizes[family] * session.energy()
        for start in np.rint((jokes + latency) * fps).astype(int):
            levels[1, start : start + round(_ANSWER * fps)] += rises[family]
        laughs = np.append(session.starts(), jokes[rng.random(len(jokes)) < effect] + latency)
        energy.append(levels)
        events += [(name, "parent", "joke", start) for start in jokes]
        events += [(name, "child", "laugh", start) for start in laughs[laughs < seconds]]
    table = pd.DataFrame(events, columns=[*schema.PERSON, "label", "start"])
    variables = {
        "energy": (schema.ENERGY.dims, np.array(energy, np.float32), schema.ENERGY.attrs),
        "group": ("session", np.array([f"family{family:03d}" for family in families], object)),
    }
    time = schema.time_coordinate(np.arange(session.frames) / fps)
    data = xr.Dataset(variables, {"session": names, "spouse": ROLES, "time": time}, {"simulated": True})
    return data, table.assign(end=table["start"] + _EVENT)


@dataclass(frozen=True)
class _Session:
    rng: np.random.Generator
    frames: int
    fps: float
    bursty: bool
    memory: float
    gaps: float

    def starts(self) -> Array:
        """In seconds, on the frames."""
        rng, seconds, size = self.rng, self.frames / self.fps, _BURST if self.bursty else 1
        firsts = rng.uniform(0, seconds, max(1, rng.poisson(_RATE * seconds / 60 / size)))
        waits = [np.append(0, rng.exponential(_APART, rng.geometric(1 / size) - 1)) for _ in firsts]
        times = np.concatenate([first + own.cumsum() for first, own in zip(firsts, waits, strict=True)])
        return np.asarray(np.unique(np.floor(times[times < seconds] * self.fps)) / self.fps)

    def energy(self) -> Array:
        """(spouse, frame): log-normal, with gaps of about a second."""
        keep = np.exp(-1 / (self.memory * self.fps))
        kicks = self.rng.normal(size=(len(ROLES), self.frames))
        kicks[:, 1:] *= np.sqrt(1 - keep**2)
        levels: Array = np.exp(0.8 * lfilter([1], [1, -keep], kicks))
        for own in levels:
            count = self.rng.poisson(-np.log1p(-self.gaps) * self.frames / self.fps)
            for start in self.rng.integers(self.frames, size=count):
                own[start : start + 1 + int(self.rng.exponential(self.fps))] = np.nan
        return levels
