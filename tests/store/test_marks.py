"""A review's marks are kept with who made them and when, and can be lifted."""

import json
import pickle
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import intervals, python, same, sessions
from traces import traces

import hmstore as hm
from hmstore.errors import InputError, StoreError


@pytest.fixture
def store(tmp_path):
    return hm.create(tmp_path / "study.hm").write(sessions())


def change(second, *, by="A", session="a", **fields):
    return {"session": session, "by": by, "at": f"2027-01-01T00:00:{second:02}.000Z"} | fields


def listed(store, *columns):
    return store.marks()[list(columns)].values.tolist()


def test_a_rejection_masks_and_says_who_and_when_also_after_the_store_has_moved(store, tmp_path):
    store.mark([change(1, spouse="wife", start=1, end=2, reason="hand"), change(2, kind="reviewed")])
    moved = hm.open(shutil.move(store.location, tmp_path / "moved.hm"))
    assert listed(moved, "kind", "spouse", "reason", "by", "at") == [
        ["rejected", "wife", "hand", "A", "2027-01-01T00:00:01.000Z"],
        ["reviewed", "", "", "A", "2027-01-01T00:00:02.000Z"],
    ]
    assert moved.exclusions.values.tolist() == [["a", "wife", 1.0, 2.0, "hand"]]
    assert moved["pose"].sel(session="a", spouse="wife", angle="yaw").count() == 150 - 30
    assert "1 session reviewed" in repr(moved)
    assert moved.verify() == []


def test_as_tracked_ignores_the_marks_also_on_a_worker(store):
    before = store["motion"].values
    store.mark([change(1, start=1, end=2)])
    same(pickle.loads(pickle.dumps(store.as_tracked()))["motion"], before)


def test_a_plain_exclusion_is_a_mark_that_a_reviewer_can_lift(store):
    store.exclude({"session": "a", "start": 1, "end": 2})
    assert listed(store, "kind", "by") == [["rejected", ""]]
    store.mark([change(1, start=1, end=2, lifted=True)])
    assert store.exclusions.empty
    assert store.marks(history=True)[["by", "lifted"]].values.tolist() == [["A", True]]


def test_an_old_download_does_not_bring_back_what_a_colleague_has_lifted(store):
    first = [change(1, start=1, end=2)]
    store.mark(first)
    store.mark([change(2, by="B", start=1, end=2, lifted=True)])
    outcome = store.mark([*first, change(3, start=3, end=4)])
    assert outcome.summary == "Marks: 1 applied before, 1 put."
    assert listed(store, "start", "end") == [[3, 4]]


def test_a_download_can_be_taken_back_and_applied_again(store):
    store.exclude(intervals(("a", "wife", 0, 1)))
    download = [
        change(1, spouse="wife", start=0, end=1, lifted=True),
        change(2, start=2, end=3),
        change(3, start=2, end=3, lifted=True),
        change(3, start=2, end=4),
    ]
    for _ in range(2):
        store.mark(download)
        assert listed(store, "spouse", "start", "end") == [["", 2, 4]]
        assert store.mark(download, undo=True).refused == []
        assert listed(store, "spouse", "start", "end") == [["wife", 0, 1]]


def test_two_reviewers_of_one_stretch_both_keep_their_reason(store):
    store.mark([change(1, start=1, end=2, reason="hand")])
    store.mark([change(2, by="B", start=1, end=2, reason="toy")])
    store.mark([change(3, by=who, kind="reviewed") for who in "AB"])
    assert listed(store, "kind", "reason", "by") == [
        ["rejected", "hand; toy", "A; B"],
        ["reviewed", "", "A"],
        ["reviewed", "", "B"],
    ]


