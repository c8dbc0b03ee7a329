"""What `xiao` finds where there is nothing: python benchmarks/calibrate_couples.py [--runs 200]

Each run simulates couples whose styles of movement and typical scores are unrelated, and analyses one code.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from tqdm import trange

import hmstore as hm


def one_run(seed: int, sessions: int) -> dict[tuple[str, str], float]:
    with tempfile.TemporaryDirectory() as folder:
        corpus = hm.catalogs.simulate_couples(sessions, seconds=60, seed=seed).drop_vars("pose")
        store = hm.create(Path(folder) / "null.hm", fps=30).write(corpus)
        result = hm.analyses.xiao(
            store, models=["M1", "M2"], features=["spectrum"], codes=["Blame"], permutations=200, seed=seed
        )
    rates = {("default", "mean r of the regression"): result.regression["r"].mean()}
    rates["default", "regressions with p < 0.05"] = (result.regression["p"] < 0.05).mean()
    for protocol, cells, p in ("default", result.accuracy, "p"), ("paper", result.paper, "p_paper"):
        covers = (cells["ci_low"] <= 0.5) & (cells["ci_high"] >= 0.5)
        measures = {
            "mean accuracy": cells["accuracy"].mean(),
            "accuracies with p < 0.05": (cells["p"] < 0.05).mean(),
            "intervals that hold 0.5": covers.mean(),
            "clusters with p < 0.05": (result.clusters[p] < 0.05).mean(),
            "comparisons with p < 0.05": (result.comparisons[p] < 0.05).mean(),
        }
        rates |= {(protocol, name): value for name, value in measures.items()}
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--sessions", type=int, default=221)
    options = parser.parse_args()
    runs = pd.DataFrame(
        [pd.Series(one_run(seed, options.sessions)) for seed in trange(options.runs, disable=None)]
    )
    print(runs.mean().unstack(0).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
