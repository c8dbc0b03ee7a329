"""The results on dyads, in tables, words and figures."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import pandas as pd
import xarray as xr

from hmstore.analyses.partners import plots
from hmstore.analyses.partners.pairing import MIN_OVERLAP, SynchronySettings, pair_name
from hmstore.analyses.result import Figure, Result
from hmstore.analyses.stats.means import format_p


@dataclass(kw_only=True, repr=False)
class Dyads(Result):
    """Synchrony is a mean of |Fisher z|. A positive lag or `lead` means that the first person leads."""

    title = "Synchrony between partners"

    #: The first and the second role of each value of the tables' column `pair`.
    pairs: dict[str, list[str]]
    #: Per session and pair: `synchrony`, `lag_zero`, `peak`, `peak_lag` (s), `leader`, `lead`, `pseudo`
    #: and `excess`.
    sessions: pd.DataFrame
    #: t-tests over groups: of `excess`, which is the test against pseudo-dyads; of the plain `difference`
    #: from them, which is usual but too kind where partners share a style; and of `lead`.
    tests: pd.DataFrame
    #: Each measure against each score and each column of the sessions.
    relations: pd.DataFrame
    #: The mean at each lag, in real dyads and in pseudo-dyads.
    lags: pd.DataFrame
    #: r on (session, window, lag), for the sessions with the highest, the median and the lowest synchrony,
    #: of the pair that has the most sessions.
    maps: xr.DataArray

    def findings(self) -> list[str]:
        return [sentence for pair in self.pairs for sentence in self._of(pair)._findings(*self.pairs[pair])]

    def _of(self, pair: str) -> Self:
        own = {name: getattr(self, name) for name in ("sessions", "tests", "relations")}
        return replace(self, **{name: table[table["pair"] == pair] for name, table in own.items()})

    def _findings(self, first: str, second: str) -> list[str]:
        values = self.sessions["synchrony"]
        spread = f"over {len(values)} sessions, from {values.min():.3f} to {values.max():.3f}"
        level = f"Synchrony of {first} and {second} averaged {values.mean():.3f} (mean |Fisher z|)"
        level += f" {spread}." if len(values) > 1 else " in the one session."
        return [level, self._against_chance(), self._leader(first, second), *self._relations()]

    def _against_chance(self) -> str:
        tests = self.tests.set_index("test")
        if "excess" not in tests.index:
            return "That was not tested against chance, which alone gives values above zero."
        excess, plain = tests.loc["excess"], tests.loc["difference"]
        than = f"pseudo-dyads: the excess was {_estimate(excess)}."
        if excess["p_holm"] < 0.05:
            return f"Partners moved together {'more' if excess['mean'] > 0 else 'less'} than {than}"
        caveat = (
            f" Their uncorrected difference is clear ({format_p(plain['p'])}), but a shared style of "
            "movement would give that even with no shared timing."
        )
        return f"Partners did not clearly differ from {than}" + (caveat if plain["p"] < 0.05 else "")

    def _leader(self, first: str, second: str) -> str:
        tests, counts = self.tests.set_index("test"), self.sessions["leader"].value_counts()
        peaks = f"At the peak, {first} led in {counts.get(first, 0)} and {second} in {counts.get(second, 0)}."
        if "lead" not in tests.index:
            return peaks
        test = tests.loc["lead"]
        who = (first if test["mean"] > 0 else second) if test["p_holm"] < 0.05 else "neither clearly"
        return f"{peaks} Over all lags {who} led: {first}'s lead was {_estimate(test)}."

    def _relations(self) -> list[str]:
        tested = self.relations[self.relations["measure"] == "synchrony"]
        clear = tested[tested["p_holm"] < 0.05].sort_values("p")
        if len(tested) and not len(clear):
            return [f"No score or condition went clearly with synchrony ({len(tested)} tested)."]
        return [
            f"Synchrony went with {row.variable} ({row.contrast}"
            + (f" {row.estimate:.2g}, 95% CI {row.ci_low:.2g} to {row.ci_high:.2g}" if row.df1 == 1 else "")
            + f"; Holm's {format_p(row.p_holm)})."
            for row in clear.head(5).itertuples()
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "Excess over pseudo-dyads (the test), their uncorrected difference, and who leads": self.tests,
            "Synchrony against scores and conditions": self.relations,
            "Synchrony in each session": self.sessions.dropna(axis=1, how="all"),
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def figures(self) -> list[Figure]:
        panels = [partial(plots.plot_lags, self.lags, spouses) for spouses in self.pairs.values()]
        caption = "Synchrony at each lag, averaged over sessions."
        if self.sessions["pseudo"].notna().any():
            panels.append(partial(plots.plot_pseudo_dyads, self.sessions))
            caption += " Beside it, each session against its pseudo-dyads; the line marks equality."
        ranks = "highest and lowest" if len(self.maps) == 2 else "highest, median and lowest"
        which = f", in the sessions with the {ranks} synchrony" if len(self.maps) > 1 else ""
        maps = [partial(plots.plot_synchrony, r, limit=float(abs(self.maps).max())) for r in self.maps]
        return [
            Figure(caption, list(panels)),
            Figure(
                f"Correlation of {pair_name(self.maps.attrs['spouses'])} by time and lag{which}. "
                "Grey is missing.",
                list(maps),
            ),
        ]


def _estimate(test: pd.Series) -> str:
    return (
        f"{test['mean']:.4f} (95% CI {test['ci_low']:.4f} to {test['ci_high']:.4f}; "
        f"t({test['df']:.0f}) = {test['t']:.2f}, {format_p(test['p_holm'])})"
    )


def methods(
    plans: list[SynchronySettings],
    partners: int,
    tests: pd.DataFrame,
    related: pd.DataFrame,
    *,
    matched: bool,
) -> str:
    """A paragraph on what was done, and on nothing that was skipped."""
    plan = plans[0]
    names = {"energy": "motion energy", "motion": "head speed", "pose": "angular head speed"}
    smoothed = f", after a centred moving mean of {plan.smooth:g} s," if plan.smooth else ""
    sentences = [
        f"The {names.get(plan.signal, plan.signal)} of {', of '.join(each.pair for each in plans)}"
        f"{smoothed} was "
        f"cross-correlated in windows of {plan.window:g} s every {plan.step:g} s, at lags of up to "
        f"{plan.max_lag:g} s either way, as in rMEA (Kleinbub and Ramseyer, 2020). Pairs of frames with a "
        f"missing value were dropped, and a correlation needed {MIN_OVERLAP:.0%} of its pairs. Synchrony is "
        "the mean absolute Fisher z over windows and lags; the peak is the highest such mean at one lag, "
        "and the sign of that lag names the leader."
    ]
    if "excess" in tests["test"].values:
        sentences.append(
            f"For pseudo-dyads, the first of a pair was set against the second of about "
            f"{partners} sessions of other groups{' in the same condition' if matched else ''}, "
            "or as many as there were. "
            "From real and pseudo-dyads alike we subtracted their synchrony after a circular shift of one "
            "partner, which removes what a shared style of movement adds by chance. The remaining excess of "
            "real over pseudo-dyads was averaged within groups and compared with zero by a two-sided t-test."
        )
    if "lead" in tests["test"].values:
        sentences.append("The difference between positive and negative lags was t-tested over groups.")
    if tests["pair"].nunique() > 1:
        sentences.append("Holm's correction ran over the pairs of roles.")
    if len(related):
        sentences.append(
            "Synchrony and its excess were regressed on each score and condition, with a random intercept "
            "and cluster-robust errors for groups, and Holm's correction within each measure."
        )
    return " ".join(sentences)
