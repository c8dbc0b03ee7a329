"""The review's folder, without a browser."""

import json
import re

import av
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pages_data import SPOUSES, grey_video, origin, session, store_of, tracks

import hmstore as hm
from hmstore.catalogs.demo_video import Head, render_video
from hmstore.errors import InputError
from hmstore.review import remuxing


def listed(page):
    return json.loads(re.search(r"const STUDY = (.*);", page.read_text(encoding="utf-8"))[1])["sessions"]


def worst(store, folder, n=None):
    return [entry["name"] for entry in listed(hm.report.write_review(store, folder, worst=n))]


def views(folder, entry):
    return json.loads((folder / entry["data"]).read_text().removeprefix("sessionLoaded(")[:-3])["views"]


@pytest.fixture
def store(tmp_path):
    store = store_of(tmp_path / "s.hm")
    for lost, name in enumerate("abc"):
        values = tracks(seconds=2)
        values["motion"][0, : 10 * lost] = np.nan
        film = grey_video(tmp_path / f"{name}.avi", [90] * 60)
        store.write(session(name, values), origins={name: origin((SPOUSES, film, 0.0))})
    return store


def test_a_review_is_limited_to_the_worst_or_the_named_and_drops_other_faces(store, tmp_path):
    folder = tmp_path / "review"
    assert [entry["name"] for entry in listed(hm.report.write_review(store, folder, worst=2))] == ["c", "b"]
    assert "shows faces" in (folder / "SHOWS-FACES.txt").read_text()
    (folder / "data" / "mine.mp4").touch()
    (entry,) = listed(hm.report.write_review(store, folder, sessions=["a"]))
    kept = {f"data/{file.name}" for file in (folder / "data").iterdir()}
    assert kept == {entry["data"], views(folder, entry)[0]["file"], "data/gallery.js", "data/mine.mp4"}


def test_a_reviewed_or_rejected_session_is_not_the_worst_again(store, tmp_path):
    store.exclude(pd.DataFrame({"session": ["c"]}))
    store.mark({"kind": "reviewed", "session": "b"}, by="ann")
    assert worst(store, tmp_path / "r") == ["a", "b", "c"]
    assert worst(store, tmp_path / "r", 2) == ["a"]


def test_a_session_whose_doubts_are_excluded_makes_way_despite_its_flags(tmp_path):
    bad, fair = tracks(), tracks()
    bad["motion"][0, 30:120] = fair["motion"][0, 30:48] = np.nan
    store = store_of(tmp_path / "s.hm", session("bad", bad, source_fps=12.0), session("fair", fair))
    assert worst(store, tmp_path / "r", 1) == ["bad"]
    store.exclude(hm.analyses.quality(store).doubts.query("session == 'bad'"))
    assert worst(store, tmp_path / "r", 1) == ["fair"]


@pytest.mark.parametrize(("end", "left"), [(6, []), (4, [[4, 6]] * 2)])
def test_an_exclusion_settles_the_part_of_a_swap_that_it_covers_and_makes_no_doubt(tmp_path, end, left):
    centres = tracks()["box"][..., :2]
    centres[:, 90:180] = centres[::-1, 90:180].copy()
    motion = np.diff(centres, axis=1, prepend=np.nan) * 30 / 60
    store = store_of(tmp_path / "s.hm", session("a", {"motion": motion}))
    store.exclude(pd.DataFrame({"session": ["a"], "start": 3, "end": end}))
    assert hm.analyses.quality(store).doubts[["start", "end"]].values.tolist() == left


def test_a_swap_that_is_put_right_leaves_no_doubt_and_makes_way(tmp_path):
    swapped, fair = tracks(), tracks()
    for values in swapped.values():
        values[:, 90:180] = values[::-1, 90:180].copy()
    fair["motion"][0, 30] = np.nan
    store = store_of(tmp_path / "s.hm", session("swapped", swapped), session("fair", fair))
    assert worst(store, tmp_path / "r", 1) == ["swapped"]
    store.mark(
        {"kind": "swapped", "session": "swapped", "spouse": "wife", "other": "husband", "start": 3, "end": 6}
    )
    assert hm.analyses.quality(store).doubts.empty
    assert worst(store, tmp_path / "r", 1) == ["fair"]


