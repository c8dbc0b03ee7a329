"""A variable that counts as large gives what xarray gives for the same values in memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from stores import events, intervals, sessions

import hmstore as hm
from hmstore.store.queries import blocks, large, reductions, view

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    data = sessions(list("bacde"), [90, 700, 120, 3, 400])
    data["motion"][2, 1] = np.nan
    store = hm.create(tmp_path_factory.mktemp("large") / "s.hm")
    store.write(data, events=events(("a", "play", 1, 9), ("e", "toy", 0, 2)))
    store.exclude(intervals(("a", "wife", 2, 4)))
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=3).label, "spectrum", name="cluster")
    return store


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(large, "LARGE_BYTES", 300)
    monkeypatch.setattr(view, "LARGE_BYTES", 300)
    monkeypatch.setattr(view, "_WIDE_PADDING", 2)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 4000)
    monkeypatch.setattr(reductions, "_RESULT_CELLS", 1000)


def agree(store, name, expression):
    lazy = store[name]
    assert isinstance(lazy, large.LargeArray)
    found, expected = expression(lazy).compute(), expression(lazy.compute())
    xr.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert (found.dtype, found.name, found.attrs) == (expected.dtype, expected.name, expected.attrs)
    assert found.xindexes.keys() == expected.xindexes.keys()


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("name", ["motion", "events", "spectrum", "cluster"])
@pytest.mark.parametrize("how", ["mean", "sum", "std", "var", "min", "max", "count", "any", "all", "median"])
def test_a_reduction_is_that_of_the_loaded_values(ragged, name, how):
    time = ragged[name].dims[2]
    for dim in (None, time, "session", "spouse", ["session", time], ["spouse", time]):
        agree(ragged, name, lambda array, dim=dim: getattr(array, how)(dim))


EXPRESSIONS = [
    "x.mean('frame', skipna=False)",
    "x.max('session', skipna=False)",
    "x.std('frame', skipna=False)",
    "x.sum('frame', min_count=5)",
    "x.std('frame', ddof=3)",
    "x.mean('frame', keepdims=True)",
    "x.mean(axis=2)",
    "x.mean(..., keep_attrs=False)",
    "x.reduce(np.mean, 'frame')",
    "x.cumsum('frame')",
    "x.quantile(0.5, 'frame')",
    "x.quantile([0.1, 0.9], ['frame', 'spouse'], keep_attrs=True)",
    "x.quantile([0.1, 0.9])",
    "x.quantile(0.3, ['session', 'frame'], method='lower')",
    "x.quantile(0.3, 'session')",
    "x.quantile(0.3, skipna=False)",
    "x.median(skipna=False)",
    "x.fillna(1).median()",
    "x.where(x > 99).median()",
    "x.sel(session='a').quantile([0.5], 'frame')",
    "x.diff('frame')",
    "x.diff('frame', 2, label='lower').std('frame')",
    "x.diff('session')",
    "x.diff('spouse').mean()",
    "x.fillna(0).diff('frame').count('frame')",
    "np.mean(x)",
    "(x.astype(float) + 1e9).std()",
    "np.sqrt((x**2).sum('axis')).mean('frame')",
    "np.hypot(x.sel(axis='x'), x.sel(axis='y')).max('frame')",
    "abs(x - x.mean('frame')).mean()",
    "(x.mean('session') - x).std('frame')",
    "(1 / x).sel(session='a', frame=[5, 2, 2])",
    "(-x)[1, 0, 7]",
    "(x * 2).isel(frame=slice(0))",
    "x.fillna(3).std('frame')",
    "x.fillna(3).sum('session')",
    "x.isnull().mean()",
    "(x > 0).sum(['frame', 'axis'])",
    "x.where(x > 0, other=-1).mean('frame')",
    "x.where(x.time > 2).count()",
    "x.where(x.time > 2, drop=True).count('frame')",
    "x.where(lambda v: v > 0).mean()",
    "x.clip(min=0).round(1).mean()",
    "(x - x.isel(session=[3, 1])).count('frame')",
    "(x * np.array([1, 2])).mean()",
    "(x * xr.DataArray([1, 2, 3], dims='k')).mean('frame')",
    "x.isel(frame=slice(None, None, -3)).mean('frame')",
    "x.assign_coords(session=list('edcab')).mean('frame')",
    "x.drop_vars(['session', 'frame']).sum('frame')",
    "x.transpose().mean(['axis', 'frame'])",
    "x.rename(session='visit').mean('frame')",
    "x.stack(person=['session', 'spouse']).mean('frame')",
    "x.sel(session='c').fillna(1).mean()",
    "x.groupby(xr.DataArray(list('pqpqp'), {'session': x.session}, name='g')).mean(...)",
    "x.groupby('session').std(['frame', 'axis'])",
    "x.groupby('spouse').mean()",
    "x.groupby(x.time // 5).mean()",
    "x.groupby_bins('time', [0, 2, 9, 50, 60]).max()",
    "x.groupby('spouse') - x.groupby('spouse').mean(...)",
    "x.groupby('spouse').map(lambda group: group.max('frame'))",
    "x.coarsen(frame=7).mean()",
    "x.rolling(frame=3).mean().max()",
    "x.weighted(x.time).mean('frame')",
    "xr.apply_ufunc(np.nansum, x * 2, input_core_dims=[['frame']], kwargs={'axis': -1})",
    "hm.ops.spectrum(x * 2)",
]


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("code", EXPRESSIONS)
def test_an_expression_is_that_of_the_loaded_values(ragged, code):
    agree(ragged, "motion", lambda x: eval(code, {"x": x, "np": np, "xr": xr, "hm": hm}))


@pytest.mark.usefixtures("small_limits")
def test_results_are_numbers_and_can_be_changed_and_saved(ragged, tmp_path):
    motion, loaded = ragged["motion"], ragged["motion"].compute()
    assert motion.max().item() == np.nanmax(loaded)
    assert type(loaded) is type(motion[0, 0, :5]) is type(motion.chunk()) is xr.DataArray
    offset = xr.DataArray([1.0, 2.0], {"axis": ["x", "y"]})
    moved, doubled = motion + offset, motion * 2
    offset[:] = 0
    moved.loc["a"] = 7
    doubled.values[0] = 8
    assert (moved[1] == 7).all() and (doubled[0] == 8).all()
    np.testing.assert_array_equal(moved[0], loaded.values[0] + [1.0, 2.0])
    xr.testing.assert_identical(pickle.loads(pickle.dumps(motion * 2)).compute(), loaded * 2)
    motion.to_zarr(tmp_path / "plain.zarr", consolidated=False)


def test_one_long_session_among_short_ones_costs_little_memory(tmp_path):
    short, long = sessions([f"s{n}" for n in range(200)], [30] * 200), sessions(["long"], [324_000])
    store = hm.create(tmp_path / "s.hm").write(short[["motion"]]).write(long[["motion"]])
    values = np.concatenate([short.motion.values.ravel(), long.motion.values.ravel()]).astype(float)
    assert store["motion"].nbytes > 1e9
    tracemalloc.start()
    try:
        motion = store["motion"]
        found = [motion.mean(), motion.std(), motion.count(), (motion**2).sum("axis").max()]
        motion.groupby("spouse").mean("frame")
        found += [motion.median(), motion.quantile(0.9), abs(motion.diff("frame", 2)).max()]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    squares = (values.reshape(-1, 2) ** 2).sum(axis=1)
    steps = max(abs(np.diff(part.motion.values, 2, axis=2)).max() for part in (short, long))
    expected = [
        values.mean(),
        values.std(),
        len(values),
        squares.max(),
        *np.quantile(values, [0.5, 0.9]),
        steps,
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert peak < 1e8


def test_dask_gets_a_very_large_session_in_parts(ragged, monkeypatch):
    monkeypatch.setattr(hm.parallel, "_REDUCED_BYTES", 4000)
    monkeypatch.setattr(hm.parallel, "_LARGE_SESSION_BYTES", 8000)
    for dataset in (ragged.dataset(), xr.open_dataset(ragged.location, engine="hmstore", chunks={})):
        assert np.prod(dataset.motion.data.chunksize) * 4 <= 4000
        xr.testing.assert_equal(dataset.motion.compute(), ragged["motion"].compute())
