import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import hmstore as hm
from hmstore import schema
from hmstore.errors import InputError, NotEnoughDataError

SHAPES = {"pose": (3,), "motion": (2,), "landmarks": (49, 3)}


def signal(name, values, fps=30):
    return schema.recording(np.arange(len(values)) / fps, ["solo"], **{name: values[None]})[name]


def gappy(name, seed=0, frames=200):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(frames, *SHAPES[name])).cumsum(axis=0) + 20
    values[rng.random(frames) < 0.04] = np.nan
    return signal(name, values)


def sine(fps, amplitude=5, hertz=2, seconds=20):
    return amplitude * np.sin(2 * np.pi * hertz * np.arange(seconds * fps) / fps)[:, None] * np.ones(3)


def nod(fps, **options):
    """A sine in pitch alone, which is then about the head's own axis too."""
    return sine(fps, **options) * [1, 0, 0]


def frames(values):
    return xr.DataArray(np.array(values), dims="frame")


@pytest.mark.parametrize("protocol", ["default", "paper"])
@pytest.mark.parametrize("fps", [30, 60])
def test_a_sine_gives_its_known_rms_within_the_finite_differences_error(fps, protocol):
    gain = 2 * np.pi * 2 * np.sinc(2 / fps)
    result = hm.ops.rms(signal("pose", nod(fps) + np.array([40, 0, 0]), fps), protocol=protocol)
    assert result.dims == ("spouse", "angle", "derivative")
    assert result.attrs["units"] == "degrees, degrees/s, degrees/s²"
    np.testing.assert_allclose(result[0, 0], 5 * gain ** np.arange(3) / np.sqrt(2), rtol=2e-3)


def test_motion_gives_the_rms_of_the_position_whose_steps_it_holds():
    place = nod(30)
    steps = np.diff(place[:, :2], axis=0, prepend=np.nan) * 30
    expected = hm.ops.rms(signal("pose", place))[0, 0]
    np.testing.assert_allclose(hm.ops.rms(signal("motion", steps))[0, 0], expected, rtol=2e-3)


def test_a_jump_hidden_in_a_gap_adds_no_spike():
    values = nod(30)
    values[300:, 0] += 50
    values[300] = np.nan
    clean, broken = (hm.ops.rms(signal("pose", v))[0, 0, 1:] for v in (nod(30), values))
    np.testing.assert_allclose(broken, clean, rtol=5e-3)


def test_a_point_moving_on_a_circle_has_displacement_but_no_velocity():
    phase = 2 * np.pi * np.arange(300) / 30
    circle = np.stack([np.cos(phase), np.sin(phase), 0 * phase], axis=1)[:, None] * np.ones((49, 1))
    result = hm.ops.rms(signal("landmarks", 0.1 * circle + 0.3))
    assert result.dims == ("spouse", "landmark", "derivative")
    np.testing.assert_allclose(result[0, 7], [0.1, 0, 0], atol=1e-4)


def test_a_given_centre_replaces_the_mean():
    points = signal("landmarks", np.tile([3.0, 4.0, 0.0], (10, 49, 1)))
    assert hm.ops.rms(points, None, 0.0)[0, 0, 0] == 5
    assert hm.ops.rms(signal("gaze", np.full((10, 2), 7.0)), None, 4.0)[0, 0, 0] == 3


@given(st.sampled_from(list(SHAPES)), st.integers(0, 99))
def test_rms_is_the_root_mean_square_of_the_series(name, seed):
    values, mask = gappy(name, seed), frames(np.random.default_rng(seed + 100).random(200) < 0.8)
    result = hm.ops.rms(values, mask)
    for op in (hm.ops.displacement, hm.ops.velocity, hm.ops.acceleration):
        expected = np.sqrt((op(values, mask) ** 2).mean("frame"))
        np.testing.assert_allclose(result.sel(derivative=op.__name__), expected, rtol=1e-4)


def test_the_papers_rms_is_the_mean_over_segments_of_half_a_second():
    pose = gappy("pose", frames=600)
    pitch = pose.values[0, :, 0].astype(float)
    runs = [pitch[run] for run in np.ma.clump_unmasked(np.ma.masked_invalid(pitch))]
    each = [
        [r.std(), *(np.sqrt(np.mean(np.diff(r, n) ** 2)) * 30**n for n in (1, 2))]
        for r in runs
        if len(r) > 14
    ]
    assert 1 < len(each) < len(runs)
    np.testing.assert_allclose(hm.ops.rms(pose, protocol="paper")[0, 0], np.mean(each, axis=0), rtol=1e-5)
    centred = hm.ops.displacement(pose, protocol="paper").values[0, :, 0]
    np.testing.assert_allclose(centred[~np.isnan(pitch)], np.hstack([r - r.mean() for r in runs]), atol=1e-5)


