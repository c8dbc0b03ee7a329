"""Whether missing data go with a condition or an outcome, and so could pass for an effect."""

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.analyses.grouping import groups
from hmstore.analyses.stats.clustered import association
from hmstore.analyses.stats.means import holm
from hmstore.errors import NotEnoughDataError
from hmstore.store import Store

#: A column of text with more values than this is taken for names or remarks.
MAX_CATEGORIES = 12
#: A smaller share of missing frames tells only of a session's length, since its first frame has no motion.
NEGLIGIBLE = 0.01

_COLUMNS = ["variable", "spouse", "contrast", "n", "groups", "estimate", "ci_low", "ci_high", "effect_size"]
_COLUMNS += ["F", "df1", "df2", "p"]


def missing_data_tests(
    store: Store, people: pd.DataFrame, by_event: pd.DataFrame, group: str
) -> tuple[pd.DataFrame, list[str]]:
    """Test the percentage of missing frames, for each role, against each condition, score and event label.

    Gives the tests, the smallest p first, and notes on what could not be tested.
    """
    variables = _variables(store, group)
    coverage = people.set_index(list(schema.PERSON))["coverage"]
    samples = [(name, pd.DataFrame({"coverage": coverage, "x": x}).reset_index()) for name, x in variables]
    samples.append(("event", by_event.rename(columns={"event": "x"})))
    samples = [(name, sample) for name, sample in samples if _varies(sample["x"])]
    nothing = pd.DataFrame(columns=[*_COLUMNS, "p_holm"])
    if coverage.min() > 1 - NEGLIGIBLE:
        return nothing, [f"Missing data were not tested: nobody misses {NEGLIGIBLE:.0%} of their frames."]
    if not samples:
        return nothing, ["Missing data were not tested: no condition, score or event varies in the store."]
    try:
        related = groups(store, group)
    except NotEnoughDataError as error:
        return nothing, [f"Missing data were not tested against conditions and outcomes. {error}"]
    tests = pd.concat([_test(name, sample, related) for name, sample in samples], ignore_index=True)
    tests["p_holm"] = holm(tests["p"])
    made = tests.dropna(subset="p").sort_values("p", kind="stable", ignore_index=True)
    untested = ", ".join(f"`{name}`" for name in sorted(set(tests["variable"]) - set(made["variable"])))
    reason = "the groups are too few, or everyone misses the same share"
    return made, [f"Missing data could not be tested against {untested}: {reason}."] if untested else []


def _variables(store: Store, group: str) -> list[tuple[str, pd.Series]]:
    """The catalog's columns, the mean scores and the mean rating, each by (session, spouse)."""
    people = store.people()
    found = [(name, people[name]) for name in people if name not in {*schema.VARIABLES, group}]
    if "scores" in store:
        scores = store["scores"].compute().to_series().groupby([*schema.PERSON, "code"]).mean()
        found += list(scores.unstack("code").reindex(people.index).items())
    if "ratings" in store:
        means = np.concatenate(store.map(_mean_rating, "ratings"))
        everyone = pd.MultiIndex.from_product([store.sessions, store.spouses], names=schema.PERSON)
        found.append(("mean rating", pd.Series(means, everyone).reindex(people.index)))
    return found


def _mean_rating(ratings: xr.DataArray) -> schema.Array:
    values = ratings.values[0].reshape(ratings.sizes["spouse"], -1)
    counts = np.isfinite(values).sum(axis=1)
    return np.asarray(np.nansum(values, axis=1, dtype=float) / np.where(counts, counts, np.nan))


def _varies(values: pd.Series) -> bool:
    count = values[~values.isin([""])].nunique()
    return bool(count > 1 and (pd.api.types.is_numeric_dtype(values) or count <= MAX_CATEGORIES))


def _test(name: str, sample: pd.DataFrame, related: pd.Series) -> pd.DataFrame:
    sample = sample.assign(missing=100 * (1 - sample["coverage"]), group=sample["session"].map(related))
    tests = association(sample.sort_values(list(schema.PERSON)), "missing", variable="x", by="spouse")
    return tests.assign(variable=name)[_COLUMNS]
