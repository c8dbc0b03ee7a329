"""The couples study from a store to its result."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hmstore import ops, parallel
from hmstore.analyses import type_names
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort, left_out_of
from hmstore.analyses.couples import contrasts, methods
from hmstore.analyses.couples.cell import KEYS, Findings
from hmstore.analyses.couples.design import Design, chosen
from hmstore.analyses.couples.fitting import Fitted
from hmstore.analyses.couples.question import Question
from hmstore.analyses.couples.result import Xiao
from hmstore.analyses.prediction import validation
from hmstore.analyses.prediction.features import FEATURES, KS, Windowed, about_own_axes
from hmstore.analyses.prediction.nuisance import stacked
from hmstore.analyses.prediction.vectors import Vectors
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.stats.agreement import icc
from hmstore.analyses.stats.means import holm
from hmstore.arguments import public
from hmstore.ops.codebook import MODELS, sizes
from hmstore.store import Store


@public
def xiao(
    store: Store,
    *,
    signal: str | None = None,
    models: Sequence[str] = MODELS,
    features: Sequence[str] = tuple(FEATURES),
    codes: Sequence[str] | None = None,
    ks: int | Sequence[int] = KS,
    extra: Sequence[str] = (),
    group: str = "group",
    protocol: str = "default",
    classifier: Any = None,
    permutations: int = 1000,
    seed: int = 0,
    window: float = 2.0,
    step: float = 1.0,
    max_gap: float | None = None,
    min_coverage: float = MIN_COVERAGE,
    workers: int | None = None,
) -> Xiao:
    """Tell sessions with high scores from those with low ones by their motion types, after Xiao et al.

    Each spouse and code gets an answer, and a cell for each model and feature. `extra` names stored
    variables or detected events, such as `rms` or `nod`, that join the motion types. `classifier` is any
    of scikit-learn's, or ridge.
    Folds leave out a whole `group`. `protocol="paper"` leaves out sessions, which overstates accuracy,
    chooses one K, takes `pose` as Euler angles, and bridges no gaps unless `max_gap` is given.
    A store that can be written keeps the codebooks, under the names in the result's `codebooks`.
    """
    _check_inputs(store, signal)
    validation.check_permutations(permutations, seed)
    ops.check_protocol(protocol)
    if max_gap is None:
        max_gap = 0.0 if protocol == "paper" else ops.SHORT_GAP
    cohort = Cohort.of(store, signal, group=group, min_coverage=min_coverage)
    design = Design(
        windowed=[
            Windowed(cohort.signal, name, window, step, max_gap, protocol)
            for name in chosen("feature", features, list(FEATURES))
        ],
        models=chosen("model", models, MODELS),
        codes=chosen("code", codes, store["scores"]["code"].values.tolist()),
        ks=sizes(ks),
        extra=list(extra),
        own_axes=about_own_axes(store, extra),
        group=group,
        protocol=protocol,
        classifier=classifier,
        permutations=permutations,
        seed=seed,
    )
    result = _result(Fitted.of(cohort, design))
    if store.writable:
        store.save_models({name: codebook.dataset for name, codebook in result.codebooks.items()})
    return result


def _check_inputs(store: Store, signal: str | None) -> None:
    if signal is not None and signal not in store:
        raise CannotRunError(
            f"The store has no `{signal}`. Name another with `signal`, or ingest some recordings."
        )
    if "scores" not in store:
        rows = [f"{session},{spouse},rater1,5" for session, spouse in store.people().index[:2]]
        raise CannotRunError(
            "The store has no `scores`: each rater's score for each person and session, a column per code.",
            lines="\n".join(["session,spouse,rater,warmth", *rows]),
            file="scores.csv",
        )


def _result(ran: Fitted) -> Xiao:
    tables = {name: _stacked(ran.cells, name) for name in ran.cells[0].tables}
    tables |= {name: _corrected(tables[name]) for name in ("accuracy", "paper", "regression")}
    comparisons, within = contrasts.comparisons(
        tables["accuracy"], tables["predictions"], [cell.null for cell in ran.cells], paper=ran.design.paper
    )
    compared = [f"{factor}s" for factor in comparisons["factor"][comparisons["p"].notna()].unique()]
    cautions, agreement = [note for each in ran.questions for note in each.cautions()], _agreement(ran)
    unknown = [] if len(agreement) else ["No session has two raters, so their agreement is unknown."]
    return Xiao(
        **tables,
        answers=_answers(ran),
        means=contrasts.means(tables["accuracy"]),
        breakdown=contrasts.breakdown(tables["accuracy"]),
        comparisons=comparisons,
        within_spouses=within,
        agreement=agreement,
        splits=pd.DataFrame([split.summary() for split in ran.splits]),
        protocol=ran.design.protocol,
        signal=ran.cohort.signal,
        head_count=ran.head_count,
        too_small=_too_small(ran),
        codebooks=ran.codebooks,
        scorers={tuple(cell.key.values()): cell.scorers for cell in ran.cells},
        methods=methods.paragraph(ran, compared),
        notes=list(dict.fromkeys([*cautions, *ran.cohort.notes(), *ran.notes, *unknown])),
        cautions=cautions + ran.cohort.cautions(),
        left_out=_left_out(ran),
    )


def _answers(ran: Fitted) -> pd.DataFrame:
    """A row for each spouse and code. The paper's protocol has only its cells."""
    if ran.design.paper:
        return pd.DataFrame(columns=["spouse", "code", "n", "r", "ci_low", "ci_high", "p", "p_holm"])
    shares: dict[tuple[str, str], list[Vectors]] = defaultdict(list)
    for cell in ran.cells:
        shares[cell.key["spouse"], cell.key["code"]] += [] if cell.shares is None else [cell.shares]
    tests = len(ran.questions)

    def answer(question: Question) -> pd.DataFrame:
        return question.answer(shares[question.split.spouse, question.split.code], tests)

    return _corrected(stacked(parallel.run(answer, ran.questions)))


