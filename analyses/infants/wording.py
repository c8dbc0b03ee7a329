"""The infant analysis in words: its findings, and a methods paragraph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hmstore.analyses.infants.shifts import REACH
from hmstore.analyses.stats.means import format_p

if TYPE_CHECKING:
    from hmstore.analyses.infants.design import TaskDesign
    from hmstore.analyses.infants.measuring import Reading
    from hmstore.analyses.infants.result import Hammal


def findings(result: Hammal) -> list[str]:
    found = _movement(result.posthoc.dropna(subset="p"))
    for row in result.discriminant.itertuples():
        found.append(
            f"Movement told the tasks apart in {row.accuracy:.0%} of held-out recordings (95% CI "
            f"{row.ci_low:.0%} to {row.ci_high:.0%}; chance is 50%, kappa {row.kappa:.2f}). Wilks' lambda "
            f"was {row.wilks:.2f} ({format_p(row.p)})."
        )
    if not result.regressions.empty:
        found += [
            _regression(row) for row in result.regressions.dropna().groupby("condition").tail(1).itertuples()
        ]
    checks = {
        "positive_share": "Rated affect was positive for {} of the time",
        "valid": "The head was tracked in {} of frames",
    }
    for row in pd.concat([result.valence, result.tracking]).dropna(subset="p").itertuples():
        if row.measure in checks:
            share = checks[row.measure].format(f"{row.mean_a:.0%}")
            found.append(
                f"{share} in the {row.a} task, and {row.mean_b:.0%} in the {row.b} task ({format_p(row.p)})."
            )
    for row in result.reliability.itertuples():
        interval = f" (95% CI {row.ci_low:.2f} to {row.ci_high:.2f})" if pd.notna(row.ci_low) else ""
        found.append(f"The raters' mean had a reliability of {row.form} = {row.icc:.2f}{interval}.")
    return found


def _movement(tests: pd.DataFrame) -> list[str]:
    if tests.empty:
        return ["Too few infants have usable movement in both tasks to compare them."]
    clear, found, infants = tests[tests["p_holm"] < 0.05], [], tests["n"].max()
    best = tests.loc[tests["d"].abs().idxmax()]
    for sign, task in ((-1, best.b), (1, best.a)):
        rows = clear[sign * clear["difference"] > 0]
        if len(rows):
            kinds = rows.groupby("derivative", sort=False)["measure"]
            listed = "; ".join(f"{derivative} of {', '.join(names)}" for derivative, names in kinds)
            count = (
                "every measure"
                if len(rows) == len(tests)
                else f"{len(rows)} of {len(tests)} measures ({listed})"
            )
            found.append(f"The {infants} infants moved more in the {task} task on {count}.")
    low, high = sorted(np.sign(best.d) * best[["d_low", "d_high"]])
    largest = (
        f"The largest difference was in {best.measure} {best.derivative}, higher in the "
        f"{best.a if best.d > 0 else best.b} task (d = {abs(best.d):.2f}, 95% CI {low:.2f} to {high:.2f}; "
        f"Holm's {format_p(best.p_holm)})."
    )
    nothing = f"In {infants} infants, no measure of movement clearly differed between the tasks."
    return [" ".join([*(found or [nothing]), largest])]


def _regression(row: Any) -> str:
    predictors = "head and face" if row.model == "both" else "the head"
    start = f"In the {row.condition} task, {predictors} explained {row.r2:.0%} of the rating's variance"
    if not hasattr(row, "r2_shifted"):
        return f"{start}, some of it by chance, since frames are not independent."
    return (
        f"{start}. The excess over chance, from shifting the rating in time, was {100 * row.excess:.1f} "
        f"points (95% CI {100 * row.excess_low:.1f} to {100 * row.excess_high:.1f}; one-sided "
        f"{format_p(row.p)})."
    )


def methods(
    design: TaskDesign, plan: Reading, tables: dict[str, Any], protocol: str, shifts: int, min_coverage: float
) -> str:
    """Only what was done."""
    paper, (positive, negative) = protocol == "paper", design.levels
    face, rated = not tables["explained"].empty, "valence" in tables
    sentences = [
        f"Following Hammal, Cohn, Heike and Speltz (2015, doi:10.3389/fict.2015.00021)"
        f"{', with their own protocol' if paper else ''}, we compared "
        f"{design.recordings['infant'].nunique()} infants in a positive task ({positive}) and a negative one "
        f"({negative}), at {design.person.fps:g} frames per second. Recordings with {design.head} in under "
        f"{min_coverage:.0%} of frames were left out.",
        _selection(plan, tables) if rated else "All valid frames of each task were used.",
        _dynamics(design, plan, paper, face),
        _tests(design),
        "" if tables["discriminant"].empty else _detection(paper, face),
        _series(paper, "correlations" in tables, "regressions" in tables, shifts),
    ]
    return " ".join(filter(None, sentences))


def _selection(plan: Reading, tables: dict[str, Any]) -> str:
    reliability = "".join(
        f" Reliability is {form} on the raters' own bins, with an interval from resampling infants."
        for form in tables["reliability"].get("form", [])
    )
    return (
        f"Continuous ratings were averaged over raters, and frames rated above {plan.neutral:g} in the "
        f"positive task and below it in the negative task were selected.{reliability}"
    )


def _dynamics(design: TaskDesign, plan: Reading, paper: bool, face: bool) -> str:
    smoothing = f"a quadratic Savitzky-Golay filter over {plan.smooth:g} s" if plan.smooth else "no smoothing"
    head = f"each angle less its mean over {'the segment' if paper else 'the selected frames of the task'}"
    if design.head == "motion":
        head = "the running sum of its motion within a segment, less the segment's mean"
    centre = "over all valid frames of both tasks" if paper else "(the mean of its means in the two tasks)"
    points = f" A face point's displacement was its distance from its mean position {centre}." if face else ""
    pooling = (
        "in each segment of 0.5 s or more, then averaged" if paper else "over all selected frames together"
    )
    reduced = ", and the 49 facial values were reduced to their first principal component" if face else ""
    return (
        f"Head displacement was {head}.{points} Velocity and acceleration were first and second "
        f"differences per second, never across a gap, with {smoothing}. Their root mean square was taken "
        f"{pooling}{reduced}."
    )


def _tests(design: TaskDesign) -> str:
    between = "" if design.between is None else f" and {design.between.name} between them"
    return (
        f"Each measure was tested in a type III ANOVA with task within infants{between}, then in a paired "
        "t-test with Holm's correction within its family."
    )


def _detection(paper: bool, face: bool) -> str:
    folds = (
        "Accuracy is from leaving out one recording at a time, and Wilks' lambda treats recordings as "
        "independent."
        if paper
        else "Accuracy is from leaving out one infant at a time, with scaling and components refitted in "
        "each fold, and Wilks' lambda is taken within infants."
    )
    return (
        f"Head velocity and acceleration{' and the three facial measures' if face else ''} were "
        f"standardised, reduced to two principal components and entered in a linear discriminant. {folds}"
    )


def _series(paper: bool, face: bool, rated: bool, shifts: int) -> str:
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
    if sentences and not paper:
        sentences.append(
            f"Since frames are not independent, fits were compared with those under up to {shifts} circular "
            f"shifts of up to {REACH:.0%} of the recording either way, leaving wrapped and missing frames "
            "out of both, and the excess was tested over infants by a one-sided t-test."
        )
    return " ".join(sentences)
