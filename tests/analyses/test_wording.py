import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmstore.analyses import wording


@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e4))
def test_an_estimate_and_both_ends_have_the_same_decimals(estimate, half):
    text = wording.effect({"estimate": estimate, "ci_low": estimate - half, "ci_high": estimate + half})
    numbers = re.fullmatch(r"(\S+) \(95% CI (\S+) to (\S+)\)", text).groups()
    assert len({len(number.partition(".")[2]) for number in numbers}) == 1
    assert float(numbers[0].replace(",", "")) == pytest.approx(estimate, abs=0.05 * (abs(estimate) + half))


def test_an_effect_has_its_unit_and_says_when_p_is_corrected():
    row = {"estimate": 18.8, "ci_low": 14.02, "ci_high": 23.57, "p": 0.002, "p_holm": 0.0123}
    assert (
        wording.effect(row, unit="degrees/s") == "18.8 degrees/s (95% CI 14.0 to 23.6; corrected p = 0.012)"
    )
    assert wording.effect({"estimate": -1e-4, "ci_low": np.nan, "ci_high": np.nan}, digits=2) == "0.00"


@pytest.mark.parametrize(
    ("p", "text"), [(0.0009, "p < 0.001"), (0.001, "p = 0.001"), (0.0498, "p < 0.05"), (0.05, "p = 0.050")]
)
def test_a_p_is_printed_on_its_own_side_of_the_level(p, text):
    assert wording.format_p(p) == text


def test_motion_energy_is_not_head_movement_and_has_no_unit_of_one():
    assert wording.signal_name("energy") == "motion energy"
    assert wording.derivative_units("1, 1/s, 1/s²")["velocity"] == "arbitrary units/s"
