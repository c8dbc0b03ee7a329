"""Hammal et al. (2015), from a store to its tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from hmstore.analyses.coverage import MIN_COVERAGE
from hmstore.analyses.infants import movement, reading, series, valence
from hmstore.analyses.infants.design import Design, find_design
from hmstore.analyses.infants.result import Hammal
from hmstore.analyses.infants.validity import concurrent_validity
from hmstore.analyses.infants.wording import methods
from hmstore.analyses.stats.means import paired
from hmstore.errors import InputError
from hmstore.ops.components import Components
from hmstore.ops.dynamics import PROTOCOLS, check_protocol, units

if TYPE_CHECKING:
    from hmstore.store import Store

_SEGMENTS = ["seconds", "segments", "segment_length"]
_VALENCE = ["positive_share", "intensity"]
_TAKEN = {"infant", "condition", "measure", "derivative", "value"}


def hammal(
    store: Store,
    *,
    positive: Any,
    negative: Any,
    between: str | None = "sex",
    spouse: str | None = None,
    protocol: str = "default",
    group: str = "group",
    min_coverage: float = MIN_COVERAGE,
    neutral: float = 0.0,
    smooth: float | None = None,
    shifts: int = 200,
    reference: Store | None = None,
    seed: int = 0,
) -> Hammal:
    """Head and face dynamics in a task meant to please and in one meant to frustrate.

    `positive` and `negative` are values of `condition`, or event labels. An infant is a `group`, and `spouse`
    names them where several people are rated. `between` is a column that sorts the infants into kinds.
    Ratings above `neutral` are positive. `smooth` is a window in seconds, `shifts` the number of shifts that
    the time series are tested against, and `reference` a store of the same recordings from another tracker.
    The tables follow `protocol`, "default" or "paper"; the other one's are in `result.other`.
    """
    check_protocol(protocol)
    if positive == negative or between in _TAKEN or not 20 <= shifts <= 10_000:
        raise InputError(
            f"Give two different tasks, 20 to 10,000 shifts, and a `between` that is none of {sorted(_TAKEN)}."
        )
    design = find_design(
        store, [positive, negative], between=between, spouse=spouse, group=group, min_coverage=min_coverage
    )
    plan = reading.plan(design, neutral=neutral, smooth=smooth)
    summaries = reading.summarise(design, plan)
    face = reading.fit_face(summaries)
    fits = reading.relate(design, plan, face, shifts) if len(plan.names) > 1 else []
    tables = {name: _by_protocol(design, summaries, fits, name) for name in PROTOCOLS}
    chosen = tables.pop(protocol)
    shared = _checks(design, summaries, seed, rated="ratings" in plan.names)
    shared["exclusions"] = _exclusions(shared["recordings"], chosen["measures"], "ratings" in plan.names)
    if reference is not None:
        shared["validity"] = concurrent_validity(design.person, reference, design.head, group=group)
    return Hammal(
        **chosen,
        **shared,
        components=face,
        protocol=protocol,
        other=tables.popitem()[1],
        head_units=units(store[design.head]),
        methods=methods(design, plan, chosen | shared, protocol, shifts, min_coverage),
        notes=[*design.notes, *_notes(plan, face, chosen, shared)],
    )


def _by_protocol(
    design: Design, summaries: list[reading.Summary], fits: list[series.Fits], protocol: str
) -> dict[str, Any]:
    tables = movement.tables(design, movement.Amplitudes.of(design, summaries, protocol), protocol)
    if rows := series.stacked(design.recordings, [fit.correlations for fit in fits], protocol):
        table = pd.DataFrame(rows)
        table["angle"] = table["angle"].map(dict(enumerate(design.angles)))
        tables["correlations"] = series.correlations(table, protocol)
    if rows := series.stacked(design.recordings, [fit.regressions for fit in fits], protocol):
        table = pd.DataFrame(rows)
        tables["fits"] = table.drop(columns=["r2_shifted", "excess", "p"] if protocol == "paper" else [])
        tables["regressions"] = series.regressions(table, protocol)
        tables["comparison"] = series.comparison(table, protocol)
    return tables


def _checks(design: Design, summaries: list[reading.Summary], seed: int, *, rated: bool) -> dict[str, Any]:
    """The tables that no protocol changes."""
    columns = pd.DataFrame(
        [one.columns for one in summaries], columns=[*_VALENCE * rated, *_SEGMENTS], dtype=float
    )
    recordings = design.recordings.join(columns)

    def compared(names: list[str]) -> pd.DataFrame:
        long = recordings.melt(["infant", "condition"], names, var_name="measure")
        return paired(long, "value", within="condition", subject="infant", levels=design.levels, by="measure")

    tables = {"recordings": recordings, "tracking": compared(["valid"]), "segments": compared(_SEGMENTS)}
    if any(ratings := [one.rated for one in summaries]):
        tables["valence"] = compared(_VALENCE)
        tables["reliability"] = valence.reliability(recordings, ratings, seed)
        tables["emotion_map"] = valence.emotion_map(recordings, ratings, design.person.fps)
    return tables


def _exclusions(recordings: pd.DataFrame, measures: pd.DataFrame, rated: bool) -> pd.DataFrame:
    """Each task of an infant that lacks a measure, with the first reason that applies."""
    owns, rows = recordings.groupby(["infant", "condition"]).indices, []
    levels = measures["condition"].unique().tolist()
    for (infant, condition), lacking in measures[measures["value"].isna()].groupby(["infant", "condition"]):
        own = recordings.iloc[owns.get((infant, condition), [])]
        usable, affect = own[own["usable"]], ("positive", "negative")[levels.index(condition)]
        reasons = {
            "did not do the task": own.empty,
            "tracked too little": usable.empty,
            "no ratings but neutral ones": rated and usable["positive_share"].isna().all(),
            f"no {affect} frames": rated and usable["intensity"].isna().all(),
            f"under {reading.MIN_SELECTED:g} s of selected frames": (
                usable["seconds"] < reading.MIN_SELECTED
            ).all(),
            "lacks landmarks (facial measures only)": set(lacking["measure"]) == {"face"},
            "no segment long enough": True,
        }
        rows.append([infant, condition, next(reason for reason, applies in reasons.items() if applies)])
    return pd.DataFrame(rows, columns=["infant", "condition", "reason"])


def _notes(
    plan: reading.Reading, face: Components | None, chosen: dict[str, Any], shared: dict[str, Any]
) -> list[str]:
    notes, infants = [], shared["recordings"]["infant"].nunique()
    for (condition, reason), names in shared["exclusions"].groupby(["condition", "reason"])["infant"]:
        notes.append(
            f"Left {len(names)} of {infants} infants out of the comparison of movement. In {condition}, "
            f"{reason}: {', '.join(names)}."
        )
    if "ratings" not in plan.names:
        notes.append(
            "There are no continuous ratings, so movement is compared on all valid frames of each task. "
            "Rater reliability, the valence checks, the emotion map and the regressions are left out."
        )
    elif shared.get("reliability", pd.DataFrame()).empty:
        notes.append("No recording has two raters, so their reliability is left out.")
    if face is None:
        notes.append(
            "There are no landmarks, so the facial measures and the head-face correlations are left out, "
            "and the other analyses use the head alone."
        )
    if chosen["discriminant"].empty:
        notes.append(
            f"The discriminant analysis is left out: it needs {movement.MIN_INFANTS} infants whose measures are "
            "complete and vary."
        )
    if shared["recordings"].duplicated(["infant", "condition"]).any():
        notes.append("Some infants did a task in several sessions. Their values for it are averaged.")
    return notes
