import json
import tempfile

import icechunk
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from stores import same, sessions

import hmstore as hm
from hmstore.errors import InputError, StoreError


def test_what_is_written_is_read_back_with_its_labels(store, data):
    reopened = hm.open(store.location)
    assert reopened.sessions == ["b", "a", "c"]
    for name in data:
        same(reopened[name], data[name])
    assert reopened["motion"].dims == ("session", "spouse", "frame", "axis")
    assert reopened["pose"].attrs["units"] == "degrees"
    assert reopened["age"].dtype == "int64"
    same(reopened["motion"].time, np.arange(150) / 30)


def test_xarray_reads_the_live_arrays_without_hmstore(store, data):
    plain = xr.open_zarr(store.zarr, consolidated=False)
    for name in [*data, *data.coords]:
        same(plain[name], data[name])


def test_dimensions_and_labels_are_matched_by_name_not_position(store):
    more = sessions(["d"], [40], seed=1)
    store.write(more.isel(spouse=[1, 0], angle=[2, 0, 1]).transpose("frame", ...))
    same(store["pose"].sel(session="d")[:, :40], more.pose[0])
    same(store["age"].sel(session="d"), more.age[0])


def test_a_shorter_rewrite_leaves_no_old_tail(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions(["a", "b"], [50_000, 50_000]))
    store.write(sessions(["a"], [10], seed=1))
    assert store.table().n_frames.to_dict() == {"a": 10, "b": 50_000}
    assert store["motion"].sel(session="a").count() == 10 * 2 * 2
    assert np.isfinite(zarr.open_array(store.zarr, path="motion", mode="r")[0]).sum() == 10 * 2 * 2


def test_a_write_keeps_the_people_and_variables_that_it_leaves_out(store, data):
    store.write(sessions(["a"], [20], spouses=["husband"], seed=1)[["motion"]])
    same(store["motion"].sel(spouse="wife"), data.motion.sel(spouse="wife"))
    assert store["motion"].sel(session="a", spouse="husband").count() == 40
    same(store["pose"], data.pose)


def test_a_new_track_replaces_the_old_trackers_variables_only(store, data):
    store.write(data.pose.isel(angle=0, drop=True).rename("pulse"))
    store.write(sessions(["a"], [20], seed=1)[["motion"]], replace=True)
    assert store["pose"].sel(session="a").count() == 0
    same(store["pulse"], data.pose[..., 0])


def test_new_roles_are_missing_in_older_sessions(store, data):
    more = sessions(["d"], [30], spouses=["parent", "child", "wife"])
    store.write(more)
    assert store.spouses == ["wife", "husband", "parent", "child"]
    same(store["motion"].sel(session="d", spouse=more.spouse)[:, :30], more.motion[0])
    assert store["motion"].sel(session="a", spouse="child").count() == 0
    assert np.isnan(store["age"].sel(session="a", spouse="child"))
    assert list(store.people().loc["a"].index) == ["wife", "husband"]


def test_roles_that_no_session_has_any_more_are_not_shown(tmp_path, data):
    store = hm.create(tmp_path / "s.hm").write(sessions(spouses=["left", "right"]))
    store.write(data.isel(session=[0]), replace=True)
    assert store.spouses == ["left", "right", "wife", "husband"]
    store.write(data, replace=True)
    same(store["motion"], data.motion)
    same(store.apply(abs, "pose", name="size"), abs(data.pose))


def test_padding_is_found_without_n_frames(tmp_path, data):
    store = hm.create(tmp_path / "s.hm").write(data.drop_vars("n_frames"))
    assert list(store.table().n_frames) == [90, 150, 120]


def test_data_that_start_late_keep_their_time(store, data):
    store.write(data[["motion"]].isel(session=[1], frame=slice(30, 60)))
    same(store["motion"].sel(session="a").dropna("frame").time, np.arange(30, 60) / 30)


def test_a_column_of_numbers_and_text_keeps_both(store):
    store.write(xr.Dataset({"visit": ("session", [1, 2])}, {"session": ["a", "b"]}))
    store.write(xr.Dataset({"visit": ("session", ["late"])}, {"session": ["c"]}))
    assert store.table().visit.to_dict() == {"b": "2", "a": "1", "c": "late"}


def test_each_write_is_one_commit_and_a_repeat_is_none(store, data):
    assert len(store.history()) == 2
    store.write(data)
    assert len(store.history()) == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign_coords(time=d.time * 30 / 25), "30 fps"),
        (lambda d: d.assign_coords(time=d.time * 2), "30 fps"),
        (lambda d: d.assign_coords(session=["x", "x", "y"]), "repeated"),
        (lambda d: d.drop_vars("session"), "no session"),
        (lambda d: d.drop_vars("spouse"), "no labels"),
        (lambda d: d.assign(motion=d.motion.isel(axis=0, drop=True)), "dimensions"),
        (lambda d: d.assign_coords(angle=["a", "b", "c"]), "angle 'a'"),
        (lambda d: d.assign(pose=d.pose * np.inf), "infinity"),
        (lambda d: d.assign(n_frames=d.n_frames + 100), "n_frames"),
        (lambda d: d.rename(age="..\\age"), "cannot be a name"),
        (lambda d: d.rename(age="Motion"), "already uses"),
    ],
)
def test_bad_data_are_refused_and_nothing_changes(store, spoil, message):
    before = store.version
    with pytest.raises(InputError, match=message):
        store.write(spoil(sessions(["x", "y", "z"])))
    assert store.version == before


def test_a_folder_that_is_not_a_store_is_left_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for attempt in (hm.open, hm.create):
        with pytest.raises(StoreError, match="not an hmstore store"):
            attempt(tmp_path)
    with pytest.raises(StoreError, match="does not exist"):
        hm.open(tmp_path / "absent.hm")
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_creating_never_overwrites(store):
    with pytest.raises(StoreError, match="exists already"):
        hm.create(store.location)
    assert hm.create(store.location, exist_ok=True).sessions == store.sessions


def test_a_newer_format_is_refused(store, data):
    repository = icechunk.Repository.open(icechunk.local_filesystem_storage(store.location))
    session = repository.writable_session("main")
    zarr.open_group(session.store).attrs["hmstore_format"] = 3
    version = session.commit("From the future")
    for attempt in (lambda: hm.open(store.location), lambda: store.write(data)):
        with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
            attempt()
    assert repository.lookup_branch("main") == version


def test_the_repository_is_in_icechunks_first_format(store, tmp_path):
    reference = json.loads((tmp_path / "study.hm/refs/branch.main/ref.json").read_text())
    assert reference["snapshot"] == store.version


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 45_000)), min_size=1, max_size=4), st.data())
def test_any_index_of_any_series_of_writes_matches_numpy(writes, draw):
    with tempfile.TemporaryDirectory() as folder:
        store, latest = hm.create(f"{folder}/s.hm"), {}
        for seed, (name, length) in enumerate(writes):
            latest[name] = sessions([name], [length], seed=seed).motion.drop_vars("time")
            store.write(latest[name])
        frames = max(each.sizes["frame"] for each in latest.values())
        padded = [each.pad(frame=(0, frames - each.sizes["frame"])) for each in latest.values()]
        expected = xr.concat(padded, "session")
        index = {
            dim: draw.draw(
                st.integers(0, size - 1)
                | st.lists(st.integers(0, size - 1), max_size=3)
                | st.builds(slice, st.integers(0, size), st.integers(0, size), st.integers(1, 3))
            )
            for dim, size in expected.sizes.items()
        }
        same(store["motion"].isel(index), expected.isel(index))
