"""Each catalog_format zip holds a catalog of three sessions, and the store that a release made of it.

Session a has an exclusion, `rms` is taken per event, and that state has the tag "submitted". hmstore 0.1.0
made format 1, and its export. In format 2 session c was then withdrawn.
"""

import shutil
from pathlib import Path

import pytest
import xarray as xr
from stores import events

import hmstore as hm
from hmstore.ingesting import tasks

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "read_parts", lambda job, fps: pytest.fail(f"{job.name} was read again"))
    monkeypatch.setattr(hm.readers, "VERSION", None)  # That of the readers which made these stores.

    def unpack(number):
        shutil.unpack_archive(Path(__file__).with_name(f"catalog_format{number}.zip"), tmp_path)
        return tmp_path / "catalog", hm.open(tmp_path / "study.hm")

    return unpack


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def is_whole(store):
    rms = store.compute(hm.ops.rms, "energy", "events")
    xr.testing.assert_allclose(store["rms"], rms)
    return store.verify() == [] and store["energy"].count() == 3 * 2 * 40 - 10


def test_format_1_and_its_export_open_whole_and_reading_writes_nothing(unpacked, tmp_path):
    _, store = unpacked(1)
    files = sorted(tmp_path.rglob("*"))
    assert is_whole(store) and is_whole(hm.open(tmp_path / "export.zip"))
    assert sorted(tmp_path.rglob("*")) == files
    assert is_whole(hm.open(store.export(tmp_path / "again.zip")))
    assert is_whole(hm.create(tmp_path / "new.hm", fps=10).merge(store))
    store.set_events(events(("c", "new", 0, 1)))
    assert store.provenance()["outdated"].item() == 1


def test_tables_of_format_1_are_read_again_once_and_lose_nothing(unpacked, monkeypatch):
    catalog, store = unpacked(1)
    monkeypatch.undo()
    assert "read 3 sessions (a, b, c) again" in " ".join(hm.ingest(catalog, store, workers=1).changes)
    assert is_whole(store) and list(store.exclusions["session"]) == ["a"]
    assert hm.ingest(catalog, store, workers=1).changes == []


def test_facts_of_format_1_are_the_users_until_a_catalog_states_them(unpacked):
    catalog, store = unpacked(1)
    edit(catalog / "recordings.csv", "c,wife,c.txt,left,10\nc,husband,c.txt,right,10\n", "")
    edit(catalog / "events.csv", "a,play,0,2\nb,rest,1,3", "a,play,0,3")
    (catalog / "sessions.csv").write_text("session,age\na,31\nb,40\n")
    (catalog / "scores.csv").unlink()
    said = " ".join(hm.ingest(catalog, store, workers=1).changes)
    assert "Kept scores or events of 2 sessions (a, b)" in said
    assert store.table()[["age", "topic"]].values[:2].tolist() == [[31, "x"], [40, "y"]]
    assert store.events[["label", "end"]].values.tolist() == [["play", 3], ["rest", 3]]
    (catalog / "sessions.csv").unlink(), (catalog / "events.csv").unlink()
    edit(catalog / "recordings.csv", "\na,", "\nz,")
    hm.ingest(catalog, store, workers=1)
    assert store.sessions == ["z", "b", "c"] and list(store.exclusions["session"]) == ["z"]
    assert "age" not in store and store["scores"].sum() == 3 and list(store.events["label"]) == ["rest"]
    assert is_whole(hm.open(store.location, version="submitted"))


def test_format_2_keeps_its_owners_and_its_withdrawn_sessions(unpacked):
    catalog, store = unpacked(2)
    assert store.sessions == ["a", "b"] and is_whole(hm.open(store.location, version="submitted"))
    edit(catalog / "recordings.csv", "fps\n", "fps\nc,wife,c.txt,left,10\nc,husband,c.txt,right,10\n")
    (catalog / "scores.csv").unlink()
    hm.ingest(catalog, store, workers=1)
    assert store.sessions == ["c", "a", "b"] and "scores" not in store and is_whole(store)
