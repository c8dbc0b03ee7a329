"""What the findings of `xiao` and `compare` say alike."""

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
