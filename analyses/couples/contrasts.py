"""Mean accuracies by model, feature and spouse, and tests of their differences."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from hmstore.analyses.couples.cell import KEYS
from hmstore.analyses.prediction.outcome import hits
from hmstore.analyses.prediction.validation import MIN_SPREAD
from hmstore.analyses.stats.means import holm, t_test
from hmstore.schema import Array

FACTORS = KEYS[:3]
_COLUMNS = ["factor", "a", "b", "cells", "difference", "ci_low", "ci_high", "p", "p_paper"]


def means(accuracy: pd.DataFrame) -> pd.DataFrame:
    parts = {
        factor: accuracy.groupby(factor, sort=False)["accuracy"].agg(cells="count", accuracy="mean")
        for factor in FACTORS
    }
    return pd.concat(parts, names=["factor", "level"]).reset_index()


def breakdown(accuracy: pd.DataFrame) -> pd.DataFrame:
    """The mean over codes, for each feature, model and spouse."""
    cells = accuracy.groupby(["feature", "model", "spouse"], sort=False)["accuracy"]
    table = cells.agg(cells="count", accuracy="mean").reset_index()
    return table.sort_values("feature", ascending=False, kind="stable", ignore_index=True)


def comparisons(
    accuracy: pd.DataFrame, predictions: pd.DataFrame, null: list[Array], *, paper: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each pair of levels, over the cells that both have; and M2 against M3 within each spouse.

    `null` holds each cell's permuted accuracies. Cells share their people, which the paper's paired t-test
    over cells (`p_paper`) ignores. `p` instead takes groups as the units.
    """
    cells = accuracy.set_index(KEYS)["accuracy"]
    parts = [cells, _influence(predictions).reindex(cells.index), pd.DataFrame(np.array(null), cells.index)]
    parts = [part[cells.notna()] for part in parts]
    known = parts[0].index.to_frame()
    overall = [
        _difference(parts, factor, a, b, paper=paper)
        for factor in FACTORS
        for a, b in itertools.combinations(known[factor].unique(), 2)
    ]
    spouses = known["spouse"].unique() if {"M2", "M3"} <= set(known["model"]) else []
    within = [
        [
            spouse,
            *_difference(
                [part.xs(spouse, level="spouse") for part in parts], "model", "M2", "M3", paper=paper
            ),
        ]
        for spouse in spouses
    ]
    tables = pd.DataFrame(overall, columns=_COLUMNS), pd.DataFrame(within, columns=["spouse", *_COLUMNS])
    first, second = (table.assign(p_holm=holm(table["p"])) for table in tables)
    return first, second


def _difference(parts: list[Any], factor: str, a: str, b: str, *, paper: bool) -> list[Any]:
    """A row of `_COLUMNS`, from the cells' accuracies, influences and permuted accuracies."""
    differences, influence, permuted = (
        (part.xs(a, level=factor) - part.xs(b, level=factor)).dropna() for part in parts
    )
    reach = _inflation(influence, permuted) ** 0.5 * influence.shape[1]
    naive, grouped = t_test(differences), t_test(differences.mean() + reach * influence.mean())
    test = naive if paper else grouped
    estimate = [differences.mean(), test["ci_low"], test["ci_high"]]
    return [factor, a, b, len(differences), *estimate, test["p"], naive["p"]]


def _inflation(influence: pd.DataFrame, permuted: pd.DataFrame) -> float:
    """By how much the variance over groups falls short, since each group also trains the other folds.

    That alone can double it, and the permutations measure how much more it is.
    """
    by_groups = float(np.square(influence.to_numpy()).sum())
    if permuted.shape[1] < MIN_SPREAD or not by_groups:
        return 4.0
    return max(2.0, float((permuted**2).mean(axis=1).sum()) / by_groups)


def _influence(predictions: pd.DataFrame) -> pd.DataFrame:
    """(cell, group): how far the group's sessions move the cell's balanced accuracy."""
    rows = predictions[predictions["side"] != 0]
    rows = rows.assign(hit=hits(rows["evidence"].to_numpy(), rows["side"].to_numpy()).astype(np.float64))
    classes = rows.groupby([*KEYS, "side"])["hit"]
    rows["pull"] = (rows["hit"] - classes.transform("mean")) / (2 * classes.transform("size"))
    return rows.pivot_table("pull", KEYS, "group", aggfunc="sum", fill_value=0.0)
