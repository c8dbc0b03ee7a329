"""A review confirms, deletes and adds events, and a few of its verdicts are not taken for coding."""

import warnings

import numpy as np
import pandas as pd
import pympi
import pytest
import xarray as xr
import zarr
from gesturing import FPS, angles, coded, dataset, marked, marks, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import hmstore as hm
from hmstore.errors import InputError, StaleError
from hmstore.store import correct

NODS = [(1, 2), (4, 5), (7, 8)]


def said(kind, start, end, *, label="nod", spouse="child", session="a"):
    return {"session": session, "spouse": spouse, "kind": kind, "label": label, "start": start, "end": end}


def spans(store, label, *, session="a", spouse="child"):
    table = store.intervals(label)
    return rows(table[(table.session == session) & (table.spouse == spouse)], "start", "end")


@pytest.fixture
def store(tmp_path):
    poses = {name: [marks(12, [(2, 3)]), marks(12, NODS)] for name in "ab"}
    store = hm.create(tmp_path / "study.hm", fps=FPS).write(dataset(poses))
    store.apply(marked, "pose", name="gestures")
    return store


@pytest.fixture
def reviewed(store):
    store.mark([said("event", 1, 2), said("no event", 4, 5), said("event", 10, 11)], by="Ada")
    return store


CORRECTED = [(1, 2), (7, 8), (10, 11)]


def test_a_detectors_label_means_its_corrected_detections(reviewed):
    assert spans(reviewed, "nod") == spans(reviewed, "gestures.nod") == CORRECTED
    assert spans(reviewed, "nod", session="b") == NODS
    assert (reviewed.coded, len(reviewed.events), "events" in reviewed) == ([], 0, False)
    assert set(reviewed.intervals()["source"]) == {"gestures"}
    times = reviewed.select(event="nod", session="a", spouse="child").selected_times()
    assert rows(times, "start", "end") == CORRECTED
    assert reviewed.event_mask("nod").sum("frame").values.tolist() == [[FPS, 3 * FPS]] * 2
    assert spans(reviewed.as_tracked(), "nod") == spans(reviewed.as_detected(), "nod") == NODS


def test_a_part_reads_as_it_does_in_the_whole(reviewed):
    whole = reviewed["gestures"].values
    np.testing.assert_array_equal(reviewed["gestures"][0, 1, 135:310, 0], whole[0, 1, 135:310, 0])


def test_rates_and_methods_follow_the_review(reviewed):
    reviewed.mark(said("no event", 7, 8))
    result = hm.analyses.gestures(reviewed)
    assert result.rates.query("label == 'nod' and spouse == 'child'")["events"].tolist() == [2, 3]
    assert "corrected in review: of `nod`, 2 confirmed or added and 2 deleted." in result.methods
    with pytest.warns(UserWarning, match="synchrony"):
        assert hm.analyses.measures(reviewed)["gestures_nod_count"].tolist() == [1, 2, 1, 3]
    assert "2 deleted" in hm.analyses.responses(reviewed, event="nod", by="parent", response="nod").methods


def test_gestures_that_are_not_stored_are_corrected_too_and_never_shrink_to_the_confirmed(tmp_path):
    store = hm.create(tmp_path / "s.hm", fps=FPS).write(dataset({"a": [angles(20), angles(20, [2, 8, 14])]}))
    store.mark([said("event", 2, 3.5), said("no event", 8, 9.5)])
    assert hm.analyses.gestures(store).events["start"].round().tolist() == [2, 14]
    with pytest.raises(InputError, match=r"hm\.derive"):
        store.intervals("nod")
    store.apply(hm.ops.gestures, "pose")
    store.exclude({"session": "a", "start": 7, "end": 8.2})
    hm.refresh(store)
    assert store.intervals("nod")["start"].round().tolist() == [2, 14]


def test_what_is_derived_from_detections_follows_and_lifting_restores_it(store):
    before = store.apply(hm.ops.rms, "pose", "gestures", name="size").load(), store["gestures"].load()
    given_marks = [said("no event", 4, 5), said("event", 10, 11)]
    store.mark(given_marks)
    with pytest.raises(StaleError, match="1 of 2"):
        store["size"]
    hm.refresh(store)
    assert not store["size"].equals(before[0])
    store.mark(given_marks, undo=True)
    hm.refresh(store)
    xr.testing.assert_identical(store["size"], before[0])
    xr.testing.assert_identical(store["gestures"], before[1])
    assert "events" not in store


