"""Whether the way in which people were recorded goes with an outcome, and so could pass for behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hmstore import phrases, schema
from hmstore.analyses import wording
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.stats.means import holm
from hmstore.analyses.stats.robust import is_slope, regress

#: These change what is measured and cannot be behaviour, so a finding is adjusted for them.
ADJUSTED = {"frame_rate": "frame rate", "face_width": "face size", "noise_at_rest": "noise at rest"}
#: These can be behaviour themselves, as when someone turns away or leaves early, so they are only stated.
BEHAVIOURAL = {
    "duration": "duration",
    "view_angle": "view angle",
    "usable_windows": "the share of usable windows",
    "flicker": "flicker at rest",
}
_SOURCES = {"tracker": "the tracker", "tracker_version": "the tracker's version"}
_NAMES = ADJUSTED | BEHAVIOURAL | _SOURCES

#: Values within this ratio, such as 29.97 and 30 fps, measure the same movement.
_SAME = 1.1
#: Heads that face within so many degrees of one direction are seen alike.
_SAME_VIEW = 5
#: Beyond this ratio, it matters whether a measure acts in proportion or by its logarithm.
_WIDE = 2
#: Where the groups are too few for a test, a correlation this strong is stated as a fact of the sample.
_STRONG = 0.5
#: A weaker correlation counts only if the measure also shifts with the outcome by more than `_SAME`.
_WEAK = 0.2
#: From this correlation on, nothing of the outcome is left once the measure is taken out.
_INSEPARABLE = 0.99
#: With less of its variance within groups, a measure belongs to the group.
_WITHIN = 0.05
#: Where vigour is so many times the noise, white noise gives it a sixteenth of its variance.
_ABOVE_NOISE = 2
#: Jitter is the movement's own where vigour shifts with the outcome by this share of its shift, or more,
_IN_PROPORTION = 0.75
#: and where, over three or more categories, the two shifts correlate so strongly.
_ALIKE = 0.9
#: With fewer groups, a cluster-robust test says nothing.
_MIN_GROUPS = 4
_COLUMNS = ["outcome", "measure", "n", "r", "p", "p_holm", "action"]


@dataclass(frozen=True, eq=False)
class RecordingChecks:
    """If `covariates` has columns, the finding is the one adjusted for them, with the raw one beside it."""

    #: outcome, measure, n, r, p, p_holm and action ("adjusted", "stated" or blank), for each that varies.
    table: pd.DataFrame
    #: Standardised columns with no missing value, on the outcome's index. A measure may have two.
    covariates: pd.DataFrame
    #: A sentence for each measure that goes with the outcome. They belong in `notes` and in `cautions`.
    notes: list[str]

    @property
    def adjusted_for(self) -> str:
        """As in "frame rate and noise at rest"; empty if there is nothing to adjust for."""
        names = [_NAMES[name] for name in self.table["measure"][self.table["action"] == "adjusted"]]
        return phrases.joined(names) if names else ""

    @property
    def inseparable(self) -> bool:
        """Whether a covariate is the outcome over again, so that no adjusted finding can be given."""
        return bool((self.table["r"][self.table["action"] == "adjusted"].abs() >= _INSEPARABLE).any())

    @property
    def unadjusted_notes(self) -> list[str]:
        """The `notes`, for an analysis that adjusts nothing."""
        found = self.table[self.table["action"] != ""]
        notes = [
            note for note, action in zip(self.notes, found["action"], strict=True) if action != "adjusted"
        ]
        if self.adjusted_for:
            notes.append(
                f"{wording.capitalised(found['outcome'].iloc[0])} is confounded with {self.adjusted_for}. "
                "That changes what is measured, and these results are not adjusted for it."
            )
        return notes


def check_recording(cohort: Cohort, outcome: pd.Series, groups: pd.Series | None = None) -> RecordingChecks:
    """Test each measure of the recording against `outcome`, with Holm's correction across the measures.

    `outcome` holds numbers or labels on (session, spouse) or on session, and its name is what the notes call
    it. Only those who are in the cohort count. A session has the mean of its people's measures.
    `groups`, on session, stands in for the cohort's.
    """
    measures = _measures(_facts(cohort))
    if outcome.index.nlevels == 1:
        measures = measures.groupby("session").mean()
    return _check(measures, outcome, cohort.known_groups() if groups is None else groups)


def check_tasks(tasks: Mapping[Any, Cohort]) -> RecordingChecks:
    """Test the recording against the task, given each task's cohort. Tasks may be events of one session.

    The covariates are on (task, session, spouse).
    """
    measures = _measures(pd.concat({task: _facts(cohort) for task, cohort in tasks.items()}, names=["task"]))
    outcome = pd.Series(measures.index.get_level_values("task").astype(str), measures.index, name="the task")
    groups = pd.concat([cohort.groups() for cohort in tasks.values()])
    return _check(measures, outcome, groups[~groups.index.duplicated()])


def _check(measures: pd.DataFrame, outcome: pd.Series, groups: pd.Series | None) -> RecordingChecks:
    known = outcome[outcome.notna() & ~outcome.isin([""]) & outcome.index.isin(measures.index)]
    name = str(outcome.name or "the outcome")
    tested = measures.loc[known.index].drop(columns=["noise_overall", "vigour"])
    table = _tests(tested, known, groups).assign(outcome=name)
    found = (table["p_holm"] < wording.LEVEL) | (table["p"].isna() & (table["r"].abs() >= _STRONG))
    adjust = table["measure"].isin(list(ADJUSTED)) & table["p"].notna()
    # In a large study even a hundredth more noise is significant, though it can explain nothing.
    shift = 2 * table["r"].abs() * table["measure"].map(tested.std()).astype(float)
    found &= ~(adjust & (table["r"].abs() < _WEAK) & (shift < np.log(_SAME)))
    noisy = found & adjust & (table["measure"] == "noise_at_rest")
    if noisy.any() and _follows_movement(measures.loc[known.index], known, groups):
        adjust &= ~noisy
    table["action"] = np.select([found & adjust, found], ["adjusted", "stated"], "")
    # A few still seconds show that noise is a confound, but measure it too roughly to take it out.
    precise = measures.assign(noise_at_rest=measures["noise_overall"])
    chosen = precise.loc[known.index, table["measure"][found & adjust]]
    notes = [_note(row) for _, row in table[found].iterrows()]
    return RecordingChecks(table[_COLUMNS], _covariates(chosen).reindex(outcome.index, fill_value=0), notes)


def methods(checks: list[RecordingChecks]) -> str:
    """What these checks tested, for a methods paragraph; empty if nothing was."""
    tested = {name for one in checks for name in one.table["measure"][one.table["p"].notna()]}
    if not tested:
        return ""
    names = phrases.joined(text for name, text in _NAMES.items() if name in tested)
    return (
        f"Each outcome was tested against the recording ({names}) by cluster-robust regression, with Holm's "
        "correction across these checks."
    )


def _facts(cohort: Cohort) -> pd.DataFrame:
    """How those who are in were recorded."""
    sources = cohort.sources()[["source", "tracker_version"]]
    facts = cohort.recording().join(sources).loc[cohort.people]
    if cohort.signal == schema.ENERGY.name:
        # Motion energy is the change from picture to picture, so its jitter rises with the movement itself.
        return facts.assign(flicker=facts["noise_at_rest"], noise_at_rest=np.nan)
    return facts


def _measures(facts: pd.DataFrame) -> pd.DataFrame:
    """The facts as numbers. Those that act in proportion are logarithms."""
    measures = facts.drop(columns=["source", "tracker_version"]).astype(float)
    for name in [*ADJUSTED, "noise_overall", "vigour"]:
        values = measures[name]
        # A signal that is exactly still at rest has no logarithm, so it counts as the stillest of the others.
        measures[name] = np.log(np.maximum(values, values[values > 0].min()))
    for name, values in {"tracker": facts["source"], "tracker_version": facts["tracker_version"]}.items():
        known = values[values.notna() & ~values.isin([""])]
        measures[name] = (known == known.mode().min()).astype(float) if len(known) else np.nan
    return measures


def _follows_movement(measures: pd.DataFrame, outcome: pd.Series, groups: pd.Series | None) -> bool:
    """Whether movement far above the noise goes with the outcome about as much as the noise does, or more.

    Added noise cannot do that. Someone who is never still does, and adjusting would remove their movement.
    """
    both = measures[["noise_at_rest", "vigour"]].dropna()
    if not (both["vigour"] - both["noise_at_rest"]).median() > np.log(_ABOVE_NOISE):
        return False
    own = outcome[both.index]
    noise, vigour = (_explained(both[name], own) for name in both)
    if not (vigour.cov(noise) >= _IN_PROPORTION * noise.var() and vigour.corr(noise) > _ALIKE):
        return False
    return _test(_sample(both["vigour"], own, groups))[1] < wording.LEVEL


def _explained(values: pd.Series, outcome: pd.Series) -> pd.Series:
    """The part of the values that goes with the outcome, but for a constant."""
    if is_slope(outcome):
        numbers = outcome.astype(float)
        return numbers * values.cov(numbers) / numbers.var()
    return values.groupby(outcome, observed=True).transform("mean")


def _sample(values: pd.Series, outcome: pd.Series, groups: pd.Series | None) -> pd.DataFrame:
    sessions = outcome.index.get_level_values("session")
    related = sessions if groups is None else groups[sessions]
    return pd.DataFrame({"value": values, "outcome": outcome, "group": related.to_numpy()}).dropna()


def _tests(measures: pd.DataFrame, outcome: pd.Series, groups: pd.Series | None) -> pd.DataFrame:
    rows = []
    for name, values in measures.items():
        sample = _sample(values, outcome, groups)
        spread = sample["value"].max() - sample["value"].min()
        if sample["outcome"].nunique() > 1 and spread > _negligible(str(name)):
            rows.append([name, len(sample), *_test(sample)])
    table = pd.DataFrame(rows, columns=["measure", "n", "r", "p"]).astype({"r": float, "p": float})
    return table.assign(p_holm=holm(table["p"]))


def _negligible(name: str) -> float:
    """The range within which a measure counts as the same for everyone."""
    if name in ADJUSTED:
        return float(np.log(_SAME))
    return _SAME_VIEW if name == "view_angle" else 1e-9


def _test(sample: pd.DataFrame) -> tuple[float, float]:
    """Pearson's r, or for labels the correlation ratio, and its p."""
    values, outcome = sample["value"], sample["outcome"]
    if pd.api.types.is_numeric_dtype(outcome):
        r = values.corr(outcome.astype(float))
    else:
        r = values.groupby(outcome, observed=True).transform("mean").std() / values.std()
    if sample["group"].nunique() < _MIN_GROUPS:
        return r, np.nan
    # A random intercept sees a link within groups best, and misses one with a camera that each group keeps.
    within = values - values.groupby(sample["group"]).transform("mean")
    fits = [True, False] if within.var() > _WITHIN * values.var() else [True]
    tests = [
        regress(values, outcome, sample["group"], numeric=is_slope(outcome), pooled=each) for each in fits
    ]
    p = pd.Series(holm([test["p"] for test in tests])).min()
    # A perfect fit leaves no error to test it by.
    return r, 0.0 if np.isnan(p) and (abs(r) >= _INSEPARABLE or _changes_alike(sample)) else p


