"""The infant analysis's tables, read out in sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from hmstore.analyses import wording
from hmstore.analyses.infants.design import MEASURE
from hmstore.analyses.stats.tidy import Row
from hmstore.phrases import counted

_CHECKS = {
    "positive_share": "Rated affect was positive for {} of the time",
    "valid": "The head was tracked in {} of frames",
}


def main_tests(posthoc: pd.DataFrame, adjusted: pd.DataFrame) -> pd.DataFrame:
    """The tests of the task that the answer rests on, the clearest first, corrected over all the measures.

    They are the adjusted ones if the recording goes with the task, and it can be told from the task.
    """
    tests = _raw_tests(posthoc)
    own = _of_task(adjusted).dropna(subset="p")
    if own.empty:
        return tests
    return own.merge(tests[[*MEASURE, "a", "b"]], on=MEASURE).sort_values("p", kind="stable")


def movement(
    posthoc: pd.DataFrame, adjusted: pd.DataFrame, units: Mapping[tuple[str, str], str]
) -> list[str]:
    """The answer, and then which measures differed. `units` are by measure and derivative."""
    raw, tests = _raw_tests(posthoc), main_tests(posthoc, adjusted)
    if tests.empty:
        return ["Too few infants have usable movement in both tasks to compare them."]
    best, held = tests.iloc[0], adjusted_for(adjusted)
    infants, unit = counted(best["n"], "infant"), units[best["measure"], best["derivative"]]
    verdict, clearest = _verdict(tests, infants), _difference(best, unit)
    if not held:
        return [f"{wording.capitalised(verdict)}. {clearest}.", *_listed(tests)]
    if "adjusted_for" not in tests:
        caveat = f"The tasks cannot be told apart from {held}, so no difference can be put down to them."
        return [f"{caveat} As measured, {verdict}.", f"{clearest}, unadjusted.", *_listed(tests)]
    before = raw.set_index(MEASURE, drop=False).loc[best["measure"], best["derivative"]]
    beside = wording.effect(_towards(before, best["estimate"]), unit=unit)
    answer = f"Adjusted for {held}, {verdict}. {clearest}; unadjusted, {beside}."
    return [answer, *_listed(tests), f"Without the adjustment, {_verdict(raw, infants)}."]


def adjusted_for(adjusted: pd.DataFrame) -> str:
    """What of the recording goes with the task; empty if nothing does."""
    return "".join(_of_task(adjusted)["adjusted_for"].unique())


def name(row: Mapping[str, Any]) -> str:
    """A measure in plain words."""
    part = "facial" if row["measure"] == "face" else f"head {row['measure']}"
    return f"{part} {row['derivative']}"


def detection(row: Row, confounds: str) -> str:
    caveat = (
        f" This is not adjusted for {confounds}, which may be what tells them apart." if confounds else ""
    )
    percent = {name: 100 * row[name] for name in ("accuracy", "ci_low", "ci_high")}
    return (
        f"Movement told the tasks apart in {percent['accuracy']:.0f}% of the held-out recordings of "
        f"{row['n']:.0f} infants {wording.uncertainty(percent, 0)}, where chance is 50%. Kappa was "
        f"{wording.number(row['kappa'], 2)}, and Wilks' lambda {wording.number(row['wilks'], 2)} "
        f"({wording.format_p(row['p'])}).{caveat}"
    )


def regression(row: Row) -> str:
    predictors = "head and face" if row["model"] == "both" else "the head"
    explained, chance = (wording.number(100 * row[name], 0) for name in ("r2", "r2_shifted"))
    start = (
        f"In the {row['condition']} task ({counted(row['n'], 'infant')}), {predictors} explained "
        f"{explained}% of the rating's variance, where chance explains {chance}%."
    )
    if "excess" not in row:
        return start
    names = {"estimate": "excess", "ci_low": "excess_low", "ci_high": "excess_high"}
    excess = {name: 100 * row[column] for name, column in names.items()} | {"p_holm": row["p_holm"]}
    return (
        f"{start} On the frames that shifting keeps, the excess over chance was "
        f"{wording.effect(excess, unit='points', digits=1)}, which is "
        f"{wording.verdict(row['p_holm'])} by a one-sided test."
    )


def checks(tests: pd.DataFrame) -> list[str]:
    return [
        f"{_CHECKS[row.measure].format(f'{row.mean_a:.0%}')} in the {row.a} task, and {row.mean_b:.0%} in "
        f"the {row.b} task ({counted(row.n, 'infant')}; {wording.format_p(row.p)})."
        for row in tests.dropna(subset="p").itertuples()
        if row.measure in _CHECKS
    ]


def reliability(row: Row) -> str:
    value = {name: row[name] for name in ("icc", "ci_low", "ci_high")}
    return f"The raters' mean had a reliability of {row['form']} = {wording.effect(value, 'icc', digits=2)}."


def _raw_tests(posthoc: pd.DataFrame) -> pd.DataFrame:
    tests = posthoc.dropna(subset="p").sort_values("p", kind="stable")
    return tests.assign(estimate=tests["difference"], p_holm=tests["p_holm_all"])


def _of_task(adjusted: pd.DataFrame) -> pd.DataFrame:
    if adjusted.empty:
        return pd.DataFrame(columns=["p", "adjusted_for"])
    return adjusted[adjusted["effect"] == "condition"]


def _higher(tests: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    """The measures that passed, by the task in which they were higher."""
    clear = tests[tests["p_holm"] < wording.LEVEL].sort_index()
    return dict(list(clear.groupby(clear["a"].where(clear["estimate"] > 0, clear["b"]), sort=False)))


def _verdict(tests: pd.DataFrame, infants: str) -> str:
    counts = [
        f"more in the {task} task on {len(rows)} of {len(tests)} measures"
        for task, rows in _higher(tests).items()
    ]
    if not counts:
        return f"in {infants}, none of {len(tests)} measures differed significantly between the tasks"
    return f"the {infants} moved {' and '.join(counts)}"


def _listed(tests: pd.DataFrame) -> list[str]:
    return [
        f"Higher in the {task} task: {', '.join(map(name, rows.to_dict('records')))}."
        for task, rows in _higher(tests).items()
        if len(rows) < len(tests)
    ]


def _difference(row: pd.Series, unit: str) -> str:
    task, size = row["a" if row["estimate"] > 0 else "b"], _towards(row, row["estimate"])
    which = "clearest" if row["p_holm"] < wording.LEVEL else "closest to significance"
    return f"The {which} was {name(row)}, higher in the {task} task by {wording.effect(size, unit=unit)}"


def _towards(row: pd.Series, direction: float) -> Row:
    """The row's difference, counted so that one of the sign of `direction` is positive."""
    sign = 1 if direction > 0 else -1
    low, high = sorted(sign * row[["ci_low", "ci_high"]])
    return {"estimate": sign * row["estimate"], "ci_low": low, "ci_high": high, "p_holm": row["p_holm"]}
