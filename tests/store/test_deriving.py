import importlib
import sys

import numpy as np
import pytest
import xarray as xr
from stores import events, intervals, peak, same, sessions

import hmstore as hm
from hmstore.errors import InputError, StaleError


def logged(signal, *, log):
    with open(log, "a") as file:  # noqa: PTH123
        file.write(signal.session.item())
    return signal * 2


@pytest.mark.parametrize(
    "function",
    [
        peak,
        lambda x: x - x.mean("frame"),
        lambda x: x.diff("frame"),
        lambda x: x.sel(axis="y").max(["spouse", "frame"]),
        lambda x: x.quantile([0.1, 0.9], "frame").transpose("session", "spouse", ...),
        lambda x: x.max("frame").assign_coords(axis=["across", "down"]),
    ],
)
def test_a_users_function_gives_what_it_gives_in_memory(store, function):
    expected = function(store["motion"].load())
    for result in (store.apply(function, "motion", name="mine"), store.compute(function, "motion")):
        result = result.sel(frame=expected.frame) if "frame" in result.dims else result
        xr.testing.assert_allclose(
            result.reset_coords(drop=True), expected.reset_coords(drop=True), atol=1e-6
        )
    assert store.dataset().motion.sizes == store["motion"].sizes


def test_windows_of_two_lengths_live_side_by_side(store):
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.spectrum, "motion", name="long", window=3.0, step=2.0)
    for name, options in [("spectrum", {}), ("long", {"window": 3.0, "step": 2.0})]:
        xr.testing.assert_allclose(store[name], hm.ops.spectrum(store["motion"], **options), atol=1e-4)
    assert {"window", "long_window"} <= set(store.dataset().dims)


def test_only_new_or_changed_sessions_are_computed(store, tmp_path):
    log = tmp_path / "log"

    def computed():
        log.write_text("")
        store.apply(logged, "pose", log=str(log))
        return "".join(sorted(log.read_text()))

    assert computed() == "abc"
    assert computed() == ""
    store.write(sessions(["a", "d"], [50, 400], seed=1))
    assert computed() == "ad"
    store.exclude(intervals(("c", "wife", 0, 1)))
    assert computed() == "c"
    same(store["logged"], store["pose"] * 2)


def test_a_changed_option_or_captured_value_computes_all_again(store, data):
    def scaled(factor):
        return lambda pose, offset=0: pose * factor + offset

    for factor, offset in [(2, 0), (3, 0), (3, 1)]:
        same(store.apply(scaled(factor), "pose", name="scaled", offset=offset), data.pose * factor + offset)


def test_an_edit_to_a_users_module_computes_all_again(store, data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for factor in (2, 300):
        (tmp_path / "lab.py").write_text(f"def inner(x): return x * {factor}\ndef outer(x): return inner(x)")
        importlib.invalidate_caches()
        same(store.apply(importlib.import_module("lab").outer, "pose"), data.pose * factor)
        del sys.modules["lab"]


@pytest.mark.parametrize(
    "change",
    [
        lambda store: store.write(sessions(["a"], [150], seed=1)),
        lambda store: store.write(sessions(["new"], [150])),
        lambda store: store.exclude(intervals(("a", "", 1, 2))),
    ],
)
def test_outdated_results_are_never_served_and_refresh_mends_them(store, change):
    store.apply(hm.ops.spectrum, "motion")
    codebook = hm.ops.fit_codebook(store["spectrum"], k=2)
    store.apply(codebook.label, "spectrum", name="cluster")
    store.apply(peak, "motion")
    change(store)
    for name in ("spectrum", "cluster", "peak"):
        with pytest.raises(StaleError, match=name):
            store[name]
    with pytest.warns(UserWarning, match="out of date"):
        assert "cluster" not in store.dataset()
    assert xr.open_zarr(store.zarr, consolidated=False).peak.count() in (8, 12)
    assert store.select(session="b")["peak"].count() == 4
    with pytest.warns(UserWarning, match="peak"):
        assert hm.refresh(store) == ["spectrum", "cluster"]
    same(store["cluster"], codebook.label(hm.ops.spectrum(store["motion"])))


def test_a_new_codebook_outdates_what_came_from_the_old_labels(store):
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    store.apply(lambda labels: labels.max("window"), "cluster", name="top")
    codebook = hm.ops.fit_codebook(store["spectrum"], k=3)
    store.apply(codebook.label, "spectrum", name="cluster")
    xr.testing.assert_identical(hm.open(store.location).model("cluster"), codebook.dataset)
    with pytest.raises(StaleError):
        store["top"]


def test_changed_events_outdate_what_used_them(store):
    store.set_events(events(("a", "play", 0, 1)))
    store.apply(lambda pose, during: pose.where(during).count("frame"), "pose", "events", name="count")
    assert store["count"].sel(session="a", event="play").max() == 30
    store.set_events(events(("a", "play", 0, 2)))
    with pytest.raises(StaleError):
        store["count"]


def test_an_input_that_changes_during_the_computation_is_not_merged(store, tmp_path):
    path, flag = store.location, tmp_path / "changed"

    def interrupted(pose):
        if not flag.exists():
            flag.touch()
            hm.open(path).write(sessions(seed=1))
        return pose * 2

    same(store.apply(interrupted, "pose"), sessions(seed=1).pose * 2)


def test_a_failing_operator_names_the_session_and_keeps_the_old_result(store, data):
    store.apply(peak, "pose")
    with pytest.raises(ZeroDivisionError) as caught:
        store.apply(lambda x: peak(x) * (1 / (x.session.item() != "c")), "pose", name="peak")
    assert "session c" in caught.value.__notes__[0]
    same(store["peak"], peak(data.pose))


def test_sessions_without_the_input_are_missing_not_outdated(store):
    store.apply(peak, "pose")
    store.write(sessions(["a", "d"], [9, 9])[["motion"]], replace=True)
    assert store["peak"].count(["spouse", "angle"]).values.tolist() == [6, 0, 6, 0]


def test_a_session_that_has_no_recording_yet_is_missing_in_results(store):
    store.write(xr.Dataset({"condition": ("session", ["play"])}, {"session": ["planned"]}))
    for result in (store.compute(hm.ops.rms, "pose"), store.apply(hm.ops.rms, "pose")):
        assert result.count(result.dims[1:]).values.tolist() == [18, 18, 18, 0]
    assert store.coverage().sel(session="planned").sum() == 0


def test_provenance_has_the_operator_all_its_parameters_and_the_version(store):
    store.apply(hm.ops.spectrum, "pose", step=0.5)
    record = hm.open(store.location).provenance().iloc[0]
    assert (record.operator, record.inputs, record.version) == (
        "hmstore.ops.spectrum",
        ["pose"],
        hm.__version__,
    )
    assert record.parameters.items() >= {"window": 2.0, "step": 0.5}.items()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (peak, {"name": "motion"}, "measured data"),
        (peak, {"name": "condition"}, "measured data"),
        (peak, {"widow": 3}, "widow"),
        (lambda x: x, {}, "name="),
        (np.asarray, {}, "DataArray"),
        (lambda x: x[:, :, ::2], {"name": "half"}, "30 fps"),
    ],
)
def test_misuse_is_explained(store, function, options, message):
    with pytest.raises(InputError, match=message):
        store.apply(function, "pose", **options)
    assert store.provenance().empty
