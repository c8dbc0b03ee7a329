"""One tidy table of all that is measured of each person, for models of the user's own."""

import inspect
import warnings
from typing import Any

import pandas as pd

from hmstore import ops, schema
from hmstore.analyses import cohort as cohorts
from hmstore.analyses.cohort import MIN_COVERAGE, Cohort
from hmstore.analyses.counting import MEASURES, Counts
from hmstore.analyses.registry import named, run_one
from hmstore.analyses.screening import signals
from hmstore.arguments import public
from hmstore.errors import ArgumentError, InputError, NotEnoughDataError, StaleError
from hmstore.phrases import suggestion
from hmstore.store import Store

#: The columns of `dyads`' sessions that are taken, and their names here.
_SYNCHRONY = {"synchrony": "synchrony", "excess": "synchrony_excess", "lead": "synchrony_lead"}


@public
def measures(
    store: Store,
    *,
    group: str = "group",
    min_coverage: float = MIN_COVERAGE,
    workers: int | None = None,
    **synchrony: Any,
) -> pd.DataFrame:
    """A row per person and session: the catalog's columns, scores, coverage, dynamics, synchrony, gestures.

    A measure is missing where the person has its signal in under `min_coverage` of the frames. Further
    options, such as `window`, go to `dyads`, after those that catalog.toml gives it.
    """
    known = inspect.signature(named("dyads").function).parameters
    if unknown := [name for name in synchrony if name not in known]:
        raise ArgumentError(
            f'measures() and dyads() have no option "{unknown[0]}".{suggestion(unknown[0], known)}'
        )
    main = Cohort.of(store, group=group, min_coverage=min_coverage)
    store = main.store
    each = [Cohort.of(store, signal, min_coverage=min_coverage) for signal in signals(store)]
    parts = [
        _described(main),
        main.scores(),
        main.everyone["coverage"],
        *(cohort.everyone["coverage"].rename(f"{cohort.signal}_coverage") for cohort in each),
        *(_dynamics(cohort) for cohort in each if len(cohort.people)),
        _synchrony(main, synchrony),
        *(_detected(main, name) for name in store.detected),
        _users_own(main),
        main.recording(),
    ]
    table = pd.concat([part.reindex(main.everyone.index) for part in parts], axis=1)
    return table.set_axis(_distinct(list(table)), axis=1).reset_index()


def _described(cohort: Cohort) -> pd.DataFrame:
    people = cohort.store.people()
    known = people[[name for name in dict.fromkeys([cohort.group, "group", "source"]) if name in people]]
    return known.mask(known.isin([""])).join(cohorts.all_columns(cohort.store, cohort.group))


def _dynamics(cohort: Cohort) -> pd.DataFrame:
    """Columns such as `rms_pitch_velocity`, and the mean of a signal that is an amount, as energy is."""
    store, signal = cohort.store, cohort.signal
    rms = store.compute(ops.rms, signal).where(cohort.mask)
    if schema.kind_of(store[signal]) is schema.Kind.STEP:
        # Steps are summed within a segment, so their displacement would fall as tracking gets worse.
        rms = rms.drop_sel(derivative="displacement")
    if rms.dims[2:] == ("derivative",):
        rms = rms.expand_dims(part=[signal], axis=2)
    table = rms.to_series().unstack(list(rms.dims[2:]), sort=False)
    table.columns = ["_".join(map(str, ["rms", *labels])) for labels in table.columns]
    if signal == schema.ENERGY.name:
        totals = store.compute(ops.totals, signal).where(cohort.mask).to_series().unstack("total")
        table[f"mean_{signal}"] = totals["sum"] / totals["count"]
    return table


def _synchrony(cohort: Cohort, options: dict[str, Any]) -> pd.DataFrame:
    """Each person's mean over their partners and, where there are several pairs of roles, each partner's."""
    index = cohort.everyone.index
    if not index.get_level_values("session").has_duplicates:
        return pd.DataFrame(index=index)
    try:
        found: Any = run_one(cohort.store, "dyads", cohort.group, min_coverage=cohort.min_coverage, **options)
    except NotEnoughDataError as error:
        warnings.warn(f"The columns of synchrony are empty. {error}", stacklevel=4)
        return pd.DataFrame(index=index, columns=list(_SYNCHRONY.values()), dtype=float)
    sides = []
    for pair, rows in found.sessions.groupby("pair"):
        first, second = found.pairs[pair]
        sides.append(rows.assign(spouse=first, partner=second))
        sides.append(rows.assign(spouse=second, partner=first, lead=-rows["lead"]))
    long = pd.concat(sides).set_index([*schema.PERSON, "partner"])[list(_SYNCHRONY)]
    long = long.rename(columns=_SYNCHRONY).astype(float)
    table = long.groupby(list(schema.PERSON)).mean()
    if len(found.pairs) > 1:
        wide = long.unstack("partner")
        table = table.join(wide.set_axis([f"{name}_with_{partner}" for name, partner in wide], axis=1))
    return table


def _detected(cohort: Cohort, name: str) -> pd.DataFrame:
    """Columns such as `gestures_nod_per_minute` and `blinks_count`, and the gestures' median sizes."""
    try:
        counts = Counts.of(cohort.store, name, measured=True, min_coverage=cohort.min_coverage)
    except StaleError as error:
        warnings.warn(f"`{name}` is left out of the measures. {error}", stacklevel=5)
        return pd.DataFrame(index=cohort.everyone.index)
    keys, labels = [*schema.PERSON, "label"], cohort.store.detected[name]
    table = counts.rates.set_index(keys).rename(columns={"events": "count"})
    if labels != ["blink"]:
        table = table.join(counts.events.groupby(keys)[MEASURES].median())
    columns = {f"{name}_minutes": table.pop("minutes").groupby(list(schema.PERSON)).max()}
    for label in labels:
        own = table[table.index.get_level_values("label") == label].droplevel("label")
        stem = name if labels == ["blink"] else f"{name}_{label}"
        columns |= {f"{stem}_{measure}": values for measure, values in own.items()}
    return pd.DataFrame(columns, cohort.everyone.index)


def _users_own(cohort: Cohort) -> pd.DataFrame:
    """The derived variables that have one number for each person."""
    store, columns = cohort.store, {}
    for name in store.provenance()["variable"]:
        try:
            values = store[name]
        except (InputError, StaleError) as error:
            if name not in (*schema.VARIABLES, *store.detected):
                warnings.warn(f"`{name}` is left out of the measures. {error}", stacklevel=4)
            continue
        if values.dims == schema.PERSON and values.dtype.kind in "fib":
            if signal := cohorts.source_signal(store, name):
                values = values.where(Cohort.of(store, signal, min_coverage=cohort.min_coverage).mask)
            columns[name] = values.to_series()
    return pd.DataFrame(columns, cohort.everyone.index)


def _distinct(names: list[str]) -> list[str]:
    """The catalog's columns come first and keep their names. A later namesake gets an underscore."""
    given = [*schema.PERSON]
    for name in names:
        while name in given:
            name += "_"
        given.append(name)
    return given[len(schema.PERSON) :]
