"""What a store adds to a table of its values: who has too few frames to count, and scores as columns."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import xarray as xr

from hmstore import schema
from hmstore.analyses import wording
from hmstore.analyses.cohort import Cohort, nobody, outcome, source_signal
from hmstore.errors import UnknownNameError
from hmstore.store import Origin, Store

#: The dimensions that say whose a value is, and of which frames.
OWNERS = [*schema.PERSON, "event"]


def mean_scores(store: Store, names: Sequence[str]) -> dict[str, xr.DataArray]:
    """The raters' mean for each name that is a code, and for "scores" along `code`."""
    if "scores" not in store:
        return {}
    found, rated = {}, store["scores"]
    for name in names:
        if name == "scores":
            found[name] = rated.compute().mean("rater")
        elif name not in store and name not in {*rated.dims, *OWNERS}:
            try:
                score = outcome(store, name)
            except UnknownNameError:
                continue
            found[name] = score.to_xarray().reindex(session=store.sessions, spouse=store.spouses)
    return found


def codes(store: Store) -> list[str]:
    return list(store["scores"].indexes["code"]) if "scores" in store else []


def measures(store: Store, values: Sequence[str], factors: Sequence[str]) -> dict[str, Origin]:
    """Those of these names that rest on a signal, and so need enough of its frames. A predictor can, too."""
    names = [name for name in values if source_signal(store, name)]
    return {name: Origin(store, name) for name in [*names, *filter(partial(is_tracked, store), factors)]}


def summaries(store: Store, names: Sequence[str]) -> list[str]:
    """Those of these names that sum up a tracked signal over time, as `rms` does."""
    tracked = [name for name in names if is_tracked(store, name)]
    return [name for name in tracked if not set(store[name].dims) & set(schema.TIME_DIMS)]


def origin(array: xr.DataArray) -> Origin | None:
    """The measure that an array is a part of, if it is one and still says whose each value is."""
    found = Origin.of(array)
    if found is None or not is_tracked(found.store, found.name):
        return None
    labelled = all(key in array.coords for key in OWNERS if key in found.store[found.name].dims)
    return found if labelled else None


def is_tracked(store: Store, name: str) -> bool:
    return source_signal(store, name) not in (None, "ratings")


def short_rows(owners: pd.DataFrame, origin: Origin, min_coverage: float) -> pd.DataFrame:
    """`too_few_frames`, on the index of those of a table's `owners` whom it names."""
    short, dims = too_few_frames(origin.store, origin.name, min_coverage), origin.store[origin.name].dims
    keys = [key for key in owners if key in short and key in dims] if len(short) else ["session"]
    return owners[keys].reset_index().merge(short, on=keys).set_index("index")


def too_few_frames(store: Store, name: str, min_coverage: float) -> pd.DataFrame:
    """The cohort's `left_out` for the signal that `name` comes from; for a value per event, by `event`."""
    signal = source_signal(store, name)
    if signal is None:
        return nobody()
    values = store[name]
    if "event" in values.dims:
        tables = [
            Cohort.of(store.select(event=label), signal, min_coverage=min_coverage).left_out.assign(
                event=label
            )
            for label in store.intervals(store.coded)["label"].unique()
        ]
        short = pd.concat(tables or [nobody()], ignore_index=True)
    else:
        short = Cohort.of(store, signal, min_coverage=min_coverage).left_out
    return short[short["spouse"].isin(values.attrs.get("spouses", store.spouses))]


def left_out_note(left_out: pd.DataFrame) -> str:
    """Everyone in these rows of `too_few_frames`, in a sentence for each reason."""
    sentences = []
    for reason, rows in left_out.groupby("reason", sort=False):
        names = [
            " ".join(str(row[key]) for key in OWNERS if key in row)
            + (f" ({wording.percent(row['coverage'])})" if row["coverage"] > 0 else "")
            for row in rows.to_dict("records")
        ]
        sentences.append(f"Left out {', '.join(names)}: {reason}.")
    return " ".join(sentences)