def test_a_review_keeps_its_id_when_the_store_is_moved_or_compacted(store, tmp_path):
    def study_id(store):
        return re.search(
            r'"id": "(\w+)"', hm.report.write_review(store, tmp_path / "r", worst=1).read_text()
        )[1]

    before = study_id(store)
    store.compact(confirm=True)
    assert study_id(hm.open((tmp_path / "s.hm").rename(tmp_path / "moved.hm"))) == before
    assert study_id(store_of(tmp_path / "s.hm", session("a", tracks(seconds=2)))) != before


def test_a_lost_or_damaged_video_costs_only_its_picture(store, tmp_path):
    (tmp_path / "a.avi").unlink()
    (tmp_path / "b.avi").write_bytes((tmp_path / "b.avi").read_bytes()[:7000])
    entries = listed(hm.report.write_review(store, tmp_path / "r"))
    assert {entry["name"]: len(views(tmp_path / "r", entry)) for entry in entries} == {"a": 0, "b": 0, "c": 1}
    script = (tmp_path / "r" / entries[-1]["data"]).read_text()
    assert "a.avi" in script
    assert tmp_path.name not in script


def test_a_session_without_a_recording_is_passed_over(store, tmp_path):
    store.write(xr.Dataset({"age": ("session", [3.0])}, {"session": ["to come"]}))
    assert worst(store, tmp_path / "r") == ["c", "b", "a"]
    assert set(hm.analyses.quality(store)["session"]) == {"a", "b", "c"}


def test_motion_types_are_shown_even_if_no_session_has_a_video(tmp_path):
    store = store_of(tmp_path / "s.hm", session("a", tracks()))
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    script = (hm.review.write_review(store, tmp_path / "r").parent / "data" / "gallery.js").read_text()
    gallery = json.loads(script.removeprefix("galleryLoaded(")[:-3])
    assert [each["clips"] for each in gallery["types"]] == [[]] * 4
    assert "no session here has a video" in gallery["problem"]


def test_a_folder_holds_nothing_that_the_camera_noted(tmp_path):
    notes = {"location": "+52.2053+000.1218/", "title": "The Lovelace family"}
    source = grey_video(tmp_path / "plain.mp4", [90] * 60, codec="libx264")
    tagged = {"movflags": "use_metadata_tags"}
    with av.open(source) as plain, av.open(tmp_path / "a.mp4", "w", options=tagged) as noted:
        noted.metadata.update(notes)
        stream = noted.add_stream_from_template(plain.streams.video[0])
        # A camcorder writes its clock and place among the pictures, as "unregistered user data".
        inside = b"\x06\x05\x18" + b"camcorder's uuid" + b"52.2053N" + b"\x80"
        for packet in filter(lambda packet: packet.size, plain.demux()):
            longer = av.Packet(len(inside).to_bytes(4) + inside + bytes(packet))
            longer.pts, longer.dts, longer.time_base = packet.pts, packet.dts, packet.time_base
            longer.is_keyframe, longer.stream = packet.is_keyframe, stream
            noted.mux(longer)
    assert remuxing.is_playable(tmp_path / "a.mp4", 2)
    store = store_of(tmp_path / "s.hm")
    store.write(session("a", tracks(seconds=2)), origins={"a": origin((SPOUSES, tmp_path / "a.mp4", 0.0))})
    (copy,) = hm.review.write_review(store, tmp_path / "r").parent.glob("data/*.mp4")
    for note in (b"+52.2053", b"Lovelace", b"52.2053N"):
        assert (note in (tmp_path / "a.mp4").read_bytes(), note in copy.read_bytes()) == (True, False)


def test_someone_elses_page_is_not_overwritten(store, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not a review"):
        hm.report.write_review(store, tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_ingested_video_is_found_again(tmp_path):
    render_video(tmp_path / "a.mp4", [Head(tracks(seconds=2)["pose"][0])])
    store = hm.ingest(tmp_path / "a.mp4", tmp_path / "s.hm", people=["solo"], tracker="corners", workers=1)
    (entry,) = listed(hm.report.write_review(store, tmp_path / "r"))
    assert [view["spouses"] for view in views(tmp_path / "r", entry)] == [["solo"]]
