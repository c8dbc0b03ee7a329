"""What a catalog may withdraw and rename, and what it must leave alone."""

import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from stores import events, intervals, same

import hmstore as hm
from hmstore.errors import InputError, StaleError
from hmstore.ingesting import tasks

pytestmark = pytest.mark.filterwarnings("ignore")

HEADER = "session,spouse,file,position,fps,offset"
A, B = "a,wife,a.txt,left,10, a,husband,a.txt,right,10,", "b,wife,b.txt,left,10, b,husband,b.txt,right,10,"


def lab(folder, *rows, **tables):
    """Two files of motion energy, with a column for each face."""
    folder.mkdir(exist_ok=True)
    for name in {"a", "b"} - {file.stem for file in folder.parent.glob("*/*.txt")}:
        np.savetxt(folder / f"{name}.txt", np.random.default_rng(ord(name)).random((40, 2)), "%.3f")
    if rows:
        tables["recordings"] = " ".join([HEADER, *rows])
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text.replace(" ", "\n"))
    return folder


@pytest.fixture
def folder(tmp_path):
    return lab(tmp_path / "c", A, B, sessions="session,group,age a,g1,30 b,g2,40")


@pytest.fixture
def store(folder):
    store = hm.ingest(folder, folder.parent / "s.hm", workers=1)
    return store.exclude(intervals(("a", "wife", 1, 2)))


@pytest.fixture
def ingest(store):
    return lambda source, **options: hm.ingest(source, store, workers=1, **options)


@pytest.fixture
def no_reading(store, monkeypatch):
    monkeypatch.setattr(tasks, "read_parts", lambda job, fps: pytest.fail(f"{job.name} was read again"))


def marks(store):
    return store.exclusions[["session", "spouse", "start", "end"]].values.tolist()


def test_renaming_moving_swapping_and_putting_back_read_nothing(folder, store, ingest, no_reading):
    before = store["energy"].sel(session="a").values
    store.apply(abs, "energy", name="size")
    (folder / "sessions.csv").unlink()
    assert "Withdrew 1 session (a)" in ingest(lab(folder, B)).changes[0]
    assert store.sessions == ["b"] and marks(store) == [] and "age" not in store
    ingest(lab(folder, A, B))
    same(store["size"].sel(session="a"), before)
    moved = folder.rename(folder.with_name("moved"))
    with pytest.warns(UserWarning, match=r"Renamed 1 session \(a to z\)"):
        ingest(lab(moved, "z,mother,a.txt,right,10, z,husband,a.txt,left,10,", B))
    assert store.sessions == ["z", "b"] and marks(store) == [["z", "husband", 1, 2]]
    same(store["energy"].sel(session="z", spouse=["husband", "mother"]), before)
    with pytest.raises(StaleError):
        store["size"]


def test_a_session_whose_history_has_gone_is_read_again(folder, store, ingest):
    (folder / "sessions.csv").unlink()
    ingest(lab(folder, B)).remove("b", confirm=True)
    assert ingest(lab(folder, A)).changes == ["Added 1 session (a)."]


def test_it_is_no_rename_if_the_old_name_stays_or_two_new_ones_have_the_file(folder, store, ingest):
    (folder / "sessions.csv").unlink()
    ingest(lab(folder, A, B.replace("b,", "y,"), B.replace("b,", "z,"), A.replace("a,", "x,")))
    assert store.sessions == ["a", "y", "z", "x"] and marks(store) == [["a", "wife", 1, 2]]
    assert list(store.history()["message"]).count("Ingest y") == 1


def test_loose_files_and_failing_rows_withdraw_nothing(folder, store, ingest):
    before = store.dataset().load()
    (folder / "part").mkdir()
    shutil.copy(folder / "a.txt", folder / "part/other.txt")
    for source in (folder / "a.txt", folder / "part"):
        assert "Left 1 session" in ingest(source, fps=10).changes[0]
    (folder / "b.txt").unlink()
    assert list(ingest(folder).failures) == ["b"]
    with pytest.raises(InputError, match=r"sessions\.csv"):
        ingest(lab(folder, A))
    xr.testing.assert_identical(store.dataset(), before)