def test_the_later_of_two_verdicts_holds(store):
    store.mark([said("event", 1, 2), said("no event", 1, 2), said("no event", 4, 5), said("event", 4, 5)])
    assert spans(store, "nod") == NODS[1:]


def test_spot_checks_add_no_label_to_the_coded_events_and_outdate_nothing_of_theirs(store):
    store.set_events(coded(("a", "child", "play", 0, 6)))
    before = store.apply(hm.ops.rms, "pose", "events", name="task_rms").load()
    store.mark([said("event", 1, 2), said("event", 10, 11)])
    assert store["events"]["event"].values.tolist() == ["play"]
    xr.testing.assert_identical(store["task_rms"], before)


def test_spot_checks_join_a_labs_coding_only_for_those_whom_it_has_coded(store):
    store.set_events(coded(("a", "child", "nod", 0.9, 2.2)))
    checks = [said("event", 4, 5, session="b"), said("event", 2, 3, spouse="parent")]
    store.mark([said("event", 1, 2), said("event", 4, 5), *checks])
    assert rows(store.intervals("nod"), "session", "spouse", "start") == [
        ("a", "child", 0.9),
        ("a", "child", 4),
    ]
    assert store.event_mask("nod").count("frame").values.tolist() == [[0, 12 * FPS], [0, 0]]
    assert rows(store.events, "session", "spouse", "start") == [("a", "child", 0.9), ("a", "child", 4)]
    np.testing.assert_array_equal(store["events"].sel(event="nod"), store.event_mask("nod") == 1)


def test_a_session_stays_coded_when_its_only_event_is_deleted(store):
    store.set_events(coded(("a", "child", "laugh", 1, 2)))
    store.mark(said("no event", 1, 2, label="laugh"))
    assert store.events.empty
    assert (store.event_mask("laugh")[0, 1] == 0).all()


def test_a_label_that_nothing_detects_is_coded_by_the_review(store):
    store.mark(said("event", 3, 6, label="yawn"))
    assert store.coded == ["yawn"]
    assert store.event_mask("yawn")[0, 1].mean() == 0.25


def test_a_reviews_events_are_coding_only_while_nothing_detects_their_label(store):
    def yawns(pose):
        return marked(pose).isel(gesture=[0]).assign_coords(gesture=["yawn"])

    store.mark(said("event", 10, 11, label="yawn"))
    store.apply(hm.ops.rms, "pose", "events", name="yawn_rms")
    store.apply(yawns, "pose")
    assert ("events" in store, hm.refresh(store)) == (False, [])
    assert spans(store, "yawn") == [*NODS, (10, 11)]
    store.drop("yawns")
    assert (store.coded, spans(store, "yawn")) == (["yawn"], [(10, 11)])


def test_results_per_event_go_with_the_last_event_that_a_review_had_added(store):
    store.mark(said("event", 3, 6, label="yawn"))
    store.apply(hm.ops.rms, "pose", "events", name="yawn_rms")
    store.mark(store.marks(), undo=True)
    assert ("yawn_rms" in store, hm.refresh(store)) == (False, [])


def test_setting_the_events_that_were_read_changes_no_owner(reviewed):
    reviewed.set_events(coded(("a", "parent", "joke", 1, 2), ("a", "parent", "joke", 5, 6)))
    reviewed.mark(said("no event", 5, 6, label="joke", spouse="parent"))
    before = reviewed.events
    reviewed.set_events(before)
    pd.testing.assert_frame_equal(reviewed.events, before)
    assert reviewed.coded == ["joke"]
    reviewed.mark(reviewed.marks(), undo=True)
    assert rows(reviewed.events, "label", "start") == [("joke", 1), ("joke", 5)]


def test_an_export_and_a_merge_mean_what_the_store_means(reviewed, tmp_path):
    reviewed.set_events(coded(("a", "parent", "joke", 1, 2), ("a", "parent", "secret", 5, 6)))
    reviewed.mark(said("no event", 5, 6, label="secret", spouse="parent"), by="Ada")
    shared = hm.open(reviewed.export(tmp_path / "shared.zip"))
    merged = [
        hm.create(tmp_path / f"{n}.hm", fps=FPS).merge(each) for n, each in enumerate([shared, reviewed])
    ]
    for other in [shared, *merged]:
        assert spans(other, "nod") == CORRECTED
        pd.testing.assert_frame_equal(other.events, reviewed.events)
    assert set(shared.marks()["label"]) == {"nod"}
    assert set(shared.marks()["by"]) == {""}
    assert shared.marks(history=True).empty
    parent = reviewed.select(spouse="parent").export(tmp_path / "parent.zip", variables=["gestures"])
    assert hm.open(parent).marks().empty
    merged[1].mark(merged[1].marks(), undo=True)
    assert spans(merged[1], "nod") == NODS


