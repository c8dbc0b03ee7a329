import numpy as np
import pytest
import xarray as xr

import hmstore as hm
from hmstore.errors import InputError


def simulate(infants=2, **options):
    return hm.catalogs.simulate_infants(infants, **{"seconds": 10, "fps": 15} | options)


def test_pieces_join_into_the_whole_study():
    pieces = xr.concat([simulate(1), simulate(2, first=1)], "session")
    xr.testing.assert_identical(pieces, simulate(3))
    assert not simulate(seed=1)["pose"].equals(simulate()["pose"])


def test_each_task_has_the_coverage_that_was_asked_for():
    study = simulate(20, seconds=60, coverage=(1, 0.7)).set_coords("condition")
    tracked = study["pose"].notnull().groupby("condition").mean(...)
    np.testing.assert_allclose(tracked, [1, 0.7], atol=0.03)


@pytest.mark.parametrize(("protocol", "tolerance"), [("paper", 1e-4), ("default", 0.01)])
def test_the_planted_effect_has_its_stated_size(protocol, tolerance):
    poses = (simulate(effect=effect)["pose"] for effect in (0, 0.5))
    null, planted = (hm.ops.rms(pose, protocol=protocol).sel(angle="yaw") for pose in poses)
    np.testing.assert_allclose((planted / null)[:, 0, 1], [1, 1.5, 1, 1.5], rtol=tolerance)


def test_ratings_are_held_over_bins_of_a_second():
    bins = simulate()["ratings"].values[0, 0].reshape(10, 15, 4)
    assert not np.ptp(bins, axis=1).any()
    assert np.diff(bins, axis=0).all()


@pytest.mark.parametrize("options", [{"infants": 0}, {"coverage": (85, 70)}, {"memory": 0}, {"seconds": 0}])
def test_an_impossible_study_is_refused(options):
    with pytest.raises(InputError, match="Simulate at least"):
        simulate(**options)