def test_two_processes_lose_none_of_each_others_marks(store):
    code = """
import sys
import hmstore as hm
store = hm.open(sys.argv[1])
for n in range(15):
    store.mark({"session": "a", "spouse": sys.argv[2], "start": n / 10, "end": 2}, by=sys.argv[2])
"""
    writers = [python(code, store.location, who) for who in ("wife", "husband")]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert store.marks().groupby(["spouse", "by"]).size().to_dict() == {
        ("husband", "husband"): 15,
        ("wife", "wife"): 15,
    }


def test_an_undo_finds_a_mark_by_its_rounded_times_and_says_if_there_is_none(store):
    store.exclude(intervals(("a", "wife", 1 / 3, 7 / 3), ("a", "wife", 0.3, 2.4), ("a", "wife", 4, None)))
    store.exclude(intervals(("a", "wife", 0.3, 2.3), ("a", "wife", 4, 5)), undo=True)
    assert listed(store, "start", "end") == [[0.3, 2.4]]
    version = store.version
    with pytest.warns(UserWarning, match=r"husband, 0.3 s to 2.4 s: no such mark.*\(wife, 0.3 s to 2.4 s\)"):
        store.exclude(intervals(("a", "husband", 0.3, 2.4)), undo=True)
    assert store.version == version


def test_undoing_a_row_that_is_listed_twice_leaves_its_neighbour(store):
    twice = intervals(("a", "wife", 1, 2), ("a", "wife", 1, 2))
    store.exclude(intervals(("a", "wife", 1.04, 2))).exclude(twice).exclude(twice, undo=True)
    assert listed(store, "start") == [[1.04]]


def test_a_page_does_not_lift_a_mark_that_a_colleague_has_moved_by_a_frame(store):
    track = store.track_keys()["a"]
    store.mark([change(1, start=1.033, end=2)])
    assert len(store.mark([change(2, by="B", start=1, end=2, lifted=True, track=track)]).refused) == 1
    assert listed(store, "start") == [[1.033]]


def test_an_undo_that_is_left_out_does_not_let_an_old_download_in_again(store):
    download = [change(1, start=1, end=2)]
    store.mark([*download, change(2, by="B", start=1, end=2, lifted=True)])
    assert len(store.mark(download, undo=True).refused) == 1
    assert store.mark(download).summary == "Marks: 1 applied before."


def test_marks_on_a_replaced_track_or_a_removed_session_are_left_out_and_the_rest_applied(store):
    tracks = store.track_keys()
    store.write(sessions(["a"], [150], seed=1)).remove("b", confirm=True)
    outcome = store.mark([change(1, session=name, start=1, end=2, track=tracks[name]) for name in "abc"])
    assert ["tracked again" in outcome.refused[0], "no longer has" in outcome.refused[1]] == [True, True]
    assert listed(store, "session") == [["c"]]


def test_a_renamed_session_is_known_by_its_track(store):
    track = store.track_keys()["a"]
    store.revise("Rename", lambda r: r.replace_sessions(withdraw=[], rename={"a": "b", "b": "a"}, restore={}))
    store.mark([change(1, start=1, end=2, track=track)])
    assert listed(store, "session") == [["b"]]


def test_every_malformed_change_is_named_and_nothing_changes(store):
    bad = [
        {"session": "a", "kind": "swaped"},
        {"session": "a", "kind": "swapped", "spouse": "wife"},
        {"session": "a", "kind": "event", "label": "nod"},
        {"kind": "reviewed"},
        {"session": "a", "lifted": "maybe"},
        {"session": "a", "reason": "x" * 2001},
    ]
    with pytest.raises(InputError, match=r"(?s)no kind.*two different.*an end.*no session.*Write yes.*limit"):
        store.mark([{"session": "a"}, *bad])
    assert store.marks().empty


def test_saying_reviewed_outdates_nothing(store):
    store.apply(hm.ops.rms, "pose")
    store.mark({"session": "a", "kind": "reviewed"}, by="A")
    assert store.provenance()["outdated"].sum() == 0


