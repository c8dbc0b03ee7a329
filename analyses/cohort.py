"""Whom an analysis is about: one version of the store, one signal, who is in, and who is left out and why.

cohort = Cohort.of(store, signal, group=group, min_coverage=min_coverage)
cohort = cohort.without(too_short, "fewer than 3 whole windows")
values = cohort.store.compute(ops.rms, cohort.signal).where(cohort.mask)
checks = check_recording(cohort, cohort.scores()["Blame"].xs("wife", level="spouse", drop_level=False))
Result(left_out=cohort.left_out, notes=cohort.notes() + checks.notes, cautions=checks.notes, ...)
"""

import functools
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
import xarray as xr

from hmstore import phrases, privacy, schema
from hmstore.analyses import sources, wording
from hmstore.analyses.recording import recording_quality
from hmstore.analyses.screening.frames import frame_counts, signals
from hmstore.analyses.skipping import CannotRunError
from hmstore.errors import InputError, UnknownNameError
from hmstore.store import Store

#: A person enters an analysis when its signal is present in this share of the frames that are not excluded.
MIN_COVERAGE = 0.5
#: The order of preference for amplitudes, which angles give in a unit that does not depend on the picture.
ANGLES_FIRST = ("pose", "motion", "energy")
#: The reason of someone whose every frame is excluded.
EXCLUDED = "excluded in review"

_WITHOUT_EVENTS = "none of the selected events is theirs; `by` selects another's"

#: The words in the name of a column that may hold the groups.
_LIKE_A_GROUP = {"couple", "dyad", "family", "pair", "triad"}
_LEFT_OUT = [*schema.PERSON, "part", "reason", "coverage"]
#: A note names so many people. The table has them all.
_NAMED = 20


