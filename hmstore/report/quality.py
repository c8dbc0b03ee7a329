"""The report's section on how good the tracking is."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from hmstore import phrases, schema
from hmstore.analyses import MIN_COVERAGE, Cohort, Figure, Result, screening, wording
from hmstore.analyses.cohort import EXCLUDED
from hmstore.analyses.sources import recording_facts
from hmstore.privacy import holds_path
from hmstore.report import plots
from hmstore.tracking import TRACKERS

_UNITS = {"longest_gap": "longest_gap (s)", "face_width": "face_width (px)"}
#: So many links of missing data with an outcome are put in words. The table has them all.
_MOST_NAMED = 3
_MOST_LISTED = 8
_OF_AN_EXPORT = (
    "An export keeps no record of exclusions, so any time that was excluded before it was made counts here "
    "as not tracked."
)
_SHOWN_IF_ANY = ("pose_coverage", "excluded", "camera_moved")
#: What reviewers did by each kind of mark, and to what.
_CORRECTIONS = {
    "swapped": ("corrected {} of two people", "swap"),
    "event": ("confirmed or added {}", "event"),
    "no event": ("deleted {}", "event"),
}


@dataclass(kw_only=True, repr=False)
class QualitySection(Result):
    title: ClassVar[str] = "Tracking quality"
    terms: ClassVar[Mapping[str, str]] = {
        "person-session": "One person in one session.",
        "coverage": "The share of a person's frames that were tracked. Excluded time does not count.",
    }
    unvalidated: ClassVar[str] = "The flags have not been checked against people's judgements."
    people: screening.QualityTable
    #: One for each signal that analyses take by default.
    cohorts: list[Cohort]
    exclusions: pd.DataFrame
    #: None for an export, which keeps no marks of sessions.
    marks: pd.DataFrame | None
    noise_units: str

    @classmethod
    def of(cls, cohorts: Iterable[Cohort]) -> Self:
        cohorts = list({cohort.signal: cohort for cohort in cohorts}.values())
        store, group = cohorts[0].store, cohorts[0].group
        people, has_history = screening.quality(store, group=group), bool(len(store.history()))
        methods = "".join(_tracking(name, own) for name, own in recording_facts(store).groupby("tracker"))
        methods += (
            "Coverage is the share of a person's frames in which a signal is present, among those that were "
            "not excluded. Unless an analysis states otherwise, it takes the people with a coverage of "
            f"{MIN_COVERAGE:.0%} or more in the signal that it uses."
        )
        if len(people.tests):
            methods += (
                " The percentage of missing frames was tested against each condition and outcome, for each "
                f"role, by cluster-robust regression (clusters: {group}) with Holm's correction."
            )
        return cls(
            people=people,
            cohorts=cohorts,
            noise_units=wording.unit(store[people["signal"].iloc[0]].attrs.get("units")),
            exclusions=store.exclusions,
            marks=store.marks() if has_history else None,
            methods=methods,
            notes=people.notes + ([] if has_history else [_OF_AN_EXPORT]),
            cautions=store.version_notes() + _missing_data_found(people.tests),
        )

    def findings(self) -> list[str]:
        flags, found = self.people["flags"], [self._coverage() + self._reviewed()]
        if len(self.exclusions):
            found.append(self._excluded())
        found += self._corrections()
        counts = flags[flags != ""].str.split(", ").explode().value_counts()
        if len(counts):
            listed = ", ".join(f"{flag} ({count})" for flag, count in counts.items())
            found.append(f"Flagged for a look, in person-sessions: {listed}.")
        if moved := int((self.people["camera_moved"] >= schema.MOVING_CAMERA).sum()):
            found.append(
                f"The camera moved in {phrases.counted(moved, 'person-session')}. Its movement was taken "
                "out of `motion`, which is less exact there."
            )
        return found + _missing_data_not_found(self.people.tests)

    def _coverage(self) -> str:
        coverage = self.people["coverage"].dropna()
        if coverage.empty:
            return "Every frame of everyone is excluded."
        short = [
            f"{count} for {wording.signal_name(cohort.signal)}"
            for cohort in self.cohorts
            if (count := (~cohort.everyone["reason"].isin(["", EXCLUDED])).sum())
        ]
        total, needed = phrases.counted(len(coverage), "recording"), f"{MIN_COVERAGE:.0%}"
        verdict = f"Each of {total} of a person reaches the {needed} that analyses need."
        if short:
            verdict = (
                f"Analyses need {needed}, and leave out those with less: of {total} of a person, "
                f"{phrases.joined(short)}."
            )
        return f"The typical person is tracked in {coverage.median():.1%} of frames. {verdict}"

    def _reviewed(self) -> str:
        if self.marks is None:
            return ""
        count = self.marks.query("kind == 'reviewed'")["session"].nunique()
        total = phrases.counted(len(self.cohorts[0].store.sessions), "session")
        return f" Of {total}, {count or 'none'} {'are' if count > 1 else 'is'} marked as reviewed."

    def _corrections(self) -> list[str]:
        swaps = [] if self.marks is None else self.marks.query("kind == 'swapped'")["kind"]
        counts = Counter([*swaps, *self.cohorts[0].store.verdicts()["kind"]])
        said = [
            text.format(phrases.counted(counts[kind], noun))
            for kind, (text, noun) in _CORRECTIONS.items()
            if kind in counts
        ]
        return [f"Reviewers {phrases.joined(said)}."] if said else []

    def _excluded(self) -> str:
        shares = self.people["excluded"]
        whole, partly = int((shares == 1).sum()), int(shares.between(0, 1, "neither").sum())
        return f"Person-sessions excluded in review: {whole or 'none'} wholly, {partly or 'none'} in part."

    def tables(self) -> dict[str, pd.DataFrame]:
        people = pd.DataFrame(self.people).drop(columns="low_frame_rate").dropna(axis=1, how="all")
        people = people.drop(
            columns=[name for name in _SHOWN_IF_ANY if name in people and not people[name].any()]
        )
        if people["signal"].nunique() == 1:
            people = people.drop(columns="signal").rename(columns={"noise": f"noise ({self.noise_units})"})
        people = people.rename(columns=_UNITS)
        caption, exclusions = "Exclusions, in seconds", self.exclusions
        if any(map(holds_path, exclusions["reason"])):
            caption += ". The column reason is left out, because it holds file paths"
            exclusions = exclusions.drop(columns="reason")
        return {
            "Each person and session, worst first. Coverage is a share of frames": people,
            "Missing frames against conditions and outcomes, in percentage points": self.people.tests,
            "Missing frames at each value of each condition, in percent": self.people.by_level,
            caption: exclusions,
        }

    def figures(self) -> list[Figure]:
        timeline = self.people.timeline
        roles = [timeline.sel(spouse=spouse).dropna("session", how="all") for spouse in timeline["spouse"]]
        strips = [partial(plots.plot_timeline, own) for own in roles if own.size]
        caption = (
            "Where frames are missing (red), tracked (pale blue) and excluded (white). A row is a session, "
            "worst first."
        )
        figures = [Figure(caption, strips)]
        if timeline.sizes["session"] > plots.MAX_NAMED:
            # In the store's order, the roles keep their colours from figure to figure.
            people = self.people.astype({"spouse": pd.CategoricalDtype(timeline["spouse"].values)})
            figures.append(Figure("Sessions by coverage.", [partial(plots.plot_coverage, people)]))
        return figures


def _tracking(name: str, facts: pd.DataFrame) -> str:
    """The methods of one tracker, from the facts of the people whom it tracked."""
    versions = phrases.joined(f"version {version:g}" for version in sorted(facts["tracker_version"].unique()))
    text = f"Heads were tracked with hmstore's `{name}` tracker, {versions}: {TRACKERS[name].method}. "
    lenses = facts["fov"].dropna().reset_index().groupby("fov")["session"].nunique()
    if len(lenses):
        listed = phrases.joined(
            f"{fov:.3g}° ({'a distant camera; ' if fov == 0 else ''}{phrases.counted(count, 'session')})"
            for fov, count in lenses.items()
        )
        text += f"Pose was corrected for the line of sight with a horizontal field of view of {listed}. "
    if (facts["tracker_version"] == schema.FIRST_TRACKER_VERSION).any():
        text += "Version 1, of hmstore 0.1.0, corrected for neither the lens nor the camera's movement. "
    return text


def _missing_data_not_found(tests: pd.DataFrame) -> list[str]:
    if tests.empty or (tests["p_holm"] < wording.LEVEL).any():
        return []
    tested = sorted(set(tests["variable"]))
    names = phrases.joined((f"`{name}`" for name in tested), "or")
    if len(tested) > _MOST_LISTED:
        names = f"any of {len(tested)} columns and scores"
    return [
        f"There is no clear sign that missing data go with {names} "
        f"({phrases.counted(len(tests), 'test')} on up to {tests['groups'].max()} groups; "
        f"smallest corrected {wording.format_p(tests['p_holm'].min())}). That does not rule it out."
    ]


def _missing_data_found(tests: pd.DataFrame) -> list[str]:
    found = []
    for _, test in tests[tests["p_holm"] < wording.LEVEL].head(_MOST_NAMED).iterrows():
        size = wording.uncertainty(test)
        if np.isfinite(test["estimate"]):
            contrast = "for each unit of it" if test["contrast"] == "slope" else f"for {test['contrast']}"
            size = f"by {wording.effect(test, unit=f'percentage points {contrast}')}"
        found.append(
            f"Missing data go with `{test['variable']}` for {test['spouse']} {size}. A difference in "
            "movement could come from what was not tracked."
        )
    return found
