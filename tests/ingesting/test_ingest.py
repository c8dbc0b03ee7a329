import contextlib
import errno
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from encoding import encode

import hmstore as hm
from hmstore.catalogs.demo_video import Head, render_video
from hmstore.errors import InputError, StaleError
from hmstore.ingesting import tasks


def film(path, *degrees, fps=30):
    """A video with a head per amplitude, each shaking at 1 Hz."""
    path.parent.mkdir(exist_ok=True)
    wave = np.sin(2 * np.pi * np.arange(round(2 * fps)) / fps)
    render_video(path, [Head(np.outer(wave, [0, size, 0])) for size in degrees], fps=fps)
    return path


def table(path, seconds=4, fps=30, value=1.0, start=0):
    path.parent.mkdir(exist_ok=True)
    time = start + np.arange(round(seconds * fps)) / fps
    pd.DataFrame({"time": time, "pitch": value * np.sin(time), "yaw": 0.5, "roll": 0.25}).to_csv(
        path, index=False
    )
    return path


def catalog(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text.replace(" ", "\n"))
    return folder


def shake(store, session, spouse):
    return float(store["pose"].sel(session=session, spouse=spouse, angle="yaw").std()) * np.sqrt(2)


@pytest.fixture
def ingest(tmp_path):
    return lambda source, **options: hm.ingest(source, tmp_path / "study.hm", **{"workers": 1} | options)


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are tracked or read from now on."""
    names, read = [], tasks.read_parts

    def spy(job, *rest):
        names.extend(recording.file.name for recording in job.session.recordings)
        return read(job, *rest)

    monkeypatch.setattr(tasks, "read_parts", spy)
    return names


def test_people_are_named_from_left_to_right(tmp_path, ingest):
    store = ingest(film(tmp_path / "v/one.mp4", 10, 3), people=["wife", "husband"])
    assert (store.sessions, store.spouses, store.failures) == (["one"], ["wife", "husband"], {})
    assert shake(store, "one", "wife") == pytest.approx(10, rel=0.25)
    assert shake(store, "one", "husband") == pytest.approx(3, rel=0.25)
    assert store.table().loc["one", ["n_frames", "source", "source_fps"]].tolist() == [60, "mesh", 30]


@pytest.mark.parametrize("tracker", ["mesh", "corners"])
@pytest.mark.parametrize(("heads", "people"), [((8,), ["solo"]), ((8, 4), ["left", "right"])])
def test_unnamed_people_are_counted(tmp_path, ingest, tracker, heads, people):
    store = ingest(film(tmp_path / "v/one.mp4", *heads).parent, tracker=tracker)
    assert store.spouses == people and ("pose" in store) == (tracker == "mesh")
    assert (store.coverage("motion") > 0.9).all()


def test_settings_left_unsaid_stay_and_new_ones_replace_the_old(tmp_path, ingest, reads):
    video = film(tmp_path / "v/one.mp4", 8, 4)
    ingest(video, tracker="corners")
    ingest(video, people=["wife", "husband"])
    store = ingest(video)
    assert (len(reads), store.spouses, store.table().source.item()) == (1, ["wife", "husband"], "corners")
    assert ingest(video, tracker="mesh").table().source.item() == "mesh"


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([25, 25, 30], 25),
        ([25, 60], 60),
        ([30000 / 1001] * 2 + [30], 30000 / 1001),
        ([14.1, 14.2, 29.9, 29.3], 30),
    ],
)
def test_the_store_takes_the_most_common_rate(tmp_path, ingest, rates, expected):
    for number, rate in enumerate(rates):
        table(tmp_path / f"t/{number}.csv", seconds=20, fps=rate)
    store = ingest(tmp_path / "t")
    assert store.fps == pytest.approx(expected)
    np.testing.assert_allclose(store.table().source_fps, rates, atol=0.001)
    pitch = store["pose"].sel(angle="pitch")[:, 0, 10:400]
    np.testing.assert_allclose(pitch - np.sin(pitch.time), 0, atol=1e-3)


def test_fps_is_the_clock_only_of_a_table_that_has_none(tmp_path, ingest):
    table(tmp_path / "t/timed.csv", fps=50)
    (tmp_path / "t/bare.csv").write_text(
        "frame,pitch,yaw,roll\n" + "".join(f"{n},1.5,2.5,3.5\n" for n in range(50))
    )
    with pytest.warns(UserWarning, match="bare.csv.*no usable clock"):
        ingest(tmp_path / "t")
    store = ingest(tmp_path / "t", fps=25)
    assert store.fps == 50 and store.table().n_frames.to_dict() == {"timed": 200, "bare": 99}
    assert not ingest(tmp_path / "t").failures
    with pytest.raises(InputError, match="runs at 50 fps"):
        ingest(film(tmp_path / "v/one.mp4", 5), fps=25)


def test_bad_files_are_named_and_the_others_stored(tmp_path, ingest):
    good = film(tmp_path / "v/good.mp4", 8)
    (tmp_path / "v/empty.mp4").touch()
    (tmp_path / "v/notes.avi").write_text("not a video\n" * 99)
    (tmp_path / "v/short.mp4").write_bytes(good.read_bytes()[:9000])
    cut = film(tmp_path / "v/cut.mkv", 8)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    encode(tmp_path / "v/wall.mp4", [np.full((120, 160, 3), n, np.uint8) for n in range(30)])
    bad = ["cut.mkv", "empty.mp4", "gone.mp4", "notes.avi", "short.mp4", "wall.mp4"]
    rows = " ".join(f"{name[:-4]},child,{name}" for name in [*bad, "good.mp4"])
    with pytest.warns(UserWarning) as caught:
        store = ingest(catalog(tmp_path / "v", recordings=f"session,spouse,file {rows}"))
    assert store.sessions == ["good"] and list(store.failures) == [name[:-4] for name in bad]
    assert len(caught) == len(bad)
    for name, message in zip(bad, store.failures.values(), strict=True):
        assert name in message and "\n" not in message


def test_if_nothing_can_be_stored_it_raises_and_leaves_no_store(tmp_path, ingest):
    wall = encode(tmp_path / "wall.mp4", [np.full((120, 160, 3), n, np.uint8) for n in range(30)])
    with pytest.raises(InputError, match=r'No face was found in "wall.mp4"'):
        ingest(wall)
    assert not (tmp_path / "study.hm").exists()


def test_a_second_run_skips_what_is_done_also_after_a_move(tmp_path, ingest, reads):
    table(tmp_path / "t/a.csv")
    version = ingest(tmp_path / "t").version
    assert ingest(tmp_path / "t").version == version
    shutil.copytree(tmp_path / "t", tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "t")
    table(tmp_path / "moved/b.csv")
    store = ingest(tmp_path / "moved")
    assert reads == ["a.csv", "b.csv"] and store.sessions == ["a", "b"]
    assert store.origins()["a"]["recordings"][0]["file"] == str((tmp_path / "moved/a.csv").resolve())


def test_a_file_that_changed_replaces_its_session_and_says_so(tmp_path, ingest):
    store = ingest(table(tmp_path / "t/a.csv"))
    store.apply(hm.ops.rms, "pose")
    with pytest.warns(UserWarning, match="has changed"):
        store = ingest(table(tmp_path / "t/a.csv", seconds=2, value=3))
    assert store.table().n_frames.item() == 60 and store["pose"].max() == pytest.approx(3, abs=0.01)
    with pytest.raises(StaleError):
        store["rms"]


def test_another_source_cannot_take_a_stored_name(tmp_path, ingest):
    before = ingest(table(tmp_path / "first/a.csv").parent)["pose"].values
    table(tmp_path / "second/a.csv", value=9)
    table(tmp_path / "second/b.csv", value=5)
    with pytest.warns(UserWarning, match="a.csv.* would replace other data"):
        store = ingest(tmp_path / "second")
    assert list(store.failures) == ["a"] and store.sessions == ["a", "b"]
    np.testing.assert_array_equal(store["pose"].values[:1], before)


@pytest.fixture
def study(tmp_path):
    for name in "ab":
        table(tmp_path / f"c/{name}.csv", value=ord(name))
    return catalog(
        tmp_path / "c",
        recordings="session,spouse,file,age a,wife,a.csv,31 b,husband,b.csv,40",
        sessions="session,group a,g1 b,g2",
        scores="session,spouse,rater,Blame a,wife,r1,3 a,wife,r2,4 b,husband,r1,7",
        events="session,label,start,end a,play,0,1",
    )


def test_corrections_go_in_one_commit_without_reading_again(study, ingest, reads):
    commits = len(ingest(study).history())
    catalog(
        study,
        sessions="session,group a,g1 b,g1",
        scores="session,spouse,rater,Blame a,wife,r1,5 b,husband,r1,8",
        events="session,label,start,end b,rest,1,2",
    )
    store = ingest(study)
    assert len(reads) == 2 and len(store.history()) == commits + 1
    assert store["scores"].sum(["spouse", "code", "rater"]).values.tolist() == [5, 8]
    assert store.people()[["group", "age"]].values.tolist() == [["g1", 31], ["g1", 40]]
    assert store.events[["session", "label"]].values.tolist() == [["b", "rest"]]


def test_scores_can_be_corrected_after_the_recordings_are_gone(study, ingest):
    ingest(study)
    (study / "a.csv").unlink()
    with pytest.warns(UserWarning, match="a.csv"):
        store = ingest(catalog(study, scores="session,spouse,rater,Blame a,wife,r1,9"))
    assert store["scores"].max() == 9 and store.coverage("pose").sel(session="a", spouse="wife") == 1


def test_people_and_sessions_keep_the_catalogs_order_whichever_is_stored_first(study, ingest):
    table(study / "b.csv", seconds=40)
    store = ingest(study)
    assert (store.sessions, store.spouses) == (["a", "b"], ["wife", "husband"])


def test_ratings_are_held_over_their_bins_and_can_be_corrected_or_withdrawn(study, ingest, reads):
    rated = "session,spouse,rater,file a,wife,r3,r.csv"
    store = ingest(catalog(study, ratings=rated, r="Second,Rating 1,10 2,20 3,30 4,40"))
    ratings = lambda: store["ratings"].sel(session="a", spouse="wife", rater="r3").values  # noqa: E731
    np.testing.assert_array_equal(ratings(), np.repeat([10, 20, 30, 40], 30))
    assert store.people().rating_bin["a", "wife"] == 1
    ingest(catalog(study, r="Second,Rating 2,-5 4,5"))
    np.testing.assert_array_equal(ratings(), np.repeat([-5, 5], 60))
    (study / "ratings.csv").unlink()
    ingest(study)
    assert "ratings" not in store and len(reads) == 2 and store["scores"].count() == 3


@pytest.mark.parametrize(("seconds", "word"), [(2, "shorter"), (9, "longer")])
def test_a_rating_of_another_length_is_reported_by_name(study, ingest, seconds, word):
    rows = " ".join(f"{second + 1},5" for second in range(seconds))
    catalog(study, ratings="session,spouse,rater,file a,wife,r1,r.csv", r=f"Second,Rating {rows}")
    with pytest.warns(UserWarning, match=f'"r.csv" is {word}'):
        store = ingest(study)
    assert store["ratings"].count() == min(seconds, 4) * 30 and store.table().n_frames["a"] == 120


def test_a_rating_off_the_scale_is_left_out_until_it_is_mended(study, ingest):
    catalog(
        study, ratings="session,spouse,rater,file,low,high a,wife,r1,r.csv,1,9", r="Second,Rating 2,5 4,55"
    )
    for _ in range(2):
        with pytest.warns(UserWarning, match="r.csv.*off the scale"):
            store = ingest(study)
        assert list(store.failures) == ["a"] and store["ratings"].count() == 0 and "a" in store.sessions
    assert not ingest(catalog(study, r="Second,Rating 2,5 4,6")).failures


@pytest.mark.parametrize("start", [0, 4])
def test_a_split_table_is_joined_whether_or_not_its_clock_starts_again(tmp_path, ingest, start):
    table(tmp_path / "c/1.csv")
    table(tmp_path / "c/2.csv", start=start)
    store = ingest(catalog(tmp_path / "c", recordings="session,spouse,file s,a,1.csv s,a,2.csv"))
    time = np.arange(120) / 30
    np.testing.assert_allclose(store["pose"][0, 0, :, 0], np.sin(np.r_[time, start + time]), atol=1e-6)


def test_two_files_of_one_person_may_not_cover_the_same_time(tmp_path, ingest):
    table(tmp_path / "c/1.csv")
    table(tmp_path / "c/2.csv")
    with pytest.raises(InputError, match=r'"2.csv" gives the `pose` of a for a time'):
        ingest(catalog(tmp_path / "c", recordings="session,spouse,file,offset s,a,1.csv,0 s,a,2.csv,1"))


def test_a_part_without_a_face_takes_its_time_and_spoils_nothing(tmp_path, ingest):
    film(tmp_path / "c/face.mp4", 8)
    encode(tmp_path / "c/wall.mp4", [np.full((120, 160, 3), n, np.uint8) for n in range(30)])
    with pytest.warns(UserWarning, match='a was not found in "wall.mp4"'):
        store = ingest(catalog(tmp_path / "c", recordings="session,spouse,file s,a,wall.mp4 s,a,face.mp4"))
    np.testing.assert_array_equal(store["pose"][0, 0, :, 0].notnull(), np.arange(90) >= 30)


def test_an_export_is_merged(study, ingest, tmp_path):
    first = ingest(study)
    first.export(tmp_path / "shared.zarr")
    merged = hm.ingest(tmp_path / "shared.zarr", tmp_path / "other.hm")
    xr.testing.assert_equal(merged["pose"], first["pose"])


def failing(monkeypatch, fail):
    """Make the commit of session b call `fail` first, in whichever process it runs."""

    class Failing(tasks.Commit):
        def __call__(self):
            if self.job.name == "b":
                fail()
            super().__call__()

    monkeypatch.setattr("hmstore.ingesting.run.Commit", Failing)


def test_a_file_that_crashes_its_worker_fails_alone(tmp_path, ingest, monkeypatch):
    for name in "abc":
        table(tmp_path / f"t/{name}.csv")
    failing(monkeypatch, lambda: os._exit(1))
    with pytest.warns(UserWarning, match='"b.csv" crashed its worker'):
        store = ingest(tmp_path / "t", workers=2)
    assert store.sessions == ["a", "c"] and list(store.failures) == ["b"]


@pytest.mark.parametrize("where", ["here", "processes", "cluster"])
def test_a_bug_is_owned_with_its_traceback_and_stops_no_other_session(tmp_path, ingest, monkeypatch, where):
    from distributed import Client

    def slip():
        return {}["no such key"]

    for name in "abc":
        table(tmp_path / f"t/{name}.csv")
    failing(monkeypatch, slip)
    with contextlib.ExitStack() as stack, pytest.warns(UserWarning, match="bug in hmstore") as caught:
        if where == "cluster":
            stack.enter_context(Client(processes=False, n_workers=1, dashboard_address=None))
        store = ingest(tmp_path / "t", workers={"here": 1, "processes": 2, "cluster": None}[where])
    assert store.sessions == ["a", "c"] and list(store.failures) == ["b"]
    told = str(caught.pop(UserWarning).message)
    assert "Traceback" in told and "in slip\n" in told and told.endswith("KeyError: 'no such key'")
    assert "could not be read" not in told


@pytest.mark.parametrize(
    ("error", "file"),
    [
        (PermissionError(errno.EACCES, "Permission denied", "rating.csv"), "rating.csv"),
        (OSError(errno.EIO, "Input/output error"), "b.csv"),
        (MemoryError(), "b.csv"),
    ],
)
def test_a_file_that_the_machine_cannot_read_is_named(tmp_path, ingest, monkeypatch, error, file):
    def refuse():
        raise error

    for name in "ab":
        table(tmp_path / f"t/{name}.csv")
    failing(monkeypatch, refuse)
    with pytest.warns(UserWarning, match=f'b: "{file}" could not be read'):
        store = ingest(tmp_path / "t")
    assert store.sessions == ["a"] and "\n" not in store.failures["b"]


@pytest.mark.parametrize("moved", [False, True])
def test_a_stored_file_that_can_no_longer_be_read_stops_no_other(tmp_path, ingest, monkeypatch, moved):
    folder = tmp_path / "t"
    for name in "ab":
        table(folder / f"{name}.csv")
    before = ingest(folder)["pose"].load()
    if moved:
        folder = folder.rename(tmp_path / "elsewhere")
    table(folder / "c.csv")
    os.utime(folder / "b.csv", (0, 0))
    opening = type(folder).open

    def refusing(path, *arguments, **options):
        if path.name == "b.csv":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return opening(path, *arguments, **options)

    monkeypatch.setattr(type(folder), "open", refusing)
    with pytest.warns(UserWarning, match='b: "b.csv" could not be read'):
        store = ingest(folder)
    assert store.sessions == ["a", "b", "c"] and list(store.failures) == ["b"]
    xr.testing.assert_equal(store["pose"].sel(session=["a", "b"]), before)


def test_a_cluster_gives_the_local_result_and_says_what_it_cannot_see(study, tmp_path, ingest, monkeypatch):
    from distributed import Client

    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None):
        store = hm.ingest(study, tmp_path / "cluster.hm")
        (tmp_path / "file").touch()
        monkeypatch.setenv("HMSTORE_MODELS", str(tmp_path / "file/models"))
        with pytest.raises(InputError, match=r"worker at .* cannot run the face models"):
            hm.ingest(film(tmp_path / "v/one.mp4", 5), tmp_path / "unseen.hm")
        # The client has read the catalog by the time that the workers look for its files.
        read = hm.catalogs.read(study)
        monkeypatch.setattr(hm.catalogs, "read", lambda *_, **__: read)
        (study / "a.csv").rename(study / "away")
        with pytest.raises(InputError, match=r"cannot see 1 of the 2 files, such as .*a\.csv"):
            hm.ingest(study, tmp_path / "unseen.hm")
        (study / "away").rename(study / "a.csv")
    xr.testing.assert_equal(store.dataset(), ingest(study).dataset())
