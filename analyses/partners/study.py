"""The analysis of dyads: how much partners move together, who leads, and whether it is more than chance."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, parallel
from hmstore.analyses import grouping
from hmstore.analyses.confounds import superseded_notes, version_notes
from hmstore.analyses.coverage import MIN_COVERAGE, usable
from hmstore.analyses.partners import pairing, relations
from hmstore.analyses.partners.pairing import Measured, SynchronySettings
from hmstore.analyses.partners.result import Dyads, methods
from hmstore.analyses.stats.means import holm, t_test
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.phrases import counted, joined
from hmstore.schema import Array
from hmstore.store import Store

#: With fewer groups, a t-test over them rests wholly on their being normal.
MIN_GROUPS = 4
#: A note names so many sessions.
_NAMED = 20
_SUMMARIES = ["synchrony", "lag_zero", "peak", "peak_lag", "leader", "lead"]
_COLUMNS = ["group", "windows", *_SUMMARIES, "pseudo", "excess"]


def dyads(
    store: Store,
    *,
    signal: str | None = None,
    spouses: Sequence[str] | None = None,
    window: float = 30,
    step: float = 10,
    max_lag: float = 5,
    smooth: float = 0,
    partners: int = 8,
    condition: str | None = None,
    group: str = "group",
    min_coverage: float = MIN_COVERAGE,
) -> Dyads:
    """Synchrony in each session, its test against pseudo-dyads, and its relation to scores and conditions.

    Each pair of roles that shares a session is analysed, or each pair of the roles named as `spouses`.
    `signal` is by default `energy`, `motion` or `pose`, whichever most people have; the last two enter as
    speed. `smooth` is the length of a moving mean. Times are in seconds. Each session is set against about
    `partners` pseudo-dyads, which share its value of the column `condition` (by default, the one so named).
    """
    if not (0 <= smooth <= window and partners >= 1):
        raise InputError("Give `smooth` in seconds, from 0 to the window's length, and 1 or more `partners`.")
    signal = signal or _default_signal(store)
    if not {"spouse", "frame"} <= set(store[signal].dims):
        raise InputError(f"`{signal}` is not a per-frame signal of each person. Choose one such as `motion`.")
    casts, notes = _casts(store, spouses)
    enough, short = usable(store, signal, min_coverage=min_coverage)
    notes += short
    groups = _groups(store, group, notes)
    studies, failures = [], []
    for pair, shared in casts.items():
        settings, remarks = SynchronySettings(signal, list(pair), window, step, max_lag, smooth), list[str]()
        try:
            own = _complete(store, enough.sel(session=shared, spouse=list(pair)), signal, remarks)
            own = _long_enough(own, window + max_lag, remarks)
            studies.append(_study(own, settings, groups[own.sessions], condition, partners, remarks))
        except NotEnoughDataError as error:
            failures.append(error)
            remarks.append(f"This pair was not analysed. {error}")
        notes += [f"{settings.pair}: {remark}" for remark in remarks] if len(casts) > 1 else remarks
    if not studies:
        raise failures[0]
    sessions, tests, lags = (
        pd.concat([getattr(study, name) for study in studies], ignore_index=True)
        for name in ("sessions", "tests", "lags")
    )
    tests["p_holm"] = tests.groupby("test")["p"].transform(holm)
    store = store.select(session=list(sessions["session"].unique()))
    related, remarks = relations.relate(store, sessions, group)
    largest = max(studies, key=lambda study: len(study.sessions))
    matched = any(study.matched for study in studies)
    return Dyads(
        pairs={study.settings.pair: study.settings.spouses for study in studies},
        sessions=sessions,
        tests=tests,
        relations=related,
        lags=lags,
        maps=_maps(store, largest.settings, largest.sessions),
        methods=methods([study.settings for study in studies], partners, tests, related, matched=matched),
        notes=notes + remarks + version_notes(store) + superseded_notes(store, [signal]),
    )


@dataclass(frozen=True)
class _PairStudy:
    """One pair's rows of the result. `matched` says whether its pseudo-dyads kept to their condition."""

    settings: SynchronySettings
    sessions: pd.DataFrame
    tests: pd.DataFrame
    lags: pd.DataFrame
    matched: bool


