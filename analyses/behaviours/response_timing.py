"""The few numbers that sum up a response's course: how large, how likely and how soon."""

import math

import numpy as np
import pandas as pd

from hmstore.analyses.behaviours.response_bands import Tested


def summary(tested: Tested, events: pd.DataFrame) -> pd.DataFrame:
    """One row. Its columns are described in `Responses`."""
    course = tested.course.dropna(subset="difference")
    row = {"events": len(events), "groups": events["group"].nunique(), "p": tested.p}
    row |= _peak(course, is_signal="baseline" in events)
    after = course[course["lag"] >= 0]
    if "baseline" in events:
        row["baseline"] = events.groupby("group")["baseline"].mean().mean()
        row |= {"change": after["real"].mean(), "change_shifted": after["shifted"].mean()}
    else:
        # A lag that few groups were watched to would give the probability of those few.
        after = after[2 * after["groups"] > after["groups"].max()]
        row["within"] = after["lag"].max()
        for column, suffix in (("real", ""), ("shifted", "_shifted")):
            probability = after[column].iloc[-1] if len(after) else math.nan
            row[f"probability{suffix}"] = probability
            past_half = (2 * after[column] >= probability) & (probability > 0)
            row[f"median_latency{suffix}"] = after["lag"][past_half].min()
    return pd.DataFrame([row])


def _peak(course: pd.DataFrame, *, is_signal: bool) -> dict[str, float]:
    """The largest difference after the event: of those that are significant, or else tested, if any are."""
    after = course[course["lag"] >= 0]
    clear = after[(after["ci_low"] > 0) | (after["ci_high"] < 0)]
    candidates = next((rows for rows in (clear, after.dropna(subset="ci_low"), after) if len(rows)), None)
    if candidates is None:
        return dict.fromkeys(["latency", "peak_lag", "difference", "ci_low", "ci_high"], math.nan)
    peak = candidates.loc[candidates["difference"].abs().idxmax()]
    latency = _half_rise(course[course["lag"] <= peak["lag"]], between_lags=is_signal)
    return {"latency": latency, "peak_lag": peak["lag"]} | dict(peak[["difference", "ci_low", "ci_high"]])


def _half_rise(rise: pd.DataFrame, *, between_lags: bool) -> float:
    """When the difference reaches half of its last value: of several times, that which fits a step."""
    lags, values = rise["lag"].to_numpy(), rise["difference"].to_numpy()
    if values[-1] == 0:
        return math.nan
    short = 0.5 - values / values[-1]
    first_above = int(np.argmax(np.r_[0, short[:-1].cumsum()]))
    if first_above == 0 or not between_lags:
        return float(lags[first_above])
    around = [first_above, first_above - 1]
    return float(np.interp(0, short[around], lags[around]))
