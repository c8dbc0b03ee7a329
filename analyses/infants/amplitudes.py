"""The RMS measures of head and face: do they differ between the tasks, and do they tell them apart?"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from hmstore import schema
from hmstore.analyses.infants.design import MEASURE, TaskDesign
from hmstore.analyses.infants.measuring import Summary
from hmstore.analyses.prediction.validation import wilson
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.multivariate import wilks
from hmstore.analyses.stats.repeated import mixed_anova, paired
from hmstore.errors import NotEnoughDataError
from hmstore.ops import principal_axes
from hmstore.schema import Array

DERIVATIVES = schema.LABELS["derivative"]
#: The fewest infants for a discriminant analysis.
MIN_INFANTS = 5
#: The columns of the table of components: of what they are, how many there are, and their share.
VARIANCE = ["set", "variables", "components", "explained"]


@dataclass(frozen=True)
class Amplitudes:
    """RMS values as (infant, task, angle or point, derivative). `face` has no points without landmarks."""

    infants: list[str]
    head: Array
    face: Array

    @classmethod
    def of(cls, design: TaskDesign, summaries: list[Summary], protocol: str) -> Self:
        """An infant's recordings of one task are averaged."""
        table = design.recordings
        infants = list(table["infant"].unique())
        cells = pd.MultiIndex.from_product([infants, design.levels])

        def gathered(values: list[Array | None], size: int) -> Array:
            rows = [np.full(size * 3, np.nan) if one is None else one.ravel() for one in values]
            means = pd.DataFrame(np.array(rows, float)).groupby([table["infant"], table["condition"]]).mean()
            return np.array(means.reindex(cells)).reshape(len(infants), 2, size, 3)

        head = gathered([summary.head.get(protocol) for summary in summaries], len(design.angles))
        face = gathered([summary.face.get(protocol) for summary in summaries], len(schema.LABELS["landmark"]))
        return cls(infants, head, face if _seen(face).sum() > 1 else face[:, :, :0])


def tables(
    design: TaskDesign, amplitudes: Amplitudes, protocol: str, *, head_displacement: bool
) -> dict[str, pd.DataFrame]:
    measures, explained = _measures(design, amplitudes)
    if not head_displacement:
        measures = measures.query("measure == 'face' or derivative != 'displacement'").reset_index(drop=True)
    names: dict[str, Any] = {
        "within": "condition",
        "subject": "infant",
        "levels": design.levels,
        "by": MEASURE,
    }
    between = None if design.between is None else str(design.between.name)
    posthoc = paired(measures, "value", **names)
    family = ("head " + posthoc["derivative"]).where(posthoc["measure"] != "face", "face")
    posthoc.insert(0, "family", family)
    posthoc.insert(posthoc.columns.get_loc("p") + 1, "p_holm", posthoc.groupby("family")["p"].transform(holm))
    posthoc.insert(posthoc.columns.get_loc("p_holm") + 1, "p_holm_all", holm(posthoc["p"]))
    discriminant, plane = _discriminant(amplitudes, protocol)
    facial = [
        [f"facial RMS {row.derivative}", amplitudes.face.shape[2], 1, row.explained]
        for row in explained.itertuples()
    ]
    return {
        "measures": measures,
        "means": _means(measures, between),
        "variance": pd.DataFrame(facial + plane, columns=VARIANCE),
        "explained": explained,
        "anova": mixed_anova(measures, "value", between=between, **names).drop(columns="epsilon"),
        "posthoc": posthoc,
        "discriminant": discriminant,
    }


def in_both_tasks(measures: pd.DataFrame) -> pd.DataFrame:
    """The rows of the measures that an infant has in both tasks."""
    return measures[measures.groupby(["infant", *MEASURE])["value"].transform("count") == 2]


def _means(measures: pd.DataFrame, between: str | None) -> pd.DataFrame:
    """Each measure's n, mean and SD in each task, of those who have both: all of them, and then each kind."""
    both, keys = in_both_tasks(measures), [*MEASURE, "condition"]
    if between is not None:
        kinds = both.dropna(subset=between).astype({between: str}).sort_values(between, kind="stable")
        both, keys = pd.concat([both.assign(**{between: "all"}), kinds]), [*keys, between]
    return both.groupby(keys, sort=False)["value"].agg(n="count", mean="mean", sd="std").reset_index()


def _complete(values: Array) -> Array:
    """The infants who have every value in both tasks."""
    return np.asarray(np.isfinite(values).all(axis=(1, 2, 3)))