def test_each_event_gets_its_own_rms_and_an_empty_one_is_missing():
    values = np.concatenate([nod(30, amplitude=1), nod(30, amplitude=3)])
    first = np.arange(1200) < 600
    events = xr.DataArray(np.stack([first, ~first, first & ~first], axis=1), dims=("frame", "event"))
    result = hm.ops.rms(signal("pose", values), events)
    assert result.dims == ("spouse", "angle", "event", "derivative")
    np.testing.assert_allclose(result[0, 0, :, 0] * np.sqrt(2), [1, 3, np.nan], rtol=1e-4)


def test_segments_number_the_runs_that_are_present_and_selected():
    values = np.ones((8, 3))
    values[2, 1] = np.nan
    mask = frames([True] * 5 + [False] + [True] * 2)
    assert hm.ops.segments(signal("pose", values), mask).values.tolist() == [[0, 0, -1, 1, 1, -1, 2, 2]]
    assert hm.ops.segments(mask).values.tolist() == [0] * 5 + [-1, 1, 1]


def test_smoothing_keeps_a_parabola_and_never_reaches_across_a_gap():
    values = (np.arange(20.0) ** 2)[:, None] * np.ones(2)
    values[10] = np.nan
    result = hm.ops.smooth(signal("gaze", values), window=0.15).values[0, :, 0]
    kept = np.r_[2:8, 13:18]
    assert np.flatnonzero(np.isfinite(result)).tolist() == kept.tolist()
    np.testing.assert_allclose(result[kept], kept**2, rtol=1e-5)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("op", ["rms", "segments", "displacement", "velocity", "acceleration"])
def test_lazy_equals_eager_and_keeps_the_clock(op, name):
    values = gappy(name)
    lazy = getattr(hm.ops, op)(values.chunk(frame=50))
    assert lazy.chunks
    xr.testing.assert_allclose(lazy.compute(), getattr(hm.ops, op)(values), atol=1e-2)
    assert op == "rms" or lazy["time"].attrs["units"] == "s"


def test_components_agree_with_scikit_learn_and_load_positively():
    points = xr.concat(
        [gappy("landmarks", seed) for seed in (0, 1)], xr.DataArray(["a", "b"], dims="session")
    )
    fitted = hm.ops.fit_components(points.chunk(session=1))
    distances = hm.ops.displacement(points).values.reshape(-1, 49).astype(float)
    valid = np.isfinite(distances[:, 0])
    oracle = PCA(3).fit(distances[valid])
    scores = hm.ops.Components(fitted.dataset).series(points).values.reshape(-1, 3)
    expected = oracle.transform(distances[valid]) * np.sign(oracle.components_.sum(axis=1))
    np.testing.assert_allclose(scores[valid], expected, atol=1e-3)
    np.testing.assert_allclose(fitted.dataset["explained"], oracle.explained_variance_ratio_, rtol=1e-5)
    assert np.isnan(scores[~valid]).all()
    assert fitted.dataset["trained_on"].values.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda pose: hm.ops.rms(pose, protocol="Paper"), InputError, "protocol"),
        (lambda pose: hm.ops.rms(pose, frames([True])), InputError, "same frames"),
        (lambda pose: hm.ops.rms(pose, pose.assign_coords(spouse=["x"]) > 0), InputError, "other sessions"),
        (lambda pose: hm.ops.rms(pose.dropna("frame")), InputError, "evenly"),
        (lambda pose: hm.ops.smooth(pose, window=0.01), InputError, "smooth over"),
        (lambda pose: hm.ops.fit_components(pose, n=4), InputError, "from 1 to 3"),
        (lambda pose: hm.ops.fit_components(pose * np.nan), NotEnoughDataError, "complete frames"),
        (lambda pose: hm.ops.fit_components(pose).series(gappy("motion")), InputError, "fitted on"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(gappy("pose"))


def test_totals_sum_and_count_the_valid_frames():
    points = gappy("landmarks")
    totals = hm.ops.totals(points)
    np.testing.assert_allclose(totals.sel(total="sum"), points.astype(float).sum("frame"))
    np.testing.assert_array_equal(totals.sel(total="count"), points.count("frame"))
