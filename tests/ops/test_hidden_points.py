"""A turned head hides some of the face's points, and the rest still count."""

import numpy as np
import pytest

import hmstore as hm
from hmstore import ops

MIRROR = ops.mirror_images(range(49))


@pytest.fixture
def points():
    return hm.catalogs.simulate_infants(1, seconds=60, fps=10, coverage=(0.9, 0.9))["landmarks"][0, 0]


def test_mirror_images_lie_opposite_each_other(points):
    face = points.mean("frame").values
    np.testing.assert_allclose(face[MIRROR] * [-1, 1, 1], face, atol=1e-3)
    assert ops.mirror_images([31, 0, 37]).tolist() == [2, 1, 0]


def test_a_frame_is_tracked_if_any_point_is(points):
    expected = ops.segments(points)
    points[:, 1:] = np.nan
    assert expected.max() > 1
    np.testing.assert_array_equal(ops.segments(points), expected)


def test_each_point_is_measured_in_the_frames_that_show_it(points):
    whole, first_half = ops.rms(points), ops.rms(points[:300])
    points[300:, 31] = np.nan
    whole[31] = first_half[31]
    np.testing.assert_allclose(ops.rms(points), whole, rtol=1e-5)


@pytest.mark.parametrize("both_sides", [False, True])
def test_components_do_not_follow_what_is_hidden(points, both_sides):
    expected = ops.fit_components(points).series(points)
    hidden = (points.mean("frame")[:, 0] > 0.05).values
    hidden[[31, 40]] = both_sides
    shown = points.copy()
    shown[:, hidden] = np.nan
    for fitted in (ops.fit_components(points), ops.fit_components(shown)):
        scores = fitted.series(shown.chunk()).compute()
        np.testing.assert_array_equal(scores.isnull(), expected.isnull())
        assert np.corrcoef(scores.dropna("frame")[:, 0], expected.dropna("frame")[:, 0])[0, 1] > 0.97
    error = ops.fit_components(points).series(shown) - expected
    assert (error.std("frame") < 0.1 * expected.std("frame")).all()