def _seen(face: Array) -> Array:
    """The infants who have some of the face's points in both tasks."""
    return np.asarray(np.all(np.isfinite(face).any(axis=2), axis=(1, 2)))


def _face_scores(points: Array, training: Array) -> tuple[Array, Array]:
    """`_scores` on one component. A point with no value has its usual size in relation to the others."""
    known = np.isfinite(points)
    usual = np.nansum(points[training], axis=(0, 1)) / np.maximum(known[training].sum(axis=(0, 1)), 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        vigour = np.nansum(points, axis=2) / (known @ usual)
    return _scores(np.where(known, points, vigour[..., None] * usual), training)


def _scores(values: Array, training: Array, count: int = 1) -> tuple[Array, Array]:
    """The scores of (infant, task, value) on the first components of some infants, and their shares."""
    rows = values[training].reshape(-1, values.shape[-1])
    explained, loadings = principal_axes(np.cov(rows.T))
    return (values - rows.mean(axis=0)) @ loadings[:count].T, explained[:count]


def _measures(design: TaskDesign, amplitudes: Amplitudes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The long table of the measures, and the share of variance that each facial one holds."""
    values, names, face, explained = amplitudes.head, design.angles, amplitudes.face, []
    if face.size:
        scores, shares = zip(
            *(_face_scores(face[..., order], _seen(face)) for order in range(3)), strict=True
        )
        values, names = np.concatenate([values, np.stack(scores, axis=-1)], axis=2), [*names, "face"]
        explained = [
            {"derivative": d, "explained": share[0]} for d, share in zip(DERIVATIVES, shares, strict=True)
        ]
    labels = [amplitudes.infants, design.levels, names, DERIVATIVES]
    table = pd.MultiIndex.from_product(labels, names=["infant", "condition", *MEASURE]).to_frame(index=False)
    if design.between is not None:
        table.insert(1, design.between.name, table["infant"].map(design.between))
    return table.assign(value=values.ravel()), pd.DataFrame(explained)


def _discriminant(amplitudes: Amplitudes, protocol: str) -> tuple[pd.DataFrame, list[list[Any]]]:
    """The test, and the row of its components for the table of variance."""
    kept = _complete(amplitudes.head)
    if amplitudes.face.size:
        kept &= _seen(amplitudes.face)
    head, face, n = amplitudes.head[kept], amplitudes.face[kept], int(kept.sum())
    if n < MIN_INFANTS:
        return pd.DataFrame(), []
    plane, shares = _plane(head, face, np.ones(n, bool))
    points = pd.DataFrame(plane.reshape(-1, 2), columns=["x", "y"])
    points = points.assign(infant=np.arange(n).repeat(2), task=np.tile([0, 1], n))
    try:
        subject = None if protocol == "paper" else "infant"
        test = wilks(points, ["x", "y"], factor="task", subject=subject).drop(columns="n").iloc[0].to_dict()
    except NotEnoughDataError:
        return pd.DataFrame(), []
    if protocol == "paper":
        right = sum(_right(plane, held.reshape(n, 2)) for held in np.eye(2 * n, dtype=bool))
    else:
        right = sum(
            _right(_plane(head, face, ~held)[0], np.outer(held, [True, True]))
            for held in np.eye(n, dtype=bool)
        )
    accuracy = np.array([right / (2 * n), *wilson(right / (2 * n), 2 * n)])
    # Each infant gives one recording of each task, so chance agreement is a half.
    names = ["accuracy", "ci_low", "ci_high", "kappa", "kappa_low", "kappa_high"]
    row = {"n": n, "left_out": len(kept) - n} | dict(zip(names, [*accuracy, *2 * accuracy - 1], strict=True))
    count = 2 * head.shape[2] + (len(DERIVATIVES) if face.size else 0)
    return pd.DataFrame([row | test]), [["measures of the discriminant", count, len(shares), shares.sum()]]


def _plane(head: Array, face: Array, training: Array) -> tuple[Array, Array]:
    """The fixed measures, standardised and reduced to two components, all fitted on the training infants."""
    facial = [_face_scores(face[..., order], training)[0] for order in range(3)] if face.size else []
    measures = np.concatenate([head[..., 1], head[..., 2], *facial], axis=-1)
    spread = measures[training].std(axis=(0, 1))
    return _scores(measures / np.where(spread > 0, spread, 1), training, 2)


def _right(plane: Array, held: Array) -> int:
    """How many held-out recordings a discriminant fitted on the others puts in their task."""
    task = np.broadcast_to([0, 1], held.shape)
    model = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5]).fit(plane[~held], task[~held])
    return int(np.sum(model.predict(plane[held]) == task[held]))