def _too_small(ran: Fitted) -> list[str]:
    """The tables in which no row could have been significant."""
    design, scores = ran.design, [split.scores() for split in ran.splits]
    families = {
        "answers": (scores, len(scores), None),
        "regression": (scores, len(ran.cells), None),
        "accuracy": ([split.classes() for split in ran.splits], len(ran.cells), design.classifier),
    }
    return [
        name
        for name, (outcomes, tests, classifier) in families.items()
        if not any(validation.can_pass(one, tests, design.permutations, classifier) for one in outcomes)
    ]


def _left_out(ran: Fitted) -> pd.DataFrame:
    """Those left out of everything, and then those left out of one code."""
    scores, inside, parts = ran.cohort.scores(), ran.cohort.people, {"": ran.cohort}
    for code in ran.codes:
        used = [person for split in ran.splits if split.code == code for person in split.people]
        own = ran.cohort.without(scores.index[~np.isfinite(scores[code])], "no score")
        own = own.without(inside.difference(used), "the role's scores are too few or too alike")
        parts[code] = replace(own, everyone=own.everyone.loc[inside])
    return left_out_of(parts)


def _agreement(ran: Fitted) -> pd.DataFrame:
    """The reliability of the raters' mean, where two or more scored the same sessions."""
    scores = ran.cohort.store["scores"].sel(code=ran.design.codes).compute()
    ratings = scores.sortby("session").to_series().dropna().reset_index(name="score")
    ratings = ratings[ratings.duplicated(["session", "spouse", "code"], keep=False)]
    if ratings.empty:
        return pd.DataFrame(columns=["spouse", "code", "form", "icc", "ci_low", "ci_high", "n", "raters"])
    ratings["group"] = ratings["session"].map(ran.groups)
    forms = icc(ratings, "score", group="group", by=["spouse", "code"], seed=ran.design.seed)
    return forms[forms.pop("preferred")].reset_index(drop=True)


def _corrected(table: pd.DataFrame) -> pd.DataFrame:
    """With `p_holm` last, but for the columns of any adjustment."""
    table.insert([*table, "adjusted_for"].index("adjusted_for"), "p_holm", holm(table["p"]))
    return table


def _stacked(found: list[Findings], name: str) -> pd.DataFrame:
    """One table of all the cells, with their keys first. M1's rows have no axis."""
    parts = [each.tables[name] for each in found]
    columns = dict.fromkeys(
        [*KEYS, *max((part.columns for part in parts), key=len), *itertools.chain(*parts)]
    )
    keys = pd.DataFrame([each.key for each in found for _ in range(len(each.tables[name]))], columns=KEYS)
    table = stacked(parts).assign(**keys)[list(columns)]
    if name not in ("clusters", "typical"):
        return table
    lacking = [column for column in columns if any(column not in [*KEYS, *part] for part in parts)]
    return table.fillna(dict.fromkeys(lacking, "all") | {type_names.COLUMN: ""})
