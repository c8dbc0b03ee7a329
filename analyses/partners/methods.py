"""The methods paragraph on dyads, written from the tables of what ran."""

import pandas as pd

from hmstore.analyses import checks, sources, wording
from hmstore.analyses.cohort import Cohort
from hmstore.analyses.partners.pairing import SynchronySettings
from hmstore.analyses.partners.relations import Relations
from hmstore.ops import MIN_OVERLAP


def methods(
    cohort: Cohort,
    plans: list[SynchronySettings],
    partners: int,
    tests: pd.DataFrame,
    related: Relations,
    *,
    matched: bool,
) -> str:
    ran = set(tests["test"][tests["p"].notna()])
    sentences = [
        _measure(cohort, plans),
        _outliers(plans[0]),
        *sources.selection(cohort.store),
        cohort.methods(),
    ]
    if "excess" in ran:
        sentences.append(
            f"For pseudo-dyads, the first person was paired with the second person of about {partners} "
            f"sessions of other groups{' in the same condition' if matched else ''}, or as many as there "
            "were. From real and pseudo-dyads alike we subtracted their synchrony after a circular shift of "
            "one partner, which removes what a shared style of movement adds by chance. The remaining excess "
            "of real over pseudo-dyads was averaged within groups and compared with zero by a two-sided "
            "t-test."
        )
    if "lead" in ran:
        sentences.append("The difference between positive and negative lags was t-tested over groups.")
    if tests["pair"].nunique() > 1:
        sentences.append("For each of these tests, Holm's correction ran over the pairs of roles.")
    return " ".join(filter(None, [*sentences, *_relations(related)]))


def _measure(cohort: Cohort, plans: list[SynchronySettings]) -> str:
    plan = plans[0]
    what = wording.signal_name(plan.signal)
    if cohort.store[plan.signal].ndim > 3:
        what = f"speed of {what}"
    ends = "zeros beyond the session's ends" if plan.protocol == "paper" else "the session's ends mirrored"
    smoothed = f", after a centred moving mean of {plan.smooth:g} s with {ends}," if plan.smooth else ""
    return (
        f"The {what} of {', of '.join(each.pair for each in plans)}{smoothed} was cross-correlated in "
        f"windows of {plan.window:g} s every {plan.step:g} s, at lags of up to {plan.max_lag:g} s either "
        "way, as in rMEA (Kleinbub and Ramseyer, 2020). Pairs of frames with a missing value were dropped, "
        f"and a correlation needed {MIN_OVERLAP:.0%} of its pairs. Synchrony is the mean absolute Fisher z "
        "over windows and lags; the peak is the highest such mean at one lag, and the sign of that lag names "
        "the leader."
    )


def _outliers(plan: SynchronySettings) -> str:
    if not plan.outliers:
        return ""
    smoothed = " A moving mean that met one was missing too." if plan.smooth else ""
    origin = "zero, as in rMEA's MEAoutlier" if plan.protocol == "paper" else "their mean"
    return (
        f"Beforehand, values were set to missing if they lay over {plan.outliers:g} standard deviations of "
        f"both partners' values in that session above {origin}.{smoothed}"
    )


def _relations(related: Relations) -> list[str]:
    table = related.table
    if table.empty:
        return []
    measures = " and ".join(f"`{name}`" for name in table["measure"].unique())
    sentences = [
        f"As exploration, we regressed {measures} on {', '.join(table['variable'].unique())}, with a random "
        "intercept and cluster-robust errors for groups, and Holm's correction within each measure.",
        checks.methods(list(related.checks.values())),
    ]
    adjusted = table[(table["adjusted_for"] != "") & table["p"].notna()].drop_duplicates(
        ["variable", "adjusted_for"]
    )
    sentences += [
        f"The relation to {row.variable} was adjusted for {row.adjusted_for}."
        for row in adjusted.itertuples()
    ]
    if len(related.contrasts) and related.contrasts["p"].notna().any():
        sentences.append("Categories were also compared in pairs, with Holm's correction within each column.")
    return sentences
