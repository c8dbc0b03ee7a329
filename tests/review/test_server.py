"""The review's server, without a browser."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from pages_data import SPOUSES, grey_video, origin, session, store_of, tracks

import hmstore as hm
from hmstore.errors import InputError, NotEnoughDataError, StoreError
from hmstore.review import proxies, renewal, routes


class Visitor:
    def __init__(self, url):
        self.port, self.root = urlsplit(url).port, urlsplit(url).path

    def ask(self, path="", body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        whole = path if path.startswith("/") else self.root + path
        connection.request("GET" if body is None else "POST", whole, body, headers)
        answer = connection.getresponse()
        answer.body = answer.read()
        connection.close()
        return answer

    def study(self):
        return json.loads(re.search(r"const STUDY = (.*);", self.ask().body.decode())[1])

    def script(self, path):
        return json.loads(re.fullmatch(r"\w+\((.*)\);\n", self.ask(path).body.decode())[1])

    def session(self, name):
        return self.script(next(each["data"] for each in self.study()["sessions"] if each["name"] == name))

    def save(self, *changes, since=""):
        answer = self.ask("marks", json.dumps({"since": since, "changes": changes}))
        return answer.status, json.loads(answer.body)


def rejection(name="a", start=0.5, **more):
    stamp = {"by": "ann", "at": "2026-01-01T10:00:00.000Z"}
    return {"kind": "rejected", "session": name, "start": start, "end": start + 0.25} | stamp | more


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@pytest.fixture
def store(tmp_path, temporary):
    store = store_of(tmp_path / "s.hm")
    for lost, name in enumerate("abc"):
        values = tracks(seconds=3, seed=lost)
        values["motion"][0, : 10 * lost] = np.nan
        film = grey_video(tmp_path / f"{name}.avi", [90] * 90)
        store.write(session(name, values), origins={name: origin((SPOUSES, film, 0.0))})
    return store


@pytest.fixture
def visitor(store):
    with hm.review.serve(store, browser=False, reviewer="ann") as server:
        yield Visitor(server.url)


def test_marks_are_saved_at_once_and_a_colleagues_arrive(store, visitor):
    study = visitor.study()
    assert (study["served"], study["reviewer"]) == (True, "ann")
    status, answer = visitor.save(rejection(reason="</script>"), since=study["version"])
    assert (status, list(answer["marks"]), answer["refused"]) == (200, ["a"], [])
    assert store.exclusions[["session", "start", "reason"]].values.tolist() == [["a", 0.5, "</script>"]]
    store.exclude(pd.DataFrame({"session": ["c"]}))
    news = json.loads(visitor.ask(f"marks?since={answer['version']}").body)
    assert [(name, marks[0]["end"]) for name, marks in news["marks"].items()] == [("c", None)]
    assert [entry["name"] for entry in visitor.study()["sessions"]] == ["b", "a", "c"]
    _, lifted = visitor.save(rejection(lifted=True), rejection("b", lifted=True), since="long ago")
    assert (lifted["marks"]["a"], len(lifted["refused"])) == ([], 1)


def test_only_its_own_page_is_answered(store, visitor, tmp_path):
    change = json.dumps({"changes": [rejection()]})
    refused = [
        visitor.ask("/"),
        visitor.ask(f"/{'0' * 32}/"),
        visitor.ask("/marks", change),
        visitor.ask(Host=f"example.org:{visitor.port}"),
        visitor.ask(Host="localhost.example.org"),
        visitor.ask("marks", change, Origin="http://example.org"),
        visitor.ask("marks", change, Origin="http://127.0.0.1:1"),
        visitor.ask("marks", change, Origin="null"),
    ]
    assert {answer.status for answer in refused} == {403}
    assert store.exclusions.empty
    for path in ["../a.avi", "data/../../a.avi", "data/", f"data/{'0' * 20}.mp4", "open.html"]:
        assert visitor.ask(path).status == 404
    assert visitor.ask("marks", change, Host="localhost:9000", Origin="http://localhost:9000").status == 200
    page = visitor.ask()
    assert (page.getheader("Referrer-Policy"), page.getheader("Set-Cookie")) == ("no-referrer", None)
    assert re.search(
        "default-src 'none'.*script-src 'self' 'sha256-", page.getheader("Content-Security-Policy")
    )
    assert str(tmp_path).encode() not in page.body


def test_a_bad_request_says_why_and_changes_nothing(store, visitor):
    half_bad = json.dumps({"changes": [rejection(), rejection(kind="liked")]})
    half_emoji = json.dumps({"changes": [rejection(reason="\ud83d")]})
    for body in [
        half_emoji,
        "{",
        "[]",
        '{"changes": [1]}',
        "[" * 10**5,
        half_bad,
        '{"changes": [{"start": {}}]}',
    ]:
        answer = visitor.ask("marks", body)
        assert (answer.status, list(json.loads(answer.body))) == (400, ["error"])
    large = visitor.ask("marks", " " * (routes.MAX_REQUEST + 1))
    assert (large.status, b"4 MB" in large.body) == (413, True)
    assert store.exclusions.empty


def test_a_session_is_given_as_tracked_whatever_is_marked(store, visitor):
    store.apply(hm.ops.gestures, "pose")
    store.set_events(pd.DataFrame({"session": ["a"], "label": "joke", "start": 1.0, "end": 2.0}))
    before, listed = visitor.session("a"), store.intervals().query("session == 'a'")
    assert {"coded", "gestures"} == set(listed["source"])
    assert before["events"] == listed.drop(columns="session").to_dict("records")
    visitor.save(rejection(), rejection(kind="swapped", start=1, spouse="wife", other="husband"))
    with hm.review.serve(store, browser=False) as again:
        assert Visitor(again.url).session("a") == before


def test_a_video_is_made_once_has_ranges_and_the_next_is_prepared(visitor, monkeypatch):
    made, write, may_finish = [], proxies.write, threading.Event()

    def slow(proxy, *arguments, **options):
        made.append(proxy.camera.session)
        may_finish.wait(30)
        write(proxy, *arguments, **options)

    monkeypatch.setattr(proxies, "write", slow)
    monkeypatch.setattr(routes, "_LONGEST_RANGE", 100)
    file = visitor.session("c")["views"][0]["file"]
    with ThreadPoolExecutor(4) as pool:
        asked = pool.map(visitor.ask, [file] * 4)
        assert visitor.save(rejection())[0] == 200
        assert json.loads(visitor.ask(file.replace("mp4", "progress")).body) == {"done": 0}
        may_finish.set()
        (whole,) = {answer.body for answer in asked}
    assert json.loads(visitor.ask(file.replace("mp4", "progress")).body) == {"done": 1}
    for wanted, part in [("4-7", b"ftyp"), ("50-", whole[50:150]), ("-9", whole[-9:])]:
        answer = visitor.ask(file, Range=f"bytes={wanted}")
        assert (answer.status, answer.body) == (206, part)
    assert eventually(lambda: made == ["c", "b"])


def test_videos_keep_to_the_workers_that_were_given(store, monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 8)
    monkeypatch.setattr(proxies, "write", Mock(wraps=proxies.write))
    with hm.review.serve(store, browser=False, sessions="a", workers=3) as server:
        visitor = Visitor(server.url)
        assert visitor.ask(visitor.session("a")["views"][0]["file"]).status == 200
    assert proxies.write.call_args.kwargs["cores"] == 3


def test_a_removed_participant_is_neither_served_nor_kept(store, temporary):
    store.tag("v1")
    with pytest.warns(UserWarning, match="read-only"):
        tagged = hm.review.serve(hm.open(store.location, version="v1"), browser=False, sessions=["a"])
    with tagged, hm.review.serve(store, browser=False) as server:
        visitors = [Visitor(server.url), Visitor(tagged.url)]
        files = [visitors[1].study()["sessions"][0]["data"]]
        for visitor in visitors:
            files[1:] = [visitor.session("a")["views"][0]["file"]]
            assert visitor.ask(files[1]).status == 200
        hm.open(store.location).remove("a", confirm=True)
        assert all(visitor.ask(file).status in (404, 409) for visitor in visitors for file in files)
        assert eventually(lambda: not list(temporary.glob("*/*.mp4")))


def test_a_lost_or_damaged_video_is_explained_without_its_path(visitor, tmp_path):
    (tmp_path / "a.avi").unlink()
    (tmp_path / "b.avi").write_bytes((tmp_path / "b.avi").read_bytes()[:12_000])
    lost = visitor.session("a")
    damaged = visitor.ask(visitor.session("b")["views"][0]["file"])
    assert (lost["views"], damaged.status) == ([], 409)
    assert "does not exist" in lost["problem"]
    assert b"truncated" in damaged.body
    assert tmp_path.name not in f"{lost} {damaged.body}"


def test_two_servers_and_python_lose_nothing(store, visitor):
    with hm.review.serve(hm.open(store.location), browser=False) as other, ThreadPoolExecutor(6) as pool:
        savers = [visitor.save, Visitor(other.url).save, hm.open(store.location).mark]
        list(pool.map(lambda n: savers[n % 3](rejection(start=n / 8)), range(12)))
    assert sorted(store.exclusions["start"]) == [n / 8 for n in range(12)]


def test_derived_variables_follow_the_marks_when_idle_and_at_the_end(store, monkeypatch):
    store.apply(hm.ops.rms, "pose")
    with hm.review.serve(store, browser=False) as server:
        with monkeypatch.context() as impatient:
            impatient.setattr(renewal, "IDLE", 0)
            Visitor(server.url).save(rejection())
            assert eventually(lambda: not store.provenance()["outdated"].any())
        Visitor(server.url).save(rejection("b"))
        assert store.provenance()["outdated"].any()
    assert not store.provenance()["outdated"].any()


def test_a_failed_renewal_is_tried_again_after_the_next_mark(store, visitor, monkeypatch):
    store.apply(hm.ops.rms, "pose")
    monkeypatch.setattr(renewal, "IDLE", 0)
    with monkeypatch.context() as busy, pytest.warns(UserWarning, match="for now. Busy") as warned:
        busy.setattr(renewal, "renew", Mock(side_effect=StoreError("Busy.")))
        visitor.save(rejection())
        eventually(lambda: len(warned))
    visitor.save(rejection("b"))
    assert eventually(lambda: not store.provenance()["outdated"].any())


@pytest.mark.parametrize("mode", [0o644, 0o640, 0o600])
def test_the_secret_is_not_left_in_a_file_that_others_can_read(store, tmp_path, temporary, monkeypatch, mode):
    log = tmp_path / "job.log"
    with log.open("w") as output, monkeypatch.context() as job:
        log.chmod(mode)
        for name in ("stdout", "__stdout__"):
            job.setattr(sys, name, output)
        with hm.review.serve(store, browser=False) as server:
            assert server.url in log.read_text()
            assert log.stat().st_mode & 0o777 == 0o600
        log.chmod(0o644)
        job.setattr(os, "fchmod", Mock(side_effect=PermissionError))
        with pytest.raises(ValueError, match="others can read"):
            hm.review.serve(store, browser=False)
    assert len(log.read_text().splitlines()) == 1


def test_python_ends_a_server_that_was_left_running_in_order(store, temporary):
    store.apply(hm.ops.rms, "pose")
    script = "import sys, hmstore as hm; hm.review.serve(hm.open(sys.argv[1]), browser=False); input()"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", script, store.location], env=environment, **pipes) as python:
        assert Visitor(python.stdout.readline().decode().split()[-1]).save(rejection())[0] == 200
        assert python.communicate(b"\n", timeout=60)[1].decode() == ""
    assert not store.provenance()["outdated"].any()
    assert not list(temporary.iterdir())


def test_the_gallery_is_of_the_whole_store_and_follows_the_marks(store):
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    with hm.review.serve(store, browser=False, sessions=["a"]) as server:
        visitor = Visitor(server.url)
        visitor.save(rejection("b", 2.5))
        types = visitor.script("data/gallery.js")["types"]
        clips = [clip for each in types for clip in each["clips"]]
        assert {(clip["session"], visitor.ask(clip["file"]).status) for clip in clips} == {("a", 200)}
    assert len(types) == 4
    for each in types:
        labels = store["cluster"].sel(axis=each["labels"]["axis"]).values
        assert each["share"] == f"{np.mean(labels[labels >= 0] == each['labels']['cluster']):.0%}"


def test_an_export_can_be_watched_but_not_marked(store, tmp_path):
    with pytest.warns(UserWarning, match="read-only"):
        server = hm.review.serve(hm.open(store.export(tmp_path / "shared.zarr")), browser=False)
    with server:
        visitor = Visitor(server.url)
        assert "no video" in visitor.session("a")["problem"]
        status, answer = visitor.save(rejection())
    assert (status, "read-only" in answer["error"]) == (409, True)


def test_an_empty_store_and_a_port_in_use_are_refused_and_leave_nothing(store, tmp_path, temporary):
    with pytest.raises(NotEnoughDataError, match="no tracked session"):
        hm.review.serve(store_of(tmp_path / "empty.hm"))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        hm.review.serve(store, port=taken.getsockname()[1])
    assert not list(temporary.iterdir())


def test_a_restart_keeps_the_port_and_changes_the_secret(store):
    with hm.review.serve(store, browser=False) as first:
        assert Visitor(first.url).ask().status == 200
    with hm.review.serve(store, browser=False) as second:
        assert (second.port, Visitor(first.url).ask().status) == (first.port, 403)


def test_the_videos_of_a_killed_server_go_at_the_next_start(store, visitor, temporary):
    (running,) = temporary.iterdir()
    (temporary / "hmstore-review-killed").mkdir()
    for folder in temporary.iterdir():
        (folder / "in-use.lock").touch()
        os.utime(folder / "in-use.lock", (0, 0))
    hm.review.serve(store, browser=False).stop()
    assert list(temporary.iterdir()) == [running]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_address_hides_it_from_others_and_tidies_up(
    store, tmp_path, temporary, ending
):
    browser, told = tmp_path / "browser", tmp_path / "told"
    browser.write_text(f'#!/bin/sh\necho "$@" > {told}\n')
    browser.chmod(0o700)
    with subprocess.Popen(
        [sys.executable, "-c", "from hmstore.cli import main; main()", "review", store.location],
        env=os.environ | {"TMPDIR": str(temporary), "BROWSER": str(browser)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            url = command.stdout.readline().split()[-1]
            visitor, (folder,) = Visitor(url), temporary.iterdir()
            assert visitor.ask(visitor.session("a")["views"][0]["file"]).status == 200
            assert visitor.ask(**{"X-Long": "x" * 10**4}).status == 400
            assert eventually(lambda: told.exists() and told.read_text())
            assert told.read_text().strip() == (folder / "open.html").as_uri()
            assert url in (folder / "open.html").read_text()
            assert folder.stat().st_mode & 0o777 == 0o700
        finally:
            command.send_signal(ending)
        assert (command.communicate(timeout=60)[1], command.returncode) == ("", 0)
    assert not list(temporary.iterdir())
