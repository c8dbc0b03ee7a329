"""The one way in which findings print numbers and name things."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from hmstore import phrases, schema

#: A result is called significant below this p.
LEVEL = 0.05
#: What is said of a test that does not pass. It never shows that there is no difference.
NOT_SIGNIFICANT = "not significant"

_SIGNALS = {"motion": "head movement", "pose": "head rotation", "energy": "motion energy"}
_SMALLEST_P = 0.001
_MOST_DECIMALS = 8


def format_p(p: float) -> str:
    """As in "p = 0.031" and "p < 0.001". A p under the level is never rounded up to it."""
    if p < _SMALLEST_P:
        return f"p < {_SMALLEST_P}"
    if p < LEVEL <= round(p, 3):
        return f"p < {LEVEL}"
    return f"p = {p:.3f}"


def verdict(p: float) -> str:
    """Either "significant", "not significant" or, for a missing p, "not tested"."""
    if pd.isna(p):
        return "not tested"
    return "significant" if p < LEVEL else NOT_SIGNIFICANT


def decimals(*values: float) -> int:
    """The decimals that give the largest of these three figures, or two if it is under 1."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if largest == 0:
        return 2
    figures = 3 if largest >= 1 else 2
    return min(max(figures - 1 - math.floor(math.log10(largest)), 0), _MOST_DECIMALS)


def number(value: float, digits: int | None = None) -> str:
    """With `digits` decimals, by default those of `decimals`."""
    return f"{value:z,.{decimals(value) if digits is None else digits}f}"


def percent(share: float) -> str:
    """Rounded down, so that 49.9% does not read as the 50% that it missed."""
    return f"{int(100 * share + 1e-6)}%"


def interval(low: float, high: float, digits: int | None = None) -> str:
    """As in "95% CI 0.10 to 1.25": both ends have the same decimals."""
    digits = decimals(low, high) if digits is None else digits
    return f"95% CI {number(low, digits)} to {number(high, digits)}"


def effect(
    row: Mapping[str, Any], value: str = "estimate", *, unit: str = "", digits: int | None = None
) -> str:
    """A table row's `value` with its uncertainty: "1.20 degrees/s (95% CI 0.31 to 2.09; p = 0.012)".

    `row` has `ci_low` and `ci_high`, and may have `p` or `p_holm`. Give `digits=2` for r and accuracy.
    """
    digits = decimals(row[value], row["ci_low"], row["ci_high"]) if digits is None else digits
    return " ".join(filter(None, [number(row[value], digits), unit, uncertainty(row, digits)]))


def uncertainty(row: Mapping[str, Any], digits: int | None = None) -> str:
    """As in "(95% CI 0.31 to 2.09; corrected p = 0.012)", without the parts that the row lacks."""
    parts = []
    if pd.notna(row.get("ci_low")) and pd.notna(row.get("ci_high")):
        parts.append(interval(row["ci_low"], row["ci_high"], digits))
    if pd.notna(row.get("p_holm")):
        parts.append(f"corrected {format_p(row['p_holm'])}")
    elif pd.notna(row.get("p")):
        parts.append(format_p(row["p"]))
    return f"({'; '.join(parts)})" if parts else ""


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def head_count(persons: Iterable[tuple[str, str]], groups: pd.Series | None) -> str:
    """As in "24 people (12 groups, 40 sessions)", from (session, spouse) pairs and each session's group.

    One role in one group is one person. Without groups, nothing says who comes twice.
    """
    pairs = set(persons)
    sessions = {session for session, _ in pairs}
    in_sessions = phrases.counted(len(sessions), "session")
    if groups is None:
        return f"{phrases.counted(len(pairs), 'recording')} of a person ({in_sessions})"
    group_of = groups.to_dict()
    heads = people(len({(group_of[session], spouse) for session, spouse in pairs}))
    count = len({group_of[session] for session in sessions})
    if count == len(sessions):
        return f"{heads} ({in_sessions})"
    return f"{heads} ({phrases.counted(count, 'group')}, {in_sessions})"


def signal_name(name: str) -> str:
    """What a sentence calls a signal. Motion energy is change in the picture, and not the head's movement."""
    return _SIGNALS.get(name, f"`{name}`")


def unit(units: object) -> str:
    """A `units` attribute as it is printed. Stores hold "1" for a signal with no physical scale."""
    text = str(units or "1")
    if text == "1" or text.startswith("1/"):
        return schema.ARBITRARY + text[1:]
    return text


def derivative_units(units: object) -> dict[str, str]:
    """The unit of each derivative, from the `units` of an RMS, such as "degrees, degrees/s, degrees/s²"."""
    listed = str(units or "1").split(", ")
    return {name: unit(own) for name, own in zip(schema.LABELS["derivative"], listed, strict=False)}


def capitalised(text: str) -> str:
    """For the start of a sentence. Unlike `str.capitalize`, it leaves the rest alone."""
    return text[:1].upper() + text[1:]