def test_marks_go_into_a_merge_and_leave_with_their_session(store, tmp_path):
    store.mark([change(1, spouse="wife", start=1, end=2), change(2, session="c", by="B", kind="reviewed")])
    merged = hm.create(tmp_path / "merged.hm").merge(store)
    pd.testing.assert_frame_equal(merged.marks(), store.marks())
    merged.remove("a", confirm=True)
    assert merged.marks(history=True)[["session", "by"]].values.tolist() == [["c", "B"]]


def test_compacting_keeps_the_marks_and_gives_up_a_withdrawn_sessions_only_if_told_to(store):
    store.tag("before the marks").mark([change(1, start=1, end=2), change(2, session="b", kind="reviewed")])
    store.revise("Withdraw", lambda r: r.replace_sessions(withdraw=["b"], rename={}, restore={}))
    assert "whose marks go: b" in repr(store.compact())
    assert (store.remove("a").marked, store.remove("b").marked) == (["b"], [])
    with pytest.raises(StoreError, match=r"marks of b\..*--discard-marks"):
        store.compact(confirm=True)
    assert store.compact(confirm=True, discard_marks=True).marked == ["b"]
    assert store.mark([change(1, start=1, end=2)]).summary == "Marks: 1 applied before."
    assert listed(store, "session", "by") == [["a", "A"]]


def test_a_removal_leaves_no_trace_of_the_sessions_reviewer_or_reasons(store, tmp_path):
    secret = change(1, by="Reviewer Q", start=1, end=2, reason="twin sister")
    store.mark([secret, secret | {"lifted": True}, secret | {"end": 3}])
    store.tag("kept")
    assert b"twin sister" in traces(store.location)
    shared = store.export(tmp_path / "shared.zarr")
    store.remove("a", confirm=True)
    for place in (shared, store.location):
        assert not re.search(b"twin sister|Reviewer Q", traces(place))


def test_a_store_shows_its_tags_and_a_version_its_own(store):
    store.tag("first").exclude({"session": "a"}).tag("second")
    assert "Tags:        first, second" in repr(store)
    assert hm.open(store.location, version="first").tags == ["first"]


def test_a_download_is_read_whole_and_a_column_kind_of_ones_own_is_passed_over(store, tmp_path):
    file = tmp_path / "exclusions.csv"
    file.write_text(
        "session,spouse,start,end,reason,kind,label,other,type,lifted,by,at,track,swaps\n"
        "a,wife,1,2,'=hand,rejected,,,,,A,1,,\n"
        "a,wife,3,4,,rejected,,NA,NA,NA,A,2,NA,NA\n"
        "a,wife,3,4,,rejected,,,,yes,A,3,,\n"
        ",,,,,name,nod,,m1,,A,4,,\n"
    )
    store.exclude(hm.catalogs.read_exclusions(file))
    assert listed(store, "kind", "reason", "label") == [["name", "", "nod"], ["rejected", "=hand", ""]]
    file.write_text("session,spouse,start,end,lifted,by,at,track\nb,,0,,,A,5,\n")
    with pytest.raises(InputError, match='lost its column "kind"'):
        hm.catalogs.read_exclusions(file)
    file.write_text("session,spouse,start,end,kind\nb,,1,2,occlusion\n")
    assert store.exclude(hm.catalogs.read_exclusions(file)).exclusions["session"].tolist() == ["b", "a"]


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=12), st.data())
def test_growing_downloads_leave_what_a_set_would(tmp_path_factory, steps, data):
    store = hm.create(tmp_path_factory.mktemp("marks") / "study.hm").write(sessions(["a"], [150]))
    download = [change(n, start=start, end=4.5, lifted=lifted) for n, (start, lifted) in enumerate(steps)]
    store.mark(download[: data.draw(st.integers(0, len(steps)))])
    store.mark(download)
    assert set(store.exclusions["start"]) == {start for start, lifted in dict(steps).items() if not lifted}