def test_a_file_that_is_gone_from_a_plain_folder_stays_and_a_renamed_one_is_known(tmp_path):
    folder = lab(tmp_path / "plain")
    store = hm.ingest(folder, tmp_path / "s.hm", fps=10, workers=1).exclude(intervals(("a", "left", 1, 2)))
    (folder / "a.txt").rename(folder / "z.txt"), (folder / "b.txt").unlink()
    hm.ingest(folder, store, workers=1)
    assert store.sessions == ["z", "b"] and marks(store) == [["z", "left", 1, 2]]


def test_a_mark_waits_while_its_face_is_not_tracked(folder, store, ingest):
    ingest(lab(folder, "a,wife,a.txt,right,10,", B))
    assert marks(store) == [] and store["energy"].sel(session="a").count() == 40
    ingest(lab(folder, "a,wife,a.txt,left,10,3", B))
    assert marks(store) == [["a", "wife", 4, 5]]


@pytest.mark.parametrize("role", ["wife", "mother"])
def test_a_mark_stays_if_its_seat_is_only_spelled_otherwise(folder, store, ingest, role):
    rows = f"session,spouse,file,column,fps a,{role},a.txt,1,10 a,husband,a.txt,2,10 b,wife,b.txt,1,10"
    assert marks(ingest(lab(folder, recordings=rows))) == [["a", role, 1, 2]]


def test_a_role_that_names_another_column_is_read_and_not_renamed(folder, store, ingest):
    (folder / "t.txt").write_text("wife child\n" + "1 2\n" * 20)
    for role, value in [("wife", 1), ("child", 2)]:
        ingest(lab(folder, A, B, f"t,{role},t.txt,,10,"))
        assert store["energy"].sel(session="t", spouse=role).mean() == value


def test_a_mark_stays_on_its_part_of_a_split_recording(folder, store, ingest):
    (folder / "sessions.csv").unlink()
    first, second = "a,wife,a.txt,left,10,", "a,wife,b.txt,left,10,"
    ingest(lab(folder, first, second))
    store.exclude(intervals(("a", "", 3, 5)))
    ingest(lab(folder, second, first))
    assert marks(store) == [["a", "wife", 0, 1], ["a", "wife", 5, 6], ["a", "wife", 7, 8]]


def test_the_users_value_holds_until_the_catalog_changes_its_own_and_then_returns(folder, store, ingest):
    def age(cell):
        return ingest(lab(folder, sessions=f"session,age a,{cell} b,40"))["age"].sel(session="a")

    store.write(xr.Dataset({"age": ("session", [31])}, {"session": ["a"]}))
    assert [age(30), age(32), age("")] == [31, 32, 31]


def test_events_of_the_user_and_of_the_catalog_leave_each_other_alone(folder, store, ingest):
    ingest(lab(folder, events="session,label,start,end a,play,0,1"))
    store.set_events(events(("a", "mine", 1, 2)))
    assert not ingest(folder).changes and list(store.events["label"]) == ["play", "mine"]
    (folder / "events.csv").unlink()
    assert "1 event" in ingest(folder).changes[0] and list(store.events["label"]) == ["mine"]


def test_what_was_derived_from_events_goes_with_the_last_of_them(folder, store, ingest):
    ingest(lab(folder, events="session,label,start,end a,play,0,1")).apply(hm.ops.rms, "energy", "events")
    (folder / "events.csv").unlink()
    assert "Dropped rms" in ingest(folder).changes[-1] and hm.refresh(store) == []


def test_a_whole_copy_of_a_catalog_is_that_catalog(folder, store, ingest, no_reading):
    copy = shutil.copytree(folder, folder.with_name("copy"))
    ingest(lab(copy, A, sessions="session,group a,g1"))
    assert store.sessions == ["a"] and "age" not in store


