"""What the findings of `xiao` and `compare` say alike."""

import pandas as pd

from hmstore.analyses.wording import LEVEL

SHARED = {
    "motion type": "A kind of movement, such as stillness or nodding, found by clustering short windows.",
    "balanced accuracy": "The mean of the two classes' shares of right guesses. Chance is 0.50.",
}
UNVALIDATED = (
    "Its error rates and power were measured on simulated couples, and not on real recordings with known "
    "effects."
)
TOO_SMALL = "The design is too small for any p to pass: it has too few groups, or too few permutations."
ESTIMATES = "Lines are 95% intervals, the grey line is chance, and a filled dot is significant."


def predicted(p: float) -> str:
    """The verb of a finding with this p."""
    return "predicted" if p < LEVEL else "did not significantly predict"


def wider(row: pd.Series, chance: float) -> str:
    """A sentence, with a space before it, for a significant row whose interval reaches chance."""
    if not (row.get("p_holm", row["p"]) < LEVEL and row["ci_low"] <= chance):
        return ""
    return " The interval reaches chance, so the effect may be slight: p is from a finer, one-sided test."
