"""The review's folder, without a browser."""

import json
import re

import av
import numpy as np
import pandas as pd
import pytest
from pages_data import SPOUSES, grey_video, origin, session, store_of, tracks

import hmstore as hm
from hmstore.catalogs.demo_video import Head, render_video
from hmstore.errors import InputError
from hmstore.review import proxies


def listed(page):
    return json.loads(re.search(r"const STUDY = (.*);", page.read_text(encoding="utf-8"))[1])["sessions"]


def proxy(folder, files, duration):
    """The times and the grey levels of a copy's frames."""
    (folder / "data").mkdir()
    camera = proxies.Camera("a", ("wife",), tuple((offset, str(file)) for offset, file in files))
    with av.open(folder / proxies.write_proxy(camera, folder, duration)["file"]) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = [(frame.time, frame.to_ndarray(format="rgb24").mean()) for frame in container.decode()]
    return np.array(frames).T


@pytest.mark.parametrize("offset", [-0.52, 0.0, 1.0])
def test_a_copy_of_split_files_runs_on_the_sessions_clock(tmp_path, offset):
    first = grey_video(tmp_path / "1.wmv", 40 + 4 * np.arange(25), fps=25, codec="wmv2")
    second = grey_video(tmp_path / "2.avi", 150 + 4 * np.arange(12), fps=12, size=(160, 120))
    times, levels = proxy(tmp_path, [(offset, first), (3.0, second)], 5)
    expected = np.select(
        [(times >= max(offset, 0)) & (times < offset + 1), (times >= 3) & (times < 4)],
        [40 + 100 * (times - offset), 150 + 48 * (times - 3)],
    )
    assert times[0] == 0
    assert times[-1] >= 5
    assert levels == pytest.approx(expected, abs=3.5)


def test_fast_video_is_thinned(tmp_path):
    times, levels = proxy(tmp_path, [(0.0, grey_video(tmp_path / "1.avi", [200] * 60, fps=60))], 1)
    assert np.count_nonzero(levels > 100) == 30
    assert times[:3] == pytest.approx([0, 1 / 30, 2 / 30], abs=1e-3)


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
    assert kept == {entry["data"], entry["views"][0]["file"], "data/mine.mp4"}


def test_a_rejected_session_is_not_the_worst_again(store, tmp_path):
    store.exclude(pd.DataFrame({"session": ["c"]}))
    assert [entry["name"] for entry in listed(hm.report.write_review(store, tmp_path / "r"))] == [
        "b",
        "a",
        "c",
    ]


def test_a_lost_or_damaged_video_costs_only_its_picture(store, tmp_path):
    (tmp_path / "a.avi").unlink()
    (tmp_path / "b.avi").write_bytes((tmp_path / "b.avi").read_bytes()[:7000])
    entries = listed(hm.report.write_review(store, tmp_path / "r"))
    assert {entry["name"]: len(entry["views"]) for entry in entries} == {"a": 0, "b": 0, "c": 1}
    script = (tmp_path / "r" / entries[-1]["data"]).read_text()
    assert "a.avi" in script
    assert tmp_path.name not in script


def test_someone_elses_page_is_not_overwritten(store, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not a review"):
        hm.report.write_review(store, tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_ingested_video_is_found_again(tmp_path):
    render_video(tmp_path / "a.mp4", [Head(tracks(seconds=2)["pose"][0])])
    store = hm.ingest(tmp_path / "a.mp4", tmp_path / "s.hm", people=["solo"], tracker="corners", workers=1)
    (entry,) = listed(hm.report.write_review(store, tmp_path / "r"))
    assert [view["spouses"] for view in entry["views"]] == [["solo"]]
