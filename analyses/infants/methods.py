"""The infant analysis's methods paragraph, written from the tables of what ran."""

from typing import Any

import pandas as pd

from hmstore.analyses import checks, sources
from hmstore.analyses.infants.adjusting import Confounds
from hmstore.analyses.infants.design import TaskDesign
from hmstore.analyses.infants.measuring import Reading
from hmstore.analyses.infants.omissions import of_displacement
from hmstore.analyses.infants.shifts import REACH
from hmstore.phrases import counted, joined

_HIDDEN = (
    "Each face point was measured in the frames in which it was seen. A point that a turned head hid in over "
    "half of them took the amplitude of its mirror image, or failing that its mean amplitude in the sample, "
    "scaled to the recording's visible points. In the time series, a hidden point took its mirror image's "
    "displacement, and scores were otherwise fitted to the visible points."
)
_CHECKS = {
    "valid": "the share of frames tracked",
    "positive_share": "the positive share of time",
    "intensity": "the intensity of affect",
}


def methods(
    confounds: Confounds,
    reading: Reading,
    tables: dict[str, Any],
    protocol: str,
    shifts: int,
    *,
    hidden: bool,
) -> str:
    """Only what was done, and only the infants to whom it was done."""
    design, paper = confounds.design, protocol == "paper"
    face, rated = not tables["explained"].empty, "valence" in tables
    sentences = [
        _sample(design, tables["posthoc"], paper),
        *dict.fromkeys(
            said for task in design.tasks.values() for said in sources.selection_corrections(task.store)
        ),
        design.tasks[design.levels[0]].methods(),
        _selection(reading, tables) if rated else "All valid frames of each task were used.",
        _dynamics(design, reading, paper, face),
        _HIDDEN if face and hidden else "",
        of_displacement(design, tables["segments"], protocol),
        _tests(design, tables),
        checks.methods(list(confounds.checks.values())),
        _adjustment(tables["adjusted"]),
        "" if tables["discriminant"].empty else _detection(paper, face, tables["discriminant"]["n"].item()),
        _series(paper, _ran(tables, "correlations", "p"), _ran(tables, "regressions", "r2"), shifts),
    ]
    return " ".join(filter(None, sentences))


def _ran(tables: dict[str, Any], name: str, column: str) -> pd.DataFrame:
    """The rows of a table that have a result."""
    table = tables.get(name, pd.DataFrame())
    return table.dropna(subset=column) if column in table else pd.DataFrame()


def _sample(design: TaskDesign, posthoc: pd.DataFrame, paper: bool) -> str:
    counts, (positive, negative) = posthoc.dropna(subset="p")["n"], design.levels
    start = "Following Hammal, Cohn, Heike and Speltz (2015, doi:10.3389/fict.2015.00021)"
    start += ", with their own protocol" if paper else ""
    tasks = f"a positive task ({positive}) and a negative one ({negative})"
    rate = f"at {design.person.fps:g} frames per second"
    if counts.empty:
        return f"{start}, we measured movement in {tasks}, {rate}, but too few had both to be compared."
    fewest = f" ({counts.min()} on some measures)" if counts.min() < counts.max() else ""
    return f"{start}, we compared {counted(counts.max(), 'infant')}{fewest} in {tasks}, {rate}."


def _selection(reading: Reading, tables: dict[str, Any]) -> str:
    reliability = "".join(
        f" Reliability is {row.form} on the raters' own bins"
        + (", with an interval from resampling infants." if pd.notna(row.ci_low) else ".")
        for row in tables["reliability"].itertuples()
    )
    return (
        f"Continuous ratings were averaged over raters, and frames rated above {reading.neutral:g} in the "
        f"positive task and below it in the negative task were selected.{reliability}"
    )


