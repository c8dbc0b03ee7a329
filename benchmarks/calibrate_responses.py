"""How often `responses` rejects on simulated studies with no effect, which should be about 5%, and its power.

python benchmarks/calibrate_responses.py [SCENARIO ...] [--studies 200]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from tqdm import tqdm

import hmstore as hm

FPS, LATENCY = 10, 0.8
SCENARIOS = {
    "plain": {},
    "bursty": {"bursty": True},
    "slow": {"memory": 10},
    "gaps": {"gaps": 0.3},
    "all three": {"bursty": True, "memory": 10, "gaps": 0.3},
    "6 groups": {"groups": 6},
    "40 groups, few events": {"groups": 40, "seconds": 20},
    "each group its own": {"spread": 1.0},
    "planted": {"effect": 0.3},
}


def detected(data: xr.Dataset, events: pd.DataFrame) -> xr.DataArray:
    """The laughs as a detector would give them: unknown wherever the signal is missing."""
    marks = xr.zeros_like(data["energy"])
    laughs = events[events["label"] == "laugh"]
    rows, frames = data.indexes["session"].get_indexer(laughs["session"]), np.rint(laughs["start"] * FPS)
    marks.values[rows, 1, frames.astype(int).clip(upper=marks.sizes["frame"] - 1)] = 1
    known = marks.where(data["energy"].notnull()).expand_dims(gesture=["laugh"], axis=-1)
    return hm.schema.GESTURES.label(known)


def outcomes(seed: int, **scenario: object) -> pd.DataFrame:
    """One simulated study's summary for each kind of response."""
    data, events = hm.catalogs.simulate_responses(fps=FPS, latency=LATENCY, seed=seed, **scenario)
    data = data.assign(gestures=detected(data, events))
    kinds = {"signal": {"signal": "energy"}, "event": {"response": "gestures.laugh"}}
    with tempfile.TemporaryDirectory() as folder:
        store = hm.create(Path(folder) / "study.hm", fps=FPS).write(data, events=events)
        return pd.concat(
            hm.analyses.responses(store, event="joke", by="parent", **options).summary.assign(kind=kind)
            for kind, options in kinds.items()
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--studies", type=int, default=200)
    options = parser.parse_args()
    for name in options.scenarios or SCENARIOS:
        seeds = tqdm(range(options.studies), name, disable=None, leave=False)
        studies = pd.concat(outcomes(seed, **SCENARIOS[name]) for seed in seeds)
        for kind, own in studies.groupby("kind"):
            line = f"{name}, {kind}: p < 0.05 in {(own.p < 0.05).mean():.1%}"
            if "effect" in SCENARIOS[name]:
                low, middle, high = own.latency[own.p < 0.05].quantile([0.05, 0.5, 0.95])
                line += f"; latency {middle:.2f} s (90% from {low:.2f} to {high:.2f}), planted at {LATENCY} s"
            print(line, flush=True)


if __name__ == "__main__":
    main()
