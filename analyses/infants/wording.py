"""The infant analysis's methods paragraph."""

from typing import Any

from hmstore.analyses.infants.design import TaskDesign
from hmstore.analyses.infants.measuring import Reading
from hmstore.analyses.infants.shifts import REACH

_HIDDEN = (
    "Each face point was measured in the frames in which it was seen. A point that a turned head hid in over "
    "half of them took the amplitude of its mirror image, or failing that its mean amplitude in the sample, "
    "scaled to the recording's visible points. In the time series, a hidden point took its mirror image's "
    "displacement, and scores were otherwise fitted to the visible points."
)


def methods(
    design: TaskDesign,
    plan: Reading,
    tables: dict[str, Any],
    protocol: str,
    shifts: int,
    min_coverage: float,
    *,
    hidden: bool,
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
        _HIDDEN if face and hidden else "",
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
