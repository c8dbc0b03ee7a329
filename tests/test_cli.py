import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from known_motion import clip
from stores import same, sessions

import hmstore as hm
from hmstore.cli import SOME_FAILED, main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, answer=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def store(cli):
    return hm.create("study.hm").write(sessions())


def test_run_stores_the_good_files_and_names_each_bad_one_on_a_line(cli, tmp_path):
    videos = tmp_path / "videos"
    videos.mkdir()
    whole = clip(videos / "one_face.mp4").read_bytes()
    clip(videos / "no_face.mp4", leave=slice(None))
    (videos / "empty.mp4").touch()
    (videos / "text.avi").write_text("not a video")
    (videos / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    output = cli("run", "videos", "out.hm", "--workers=1", status=SOME_FAILED)
    for name in ("no_face.mp4", "empty.mp4", "text.avi", "cut.mp4"):
        assert sum(name in line for line in output.splitlines()) == 1
    assert hm.open("out.hm").sessions == ["one_face"]
    assert {"spectrum", "rms"} <= set(hm.open("out.hm"))
    assert "Skipped" in output
    assert str(tmp_path) not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["info", "absent.hm"], "does not exist"),
        (["ingest", "absent.mp4", "new.hm"], "absent.mp4"),
        (["export", "study.hm", "out.xls"], ".parquet"),
        (["export", "study.hm", "out.zip", "--where", "conditon=play"], "Did you mean 'condition'"),
        (["report", "study.hm", "--group", "conditon"], 'Did you mean "condition"'),
        (["export", "study.hm", "out.csv", "--measures", "--group", "dyad"], 'no column "dyad"'),
        (["remove", "study.hm", "nobody", "--yes"], "no session 'nobody'"),
    ],
)
def test_a_mistake_gets_one_line(cli, store, tmp_path, arguments, message):
    (line,) = cli(*arguments, status=1).splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["study.hm"]


def test_a_catalog_goes_to_a_report_and_to_measures_by_a_group_of_its_own(cli, tmp_path):
    catalog, rng = tmp_path / "my study", np.random.default_rng(0)
    catalog.mkdir()
    rows = ["session,spouse,file,position,fps"]
    for n in range(4):
        np.savetxt(catalog / f"{n}.txt", rng.integers(0, 99, (400, 2)), fmt="%d")
        rows += [f"s{n},a,{n}.txt,left,10", f"s{n},b,{n}.txt,right,10"]
    (catalog / "recordings.csv").write_text("\n".join(rows))
    (catalog / "sessions.csv").write_text("session,dyad\n" + "".join(f"s{n},d{n}\n" for n in range(4)))
    output = cli("run", "my study", "study.hm", "--group=dyad", "--workers=1")
    assert f"hmstore run 'my study' {tmp_path / 'study.hm'} --group dyad" in output
    cli("export", "study.hm", "measures.csv", "--measures", "--group=dyad", "--workers=1")
    assert pd.read_csv("measures.csv")["synchrony_excess"].notna().sum() == 8
    assert "dyad=VALUE" in cli("export", "study.hm", "out.csv", "--where", "dyad", status=2)


def test_exclusions_change_the_rms_and_can_be_undone(cli, store, tmp_path):
    before = store.apply(hm.ops.rms, "pose").load()
    (tmp_path / "marks.csv").write_text("session,spouse,start,end\na,wife,0,2\n")
    assert "Computed again: rms" in cli("exclude", "study.hm", "marks.csv")
    expected = hm.ops.rms(sessions().pose.sel(session="a", spouse="wife")[60:])
    assert store["rms"].sel(session="a", spouse="wife").values == pytest.approx(expected.values)
    cli("exclude", "study.hm", "marks.csv", "--undo")
    same(store["rms"], before)


