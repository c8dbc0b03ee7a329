"""The results on dyads, in tables, words and figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import pandas as pd
import xarray as xr

from hmstore.analyses import wording
from hmstore.analyses.partners import plots
from hmstore.analyses.partners.pairing import pair_name
from hmstore.analyses.result import Figure, Result
from hmstore.analyses.stats.clustered import RAW
from hmstore.phrases import counted, joined

#: Findings have sentences on so many pairs of roles, and on so many relations. The tables have them all.
_MOST_PAIRS, _MOST_RELATIONS = 3, 5
_UNIT = "Fisher z"
_MEASURES = {"excess": "synchrony beyond chance", "synchrony": "plain synchrony"}


@dataclass(kw_only=True, repr=False)
class Dyads(Result):
    """Synchrony is a mean of |Fisher z|. A positive lag or `lead` means that the first person leads."""

    title = "Synchrony between partners"
    terms: ClassVar[Mapping[str, str]] = {
        "Synchrony": "How closely two people's movement rises and falls together, within a few seconds of "
        "each other. It is above zero even by chance.",
        "Fisher z": "A correlation on a scale that can be averaged. Under 0.3 it is nearly the correlation.",
        "Pseudo-dyads": "People from different groups who never met, paired afterwards. Their synchrony is "
        "what chance and the task alone give.",
        "Excess": "Synchrony beyond chance: that of real partners less that of pseudo-dyads, allowing for "
        "partners who merely move in the same style.",
    }
    unvalidated = "The test of synchrony against chance has been calibrated on simulated people only."

    signal: str
    #: For each value of the tables' column `pair`: its first and second role, and how many people it has.
    pairs: dict[str, list[str]]
    head_counts: dict[str, str]
    #: Per session and pair: `synchrony`, `lag_zero`, `peak`, `peak_lag` (s), `leader`, `lead`, `pseudo`
    #: and `excess`.
    sessions: pd.DataFrame
    #: t-tests over groups: of `excess`, which is the test against pseudo-dyads; of the plain `difference`
    #: from them, which is usual but too kind where partners share a style; and of `lead`.
    tests: pd.DataFrame
    #: Each measure against each score and column; the pairs of a column's categories, with their means;
    #: and the recording against each of those outcomes.
    relations: pd.DataFrame
    contrasts: pd.DataFrame
    checks: pd.DataFrame
    #: The mean at each lag, in real dyads and in pseudo-dyads.
    lags: pd.DataFrame
    #: r on (session, window, lag), for the sessions with the highest, the median and the lowest synchrony,
    #: of the pair that has the most sessions.
    maps: xr.DataArray

    def findings(self) -> list[str]:
        first, *others = self._ranked()[:_MOST_PAIRS]
        found = [self._against_chance(first) + self._other_pairs(), *self._details(first)]
        for pair in others:
            found += [self._against_chance(pair), *self._details(pair)]
        return found + self._relations()

    def _ranked(self) -> list[str]:
        """The pairs, the clearest first."""
        tested = self.tests[self.tests["test"] == "excess"].dropna(subset="p").sort_values("p")["pair"]
        return list(dict.fromkeys([*tested, *self.pairs]))

    def _test(self, pair: str, name: str) -> dict[str, Any]:
        """Empty if it was not made. A single pair's p needs no correction."""
        rows = self.tests[(self.tests["pair"] == pair) & (self.tests["test"] == name)].dropna(subset="p")
        return next(iter(_corrected(rows, several=self.tests["pair"].nunique() > 1)), {})

    def _against_chance(self, pair: str) -> str:
        start = f"In {self.head_counts[pair]}, the {wording.signal_name(self.signal)} of {pair}"
        test = self._test(pair, "excess")
        if not test:
            mean = self.sessions["synchrony"][self.sessions["pair"] == pair].mean()
            return (
                f"{start} had a mean synchrony of {wording.number(mean)} {_UNIT}. That was not tested "
                "against chance, which alone gives values above zero."
            )
        size = f"The difference in synchrony was {wording.effect(test, 'mean', unit=_UNIT)}"
        strangers = "in step than that of people who never met"
        if _passes(test):
            return f"{start} was {'more' if test['mean'] > 0 else 'less'} {strangers}. {size}."
        return f"{start} was not clearly more {strangers}. {size}, which is {wording.NOT_SIGNIFICANT}."

    def _other_pairs(self) -> str:
        if len(self.pairs) == 1:
            return ""
        p = self.tests["p_holm"][self.tests["test"] == "excess"].dropna()
        if p.empty:
            return f" The tables have all {len(self.pairs)} pairs of roles."
        tested = f"{len(p)} of {len(self.pairs)}" if len(p) < len(self.pairs) else len(p)
        return f" Of the {tested} pairs of roles that were tested, {_significant(p)}."

    def _details(self, pair: str) -> list[str]:
        own, (first, second) = self.sessions[self.sessions["pair"] == pair], self.pairs[pair]
        values, leads = own["synchrony"], own["leader"].value_counts()
        mean, low, high = (wording.number(value, 3) for value in values.agg(["mean", "min", "max"]))
        level = f"Synchrony of {pair} averaged {mean} {_UNIT} over {counted(len(own), 'session')}"
        level += f", from {low} to {high}." if len(own) > 1 else "."
        excess, plain, lead = (self._test(pair, name) for name in ("excess", "difference", "lead"))
        if plain and excess and _passes(plain) and not _passes(excess):
            level += (
                f" Its plain difference from pseudo-dyads was {wording.effect(plain, 'mean')}, but a "
                "shared style of movement would give that even with no shared timing."
            )
        led = [
            f"{first} led in {counted(leads.get(first, 0), 'session')}",
            f"{second} in {leads.get(second, 0)}",
        ]
        if "" in leads:
            led.append(f"neither in {leads['']}")
        leader = f"At the peak, {joined(led)}."
        # Without synchrony there is nothing to lead.
        if lead and excess and _passes(excess):
            who = (first if lead["mean"] > 0 else second) if _passes(lead) else "neither clearly"
            size = wording.effect(lead, "mean", unit=_UNIT)
            leader += f" Over all lags {who} led: {first}'s lead was {size}."
        return [level, leader]

    def _relations(self) -> list[str]:
        """Those of the excess. Plain synchrony stands in only where there is none."""
        if self.relations.empty:
            return []
        measure = self.relations["measure"].iloc[0]
        rows = self.relations[self.relations["measure"] == measure]
        name, tried = _MEASURES[measure], counted(len(rows), "exploratory test")
        clear = rows["p_holm"] < wording.LEVEL
        # A relation that only the adjustment takes away is worth a sentence too.
        lost = (rows["adjusted_for"] != "") & (rows["p_raw"] * len(rows) < wording.LEVEL)
        shown = rows[clear | lost].sort_values("p").head(_MOST_RELATIONS)
        summary = f"Of {tried} of {name} against scores and columns, {_significant(rows['p_holm'])}."
        return [summary, *(self._relation(row, name) for row in _corrected(shown, several=len(rows) > 1))]

    def _relation(self, row: dict[str, Any], name: str) -> str:
        subject = wording.capitalised(name) + (f" of {row['pair']}" if len(self.pairs) > 1 else "")
        raw = {column: row[f"{column}_raw"] for column in RAW} | {"contrast": row["contrast"]}
        if pd.isna(row["p"]):
            text = f"{subject} could not be related to {row['variable']} apart from {row['adjusted_for']}."
        else:
            link = "went" if _passes(row) else "did not clearly go"
            held = f", adjusted for {row['adjusted_for']}" if row["adjusted_for"] else ""
            text = f"{subject} {link} with {row['variable']} in {row['n']} sessions{held}: {_size(row)}."
        before = f"Unadjusted: {_size(raw)}." if row["adjusted_for"] else ""
        return " ".join(filter(None, [text, before, row["note"]]))

    def tables(self) -> dict[str, pd.DataFrame]:
        relations = self.relations.drop(columns="note", errors="ignore")
        if len(relations) and (relations["adjusted_for"] == "").all():
            relations = relations.filter(regex="^(?!adjusted_for$|.*_raw$)")
        tables = {
            "Excess over pseudo-dyads (the test), their uncorrected difference, and who leads": self.tests,
            "Synchrony against scores and conditions": relations,
            "Synchrony in each condition, and their contrasts": self.contrasts,
            "The recording against scores and conditions": self.checks,
            "Synchrony in each session": self.sessions.dropna(axis=1, how="all"),
        }
        return {caption: table for caption, table in tables.items() if len(table)}

    def key_figure(self) -> Figure:
        pair = self._ranked()[0]
        caption = f"Synchrony of {pair} at each delay between them."
        if self._test(pair, "excess"):
            panel = partial(plots.plot_excess, self.sessions[self.sessions["pair"] == pair])
            return Figure(f"A dot for each group's {pair}, and the mean with its 95% interval.", [panel])
        return Figure(caption, [partial(plots.plot_lags, self.lags, self.pairs[pair])])

    def figures(self) -> list[Figure]:
        panels = [partial(plots.plot_lags, self.lags, spouses) for spouses in self.pairs.values()]
        caption = "Synchrony at each lag, averaged over sessions."
        if self.sessions["pseudo"].notna().any():
            panels.append(partial(plots.plot_pseudo_dyads, self.sessions))
            caption += " Then each session against its pseudo-dyads, who never met; the line marks equality."
        ranks = "highest and lowest" if len(self.maps) == 2 else "highest, median and lowest"
        which = f", in the sessions with the {ranks} synchrony" if len(self.maps) > 1 else ""
        maps = [partial(plots.plot_synchrony, r, limit=float(abs(self.maps).max())) for r in self.maps]
        pair = pair_name(self.maps.attrs["spouses"])
        return [
            Figure(caption, list(panels)),
            Figure(f"Correlation of {pair} by time and lag{which}. Grey is missing.", list(maps)),
        ]


def _corrected(rows: pd.DataFrame, *, several: bool) -> list[dict[str, Any]]:
    """The rows, with `p_holm` only if there was something to correct for."""
    return list((rows if several else rows.drop(columns="p_holm")).to_dict("records"))


def _significant(p: pd.Series) -> str:
    count = int((p < wording.LEVEL).sum())
    return f"{count or 'none'} {'were' if count > 1 else 'was'} significant"


def _passes(row: Mapping[str, Any]) -> bool:
    return bool(row.get("p_holm", row["p"]) < wording.LEVEL)


def _size(row: Mapping[str, Any]) -> str:
    if pd.isna(row["estimate"]):
        return f"{row['contrast']} {wording.uncertainty(row)}"
    if row["contrast"] == "slope":
        return wording.effect(row, unit=f"{_UNIT} per unit")
    return f"{row['contrast']} was {wording.effect(row, unit=_UNIT)}"
