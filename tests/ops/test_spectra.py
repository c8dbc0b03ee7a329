import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hmstore as hm
from hmstore.errors import InputError
from hmstore.ops.windows import fill_gaps

FEATURES = [hm.ops.spectrum, hm.ops.lsf]


def series(values, fps=30):
    return xr.DataArray(
        np.asarray(values), dims="frame", coords={"time": ("frame", np.arange(len(values)) / fps)}
    )


def tones(fps, seconds=12):
    time = np.arange(seconds * fps) / fps
    return series(np.sin(2 * np.pi * 1.4 * time) + 0.5 * np.sin(2 * np.pi * 2.6 * time + 1), fps)


@pytest.mark.parametrize("offset", [0, 40])
def test_features_agree_with_the_literal_method(literal, offset):
    signal = hm.catalogs.simulate_couples(1, seconds=90, gaps=0).pose[0, 0, :2000, 0] + offset
    values = signal.values.astype(float)
    spectrum, lsf = hm.ops.spectrum(signal, protocol="paper"), hm.ops.lsf(signal, protocol="paper")
    np.testing.assert_allclose(spectrum, literal.log_power_spectrum(values), atol=1e-5)
    np.testing.assert_allclose(lsf, literal.line_spectral_frequencies(values), atol=1e-5)


@given(size=st.integers(2, 128), seed=st.integers(0, 99))
def test_spectrum_is_the_squared_dft_at_any_window_length(size, seed):
    values = np.random.default_rng(seed).normal(size=size)
    expected = np.abs(np.fft.fft(values, 128)[1:16]) ** 2
    np.testing.assert_allclose(np.exp(hm.ops.spectrum(series(values), window=size / 30)[0]), expected, 1e-4)


@pytest.mark.parametrize("fps", [12, 25, 60])
def test_spectra_compare_across_frame_rates(fps):
    ours, reference = (np.exp(hm.ops.spectrum(tones(rate))).mean("window") for rate in (fps, 30))
    np.testing.assert_allclose(ours[[5, 10]], reference[[5, 10]], rtol=0.03)


def test_spectrum_stops_at_half_the_frame_rate():
    assert hm.ops.spectrum(tones(5)).frequency.max() == 10 * 30 / 128


@pytest.mark.parametrize("fps", [25, 60])
def test_lsf_is_taken_at_30_hz_in_the_windows_of_spectrum(fps):
    ours = hm.ops.lsf(tones(fps), order=4)
    assert ours.window.identical(hm.ops.spectrum(tones(fps)).window)
    np.testing.assert_allclose(ours[1:-1], hm.ops.lsf(tones(30), order=4)[1:-1], atol=0.01)


def test_windows_do_not_drift_at_a_fractional_frame_rate():
    values = np.ones(18000)
    values[round(590.5 * 29.97)] = np.nan
    power = hm.ops.spectrum(series(values, 29.97))
    assert power.window[power.isnull().any("frequency")].values.tolist() == [589, 590]


def test_the_published_predictor_gives_its_lsfs():
    angles = hm.ops.predictor_to_lsf([1, 0.6149, 0.9899, 0, 0.0031, -0.0082])
    np.testing.assert_allclose(angles, [0.7842, 1.5605, 1.8776, 1.8984, 2.3593], atol=1e-4)


@given(order=st.integers(2, 24), seed=st.integers(0, 99))
def test_lsfs_survive_the_round_trip_through_their_predictor(order, seed):
    gaps = np.random.default_rng(seed).uniform(0.1, 1, order + 1)
    angles = np.pi * np.cumsum(gaps)[:-1] / gaps.sum()
    np.testing.assert_allclose(hm.ops.predictor_to_lsf(hm.ops.lsf_to_predictor(angles)), angles, atol=1e-6)


@pytest.mark.parametrize("hertz", [0, 0.01, 1, 7.5, 15])
@pytest.mark.parametrize("size", [1e-20, 1, 1e6])
def test_constants_and_tones_give_finite_ordered_values(hertz, size):
    signal = series(size * np.cos(2 * np.pi * hertz * np.arange(120) / 30))
    assert (np.diff(hm.ops.lsf(signal), prepend=0, append=np.pi) > 0).all()
    assert np.isfinite(hm.ops.spectrum(signal)).all()


def test_a_still_window_has_the_floor_of_power_and_no_lsf():
    np.testing.assert_allclose(hm.ops.spectrum(series(np.zeros(60))), np.log(1e-12), rtol=1e-6)
    assert hm.ops.lsf(series(np.zeros(60))).isnull().all()


@pytest.mark.parametrize("feature", FEATURES)
def test_a_missing_frame_voids_its_windows_unless_gaps_are_filled(feature):
    signal = tones(30)
    signal[100:103] = np.nan
    assert np.flatnonzero(feature(signal).isnull().all(axis=1)).tolist() == [2, 3]
    assert feature(signal, max_gap=0.09).isnull().any()
    assert feature(signal, max_gap=0.1).notnull().all()


def test_only_short_inner_gaps_are_filled():
    nan = np.nan
    filled = fill_gaps(series([nan, 0, nan, nan, 3, nan, nan, nan, 7, nan], fps=1), 2)
    np.testing.assert_array_equal(filled, [nan, 0, 1, 2, 3, nan, nan, nan, 7, nan])


@pytest.mark.parametrize("feature", FEATURES)
def test_each_series_of_a_lazy_corpus_gets_its_own_features(feature):
    pose = hm.catalogs.simulate_couples(3, seconds=10).pose
    corpus = feature(pose.chunk(session=1))
    assert corpus.dims[:4] == ("session", "spouse", "window", "angle")
    np.testing.assert_array_equal(corpus[2, 1, :, 1], feature(hm.ops.displacement(pose)[2, 1, :, 1]))
    assert feature(pose[:, :, :59]).sizes["window"] == 0


@pytest.mark.parametrize("options", [{"window": 0}, {"step": -1}, {"max_gap": -1}, {"order": 60}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(InputError, match="Give"):
        hm.ops.lsf(tones(30), **options)