@pytest.fixture(scope="module", params=["M1", "M2", "M3"])
def named(request, tmp_path_factory):
    """A store in which each type is named after its labels, but the last, whose name is a path."""
    store = hm.create(tmp_path_factory.mktemp("named") / "study.hm")
    store.write(hm.catalogs.simulate_couples(4, seconds=20))
    codebook = hm.ops.fit_codebook(store.apply(hm.ops.spectrum, "motion"), k=3, model=request.param)
    store.apply(codebook.label, "spectrum", name="cluster")
    keys = codebook.type_keys()
    names = [f"=a slow nod of type {at[-1]}" for at in keys.index[:-1]] + ["/home/lab/clip.mp4"]
    store.mark(pd.DataFrame({"kind": "name", "type": keys.values, "label": names}), by="Reviewer Q")
    return store


def test_a_table_has_each_windows_name_beside_its_type(named, tmp_path):
    with pytest.warns(UserWarning, match="file paths"):
        table = pd.read_parquet(named.export(tmp_path / "types.parquet", variables=["cluster"]))
    numbers = table.filter(regex=r"^cluster(_[xy])?$").to_numpy(float).ravel()
    names = table.filter(regex=r"^cluster_name").to_numpy().ravel()
    assert set(names[numbers < 2]) == {"=a slow nod of type 0", "=a slow nod of type 1"}
    assert all(name.endswith(f"{n:g}") for name, n in zip(names, numbers, strict=True) if name)
    assert "" in names[numbers == 2]


def test_an_export_has_the_names_and_no_reviewer_also_with_a_recentred_codebook(named, tmp_path):
    with pytest.warns(UserWarning, match="file paths|exported centre"):
        path = named.select(session=named.sessions[:3]).export(tmp_path / "part.zarr")
    expected = dict(list(named["cluster"].attrs["type_names"].items())[:-1])
    assert xr.open_zarr(path)["cluster"].attrs["type_names"] == expected
    assert hm.open(path)["cluster"].attrs["type_names"] == expected
    assert "Reviewer Q" not in json.dumps(json.loads((path / "zarr.json").read_text()))


def test_names_stay_through_an_exclusion_and_do_not_pass_to_another_codebook(named, tmp_path):
    store = hm.create(tmp_path / "copy.hm").merge(named)
    hm.derive(store.exclude({"session": store.sessions[0], "start": 2, "end": 9}))
    assert store["cluster"].attrs["type_names"] == named["cluster"].attrs["type_names"]
    other = hm.ops.fit_codebook(store["spectrum"], k=3)
    assert "type_names" not in store.apply(other.label, "spectrum", name="cluster").attrs
    assert not np.isin(other.type_keys(), store.marks()["type"]).any()


@pytest.mark.parametrize("end", [1e12, 1e19, 1e308])
def test_an_end_that_is_ever_so_late_is_the_sessions_end(store, end):
    late = {"session": "a", "spouse": "wife", "start": 1, "end": end}
    store.set_events(pd.DataFrame([late | {"label": "talk"}]))
    assert store["events"].sel(session="a", spouse="wife", event="talk").sum() == 150 - 30
    store.exclude([late]).mark([late | {"kind": "swapped", "other": "husband", "start": 0}])
    assert store["pose"].sel(session="a", spouse="husband", angle="yaw").count() == 30
    store.exclude([late | {"spouse": "husband"}], undo=True)
    assert store.exclusions.empty


@pytest.mark.parametrize("start", [1e308, -1e308, 1e19, pytest.param(10**400, id="no float")])
def test_a_start_that_is_in_no_session_is_refused(store, start):
    never = pd.DataFrame([{"session": "a", "start": start, "end": abs(start), "label": "talk"}], dtype=object)
    for put in (store.set_events, store.mark, lambda table: store.mark(table.assign(kind="event"))):
        with pytest.raises(InputError, match=r"is in no session|too large"):
            put(never)