def test_exclude_names_the_rows_that_it_cannot_use_and_fails(cli, store, tmp_path):
    file = tmp_path / "marks.csv"
    file.write_text("session,spouse,start,end\n\nA,wife,0,2\nb,wfie,0,2\n")
    output = cli("exclude", "study.hm", "marks.csv", status=1)
    assert "row 3: the store has no session 'A'. Did you mean \"a\"?" in output
    assert "row 4: 'wfie' is not one" in output
    assert 'Did you mean "wife"?' in output
    file.write_text("session,spouse,start,end\na,wife,0,2\na,wife,1500,2000\n")
    assert "row 3: a, rejected, wife, 1500 s" in cli("exclude", "study.hm", "marks.csv", status=1)
    assert store.exclusions["end"].tolist() == [2]
    file.write_text("session,spouse,start,end\na,wife,0,3\n")
    assert "nothing was lifted" in cli("exclude", "study.hm", "marks.csv", "--undo", status=1)


def test_a_selection_goes_to_a_collaborator_and_into_their_store(cli, store):
    cli("export", "study.hm", "part.zip", "--where=condition=play", "--where=age=30", "--where=age=35")
    assert "is whole" in cli("verify", "part.zip")
    cli("ingest", "part.zip", "theirs.hm")
    assert hm.open("theirs.hm").sessions == ["b", "c"]
    assert "b, c" in cli("ingest", "part.zip", "theirs.hm", status=1)
    cli("export", "theirs.hm", "table.csv")
    assert set(pd.read_csv("table.csv").age) == {30, 35}


def test_an_export_names_the_columns_that_it_leaves_out_and_takes_a_choice(cli, store):
    store.write(xr.Dataset({"clip": ("session", ["a/b.wav"] * 3)}, {"session": store.sessions}))
    assert "file paths: `clip`" in cli("export", "study.hm", "usual.csv")
    cli("export", "study.hm", "chosen.csv", "--columns=clip,age")
    cli("export", "study.hm", "bare.csv", "--columns=")
    usual, chosen, bare = (set(pd.read_csv(f"{name}.csv")) for name in ("usual", "chosen", "bare"))
    assert (usual - bare, chosen - bare) == ({"condition", "age"}, {"clip", "age"})


def test_an_export_says_when_tracker_versions_are_mixed(cli, store):
    facts = {
        "source": ("session", ["mesh"] * 3),
        "tracker_version": ("session", [float("nan"), 2, 2], hm.schema.TRACKER_VERSION.attrs),
    }
    store.write(xr.Dataset(facts, {"session": store.sessions}))
    assert "versions are mixed" in cli("export", "study.hm", "all.csv")
    assert "versions are mixed" not in cli("export", "study.hm", "new.csv", "--where=tracker_version=2")


def test_removal_first_says_what_it_voids(cli, store):
    cli("tag", "study.hm", "paper")
    assert "[paper]" in cli("history", "study.hm")
    assert "3 sessions" in cli("info", "study.hm", "--version=paper")
    assert "still open: paper" in cli("remove", "study.hm", "a", answer="n", status=1)
    assert "a" in store.sessions
    cli("remove", "study.hm", "a", answer="y")
    assert store.sessions == ["b", "c"]
    assert "less 1 session" in cli("history", "study.hm")
    assert "less 1 session" in cli("info", "study.hm", "--version=paper").splitlines()[-1]


def test_compacting_first_lists_what_would_go(cli, store):
    cli("tag", "study.hm", "paper")
    store.drop("pose")
    assert "Create the store" in cli("compact", "study.hm", answer="n", status=1)
    assert len(store.history()) == 3 and "Create the store" in cli("history", "study.hm")
    assert "Freed" in cli("compact", "study.hm", "--yes")
    assert "Create the store" not in cli("history", "study.hm")
    assert "Nothing to free" in cli("compact", "study.hm")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGINT to send")
def test_ctrl_c_keeps_what_is_done_and_shows_no_traceback(tmp_path):
    path, videos = tmp_path / "out.hm", tmp_path / "videos"
    videos.mkdir()
    first = clip(videos / "0.mp4", 2, frames=300)
    for number in range(1, 26):
        shutil.copy(first, videos / f"{number}.mp4")
    command = [sys.executable, "-m", "hmstore", "ingest", videos, path, "--workers=2"]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as process:
        while process.poll() is None and not (path.exists() and hm.open(path).sessions):
            time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert 1 <= len(hm.open(path).sessions) < 26
    assert hm.open(path).verify() == []
