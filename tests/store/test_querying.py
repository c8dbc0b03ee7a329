import pickle

import numpy as np
import pytest
import xarray as xr
from stores import events, intervals, peak, same

import hmstore as hm
from hmstore.errors import InputError, StoreError
from hmstore.store.storage.snapshot import Snapshot


def test_the_store_shows_what_it_holds_and_completes_names(store):
    store.apply(peak, "pose")
    for word in ("3 sessions", "30 fps", "wife, husband", "condition", "motion", "peak(pose)"):
        assert word in repr(store)
    assert {"motion", "peak"} <= set(dir(store)) & set(store._ipython_key_completions_())
    same(store.motion, store["motion"])
    with pytest.raises(KeyError, match="Did you mean 'motion'"):
        store["moton"]


def test_names_stay_text_in_a_notebook(store, data):
    store.write(data.assign_coords(session=["<script>", "x", "y"]))
    assert "<script>" not in store._repr_html_()


def test_arrays_are_lazy_and_fixed_at_the_commit_they_came_from(store, data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "read", lambda *_: pytest.fail("Values were read."))
        motion = store["motion"]
    store.write(data.assign(motion=data.motion * 2))
    same(pickle.loads(pickle.dumps(motion)), data.motion)
    same(store["motion"], data.motion * 2)


def test_the_dataset_is_plain_xarray(store, data):
    dataset = store.dataset()
    assert dataset.motion.chunks
    means = dataset[["motion", "condition"]].groupby("condition").mean().motion
    np.testing.assert_allclose(means.sel(condition="play"), data.motion[[0, 2]].mean("session"), atol=1e-6)


@pytest.mark.parametrize("chunks", [None, {}])
def test_xarray_opens_it_with_the_engine(store, data, chunks):
    store.exclude(intervals(("a", "", 0, None)))
    opened = xr.open_dataset(store.location, engine="hmstore", chunks=chunks)
    same(opened.pose, data.pose.where(data.session != "a"))


def test_selecting_by_column_person_and_test(store, data):
    part = store.select(condition="play", spouse="husband")
    same(part["pose"], data.pose.sel(session=["b", "c"], spouse=["husband"])[:, :, :120])
    older = store.select(age=lambda age: age > 32)
    assert list(older.people().index) == [("a", "husband"), ("c", "wife"), ("c", "husband")]
    same(older["pose"], data.pose.where(data.age > 32)[1:])
    with pytest.raises(InputError, match="Did you mean 'play'"):
        store.select(condition="Play")
    with pytest.raises(StoreError, match="read-only"):
        part.write(data)


def test_selecting_by_event_keeps_only_its_frames(store, data):
    store.set_events(events(("a", "still_face", 1, 2), ("a", "play", 0, 1), ("c", "play", 0.5, 9)))
    still = store.select(event="still_face")
    same(still["motion"], data.motion.sel(session=["a"]).where((data.time >= 1) & (data.time < 2)))
    assert still.coverage().values.tolist() == [[1, 1]]
    assert sorted(set(still.to_dataframe("pose").frame)) == list(range(30, 60))
    assert store["events"].sel(spouse="wife").sum("frame").values.tolist() == [[0, 0], [30, 30], [105, 0]]


def test_an_event_keeps_only_whole_windows_and_no_session_summaries(store):
    store.set_events(events(("a", "task", 0.9, 4.5)))
    store.apply(hm.ops.spectrum, "motion")
    store.apply(peak, "motion")
    task = store.select(event="task")
    assert list(task["spectrum"].dropna("window").window) == [1, 2]
    with pytest.raises(InputError, match="whole sessions"):
        task["peak"]
    same(task.compute(peak, "motion"), peak(store["motion"].sel(session=["a"], frame=slice(27, 134))))


def test_exclusions_mask_without_erasing_and_take_the_step_out_of_them_too(store, data):
    marks = intervals(("a", "wife", 1, 2))
    store.exclude(marks)
    for name, stop in [("pose", 60), ("motion", 61)]:
        expected = data[name].copy()
        expected[1, 0, 30:stop] = np.nan
        same(store[name], expected)
        same(store[name][1, 0, 55:65], expected[1, 0, 55:65])
    store.exclude(marks, undo=True)
    same(store["motion"], data.motion)


def test_all_faults_of_an_exclusion_table_are_named(store):
    with pytest.raises(InputError, match=r"(?s)no session 'z'.*'child'.*before its start"):
        store.exclude(intervals(("z", "", 0, 1), ("a", "child", 0, 1), ("a", "", 3, 1)))
    with pytest.raises(InputError, match="person"):
        store.exclude(intervals(("a", "wife"), columns=["session", "person"]))
    assert store.exclusions.empty


def test_the_tidy_table_has_a_row_per_real_frame(store, data):
    table = store.to_dataframe()
    assert len(table) == 2 * (90 + 150 + 120)
    row = table.set_index(["session", "spouse", "frame"]).loc["c", "husband", 45]
    assert (row.time, row.condition, row.age) == (1.5, "play", 35)
    assert row.pose_yaw == data.pose[2, 1, 45, 1]
    store.apply(peak, "pose")
    same(store.to_dataframe("peak").peak, peak(data.pose).values.ravel())
    with pytest.raises(InputError, match="one table"):
        store.to_dataframe("peak", "pose")


def test_map_gives_each_session_trimmed_and_in_order(store):
    assert store.map(lambda pose: (pose.session.item(), pose.sizes["frame"]), "pose") == [
        ("b", 90),
        ("a", 150),
        ("c", 120),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store: store.merge("other.hm"), "needs a Store as `other`"),
        (lambda store: store[store["pose"]], "needs a string as `name`"),
        (lambda store: store.select(min_coverage="high"), "a share from 0 to 1"),
        (lambda store: store.save_models({"mine": 3}), "must be a Dataset"),
        (lambda store: store.export_table(store.people(), "people.csv"), "reset_index"),
    ],
)
def test_a_wrong_argument_is_named(store, call, message):
    with pytest.raises(InputError, match=message):
        call(store)
