"""Simulated motion energy of dyads, and how often the test against pseudo-dyads rejects on it.

python tests/simulated_dyads.py [SCENARIO ...] prints the table of error rates in docs/synchrony.md.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import hmstore as hm

FPS = 5
SCENARIOS = {
    "independent people": {},
    "5 groups": {"groups": 5},
    "partners share a style": {"style": True},
    "partners share a style, 48 groups": {"style": True, "groups": 48},
    "everyone follows the same task": {"task": 0.7},
    "partners share gaps": {"gaps": True},
    "all three": {"style": True, "task": 0.7, "gaps": True},
    "the second follows the first": {"coupling": 0.4},
}


def simulate(seed, *, groups=12, seconds=180, style=False, task=0.0, gaps=False, coupling=0.0):
    """Two sessions per group. With `coupling`, b follows a by 1 s; it may be one number per session."""
    rng, frames, sessions = np.random.default_rng(seed), seconds * FPS, 2 * groups
    memory = rng.uniform(0.1, 0.95, (groups, 1 if style else 2)).repeat(2, axis=0) * np.ones(2)
    drive = np.array([[_slow(rng, a, frames) for a in pair] for pair in memory])
    drive[:, 1] += np.reshape(coupling, (-1, 1)) * np.roll(drive[:, 0], FPS, axis=1)
    energy = np.exp((drive + task * _slow(rng, 0.9, frames)) / 2)
    for own in energy if gaps else []:
        own[:, _slow(rng, 0.95, frames) > rng.uniform(0.6, 2)] = np.nan
    variables = {
        "energy": (("session", "spouse", "frame"), energy),
        "group": ("session", [f"g{n // 2}" for n in range(sessions)]),
        "n_frames": ("session", rng.integers(int(0.8 * frames), frames, sessions)),
    }
    return xr.Dataset(variables, {"session": [f"s{n:02}" for n in range(sessions)], "spouse": ["a", "b"]})


def _slow(rng, memory, frames):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=frames + 100))[100:]


def stored(folder, data):
    return hm.create(Path(tempfile.mkdtemp(dir=folder)) / "s.hm", fps=FPS).write(data)


if __name__ == "__main__":
    for name in sys.argv[1:] or SCENARIOS:
        options, p = SCENARIOS[name], []
        for seed in range(100 if options.get("groups") == 48 else 400):
            with tempfile.TemporaryDirectory() as folder:
                result = hm.analyses.dyads(stored(folder, simulate(seed, **options)), outliers=0)
            p.append(result.tests.set_index("test")["p"])
        print(name, (pd.DataFrame(p) < 0.05).mean().round(3).to_dict(), flush=True)