def _dynamics(design: TaskDesign, reading: Reading, paper: bool, face: bool) -> str:
    smoothing = (
        f"a quadratic Savitzky-Golay filter over {reading.smooth:g} s" if reading.smooth else "no smoothing"
    )
    steps = "Velocity and acceleration were first and second differences per second"
    if design.head == "motion":
        head = "the running sum of its motion within a segment, less the segment's mean"
    elif paper:
        head = "each Euler angle less its mean over the segment"
    else:
        head = "the rotation from its mean orientation over the selected frames of the task"
        steps = (
            "Velocity was the change per second between neighbouring frames (for the head, the rotation "
            "about its own axes) and acceleration was its difference"
        )
    centre = "over all valid frames of both tasks" if paper else "(the mean of its means in the two tasks)"
    points = f" A face point's displacement was its distance from its mean position {centre}." if face else ""
    pooling = (
        "in each segment of 0.5 s or more, then averaged" if paper else "over all selected frames together"
    )
    reduced = ", and the 49 facial values were reduced to their first principal component" if face else ""
    return (
        f"Head displacement was {head}.{points} {steps}, never across a gap, with {smoothing}. "
        f"Their root mean square was taken {pooling}{reduced}."
    )


def _tests(design: TaskDesign, tables: dict[str, Any]) -> str:
    anova, posthoc, sentences = _ran(tables, "anova", "p"), _ran(tables, "posthoc", "p"), []
    if len(anova):
        factor = design.between is not None and anova["effect"].nunique() > 1
        between = f" and {anova['effect'].unique()[1]} between them" if factor else ""
        sentences.append(
            f"Each measure was tested in a type III ANOVA (n = {anova['n'].max()}) with task within "
            f"infants{between}."
        )
    if len(posthoc):
        sentences.append(
            "The tasks were compared by paired t-tests, with Holm's correction within each family of "
            f"measures and, for the main finding, over all {len(posthoc)} measures."
        )
    checked = [
        name for table in ("tracking", "valence") for name in _ran(tables, table, "p").get("measure", [])
    ]
    if checked:
        sentences.append(f"Uncorrected paired t-tests checked {joined(_CHECKS[name] for name in checked)}.")
    return " ".join(sentences)


def _adjustment(adjusted: pd.DataFrame) -> str:
    made = adjusted.dropna(subset="p").drop_duplicates("effect") if len(adjusted) else adjusted
    return " ".join(
        f"The effect of {'task' if row.effect == 'condition' else row.effect} was also estimated adjusted "
        f"for {row.adjusted_for}, with a random intercept per infant and cluster-robust errors."
        for row in made.itertuples()
    )


def _detection(paper: bool, face: bool, infants: int) -> str:
    folds = (
        "Accuracy is from leaving out one recording at a time, and Wilks' lambda treats recordings as "
        "independent."
        if paper
        else "Accuracy is from leaving out one infant at a time, with scaling and components refitted in "
        "each fold, and Wilks' lambda is taken within infants."
    )
    return (
        f"Head velocity and acceleration{' and the three facial measures' if face else ''} were "
        "standardised, reduced to two principal components and entered in a linear discriminant "
        f"(n = {infants}). {folds}"
    )


def _series(paper: bool, correlations: pd.DataFrame, regressions: pd.DataFrame, shifts: int) -> str:
    face, rated = len(correlations) > 0, len(regressions) > 0
    models = "the head's displacement, on the components and on both" if face else "the head's displacement"
    sentences = []
    if face:
        sentences.append(
            "On all valid frames, the points' displacements were reduced to three principal components, "
            "fitted on all infants, and each was correlated with the head's displacement; "
            f"{'absolute' if paper else 'signed'} correlations were tested against zero over infants."
        )
    if rated:
        sentences.append(f"In each recording the rating was regressed on {models}.")
    if rated and paper:
        sentences.append(
            f"The chance level of R² is its mean under up to {shifts} shifts of the rating in time."
        )
    if sentences and not paper:
        sentences.append(
            f"Since frames are not independent, fits were compared with those under up to {shifts} circular "
            f"shifts of up to {REACH:.0%} of the recording either way, leaving wrapped and missing frames "
            "out of both, and the excess was tested over infants by a one-sided t-test, with Holm's "
            "correction within each table."
        )
    return " ".join(sentences)
