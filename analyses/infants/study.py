"""Hammal et al. (2015), from a store to its tables."""

from os import PathLike
from typing import Any

import pandas as pd

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.infants import amplitudes, measuring, omissions, time_series, valence
from hmstore.analyses.infants.adjusting import Confounds
from hmstore.analyses.infants.design import Task, TaskDesign, find_design
from hmstore.analyses.infants.methods import methods
from hmstore.analyses.infants.result import Hammal
from hmstore.analyses.infants.validity import validity
from hmstore.analyses.stats.means import check_seed
from hmstore.analyses.stats.repeated import paired
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.ops import PROTOCOLS, check_protocol, dynamics_units
from hmstore.store import Store
from hmstore.store import open as store_at

_SEGMENTS = ["seconds", "span", "segments", "segment_length"]
_VALENCE = ["positive_share", "intensity"]
_FEWEST_SHIFTS, _MOST_SHIFTS = 20, 10_000
_TAKEN = {"infant", "condition", "measure", "derivative", "value", "n", "mean", "sd"}


@public
def hammal(
    store: Store,
    *,
    positive: Task,
    negative: Task,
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
    workers: int | None = None,
) -> Hammal:
    """Head and face dynamics in a task meant to please and in one meant to frustrate.

    `positive` and `negative` are values of `condition`, or event labels. An infant is a `group`, and `spouse`
    names them where several people are rated. `between` is a column that sorts the infants into kinds.
    Ratings above `neutral` are positive. `smooth` is a window in seconds, `shifts` the number of shifts that
    the time series are tested against, and `reference` a store (or its path) from a second tracker.
    The tables follow `protocol`, "default" or "paper"; the other one's are in `result.other`.
    """
    _check_options(positive, negative, between, protocol, shifts)
    check_seed(seed)
    design = find_design(
        store, [positive, negative], between=between, spouse=spouse, group=group, min_coverage=min_coverage
    )
    reading = measuring.Reading.of(design, neutral=neutral, smooth=smooth)
    summaries = measuring.summarise(design, reading)
    face = measuring.fit_face(summaries)
    fits = measuring.relate(reading, summaries, face, {"paper": 0, "default": shifts, protocol: shifts})
    confounds = Confounds.of(design)
    shared = _checks(design, summaries, seed) | {"components": face}
    protocols = {name: _by_protocol(confounds, summaries, fits, shared, name) for name in PROTOCOLS}
    tables: dict[str, Any] = protocols.pop(protocol) | shared
    tables["checks"] = confounds.table()
    tables["exclusions"] = omissions.exclusions(tables["recordings"], tables["measures"])
    if omitted := omissions.of_displacement(design, tables["segments"], protocol):
        design.notes.append(omitted)
    if reference is not None:
        second = store_at(reference) if isinstance(reference, str | PathLike) else reference
        tables["validity"], _, theirs = validity(
            design.person, second, design.head, group=group, protocol=protocol
        )
        design.notes.extend(theirs)
    hidden, cautions = any(one.hidden for one in summaries), confounds.notes + design.cohort.cautions()
    return Hammal(
        **tables,
        protocol=protocol,
        other=protocols.popitem()[1],
        head_units=dynamics_units(store[design.head]),
        methods=methods(confounds, reading, tables, protocol, shifts, hidden=hidden),
        notes=[*design.notes, *_short(design), *omissions.notes(tables), *cautions],
        cautions=cautions,
        left_out=omissions.left_out(design, tables["exclusions"]),
    )


def _check_options(positive: Task, negative: Task, between: str | None, protocol: str, shifts: int) -> None:
    check_protocol(protocol)
    if positive == negative:
        raise InputError("Give two different tasks as `positive` and `negative`.")
    if between in _TAKEN:
        raise InputError(f"The result has its own column `{between}`. Give another as `between`.")
    if not _FEWEST_SHIFTS <= shifts <= _MOST_SHIFTS:
        raise InputError(f"Give {_FEWEST_SHIFTS} to {_MOST_SHIFTS:,} shifts, not {shifts}.")


def _short(design: TaskDesign) -> list[str]:
    """Who has too few frames in each task."""
    return [
        f"In {level}: {note}"
        for level, task in design.tasks.items()
        for note in task.notes()
        if note not in task.cautions()
    ]


def _by_protocol(
    confounds: Confounds,
    summaries: list[measuring.Summary],
    fits: list[time_series.Fits],
    shared: dict[str, Any],
    protocol: str,
) -> dict[str, Any]:
    design, face = confounds.design, shared["components"]
    omitted = omissions.of_displacement(design, shared["segments"], protocol)
    sizes = amplitudes.Amplitudes.of(design, summaries, protocol)
    tables = amplitudes.tables(design, sizes, protocol, head_displacement=not omitted)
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
