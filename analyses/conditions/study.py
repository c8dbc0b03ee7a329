"""Whether movement differs between the values of a column."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from hmstore.analyses import checks, sources, wording
from hmstore.analyses.cohort import MIN_COVERAGE, left_out_of
from hmstore.analyses.conditions.amounts import Amounts
from hmstore.analyses.conditions.classification import Testing, classify
from hmstore.analyses.conditions.column import Column
from hmstore.analyses.conditions.movement import Movement
from hmstore.analyses.conditions.result import Comparison
from hmstore.analyses.prediction import validation
from hmstore.analyses.stats.means import holm
from hmstore.arguments import public
from hmstore.errors import NotEnoughDataError
from hmstore.store import Store


@public
def compare(
    store: Store,
    variable: str,
    *,
    group: str = "group",
    signal: str | None = None,
    extra: Sequence[str] = (),
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    min_coverage: float = MIN_COVERAGE,
    workers: int | None = None,
) -> Comparison:
    """Classify a column from motion types, and compare RMS between its values: each pair, of up to six.

    Folds and tests respect `group`; with none or too few, there are only means. The stored `rms` and a
    `cluster` that you applied are used, unless a `signal` is named to compute both from. `extra` names stored
    variables or detected events that join the motion types. The rates of stored gestures and blinks are
    compared too. `classifier` is any of scikit-learn's; the default is ridge.
    """
    validation.check_permutations(permutations, seed)
    movement = Movement.of(store, signal, group, min_coverage, seed)
    testing = Testing(classifier=classifier, permutations=permutations, seed=seed, tests=1)
    return _compare(movement, variable, list(extra), testing)


@public
def compare_columns(
    store: Store,
    variables: Sequence[str],
    *,
    group: str = "group",
    signal: str | None = None,
    extra: Sequence[str] = (),
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    min_coverage: float = MIN_COVERAGE,
    workers: int | None = None,
) -> tuple[list[Comparison], dict[str, NotEnoughDataError]]:
    """`compare` for columns that nobody chose beforehand, and the reason for each that cannot be compared.

    The movement is measured once. Every `p_holm` is corrected across the columns, and the findings are
    called exploratory.
    """
    validation.check_permutations(permutations, seed)
    movement = Movement.of(store, signal, group, min_coverage, seed)
    testing = Testing(classifier=classifier, permutations=permutations, seed=seed, tests=len(variables))
    results, skipped = [], {}
    for variable in variables:
        try:
            results.append(_compare(movement, variable, list(extra), testing))
        except NotEnoughDataError as error:
            skipped[variable] = error
    for name in ("accuracy", "rms", "rates", "clusters"):
        _correct_together([getattr(result, name) for result in results])
    return [result.explored_among(len(results)) for result in results], skipped


def _compare(movement: Movement, variable: str, extra: list[str], testing: Testing) -> Comparison:
    column = Column.of(movement.store, variable)
    pairs, obstacles = column.pairs(movement.amplitudes.cohort)
    amounts = Amounts.of(movement, column, pairs)
    testing = replace(testing, tests=testing.tests * math.comb(len(column.levels), 2))
    found = classify(movement, pairs, extra, testing)
    _correct_together([found.clusters])
    if column.has_several_pairs:
        _correct_together([found.accuracy])
    cohorts = {"RMS": amounts.cohort} | ({"motion types": found.cohort} if found.cohort else {})
    main = cohorts["motion types" if found.people else "RMS"]
    cautions = [*amounts.cautions, *(note for own in found.checks for note in own.notes), *main.cautions()]
    cautions = list(dict.fromkeys([*cautions, *movement.outdated_notes()]))
    left_out = [note for own in cohorts.values() for note in own.notes()]
    notes = [*obstacles, *found.obstacles, *cautions, *left_out, *amounts.notes, *found.notes]
    methods = [*sources.selection(movement.store), *(own.methods() for own in cohorts.values())]
    methods += [*amounts.methods, *found.methods]
    methods += sources.corrections(movement.store, [*movement.rates.values["measure"], *extra])
    methods += [checks.methods(amounts.checks + found.checks), _held_fixed(found.accuracy, amounts.rms)]
    return Comparison(
        variable=variable,
        names=tuple(column.levels),
        accuracy=found.accuracy,
        rms=amounts.rms,
        rates=amounts.rates,
        clusters=found.clusters,
        values=amounts.values,
        codebook=found.codebook,
        signal=main.signal,
        rms_signal=amounts.cohort.signal,
        head_count=main.head_count(found.people or None),
        can_pass=found.can_pass,
        methods=" ".join(filter(None, dict.fromkeys(methods))),
        notes=list(dict.fromkeys(notes)),
        cautions=cautions,
        left_out=left_out_of(cohorts),
    )


def _held_fixed(*tables: pd.DataFrame) -> str:
    made = [table.dropna(subset="ci_low") for table in tables if "adjusted_for" in table]
    named = dict.fromkeys(name for table in made for name in table["adjusted_for"] if name)
    return f"Where they went with it, the tests held fixed {'; '.join(named)}." if named else ""


def _correct_together(tables: list[pd.DataFrame]) -> None:
    """Give these tables, in place, a `p_holm` that is corrected over them all."""
    tested = [table for table in tables if "p" in table and len(table)]
    corrected = iter(holm([p for table in tested for p in table["p"]]))
    for table in tested:
        table["p_holm"] = list(itertools.islice(corrected, len(table)))
        if "direction" in table:
            table["direction"] = table["direction"].where(
                table["p_holm"] < wording.LEVEL, wording.NOT_SIGNIFICANT
            )
