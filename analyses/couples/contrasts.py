"""Mean accuracies by model, feature and spouse, and tests of their differences."""

from __future__ import annotations

import itertools

import numpy as np
import pandas as pd

from hmstore.analyses.couples.cell import KEYS
from hmstore.analyses.couples.validation import hits
from hmstore.analyses.stats.means import holm, t_test

FACTORS = KEYS[:3]
_COLUMNS = ["factor", "a", "b", "cells", "difference", "ci_low", "ci_high", "p", "p_paper"]


def means(accuracy: pd.DataFrame) -> pd.DataFrame:
    parts = {
        factor: accuracy.groupby(factor, sort=False)["accuracy"].agg(cells="size", accuracy="mean")
        for factor in FACTORS
    }
    return pd.concat(parts, names=["factor", "level"]).reset_index()


def comparisons(accuracy: pd.DataFrame, predictions: pd.DataFrame, *, paper: bool) -> pd.DataFrame:
    """Each pair of levels, over the cells that both have.

    Cells share their people, so the paper's paired t-test over cells (`p_paper`) finds differences that are
    not there. `p` instead takes groups as the units.
    """
    cells = accuracy.set_index(KEYS)["accuracy"].sort_index()
    influence, rows = _influence(predictions), []
    for factor in FACTORS:
        for a, b in itertools.combinations(accuracy[factor].unique(), 2):
            differences = (cells.xs(a, level=factor) - cells.xs(b, level=factor)).dropna()
            by_group = (influence.xs(a, level=factor) - influence.xs(b, level=factor)).dropna().mean()
            # A group is also in the training set of all the others, which can double the variance.
            naive, grouped = (
                t_test(differences),
                t_test(differences.mean() + 2**0.5 * len(by_group) * by_group),
            )
            test = naive if paper else grouped
            estimate = [differences.mean(), test["ci_low"], test["ci_high"]]
            rows.append([factor, a, b, len(differences), *estimate, test["p"], naive["p"]])
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(p_holm=holm(table["p"]))


def _influence(predictions: pd.DataFrame) -> pd.DataFrame:
    """(cell, group): how far the group's sessions move the cell's balanced accuracy."""
    rows = predictions[predictions["side"] != 0]
    rows = rows.assign(hit=hits(rows["evidence"].to_numpy(), rows["side"].to_numpy()).astype(np.float64))
    classes = rows.groupby([*KEYS, "side"])["hit"]
    rows["pull"] = (rows["hit"] - classes.transform("mean")) / (2 * classes.transform("size"))
    return rows.pivot_table("pull", KEYS, "group", aggfunc="sum", fill_value=0.0)