@dataclass(frozen=True, eq=False)
class Cohort:
    """The people of one analysis. A person is a (session, spouse) pair; make one with `Cohort.of`."""

    #: The store as it was when the cohort was made, with everyone in it. It is read-only.
    store: Store
    signal: str
    #: The column that names each session's couple or family; "session" declares sessions independent.
    group: str
    min_coverage: float
    #: Everyone who takes part, in the store's order: `coverage`, and the `reason` of those who are left out.
    everyone: pd.DataFrame

    @classmethod
    def of(
        cls,
        store: Store,
        signal: str | None = None,
        *,
        prefer: Sequence[str] = schema.MOVEMENT,
        group: str = "group",
        min_coverage: float = MIN_COVERAGE,
        seen: pd.Series | None = None,
    ) -> Self:
        """Those who have enough of `signal`, by default the one that `default_signal` takes from `prefer`.

        An analysis that has read the signal gives each person's number of frames with it as `seen`.
        """
        if not 0 <= min_coverage <= 1:
            raise InputError(f"min_coverage is a share of the frames, from 0 to 1, not {min_coverage}.")
        store = store.select()
        signal = signal or default_signal(store, prefer)
        counts = frame_counts(store)
        if seen is None:
            coverage = store.coverage(signal).to_series().reindex(counts.index)
        else:
            coverage = (seen.reindex(counts.index, fill_value=0) / counts["kept"].clip(lower=1)).clip(upper=1)
        reason = pd.Series("", counts.index, object)
        reason[coverage < min_coverage] = f"{_seen(signal)} in under {min_coverage:.0%} of the frames"
        reason[coverage == 0] = f"no {_seen(signal)}"
        excluded = (counts["kept"] == 0) & (counts["frames"] > 0)
        reason[excluded] = EXCLUDED
        if store.during:
            reason[counts["frames"] == 0] = _WITHOUT_EVENTS
        everyone = pd.DataFrame({"coverage": coverage.mask(excluded), "reason": reason})
        return cls(store, signal, group, min_coverage, everyone)

    @property
    def people(self) -> pd.MultiIndex:
        """Who is in."""
        return self.everyone.index[self.everyone["reason"] == ""]

    @property
    def sessions(self) -> list[str]:
        """The sessions in which someone is in."""
        return list(self.people.unique("session"))

    @property
    def mask(self) -> xr.DataArray:
        """Who is in, on the store's (session, spouse), for `values.where(cohort.mask)`."""
        labels = {"session": self.store.sessions, "spouse": self.store.spouses}
        inside = pd.MultiIndex.from_product(list(labels.values())).isin(self.people)
        return xr.DataArray(inside.reshape([len(own) for own in labels.values()]), labels, schema.PERSON)

    @property
    def left_out(self) -> pd.DataFrame:
        """A row for each person who is not in: session, spouse, part (blank: the whole), reason, coverage."""
        return self.everyone[self.everyone["reason"] != ""].reset_index().assign(part="")[_LEFT_OUT]

    def without(self, who: Iterable[Any], reason: str) -> Self:
        """Leave out these (session, spouse) pairs, or everyone in these sessions. A first reason stands.

        The reason is a phrase for a table's cell, such as "shorter than 35 s" or "no `condition`".
        """
        index, named = self.everyone.index, set(who)
        chosen = [person in named or person[0] in named for person in index]
        reasons = self.everyone["reason"]
        reasons = reasons.mask((reasons == "") & pd.Series(chosen, index, bool), reason)
        return replace(self, everyone=self.everyone.assign(reason=reasons))

    def groups(self) -> pd.Series:
        """Each session's group. Raises `CannotRunError`, with the fix, where some are not known."""
        return _kept(groups, self.store, self.group).copy()

    def known_groups(self) -> pd.Series | None:
        """`groups`, or None where some are not known."""
        try:
            return self.groups()
        except CannotRunError:
            return None

    def columns(self) -> pd.DataFrame:
        """Everyone's values of the `columns` that analyses take unasked."""
        return columns(self.store, self.group)

    def scores(self) -> pd.DataFrame:
        """Everyone's mean over raters, with a column per code; no columns if the store has no scores."""
        return scores(self.store)

    def outcome(self, name: str) -> pd.Series:
        """Everyone's value of a column, of a score's code, or of "spouse"."""
        return outcome(self.store, name)

    def recording(self) -> pd.DataFrame:
        """Everyone's `recording_quality`. The signal is read for it once per version of the store."""
        return _kept(recording_quality, self.store, self.signal).copy()

    def sources(self) -> pd.DataFrame:
        """Everyone's `recording_facts`: what measured them."""
        return _kept(sources.recording_facts, self.store).copy()

    def head_count(self, people: Iterable[tuple[str, str]] | None = None) -> str:
        """As in "24 people (12 groups, 40 sessions)", of those who are in or of these `people`."""
        return wording.head_count(self.people if people is None else people, self.known_groups())

    def notes(self) -> list[str]:
        """Who is left out, in a sentence for each reason, and then the `cautions`."""
        notes = []
        for reason, rows in self.left_out.groupby("reason", sort=False):
            names = [_named(row) for row in rows.itertuples()]
            notes.append(
                f"Left out {len(rows)} of {len(self.everyone)} person-sessions ({reason}): "
                f"{phrases.first_of(names, _NAMED)}."
            )
        return notes + self.cautions()

    def cautions(self) -> list[str]:
        """Whether the trackers' versions are mixed, and whether the signal is superseded."""
        return [*self.store.version_notes(), *_kept(sources.superseded_notes, self.store, (self.signal,))]

    def methods(self) -> str:
        """The rule of coverage, for a methods paragraph."""
        share = f"under {self.min_coverage:.0%}" if self.min_coverage else "none"
        return (
            f"People with {_seen(self.signal)} in {share} of the frames that were not excluded were left out."
        )


@functools.lru_cache(maxsize=32)
def _kept(read: Callable[..., Any], store: Store, *arguments: Any) -> Any:
    """A cohort's store never changes, and a report asks the same of it for every column."""
    return read(store, *arguments)


def default_signal(store: Store, prefer: Sequence[str] = schema.MOVEMENT) -> str:
    """The first of `prefer` that over half as many people have as have the commonest of them.

    A store with none of them goes by its first measured signal.
    """
    names = [name for name in prefer if name in store] or signals(store)
    if len(names) == 1:
        return names[0]
    counts = {name: int((store.coverage(name) > 0).sum()) for name in names}
    return next((name for name in names if 2 * counts[name] > max(counts.values())), names[0])


def source_signal(store: Store, name: str) -> str | None:
    """The measured per-frame signal that a stored variable is, or was derived from; None if there is none."""
    inputs = store.provenance().set_index("variable")["inputs"]
    while name in inputs:
        name = inputs[name][0]
    measured = name in store and name != "events" and store[name].dims[:3] == (*schema.PERSON, "frame")
    return name if measured else None


