"""The report's section on how good the tracking is."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hmstore import phrases, schema
from hmstore.analyses import Figure, Result, format_p, screening
from hmstore.analyses.confounds import recording_facts
from hmstore.analyses.coverage import MIN_COVERAGE
from hmstore.privacy import holds_path
from hmstore.report import plots
from hmstore.store import Store
from hmstore.tracking import TRACKERS

_UNITS = {"longest_gap": "longest_gap (s)", "face_width": "face_width (px)"}
_SHOWN_IF_ANY = ("pose_coverage", "excluded", "camera_moved")


@dataclass(kw_only=True, repr=False)
class QualitySection(Result):
    title: ClassVar[str] = "Tracking quality"
    people: screening.QualityTable
    exclusions: pd.DataFrame
    noise_units: str

    @classmethod
    def of(cls, store: Store, group: str) -> Self:
        people = screening.quality(store, group=group)
        signals = " or else ".join(name for name in screening.signals(store) if name in set(people["signal"]))
        methods = "".join(_tracking(name, own) for name, own in recording_facts(store).groupby("tracker"))
        methods += (
            f"Coverage is the share of a session's frames with {signals}; "
            "excluded frames count as missing. Unless an analysis states otherwise, it takes the people "
            f"whose coverage is {MIN_COVERAGE:.0%} or more."
        )
        if len(people.tests):
            methods += (
                " The percentage of missing frames was tested against each condition and outcome, for each "
                f"role, by cluster-robust regression (clusters: {group}) with Holm's correction."
            )
        units = store[people["signal"].iloc[0]].attrs.get("units", "1")
        return cls(
            people=people, noise_units=units, exclusions=store.exclusions, methods=methods, notes=people.notes
        )

    def findings(self) -> list[str]:
        coverage, flags = self.people["coverage"], self.people["flags"]
        low = int((coverage < MIN_COVERAGE).sum())
        found = [
            f"The typical person is tracked in {coverage.median():.1%} of frames (the median of "
            f"{len(coverage):,} person-sessions; the lowest is {coverage.min():.1%}). "
            f"{low or 'None'} of them {'is' if low < 2 else 'are'} under the "
            f"{MIN_COVERAGE:.0%} that analyses need."
        ]
        counts = flags[flags != ""].str.split(", ").explode().value_counts()
        if len(counts):
            listed = ", ".join(f"{flag} ({count})" for flag, count in counts.items())
            found.append(f"Flagged for a look, in person-sessions: {listed}.")
        if moved := int((self.people["camera_moved"] >= schema.MOVING_CAMERA).sum()):
            found.append(
                f"The camera moved in {phrases.counted(moved, 'person-session')}. Its movement was taken "
                "out of `motion`, which is less exact there."
            )
        return found + _read_tests(self.people.tests)

    def tables(self) -> dict[str, pd.DataFrame]:
        people = pd.DataFrame(self.people).drop(columns="low_frame_rate").dropna(axis=1, how="all")
        people = people.drop(
            columns=[name for name in _SHOWN_IF_ANY if name in people and not people[name].any()]
        )
        if people["signal"].nunique() == 1:
            noise = f"noise ({self.noise_units})" if self.noise_units != "1" else "noise"
            people = people.drop(columns="signal").rename(columns={"noise": noise})
        people = people.rename(columns=_UNITS)
        caption, exclusions = "Exclusions, in seconds", self.exclusions
        if any(map(holds_path, exclusions["reason"])):
            caption += ". The column reason is left out, because it holds file paths"
            exclusions = exclusions.drop(columns="reason")
        return {
            "Each person and session, worst first. Coverage is a share of frames": people,
            "Missing frames against conditions and outcomes, in percentage points": self.people.tests,
            caption: exclusions,
        }

    def figures(self) -> list[Figure]:
        timeline = self.people.timeline
        strips = [
            partial(plots.plot_timeline, timeline.sel(spouse=spouse), names=n % 3 == 0)
            for n, spouse in enumerate(timeline["spouse"].values)
        ]
        caption = "Where frames are missing (red) and tracked (pale blue). A row is a session, worst first."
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


def _read_tests(tests: pd.DataFrame) -> list[str]:
    if tests.empty:
        return []
    found = tests[tests["p_holm"] < 0.05]
    if found.empty:
        names = phrases.joined((f"`{name}`" for name in sorted(set(tests["variable"]))), "or")
        return [
            f"There is no clear sign that missing data go with {names} "
            f"({phrases.counted(len(tests), 'test')} on up to {tests['groups'].max()} groups; "
            f"smallest corrected {format_p(tests['p_holm'].min())}). That does not rule it out."
        ]
    return [_read_test(test) for test in found.head(3).itertuples()]


def _read_test(test: Any) -> str:
    contrast = "per unit" if test.contrast == "slope" else test.contrast
    interval, size = f"95% CI {test.ci_low:.2g} to {test.ci_high:.2g}", ""
    if np.isfinite(test.estimate):
        size = f"{test.estimate:+.2g} percentage points, {contrast}; {interval}; "
    return (
        f"Missing data go with `{test.variable}` for {test.spouse} ({size}"
        f"corrected {format_p(test.p_holm)}). A difference in movement could come from what was not tracked."
    )
