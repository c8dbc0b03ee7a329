"""Hammal et al. (2015), from a store to its tables."""

from os import PathLike
from typing import Any

import pandas as pd

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.infants import amplitudes, measuring, omissions, time_series, valence
from hmstore.analyses.infants.adjusting import Confounds
from hmstore.analyses.infants.design import TaskDesign, find_design
from hmstore.analyses.infants.methods import methods
from hmstore.analyses.infants.result import Hammal
from hmstore.analyses.infants.validity import validity
from hmstore.analyses.stats.means import paired
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import PROTOCOLS, Components, check_protocol, dynamics_units
from hmstore.store import Store
from hmstore.store import open as store_at

_SEGMENTS = ["seconds", "segments", "segment_length"]
_VALENCE = ["positive_share", "intensity"]
_TAKEN = {"infant", "condition", "measure", "derivative", "value", "n", "mean", "sd"}


@public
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
    reference: Store | str | PathLike[str] | None = None,
    seed: int = 0,
) -> Hammal:
    """Head and face dynamics in a task meant to please and in one meant to frustrate.

    `positive` and `negative` are values of `condition`, or event labels. An infant is a `group`, and `spouse`
    names them where several people are rated. `between` is a column that sorts the infants into kinds.
    Ratings above `neutral` are positive. `smooth` is a window in seconds, `shifts` the number of shifts that
    the time series are tested against, and `reference` a store (or its path) from a second tracker.
    The tables follow `protocol`, "default" or "paper"; the other one's are in `result.other`.
    """
    check_protocol(protocol)
    if positive == negative or between in _TAKEN or not 20 <= shifts <= 10_000:
        raise InputError(
            "Give two different tasks, 20 to 10,000 shifts, and a `between` that is none of "
            f"{sorted(_TAKEN)}."
        )
    design = find_design(
        store, [positive, negative], between=between, spouse=spouse, group=group, min_coverage=min_coverage
    )
    plan = measuring.Reading.of(design, neutral=neutral, smooth=smooth)
    summaries = measuring.summarise(design, plan)
    face = measuring.fit_face(summaries)
    fits = measuring.relate(plan, summaries, face, {"paper": 0, "default": shifts, protocol: shifts})
    confounds = Confounds.of(design)
    protocols = {name: _by_protocol(confounds, summaries, fits, face, name) for name in PROTOCOLS}
    tables: dict[str, Any] = protocols.pop(protocol) | _checks(design, summaries, seed) | {"components": face}
    tables["checks"] = confounds.table()
    tables["exclusions"] = omissions.exclusions(tables["recordings"], tables["measures"])
    if reference is not None:
        second = store_at(reference) if isinstance(reference, str | PathLike) else reference
        tables["validity"], _, theirs = validity(
            design.person, second, design.head, group=group, protocol=protocol
        )
        design.notes.extend(theirs)
    hidden, cautions = any(one.hidden for one in summaries), confounds.notes + design.cohort.cautions()
    short = [
        f"In {level}: {note}"
        for level, task in design.tasks.items()
        for note in task.notes()
        if note not in task.cautions()
    ]
    return Hammal(
        **tables,
        protocol=protocol,
        other=protocols.popitem()[1],
        head_units=dynamics_units(store[design.head]),
        methods=methods(confounds, plan, tables, protocol, shifts, hidden=hidden),
        notes=[*design.notes, *short, *omissions.notes(tables), *cautions],
        cautions=cautions,
        left_out=omissions.left_out(design, tables["exclusions"]),
    )


def _by_protocol(
    confounds: Confounds,
    summaries: list[measuring.Summary],
    fits: list[time_series.Fits],
    face: Components | None,
    protocol: str,
) -> dict[str, Any]:
    design = confounds.design
    tables = amplitudes.tables(design, amplitudes.Amplitudes.of(design, summaries, protocol), protocol)
    tables["adjusted"] = confounds.adjusted(tables["measures"])
    if face is not None:
        shares = face.dataset["explained"].values
        series = ["facial time series", face.dataset["mean"].size, len(shares), shares.sum()]
        tables["variance"] = pd.DataFrame(
            [*tables["variance"].to_numpy().tolist(), series], columns=amplitudes.VARIANCE
        )
    if rows := time_series.stacked(design.recordings, [fit.correlations for fit in fits], protocol):
        table = pd.DataFrame(rows)
        table["angle"] = table["angle"].map(dict(enumerate(design.angles)))
        tables["correlations"] = time_series.correlations(table, protocol)
    if rows := time_series.stacked(design.recordings, [fit.regressions for fit in fits], protocol):
        table = pd.DataFrame(rows)
        tables["fits"] = table.drop(columns=["excess", "p"] if protocol == "paper" else [])
        tables["regressions"] = time_series.regressions(table, protocol)
        tables["comparison"] = time_series.comparison(table, protocol)
    return tables


def _checks(design: TaskDesign, summaries: list[measuring.Summary], seed: int) -> dict[str, Any]:
    """The tables that no protocol changes."""
    ratings = [one.rated for one in summaries]
    names = ["rated", *_VALENCE, *_SEGMENTS] if any(ratings) else _SEGMENTS
    recordings = design.recordings.join(
        pd.DataFrame([one.columns for one in summaries], columns=names, dtype=float)
    )

    def compared(names: list[str]) -> pd.DataFrame:
        long = recordings.melt(["infant", "condition"], names, var_name="measure")
        return paired(long, "value", within="condition", subject="infant", levels=design.levels, by="measure")

    tables = {"recordings": recordings, "tracking": compared(["valid"]), "segments": compared(_SEGMENTS)}
    if any(ratings):
        tables["valence"] = compared(_VALENCE)
        tables["reliability"] = valence.reliability(recordings, ratings, seed)
        tables["emotion_map"] = valence.emotion_map(recordings, ratings, design.person.fps)
    return tables