def test_another_catalog_takes_over_only_what_it_states(folder, store, ingest, no_reading):
    (folder / "catalog.toml").write_text('name = "Ours"')
    ingest(folder)
    copy = shutil.copytree(folder, folder.with_name("copy"), ignore=shutil.ignore_patterns("b.txt"))
    said = " ".join(ingest(lab(copy, A, sessions="session,group a,g1")).changes)
    assert "keeps 1 session (b)" in said and "only another catalog states" in said
    (copy / "sessions.csv").unlink(), (copy / "catalog.toml").unlink()
    assert ingest(copy).table()[["group", "age"]].values.tolist() == [["", 30], ["g2", 40]]
    assert store.attrs == {}


def test_a_new_event_label_outdates_only_its_session(store):
    store.set_events(events(("a", "play", 0, 3), ("b", "rest", 0, 3)))
    store.apply(hm.ops.rms, "energy", "events")
    store.apply(lambda mask: mask.sum("frame"), "events", name="count")
    store.set_events(events(("b", "first", 0, 1), ("b", "rest", 0, 3)))
    assert store.provenance()["outdated"].tolist() == [1, 2]
    hm.refresh(store)
    xr.testing.assert_allclose(store["rms"], store.compute(hm.ops.rms, "energy", "events"))
    assert store.apply(lambda mask: mask.sum("frame"), "events", name="count").sum() == 2 * 70


def test_a_setting_goes_back_to_what_the_user_gave(folder, store, ingest):
    store.set_attrs(name="Mine")
    (folder / "catalog.toml").write_text('name = "Theirs"\n[analyses.dyads]\nwindow = 20')
    assert ingest(folder).attrs == {"name": "Theirs", "analyses": {"dyads": {"window": 20}}}
    (folder / "catalog.toml").unlink()
    assert ingest(folder).attrs == {"name": "Mine"}


def test_a_merged_store_keeps_its_exclusions_its_catalog_and_its_own_groups(folder, store, tmp_path):
    own = store.select(session="b").dataset().assign_coords(session=["o"]).assign(group=("session", ["g1"]))
    ours, same_people = (hm.create(tmp_path / name, fps=10).write(own) for name in ("1.hm", "2.hm"))
    assert same_people.merge(store, same_groups=True).table()["group"].tolist() == ["g1", "g1", "g2"]
    with pytest.warns(UserWarning, match=r"g1 as g1 \(s\)"):
        ours.merge(store)
    with warnings.catch_warnings(action="error"):
        assert not hm.ingest(folder, ours, workers=1).changes
    assert ours.table()["merged_from"].tolist() == ["", "s", "s"]
    assert ours.table()["group"].tolist() == ["g1", "g1 (s)", "g2"]
    assert ours["energy"].sel(session="a").count() == 70
    assert ours.exclude(ours.exclusions, undo=True)["energy"].sel(session="a").count() == 80
    hm.ingest(lab(folder, sessions="session,group a,g2 b,g1"), ours, workers=1)
    assert ours.table()["group"].tolist() == ["g1", "g2", "g1 (s)"]
    assert pd.isna(ours.table()["age"][["a", "b"]]).all()


@pytest.mark.parametrize(
    "rows",
    [
        f"{HEADER} z,wife,a.txt,2,10, z,husband,a.txt,1,10,",
        "session,spouse,file,column,fps z,wife,a.txt,2,10 z,husband,a.txt,1,10",
    ],
)
def test_a_mark_follows_its_face_through_a_swap_that_picks_faces_in_another_way(folder, store, ingest, rows):
    (folder / "sessions.csv").unlink()
    before = store["energy"].sel(session="a", spouse="wife").values
    assert marks(ingest(lab(folder, recordings=rows))) == [["z", "husband", 1, 2]]
    same(store["energy"].sel(session="z", spouse="husband"), before)


def test_three_unnamed_people_are_known_again_by_their_numbers(tmp_path):
    folder = tmp_path / "plain"
    folder.mkdir()
    np.savetxt(folder / "a.txt", np.random.default_rng(0).random((40, 3)), "%.3f")
    store = hm.ingest(folder, tmp_path / "s.hm", fps=10, workers=1).exclude(intervals(("a", "person2", 1, 2)))
    rows = [HEADER, "z,child,a.txt,3,10,", "z,father,a.txt,2,10,", "z,mother,a.txt,1,10,"]
    (folder / "recordings.csv").write_text("\n".join(rows))
    assert marks(hm.ingest(folder, store, workers=1)) == [["z", "father", 1, 2]]