def _study(
    store: Store,
    settings: SynchronySettings,
    groups: pd.Series,
    condition: str | None,
    partners: int,
    notes: list[str],
) -> _PairStudy:
    strata = _strata(store, groups, condition)
    sets = pairing.sets(groups, strata, partners)
    tasks = [(store.select(session=list(members)), members) for members in sets]
    measured = list(itertools.chain(*parallel.run(settings.measure, tasks, progress="Synchrony")))
    real, pseudo = pd.DataFrame(one.real for one in measured), pd.DataFrame(one.pseudo for one in measured)
    lag = (np.arange(real.shape[1]) - real.shape[1] // 2) / store.fps
    sessions = _sessions(measured, groups, settings.spouses, lag, notes)
    tests = _tests(sessions, notes)
    lags = pd.DataFrame({"lag": lag, "real": real.mean(), "pseudo": pseudo.mean()})
    for table in (sessions, tests, lags):
        table.insert(1, "pair", settings.pair)
    return _PairStudy(settings, sessions, tests, lags, strata.nunique() > 1)


def _default_signal(store: Store) -> str:
    names = [name for name in ("energy", "motion", "pose") if name in store]
    if not names:
        raise NotEnoughDataError(
            "The store has no energy, motion or pose. Name a per-frame variable as `signal`."
        )
    return max(names, key=lambda name: int((store.coverage(name) > 0).sum()))


def _casts(store: Store, spouses: Sequence[str] | None) -> tuple[dict[tuple[str, str], list[str]], list[str]]:
    """The sessions that each pair of roles shares, and notes on the people and sessions that are in none."""
    roles, notes = list(store.spouses if spouses is None else spouses), list[str]()
    if spouses is not None and not 2 <= len(roles) == len(set(roles) & set(store.spouses)):
        raise InputError(f"`spouses` must name two or more of {store.spouses}.")
    people = store.people().index
    cast = pd.Series(True, people).unstack(fill_value=False)
    cast = cast.reindex(index=store.sessions, columns=store.spouses, fill_value=False)
    shared = {
        pair: list(cast.index[cast[list(pair)].all(axis=1)]) for pair in itertools.combinations(roles, 2)
    }
    shared = {pair: sessions for pair, sessions in shared.items() if sessions}
    if not shared:
        raise NotEnoughDataError(f"No session has two people among {joined(roles)}.")
    if others := [role for role in store.spouses if role not in roles and cast[role].any()]:
        notes.append(f"Only {joined(roles)} were analysed, as `spouses` asks, and not {joined(others)}.")
    _left_out(cast.index[cast[roles].sum(axis=1) < 2], f"have no two of {joined(roles)}", notes)
    return shared, notes


def _complete(store: Store, enough: xr.DataArray, signal: str, notes: list[str]) -> Store:
    """The sessions in which both of a pair have `enough` of the signal."""
    both = enough.all("spouse").to_series()
    if not both.any():
        raise NotEnoughDataError(f"No session has two people with enough frames of `{signal}`.")
    _left_out(both.index[~both], f"lack `{signal}` of {joined(enough['spouse'].values, 'or')}", notes)
    return store.select(session=list(both.index[both]))


def _long_enough(store: Store, seconds: float, notes: list[str]) -> Store:
    frames = store.table()["n_frames"]
    short = frames.index[frames < seconds * store.fps - 1]
    if len(short) == len(frames):
        raise NotEnoughDataError(
            f"Synchrony needs {seconds:g} s for a window and its lags, and the longest session of two "
            f"has {frames.max() / store.fps:.0f} s. Give a shorter `window` and `max_lag`."
        )
    _left_out(short, f"are shorter than {seconds:g} s", notes)
    return store.select(session=list(frames.index.difference(short)))


def _groups(store: Store, group: str, notes: list[str]) -> pd.Series:
    """Where groups are unknown, all sessions count as one, which leaves nothing to test."""
    try:
        return grouping.groups(store, group)
    except NotEnoughDataError as error:
        notes.append(f"Pseudo-dyads and all tests were skipped. {error}")
        return pd.Series("", index=store.table().index, name="group")


def _strata(store: Store, groups: pd.Series, condition: str | None) -> pd.Series:
    """Strangers come from the same condition, and so did the same task, if another group has it."""
    table = store.table()
    if condition and condition not in table:
        raise InputError(f"The sessions have no `{condition}`, only {', '.join(table)}.")
    conditions = table.get(condition or "condition", pd.Series("", table.index)).astype("string").fillna("")
    return conditions.where(groups.groupby(conditions).transform("nunique") > 1, "")


def _sessions(
    measured: list[Measured], groups: pd.Series, pair: list[str], lag: Array, notes: list[str]
) -> pd.DataFrame:
    table = pd.DataFrame([each.row for each in measured]).set_index("session")
    table["peak_lag"] = [lag[np.nan_to_num(each.real, nan=-1).argmax()] for each in measured]
    table["leader"] = np.select([table["peak_lag"] > 0, table["peak_lag"] < 0], pair, "")
    table["lead"] = table["first_leads"] - table["second_leads"]
    table = table.assign(group=groups, synchrony=table["overall"]).loc[groups.index]
    _left_out(
        table.index[table["windows"] == 0], "have no window in which both people are seen to move", notes
    )
    if not table["windows"].any():
        raise NotEnoughDataError(
            "No session has a window in which both people are seen, and move differently."
        )
    return table[table["windows"] > 0].reindex(columns=_COLUMNS).rename_axis("session").reset_index()


def _tests(sessions: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each test takes one mean from each group."""
    differences = sessions.assign(difference=sessions["synchrony"] - sessions["pseudo"])
    means = differences.groupby("group")[["excess", "difference", "lead"]].mean()
    rows = [{"test": name} | t_test(values) for name, values in means.items() if values.count() >= MIN_GROUPS]
    count = means["excess"].count()
    if count < MIN_GROUPS and sessions["group"].any():
        notes.append(
            f"The test against pseudo-dyads needs {MIN_GROUPS} groups that can be paired, and has {count}."
        )
    elif count:
        _left_out(sessions["session"][sessions["excess"].isna()], "have no pseudo-dyad, from its test", notes)
    kinds = {"test": str} | {name: type(value) for name, value in t_test([0, 1]).items()}
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds).rename(columns={"n": "groups"})


def _maps(store: Store, settings: SynchronySettings, sessions: pd.DataFrame) -> xr.DataArray:
    ranked = sessions.sort_values("synchrony", ascending=False)["session"]
    shown = list(dict.fromkeys(ranked.iloc[[0, len(ranked) // 2, -1]]))
    return ops.synchrony(settings.series(store.select(session=shown)), **settings.options).sel(session=shown)


def _left_out(sessions: Sequence[str], why: str, notes: list[str]) -> None:
    if len(sessions):
        names = ", ".join(list(sessions)[:_NAMED]) + (", ..." if len(sessions) > _NAMED else "")
        notes.append(f"Left out {counted(len(sessions), 'session')} (they {why}): {names}.")
