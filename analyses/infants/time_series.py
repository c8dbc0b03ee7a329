"""Head, face and rating as time series: their correlations, and the three regressions."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hmstore.analyses.infants.shifts import against_shifts, correlation_matrices
from hmstore.analyses.stats.means import holm, t_test
from hmstore.analyses.stats.repeated import paired
from hmstore.analyses.stats.tidy import Row
from hmstore.schema import Array

MODELS = ("head", "face", "both")


@dataclass(frozen=True)
class Fits:
    """One recording's rows, by protocol."""

    correlations: dict[str, list[Row]]
    regressions: dict[str, list[Row]]


def fit(heads: dict[str, Array], face: Array | None, rating: Array | None, shifts: dict[str, int]) -> Fits:
    """From each protocol's head displacement, the face's components and the mean rating, frames last.

    `shifts` is the number that each protocol's regressions are set against.
    """
    fits = Fits({}, {})
    for protocol, head in heads.items():
        if face is not None:
            fits.correlations[protocol] = _correlations(
                head, face, shifts[protocol] if protocol == "default" else 0
            )
        if rating is not None:
            fits.regressions[protocol] = _regressions(head, face, rating, shifts[protocol])
    return fits


def stacked(recordings: pd.DataFrame, rows: list[dict[str, list[Row]]], protocol: str) -> list[Row]:
    """The recordings' rows in one list, each after its session, infant and condition."""
    owners = recordings[["session", "infant", "condition"]].to_dict("records")
    return [owner | row for owner, own in zip(owners, rows, strict=False) for row in own.get(protocol, [])]


def correlations(fits: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Signed r against zero and |r| against shifts; under the paper's protocol, |r| against zero."""

    def test(infants: pd.DataFrame) -> Row:
        if protocol == "paper":
            return _mean(infants["abs_r"], "r")
        excess = t_test(infants["excess"])
        sizes: Row = infants[["abs_r", "abs_r_shifted"]].mean().to_dict()
        return _mean(infants["r"], "r") | sizes | {"excess": excess["mean"], "p_shift": _above_zero(excess)}

    table = _per_cell(fits, ["condition", "angle", "component"], test)
    for name in {"p", "p_shift"} & set(table):
        table.insert(table.columns.get_loc(name) + 1, f"{name}_holm", holm(table[name]))
    return table


def regressions(fits: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Per task and model: the mean adjusted R², its chance level and, by default, a test of the excess."""

    def test(infants: pd.DataFrame) -> Row:
        mean = t_test(infants["r2"])
        row = {"n": mean["n"], "r2": mean["mean"], "ci_low": mean["ci_low"], "ci_high": mean["ci_high"]}
        row["r2_shifted"] = infants["r2_shifted"].mean()
        if protocol == "paper":
            return row
        excess = t_test(infants["excess"])
        row |= {"excess": excess["mean"]}
        interval = {"excess_low": excess["ci_low"], "excess_high": excess["ci_high"]}
        return row | interval | {"p": _above_zero(excess)}

    table = _per_cell(fits, ["condition", "model"], test)
    return table if protocol == "paper" else table.assign(p_holm=holm(table["p"]))


def comparison(fits: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """The models in pairs. More predictors raise R² by chance, so the default compares the excess."""
    models = [model for model in MODELS[::-1] if model in set(fits["model"])]
    if len(models) < 2:
        return pd.DataFrame()
    value = "r2" if protocol == "paper" else "excess"
    table = paired(fits, value, within="model", subject="infant", levels=models, by="condition")
    return table.assign(p_holm=table.groupby("condition")["p"].transform(holm))


def _correlations(head: Array, face: Array, shifts: int) -> list[Row]:
    matrices, angles = correlation_matrices(head, face, shifts)[0], len(head)
    rows = []
    for angle, component in itertools.product(range(angles), range(len(face))):
        r = matrices[..., angle, angles + component]
        shifted, excess, p = against_shifts(abs(r))
        row = {"angle": angle, "component": component + 1, "r": r[0, 0], "abs_r": abs(r[0, 0])}
        rows.append(row | {"abs_r_shifted": shifted, "excess": excess, "p": p})
    return rows


def _regressions(head: Array, face: Array | None, rating: Array, shifts: int) -> list[Row]:
    """All models are fitted on the same frames, so that they can be compared."""
    predictors = head if face is None else np.vstack([head, face])
    matrices, frames = correlation_matrices(predictors, rating[None], shifts)
    columns, angles = np.arange(len(predictors)), len(head)
    models = [columns] if face is None else [columns[:angles], columns[angles:], columns]
    rows = []
    for model, chosen in zip(MODELS, models, strict=False):
        plain = _explained(matrices, chosen)
        adjusted = 1 - (1 - plain) * (frames - 1) / max(frames - len(chosen) - 1, 1)
        shifted, excess, p = against_shifts(adjusted)
        row = {"model": model, "frames": frames, "r2": adjusted[0, 0]}
        rows.append(row | {"r2_shifted": shifted, "excess": excess, "p": p})
    return rows


def _explained(matrices: Array, chosen: Array) -> Array:
    """R² of the last column. A predictor that is constant, or repeats another, adds nothing."""
    among = np.nan_to_num(matrices[..., chosen[:, None], chosen]) + 1e-10 * np.eye(len(chosen))
    with_rating = np.nan_to_num(matrices[..., chosen, -1:])
    explained = (with_rating * np.linalg.solve(among, with_rating)).sum(axis=(-2, -1))
    return np.where(np.isnan(matrices[..., -1, -1]), np.nan, explained)


def _per_cell(fits: pd.DataFrame, keys: list[str], test: Callable[[pd.DataFrame], Row]) -> pd.DataFrame:
    infants = fits.groupby([*keys, "infant"], sort=False).mean(numeric_only=True)
    cells = infants.groupby(keys, sort=False)
    return pd.DataFrame([dict(zip(keys, key, strict=True)) | test(part) for key, part in cells])


def _mean(values: pd.Series, name: str) -> Row:
    test = t_test(values)
    return {"n": test["n"], name: test["mean"]} | {
        key: test[key] for key in ("ci_low", "ci_high", "t", "df", "p")
    }


def _above_zero(test: Row) -> float:
    return float(test["p"] / 2 if test["t"] > 0 else 1 - test["p"] / 2)
