import numpy as np
import pandas as pd
import pytest
import scipy.signal
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import hmstore as hm
from hmstore import ops, schema
from hmstore.errors import InputError


def dyad(values, fps=10, spouses="ab"):
    time = schema.time_coordinate(np.arange(np.shape(values)[1]) / fps)
    return xr.DataArray(values, {"spouse": list(spouses), "time": time}, ["spouse", "frame"], name="energy")


def by_definition(a, b, size, step, lags):
    def cell(x, y):
        x, y = x[~np.isnan(x + y)], y[~np.isnan(x + y)]
        defined = len(x) > 2 and np.ptp(x) > 0 and np.ptp(y) > 0 and (x != y).sum() > 1
        return np.corrcoef(x, y)[0, 1] if defined else np.nan

    return [
        [cell(a[s + max(-k, 0) :][:size], b[s + max(k, 0) :][:size]) for k in range(-lags, lags + 1)]
        for s in range(0, len(a) - size - lags + 1, step)
    ]


@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.1, 0.6]),
    st.sampled_from([0.1, 1]),
    st.sampled_from([0, 1e6]),
)
def test_synchrony_is_rmeas_with_gaps_stillness_and_offsets(seed, gaps, active, offset):
    rng = np.random.default_rng(seed)
    values = offset + rng.integers(0, 4, (2, 101)) * (rng.random((2, 101)) < active) / 3
    values[:, :-1][rng.random((2, 100)) < gaps] = np.nan
    r = ops.synchrony(dyad(values), window=2, step=0.7, max_lag=0.4, min_overlap=0)
    np.testing.assert_allclose(r, by_definition(*values, 20, 7, 4), atol=1e-6)


def test_at_a_positive_lag_the_first_person_leads():
    first = np.random.default_rng(0).normal(size=600)
    signal = dyad([first, -2 * np.roll(first, 15), first * 0], spouses="abc")
    r = ops.synchrony(signal, spouses=["a", "b"])
    assert r.dims == ("window", "lag")
    assert (r["window"].values.tolist(), r["lag"].values[[0, -1]].tolist()) == ([0, 10, 20], [-5, 5])
    np.testing.assert_allclose(r.sel(lag=1.5), -1, atol=1e-6)
    np.testing.assert_array_equal(ops.synchrony(signal, spouses=["b", "a"]).idxmin("lag"), -1.5)
    assert ops.synchrony_summary(r).sel(summary="peak") == 10


def test_a_window_needs_half_of_its_pairs():
    values = np.random.default_rng(0).normal(size=(2, 300))
    values[0, 110:190] = np.nan
    r = ops.synchrony(dyad(values), window=10, max_lag=0)
    assert r.isnull().values.ravel().tolist() == [False, True, False]


def test_the_five_rmea_dyads_give_their_listed_values(shared):
    expected = [0.09685418625, 0.10985047792, 0.13801278271, 0.11464737525, 0.14010037870]
    for n, overall in enumerate(expected):
        path = shared / "data" / "tables" / "mea" / f"20{n}_01.txt"
        r = ops.synchrony(hm.readers.read(path, {"pat": "left", "th": "right"}, fps=25)["energy"])
        summary = ops.synchrony_summary(r).to_series()
        assert r.shape == (57, 251)
        assert summary["overall"] == pytest.approx(overall, abs=1e-7)
        if n == 0:
            sides = summary[["lag_zero", "first_leads", "second_leads"]]
            np.testing.assert_allclose(sides, [0.12342846, 0.08823629, 0.10525949], atol=1e-7)


def test_coherence_is_scipys_and_skips_windows_with_gaps():
    values = np.random.default_rng(0).normal(size=(2, 600))
    values[1] += np.roll(values[0], 2)
    frequency, expected = scipy.signal.coherence(*values[:, 100:], fs=10, nperseg=40)
    values[0, :90] = np.nan
    result = ops.coherence(dyad(values))
    np.testing.assert_allclose(result, expected, atol=1e-6)
    np.testing.assert_allclose(result["frequency"], frequency)
    assert ops.coherence(dyad(values[:, 100:150])).isnull().all()
    assert ops.coherence(dyad([values[1], np.full(600, 0.1)])).isnull().all()


def labelled(values):
    coords = {"spouse": ["a", "b"], "window": schema.window_coordinate(np.arange(values.shape[1]), 2.0)}
    return xr.DataArray(values, coords, list(coords), name="cluster", attrs={"clusters": 4})


def test_transitions_count_the_partners_type_after_ones_own():
    first = np.random.default_rng(0).integers(0, 3, 200)
    second = np.roll((first + 1) % 3, 2)
    second[50:60] = -1
    result = ops.transitions(labelled(np.stack([first, second])))
    np.testing.assert_array_equal(result.sel(spouse="a")[:3, :3], np.roll(np.eye(3), 1, axis=1))
    expected = pd.crosstab(second[:-2], first[2:], normalize="index").drop(index=-1)
    np.testing.assert_allclose(result.sel(spouse="b")[:3, :3], expected, rtol=1e-6)
    assert result.sel(leading=3).isnull().all()


@pytest.mark.parametrize("name", ["synchrony", "coherence", "transitions"])
def test_a_stored_result_is_that_of_each_session_alone(tmp_path, name):
    store = hm.create(tmp_path / "s.hm", fps=10).write(hm.catalogs.simulate_couples(4, seconds=100, fps=10))
    source = "motion"
    if name == "transitions":
        store.apply(ops.spectrum, "motion")
        store.apply(ops.fit_codebook(store["spectrum"], k=3).label, "spectrum", name=(source := "cluster"))
    operator = getattr(ops, name)
    stored = store.apply(operator, source).load()
    np.testing.assert_array_equal(operator(store[source]).compute(), stored)
    for alone in store.map(operator, source):
        own = stored.sel(session=alone["session"])
        assert alone.count() == own.count() > 0
        np.testing.assert_allclose(own.sel({dim: alone[dim] for dim in alone.dims}), alone, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.synchrony(dyad(np.ones((3, 50)), spouses="abc")), "Name two"),
        (lambda: ops.coherence(dyad(np.ones((2, 50))).sel(spouse="a")), "both people"),
        (lambda: ops.synchrony(dyad(np.ones((2, 50))), max_lag=-1), "lag from 0"),
        (lambda: ops.synchrony_summary(dyad(np.ones((2, 50)))), "result of hm.ops.synchrony"),
        (lambda: ops.transitions(labelled(np.zeros((2, 9), int)), lag=0.5), "multiple of their step"),
        (lambda: ops.transitions(labelled(np.full((2, 9), 7))), "clusters=8"),
    ],
)
def test_bad_arguments_name_the_fix(call, message):
    with pytest.raises(InputError, match=message):
        call()
