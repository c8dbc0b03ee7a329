"""How often each test of `hammal` rejects on simulated studies with no effect. It should be about 5%.

python benchmarks/calibrate_infants.py [SCENARIO ...] [--studies 200] [--seconds 120]
python benchmarks/calibrate_infants.py --resample 1000
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

import hmstore as hm

SCENARIOS = {
    "plain": {},
    "slow": {"memory": 10, "coverage": (0.85, 0.7)},
    "walks": {"memory": 1000, "coverage": (0.85, 0.7)},
}


def _analysed(infants: int, **options: object) -> hm.analyses.Result:
    study = hm.catalogs.simulate_infants(infants, fps=10, **options)
    with tempfile.TemporaryDirectory() as folder:
        store = hm.create(Path(folder) / "study.hm", fps=10).write(study)
        return hm.analyses.hammal(store, positive="bubble", negative="toy")


def resampled(studies: int, pool: int = 200, infants: int = 31) -> pd.Series:
    """The ANOVA's rates for sex in many studies that are drawn from one pool, with ten girls in each.

    A study's measures rise and fall together, so it takes hundreds of studies to know the rate for sex.
    """
    measures = _analysed(pool, seconds=30).measures.drop(columns="sex")
    rng, sexes = np.random.default_rng(0), np.where(np.arange(infants) % 3 == 1, "girl", "boy")
    drawn = pd.concat(
        pd.DataFrame(
            {"study": n, "infant": rng.choice(measures.infant.unique(), infants, False), "sex": sexes}
        )
        for n in range(studies)
    )
    names = {"within": "condition", "between": "sex", "subject": "infant", "by": ["measure", "derivative"]}
    tests = pd.concat(
        hm.analyses.mixed_anova(own.merge(measures), "value", **names) for _, own in drawn.groupby("study")
    )
    # The pool's own chance difference between the tasks is in every study, so their test is no null.
    return (tests.p < 0.05).groupby(tests.effect).mean().drop("condition")


def outcomes(seed: int, infants: int = 31, seconds: float = 120, **scenario: object) -> dict[str, float]:
    """For one simulated study, the share of each kind of test with p < 0.05, and the accuracies."""
    result = _analysed(infants, seconds=seconds, seed=seed, **scenario)
    tests = {"valence checks": result.valence.p, "valid tracking": result.tracking.p}
    accuracies = {}
    for prefix, tables in {"": vars(result), "paper: ": result.other}.items():
        tests |= {prefix + name: p for name, p in _tests(tables).items()}
        accuracies[prefix + "mean accuracy"] = tables["discriminant"].get("accuracy", pd.Series()).mean()
    tests |= {"|r| against shifts": result.correlations.p_shift, "R² against shifts": result.regressions.p}
    tests["recording checks, any for the task"] = result.checks.query(
        "outcome == 'the task' and measure != 'usable_windows'"
    ).p_holm.nsmallest(1)
    tests["R² against shifts, one recording"] = result.fits.p
    return {name: (p.dropna() < 0.05).mean() for name, p in tests.items()} | accuracies


def _tests(tables: dict[str, pd.DataFrame]) -> dict[str, pd.Series]:
    anova = tables["anova"]
    task, face = anova[anova.effect == "condition"], anova.measure == "face"
    still = anova.derivative == "displacement"
    return {
        "ANOVA, task: head displacement": task.p[still & ~face],
        "ANOVA, task: face displacement": task.p[still & face],
        "ANOVA, task: velocity and acceleration": task.p[~still],
        "ANOVA, sex": anova.p[anova.effect == "sex"],
        "ANOVA, interaction": anova.p[anova.effect == "condition:sex"],
        "post hoc, any in a family": tables["posthoc"].groupby("family").p_holm.min(),
        "the answer, any measure": tables["posthoc"].p_holm_all.nsmallest(1),
        "Wilks' lambda": tables["discriminant"].get("p", pd.Series()),
        "r against zero": tables["correlations"].p,
        "regressions compared": tables["comparison"].p,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument(
        "--resample", type=int, metavar="STUDIES", help="only the tests of sex, in many more studies"
    )
    options = parser.parse_args()
    if options.resample:
        print(resampled(options.resample).to_string(float_format="{:.3f}".format))
        return
    rates = {}
    for name in options.scenarios or SCENARIOS:
        seeds = tqdm(range(options.studies), name, disable=None)
        rates[name] = pd.DataFrame(
            [outcomes(seed, seconds=options.seconds, **SCENARIOS[name]) for seed in seeds]
        ).mean()
    print(pd.DataFrame(rates).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
