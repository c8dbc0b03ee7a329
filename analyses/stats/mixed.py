"""A linear mixed model for repeated visits and trials."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.stats import reml
from hmstore.analyses.stats.adjusting import ABOUT, Adjustment
from hmstore.analyses.stats.means import TAILS
from hmstore.analyses.stats.robust import independent, independent_of, stood_in_for
from hmstore.analyses.stats.tidy import Data, Names, Row, levels_of, listed, tidy
from hmstore.arguments import public
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array

#: A slope is random if so many values per subject are left over, to tell it from noise.
MIN_REPLICATES = 0.5
#: With a smaller share of the variance left as noise, the values are exact but for rounding.
_LEAST_NOISE = 1e-8

Term = tuple[str, ...]

_RESULTS = ["estimate", "ci_low", "ci_high", "se", "t", "df", "p", "effect_size"]


@public
def mixed_model(
    data: Data,
    value: str | None = None,
    *,
    fixed: str | Sequence[str | tuple[str, ...]],
    subject: str | Sequence[str] = "group",
    slopes: bool = True,
    adjust: bool = True,
    min_coverage: float = MIN_COVERAGE,
    by: Names = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """A linear mixed model by REML, for visits that need not be complete.

    In `fixed`, numbers are slopes, text is compared with its first level, and a tuple of names is their
    interaction. Each subject has a random intercept and, unless `slopes` is false, a random slope for each
    term of which the data have replicates; `random` lists them. Tests are t-tests whose degrees of freedom
    are those between subjects, or those within for a term that varies within them and has no random slope.
    `effect_size` is the estimate in the model's total SDs, and `icc` the subjects' share of that variance.
    A store is taken as `association` takes it, and whatever in the recording goes with a term is held fixed.
    """
    terms = [tuple(listed(term)) for term in ([fixed] if isinstance(fixed, str) else fixed)]
    factors = list(dict.fromkeys(itertools.chain(*terms)))
    long = tidy(data, value, factors, by, min_coverage, subject=subject)

    def test(part: pd.DataFrame, held: pd.DataFrame) -> list[Row]:
        part = part.join(held).dropna()
        model = _Model.of(part, terms, list(held), long.subject, slopes=slopes)
        rows = _fit(part[long.values[0]].to_numpy(), model)
        design = np.column_stack([model.fixed[name] for name in model.terms])
        lost = stood_in_for(design, part[list(held)].to_numpy(float))
        untested = dict.fromkeys(_RESULTS, np.nan)
        return [row | untested if own else row for row, own in zip(rows, lost, strict=True)]

    return Adjustment(long, factors, _RESULTS, ["estimate", "ci_low", "ci_high", "p"], adjust).table(test)


@dataclass(frozen=True)
class _Model:
    """The columns of the fixed and the random effects by name, and each fixed one's degrees of freedom."""

    fixed: dict[str, Array]
    random: dict[str, Array]
    df: dict[str, int]
    subject: Array
    #: The term of each fixed column that was asked for. The others are covariates.
    terms: dict[str, Term]

    @classmethod
    def of(
        cls, part: pd.DataFrame, terms: list[Term], held: list[str], subject: str, *, slopes: bool
    ) -> Self:
        owner = pd.factorize(part[subject])[0]
        varies = part.groupby(owner).nunique().gt(1).any()
        fixed, asked = {"intercept": np.ones(len(part))}, {"intercept": Term()}
        for term in terms:
            columns = _columns(part, term)
            fixed |= columns
            asked |= dict.fromkeys(columns, term)
        useful = independent_of(np.column_stack(list(fixed.values())), part[held].to_numpy(float))
        covariates = {held[place]: (held[place],) for place in useful}
        fixed |= {name: part[name].to_numpy(float) for name in covariates}
        # What a column is within one subject: the difference of boys and girls in a slope is that slope.
        inner = {
            column: tuple(sorted(name for name in term if varies[name]))
            for column, term in (asked | covariates).items()
        }
        within = [term for term in sorted(dict.fromkeys(inner.values()), key=len) if term]
        candidates = {term: _columns(part, term) for term in within if term not in covariates.values()}
        sloped = _replicated(candidates, owner) if slopes else {}
        strata = list(inner.values())
        subjects = len(set(owner))
        df = dict.fromkeys(within, len(part) - subjects - sum(map(bool, strata)))
        df[()] = subjects - strata.count(())
        random = {"intercept": fixed["intercept"]}
        for term, columns in sloped.items():
            informative = pd.DataFrame(columns).groupby(owner).nunique().gt(1).any(axis=1).sum()
            df[term] = informative - max(strata.count(term) // len(columns), 1)
            random |= columns
        return cls(fixed, random, {name: int(df[term]) for name, term in inner.items()}, owner, asked)


def _columns(part: pd.DataFrame, term: Term) -> dict[str, Array]:
    return {
        ":".join(name for name, _ in parts): np.prod([x for _, x in parts], axis=0)
        for parts in itertools.product(*(_coded(part[name]).items() for name in term))
    }


def _coded(column: pd.Series) -> dict[str, Array]:
    if pd.api.types.is_numeric_dtype(column):
        return {str(column.name): column.to_numpy(float)}
    return {f"{column.name}[{level}]": (column == level).to_numpy(float) for level in levels_of(column)[1:]}


def _replicated(terms: dict[Term, dict[str, Array]], subject: Array) -> dict[Term, dict[str, Array]]:
    """The terms, in order, that each subject can have a slope of their own for, with values to spare."""
    rows = list(pd.Series(subject).groupby(subject).indices.values())
    chosen, design, used = {}, np.ones((len(subject), 1)), len(rows)
    for term, columns in terms.items():
        wider = np.column_stack([design, *map(_standard, columns.values())])
        needed = sum(np.linalg.matrix_rank(wider[own]) for own in rows)
        if needed > used and len(subject) - needed >= MIN_REPLICATES * len(rows):
            chosen[term], design, used = columns, wider, needed
    return chosen


def _standard(column: Array) -> Array:
    """A constant stays as it is. Centring and scaling change no fit, and help the optimiser."""
    return (column - column.mean()) / column.std() if np.ptp(column) else column


def _fit(y: Array, model: _Model) -> list[Row]:
    design, subjects = np.column_stack(list(model.fixed.values())), len(set(model.subject))
    if len(y) <= subjects or min(model.df.values()) < 1 or not independent(np.column_stack([design, y])):
        raise NotEnoughDataError(
            f"{len(y)} values from {subjects} subjects cannot support this model. It needs repeated visits, "
            "a measure that varies, and terms that do not repeat each other. Use fewer terms."
        )
    random = np.column_stack([_standard(column) for column in model.random.values()])
    fit = reml.fit(y, design, random, model.subject)
    own = np.einsum("ri,ij,rj", random, fit.between, random) / len(y)
    total = own + fit.noise
    if fit.noise < _LEAST_NOISE * total:
        raise NotEnoughDataError(
            "Each subject's values follow the terms exactly, which leaves no noise to test against. If rows "
            "repeat a value, keep one of each."
        )
    shared = {
        "icc": own / total,
        "n": len(y),
        "subjects": subjects,
        "random": ", ".join(model.random),
    }
    rows = []
    for name, estimate, error in zip(model.terms, fit.estimates, fit.errors, strict=False):
        df = model.df[name]
        t, (low, high) = estimate / error, estimate + error * special.stdtrit(df, TAILS)
        row = {"term": name, "estimate": estimate, "ci_low": low, "ci_high": high, "se": error, "t": t}
        row |= {"df": df, "p": 2 * special.stdtr(df, -abs(t)), "effect_size": estimate / np.sqrt(total)}
        rows.append(row | shared | {ABOUT: model.terms[name]})
    return rows
