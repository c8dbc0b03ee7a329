"""Whom and what the infant analysis left out, and why."""

from typing import Any

import pandas as pd

from hmstore.analyses import wording
from hmstore.analyses.cohort import EXCLUDED, left_out_of
from hmstore.analyses.infants.amplitudes import MIN_INFANTS
from hmstore.analyses.infants.design import TaskDesign
from hmstore.analyses.infants.measuring import MIN_SELECTED

#: A recording is named if less of its tracked time is rated.
_FULLY_RATED = 0.9
#: The lengths that each signal's displacement grows with, and the ratio between tasks at which that shows.
_UNEQUAL: dict[str, dict[str, tuple[float, str]]] = {
    "pose": {
        "span": (1.25, "A head drifts further in more time, and the selected frames spanned"),
        "seconds": (2, "A head drifts further in more time, and the selected frames came to"),
    },
    "motion": {"segment_length": (1, "That of `motion` grows within a segment, and segments lasted")},
}
_NO_FACE = "no facial measures"


def exclusions(recordings: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Each task of an infant that lacks a measure, with the first reason that applies."""
    owns, rows = recordings.groupby(["infant", "condition"]).indices, []
    rated = "rated" in recordings
    levels = measures["condition"].unique().tolist()
    for (infant, condition), lacking in measures[measures["value"].isna()].groupby(["infant", "condition"]):
        own = recordings.iloc[owns.get((infant, condition), [])]
        usable, affect = own[own["usable"]], ("positive", "negative")[levels.index(condition)]
        reasons = {
            "did not do the task": own.empty,
            EXCLUDED: own["valid"].isna().all(),
            "tracked too little": usable.empty,
            "no ratings": rated and not usable["rated"].any(),
            f"no {affect} frames": rated and usable["intensity"].isna().all(),
            f"under {MIN_SELECTED:g} s of selected frames": (usable["seconds"] < MIN_SELECTED).all(),
            _NO_FACE: set(lacking["measure"]) == {"face"},
            "no segment long enough": True,
        }
        rows.append([infant, condition, next(reason for reason, applies in reasons.items() if applies)])
    return pd.DataFrame(rows, columns=["infant", "condition", "reason"])


def left_out(design: TaskDesign, lacking: pd.DataFrame) -> pd.DataFrame:
    """The recordings that are not usable, and the others of infants who lack a measure or a kind."""
    parts = {f"{level} task": cohort for level, cohort in design.tasks.items()}
    rest = design.recordings[design.recordings["usable"]].drop_duplicates("session")
    reasons = lacking.assign(reason=lacking["condition"].astype(str) + ": " + lacking["reason"].astype(str))
    facial = lacking["reason"] == _NO_FACE
    omitted = {
        "comparison of movement": reasons[~facial].groupby("infant")["reason"].first(),
        "comparison of faces": reasons[facial].groupby("infant")["reason"].first(),
    }
    if design.between is not None:
        unknown = rest["infant"][~rest["infant"].isin(design.between.index)].unique()
        omitted["ANOVA"] = pd.Series(f"no single `{design.between.name}`", unknown)
    rows = [
        [one.session, design.person.spouses[0], part, reason[one.infant], one.valid]
        for part, reason in omitted.items()
        for one in rest[rest["infant"].isin(reason.index)].itertuples()
    ]
    unusable = left_out_of(parts)
    if not rows:
        return unusable
    return pd.DataFrame(unusable.to_numpy().tolist() + rows, columns=unusable.columns)


def notes(tables: dict[str, Any]) -> list[str]:
    recordings, found = tables["recordings"], []
    for (condition, reason), names in tables["exclusions"].groupby(["condition", "reason"])["infant"]:
        found.append(
            f"Left {len(names)} of {recordings['infant'].nunique()} infants out of the comparison of "
            f"movement. In {condition}, {reason}: {', '.join(names)}."
        )
    shares = recordings.get("rated", pd.Series(1, recordings.index))
    partly = recordings[shares.between(0, _FULLY_RATED, "neither")]
    if len(partly):
        named = ", ".join(f"{row.session} {row.condition} ({row.rated:.0%})" for row in partly.itertuples())
        found.append(
            f"Ratings cover only a part of the tracked frames, and the rest is left out, in: {named}."
        )
    return found + [note for note, applies in _general(tables).items() if applies]


def of_displacement(design: TaskDesign, segments: pd.DataFrame, protocol: str) -> str:
    """Why the head's displacement is not compared, if it would differ between tasks of equal movement."""
    if protocol == "paper":
        return ""
    tests = segments.set_index("measure")
    for measure, (ratio, reason) in _UNEQUAL[design.head].items():
        shorter, longer = sorted(tests.loc[measure, ["mean_a", "mean_b"]])
        # Tasks of fixed lengths differ alike for everyone, which leaves no p.
        if longer > ratio * shorter and not tests.loc[measure, "p"] >= wording.LEVEL:
            lengths = f"{shorter:.1f} s in one task and {longer:.1f} s in the other"
            return f"The head's displacement was not compared. {reason} {lengths}, on average."
    return ""


def _general(tables: dict[str, Any]) -> dict[str, bool]:
    return {
        "There are no continuous ratings, so movement is compared on all valid frames of each task. "
        "Rater reliability, the valence checks, the emotion map and the regressions are left out.": (
            "valence" not in tables
        ),
        "No recording has two raters, so their reliability is left out.": (
            "reliability" in tables and tables["reliability"].empty
        ),
        "There are no landmarks, so the facial measures and the head-face correlations are left out, "
        "and the other analyses use the head alone.": tables["components"] is None,
        f"The discriminant analysis is left out: it needs {MIN_INFANTS} infants whose measures are complete "
        "and vary.": tables["discriminant"].empty,
        "Some infants did a task in several sessions. Their values for it are averaged.": (
            tables["recordings"].duplicated(["infant", "condition"]).any()
        ),
    }
