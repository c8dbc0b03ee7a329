"""What every operator promises."""

import pickle
from functools import partial

import numpy as np
import pytest
import xarray as xr
from stores import sessions

import hmstore as hm
from hmstore import ops
from hmstore.errors import InputError
from hmstore.store.queries import large, view

#: Each operator's input, and the options that suit sessions of a few seconds.
OPERATORS = {
    "spectrum": ("motion", {}),
    "lsf": ("pose", {}),
    "rms": ("motion", {}),
    "segments": ("moving", {}),
    "displacement": ("landmarks", {}),
    "velocity": ("pose", {}),
    "acceleration": ("motion", {}),
    "totals": ("landmarks", {}),
    "expression": ("landmarks", {}),
    "blinks": ("landmarks", {}),
    "expressiveness": ("landmarks", {}),
    "asymmetry": ("landmarks", {}),
    "smooth": ("pose", {"window": 0.3}),
    "remove_outliers": ("energy", {"threshold": 3}),
    "synchrony": ("motion", {"window": 2, "step": 1, "max_lag": 0.5}),
    "synchrony_summary": ("synchrony", {}),
    "coherence": ("motion", {"window": 2, "step": 1}),
    "gestures": ("pose", {}),
    "histogram": ("cluster", {}),
    "transitions": ("cluster", {}),
    "Codebook.label": ("spectrum", {}),
    "Codebook.distance": ("spectrum", {}),
    "Codebook.shares": ("spectrum", {}),
    "Components.series": ("displacement", {}),
    "GestureModel.label": ("pose", {}),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    data = sessions(lengths=(333, 400, 361))
    points = np.random.default_rng(1).normal(size=(3, 2, 400, 49, 3))
    data["landmarks"] = ("session", "spouse", "frame", "landmark", "space"), points
    gap = (data.frame >= 100) & (data.frame < 104) & (data.spouse == "wife")
    data = data.assign({name: data[name].where(~gap) for name in ("motion", "pose", "landmarks")})
    data["energy"] = abs(data.motion.sel(axis="x", drop=True))
    store = hm.create(tmp_path_factory.mktemp("contract") / "s.hm").write(data)
    store.write((data.motion.sel(axis="x", drop=True) > -1).rename("moving"))
    for name in ("spectrum", "synchrony", "displacement"):
        store.apply(getattr(ops, name), OPERATORS[name][0], **OPERATORS[name][1])
    store.apply(ops.fit_codebook(store["spectrum"], k=3).label, "spectrum", name="cluster")
    return store


def fit_looks(pose):
    looks = (pose.frame % 60 < 20).broadcast_like(pose.isel(angle=0, drop=True))
    return ops.fit_gestures(pose, looks.expand_dims(event=["look"]))


@pytest.fixture(params=OPERATORS)
def case(request, store):
    source, options = OPERATORS[request.param]
    owner, _, name = request.param.rpartition(".")
    fit = {
        "Codebook": partial(ops.fit_codebook, k=3),
        "Components": ops.fit_components,
        "GestureModel": fit_looks,
    }
    return getattr(fit[owner](store[source]) if owner else ops, name), source, options


def close(actual, expected):
    xr.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_every_operator_is_listed():
    public = {name: getattr(ops, name) for name in ops.__all__}
    methods = {f"{n}.{m}": f for n, c in public.items() if isinstance(c, type) for m, f in vars(c).items()}
    assert {name for name, f in (public | methods).items() if getattr(f, "batched", False)} == set(OPERATORS)


def test_lazy_equals_eager(store, case):
    operator, source, options = case
    eager = operator(store[source].load(), **options)
    halves = {dim: size // 2 + 1 for dim, size in store[source].sizes.items()}
    for signal in (
        store[source],
        store[source].chunk(halves),
        store[source].load().transpose().chunk(session=1),
    ):
        lazy = operator(signal, **options)
        assert lazy.chunks
        close(lazy.transpose(*eager.dims), eager)


def test_padding_and_other_sessions_change_nothing(store, case):
    operator, source, options = case
    alone = operator(store.select(session="b")[source].load(), **options)
    padded = operator(store[source].load(), **options).sel(session=["b"])
    inside = {dim: slice(alone.sizes[dim]) for dim in hm.schema.TIME_DIMS if dim in alone.dims}
    close(padded.isel(inside), alone)
    for dim, part in inside.items():
        beyond = padded.isel({dim: slice(part.stop, None)})
        assert (beyond.isnull() | (beyond == hm.schema.missing(beyond.dtype))).all()


def test_labels_and_units_are_kept_and_the_input_is_untouched(store, case):
    operator, source, options = case
    signal = store[source].load()
    result = operator(signal, **options)
    xr.testing.assert_identical(signal, store[source].load())
    for dim in set(result.dims) & set(signal.dims):
        assert result.indexes[dim].equals(signal.indexes[dim])
    assert set(result.dims) <= set(result.coords)
    assert ("time" in result.coords) == ("frame" in result.dims)
    assert "units" in result.attrs or result.dtype.kind == "i"
    assert result.attrs["history"].splitlines()[-1].startswith(f"{operator.__name__}({source}")


def test_the_store_keeps_the_result_and_can_make_it_again(store, case, tmp_path):
    operator, source, options = case
    copy = hm.create(tmp_path / "copy.hm").merge(store)
    copy.apply(operator, source, name="result", **options)
    copy.exclude({"session": ["a"], "start": [1], "end": [2]})
    assert "result" in hm.refresh(copy)
    close(copy["result"], operator(copy[source].load(), **options))


def test_the_wrong_thing_to_work_on_is_refused(store, case):
    operator, source, options = case
    signal = store[source].load()
    # A single window can be labelled, but not a single frequency.
    averaged = signal.isel(
        dict.fromkeys([*hm.schema.TIME_DIMS, "frequency"], 0), missing_dims="ignore", drop=True
    )
    for wrong in (store, source, None, signal.values, signal.to_dataset(), averaged):
        with pytest.raises(InputError):
            operator(wrong, **options)


def test_what_is_loaded_is_computed_at_once_and_what_is_not_stays_lazy(store, monkeypatch):
    pose, opened = store["pose"], xr.open_dataset(store.location, engine="hmstore")["pose"]
    monkeypatch.setattr(view, "LARGE_BYTES", 0)
    monkeypatch.setattr(large, "LARGE_BYTES", 0)
    put_off = store["pose"] * 2
    for signal in (pose, pose[1:].sel(spouse="wife").transpose(), pose.isel(session=[2, 0]), opened, put_off):
        assert ops.velocity(signal).chunks
        loaded = signal.compute()
        repeated = loaded.isel(session=0, drop=True).expand_dims(session=["a", "b"])
        for own in (loaded, repeated, pickle.loads(pickle.dumps(loaded))):
            assert ops.velocity(own).chunks is None
