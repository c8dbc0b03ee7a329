"""Whether missing data go with a condition or an outcome, and so could pass for an effect."""

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import phrases, privacy, schema
from hmstore.analyses import cohort
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.stats.clustered import association
from hmstore.analyses.stats.means import holm
from hmstore.store import Store

#: A column of text with more values than this is taken for names or remarks.
MAX_CATEGORIES = 12
#: A smaller share of missing frames tells only of a session's length, since its first frame has no motion.
NEGLIGIBLE = 0.01
#: `pose` is tested too if someone has it in this much smaller a share of their frames.
POSE_LOST = 0.05

_COLUMNS = ["variable", "spouse", "signal", "contrast", "n", "groups", "left_out", "estimate", "ci_low"]
_COLUMNS += ["ci_high", "effect_size", "F", "df1", "df2", "p"]
_LEVELS = ["variable", "level", "signal", "n", "groups", "missing"]


def missing_data_tests(
    store: Store, people: pd.DataFrame, by_event: pd.DataFrame, group: str
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Test the percentage of missing frames, for each role, against each condition, score and event label.

    Gives the tests, the smallest p first, the mean at each level, and notes on what could not be tested.
    """
    samples = _samples(store, people, by_event, group)
    nothing = pd.DataFrame(columns=[*_COLUMNS, "p_holm"])
    if not any(sample["missing"].max() >= 100 * NEGLIGIBLE for sample in samples):
        reason = f"nobody misses {NEGLIGIBLE:.0%} of their frames"
        if not samples and people["coverage"].min() <= 1 - NEGLIGIBLE:
            reason = "no condition, score or event varies in the store"
        return nothing, _by_level(samples), [f"Missing data were not tested: {reason}."]
    try:
        related = cohort.groups(store, group)
    except CannotRunError as error:
        note = f"Missing data were not tested against conditions and outcomes. {error.reason}"
        return nothing, _by_level(samples), [note]
    samples = [sample.assign(group=sample["session"].map(related)) for sample in samples]
    tests = pd.concat([_test(sample) for sample in samples], ignore_index=True)
    tests["p_holm"] = holm(tests["p"])
    made, levels = tests.dropna(subset="p").sort_values("p", kind="stable"), _by_level(samples)
    return made.reset_index(drop=True), levels, _untested(tests, levels)


def _samples(store: Store, people: pd.DataFrame, by_event: pd.DataFrame, group: str) -> list[pd.DataFrame]:
    """For each variable that varies: variable, signal, session, spouse, x and the percentage `missing`."""
    people = people.set_index(list(schema.PERSON))
    main = " or ".join(people["signal"].unique())
    coverages = {main: people["coverage"]}
    if "pose" in store and (people["coverage"] - people["pose_coverage"]).max() >= POSE_LOST:
        coverages["pose"] = people["pose_coverage"].where(people["signal"] != "energy")
    samples = [
        pd.DataFrame({"coverage": coverage, "x": x, "variable": name, "signal": signal}).reset_index()
        for name, x in _variables(store, group)
        for signal, coverage in coverages.items()
    ]
    labelled = by_event[~by_event["event"].isin(list(privacy.private_texts(store.events["label"])))]
    samples.append(labelled.rename(columns={"event": "x"}).assign(variable="event", signal=main))
    known = [sample.dropna(subset=["coverage", "x"]) for sample in samples]
    return [one.assign(missing=100 * (1 - one["coverage"])) for one in known if _varies(one["x"])]


def _variables(store: Store, group: str) -> list[tuple[str, pd.Series]]:
    """The catalog's columns, the mean scores and the mean rating, each by (session, spouse)."""
    found = [*cohort.columns(store, group).items(), *cohort.scores(store).items()]
    if "ratings" in store:
        means = np.concatenate(store.map(_mean_rating, "ratings"))
        everyone = pd.MultiIndex.from_product([store.sessions, store.spouses], names=schema.PERSON)
        found.append(("mean rating", pd.Series(means, everyone).reindex(store.people().index)))
    return found


def _mean_rating(ratings: xr.DataArray) -> schema.Array:
    values = ratings.values[0].reshape(ratings.sizes["spouse"], -1)
    counts = np.isfinite(values).sum(axis=1)
    return np.asarray(np.nansum(values, axis=1, dtype=float) / np.where(counts, counts, np.nan))


def _varies(values: pd.Series) -> bool:
    count = values.nunique()
    return bool(count > 1 and (pd.api.types.is_numeric_dtype(values) or count <= MAX_CATEGORIES))


def _test(sample: pd.DataFrame) -> pd.DataFrame:
    ordered = sample.sort_values(list(schema.PERSON))[["spouse", "group", "x", "missing"]]
    tests = association(ordered, "missing", variable="x", by="spouse")
    return tests.assign(variable=sample["variable"].iloc[0], signal=sample["signal"].iloc[0])[_COLUMNS]


def _by_level(samples: list[pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for sample in samples:
        if sample["x"].nunique() == 2 or not pd.api.types.is_numeric_dtype(sample["x"]):
            for (variable, level, signal), own in sample.groupby(["variable", "x", "signal"]):
                groups = own["group"].nunique() if "group" in own else np.nan
                rows.append([variable, level, signal, len(own), groups, own["missing"].mean()])
    return pd.DataFrame(rows, columns=_LEVELS)


def _untested(tests: pd.DataFrame, levels: pd.DataFrame) -> list[str]:
    """A test across groups cannot take a level that one group alone has, however badly that was tracked."""
    made = set(tests["variable"][tests["p"].notna()])
    notes = []
    if untested := ", ".join(f"`{name}`" for name in sorted(set(tests["variable"]) - made)):
        reason = "the groups are too few, or everyone misses the same share"
        notes.append(f"Missing data could not be tested against {untested}: {reason}.")
    for variable, own in levels.groupby("variable", sort=False):
        own = own[own["signal"] == own.loc[own["missing"].idxmax(), "signal"]]
        alone, others = own[own["groups"] == 1], own[own["groups"] > 1]
        if len(alone) and len(others):
            named = phrases.joined(f'"{row.level}" ({row.missing:.0f}%)' for row in alone.itertuples())
            notes.append(
                f"The test of missing data against `{variable}` leaves out the values that one group alone "
                f"has. Their frames without `{own['signal'].iloc[0]}`: {named}, against "
                f"{np.average(others['missing'], weights=others['n']):.0f}% at the other values."
            )
    return notes