def test_a_table_of_intervals_has_the_corrected_events_of_the_selected_people(reviewed, tmp_path):
    ages = xr.DataArray([[30, 2], [40, 3]], {"session": ["a", "b"], "spouse": ["parent", "child"]})
    reviewed.write(xr.Dataset({"age": ages, "wave": ("session", [1, 2])}))
    reviewed.set_events(coded(("a", "", "play", 6, None), ("a", "parent", "joke", 1, 2)))
    child = reviewed.select(session="a", spouse="child")
    path = child.export(tmp_path / "events.csv", intervals=True, variables=["events", "gestures"])
    table = pd.read_csv(path, keep_default_na=False)
    assert rows(table, "spouse", "label", "start", "end", "source", "wave") == [
        ("child", "nod", 1, 2, "gestures", 1),
        ("", "play", 6, 12, "coded", 1),
        ("child", "nod", 7, 8, "gestures", 1),
        ("child", "nod", 10, 11, "gestures", 1),
    ]
    assert "n_frames" not in table and set(table["session_frames"]) == {12 * reviewed.fps}
    assert pd.read_csv(path)["age"].fillna(0).tolist() == [2, 0, 2, 2]


def test_a_merged_selection_has_the_times_of_the_corrected_events(reviewed, tmp_path):
    during = reviewed.select(event="nod")
    merged = hm.create(tmp_path / "part.hm", fps=FPS).merge(during)
    np.testing.assert_array_equal(merged["pose"], during["pose"][:, :, : merged["pose"].sizes["frame"]])


def test_an_export_that_cannot_detect_a_label_leaves_out_its_spot_checks(reviewed, tmp_path):
    reviewed.apply(hm.ops.rms, "pose")
    assert hm.open(reviewed.export(tmp_path / "rms.zip", variables=["rms"])).events.empty


def test_removing_a_session_takes_the_labels_that_its_review_added(store):
    store.mark([said("event", 3, 6, label="yawn"), said("event", 3, 6, label="cough", session="b")])
    store.remove("a", confirm=True)
    assert store["events"]["event"].values.tolist() == ["cough"]
    assert "yawn" not in repr(store) + str(dict(zarr.open_group(store.zarr, mode="r").attrs))


def ingest(
    folder, *, roles=("parent", "child"), offset=0, events="a,parent,joke,3,4,a.csv\na,parent,joke,6,7,a.csv"
):
    """A table of two people, of whom the second nods."""
    for seat, pose in enumerate([marks(12), marks(12, NODS)]):
        table = pd.DataFrame(pose, columns=["pitch", "yaw", "roll"]).assign(time=np.arange(len(pose)) / FPS)
        if not (folder / f"{'ab'[seat]}.csv").exists():
            table.to_csv(folder / f"{'ab'[seat]}.csv", index=False)
    listed = "".join(
        f"a,{role},{file}.csv,{offset},degrees\n" for role, file in zip(roles, "ab", strict=True)
    )
    (folder / "recordings.csv").write_text(f"session,spouse,file,offset,angle_unit\n{listed}")
    (folder / "events.csv").write_text(f"session,spouse,label,start,end,recording,file\n{events}\n")
    with warnings.catch_warnings(action="ignore"):
        store = hm.ingest(folder, folder / "study.hm", fps=FPS)
    assert not store.failures
    store.apply(marked, "pose", name="gestures")
    return store


@pytest.fixture
def ingested(tmp_path):
    store = ingest(tmp_path)
    reshaped = [
        said(kind, 3, end, label="joke", spouse="parent") for kind, end in [("no event", 4), ("event", 5)]
    ]
    store.mark([*reshaped, said("event", 1, 2), said("no event", 4, 5), said("event", 10, 11)], by="Ada")
    return store


