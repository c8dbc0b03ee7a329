import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import hmstore as hm
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.ops import codebook, kmeans


@pytest.fixture(scope="module")
def corpus():
    return hm.catalogs.simulate_couples(8, seconds=120)


@pytest.fixture(scope="module")
def spectra(corpus):
    return hm.ops.spectrum(corpus.motion)


@given(n=st.integers(1, 400), d=st.integers(1, 31), k=st.integers(1, 26))
def test_nearest_agrees_with_scipy(n, d, k):
    rng = np.random.default_rng([n, d, k])
    points, centres = rng.normal(size=(n, d)), rng.normal(size=(k, d))
    labels, squares = kmeans.nearest(points, centres)
    expected = cdist(points, centres, "sqeuclidean")
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(squares, expected.min(axis=1), rtol=1e-4, atol=1e-6)


def test_skipping_points_changes_nothing_in_lloyds_algorithm():
    points = np.random.default_rng(0).normal(size=(3000, 7))
    points = ((points - points.mean(0)) / points.std(0)).astype(np.float32)
    centres = points[:9].copy()
    expected = KMeans(9, init=centres, n_init=1).fit(points).cluster_centers_
    kmeans._converge(points, centres)
    np.testing.assert_allclose(centres, expected, atol=1e-4)


def test_the_sweep_fits_as_well_as_the_literal_one(literal, spectra):
    features, ks = spectra.sel(axis="y"), range(4, 26, 3)
    points = features.values.reshape(-1, 15)
    theirs = literal.kmeans_sweep(points[np.isfinite(points).all(axis=1)], ks)
    ours = 15 * (hm.ops.fit_codebook(features, k=ks).distance(features) ** 2).sum(features.dims[:3])
    assert np.mean([ours.sel(k=k) / theirs[k].inertia_ for k in ks]) < 1.005


@pytest.mark.parametrize(("model", "separate"), [("M1", []), ("M2", ["axis"]), ("M3", ["spouse", "axis"])])
def test_labels_name_the_nearest_standardised_centroid(spectra, model, separate):
    book = hm.ops.fit_codebook(spectra, k=5, model=model)
    joined = ["frequency"] if separate else ["axis", "frequency"]
    pooled = [dim for dim in spectra.dims if dim not in joined + separate]
    squares = (((spectra - book.centroids) / spectra.std(pooled)) ** 2).sum(joined, skipna=False)
    expected = squares.fillna(0).argmin("cluster").where(squares.notnull().all("cluster"), -1)
    labels = book.label(spectra)
    assert ("axis" in labels.dims) == bool(separate)
    xr.testing.assert_equal(labels, expected)
    xr.testing.assert_equal(book.label(spectra.chunk(session=3)).compute(), labels)
    xr.testing.assert_equal(book.label(spectra.sel(spouse="husband")), labels.sel(spouse="husband"))


def test_a_codebook_depends_on_the_seed_and_not_on_order_or_other_ks(spectra):
    book = hm.ops.fit_codebook(spectra, k=9).dataset
    assert book.identical(
        hm.ops.fit_codebook(spectra[::-1, ::-1].chunk(session=3), k=[4, 9, 11]).at(9).dataset
    )
    assert not book.equals(hm.ops.fit_codebook(spectra, k=9, seed=1).dataset)


def test_a_codebook_is_rebuilt_from_plain_zarr(spectra, tmp_path):
    book = hm.ops.fit_codebook(spectra.where(spectra.session != "s0002"), k=4, model="M3")
    book.dataset.to_zarr(tmp_path / "book.zarr", zarr_format=2)
    rebuilt = hm.ops.Codebook(xr.open_zarr(tmp_path / "book.zarr"))
    xr.testing.assert_equal(rebuilt.label(spectra), book.label(spectra))
    assert set(spectra.session.values) - set(rebuilt.dataset.trained_on.values) == {"s0002"}


def test_a_large_corpus_is_thinned_evenly(spectra, monkeypatch):
    expected = hm.ops.fit_codebook(spectra[:, :, ::3], k=4).dataset
    monkeypatch.setattr(codebook, "MAX_WINDOWS", 700)
    assert hm.ops.fit_codebook(spectra, k=4).dataset.identical(expected)


def test_features_made_otherwise_are_refused(corpus, spectra):
    book = hm.ops.fit_codebook(spectra, k=4, model="M3")
    for other, cause in [
        (hm.ops.spectrum(corpus.motion, window=3), "window"),
        (hm.ops.spectrum(corpus.pose), "degrees"),
        (hm.ops.lsf(corpus.motion), "frequency"),
        (spectra.assign_coords(spouse=["mother", "child"]), "mother"),
    ]:
        with pytest.raises(InputError, match=cause):
            book.label(other)


def test_too_few_or_identical_windows_are_refused(spectra):
    for features in spectra[:1, :, :5], spectra * 0, spectra[:, :, :0]:
        with pytest.raises(NotEnoughDataError):
            hm.ops.fit_codebook(features, k=12)


def test_histograms_count_labels_and_skip_missing_windows():
    labels = xr.DataArray([[0, 2, 2, -1], [-1, -1, -1, -1]], dims=["spouse", "window"])
    assert hm.ops.histogram(labels, clusters=4).values.tolist() == [[1, 0, 2, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("model", ["M1", "M2", "M3"])
def test_shares_are_the_mean_softmax_of_the_squared_distances(spectra, model):
    book = hm.ops.fit_codebook(spectra, k=[3, 7], model=model, restarts=1)
    features = spectra.copy()
    features[0, 0] = np.nan
    found = book.shares(features)
    for k in 3, 7:
        own = book.at(k).dataset
        over = ["axis", "frequency"] if model == "M1" else ["frequency"]
        squares = (((features - own["centroids"]) / own["scale"]) ** 2).mean(over, skipna=False)
        weights = np.exp(-squares)
        expected = (weights / weights.sum("cluster", skipna=False)).mean("window")
        shares = found.sel(k=k).isel(cluster=slice(k))
        np.testing.assert_allclose(shares, expected.transpose(*shares.dims), atol=1e-5)
    assert found[0, 0].isnull().all()


def test_a_codebook_labels_features_that_bridged_other_gaps(corpus, spectra):
    book = hm.ops.fit_codebook(hm.ops.spectrum(corpus["motion"], max_gap=hm.ops.SHORT_GAP), k=4)
    assert set(np.unique(book.label(spectra))) == {-1, 0, 1, 2, 3}


def test_a_negative_seed_is_refused(spectra):
    with pytest.raises(InputError, match="seed is -1"):
        hm.ops.fit_codebook(spectra, seed=-1)
