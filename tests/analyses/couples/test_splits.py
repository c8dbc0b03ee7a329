import numpy as np
import pytest

from hmstore.analyses.couples.splits import sides


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], "--....++"),
        ([1, 1, 1, 1, 1, 2, 3, 3], "-----.++"),
        ([1, 2, 2, 3, 3, 3, 3, 9], "-......+"),
        ([0, 0, 0, 0, 0, 0, 0, 1], "-------+"),
    ],
)
def test_equal_scores_stay_together_at_a_quartile(scores, expected):
    assert "".join(".+-"[side] for side in sides(np.array(scores[::-1]))[::-1]) == expected
