"""The error rates, power and stability of `xiao` and `compare` on simulated couples.

python benchmarks/calibrate_couples.py rates [--runs 60] [--sessions 60] [--effect 0.6]
python benchmarks/calibrate_couples.py noise [--runs 60]
python benchmarks/calibrate_couples.py stability [--runs 3] [--sessions 40]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import trange

import hmstore as hm

PLANTED = ["Acceptance", "Blame"]
LEVEL = 0.05
QUICK = {"models": ["M2"], "permutations": 200}


def rates(store, seed: int) -> dict:
    """Power on the codes with a planted effect, and error rates on the others."""
    result = hm.analyses.xiao(store, **QUICK, seed=seed)
    (condition, coin), _ = hm.analyses.compare_columns(store, ["condition", "coin"], permutations=200)
    found = {
        ("compare: p < 0.05", "effect"): condition.accuracy["p"] < LEVEL,
        ("compare: p < 0.05", "none"): coin.accuracy["p"] < LEVEL,
    }
    for case, planted in ("effect", True), ("none", False):
        answers, regression, accuracy, paper, clusters = (
            table[table["code"].isin(PLANTED) == planted]
            for table in (result.answers, result.regression, result.accuracy, result.paper, result.clusters)
        )
        measures = {
            "answers: p < 0.05": answers["p"] < LEVEL,
            "answers: r": answers["r"],
            "answers: adjusted": answers.reindex(columns=["r_raw"])["r_raw"].notna(),
            "regressions: p < 0.05": regression["p"] < LEVEL,
            "clusters: p < 0.05": clusters["p"] < LEVEL,
            "paper's clusters: p < 0.05": clusters["p_paper"] < LEVEL,
        }
        for name, cells in ("accuracy", accuracy), ("paper's accuracy", paper):
            measures[name] = cells["accuracy"]
            measures[f"{name}: p < 0.05"] = cells["p"] < LEVEL
            measures[f"{name}: interval holds 0.5"] = (cells["ci_low"] <= 0.5) & (cells["ci_high"] >= 0.5)
        found |= {(name, case): values for name, values in measures.items()}
    # The spouses are simulated alike.
    spouses = result.comparisons.query("factor == 'spouse'")
    return found | {("spouses differ: p < 0.05", "none"): spouses["p"] < LEVEL}


def noise(store, seed: int) -> dict:
    """What is found where only the tracker's noise goes with a score."""
    answers = hm.analyses.xiao(store, **QUICK, features="spectrum", codes="Negative", seed=seed).answers
    compared, found = hm.analyses.compare(store, "negative", permutations=200, seed=seed).accuracy, {}
    for name, rows in ("answers", answers), ("compare", compared):
        raw = rows.reindex(columns=["p_raw"])["p_raw"]
        found[f"{name}: p < 0.05", "finding"] = rows["p"] < LEVEL
        found[f"{name}: p < 0.05", "raw"] = raw.fillna(rows["p"]) < LEVEL
        found[f"{name}: adjusted", "finding"] = raw.notna()
    return found


def stability(store, seed: int) -> dict:
    """Each estimate's range over three seeds and two exclusions of two seconds."""
    runs = []
    for run in range(5):
        if run >= 3:
            store.exclude(pd.DataFrame({"session": [store.sessions[run]], "start": 10, "end": 12}))
        own = run if run < 3 else 0
        result = hm.analyses.xiao(
            store, models="M2", codes=["Acceptance", "Negative"], permutations=0, seed=own
        )
        compared = hm.analyses.compare(store, "condition", permutations=0, seed=own)
        runs.append(
            {
                "compare's accuracy": compared.accuracy["accuracy"],
                "a cell's accuracy": result.accuracy["accuracy"],
                "a cell's r": result.regression["r"],
                "an answer's r": result.answers["r"],
            }
        )
    return {(name, "range"): np.ptp([run[name] for run in runs], axis=0) for name in runs[0]}


def simulated(options: argparse.Namespace, seed: int):
    corpus = hm.catalogs.simulate_couples(options.sessions, seconds=60, effect=options.effect, seed=seed)
    rng = np.random.default_rng(seed)
    corpus["coin"] = ("session", rng.random(options.sessions) < 0.5)
    if options.what == "noise":
        score = corpus["scores"].sel(code="Negative").mean("rater").values
        corpus["negative"] = ("session", score.mean(axis=1) > 5)
        level = 0.08 * np.exp(0.3 * (score - 5) + rng.normal(0, 0.2, score.shape))
        corpus["motion"].values += level[..., None, None] * rng.normal(size=corpus["motion"].shape)
    return corpus.drop_vars("pose")


def main() -> None:
    kinds = {kind.__name__: kind for kind in (rates, noise, stability)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=kinds, nargs="?", default="rates")
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--sessions", type=int, default=60)
    parser.add_argument("--effect", type=float, default=0.6)
    options, rows = parser.parse_args(), []
    for seed in trange(options.runs, disable=None):
        with tempfile.TemporaryDirectory() as folder:
            store = hm.create(Path(folder) / "study.hm", fps=30).write(simulated(options, seed))
            found = kinds[options.what](store, seed)
        rows += [(*key, float(value)) for key, values in found.items() for value in values]
    values = pd.DataFrame(rows, columns=["measure", "case", "value"]).groupby(["measure", "case"])["value"]
    summaries = ["mean", "max", "count"] if options.what == "stability" else ["mean", "count"]
    print(values.agg(summaries).unstack().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
