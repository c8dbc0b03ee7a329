"""The analysis of dyads: how much partners move together, who leads, and whether it is more than chance."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import ops, parallel, schema
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort, left_out_of
from hmstore.analyses.partners import casts, pairing, relations
from hmstore.analyses.partners.methods import methods
from hmstore.analyses.partners.pairing import Measured, SynchronySettings
from hmstore.analyses.partners.result import Dyads
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.stats.means import holm, t_test
from hmstore.arguments import public
from hmstore.errors import InputError, UnknownNameError
from hmstore.schema import Array
from hmstore.store import Store

#: With fewer groups, a t-test over them rests wholly on their being normal.
MIN_GROUPS = 4
_SUMMARIES = ["synchrony", "lag_zero", "peak", "peak_lag", "leader", "lead"]
_COLUMNS = ["group", "windows", *_SUMMARIES, "pseudo", "excess"]


@public
def dyads(
    store: Store,
    *,
    signal: str | None = None,
    spouses: Sequence[str] | None = None,
    window: float = 30,
    step: float = 10,
    max_lag: float = 5,
    outliers: float | None = None,
    smooth: float = 0,
    partners: int = 8,
    condition: str | None = None,
    protocol: str = "default",
    group: str = "group",
    min_coverage: float = MIN_COVERAGE,
    workers: int | None = None,
) -> Dyads:
    """Synchrony in each session, its test against pseudo-dyads, and its relation to scores and conditions.

    Each pair of roles that shares a session is analysed, or each pair of the roles named as `spouses`.
    `signal` is by default the cohort's; `motion` and `pose` enter as speed. Values over `outliers` standard
    deviations are removed first: by default 10 for `energy`, and 0 keeps all. `smooth` is the length of a
    moving mean. Times are in seconds. Each session is set against about `partners` pseudo-dyads, which share
    its value of the column `condition` (by default, the one so named). `protocol="paper"` keeps Euler angles
    and is as rMEA: it pads the moving mean with zeros, and removes outliers only if asked, counting from 0.
    """
    ops.check_protocol(protocol)
    if not (0 <= smooth <= window and partners >= 1):
        raise InputError("Give `smooth` in seconds, from 0 to the window's length, and 1 or more `partners`.")
    if signal and not {"spouse", "frame"} <= set(store[signal].dims):
        raise InputError(f"`{signal}` is not a per-frame signal of each person. Choose one such as `motion`.")
    roles = casts.chosen_roles(store, spouses)
    cohort = Cohort.of(store, signal, group=group, min_coverage=min_coverage)
    cohorts = casts.pair_cohorts(cohort, roles)
    groups, ungrouped = _groups(cohort)
    if outliers is None:
        # A flash or a jolt of the camera gives everyone's energy a peak, which would read as synchrony.
        has_peaks = cohort.signal == schema.ENERGY.name and protocol == "default"
        outliers = ops.OUTLIER_LIMIT if has_peaks else 0
    options = (window, step, max_lag, smooth, protocol, outliers)
    studies = [
        _PairStudy(own, SynchronySettings(cohort.signal, list(pair), *options))
        for pair, own in cohorts.items()
    ]
    for study in studies:
        study.run(groups, condition, partners)
    return _result(cohort, studies, partners, ungrouped + casts.role_notes(cohort, roles, list(cohorts)))


@dataclass
class _PairStudy:
    """One pair's rows of the result, or the `failure` that says why it has none."""

    cohort: Cohort
    settings: SynchronySettings
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: Whether its pseudo-dyads kept to their condition.
    matched: bool = False
    notes: list[str] = field(default_factory=list)
    failure: CannotRunError | None = None

    def run(self, groups: pd.Series, condition: str | None, partners: int) -> None:
        try:
            self._measure(groups, condition, partners)
        except CannotRunError as error:
            self.failure = error
            self.notes.append(f"This pair was not analysed. {error.reason}")

    def head_count(self) -> str:
        """Of those in the test against chance or, if there is none, of all who were measured."""
        sessions, people = self.tables["sessions"], self.cohort.people
        if "excess" in self.tables["tests"]["test"].values:
            people = people[people.isin(sessions["session"][sessions["excess"].notna()], level="session")]
        return self.cohort.head_count(people)

    def _measure(self, groups: pd.Series, condition: str | None, partners: int) -> None:
        casts.require_both(self.cohort)
        complete, span = self.cohort, self.settings.window + self.settings.max_lag
        self.cohort = casts.long_enough(complete, span)
        if not self.cohort.sessions:
            raise casts.too_short(complete, span)
        store, groups = self.cohort.store.select(session=self.cohort.sessions), groups[self.cohort.sessions]
        strata = _strata(store, groups, condition)
        tasks = [(store.select(session=list(own)), own) for own in pairing.sets(groups, strata, partners)]
        measured = list(itertools.chain(*parallel.run(self.settings.measure, tasks, progress="Synchrony")))
        real = pd.DataFrame(one.real for one in measured)
        pseudo = pd.DataFrame(one.pseudo for one in measured)
        lag = (np.arange(real.shape[1]) - real.shape[1] // 2) / store.fps
        sessions = _sessions(measured, groups, self.settings.spouses, lag)
        still = groups.index.difference(sessions["session"])
        self.cohort = self.cohort.without(still, "no window in which both are seen to move")
        if sessions.empty:
            whole = " A frame needs all of pitch, yaw and roll." if self.settings.signal == "pose" else ""
            raise CannotRunError(
                f"No session has a window in which both people are seen, and move differently.{whole}"
            )
        lags = pd.DataFrame({"lag": lag, "real": real.mean(), "pseudo": pseudo.mean(), "n": real.count()})
        self.tables = {"sessions": sessions, "tests": _tests(sessions, self.notes), "lags": lags}
        for table in self.tables.values():
            table.insert(1, "pair", self.settings.pair)
        self.matched = strata.nunique() > 1


def _result(cohort: Cohort, studies: list[_PairStudy], partners: int, cautions: list[str]) -> Dyads:
    done, several = [study for study in studies if study.tables], len(studies) > 1
    if not done:
        raise next(study.failure for study in studies if study.failure)
    sessions, tests, lags = (
        pd.concat([study.tables[name] for study in done], ignore_index=True)
        for name in ("sessions", "tests", "lags")
    )
    tests["p_holm"] = tests.groupby("test")["p"].transform(holm)
    cohorts = {study.settings.pair: study.cohort for study in done}
    related = relations.relate(cohorts, sessions)
    shared = cohort.cautions()
    notes = _by_pair({study.settings.pair: study.cohort.notes() for study in studies})
    notes = [note for note in notes if note not in shared]
    cautions += _by_pair({study.settings.pair: study.notes for study in studies})
    largest = max(done, key=lambda study: len(study.cohort.sessions))
    plans, matched = [study.settings for study in done], any(study.matched for study in done)
    return Dyads(
        pairs={plan.pair: plan.spouses for plan in plans},
        signal=cohort.signal,
        head_counts={study.settings.pair: study.head_count() for study in done},
        sessions=sessions,
        tests=tests,
        relations=related.table,
        contrasts=related.contrasts,
        checks=related.checked(),
        lags=lags,
        maps=_maps(cohort.store, largest.settings, largest.tables["sessions"]),
        methods=methods(cohort, plans, partners, tests, related, matched=matched),
        notes=cautions + notes + related.notes + shared,
        cautions=cautions + shared,
        left_out=left_out_of({study.settings.pair if several else "": study.cohort for study in studies}),
    )


def _by_pair(notes: dict[str, list[str]]) -> list[str]:
    """Each note after the name of its pair, or once and with no name if every pair has it."""
    common = set.intersection(*map(set, notes.values()))
    named = [note if note in common else f"{pair}: {note}" for pair, own in notes.items() for note in own]
    return list(dict.fromkeys(named))


def _groups(cohort: Cohort) -> tuple[pd.Series, list[str]]:
    """Where groups are unknown, all sessions count as one, which leaves nothing to test. A note says so."""
    try:
        return cohort.groups(), []
    except CannotRunError as error:
        alike = pd.Series("", cohort.store.table().index, name="group")
        return alike, [f"Pseudo-dyads and all tests were skipped. {error.reason}"]


def _strata(store: Store, groups: pd.Series, condition: str | None) -> pd.Series:
    """Strangers come from the same condition, and so did the same task, if another group has it."""
    table = store.table()
    if condition and condition not in table:
        raise UnknownNameError(f"The sessions have no `{condition}`, only {', '.join(table)}.")
    conditions = table.get(condition or "condition", pd.Series("", table.index)).astype("string").fillna("")
    return conditions.where(groups.groupby(conditions).transform("nunique") > 1, "")


def _sessions(measured: list[Measured], groups: pd.Series, pair: list[str], lag: Array) -> pd.DataFrame:
    """Those that have a window."""
    table = pd.DataFrame([each.row for each in measured]).set_index("session")
    table["peak_lag"] = [lag[np.nan_to_num(each.real, nan=-1).argmax()] for each in measured]
    table["leader"] = np.select([table["peak_lag"] > 0, table["peak_lag"] < 0], pair, "")
    table["lead"] = table["first_leads"] - table["second_leads"]
    table = table.assign(group=groups, synchrony=table["overall"]).loc[groups.index]
    return table[table["windows"] > 0].reindex(columns=_COLUMNS).rename_axis("session").reset_index()


def _tests(sessions: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each test takes one mean from each group."""
    differences = sessions.assign(difference=sessions["synchrony"] - sessions["pseudo"])
    means = differences.groupby("group")[["excess", "difference", "lead"]].mean()
    rows = [{"test": name} | t_test(values) for name, values in means.items() if values.count() >= MIN_GROUPS]
    unpaired = sessions["session"][sessions["excess"].isna()]
    if len(means) < MIN_GROUPS and sessions["group"].any():
        notes.append(
            f"The test against chance needs {MIN_GROUPS} groups, and the measured sessions have {len(means)}."
        )
    elif len(unpaired) and sessions["group"].any():
        notes.append(
            f"No pseudo-dyad could be measured for these, so they have no excess: {', '.join(unpaired)}."
        )
    kinds = {"test": str} | {name: type(value) for name, value in t_test([0, 1]).items()}
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds).rename(columns={"n": "groups"})


def _maps(store: Store, settings: SynchronySettings, sessions: pd.DataFrame) -> xr.DataArray:
    ranked = sessions.sort_values("synchrony", ascending=False)["session"]
    shown = list(dict.fromkeys(ranked.iloc[[0, len(ranked) // 2, -1]]))
    return ops.synchrony(settings.series(store.select(session=shown)), **settings.options).sel(session=shown)