def test_the_users_values_follow_a_role_that_is_renamed_and_swapped_at_once(folder, store, ingest):
    coords = {"session": ["a"], "spouse": ["wife", "husband"]}
    store.write(xr.DataArray([[1.0, 2.0]], coords, name="mood"))
    ingest(lab(folder, "a,mother,a.txt,right,10, a,husband,a.txt,left,10,", B))
    assert store["mood"].sel(session="a", spouse=["mother", "husband"]).values.tolist() == [1, 2]
    assert marks(store) == [["a", "husband", 1, 2]]


@pytest.mark.parametrize("first_file", ["missing", "the same"])
def test_a_second_wave_with_the_same_names_replaces_nothing(folder, store, ingest, first_file):
    before = store["energy"].values
    wave = shutil.copytree(folder, folder.with_name("wave2"))
    np.savetxt(wave / "b.txt", np.ones((40, 2)), "%.3f")
    lab(wave, sessions="session,age a,30 b,99")
    if first_file == "missing":
        (wave / "a.txt").unlink()
        with pytest.raises(InputError, match="would replace other data"):
            ingest(wave)
    else:
        assert "would replace other data" in ingest(wave).failures["b"]
    same(store["energy"], before)
    assert store.table()[["group", "age"]].values.tolist() == [["g1", 30], ["g2", 40]]


def test_a_moved_catalog_knows_a_session_whose_file_is_missing(folder, store, ingest, no_reading):
    moved = folder.rename(folder.with_name("moved"))
    (moved / "a.txt").unlink(), (moved / "sessions.csv").unlink()
    ingest(lab(moved, recordings=" ".join([HEADER, A.replace("a,", "z,"), B])))
    assert store.sessions == ["z", "b"] and marks(store) == [["z", "wife", 1, 2]]


def test_a_copy_of_the_recordings_without_their_tables_withdraws_nothing(tmp_path):
    folder = lab(tmp_path / "plain", sessions="session,age a,30 b,40")
    store = hm.ingest(folder, tmp_path / "s.hm", fps=10, workers=1)
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.csv"))
    assert hm.ingest(copy, store, workers=1).table()["age"].tolist() == [30, 40]


def test_the_user_is_told_that_their_events_do_not_correct_the_catalogs(folder, store, ingest):
    ingest(lab(folder, events="session,label,start,end a,play,0,2"))
    with warnings.catch_warnings(action="error"):
        store.set_events(events(("a", "play", 0, 2), ("a", "play", 3, 4), ("b", "play", 0, 1)))
    with pytest.warns(UserWarning, match="other events labelled play"):
        store.set_events(events(("a", "play", 1, 2)))


def test_stores_that_are_merged_under_one_name_share_their_groups(store, tmp_path):
    def part(session, *groups):
        names = [f"{session}{n}" for n in range(len(groups))]
        data = xr.Dataset({"group": ("session", list(groups))}, {"session": names})
        return hm.create(tmp_path / f"{session}.hm", fps=10).write(data)

    store.merge(part("x", "g1", "g3"), name="lab").merge(part("y", "g1", "g3"), name="lab")
    store.merge(part("z", "g3"))
    assert store.table()["group"].tolist() == ["g1", "g2", "g1 (lab)", "g3", "g1 (lab)", "g3", "g3 (z)"]


def test_unnamed_people_take_their_order_at_once_so_that_the_next_ingest_changes_nothing(tmp_path):
    folder = tmp_path / "plain"
    folder.mkdir()
    np.savetxt(folder / "z.txt", np.random.default_rng(0).random((40, 2)), "%.3f")
    store = hm.ingest(folder, tmp_path / "s.hm", fps=10, workers=1)
    for seed, name in enumerate("ab"):
        np.savetxt(folder / f"{name}.txt", np.random.default_rng(seed).random((40, 3)), "%.3f")
    version = hm.ingest(folder, store, fps=10, workers=2).version
    assert store.spouses == ["person1", "person2", "person3", "left", "right"]
    assert hm.ingest(folder, store, workers=1).version == version
