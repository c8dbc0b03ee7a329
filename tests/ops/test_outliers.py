import statistics

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from simulated_dyads import simulate, stored

import hmstore as hm
from hmstore.errors import InputError
from hmstore.ops import remove_outliers


def energy(values):
    return xr.DataArray(np.array(values, float), dims=("spouse", "frame"), name="energy")


def test_rmeas_limit_is_the_pairs_sample_deviation_from_zero_and_a_value_on_it_stays():
    # The deviation is 2 exactly. Over n, not n - 1, it would be 1.8, and that of the first person 0.
    pair = energy([[4, 4, np.nan], [0, 0, 2]])
    xr.testing.assert_equal(remove_outliers(pair, threshold=2, protocol="paper"), pair)
    lower = remove_outliers(pair, threshold=1.99, protocol="paper")
    xr.testing.assert_equal(lower, energy([[np.nan] * 3, [0, 0, 2]]))


def test_a_high_floor_is_no_outlier():
    pair = energy(100 + np.random.default_rng(0).random((2, 300)))
    pair[:, 7] = 150
    assert remove_outliers(pair).isnull().sum("spouse").values.nonzero()[0].tolist() == [7]


@given(seed=st.integers(0, 999), people=st.integers(1, 3), threshold=st.floats(0.5, 12))
def test_only_what_exceeds_the_limit_is_removed(seed, people, threshold):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((people, 300)) < 0.1, np.nan, rng.lognormal(0, 2, (people, 300)))
    known = values[~np.isnan(values)]
    limit = statistics.mean(known) + threshold * statistics.stdev(known)
    result = remove_outliers(energy(values), threshold=threshold)
    np.testing.assert_array_equal(result, np.where(values > limit, np.nan, values))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[[np.nan, np.nan]], [[5, np.nan]], [[0, 0]]])
def test_a_session_with_no_spread_to_measure_is_left_as_it_is(values):
    xr.testing.assert_equal(remove_outliers(energy(values)), energy(values))


@pytest.mark.parametrize("threshold", [0, -1, np.nan, "10", True])
def test_a_limit_that_is_no_positive_number_is_refused(threshold):
    with pytest.raises(InputError, match=r"standard deviations, such as 10|a number as `threshold`"):
        remove_outliers(energy([[1, 2]]), threshold=threshold)


def test_a_signal_with_several_values_per_frame_is_refused():
    with pytest.raises(InputError, match="one amount of movement per frame"):
        remove_outliers(energy([[1, 2]]).expand_dims({"axis": ["x", "y"]}))


def test_what_a_partners_values_helped_to_make_is_not_exported_without_them(tmp_path):
    consent = ("session", "spouse"), [["yes", "no"], ["yes", "yes"]]
    store = stored(tmp_path, simulate(0, groups=1, seconds=10).assign(consent=consent))
    store.apply(remove_outliers, "energy", name="clean")
    with pytest.warns(UserWarning, match="`clean` in such sessions"):
        shared = hm.open(store.select(consent="yes").export(tmp_path / "out.zarr"))
    assert (shared["clean"].count(["spouse", "frame"]) > 0).values.tolist() == [False, True]