@pytest.mark.parametrize(
    ("edit", "nodder", "joker", "shift"),
    [
        ({}, "child", "parent", 0),
        ({"roles": ("child", "parent")}, "parent", "parent", 0),
        ({"offset": 3}, "child", "parent", 3),
        (
            {"roles": ("mum", "baby"), "events": "a,mum,joke,3,4,a.csv\na,mum,joke,6,7,a.csv"},
            "baby",
            "mum",
            0,
        ),
    ],
)
def test_verdicts_stay_on_their_events_when_the_catalog_changes(
    ingested, tmp_path, edit, nodder, joker, shift
):
    store = ingest(tmp_path, **edit)
    assert spans(store, "nod", spouse=nodder) == [(start + shift, end + shift) for start, end in CORRECTED]
    assert spans(store, "joke", spouse=joker) == [(3 + shift, 5 + shift), (6 + shift, 7 + shift)]
    store.mark(store.marks(), undo=True)
    assert rows(store.events, "start", "end") == [(3 + shift, 4 + shift), (6 + shift, 7 + shift)]


def test_a_swap_takes_verdicts_on_detections_along_and_leaves_those_on_coded_events(ingested):
    swap = {"session": "a", "kind": "swapped", "spouse": "parent", "other": "child", "start": 0.5, "end": 9}
    before = ingested.intervals()
    ingested.mark(swap)
    ingested.apply(marked, "pose", name="gestures")
    assert (spans(ingested, "nod", spouse="parent"), spans(ingested, "nod")) == (CORRECTED[:2], CORRECTED[2:])
    assert spans(ingested, "joke", spouse="parent") == [(3, 5), (6, 7)]
    ingested.mark(swap, undo=True)
    ingested.apply(marked, "pose", name="gestures")
    pd.testing.assert_frame_equal(ingested.intervals(), before)


def test_a_verdict_stays_with_an_event_that_an_offset_does_not_move(tmp_path):
    ingest(tmp_path, events="a,parent,joke,3,4").mark(said("no event", 3, 4, label="joke", spouse="parent"))
    assert ingest(tmp_path, events="a,parent,joke,3,4", offset=2).events.empty


def test_a_detected_tier_comes_back_from_elan_as_the_review_left_it_and_as_coding(ingested, tmp_path):
    file = pympi.Eaf(str(ingested.export(tmp_path / "back.eaf")))
    assert "child: nod (coded)" not in file.get_tier_names()
    notes = file.get_annotation_data_for_tier("child: nod (detected)")
    assert [note[0] for note in notes] == [1000, 7000, 10000]
    for _ in range(2):
        store = ingest(tmp_path, events="a,parent,joke,3,4,a.csv\na,parent,joke,6,7,a.csv\na,,,,,,back.eaf")
        assert (store.coded, spans(store, "nod")) == (["joke", "nod"], CORRECTED)
        assert spans(store, "joke", spouse="parent") == [(3, 5), (6, 7)]


def test_a_reviews_own_events_come_back_from_elan_as_its_own(ingested, tmp_path):
    ingested.mark(said("event", 3, 6, label="yawn"), by="Ada")
    before = ingested.events
    ingested.export(tmp_path / "back.eaf", variables=["events"])
    events = "a,parent,joke,3,4,a.csv\na,parent,joke,6,7,a.csv\na,,,,,,back.eaf"
    store = ingest(tmp_path, events=events)
    pd.testing.assert_frame_equal(store.events, before)
    store.mark(store.marks().query("label == 'yawn'").assign(lifted=True))
    assert ingest(tmp_path, events=events).coded == ["joke"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(4, 40), st.integers(-3, 3), st.booleans()), min_size=1, max_size=6))
def test_verdicts_find_detections_that_have_moved_by_a_few_frames(events):
    series, verdicts, kept = np.zeros(400, "float32"), [], []
    for n, (length, drift, is_real) in enumerate(events):
        start = 10 + 50 * n
        series[start + drift : start + drift + length] = 1
        verdicts.append(("event" if is_real else "no event", start / FPS, (start + length) / FPS))
        kept += [(start, start + length)] * is_real
    correct(series, verdicts, FPS)
    assert list(zip(*hm.ops.event_runs(series, FPS), strict=True)) == kept


@pytest.mark.parametrize(("start", "end", "count"), [(2, 3, 2), (3.5, 6.5, 2), (4.2, 5.8, 1), (1.2, 1.9, 1)])
def test_an_added_event_counts_once_if_it_is_new_and_tracked(start, end, count):
    series = np.zeros(8 * FPS, "float32")
    series[FPS : 2 * FPS], series[4 * FPS : 6 * FPS] = 1, np.nan
    correct(series, [("event", start, end)], FPS)
    assert len(hm.ops.event_runs(series, FPS)[0]) == count
    assert np.isnan(series[4 * FPS : 6 * FPS]).all()