def _changes_alike(sample: pd.DataFrame) -> bool:
    """Whether the measure follows the outcome exactly within enough groups, wherever each starts from."""
    outcome, groups = sample["outcome"], sample["group"].to_numpy()
    table = (outcome.to_frame() if is_slope(outcome) else pd.get_dummies(outcome)).astype(float)
    changes, own = (part - part.groupby(groups).transform("mean") for part in (table, sample["value"]))
    left = own - changes.to_numpy() @ np.linalg.lstsq(changes, own)[0]
    changed = sample["value"].groupby(groups).nunique() > 1
    return bool(changed.sum() >= _MIN_GROUPS and left.var() < (1 - _INSEPARABLE**2) * own.var())


def _covariates(logarithms: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, values in logarithms.items():
        columns[f"log_{name}"] = values
        if values.max() - values.min() > np.log(_WIDE) and values.round(1).nunique() > 2:
            columns[name] = np.exp(values)
    table = pd.DataFrame(columns, logarithms.index)
    return ((table - table.mean()) / table.std()).fillna(0)


def _note(row: pd.Series) -> str:
    test = (
        "too few groups for a test" if pd.isna(row["p"]) else f"corrected {wording.format_p(row['p_holm'])}"
    )
    doubtful = pd.isna(row["p"]) and abs(row["r"]) < _INSEPARABLE
    link = "may be confounded with" if doubtful else "is confounded with"
    if row["measure"] in BEHAVIOURAL:
        link, reading = "goes with", "That can itself be behaviour, so nothing is adjusted for it."
    elif row["measure"] == "noise_at_rest" and row["action"] == "stated" and pd.notna(row["p"]):
        link = "goes with"
        reading = (
            "Movement far above the noise rises with it, about as much or more. So it is taken for part of "
            "the movement, and nothing is adjusted for it."
        )
    elif row["action"] != "adjusted":
        reading = "It changes what is measured, so it could explain a difference in movement."
    elif abs(row["r"]) >= _INSEPARABLE:
        reading = "It changes what is measured, and the two cannot be told apart."
    else:
        reading = "It changes what is measured, so the finding is adjusted for it."
    subject = wording.capitalised(_NAMES[row["measure"]])
    return f"{subject} {link} {row['outcome']} (r = {wording.number(row['r'], 2)}; {test}). {reading}"
