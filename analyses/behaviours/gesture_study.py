"""How often people nod, shake or tilt their heads, and blink."""

import numpy as np
import pandas as pd
from scipy import stats

from hmstore import phrases, schema
from hmstore.analyses import cohort as cohorts
from hmstore.analyses import counting, wording
from hmstore.analyses.behaviours.gesture_result import Gestures
from hmstore.analyses.cohort import MIN_COVERAGE
from hmstore.analyses.counting import MEASURES, Counts
from hmstore.analyses.prediction.nuisance import stacked
from hmstore.analyses.skipping import CannotRunError
from hmstore.analyses.sources import corrections, selection_corrections, superseded_notes
from hmstore.arguments import public
from hmstore.store import Store

#: With fewer groups, a rate gets no interval.
MIN_GROUPS = 4

_GESTURES, _BLINKS = schema.GESTURES.name, schema.BLINKS.name


@public
def gestures(
    store: Store, *, group: str = "group", min_coverage: float = MIN_COVERAGE, workers: int | None = None
) -> Gestures:
    """Every nod, shake and tilt with its size, and their rates per tracked minute. It writes nothing.

    It takes the detected events that the store has, also blinks and a lab's own labels. Without stored
    gestures, it finds them in `pose`. On a selection of events, it counts those that start in the selection.
    """
    current = store.select() if store.writable else store.without_outdated()
    detected = current.detected
    variables = _variables(current)
    outdated = [name for name in store.detected if name not in detected]
    if not variables or not current.sessions:
        raise CannotRunError(
            "Gestures are found in `pose`, and there is none here. Track videos with the default tracker, or "
            "import pitch, yaw and roll: it takes all three."
        )
    parts = [
        Counts.of(current, name, measured=True, group=group, min_coverage=min_coverage) for name in variables
    ]
    events, rates = (
        stacked(
            getattr(part, table).replace({"label": counting.names(detected, part.variable)}) for part in parts
        )
        for table in ("events", "rates")
    )
    main = parts[0].cohort
    if rates.empty:
        raise CannotRunError(" ".join(["Nobody is tracked well enough to count gestures.", *main.notes()]))
    groups = main.known_groups()
    cautions = [*main.cautions(), *superseded_notes(current, variables), *_outdated_notes(outdated)]
    notes = [*cautions, *(note for part in parts for note in part.cohort.notes())]
    if groups is None:
        notes.append(f"The rates have no intervals, since not every session has a `{group}`.")
    summary = _summary(events, rates, groups)
    return Gestures(
        events=_in_order(events, current.sessions),
        rates=rates,
        summary=summary,
        head_count=main.head_count(zip(rates["session"], rates["spouse"], strict=True)),
        during=" and ".join(" or ".join(names) for names in current.during),
        methods=_methods(parts, has_intervals=bool(summary["ci_low"].notna().any())),
        notes=list(dict.fromkeys(notes)),
        cautions=cautions,
        left_out=cohorts.left_out_of({part.variable: part.cohort for part in parts}),
    )


def _variables(store: Store) -> list[str]:
    """The gestures first, and then the blinks."""
    detected = store.detected
    heads = [name for name, labels in detected.items() if labels != ["blink"]]
    if not heads and schema.POSE.name in store:
        heads = [_GESTURES]
    return list(dict.fromkeys([*sorted(heads, key=lambda name: name != _GESTURES), *detected]))


def _outdated_notes(names: list[str]) -> list[str]:
    return [
        f"The stored `{name}` is out of date, and was not used. Run hm.refresh(store) (`hmstore refresh`)."
        for name in names
    ]


def _in_order(events: pd.DataFrame, sessions: list[str]) -> pd.DataFrame:
    order = np.lexsort([events["start"], pd.Index(sessions).get_indexer(events["session"])])
    return events.iloc[order].reset_index(drop=True)


def _summary(events: pd.DataFrame, rates: pd.DataFrame, groups: pd.Series | None) -> pd.DataFrame:
    rows = []
    for (label, spouse), own in rates.groupby(["label", "spouse"], sort=False):
        totals = own[["events", "minutes"]]
        by_group = totals.iloc[:0] if groups is None else totals.groupby(own["session"].map(groups)).sum()
        rows.append(
            {
                "spouse": spouse,
                "label": label,
                "n": len(own),
                "events": int(own["events"].sum()),
                "minutes": own["minutes"].sum(),
                "per_minute": own["events"].sum() / own["minutes"].sum(),
                **_interval(by_group),
            }
        )
    sizes = events.assign(duration=events["end"] - events["start"]).groupby(["spouse", "label"])
    return pd.DataFrame(rows).join(sizes[["duration", *MEASURES]].median(), on=["spouse", "label"])


def _interval(by_group: pd.DataFrame) -> dict[str, float]:
    """Of all events over all minutes, from how that changes as each group is left out."""
    count, total = len(by_group), by_group.sum()
    if count < MIN_GROUPS or np.count_nonzero(by_group["events"]) < 2:
        return {"ci_low": np.nan, "ci_high": np.nan}
    without = np.log((total["events"] - by_group["events"]) / (total["minutes"] - by_group["minutes"]))
    # Groups that agree by chance must not make it surer than a count of so many events can be.
    error = np.sqrt(max((count - 1) * np.var(without), 1 / total["events"]))
    factor, rate = (
        np.exp(stats.t.ppf(1 - wording.LEVEL / 2, count - 1) * error),
        total["events"] / total["minutes"],
    )
    return {"ci_low": rate / factor, "ci_high": rate * factor}


def _methods(parts: list[Counts], *, has_intervals: bool) -> str:
    store = parts[0].cohort.store
    sentences = [_detection(store, part.variable) for part in parts]
    sentences += corrections(store, (label for part in parts for label in part.rates["label"]))
    if any(part.events["amplitude"].notna().any() for part in parts):
        sentences.append("A gesture's amplitude is half of its range from peak to peak.")
    sentences.append("A rate is the number of events per minute in which the person was tracked.")
    if store.during:
        sentences.append("Only the time in the selected events counted, and the events that began in it.")
        sentences += selection_corrections(store)
    if has_intervals:
        sentences.append("Its interval is from a jackknife over groups, on a logarithmic scale.")
    coverage = dict.fromkeys(part.cohort.methods() for part in parts)
    return " ".join([*sentences, *coverage, Gestures.unvalidated])


def _detection(store: Store, variable: str) -> str:
    is_stored = variable in store.detected
    recipe = store.provenance().set_index("variable").to_dict("index").get(variable) if is_stored else None
    if is_stored and recipe is None:
        return f"The events in `{variable}` were taken as they were stored."
    operator = recipe["operator"].removeprefix("hmstore.ops.") if recipe else _GESTURES
    options = [f"{name} = {value}" for name, value in (recipe["parameters"] if recipe else {}).items()]
    given = f" ({', '.join(options)})" if options else ""
    if operator == _GESTURES:
        return f"Nods, shakes and tilts were found by hmstore's rule{given}, about the head's own axes."
    if operator == _BLINKS:
        return f"Blinks were found by hmstore's rule{given}, in the opening of the eyes."
    how = "a model fitted to coded events" if recipe and recipe["model"] else f"`{operator}`"
    return f"The events in `{variable}` ({phrases.joined(store.detected[variable])}) were found by {how}."