def groups(store: Store, group: str = "group") -> pd.Series:
    """Each session's group, from the column of that name; "session" declares sessions independent."""
    table = store.table()
    if group == "session":
        return table.index.to_series(name="group")
    if group not in table and group != "group":
        raise UnknownNameError(
            f"The sessions have no column `{group}` to group them by.{phrases.suggestion(group, table)} Name "
            'the one that holds each session\'s couple or family, or "session" if no two share a person.'
        )
    known = table.get(group, pd.Series("", table.index))
    unknown = table.index[known.isna() | known.isin([""])]
    if len(unknown) or group not in table:
        raise _without_groups(table, group, unknown)
    return known.astype(str).rename("group")


def _without_groups(table: pd.DataFrame, group: str, unknown: pd.Index) -> CannotRunError:
    fix = 'if no two sessions share a person, say so with group="session" (--group session)'
    if group in table:
        problem, other = f"{len(unknown)} sessions have no `{group}`, such as {unknown[0]}", None
    else:
        problem = f"The sessions have no `{group}`"
        other = next((name for name in table if _LIKE_A_GROUP & set(privacy.words(name))), None)
    if other:
        fix = f'if `{other}` does that, say so with group="{other}" (--group {shlex.quote(other)})'
    rows = [f"{session},family{n}" for n, session in enumerate(unknown[:2], start=1)]
    return CannotRunError(
        f"{problem}. Name each session's couple or family or, {fix}.",
        lines="\n".join([f"session,{group}", *rows]),
        file="sessions.csv",
        options=f"--group {shlex.quote(other or 'session')}",
    )


def columns(store: Store, group: str = "group") -> pd.DataFrame:
    """The catalog's columns without those of file paths or free text, whose values a report would print."""
    own = all_columns(store, group)
    return own.drop(columns=[name for name, values in own.items() if _is_private(name, values)])


def _is_private(name: str, values: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(values):
        return False
    # A session's remark is written once, however many people the session has.
    written = values.dropna().astype(str).droplevel("spouse").rename("text").reset_index().drop_duplicates()
    return bool(privacy.private_name(name) or privacy.private_texts(written["text"]))


def all_columns(store: Store, group: str = "group") -> pd.DataFrame:
    """Everyone's values of the catalog's own columns, without the group. Blanks are missing."""
    own = store.people()
    declared = [name for name in own if name == group or _is_declared(store, name)]
    own = own.drop(columns=declared)
    return own.mask(own.isin([""]))


def _is_declared(store: Store, name: str) -> bool:
    return name in schema.VARIABLES and schema.declared_as(name, store[name].attrs) is not None


def scores(store: Store) -> pd.DataFrame:
    index = store.people().index
    if "scores" not in store:
        return pd.DataFrame(index=index)
    rated = store["scores"].compute()
    means = rated.to_series().groupby([*schema.PERSON, "code"]).mean().unstack("code")
    return means.reindex(index=index, columns=rated.indexes["code"]).rename_axis(columns=None)


def outcome(store: Store, name: str) -> pd.Series:
    people = store.people()
    known = people.assign(spouse=people.index.get_level_values("spouse"))
    if name in known:
        return known[name].mask(known[name].isin([""]))
    rated = scores(store)
    # A catalog's codes are stored in lower case, however their headers were typed.
    codes = {str(code).casefold(): code for code in rated} | {code: code for code in rated}
    code = codes.get(name, codes.get(name.casefold()))
    if code is None:
        choices = [*known, *rated]
        raise UnknownNameError(
            f"There is no column `{name}`.{phrases.suggestion(name, choices)} "
            f"Choose from {', '.join(choices)}."
        )
    return rated[code]


def nobody() -> pd.DataFrame:
    """A table of those left out, with no rows."""
    return pd.DataFrame(columns=_LEFT_OUT)


def left_out_of(parts: Mapping[str, Cohort]) -> pd.DataFrame:
    """One table for an analysis whose parts, such as "RMS" and "motion types", have a cohort each."""
    tables = [cohort.left_out.assign(part=part) for part, cohort in parts.items()]
    return pd.concat([table for table in tables if len(table)] or [nobody()], ignore_index=True)


def _seen(signal: str) -> str:
    """What it means to have a signal in a frame. Nobody is left out for blinking too seldom."""
    return "eyes seen" if signal == schema.BLINKS.name else f"`{signal}`"


def _named(row: Any) -> str:
    short = row.reason.endswith("of the frames")
    return f"{row.session} {row.spouse}" + (f" ({wording.percent(row.coverage)})" if short else "")
